use super::inner::{create_inner_folds, draw_subsample};
use super::method::{BootstrapEstimator, ResamplingMethod};
use super::outer::Splits;
use super::resampling::Resampling;
use super::splits::Split;
use crate::data::dataset::Dataset;
use crate::data::sample::Sample;
use crate::error::Result;
use crate::random::Stream;
use crate::test_support::loading::assert_rejected;
use std::collections::BTreeSet;
use std::sync::Arc;

fn create_dataset(labels: Vec<u32>, groups: Option<Vec<u32>>) -> Arc<Dataset> {
    Arc::new(Dataset { groups, ..Dataset::from_numeric_columns(vec![vec![0.0; labels.len()]], labels) })
}

fn list_splits(data: &Arc<Dataset>, resampling: Resampling, seed: u64) -> Result<Vec<Split>> {
    let splits = Splits::generate(data.clone(), "data", resampling, seed)?;
    Ok(splits.list_ids().into_iter().map(|id| splits.get_split(id)).collect())
}

fn count_class_rows(data: &Dataset, rows: &[u32], class: u32) -> usize {
    rows.iter().filter(|&&row| data.labels[row as usize] == class).count()
}

#[test]
fn streams_and_folds_are_pinned() -> Result<()> {
    let mut rng = Stream::new(42).step("member", 3).to_rng();
    assert_eq!(rng.next_below(1000), 721);
    assert_eq!(rng.next_uniform(), 0.6065833065905228);
    assert_eq!(rng.next_normal(), 1.0542627966098002);
    let folds = list_splits(&create_dataset(vec![0, 1, 0, 1, 0, 1, 0, 1, 0], None), Resampling::k_fold(3)?, 1)?;
    assert_eq!(folds.iter().map(|split| &split.test[..]).collect::<Vec<_>>(), [[0, 1, 2], [4, 5, 8], [3, 6, 7]]);
    Ok(())
}

#[test]
fn constructors_validate_their_parameters() -> Result<()> {
    assert_rejected(Resampling::k_fold(1), &["folds"]);
    for test_fraction in [0.0, 1.0, f64::NAN] {
        assert_rejected(Resampling::holdout(test_fraction), &["test_fraction"]);
    }
    assert_rejected(Resampling::bootstrap(0, BootstrapEstimator::Oob), &["samples"]);
    assert_rejected(Resampling::default().with_repeats(0), &["repeats"]);
    assert_rejected(Resampling::leave_one_out().with_repeats(2), &["repeats"]);
    assert_eq!(
        Resampling::k_fold(2)?.with_repeats(5)?.without_stratification().method(),
        ResamplingMethod::Cv { folds: 2, repeats: 5, stratify: false }
    );
    Ok(())
}

#[test]
fn stratified_folds_test_each_row_once_and_divide_each_class_evenly() -> Result<()> {
    for seed in 0..200 {
        let mut rng = Stream::new(seed).to_rng();
        let fold_count = 2 + rng.next_below(9);
        let class_count = 2 + rng.next_below(4);
        let row_count = fold_count + rng.next_below(80);
        let labels = (0..row_count).map(|_| rng.next_below(class_count).min(rng.next_below(class_count + 1)) as u32);
        let data = create_dataset(labels.collect(), None);
        let splits = list_splits(&data, Resampling::k_fold(fold_count)?, seed)?;
        let mut test_rows: Vec<u32> = splits.iter().flat_map(|split| split.test.clone()).collect();
        test_rows.sort_unstable();
        assert_eq!(test_rows, (0..data.row_count() as u32).collect::<Vec<_>>());
        let compute_range = |measure: &dyn Fn(&Split) -> usize| {
            splits.iter().map(measure).max().unwrap() - splits.iter().map(measure).min().unwrap()
        };
        assert!(compute_range(&|split| split.test.len()) <= 1);
        for class in 0..class_count as u32 {
            assert!(compute_range(&|split| count_class_rows(&data, &split.test, class)) <= 1);
        }
        let all_rows = Sample::from_rows(test_rows);
        assert!(splits.iter().all(|split| all_rows.exclude_rows(&split.train).rows == split.test));
    }
    Ok(())
}

#[test]
fn a_holdout_has_the_requested_size_and_the_class_proportions() -> Result<()> {
    let data = create_dataset((0..100).map(|row| u32::from(row < 20)).collect(), None);
    let splits = list_splits(&data, Resampling::holdout(0.3)?.with_repeats(5)?, 0)?;
    assert!(splits.iter().all(|split| split.test.len() == 30 && count_class_rows(&data, &split.test, 1) == 6));
    assert_ne!(splits[0], splits[1]);
    assert_eq!(list_splits(&data, Resampling::holdout(0.07)?, 0)?[0].test.len(), 7);
    Ok(())
}

#[test]
fn no_method_and_no_inner_split_divides_a_group() -> Result<()> {
    for seed in 0..60 {
        let mut rng = Stream::new(seed).to_rng();
        let groups: Vec<u32> =
            (0..6 + rng.next_below(20) as u32).flat_map(|group| vec![group; 1 + rng.next_below(7)]).collect();
        let data = create_dataset(groups.iter().map(|_| rng.next_below(3) as u32).collect(), Some(groups.clone()));
        let collect_groups = |rows: &[u32]| rows.iter().map(|&row| groups[row as usize]).collect::<BTreeSet<_>>();
        let is_valid_split = |train: &[u32], test: &[u32]| {
            !train.is_empty() && !test.is_empty() && collect_groups(train).is_disjoint(&collect_groups(test))
        };
        for resampling in [
            Resampling::k_fold(5)?,
            Resampling::holdout(0.3)?.with_repeats(2)?,
            Resampling::leave_one_out(),
            Resampling::bootstrap(3, BootstrapEstimator::B632Plus)?,
        ] {
            for Split { train, test } in list_splits(&data, resampling, seed)? {
                assert!(is_valid_split(&train.rows, &test), "{resampling:?} with seed {seed}");
                for (inner_train, inner_test) in create_inner_folds(&data, &train, 3, Stream::new(seed)) {
                    assert!(is_valid_split(&inner_train.rows, &inner_test.rows));
                    assert_eq!(inner_train.total_count() + inner_test.total_count(), train.total_count());
                }
                let subsample = draw_subsample(&data, &train, 0.5, Stream::new(seed));
                let remainder = train.exclude_rows(&subsample);
                assert!(collect_groups(&subsample.rows).is_disjoint(&collect_groups(&remainder.rows)));
            }
        }
    }
    Ok(())
}

#[test]
fn groups_are_stratified_and_reassigned_in_each_repeat() -> Result<()> {
    let labels = (0..200).map(|row| u32::from(row < 40)).collect();
    let data = create_dataset(labels, Some((0..200).map(|row| row / 4).collect()));
    let splits = list_splits(&data, Resampling::k_fold(5)?.with_repeats(2)?, 3)?;
    assert!(splits.iter().all(|split| split.test.len() == 40 && count_class_rows(&data, &split.test, 1) == 8));
    assert!(!splits[5..].contains(&splits[0]));
    Ok(())
}

#[test]
fn too_few_groups_are_rejected_and_just_enough_get_a_fold_each() -> Result<()> {
    let three_groups = create_dataset(vec![0, 1, 0, 1, 0, 1], Some(vec![0, 0, 1, 1, 2, 2]));
    assert_rejected(list_splits(&three_groups, Resampling::k_fold(5)?, 0), &["3 groups, too few for 5 folds"]);
    let groups: Vec<u32> = [30, 1, 2, 9, 3].into_iter().zip(0..).flat_map(|(size, group)| vec![group; size]).collect();
    let five_groups = create_dataset((0..45).map(|row| row % 2).collect(), Some(groups));
    let splits = list_splits(&five_groups, Resampling::k_fold(5)?, 0)?;
    assert_eq!(splits.iter().map(|split| split.test.len()).collect::<BTreeSet<_>>(), [1, 2, 3, 9, 30].into());
    Ok(())
}

#[test]
fn a_bootstrap_draws_as_many_rows_as_there_are_and_tests_the_rest() -> Result<()> {
    let data = create_dataset((0..2000).map(|row| row % 2).collect(), None);
    let splits = list_splits(&data, Resampling::bootstrap(50, BootstrapEstimator::B632Plus)?, 0)?;
    for split in &splits {
        assert_eq!(split.train.total_count(), 2000);
        assert_eq!(split.train.rows.len() + split.test.len(), 2000);
    }
    let distinct_fraction = splits.iter().map(|split| split.train.rows.len()).sum::<usize>() as f64 / 100_000.0;
    assert!((distinct_fraction - 0.632).abs() < 0.003, "{distinct_fraction}");
    Ok(())
}
