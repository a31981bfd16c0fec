//! Reads a predictions file with true labels, the input of `foldwise score`, and groups its rows by learner and fold.

use super::format::{Heading, ScoreLayout};
use crate::data::dataset::find_class;
use crate::data::row_weights::describe_invalid_weight;
use crate::error::{Error, Result};
use crate::io::inference::column_names::IdName;
use crate::io::inference::missing_values::is_missing_marker;
use crate::io::limits::MAX_CLASSES;
use crate::io::ordered_set::OrderedSet;
use crate::io::text_table::{TextTable, read_text_table};
use crate::metrics::predictions::{Predictions, ScoreKind};
use foldhash::HashMap;
use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::path::Path;

/// Which rows and columns of a predictions file are read.
pub(crate) struct PredictionOptions<'a> {
    /// The learners whose rows are read; all if it is empty.
    pub learners: &'a [&'a str],
    /// The column of sample weights, or `none`; by default `weight`, if there is such a column.
    pub weight_name: Option<&'a str>,
    /// The column of groups, or `none`; by default `group`, or else the first that is named like a subject id.
    pub group_name: Option<&'a str>,
    /// Whether each learner gets a single fold.
    pub is_pooled: bool,
}

/// The content of a predictions file.
pub(crate) struct PredictionTable {
    /// The class names.
    pub classes: Vec<String>,
    /// The number of rows of each true class.
    pub class_counts: Vec<usize>,
    /// Those of the columns `learner`, `repeat` and `fold` by which the rows are grouped.
    pub key_columns: Vec<String>,
    /// The folds, sorted by learner in order of first appearance.
    pub folds: Vec<PredictionFold>,
    /// The name of the column of groups, if there is one.
    pub group_name: Option<String>,
    /// Whether rows of several data sets, repeats or folds were pooled.
    pub has_pooled_folds: bool,
    /// Warnings about labels that are probably not classes.
    pub warnings: Vec<String>,
}

/// The rows that one model predicted.
pub(crate) struct PredictionFold {
    /// The learner's name; empty if the file has no `learner` column.
    pub learner: String,
    /// The values of [`PredictionTable::key_columns`].
    pub key: Vec<String>,
    /// Each row's true class index.
    pub true_labels: Vec<u32>,
    /// Each row's sample weight, if the file has a weight column.
    pub weights: Option<Vec<f64>>,
    /// Each row's group index, if the file has a group column.
    pub groups: Option<Vec<u32>>,
    /// The predictions for the same rows.
    pub predictions: Predictions,
    /// A hash of the sequence of values in the column `row` or `id`, if there is one.
    row_id_hash: u64,
}

impl PredictionFold {
    /// Whether `other` has the same rows in the same order, as far as the file shows.
    pub(crate) fn has_same_rows(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
            || self.row_id_hash == other.row_id_hash
                && self.true_labels == other.true_labels
                && self.weights == other.weights
                && self.groups == other.groups
    }
}

impl PredictionTable {
    /// Reads the rows and columns that `options` select.
    pub(crate) fn read_file(path: &Path, options: &PredictionOptions) -> Result<Self> {
        let table = read_text_table(path)?;
        let columns = Columns::from_header(&table.header, options).map_err(|error| error.at_line(table.header_line))?;
        let learner_column = columns.learner;
        if !options.learners.is_empty() && learner_column.is_none() {
            let error = Error::new("there is no column `learner`").with_help("leave out --learner");
            return Err(error.at_line(table.header_line));
        }
        let has_weights = columns.weight.is_some();
        let mut reader = TableReader::new(&table, columns);
        let mut skipped_learners = BTreeSet::new();
        table.for_each_row(|_, cells| match learner_column.map(|column| cells[column]) {
            Some(name) if !options.learners.is_empty() && !options.learners.contains(&name) => {
                if !skipped_learners.contains(name) {
                    skipped_learners.insert(name.to_owned());
                }
                Ok(())
            }
            _ => reader.add_row(cells),
        })?;
        match options.learners.iter().find(|&&name| !reader.learners.contains_key(name)) {
            Some(name) => {
                Err(Error::new(format!("there is no learner `{name}`")).with_suggestion(name, skipped_learners))
            }
            None if !reader.folds.is_empty() => reader.into_table(),
            None if has_weights => Err(Error::new("no row has a positive weight").with_help("correct the weights")),
            None => Err(Error::new("there are no rows below the header").with_help("give one row for each prediction")),
        }
    }

    /// The folds of each learner.
    pub(crate) fn split_by_learner(&self) -> Vec<&[PredictionFold]> {
        self.folds.chunk_by(|a, b| a.learner == b.learner).collect()
    }
}

/// The column indices of a file.
struct Columns {
    truth: usize,
    predicted: usize,
    learner: Option<usize>,
    dataset: Option<usize>,
    weight: Option<usize>,
    group: Option<usize>,
    row_id: Option<usize>,
    /// The columns that would tell data sets and folds apart, if the rows are pooled.
    pooled_keys: Vec<usize>,
    keys: Vec<usize>,
    scores: Vec<ScoreColumn>,
    /// Whether the header is that of `foldwise predictions`, whose score columns are in the data set's class order.
    is_foldwise_output: bool,
}

struct ScoreColumn {
    index: usize,
    label: String,
}

impl Columns {
    fn from_header(header: &[String], options: &PredictionOptions) -> Result<Self> {
        let PredictionOptions { weight_name, group_name, is_pooled, .. } = *options;
        let find_column = |name: &str| {
            let mut indices = (0..header.len()).filter(|&index| header[index].eq_ignore_ascii_case(name));
            let first_index = indices.next();
            match indices.next() {
                Some(_) => Err(Error::new(format!("two columns are called `{name}`")).with_help("keep one")),
                None => Ok(first_index),
            }
        };
        let require_column = |name: &str| {
            const HELP: &str = "name the columns `truth` for true classes, `predicted` for predicted classes, and \
                                `score:<class>` for any scores";
            let create_error = || Error::new(format!("there is no column `{name}`")).with_snippet(&header.join(","));
            find_column(name)?.ok_or_else(|| create_error().with_help(HELP))
        };
        let to_score_column = |(index, heading): (usize, &String)| match Heading::from_text(heading) {
            Heading::Score(label) => Some(ScoreColumn { index, label: label.trim_start().to_owned() }),
            _ => None,
        };
        let learner = find_column("learner")?;
        let repeat = find_column("repeat")?;
        let fold = find_column("fold")?;
        let select_column = |selected_name: Option<&str>, default_name: &str| match selected_name {
            None => find_column(default_name),
            Some("none") => Ok(None),
            Some(name) => {
                let create_error = || Error::new(format!("there is no column `{name}`")).with_suggestion(name, header);
                find_column(name)?.ok_or_else(create_error).map(Some)
            }
        };
        let find_first = |name: &str| header.iter().position(|heading| heading.eq_ignore_ascii_case(name));
        let is_subject_id = |heading: &String| {
            matches!(IdName::classify(heading), Some(IdName::SubjectId | IdName::Subject))
                && !heading.eq_ignore_ascii_case("id")
        };
        let subject_id = header.iter().position(is_subject_id).filter(|_| group_name.is_none());
        let dataset = find_column("dataset")?;
        Ok(Self {
            truth: require_column("truth")?,
            predicted: require_column("predicted")?,
            learner,
            weight: select_column(weight_name, "weight")?,
            group: select_column(group_name, "group")?.or(subject_id),
            row_id: find_first("row").or_else(|| find_first("id")),
            pooled_keys: [dataset, repeat, fold].into_iter().flatten().filter(|_| is_pooled).collect(),
            dataset: dataset.filter(|_| !is_pooled),
            keys: [learner, repeat, fold].into_iter().take(if is_pooled { 1 } else { 3 }).flatten().collect(),
            scores: header.iter().enumerate().filter_map(to_score_column).collect(),
            is_foldwise_output: learner.and(repeat).and(fold).and(find_column("row")?).is_some(),
        })
    }
}

/// Assigns class indices to labels in order of first appearance. Labels that are equal as numbers get the same index.
#[derive(Default)]
struct ClassIndex {
    names: Vec<String>,
    index_by_label: HashMap<String, u32>,
}

impl ClassIndex {
    /// The class index of `label`. `column` is the heading that error messages name.
    fn get_or_insert(&mut self, label: &str, column: &str) -> Result<u32> {
        if let Some(&class) = self.index_by_label.get(label) {
            return Ok(class);
        }
        if label.is_empty() {
            return Err(Error::new(format!("`{column}` has no class here")).with_help("fill it in, or remove the row"));
        }
        let class = find_class(&self.names, label).unwrap_or(self.names.len());
        if class == MAX_CLASSES {
            let error = Error::new(format!("`{column}` takes the classes past the limit of {MAX_CLASSES}"));
            return Err(error.with_help("`truth` and `predicted` hold classes; scores go in `score:<class>` columns"));
        }
        if class == self.names.len() {
            self.names.push(label.to_owned());
        }
        self.index_by_label.insert(label.to_owned(), class as u32);
        Ok(class as u32)
    }
}

/// What is known about a learner from its first row.
struct LearnerInfo {
    /// The position in order of first appearance.
    index: usize,
    has_scores: bool,
}

/// The rows read so far. Class indices are those of `classes`, and scores are in column order.
struct TableReader<'a> {
    table: &'a TextTable,
    columns: Columns,
    classes: ClassIndex,
    /// The classes of the `truth` column, in order of first appearance.
    true_classes: Vec<u32>,
    class_counts: Vec<usize>,
    dataset_name: Option<String>,
    folds: Vec<PredictionFold>,
    fold_indices: HashMap<Vec<String>, usize>,
    last_fold_index: usize,
    learners: HashMap<String, LearnerInfo>,
    group_names: OrderedSet<String>,
    /// The first row's values of [`Columns::pooled_keys`].
    first_pooled_key: Option<Vec<String>>,
    has_pooled_folds: bool,
}

impl<'a> TableReader<'a> {
    fn new(table: &'a TextTable, columns: Columns) -> Self {
        Self {
            table,
            columns,
            classes: ClassIndex::default(),
            true_classes: Vec::new(),
            class_counts: Vec::new(),
            dataset_name: None,
            folds: Vec::new(),
            fold_indices: HashMap::default(),
            last_fold_index: 0,
            learners: HashMap::default(),
            group_names: OrderedSet::default(),
            first_pooled_key: None,
            has_pooled_folds: false,
        }
    }

    /// The index of the fold of the row with these `cells`. The previous row's fold is tried first.
    fn get_or_insert_fold(&mut self, cells: &[&str], has_scores: bool) -> usize {
        let iter_key = || self.columns.keys.iter().map(|&column| cells[column]);
        if !self.folds.get(self.last_fold_index).is_some_and(|fold| iter_key().eq(&fold.key)) {
            let key: Vec<String> = iter_key().map(str::to_owned).collect();
            self.last_fold_index = *self.fold_indices.entry(key).or_insert_with_key(|key| {
                let learner = self.columns.learner.map_or("", |column| cells[column]).to_owned();
                let index = self.learners.len();
                self.learners.entry(learner.clone()).or_insert(LearnerInfo { index, has_scores });
                let predictions =
                    Predictions { labels: Vec::new(), scores: Vec::new(), class_count: 0, kind: ScoreKind::Margin };
                let weights = self.columns.weight.map(|_| Vec::new());
                self.folds.push(PredictionFold {
                    learner,
                    key: key.clone(),
                    true_labels: Vec::new(),
                    weights,
                    groups: self.columns.group.map(|_| Vec::new()),
                    predictions,
                    row_id_hash: 0,
                });
                self.folds.len() - 1
            });
        }
        self.last_fold_index
    }

    /// The sample weight in `cell`, which is in the file's column `column`.
    fn parse_weight(&self, cell: &str, column: usize) -> Result<f64> {
        let predicate = match self.table.parse_number(cell) {
            Some(weight) => match describe_invalid_weight(weight).filter(|_| weight != 0.0) {
                Some(predicate) => predicate,
                None => return Ok(weight),
            },
            None => "is not a finite number",
        };
        Err(Error::new(format!("`{}` holds `{cell}`, which {predicate}", self.table.header[column]))
            .with_help("give every row a non-negative sample weight, or ignore the column with --weight none"))
    }

    fn add_row(&mut self, cells: &[&str]) -> Result<()> {
        let weight = self.columns.weight.map(|column| self.parse_weight(cells[column], column)).transpose()?;
        if weight == Some(0.0) {
            return Ok(());
        }
        if let Some(name) = self.columns.dataset.map(|column| cells[column])
            && let first_name = self.dataset_name.get_or_insert_with(|| name.to_owned())
            && first_name != name
        {
            let error = Error::new(format!("a second data set, `{name}`, follows `{first_name}`"));
            return Err(error.with_help("score one data set at a time, or take all rows together with --pool"));
        }
        let true_class = self.classes.get_or_insert(cells[self.columns.truth], "truth")?;
        let predicted_class = self.classes.get_or_insert(cells[self.columns.predicted], "predicted")?;
        self.class_counts.resize(self.classes.names.len(), 0);
        if self.class_counts[true_class as usize] == 0 {
            self.true_classes.push(true_class);
        }
        self.class_counts[true_class as usize] += 1;

        let has_scores = self.columns.scores.iter().any(|column| !cells[column.index].is_empty());
        let fold_index = self.get_or_insert_fold(cells, has_scores);
        let fold = &mut self.folds[fold_index];
        fold.true_labels.push(true_class);
        if let Some(weights) = &mut fold.weights {
            weights.extend(weight);
        }
        if let (Some(groups), Some(column)) = (&mut fold.groups, self.columns.group) {
            // A row without a group is a group of its own, which its position identifies.
            let name = if cells[column].is_empty() { &format!("\0{}", groups.len()) } else { cells[column] };
            let index = self.group_names.get_index_of(name);
            groups.push(index.unwrap_or_else(|| self.group_names.insert_full(name.to_owned()).0) as u32);
        }
        if let Some(column) = self.columns.row_id {
            fold.row_id_hash = foldhash::quality::FixedState::default().hash_one((fold.row_id_hash, cells[column]));
        }
        let iter_pooled_key = || self.columns.pooled_keys.iter().map(|&column| cells[column]);
        let first_pooled_key =
            self.first_pooled_key.get_or_insert_with(|| iter_pooled_key().map(str::to_owned).collect());
        self.has_pooled_folds |= !iter_pooled_key().eq(&*first_pooled_key);
        fold.predictions.labels.push(predicted_class);
        if has_scores != self.learners[&fold.learner].has_scores {
            let message = format!("this row has {}scores, unlike the first", if has_scores { "" } else { "no " });
            return Err(Error::new(message).with_help("give scores in every row, or in none"));
        }
        for column in self.columns.scores.iter().filter(|_| has_scores) {
            let cell = cells[column.index];
            fold.predictions.scores.push(self.table.parse_number(cell).ok_or_else(|| {
                let heading = &self.table.header[column.index];
                Error::new(format!("`{heading}` holds `{cell}`, which is not a finite number"))
                    .with_help("give every row a number in each score column")
            })?);
        }
        Ok(())
    }

    /// The class of each score column. A label that occurs in no row becomes a new class.
    fn resolve_score_columns(&mut self) -> Result<Vec<u32>> {
        let mut column_classes = Vec::new();
        for ScoreColumn { index, label } in &self.columns.scores {
            // Some programs change the case of the whole header.
            let matching_names: Vec<&String> =
                self.classes.names.iter().filter(|name| name.to_lowercase() == label.to_lowercase()).collect();
            let has_exact_column = |name: &String| self.columns.scores.iter().any(|column| column.label == *name);
            let resolved_label = match matching_names[..] {
                [name] if !has_exact_column(name) => name.clone(),
                _ => label.clone(),
            };
            column_classes.push(self.classes.get_or_insert(&resolved_label, &self.table.header[*index])?);
        }
        self.class_counts.resize(self.classes.names.len(), 0);
        Ok(column_classes)
    }

    /// The class indices in their final order, which breaks ties: that of the score columns if foldwise wrote the file,
    /// then that of first appearance in `truth`.
    fn order_classes(&self, column_classes: &[u32]) -> Vec<usize> {
        let class_count = self.classes.names.len();
        let leading_classes = if self.columns.is_foldwise_output { column_classes } else { &[] };
        let candidates = leading_classes.iter().chain(&self.true_classes).map(|&class| class as usize);
        let mut is_ordered = vec![false; class_count];
        candidates.chain(0..class_count).filter(|&class| !std::mem::replace(&mut is_ordered[class], true)).collect()
    }

    /// Converts labels and scores to the final class order.
    fn into_table(mut self) -> Result<PredictionTable> {
        let table = self.table;
        let column_classes = self.resolve_score_columns().map_err(|error| error.at_line(table.header_line))?;
        let order = self.order_classes(&column_classes);
        let mut final_indices = vec![0; order.len()];
        for (final_index, &class) in order.iter().enumerate() {
            final_indices[class] = final_index as u32;
        }
        let classes: Vec<String> = order.iter().map(|&class| self.classes.names[class].clone()).collect();
        let class_counts: Vec<usize> = order.iter().map(|&class| self.class_counts[class]).collect();
        let mut layout = ScoreLayout::new(classes.len());
        for (column, &class) in self.columns.scores.iter().zip(&column_classes) {
            if !layout.add_column(final_indices[class as usize] as usize) {
                let error = Error::new(format!("two columns score the class `{}`", column.label));
                return Err(error.at_line(table.header_line).with_help("keep one"));
            }
        }

        let mut is_predicted = vec![false; classes.len()];
        for PredictionFold { true_labels, predictions, .. } in &mut self.folds {
            for class in true_labels {
                *class = final_indices[*class as usize];
            }
            for class in &mut predictions.labels {
                *class = final_indices[*class as usize];
                is_predicted[*class as usize] = true;
            }
            predictions.class_count = classes.len();
        }
        let warnings = validate_labels(&classes, &class_counts, &is_predicted, &layout)?;
        if let Some(class) = layout.find_missing_class(|_| true) {
            return Err(Error::new(format!("there is no column `score:{}`", classes[class]))
                .with_snippet(&table.header.join(","))
                .at_line(table.header_line)
                .with_help("give each class a score column, spelled as the class is"));
        }
        self.folds.sort_by_key(|fold| self.learners[&fold.learner].index);
        if layout.column_count() > 0 {
            for learner_folds in self.folds.chunk_by_mut(|a, b| a.learner == b.learner) {
                arrange_scores(learner_folds, &layout);
            }
        }
        let key_columns = self.columns.keys.iter().map(|&column| table.header[column].to_lowercase()).collect();
        Ok(PredictionTable {
            classes,
            class_counts,
            key_columns,
            folds: self.folds,
            group_name: self.columns.group.map(|column| table.header[column].clone()),
            has_pooled_folds: self.has_pooled_folds,
            warnings,
        })
    }
}

/// Infers the score kind of one learner's `folds`, and converts their scores from column order to class order.
fn arrange_scores(folds: &mut [PredictionFold], layout: &ScoreLayout) {
    let mut rows = folds.iter().flat_map(|fold| fold.predictions.scores.chunks(layout.column_count()));
    let kind = if rows.all(|row| layout.are_probabilities(row)) { ScoreKind::Probability } else { ScoreKind::Margin };
    for PredictionFold { predictions, .. } in folds {
        let rows = predictions.scores.chunks(layout.column_count());
        let mut scores = Vec::with_capacity(rows.len() * predictions.class_count);
        for row in rows {
            layout.append_scores(row, kind, &mut scores);
        }
        predictions.scores = scores;
        predictions.kind = kind;
    }
}

/// Returns warnings about labels that are probably not classes. Fails if true and predicted labels are disjoint.
fn validate_labels(
    classes: &[String],
    class_counts: &[usize],
    is_predicted: &[bool],
    layout: &ScoreLayout,
) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    let iter_unscored = || (0..classes.len()).filter(|&class| !layout.has_column(class));
    let only_predicted: Vec<usize> =
        iter_unscored().filter(|&class| is_predicted[class] && class_counts[class] == 0).collect();
    if let [first, others @ ..] = &only_predicted[..] {
        let label = &classes[*first];
        if classes.len() > 2 && (0..classes.len()).all(|class| class_counts[class] == 0 || !is_predicted[class]) {
            let true_label = &classes[class_counts.iter().position(|&count| count > 0).unwrap_or(0)];
            let message =
                format!("`truth` and `predicted` share no class: one has `{true_label}`, the other `{label}`");
            return Err(Error::new(message).with_help("spell the classes identically in both columns"));
        }
        let remainder = if others.is_empty() { String::new() } else { format!(", like {} more", others.len()) };
        warnings.push(format!(
            "`{label}` is predicted but never true{remainder}, and counts as a class; check its spelling"
        ));
    }
    for label in iter_unscored().map(|class| &classes[class]) {
        let is_common_class_name = label == "-" || label.eq_ignore_ascii_case("none");
        if is_missing_marker(label) && !is_common_class_name {
            warnings.push(format!("`{label}` counts as a class; if it marks a missing value, remove those rows"));
        }
    }
    Ok(warnings)
}
