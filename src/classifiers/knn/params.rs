//! The hyperparameters of k-nearest neighbours.

use crate::numeric::range::Count;
use crate::preprocessing::scale::Scale;

/// The valid range of [`KnnParams::k`].
pub(crate) const K_RANGE: Count = Count::from(1);

/// The hyperparameters of a [`Knn`](crate::classifiers::Knn).
#[derive(Clone, Debug)]
pub struct KnnParams {
    /// The number of neighbours, at least 1. If there are fewer training rows, all of them vote. Default: 5.
    pub k: usize,
    /// How a neighbour's vote depends on its distance. Default: not at all.
    pub weights: NeighborWeights,
    /// How numeric columns are scaled. Default: [`Scale::Auto`].
    pub scale: Scale,
}

impl Default for KnnParams {
    fn default() -> Self {
        Self { k: 5, weights: NeighborWeights::Uniform, scale: Scale::Auto }
    }
}

/// The weight of a neighbour's vote.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NeighborWeights {
    /// Every neighbour has the same weight.
    #[default]
    Uniform,
    /// The inverse of the distance. If some neighbours are at distance 0, only they vote.
    Distance,
}
