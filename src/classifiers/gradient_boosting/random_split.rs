//! One random candidate split for each feature, as in extremely randomised trees (Geurts, Ernst and Wehenkel, 2006).

use super::gradient_sum::GradientSum;
use super::histogram::FeatureSums;
use super::split::{BinSet, GainEvaluator};
use crate::random::Rng;

/// The Hessian that is added to each category's when categories are ordered, in mean row weights.
const ORDER_SMOOTHING: f32 = 5.0;

/// The minimum Hessian of an ordered category, in the same units. Rarer ones would be ordered by noise.
const MIN_ORDERED_HESSIAN: f32 = 3.0;

/// A uniformly random bin among those after which a split leaves `min_hessian` on both sides.
#[inline]
pub(super) fn draw_threshold(sums: FeatureSums, evaluator: &GainEvaluator, rng: &mut Rng) -> Option<usize> {
    let first_bin = sums.count_bins_below(evaluator.min_hessian);
    let max_low_hessian = evaluator.total.hessian() - evaluator.min_hessian;
    let end_bin = sums.count_bins_below(max_low_hessian + 1);
    (first_bin < end_bin).then(|| first_bin + rng.next_below(end_bin - first_bin))
}

/// The frequent categories of a feature, in the order of their Newton steps from the initial scores.
///
/// The order is that of each category's mean target over all of a booster's rows. It is fixed for all trees, since an
/// order from the rows of one node mostly fits their noise.
pub(super) struct CategoryOrder {
    bins: Vec<u8>,
}

impl CategoryOrder {
    /// The order in the first tree's root, in which a Hessian of 1 is the integer `unit_hessian`.
    pub(super) fn new(root_sums: FeatureSums, unit_hessian: f32) -> Self {
        let get_hessian = |bin: u8| root_sums.get_bin_sum(bin.into()).hessian() as f32;
        let is_frequent = |&bin: &u8| bin <= 2 || get_hessian(bin) >= MIN_ORDERED_HESSIAN * unit_hessian;
        let mut bins: Vec<u8> = (1..root_sums.count_bins()).map(|bin| bin as u8).filter(is_frequent).collect();
        let compute_step = |bin: u8| {
            root_sums.get_bin_sum(bin.into()).gradient() as f32 / (get_hessian(bin) + ORDER_SMOOTHING * unit_hessian)
        };
        bins.sort_by(|&left, &right| compute_step(left).total_cmp(&compute_step(right)));
        Self { bins }
    }

    /// A random subset and its sum: with equal probability one category, or the shorter side of a cut of the order.
    #[inline]
    pub(super) fn draw_subset(&self, sums: FeatureSums, rng: &mut Rng) -> (BinSet, GradientSum) {
        let single_bin;
        let bins = if rng.next_below(2) == 0 {
            // The bins are sorted by frequency, so a limit from 8 to 256 favours the frequent categories.
            let limit = (8 << rng.next_below(6)).min(sums.count_bins() - 1);
            single_bin = [1 + rng.next_below(limit) as u8];
            &single_bin[..]
        } else {
            let (first, second) = self.bins.split_at(1 + rng.next_below(self.bins.len() - 1));
            if first.len() < second.len() { first } else { second }
        };
        let mut subset = BinSet::default();
        let mut sum = GradientSum::default();
        for &bin in bins {
            subset.insert(bin);
            sum += sums.get_bin_sum(bin.into());
        }
        (subset, sum)
    }
}
