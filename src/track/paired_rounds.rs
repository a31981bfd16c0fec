//! The significance tests of the speed gate, on the log ratios of two builds' paired rounds.

use super::timings::{Round, compute_log_ratios};
use crate::metrics::mean::compute_mean;
use crate::numeric::median::compute_median;
use crate::stats::corrected_t_test::CorrectedTTest;
use crate::stats::inference::ALPHA;
use serde::Serialize;

/// The fewest rounds after which a conclusive result ends the measurement early.
const MIN_ROUND_COUNT: usize = 6;

/// A smaller slowdown per fit can result from code layout alone, and is negligible in a study.
const MIN_SLOWDOWN_SECONDS: f64 = 10e-6;

/// What the gate concludes about one learner on one data set.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    /// The slowdown, if any, is within the threshold.
    Passes,
    /// It is slower significantly and beyond the threshold.
    Slower,
    /// A fit fails in this build only.
    NewlyFails,
    /// This build fits it, and the other rejects its settings or fails to fit it.
    NotCompared,
    /// The rounds are too noisy, the other build crashed, or neither build gives a time.
    Undecided,
}

/// The sorted log ratios, winsorized by 10% at each end to limit the influence of outlying rounds.
///
/// The mean of winsorized values varies more than their spread suggests, so the deviations from it are scaled to
/// give the standard error of Tukey and McLaughlin (1963).
fn winsorize_log_ratios(new: &[Round], old: &[Round]) -> Vec<f64> {
    let mut log_ratios = compute_log_ratios(new, old);
    log_ratios.sort_by(f64::total_cmp);
    let tail_count = log_ratios.len().div_ceil(10) * usize::from(log_ratios.len() >= MIN_ROUND_COUNT);
    let inner = &log_ratios[tail_count..log_ratios.len() - tail_count];
    let winsorized = log_ratios.iter().map(|value| value.clamp(inner[0], inner[inner.len() - 1]));
    let center = compute_mean(winsorized.clone()).unwrap_or_default();
    let scale = log_ratios.len() as f64 / inner.len() as f64;
    winsorized.map(|value| center + scale * (value - center)).collect()
}

/// The mean of `log_ratios` minus `bound`, if it differs from 0 at the two-sided `level`.
fn find_significant_excess(log_ratios: &[f64], bound: f64, level: f64) -> Option<f64> {
    let test = CorrectedTTest::new(log_ratios.len(), 0.0)?.test_difference(log_ratios, &vec![bound; log_ratios.len()]);
    (test.p < level).then_some(test.difference)
}

/// The paired rounds of one learner on one data set.
pub(super) struct PairedRounds {
    log_ratios: Vec<f64>,
    /// The log ratio that is accepted. It depends on the other build's time alone.
    bound: f64,
}

impl PairedRounds {
    pub(super) fn new(new: &[Round], old: &[Round], threshold: f64) -> Option<Self> {
        let old_seconds = compute_median(old.iter().map(Round::total_seconds))?;
        let bound = threshold.max(MIN_SLOWDOWN_SECONDS / old_seconds).ln_1p();
        Some(Self { log_ratios: winsorize_log_ratios(new, old), bound })
    }

    /// Whether the mean is so far from the bound that further rounds would not change the verdict.
    pub(super) fn is_conclusive(&self, level: f64) -> bool {
        self.log_ratios.len() >= MIN_ROUND_COUNT
            && find_significant_excess(&self.log_ratios, self.bound, level / 5.0).is_some()
    }

    /// The verdict of one-sided tests, of which that for a slowdown is at `level`.
    pub(super) fn decide_verdict(&self, level: f64) -> Verdict {
        let Self { log_ratios, bound } = self;
        let estimate = compute_mean(log_ratios.iter().copied()).unwrap_or_default();
        // Whether a slowdown of exactly the bound would have been significant, at this variance.
        let has_power = find_significant_excess(log_ratios, estimate - bound, 2.0 * level).is_some();
        let is_below_bound =
            find_significant_excess(log_ratios, *bound, 2.0 * ALPHA).is_some_and(|excess| excess < 0.0);
        if find_significant_excess(log_ratios, 0.0, 2.0 * level).is_some_and(|excess| excess > *bound) {
            Verdict::Slower
        } else if is_below_bound || (has_power && estimate <= *bound) {
            Verdict::Passes
        } else {
            Verdict::Undecided
        }
    }
}
