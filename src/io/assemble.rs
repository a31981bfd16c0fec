//! Converts the untyped table that the readers fill into a data set.

use super::file_schema::{FileColumn, FileSchema};
use super::inference::cell_format::{CellFormat, DateFormat, NumberFormat};
use super::inference::column_type::{ResolvedColumn, resolve_column};
use super::inference::context::InferenceContext;
use super::inference::diagnostics::ColumnDiagnostics;
use super::inference::missing_values::{MissingValueRules, is_spreadsheet_error};
use super::inference::roles::ColumnUse;
use super::inference::row_attributes::{convert_times, convert_weights};
use super::inference::target::{DroppedColumn, encode_dropped_id, encode_groups, encode_labels};
use super::options::{NameRef, ReadOptions};
use super::ordered_set::OrderedSet;
use super::problems::{ColumnProblem, reject_problems};
use super::raw::column::{RawColumn, Token, decode_token_index};
use super::raw::header::{ColumnHeader, Header, NO_HEADER_WARNING};
use super::raw::rows::{Destination, RawRows, RowSampler};
use super::table_builder::TableBuilder;
use super::warnings::{ColumnWarning, format_column_list, group_by_topic};
use crate::data::dataset::{Dataset, Features};
use crate::data::schema::{Column, ColumnRole, ColumnType};
use crate::data::text_column::TextColumn;
use crate::error::{Error, Result};
use crate::text::{format_count, join_quoted, quote_name};
use rayon::prelude::*;
use std::collections::{HashMap, HashSet};
use std::mem;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::OnceLock;

/// The minimum number of cells that one parallel task converts.
const MIN_CELLS_PER_TASK: usize = 100_000;
/// Labels that mark a spreadsheet's row of totals.
const TOTALS_LABELS: [&str; 4] = ["total", "totals", "grand total", "sum"];

/// A data set, with the warnings from reading it.
#[derive(Debug)]
pub struct ParsedDataset {
    /// The data.
    pub data: Dataset,
    /// One message for each thing that was inferred, converted or excluded.
    pub warnings: Vec<String>,
    /// The columns that need a decision by the user, and are missing from `data`. Only leak control may see any.
    pub(crate) problems: Vec<ColumnProblem>,
    /// The features that are listed under `numeric` or hold dates, and so are not ids.
    pub(crate) declared_numeric: HashSet<String>,
    /// The features that are listed under `categorical`.
    pub(crate) declared_categorical: HashSet<String>,
    /// The dropped columns that are named like ids.
    pub(crate) dropped_ids: Vec<DroppedColumn>,
    /// The number of rows that a [`RowSampler`] skipped.
    pub(crate) skipped_row_count: usize,
    /// How the cells of the training file were read.
    pub(crate) file_schema: FileSchema,
}

impl ParsedDataset {
    /// Wraps a data set that did not come from a file.
    pub(crate) fn from_dataset(data: Dataset) -> Self {
        Self {
            data,
            warnings: Vec::new(),
            problems: Vec::new(),
            declared_numeric: HashSet::new(),
            declared_categorical: HashSet::new(),
            dropped_ids: Vec::new(),
            skipped_row_count: 0,
            file_schema: FileSchema::default(),
        }
    }
}

impl Dataset {
    /// Sets the positive class. An error has the location of `declared`.
    pub(crate) fn choose_positive(&mut self, declared: Option<&NameRef>) -> Result<()> {
        self.set_positive_class(declared.map(|class| class.text.as_str())).map_err(|error| match declared {
            Some(declared) => error.or_at(&declared.location),
            None => error,
        })
    }
}

/// Calls `read_rows` to fill a table, and converts that to a data set.
///
/// Readers parse numbers eagerly, which loses their source text. If a column with numbers turns out to be categorical,
/// `read_rows` is called a second time, with that column kept as text. It also starts again if the header turns out
/// to be data.
pub(crate) fn assemble_dataset(
    options: &ReadOptions,
    sampler: Option<RowSampler>,
    read_rows: impl Fn(&mut TableBuilder) -> Result<()>,
) -> Result<ParsedDataset> {
    let mut source_text_columns = Vec::new();
    for _ in 0..2 {
        let mut table = TableBuilder::new(options, &source_text_columns, sampler);
        read_rows(&mut table)?;
        if table.has_data_as_header() {
            drop(table);
            let mut parsed =
                assemble_dataset(&ReadOptions { header: Some(false), ..options.clone() }, sampler, read_rows)?;
            parsed.warnings.insert(0, NO_HEADER_WARNING.into());
            return Ok(parsed);
        }
        match convert_table(table)? {
            ControlFlow::Break(parsed) => return Ok(parsed),
            ControlFlow::Continue(columns) => source_text_columns = columns,
        }
    }
    Err(Error::new("the file changed while it was read"))
}

/// The file column that a dense [`RawColumn`] was read from.
struct ColumnOrigin<'a> {
    /// The index of the column in the training file.
    file_index: usize,
    header: &'a ColumnHeader,
    role: ColumnUse,
}

/// Breaks with the data set, or continues with the file columns that must be read again as text.
fn convert_table(table: TableBuilder) -> Result<ControlFlow<ParsedDataset, Vec<usize>>> {
    let TableBuilder { options, mut rows, mut warnings, mut problems, header, roles, files, .. } = table;
    let origins: Vec<ColumnOrigin> = (0..roles.len())
        .filter(|&index| matches!(table.destinations[index], Destination::Dense(_)))
        .map(|index| ColumnOrigin { file_index: index, header: &header.columns[index], role: roles[index] })
        .collect();
    let find_role = |role| origins.iter().position(|origin| origin.role == role);
    let target = find_role(ColumnUse::Target).expect("every table has a target");
    let group = find_role(ColumnUse::Group);
    let target_header = origins[target].header;

    let missing = MissingValueRules::new(options.missing.as_deref(), iter_numeric_column_tokens(&rows));
    pad_columns(&mut rows);
    if options.missing.as_ref().is_none_or(|markers| !markers.is_empty()) {
        warnings.extend(describe_error_cells(&rows.columns, &origins));
    }
    let file_row_count = rows.lines.len();
    let mut context = InferenceContext {
        options,
        header: &header,
        duplicate_names: OnceLock::new(),
        missing,
        decimal: table.decimal,
        training_row_count: table.test_start.unwrap_or(file_row_count),
        files: &files,
        lines: mem::take(&mut rows.lines),
    };

    let mut target_warnings = Vec::new();
    let missing_labels =
        context.find_missing_tokens(&rows.columns[target], target_header, true, &mut target_warnings)?;
    let mut row_numbers: Vec<u32> = (0..file_row_count as u32).collect();
    let is_labeled = find_labeled_rows(&rows.columns[target], &missing_labels);
    retain_rows(&mut rows, &mut context, &mut row_numbers, &is_labeled);
    if let Some(file) = find_empty_file(&context) {
        return Err(Error::new(format!("no row has a value in the target {}", quote_name(&target_header.name)))
            .in_file(file)
            .with_help("every row needs a class to be scored; if another column holds them, name it with `target`"));
    }
    if row_numbers.len() < file_row_count {
        warnings.push(format!("dropped {} without a target", format_count(file_row_count - row_numbers.len(), "row")));
    }
    reject_totals_row(&rows.columns, &context)?;

    let weight = find_role(ColumnUse::Weight);
    let mut weights = None;
    if let Some(index) = weight {
        let mut values = convert_weights(mem::take(&mut rows.columns[index]), origins[index].file_index, &context)?;
        let is_positive: Vec<bool> = values.iter().map(|&weight| weight > 0.0).collect();
        retain_rows(&mut rows, &mut context, &mut row_numbers, &is_positive);
        if let Some(file) = find_empty_file(&context) {
            let message = format!("every weight in column {} is 0", quote_name(&origins[index].header.name));
            return Err(Error::new(message).in_file(file).with_help("give some rows a positive weight"));
        }
        if row_numbers.len() < values.len() {
            warnings.push(format!("dropped {} of weight 0", format_count(values.len() - row_numbers.len(), "row")));
        }
        retain_by_mask(&mut values, &is_positive);
        weights = Some(values);
    }
    let test_start = table.test_start.and(Some(context.training_row_count));

    let mut take_column = |index: usize| mem::take(&mut rows.columns[index]);
    let (classes, labels) = encode_labels(take_column(target), target_header, &context, &mut warnings, &mut problems)?;
    let groups = group.map(|index| encode_groups(take_column(index), origins[index].header, &context)).transpose()?;
    let dropped_ids = (0..origins.len())
        .filter(|&index| origins[index].role == ColumnUse::DroppedId)
        .map(|index| encode_dropped_id(take_column(index), origins[index].header, &context))
        .collect();

    let mut column_warnings: Vec<_> =
        target_warnings.into_iter().map(|warning| (warning, target_header.name.as_str())).collect();
    let time = find_role(ColumnUse::Time);
    let mut timeline = None;
    let mut source_text_columns = Vec::new();
    if let Some(index) = time {
        let ColumnOrigin { file_index, header, .. } = origins[index];
        match convert_times(take_column(index), file_index, table.epoch_day_columns.contains(&index), &context)? {
            Some((converted, time_warnings)) => {
                timeline = Some(converted);
                column_warnings.extend(time_warnings.into_iter().map(|warning| (warning, header.name.as_str())));
            }
            None => source_text_columns.push(file_index),
        }
    }
    let dense = resolve_dense_columns(rows.columns, &origins, &context, &mut column_warnings)?;
    source_text_columns.extend(dense.source_text_columns);
    if !source_text_columns.is_empty() {
        source_text_columns.sort_unstable();
        return Ok(ControlFlow::Continue(source_text_columns));
    }
    problems.extend(dense.problems);
    let (columns, features) = match table.sparse {
        Some(sparse) => {
            // The dense columns of a sparse table are string attributes, which are features only as text.
            let is_excluded =
                |origin: &&ColumnOrigin| dense.columns.iter().any(|column| column.name == origin.header.name);
            let excluded = origins.iter().filter(is_excluded);
            column_warnings.extend(excluded.map(|origin| (ColumnWarning::FreeText, origin.header.name.as_str())));
            (sparse.resolve_columns(&mut rows.sparse, &context.missing)?, Features::Sparse(rows.sparse))
        }
        None => (dense.columns, Features::from_columns(dense.values)),
    };
    let list_overridden = |column_type| -> HashSet<String> {
        let named_roles = header.iter_names().zip(&roles);
        let overridden = named_roles.filter(|&(_, &role)| role == ColumnUse::Feature(Some(column_type)));
        overridden.map(|(name, _)| name.to_owned()).collect()
    };
    let mut declared_numeric = list_overridden(ColumnType::Numeric);
    let date_columns = column_warnings.iter().filter(|(warning, _)| warning.is_about_dates());
    declared_numeric.extend(date_columns.map(|&(_, name)| name.to_owned()));
    if problems.is_empty() {
        reject_contradicted_date_format(options, &column_warnings)?;
    }
    warnings.extend(group_by_topic(column_warnings, ColumnWarning::format_message));
    if columns.is_empty() && dense.text_columns.is_empty() {
        reject_problems(&problems)?;
        return Err(make_no_features_error(&warnings));
    }

    let mut data = Dataset {
        groups,
        weights,
        timeline,
        row_numbers,
        file_row_count,
        test_start,
        ..Dataset::from_parts(columns, features, classes, labels)
    };
    data.schema_mut().add_column(&target_header.name, ColumnType::Categorical, ColumnRole::Target);
    if let Some(index) = group {
        data.schema_mut().add_column(&origins[index].header.name, ColumnType::Categorical, ColumnRole::Group);
    }
    for (index, role) in [(time, ColumnRole::Time), (weight, ColumnRole::Weight)] {
        if let Some(index) = index {
            data.schema_mut().add_column(&origins[index].header.name, ColumnType::Numeric, role);
        }
    }
    for (name, column) in dense.text_columns {
        data.add_text_column(&name, column);
    }
    if problems.is_empty() {
        data.choose_positive(options.positive.as_ref())?;
    }
    let file_schema = FileSchema {
        columns: list_file_columns(&header, &roles, &table.destinations, dense.formats, &table.epoch_day_columns),
        has_generated_names: header.has_generated_names,
        decimal: table.decimal,
        conventions: table.conventions,
    };
    Ok(ControlFlow::Break(ParsedDataset {
        data,
        warnings,
        problems,
        declared_numeric,
        declared_categorical: list_overridden(ColumnType::Categorical),
        dropped_ids,
        skipped_row_count: table.skipped_row_count,
        file_schema,
    }))
}

/// The columns of `header`, or none for a LIBSVM file, whose header lacks the features. `formats` has those of the dense
/// features by file index.
fn list_file_columns(
    header: &Header,
    roles: &[ColumnUse],
    destinations: &[Destination],
    mut formats: HashMap<usize, CellFormat>,
    epoch_day_columns: &[usize],
) -> Vec<FileColumn> {
    if !roles.iter().any(|role| matches!(role, ColumnUse::Feature(_))) {
        return Vec::new();
    }
    let create_column = |(index, ColumnHeader { name, declared }): (usize, &ColumnHeader)| FileColumn {
        name: name.clone(),
        is_target: roles[index] == ColumnUse::Target,
        is_nominal: declared.has_exact_values(),
        format: match (destinations[index], formats.remove(&index)) {
            (Destination::Sparse(_), _) => Some(CellFormat::Numbers(NumberFormat::default())),
            (Destination::Dense(index), Some(CellFormat::Numbers(_))) if epoch_day_columns.contains(&index) => {
                Some(CellFormat::Dates(DateFormat::default()))
            }
            (_, format) => format,
        },
    };
    header.columns.iter().enumerate().map(create_column).collect()
}

/// Iterates over the tokens of the columns that also contain numbers.
fn iter_numeric_column_tokens(rows: &RawRows) -> impl Iterator<Item = &Token> {
    let has_numbers = |column: &&RawColumn| !column.keeps_text && column.iter_numbers().next().is_some();
    rows.columns.iter().filter(has_numbers).flat_map(|column| &column.tokens)
}

/// A warning that counts the spreadsheet errors in `columns`, if there are any.
fn describe_error_cells(columns: &[RawColumn], origins: &[ColumnOrigin]) -> Option<String> {
    let mut cell_count = 0;
    let mut names = Vec::new();
    for (column, origin) in columns.iter().zip(origins) {
        let has_errors = column.tokens.iter().any(|token| is_spreadsheet_error(&token.text));
        if has_errors && !origin.header.declared.has_exact_values() {
            let counts = column.count_tokens(column.cells.len()).into_iter();
            cell_count +=
                counts.filter(|(token, _)| is_spreadsheet_error(&token.text)).map(|(_, count)| count).sum::<usize>();
            names.push(&origin.header.name);
        }
    }
    let cells = format_count(cell_count, "spreadsheet error cell");
    (cell_count > 0).then(|| format!("read {cells} in {} as missing", format_column_list(&names)))
}

/// Pads short columns with empty cells. A test file need not have the dropped id columns.
fn pad_columns(rows: &mut RawRows) {
    for column in &mut rows.columns {
        while column.cells.len() < rows.lines.len() {
            column.push_token("", false);
        }
    }
}

/// Whether each cell of the column `target` is a label that is not in `missing_labels`.
fn find_labeled_rows(target: &RawColumn, missing_labels: &OrderedSet<Token>) -> Vec<bool> {
    let is_missing: Vec<bool> = target.tokens.iter().map(|token| missing_labels.contains(token)).collect();
    target.cells.iter().map(|&cell| decode_token_index(cell).is_some_and(|index| !is_missing[index])).collect()
}

/// Drops the rows for which `is_kept` is false, with their lines and their `row_numbers`.
fn retain_rows(rows: &mut RawRows, context: &mut InferenceContext, row_numbers: &mut Vec<u32>, is_kept: &[bool]) {
    if !is_kept.contains(&false) {
        return;
    }
    for column in &mut rows.columns {
        retain_by_mask(&mut column.cells, is_kept);
    }
    retain_by_mask(&mut context.lines, is_kept);
    retain_by_mask(row_numbers, is_kept);
    rows.sparse.filter_map_entries(|row| is_kept[row], |column, value| Some((column, value)));
    context.training_row_count = is_kept[..context.training_row_count].iter().filter(|&&flag| flag).count();
}

/// The training file or the test file, if none of its rows is left.
fn find_empty_file<'a>(context: &InferenceContext<'a>) -> Option<&'a Path> {
    let row_counts = [context.training_row_count, context.lines.len() - context.training_row_count];
    context.files.iter().zip(row_counts).find(|&(_, row_count)| row_count == 0).map(|(file, _)| file.as_path())
}

fn retain_by_mask<T>(items: &mut Vec<T>, mask: &[bool]) {
    let mut mask = mask.iter();
    items.retain(|_| mask.next() == Some(&true));
}

/// Fails if the last training row is a spreadsheet's row of totals, which would otherwise count as a sample.
fn reject_totals_row(columns: &[RawColumn], context: &InferenceContext) -> Result<()> {
    let is_total = |token: &Token| TOTALS_LABELS.iter().any(|label| label.eq_ignore_ascii_case(&token.text));
    let last_row = context.training_row_count - 1;
    for column in columns {
        // A label that also occurs in an earlier row is an ordinary category.
        if decode_token_index(column.cells[last_row]).is_some_and(|index| is_total(&column.tokens[index]))
            && let Some((first_row, text)) = column.find_token(is_total)
            && first_row == last_row
        {
            let message = format!("the last row holds totals ({}), not a case", quote_name(text));
            return Err(context.make_row_error(last_row, message).with_help("remove it"));
        }
    }
    Ok(())
}

/// Fails if `date_format` reads no column, while the dates of one have another order.
fn reject_contradicted_date_format(options: &ReadOptions, warnings: &[(ColumnWarning, &str)]) -> Result<()> {
    if options.date_formats.is_empty() || warnings.iter().any(|(warning, _)| *warning == ColumnWarning::GivenDateFormat)
    {
        return Ok(());
    }
    for (warning, name) in warnings {
        if let ColumnWarning::OrderedDates { first_field } = warning {
            let formats = join_quoted(&options.date_formats);
            let message = format!(
                "no column has the date format {formats}; column {} has the {first_field} first",
                quote_name(name)
            );
            return Err(Error::new(message).with_help("correct or remove `date_format`"));
        }
    }
    Ok(())
}

fn make_no_features_error(warnings: &[String]) -> Error {
    let exclusions = warnings.iter().filter(|warning| warning.starts_with("left out"));
    let reasons: String = exclusions.map(|warning| format!("\n  {warning}")).collect();
    Error::new(format!("there is no usable feature column{reasons}"))
        .with_help("foldwise needs a numeric, categorical or text column beside the target")
}

#[derive(Default)]
struct DenseFeatures {
    columns: Vec<Column>,
    /// The cells of each of `columns`.
    values: Vec<Vec<f64>>,
    /// The file columns that are missing from `columns` because they must be read again as text.
    source_text_columns: Vec<usize>,
    /// The name and the values of each text column.
    text_columns: Vec<(String, TextColumn)>,
    /// By the index of the column in the training file.
    formats: HashMap<usize, CellFormat>,
    problems: Vec<ColumnProblem>,
}

/// Converts the feature columns in parallel. Errors and `warnings` are in column order.
fn resolve_dense_columns<'a>(
    columns: Vec<RawColumn>,
    origins: &[ColumnOrigin<'a>],
    context: &InferenceContext,
    warnings: &mut Vec<(ColumnWarning, &'a str)>,
) -> Result<DenseFeatures> {
    let resolve = |(column, origin): (RawColumn, &ColumnOrigin)| {
        let ColumnUse::Feature(type_override) = origin.role else {
            return (Ok(ResolvedColumn::Excluded), Vec::new(), Vec::new(), None);
        };
        let mut diagnostics = ColumnDiagnostics::new(context, origin.file_index, type_override);
        (resolve_column(column, &mut diagnostics), diagnostics.warnings, diagnostics.problems, diagnostics.format)
    };
    let columns_per_task = MIN_CELLS_PER_TASK.div_ceil(context.lines.len());
    let results: Vec<_> = columns.into_par_iter().zip(origins).with_min_len(columns_per_task).map(resolve).collect();
    let mut dense = DenseFeatures::default();
    for ((resolved, column_warnings, problems, format), origin) in results.into_iter().zip(origins) {
        let name = origin.header.name.as_str();
        warnings.extend(column_warnings.into_iter().map(|warning| (warning, name)));
        dense.problems.extend(problems);
        dense.formats.extend(format.map(|format| (origin.file_index, format)));
        match resolved? {
            ResolvedColumn::Numeric(values) => {
                dense.columns.push(Column { name: name.to_owned(), levels: None });
                dense.values.push(values);
            }
            ResolvedColumn::Categorical { codes, levels } => {
                dense.columns.push(Column { name: name.to_owned(), levels: Some(levels) });
                dense.values.push(codes);
            }
            ResolvedColumn::NeedsSourceText => dense.source_text_columns.push(origin.file_index),
            ResolvedColumn::Text(column) => dense.text_columns.push((name.to_owned(), column)),
            ResolvedColumn::Excluded => {}
        }
    }
    Ok(dense)
}
