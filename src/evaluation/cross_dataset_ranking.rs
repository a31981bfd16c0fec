//! Ranks the learners of a study across data sets by one metric.

use super::dataset_summary::DatasetSummary;
use super::metric_estimate::{Aggregation, UndefinedReason};
use crate::metrics::metric::Metric;
use crate::stats::rank_tests::RankTests;

/// With more learners, each is tested only against the baseline and the best, so that the cost is linear.
const MAX_PAIRED_LEARNERS: usize = 30;

/// The learners ranked across data sets by one metric.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CrossDatasetRanking {
    /// The learners that are ranked. The learner indices in `tests` refer to this list.
    pub learners: Vec<usize>,
    /// The data sets on which the metric is defined.
    pub datasets: Vec<usize>,
    /// The learners that are excluded because a fit failed on some data set.
    pub failed_learners: Vec<usize>,
    /// The learners that are excluded because they lack the scores that the metric requires.
    pub unscored_learners: Vec<usize>,
    /// The ranks and tests; `None` with fewer than two learners or two data sets.
    pub tests: Option<RankTests>,
}

impl CrossDatasetRanking {
    /// Ranks the estimates of `metric`, which is at `metric_index`.
    pub(super) fn new(
        summaries: &[DatasetSummary],
        learner_count: usize,
        baseline: usize,
        metric_index: usize,
        metric: Metric,
        rope: Option<f64>,
    ) -> Self {
        let get_score = |dataset: usize, learner: usize| &summaries[dataset].results[learner].estimates[metric_index];
        let has_failed = |&learner: &usize| {
            let failed = Aggregation::Undefined(UndefinedReason::Failed);
            (0..summaries.len()).any(|dataset| get_score(dataset, learner).aggregation == failed)
        };
        let (failed_learners, successful_learners): (Vec<usize>, Vec<usize>) = (0..learner_count).partition(has_failed);
        let has_estimate = |&dataset: &usize| {
            successful_learners.iter().any(|&learner| get_score(dataset, learner).estimate.is_some())
        };
        let datasets: Vec<usize> = (0..summaries.len()).filter(has_estimate).collect();

        let mut learners = Vec::new();
        let mut unscored_learners = Vec::new();
        let mut scores: Vec<Vec<f64>> = Vec::new();
        for learner in successful_learners {
            match datasets.iter().map(|&dataset| get_score(dataset, learner).estimate).collect() {
                Some(estimates) => {
                    learners.push(learner);
                    scores.push(estimates);
                }
                None => unscored_learners.push(learner),
            }
        }
        let baseline = learners.iter().position(|&learner| learner == baseline);
        let tests = match datasets.len() {
            0 | 1 => None,
            _ => RankTests::new(&scores, metric.higher_is_better(), baseline, MAX_PAIRED_LEARNERS)
                .map(|tests| tests.with_rope(&scores, metric.higher_is_better(), rope)),
        };
        Self { learners, datasets, failed_learners, unscored_learners, tests }
    }
}
