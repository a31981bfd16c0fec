//! Gradient boosting, run from a spec.

use crate::common::{Scratch, generate_noise_csv, read_estimate};

#[test]
fn the_defaults_have_a_lower_log_loss_than_the_plain_algorithm() {
    for dataset in ["breast_w", "vote", "vehicle"] {
        let scratch = Scratch::with_spec(&format!(
            "datasets: [{dataset}]\nresampling: {{folds: 3}}\nmetrics: [log_loss]\n\
             learners: {{default: gradient_boosting, plain: {{type: gradient_boosting, preset: lightgbm}}}}"
        ));
        scratch.run();
        let [default, plain] = ["default", "plain"].map(|name| read_estimate(&scratch, name, "log_loss"));
        assert!(default < 0.9 * plain, "{dataset}: {default} against {plain}");
    }
}

#[test]
fn early_stopping_is_not_misled_by_duplicate_rows() {
    let scratch = Scratch::with_spec(
        "datasets: [noise.csv]\nresampling: {folds: 3}\nmetrics: [log_loss]\nlearners: {boosting: gradient_boosting}",
    );
    scratch.write("noise.csv", generate_noise_csv(150, 3, 1));
    scratch.run();
    let report = scratch.read("results/study/report.md").split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(report.contains("early stopping on inner folds"), "{report}");
    let log_loss = read_estimate(&scratch, "boosting", "log_loss");
    assert!((log_loss - 2f64.ln()).abs() < 0.04, "{log_loss}");
}

#[test]
fn explain_ranks_the_informative_columns_first() {
    let scratch = Scratch::with_spec("datasets: [iris]\nlearners: {boosting: {type: gradient_boosting, members: 30}}");
    let output = scratch.foldwise(&["explain", "study.yaml"]).expect(0).expect_stdout(&["30 members"]).stdout;
    let find = |prefix: &str| output.to_lowercase().match_indices(prefix).map(|(index, _)| index).collect::<Vec<_>>();
    assert!(find("petal").len() == 2 && find("petal").last() < find("sepal").first(), "{output}");
}

#[test]
fn a_key_overrides_its_preset_and_the_manifest_records_every_key() {
    let scratch = Scratch::with_spec(
        "datasets: [iris]\nresampling: {method: holdout}\nlearners:\n  \
         plain: {type: gradient_boosting, preset: lightgbm, max_leaves: 4}\n  \
         unstopped: {type: gradient_boosting, early_stopping: false}",
    );
    scratch.run();
    let manifest: serde_json::Value = serde_json::from_str(&scratch.read("results/study/manifest.json")).unwrap();
    let learners = &manifest["spec"]["learners"];
    let values = ["members", "max_leaves", "min_leaf", "max_bins"].map(|key| learners["plain"][key].as_u64());
    assert_eq!(values, [100, 4, 20, 255].map(Some));
    assert_eq!(learners["unstopped"]["members"], 200);
    scratch.foldwise(&["verify", "results/study"]).expect(0).expect_stdout(&["identical"]);

    let scratch = Scratch::with_spec("datasets: [iris]\nlearners: {b: {type: gradient_boosting, num_leaves: 4}}");
    scratch.foldwise(&["check", "study.yaml"]).expect(2).expect_stderr(&["max_leaves"]);
}
