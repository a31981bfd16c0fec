//! The table of decision thresholds, and the sentences of the methods paragraph about them and about calibration.
//!
//! The sentences come from the diagnostics of the fits, so they name only what was applied, also after tuning.

use super::context::{ReportContext, add_problem_marks, collect_distinct, group_by_key};
use crate::evaluation::learner_result::LearnerResult;
use crate::learn::postprocessing::{CalibrationMethod, ThresholdRule, ThresholdSelection};
use crate::metrics::mean::compute_mean;
use crate::model_selection::postprocessing::out_of_fold::INNER_FOLD_COUNT;
use crate::numeric::median::compute_median;
use crate::report::descriptions::{describe_threshold_rule, format_significant};
use crate::report::table::cell::Cell;
use crate::report::table::model::Table;
use crate::text::join_with_and;

/// The subject of a sentence, whether it is about the members of an ensemble, and the phrase that completes it.
type Clause = (&'static str, bool, String);

fn list_clauses(result: &LearnerResult) -> impl Iterator<Item = Clause> {
    let calibrations = result.postprocessing.calibrations.iter().map(|&(is_member, method)| {
        let name = match method {
            CalibrationMethod::Sigmoid => "Platt scaling",
            CalibrationMethod::Isotonic => "isotonic regression",
        };
        let has_many_classes = result.confusion.label_counts().iter_true_classes().count() > 2;
        let classes = if has_many_classes { " of each class against the rest, with normalisation" } else { "" };
        ("Calibration", is_member, format!("by {name}{classes}"))
    });
    let thresholds =
        result.postprocessing.thresholds.iter().map(|(_, selection)| {
            ("The decision threshold", selection.is_member, describe_threshold_rule(selection.rule))
        });
    calibrations.chain(thresholds)
}

impl ReportContext<'_> {
    pub(super) fn build_threshold_table(&self, dataset_index: usize) -> Table {
        let dataset = &self.summary.datasets[dataset_index];
        let header = ["learner", "rule", "median", "lowest", "highest", "inner recall", "inner specificity"];
        let mut table = Table::new(format!("Decision thresholds on {}", dataset.name), header);
        for (name, result) in self.summary.learners.iter().zip(&dataset.results) {
            let selections = result.postprocessing.thresholds.iter().map(|(_, selection)| {
                (format!("{}{}", selection.rule, if selection.is_member { " (members)" } else { "" }), selection)
            });
            for (rule, selections) in group_by_key(selections) {
                let iter_thresholds = || selections.iter().filter_map(|selection| selection.threshold);
                let average = |get_value: fn(&&ThresholdSelection) -> Option<f64>| {
                    Cell::from_number(compute_mean(selections.iter().filter_map(get_value)), 3)
                };
                table.add_row([
                    add_problem_marks(name.into(), result),
                    rule.into(),
                    Cell::from_value(compute_median(iter_thresholds()), format_significant),
                    Cell::from_value(iter_thresholds().reduce(f64::min), format_significant),
                    Cell::from_value(iter_thresholds().reduce(f64::max), format_significant),
                    average(|selection| selection.inner_recall),
                    average(|selection| selection.inner_specificity),
                ]);
            }
        }
        if let Some(class) = dataset.positive {
            table.add_note(format!(
                "A score of at least the threshold predicts “{}”; thresholds.csv has that of each fold. The inner values \
                 are means on the training rows that selected it, and are not test scores.",
                dataset.classes[class]
            ));
        }
        table
    }

    /// How each learner was calibrated and thresholded, and on which rows.
    pub(super) fn describe_postprocessing(&self) -> Vec<String> {
        let mut phrases = Vec::new();
        let mut has_inner_folds = false;
        for (index, learner) in self.manifest.learners.iter().enumerate() {
            for result in self.summary.datasets.iter().map(|dataset| &dataset.results[index]) {
                let name = learner.get_spec_name();
                phrases.extend(
                    list_clauses(result).map(|(subject, is_member, phrase)| ((subject, is_member, name), phrase)),
                );
                let mut rules = result.postprocessing.thresholds.iter().map(|(_, selection)| selection.rule);
                has_inner_folds |= !result.postprocessing.calibrations.is_empty()
                    || rules.any(|rule| !matches!(rule, ThresholdRule::Fixed(_)));
            }
        }
        let clauses = group_by_key(phrases).into_iter().map(|((subject, is_member, name), phrases)| {
            let owner = if is_member { format!("members of {name}") } else { name.to_owned() };
            ((subject, collect_distinct(phrases).join(", or ")), owner)
        });
        let write_sentence = |((subject, phrase), owners): (_, Vec<String>)| {
            format!("{subject} for {} was {phrase}.", join_with_and(owners))
        };
        let mut sentences: Vec<String> = group_by_key(clauses).into_iter().map(write_sentence).collect();
        if has_inner_folds {
            sentences.push(format!(
                "Any calibration curve or selected threshold was fitted by foldwise on out-of-fold scores from at most \
                 {INNER_FOLD_COUNT} inner folds of each training set, in which the learner and its own preprocessing steps \
                 were refitted, and was applied to the model of the whole training set."
            ));
        }
        sentences
    }
}
