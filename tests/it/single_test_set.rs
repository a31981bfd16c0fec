//! The bootstrap of a single test set, in studies and in `foldwise score`.

use crate::common::{Output, Scratch, read_score_tables};
use crate::rope::read_reference;
use crate::summary::{assert_near, parse_number};
use foldwise::metrics::Metric;
use foldwise::random::Stream;
use serde_json::{Value, json};

fn score_file(content: &str, flags: &[&str]) -> Output {
    let scratch = Scratch::new();
    scratch.write("predictions.csv", content);
    scratch.foldwise(&[&["score", "predictions.csv"], flags].concat())
}

fn score_as_json(content: &str, flags: &[&str]) -> Value {
    serde_json::from_str(&score_file(content, &[flags, &["--json"]].concat()).expect(0).stdout).unwrap()
}

fn get_bounds(interval: &Value) -> [f64; 2] {
    ["ci_low", "ci_high"].map(|field| interval[field].as_f64().unwrap())
}

/// The predictions of the learners `first` and `second` in the reference, with the groups in the column `group_name`.
fn format_reference_predictions(group_name: &str) -> String {
    let rows: Vec<[f64; 5]> = serde_json::from_value(read_reference("bootstrap")["rows"].take()).unwrap();
    let mut csv = format!("learner,row,{group_name},truth,weight,predicted,score:1\n");
    for (index, [group, truth, weight, scores @ ..]) in rows.into_iter().enumerate() {
        for (learner, score) in ["first", "second"].into_iter().zip(scores) {
            csv += &format!("{learner},{index},g{group},{truth},{weight},{},{score}\n", u8::from(score > 0.5));
        }
    }
    csv
}

#[test]
fn intervals_on_many_weighted_groups_are_close_to_those_of_a_plain_cluster_bootstrap() {
    let csv = format_reference_predictions("group");
    let first = score_as_json(&csv, &["--learner", "first"]);
    let second = score_as_json(&csv, &["--learner", "second", "--baseline", "first"]);
    let reference = read_reference("bootstrap");
    assert_eq!(reference["intervals"].as_object().unwrap().len(), 5);
    for (metric, intervals) in reference["intervals"].as_object().unwrap() {
        for (index, actual) in
            [&first["intervals"][metric], &second["against_baseline"][metric]].into_iter().enumerate()
        {
            let expected: [f64; 2] = serde_json::from_value(intervals[index].clone()).unwrap();
            for (actual, bound) in get_bounds(actual).into_iter().zip(expected) {
                assert_near(actual, bound, 0.15 * (expected[1] - expected[0]));
            }
        }
    }
}

#[test]
fn score_finds_the_groups_by_name_and_ignoring_them_narrows_the_intervals() {
    let score_first = |group_name: &str, flags: &[&str]| {
        score_as_json(&format_reference_predictions(group_name), &[flags, &["--learner", "first"]].concat())
    };
    let grouped = score_first("Patient ID", &[]);
    assert_eq!([&grouped["group"], &grouped["groups"]], [&json!("Patient ID"), &json!(150)]);
    assert_eq!(score_first("site", &["--group", "site"])["intervals"], grouped["intervals"]);
    let ungrouped = score_first("Patient ID", &["--group", "none"]);
    assert_eq!(ungrouped["group"], Value::Null);
    let [grouped_width, ungrouped_width] =
        [grouped, ungrouped].map(|json| get_bounds(&json["intervals"]["auc"])).map(|[low, high]| high - low);
    assert!(grouped_width > 1.3 * ungrouped_width, "{grouped_width} and {ungrouped_width}");

    let csv = format_reference_predictions("group");
    let phrases = ["95% interval", "150 groups", "Differences from first", "paired bootstrap test", "P(equiv.)"];
    score_file(&csv, &["--rope", "0.01"]).expect(0).expect_stdout(&phrases);
    score_file(&csv, &["--group", "grup"]).expect(2).expect_stderr(&["no column `grup`", "`group`"]);
    for flags in [&["--baseline", "frist"][..], &["--baseline", "frist", "--learner", "second"]] {
        score_file(&csv, flags).expect(2).expect_stderr(&["no learner `frist`", "`first`"]);
    }
}

#[test]
fn score_omits_what_the_rows_cannot_support_and_says_why() {
    let create_csv = |key: &str, get_key: fn(usize) -> String| {
        let lines = (0..40).map(|row| format!("{},{},{}\n", get_key(row), u8::from(row < 4), u8::from(row % 7 == 0)));
        format!("{key},truth,predicted\n{}", lines.collect::<String>())
    };
    let get_reason = |json: &Value, metric: &str| {
        assert_eq!(json["intervals"][metric], Value::Null);
        json["omitted_intervals"][metric].as_str().unwrap().to_owned()
    };
    let few_positives = score_as_json(&create_csv("group", |_| String::new()), &[]);
    assert!(get_reason(&few_positives, "f1").contains("fewer than 5 distinct rows"));
    assert_eq!(few_positives["intervals"]["accuracy"]["method"], "wilson");
    assert_eq!(few_positives["intervals"]["specificity"]["method"], "bootstrap");
    let few_groups = create_csv("group", |row| (row % 4).to_string());
    assert!(get_reason(&score_as_json(&few_groups, &[]), "accuracy").contains("fewer than 5 groups"));
    score_file(&few_groups, &[]).expect(0).expect_stdout(&["There is no confidence interval, because"]);
    for flags in [&[][..], &["--pool"]] {
        let folds = score_as_json(&create_csv("fold", |row| (row % 2).to_string()), flags);
        assert!(get_reason(&folds, "accuracy").contains("several folds"));
    }

    let reordered = "learner,row,truth,predicted\na,0,x,x\na,1,x,y\na,2,y,y\nb,1,x,x\nb,0,x,x\nb,2,y,y\n";
    assert!(!score_file(reordered, &[]).expect(0).stdout.contains("Differences"));
    score_file(reordered, &["--baseline", "a"]).expect(2).expect_stderr(&["same rows in the same order"]);
}

/// A study of every metric on a holdout of 90 groups, with these further data set `keys` and `learners`.
fn create_study(keys: &str, learners: &str) -> Scratch {
    let metrics = Metric::ALL.map(Metric::name).join(", ");
    let scratch = Scratch::with_spec(&format!(
        "datasets: [{{path: d.csv, {keys}}}]\nresampling: holdout\nmetrics: [{metrics}]\nlearners: {{{learners}}}"
    ));
    let mut rng = Stream::new(2).to_rng();
    let mut csv = "g,w,x,class\n".to_owned();
    for group in 0..90 {
        let effect = rng.next_normal();
        for _ in 0..2 + group % 3 {
            let value = 1.5 * f64::from(group % 2) + effect + 0.3 * rng.next_normal();
            csv += &format!("{group},{},{value:.5},{}\n", 1 + rng.next_below(3), group % 2);
        }
    }
    scratch.write("d.csv", csv);
    scratch
}

#[test]
fn every_metric_has_an_interval_and_a_test_which_score_reproduces() {
    for keys in ["drop: [g, w], group: none", "drop: w, group: g", "group: g, weight: w"] {
        let scratch = create_study(keys, "base: majority, bayes: naive_bayes");
        scratch.run();
        let predictions = scratch.foldwise(&["predictions", "results/study"]).expect(0).stdout;
        let json = score_as_json(&predictions, &["--learner", "bayes", "--baseline", "base"]);
        for (file, field) in [("summary", "intervals"), ("comparisons", "against_baseline")] {
            let mut rows = scratch.read_csv(&format!("results/study/{file}.csv"));
            // `majority` has no NPV if it predicts the positive class.
            rows.retain(|row| row["learner"] == "bayes" && (file == "summary" || row["metric"] != "npv"));
            assert!(rows.len() >= Metric::ALL.len() - 1);
            for row in rows {
                let bounds = ["ci_low", "ci_high"].map(|column| parse_number(&row, column));
                assert!(bounds[0] < bounds[1], "{keys}: {row:?}");
                assert_eq!(get_bounds(&json[field][&row["metric"]]), bounds, "{keys}: {row:?}");
            }
        }
        assert!(json["against_baseline"]["average_precision"]["p"].as_f64().unwrap() < 0.05, "{keys}");
        let units = if keys.contains("group: g") { "resamples of whole groups" } else { "resamples of rows" };
        assert!(scratch.read("results/study/report.md").contains(units), "{keys}");
    }
}

#[test]
fn intervals_do_not_depend_on_threads_shards_or_other_learners() {
    let scratch = create_study("group: g, weight: w", "base: majority, bayes: naive_bayes");
    scratch.foldwise(&["run", "study.yaml", "--threads", "1"]).expect(0);
    let tables = read_score_tables(&scratch, "results/study");
    scratch.foldwise(&["verify", "results/study"]).expect(0);
    for index in ["0", "1"] {
        scratch.foldwise(&["run", "study.yaml", "--shard", &format!("{index}/2"), "--out", index]).expect(0);
    }
    scratch.foldwise(&["merge", "0", "1", "--out", "merged"]).expect(0);
    scratch.foldwise(&["report", "merged"]).expect(0);
    assert_eq!(read_score_tables(&scratch, "merged"), tables);

    let larger = create_study("group: g, weight: w", "base: majority, t: tree, bayes: naive_bayes");
    larger.foldwise(&["run", "study.yaml", "--threads", "3"]).expect(0);
    for file in ["results/study/summary.csv", "results/study/comparisons.csv"] {
        let [expected, actual] = [&scratch, &larger].map(|scratch| {
            let mut rows = scratch.read_csv(file);
            rows.retain(|row| row["learner"] != "t");
            for row in &mut rows {
                row.remove("p_adjusted");
            }
            rows
        });
        assert_eq!(actual, expected);
    }
}

#[test]
fn results_without_a_bootstrap_keep_their_tables_and_verify() {
    let scratch = create_study("group: g", "base: majority, bayes: naive_bayes");
    scratch.run();
    let mut manifest: Value = serde_json::from_str(&scratch.read("results/study/manifest.json")).unwrap();
    manifest["datasets"][0].as_object_mut().unwrap().remove("bootstrap_units").unwrap();
    scratch.write("results/study/manifest.json", manifest.to_string());
    scratch.foldwise(&["report", "results/study"]).expect(0);
    assert!(scratch.read_csv("results/study/summary.csv").iter().all(|row| row["ci_low"].is_empty()));
    assert!(scratch.read("results/study/report.md").contains("stored without a bootstrap"));
    scratch.foldwise(&["verify", "results/study"]).expect(0);
}

#[test]
fn compare_decides_a_significant_drop_from_the_stored_predictions() {
    let scratch = Scratch::new();
    for (name, offset) in [("train.csv", 1000), ("test.csv", 0)] {
        let lines = (1..=200).map(|row| format!("{},{}\n", (row + offset) * [1, -1][row as usize % 2], row % 2));
        scratch.write(name, format!("x,y\n{}", lines.collect::<String>()));
    }
    // The program is not declared repeatable. It misclassifies the first `error_count` rows.
    let run_model = |name: &str, error_count: usize| {
        let program = format!("{{ print NR == 1 ? \"predicted\" : (($1 < 0) != (NR <= {error_count} + 1)) }}");
        scratch.write("model.sh", format!("awk -F, '{program}' \"$2\" > \"$3\"\n"));
        scratch.write(
            "study.yaml",
            "datasets: [{path: train.csv, test: test.csv, numeric: x}]\nmetrics: [f1]\n\
             learners: {m: {type: command, run: [sh, model.sh]}}",
        );
        scratch.foldwise(&["run", "study.yaml", "--out", name]).expect(0);
    };
    for (name, error_count) in [("old", 0), ("slight", 2), ("clear", 12)] {
        run_model(name, error_count);
    }
    scratch.foldwise(&["compare", "old", "slight"]).expect(2);
    let output = scratch.foldwise(&["compare", "old", "clear", "--json"]).expect(1);
    let json: Value = serde_json::from_str(&output.stdout).unwrap();
    assert!(json["changes"][0]["p_adjusted"].as_f64().unwrap() < 0.01);
    std::fs::remove_dir_all(scratch.path("old/stored-fits")).unwrap();
    scratch.foldwise(&["compare", "old", "clear"]).expect(2).expect_stdout(&["UNDECIDED"]);
}
