//! `foldwise score` and `foldwise rank`, through the real binary.

use crate::common::{Output, Scratch, get_real_data_path, parse_csv};
use crate::summary::assert_near;
use serde_json::{Value, json};

fn run_on_file(content: &str, command: &str, flags: &[&str]) -> Output {
    let scratch = Scratch::new();
    scratch.write("file.csv", content);
    scratch.foldwise(&[&[command, "file.csv"], flags].concat())
}

fn run_with_json(content: &str, command: &str, flags: &[&str]) -> Value {
    serde_json::from_str(&run_on_file(content, command, &[flags, &["--json"]].concat()).expect(0).stdout).unwrap()
}

fn compute_metrics(content: &str, flags: &[&str]) -> Value {
    run_with_json(content, "score", flags)["metrics"].take()
}

#[test]
fn score_prints_the_matrix_the_report_and_the_metrics() {
    let file = "truth,predicted\na,a\na,b\na,b\nb,b\nc,c\n";
    run_on_file(file, "score", &[]).expect(0).expect_stdout(&[
        "Confusion matrix",
        "Classification report",
        "f1_macro",
        "0.667",
    ]);
    let json = run_with_json(file, "score", &[]);
    assert_eq!(json["confusion"], json!([[1, 2, 0], [0, 1, 0], [0, 0, 1]]));
    assert_eq!(json["metrics"]["f1"], json!(2.0 / 3.0));
    assert_eq!(json["metrics"]["auc"], Value::Null);
}

#[test]
fn the_positive_class_is_conventional_or_declared_and_always_printed() {
    let file = "truth,predicted\n1,1\n1,-1\n1,-1\n-1,-1\n";
    assert_eq!(compute_metrics(file, &[])["precision"], 1.0);
    assert_eq!(compute_metrics(file, &["--positive", "-1"])["precision"], 1.0 / 3.0);
    run_on_file(file, "score", &[]).expect_stdout(&["The positive class is 1."]);
    run_on_file(file, "score", &["--positive", "ill"]).expect(2).expect_stderr(&["`ill` is not among the classes"]);
}

#[test]
fn each_score_column_belongs_to_its_class() {
    let file = "score:10,truth,score:1,predicted,score:2\n.1,2,.2,2,.7\n.8,10,.1,10,.1\n.2,1,.6,1,.2\n";
    let metrics = compute_metrics(file, &[]);
    assert_eq!(metrics["auc"], 1.0);
    assert_near(metrics["log_loss"].as_f64().unwrap(), -(0.7 * 0.8 * 0.6_f64).ln() / 3.0, 1e-12);
}

#[test]
fn one_score_column_suffices_for_two_classes_and_decision_scores_have_no_log_loss() {
    let probabilities = compute_metrics("truth,predicted,score:no\nyes,yes,0.25\nno,no,0.75\n", &[]);
    assert_eq!(probabilities["auc"], json!(1.0));
    assert_eq!(probabilities["brier"], json!(0.0625));
    let margins = compute_metrics("TRUTH,PREDICTED,SCORE:NO\nyes,yes,-2\nno,no,0.5\n", &[]);
    assert_eq!(margins["auc"], json!(1.0));
    assert_eq!(margins["log_loss"], Value::Null);
}

#[test]
fn labels_that_are_equal_as_numbers_are_one_class() {
    let json = run_with_json("truth,predicted\n0,0.0\n1,1.0\n1.0,+1\n", "score", &[]);
    assert_eq!(json["classes"], json!(["0", "1"]));
    assert_eq!(json["metrics"]["accuracy"], json!(1.0));
}

/// Each fold ranks its rows perfectly, but the folds have different score ranges.
const TWO_FOLDS: &str = "fold,truth,predicted,score:1\n0,0,0,1\n1,0,0,3\n0,1,1,2\n1,1,0,4\n";

#[test]
fn scores_of_different_folds_are_pooled_only_on_request() {
    assert_eq!(compute_metrics(TWO_FOLDS, &[])["auc"], 1.0);
    assert_eq!(compute_metrics(TWO_FOLDS, &["--pool"])["auc"], 0.75);
    run_on_file(TWO_FOLDS, "score", &["--json"]).expect_stderr(&["means over", "--pool"]);
    let points = parse_csv(&run_on_file(TWO_FOLDS, "score", &["--roc"]).expect(0).stdout);
    let points: Vec<_> =
        points.iter().map(|row| ["fold", "threshold", "fpr", "tpr"].map(|key| &*row[key]).join(" ")).collect();
    assert_eq!(points[2..5], ["0 1.0 1.0 1.0", "1 inf 0.0 0.0", "1 4.0 0.0 1.0"]);
}

#[test]
fn score_reproduces_the_metrics_of_a_run_for_each_learner() {
    let scratch =
        Scratch::with_spec("datasets: [sonar]\nlearners: {cart: {type: tree, max_depth: 3}, base: {type: majority}}");
    scratch.run();
    let file = scratch.foldwise(&["predictions", "results/study", "--dataset", "sonar"]).expect(0).stdout;
    run_on_file(&file, "score", &[]).expect(0).expect_stdout(&["Learner: cart", "Learner: base"]);
    run_on_file(&file, "score", &["--json"]).expect(2).expect_stderr(&["2 learners", "--learner"]);
    run_on_file(&file, "score", &["--learner", "carp"]).expect(2).expect_stderr(&["did you mean `cart`"]);
    for row in scratch.read_csv("results/study/summary.csv") {
        let expected = &row[if row["metric"] == "auc" { "mean" } else { "pooled" }];
        assert_eq!(
            compute_metrics(&file, &["--learner", &row["learner"]])[&row["metric"]],
            expected.parse::<f64>().unwrap()
        );
    }
}

#[test]
fn score_rejects_invalid_input_with_a_line_number_and_help() {
    for (file, line, phrase) in [
        ("label,predicted\na,a\n", 1, "no column `truth`"),
        ("truth,predicted\na,a\nb,\n", 3, "`predicted` has no class"),
        ("truth,predicted,score:a\na,a,1\nb,b,high\n", 3, "`high`"),
        ("truth,predicted,score:a\na,a,1\nb,b,NaN\n", 3, "not a finite number"),
        ("truth,predicted,score:a\na,a,1\nb,b,\n", 3, "no scores"),
        ("truth,predicted,score:y\nyes,yes,1\nno,no,0\n", 1, "no column `score:yes`"),
        ("truth,predicted,score:1,score:1.0\n1,1,1,1\n", 1, "two columns score"),
        ("dataset,truth,predicted\niris,a,a\nwine,a,b\n", 3, "second data set"),
    ] {
        run_on_file(file, "score", &[]).expect(2).expect_stderr(&[&format!("file.csv, line {line}:"), phrase, "help:"]);
    }
    run_on_file("truth,predicted\nyes,1\nno,0\n", "score", &[]).expect(2).expect_stderr(&["share no class"]);
    run_on_file("truth,predicted\n", "score", &[]).expect(2);
    run_on_file("truth,predicted\na,a\nb,b\n", "score", &["--roc"]).expect(2).expect_stderr(&["score:<class>"]);
    run_on_file("truth,predicted\na,a\nb,B\nNA,a\n", "score", &[])
        .expect(0)
        .expect_stderr(&["`B` is predicted but never", "`NA` counts"]);
}

const FIVE_WINS: &str = "data,a,b\nv,0.9,0.8\nw,0.8,0.6\nx,0.7,0.4\ny,0.6,0.2\nz,0.55,0.05\n";

#[test]
fn five_datasets_are_too_few_for_a_test() {
    let output = run_on_file(FIVE_WINS, "rank", &[]).expect(0);
    let text = output.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(text.contains("Too few data sets for a test (needs 6)") && text.contains("wins 0 of 5"), "{text}");
    let json = run_with_json(FIVE_WINS, "rank", &["--lower-is-better"]);
    assert_eq!(json["mean_ranks"], json!({"a": 2.0, "b": 1.0}));
    assert_eq!(json["pairs"][0]["p"], json!(0.0625));
    assert_eq!(json["pairs"][0]["losses"], json!(5));
}

#[test]
fn rank_excludes_missing_scores_and_summaries_with_warnings() {
    let file = "data,a,b,c,Mean\nx,0.9 ± 0.1,0.8,,0.85\ny,0.8,0.7,0.99,0.83\nz,,,,\nAverage,0.1,0.9,0.9,0.6\n";
    run_on_file(file, "rank", &[]).expect(0).expect_stderr(&[
        "`c` has no score on line 2",
        "line 4 has no",
        "`Average`",
        "`Mean`",
    ]);
    assert_eq!(run_with_json(file, "rank", &[])["mean_ranks"], json!({"a": 1.0, "b": 2.0}));
    assert_eq!(run_with_json("a,b\n0.9,0.8\n0.9,0.7\n", "rank", &[])["mean_ranks"], json!({"a": 1.0, "b": 2.0}));
    let names_last = "a,b,data,note\n0.9,0.8 (0.1),x,old\n0.9,0.7 (0.2),y,old\n";
    assert_eq!(run_with_json(names_last, "rank", &[])["mean_ranks"], json!({"a": 1.0, "b": 2.0}));
    assert_eq!(run_with_json("task,a,b\n3,1,1\n6,2,2\n", "rank", &[])["friedman"]["p"], Value::Null);
}

#[test]
fn rank_rejects_invalid_input_with_a_line_number_and_help() {
    for (file, line, phrase) in [
        ("data,a\nx,1\ny,2\n", 1, "needs two learners"),
        ("data,a,a\nx,1,2\n", 1, "`a`"),
        ("data,a,b\nx,1,2\ny,good,2\n", 3, "`good`"),
        ("data,a,b\nx,1,2\nx,2,3\n", 3, "on line 2 too"),
        ("data,a,b\nx,1,2\ny,,3\n", 3, "fewer than two learners"),
    ] {
        run_on_file(file, "rank", &[]).expect(2).expect_stderr(&[&format!("file.csv, line {line}:"), phrase, "help:"]);
    }
}

#[test]
#[ignore = "needs FOLDWISE_DATA"]
fn rank_reproduces_demsars_example() {
    let path = get_real_data_path("demsar2006.csv");
    let json = run_with_json(&std::fs::read_to_string(path).unwrap(), "rank", &[]);
    assert!(json["verdict"].as_str().unwrap().contains("C4.5+m+cf beats C4.5 by "), "{json}");
    assert_eq!([&json["pairs"][0]["p_adjusted"], &json["against_baseline"][0]["p_adjusted"]], [0.046875, 0.0234375]);
    for (pointer, published, tolerance) in [
        ("/mean_ranks/C4.5", 3.143, 5e-4),
        ("/mean_ranks/C4.5+m", 2.0, 5e-4),
        ("/mean_ranks/C4.5+cf", 2.893, 5e-4),
        ("/mean_ranks/C4.5+m+cf", 1.964, 5e-4),
        ("/friedman/chi2", 10.228346, 5e-7),
        ("/friedman/chi2_uncorrected", 9.278571, 5e-7),
        ("/iman_davenport/f", 3.686313, 5e-7),
        ("/critical_difference", 1.2536, 5e-5),
        ("/pairs/0/r_plus", 12.0, 0.0),
        ("/pairs/0/r_minus", 93.0, 0.0),
    ] {
        assert_near(json.pointer(pointer).unwrap().as_f64().unwrap(), published, tolerance);
    }
}
