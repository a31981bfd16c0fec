//! The hyperparameters of gradient boosting.

use super::bin_mapper::BinParams;
use crate::classifiers::ensemble::base_learner::MEMBER_RANGE;
use crate::classifiers::tree::params::{MAX_DEPTH_RANGE, MIN_LEAF_RANGE, MaxFeatures, Splitter};
use crate::error::Result;
use crate::learn::class_weight::{ClassWeight, ClassWeightKey};
use crate::numeric::range::{Count, Number};
use std::mem::Discriminant;

pub(crate) const LEARNING_RATE_RANGE: Number = Number::Positive;
pub(crate) const MAX_LEAVES_RANGE: Count = Count(2, 1 << 16);
pub(crate) const L2_RANGE: Number = Number::NonNegative;
pub(crate) const MAX_BINS_RANGE: Count = Count(2, 255);
pub(crate) const SAMPLE_FRACTION_RANGE: Number = Number::Fraction;

/// A number of rounds that suits the other defaults when no validation rows stop them.
pub(crate) const ROUNDS_WITHOUT_EARLY_STOPPING: usize = 200;

/// The hyperparameters of [`GradientBoosting`](crate::classifiers::GradientBoosting).
#[derive(Clone, Debug)]
pub struct GradientBoostingParams {
    /// The maximum number of rounds, from 1 to 100,000. Default: 2,000, which suits only `early_stopping`.
    pub members: usize,
    /// The positive factor on each leaf value. Default: 0.06.
    pub learning_rate: f64,
    /// The maximum number of leaves of a tree, from 2 to 65,536. Default: 31.
    pub max_leaves: usize,
    /// The maximum number of splits between the root and a leaf, at least 1. Default: no limit.
    pub max_depth: Option<usize>,
    /// The minimum number of rows in a leaf, at least 1. As in LightGBM, a node's rows are counted in proportion to
    /// their Hessians. Default: 3.
    pub min_leaf: usize,
    /// The L2 penalty on the leaf values, at least 0. Default: 1.
    pub l2: f64,
    /// The maximum number of bins of a numeric column, from 2 to 255. Default: 255.
    pub max_bins: usize,
    /// The fraction of the rows that a tree samples at most, on average, in (0, 1]. Below 1, rows with larger gradients
    /// are likelier. Default: 0.5.
    pub sample_fraction: f64,
    /// The number of columns sampled at each node. Default: half.
    pub max_features: MaxFeatures,
    /// Which splits of a column a node tries. A node of 3,000 rows or more tries every threshold. Default: a random one.
    pub splitter: Splitter,
    /// Whether inner cross-validation selects the number of rounds. Its models are then averaged. Default: `true`.
    pub early_stopping: bool,
    /// The weight of each class. Default: 1 for every class.
    pub class_weight: Option<ClassWeight>,
}

impl Default for GradientBoostingParams {
    fn default() -> Self {
        Self {
            members: 2000,
            learning_rate: 0.06,
            max_leaves: 31,
            max_depth: None,
            min_leaf: 3,
            l2: 1.0,
            max_bins: 255,
            sample_fraction: 0.5,
            max_features: MaxFeatures::Fraction(0.5),
            splitter: Splitter::Random,
            early_stopping: true,
            class_weight: None,
        }
    }
}

/// The hyperparameters that determine the sequence of rounds: all but `members`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct SequenceKey {
    counts: [usize; 3],
    number_bits: [u64; 3],
    max_depth: Option<usize>,
    max_features: (Discriminant<MaxFeatures>, u64),
    splitter: Splitter,
    early_stopping: bool,
    class_weight: Option<ClassWeightKey>,
}

impl GradientBoostingParams {
    /// LightGBM's defaults, which a spec selects with `preset: lightgbm`.
    pub fn lightgbm() -> Self {
        Self {
            members: 100,
            learning_rate: 0.1,
            max_leaves: 31,
            max_depth: None,
            min_leaf: 20,
            l2: 0.0,
            max_bins: 255,
            sample_fraction: 1.0,
            max_features: MaxFeatures::All,
            splitter: Splitter::Best,
            early_stopping: false,
            class_weight: None,
        }
    }

    /// Fails if a hyperparameter is outside its range.
    pub(super) fn validate(&self) -> Result<()> {
        MEMBER_RANGE.validate("members", self.members)?;
        LEARNING_RATE_RANGE.validate("learning_rate", self.learning_rate)?;
        MAX_LEAVES_RANGE.validate("max_leaves", self.max_leaves)?;
        if let Some(max_depth) = self.max_depth {
            MAX_DEPTH_RANGE.validate("max_depth", max_depth)?;
        }
        MIN_LEAF_RANGE.validate("min_leaf", self.min_leaf)?;
        L2_RANGE.validate("l2", self.l2)?;
        MAX_BINS_RANGE.validate("max_bins", self.max_bins)?;
        SAMPLE_FRACTION_RANGE.validate("sample_fraction", self.sample_fraction)?;
        self.max_features.validate()?;
        self.class_weight.as_ref().map_or(Ok(()), ClassWeight::validate)
    }

    pub(super) fn to_sequence_key(&self) -> SequenceKey {
        // The pattern is exhaustive, so that a new hyperparameter cannot be omitted from the key by accident.
        let Self {
            members: _,
            learning_rate,
            max_leaves,
            max_depth,
            min_leaf,
            l2,
            max_bins,
            sample_fraction,
            max_features,
            splitter,
            early_stopping,
            ref class_weight,
        } = *self;
        SequenceKey {
            counts: [max_leaves, min_leaf, max_bins],
            number_bits: [learning_rate, l2, sample_fraction].map(f64::to_bits),
            max_depth,
            max_features: max_features.to_cache_key(),
            splitter,
            early_stopping,
            class_weight: class_weight.as_ref().map(ClassWeight::to_cache_key),
        }
    }

    pub(super) fn to_bin_params(&self) -> BinParams {
        BinParams { max_bins: self.max_bins, min_leaf: self.min_leaf }
    }
}
