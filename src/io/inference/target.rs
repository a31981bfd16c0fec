//! Label encoding of the target and group columns.

use super::context::InferenceContext;
use super::missing_values::is_missing_marker;
use crate::data::schema::Column;
use crate::error::{Error, Result};
use crate::io::limits;
use crate::io::number::{canonicalize_number, is_infinite, to_half_width};
use crate::io::options::LabelMatching;
use crate::io::ordered_set::OrderedSet;
use crate::io::problems::{ColumnProblem, Fix};
use crate::io::raw::column::{RawColumn, Token};
use crate::io::raw::header::ColumnHeader;
use crate::io::text_decoder::normalize_nfc;
use crate::text::{join_quoted, quote_name};
use std::collections::HashMap;

/// A target with more distinct values than this may be continuous.
const MAX_PLAUSIBLE_CLASSES: usize = 20;
const TARGET_HELP: &str =
    "name the column of classes with `target`, or set `labels: exact` if every value really is a class";

/// Encodes the target in order of first appearance. Returns the class names and each row's class index. `column` must
/// have no missing values.
pub(crate) fn encode_labels(
    column: RawColumn,
    header: &ColumnHeader,
    context: &InferenceContext,
    warnings: &mut Vec<String>,
    problems: &mut Vec<ColumnProblem>,
) -> Result<(Vec<String>, Vec<u32>)> {
    let matching = if header.declared.is_categorical() { LabelMatching::Exact } else { context.options.labels };
    // The strings `3.1` and `3.10` of a typed source are not two spellings of a number.
    let is_verbatim = matching == LabelMatching::Checked && header.declared.has_exact_values();
    let key_matching = if is_verbatim { LabelMatching::Exact } else { matching };
    let name = quote_name(&header.name);
    if matching != LabelMatching::Exact {
        reject_continuous_target(&column, &name, context, warnings)?;
    }
    let mut class_keys = OrderedSet::default();
    let mut classes: Vec<String> = Vec::new();
    let mut merged = Vec::new();
    let cells = column.into_values(|token| {
        let class = class_keys.insert_full(canonicalize_label(&token.text, key_matching)).0;
        if class == classes.len() {
            classes.push(normalize_nfc(&token.text));
        } else if normalize_nfc(&token.text) != classes[class] {
            merged.push((class, token.text.to_string()));
            if let Some(number) = canonicalize_number(&token.text) {
                merged.push((class, std::mem::replace(&mut classes[class], number)));
            }
        }
        class as f64
    });
    let labels: Vec<u32> = cells.iter().map(|&class| class as u32).collect();
    let merged = merged.iter().filter(|(class, spelling)| classes[*class] != *spelling);
    let merged: OrderedSet<String> =
        merged.map(|(class, other)| format!("{} as {}", quote_name(other), quote_name(&classes[*class]))).collect();
    if !merged.is_empty() {
        let examples: Vec<String> = merged.iter().take(5).cloned().collect();
        warnings.push(format!("read the label {}; `labels: exact` keeps spellings apart", examples.join(", ")));
    }
    limits::check_count(classes.len(), limits::MAX_CLASSES, &format!("classes in the target {name}"))
        .map_err(|error| error.with_help("name the column of classes with `target`"))?;
    if matching == LabelMatching::Checked {
        problems.extend(detect_case_variants(&classes, &labels, header, context));
    }
    let training_class_count = labels[..context.training_row_count].iter().max().map_or(0, |&last| last as usize + 1);
    if training_class_count < 2 {
        return Err(Error::new(format!("the target {name} has a single class, {}", quote_name(&classes[0])))
            .with_help("a classifier needs two classes or more; if another column holds them, name it with `target`"));
    }
    if training_class_count < classes.len() {
        let unseen_classes = join_quoted(&classes[training_class_count..]);
        if labels[context.training_row_count..].iter().all(|&label| label as usize >= training_class_count) {
            let message = format!(
                "the test file's classes ({unseen_classes}) are none of the training file's ({})",
                join_quoted(&classes[..training_class_count])
            );
            return Err(context
                .make_row_error(context.training_row_count, message)
                .with_help("use the same labels in both files"));
        }
        warnings.push(format!(
            "the test file has classes that the training file lacks, so no learner predicts them: {unseen_classes}"
        ));
    }
    Ok((classes, labels))
}

/// The key that all spellings of a class share. A trailing period is C4.5 syntax, as in UCI's `adult.test`.
fn canonicalize_label(label: &str, matching: LabelMatching) -> String {
    let without_period = label.strip_suffix('.').unwrap_or(label);
    match matching {
        LabelMatching::Exact => normalize_nfc(label),
        LabelMatching::Checked => canonicalize_number(label).unwrap_or_else(|| normalize_nfc(without_period)),
        LabelMatching::Merged => canonicalize_number(label).unwrap_or_else(|| fold_case_and_width(without_period)),
    }
}

fn fold_case_and_width(label: &str) -> String {
    normalize_nfc(label).chars().map(to_half_width).collect::<String>().to_lowercase()
}

/// The problem that two of `classes` differ only in letter case or character width.
fn detect_case_variants(
    classes: &[String],
    labels: &[u32],
    header: &ColumnHeader,
    context: &InferenceContext,
) -> Option<ColumnProblem> {
    let mut seen = HashMap::new();
    for (class, label) in classes.iter().enumerate() {
        let key = match header.declared.has_exact_values() {
            true => fold_case_and_width(label),
            false => canonicalize_label(label, LabelMatching::Merged),
        };
        if let Some(variant) = seen.insert(key, label) {
            let row = labels.iter().position(|&label| label as usize == class).unwrap_or_default();
            let message = format!(
                "the labels {} and {} differ only in letter case or width",
                quote_name(variant),
                quote_name(label)
            );
            let fixes = ["merged", "exact"].map(|matching| Fix::from_value("labels", matching)).into();
            return Some(ColumnProblem::new(
                &header.name,
                context.make_row_error(row, message),
                "use one spelling, or ",
                fixes,
            ));
        }
    }
    None
}

/// Fails if the target has too many distinct values to be a class label, and warns in borderline cases.
fn reject_continuous_target(
    column: &RawColumn,
    name: &str,
    context: &InferenceContext,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let row_count = column.cells.len();
    let token_counts = column.count_tokens(row_count);
    let distinct_count = token_counts.len();
    let is_mostly_unique = 2 * distinct_count > row_count;
    let parse_number = |text: &str| context.decimal.unwrap_or_default().parse_number(text);
    let numbers: Vec<f64> = token_counts.iter().filter_map(|(token, _)| parse_number(&token.text)).collect();
    let are_numbers = numbers.len() > 1 && 10 * numbers.len() >= 9 * distinct_count;
    let has_fractions = numbers.iter().any(|number| number.fract() != 0.0);
    let is_continuous = match has_fractions {
        true => distinct_count > MAX_PLAUSIBLE_CLASSES || (is_mostly_unique && distinct_count > 2),
        false => distinct_count > MAX_PLAUSIBLE_CLASSES && is_mostly_unique,
    };
    if are_numbers && is_continuous {
        let message =
            format!("the target {name} is continuous: {distinct_count} different numbers in {row_count} rows");
        return Err(
            Error::new(message).with_help(format!("foldwise compares classifiers, not regressors; {TARGET_HELP}"))
        );
    }
    if distinct_count > MAX_PLAUSIBLE_CLASSES && is_mostly_unique {
        let message = format!(
            "the target {name} has {distinct_count} different values in {row_count} rows, too many for classes"
        );
        return Err(Error::new(message).with_help(TARGET_HELP));
    }
    if let Some((row, text)) =
        column.find_token(|token| is_infinite(&token.text)).filter(|_| numbers.len() + 1 == distinct_count)
    {
        return Err(context
            .make_row_error(row, format!("the label {} is infinite", quote_name(text)))
            .with_help("correct it, or list it under `missing`"));
    }
    if are_numbers && distinct_count > MAX_PLAUSIBLE_CLASSES && token_counts.iter().any(|&(_, count)| count == 1) {
        warnings.push(format!(
            "the target {name} may be a quantity: each of its {distinct_count} different numbers is a class"
        ));
    }
    Ok(())
}

/// Encodes each row's group. An id is text, so `3.1` and `3.10` are two groups.
pub(crate) fn encode_groups(column: RawColumn, header: &ColumnHeader, context: &InferenceContext) -> Result<Vec<u32>> {
    if let Some((row, _)) = column.find_token(|token| is_missing_group(token, header, context)) {
        return Err(context
            .make_row_error(row, format!("the group column {} has no value", quote_name(&header.name)))
            .with_help("give every row a group; if the cell names one, set `missing: []`"));
    }
    let mut groups = OrderedSet::default();
    let cells = column.into_values(|token| groups.insert_full(normalize_nfc(&token.text)).0 as f64);
    Ok(cells.iter().map(|&group| group as u32).collect())
}

fn is_missing_group(Token { text, is_quoted }: &Token, header: &ColumnHeader, context: &InferenceContext) -> bool {
    let may_be_marker = !(context.missing.has_list() || (*is_quoted && header.declared.has_exact_values()));
    (may_be_marker && is_missing_marker(text)) || text.is_empty() || context.missing.is_listed(text)
}

/// A column that is not a feature, encoded as categories.
#[derive(Debug)]
pub(crate) struct DroppedColumn {
    pub column: Column,
    /// Each row's category code, or NaN.
    pub values: Vec<f64>,
}

/// Encodes a dropped column that may still be detected as the group.
pub(crate) fn encode_dropped_id(column: RawColumn, header: &ColumnHeader, context: &InferenceContext) -> DroppedColumn {
    let mut levels = OrderedSet::default();
    let values = column.into_values(|token| match is_missing_group(token, header, context) {
        true => f64::NAN,
        false => levels.insert_full(normalize_nfc(&token.text)).0 as f64,
    });
    DroppedColumn { column: Column { name: header.name.clone(), levels: Some(levels.into_iter().collect()) }, values }
}
