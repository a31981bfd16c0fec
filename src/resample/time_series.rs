//! Forward chaining: each split tests one period, and trains on everything before it.

use super::method::TimeOrder;
use super::splits::Split;
use super::units::count_units;
use crate::data::dataset::{Dataset, Parents};
use crate::data::sample::Sample;
use crate::data::timeline::{Gap, Timeline};
use crate::error::{Error, Result};
use crate::text::format_count;
use std::ops::Range;

/// The test period of `fold`, as in scikit-learn's `TimeSeriesSplit`: one of the last `fold_count` of
/// `fold_count + 1` equal parts of `instant_count` instants. The first part also has the remainder.
pub(super) fn get_test_period(instant_count: usize, fold_count: usize, fold: usize) -> Range<u32> {
    let length = instant_count / (fold_count + 1);
    let start = instant_count - (fold_count - fold) * length;
    start as u32..(start + length) as u32
}

/// The rows of `sample` that precede the gap before `period`. A synthetic row is as late as its later parent.
pub(super) fn select_training_rows(
    data: &Dataset,
    timeline: &Timeline,
    sample: &Sample,
    period: &Range<u32>,
) -> Sample {
    let gap_start = timeline.find_gap_start(period.start);
    Sample::from_counts(sample.iter().filter(|&(row, _)| {
        let Parents { origin, partner } = data.get_parents(row);
        timeline.get_instant(origin).max(timeline.get_instant(partner)) < gap_start
    }))
}

/// The rows of `sample` that are in `period`, except those whose group has a row in `train`.
pub(super) fn select_test_rows(
    data: &Dataset,
    timeline: &Timeline,
    sample: &Sample,
    period: &Range<u32>,
    train: &Sample,
) -> Sample {
    let period_rows = sample.iter().filter(|&(row, _)| period.contains(&timeline.get_instant(row)));
    let Some(groups) = &data.groups else { return Sample::from_counts(period_rows) };
    let mut is_training_group = vec![false; count_units(data)];
    for &row in &train.rows {
        let Parents { origin, partner } = data.get_parents(row);
        for parent in [origin, partner] {
            is_training_group[groups[parent as usize] as usize] = true;
        }
    }
    Sample::from_counts(period_rows.filter(|&(row, _)| !is_training_group[groups[row as usize] as usize]))
}

/// The distinct instants of `rows`, ascending.
pub(super) fn list_instants(timeline: &Timeline, rows: &[u32]) -> Vec<u32> {
    let mut instants: Vec<u32> = rows.iter().map(|&row| timeline.get_instant(row)).collect();
    instants.sort_unstable();
    instants.dedup();
    instants
}

/// The latest rows of `sample`: those of about `fraction` of its instants, and of at least one.
pub(super) fn select_latest_rows(timeline: &Timeline, sample: &Sample, fraction: f64) -> Sample {
    let instants = list_instants(timeline, &sample.rows);
    let kept_count = ((fraction * instants.len() as f64).round() as usize).max(1);
    let first_instant = instants[instants.len() - kept_count];
    Sample::from_counts(sample.iter().filter(|&(row, _)| timeline.get_instant(row) >= first_instant))
}

/// Fails unless each of `fold_count` folds has a test period and training rows. Errors call the data set `name`.
fn validate_periods(timeline: &Timeline, name: &str, fold_count: usize) -> Result<()> {
    let instant_count = timeline.instant_count();
    if instant_count <= fold_count {
        let instants = format_count(instant_count, "distinct time");
        let help = match instant_count {
            ..=2 => "give `time` a column with at least 3 distinct values".to_owned(),
            _ => format!("set `resampling: {{method: time_series, folds: {}}}` or fewer", instant_count - 1),
        };
        return Err(Error::new(format!("`{name}` has {instants}, too few for {fold_count} folds")).with_help(help));
    }
    if matches!(timeline.gap, Gap::Duration(_)) && !timeline.has_dates {
        return Err(Error::new(format!("`gap` is a duration, and `{name}` has no `time` column of dates"))
            .with_help("give `gap` as a number of distinct times, or set `date_format` if the numbers are dates"));
    }
    let first_test_instant = get_test_period(instant_count, fold_count, 0).start;
    if timeline.find_gap_start(first_test_instant) == 0 {
        let instants = format_count(first_test_instant as usize, "distinct time");
        return Err(Error::new(format!("`gap` covers all {instants} before the first test period of `{name}`"))
            .with_help("lower `gap` or `folds`, so that the first fold has training rows"));
    }
    Ok(())
}

fn get_timeline(data: &Dataset) -> &Timeline {
    data.timeline.as_ref().expect("`align_timeline` gives a timeline to a data set with `time_series` splits")
}

/// The outer split `fold` of `fold_count`.
pub(super) fn create_outer_split(data: &Dataset, fold_count: usize, fold: usize) -> Split {
    let timeline = get_timeline(data);
    let period = get_test_period(timeline.instant_count(), fold_count, fold);
    let all_rows = Sample::from_rows(data.list_rows());
    let train = select_training_rows(data, timeline, &all_rows, &period);
    Split { test: select_test_rows(data, timeline, &all_rows, &period, &train).rows, train }
}

/// What a test row shares with the training rows if `data` has groups, and the key that has such rows tested.
fn describe_grouping(data: &Dataset) -> (&'static str, &'static str) {
    match data.has_group_column() {
        true => ("a row of their group", "`group: none`"),
        false => ("a duplicate", "`duplicates: independent`"),
    }
}

/// Fails unless each of `fold_count` outer splits has training rows and test rows. Errors call the data set `name`.
pub(super) fn validate_splits(data: &Dataset, name: &str, fold_count: usize) -> Result<()> {
    validate_periods(get_timeline(data), name, fold_count)?;
    let is_empty = |&fold: &usize| data.groups.is_some() && create_outer_split(data, fold_count, fold).test.is_empty();
    let Some(fold) = (0..fold_count).find(is_empty) else { return Ok(()) };
    let (related_row, key) = describe_grouping(data);
    let message =
        format!("fold {fold} of `{name}` has no test rows: all rows of its period have {related_row} in training");
    Err(Error::new(message).with_help(format!(
        "set {key} to score later rows of known cases, or remove `time` to score new cases regardless of time"
    )))
}

/// Warnings about the rows of test periods that groups exclude, and about folds that lack a class.
pub(super) fn describe_forward_splits(data: &Dataset, fold_count: usize) -> Vec<String> {
    let lacks_class = |rows: &[u32]| {
        let mut is_present = vec![false; data.classes.len()];
        for &row in rows {
            is_present[data.labels[row as usize] as usize] = true;
        }
        is_present.contains(&false)
    };
    let mut tested_count = 0;
    let mut incomplete_training_count = 0;
    let mut incomplete_test_count = 0;
    for fold in 0..fold_count {
        let Split { train, test } = create_outer_split(data, fold_count, fold);
        tested_count += test.len();
        incomplete_training_count += usize::from(lacks_class(&train.rows));
        incomplete_test_count += usize::from(lacks_class(&test));
    }
    let timeline = get_timeline(data);
    let first_test_instant = get_test_period(timeline.instant_count(), fold_count, 0).start;
    let period_row_count = timeline.instants.iter().filter(|&&instant| instant >= first_test_instant).count();
    let mut warnings = Vec::new();
    if tested_count < period_row_count {
        let (related_row, key) = describe_grouping(data);
        warnings.push(format!(
            "{} of the {period_row_count} rows in test periods have {related_row} in training, and are not tested; \
             {key} tests them",
            period_row_count - tested_count
        ));
    }
    if incomplete_training_count > 0 {
        warnings.push(format!(
            "the training rows lack a class in {incomplete_training_count} of {fold_count} folds, so it cannot be \
             predicted there"
        ));
    }
    if incomplete_test_count > 0 {
        warnings.push(format!(
            "{incomplete_test_count} of {fold_count} test periods lack a class; a score that needs it is left empty there"
        ));
    }
    warnings
}

/// Whether each of the predefined `splits` tests only instants after its training rows and after the previous test set.
pub(super) fn find_time_order<'a>(timeline: &Timeline, splits: impl Iterator<Item = &'a Split>) -> TimeOrder {
    let find_last_instant = |rows: &[u32]| rows.iter().map(|&row| timeline.get_instant(row)).max();
    let mut last_test_instant = None;
    for Split { train, test } in splits {
        let last_past_instant = find_last_instant(&train.rows).max(last_test_instant);
        if test.iter().any(|&row| Some(timeline.get_instant(row)) <= last_past_instant) {
            return TimeOrder::Unordered;
        }
        last_test_instant = find_last_instant(test);
    }
    TimeOrder::Forward
}
