//! Renders a fitted model as text or as a Graphviz graph.

use super::descriptions::{
    CALIBRATION_OMISSION, OUT_OF_BAG_OMISSION_REASON, OUT_OF_BAG_TIME_REASON, format_significant,
};
use super::explain_postprocessing::{RAW_MODEL_NOTE, describe_threshold, render_curves};
use super::text::{put, wrap_paragraph};
use crate::data::dataset::Dataset;
use crate::engine::explain::ModelDescription;
use crate::error::{Error, Result};
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::explanation::{Explanation, Hyperplane, LogitFunction, NodeDescription, NodeSplit};
use crate::metrics::predictions::argmax;
use crate::report::table::cell::Cell;
use crate::report::table::model::Table;
use crate::text::{capitalize, escape_control_chars, format_count};

/// The maximum row count of a table of weights or importances.
const MAX_LISTED_FEATURES: usize = 100;
/// The maximum number of support vectors whose rows are listed.
const MAX_LISTED_ROWS: usize = 200;
/// A deeper node shows its depth as a number, which keeps the output linear in the nodes.
const MAX_INDENTED_DEPTH: usize = 40;

/// Renders `model` for a terminal that is `width` columns wide. Tree rules are never wrapped.
pub(crate) fn render_text(model: &ModelDescription, width: usize) -> String {
    let data = &*model.data;
    let mut parts = match &model.explanation {
        Some(Explanation::Tree(nodes)) => vec![render_tree_rules(data, nodes)],
        Some(Explanation::Linear(planes)) => planes.iter().map(|plane| render_hyperplane(data, plane, width)).collect(),
        Some(Explanation::Logistic(functions)) => {
            functions.iter().map(|function| render_logit_function(data, function, width)).collect()
        }
        Some(Explanation::Kernel { support_rows }) => {
            vec![
                wrap_paragraph("An SVM whose kernel has no weights to show.", width)
                    + &describe_support_vectors(data, support_rows, width),
            ]
        }
        Some(Explanation::Ensemble { members }) => {
            vec![format!("An ensemble of {}.\n", format_count(*members, "member"))]
        }
        None if model.importances.is_none() => {
            vec![wrap_paragraph("This learner exposes no model structure.", width)]
        }
        Some(Explanation::Transformed(_) | Explanation::Postprocessed(_)) | None => Vec::new(),
    };
    if let Some(postprocessing) = &model.postprocessing {
        parts.extend(model.explanation.as_ref().map(|_| wrap_paragraph(RAW_MODEL_NOTE, width)));
        parts.extend(render_curves(data, postprocessing, width));
    }
    if !model.diagnostics.is_empty() {
        parts.push(
            model
                .diagnostics
                .iter()
                .map(|diagnostic| wrap_paragraph(&describe_diagnostic(diagnostic), width))
                .collect(),
        );
    }
    if let Some(importances) = &model.importances {
        let named = data.columns().iter().map(|column| column.name.as_str()).zip(importances.iter().copied());
        let header = ["feature", "importance"];
        parts.push(
            build_magnitude_table("Feature importances", header, named, |importance| Cell::from_number(importance, 4))
                .to_terminal(width),
        );
    }
    parts.join("\n")
}

/// Renders a decision tree in Graphviz's DOT language. Fails for other models.
pub(crate) fn render_dot(model: &ModelDescription) -> Result<String> {
    let Some(Explanation::Tree(nodes)) = &model.explanation else {
        return Err(
            Error::new("only a single tree can be drawn as a graph").with_help("omit --dot to see this model as text")
        );
    };
    // Graphviz reads HTML entities even inside quotes.
    let escape_dot =
        |text: &str| escape_control_chars(text).replace('\\', r"\\").replace('"', r#"\""#).replace('&', "&amp;");
    let mut out = String::from(
        "digraph tree {\n  node [shape=box, fontname=\"Helvetica\"];\n  edge [fontname=\"Helvetica\", fontsize=11];\n",
    );
    if model.postprocessing.is_some() {
        put!(out, "  label=\"{RAW_MODEL_NOTE}\";\n");
    }
    let mut ancestors: Vec<usize> = Vec::new();
    for (index, node) in nodes.iter().enumerate() {
        let (title, detail) = describe_node(&model.data, node);
        let style = if node.split.is_some() { "" } else { ", style=\"rounded,filled\", fillcolor=\"#e3eef8\"" };
        put!(out, "  n{index} [label=\"{}\\n{detail}\"{style}];\n", escape_dot(title));
        ancestors.truncate(node.depth);
        if let Some(parent) = ancestors.last() {
            put!(out, "  n{parent} -> n{index} [label=\"{}\"];\n", escape_dot(&node.condition));
        }
        ancestors.push(index);
    }
    Ok(out + "}\n")
}

/// The split feature or predicted class of `node`, and its statistics.
fn describe_node<'a>(data: &'a Dataset, node: &NodeDescription) -> (&'a str, String) {
    let total = format_significant(node.class_weights.iter().sum());
    match node.split {
        Some(NodeSplit { column, gain }) => {
            (&data.columns()[column].name, format!("gain {}, n = {total}", format_significant(gain)))
        }
        None => {
            let class = argmax(&node.class_weights);
            (&data.classes[class], format!("{} of {total}", format_significant(node.class_weights[class])))
        }
    }
}

fn render_tree_rules(data: &Dataset, nodes: &[NodeDescription]) -> String {
    let leaves = nodes.iter().filter(|node| node.split.is_none()).count();
    let depth = nodes.iter().map(|node| node.depth).max().unwrap_or(0);
    let mut out = format!("A tree of depth {depth} with {leaves} {}.\n\n", if leaves == 1 { "leaf" } else { "leaves" });
    let root_name = if data.test_start.is_some() { "all training rows" } else { "all rows" };
    for node in nodes {
        let (title, detail) = describe_node(data, node);
        let condition = if node.depth == 0 { root_name } else { &node.condition };
        let outcome = if node.split.is_some() { ": split on" } else { " ->" };
        out += &"|  ".repeat(node.depth.min(MAX_INDENTED_DEPTH));
        if node.depth > MAX_INDENTED_DEPTH {
            put!(out, "[depth {}] ", node.depth);
        }
        put!(out, "{}{outcome} {} ({detail})\n", escape_control_chars(condition), escape_control_chars(title));
    }
    out
}

fn render_hyperplane(data: &Dataset, plane: &Hyperplane, width: usize) -> String {
    let class = &data.classes[plane.positive_class];
    let title = format!("{class} against {}", plane.negative_class.map_or("the rest", |class| &data.classes[class]));
    let weights = plane.weights.iter().map(|(name, weight)| (name.as_str(), *weight));
    let mut table = build_magnitude_table(&title, ["feature", "weight"], weights, |weight| {
        Cell::from_value(weight, format_significant)
    });
    table.add_note(format!("Weights and bias are in the data's units; weights · x + bias > 0 means {class}."));
    let bias = format_significant(plane.bias);
    let margin = format_significant(plane.margin);
    table.to_terminal(width)
        + &wrap_paragraph(&format!("Bias {bias}. Margin {margin}, as 2 / |w| among the scaled features."), width)
        + &describe_support_vectors(data, &plane.support_rows, width)
}

fn render_logit_function(data: &Dataset, function: &LogitFunction, width: usize) -> String {
    let class = &data.classes[function.class];
    let (title, meaning) = match function.reference_class {
        Some(reference) => (format!("{class} against {}", data.classes[reference]), format!("the log odds of {class}")),
        None => (class.clone(), format!("the logit of {class}, and the probabilities are the softmax of all logits")),
    };
    let coefficients = function.coefficients.iter().map(|(name, coefficient)| (name.as_str(), *coefficient));
    let mut table = build_magnitude_table(&title, ["feature", "coefficient"], coefficients, |coefficient| {
        Cell::from_value(coefficient, format_significant)
    });
    table.add_note(format!("Coefficients are in the data's units; coefficients · x + intercept is {meaning}."));
    table.to_terminal(width) + &format!("Intercept {}.\n", format_significant(function.intercept))
}

/// A table of the features in descending order of absolute value.
fn build_magnitude_table<'a>(
    title: &str,
    header: [&str; 2],
    values: impl Iterator<Item = (&'a str, f64)>,
    make_cell: fn(f64) -> Cell,
) -> Table {
    let mut values: Vec<(&str, f64)> = values.collect();
    values.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    let mut table = Table::new(title, header);
    for &(name, value) in values.iter().take(MAX_LISTED_FEATURES) {
        table.add_row([name.into(), make_cell(value)]);
    }
    if values.len() > MAX_LISTED_FEATURES {
        table.add_note(format!("The {MAX_LISTED_FEATURES} largest of {}.", values.len()));
    }
    table
}

fn describe_support_vectors(data: &Dataset, rows: &[u32], width: usize) -> String {
    let numbers: Vec<String> =
        rows.iter().take(MAX_LISTED_ROWS).map(|&row| data.row_numbers[row as usize].to_string()).collect();
    let more = if rows.len() > MAX_LISTED_ROWS {
        format!(" and {} more", rows.len() - MAX_LISTED_ROWS)
    } else {
        String::new()
    };
    let named =
        if rows.is_empty() { String::new() } else { format!(", at the rows (from 0) {}{more}", numbers.join(", ")) };
    wrap_paragraph(&format!("{}{named}.", format_count(rows.len(), "support vector")), width)
}

/// One sentence for `diagnostic`.
pub(crate) fn describe_diagnostic(diagnostic: &FitDiagnostic) -> String {
    match diagnostic {
        FitDiagnostic::OutOfBagAccuracy(accuracy) => format!("Out-of-bag accuracy: {accuracy:.4}."),
        FitDiagnostic::OutOfBagOmitted => format!("There is no out-of-bag accuracy, {OUT_OF_BAG_OMISSION_REASON}."),
        FitDiagnostic::OutOfBagIgnoresTime => format!("There is no out-of-bag accuracy, {OUT_OF_BAG_TIME_REASON}."),
        FitDiagnostic::FeaturesSelected(names) => {
            let listed_names = names[..names.len().min(MAX_LISTED_FEATURES)].join(", ");
            let ellipsis = if names.len() > MAX_LISTED_FEATURES { ", .." } else { "" };
            format!("Selected {}, best first: {listed_names}{ellipsis}.", format_count(names.len(), "feature"))
        }
        FitDiagnostic::PermutationImportances(losses) => format!("Permutation importances: {losses:?}."),
        FitDiagnostic::ImportanceFailed(cause) => format!("Permutation importance failed: {cause}."),
        FitDiagnostic::Calibrated { is_member, .. } => {
            let subject = if *is_member { "The members' scores" } else { "The scores" };
            format!("{subject} are calibrated on out-of-fold predictions.")
        }
        FitDiagnostic::CalibrationOmitted => format!("{}.", capitalize(CALIBRATION_OMISSION)),
        FitDiagnostic::ThresholdSelected(selection) => describe_threshold(selection),
        FitDiagnostic::TimeIncludesStartup => "The fit time includes the start-up of a program.".to_owned(),
        FitDiagnostic::Traceback(traceback) => format!("{traceback}."),
        FitDiagnostic::Unconverged => "The solver stopped before it converged.".to_owned(),
        FitDiagnostic::UnconvergedCause(cause) => format!("Cause: {cause}."),
        FitDiagnostic::IdColumnExcluded(column) => {
            format!("The column {column} looks like an identifier, and was left out.")
        }
        FitDiagnostic::HyperparameterSelected { key, value, on_edge } => {
            format!("Tuning chose {key} = {value}{}.", if *on_edge { ", on the edge of the grid" } else { "" })
        }
        FitDiagnostic::RaceFinished { candidate_count, fit_count } => format!(
            "Racing compared {} in {}.",
            format_count(*candidate_count, "candidate"),
            format_count(*fit_count, "inner fit")
        ),
        FitDiagnostic::StackingWeight { member, weight, .. } => format!("Stacking weight {weight:.4}: {member}."),
        FitDiagnostic::CandidateFailed { candidate, cause } => {
            format!("The tuning candidate {candidate} had no score: {cause}.")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_contains_all(text: &str, phrases: &[&str]) {
        for phrase in phrases {
            assert!(text.contains(phrase), "no `{phrase}` in\n{text}");
        }
    }

    #[test]
    fn a_tree_is_shown_as_rules_and_as_a_graph() {
        let mut data = Dataset::from_numeric_columns(vec![vec![0.0, 1.0]], vec![0, 1]);
        data.classes[1] = r#"say "a\b""#.into();
        let node = |depth, condition: &str, weights: [f64; 2], split| NodeDescription {
            depth,
            condition: condition.into(),
            class_weights: weights.into(),
            split,
        };
        let tree = Explanation::Tree(vec![
            node(0, "", [5.0, 5.0], Some(NodeSplit { column: 0, gain: 1.0 / 3.0 })),
            node(1, "x1 <= 2", [1.0, 5.0], Some(NodeSplit { column: 0, gain: 0.25 })),
            node(2, "x1 <= 1", [1.0, 0.0], None),
            node(2, "x1 > 1", [0.0, 5.0], None),
            node(1, "x1 > 2", [4.0, 0.0], None),
        ]);
        let model = ModelDescription {
            data: data.into(),
            explanation: Some(tree),
            importances: None,
            postprocessing: None,
            diagnostics: Vec::new(),
        };
        let rules =
            ["depth 2 with 3 leaves", "all rows: split on x1 (gain 0.3333, n = 10)\n", "\n|  x1 > 2 -> 0 (4 of 4)\n"];
        assert_contains_all(&render_text(&model, 80), &rules);
        assert_contains_all(&render_dot(&model).unwrap(), &["n1 -> n3", "n0 -> n4", r#"label="say \"a\\b\"\n5 of 5""#]);
    }

    #[test]
    fn a_linear_model_shows_its_weights_and_the_rows_of_the_file() {
        let mut data = Dataset::from_numeric_columns(vec![vec![0.0, 1.0]], vec![0, 1]);
        data.row_numbers = vec![3, 7];
        let weights = vec![("small".to_owned(), 0.000012344), ("large".to_owned(), -2.0)];
        let plane = Hyperplane {
            positive_class: 1,
            negative_class: None,
            weights,
            bias: 0.5,
            margin: 1.25,
            support_rows: vec![1],
        };
        let explanation = Explanation::Linear(vec![plane]);
        let diagnostics = vec![FitDiagnostic::OutOfBagAccuracy(0.75)];
        let model = ModelDescription {
            data: data.into(),
            explanation: Some(explanation),
            importances: Some(vec![1.0]),
            postprocessing: None,
            diagnostics,
        };
        let text = render_text(&model, 80);
        assert_contains_all(
            &text,
            &["1 against the rest", "1.234e-5", "Bias 0.5. Margin 1.25", "(from 0) 7.", "accuracy: 0.7500", "x1"],
        );
        assert!(text.find("large") < text.find("small") && render_dot(&model).is_err());
    }
}
