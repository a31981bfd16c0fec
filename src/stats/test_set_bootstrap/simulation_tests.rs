//! Measures the coverage of the intervals and the false positives of the paired test on simulated test sets.

use super::replicates::bootstrap_metrics;
use crate::metrics::metric::Metric;
use crate::metrics::predictions::{Predictions, ScoreKind};
use crate::metrics::scorer::{Scorer, Truth};
use crate::random::{Rng, Stream};
use crate::stats::inference::ALPHA;
use rayon::prelude::*;

const METRICS: [Metric; 10] = {
    use Metric::*;
    [Accuracy, Precision, Recall, F1, Mcc, Auc, AveragePrecision, LogLoss, Brier, CalibrationError]
};
/// The whole simulation takes a minute with optimization, so a debug build runs a part of it.
const IS_COMPLETE: bool = !cfg!(debug_assertions);
const TRIAL_COUNT: u64 = if IS_COMPLETE { 2000 } else { 600 };
/// The true scores are those of a sample of about this many rows.
const POPULATION_ROW_COUNT: f64 = if IS_COMPLETE { 2e6 } else { 3e5 };

/// A population of groups of rows, and two exchangeable learners.
#[derive(Clone, Copy)]
struct Design {
    name: &'static str,
    group_count: usize,
    /// The median and the standard deviation of the logarithm of a group's number of rows.
    median_size: f64,
    size_sigma: f64,
    /// The correlation within a group of the latent variables behind the scores, and behind the classes.
    score_correlation: f64,
    class_correlation: f64,
    /// A row's class is the number of these that its standard normal latent variable exceeds.
    class_thresholds: &'static [f64],
    /// The standard deviation of the logarithm of a row's sample weight.
    weight_sigma: f64,
    /// By how many standard deviations a row's score for its class exceeds the others.
    signal: f64,
    /// Whether a test set often has its errors in one or two groups. Some intervals then cover more than 98%.
    has_few_errors: bool,
}

const BALANCED: Design = Design {
    name: "40 unequal groups",
    group_count: 40,
    median_size: 8.0,
    size_sigma: 0.7,
    score_correlation: 0.7,
    class_correlation: 0.7,
    class_thresholds: &[0.0],
    weight_sigma: 0.0,
    signal: 1.0,
    has_few_errors: false,
};

const DESIGNS: [Design; 13] = [
    Design { name: "6 unequal groups", group_count: 6, has_few_errors: true, ..BALANCED },
    Design { name: "12 unequal groups", group_count: 12, size_sigma: 0.5, has_few_errors: true, ..BALANCED },
    BALANCED,
    Design { name: "40 unequal groups, AUC 0.93", signal: 1.5, has_few_errors: true, ..BALANCED },
    Design {
        name: "30 groups of one class each, AUC 0.98",
        group_count: 30,
        score_correlation: 0.9,
        class_correlation: 1.0,
        signal: 2.1,
        has_few_errors: true,
        ..BALANCED
    },
    Design { name: "200 very unequal groups", group_count: 200, median_size: 4.0, size_sigma: 1.2, ..BALANCED },
    Design { name: "40 equal groups", size_sigma: 0.0, ..BALANCED },
    Design {
        name: "20 unequal groups, correlation 0.05",
        group_count: 20,
        score_correlation: 0.05,
        class_correlation: 0.05,
        ..BALANCED
    },
    Design {
        name: "30 unequal groups of one class each, correlation 0.9",
        group_count: 30,
        score_correlation: 0.9,
        class_correlation: 1.0,
        ..BALANCED
    },
    Design { name: "80 unequal groups, 10% positive", group_count: 80, class_thresholds: &[1.28], ..BALANCED },
    Design {
        name: "60 unequal groups, 20% positive, weights",
        group_count: 60,
        class_thresholds: &[0.84],
        weight_sigma: 0.7,
        ..BALANCED
    },
    Design { name: "60 unequal groups, 3 classes", group_count: 60, class_thresholds: &[0.0, 0.84], ..BALANCED },
    Design {
        name: "200 rows, 20% positive",
        group_count: 200,
        median_size: 1.0,
        size_sigma: 0.0,
        class_thresholds: &[0.84],
        ..BALANCED
    },
];

struct TestSet {
    groups: Vec<u32>,
    labels: Vec<u32>,
    weights: Vec<f64>,
    learners: [Predictions; 2],
}

impl Design {
    fn draw_test_set(&self, group_count: usize, rng: &mut Rng) -> TestSet {
        let class_count = self.class_thresholds.len() + 1;
        let mut groups = Vec::new();
        for group in 0..group_count as u32 {
            let size = (self.median_size * libm::exp(self.size_sigma * rng.next_normal())).round().max(1.0);
            groups.extend(std::iter::repeat_n(group, size as usize));
        }
        let weights = groups.iter().map(|_| libm::exp(self.weight_sigma * rng.next_normal())).collect();
        let mut draw_latent = |correlation: f64| -> Vec<f64> {
            let effects: Vec<f64> = (0..group_count).map(|_| correlation.sqrt() * rng.next_normal()).collect();
            groups
                .iter()
                .map(|&group| effects[group as usize] + (1.0 - correlation).sqrt() * rng.next_normal())
                .collect()
        };
        let find_class = |latent: f64| self.class_thresholds.partition_point(|&threshold| threshold < latent) as u32;
        let labels: Vec<u32> = draw_latent(self.class_correlation).into_iter().map(find_class).collect();
        let [shared_noise, first_noise, second_noise] =
            [(); 3].map(|()| (0..class_count).map(|_| draw_latent(self.score_correlation)).collect::<Vec<_>>());
        let predict = |learner_noise: Vec<Vec<f64>>| {
            let mut scores = Vec::new();
            for (row, &label) in labels.iter().enumerate() {
                // The prior of 0.6 a class only roughly fits the imbalanced designs, so the learners are miscalibrated.
                let compute_odds = |class: usize| {
                    let noise = (shared_noise[class][row] + learner_noise[class][row]) / 2.0;
                    let score = self.signal * f64::from(class == label as usize) + noise;
                    libm::exp(self.signal * score - 0.6 * class as f64)
                };
                let odds: Vec<f64> = (0..class_count).map(compute_odds).collect();
                scores.extend(odds.iter().map(|value| value / odds.iter().sum::<f64>()));
            }
            Predictions::from_scores(scores, class_count, ScoreKind::Probability)
        };
        let learners = [first_noise, second_noise].map(predict);
        TestSet { groups, labels, weights, learners }
    }

    /// For each of [`METRICS`], the rates among the trials that have an interval.
    fn measure_rates(&self) -> Vec<Rates> {
        let stream = Stream::new(1).step(self.name, 0);
        let population_size = POPULATION_ROW_COUNT / self.median_size / libm::exp(self.size_sigma.powi(2) / 2.0);
        let population = self.draw_test_set(population_size as usize, &mut stream.to_rng());
        let population_scorer = population.create_scorer(0);
        let true_scores = METRICS.map(|metric| population_scorer.compute_metric(metric).unwrap());
        let run_trial = |trial: u64| -> Vec<Option<[bool; 2]>> {
            let test_set = self.draw_test_set(self.group_count, &mut stream.step("trial", trial).to_rng());
            let [first, second] = [0, 1]
                .map(|learner| bootstrap_metrics(&test_set.create_scorer(learner), Some(&test_set.groups), &METRICS));
            let check_metric = |index: usize| {
                let estimate = first[index].as_ref()?;
                let interval = estimate.compute_interval();
                let is_covered = (interval.low..=interval.high).contains(&true_scores[index]);
                Some([is_covered, estimate.test_difference(second[index].as_ref()?).p < ALPHA])
            };
            (0..METRICS.len()).map(check_metric).collect()
        };
        let trials: Vec<_> = (0..TRIAL_COUNT).into_par_iter().map(run_trial).collect();
        let compute_rates = |index: usize| {
            let outcomes: Vec<[bool; 2]> = trials.iter().filter_map(|trial| trial[index]).collect();
            let [coverage, false_positives] = [0, 1].map(|field| {
                100.0 * outcomes.iter().filter(|outcome| outcome[field]).count() as f64 / outcomes.len() as f64
            });
            Rates { coverage, false_positives, omitted: 100.0 - 100.0 * outcomes.len() as f64 / TRIAL_COUNT as f64 }
        };
        let rates: Vec<Rates> = (0..METRICS.len()).map(compute_rates).collect();
        let coverages: Vec<String> = rates.iter().map(|rates| format!("{:.1}", rates.coverage)).collect();
        let find_max = |get_rate: fn(&Rates) -> f64| rates.iter().map(get_rate).fold(0.0, f64::max);
        let maxima = [find_max(|rates| rates.false_positives), find_max(|rates| rates.omitted)];
        println!("| {} | {} | {:.1} | {:.1} |", self.name, coverages.join(" | "), maxima[0], maxima[1]);
        rates
    }
}

impl TestSet {
    fn create_scorer(&self, learner: usize) -> Scorer<'_> {
        let predictions = &self.learners[learner];
        let positive = (predictions.class_count == 2).then_some(1);
        Scorer::new(predictions, Truth { labels: &self.labels, weights: Some(&self.weights), positive })
    }
}

/// Percentages of the trials.
struct Rates {
    coverage: f64,
    false_positives: f64,
    omitted: f64,
}

#[test]
fn intervals_have_their_nominal_coverage_and_tests_their_level() {
    let mut failures = Vec::new();
    for design in if IS_COMPLETE { &DESIGNS[..] } else { &[BALANCED] } {
        for (metric, Rates { coverage, false_positives, omitted }) in METRICS.into_iter().zip(design.measure_rates()) {
            let is_conservative = coverage > 98.0 || omitted > 1.0;
            if !(coverage >= 92.0 && false_positives <= 6.0 && (design.has_few_errors || !is_conservative)) {
                failures.push(format!("{}, {metric}: {coverage}, {false_positives}, {omitted}", design.name));
            }
        }
    }
    assert!(failures.is_empty(), "coverage, false positives and omissions in percent: {failures:#?}");
}
