//! Small classification problems, and single fits on them.

use crate::data::column_values::ColumnValues;
use crate::data::csr_matrix::CsrMatrix;
use crate::data::dataset::{Dataset, Features};
use crate::data::sample::Sample;
use crate::data::schema::Column;
use crate::learn::context::FitContext;
use crate::learn::fit_and_predict::FitReport;
use crate::learn::view::View;
use crate::metrics::predictions::Predictions;
use crate::random::Stream;
use crate::spec::registry::Registry;
use serde_json::Value as Json;
use std::sync::Arc;

/// A data set with its training and test rows.
#[derive(Clone)]
pub(crate) struct Problem {
    pub data: Dataset,
    pub train: Sample,
    pub test: Vec<u32>,
}

pub(crate) fn create_context() -> FitContext {
    FitContext::new(Stream::new(7))
}

impl Problem {
    /// Tests on every fifth row.
    pub(crate) fn from_dataset(data: Dataset) -> Self {
        let (test, train) = (0..data.row_count() as u32).partition(|row| row % 5 == 4);
        Self { data, train: Sample::from_rows(train), test }
    }

    /// Slightly overlapping Gaussian blobs in four columns. A fifth of the values in the last two are zero.
    pub(crate) fn generate_blobs(row_count: usize, class_count: usize) -> Self {
        let mut rng = Stream::new(1).to_rng();
        let labels: Vec<u32> = (0..row_count).map(|row| (row % class_count) as u32).collect();
        let mut draw_value = |column: usize, label: u32| {
            let mean = if column % class_count == label as usize { 3.0 } else { 0.0 };
            if column >= 2 && rng.next_below(5) == 0 { 0.0 } else { mean + rng.next_normal() }
        };
        let columns = (0..4).map(|column| labels.iter().map(|&label| draw_value(column, label)).collect()).collect();
        Self::from_dataset(Dataset::from_numeric_columns(columns, labels))
    }

    pub(crate) fn columns_mut(&mut self) -> &mut Vec<ColumnValues> {
        let Features::Dense(columns) = self.data.features_mut() else { panic!("the data is sparse") };
        columns
    }

    /// Adds a column, which is categorical if it has a `level_count`.
    pub(crate) fn with_column(
        mut self,
        name: &str,
        level_count: Option<usize>,
        get_value: impl Fn(usize) -> f64,
    ) -> Self {
        let values = (0..self.data.row_count()).map(get_value).collect();
        self.columns_mut().push(values);
        let levels = level_count.map(|count| (0..count).map(|level| format!("v{level}")).collect());
        let columns = [self.data.columns(), &[Column { name: name.to_owned(), levels }]].concat();
        self.with_schema(columns)
    }

    /// The same values and labels under other column names or types.
    pub(crate) fn with_schema(self, columns: Vec<Column>) -> Self {
        let features = self.data.features().clone();
        let Dataset { classes, labels, groups, .. } = self.data;
        Self { data: Dataset { groups, ..Dataset::from_parts(columns, features, classes, labels) }, ..self }
    }

    pub(crate) fn to_sparse(&self) -> Self {
        let mut matrix = CsrMatrix::default();
        for row in 0..self.data.row_count() {
            for column in (0..self.data.columns().len()).filter(|&column| self.data.value(row, column) != 0.0) {
                matrix.push_entry(column as u32, self.data.value(row, column));
            }
            matrix.finish_row();
        }
        Self { data: self.data.with_features(Features::Sparse(matrix)), ..self.clone() }
    }

    /// Keeps the training rows whose class `keep` accepts.
    pub(crate) fn with_classes(&self, keep: impl Fn(u32) -> bool) -> Self {
        let train = Sample::from_counts(self.train.iter().filter(|&(row, _)| keep(self.data.labels[row as usize])));
        Self { train, ..self.clone() }
    }

    pub(crate) fn to_training_view(&self) -> View {
        View::from_dataset(Arc::new(self.data.clone())).select_fold(self.train.clone())
    }

    pub(crate) fn fit_and_predict(&self, settings: &Json, context: &FitContext) -> FitReport {
        let configured = Registry::default().read_learner(settings).unwrap();
        FitReport::fit_and_predict(&*configured.learner, &self.to_training_view(), &self.test, context)
    }

    pub(crate) fn predict(&self, settings: &Json) -> Predictions {
        self.fit_and_predict(settings, &create_context()).outcome.unwrap_or_else(|error| panic!("{settings}: {error}"))
    }

    pub(crate) fn compute_accuracy(&self, predictions: &Predictions) -> f64 {
        let truth = self.test.iter().map(|&row| self.data.labels[row as usize]);
        truth.zip(&predictions.labels).filter(|(truth, label)| truth == *label).count() as f64 / self.test.len() as f64
    }
}

/// The largest difference between two models' scores.
pub(crate) fn max_score_difference(first: &Predictions, second: &Predictions) -> f64 {
    assert_eq!(first.scores.len(), second.scores.len());
    first.scores.iter().zip(&second.scores).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
}
