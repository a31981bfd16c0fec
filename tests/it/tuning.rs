//! Grid search and nested cross-validation, run from a spec, and their protection against leakage.

use crate::common::{Scratch, generate_noise_csv, read_estimate};
use foldwise::random::Stream;

#[test]
fn a_grid_point_is_byte_identical_to_that_learner_alone() {
    let grids = [
        ("type: svm, grid: {c: [0.1, 10], gamma: [0.05, 1]}", "[c=10,gamma=0.05]", "type: svm, c: 10, gamma: 0.05"),
        ("type: tree, grid: {max_depth: [2, 4, null]}", "[max_depth=4]", "type: tree, max_depth: 4"),
        (
            "type: tree, prune: cost_complexity, grid: {ccp_alpha: [0, 0.02]}",
            "[ccp_alpha=0.02]",
            "type: tree, prune: cost_complexity, ccp_alpha: 0.02",
        ),
        (
            "type: forest, grid: {members: [3, 9], max_depth: [3, 6]}",
            "[members=3,max_depth=3]",
            "type: forest, members: 3, max_depth: 3",
        ),
        (
            "type: adaboost, grid: {members: [4, 8], base.max_depth: [1, 2]}",
            "[members=4,base.max_depth=2]",
            "type: adaboost, members: 4, base: {max_depth: 2}",
        ),
        (
            "type: bagging, base: svm, grid: {members: [2, 5], base.c: [1, 5]}",
            "[members=2,base.c=5]",
            "type: bagging, members: 2, base: {type: svm, c: 5}",
        ),
    ];
    for (grid, point, alone) in grids {
        let export_predictions = |settings: &str, name: &str| {
            let scratch = Scratch::with_spec(&format!(
                "datasets: [glass]\nresampling: {{folds: 3}}\nlearners: {{a: {{{settings}}}}}"
            ));
            scratch.run();
            let output = scratch.foldwise(&["predictions", "results/study", "--learner", name]).expect(0).stdout;
            output.replace(&format!("\"{name}\""), "a").replace(name, "a")
        };
        assert!(export_predictions(grid, &format!("a{point}")) == export_predictions(alone, "a"), "{grid}");
    }
}

#[test]
fn tuning_stores_each_folds_choice_and_warns_of_an_edge() {
    let scratch = Scratch::with_spec(
        "datasets: [vehicle]\nresampling: {folds: 3}\nlearners: {a: {type: tree, tune: {max_depth: [1, 2, 5]}}, b: {type: tree, max_depth: 5}}",
    );
    scratch.run().expect_stderr(&["edge", "max_depth"]);
    let choices = scratch.read_csv("results/study/tuning.csv");
    assert!(choices.len() == 3 && choices.iter().all(|row| row["key"] == "max_depth" && row["value"] == "5"));
    assert_eq!(read_estimate(&scratch, "a", "auc"), read_estimate(&scratch, "b", "auc"));
}

const OVERFITTING_SVM: &str = "{type: svm, c: 100, tune: {gamma: [0.001, 100]}, tuning: {folds: 3, metric: accuracy}}";

#[test]
fn on_random_labels_tuned_learners_score_at_chance_in_folds_ensembles_and_bootstraps() {
    for resampling in ["{folds: 4}", "{method: bootstrap, samples: 4, estimator: oob}"] {
        let learners = format!(
            "tuned: {OVERFITTING_SVM}, bag: {{type: bagging, members: 3, base: {OVERFITTING_SVM}}}, depth: {{type: tree, tune: {{max_depth: [1, 30]}}}}"
        );
        let scratch = Scratch::with_spec(&format!(
            "datasets: [{{path: d.csv, drop: group}}]\nresampling: {resampling}\nlearners: {{{learners}}}"
        ));
        scratch.write("d.csv", generate_noise_csv(400, 1, 5));
        scratch.run();
        for (learner, metric) in
            ["tuned", "bag", "depth"].into_iter().flat_map(|learner| [(learner, "accuracy"), (learner, "auc")])
        {
            let value = read_estimate(&scratch, learner, metric);
            assert!((value - 0.5).abs() < 0.08, "{learner} has {metric} {value} under {resampling}");
        }
    }
}

/// Data set keys that let copies of a row fall on both sides of a split.
const INDEPENDENT_ROWS: &str = "drop: group, group: none, duplicates: independent";

/// With copies on both sides of an inner split, the deep tree would win by memorising them.
#[test]
fn copies_of_a_row_do_not_leak_across_inner_folds() {
    let mut rng = Stream::new(9).to_rng();
    let format_row = |group| {
        let x = rng.next_normal();
        format!("{x:.5},{:.5},{group},{}\n", rng.next_normal(), u8::from((x > 0.0) != (rng.next_uniform() < 0.25)))
    };
    let lines: Vec<String> = (0..400).map(format_row).collect();
    let cases = [
        ("drop: group", 1, "{method: bootstrap, samples: 5, estimator: oob}", "1"),
        ("group: group", 4, "{folds: 5}", "1"),
        ("drop: group", 4, "{folds: 5}", "1"),
        (INDEPENDENT_ROWS, 4, "{folds: 5}", "30"),
    ];
    for (dataset_keys, copies, resampling, expected_depth) in cases {
        let spec = format!(
            "datasets: [{{path: d.csv, {dataset_keys}}}]\nresampling: {resampling}\nlearners: {{a: {{type: tree, tune: {{max_depth: [30, 1]}}}}}}"
        );
        let scratch = Scratch::with_spec(&spec);
        scratch.write("d.csv", format!("x,y,group,class\n{}", lines.concat().repeat(copies)));
        scratch.run();
        let choices: Vec<String> =
            scratch.read_csv("results/study/tuning.csv").iter().map(|row| row["value"].clone()).collect();
        assert_eq!(choices, [expected_depth; 5], "{dataset_keys} with {copies} copies");
    }
}

#[test]
fn out_of_bag_votes_come_from_members_that_saw_none_of_the_group() {
    let scratch = Scratch::with_spec(
        "datasets: [{path: d.csv, group: group}]\nresampling: holdout\nlearners: {a: {type: bagging, oob: true}}",
    );
    scratch.write("d.csv", generate_noise_csv(600, 2, 11));
    scratch.run();
    let accuracy: f64 = scratch.read_csv("results/study/out_of_bag.csv")[0]["accuracy"].parse().unwrap();
    assert!((accuracy - 0.5).abs() < 0.08, "{accuracy}");
}

#[test]
fn repeated_rows_score_at_chance_under_group_and_leak_without_it() {
    let accuracy = |dataset_keys: &str| {
        let scratch = Scratch::with_spec(&format!(
            "datasets: [{{path: d.csv, {dataset_keys}}}]\nresampling: {{folds: 5}}\nlearners: {{a: tree}}"
        ));
        scratch.write("d.csv", generate_noise_csv(300, 4, 11));
        scratch.run();
        read_estimate(&scratch, "a", "accuracy")
    };
    assert!((accuracy("group: group") - 0.5).abs() < 0.08);
    assert!(accuracy(INDEPENDENT_ROWS) > 0.9);
}

#[test]
fn tuning_defaults_to_the_first_metric_that_the_learner_supports() {
    let scratch = Scratch::with_spec(
        "datasets: [wdbc]\nresampling: {folds: 2}\nmetrics: [log_loss, auc, accuracy]\ntuning: {folds: 2}\nlearners:
  default: {type: tree, tune: {max_depth: [1, 20]}}
  explicit: {type: tree, tune: {max_depth: [1, 20]}, tuning: {metric: log_loss}}
  margins: {type: linear_svm, tune: {c: [0.1, 1]}}
  labels: {type: command, run: [sh, model.sh], repeatable: true, tune: {params.answer: [malignant, benign]}}",
    );
    scratch.write(
        "model.sh",
        r#"answer=$(tr -d ' \n' < "$FOLDWISE_TASK" | sed 's/.*"answer":"\([a-z]*\)".*/\1/')
        awk -v answer="$answer" '{ print NR == 1 ? "predicted" : answer }' "$2" > "$3""#,
    );
    scratch.run();
    let manifest: serde_json::Value = serde_json::from_str(&scratch.read("results/study/manifest.json")).unwrap();
    assert_eq!(manifest["spec"]["learners"]["default"]["tuning"]["metric"], "log_loss");
    assert_eq!(manifest["spec"]["learners"]["margins"]["tuning"]["metric"], "auc");
    assert_eq!(read_estimate(&scratch, "default", "log_loss"), read_estimate(&scratch, "explicit", "log_loss"));
    let rows = scratch.read_csv("results/study/tuning.csv");
    let choices =
        rows.iter().filter(|row| row["learner"] == "labels").map(|row| format!("{}={}", row["key"], row["value"]));
    assert_eq!(choices.collect::<Vec<_>>(), ["params.answer=benign", "tuning.metric=accuracy"].repeat(2));
    scratch.foldwise(&["verify", "results/study", "--allow-commands"]).expect(0);
}
