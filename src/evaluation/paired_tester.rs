//! Selects the paired test that is valid for a resampling design, and gives its intervals and results.

use super::comparison::{NoTestReason, TestKind};
use super::learner_result::LearnerResult;
use super::metric_estimate::MetricEstimate;
use super::protocol::ScoringProtocol;
use super::single_test_set::{SingleTestSetResults, TestSetDesign};
use crate::metrics::metric::Metric;
use crate::resample::method::{ResamplingMethod, TimeOrder};
use crate::stats::corrected_t_test::CorrectedTTest;
use crate::stats::inference::{ConfidenceInterval, PairedTestResult};
use crate::stats::sample_size::SampleSize;
use crate::stats::single_test_set::{DeLongComponents, compute_wilson_interval, run_mcnemar_test};
use crate::stats::test_set_bootstrap::estimate::BootstrapEstimate;
use crate::store::records::dataset_entry::DatasetEntry;

/// A valid paired test, with its input from each learner.
pub(super) enum PairedTester<'a> {
    CorrectedT {
        kind: TestKind,
        test: CorrectedTTest,
        fold_values: Vec<Vec<f64>>,
    },
    DeLong {
        components: Vec<Option<&'a DeLongComponents>>,
        sample_size: Option<SampleSize>,
        design_effect: f64,
    },
    McNemar {
        /// Whether each row counts towards the metric: a correct row for accuracy, an incorrect one for error.
        outcomes: Vec<Vec<bool>>,
        design_effect: f64,
    },
    Bootstrap(Vec<Option<&'a BootstrapEstimate>>),
}

/// The input of a test from each of `learners`; `None` if one that has results lacks it.
fn collect_inputs<'a, T>(
    learners: &[Option<&'a SingleTestSetResults>],
    get_input: impl Fn(&'a SingleTestSetResults) -> Option<T>,
) -> Option<Vec<Option<T>>> {
    learners.iter().map(|&rows| rows.map_or(Some(None), |rows| get_input(rows).map(Some))).collect()
}

/// The design effect of duplicate rows in a single test set: the maximum over classes of rows / effective rows.
fn compute_design_effect(dataset: &DatasetEntry, results: &[LearnerResult]) -> f64 {
    let Some(result) = results.iter().find(|result| !result.has_failed_folds()) else { return 1.0 };
    let counts = result.confusion.label_counts().iter_classes().zip(&dataset.effective_class_counts);
    counts.map(|(class, effective_count)| class.support / effective_count).fold(1.0, f64::max)
}

impl<'a> PairedTester<'a> {
    pub(super) fn select_test(
        dataset: &DatasetEntry,
        protocol: &ScoringProtocol,
        metric_index: usize,
        results: &[LearnerResult],
        row_results: &'a [SingleTestSetResults],
        sample_size: Option<SampleSize>,
    ) -> Result<Self, NoTestReason> {
        let design = dataset.design;
        let metric = protocol.metrics[metric_index];
        let iter_estimates = || results.iter().map(|result| &result.estimates[metric_index]);
        match design.method {
            ResamplingMethod::Loo => Err(NoTestReason::LeaveOneOut),
            ResamplingMethod::Bootstrap { .. } => Err(NoTestReason::Bootstrap),
            _ if design.splits > 1 && design.with_replacement => Err(NoTestReason::Bootstrap),
            _ if design.time_order.is_some_and(|order| order == TimeOrder::Unordered || design.splits == 1) => {
                Err(NoTestReason::SerialDependence)
            }
            _ if design.splits > 1 => {
                // The true labels determine which folds are defined, except for NPV.
                let mut defined_estimates = iter_estimates().filter(|score| score.estimate.is_some());
                let first_defined = defined_estimates.next();
                let find_defined_folds =
                    |score: &MetricEstimate| score.folds.values.iter().map(Option::is_some).collect::<Vec<_>>();
                let defined_folds = first_defined.map(find_defined_folds).unwrap_or_default();
                if defined_estimates.any(|score| find_defined_folds(score) != defined_folds) {
                    return Err(NoTestReason::UnpairedFolds);
                }
                let fold_count = first_defined.map_or(design.splits, |score| score.folds.defined_count);
                let (kind, test) = match design.time_order {
                    Some(_) => (TestKind::DieboldMariano, CorrectedTTest::for_periods(fold_count)),
                    None => (TestKind::CorrectedT, CorrectedTTest::new(fold_count, design.test_over_train)),
                };
                let test = test.ok_or(NoTestReason::TooFewFolds)?;
                let list_defined = |score: &MetricEstimate| score.folds.values.iter().flatten().copied().collect();
                let fold_values = iter_estimates().map(list_defined).collect();
                Ok(Self::CorrectedT { kind, test: test.with_sample_size(sample_size), fold_values })
            }
            _ => {
                let learners: Vec<_> =
                    iter_estimates().zip(row_results).map(|(score, rows)| score.estimate.map(|_| rows)).collect();
                let design = TestSetDesign::from_dataset(dataset, protocol.positive);
                Self::for_single_test_set(
                    design,
                    metric,
                    &learners,
                    sample_size,
                    compute_design_effect(dataset, results),
                )
            }
        }
    }

    /// The test of `metric` on a single test set. `learners` has the results of those that have an estimate.
    pub(super) fn for_single_test_set(
        design: TestSetDesign,
        metric: Metric,
        learners: &[Option<&'a SingleTestSetResults>],
        sample_size: Option<SampleSize>,
        design_effect: f64,
    ) -> Result<Self, NoTestReason> {
        match design.select_test(metric)? {
            TestKind::McNemar => {
                let list_outcomes = |rows: &Option<&SingleTestSetResults>| {
                    let is_correct = rows.iter().flat_map(|rows| &rows.is_correct);
                    is_correct.map(|is_correct| is_correct ^ (metric == Metric::Error)).collect()
                };
                Ok(Self::McNemar { outcomes: learners.iter().map(list_outcomes).collect(), design_effect })
            }
            TestKind::DeLong => {
                let components = collect_inputs(learners, |rows| rows.delong_components.as_ref());
                Ok(Self::DeLong { components: components.ok_or(NoTestReason::TooFewRows)?, sample_size, design_effect })
            }
            _ => collect_inputs(learners, |rows| rows.find_bootstrap_estimate(metric))
                .map(Self::Bootstrap)
                .ok_or(NoTestReason::TooFewUnits { has_groups: design.has_group_column }),
        }
    }

    pub(super) fn get_kind(&self) -> TestKind {
        match self {
            Self::CorrectedT { kind, .. } => *kind,
            Self::DeLong { .. } => TestKind::DeLong,
            Self::McNemar { .. } => TestKind::McNemar,
            Self::Bootstrap(_) => TestKind::Bootstrap,
        }
    }

    /// Whether the standard errors have a lower bound, because the sample is small or imbalanced.
    pub(super) fn has_variance_bound(&self, sample_size: Option<SampleSize>) -> bool {
        matches!(self, Self::CorrectedT { .. } | Self::DeLong { .. }) && sample_size.is_some_and(|size| size.is_small)
    }

    /// The confidence interval of `learner`, which must have an estimate.
    pub(super) fn compute_interval(&self, learner: usize) -> Option<ConfidenceInterval> {
        Some(match self {
            Self::CorrectedT { test, fold_values, .. } => test.compute_interval(&fold_values[learner]),
            Self::DeLong { components, sample_size, design_effect } => {
                components[learner]?.compute_interval(*sample_size, *design_effect)
            }
            Self::McNemar { outcomes, design_effect } => compute_wilson_interval(&outcomes[learner], *design_effect),
            Self::Bootstrap(estimates) => estimates[learner]?.compute_interval(),
        })
    }

    /// Tests `learner` minus `reference`. Both must have an estimate.
    pub(super) fn test_pair(&self, learner: usize, reference: usize) -> Option<PairedTestResult> {
        Some(match self {
            Self::CorrectedT { test, fold_values, .. } => {
                test.test_difference(&fold_values[learner], &fold_values[reference])
            }
            Self::DeLong { components, sample_size, design_effect } => {
                components[learner]?.test_difference(components[reference]?, *sample_size, *design_effect)
            }
            Self::McNemar { outcomes, design_effect } => {
                run_mcnemar_test(&outcomes[learner], &outcomes[reference], *design_effect)
            }
            Self::Bootstrap(estimates) => estimates[learner]?.test_difference(estimates[reference]?),
        })
    }
}
