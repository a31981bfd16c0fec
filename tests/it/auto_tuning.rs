//! `tune: auto`, linear ranges, racing, the names of grid rows, and the work that `check` reports.

use crate::common::{Scratch, read_estimate, read_score_tables};
use serde_json::{Value as Json, json};

fn create_study(learners: &str) -> Scratch {
    Scratch::with_spec(&format!(
        "datasets: [iris]\nresampling: {{folds: 2}}\nmetrics: [log_loss, auc]\nlearners: {{{learners}}}"
    ))
}

fn read_manifest(scratch: &Scratch) -> Json {
    serde_json::from_str(&scratch.read("results/study/manifest.json")).unwrap()
}

/// The values of `key` that tuning.csv has for `learner`.
fn read_choices(scratch: &Scratch, learner: &str, key: &str) -> Vec<String> {
    let rows = scratch.read_csv("results/study/tuning.csv").into_iter();
    rows.filter(|row| row["learner"] == learner && row["key"] == key).map(|row| row["value"].clone()).collect()
}

fn list_learner_names(scratch: &Scratch) -> Vec<String> {
    let manifest = read_manifest(scratch);
    manifest["learners"].as_array().unwrap().iter().map(|entry| entry["name"].as_str().unwrap().to_owned()).collect()
}

const TUNABLE_TYPES: [&str; 11] = [
    "tree",
    "svm",
    "linear_svm",
    "knn",
    "logistic",
    "naive_bayes",
    "bagging",
    "forest",
    "extra_trees",
    "adaboost",
    "gradient_boosting",
];

#[test]
fn every_search_space_is_valid_documented_and_starts_with_the_defaults() {
    let documentation = include_str!("../../docs/tuning.md");
    let registry = foldwise::learn::Registry::default();
    for name in TUNABLE_TYPES {
        let tuned = registry.read_learner(&json!({"type": name, "tune": "auto"})).unwrap();
        assert_eq!(tuned.learner.sub_learners().len(), if name == "naive_bayes" { 9 } else { 30 }, "{name}");
        assert_eq!(tuned.settings["tuning"]["method"], "racing");
        assert_eq!(registry.read_learner(&tuned.settings).unwrap().settings, tuned.settings);
        let row = documentation.lines().find(|line| line.starts_with(&format!("| `{name}` |"))).unwrap();
        let defaults = registry.read_learner(&json!(name)).unwrap().settings;
        for (key, values) in tuned.settings["tune"].as_object().unwrap() {
            let expected = match values.as_array() {
                Some(items) => format!("`{key}` {}", items.iter().map(Json::to_string).collect::<Vec<_>>().join(", ")),
                None => format!("`{key}` {} to {}", values["from"].as_f64().unwrap(), values["to"].as_f64().unwrap()),
            };
            assert!(row.contains(&expected.replace('"', "")), "{expected} is not in {row}");
            let default = defaults.pointer(&format!("/{}", key.replace('.', "/"))).unwrap();
            assert_eq!(&tuned.settings["tuning"]["first_candidate"][key], default);
        }
    }
}

#[test]
fn auto_omits_the_keys_that_are_set_and_a_budget_of_one_gives_the_defaults() {
    let scratch = create_study(
        "plain: {type: adaboost, members: 5}, one: {type: adaboost, members: 5, tune: auto, tuning: {budget: 1}}, \
         linear: {type: svm, kernel: linear, tune: auto, tuning: {budget: 3}}, \
         rows: {type: tree, max_depth: null, grid: {criterion: [gini, entropy]}, tune: auto}, \
         kernels: {type: svm, grid: {kernel: [rbf, linear, poly]}, tune: auto, tuning: {budget: 3}}",
    );
    assert!(!scratch.run().stderr.contains("edge"));
    assert_eq!(read_estimate(&scratch, "one", "log_loss"), read_estimate(&scratch, "plain", "log_loss"));
    let manifest = read_manifest(&scratch);
    let list_keys = |name: &str| -> Vec<&String> {
        manifest["spec"]["learners"][name]["tune"].as_object().unwrap().keys().collect()
    };
    assert_eq!(list_keys("one"), ["learning_rate", "base.max_depth"]);
    assert_eq!(list_keys("linear"), ["c"]);
    assert_eq!(list_keys("rows"), ["min_leaf"]);
    scratch.foldwise(&["verify", "results/study"]).expect(0);
    scratch.foldwise(&["list", "learners"]).expect(0).expect_stdout(&["tune: auto", "base.max_depth", "stacking"]);
}

#[test]
fn invalid_searches_and_row_names_are_rejected_with_their_line() {
    for (learner, phrase) in [
        ("type: majority, tune: auto", "no search space for `majority`"),
        ("type: voting, of: [tree], tune: auto", "the learners in `of`"),
        ("type: logistic, c: 1, tune: auto", "already set"),
        ("type: tree, tune: automatic", "expected `auto`, or a map"),
        ("type: tree, tune: auto, tuning: {method: race}", "did you mean `racing`"),
        ("type: tree, tune: auto, tuning: {first_candidate: {min_leaf: 1}}", "one value for each tuned key"),
        ("type: tree, threshold: 0.3, tune: auto, tuning: {ensemble: 2}", "would discard the `threshold`"),
        ("type: tree, grid: {min_gain: {from: 0, to: 1}}", "add `scale: linear`"),
        ("type: tree, grid: {min_leaf: [1, 2]}, row_names: [one]", "has 1 name, and the grid has 2 rows"),
        ("type: tree, grid: {min_leaf: [1, 2]}, row_names: 'x {min_lef}'", "did you mean `min_leaf`"),
        ("type: tree, grid: {min_leaf: [1, 2]}, row_names: same", "would be called `same`"),
        ("type: tree, grid: {min_leaf: [1, 2]}, row_names: [one, ' ']", "an empty name"),
    ] {
        let output = create_study(&format!("a: {{{learner}}}")).foldwise(&["check", "study.yaml"]);
        output.expect(2).expect_stderr(&[phrase, "line 4"]);
    }
}

#[test]
fn linear_ranges_have_equal_differences_and_grid_rows_can_be_renamed() {
    let scratch = create_study(
        "a: {type: tree, grid: {min_gain: {from: 0, to: 0.2, scale: linear}}, row_names: 'gain {min_gain}'}, \
         b: {type: tree, grid: {max_depth: {from: 1, to: 7, steps: 3, scale: linear}}}, \
         c: {type: svm, kernel: poly, grid: {coef0: {from: -0.1, to: 0.2, steps: 4, scale: linear}}, \
             row_names: '{coef0}'}, \
         d: {type: tree, grid: {max_depth: [1, null]}, row_names: [stump, full]}",
    );
    scratch.write("study.yaml", scratch.read("study.yaml") + "\nbaseline: stump");
    scratch.run();
    let expected = "gain 0;gain 0.05;gain 0.1;gain 0.15;gain 0.2;b[max_depth=1];b[max_depth=4];b[max_depth=7];\
                    -0.1;0;0.1;0.2;stump;full";
    assert_eq!(list_learner_names(&scratch).join(";"), expected);
    assert_eq!(read_estimate(&scratch, "stump", "auc"), read_estimate(&scratch, "b[max_depth=1]", "auc"));
    scratch.foldwise(&["verify", "results/study"]).expect(0);
}

#[test]
fn a_random_search_draws_uniformly_from_a_linear_range() {
    let learners = (0..40).map(|seed| {
        format!(
            "a{seed}: {{type: naive_bayes, tune: {{alpha: {{from: 0.001, to: 1, scale: linear}}}}, \
             tuning: {{budget: 1, folds: 2, seed: {seed}}}}}"
        )
    });
    let scratch = create_study(&learners.collect::<Vec<_>>().join(", "));
    scratch.run();
    let rows = scratch.read_csv("results/study/tuning.csv");
    let mean = rows.iter().map(|row| row["value"].parse::<f64>().unwrap()).sum::<f64>() / rows.len() as f64;
    // The mean of log-uniform draws is 0.14.
    assert!((mean - 0.5).abs() < 0.15, "{mean}");
}

#[test]
fn racing_finds_the_exhaustive_winner_in_fewer_fits_on_any_thread_count() {
    let search = "type: logistic, tune: {c: {from: 0.0001, to: 1, steps: 30}}";
    let scratch = create_study(&format!("all: {{{search}}}, raced: {{{search}, tuning: {{method: racing}}}}"));
    scratch.foldwise(&["run", "study.yaml", "--threads", "3"]).expect(0);
    assert_eq!(read_choices(&scratch, "raced", "c"), ["1", "1"]);
    assert_eq!(read_estimate(&scratch, "raced", "log_loss"), read_estimate(&scratch, "all", "log_loss"));
    assert_eq!(read_choices(&scratch, "raced", "tuning.inner_fits"), ["48", "48"]);
    assert!(scratch.read("results/study/report.md").contains("a grid search with racing (successive halving"));
    scratch.foldwise(&["run", "study.yaml", "--threads", "1", "--out", "serial"]).expect(0);
    assert_eq!(read_score_tables(&scratch, "serial"), read_score_tables(&scratch, "results/study"));
    let output = scratch.foldwise(&["explain", "study.yaml", "--learner", "raced"]).expect(0);
    output.expect_stdout(&["Racing compared 30 candidates in 48 inner fits", "Tuning chose c = 1"]);
}

#[test]
fn check_counts_the_inner_fits_and_estimates_more_time_for_more_of_them() {
    let check = |learner: &str| -> Json {
        let output = create_study(&format!("a: {{{learner}}}")).foldwise(&["check", "study.yaml", "--json"]);
        serde_json::from_str(&output.expect(0).stdout).unwrap()
    };
    for (learner, expected_per_fit) in [
        ("type: tree", 0),
        ("type: tree, tune: auto", 48),
        ("type: tree, tune: auto, tuning: {method: exhaustive}", 150),
        ("type: tree, tune: auto, tuning: {ensemble: 8}", 40 + 8 * 5),
        ("type: tree, calibrate: sigmoid", 5),
        ("type: bagging, members: 3, base: {tune: {max_depth: [1, 2]}}", 3 * 10),
        ("type: stacking, of: [knn, {type: tree, tune: {max_depth: [1, 2]}}], folds: 3", 3 + 3 + 4 * 10),
    ] {
        assert_eq!(check(learner)["datasets"][0]["inner_fits"], 2 * expected_per_fit, "{learner}");
    }
    let seconds = ["", "tune: auto", "tune: auto, tuning: {method: exhaustive}"]
        .map(|keys| check(&format!("type: gradient_boosting, {keys}"))["estimated_seconds"].as_f64().unwrap());
    let added_time_ratio = (seconds[2] - seconds[0]) / (seconds[1] - seconds[0]);
    assert!((added_time_ratio - 150.0 / 48.0).abs() < 0.2, "{seconds:?}");
    let output = create_study("a: {type: tree, tune: auto}").foldwise(&["check", "study.yaml"]).expect(0);
    output.expect_stdout(&["2 fits in all, and 96 inner fits", "Estimated run time"]);
}

/// Most inner folds have no mislabelled row. There the candidates with k = 1 to 3 have a log loss of 0, and they alone
/// would survive.
#[test]
fn racing_by_log_loss_keeps_a_cautious_candidate_past_folds_without_errors() {
    let format_row = |row: usize| format!("{},{}\n", row % 2 * 10_000 + row, (row % 2) ^ usize::from(row % 67 == 30));
    let search = "type: knn, tune: {k: [1, 2, 3, 74, 76, 78]}";
    let scratch = Scratch::with_spec(&format!(
        "datasets: [{{path: d.csv, detect_roles: false}}]\nresampling: {{folds: 10}}\nmetrics: [log_loss]\n\
         learners: {{all: {{{search}}}, raced: {{{search}, tuning: {{method: racing}}}}}}"
    ));
    scratch.write("d.csv", format!("x,class\n{}", (0..200).map(format_row).collect::<String>()));
    scratch.run();
    let [exhaustive_loss, racing_loss] = ["all", "raced"].map(|learner| read_estimate(&scratch, learner, "log_loss"));
    assert!(racing_loss < 1.2 * exhaustive_loss, "{racing_loss} against {exhaustive_loss}");
}
