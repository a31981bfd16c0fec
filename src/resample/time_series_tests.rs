use super::inner::{create_inner_folds, draw_subsample};
use super::outer::Splits;
use super::resampling::{Resampling, align_timeline};
use super::splits::Split;
use crate::data::dataset::{Dataset, Parents};
use crate::data::sample::Sample;
use crate::data::timeline::Gap;
use crate::error::Result;
use crate::random::Stream;
use serde_json::Value as Json;
use std::collections::BTreeSet;
use std::sync::Arc;

/// Rows of alternating classes with these `times`.
fn create_dataset(times: &[usize]) -> Dataset {
    let labels = (0..times.len() as u32).map(|row| row % 2).collect();
    let data = Dataset::from_numeric_columns(vec![vec![0.0; times.len()]], labels);
    data.with_times(times.iter().map(|&time| time as f64)).unwrap()
}

fn list_splits(data: &mut Dataset, fold_count: usize, gap: usize) -> Result<Vec<Split>> {
    let resampling = Resampling::time_series(fold_count, Gap::Instants(gap))?;
    align_timeline(data, resampling.method());
    let splits = Splits::generate(Arc::new(data.clone()), "data", resampling, 0)?;
    Ok(splits.list_ids().into_iter().map(|id| splits.get_split(id)).collect())
}

#[test]
fn splits_of_shuffled_and_repeated_instants_equal_time_series_split() -> Result<()> {
    let reference: Json = serde_json::from_str(include_str!("../../tests/reference/time_weights.json")).unwrap();
    for case in reference["splits"].as_array().unwrap() {
        let [row_count, fold_count, gap] = ["rows", "folds", "gap"].map(|key| case[key].as_u64().unwrap() as usize);
        let expected_splits: Vec<[usize; 4]> = serde_json::from_value(case["splits"].clone()).unwrap();
        for repeated_count in [0, row_count / 2] {
            let mut times: Vec<usize> = (0..row_count).chain(0..repeated_count).collect();
            Stream::new(1).to_rng().shuffle(&mut times);
            let select_rows = |first: usize, last: usize| -> Vec<u32> {
                (0..times.len() as u32).filter(|&row| (first..=last).contains(&times[row as usize])).collect()
            };
            let create_split = |&[first, last, first_test, last_test]: &[usize; 4]| Split {
                train: Sample::from_rows(select_rows(first, last)),
                test: select_rows(first_test, last_test),
            };
            let expected: Vec<Split> = expected_splits.iter().map(create_split).collect();
            assert_eq!(list_splits(&mut create_dataset(&times), fold_count, gap)?, expected, "{case}");
        }
    }
    Ok(())
}

/// Asserts that no parent of a row of `train` is within `gap` instants of a `test` row, later, or in its group.
fn assert_runs_forward(data: &Dataset, train: &Sample, test: &[u32], gap: usize) {
    let instants = data.instants().unwrap();
    let first_test_instant = test.iter().map(|&row| instants[row as usize]).min().unwrap() as usize;
    assert!(!train.rows.is_empty() && test.iter().all(|&row| (row as usize) < data.real_row_count()));
    for &row in &train.rows {
        let Parents { origin, partner } = data.get_parents(row);
        for parent in [origin as usize, partner as usize] {
            assert!(instants[parent] as usize + gap < first_test_instant);
            assert!(data.groups.iter().all(|groups| test.iter().all(|&row| groups[row as usize] != groups[parent])));
        }
    }
}

#[test]
fn outer_and_inner_splits_keep_the_gap_with_groups_copies_and_synthetic_rows() -> Result<()> {
    let mut inner_fold_count = 0;
    for seed in 0..60 {
        let mut rng = Stream::new(seed).to_rng();
        let times: Vec<usize> = (0..150).map(|_| rng.next_below(60)).collect();
        let mut data = create_dataset(&times);
        if seed % 2 == 1 {
            data = data.with_groups((0..150).map(|_| rng.next_below(300)))?;
        }
        let gap = rng.next_below(5);
        for Split { train, test } in list_splits(&mut data, 2 + rng.next_below(4), gap)? {
            assert_runs_forward(&data, &train, &test, gap);
            let mut draw_row = || train.rows[rng.next_below(train.rows.len())];
            let parents: Vec<Parents> = (0..20).map(|_| Parents { origin: draw_row(), partner: draw_row() }).collect();
            let augmented = data.append_synthetic_rows(&parents, data.features().clone());
            let sample = Sample::from_rows(train.rows.iter().copied().chain(150..170).collect());
            let sample = sample.draw_bootstrap(sample.rows.len(), Stream::new(seed));
            let mut tested_rows = BTreeSet::new();
            for (inner_train, inner_test) in create_inner_folds(&augmented, &sample, 5, Stream::new(0)) {
                assert_runs_forward(&augmented, &inner_train, &inner_test.rows, gap);
                assert!(inner_train.rows.iter().chain(&inner_test.rows).all(|row| sample.rows.contains(row)));
                assert!(inner_test.rows.iter().all(|&row| tested_rows.insert(row)));
                inner_fold_count += 1;
            }
        }
    }
    assert!(inner_fold_count > 600, "{inner_fold_count}");
    Ok(())
}

#[test]
fn a_learning_curve_trains_on_the_latest_instants() {
    let data = create_dataset(&[3, 0, 2, 1, 2, 9]);
    let sample = Sample::from_rows(vec![0, 1, 2, 3, 4]);
    assert_eq!(draw_subsample(&data, &sample, 0.5, Stream::new(0)).rows, [0, 2, 4]);
    assert_eq!(draw_subsample(&data, &sample, 0.01, Stream::new(0)).rows, [0]);
}
