//! The keys of `knn`.

use super::scale::read_scale;
use crate::classifiers::knn::learner::Knn;
use crate::classifiers::knn::params::{K_RANGE, KnnParams, NeighborWeights};
use crate::learn::learner::Learner;
use crate::settings::keys::Keys;
use crate::settings::kinds::Choice;
use crate::spec::registry::{LearnerReader, box_learner};

const WEIGHTS: Choice<NeighborWeights> =
    Choice(&[("uniform", NeighborWeights::Uniform), ("distance", NeighborWeights::Distance)]);

/// Reads a learner of type `knn`.
pub(crate) fn read_knn(keys: &mut Keys, _: &LearnerReader) -> Box<dyn Learner> {
    let defaults = KnnParams::default();
    let params = KnnParams {
        k: keys.value("k", K_RANGE, defaults.k, "The number of neighbours that vote."),
        weights: keys.value("weights", WEIGHTS, defaults.weights, "Equal votes, or votes by inverse distance."),
        scale: read_scale(keys),
    };
    box_learner(keys, Knn::new(params))
}
