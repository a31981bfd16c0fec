//! The paired tests in the output of `foldwise score`.

use super::content::context::group_by_key;
use super::content::inference_cells::{describe_rope_columns, iter_comparison_cells, iter_comparison_columns};
use super::descriptions::get_test_name;
use super::table::model::Table;
use crate::evaluation::comparison::TestKind;
use crate::evaluation::prediction_comparison::{MetricTests, PredictionComparison};
use crate::evaluation::prediction_scores::PredictionScores;
use crate::metrics::metric::Metric;
use crate::stats::rope::RopeProbabilities;
use crate::store::records::csv_layouts::ROPE_COMPARISON_COLUMNS;
use crate::text::join_with_and;
use serde_json::{Value as Json, json};

/// Joins the `methods` of some metrics into a phrase. The bootstrap is for the metrics that have no other method.
pub(super) fn describe_methods(
    methods: impl Iterator<Item = (TestKind, Metric)>,
    describe_method: impl Fn(TestKind) -> String,
) -> String {
    let mut groups = group_by_key(methods.map(|(method, metric)| (method, metric.name())));
    groups.sort_by_key(|&(method, _)| method == TestKind::Bootstrap);
    let describe_group = |(method, metrics): &(TestKind, Vec<&str>)| match method {
        TestKind::Bootstrap if groups.len() == 1 => describe_method(*method),
        TestKind::Bootstrap => format!("{} for the others", describe_method(*method)),
        _ => format!("{} for {}", describe_method(*method), join_with_and(metrics)),
    };
    groups.iter().map(describe_group).collect::<Vec<_>>().join("; ")
}

/// Each of `learners` against the baseline, by every metric that has a test.
pub(crate) fn build_comparison_table(comparison: &PredictionComparison, learners: &[PredictionScores]) -> Table {
    let PredictionComparison { baseline, rope, unpaired_learners, metrics } = comparison;
    let header = ["metric", "learner"].into_iter().chain(iter_comparison_columns(*rope));
    let mut table = Table::new(format!("Differences from {}", learners[*baseline].learner), header).with_key_columns(2);
    let mut tests = Vec::new();
    for MetricTests { metric, test, comparisons } in metrics {
        for (scores, comparison) in learners.iter().zip(comparisons) {
            if let Some(comparison) = comparison {
                let names = [metric.name().into(), scores.learner.into()];
                table.add_row(names.into_iter().chain(iter_comparison_cells(*comparison)));
            }
        }
        if comparisons.iter().any(Option::is_some) {
            tests.push((*test, *metric));
        }
    }
    table.add_note(match tests.is_empty() {
        true => "The test set is too small for any test.".to_owned(),
        false => format!(
            "Tests: {}. The 95% intervals are not adjusted for multiple comparisons.",
            describe_methods(tests.into_iter(), |test| get_test_name(test).to_owned())
        ),
    });
    if let Some(rope) = rope {
        table.add_note(describe_rope_columns(*rope, "on this test set"));
    }
    if !unpaired_learners.is_empty() {
        let names = join_with_and(unpaired_learners.iter().map(|&learner| learners[learner].learner));
        table.add_note(format!("Not tested, because their rows or their order differ from the baseline's: {names}."));
    }
    table
}

/// The tests of the learner at index `learner`, by metric.
pub(crate) fn render_comparison_json(comparison: &PredictionComparison, learner: usize) -> Json {
    let render_test = |MetricTests { metric, test, comparisons }: &MetricTests| {
        let comparison = comparisons[learner]?;
        let significance = comparison.significance?;
        let mut json = json!({
            "test": test,
            "difference": comparison.difference,
            "ci_low": significance.interval.low,
            "ci_high": significance.interval.high,
            "p": significance.p,
        });
        let probabilities = significance.rope.into_iter().flat_map(RopeProbabilities::to_array);
        for (name, probability) in ROPE_COMPARISON_COLUMNS.into_iter().zip(probabilities) {
            json[name] = probability.into();
        }
        Some((metric.name(), json))
    };
    comparison.metrics.iter().filter_map(render_test).collect()
}
