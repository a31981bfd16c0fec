//! Data sets and single fits for the SVM tests.

use crate::data::dataset::Dataset;
use crate::data::sample::Sample;
use crate::learn::context::FitContext;
use crate::learn::learner::Learner;
use crate::learn::view::View;
use crate::metrics::predictions::Predictions;
use crate::random::Stream;
use crate::spec::registry::Registry;
pub(super) use crate::test_support::reference::load_dataset;
use serde_json::Value as Json;
use std::sync::Arc;

pub(super) fn create_learner(settings: &Json) -> Arc<dyn Learner> {
    Registry::default().read_learner(settings).unwrap().learner
}

pub(super) fn create_context() -> FitContext {
    FitContext::new(Stream::new(1))
}

/// Overlapping Gaussian classes.
pub(super) fn generate_blobs(row_count: usize, column_count: usize, class_count: u32) -> Dataset {
    let mut rng = Stream::new(5).to_rng();
    let labels: Vec<u32> = (0..row_count as u32).map(|row| row % class_count).collect();
    let generate_column =
        |column: u32| labels.iter().map(|&label| rng.next_normal() + f64::from(label == column % 8)).collect();
    Dataset::from_numeric_columns((0..column_count as u32).map(generate_column).collect(), labels)
}

/// The training view and the test rows, which are every seventh row.
pub(super) fn split_train_test(data: Dataset) -> (View, Vec<u32>) {
    let (test, train) = (0..data.row_count() as u32).partition(|row| row % 7 == 0);
    (View::from_dataset(Arc::new(data)).select_fold(Sample::from_rows(train)), test)
}

pub(super) fn fit_and_predict_in(context: &FitContext, settings: &Json, train: &View, rows: &[u32]) -> Predictions {
    create_learner(settings).fit(train, context).unwrap().predict(train.data(), rows, context).unwrap()
}

pub(super) fn fit_and_predict(settings: &Json, train: &View, rows: &[u32]) -> Predictions {
    fit_and_predict_in(&create_context(), settings, train, rows)
}
