//! Confidence intervals and paired tests for the learners of a predictions file, with the methods of a study.

use super::comparison::{LearnerComparison, NoTestReason, TestKind};
use super::paired_tester::PairedTester;
use super::prediction_scores::PredictionScores;
use super::sample_size::{TestRowCounts, compute_sample_size};
use super::significance::MetricEstimates;
use crate::metrics::metric::Metric;
use crate::stats::inference::ConfidenceInterval;

/// The confidence interval of a score, with the test whose method gave it.
#[derive(Clone, Copy)]
pub(crate) struct ScoreInterval {
    pub method: TestKind,
    pub bounds: ConfidenceInterval,
}

/// The estimates of the metric at `metric_index` by those `learners` that have the rows of `reference`, and their test.
fn collect_estimates<'a>(
    learners: &'a [PredictionScores],
    reference: usize,
    metric_index: usize,
    rope: Option<f64>,
) -> Result<MetricEstimates<'a>, NoTestReason> {
    let metric = Metric::ALL[metric_index];
    let PredictionScores { classes, confusion, positive, test_set, .. } = &learners[reference];
    let design = test_set.as_ref().ok_or(NoTestReason::SeveralFolds)?.design;
    let get_estimate = |learner: &PredictionScores| {
        learner.metrics[metric_index].value.filter(|_| are_paired(learner, &learners[reference]))
    };
    let estimates: Vec<Option<f64>> = learners.iter().map(get_estimate).collect();
    let results = learners.iter().zip(&estimates).map(|(learner, estimate)| estimate.and(learner.test_set.as_ref()));
    let results: Vec<_> = results.map(|test_set| Some(&test_set?.results)).collect();
    // Only DeLong's test uses the sample size, and its rows are neither grouped nor weighted.
    let supports: Vec<f64> = confusion.label_counts().iter_classes().map(|class| class.support).collect();
    let row_counts = TestRowCounts { by_class: &supports, weighted_total: None, disjoint_fold_count: 1.0 };
    let sample_size = compute_sample_size(&row_counts, *positive, metric);
    let tester = PairedTester::for_single_test_set(design, metric, &results, sample_size, 1.0)?;
    let has_variance_bound = tester.has_variance_bound(sample_size);
    Ok(MetricEstimates {
        metric,
        class_count: classes.len(),
        estimates,
        tester: Some(tester),
        rope,
        has_variance_bound,
    })
}

/// Whether two learners predict the same single test set, row by row.
fn are_paired(first: &PredictionScores, second: &PredictionScores) -> bool {
    let test_sets = first.test_set.as_ref().zip(second.test_set.as_ref());
    test_sets.is_some_and(|(first, second)| first.rows.has_same_rows(second.rows))
}

/// For each of [`Metric::ALL`], the interval of `learner` or the reason that it has none; `None` without a score.
pub(crate) fn compute_intervals(learner: &PredictionScores) -> Vec<Option<Result<ScoreInterval, NoTestReason>>> {
    let compute_interval = |metric_index: usize| {
        learner.metrics[metric_index].value?;
        let estimates = match collect_estimates(std::slice::from_ref(learner), 0, metric_index, None) {
            Ok(estimates) => estimates,
            Err(reason) => return Some(Err(reason)),
        };
        Some(Ok(ScoreInterval {
            method: estimates.tester.as_ref()?.get_kind(),
            bounds: estimates.compute_interval(0)?,
        }))
    };
    (0..Metric::ALL.len()).map(compute_interval).collect()
}

/// The tests of the learners of a predictions file against one of them.
pub(crate) struct PredictionComparison {
    /// The index of the learner that the others are tested against.
    pub baseline: usize,
    /// The half-width of the region of practical equivalence, if the tests have posterior probabilities.
    pub rope: Option<f64>,
    /// The other learners that cannot be tested, because they do not predict the baseline's single test set.
    pub unpaired_learners: Vec<usize>,
    /// The comparisons by each metric that has a test.
    pub metrics: Vec<MetricTests>,
}

/// The tests by one metric.
pub(crate) struct MetricTests {
    pub metric: Metric,
    pub test: TestKind,
    /// Each learner relative to the baseline; `None` for the baseline, and for a learner that is not tested.
    pub comparisons: Vec<Option<LearnerComparison>>,
}

impl PredictionComparison {
    pub(crate) fn new(learners: &[PredictionScores], baseline: usize, rope: Option<f64>) -> Self {
        let test_metric = |(metric_index, metric): (usize, Metric)| {
            let estimates = collect_estimates(learners, baseline, metric_index, rope).ok()?;
            let test = estimates.tester.as_ref()?.get_kind();
            Some(MetricTests { metric, test, comparisons: estimates.compare_against(baseline) })
        };
        let is_unpaired =
            |&learner: &usize| learner != baseline && !are_paired(&learners[learner], &learners[baseline]);
        Self {
            baseline,
            rope,
            unpaired_learners: (0..learners.len()).filter(is_unpaired).collect(),
            metrics: Metric::ALL.into_iter().enumerate().filter_map(test_metric).collect(),
        }
    }
}
