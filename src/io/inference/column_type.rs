//! Infers the type of a feature column, and converts its cells to numbers or category codes.

use super::cell_format::CellFormat;
use super::column_names::IdName;
use super::dates::{convert_dates, holds_compact_dates, holds_dates};
use super::diagnostics::ColumnDiagnostics;
use super::numbers::{convert_numbers, find_common_unit};
use super::prose::is_prose;
use crate::data::identifier::is_mostly_unique;
use crate::data::schema::ColumnType;
use crate::data::text_column::TextColumn;
use crate::error::Result;
use crate::io::number::{is_infinite, is_interval, is_number, split_unit};
use crate::io::ordered_set::OrderedSet;
use crate::io::raw::column::{RawColumn, Token, decode_token_index};
use crate::io::raw::header::DeclaredType;
use crate::io::text_decoder::{borrow_or_normalize_nfc, normalize_nfc};
use crate::io::warnings::ColumnWarning;

/// A column with at most this many distinct non-numeric tokens and more than [`MAX_CATEGORY_NUMBERS`] distinct numbers
/// is numeric, and the tokens are reported as invalid.
const MAX_INVALID_TOKENS: usize = 3;
const MAX_CATEGORY_NUMBERS: usize = 5;
/// Counts beside an interval such as `3+` are categories if they have at most this many distinct values.
const MAX_CAPPED_COUNTS: usize = 30;
/// A column with more distinct values than this, all with a unit suffix, holds measurements.
const MAX_CATEGORIES_WITH_UNITS: usize = 10;
/// More distinct suffixes than this are parts of codes, not units.
const MAX_UNITS: usize = 8;
/// A string attribute is categorical if each value has this many rows on average.
const MIN_ROWS_PER_STRING: usize = 3;
/// From this integer on, an `f64` merges neighbours.
const MIN_INEXACT_INTEGER: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

pub(crate) enum ResolvedColumn {
    Numeric(Vec<f64>),
    Categorical {
        codes: Vec<f64>,
        levels: Vec<String>,
    },
    Text(TextColumn),
    /// The column is not a feature. A warning or a problem gives the reason.
    Excluded,
    /// The source text of the cells that were parsed as numbers is needed, so the column must be read again.
    NeedsSourceText,
}

enum InferredType {
    Numeric,
    /// Numbers that all have the same unit.
    Measurement,
    Date,
    Categorical,
    Excluded,
}

/// Distinct tokens with their frequencies.
type TokenCounts<'a> = Vec<(&'a Token, usize)>;

fn sum_counts(tokens: &[(&Token, usize)]) -> usize {
    tokens.iter().map(|(_, count)| count).sum()
}

/// Normalizes a category name: Unicode NFC, with no-break spaces replaced by spaces.
pub(crate) fn normalize_category(text: &str) -> String {
    normalize_nfc(text).replace(['\u{a0}', '\u{202f}'], " ")
}

/// Converts `column` to the type that the options give it, else to its declared type, else to its inferred type.
pub(crate) fn resolve_column(mut column: RawColumn, diagnostics: &mut ColumnDiagnostics) -> Result<ResolvedColumn> {
    let context = diagnostics.context;
    let inferred_type = match (diagnostics.type_override, &diagnostics.header().declared) {
        (Some(ColumnType::Text), _) => return convert_text(&column, diagnostics),
        (Some(ColumnType::Categorical), _) => InferredType::Categorical,
        (None, declared) if declared.is_categorical() => InferredType::Categorical,
        (None, declared) if *declared == DeclaredType::STRINGS => return resolve_strings(column, diagnostics),
        (None, DeclaredType::Numeric) => InferredType::Numeric,
        (None, _) if holds_compact_dates(&column, &context.options.date_formats) => {
            return Ok(ResolvedColumn::NeedsSourceText);
        }
        _ => infer_type(&column, diagnostics),
    };
    let numbers = match inferred_type {
        InferredType::Categorical if column.iter_numbers().next().is_some() => {
            return Ok(ResolvedColumn::NeedsSourceText);
        }
        InferredType::Categorical if holds_unique_prose(&column, diagnostics) => {
            return resolve_free_text(&column, true, diagnostics);
        }
        InferredType::Categorical => return convert_categories(column, diagnostics),
        InferredType::Excluded => None,
        InferredType::Numeric | InferredType::Measurement | InferredType::Date => {
            if context.missing.has_list() {
                column.blank_numbers(|number| context.missing.is_listed_number(number));
            }
            match inferred_type {
                InferredType::Date => convert_dates(column, diagnostics),
                _ => convert_numbers(column, matches!(inferred_type, InferredType::Measurement), diagnostics),
            }
        }
    };
    Ok(numbers.map_or(ResolvedColumn::Excluded, ResolvedColumn::Numeric))
}

/// Infers the column type from the training rows only. Under the key `numeric`, only dates are detected.
fn infer_type(column: &RawColumn, diagnostics: &mut ColumnDiagnostics) -> InferredType {
    let context = diagnostics.context;
    let row_count = context.training_row_count;
    let mut tokens = column.count_tokens(row_count);
    let plain_count = row_count - sum_counts(&tokens);
    tokens.retain(|(token, _)| !context.missing.is_missing_number(&token.text));
    let value_count = plain_count + sum_counts(&tokens);
    if holds_dates(&tokens, value_count, &context.options.date_formats) {
        return InferredType::Date;
    }
    if diagnostics.type_override.is_some() {
        return InferredType::Numeric;
    }
    if diagnostics.header().declared.has_exact_values() {
        return InferredType::Categorical;
    }
    if value_count == 0 {
        diagnostics.warnings.push(ColumnWarning::NoValues);
        return InferredType::Excluded;
    }
    let (formatted_numbers, texts): (TokenCounts, TokenCounts) =
        tokens.into_iter().partition(|(token, _)| is_number(&token.text) || is_infinite(&token.text));
    let text_count = sum_counts(&texts);
    if text_count == 0 {
        return if is_inexact_subject_id(column, diagnostics) {
            InferredType::Categorical
        } else {
            InferredType::Numeric
        };
    }
    let number_count = value_count - text_count;
    let plain_numbers = column.list_distinct_numbers(row_count, MAX_CAPPED_COUNTS + 1);
    let distinct_number_count = plain_numbers.len() + formatted_numbers.len();
    let are_capped_counts = (1..=MAX_CAPPED_COUNTS.min(MAX_CATEGORY_NUMBERS.max(value_count / 2)))
        .contains(&distinct_number_count)
        && texts.iter().all(|(token, _)| is_interval(&token.text))
        && plain_numbers.iter().all(|number| number.fract() == 0.0)
        && formatted_numbers.iter().all(|(token, _)| token.text.parse().is_ok_and(|number: f64| number.fract() == 0.0));
    if are_capped_counts {
        diagnostics.warnings.push(ColumnWarning::CappedCounts);
        return InferredType::Categorical;
    }
    // In a mostly numeric column, text is an error, which `convert_numbers` reports.
    let is_mostly_numeric = number_count >= 9 * text_count
        || (text_count == 1 && number_count > 1)
        || (texts.len() <= MAX_INVALID_TOKENS && distinct_number_count > MAX_CATEGORY_NUMBERS);
    if is_mostly_numeric {
        return InferredType::Numeric;
    }
    if IdName::classify(&diagnostics.header().name).is_none() && are_measurements(&texts) {
        let has_one_unit = find_common_unit(texts.iter().map(|(token, _)| &*token.text)).is_some();
        if has_one_unit && number_count == 0 {
            return InferredType::Measurement;
        }
        let numeric = has_one_unit.then(|| diagnostics.make_column_fix("numeric"));
        let fixes = numeric.into_iter().chain(diagnostics.list_fallback_fixes()).collect();
        let predicate = "has a unit that other cells lack";
        diagnostics.reject_cell(column.locate_text(&texts[0].0.text), predicate, "use one unit, or ", fixes);
        return InferredType::Excluded;
    }
    if number_count >= text_count {
        diagnostics.warnings.push(ColumnWarning::MixedTypes);
    }
    InferredType::Categorical
}

/// Whether `texts` are numbers with units. Codes such as `1012 AB` have many suffixes, or several at a fixed width.
fn are_measurements(texts: &[(&Token, usize)]) -> bool {
    let mut units = OrderedSet::default();
    let has_unit = |(token, _): &(&'_ Token, usize)| {
        split_unit(&token.text).is_some_and(|(_, unit)| units.insert_full(unit.to_owned()).0 < MAX_UNITS)
    };
    texts.len() > MAX_CATEGORIES_WITH_UNITS
        && texts.iter().all(has_unit)
        && (units.len() == 1
            || units.iter().any(|unit| unit.contains(char::is_lowercase))
            || texts.iter().any(|(token, _)| token.text.len() != texts[0].0.text.len()))
}

/// Whether the column is named like a subject id and repeats values that numbers would merge, as `3.1` and `3.10`.
fn is_inexact_subject_id(column: &RawColumn, diagnostics: &ColumnDiagnostics) -> bool {
    let context = diagnostics.context;
    if context.options.keeps_roles || IdName::classify(&diagnostics.header().name) != Some(IdName::SubjectId) {
        return false;
    }
    let max_distinct_count = context.training_row_count / 2;
    // The text is kept only after a first pass that reached this conclusion.
    column.keeps_text
        || (column.iter_numbers().any(|number| number.fract() != 0.0 || number.abs() >= MIN_INEXACT_INTEGER)
            && column.list_distinct_numbers(context.training_row_count, max_distinct_count + 1).len()
                <= max_distinct_count)
}

/// Resolves a string attribute: categorical if its values repeat or may be ids, else free text.
fn resolve_strings(column: RawColumn, diagnostics: &mut ColumnDiagnostics) -> Result<ResolvedColumn> {
    let mut tokens = column.count_tokens(diagnostics.context.training_row_count);
    tokens.retain(|(token, _)| !diagnostics.context.missing.is_missing_number(&token.text));
    let may_be_id = !diagnostics.context.options.keeps_roles && IdName::classify(&diagnostics.header().name).is_some();
    if may_be_id || MIN_ROWS_PER_STRING * tokens.len() <= sum_counts(&tokens) {
        return convert_categories(column, diagnostics);
    }
    resolve_free_text(&column, is_prose(tokens.iter().map(|(token, _)| &*token.text)), diagnostics)
}

/// Whether the training rows of a column that would otherwise be categorical hold mostly unique prose.
fn holds_unique_prose(column: &RawColumn, diagnostics: &ColumnDiagnostics) -> bool {
    let context = diagnostics.context;
    let header = diagnostics.header();
    if diagnostics.type_override.is_some()
        || context.options.keeps_roles
        || matches!(header.declared, DeclaredType::Nominal(_) | DeclaredType::Verbatim { is_categorical: true })
        || IdName::classify(&header.name).is_some()
    {
        return false;
    }
    let mut tokens = column.count_tokens(context.training_row_count);
    tokens.retain(|(token, _)| !context.missing.is_missing_number(&token.text));
    is_mostly_unique(tokens.len(), sum_counts(&tokens)) && is_prose(tokens.iter().map(|(token, _)| &*token.text))
}

/// Resolves free text that the key `text` does not list: a text column if it `is_prose` and prose is detected.
fn resolve_free_text(
    column: &RawColumn,
    is_prose: bool,
    diagnostics: &mut ColumnDiagnostics,
) -> Result<ResolvedColumn> {
    if is_prose && diagnostics.context.options.detects_text() {
        diagnostics.warnings.push(ColumnWarning::Prose);
        return convert_text(column, diagnostics);
    }
    diagnostics.warnings.push(ColumnWarning::FreeText);
    Ok(ResolvedColumn::Excluded)
}

/// Converts a column to text in Unicode NFC. A missing value becomes the empty string.
fn convert_text(column: &RawColumn, diagnostics: &mut ColumnDiagnostics) -> Result<ResolvedColumn> {
    if column.iter_numbers().next().is_some() {
        return Ok(ResolvedColumn::NeedsSourceText);
    }
    let missing = diagnostics.context.find_missing_tokens(column, diagnostics.header(), false, &mut Vec::new())?;
    diagnostics.format = Some(CellFormat::Strings { missing: missing.iter().cloned().collect() });
    let get_text = |&cell: &f64| {
        let token = &column.tokens[decode_token_index(cell).expect("no cell is a number")];
        borrow_or_normalize_nfc(if missing.contains(token) { "" } else { &token.text })
    };
    Ok(ResolvedColumn::Text(TextColumn::from_texts(column.cells.iter().map(get_text))))
}

/// Encodes categories in declared order, then in order of first appearance.
fn convert_categories(column: RawColumn, diagnostics: &mut ColumnDiagnostics) -> Result<ResolvedColumn> {
    let header = diagnostics.header();
    let ColumnDiagnostics { context, warnings, .. } = diagnostics;
    let missing = context.find_missing_tokens(&column, header, false, warnings)?;
    let mut levels = OrderedSet::default();
    if let DeclaredType::Nominal(declared) = &header.declared {
        levels.extend(declared.iter().map(|declared| normalize_category(declared)));
    }
    let is_declared = !levels.is_empty();
    let cells = column.into_values(|token| {
        if missing.contains(token) { f64::NAN } else { levels.insert_full(normalize_category(&token.text)).0 as f64 }
    });
    if !is_declared {
        let in_lower_case: foldhash::HashSet<String> = levels.iter().map(|level| level.to_lowercase()).collect();
        warnings.extend((in_lower_case.len() < levels.len()).then_some(ColumnWarning::CaseVariants));
        let (training, test) = cells.split_at(context.training_row_count);
        let find_max_code = |cells: &[f64]| cells.iter().copied().fold(-1.0, f64::max);
        let has_new_categories = !test.is_empty() && find_max_code(test) > find_max_code(training);
        warnings.extend(has_new_categories.then_some(ColumnWarning::NewCategories));
    }
    if levels.is_empty() {
        warnings.push(ColumnWarning::NoValues);
        return Ok(ResolvedColumn::Excluded);
    }
    diagnostics.format = Some(CellFormat::Strings { missing: missing.into_iter().collect() });
    Ok(ResolvedColumn::Categorical { codes: cells, levels: levels.into_iter().collect() })
}
