//! The state and the helpers that all sections of a report share.

use crate::evaluation::learner_result::LearnerResult;
use crate::evaluation::summary::Summary;
use crate::report::slug::make_unique_slugs;
use crate::report::table::cell::{Cell, Mark};
use crate::store::records::manifest::Manifest;
use crate::text::format_count;
use std::collections::HashMap;
use std::hash::Hash;

/// The study that a report describes. Data sets, learners and metrics are indices, as in [`Summary`].
pub(in crate::report) struct ReportContext<'a> {
    pub(super) manifest: &'a Manifest,
    pub(super) summary: &'a Summary,
    pub(super) study_slug: String,
    pub(super) dataset_slugs: Vec<String>,
    pub(super) learner_slugs: Vec<String>,
}

/// The index of the metric for tables and figures that show only one: the spec's first.
pub(super) const PRIMARY_METRIC: usize = 0;

impl<'a> ReportContext<'a> {
    pub(in crate::report) fn new(manifest: &'a Manifest, summary: &'a Summary) -> Self {
        let dataset_slugs = make_unique_slugs(summary.datasets.iter().map(|dataset| &dataset.name), "data");
        let study_slug = make_unique_slugs([&manifest.name], "study").remove(0);
        Self {
            manifest,
            summary,
            study_slug,
            dataset_slugs,
            learner_slugs: make_unique_slugs(&summary.learners, "learner"),
        }
    }

    pub(super) fn learner_indices(&self) -> std::ops::Range<usize> {
        0..self.summary.learners.len()
    }

    pub(super) fn get_result(&self, dataset_index: usize, learner: usize) -> &'a LearnerResult {
        &self.summary.datasets[dataset_index].results[learner]
    }

    pub(super) fn get_primary_estimate(&self, dataset_index: usize, learner: usize) -> Option<f64> {
        self.get_result(dataset_index, learner).estimates[PRIMARY_METRIC].estimate
    }

    pub(super) fn get_baseline_name(&self) -> &str {
        &self.summary.learners[self.summary.baseline]
    }

    /// A learner's name for a table, with a mark if the learner is nondeterministic.
    pub(super) fn create_name_cell(&self, learner: usize) -> Cell {
        let entry = &self.manifest.learners[learner];
        Cell::from_text(&entry.name).with_mark((!entry.repeatable).then_some(Mark::NotDeterministic))
    }

    /// A learner's name for a figure, with a suffix if fits failed or did not converge.
    pub(super) fn format_label(&self, dataset_index: usize, learner: usize) -> String {
        let name = &self.summary.learners[learner];
        let result = self.get_result(dataset_index, learner);
        match result.count_failed_folds() {
            0 if result.has_unconverged_folds() => format!("{name} (unconverged)"),
            0 => name.clone(),
            failed_count => format!("{name} ({} failed)", format_count(failed_count, "fit")),
        }
    }

    /// The learners from the best estimate of the primary metric to the worst, followed by those without one.
    pub(super) fn sort_best_first(&self, dataset_index: usize) -> Vec<usize> {
        let metric = self.summary.metrics[PRIMARY_METRIC];
        let get_score = |learner| {
            let estimate = self.get_primary_estimate(dataset_index, learner);
            estimate.map_or(f64::NEG_INFINITY, |value| metric.to_higher_is_better(value))
        };
        let mut learners: Vec<usize> = self.learner_indices().collect();
        learners.sort_by(|&a, &b| get_score(b).total_cmp(&get_score(a)));
        learners
    }
}

/// `cell` with marks for any failed or unconverged fits in `result`.
pub(super) fn add_problem_marks(cell: Cell, result: &LearnerResult) -> Cell {
    cell.with_mark(result.has_failed_folds().then_some(Mark::Failed))
        .with_mark(result.has_unconverged_folds().then_some(Mark::Unconverged))
}

/// The values for each key of `pairs`, with keys in order of first appearance.
pub(in crate::report) fn group_by_key<K: Clone + Eq + Hash, V>(
    pairs: impl IntoIterator<Item = (K, V)>,
) -> Vec<(K, Vec<V>)> {
    let mut groups = Vec::new();
    let mut group_indices = HashMap::new();
    for (key, value) in pairs {
        let index = *group_indices.entry(key.clone()).or_insert_with(|| {
            groups.push((key, Vec::new()));
            groups.len() - 1
        });
        let (_, values) = &mut groups[index];
        values.push(value);
    }
    groups
}

/// The distinct `items`, in order of first appearance.
pub(super) fn collect_distinct<T: Clone + Eq + Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    group_by_key(items.into_iter().map(|item| (item, ()))).into_iter().map(|(item, _)| item).collect()
}
