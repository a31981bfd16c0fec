//! Direct calls of a learner's `fit`, `predict` and `explain`, from settings as in a spec.

use crate::data::dataset::Dataset;
use crate::data::sample::Sample;
use crate::learn::context::FitContext;
use crate::learn::explanation::{Explanation, NodeDescription};
use crate::learn::learner::Model;
use crate::learn::view::View;
use crate::metrics::predictions::Predictions;
use crate::random::Stream;
use crate::spec::registry::Registry;
use serde_json::Value as Json;
use std::sync::Arc;

/// The context of [`fit`] and [`predict`].
pub(crate) fn create_context() -> FitContext {
    FitContext::new(Stream::new(1))
}

pub(crate) fn fit_with_context(settings: &Json, train: &View, context: &FitContext) -> Box<dyn Model> {
    Registry::default().read_learner(settings).unwrap().learner.fit(train, context).unwrap()
}

pub(crate) fn fit(settings: &Json, train: &View) -> Box<dyn Model> {
    fit_with_context(settings, train, &create_context())
}

/// Predicts `rows` of the data set of `train`, without its labels.
pub(crate) fn predict(model: &dyn Model, train: &View, rows: &[u32]) -> Predictions {
    model.predict(&train.data().without_labels(), rows, &create_context()).unwrap()
}

/// The nodes of `model`, which must be a tree.
pub(crate) fn explain_nodes(model: &dyn Model, train: &View) -> Vec<NodeDescription> {
    let Some(Explanation::Tree(nodes)) = model.explain(train) else { panic!("the model is not a tree") };
    nodes
}

pub(crate) fn create_view(data: Dataset) -> View {
    View::from_dataset(Arc::new(data))
}

/// The message with which invalid `settings` are rejected.
pub(crate) fn get_settings_error(settings: &Json) -> String {
    Registry::default().read_learner(settings).err().expect("the settings are rejected").to_string()
}

/// scikit-learn's results for trees and ensembles, from `tests/reference/trees.py`.
pub(crate) fn load_tree_reference() -> Json {
    serde_json::from_str(include_str!("../../tests/reference/trees.json")).unwrap()
}

/// The training view and the test rows of the fold that tests the rows equal to `fold` modulo 5.
pub(crate) fn split_fold(all_rows: &View, fold: u32) -> (View, Vec<u32>) {
    let (test, train) = all_rows.row_indices().iter().partition(|&&row| row % 5 == fold);
    (all_rows.select_fold(Sample::from_rows(train)), test)
}
