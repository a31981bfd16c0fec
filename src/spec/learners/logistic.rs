//! The keys of `logistic`.

use super::class_weight::read_class_weight;
use super::scale::read_scale;
use crate::classifiers::linear::logistic::learner::LogisticRegression;
use crate::classifiers::linear::logistic::params::{LogisticRegressionParams, Penalty};
use crate::classifiers::svm_common::C_RANGE;
use crate::learn::learner::Learner;
use crate::settings::keys::Keys;
use crate::settings::kinds::Choice;
use crate::spec::registry::{LearnerReader, box_learner};

/// Reads a learner of type `logistic`.
pub(crate) fn read_logistic(keys: &mut Keys, _: &LearnerReader) -> Box<dyn Learner> {
    let defaults = LogisticRegressionParams::default();
    let penalties = [("l2", Penalty::L2), ("l1", Penalty::L1)];
    let params = LogisticRegressionParams {
        c: keys.value("c", C_RANGE, defaults.c, "The weight of the log loss; a higher value regularises less."),
        penalty: keys.value(
            "penalty",
            Choice(&penalties),
            defaults.penalty,
            "The penalty on the coefficients; `l1` sets some to 0.",
        ),
        scale: read_scale(keys),
        class_weight: read_class_weight(keys),
    };
    box_learner(keys, LogisticRegression::new(params))
}
