//! Selects the test for each metric on a single test set, and collects what it needs from a learner's predictions.

use super::comparison::{NoTestReason, TestKind};
use crate::metrics::metric::Metric;
use crate::metrics::predictions::RankingKeys;
use crate::metrics::scorer::{Scorer, Truth};
use crate::stats::single_test_set::DeLongComponents;
use crate::stats::test_set_bootstrap::estimate::BootstrapEstimate;
use crate::stats::test_set_bootstrap::replicates::bootstrap_metrics;
use crate::store::records::dataset_entry::DatasetEntry;

/// The properties of a single test set that determine its tests.
#[derive(Clone, Copy)]
pub(super) struct TestSetDesign {
    pub is_binary: bool,
    /// Whether a column defines groups. McNemar's and DeLong's tests correct for duplicate rows, but not for groups.
    pub has_group_column: bool,
    pub has_weights: bool,
    /// False for stored results that have no bootstrap.
    pub has_bootstrap: bool,
}

impl TestSetDesign {
    pub(super) fn from_dataset(dataset: &DatasetEntry, positive: Option<usize>) -> Self {
        Self {
            is_binary: positive.is_some(),
            has_group_column: dataset.design.grouped,
            has_weights: dataset.weight.is_some(),
            has_bootstrap: dataset.bootstrap_units.is_some(),
        }
    }

    pub(super) fn select_test(self, metric: Metric) -> Result<TestKind, NoTestReason> {
        let has_plain_rows = !self.has_group_column && !self.has_weights;
        match metric {
            Metric::Accuracy | Metric::F1Micro | Metric::Error if has_plain_rows => Ok(TestKind::McNemar),
            Metric::Auc | Metric::AucOvo if has_plain_rows && self.is_binary => Ok(TestKind::DeLong),
            _ if self.has_bootstrap => Ok(TestKind::Bootstrap),
            _ => Err(NoTestReason::EarlierFormat),
        }
    }
}

/// A learner's results on a single test set, which the tests pair between learners. It has only those that are needed.
#[derive(Default)]
pub(super) struct SingleTestSetResults {
    pub is_correct: Vec<bool>,
    pub delong_components: Option<DeLongComponents>,
    bootstrap_estimates: Vec<(Metric, BootstrapEstimate)>,
}

impl SingleTestSetResults {
    /// The input of the tests for `metrics`. `groups` has the group of each row of `scorer`.
    pub(super) fn new(scorer: &Scorer, groups: Option<&[u32]>, design: TestSetDesign, metrics: &[Metric]) -> Self {
        let select_metrics = |test: TestKind| -> Vec<Metric> {
            metrics.iter().copied().filter(|&metric| design.select_test(metric) == Ok(test)).collect()
        };
        let mut results = Self::default();
        if !select_metrics(TestKind::McNemar).is_empty() {
            let label_pairs = scorer.truth().labels.iter().zip(&scorer.predictions().labels);
            results.is_correct = label_pairs.map(|(actual, predicted)| actual == predicted).collect();
        }
        if !select_metrics(TestKind::DeLong).is_empty() {
            results.delong_components = compute_delong_components(scorer);
        }
        let resampled_metrics = select_metrics(TestKind::Bootstrap);
        let estimates = bootstrap_metrics(scorer, groups, &resampled_metrics).into_iter().zip(resampled_metrics);
        results.bootstrap_estimates = estimates.filter_map(|(estimate, metric)| Some((metric, estimate?))).collect();
        results
    }

    pub(super) fn find_bootstrap_estimate(&self, metric: Metric) -> Option<&BootstrapEstimate> {
        self.bootstrap_estimates.iter().find(|(other, _)| *other == metric).map(|(_, estimate)| estimate)
    }
}

fn compute_delong_components(scorer: &Scorer) -> Option<DeLongComponents> {
    let predictions = scorer.predictions();
    let Truth { labels, positive, .. } = scorer.truth();
    let positive = positive.filter(|_| !predictions.scores.is_empty())?;
    let keys = RankingKeys::new(predictions);
    let collect_scores = |is_positive: bool| -> Vec<f64> {
        let rows = (0..labels.len()).filter(|&row| (labels[row] as usize == positive) == is_positive);
        rows.map(|row| keys.get_key(predictions.get_row_scores(row), positive)).collect()
    };
    DeLongComponents::from_scores(&collect_scores(true), &collect_scores(false))
}
