//! The columns of a predictions file, and the conversion of its score columns to one score per class.

use crate::metrics::predictions::ScoreKind;

/// The role of a column, according to its heading.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Heading<'a> {
    /// `predicted`.
    Predicted,
    /// `score:<class>`, with the text after the colon.
    Score(&'a str),
    Other,
}

impl<'a> Heading<'a> {
    /// Ignores the case of the keyword and whitespace around it.
    pub(super) fn from_text(text: &'a str) -> Self {
        match text.split_once(':') {
            Some((keyword, label)) if keyword.trim().eq_ignore_ascii_case("score") => Self::Score(label),
            None if text.trim().eq_ignore_ascii_case("predicted") => Self::Predicted,
            _ => Self::Other,
        }
    }
}

/// Maps the score columns of a file to classes.
pub(crate) struct ScoreLayout {
    /// For each class, the index of its column among the score columns.
    column_by_class: Vec<Option<usize>>,
    column_count: usize,
}

impl ScoreLayout {
    /// A layout without score columns.
    pub(crate) fn new(class_count: usize) -> Self {
        Self { column_by_class: vec![None; class_count], column_count: 0 }
    }

    /// Assigns the next score column to `class`. Returns `false` if `class` already has one.
    #[must_use]
    pub(crate) fn add_column(&mut self, class: usize) -> bool {
        let is_new = !self.has_column(class);
        if is_new {
            self.column_by_class[class] = Some(self.column_count);
            self.column_count += 1;
        }
        is_new
    }

    pub(super) fn column_count(&self) -> usize {
        self.column_count
    }

    pub(super) fn has_column(&self, class: usize) -> bool {
        self.column_by_class[class].is_some()
    }

    /// The first class for which `is_required` holds and that has no score column. A file may have no score columns at
    /// all, and one column suffices for two classes.
    pub(super) fn find_missing_class(&self, is_required: impl Fn(usize) -> bool) -> Option<usize> {
        let class_count = self.column_by_class.len();
        if self.column_count == 0 || class_count <= 2 {
            return None;
        }
        (0..class_count).find(|&class| is_required(class) && !self.has_column(class))
    }

    /// Appends one score per class to `scores`, given the `values` of one row's score columns.
    ///
    /// One of two classes without a column gets the complement of the other's score. Any other class without a column
    /// gets the probability 0, or a decision score below all others.
    #[inline]
    pub(crate) fn append_scores(&self, values: &[f64], kind: ScoreKind, scores: &mut Vec<f64>) {
        let default_score = match kind {
            _ if self.column_count == self.column_by_class.len() => 0.0,
            _ if self.column_by_class.len() == 2 => kind.complement_score(values[0]),
            ScoreKind::Probability => 0.0,
            ScoreKind::Margin => values.iter().copied().fold(f64::INFINITY, f64::min) - 1.0,
        };
        scores.extend(self.column_by_class.iter().map(|column| column.map_or(default_score, |column| values[column])));
    }

    /// Whether the `values` of one row's score columns are valid probabilities.
    pub(super) fn are_probabilities(&self, values: &[f64]) -> bool {
        match values {
            [value] if self.column_by_class.len() == 2 => (0.0..=1.0).contains(value),
            _ => ScoreKind::Probability.is_valid_row(values),
        }
    }
}
