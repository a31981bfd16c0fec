//! The tables of comparisons, selected hyperparameters, learning curves and failures.

use super::context::{PRIMARY_METRIC, ReportContext, add_problem_marks, group_by_key};
use super::inference_cells::{
    create_interval_cell, describe_rope_columns, iter_comparison_cells, iter_comparison_columns,
};
use super::score_tables::{
    add_aggregation_notes, add_aggregation_remark, create_estimate_cell, create_mean_and_sd_cell,
};
use super::tuning::describe_mean_weights;
use crate::report::descriptions::{describe_failure, describe_no_test_reason};
use crate::report::table::cell::{Cell, Mark};
use crate::report::table::model::Table;
use crate::report::text::quote_code_spans;
use crate::text::{capitalize, join_with_and};

impl ReportContext<'_> {
    /// Every estimate on a data set, with its confidence interval and its test against the baseline.
    pub(super) fn build_comparison_table(&self, dataset_index: usize) -> Table {
        let dataset = &self.summary.datasets[dataset_index];
        let mut header = vec!["metric", "learner", "estimate", "95% interval"];
        let mut title = format!("Estimates on {} with confidence intervals", dataset.name);
        if self.summary.learners.len() > 1 {
            header.extend(iter_comparison_columns(self.summary.rope));
            title += &format!(", and differences from {}", self.get_baseline_name());
        }
        let mut table = Table::new(title, header).with_key_columns(2);
        for (metric_index, metric) in self.summary.metrics.iter().enumerate() {
            let metric_cell = add_aggregation_remark(metric.title().into(), dataset, metric_index);
            for (learner, score) in dataset.iter_estimates(metric_index).enumerate() {
                let estimate_cells = [
                    metric_cell.clone(),
                    self.create_name_cell(learner),
                    create_estimate_cell(dataset, learner, metric_index),
                    create_interval_cell(score.interval.filter(|_| score.aggregation.is_mean())),
                ];
                let comparison = dataset.comparisons[metric_index].against_baseline[learner];
                table.add_row(estimate_cells.into_iter().chain(comparison.into_iter().flat_map(iter_comparison_cells)));
            }
        }
        let mut estimates = dataset.results.iter().flat_map(|result| &result.estimates);
        if estimates.any(|score| score.aggregation.is_mean() && score.folds.sd.is_some()) {
            table.add_note("± is the standard deviation over folds.");
        }
        add_aggregation_notes(&mut table, dataset.results.iter().flat_map(|result| &result.estimates));
        let mut comparisons = dataset.comparisons.iter().flat_map(|metric| &metric.against_baseline).flatten();
        if comparisons.any(|comparison| comparison.significance.is_some()) {
            let scope = if dataset.splits.len() > 1 { "in the mean over folds" } else { "on the test set" };
            table.add_note(format!(
                "A tested difference is learner minus baseline {scope}; its confidence interval is not adjusted for \
                 multiple comparisons."
            ));
            if let Some(rope) = self.summary.rope {
                table.add_note(describe_rope_columns(rope, "on this data set"));
            }
        }
        let tests = dataset.comparisons.iter().zip(&self.summary.metrics);
        let omissions = tests.filter_map(|(comparison, metric)| Some((comparison.test.err()?, metric.title())));
        for (reason, metrics) in group_by_key(omissions) {
            let reason = quote_code_spans(describe_no_test_reason(reason));
            table.add_note(format!("There is no interval or test for {}, because {reason}.", join_with_and(metrics)));
        }
        table
    }

    pub(super) fn build_tuning_table(&self, dataset_index: usize) -> Table {
        let dataset = &self.summary.datasets[dataset_index];
        let header = ["learner", "setting", "value chosen (times)"];
        let mut table = Table::new(format!("Selected hyperparameters on {}", dataset.name), header).with_key_columns(2);
        for (name, result) in self.summary.learners.iter().zip(&dataset.results) {
            for hyperparameter in &result.tuned_hyperparameters {
                let counts = hyperparameter.count_choices();
                let choices: Vec<String> =
                    counts.iter().map(|count| format!("{} ({})", count.value, count.fold_count)).collect();
                let mut text = choices.join(", ");
                if let Some(mode) = hyperparameter.find_mode_on_edge() {
                    text += &format!("; {} is on the edge of the grid", mode.value);
                }
                table.add_row([
                    add_problem_marks(name.into(), result),
                    Cell::from_text(&hyperparameter.key),
                    text.into(),
                ]);
            }
            if let Some(text) = describe_mean_weights(&result.member_weights) {
                table.add_row([add_problem_marks(name.into(), result), "mean weights".into(), text.into()]);
            }
        }
        table
    }

    pub(super) fn build_learning_curve_table(&self, dataset_index: usize) -> Table {
        let dataset = &self.summary.datasets[dataset_index];
        let metric = capitalize(self.summary.metrics[PRIMARY_METRIC].title());
        let header = ["training share"].into_iter().chain(self.summary.learners.iter().map(String::as_str));
        let title = format!("{metric} on {} by the fraction of the training rows, mean ± sd over folds", dataset.name);
        let mut table = Table::new(title, header).with_column_kind("learner");
        for (index, first_point) in dataset.results[0].learning_curve.iter().enumerate() {
            let cells = dataset.results.iter().map(|result| &result.learning_curve[index]).map(|point| {
                create_mean_and_sd_cell(&point.test[PRIMARY_METRIC])
                    .filter(|_| point.failed_count == 0)
                    .unwrap_or(Cell::from_number(None, 0))
                    .with_mark((point.failed_count > 0).then_some(Mark::Failed))
                    .with_mark((point.unconverged_count > 0).then_some(Mark::Unconverged))
            });
            table.add_row([first_point.training_fraction.to_string().into()].into_iter().chain(cells));
        }
        table
    }

    pub(super) fn build_failure_table(&self) -> Table {
        const MAX_CAUSES: usize = 3;
        let mut table = Table::new("Failed fits", ["data set", "learner", "fits", "cause"]).with_key_columns(2);
        for entry in self.summary.iter_entries() {
            let mut add_cause = |cause: String, fit_count: usize| {
                let dataset_name = Cell::from_text(&entry.dataset.name);
                table.add_row([dataset_name, entry.learner.into(), Cell::from_count(fit_count), cause.into()]);
            };
            let groups = group_by_key(entry.result.failures.iter().map(|failure| (describe_failure(failure), ())));
            for (cause, fits) in groups.iter().take(MAX_CAUSES) {
                // A cause can include several lines of a program's standard error.
                add_cause(quote_code_spans(cause).split_whitespace().collect::<Vec<_>>().join(" "), fits.len());
            }
            let remaining_count: usize = groups.iter().skip(MAX_CAUSES).map(|(_, fits)| fits.len()).sum();
            if remaining_count > 0 {
                add_cause("others; see manifest.json".to_owned(), remaining_count);
            }
        }
        table
    }
}
