//! The hyperparameters of a decision tree, which the trees of a random forest and extra trees share.

use super::criterion::Criterion;
use crate::error::Result;
use crate::learn::class_weight::{ClassWeight, ClassWeightKey};
use crate::numeric::range::{Count, Number};
use std::mem::{Discriminant, discriminant};

pub(crate) const MAX_DEPTH_RANGE: Count = Count::from(1);
pub(crate) const MIN_LEAF_RANGE: Count = Count::from(1);
pub(crate) const MIN_SPLIT_RANGE: Count = Count::from(2);
pub(crate) const MIN_GAIN_RANGE: Number = Number::NonNegative;
pub(crate) const FEATURE_COUNT_RANGE: Count = Count::from(1);
pub(crate) const FEATURE_FRACTION_RANGE: Number = Number::Fraction;
pub(crate) const CCP_ALPHA_RANGE: Number = Number::NonNegative;

/// The hyperparameters of a decision tree. The default is an unpruned CART tree.
#[derive(Clone, Debug)]
pub struct TreeParams {
    /// The measure of the quality of a split. Default: Gini impurity.
    pub criterion: Criterion,
    /// How a categorical column is split. Default: into two subsets.
    pub split: CategoricalSplit,
    /// The maximum number of splits between the root and a leaf, at least 1. Default: no limit.
    pub max_depth: Option<usize>,
    /// The minimum number of rows in a leaf, at least 1. Bootstrap copies count, and weights do not. Default: 1.
    pub min_leaf: usize,
    /// The minimum number of rows in a node that is split, at least 2. Default: 2.
    pub min_split: usize,
    /// The minimum gain of a split, multiplied by its node's fraction of the training weight. It is scikit-learn's
    /// `min_impurity_decrease`. Default: 0.
    pub min_gain: f64,
    /// The number of columns sampled at each node. Default: all.
    pub max_features: MaxFeatures,
    /// The pruning method. Default: none.
    pub prune: Pruning,
    /// The weight of each class. Default: 1 for every class.
    pub class_weight: Option<ClassWeight>,
}

impl Default for TreeParams {
    fn default() -> Self {
        Self {
            criterion: Criterion::Gini,
            split: CategoricalSplit::Binary,
            max_depth: None,
            min_leaf: 1,
            min_split: 2,
            min_gain: 0.0,
            max_features: MaxFeatures::All,
            prune: Pruning::None,
            class_weight: None,
        }
    }
}

/// How a categorical column is split. A numeric column always has two branches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum CategoricalSplit {
    /// Into two subsets of its categories, as in CART.
    #[default]
    Binary,
    /// Into one branch per category, as in ID3 and C4.5.
    Multiway,
}

/// Which splits of a column are candidates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Splitter {
    /// All of them.
    Best,
    /// One random threshold or subset, as in extremely randomised trees.
    Random,
}

/// How a fully grown tree is pruned.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Pruning {
    /// No pruning.
    #[default]
    None,
    /// CART's minimal cost-complexity pruning.
    CostComplexity {
        /// The cost of a leaf (`ccp_alpha`), at least 0. With `None`, 10-fold cross-validation selects it.
        alpha: Option<f64>,
    },
    /// C4.5's error-based pruning.
    Pessimistic,
}

/// The number of columns sampled at each node. It is rounded down, as in scikit-learn, and is at least 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum MaxFeatures {
    /// Every column.
    #[default]
    All,
    /// The square root of the number of columns.
    Sqrt,
    /// The base-2 logarithm of the number of columns.
    Log2,
    /// This many columns, at least 1, or all if the data set has fewer.
    Count(usize),
    /// This fraction of the columns, in (0, 1].
    Fraction(f64),
}

impl MaxFeatures {
    /// Fails if a count or a fraction is outside its range.
    pub(crate) fn validate(self) -> Result<()> {
        match self {
            Self::Count(count) => FEATURE_COUNT_RANGE.validate("max_features", count),
            Self::Fraction(fraction) => FEATURE_FRACTION_RANGE.validate("max_features", fraction),
            Self::All | Self::Sqrt | Self::Log2 => Ok(()),
        }
    }

    /// The variant and the bits of its value, as part of a cache key.
    pub(crate) fn to_cache_key(self) -> (Discriminant<Self>, u64) {
        let bits = match self {
            Self::Count(count) => count as u64,
            Self::Fraction(fraction) => fraction.to_bits(),
            Self::All | Self::Sqrt | Self::Log2 => 0,
        };
        (discriminant(&self), bits)
    }

    /// The number of columns to sample out of `column_count`.
    pub(crate) fn resolve_count(self, column_count: usize) -> usize {
        let requested = match self {
            Self::All => column_count,
            Self::Sqrt => column_count.isqrt(),
            Self::Log2 => column_count.max(1).ilog2() as usize,
            Self::Count(count) => count,
            Self::Fraction(fraction) => (fraction * column_count as f64) as usize,
        };
        requested.max(1).min(column_count)
    }
}

/// The hyperparameters that determine each node's split: all but `max_depth` and `prune`. Trees with equal keys are
/// truncations of one unpruned tree.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct SplitParamsKey {
    splitter: Splitter,
    criterion: Criterion,
    split: CategoricalSplit,
    min_leaf: usize,
    min_split: usize,
    min_gain_bits: u64,
    max_features: (Discriminant<MaxFeatures>, u64),
    class_weight: Option<ClassWeightKey>,
}

impl TreeParams {
    /// Fails if a hyperparameter is outside its range.
    pub(super) fn validate(&self) -> Result<()> {
        if let Some(max_depth) = self.max_depth {
            MAX_DEPTH_RANGE.validate("max_depth", max_depth)?;
        }
        MIN_LEAF_RANGE.validate("min_leaf", self.min_leaf)?;
        MIN_SPLIT_RANGE.validate("min_split", self.min_split)?;
        MIN_GAIN_RANGE.validate("min_gain", self.min_gain)?;
        self.max_features.validate()?;
        if let Pruning::CostComplexity { alpha: Some(alpha) } = self.prune {
            CCP_ALPHA_RANGE.validate("ccp_alpha", alpha)?;
        }
        self.class_weight.as_ref().map_or(Ok(()), ClassWeight::validate)
    }

    /// `max_depth`, or `usize::MAX` if there is no limit.
    pub(super) fn get_depth_limit(&self) -> usize {
        self.max_depth.unwrap_or(usize::MAX)
    }

    pub(super) fn to_split_key(&self, splitter: Splitter) -> SplitParamsKey {
        // The pattern is exhaustive, so that a new hyperparameter cannot be omitted from the key by accident.
        let Self {
            criterion,
            split,
            max_depth: _,
            min_leaf,
            min_split,
            min_gain,
            max_features,
            prune: _,
            ref class_weight,
        } = *self;
        SplitParamsKey {
            splitter,
            criterion,
            split,
            min_leaf,
            min_split,
            min_gain_bits: min_gain.to_bits(),
            max_features: max_features.to_cache_key(),
            class_weight: class_weight.as_ref().map(ClassWeight::to_cache_key),
        }
    }
}
