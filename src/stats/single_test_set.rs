//! Confidence intervals and paired tests on a single test set.
//!
//! A `design_effect` is the factor by which duplicate rows inflate a variance, and is 1 for independent rows. Counts
//! are divided by it, as in the correction of Rao and Scott (1992).

use super::corrected_t_test::compute_standard_deviation;
use super::distribution::{
    NORMAL_CRITICAL_VALUE, compute_binomial_cdf, compute_normal_p_value, compute_t_critical_value, compute_t_p_value,
};
use super::inference::{ConfidenceInterval, PairedTestResult, PointEstimate, Posterior, compute_test_statistic};
use super::sample_size::{SampleSize, compute_wilson_bounds};
use crate::metrics::mean::compute_mean;
use crate::metrics::threshold_curve::to_descending_key;

/// With fewer rows of a class, DeLong's statistic is compared with Student's t instead of the normal distribution.
const MIN_ROWS_FOR_NORMAL: f64 = 25.0;

/// The Wilson score interval for the fraction of `outcomes` that are `true`.
pub(crate) fn compute_wilson_interval(outcomes: &[bool], design_effect: f64) -> ConfidenceInterval {
    let trials = outcomes.len() as f64;
    let successes = outcomes.iter().filter(|&&outcome| outcome).count() as f64;
    let ConfidenceInterval { low, high } = compute_wilson_bounds(successes / design_effect, trials / design_effect);
    // Rounding must not put a fraction of 0 or 1 outside its interval.
    ConfidenceInterval { low: low.min(successes / trials), high: high.max(successes / trials) }
}

/// McNemar's exact test (1947) of the fraction of `true` in `first` minus that in `second`, which are paired by row,
/// with the confidence interval of Agresti and Min (2005).
pub(crate) fn run_mcnemar_test(first: &[bool], second: &[bool], design_effect: f64) -> PairedTestResult {
    let count_discordant = |true_in: &[bool], false_in: &[bool]| {
        true_in.iter().zip(false_in).filter(|&(&a, &b)| a && !b).count() as f64 / design_effect
    };
    let only_first = count_discordant(first, second);
    let only_second = count_discordant(second, first);
    let discordant_count = only_first + only_second;
    let p = match only_first == only_second {
        true => 1.0,
        false => (2.0 * compute_binomial_cdf(only_first.min(only_second), discordant_count)).min(1.0),
    };
    let row_count = first.len() as f64 / design_effect;
    let net_count = only_first - only_second;
    // Agresti and Min add one half to each cell of the 2 × 2 table.
    let adjusted_count = row_count + 2.0;
    let standard_error = (discordant_count + 1.0 - net_count * net_count / adjusted_count).sqrt() / adjusted_count;
    let location = net_count / adjusted_count;
    PairedTestResult {
        difference: net_count / row_count,
        interval: ConfidenceInterval::from_half_width(location, NORMAL_CRITICAL_VALUE * standard_error),
        p,
        posterior: Posterior { location, scale: standard_error, degrees_of_freedom: None },
    }
}

/// A score as a key of [`to_descending_key`], with its index before sorting.
struct IndexedKey {
    key: i64,
    index: usize,
}

fn sort_descending(scores: &[f64]) -> Vec<IndexedKey> {
    let indexed_scores = scores.iter().enumerate();
    let mut keys: Vec<_> =
        indexed_scores.map(|(index, &score)| IndexedKey { key: to_descending_key(score), index }).collect();
    keys.sort_unstable_by_key(|item| item.key);
    keys
}

/// For each of the sorted `rows` in its original order, a fraction of the sorted `others`. `select_count` receives the
/// number of those with a higher score, where a tie counts one half, and the number of all.
fn compute_placements(rows: &[IndexedKey], others: &[IndexedKey], select_count: fn(f64, f64) -> f64) -> Vec<f64> {
    let total = others.len() as f64;
    let mut placements = vec![0.0; rows.len()];
    let mut higher_count = 0;
    for tie in rows.chunk_by(|a, b| a.key == b.key) {
        higher_count += others[higher_count..].iter().take_while(|other| other.key < tie[0].key).count();
        let tied_count = others[higher_count..].iter().take_while(|other| other.key == tie[0].key).count();
        let placement = select_count(higher_count as f64 + tied_count as f64 / 2.0, total) / total;
        for row in tie {
            placements[row.index] = placement;
        }
    }
    placements
}

/// The structural components of an AUC: each row's AUC against all rows of the other class. DeLong, DeLong and
/// Clarke-Pearson (1988) estimate from them the variance of an AUC and of a difference of two.
#[derive(Clone, Debug)]
pub(crate) struct DeLongComponents {
    positives: Vec<f64>,
    negatives: Vec<f64>,
}

impl DeLongComponents {
    /// `None` unless there are at least two positive and two negative rows.
    pub(crate) fn from_scores(positive_scores: &[f64], negative_scores: &[f64]) -> Option<Self> {
        (positive_scores.len() > 1 && negative_scores.len() > 1).then(|| {
            let [positives, negatives] = [positive_scores, negative_scores].map(sort_descending);
            Self {
                positives: compute_placements(&positives, &negatives, |above, total| total - above),
                negatives: compute_placements(&negatives, &positives, |above, _| above),
            }
        })
    }

    fn estimate_auc(&self, design_effect: f64) -> PointEstimate {
        let compute_variance_of_mean =
            |values: &[f64]| compute_standard_deviation(values).map_or(0.0, |sd| sd * sd / values.len() as f64);
        let variance = compute_variance_of_mean(&self.positives) + compute_variance_of_mean(&self.negatives);
        PointEstimate {
            value: compute_mean(self.positives.iter().copied()).unwrap_or_default(),
            standard_error: (design_effect * variance).sqrt(),
        }
    }

    /// The degrees of freedom of the variance; `None` if they suffice for the normal approximation.
    fn count_degrees_of_freedom(&self, design_effect: f64) -> Option<f64> {
        let minority_count = self.positives.len().min(self.negatives.len()) as f64 / design_effect;
        (minority_count < MIN_ROWS_FOR_NORMAL).then(|| (minority_count - 1.0).max(1.0))
    }

    /// DeLong's confidence interval for the AUC, not clipped. With few rows or zero variance, it is widened to include
    /// the Wilson interval.
    pub(crate) fn compute_interval(&self, sample_size: Option<SampleSize>, design_effect: f64) -> ConfidenceInterval {
        let PointEstimate { value: auc, standard_error } = self.estimate_auc(design_effect);
        let interval = ConfidenceInterval::from_half_width(auc, NORMAL_CRITICAL_VALUE * standard_error);
        let is_small = self.count_degrees_of_freedom(design_effect).is_some();
        match sample_size.map(|size| SampleSize { is_small, ..size }) {
            Some(size) if size.applies_to(standard_error) => size.widen_interval(interval, auc),
            _ => interval,
        }
    }

    /// DeLong's test of this AUC minus that of `other` on the same rows. In a small sample, the difference must be
    /// significant with both the estimated standard error and its lower bound.
    pub(crate) fn test_difference(
        &self,
        other: &Self,
        sample_size: Option<SampleSize>,
        design_effect: f64,
    ) -> PairedTestResult {
        let subtract = |first: &[f64], second: &[f64]| first.iter().zip(second).map(|(a, b)| a - b).collect();
        let differences = Self {
            positives: subtract(&self.positives, &other.positives),
            negatives: subtract(&self.negatives, &other.negatives),
        };
        let PointEstimate { value: difference, standard_error } = differences.estimate_auc(design_effect);
        let run_test = |standard_error: f64, degrees_of_freedom: Option<f64>| {
            let statistic = compute_test_statistic(difference, standard_error);
            let critical_value = degrees_of_freedom.map_or(NORMAL_CRITICAL_VALUE, compute_t_critical_value);
            PairedTestResult {
                difference,
                interval: ConfidenceInterval::from_half_width(difference, standard_error * critical_value),
                p: match degrees_of_freedom {
                    Some(degrees_of_freedom) => compute_t_p_value(statistic, degrees_of_freedom),
                    None => compute_normal_p_value(statistic),
                },
                posterior: Posterior { location: difference, scale: standard_error, degrees_of_freedom },
            }
        };
        let Some(size) = sample_size.filter(|size| size.applies_to(standard_error)) else {
            return run_test(standard_error, None);
        };
        let with_estimate = run_test(standard_error, self.count_degrees_of_freedom(design_effect));
        let row_count = (self.positives.len() + self.negatives.len()) as f64 / design_effect;
        let with_bound = run_test(size.min_standard_error, Some((row_count - 2.0).max(1.0)));
        PairedTestResult {
            difference,
            interval: with_estimate.interval.extend_to_include(with_bound.interval),
            p: with_estimate.p.max(with_bound.p).max(f64::MIN_POSITIVE),
            posterior: Posterior { scale: standard_error.max(size.min_standard_error), ..with_estimate.posterior },
        }
    }
}
