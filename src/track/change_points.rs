//! Groups the entries of a history into series, and detects their change points.

use super::history::Entry;
use super::running_median::RunningMedian;
use std::collections::HashMap;

/// A time has changed if it differs from the median by more than both this fraction and [`MIN_TIME_CHANGE_SECONDS`].
const MIN_TIME_CHANGE_FRACTION: f64 = 0.15;
const MIN_TIME_CHANGE_SECONDS: f64 = 10e-6;
/// A score has changed if it differs from the median by more than one of these.
const MIN_REPEATABLE_SCORE_CHANGE: f64 = 1e-9;
const MIN_NOISY_SCORE_CHANGE: f64 = 0.03;

/// One score or time over commits, under the same conditions.
pub(crate) struct Series<'a> {
    /// Not empty.
    pub(super) entries: Vec<&'a Entry>,
    /// The index of the first entry after each change.
    pub(super) change_points: Vec<usize>,
}

#[derive(PartialEq, Eq, Hash)]
struct SeriesKey<'a> {
    study: &'a str,
    dataset: &'a str,
    learner: &'a str,
    quantity: &'a str,
    conditions: &'a str,
    /// `None` for a score, which does not depend on the machine.
    machine: Option<&'a str>,
}

/// The series of a history, in order of first appearance. Times from different machines form separate series.
pub(crate) fn group_series(entries: &[Entry]) -> Vec<Series<'_>> {
    let mut groups: Vec<Vec<&Entry>> = Vec::new();
    let mut group_indices = HashMap::new();
    for entry in entries {
        let Entry { study, dataset, learner, quantity, conditions, machine, .. } = entry;
        let machine = entry.is_time().then_some(machine.as_str());
        let key = SeriesKey { study, dataset, learner, quantity, conditions, machine };
        let index = *group_indices.entry(key).or_insert(groups.len());
        if index == groups.len() {
            groups.push(Vec::new());
        }
        groups[index].push(entry);
    }
    groups.into_iter().map(|entries| Series { change_points: detect_change_points(&entries), entries }).collect()
}

/// The indices at which the value departs from the median since the previous change point. A value that is not
/// repeatable must be confirmed by the next entry, if there is one. It must also be printed differently from the last.
fn detect_change_points(entries: &[&Entry]) -> Vec<usize> {
    let mut change_points = Vec::new();
    let mut segment = RunningMedian::default();
    for (index, entry) in entries.iter().enumerate().skip(1) {
        segment.add_value(entries[index - 1].value);
        let median = segment.get_median().unwrap_or_default();
        let margin = match (entry.is_time(), entry.repeatable) {
            (true, _) => (MIN_TIME_CHANGE_FRACTION * median).max(MIN_TIME_CHANGE_SECONDS),
            (false, true) => MIN_REPEATABLE_SCORE_CHANGE,
            (false, false) => MIN_NOISY_SCORE_CHANGE,
        };
        let get_direction = |entry: &Entry| ((entry.value - median).abs() > margin).then_some(entry.value > median);
        let direction = get_direction(entry);
        let is_confirmed =
            entry.repeatable || entries.get(index + 1).is_none_or(|next| get_direction(next) == direction);
        if direction.is_some() && is_confirmed && entry.round_value() != entries[index - 1].round_value() {
            change_points.push(index);
            segment = RunningMedian::default();
        }
    }
    change_points
}
