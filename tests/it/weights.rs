//! The `weight` key, and weights in `foldwise score`.

use crate::common::{Row, Scratch, parse_csv, read_estimate, read_score_tables};
use foldwise::random::Stream;
use serde_json::Value as Json;

#[track_caller]
fn assert_near(actual: f64, expected: f64, tolerance: f64, subject: &str) {
    assert!((actual - expected).abs() <= tolerance, "{subject}: expected {expected}, got {actual}");
}

fn parse_number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap()
}

fn score_as_json(scratch: &Scratch, arguments: &[&str]) -> Json {
    let output = scratch.foldwise(&[&["score", "p.csv", "--json"], arguments].concat()).expect(0);
    serde_json::from_str(&output.stdout).unwrap()
}

#[test]
fn weighted_scores_equal_those_of_scikit_learn() {
    let reference: Json = serde_json::from_str(include_str!("../reference/time_weights.json")).unwrap();
    for case in reference["metrics"].as_array().unwrap() {
        let scores: Vec<Vec<f64>> = serde_json::from_value(case["scores"].clone()).unwrap();
        let mut csv: String = (0..scores[0].len()).map(|class| format!("score:{class},")).collect();
        csv += "truth,predicted,weight\n";
        for (row, scores) in scores.iter().enumerate() {
            csv.extend(scores.iter().map(|score| format!("{score},")));
            csv += &format!("{},{},{}\n", case["truth"][row], case["predicted"][row], case["weights"][row]);
        }
        let scratch = Scratch::new();
        scratch.write("p.csv", &csv);
        let actual = score_as_json(&scratch, &[]);
        let assert_equal = |actual: &Json, expected: &Json, subject: &str| {
            assert_near(actual.as_f64().unwrap(), expected.as_f64().unwrap(), 1e-12, subject);
        };
        for (metric, expected) in case["metrics"].as_object().unwrap() {
            assert_equal(&actual["metrics"][metric], expected, metric);
        }
        for (class, counts) in case["confusion"].as_array().unwrap().iter().enumerate() {
            for (predicted, expected) in counts.as_array().unwrap().iter().enumerate() {
                assert_equal(&actual["confusion"][class][predicted], expected, "confusion");
            }
        }
        scratch.foldwise(&["score", "p.csv"]).expect(0).expect_stdout(&["Rows: 39, with sample weights"]);
        assert_eq!(score_as_json(&scratch, &["--weight", "none"])["rows"], 40);
        scratch.write("p.csv", csv.replace("weight", "w"));
        assert_eq!(score_as_json(&scratch, &["--weight", "w"]), actual);
        scratch.write("p.csv", "truth,predicted,weight\na,a,1\nb,a,-2\n");
        scratch.foldwise(&["score", "p.csv"]).expect(2).expect_stderr(&["p.csv, line 3", "is negative"]);
    }
}

/// Rows of `a,b,ward,class` with an integer weight from 0 to 4 each. The first has the weight 1.
fn generate_rows(row_count: usize, seed: u64) -> Vec<(String, usize)> {
    let mut rng = Stream::new(seed).to_rng();
    let generate_row = |row: usize| {
        let class = usize::from(row % 3 == 1);
        let a = 5.0 + class as f64 + rng.next_normal();
        let b = if row % 11 == 7 { String::new() } else { format!("{:.3}", 30.0 * rng.next_normal()) };
        let ward = if row < 3 { row } else { rng.next_below(2 + class) };
        let weight = if row < 3 { 1 } else { rng.next_below(3 + 2 * class) };
        (format!("{a:.3},{b},w{ward},{}", ["no", "yes"][class]), weight)
    };
    (0..row_count).map(generate_row).collect()
}

fn format_weighted_csv(rows: &[(String, usize)], scale: f64) -> String {
    let lines = rows.iter().map(|(cells, weight)| format!("{},{cells}\n", scale * *weight as f64));
    format!("w,a,b,ward,class\n{}", lines.collect::<String>())
}

#[test]
fn an_integer_weight_equals_repeated_rows_in_fits_and_metrics() {
    let scratch = Scratch::with_spec(
        "
datasets:
  - {name: weighted, path: train.csv, test: test.csv, weight: w}
  - {name: repeated, path: repeated_train.csv, test: repeated_test.csv, duplicates: independent, detect_roles: false}
learners:
  majority: majority
  cart: {type: tree, max_depth: 3, class_weight: balanced}
  adaboost: {type: adaboost, members: 5, probability: false}
  bayes: naive_bayes
  logistic: {type: logistic, class_weight: {'yes': 2}}
  steps: {type: logistic, preprocess: [impute, {type: select_features, k: 2}, {type: pca, components: 2, scale: standard}]}
  linear: linear_svm
  svm: svm
metrics: [accuracy, f1, auc, average_precision, mcc, kappa, npv]
",
    );
    for (name, rows) in [("train", generate_rows(90, 1)), ("test", generate_rows(40, 2))] {
        scratch.write(&format!("{name}.csv"), format_weighted_csv(&rows, 1.0));
        let lines = rows.iter().map(|(cells, weight)| format!("{cells}\n").repeat(*weight));
        scratch.write(&format!("repeated_{name}.csv"), format!("a,b,ward,class\n{}", lines.collect::<String>()));
    }
    scratch.run().expect_stderr(&["rows of weight 0"]);
    let [weighted, repeated] = ["weighted", "repeated"].map(|name| {
        parse_csv(&scratch.foldwise(&["predictions", "results/study", "--dataset", name]).expect(0).stdout)
    });
    let copies: Vec<&Row> = weighted.iter().flat_map(|row| vec![row; parse_number(row, "weight") as usize]).collect();
    assert_eq!(copies.len(), repeated.len());
    for (copy, row) in copies.into_iter().zip(&repeated) {
        // The solvers stop at a tolerance, on different paths.
        let tolerance = if ["linear", "svm"].contains(&&*row["learner"]) { 1e-2 } else { 1e-4 };
        assert_near(parse_number(copy, "score:yes"), parse_number(row, "score:yes"), tolerance, &row["learner"]);
    }
    for file in ["summary.csv", "classes.csv"] {
        let mut rows = scratch.read_csv(&format!("results/study/{file}"));
        rows.retain(|row| ["majority", "cart", "logistic"].contains(&&*row["learner"]));
        let (weighted, repeated) = rows.split_at(rows.len() / 2);
        for column in ["estimate", "support", "specificity", "auc"] {
            assert!(weighted.iter().map(|row| row.get(column)).eq(repeated.iter().map(|row| row.get(column))));
        }
    }
    let comparisons = scratch.read_csv("results/study/comparisons.csv");
    assert!(comparisons.iter().all(|row| row["p"].is_empty() == row["difference"].is_empty()));
    let report = scratch.read("results/study/report.md");
    assert!(report.contains("paired bootstrap test") && report.contains("sample weights in the column w"));
}

fn create_study(scale: f64, keys: &str) -> Scratch {
    let scratch = Scratch::with_spec(&format!("datasets: [{{path: d.csv, weight: w}}]\n{keys}"));
    scratch.write("d.csv", format_weighted_csv(&generate_rows(60, 1), scale));
    scratch
}

#[test]
fn estimates_under_leave_one_out_are_weighted_and_score_reproduces_them() {
    let metrics = ["accuracy", "brier", "npv", "calibration_error"];
    let scratch = create_study(0.3, &format!("learners: {{a: naive_bayes}}\nresampling: loo\nmetrics: {metrics:?}"));
    scratch.run();
    std::fs::remove_file(scratch.path("d.csv")).unwrap();
    scratch.foldwise(&["report", "results/study"]).expect(0);
    scratch.write("p.csv", scratch.foldwise(&["predictions", "results/study"]).expect(0).stdout);
    let [weighted, unweighted] = ["weight", "none"].map(|column| score_as_json(&scratch, &["--weight", column]));
    for metric in metrics {
        let estimate = read_estimate(&scratch, "a", metric);
        assert_near(estimate, weighted["metrics"][metric].as_f64().unwrap(), 1e-12, metric);
        assert!((estimate - unweighted["metrics"][metric].as_f64().unwrap()).abs() > 1e-3, "{metric}");
    }
}

#[test]
fn the_scale_of_the_weights_changes_no_interval_or_test() {
    let run_with_scale = |scale: f64, resampling: &str| {
        let learners = "{a: majority, b: {type: tree, tune: {max_depth: [1, 3]}}, c: {type: forest, members: 3}}";
        let scratch = create_study(scale, &format!("learners: {learners}\nresampling: {resampling}"));
        scratch.run();
        read_score_tables(&scratch, "results/study")
    };
    for resampling in ["{folds: 4}", "{method: bootstrap, samples: 3}"] {
        assert_eq!(run_with_scale(1.0, resampling), run_with_scale(1024.0, resampling));
    }
}

#[test]
fn tuning_and_the_bootstrap_estimate_use_the_weights() {
    // `no` has two thirds of the rows, and `yes` five sixths of the weight. The feature is noise.
    let scratch = Scratch::with_spec(
        "datasets: [{path: d.csv, weight: w, duplicates: independent}]\nmetrics: [accuracy]\n\
         resampling: {method: bootstrap, samples: 5, estimator: b632}\n\
         learners: {a: {type: logistic, tune: {class_weight: [{'no': 1000}, {'yes': 1000}]}}}",
    );
    let lines = (0..90).map(|row| format!("{},{}\n", row % 2, if row % 3 == 0 { "10,yes" } else { "1,no" }));
    scratch.write("d.csv", format!("x,w,class\n{}", lines.collect::<String>()));
    scratch.run();
    assert!(scratch.read_csv("results/study/tuning.csv").iter().all(|row| row["value"].contains("yes")));
    assert_near(read_estimate(&scratch, "a", "accuracy"), 5.0 / 6.0, 0.02, "accuracy");
}

#[test]
fn invalid_weights_are_errors_at_their_line() {
    let cases = [
        ("-1", "is negative"),
        ("", "has no value"),
        ("NaN", "has no value"),
        ("inf", "is infinite"),
        ("heavy", "is not a number"),
        ("1e300", "outside the range"),
    ];
    let scratch = Scratch::new();
    for (cell, phrase) in cases {
        scratch.write("d.csv", format!("x,w,class\n1,1,a\n2,{cell},b\n3,1,a\n4,1,b\n"));
        scratch.foldwise(&["check", "d.csv", "--weight", "w"]).expect(2).expect_stderr(&["d.csv, line 3", phrase]);
    }
    scratch.write("d.csv", "x,w,class\n1,0,a\n2,0,b\n");
    scratch.foldwise(&["check", "d.csv", "--weight", "w"]).expect(2).expect_stderr(&["every weight"]);
}

#[test]
fn a_learner_without_weights_is_rejected_and_a_command_can_opt_in() {
    let create_spec = |keys: &str| {
        let learner = format!("{{type: bagging, members: 1, base: {{type: command, run: [sh, model.sh], {keys}}}}}");
        format!(
            "datasets: [{{path: d.csv, weight: w, time: t, numeric: x, test: t.csv}}]\nlearners: {{mine: {learner}}}"
        )
    };
    let scratch = Scratch::with_spec(&create_spec(""));
    let lines = (0..20).map(|row| format!("{row},{},{},{}\n", 100 - row, row + 1, ["a", "b"][row % 2]));
    scratch.write("d.csv", format!("x,t,w,class\n{}", lines.collect::<String>()));
    scratch.write("t.csv", "x,t,w,class\n1,200,1,a\n");
    let script = "mkdir -p results; cp \"$1\" results/train.csv; cp \"$FOLDWISE_TASK\" results/task.json\n\
                  printf 'predicted\\na\\n' > \"$3\"";
    scratch.write("model.sh", script);
    scratch.foldwise(&["check", "study.yaml"]).expect(2).expect_stderr(&["`mine` cannot take", "`weights: true`"]);
    scratch.write("study.yaml", create_spec("weights: true"));
    scratch.run();
    let task: Json = serde_json::from_str(&scratch.read("results/task.json")).unwrap();
    let rows = scratch.read_csv("results/train.csv");
    assert_eq!(rows.len(), 20);
    for (index, row) in rows.iter().enumerate() {
        assert_eq!(task["weights"][index].as_f64(), Some(parse_number(row, "x") + 1.0));
        assert_eq!(task["times"][index].as_f64(), Some(19.0 - parse_number(row, "x")));
    }
}
