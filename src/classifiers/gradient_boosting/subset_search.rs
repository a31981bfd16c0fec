//! The best split of an unordered feature into two subsets of its categories.
//!
//! For a quadratic loss, the best subset is a prefix of the categories in the order of their Newton steps (Fisher,
//! 1958). That search overfits, so it is regularised with the rules and the default constants of LightGBM.

use super::gradient_sum::GradientSum;
use super::histogram::FeatureSums;
use super::split::{BinSet, GainEvaluator, Split};

/// With up to this many bins, only single categories are split off.
const MAX_ONE_VERSUS_REST_BINS: usize = 4;

/// The minimum rows of a category in a subset, and the Hessian that is added to it when categories are ordered.
const SMOOTHING: f32 = 10.0;

/// The L2 penalty that is added for a split into subsets.
const EXTRA_PENALTY: f32 = 10.0;

const MAX_SUBSET_SIZE: usize = 32;

/// The minimum rows by which two evaluated subsets differ, and the minimum rows outside a subset.
const MIN_GROUP_ROWS: f32 = 100.0;

/// The units of a node's integer sums.
#[derive(Clone, Copy)]
pub(super) struct NodeUnits {
    /// The integer value of a Hessian of 1.
    pub unit_hessian: f32,
    /// The mean Hessian of the node's rows.
    pub row_hessian: f32,
}

/// Keeps its buffers between nodes.
#[derive(Default)]
pub(super) struct SubsetSearch {
    /// The sum of each bin.
    sums: Vec<GradientSum>,
    /// For each category, the sortable bits of its Newton step above its bin.
    sort_keys: Vec<i32>,
}

impl SubsetSearch {
    /// The best split of `feature`, which has these `sums`.
    pub(super) fn find_split(
        &mut self,
        feature: usize,
        sums: FeatureSums,
        evaluator: &GainEvaluator,
        units: NodeUnits,
    ) -> Option<Split> {
        let is_one_versus_rest = sums.count_bins() <= MAX_ONE_VERSUS_REST_BINS;
        let min_group_hessian = (MIN_GROUP_ROWS * units.row_hessian) as i32;
        if !is_one_versus_rest && evaluator.total.hessian() / 2 < min_group_hessian {
            return None;
        }
        self.sums.clear();
        self.sums.extend((0..sums.count_bins()).map(|bin| sums.get_bin_sum(bin)));
        if is_one_versus_rest {
            return self.find_single_category(feature, evaluator);
        }
        self.sort_categories(units);
        self.find_best_prefix(feature, evaluator, units, min_group_hessian)
    }

    fn find_single_category(&self, feature: usize, evaluator: &GainEvaluator) -> Option<Split> {
        let mut best_score = 0.0;
        let mut best_bin = 0;
        for (bin, &sum) in self.sums.iter().enumerate().skip(1) {
            let score = evaluator.compute_score(sum);
            if score > best_score {
                best_score = score;
                best_bin = bin;
            }
        }
        let mut bins = BinSet::default();
        bins.insert(best_bin as u8);
        (best_bin > 0).then(|| evaluator.create_subset_split(feature, bins, self.sums[best_bin], evaluator.penalty))
    }

    fn sort_categories(&mut self, units: NodeUnits) {
        let min_hessian = (((SMOOTHING - 0.5) * units.row_hessian) as i32).max(1);
        self.sort_keys.clear();
        for (bin, sum) in self.sums.iter().enumerate().skip(1).filter(|(_, sum)| sum.hessian() >= min_hessian) {
            let step = sum.gradient() as f32 / (sum.hessian() as f32 + SMOOTHING * units.unit_hessian);
            let bits = step.to_bits() as i32;
            let sortable_bits = bits ^ (bits >> 31 & i32::MAX);
            self.sort_keys.push(sortable_bits & !0xff | bin as i32);
        }
        self.sort_keys.sort_unstable();
    }

    /// The best subset of up to half of the sorted categories, from either end.
    fn find_best_prefix(
        &self,
        feature: usize,
        evaluator: &GainEvaluator,
        units: NodeUnits,
        min_group_hessian: i32,
    ) -> Option<Split> {
        let penalty = evaluator.penalty + EXTRA_PENALTY * units.unit_hessian;
        let subset_evaluator = GainEvaluator::new(evaluator.total, penalty, evaluator.min_hessian);
        let max_size = MAX_SUBSET_SIZE.min(self.sort_keys.len().div_ceil(2));
        let mut best = None;
        let mut best_score = 0.0;
        for is_descending in [false, true] {
            let mut bins = BinSet::default();
            let mut sum = GradientSum::default();
            let mut evaluated_hessian = 0;
            for index in 0..max_size {
                let bin = self.sort_keys[if is_descending { self.sort_keys.len() - 1 - index } else { index }] as u8;
                bins.insert(bin);
                sum += self.sums[usize::from(bin)];
                if (evaluator.total - sum).hessian() < min_group_hessian {
                    break;
                }
                if sum.hessian() - evaluated_hessian >= min_group_hessian {
                    evaluated_hessian = sum.hessian();
                    let score = subset_evaluator.compute_score(sum);
                    if score > best_score {
                        best_score = score;
                        best = Some((bins, sum));
                    }
                }
            }
        }
        best.map(|(bins, sum)| subset_evaluator.create_subset_split(feature, bins, sum, evaluator.penalty))
    }
}
