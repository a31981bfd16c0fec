//! Converts the `time` and `weight` columns, which describe the rows and are not features.

use super::column_type::{ResolvedColumn, resolve_column};
use super::context::InferenceContext;
use super::dates::holds_compact_dates;
use super::diagnostics::ColumnDiagnostics;
use crate::data::row_weights::describe_invalid_weight;
use crate::data::schema::ColumnType;
use crate::data::timeline::Timeline;
use crate::error::Result;
use crate::io::raw::column::RawColumn;
use crate::io::warnings::ColumnWarning;
use crate::text::quote_name;

/// The values of a column without missing cells, and how they were read.
struct CompleteColumn {
    values: Vec<f64>,
    warnings: Vec<ColumnWarning>,
}

/// Converts the file's column `file_index` to numbers or dates, as the key `numeric` does. `key` is the key that names
/// the column, and `help` the advice for a missing or invalid cell.
fn convert_complete_column(
    column: RawColumn,
    file_index: usize,
    context: &InferenceContext,
    key: &str,
    help: &str,
) -> Result<CompleteColumn> {
    let mut diagnostics = ColumnDiagnostics::new(context, file_index, Some(ColumnType::Numeric));
    let ResolvedColumn::Numeric(values) = resolve_column(column, &mut diagnostics)? else {
        let problem = diagnostics.problems.into_iter().next().expect("a numeric column is excluded only by a problem");
        return Err(problem.into_required_column_error(help));
    };
    if let Some(row) = values.iter().position(|value| value.is_nan()) {
        let name = quote_name(&context.header.columns[file_index].name);
        return Err(context.make_row_error(row, format!("the {key} column {name} has no value")).with_help(help));
    }
    Ok(CompleteColumn { values, warnings: diagnostics.warnings })
}

/// The timeline of the `time` column with the warnings about its dates, or `None` if the column holds dates such as
/// `20240131` and must be read again as text. `has_epoch_days` is whether the reader converted dates to numbers.
pub(crate) fn convert_times(
    column: RawColumn,
    file_index: usize,
    has_epoch_days: bool,
    context: &InferenceContext,
) -> Result<Option<(Timeline, Vec<ColumnWarning>)>> {
    const HELP: &str = "give every row a date, a timestamp or a number in the time column, or list the line under \
                        `skip_rows`; `date_format` reads other date formats";
    if holds_compact_dates(&column, &context.options.date_formats) {
        return Ok(None);
    }
    let CompleteColumn { values, mut warnings } = convert_complete_column(column, file_index, context, "time", HELP)?;
    let has_dates = has_epoch_days || warnings.iter().any(ColumnWarning::is_about_dates);
    warnings.retain(|warning| *warning != ColumnWarning::Dates);
    Ok(Some((if has_dates { Timeline::from_epoch_days(&values) } else { Timeline::from_numbers(&values) }, warnings)))
}

/// The values of the `weight` column, which are 0 or valid weights.
pub(crate) fn convert_weights(column: RawColumn, file_index: usize, context: &InferenceContext) -> Result<Vec<f64>> {
    const HELP: &str = "give every row a finite, non-negative number in the weight column; 0 leaves a row out";
    let CompleteColumn { values, warnings } = convert_complete_column(column, file_index, context, "weight", HELP)?;
    let name = quote_name(&context.header.columns[file_index].name);
    if warnings.iter().any(ColumnWarning::is_about_dates) {
        return Err(context.make_row_error(0, format!("the weight column {name} holds dates")).with_help(HELP));
    }
    for (row, &weight) in values.iter().enumerate().filter(|&(_, &weight)| weight != 0.0) {
        if let Some(predicate) = describe_invalid_weight(weight) {
            let message = format!("the weight {weight:?} in column {name} {predicate}");
            return Err(context.make_row_error(row, message).with_help(HELP));
        }
    }
    Ok(values)
}
