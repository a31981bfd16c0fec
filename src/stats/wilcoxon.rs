//! The Wilcoxon signed-rank test (1945). As in Demšar (2006), the ranks of zero differences are split evenly between
//! the two sums.

use super::distribution::compute_normal_p_value;
use super::inference::compute_test_statistic;
use super::ranks::{Ranks, subtract_with_tolerance};

/// Up to this many pairs the p-value is exact, even with ties. With more, it is the normal approximation.
const MAX_EXACT_PAIRS: usize = 50;

/// The signed-rank test of one learner's scores minus another's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct WilcoxonTest {
    /// R+: the sum of the ranks of the positive differences.
    pub r_plus: f64,
    /// R-: the sum of the ranks of the negative differences.
    pub r_minus: f64,
    /// The p-value, not adjusted for multiple comparisons.
    pub p: f64,
}

impl WilcoxonTest {
    /// Tests `first` minus `second`, which are paired by index.
    pub(crate) fn from_samples(first: &[f64], second: &[f64]) -> Self {
        let differences: Vec<f64> = first.iter().zip(second).map(|(&a, &b)| subtract_with_tolerance(a, b)).collect();
        let absolute_differences: Vec<f64> = differences.iter().map(|difference| difference.abs()).collect();
        let get_magnitude =
            |index: usize| if differences[index] == 0.0 { 0.0 } else { first[index].abs().max(second[index].abs()) };
        let Ranks { ranks, tie_term } = Ranks::from_values(&absolute_differences, get_magnitude);
        let filter_ranks = |predicate: fn(f64) -> bool| {
            ranks.iter().zip(&differences).filter(move |&(_, &difference)| predicate(difference)).map(|(&rank, _)| rank)
        };
        let positive_sum: f64 = filter_ranks(|difference| difference > 0.0).sum();
        let negative_sum: f64 = filter_ranks(|difference| difference < 0.0).sum();
        let zero_sum: f64 = filter_ranks(|difference| difference == 0.0).sum();
        let p = if ranks.len() <= MAX_EXACT_PAIRS {
            compute_exact_p_value(filter_ranks(|difference| difference != 0.0), positive_sum.min(negative_sum))
        } else {
            let count = ranks.len() as f64;
            let variance = (count * (count + 1.0) * (2.0 * count + 1.0) - tie_term / 2.0) / 24.0;
            compute_normal_p_value(compute_test_statistic((positive_sum - negative_sum) / 2.0, variance.sqrt()))
        };
        // An empty sum is -0.0, and adding 0.0 converts it to 0.0.
        Self { r_plus: positive_sum + zero_sum / 2.0 + 0.0, r_minus: negative_sum + zero_sum / 2.0 + 0.0, p }
    }
}

/// Twice the fraction of all sign assignments to `ranks` whose negative ranks sum to at most `statistic`. The
/// assignments are counted by dynamic programming over subset sums.
fn compute_exact_p_value(ranks: impl Iterator<Item = f64>, statistic: f64) -> f64 {
    // Ranks are multiples of one half, so a doubled rank sum is an integer index.
    let mut subset_counts = vec![0_u64; (2.0 * statistic) as usize + 1];
    subset_counts[0] = 1;
    let mut assignment_count = 1.0;
    for doubled_rank in ranks.map(|rank| (2.0 * rank) as usize) {
        for sum in (doubled_rank..subset_counts.len()).rev() {
            subset_counts[sum] += subset_counts[sum - doubled_rank];
        }
        assignment_count *= 2.0;
    }
    (2.0 * subset_counts.iter().sum::<u64>() as f64 / assignment_count).min(1.0)
}
