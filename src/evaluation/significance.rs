//! Compares learners with a paired test: against a reference, with Holm's adjustment, and against the best.

use super::comparison::{LearnerComparison, MetricComparison, Significance, Standing};
use super::learner_result::LearnerResult;
use super::paired_tester::PairedTester;
use super::protocol::ScoringProtocol;
use super::sample_size::{TestRowCounts, compute_sample_size};
use super::single_test_set::SingleTestSetResults;
use crate::metrics::metric::Metric;
use crate::stats::holm::adjust_holm;
use crate::stats::inference::{ALPHA, ConfidenceInterval, PairedTestResult};
use crate::stats::ranks::subtract_with_tolerance;
use crate::stats::rope::RopeProbabilities;
use crate::store::records::dataset_entry::DatasetEntry;

/// Each learner's estimate of one metric, and the test that compares them.
pub(super) struct MetricEstimates<'a> {
    pub metric: Metric,
    /// The number of scored classes, which determines the metric's range.
    pub class_count: usize,
    pub estimates: Vec<Option<f64>>,
    pub tester: Option<PairedTester<'a>>,
    pub rope: Option<f64>,
    /// Whether the test has small-sample corrections.
    pub has_variance_bound: bool,
}

impl MetricEstimates<'_> {
    /// The confidence interval of `learner`, if it has an estimate and there is a test.
    pub(super) fn compute_interval(&self, learner: usize) -> Option<ConfidenceInterval> {
        let (min, max) = self.metric.get_range(self.class_count).into_inner();
        self.estimates[learner]?;
        Some(self.tester.as_ref()?.compute_interval(learner)?.clip_to(min, max))
    }

    fn create_significance(&self, test: PairedTestResult, p_adjusted: f64) -> Significance {
        let (min, max) = self.metric.get_range(self.class_count).into_inner();
        let interval = test.interval.clip_to(min - max, max - min);
        let rope = self
            .rope
            .map(|rope| RopeProbabilities::from_posterior(test.posterior, rope, self.metric.higher_is_better()));
        let is_within_rope = self.rope.is_some_and(|rope| -rope <= interval.low && interval.high <= rope);
        let is_equivalent =
            rope.is_some_and(RopeProbabilities::is_equivalent) && (is_within_rope || !self.has_variance_bound);
        Significance { interval, p: test.p, p_adjusted, rope, is_equivalent }
    }

    /// Compares each other learner with `reference`. Their p-values form one family for Holm's adjustment.
    pub(super) fn compare_against(&self, reference: usize) -> Vec<Option<LearnerComparison>> {
        let mut comparisons = vec![None; self.estimates.len()];
        let Some(reference_estimate) = self.estimates[reference] else { return comparisons };
        let (learners, estimates): (Vec<usize>, Vec<f64>) = (0..self.estimates.len())
            .filter(|&learner| learner != reference)
            .filter_map(|learner| Some((learner, self.estimates[learner]?)))
            .unzip();
        let tests: Option<Vec<PairedTestResult>> = self
            .tester
            .as_ref()
            .and_then(|tester| learners.iter().map(|&learner| tester.test_pair(learner, reference)).collect());
        let adjusted_p_values = adjust_holm(&tests.iter().flatten().map(|test| test.p).collect::<Vec<_>>());
        for (index, learner) in learners.into_iter().enumerate() {
            let test = tests.as_ref().map(|tests| tests[index]);
            let estimate_difference = subtract_with_tolerance(estimates[index], reference_estimate);
            let difference = test.map_or(estimate_difference, |test| test.difference);
            comparisons[learner] = Some(LearnerComparison {
                difference,
                is_improvement: self.metric.to_higher_is_better(difference) > 0.0,
                is_contradicted: difference * estimate_difference < 0.0,
                significance: test.map(|test| self.create_significance(test, adjusted_p_values[index])),
            });
        }
        comparisons
    }

    fn compute_standings(&self) -> Vec<Standing> {
        let learner_count = self.estimates.len();
        let get_score = |learner: usize| self.estimates[learner].map(|value| self.metric.to_higher_is_better(value));
        let best_score = (0..learner_count).filter_map(get_score).fold(f64::NEG_INFINITY, f64::max);
        let is_best =
            |learner: usize| get_score(learner).is_some_and(|score| subtract_with_tolerance(score, best_score) == 0.0);
        let Some(best) = (0..learner_count).find(|&learner| is_best(learner)).filter(|_| learner_count > 1) else {
            return vec![Standing::Unranked; learner_count];
        };
        let to_standing = |(learner, comparison)| match comparison {
            _ if is_best(learner) => Standing::Best,
            None => Standing::Unranked,
            Some(LearnerComparison { significance: None, .. }) => Standing::Untested,
            Some(LearnerComparison { significance: Some(test), is_improvement: false, .. })
                if test.p_adjusted < ALPHA =>
            {
                Standing::Worse
            }
            Some(_) => Standing::NotSignificantlyWorse,
        };
        self.compare_against(best).into_iter().enumerate().map(to_standing).collect()
    }
}

/// Compares the learners by the metric at `metric_index`, and sets its confidence intervals in `results`.
pub(super) fn compare_learners(
    dataset: &DatasetEntry,
    protocol: &ScoringProtocol,
    metric_index: usize,
    baseline: usize,
    results: &mut [LearnerResult],
    row_results: &[SingleTestSetResults],
) -> MetricComparison {
    let metric = protocol.metrics[metric_index];
    let sample_size = compute_sample_size(&TestRowCounts::from_dataset(dataset), protocol.positive, metric);
    let tester = PairedTester::select_test(dataset, protocol, metric_index, results, row_results, sample_size);
    let test = tester.as_ref().map(PairedTester::get_kind).map_err(|&reason| reason);
    let has_variance_bound = tester.as_ref().is_ok_and(|tester| tester.has_variance_bound(sample_size));
    let estimates = MetricEstimates {
        metric,
        class_count: protocol.scored_class_count,
        estimates: results.iter().map(|result| result.estimates[metric_index].estimate).collect(),
        tester: tester.ok(),
        rope: protocol.rope,
        has_variance_bound,
    };
    for (learner, result) in results.iter_mut().enumerate() {
        result.estimates[metric_index].interval = estimates.compute_interval(learner);
    }
    MetricComparison {
        test,
        has_variance_bound,
        standings: estimates.compute_standings(),
        against_baseline: estimates.compare_against(baseline),
    }
}
