//! Estimates, significance tests and verdicts of real runs.

use crate::common::{Output, Row, Scratch, get_real_data_path};

const TREE_AND_MAJORITY: &str = "learners: {base: {type: majority}, cart: {type: tree}}\n";

/// A finished run in a temporary directory.
struct Study(Scratch);

impl Study {
    /// Runs `spec` after writing `files`, each a name and a content.
    fn run_with_files(spec: &str, files: &[(&str, &str)], expected_status: i32) -> (Self, Output) {
        let scratch = Scratch::with_spec(spec);
        for (name, content) in files {
            scratch.write(name, content);
        }
        let output = scratch.foldwise(&["run", "study.yaml"]).expect(expected_status);
        (Self(scratch), output)
    }

    fn from_spec(spec: &str) -> Self {
        let (study, _) = Self::run_with_files(spec, &[], 0);
        study
    }

    /// The rows of the CSV file `file_stem` that contain all of `values`.
    fn filter_rows(&self, file_stem: &str, values: &[&str]) -> Vec<Row> {
        let mut rows = self.0.read_csv(&format!("results/study/{file_stem}.csv"));
        rows.retain(|row| values.iter().all(|value| row.values().any(|field| field == value)));
        rows
    }

    /// The only such row.
    #[track_caller]
    fn find_row(&self, file_stem: &str, values: &[&str]) -> Row {
        let [row] = self.filter_rows(file_stem, values).try_into().unwrap();
        row
    }

    /// Asserts that the verdict in report.html for the metric at `metric_index` contains each of `phrases`.
    #[track_caller]
    fn assert_verdict(&self, metric_index: usize, phrases: &[&str]) {
        let page = self.0.read("results/study/report.html");
        let rest = page.split("<div class=verdict>").nth(1 + metric_index).unwrap();
        let (verdict, _) = rest.split_once("</div>").unwrap();
        for phrase in phrases {
            assert!(verdict.contains(phrase), "the verdict lacks `{phrase}`: {verdict}");
        }
    }
}

#[track_caller]
pub fn parse_number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap_or_else(|_| panic!("{column} is not a number in {row:?}"))
}

#[track_caller]
pub fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "expected {expected} ± {tolerance}, got {actual}");
}

/// A data file with `labels`, whose only feature is noise.
fn create_noise_csv(labels: impl IntoIterator<Item = &'static str>) -> String {
    let rows = (0..).zip(labels).map(|(row, label)| format!("{},{label}\n", row * 37 % 101));
    ["x,y\n".to_owned()].into_iter().chain(rows).collect()
}

/// A learner whose scores for `class` are the test rows' values in `column`, counted from 1.
fn define_echo_learner(column: usize, class: &str) -> String {
    let script =
        format!("for last; do :; done; (echo score:{class}; tail -n +2 \"$2\" | cut -d, -f{column}) > \"$last\"");
    format!("{{type: command, scores: margin, run: [sh, -c, '{script}', sh]}}")
}

#[test]
fn csv_files_have_the_documented_columns_and_row_order() {
    let study = Study::from_spec(
        "datasets: [iris]\nresampling: {folds: 2, repeats: 2}\nmetrics: [auc, f1]\nlearners: {'=a,\"b\"': {type: tree}, z: {type: majority}}",
    );
    let read_lines = |file: &str| {
        study.0.read(&format!("results/study/{file}.csv")).split('\n').map(str::to_owned).collect::<Vec<_>>()
    };
    assert_eq!(
        read_lines("summary")[0],
        "dataset,learner,metric,estimate,mean,sd,pooled,ci_low,ci_high,n,failed,unconverged"
    );
    assert_eq!(read_lines("comparisons")[0], "dataset,metric,learner,baseline,difference,ci_low,ci_high,p,p_adjusted");
    assert_eq!(read_lines("timings")[0], "dataset,learner,repeat,fold,fit_seconds,predict_seconds");
    let scores = read_lines("scores");
    assert_eq!(scores[0], "dataset,learner,repeat,fold,metric,value");
    assert!(scores[1].starts_with("iris,\"'=a,\"\"b\"\"\",0,0,auc,"), "{}", scores[1]);
    assert_eq!(
        [&scores[9], &scores[11], &scores[13]],
        ["iris,z,0,0,auc,0.5", "iris,z,0,1,auc,0.5", "iris,z,1,0,auc,0.5"]
    );
}

#[test]
fn the_verdict_names_the_best_learner_and_the_corrected_t_test() {
    let learners = "learners: {cart: {type: tree}, stump: {type: tree, max_depth: 1}, base: {type: majority}}";
    let study = Study::from_spec(&format!(
        "datasets: [wdbc]\nresampling: {{folds: 5, repeats: 2}}\nmetrics: [error]\n{learners}"
    ));
    study.assert_verdict(0, &["cart scores best", "base loses to cart by 0.", "Baseline: cart.", "corrected"]);
}

#[test]
fn a_copy_of_the_baseline_is_not_significantly_different() {
    let study = Study::from_spec("datasets: [iris]\nlearners: {a: {type: tree}, b: {type: tree}}");
    assert_eq!(parse_number(&study.find_row("comparisons", &["f1"]), "p"), 1.0);
    assert!(parse_number(&study.find_row("summary", &["a", "auc"]), "ci_high") <= 1.0);
    study.assert_verdict(0, &["b is not significantly different from a"]);
}

#[test]
fn auc_is_empty_in_folds_of_one_class_and_f1_is_then_pooled() {
    let data = create_noise_csv([["no"; 8].as_slice(), &["yes"; 2]].concat());
    let spec = format!("datasets: [d.csv]\nresampling: {{folds: 5}}\n{TREE_AND_MAJORITY}");
    let (study, output) = Study::run_with_files(&spec, &[("d.csv", &data)], 0);
    output.expect_stderr(&["`yes` has only 2 rows"]).expect_stdout(&["pooled"]);
    assert_eq!(study.filter_rows("scores", &["cart", "auc", ""]).len(), 3);
    assert_eq!(study.find_row("summary", &["cart", "auc"])["n"], "2");
    let f1 = study.find_row("summary", &["cart", "f1"]);
    assert_eq!(f1["estimate"], f1["pooled"]);
}

#[test]
fn a_class_of_one_row_is_named_and_the_run_finishes() {
    let data = create_noise_csv([["a"; 10].as_slice(), &["b"; 10], &["lone"]].concat());
    let spec = format!("datasets: [d.csv]\nresampling: {{folds: 5}}\n{TREE_AND_MAJORITY}");
    let (study, output) = Study::run_with_files(&spec, &[("d.csv", &data)], 0);
    output.expect_stderr(&["`lone`"]);
    assert_eq!(study.find_row("summary", &["base", "auc"])["estimate"], "0.5");
    assert_eq!(study.find_row("classes", &["base", "lone"])["recall"], "0.0");
}

#[test]
fn the_mean_f1_and_the_pooled_one_differ() {
    // The folds have TP, FP, FN of 1, 0, 0 and 1, 0, 3.
    let data = "x,y\n1,1\n-1,0\n1,1\n-1,1\n-1,1\n-1,1\n-1,0\n";
    let write_line = |fold: usize, row: usize| {
        format!("d,0,{fold},{row},{},1\n", if (row < 2) == (fold == 0) { "test" } else { "train" })
    };
    let splits = "dataset,repeat,fold,row,role,count\n".to_owned()
        + &(0..14).map(|index| write_line(index / 7, index % 7)).collect::<String>();
    for (aggregate, estimate) in [("mean", 0.7), ("pooled", 4.0 / 7.0)] {
        let resampling = "resampling: {method: given, path: s.csv}";
        let spec = format!(
            "datasets: [d.csv]\n{resampling}\naggregate: {aggregate}\nlearners: {{sign: {}}}",
            define_echo_learner(1, "1")
        );
        let f1 = Study::run_with_files(&spec, &[("d.csv", data), ("s.csv", &splits)], 0).0.find_row("summary", &["f1"]);
        assert_eq!(["estimate", "mean", "pooled"].map(|column| parse_number(&f1, column)), [estimate, 0.7, 4.0 / 7.0]);
    }
}

#[test]
fn majority_auc_is_one_half_or_empty_and_only_valid_tests_are_printed() {
    let data = create_noise_csv(["a", "b"].repeat(30));
    for (resampling, auc, is_tested) in [
        ("{method: cv}", "0.5", true),
        ("{method: holdout}", "0.5", true),
        ("{method: holdout, repeats: 5}", "0.5", true),
        ("{method: bootstrap, samples: 10}", "0.5", false),
        ("{method: loo}", "", false),
    ] {
        let spec = format!("datasets: [d.csv]\naggregate: pooled\nresampling: {resampling}\n{TREE_AND_MAJORITY}");
        let (study, output) = Study::run_with_files(&spec, &[("d.csv", &data)], 0);
        let row = study.find_row("summary", &["base", "auc"]);
        assert_eq!([&row["estimate"], &row["pooled"]], [auc, ""], "{resampling}");
        assert_eq!(!study.find_row("comparisons", &["accuracy"])["p"].is_empty(), is_tested, "{resampling}");
        assert_eq!(!study.find_row("summary", &["cart", "accuracy"])["ci_low"].is_empty(), is_tested, "{resampling}");
        study.assert_verdict(2, &[if is_tested { "Test: " } else { "No test is valid" }]);
        assert_eq!(output.stderr.contains("use `method: cv`"), auc.is_empty());
    }
}

#[test]
fn leave_one_out_pools_metrics_that_are_undefined_for_one_row() {
    let study = Study::from_spec(
        "datasets: [iris]\nresampling: loo\nmetrics: [f1, mcc, kappa, balanced_accuracy]\nlearners: {t: {type: tree}}",
    );
    for row in study.filter_rows("summary", &[]) {
        assert!(row["estimate"] == row["pooled"] && parse_number(&row, "estimate") > 0.85, "{row:?}");
    }
}

#[test]
fn a_single_test_set_gets_delong_and_the_bootstrap_unless_its_groups_are_too_few() {
    let metrics = "resampling: holdout\nmetrics: [error, auc, f1]";
    let study = Study::from_spec(&format!("datasets: [sonar]\n{metrics}\n{TREE_AND_MAJORITY}"));
    study.assert_verdict(1, &["DeLong"]);
    study.assert_verdict(2, &["paired bootstrap test"]);

    let data: String = (0..40).map(|row| format!("{},{row},{}\n", row / 4, row % 2)).collect();
    let spec = format!("datasets: [{{path: d.csv, group: g}}]\n{metrics}\n{TREE_AND_MAJORITY}");
    let (study, _) = Study::run_with_files(&spec, &[("d.csv", &format!("g,x,y\n{data}"))], 0);
    assert!(
        study.filter_rows("comparisons", &[]).iter().all(|row| row["p"].is_empty() && !row["difference"].is_empty())
    );
    study.assert_verdict(0, &["fewer than 5 groups"]);
}

#[test]
#[ignore = "needs FOLDWISE_DATA"]
fn delongs_test_reproduces_the_proc_example() {
    let path = get_real_data_path("asah.csv");
    let learners = format!(
        "{{s100b: {}, wfns: {}, ndka: {}}}",
        define_echo_learner(2, "Poor"),
        define_echo_learner(1, "Poor"),
        define_echo_learner(3, "Poor")
    );
    let spec = format!(
        "datasets: [{{path: a.csv, test: b.csv, target: outcome, positive: Poor}}]\nmetrics: [auc]\nlearners: {learners}"
    );
    let data = std::fs::read_to_string(path).unwrap();
    let (study, _) = Study::run_with_files(&spec, &[("a.csv", &data), ("b.csv", &data)], 0);
    for (learner, auc) in [("wfns", 0.8236789), ("s100b", 0.7313686), ("ndka", 0.6119580)] {
        assert_near(parse_number(&study.find_row("summary", &[learner]), "estimate"), auc, 5e-8);
    }
    let ndka = study.find_row("summary", &["ndka"]);
    let wfns = study.find_row("comparisons", &["wfns"]);
    assert_near(parse_number(&ndka, "ci_low"), 0.5012450, 5e-8);
    assert_near(parse_number(&ndka, "ci_high"), 0.7226710, 5e-8);
    assert_near(parse_number(&wfns, "p"), 0.0271758, 5e-8);
    let error = (parse_number(&wfns, "ci_high") - parse_number(&wfns, "difference")) / 1.959963985;
    assert_near(parse_number(&wfns, "difference") / error, 2.2089836, 5e-8);
}

#[test]
fn a_learner_with_a_failed_fold_is_never_best_tested_or_ranked() {
    // It is perfect, but fails in the fold that tests the row with x = 99.
    let flaky = define_echo_learner(1, "1").replace("for last", "grep -q 99 \"$2\" && exit 1; for last");
    let create_csv = |last: u32| format!("x,y\n{}{last},1\n-1,0\n", "1,1\n-1,0\n".repeat(5));
    let learners =
        format!("learners: {{base: {{type: majority}}, flaky: {flaky}, cart: {{type: tree, min_leaf: 50}}}}");
    let spec = format!("datasets: [a.csv, b.csv]\nresampling: {{folds: 3}}\nmetrics: [accuracy]\n{learners}");
    let (study, _) = Study::run_with_files(&spec, &[("a.csv", &create_csv(1)), ("b.csv", &create_csv(99))], 3);
    let row = study.find_row("summary", &["b", "flaky"]);
    assert_eq!(["estimate", "mean", "ci_low", "n"].map(|column| &*row[column]), ["", "1.0", "", "2"]);
    assert_eq!(study.find_row("comparisons", &["b", "flaky"])["difference"], "");
    assert_eq!(study.find_row("problems", &["b", "flaky"])["problem"], "failed");
    assert!(study.filter_rows("ranks", &["flaky"]).is_empty() && study.filter_rows("ranks", &[]).len() == 2);
    let manifest: serde_json::Value = serde_json::from_str(&study.0.read("results/study/manifest.json")).unwrap();
    assert_eq!(manifest["failures"].as_array().unwrap().len(), 1);
    study.assert_verdict(0, &["Left out because fits failed: flaky."]);
}

#[test]
fn across_data_sets_the_verdict_counts_wins_and_needs_enough_of_them() {
    let run_study = |datasets: &str| {
        Study::from_spec(&format!("datasets: [{datasets}]\nresampling: {{folds: 2}}\n{TREE_AND_MAJORITY}"))
    };
    let five = "iris, wine, wdbc, vote, ionosphere";
    run_study(five).assert_verdict(
        0,
        &["cart is untested against base (better by 0.", "wins 5 of 5", "Too few data sets for a test (needs 6)"],
    );
    let six = run_study(&format!("{five}, breast_w"));
    six.assert_verdict(0, &["cart beats base by 0.", "(wins 6 of 6, p = 0.031)"]);
    assert_eq!(six.find_row("pairs", &["f1"])["losses"], "6");
    assert_eq!(six.find_row("friedman", &["f1"])["chi2"], "6.0");
}

#[test]
fn decision_scores_have_no_log_loss_and_are_not_ranked_by_it() {
    let learners = "learners: {base: {type: majority}, cart: {type: tree}, svm: {type: linfa_svm}}";
    let (study, output) =
        Study::run_with_files(&format!("datasets: [iris, wine]\nmetrics: [log_loss]\n{learners}"), &[], 0);
    output.expect_stderr(&["log loss of `svm` is empty", "calibrate: sigmoid"]);
    assert_eq!(study.find_row("summary", &["iris", "svm"])["n"], "0");
    study.assert_verdict(0, &["lack of the scores that it needs: svm."]);
}

#[test]
fn training_scores_curves_tuning_and_out_of_bag_have_files_where_they_apply() {
    let learners =
        "learners: {t: {type: tree, tune: {min_leaf: [1, 60, 70]}}, bag: {type: bagging, members: 5, oob: true}}";
    let plain = format!("datasets: [iris]\nresampling: {{folds: 3}}\nmetrics: [accuracy]\n{learners}\n");
    let (study, output) =
        Study::run_with_files(&format!("{plain}training_scores: true\nlearning_curve: [0.3]"), &[], 0);
    output.expect_stderr(&["chose min_leaf=1 in 3 of 3 folds, on the edge"]);
    assert_eq!(study.filter_rows("tuning", &["min_leaf", "true"]).len(), 3);
    assert_eq!(study.filter_rows("training_scores", &["t", "1.0"]).len(), 3);
    assert!(
        study
            .filter_rows("out_of_bag", &[])
            .iter()
            .all(|row| row["learner"] == "bag" && parse_number(row, "accuracy") > 0.8)
    );
    let curve = study.filter_rows("learning_curves", &["bag"]);
    assert_eq!(curve.iter().map(|row| parse_number(row, "training_rows")).collect::<Vec<_>>(), [30.0, 100.0]);
    assert_eq!(curve[1]["mean"], study.find_row("summary", &["bag"])["mean"]);

    // The stored fits still hold training predictions.
    study.0.write("study.yaml", plain);
    study.0.run();
    assert!(!study.0.path("results/study/training_scores.csv").exists());
}
