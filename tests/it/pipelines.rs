//! `preprocess`, run from a spec: grids, tuning, stored selections, reports and errors.

use crate::common::{Scratch, read_estimate};

fn create_study(dataset: &str, learners: &str) -> Scratch {
    Scratch::with_spec(&format!("datasets: [{dataset}]\nresampling: {{folds: 3}}\nlearners: {{{learners}}}"))
}

#[test]
fn a_grid_point_is_byte_identical_to_that_pipeline_alone() {
    let mut grids = vec![
        (
            "type: svm, preprocess: [impute, select_features], grid: {preprocess.select_features.k: [2, 5], c: [1, 9]}",
            "[preprocess.select_features.k=2,c=1]",
            "type: svm, preprocess: [impute, {type: select_features, k: 2}]",
        ),
        (
            "type: tree, grid: {preprocess: [[], [impute]], max_depth: [2, 4]}",
            "[preprocess=[],max_depth=2]",
            "type: tree, max_depth: 2",
        ),
    ];
    if cfg!(feature = "linfa") {
        grids.push((
            "type: linfa_bayes, preprocess: select_features, grid: {preprocess.0.k: [2, 5]}",
            "[preprocess.0.k=5]",
            "type: linfa_bayes, preprocess: {type: select_features, k: 5}",
        ));
    }
    for (grid, point, alone) in grids {
        let export_predictions = |settings: &str, name: &str| {
            let scratch = create_study("breast_w", &format!("a: {{{settings}}}"));
            scratch.run();
            scratch.foldwise(&["verify", "results/study"]).expect(0);
            let output = scratch.foldwise(&["predictions", "results/study", "--learner", name]).expect(0).stdout;
            output.replace(&format!("\"{name}\""), "a").replace(name, "a")
        };
        assert!(export_predictions(grid, &format!("a{point}")) == export_predictions(alone, "a"), "{grid}");
    }
}

#[test]
fn the_selection_of_each_fold_is_stored_and_reported() {
    let scratch = create_study(
        "iris",
        "fixed: {type: tree, preprocess: [{type: select_features, k: 2}]}, \
         tuned: {type: forest, preprocess: [select_features], \
                 tune: {members: {from: 2, to: 9, steps: 3}, preprocess.select_features.k: [1, 3]}}",
    );
    scratch.run();
    scratch.foldwise(&["verify", "results/study"]).expect(0);
    assert!(read_estimate(&scratch, "fixed", "f1") > 0.9);
    let rows = scratch.read_csv("results/study/selected_features.csv");
    let fixed_rows: Vec<_> = rows.iter().filter(|row| row["learner"] == "fixed").collect();
    assert!(fixed_rows.len() == 6 && fixed_rows.iter().all(|row| row["feature"].to_lowercase().starts_with("petal")));
    let choices = scratch.read_csv("results/study/tuning.csv");
    let choices: Vec<_> = choices.iter().filter(|row| row["key"] == "preprocess.select_features.k").collect();
    assert_eq!(choices.len(), 3);
    for choice in choices {
        let selected = rows.iter().filter(|row| row["learner"] == "tuned" && row["fold"] == choice["fold"]);
        assert_eq!(selected.count().to_string(), choice["value"]);
    }
    let report = scratch.read("results/study/report.md").replace('\\', "");
    for phrase in [
        "Selected features on iris",
        "Preprocessing for fixed was univariate feature selection (k = 2, score = anova).",
        "Preprocessing for tuned was univariate feature selection (score = anova, k = tuned).",
    ] {
        assert!(report.contains(phrase), "no `{phrase}` in\n{report}");
    }
}

#[test]
fn explain_names_the_columns_that_the_learner_received() {
    let selection = "preprocess: [{type: select_features, k: 1}]";
    let scratch = create_study(
        "iris",
        &format!(
            "tree: {{type: tree, {selection}}}, linear: {{type: linear_svm, {selection}}}, \
             bag: {{type: bagging, members: 3, base: {{type: tree, {selection}}}}}"
        ),
    );
    for learner in ["tree", "linear", "bag"] {
        let text = scratch.foldwise(&["explain", "study.yaml", "--learner", learner]).expect(0).stdout.to_lowercase();
        let first_importance =
            text.split("feature importances").nth(1).unwrap().lines().find(|line| line.contains("al"));
        assert!(first_importance.unwrap().contains("petal"), "{text}");
        assert!(learner == "bag" || !text.contains("sepal"), "{text}");
    }
}

#[test]
fn out_of_bag_accuracy_is_omitted_after_a_step_that_reads_labels() {
    let forest = "type: forest, members: 5, oob: true";
    let learners =
        format!("a: {{{forest}, preprocess: {{type: select_features, k: 2}}}}, b: {{{forest}, preprocess: impute}}");
    let scratch = create_study("iris", &learners);
    scratch.run().expect_stderr(&["`a` has no out-of-bag accuracy"]);
    let rows = scratch.read_csv("results/study/out_of_bag.csv");
    assert!(rows.len() == 3 && rows.iter().all(|row| row["learner"] == "b"));
}

#[test]
fn invalid_steps_and_paths_are_rejected_with_their_cause() {
    for (settings, phrase) in [
        ("type: tree, preprocess: [select_feature]", "select_features"),
        ("type: tree, preprocess: [select_features]", "the key `k` is missing"),
        ("type: tree, preprocess: [{type: select_features, k: 0}]", "at least 1"),
        ("type: tree, preprocess: [{type: impute, stratgy: mean}]", "strategy"),
        ("type: tree, preprocess: [{k: 3}]", "a step needs a `type`"),
        ("type: tree, preproces: [impute]", "preprocess"),
        ("type: tree, preprocess: [SelectKBest]", "`select_features`"),
        ("type: tree, preprocess: [{type: pca, components: 1.5}]", "or a fraction above 0 and below 1"),
        ("type: tree, preprocess: [{type: smote, ratio: 2}]", "at most 1"),
        ("type: impute", "is a preprocessing step"),
        ("type: tree, tune: {preprocess.impute.indicator: [true, false]}", "add `preprocess: [impute]`"),
        ("type: tree, preprocess: [impute, impute], grid: {preprocess.impute.indicator: [true]}", "by its index"),
        ("type: tree, preprocess: [impute], grid: {preprocess.indicator: [true]}", "preprocess.TYPE.KEY"),
        ("type: tree, preprocess: [{type: select_features, k: 3, score: chi2}]", "needs non-negative values"),
    ] {
        let scratch = create_study("ionosphere", &format!("a: {{{settings}}}"));
        scratch.foldwise(&["run", "study.yaml"]).expect(2).expect_stderr(&[phrase]);
    }
}

#[test]
fn list_and_the_json_schema_show_the_steps() {
    let scratch = Scratch::new();
    scratch.foldwise(&["list", "steps"]).expect(0).expect_stdout(&["type: select_features", "mutual_information"]);
    let schema: serde_json::Value = serde_json::from_str(&scratch.foldwise(&["schema"]).expect(0).stdout).unwrap();
    assert!(schema["$defs"]["step"]["anyOf"][0]["enum"].as_array().unwrap().contains(&"impute".into()));
    assert!(schema["$defs"]["learner"]["anyOf"][1]["properties"]["preprocess"].is_object());
}
