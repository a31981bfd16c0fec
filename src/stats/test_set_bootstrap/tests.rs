use super::estimate::BootstrapEstimate;
use super::plan::{BootstrapPlan, LANE_COUNT, RESAMPLE_COUNT};
use super::replicates::bootstrap_metrics;
use crate::metrics::metric::{Metric, Requirement};
use crate::metrics::predictions::{Predictions, ScoreKind};
use crate::metrics::scorer::{Scorer, Truth};
use crate::random::Stream;
use crate::stats::corrected_t_test::compute_standard_deviation;

#[derive(Clone)]
struct TestSet {
    labels: Vec<u32>,
    weights: Vec<f64>,
    predictions: Predictions,
}

impl TestSet {
    /// Rows of cycling classes, whose probabilities favour the true class by `signal`.
    fn generate(row_count: usize, class_count: usize, signal: f64) -> Self {
        let mut rng = Stream::new(3).to_rng();
        let labels: Vec<u32> = (0..class_count as u32).cycle().take(row_count).collect();
        let mut scores = Vec::new();
        for &label in &labels {
            let draw_odds = |class| libm::exp(signal * f64::from(class == label) + rng.next_normal());
            let odds: Vec<f64> = (0..class_count as u32).map(draw_odds).collect();
            scores.extend(odds.iter().map(|value| value / odds.iter().sum::<f64>()));
        }
        let weights = (0..row_count).map(|_| 0.5 + rng.next_uniform()).collect();
        Self { labels, weights, predictions: Predictions::from_scores(scores, class_count, ScoreKind::Probability) }
    }

    /// The rows with each one repeated `get_count(row)` times.
    fn repeat_rows(&self, get_count: impl Fn(usize) -> usize) -> Self {
        let rows: Vec<usize> =
            (0..self.labels.len()).flat_map(|row| std::iter::repeat_n(row, get_count(row))).collect();
        let scores = rows.iter().flat_map(|&row| self.predictions.get_row_scores(row)).copied().collect();
        Self {
            labels: rows.iter().map(|&row| self.labels[row]).collect(),
            weights: rows.iter().map(|&row| self.weights[row]).collect(),
            predictions: Predictions::from_scores(scores, self.predictions.class_count, ScoreKind::Probability),
        }
    }

    fn create_scorer(&self) -> Scorer<'_> {
        let positive = (self.predictions.class_count == 2).then_some(1);
        Scorer::new(&self.predictions, Truth { labels: &self.labels, weights: Some(&self.weights), positive })
    }

    fn bootstrap_all_metrics(&self, groups: Option<&[u32]>) -> Vec<BootstrapEstimate> {
        bootstrap_metrics(&self.create_scorer(), groups, &Metric::ALL).into_iter().map(Option::unwrap).collect()
    }
}

#[test]
fn replicates_equal_the_scores_of_the_resampled_groups() {
    for class_count in [2, 3] {
        let test_set = TestSet::generate(400, class_count, 1.5);
        let groups: Vec<u32> = (0..400).map(|row| row / 5).collect();
        let estimates = test_set.bootstrap_all_metrics(Some(&groups));
        let plan = BootstrapPlan::new(groups.len(), Some(&groups));
        let mut counts = vec![[0.0; LANE_COUNT]; plan.block_count];
        for first_sample in [0, 504, RESAMPLE_COUNT, RESAMPLE_COUNT + 72] {
            plan.fill_counts(first_sample, &mut counts);
            for lane in 0..LANE_COUNT {
                let sample = test_set.repeat_rows(|row| counts[usize::from(plan.block_indices[row])][lane] as usize);
                assert_eq!(sample.labels.len(), if first_sample < RESAMPLE_COUNT { 400 } else { 395 });
                let scorer = sample.create_scorer();
                for BootstrapEstimate { metric, replicates, .. } in &estimates {
                    // The second-order terms of a ranking metric are a fraction of its standard error.
                    let tolerance = match metric.get_requirement() {
                        Requirement::Ranking => {
                            0.5 * compute_standard_deviation(&replicates[..RESAMPLE_COUNT]).unwrap()
                        }
                        _ => 1e-12,
                    };
                    let error = replicates[first_sample + lane] - scorer.compute_metric(*metric).unwrap();
                    assert!(error.abs() < tolerance, "{metric}, sample {first_sample} + {lane}: {error}");
                }
            }
        }
    }
}

#[test]
fn copies_within_a_group_and_scaled_weights_add_no_evidence() {
    let test_set = TestSet::generate(60, 2, 1.5);
    let mut copies = test_set.repeat_rows(|_| 3);
    for weight in &mut copies.weights {
        *weight *= 1000.0;
    }
    let groups: Vec<u32> = (0..180).map(|row| 100 - row / 3).collect();
    for (expected, actual) in
        test_set.bootstrap_all_metrics(None).iter().zip(copies.bootstrap_all_metrics(Some(&groups)))
    {
        let [first, second] = [expected, &actual].map(BootstrapEstimate::compute_interval);
        assert!((first.low - second.low).abs() + (first.high - second.high).abs() < 1e-9, "{}", actual.metric);
    }
}

#[test]
fn blocks_of_many_rows_give_the_binomial_standard_error() {
    const ROW_COUNT: usize = 20_000;
    let test_set = TestSet { weights: vec![1.0; ROW_COUNT], ..TestSet::generate(ROW_COUNT, 2, 1.5) };
    let estimate = bootstrap_metrics(&test_set.create_scorer(), None, &[Metric::Accuracy]).remove(0).unwrap();
    let interval = estimate.compute_interval();
    let expected_width = 2.0 * 1.96 * (estimate.value * (1.0 - estimate.value) / ROW_COUNT as f64).sqrt();
    assert!(((interval.high - interval.low) / expected_width - 1.0).abs() < 0.1, "{interval:?}");
}

#[test]
fn perfect_constant_and_identical_learners_get_finite_nonempty_intervals() {
    let perfect = TestSet::generate(40, 2, 100.0);
    let predictions = Predictions::from_scores(vec![0.5; 80], 2, ScoreKind::Probability);
    let constant = TestSet { predictions, ..perfect.clone() };
    let constant_estimates = constant.bootstrap_all_metrics(None);
    for (perfect, constant) in perfect.bootstrap_all_metrics(None).iter().zip(&constant_estimates) {
        for estimate in [perfect, constant] {
            let interval = estimate.compute_interval();
            let width = interval.high - interval.low;
            assert!((interval.low..=interval.high).contains(&estimate.value), "{}: {interval:?}", estimate.metric);
            assert!(width > 0.05 && width < 1.0, "{}: {interval:?}", estimate.metric);
            let test = estimate.test_difference(estimate);
            assert!(test.p == 1.0 && test.interval.high > 0.0, "{}: {test:?}", estimate.metric);
        }
        assert!(perfect.test_difference(constant).p > 0.0);
    }
}

#[test]
fn a_metric_needs_five_units_of_the_classes_that_it_depends_on() {
    let metrics = [Metric::Accuracy, Metric::Specificity, Metric::Recall, Metric::Auc];
    let list_supported = |positive_count: usize, groups: Option<&[u32]>| {
        let labels = (0..40).map(|row| u32::from(row < positive_count)).collect();
        let test_set = TestSet { labels, ..TestSet::generate(40, 2, 1.0) };
        bootstrap_metrics(&test_set.create_scorer(), groups, &metrics).iter().map(Option::is_some).collect::<Vec<_>>()
    };
    let create_groups = |size: u32| (0..40).map(|row| row / size).collect::<Vec<_>>();
    assert_eq!(list_supported(5, None), [true; 4]);
    assert_eq!(list_supported(4, None), [true, true, false, false]);
    assert_eq!(list_supported(16, Some(&create_groups(4))), [true, true, false, false]);
    assert_eq!(list_supported(20, Some(&create_groups(10))), [false; 4]);
}
