//! `calibrate` and `threshold`, run from a spec: grids, stored thresholds, reports, errors and scores on noise.

use crate::common::{Row, Scratch, parse_csv, read_estimate};
use crate::pipeline_leaks::{compute_mean_estimates, create_noise_study};

fn create_study(dataset: &str, learners: &str) -> Scratch {
    let settings = "resampling: {folds: 3}\nmetrics: [recall, f1, log_loss]";
    Scratch::with_spec(&format!("datasets: [{dataset}]\n{settings}\nlearners: {{{learners}}}"))
}

fn parse_field(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap()
}

#[track_caller]
fn assert_report_contains(scratch: &Scratch, phrases: &[&str]) {
    let report = scratch.read("results/study/report.html");
    for phrase in phrases {
        assert!(report.contains(phrase), "no `{phrase}` in\n{report}");
    }
}

#[test]
fn a_grid_point_is_byte_identical_to_that_learner_alone() {
    let mut grids = vec![
        (
            "type: svm, grid: {calibrate: [none, sigmoid, isotonic], threshold.min_recall: [0.6, 0.9], c: [1, 9]}",
            "[calibrate=isotonic,threshold.min_recall=0.9,c=1]",
            "type: svm, calibrate: isotonic, threshold: {min_recall: 0.9}",
        ),
        (
            "type: adaboost, members: 9, preprocess: smote, grid: {threshold: [none, 0.3, {optimize: mcc}]}",
            "[threshold={optimize:mcc}]",
            "type: adaboost, members: 9, preprocess: smote, threshold: {optimize: mcc}",
        ),
        (
            "type: tree, tune: {max_depth: [1, 3]}, grid: {calibrate: [none, sigmoid]}",
            "[calibrate=none]",
            "type: tree, tune: {max_depth: [1, 3]}",
        ),
    ];
    if cfg!(feature = "linfa") {
        grids.push((
            "type: linfa_bayes, calibrate: sigmoid, grid: {threshold: [0.3, 0.6]}",
            "[threshold=0.6]",
            "type: linfa_bayes, calibrate: sigmoid, threshold: 0.6",
        ));
    }
    for (grid, point, alone) in grids {
        let export_predictions = |settings: &str, name: &str| {
            let scratch = create_study("sonar", &format!("a: {{{settings}}}"));
            scratch.run();
            scratch.foldwise(&["verify", "results/study"]).expect(0);
            let output = scratch.foldwise(&["predictions", "results/study", "--learner", name]).expect(0).stdout;
            output.replace(&format!("\"{name}\""), "a").replace(name, "a")
        };
        assert!(export_predictions(grid, &format!("a{point}")) == export_predictions(alone, "a"), "{grid}");
    }
}

#[test]
fn the_threshold_of_each_fold_is_stored_reported_and_applied_to_the_exported_labels() {
    let scratch = create_study(
        "{builtin: sonar, positive: M}",
        "screen: {type: svm, calibrate: sigmoid, threshold: {min_recall: 0.98}}, \
         bag: {type: bagging, members: 2, base: {type: logistic, threshold: {optimize: f1}}}, \
         tuned: {type: knn, tune: {calibrate: [isotonic], threshold: [0.1, 0.9]}}",
    );
    scratch.run();
    let rows = scratch.read_csv("results/study/thresholds.csv");
    let scopes: Vec<_> = rows.iter().map(|row| (&*row["learner"], &*row["scope"], &*row["rule"])).collect();
    let expected_scopes: [&[_]; 3] = [
        &[("screen", "learner", "min_recall=0.98"); 3],
        &[("bag", "member", "optimize=f1"); 6],
        &[("tuned", "learner", "fixed=0.1"); 3],
    ];
    assert_eq!(scopes, expected_scopes.concat());
    assert!(rows[..3].iter().all(|row| parse_field(row, "inner_recall") >= 0.98 && row["status"] == "satisfied"));

    let exported = scratch.foldwise(&["predictions", "results/study", "--learner", "screen"]).expect(0).stdout;
    let predictions = parse_csv(&exported);
    for row in &predictions {
        let threshold = parse_field(&rows[parse_field(row, "fold") as usize], "threshold");
        assert_eq!(row["predicted"] == "M", parse_field(row, "score:M") >= threshold, "{row:?}");
    }
    assert!(predictions.iter().any(|row| row["predicted"] == "M" && parse_field(row, "score:M") < 0.5));
    scratch.write("exported.csv", exported);
    let scores = scratch.foldwise(&["score", "exported.csv", "--positive", "M", "--json"]).expect(0).stdout;
    let recall = serde_json::from_str::<serde_json::Value>(&scores).unwrap()["fold_means"]["recall"].as_f64().unwrap();
    assert!(recall > 0.9 && (recall - read_estimate(&scratch, "screen", "recall")).abs() < 1e-12, "{recall}");

    assert_report_contains(
        &scratch,
        &[
            "Decision thresholds on sonar",
            "Reliability diagram on sonar for the class “M”",
            "Calibration for screen was by Platt scaling.",
            "Calibration for tuned was by isotonic regression.",
            "The decision threshold for screen was selected for the highest specificity with recall of at least 0.98.",
            "The decision threshold for members of bag was selected for the best F1.",
            "fitted by foldwise on out-of-fold scores",
        ],
    );
    assert!(scratch.path("results/study/figures/reliability_sonar.svg").is_file());

    let expected = scratch.read("results/study/thresholds.csv");
    std::fs::remove_file(scratch.path("results/study/thresholds.csv")).unwrap();
    scratch.foldwise(&["report", "results/study"]).expect(0);
    assert_eq!(scratch.read("results/study/thresholds.csv"), expected);
    for shard in ["0/2", "1/2"] {
        scratch.foldwise(&["run", "study.yaml", "--shard", shard, "--out", "sharded", "--threads", "3"]).expect(0);
    }
    scratch.foldwise(&["merge", "sharded", "--out", "merged"]).expect(0);
    assert_eq!(scratch.read("merged/thresholds.csv"), expected);
}

#[test]
fn an_unreachable_or_degenerate_target_is_a_warning() {
    let scratch = create_study(
        "sonar",
        "precise: {type: majority, threshold: {min_precision: 0.9}}, \
         sensitive: {type: majority, threshold: {min_recall: 0.99}}",
    );
    scratch.run().expect_stderr(&["`precise`", "no threshold reached", "`sensitive`", "one class for every row"]);
    let rows = scratch.read_csv("results/study/thresholds.csv");
    let statuses: Vec<&str> = rows.iter().map(|row| &*row["status"]).collect();
    assert_eq!(statuses, [["unreachable"; 3], ["single_class"; 3]].concat());
    assert_eq!(read_estimate(&scratch, "sensitive", "recall"), 1.0);
}

#[test]
fn check_rejects_a_threshold_for_many_classes_and_calibration_takes_them() {
    let scratch = create_study("iris", "a: {type: bagging, base: {type: tree, threshold: 0.3}}");
    scratch.foldwise(&["check", "study.yaml"]).expect(2).expect_stderr(&["`threshold` needs two classes"]);
    let scratch = create_study("iris", "a: {type: linear_svm, calibrate: sigmoid}");
    scratch.run();
    assert!(read_estimate(&scratch, "a", "log_loss") < 0.5);
    assert_report_contains(&scratch, &["each class against the rest", "most probable class"]);
}

#[test]
#[cfg(feature = "linfa")]
fn the_base_of_a_linfa_ensemble_rejects_the_keys_that_wrap_a_learner() {
    for key in ["calibrate: sigmoid", "threshold: 0.3", "preprocess: [impute]"] {
        let scratch = create_study("sonar", &format!("a: {{type: linfa_bagging, base: {{{key}}}}}"));
        scratch.foldwise(&["check", "study.yaml"]).expect(2).expect_stderr(&["cannot have its own"]);
    }
}

#[test]
fn a_command_is_calibrated_if_it_gives_scores_and_fails_if_it_does_not() {
    let scratch = create_study(
        "data.csv",
        "scored: {type: command, run: [sh, scored.sh], scores: margin, calibrate: sigmoid, threshold: {optimize: f1}}, \
         unscored: {type: command, run: [sh, unscored.sh], calibrate: sigmoid}, \
         fixed: {type: command, run: [sh, unscored.sh], threshold: 0.3}",
    );
    let format_row = |row: u32| format!("{}.5,{}\n", 1000 + row * row, u8::from(row >= 15));
    scratch.write("data.csv", format!("x,class\n{}", (0..30).map(format_row).collect::<String>()));
    scratch.write("scored.sh", "sed '1s/.*/score:1/' \"$2\" > \"$3\"");
    scratch.write("unscored.sh", "sed '1s/.*/predicted/; 2,$s/.*/1/' \"$2\" > \"$3\"");
    scratch.foldwise(&["run", "study.yaml"]).expect(3);
    assert!(read_estimate(&scratch, "scored", "f1") > 0.85 && read_estimate(&scratch, "scored", "log_loss") < 0.4);
    let problems = scratch.read_csv("results/study/problems.csv");
    assert!(problems.len() == 6 && problems.iter().all(|row| row["detail"].contains("gave only labels")));
}

#[test]
fn with_a_time_column_the_inner_folds_run_forward_and_honour_the_weights() {
    // The program scores a row by `x`, and fails if it is trained on a later `x` than a row that it predicts.
    let program = "FNR == 1 { next } NR == FNR { if ($1 > latest) latest = $1; next } \
                   $1 <= latest { exit 1 } !started++ { print \"score:1\" } { print $2 }";
    let scratch = Scratch::with_spec(
        "datasets: [{path: data.csv, time: day, weight: weight, numeric: [x, score]}]
resampling: {method: time_series, folds: 2}
metrics: [recall]
learners:
  forward: {type: command, run: [sh, run.sh], scores: margin, weights: true, threshold: {min_recall: 0.8}}
  calibrated: {type: logistic, calibrate: isotonic}
",
    );
    scratch.write("run.sh", format!("awk -F, '{program}' \"$1\" \"$2\" > \"$3\""));
    // Half of the positive rows score below the negative ones, but they have a tenth of the weight.
    let format_row = |day: usize| format!("{day},{day}.5,{}\n", ["3,10,1", "2,1,0", "1,1,1"][day % 3]);
    scratch.write("data.csv", format!("day,x,score,weight,class\n{}", (0..108).map(format_row).collect::<String>()));
    scratch.run();
    let rows = scratch.read_csv("results/study/thresholds.csv");
    assert!(rows.len() == 2 && rows.iter().all(|row| row["threshold"] == "2.5"), "{rows:?}");
    assert!((parse_field(&rows[0], "inner_recall") - 10.0 / 11.0).abs() < 1e-12);
}

#[test]
fn a_learner_of_raw_text_is_calibrated_and_explained() {
    let scratch = create_study(
        "{path: data.csv, text: [message]}",
        "a: {type: linear_svm, calibrate: sigmoid, threshold: {optimize: f1}}",
    );
    let format_row = |row: usize| format!("{} today word{row},{}\n", ["lunch at noon", "free prize"][row % 2], row % 2);
    scratch.write("data.csv", format!("message,class\n{}", (0..60).map(format_row).collect::<String>()));
    scratch.run();
    assert!(read_estimate(&scratch, "a", "f1") == 1.0 && read_estimate(&scratch, "a", "log_loss") < 0.1);
    scratch.foldwise(&["explain", "study.yaml"]).expect(0).expect_stdout(&["prize", "Sigmoid calibration"]);
}

#[test]
fn explain_shows_the_calibration_and_the_threshold() {
    let scratch = create_study(
        "{builtin: sonar, positive: M}",
        "cart: {type: tree, max_depth: 2, preprocess: impute, calibrate: sigmoid, threshold: {optimize: f1}}, \
         neighbors: {type: knn, calibrate: isotonic}",
    );
    let explain_learner = |name| scratch.foldwise(&["explain", "study.yaml", "--learner", name]).expect(0);
    explain_learner("cart").expect_stdout(&[
        "all rows: split on",
        "Sigmoid calibration",
        "slope",
        "The decision threshold is",
    ]);
    explain_learner("neighbors").expect_stdout(&["Isotonic calibration of M", "probability"]);
}

#[test]
fn on_noise_both_score_at_chance_alone_tuned_and_bagged_with_and_without_groups() {
    let mut learners = String::new();
    for (index, keys) in ["calibrate: sigmoid", "calibrate: isotonic", "threshold: {optimize: mcc}"].iter().enumerate()
    {
        let settings = format!("type: knn, k: 3, weights: distance, {keys}");
        learners += &format!(
            "  alone{index}: {{{settings}}}\n  tuned{index}: {{{settings}, tune: {{k: [1, 5]}}}}\n  \
             bagged{index}: {{type: bagging, members: 3, base: {{{settings}}}}}\n"
        );
    }
    let score_noise = |visit_count, dataset_count, roles| {
        let scratch = create_noise_study(visit_count, dataset_count, roles, "balanced_accuracy, auc", &learners);
        compute_mean_estimates(&scratch)
    };
    for (visit_count, roles) in [(1, "drop: [subject], group: none"), (2, "group: subject")] {
        let scores = score_noise(visit_count, 12, roles);
        // The standard error of a mean is about 0.02.
        assert!(scores.len() == 18 && scores.iter().all(|(_, score)| (0.42..0.58).contains(score)), "{scores:?}");
    }
    let leaking_scores = score_noise(2, 2, "drop: [subject], group: none");
    assert!(leaking_scores.iter().all(|&(_, score)| score > 0.58), "the test detects a leak: {leaking_scores:?}");
}
