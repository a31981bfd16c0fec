//! The structure of a fitted model, for `foldwise explain`.

use super::postprocessing::CalibrationCurve;
use crate::data::dataset::Dataset;
use std::sync::Arc;

/// The structure of a fitted model.
#[derive(Clone, Debug, PartialEq)]
pub enum Explanation {
    /// A tree's nodes in pre-order.
    Tree(Vec<NodeDescription>),
    /// One hyperplane for each pair of classes, or for each class against the rest.
    Linear(Vec<Hyperplane>),
    /// An SVM with a non-linear kernel, which has no feature weights.
    Kernel {
        /// The rows that are support vectors, ascending.
        support_rows: Vec<u32>,
    },
    /// Bagging, boosting or voting.
    Ensemble {
        /// The number of fitted members.
        members: usize,
    },
    /// Logistic regression: one function for two classes, and otherwise one for each class.
    Logistic(Vec<LogitFunction>),
    /// A model that was fitted on the output of preprocessing steps.
    Transformed(Box<TransformedExplanation>),
    /// A model whose scores are calibrated or thresholded. The threshold is among the diagnostics of the fit.
    Postprocessed(Box<PostprocessedExplanation>),
}

/// The explanation of a learner with `calibrate` or `threshold`.
#[derive(Clone, Debug, PartialEq)]
pub struct PostprocessedExplanation {
    /// The structure of the model that gives the scores, if it exposes one.
    pub explanation: Option<Explanation>,
    /// Each calibrated class with its curve. Of two classes, only one has a curve.
    pub curves: Vec<(usize, CalibrationCurve)>,
    /// Whether the input of the curves is the model's log odds, and not its score.
    pub uses_log_odds: bool,
}

/// The explanation of a pipeline's learner, whose column and row indices refer to the output of the steps.
#[derive(Clone, Debug)]
pub struct TransformedExplanation {
    /// The data set that the learner received.
    pub data: Arc<Dataset>,
    /// The structure of the learner's model, if it exposes one.
    pub explanation: Option<Explanation>,
    /// The importance of each column of `data`, if the model computes them.
    pub importances: Option<Vec<f64>>,
}

impl PartialEq for TransformedExplanation {
    fn eq(&self, other: &Self) -> bool {
        self.data.schema() == other.data.schema()
            && self.explanation == other.explanation
            && self.importances == other.importances
    }
}

/// One node of a tree.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeDescription {
    /// 0 for the root.
    pub depth: usize,
    /// The condition on the branch from its parent, such as `age <= 41.5`; empty for the root.
    pub condition: String,
    /// The training weight of each class in this node.
    pub class_weights: Vec<f64>,
    /// `None` for a leaf.
    pub split: Option<NodeSplit>,
}

/// The split of an inner node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NodeSplit {
    /// The index of the feature column.
    pub column: usize,
    /// The gain under the tree's criterion.
    pub gain: f64,
}

/// A linear decision function: `weights . x + bias > 0` predicts `positive_class`.
#[derive(Clone, Debug, PartialEq)]
pub struct Hyperplane {
    /// The class on the positive side.
    pub positive_class: usize,
    /// The class on the negative side; `None` for all other classes.
    pub negative_class: Option<usize>,
    /// Each encoded feature's name and weight, in the units of the data file.
    pub weights: Vec<(String, f64)>,
    /// The bias, in the units of the data file.
    pub bias: f64,
    /// The width of the margin, 2 / |w|, in the scaled feature space.
    pub margin: f64,
    /// The training rows on or inside the margin, ascending.
    pub support_rows: Vec<u32>,
}

/// A linear function of logistic regression, `coefficients . x + intercept`.
#[derive(Clone, Debug, PartialEq)]
pub struct LogitFunction {
    /// The class whose probability rises with the function.
    pub class: usize,
    /// The class against which the function is the log odds. With `None`, the probabilities are the softmax of the
    /// functions of all classes.
    pub reference_class: Option<usize>,
    /// Each encoded feature's name and coefficient, in the units of the data file.
    pub coefficients: Vec<(String, f64)>,
    /// The intercept, in the units of the data file.
    pub intercept: f64,
}

/// Scales non-negative feature `importances` to a sum of 1, unless all are 0.
pub(crate) fn normalize_importances(mut importances: Vec<f64>) -> Vec<f64> {
    let total: f64 = importances.iter().sum();
    if total > 0.0 {
        for importance in &mut importances {
            *importance /= total;
        }
    }
    importances
}
