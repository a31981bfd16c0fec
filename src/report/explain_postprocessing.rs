//! Renders a model's calibration curves and decision threshold, for `foldwise explain`.

use super::descriptions::{describe_threshold_problem, describe_threshold_rule, format_significant};
use super::table::cell::Cell;
use super::table::model::Table;
use crate::data::dataset::Dataset;
use crate::learn::explanation::PostprocessedExplanation;
use crate::learn::postprocessing::{CalibrationCurve, ThresholdSelection};
use crate::text::capitalize;

pub(super) const RAW_MODEL_NOTE: &str =
    "This is the model before calibration and the decision threshold, which can change its labels.";

/// One table for all sigmoids, or one for each isotonic curve.
pub(super) fn render_curves(data: &Dataset, postprocessing: &PostprocessedExplanation, width: usize) -> Vec<String> {
    let input = if postprocessing.uses_log_odds { "log odds" } else { "score" };
    let create_cell = |value: f64| Cell::from_value(value, format_significant);
    let mut sigmoids = Vec::new();
    let mut tables = Vec::new();
    for (class, curve) in &postprocessing.curves {
        let name = &data.classes[*class];
        match curve {
            CalibrationCurve::Sigmoid { slope, intercept } => {
                sigmoids.push([name.into(), create_cell(*slope), create_cell(*intercept)]);
            }
            CalibrationCurve::Isotonic(knots) => {
                let mut table = Table::new(format!("Isotonic calibration of {name}"), [input, "up to", "probability"]);
                for step in knots.chunk_by(|(_, a), (_, b)| a == b) {
                    let (min_score, probability) = step[0];
                    let (max_score, _) = step[step.len() - 1];
                    table.add_row([min_score, max_score, probability].map(create_cell));
                }
                table.add_note("The curve is linear between two rows.");
                tables.push(table);
            }
        }
    }
    if !sigmoids.is_empty() {
        let mut table = Table::new("Sigmoid calibration", ["class", "slope", "intercept"]);
        for row in sigmoids {
            table.add_row(row);
        }
        table.add_note(format!("The probability is 1 / (1 + exp(-(slope * {input} + intercept)))."));
        tables.push(table);
    }
    if let [.., last] = &mut tables[..]
        && postprocessing.curves.len() > 1
    {
        last.add_note("The probabilities of a row are then divided by their sum.");
    }
    tables.iter().map(|table| table.to_terminal(width)).collect()
}

/// A paragraph about `selection`.
pub(super) fn describe_threshold(selection: &ThresholdSelection) -> String {
    let mut sentences = Vec::new();
    if let Some(threshold) = selection.threshold {
        sentences.push(format!(
            "{} is {} for the positive class, {}.",
            if selection.is_member { "A member's decision threshold" } else { "The decision threshold" },
            format_significant(threshold),
            describe_threshold_rule(selection.rule)
        ));
    }
    if let (Some(recall), Some(specificity)) = (selection.inner_recall, selection.inner_specificity) {
        sentences.push(format!("On the inner folds, recall is {recall:.3} and specificity {specificity:.3}."));
    }
    sentences.extend(describe_threshold_problem(selection.status).map(|problem| format!("{}.", capitalize(problem))));
    sentences.join(" ")
}
