//! A split of a node in terms of bins, and the gain that ranks candidates.

use super::bin_mapper::{BinValues, Feature, OTHER_BIN};
use super::gradient_sum::GradientSum;
use crate::classifiers::tree::fitted_tree::{CategoryMap, SplitRule};

/// A set of bins.
#[derive(Clone, Copy, Default)]
pub(super) struct BinSet(pub [u8; 32]);

impl BinSet {
    #[inline]
    pub(super) fn insert(&mut self, bin: u8) {
        self.0[usize::from(bin / 8)] |= 1 << (bin % 8);
    }

    #[inline(always)]
    pub(super) fn contains(&self, bin: u8) -> bool {
        self.0[usize::from(bin / 8)] >> (bin % 8) & 1 == 1
    }
}

/// The bins that go to branch 1, the high one.
#[derive(Clone, Copy)]
pub(super) enum BinRule {
    /// The bins after `last_low_bin`, and [`OTHER_BIN`] if `is_other_high`.
    Threshold { last_low_bin: u8, is_other_high: bool },
    /// These bins, which never include [`OTHER_BIN`].
    Subset(BinSet),
}

impl BinRule {
    fn is_high(&self, bin: u8) -> bool {
        match *self {
            Self::Threshold { is_other_high, .. } if bin == OTHER_BIN => is_other_high,
            Self::Threshold { last_low_bin, .. } => bin > last_low_bin,
            Self::Subset(bins) => bins.contains(bin),
        }
    }

    /// The equivalent rule on the values of `feature`.
    pub(super) fn to_split_rule(self, feature: &Feature) -> SplitRule {
        let is_other_high = self.is_high(OTHER_BIN);
        match (&feature.values, self) {
            (BinValues::UpperBounds(bounds), Self::Threshold { last_low_bin, .. }) => SplitRule::Threshold {
                threshold: usize::from(last_low_bin).checked_sub(1).map_or(f64::NEG_INFINITY, |index| bounds[index]),
                is_missing_high: is_other_high,
            },
            (BinValues::UpperBounds(categories) | BinValues::Categories(categories), _) => {
                let branches = categories.iter().zip(1..=u8::MAX).map(|(&category, bin)| (category, self.is_high(bin)));
                let listed = branches.filter(|&(_, is_high)| is_high != is_other_high);
                let listed = listed.map(|(category, is_high)| (category, is_high.into()));
                SplitRule::Categorical(Box::new(CategoryMap::new(listed, is_other_high.into())))
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Split {
    pub feature: usize,
    pub rule: BinRule,
    /// The sum over the rows of branch 0.
    pub low_sum: GradientSum,
    /// Twice the decrease of the second-order approximation of the loss, in the tree's integer units.
    pub gain: f32,
    /// The L2 penalty on the values of its children, in the same units.
    pub penalty: f32,
}

/// Evaluates the splits of one node, in the tree's integer units.
///
/// With the penalty λ, a split of the sums (G, H) into (g, h) and the remainder has the gain
/// `g²/a + (G - g)²/b - G²/(H + λ)`, where `a = h + λ` and `b = H - h + λ`. As `C = a + b` is the same for all splits,
/// this is `C (g - a G/C)² / (a b)` plus a constant, which takes one division and has no cancellation.
#[derive(Clone, Copy)]
pub(super) struct GainEvaluator {
    pub total: GradientSum,
    /// λ.
    pub penalty: f32,
    /// G/C.
    pub mean_gradient: f32,
    /// The minimum Hessian of a branch; at least 1.
    pub min_hessian: i32,
}

impl GainEvaluator {
    pub(super) fn new(total: GradientSum, penalty: f32, min_hessian: i32) -> Self {
        let mean_gradient = total.gradient() as f32 / (total.hessian() as f32 + 2.0 * penalty);
        Self { total, penalty, mean_gradient, min_hessian }
    }

    /// `(g - a G/C)² / (a b)` for one branch with the sum `side`, or 0 if a branch is too small.
    #[inline(always)]
    pub(super) fn compute_score(&self, side: GradientSum) -> f32 {
        let other_hessian = self.total.hessian() - side.hessian();
        let side_weight = side.hessian() as f32 + self.penalty;
        let deviation = side.gradient() as f32 - self.mean_gradient * side_weight;
        let score = deviation * deviation / (side_weight * (other_hessian as f32 + self.penalty));
        if side.hessian().min(other_hessian) >= self.min_hessian { score } else { 0.0 }
    }

    /// The split of `feature` whose high branch has these `bins`, with their `sum`. Its gain is relative to a leaf with
    /// `leaf_penalty`.
    pub(super) fn create_subset_split(
        &self,
        feature: usize,
        bins: BinSet,
        sum: GradientSum,
        leaf_penalty: f32,
    ) -> Split {
        let gain = self.compute_gain(self.compute_score(sum), leaf_penalty);
        Split { feature, rule: BinRule::Subset(bins), low_sum: self.total - sum, gain, penalty: self.penalty }
    }

    /// The gain of a split with this `score`, less the value of the node as a leaf with `leaf_penalty`.
    pub(super) fn compute_gain(&self, score: f32, leaf_penalty: f32) -> f32 {
        let gradient = f64::from(self.total.gradient());
        let hessian = f64::from(self.total.hessian());
        let split_weight = hessian + 2.0 * f64::from(self.penalty);
        let penalty_cost = gradient * gradient * (1.0 / (hessian + f64::from(leaf_penalty)) - 1.0 / split_weight);
        (split_weight * f64::from(score) - penalty_cost) as f32
    }
}
