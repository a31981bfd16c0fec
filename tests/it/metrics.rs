//! Edge cases of metrics through the binary: scores that 1 - p rounds away, and values that folds cannot average.

use crate::common::{self, Scratch, read_estimate};

/// Tiny scores of class 0, whose rows win 6 of the 9 pairs with those of class 1.
const TINY_SCORES: [(u32, f64); 6] = [(0, 6e-30), (1, 5e-30), (0, 4e-30), (1, 3e-30), (0, 2e-30), (1, 1e-30)];

#[test]
fn score_ranks_by_tiny_scores_of_the_negative_class() {
    let scratch = Scratch::new();
    let lines = TINY_SCORES.map(|(class, score)| format!("{class},1,{score:e}\n")).concat();
    scratch.write("tiny.csv", format!("truth,predicted,score:0\n{lines}"));
    let output = scratch.foldwise(&["score", "tiny.csv", "--json"]).expect(0);
    let metrics = &serde_json::from_str::<serde_json::Value>(&output.stdout).unwrap()["metrics"];
    assert_eq!(metrics["auc"], 6.0 / 9.0);
    assert_eq!(metrics["brier"], 0.5);
    let points = common::parse_csv(&scratch.foldwise(&["score", "tiny.csv", "--roc"]).expect(0).stdout);
    assert_eq!(points.len(), 1 + TINY_SCORES.len());
    assert!(points[1..].iter().all(|point| point["threshold"] == "1.0"), "{points:?}");
}

#[test]
fn command_learner_is_ranked_by_tiny_scores_of_the_negative_class() {
    let scratch = Scratch::with_spec(
        "datasets: [{path: train.csv, test: test.csv}]
metrics: [auc]
learners: {tiny: {type: command, run: [sh, -c, 'cp scores.csv \"$3\"', sh]}}
",
    );
    scratch.write("train.csv", "x,class\n0.5,0\n0.25,1\n0.75,0\n0.125,1\n");
    let test_lines = TINY_SCORES.map(|(class, score)| format!("{},{class}\n", score * 1.1e30));
    scratch.write("test.csv", format!("x,class\n{}", test_lines.concat()));
    scratch.write("scores.csv", format!("score:0\n{}", TINY_SCORES.map(|(_, score)| format!("{score:e}\n")).concat()));
    scratch.run();
    assert!((read_estimate(&scratch, "tiny", "auc") - 6.0 / 9.0).abs() < 1e-9);
}

#[test]
fn score_pools_the_calibration_error_and_npv() {
    let scratch = Scratch::new();
    // Each fold is miscalibrated by 0.25 in opposite directions, and the second has no negative prediction.
    let rows = "0,0,0,.75\n0,1,0,.75\n1,1,1,.75\n1,1,1,.75\n";
    scratch.write("folds.csv", format!("fold,truth,predicted,score:1\n{rows}"));
    let output = scratch.foldwise(&["score", "folds.csv", "--json"]).expect(0);
    let json: serde_json::Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!(json["metrics"]["calibration_error"], 0.0);
    assert_eq!(json["fold_means"]["calibration_error"], 0.25);
    assert_eq!(json["metrics"]["npv"], 0.5);
    assert_eq!(json["fold_means"]["npv"], 0.5);
}

#[test]
fn npv_is_empty_without_negative_predictions_and_calibration_error_is_pooled() {
    let scratch = Scratch::with_spec(
        "datasets: [{builtin: sonar, positive: M}]
metrics: [npv, calibration_error]
learners:
  base: {type: majority}
  tuned: {type: knn, tune: {k: [1, 15]}, tuning: {metric: calibration_error}}
",
    );
    scratch.foldwise(&["run", "study.yaml"]).expect(0).expect_stderr(&["NPV of `base` is empty"]);
    let [base_npv, _, npv, error] = scratch.read_csv("results/study/summary.csv").try_into().unwrap();
    assert_eq!((&*base_npv["estimate"], &*base_npv["n"]), ("", "0"));
    let parse = |row: &common::Row, column: &str| row[column].parse::<f64>().unwrap();
    assert!(parse(&npv, "ci_low") < parse(&npv, "estimate") && parse(&npv, "estimate") < parse(&npv, "ci_high"));
    assert_eq!(error["estimate"], error["pooled"]);
    assert!(parse(&error, "pooled") < parse(&error, "mean"), "{error:?}");
}

#[test]
fn npv_is_not_tested_on_unpaired_folds() {
    let scratch = Scratch::with_spec(
        "datasets: [data.csv]
resampling: {folds: 4}
metrics: [npv]
learners: {all: {type: tree}, some: {type: tree, max_depth: 1}}
",
    );
    // The stump finds only the three negative rows below 3, so it has no negative prediction in some fold.
    let format_row = |x: u32| format!("{}.5,{}\n", x * x, u8::from(x >= 3 && x % 5 != 4));
    scratch.write("data.csv", format!("x,class\n{}", (0..60).map(format_row).collect::<String>()));
    scratch.run();
    let [all, some] = scratch.read_csv("results/study/summary.csv").try_into().unwrap();
    assert_ne!(all["n"], some["n"]);
    assert_eq!(some["estimate"], some["mean"]);
    assert!(scratch.read("results/study/report.html").contains("differ in the folds that define the metric"));
}
