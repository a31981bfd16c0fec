//! A learner's own inner folds repeat the feature selection that precedes it.

use crate::common::Scratch;
use foldwise::random::Stream;
use std::collections::BTreeMap;
use std::f64::consts::LN_2;
use std::fmt::Write;

/// Each learner with inner folds of its own, after a selection from 400 columns.
const LEARNERS: &str = "
learners:
  boosting: {type: gradient_boosting, preprocess: [{type: select_features, k: 20}]}
  svm: {type: svm, probability: true, preprocess: [{type: select_features, k: 20}]}
  sampled: {type: svm, probability: true, preprocess: [{type: select_features, k: 20}, smote, pca]}
  bagged: {type: bagging, members: 3, base: {type: svm, probability: true}, preprocess: [{type: select_features, k: 20}]}
  nested: {type: voting, of: [{type: gradient_boosting, preprocess: [impute]}, majority], weights: [99, 1], preprocess: [{type: select_features, k: 20}]}
  tuned: {type: voting, of: [{type: logistic, tune: {c: [0.00001, 1]}}, majority], weights: [99, 1], preprocess: [{type: select_features, k: 20}]}
";

/// 90 rows of 400 normal columns, with a class that shifts the first 20 by `shift`.
fn generate_wide_csv(shift: f64, seed: u64) -> String {
    let mut rng = Stream::new(seed).to_rng();
    let mut csv: String = (0..400).map(|column| format!("x{column},")).collect();
    csv += "class\n";
    for row in 0..90 {
        let is_positive = row % 15 < 7;
        for column in 0..400 {
            write!(csv, "{:.2},", rng.next_normal() + shift * f64::from(is_positive && column < 20)).unwrap();
        }
        csv += if is_positive { "yes\n" } else { "no\n" };
    }
    csv
}

/// Each learner's mean `metric` over `dataset_count` data sets.
fn compute_mean_scores(metric: &str, learners: &str, shift: f64, dataset_count: u64) -> BTreeMap<String, f64> {
    let scratch = Scratch::new();
    let mut spec = format!("metrics: [{metric}]\nresampling: {{folds: 3}}\ndatasets:\n");
    for seed in 0..dataset_count {
        scratch.write(&format!("wide{seed}.csv"), generate_wide_csv(shift, seed));
        writeln!(spec, "  - {{path: wide{seed}.csv, detect_roles: false}}").unwrap();
    }
    scratch.write("study.yaml", spec + learners);
    scratch.run();
    let mut means = BTreeMap::new();
    for row in scratch.read_csv("results/study/summary.csv") {
        *means.entry(row["learner"].clone()).or_default() +=
            row["estimate"].parse::<f64>().unwrap() / dataset_count as f64;
    }
    means
}

#[test]
fn after_a_selection_from_noise_the_log_loss_stays_near_that_of_the_prior() {
    let losses = compute_mean_scores("log_loss", LEARNERS, 0.0, 4);
    assert!(losses.len() == 6 && losses.values().all(|&loss| loss < LN_2 + 0.08), "{losses:?}");
}

#[test]
fn after_a_selection_with_a_signal_the_learners_are_confident() {
    let losses = compute_mean_scores("log_loss", LEARNERS, 1.2, 1);
    assert!(losses.len() == 6 && losses.values().all(|&loss| loss < 0.35), "{losses:?}");
}
