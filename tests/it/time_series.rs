//! The `time` key and forward-chaining splits, through the binary and the library.

use crate::common::{Row, Scratch, parse_csv, read_estimate, read_score_tables};
use foldwise::classifiers::{Bagging, BaggingParams, BaseLearner, GradientBoosting, GradientBoostingParams, Majority};
use foldwise::data::{Dataset, FeatureColumn, Gap};
use foldwise::learn::{FitContext, FitResult, Learner, Model, View};
use foldwise::metrics::{Metric, Predictions};
use foldwise::model_selection::{Candidate, HyperparameterSearch, SearchParams};
use foldwise::random::Stream;
use foldwise::{cross_validate, resample::Resampling};
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

/// The lines of an unsorted file with the columns `day,x,z,shop,class`. The class keeps one random value for eight
/// days, and `x` increases with the day, so that only the rows of neighbouring days predict a row.
fn generate_lines(row_count: usize) -> Vec<String> {
    let mut rng = Stream::new(3).to_rng();
    let mut class = "no";
    let format_line = |day: usize| {
        if day.is_multiple_of(8) {
            class = ["no", "yes"][rng.next_below(2)];
        }
        let x = day as f64 + 0.3 * rng.next_uniform();
        format!("{day},{x:.3},{:.3},s{},{class}\n", rng.next_normal(), rng.next_below(3))
    };
    let mut lines: Vec<String> = (0..row_count).map(format_line).collect();
    rng.shuffle(&mut lines);
    lines
}

fn create_study(row_count: usize, spec: &str) -> Scratch {
    let scratch = Scratch::with_spec(spec);
    scratch.write("d.csv", format!("day,x,z,shop,class\n{}", generate_lines(row_count).concat()));
    scratch
}

/// The `row`s that have `role` in `fold`.
fn list_rows(splits: &[Row], fold: usize, role: &str) -> Vec<usize> {
    let rows = splits.iter().filter(|row| row["fold"] == fold.to_string() && row["role"] == role);
    rows.map(|row| row["row"].parse().unwrap()).collect()
}

#[test]
fn shuffled_folds_inflate_the_score_on_drifting_data_and_time_does_not() {
    let scratch = create_study(
        480,
        "datasets:\n  - {path: d.csv, time: day}\n  - {path: d.csv, name: shuffled, time: day, resampling: cv}\n\
         learners: {cart: tree, base: majority}\nmetrics: [accuracy]",
    );
    let unwrapped = scratch.run().expect_stderr(&["ignores `time`"]).stdout.replace('\n', " ");
    assert!(unwrapped.contains("On d: Diebold-Mariano test") && unwrapped.contains("On shuffled: corrected resampled"));
    let summary = scratch.read_csv("results/study/summary.csv");
    let estimates: Vec<f64> =
        summary.iter().filter(|row| row["learner"] == "cart").map(|row| row["estimate"].parse().unwrap()).collect();
    assert!(estimates[0] < 0.65 && estimates[1] > 0.8, "{estimates:?}");
    let report = scratch.read("results/study/report.md");
    for phrase in ["forward chaining over 5 test periods", "inner splits ran forward", "which the splits ignored"] {
        assert!(report.contains(phrase), "{phrase}");
    }
    let predictions = scratch.foldwise(&["predictions", "results/study", "--dataset", "d"]).expect(0).stdout;
    assert_eq!(parse_csv(&predictions).len(), 2 * 400);
}

#[test]
fn time_overrides_an_inherited_shuffle_and_row_order_replaces_a_missing_time() {
    let scratch = create_study(60, "datasets: [{path: d.csv, time: day}]\nresampling: cv\nlearners: {cart: tree}");
    let output = scratch.foldwise(&["check", "study.yaml", "--json"]).expect(0);
    let overview = &serde_json::from_str::<serde_json::Value>(&output.stdout).unwrap()["datasets"][0];
    assert_eq!((&overview["time"], &overview["numeric"], &overview["fits"]), (&"day".into(), &2.into(), &5.into()));
    assert!(overview["warnings"].to_string().contains("uses `time_series`"));

    scratch
        .write("study.yaml", "datasets: [{path: d.csv, drop: day}]\nresampling: time_series\nlearners: {cart: tree}");
    scratch.run().expect_stderr(&["file order"]);
    let splits = parse_csv(&scratch.foldwise(&["splits", "study.yaml"]).expect(0).stdout);
    assert_eq!(list_rows(&splits, 0, "train"), Vec::from_iter(0..10));
    assert_eq!(list_rows(&splits, 4, "test"), Vec::from_iter(50..60));
    let arguments = ["submit", "d.csv", "--shards", "2", "--dry-run", "--time-column", "day", "--time", "1:00:00"];
    scratch.foldwise(&arguments).expect(0).expect_stdout(&["--time=day", "1:00:00"]);
    scratch.foldwise(&["run", "d.csv", "--time", "day"]).expect(0).expect_stdout(&["Diebold-Mariano"]);
}

/// A study of the rows `time,x,class` with these `times`.
fn create_dated_study(times: &[&str], keys: &str) -> Scratch {
    let scratch =
        Scratch::with_spec(&format!("datasets: [{{path: d.csv, time: when, {keys}}}]\nlearners: {{a: tree}}"));
    let format_line = |(row, time): (usize, &&str)| format!("{time},{},{}\n", row * row % 7, ["no", "yes"][row % 2]);
    scratch.write("d.csv", format!("when,x,class\n{}", times.iter().enumerate().map(format_line).collect::<String>()));
    scratch
}

#[test]
fn a_duration_gap_is_exact_in_every_spelling_of_the_dates() {
    let days = [1, 2, 3, 8, 9, 10, 13, 20, 21];
    type DayFormatter = fn(u32) -> String;
    let spellings: [(DayFormatter, &str); 4] = [
        (|day| format!("2024-03-{day:02}"), ""),
        (|day| format!("{day:02}/03/2024"), ""),
        (|day| format!("202403{day:02}"), "date_format: '%Y%m%d',"),
        (|day| format!("2024-03-{day:02}T{:02}:10:00+{:02}:00", 7 + day % 5, day % 5), ""),
    ];
    for (format_day, keys) in spellings {
        let times = days.map(format_day);
        let keys = format!("{keys} duplicates: independent, resampling: {{method: time_series, folds: 2, gap: 5d}}");
        let scratch = create_dated_study(&times.each_ref().map(String::as_str), &keys);
        let splits = parse_csv(&scratch.foldwise(&["splits", "study.yaml"]).expect(0).stdout);
        assert_eq!([list_rows(&splits, 0, "train"), list_rows(&splits, 0, "test")], [vec![0, 1], vec![3, 4, 5]]);
        assert_eq!([list_rows(&splits, 1, "train"), list_rows(&splits, 1, "test")], [[0, 1, 2], [6, 7, 8]]);
    }
}

#[test]
#[cfg(feature = "parquet")]
fn a_parquet_date_column_takes_a_duration_gap() {
    let scratch = Scratch::new();
    scratch.write("d.parquet", include_bytes!("../reference/tables/daily.parquet"));
    let dataset =
        "{path: d.parquet, time: day, duplicates: independent, resampling: {method: time_series, folds: 2, gap: 2d}}";
    scratch.write("study.yaml", format!("datasets: [{dataset}]\nlearners: {{a: tree}}"));
    let splits = parse_csv(&scratch.foldwise(&["splits", "study.yaml"]).expect(0).stdout);
    assert_eq!(list_rows(&splits, 0, "train"), [0, 1]);
}

#[test]
fn without_an_inner_fold_a_learner_that_needs_held_out_rows_fails() {
    let learners = [
        ("{type: tree, tune: {max_depth: [1, 4]}}", "`tune`"),
        ("{type: svm, probability: true}", "`probability: true`"),
        ("{type: adaboost, members: 4, probability: true}", "`probability: true`"),
        ("{type: tree, calibrate: sigmoid}", "`calibrate` or `threshold`"),
        ("{type: stacking, of: [tree, knn], folds: 2}", "stacking"),
        ("{type: tree, threshold: {optimize: f1}}", "`calibrate` or `threshold`"),
        ("{type: tree, preprocess: [target_encode]}", "`target_encode`"),
    ];
    let designs = [
        ("time: day, resampling: {method: time_series, gap: 12}", "lower `gap` or `folds`"),
        ("group: half, resampling: {method: cv, folds: 2}", "a single group"),
    ];
    let format_line = |day: usize| format!("h{},{day},{},s{},c{}\n", day % 2, day * 7 % 11, day % 4, day % 3 / 2);
    let lines: String = (0..120).map(format_line).collect();
    for (keys, advice) in designs {
        for (learner, purpose) in learners {
            let others =
                "pruned: {type: tree, prune: cost_complexity}, boosting: {type: gradient_boosting, members: 5}";
            let spec = format!(
                "datasets: [{{path: d.csv, {keys}}}]\ntuning: {{folds: 2}}\nlearners: {{a: {learner}, {others}}}"
            );
            let scratch = Scratch::with_spec(&spec);
            scratch.write("d.csv", format!("half,day,x,shop,class\n{lines}"));
            let output = scratch.foldwise(&["run", "study.yaml", "--out", "out"]).expect(3);
            let messages = output.stdout + &output.stderr;
            assert!(messages.contains(&format!("{purpose} needs an inner fold")), "{learner}: {messages}");
            assert!(messages.contains(advice), "{messages}");
            let problems = scratch.read_csv("out/problems.csv");
            let mut missing_folds =
                problems.iter().filter(|row| row.values().any(|cell| cell.contains("needs an inner")));
            assert!(missing_folds.all(|row| row["learner"] == "a"));
        }
    }
}

#[test]
fn check_warns_of_a_gap_that_leaves_no_inner_fold() {
    let keys = "resampling: {method: time_series, gap: 12}";
    let scratch = create_study(120, &format!("datasets: [{{path: d.csv, time: day, {keys}}}]{INNER_SPLIT_LEARNERS}"));
    let output = scratch.foldwise(&["check", "study.yaml"]).expect(0);
    assert!((output.stdout + &output.stderr).contains("too few for an inner split in"));
}

#[test]
fn invalid_times_and_impossible_splits_are_errors() {
    let numbers = ["1", "2", "3", "4", "5", "6"];
    let cases: [(&[&str], &str, &[&str]); 9] = [
        (&["1", "2", "", "4"], "", &["d.csv, line 4", "time column `when` has no value"]),
        (&["2024-01-01", "2024-01-02", "soon", "2024-01-04"], "", &["`soon`", "not a valid date", "give every row"]),
        (&["spring", "summer", "autumn", "winter"], "", &["`spring`", "a date, a timestamp or a number"]),
        (&["01/02/2024", "02/03/2024", "03/04/2024", "04/05/2024"], "", &["date_format"]),
        (&["1", "1", "2", "2", "3", "3"], "", &["3 distinct times, too few for 5 folds", "folds: 2"]),
        (&numbers, "resampling: {method: time_series, gap: 1}", &["`gap` covers all"]),
        (&numbers, "resampling: {method: time_series, gap: 2d}", &["`gap` is a duration"]),
        (&numbers, "resampling: {method: time_series, gap: -1}", &["or a duration"]),
        (&numbers, "resampling: {method: time_series, repeats: 2}", &["unknown key `repeats`"]),
    ];
    for (times, keys, phrases) in cases {
        create_dated_study(times, keys).foldwise(&["check", "study.yaml"]).expect(2).expect_stderr(phrases);
    }
}

#[test]
fn a_group_with_training_rows_is_not_tested() {
    let scratch = create_study(60, "datasets: [{path: d.csv, time: day, group: shop}]\nlearners: {cart: tree}");
    scratch.foldwise(&["check", "study.yaml"]).expect(2).expect_stderr(&["has no test rows", "`group: none`"]);
    let lines = (0..60).map(|day| format!("{day},{},p{},{}\n", day * day % 61, day / 4, ["no", "yes"][day % 2]));
    scratch.write("d.csv", format!("day,x,shop,class\n{}", lines.collect::<String>()));
    scratch.write(
        "study.yaml",
        "datasets: [{path: d.csv, time: day, group: shop, duplicates: independent}]\nlearners: {cart: tree}",
    );
    scratch.run().expect_stderr(&["6 of the 50 rows in test periods"]);
    let splits = parse_csv(&scratch.foldwise(&["splits", "study.yaml"]).expect(0).stdout);
    assert_eq!(list_rows(&splits, 0, "test"), Vec::from_iter(12..20));
}

#[test]
fn fixed_splits_get_a_test_only_if_they_are_consecutive_periods() {
    let learners = "learners: {cart: tree, base: majority}\nmetrics: [accuracy]";
    let scratch = create_study(120, &format!("datasets: [{{path: d.csv, time: day}}]\n{learners}"));
    scratch.run();
    let generated = read_score_tables(&scratch, "results/study");
    scratch.write("forward.csv", scratch.foldwise(&["splits", "study.yaml"]).expect(0).stdout);
    scratch.write("shuffled.csv", scratch.foldwise(&["splits", "d.csv", "--drop", "day"]).expect(0).stdout);
    scratch.write("t.csv", "day,x,z,shop,class\n200,1,1,s1,no\n201,2,2,s1,yes\n");
    let run_with_keys = |keys: &str| {
        scratch.write("study.yaml", format!("datasets: [{{path: d.csv, time: day, {keys}}}]\n{learners}"));
        scratch.run()
    };
    run_with_keys("resampling: {method: given, path: forward.csv}");
    assert_eq!(read_score_tables(&scratch, "results/study"), generated);
    for (keys, is_forward) in [("resampling: {method: given, path: shuffled.csv}", false), ("test: t.csv", true)] {
        assert_eq!(run_with_keys(keys).stderr.contains("do not run forward"), !is_forward);
        assert_eq!(scratch.read_csv("results/study/comparisons.csv")[0]["p"], "");
        assert!(scratch.read("results/study/report.md").contains("ordered in time are not independent"));
    }
}

/// Every user of inner splits.
const INNER_SPLIT_LEARNERS: &str = "
learners:
  tuned: {type: tree, tune: {max_depth: [1, 4]}}
  pruned: {type: tree, prune: cost_complexity}
  platt: {type: svm, probability: true, preprocess: [target_encode, smote]}
  adaboost: {type: adaboost, members: 4, probability: true}
  boosting: {type: gradient_boosting, members: 12}
  bag: {type: bagging, members: 2, oob: true, base: {type: tree, prune: cost_complexity}}
metrics: [accuracy, log_loss]
";

#[test]
fn later_rows_change_no_fit_and_shards_merge_verify_and_compare() {
    let dataset = "{path: d.csv, time: day, weight: w, resampling: {method: time_series, folds: 3, gap: 2}}";
    let scratch = Scratch::with_spec(&format!("datasets: [{dataset}]\nlearning_curve: [0.5]{INNER_SPLIT_LEARNERS}"));
    // The last test period begins on day 90, so days 88 and 89 are its gap.
    let write_data = |changes_late_rows: bool| {
        let mut rng = Stream::new(5).to_rng();
        let format_line = |day: usize| {
            let is_changed = changes_late_rows && day >= 88;
            let class = usize::from(day.is_multiple_of(3));
            let x = class as f64 + rng.next_normal() + if is_changed && !(90..100).contains(&day) { 9.0 } else { 0.0 };
            let weight = if is_changed { 50.0 } else { 0.5 + (day % 4) as f64 };
            format!("{day},{x:.3},s{},{weight},{}\n", rng.next_below(3), ["no", "yes"][class ^ usize::from(is_changed)])
        };
        scratch.write("d.csv", format!("day,x,shop,w,class\n{}", (0..120).map(format_line).collect::<String>()));
    };
    let read_predictions = || {
        let mut rows = parse_csv(&scratch.foldwise(&["predictions", "results/study"]).expect(0).stdout);
        rows.retain(|row| !matches!(row["row"].parse().unwrap(), 88..90 | 100..));
        rows.iter().map(|row| format!("{} {}", row["predicted"], row["score:yes"])).collect::<Vec<_>>()
    };
    write_data(true);
    scratch.run();
    let with_changed_rows = read_predictions();
    write_data(false);
    scratch.run().expect_stderr(&["`bag` has no out-of-bag accuracy, because its members train on rows later"]);
    assert_eq!(read_predictions(), with_changed_rows);
    assert_eq!(with_changed_rows.len(), 6 * 68);
    assert!(read_estimate(&scratch, "platt", "log_loss") < 1.0);

    for (shard, out) in [("0/2", "a"), ("1/2", "b")] {
        scratch.foldwise(&["run", "study.yaml", "--shard", shard, "--out", out, "--threads", "1"]).expect(0);
    }
    scratch.foldwise(&["merge", "a", "b", "--out", "merged"]).expect(0);
    for shard in ["a", "b"] {
        std::fs::remove_dir_all(scratch.path(shard)).unwrap();
    }
    scratch.foldwise(&["report", "merged"]).expect(0);
    assert_eq!(read_score_tables(&scratch, "merged"), read_score_tables(&scratch, "results/study"));
    scratch.foldwise(&["verify", "merged"]).expect(0);
    scratch.foldwise(&["compare", "merged", "results/study"]).expect(0);
}

/// Records, for each prediction, the latest training time and the earliest predicted time. Feature 0 is the time.
#[derive(Clone, Default)]
struct Recorder(Arc<Mutex<Vec<(f64, f64)>>>);

struct RecordingModel {
    recorder: Recorder,
    last_training_time: f64,
    model: Box<dyn Model>,
}

impl Learner for Recorder {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        let times = train.row_indices().iter().map(|&row| train.data().value(row as usize, 0));
        let last_training_time = times.fold(f64::MIN, f64::max);
        Ok(Box::new(RecordingModel {
            recorder: self.clone(),
            last_training_time,
            model: Majority.fit(train, context)?,
        }))
    }
}

impl Model for RecordingModel {
    fn predict(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
        let first_test_time = rows.iter().map(|&row| data.value(row as usize, 0)).fold(f64::MAX, f64::min);
        self.recorder.0.lock().unwrap().push((self.last_training_time, first_test_time));
        self.model.predict(data, rows, context)
    }
}

#[test]
fn a_learner_never_predicts_the_past_in_a_search_inside_a_bag() {
    let mut times: Vec<f64> = (0..240).map(|row| f64::from(row / 2)).collect();
    Stream::new(0).to_rng().shuffle(&mut times);
    let data = Dataset::new(vec![FeatureColumn::from_numbers("time", times.clone())], (0..240).map(|row| row % 2));
    let data = data.unwrap().with_times(times).unwrap();
    let recorder = Recorder::default();
    let candidates = vec![Candidate::new(recorder.clone())];
    let base = BaseLearner::new(HyperparameterSearch::new(SearchParams { candidates, ..Default::default() }).unwrap());
    let bag = Bagging::new(BaggingParams { base, members: 3, oob: true, ..Default::default() }).unwrap();
    cross_validate(&bag, &data, Resampling::time_series(3, Gap::Instants(4)).unwrap(), &[Metric::Accuracy], 0).unwrap();
    let records = recorder.0.lock().unwrap();
    assert!(records.iter().all(|(last_training_time, first_test_time)| last_training_time + 4.0 < *first_test_time));
    assert!(records.iter().map(|(_, time)| time.to_bits()).collect::<BTreeSet<_>>().len() > 12);
}

#[test]
fn boosting_with_early_stopping_learns_from_the_latest_rows() {
    // The last fold trains on 200 rows, of which only the latest 16 have x = 2. No inner fold trains on those.
    let values = (0..300).map(|row| if row < 184 { row % 2 } else { 2 });
    let labels = values.clone().map(|value| value % 2);
    let data = Dataset::new(vec![FeatureColumn::from_numbers("x", values.map(f64::from))], labels).unwrap();
    let learner = GradientBoosting::new(GradientBoostingParams { members: 60, ..Default::default() }).unwrap();
    let resampling = Resampling::time_series(2, Gap::Instants(0)).unwrap();
    let result = cross_validate(&learner, &data, resampling, &[Metric::Accuracy], 0).unwrap();
    assert_eq!(result.scores[0].fold_values, [Some(0.84), Some(1.0)]);
}
