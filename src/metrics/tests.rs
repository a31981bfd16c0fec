//! Metrics against scikit-learn, known values and brute force.

use super::fold_scores::{FoldScores, average_folds, pool_folds};
use super::mean::compute_mean;
use super::metric::Metric;
use super::predictions::{Predictions, ScoreKind};
use super::scorer::{Scorer, Truth};
use super::test_support::{assert_near, load_reference_cases, to_numbers};
use super::threshold_curve::{CURVE_POINT_COUNT, InterpolatedCurves};
use proptest::prelude::*;

fn predict_labels(labels: &[u32], class_count: usize) -> Predictions {
    Predictions { labels: labels.to_vec(), scores: Vec::new(), class_count, kind: ScoreKind::Probability }
}

fn predict_decision_scores(positive_scores: &[f64]) -> Predictions {
    Predictions::from_scores(positive_scores.iter().flat_map(|&score| [-score, score]).collect(), 2, ScoreKind::Margin)
}

fn to_binary_truth(labels: &[u32]) -> Truth<'_> {
    Truth { labels, weights: None, positive: Some(1) }
}

#[test]
fn every_metric_and_the_roc_curve_match_scikit_learn() {
    for case in load_reference_cases("metrics") {
        let get_integers = |key: &str| serde_json::from_value::<Vec<u32>>(case[key].clone()).unwrap();
        let vote_count = case["votes"].as_f64().unwrap();
        let scores = to_numbers(&case["tallies"]).iter().map(|count| count / vote_count).collect();
        let class_count = case["classes"].as_u64().unwrap() as usize;
        let predictions = Predictions::from_scores(scores, class_count, ScoreKind::Probability);
        let labels = get_integers("truth");
        let weights = case["counts"].is_array().then(|| to_numbers(&case["counts"]));
        let positive = case["positive"].as_u64().map(|class| class as usize);
        let scorer = Scorer::new(&predictions, Truth { labels: &labels, weights: weights.as_deref(), positive });
        for metric in Metric::ALL {
            let actual = scorer.compute_metric(metric).unwrap();
            let expected = case["metrics"][metric.name()].as_f64().unwrap();
            assert!((actual - expected).abs() < 1e-12, "{metric}: expected {expected}, got {actual} in {case}");
        }
        let points = scorer.compute_roc_points(positive.unwrap_or(0));
        assert_eq!(points.iter().map(|point| point.fpr).collect::<Vec<_>>(), to_numbers(&case["fpr"]));
        assert_eq!(points.iter().map(|point| point.tpr).collect::<Vec<_>>(), to_numbers(&case["tpr"]));
    }
}

#[test]
fn macro_f1_is_the_mean_of_per_class_f1() {
    let truth = Truth { labels: &[0, 0, 0, 1, 2], weights: None, positive: None };
    assert_near(Metric::F1.score_predictions(&predict_labels(&[0, 1, 1, 1, 2], 3), truth).unwrap(), 2.0 / 3.0, 1e-15);
}

#[test]
fn precision_and_recall_are_not_swapped() {
    let predictions = predict_labels(&[1, 0, 0, 0], 2);
    let truth = to_binary_truth(&[1, 1, 1, 0]);
    assert_eq!(Metric::Precision.score_predictions(&predictions, truth), Some(1.0));
    assert_eq!(Metric::Recall.score_predictions(&predictions, truth), Some(1.0 / 3.0));
}

#[test]
fn tied_scores_count_one_half() {
    for scores in [[0.0, 0.0, 1.0, 1.0], [0.0, -0.0, -1.0, -1.0]] {
        let auc = Metric::Auc.score_predictions(&predict_decision_scores(&scores), to_binary_truth(&[1, 0, 1, 0]));
        assert_eq!(auc, Some(0.5));
    }
}

#[test]
fn an_undefined_metric_is_none() {
    let predictions = predict_decision_scores(&[1.0, -1.0]);
    for metric in [Metric::Auc, Metric::F1, Metric::Precision, Metric::Recall, Metric::AveragePrecision] {
        assert_eq!(metric.score_predictions(&predictions, to_binary_truth(&[0, 0])), None, "{metric}");
    }
    for metric in [Metric::Auc, Metric::Specificity, Metric::Fpr, Metric::Kappa, Metric::Npv] {
        assert_eq!(metric.score_predictions(&predictions, to_binary_truth(&[1, 1])), None, "{metric}");
    }
    let truth = to_binary_truth(&[0, 1]);
    assert_eq!(Metric::LogLoss.score_predictions(&predictions, truth), None);
    assert_eq!(Metric::CalibrationError.score_predictions(&predictions, truth), None);
    assert_eq!(Metric::Npv.score_predictions(&predict_labels(&[1, 1], 2), truth), None);
    assert_eq!(Metric::Npv.score_predictions(&predict_labels(&[1, 0], 2), truth), Some(0.0));
    assert_eq!(Metric::Auc.score_predictions(&predict_labels(&[0, 1], 2), truth), None);
    assert_eq!(Metric::Precision.score_predictions(&predict_labels(&[0, 0], 2), truth), Some(0.0));
}

#[test]
fn roc_is_linear_across_ties_and_precision_is_a_step_function() {
    // By descending score: a positive row, a tie of a positive and a negative row, a negative row.
    let predictions = predict_decision_scores(&[3.0, 2.0, 2.0, 1.0]);
    let curves = Scorer::new(&predictions, to_binary_truth(&[1, 1, 0, 0])).compute_curves().unwrap();
    let find_index = |x: f64| (0..CURVE_POINT_COUNT).find(|&index| InterpolatedCurves::get_x(index) == x).unwrap();
    assert_eq!([0.0, 0.25, 0.5, 1.0].map(|x| curves.roc[find_index(x)]), [0.5, 0.75, 1.0, 1.0]);
    assert_eq!([0.0, 0.5, 0.51, 1.0].map(|x| curves.precision[find_index(x)]), [1.0, 1.0, 2.0 / 3.0, 2.0 / 3.0]);
}

#[test]
fn pooling_weights_folds_by_row_count_and_averaging_does_not() {
    const METRICS: [Metric; 3] = [Metric::Accuracy, Metric::Brier, Metric::Auc];
    let wrong = Predictions::from_scores(vec![1.0, 0.0], 2, ScoreKind::Probability);
    let correct = Predictions::from_scores(vec![1.0, 0.0, 0.0, 1.0, 0.0, 1.0], 2, ScoreKind::Probability);
    let scorers = [Scorer::new(&wrong, to_binary_truth(&[1])), Scorer::new(&correct, to_binary_truth(&[0, 1, 1]))];
    let folds = scorers.each_ref().map(|scorer| FoldScores::new(scorer, &METRICS));
    let mut label_counts = scorers[0].label_counts().clone();
    label_counts.add_counts(scorers[1].label_counts());

    assert_eq!([0, 1, 2].map(|index| average_folds(&folds, index)), [Some(0.5), Some(0.5), Some(1.0)]);
    let pooled = [0, 1, 2].map(|index| pool_folds(&folds, &label_counts, METRICS[index], index, Some(1)));
    assert_eq!(pooled, [Some(0.75), Some(0.25), None]);
}

/// A row of a three-class problem. Its scores take few values, so that ties are frequent.
#[derive(Clone, Copy, Debug)]
struct TestRow {
    label: u32,
    count: u32,
    scores: [i8; 3],
}

fn generate_rows() -> impl Strategy<Value = Vec<TestRow>> {
    let fields = (0..3_u32, 1..4_u32, prop::array::uniform3(-2..3_i8));
    prop::collection::vec(fields.prop_map(|(label, count, scores)| TestRow { label, count, scores }), 1..25)
}

fn score_rows(metric: Metric, rows: &[TestRow], weights: Option<&[f64]>, positive: Option<usize>) -> Option<f64> {
    let scores = rows.iter().flat_map(|row| row.scores.map(|score| f64::from(score + 2) / 4.0)).collect();
    let predictions = Predictions::from_scores(scores, 3, ScoreKind::Probability);
    let labels: Vec<u32> = rows.iter().map(|row| row.label).collect();
    metric.score_predictions(&predictions, Truth { labels: &labels, weights, positive })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn auc_is_the_fraction_of_concordant_pairs(rows in generate_rows()) {
        let (positives, negatives): (Vec<TestRow>, Vec<TestRow>) = rows.iter().partition(|row| row.label == 1);
        let orderings = positives.iter().flat_map(|positive| {
            negatives.iter().map(|negative| positive.scores[1].cmp(&negative.scores[1]) as i32)
        });
        let expected = compute_mean(orderings.map(|ordering| f64::from(ordering + 1) / 2.0));
        prop_assert_eq!(score_rows(Metric::Auc, &rows, None, Some(1)), expected);
    }

    #[test]
    fn weights_equal_copies_at_any_scale_and_only_true_labels_determine_what_is_defined(rows in generate_rows(), scale in 1e-3..10.0) {
        let weights: Vec<f64> = rows.iter().map(|row| scale * f64::from(row.count)).collect();
        let copied_rows: Vec<_> = rows.iter().flat_map(|&row| vec![row; row.count as usize]).collect();
        let constant_rows: Vec<_> = rows.iter().map(|&row| TestRow { scores: [0, 1, 0], ..row }).collect();
        for metric in Metric::ALL {
            let with_weights = score_rows(metric, &rows, Some(&weights), None);
            let with_constant_scores = score_rows(metric, &constant_rows, None, None);
            prop_assert_eq!(with_weights.is_some(), with_constant_scores.is_some(), "{}", metric);
            let difference = with_weights.unwrap_or(9.0) - score_rows(metric, &copied_rows, None, None).unwrap_or(9.0);
            prop_assert!(difference.abs() < 1e-12, "{}", metric);
        }
    }
}
