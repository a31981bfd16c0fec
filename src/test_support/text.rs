//! Small classification problems with a text column.

use super::problem::Problem;
use crate::data::dataset::Dataset;
use crate::data::feature_column::FeatureColumn;
use crate::data::text_column::TextColumn;
use crate::random::Stream;
use std::sync::Arc;

impl Problem {
    /// A problem whose only column, `message`, has `texts`, with two alternating classes.
    pub(crate) fn from_texts(texts: &[impl ToString]) -> Self {
        let column = FeatureColumn::from_texts("message", texts.iter().map(ToString::to_string));
        Self::from_dataset(Dataset::new(vec![column], (0..texts.len()).map(|row| row % 2)).unwrap())
    }

    /// The same rows and labels with one text column instead of the features. A text has its class's word twice,
    /// and three of twelve other words.
    pub(crate) fn to_text(&self) -> Self {
        let mut rng = Stream::new(2).to_rng();
        let write_text = |label: &u32| {
            let [first, second, third] = [(); 3].map(|()| rng.next_below(12));
            format!("topic{label} word{first} word{second}, topic{label} word{third}.")
        };
        let mut data = self.data.select_columns(&[]);
        data.add_text_column("message", TextColumn::from_texts(self.data.labels.iter().map(write_text)));
        Self { data, ..self.clone() }
    }

    /// Replaces the text of each row by `get_text(row, text)`.
    pub(crate) fn with_texts(mut self, get_text: impl Fn(u32, &str) -> String) -> Self {
        let column = &self.data.text_columns()[0];
        let texts = (0..column.row_count()).map(|row| get_text(row as u32, column.get_text(row)));
        self.data.text_columns = Arc::new(vec![TextColumn::from_texts(texts)]);
        self
    }
}
