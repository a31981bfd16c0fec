//! What a model is used for after its fit, in this process or in a worker.

use crate::data::dataset::Dataset;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::fit_and_predict::FitReport;
use crate::learn::learner::{Learner, Model};
use crate::learn::view::View;
use crate::model_selection::importance::task::{ImportanceTask, Importances};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PredictionRequest {
    /// The data set whose rows are predicted, if it is not the training data set.
    pub new_data: Option<Arc<Dataset>>,
    /// The rows to predict, ascending.
    pub row_indices: Vec<u32>,
    pub importance_task: Option<ImportanceTask>,
}

impl PredictionRequest {
    /// A request for the ascending `row_indices` of the training data set alone.
    pub(crate) fn from_rows(row_indices: &[u32]) -> Self {
        Self { new_data: None, row_indices: row_indices.to_vec(), importance_task: None }
    }

    /// Fits `learner` in this process and predicts the rows. Also returns the model if both succeeded.
    pub(super) fn fit_and_predict(
        &self,
        learner: &dyn Learner,
        train: &View,
        context: &FitContext,
    ) -> (FitReport, Option<Box<dyn Model>>) {
        FitReport::fit_and_keep_model(learner, train, self.new_data.as_deref(), &self.row_indices, context)
    }
}

/// A fit's report, and its importances if they were requested and the fit succeeded.
pub(crate) struct FitOutput {
    pub report: FitReport,
    pub importances: Option<FitResult<Importances>>,
}

impl From<FitReport> for FitOutput {
    fn from(report: FitReport) -> Self {
        Self { report, importances: None }
    }
}
