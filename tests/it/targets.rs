//! Which column is the target, and which classes decide what a metric means.

use crate::common::{Scratch, read_estimate};
use serde_json::Value;

#[test]
fn a_column_named_like_a_target_that_is_not_the_last_needs_a_choice() {
    let body: String =
        (0..40).map(|row| format!("{},0.{row},{}\n", ["ill", "well"][row % 2], ["f", "m"][row / 20])).collect();
    let prepare_study = |header: &str, keys: &str| {
        let scratch = Scratch::with_spec(&format!("datasets: [{{path: d.csv, {keys}}}]\nlearners: {{t: tree}}"));
        scratch.write("d.csv", format!("{header}\n{body}"));
        scratch
    };
    for name in ["class", "Label", "target", "y"] {
        let output = prepare_study(&format!("{name},a,sex"), "").foldwise(&["run", "study.yaml"]);
        output.expect(2).expect_stderr(&[&format!("`{name}`"), "`sex`", "`target`"]);
    }
    for (header, keys) in [("class,a,sex", "drop: class"), ("class,a,target", ""), ("y,x,sex", "")] {
        prepare_study(header, keys).run();
    }
    let scratch = prepare_study("class,a,gender", "target: gender");
    scratch.run().expect_stdout(&["gender"]);
    for file in ["manifest.json", "report.md", "report.html", "tables/datasets.csv"] {
        assert!(scratch.read(&format!("results/study/{file}")).contains("gender"), "{file}");
    }
}

#[test]
fn a_label_that_negates_the_other_is_negative() {
    let cases = [
        ["ckd", "notckd"],
        ["Fraud", "Non-Fraud"],
        ["recurrence-events", "no-recurrence-events"],
        ["is spam", "is not spam"],
        ["active", "inactive"],
        ["malignant", "negative"],
        ["abnormal", "normal"],
    ];
    for [positive, negative] in cases {
        // Only `abnormal` is the rarer class.
        let is_positive = |row: usize| (row < 15) != (positive == "abnormal");
        let body: String =
            (0..20).map(|row| format!("0.{row},{}\n", if is_positive(row) { positive } else { negative })).collect();
        let scratch = Scratch::new();
        scratch.write("d.csv", format!("a,diagnosis\n{body}"));
        let json: Value =
            serde_json::from_str(&scratch.foldwise(&["check", "d.csv", "--json"]).expect(0).stdout).unwrap();
        assert_eq!(json["datasets"][0]["positive"], positive);
    }
}

#[test]
fn the_training_files_classes_decide_what_a_metric_means() {
    let metrics = "metrics: [f1, auc, balanced_accuracy, brier]";
    let scratch = Scratch::with_spec(&format!(
        "datasets: [{{path: a.csv, test: b.csv}}]\n{metrics}\nlearners: {{m: majority, t: tree}}"
    ));
    let write_files = |classes: &[&str]| {
        let lines: String = (0..40).map(|row| format!("{}.5,{}\n", row % 4, classes[row % 4])).collect();
        scratch.write("a.csv", format!("a,y\n{lines}"));
        scratch.write("b.csv", format!("a,y\n{lines}0.5,unknown\n"));
        scratch.run();
    };
    write_files(&["no", "no", "no", "yes"]);
    assert_eq!(["m", "t"].map(|learner| read_estimate(&scratch, learner, "f1")), [0.0, 1.0]);
    assert_eq!(
        ["auc", "balanced_accuracy", "brier"].map(|metric| read_estimate(&scratch, "t", metric)),
        [1.0, 1.0, 1.0 / 41.0]
    );
    // The row of the unknown class is a false positive of class `a`, and no fourth class of the macro average.
    write_files(&["a", "a", "b", "c"]);
    assert_eq!(read_estimate(&scratch, "t", "f1"), (40.0 / 41.0 + 1.0 + 1.0) / 3.0);
}
