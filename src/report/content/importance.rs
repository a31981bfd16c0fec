//! The table, the figures and the methods sentence of permutation importance.

use super::context::{PRIMARY_METRIC, ReportContext, add_problem_marks};
use super::dataset_figures::PlottedLearners;
use crate::evaluation::feature_importance::ImportanceSummary;
use crate::evaluation::learner_result::LearnerResult;
use crate::model_selection::importance::task::PERMUTATION_COUNT;
use crate::report::chart::intervals::{IntervalRow, draw_intervals};
use crate::report::chart::style::Style;
use crate::report::document::Document;
use crate::report::table::cell::Cell;
use crate::report::table::model::Table;
use std::collections::BTreeMap;

/// The number of features in the table and in each figure.
const MAX_LISTED_FEATURES: usize = 20;

/// The number of learners that get a figure.
const MAX_FIGURES: usize = 6;

/// The importances of `result`, unless all are undefined or 0.
fn find_nonzero_importances(result: &LearnerResult) -> Option<&ImportanceSummary> {
    let importances = result.importances.as_ref()?;
    importances.features.iter().any(|feature| feature.mean.is_some_and(|mean| mean != 0.0)).then_some(importances)
}

impl ReportContext<'_> {
    /// What an importance measures, such as "decrease in AUC".
    fn describe_loss(&self) -> String {
        let metric = self.summary.metrics[PRIMARY_METRIC];
        format!("{} in {}", if metric.higher_is_better() { "decrease" } else { "increase" }, metric.title())
    }

    /// The features with the highest importance for any learner, with a column for each learner.
    pub(super) fn build_importance_table(&self, dataset_index: usize) -> Table {
        let dataset = &self.summary.datasets[dataset_index];
        let names = &self.manifest.datasets[dataset_index].feature_names;
        let mut max_means: BTreeMap<usize, f64> = BTreeMap::new();
        for importances in dataset.results.iter().flat_map(|result| &result.importances) {
            for column in importances.rank_columns().into_iter().take(MAX_LISTED_FEATURES) {
                let mean = importances.features[column].mean.unwrap_or_default();
                max_means.entry(column).and_modify(|max_mean| *max_mean = max_mean.max(mean)).or_insert(mean);
            }
        }
        let mut columns: Vec<usize> = max_means.keys().copied().collect();
        columns.sort_by(|a, b| max_means[b].total_cmp(&max_means[a]));
        columns.truncate(MAX_LISTED_FEATURES);

        let create_heading =
            |learner: usize| add_problem_marks(self.create_name_cell(learner), &dataset.results[learner]);
        let header = [Cell::from("feature")].into_iter().chain(self.learner_indices().map(create_heading));
        let title = format!("Permutation importance on {}", dataset.name);
        let mut table = Table::new(title, header).with_column_kind("learner");
        for &column in &columns {
            let create_cell = |result: &LearnerResult| {
                let feature = result.importances.as_ref().map(|importances| &importances.features[column]);
                Cell::from_estimate(feature.and_then(|feature| feature.mean), feature.and_then(|feature| feature.sd))
            };
            table.add_row([Cell::from(&names[column])].into_iter().chain(dataset.results.iter().map(create_cell)));
        }
        let aggregation = if dataset.splits.len() > 1 { ": mean and standard deviation over folds" } else { "" };
        table
            .add_note(format!("The {} when a column of the test rows is permuted{aggregation}.", self.describe_loss()));
        if columns.len() < names.len() {
            table.add_note(format!(
                "The highest {} of {} are listed; importances.csv has all.",
                columns.len(),
                names.len()
            ));
        }
        table
    }

    pub(super) fn add_importance_figures(&self, dataset_index: usize, document: &mut Document) {
        let dataset = &self.summary.datasets[dataset_index];
        let PlottedLearners { learners, caption_suffix } =
            self.select_plotted_learners(dataset_index, MAX_FIGURES, |result| {
                find_nonzero_importances(result).is_some()
            });
        for learner in learners {
            let Some(importances) = &dataset.results[learner].importances else { continue };
            let create_row = |column: usize| {
                let feature = &importances.features[column];
                IntervalRow {
                    name: feature.name.clone(),
                    style: Style::from_index(learner),
                    value: feature.mean,
                    bounds: feature.mean.zip(feature.sd).map(|(mean, sd)| (mean - sd, mean + sd)),
                }
            };
            let rows: Vec<IntervalRow> =
                importances.rank_columns().into_iter().take(MAX_LISTED_FEATURES).map(create_row).collect();
            let selection = match importances.features.len() {
                count if count > rows.len() => format!(", for the highest {} of {count} features", rows.len()),
                _ => String::new(),
            };
            let has_bars = rows.iter().any(|row| row.bounds.is_some());
            let caption = format!(
                "Permutation importance of {} on {}{selection}.{}{caption_suffix}",
                self.format_label(dataset_index, learner),
                dataset.name,
                if has_bars { " Bars are one standard deviation over folds on each side." } else { "" },
            );
            let file_stem = format!("importance_{}_{}", self.dataset_slugs[dataset_index], self.learner_slugs[learner]);
            document.add_figure(&file_stem, &caption, &draw_intervals(&self.describe_loss(), &rows, Some(0.0)));
        }
    }

    /// One sentence if some importance is defined, and otherwise none.
    pub(super) fn describe_importance(&self) -> Vec<String> {
        let mut summaries = self.summary.iter_entries().flat_map(|entry| &entry.result.importances);
        let sentence = format!(
            "The permutation importance of a feature (Breiman, 2001) was the {} when its values were permuted among \
             the test rows of a split, averaged over {PERMUTATION_COUNT} permutations and over the splits; all \
             learners had the same permutations.",
            self.describe_loss()
        );
        summaries.any(|importances| importances.defined_split_count > 0).then_some(sentence).into_iter().collect()
    }
}
