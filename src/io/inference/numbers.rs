//! Converts the tokens of a numeric column: formatted numbers, numbers with a unit, and bounds such as `90+`.

use super::cell_format::{CellFormat, NumberFormat};
use super::diagnostics::ColumnDiagnostics;
use crate::io::number::{DecimalMark, is_infinite, is_number, split_unit, strip_bound};
use crate::io::problems::Fix;
use crate::io::raw::column::RawColumn;
use crate::io::raw::header::DeclaredType;
use crate::io::warnings::ColumnWarning;

/// A distinct token, and the part of it that should be a number.
#[derive(Clone, Copy)]
struct NumberText<'a> {
    token: &'a str,
    number: &'a str,
}

/// The unit that every one of `texts` has, if there is one.
pub(super) fn find_common_unit<'a>(mut texts: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let (_, unit) = split_unit(texts.next()?)?;
    texts.all(|text| split_unit(text).is_some_and(|(_, other)| other == unit)).then_some(unit)
}

/// Converts `column` to numbers. Returns `None` after adding a problem to `diagnostics`.
///
/// With `has_unit`, or under the key `numeric`, a common unit is removed. Under that key, a bound is read as its value.
pub(super) fn convert_numbers(
    column: RawColumn,
    has_unit: bool,
    diagnostics: &mut ColumnDiagnostics,
) -> Option<Vec<f64>> {
    let missing = &diagnostics.context.missing;
    let is_forced = diagnostics.type_override.is_some();
    let is_present = |text: &str| !missing.is_missing_number(text);
    let tokens = column.list_texts(is_present);
    let non_numbers = tokens.iter().copied().filter(|text| !is_number(text) && strip_bound(text).is_none());
    let unit = (has_unit || is_forced).then(|| find_common_unit(non_numbers)).flatten();
    let extract_number = |token| {
        let without_unit = unit.and_then(|_| split_unit(token)).map(|(number, _)| number);
        let number = without_unit.or_else(|| is_forced.then(|| strip_bound(token))?).unwrap_or(token);
        NumberText { token, number }
    };
    let (texts, invalid): (Vec<_>, Vec<_>) =
        tokens.into_iter().map(extract_number).partition(|text| is_number(text.number));
    reject_non_numbers(&column, &invalid, diagnostics);
    let decimal = resolve_decimal_mark(&column, &texts, diagnostics)?;
    reject_mixed_percentages(&column, &texts, decimal, diagnostics);
    if !diagnostics.problems.is_empty() {
        return None;
    }
    diagnostics.warnings.extend(match unit {
        Some(unit) => Some(ColumnWarning::Unit(unit.to_owned())),
        None => (!texts.is_empty()).then_some(ColumnWarning::FormattedNumbers),
    });
    diagnostics.format = Some(CellFormat::Numbers(NumberFormat {
        unit: unit.map(str::to_owned),
        decimal: (!texts.is_empty()).then_some(decimal),
        accepts_bounds: is_forced,
        has_percentages: texts.iter().any(|text| text.number.ends_with('%')),
    }));
    let numbers: Vec<f64> = texts.iter().filter_map(|text| decimal.parse_number(text.number)).collect();
    let to_value = |number: f64| if missing.is_listed_number(number) { f64::NAN } else { number };
    Some(column.into_listed_values(is_present, numbers.into_iter().map(to_value)))
}

fn reject_non_numbers(column: &RawColumn, invalid: &[NumberText], diagnostics: &mut ColumnDiagnostics) {
    let may_hold_bounds = diagnostics.header().declared != DeclaredType::Numeric;
    let (bounds, words): (Vec<&str>, Vec<&str>) =
        invalid.iter().map(|text| text.token).partition(|text| may_hold_bounds && strip_bound(text).is_some());
    if let Some(word) = words.first() {
        let predicate = if is_infinite(word) { "is infinite" } else { "is not a number" };
        diagnostics.reject_invalid_cells(column.locate_text(word), predicate, &words);
    }
    if let Some(bound) = bounds.first() {
        let fixes = [vec![diagnostics.make_column_fix("numeric")], diagnostics.list_fallback_fixes()].concat();
        diagnostics.reject_cell(column.locate_text(bound), "is a bound, which may stand for its value", "", fixes);
    }
}

/// Finds the decimal mark with which all `texts` are numbers.
fn resolve_decimal_mark(
    column: &RawColumn,
    texts: &[NumberText],
    diagnostics: &mut ColumnDiagnostics,
) -> Option<DecimalMark> {
    let context = diagnostics.context;
    let find_invalid = |decimal: DecimalMark| texts.iter().find(|text| decimal.parse_number(text.number).is_none());
    let default_mark = context.decimal.unwrap_or_default();
    let opposite_mark = default_mark.to_opposite();
    let opposite_mark_fits = || {
        context.options.decimal.is_none()
            && find_invalid(opposite_mark).is_none()
            && column.iter_numbers().all(|number| number.fract() == 0.0)
    };
    let differs =
        |text: &&NumberText| default_mark.parse_number(text.number) != opposite_mark.parse_number(text.number);
    match find_invalid(default_mark) {
        Some(_) if opposite_mark_fits() => return Some(opposite_mark),
        Some(text) => {
            let predicate = "has another decimal mark than the other numbers";
            let fixes = diagnostics.list_fallback_fixes();
            diagnostics.reject_cell(column.locate_text(text.token), predicate, "use one number format, or ", fixes);
        }
        None => {
            let ambiguous = context.decimal.is_none().then(|| texts.iter().find(differs)).flatten();
            let Some(text) = ambiguous.filter(|_| opposite_mark_fits()) else { return Some(default_mark) };
            let predicate = "may have a decimal comma or a thousands comma";
            let fixes = ["comma", "point"].map(|mark| Fix::from_value("decimal", mark)).into();
            diagnostics.reject_cell(column.locate_text(text.token), predicate, "", fixes);
        }
    }
    None
}

/// Adds a problem if percentages stand beside bare numbers that cannot be fractions.
fn reject_mixed_percentages(
    column: &RawColumn,
    texts: &[NumberText],
    decimal: DecimalMark,
    diagnostics: &mut ColumnDiagnostics,
) {
    let is_percentage = |text: &&NumberText| text.number.ends_with('%');
    let Some(percentage) = texts.iter().find(is_percentage) else { return };
    let bare_texts = texts.iter().filter(|text| !is_percentage(text));
    let bare_numbers = bare_texts.filter_map(|text| decimal.parse_number(text.number));
    if bare_numbers.chain(column.iter_numbers()).any(|number| number.abs() > 1.0) {
        let predicate = "is a percentage among numbers without `%`";
        let fixes = diagnostics.list_fallback_fixes();
        diagnostics.reject_cell(column.locate_text(percentage.token), predicate, "use one number format, or ", fixes);
    }
}
