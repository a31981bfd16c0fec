//! Splits within a training sample, for hyperparameter search, calibration and learning curves.

use super::holdout::select_fraction;
use super::k_fold::assign_folds;
use super::time_series::{get_test_period, list_instants, select_latest_rows, select_test_rows, select_training_rows};
use super::units::{Units, count_units};
use crate::data::dataset::{Dataset, Parents};
use crate::data::sample::Sample;
use crate::data::timeline::Timeline;
use crate::random::Stream;

/// The `(train, test)` samples of a stratified k-fold cross-validation of `sample`.
///
/// Copies of a row, and rows of a group, stay on one side. There are fewer than `fold_count` splits if the sample
/// has fewer sampling units, and none if it has only one.
///
/// A synthetic row depends on two real rows. It is a training row only if both are, and is never a test row: there,
/// one more copy of its origin replaces it, which keeps the class balance. So with synthetic rows, `train` is not
/// the complement of `test`.
///
/// If `data` has a timeline, the splits run forward with its gap instead, the latest first. The earliest rows are then
/// in no test fold, and the latest in no training fold.
pub(crate) fn create_inner_folds(
    data: &Dataset,
    sample: &Sample,
    fold_count: usize,
    stream: Stream,
) -> Vec<(Sample, Sample)> {
    let testable_rows = replace_synthetic_rows(data, sample);
    if let Some(timeline) = &data.timeline {
        return create_forward_folds(data, timeline, sample, &testable_rows, fold_count);
    }
    let fold_count = fold_count.min(Units::new(data, &testable_rows.rows).count);
    if fold_count < 2 {
        return Vec::new();
    }
    let folds = assign_folds(data, &testable_rows.rows, fold_count, true, stream);
    let select_side = |test_fold: u32, is_test: bool| {
        let selected = testable_rows.iter().zip(&folds).filter(|&(_, &fold)| (fold == test_fold) == is_test);
        Sample::from_counts(selected.map(|(row_and_count, _)| row_and_count))
    };
    let create_split = |fold: u32| {
        let test = select_side(fold, true);
        let has_synthetic_rows = !data.synthetic_parents.is_empty();
        (if has_synthetic_rows { exclude_dependent_rows(data, sample, &test) } else { select_side(fold, false) }, test)
    };
    (0..fold_count as u32).map(create_split).collect()
}

/// Forward chaining over the instants of `testable_rows`, the latest fold first. A fold is omitted if the gap or the
/// groups leave it no test rows, or training rows of fewer than two classes.
fn create_forward_folds(
    data: &Dataset,
    timeline: &Timeline,
    sample: &Sample,
    testable_rows: &Sample,
    fold_count: usize,
) -> Vec<(Sample, Sample)> {
    let instants = list_instants(timeline, &testable_rows.rows);
    let fold_count = fold_count.min(instants.len().saturating_sub(1));
    let create_split = |fold: usize| {
        let indices = get_test_period(instants.len(), fold_count, fold);
        let period = instants[indices.start as usize]..instants[indices.end as usize - 1] + 1;
        let train = select_training_rows(data, timeline, sample, &period);
        let test = select_test_rows(data, timeline, testable_rows, &period, &train);
        let mut labels = train.rows.iter().map(|&row| data.labels[row as usize]);
        let first_label = labels.next()?;
        (labels.any(|label| label != first_label) && !test.rows.is_empty()).then_some((train, test))
    };
    (0..fold_count).rev().filter_map(create_split).collect()
}

/// The real rows of `sample`, with the count of each synthetic row added to its origin if the sample has that.
fn replace_synthetic_rows(data: &Dataset, sample: &Sample) -> Sample {
    let real_count = sample.rows.partition_point(|&row| (row as usize) < data.real_row_count());
    let mut real_rows =
        Sample { rows: sample.rows[..real_count].to_vec(), counts: sample.counts[..real_count].to_vec() };
    for (row, count) in sample.iter().skip(real_count) {
        if let Ok(index) = real_rows.rows.binary_search(&data.get_parents(row).origin) {
            real_rows.counts[index] += count;
        }
    }
    real_rows
}

/// The rows of `sample` that have no parent in a sampling unit of `test`. A real row is its own parent.
fn exclude_dependent_rows(data: &Dataset, sample: &Sample, test: &Sample) -> Sample {
    let get_unit = |row: u32| data.groups.as_ref().map_or(row, |groups| groups[row as usize]) as usize;
    let mut is_test_unit = vec![false; count_units(data)];
    for &row in &test.rows {
        is_test_unit[get_unit(row)] = true;
    }
    Sample::from_counts(sample.iter().filter(|&(row, _)| {
        let Parents { origin, partner } = data.get_parents(row);
        !is_test_unit[get_unit(origin)] && !is_test_unit[get_unit(partner)]
    }))
}

/// A stratified subsample of about `fraction` of the distinct rows of `sample`. No group is divided. If `data` has a
/// timeline, it is the latest part of `sample` instead.
pub(crate) fn draw_subsample(data: &Dataset, sample: &Sample, fraction: f64, stream: Stream) -> Sample {
    if let Some(timeline) = &data.timeline {
        return select_latest_rows(timeline, sample, fraction);
    }
    if fraction >= 1.0 || Units::new(data, &sample.rows).count < 2 {
        return sample.clone();
    }
    let is_selected = select_fraction(data, &sample.rows, fraction, true, stream);
    Sample::from_counts(sample.iter().zip(is_selected).map(|((row, count), is_selected)| (row, count * is_selected)))
}
