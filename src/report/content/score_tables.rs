//! The tables with a row per data set and a column per learner.

use super::context::{ReportContext, add_problem_marks, collect_distinct, group_by_key};
use crate::evaluation::comparison::{ComparisonOutcome, MetricComparison, Standing};
use crate::evaluation::dataset_summary::DatasetSummary;
use crate::evaluation::learner_result::LearnerResult;
use crate::evaluation::metric_estimate::{Aggregation, FoldValues, MetricEstimate, UndefinedReason};
use crate::metrics::metric::Metric;
use crate::report::descriptions::{
    abbreviate_aggregation, describe_aggregation, describe_no_test_reason, get_test_name,
};
use crate::report::table::cell::{Cell, Mark};
use crate::report::table::model::Table;
use crate::report::text::quote_code_spans;
use crate::stats::inference::ALPHA;
use crate::text::{capitalize, format_count, join_with_and};

/// The maximum number of data sets that a note lists by name.
const MAX_NAMED_DATASETS: usize = 6;

impl ReportContext<'_> {
    /// A table without rows, with a column for the data set and one for each of `learners`.
    fn create_matrix_table(&self, title: String, learners: impl Iterator<Item = usize>) -> Table {
        let names = learners.map(|learner| self.create_name_cell(learner));
        Table::new(title, ["data set".into()].into_iter().chain(names)).with_column_kind("learner")
    }

    /// A table of the cells from `create_cell`. It omits data sets that have no cell, and learners that have neither a
    /// cell nor a failed fit.
    fn build_matrix_table(
        &self,
        title: String,
        create_cell: impl Fn(&DatasetSummary, &LearnerResult) -> Option<Cell>,
    ) -> Table {
        let datasets = &self.summary.datasets;
        let is_shown = |&learner: &usize| {
            datasets.iter().any(|dataset| {
                let result = &dataset.results[learner];
                create_cell(dataset, result).is_some() || result.has_failed_folds()
            })
        };
        let learners: Vec<usize> = self.learner_indices().filter(is_shown).collect();
        let mut table = self.create_matrix_table(title, learners.iter().copied());
        for dataset in datasets {
            if dataset.results.iter().any(|result| create_cell(dataset, result).is_some()) {
                let cells = learners.iter().map(|&learner| &dataset.results[learner]).map(|result| {
                    add_problem_marks(create_cell(dataset, result).unwrap_or(Cell::from_number(None, 0)), result)
                });
                table.add_row([Cell::from_text(&dataset.name)].into_iter().chain(cells));
            }
        }
        table
    }

    pub(in crate::report) fn build_metric_table(&self, metric_index: usize) -> Table {
        let metric = self.summary.metrics[metric_index];
        let datasets = &self.summary.datasets;
        let iter_estimates = || datasets.iter().flat_map(|dataset| dataset.iter_estimates(metric_index));
        let has_sd = iter_estimates().any(|score| score.aggregation.is_mean() && score.folds.sd.is_some());
        let title = format!(
            "{}{}{}",
            capitalize(metric.title()),
            if has_sd { ", mean ± sd over folds" } else { "" },
            if metric.higher_is_better() { "" } else { " (lower is better)" }
        );
        let mut table = self.create_matrix_table(title, self.learner_indices());
        for dataset in datasets {
            let name = add_aggregation_remark(Cell::from_text(&dataset.name), dataset, metric_index);
            let estimates = self.learner_indices().map(|learner| create_estimate_cell(dataset, learner, metric_index));
            table.add_row([name].into_iter().chain(estimates));
        }
        if let Some(cells) = self.create_mean_rank_row(metric_index) {
            table.add_summary_row(cells);
        }
        add_aggregation_notes(&mut table, iter_estimates());
        if self.summary.learners.len() > 1 {
            table.add_note(self.describe_tests(metric_index));
        }
        table
    }

    /// A label and each learner's mean rank, if the learners are ranked by the metric at `metric_index`.
    fn create_mean_rank_row(&self, metric_index: usize) -> Option<Vec<Cell>> {
        let ranking = self.summary.rankings.get(metric_index)?;
        let tests = ranking.tests.as_ref()?;
        let mut label = Cell::from_text("mean rank");
        if tests.dataset_count < self.summary.datasets.len() {
            label = label.with_remark(format_count(tests.dataset_count, "data set"));
        }
        let best_rank = tests.mean_ranks[tests.order[0]];
        let mut ranks = vec![Cell::from_number(None, 2); self.summary.learners.len()];
        for (&learner, &rank) in ranking.learners.iter().zip(&tests.mean_ranks) {
            ranks[learner] = Cell::from_number(rank, 2).with_mark((rank == best_rank).then_some(Mark::Best));
        }
        Some([vec![label], ranks].concat())
    }

    /// Names the test behind the significance marks of a metric on each data set, or the reason that there is none.
    fn describe_tests(&self, metric_index: usize) -> String {
        let adjustment = if self.summary.learners.len() > 2 { ", Holm-adjusted" } else { "" };
        let describe_test = |comparison: &MetricComparison| {
            let bound = if comparison.has_variance_bound { " with a small-sample variance floor," } else { "" };
            match comparison.test {
                Ok(test) => format!("{}{bound} at {ALPHA}{adjustment}.", get_test_name(test)),
                Err(reason) => {
                    format!("no test is valid, because {}.", quote_code_spans(describe_no_test_reason(reason)))
                }
            }
        };
        let datasets = self.summary.datasets.iter();
        let groups =
            group_by_key(datasets.map(|dataset| (describe_test(&dataset.comparisons[metric_index]), &dataset.name)));
        let sentences = groups.iter().map(|(description, names)| match names.len() {
            _ if groups.len() == 1 => capitalize(description),
            count if count > MAX_NAMED_DATASETS => format!("On {count} data sets: {description}"),
            _ => format!("On {}: {description}", join_with_and(names)),
        });
        format!("Baseline: {}. {}", self.get_baseline_name(), sentences.collect::<Vec<_>>().join(" "))
    }

    /// Names each data set's positive class if `metric` depends on it, so that an exported table is self-contained.
    pub(super) fn describe_positive_class(&self, metric: Metric) -> Option<String> {
        if !is_per_class_metric(metric) {
            return None;
        }
        let datasets = &self.manifest.datasets;
        let positive_classes: Vec<String> = datasets
            .iter()
            .filter_map(|dataset| Some(format!("{} in {}", dataset.positive.as_ref()?, dataset.name)))
            .collect();
        let sentence = match positive_classes.len() {
            0 => return Some("Macro average over the classes.".to_owned()),
            1..=MAX_NAMED_DATASETS => format!("Positive class: {}", join_with_and(&positive_classes)),
            _ => "Two-class data sets are scored on their positive class".to_owned(),
        };
        let has_multiclass = positive_classes.len() < datasets.len();
        let suffix = if has_multiclass { "; multiclass data sets get the macro average" } else { "" };
        Some(format!("{sentence}{suffix}."))
    }

    /// Empty unless the spec sets `training_scores`.
    pub(in crate::report) fn build_training_table(&self, metric_index: usize) -> Table {
        let metric = capitalize(self.summary.metrics[metric_index].title());
        self.build_matrix_table(format!("{metric} on the training rows, mean ± sd over folds"), |_, result| {
            result.estimates[metric_index].training.as_ref().and_then(create_mean_and_sd_cell)
        })
    }

    /// Empty unless an ensemble sets `oob`.
    pub(in crate::report) fn build_out_of_bag_table(&self) -> Table {
        let title = "Accuracy of ensembles on their out-of-bag rows, mean ± sd over folds".to_owned();
        self.build_matrix_table(title, |_, result| result.out_of_bag.as_ref().and_then(create_mean_and_sd_cell))
    }

    pub(in crate::report) fn build_fit_time_table(&self) -> Table {
        let title = "Fit time, mean per fold".to_owned();
        self.add_startup_note(
            self.build_matrix_table(title, |_, result| result.fit_seconds.mean.map(Cell::from_seconds)),
        )
    }

    pub(super) fn build_predict_time_table(&self) -> Table {
        let title = "Prediction time, mean per fold".to_owned();
        self.add_startup_note(
            self.build_matrix_table(title, |_, result| result.predict_seconds.mean.map(Cell::from_seconds)),
        )
    }

    pub(super) fn build_speed_table(&self) -> Table {
        let title = format!("Fitting speed against {}", self.get_baseline_name());
        let mut table = self.build_matrix_table(title, |dataset, result| {
            let baseline = &dataset.results[self.summary.baseline];
            if baseline.has_failed_folds() || dataset.results.len() < 2 {
                return None;
            }
            let get_seconds = |result: &LearnerResult| result.fit_seconds.mean.filter(|&seconds| seconds > 0.0);
            Some(Cell::from_ratio(get_seconds(baseline)? / get_seconds(result)?))
        });
        table.add_note("The baseline's mean fit time over the learner's: above 1× is faster.");
        self.add_startup_note(table)
    }

    fn add_startup_note(&self, mut table: Table) -> Table {
        if let Some(note) = self.describe_startup_times() {
            table.add_note(note);
        }
        table
    }
}

/// A learner's estimate, with its marks for significance and for failed or unconverged fits.
pub(super) fn create_estimate_cell(dataset: &DatasetSummary, learner: usize, metric_index: usize) -> Cell {
    let result = &dataset.results[learner];
    let score = &result.estimates[metric_index];
    let comparison = &dataset.comparisons[metric_index];
    let standing_mark = match comparison.standings[learner] {
        Standing::Best => Some(Mark::Best),
        Standing::NotSignificantlyWorse => Some(Mark::Tied),
        Standing::Worse | Standing::Untested | Standing::Unranked => None,
    };
    let baseline_mark = comparison.against_baseline[learner].and_then(|comparison| match comparison.get_outcome() {
        ComparisonOutcome::Better => Some(Mark::Better),
        ComparisonOutcome::Worse => Some(Mark::Worse),
        ComparisonOutcome::Equivalent
        | ComparisonOutcome::NotSignificant
        | ComparisonOutcome::Contradictory
        | ComparisonOutcome::Untested => None,
    });
    let cell = Cell::from_estimate(score.estimate, score.folds.sd.filter(|_| score.aggregation.is_mean()));
    add_problem_marks(cell.with_mark(standing_mark).with_mark(baseline_mark), result)
}

/// `label` with a remark on how the metric is aggregated on `dataset`, unless it is the mean over all folds.
pub(super) fn add_aggregation_remark(label: Cell, dataset: &DatasetSummary, metric_index: usize) -> Cell {
    match dataset.find_defined_estimate(metric_index) {
        Some(score) if score.aggregation != Aggregation::Mean => {
            label.with_remark(abbreviate_aggregation(score.aggregation))
        }
        Some(score) if score.folds.defined_count < dataset.splits.len() => {
            label.with_remark(format!("{} of {} folds", score.folds.defined_count, dataset.splits.len()))
        }
        _ => label,
    }
}

/// Adds a footnote for each distinct aggregation of `estimates`, except the mean and failures, which need none.
pub(super) fn add_aggregation_notes<'a>(table: &mut Table, estimates: impl Iterator<Item = &'a MetricEstimate>) {
    let notes = estimates.filter_map(|score| match score.aggregation {
        Aggregation::Mean | Aggregation::Undefined(UndefinedReason::Failed) => None,
        Aggregation::Undefined(_) => Some(format!("n/a: {}.", describe_aggregation(score.aggregation))),
        aggregation => {
            Some(format!("({}): {}.", abbreviate_aggregation(aggregation), describe_aggregation(aggregation)))
        }
    });
    for note in collect_distinct(notes) {
        table.add_note(quote_code_spans(&note));
    }
}

/// Whether `metric` is computed for the positive class, or as a macro average if there is none.
pub(super) fn is_per_class_metric(metric: Metric) -> bool {
    use Metric::{Auc, AveragePrecision, F1, Fpr, Npv, Precision, Recall, Specificity};
    matches!(metric, Precision | Recall | Specificity | Fpr | Npv | F1 | Auc | AveragePrecision)
}

pub(super) fn create_mean_and_sd_cell(values: &FoldValues) -> Option<Cell> {
    values.mean.map(|mean| Cell::from_estimate(mean, values.sd))
}
