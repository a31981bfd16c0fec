//! Prevents ids and duplicate rows from inflating an estimate: excludes row ids from the features, and groups the
//! rows by subject id and by duplicate.

use super::duplicate_detection::select_duplicates;
use super::equal_rows::{RepeatedRow, find_repeated_rows, list_distinct_rows};
use super::id_detection::{IdCandidate, IdKind, may_be_id};
use crate::data::dataset::{Dataset, Features, InferredGroups};
use crate::data::schema::{Column, ColumnRole, ColumnType, Schema};
use crate::data::text_column::TextColumn;
use crate::error::{Error, Result};
use crate::io::assemble::ParsedDataset;
use crate::io::inference::column_names::IdName;
use crate::io::inference::prose::is_prose;
use crate::io::inference::target::DroppedColumn;
use crate::io::options::{DuplicatePolicy, ReadOptions};
use crate::io::ordered_set::OrderedSet;
use crate::io::problems::{ColumnProblem, Fix, reject_problems};
use crate::io::warnings::{ColumnWarning, format_column_list};
use crate::text::{format_count, quote_name};
use rayon::prelude::*;
use serde::Serialize;

const CELLS_PER_TASK: usize = 1 << 16;
/// If fewer than one row in this many is distinct, the columns have too few values to contain an id.
const MAX_ROWS_PER_DISTINCT_ROW: usize = 5;

/// A summary of what [`prevent_leaks`] did to a data set. `foldwise check --json` prints these fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct LeakControl {
    /// The id columns that were excluded from the features.
    pub excluded: Vec<String>,
    /// The name of the group column.
    pub group: Option<String>,
    /// Whether the group column is a detected subject id, as opposed to one that the `group` key names.
    pub is_group_detected: bool,
    /// The number of duplicate rows that were grouped with their original.
    pub grouped_copies: usize,
}

impl LeakControl {
    /// Summarises the schema and the inferred groups of `data`.
    pub(crate) fn from_dataset(data: &Dataset) -> Self {
        let inferred = data.inferred_groups.as_ref();
        Self {
            excluded: data.schema().id_names().map(str::to_owned).collect(),
            group: data.schema().group_name().map(str::to_owned),
            is_group_detected: inferred.is_some_and(InferredGroups::is_column_detected),
            grouped_copies: inferred.map_or(0, |inferred| inferred.duplicate_count),
        }
    }

    /// One warning for each decision about groups. With `has_predefined_splits`, only inner splits follow the groups.
    pub(crate) fn describe_groups(&self, has_predefined_splits: bool) -> Vec<String> {
        let scope = if has_predefined_splits { "inner fold" } else { "fold" };
        let mut warnings = Vec::new();
        if let Some(name) = self.group.as_ref().filter(|_| self.is_group_detected) {
            warnings.push(format!(
                "column {} is a subject id, so each subject's rows stay in one {scope}; `group: none` turns that off",
                quote_name(name)
            ));
        }
        if self.grouped_copies > 0 {
            warnings.push(format!(
                "found {}, so each row stays in one {scope} with its copies; `duplicates: independent` turns that off",
                format_count(self.grouped_copies, "duplicate row")
            ));
        }
        warnings
    }
}

/// Excludes id columns and fills [`Dataset::groups`], as far as `options` allow. Excluded columns add a warning.
/// Fails if `parsed` has problems, or no usable feature remains.
pub(super) fn prevent_leaks(mut parsed: ParsedDataset, options: &ReadOptions) -> Result<ParsedDataset> {
    let training_row_count = parsed.data.training_row_count() as f64;
    let class_fractions: Vec<f64> =
        parsed.data.count_training_classes().iter().map(|&count| count as f64 / training_row_count).collect();
    let mut repeats = find_repeated_rows(&parsed.data);
    let column_count = parsed.data.columns().len();
    if !options.keeps_roles {
        let id_columns = IdDetector::new(&parsed, &repeats, &class_fractions).find_id_columns();
        assign_id_roles(&mut parsed, &id_columns, options)?;
    }
    reject_problems(&parsed.problems)?;
    reject_unusable_features(&parsed.data)?;
    if parsed.data.columns().len() < column_count {
        repeats = find_repeated_rows(&parsed.data);
    }
    let duplicates = match options.duplicates {
        DuplicatePolicy::Auto => select_duplicates(&parsed.data, repeats, &class_fractions),
        DuplicatePolicy::Group => repeats,
        DuplicatePolicy::Independent => Vec::new(),
    };
    group_duplicates(&mut parsed.data, duplicates);
    Ok(parsed)
}

/// Fails if every feature is constant on the training rows, or so nearly unique that the learners ignore it.
fn reject_unusable_features(data: &Dataset) -> Result<()> {
    if matches!(data.features(), Features::Sparse(_)) && !data.columns().is_empty() {
        return Ok(());
    }
    let rows = 0..data.training_row_count();
    let is_usable = |column: usize| {
        rows.clone().any(|row| data.value(row, column).to_bits() != data.value(0, column).to_bits())
            && !data.is_identifier(column, rows.clone().map(|row| row as u32))
    };
    let is_varied = |column: &TextColumn| rows.clone().any(|row| column.get_text(row) != column.get_text(0));
    if data.text_columns().iter().any(is_varied) || (0..data.columns().len()).any(is_usable) {
        return Ok(());
    }
    let names: Vec<String> = data
        .schema()
        .iter()
        .filter(|column| !matches!(column.role, ColumnRole::Target | ColumnRole::Time | ColumnRole::Weight))
        .map(|column| column.name)
        .collect();
    let columns = format_column_list(&names);
    let help = format_numeric_advice(data.schema()).unwrap_or_else(|| {
        "add a numeric or categorical column, or list a column of free text under `text`".to_owned()
    });
    Err(Error::new(format!("there is no usable feature column: only ids, free text or constants are in {columns}"))
        .with_help(help))
}

/// How to keep the first numeric id in `schema` as a feature, if there is one.
fn format_numeric_advice(schema: &Schema) -> Option<String> {
    let id = schema.iter().find(|column| column.role == ColumnRole::Id && column.column_type == ColumnType::Numeric)?;
    Some(format!("a measurement is kept with `numeric`, as in {}", Fix::from_list("numeric", &[&id.name])))
}

/// A column that was classified as an id.
struct IdColumn {
    name: String,
    column_type: ColumnType,
    /// The index among the features; `None` if the column was dropped.
    feature_index: Option<usize>,
    has_id_name: bool,
    is_prose: bool,
    kind: IdKind,
    /// Each row's value.
    values: Vec<f64>,
}

/// Classifies columns on the training rows.
struct IdDetector<'a> {
    parsed: &'a ParsedDataset,
    /// The training rows, without repeated rows where those would hide a row id or imitate a subject id.
    deduplicated_rows: Vec<u32>,
    class_fractions: &'a [f64],
}

impl<'a> IdDetector<'a> {
    fn new(parsed: &'a ParsedDataset, repeats: &[RepeatedRow], class_fractions: &'a [f64]) -> Self {
        let row_count = parsed.data.training_row_count();
        let mut deduplicated_rows = list_distinct_rows(row_count, repeats);
        if deduplicated_rows.len() * MAX_ROWS_PER_DISTINCT_ROW < row_count {
            deduplicated_rows = (0..row_count as u32).collect();
        }
        Self { parsed, deduplicated_rows, class_fractions }
    }

    fn find_id_columns(&self) -> Vec<IdColumn> {
        let ParsedDataset { data, declared_numeric, dropped_ids, .. } = self.parsed;
        let all_rows: Vec<u32> = (0..data.training_row_count() as u32).collect();
        let classify_feature = |index: usize| {
            let column = &data.columns()[index];
            if declared_numeric.contains(&column.name) {
                return None;
            }
            let is_subject_name = matches!(IdName::classify(&column.name), Some(IdName::SubjectId | IdName::Subject));
            let rows = if is_subject_name { &all_rows } else { &self.deduplicated_rows };
            self.classify_column(column, Some(index), rows, |row| data.value(row, index))
        };
        let candidates =
            list_candidate_columns(data).into_par_iter().with_min_len(CELLS_PER_TASK / (all_rows.len() + 1) + 1);
        let mut id_columns: Vec<IdColumn> = candidates.filter_map(classify_feature).collect();
        for DroppedColumn { column, values } in dropped_ids {
            id_columns.extend(self.classify_column(column, None, &all_rows, |row| values[row]));
        }
        id_columns
    }

    /// The column as an id, or `None` if its values in `rows` look like those of a feature.
    fn classify_column(
        &self,
        column: &Column,
        feature_index: Option<usize>,
        rows: &[u32],
        get_value: impl Fn(usize) -> f64,
    ) -> Option<IdColumn> {
        let data = &self.parsed.data;
        let name = IdName::classify(&column.name);
        let values = rows.iter().map(|&row| get_value(row as usize));
        if !may_be_id(values.clone(), column.levels.as_ref().map(Vec::len), name.is_some()) {
            return None;
        }
        let labels = rows.iter().map(|&row| data.labels[row as usize]);
        let (values, labels) = values.zip(labels).filter(|(value, _)| !value.is_nan()).unzip();
        let candidate = IdCandidate { name, levels: column.levels.as_deref(), values, labels };
        // If the only feature counts the rows or determines the class, the data tabulate a function of it.
        let is_only_feature = name.is_none() && data.columns().len() == 1 && !data.has_text();
        let mut kind = if is_only_feature { IdKind::default() } else { candidate.detect_kind(self.class_fractions) };
        kind.is_row_id |= feature_index.is_some_and(|index| data.is_identifier(index, rows.iter().copied()));
        (kind.is_row_id || kind.is_subject_id).then(|| IdColumn {
            name: column.name.clone(),
            column_type: column.column_type(),
            feature_index,
            has_id_name: name.is_some(),
            is_prose: is_prose(column.levels.iter().flatten().map(String::as_str)),
            kind,
            values: (0..data.row_count()).map(get_value).collect(),
        })
    }
}

/// The features that can be ids: not those with few categories, nor sparse ones that many rows lack.
fn list_candidate_columns(data: &Dataset) -> Vec<usize> {
    const MIN_LEVELS: usize = 5;
    let mut indices: Vec<usize> = match data.features() {
        Features::Dense(columns) => (0..columns.len()).collect(),
        Features::Sparse(matrix) => {
            let mut stored_counts = vec![0; data.columns().len()];
            for &column in &matrix.column_indices {
                stored_counts[column as usize] += 1;
            }
            (0..stored_counts.len()).filter(|&column| 10 * stored_counts[column] >= 9 * data.row_count()).collect()
        }
    };
    indices.retain(|&index| data.columns()[index].levels.as_ref().is_none_or(|levels| levels.len() >= MIN_LEVELS));
    indices
}

/// Removes `id_columns` from the features. A subject id among them becomes the group column, and prose a text column.
fn assign_id_roles(parsed: &mut ParsedDataset, id_columns: &[IdColumn], options: &ReadOptions) -> Result<()> {
    let ParsedDataset { data, warnings, problems, declared_categorical, .. } = parsed;
    let subject_id = options.detects_group().then(|| choose_subject_id(id_columns, problems)).flatten();
    reject_problems(problems)?;
    let is_group = |column: &IdColumn| subject_id.is_some_and(|chosen| std::ptr::eq(chosen, column));
    let is_removed = |column: &&IdColumn| {
        let is_other_subject_id = column.kind.is_subject_id && column.has_id_name && !options.has_no_group;
        (column.kind.is_row_id || is_other_subject_id || is_group(column))
            && column.feature_index.is_some()
            && !declared_categorical.contains(&column.name)
    };
    let removed: Vec<&IdColumn> = id_columns.iter().filter(is_removed).collect();
    let mut prose_names = Vec::new();
    for column in &removed {
        // Prose that repeats too often to be detected while reading can still identify a row or a subject.
        let is_text = column.is_prose && !column.has_id_name && options.detects_text();
        if let Some(index) = column.feature_index.filter(|_| is_text) {
            data.add_text_column(&column.name, convert_categories_to_text(&data.columns()[index], &column.values));
            prose_names.push(&column.name);
        } else if !is_group(column) {
            data.schema_mut().add_column(&column.name, column.column_type, ColumnRole::Id);
        }
    }
    data.remove_features(&removed.iter().filter_map(|column| column.feature_index).collect::<Vec<_>>());
    if !prose_names.is_empty() {
        warnings.push(ColumnWarning::Prose.format_message(format_column_list(&prose_names)));
    }
    let excluded_names: Vec<&str> = data.schema().id_names().collect();
    if !excluded_names.is_empty() {
        let advice = format_numeric_advice(data.schema()).map(|advice| format!("; {advice}"));
        warnings.push(format!("excluded the id {}{}", format_column_list(&excluded_names), advice.unwrap_or_default()));
    }
    if let Some(column) = subject_id {
        data.groups = Some(number_groups(&column.values));
        data.inferred_groups = Some(InferredGroups { declared: None, has_column: true, duplicate_count: 0 });
        data.schema_mut().add_column(&column.name, column.column_type, ColumnRole::Group);
    }
    Ok(())
}

/// The text of each of the category `codes` of `column`.
fn convert_categories_to_text(column: &Column, codes: &[f64]) -> TextColumn {
    let levels = column.levels.as_deref().unwrap_or_default();
    TextColumn::from_texts(codes.iter().map(|&code| if code.is_nan() { "" } else { levels[code as usize].as_str() }))
}

/// The subject id to group by, if there is one. Columns with the name of an id take precedence. Several add a problem.
fn choose_subject_id<'a>(id_columns: &'a [IdColumn], problems: &mut Vec<ColumnProblem>) -> Option<&'a IdColumn> {
    let mut subject_ids: Vec<&IdColumn> = id_columns.iter().filter(|column| column.kind.is_subject_id).collect();
    if subject_ids.iter().any(|column| column.has_id_name) {
        subject_ids.retain(|column| column.has_id_name);
    }
    if subject_ids.len() > 1 {
        let names: Vec<&str> = subject_ids.iter().map(|column| column.name.as_str()).collect();
        let message =
            format!("{} all look like subject ids, and only one can be the group", format_column_list(&names));
        let fixes = names.iter().chain(&["none"]).map(|name| Fix::from_value("group", name)).collect();
        let purpose = "`group` names the one whose rows must stay in one fold: ";
        problems.push(ColumnProblem::new(names[0], Error::new(message), purpose, fixes));
    }
    subject_ids.pop()
}

/// Each row's group, numbered in order of first appearance. Each row with a missing value forms its own group.
fn number_groups(values: &[f64]) -> Vec<u32> {
    let mut groups = OrderedSet::default();
    let keys =
        values.iter().enumerate().map(|(row, value)| if value.is_nan() { Err(row) } else { Ok(value.to_bits()) });
    keys.map(|key| groups.insert_full(key).0 as u32).collect()
}

/// Puts each of `duplicates` in one group with its original.
fn group_duplicates(data: &mut Dataset, mut duplicates: Vec<RepeatedRow>) {
    if let Some(groups) = &data.groups {
        duplicates.retain(|duplicate| groups[duplicate.original as usize] != groups[duplicate.row as usize]);
    }
    if duplicates.is_empty() {
        return;
    }
    let inferred = data.inferred_groups.get_or_insert_with(|| InferredGroups {
        declared: data.groups.clone(),
        has_column: data.groups.is_some(),
        duplicate_count: 0,
    });
    inferred.duplicate_count = duplicates.len();
    let row_count = data.row_count() as u32;
    merge_groups(data.groups.get_or_insert_with(|| (0..row_count).collect()), &duplicates);
}

/// Merges the group of each duplicate with that of its original, by union-find with path halving, and renumbers the
/// groups in order of first appearance.
fn merge_groups(groups: &mut [u32], duplicates: &[RepeatedRow]) {
    fn find_root(parents: &mut [u32], mut group: u32) -> u32 {
        while parents[group as usize] != group {
            parents[group as usize] = parents[parents[group as usize] as usize];
            group = parents[group as usize];
        }
        group
    }
    let mut parents: Vec<u32> = (0..groups.len() as u32).collect();
    for duplicate in duplicates {
        let roots = [duplicate.original, duplicate.row].map(|row| find_root(&mut parents, groups[row as usize]));
        parents[roots[0].max(roots[1]) as usize] = roots[0].min(roots[1]);
    }
    let mut new_numbers = vec![None; groups.len()];
    let mut group_count = 0;
    for group in groups {
        *group = *new_numbers[find_root(&mut parents, *group) as usize].get_or_insert_with(|| {
            group_count += 1;
            group_count - 1
        });
    }
}
