//! linfa's learners, run from a spec.
#![cfg(feature = "linfa")]

use crate::common::{Scratch, parse_csv, read_estimate};
use serde_json::{Value, json};

#[test]
fn adaboost_gives_calibrated_probabilities_where_a_metric_reads_them() {
    let scratch = Scratch::with_spec(
        "datasets: [wdbc]\nresampling: {folds: 3}\nmetrics: [log_loss]\nlearners: {majority: majority, boosted: linfa_adaboost}",
    );
    scratch.run();
    let [majority, boosted] = ["majority", "boosted"].map(|learner| read_estimate(&scratch, learner, "log_loss"));
    assert!(boosted < 0.4 * majority, "{boosted} against {majority}");
}

#[test]
fn a_tuned_base_of_an_ensemble_is_rejected() {
    let spec = "datasets: [iris]\nlearners: {boosted: {type: linfa_adaboost, base: {tune: {max_depth: [1, 2]}}}}";
    Scratch::with_spec(spec).foldwise(&["check", "study.yaml"]).expect(2).expect_stderr(&["base.max_depth"]);
}

/// The class probabilities that `learner` gives the rows of `test_csv` after a fit on `train_csv`.
fn predict_probabilities(learner: &str, train_csv: &str, test_csv: &str) -> Vec<f64> {
    let dataset = "{path: train.csv, target: y, detect_roles: false, duplicates: independent}";
    let scratch = Scratch::with_spec(&format!("datasets: [{dataset}]\nlearners: {{a: {learner}}}"));
    scratch.write("train.csv", train_csv);
    scratch.write("test.csv", test_csv);
    let output = scratch.foldwise(&["predict", "study.yaml", "test.csv"]).expect(0);
    assert!(!output.stderr.contains("ClassHistogram"), "{}", output.stderr);
    parse_csv(&output.stdout).iter().map(|row| row["score:p"].parse().unwrap()).collect()
}

#[test]
fn multinomial_and_bernoulli_naive_bayes_follow_their_formulas() {
    let train_csv = "u,v,y\n3,0,p\n2,1,p\n0,2,q\n0,4,q\n1,1,q\n";
    let cases = [
        // With `alpha` 2, the words' probabilities are 7/10 and 3/10 in p, and 3/12 and 9/12 in q.
        ("multinomial", 0.4 * 0.7 * 0.7, 0.6 * 0.25 * 0.25),
        // The indicators' probabilities are 4/6 and 3/6 in p, and 3/7 and 5/7 in q. The count 2 is an indicator of 1.
        ("bernoulli", 0.4 * (4.0 / 6.0) * (3.0 / 6.0), 0.6 * (3.0 / 7.0) * (2.0 / 7.0)),
    ];
    for (distribution, joint_p, joint_q) in cases {
        let learner = format!("{{type: linfa_bayes, distribution: {distribution}, alpha: 2}}");
        let probability = predict_probabilities(&learner, train_csv, "u,v\n2,0\n")[0];
        assert!((probability - joint_p / (joint_p + joint_q)).abs() < 1e-9, "{distribution}: {probability}");
    }
}

#[test]
fn invalid_data_and_keys_of_naive_bayes_and_ftrl_are_rejected() {
    for (learner, expected) in [
        ("{type: linfa_bayes, distribution: multinomial}", "non-negative counts"),
        ("{type: linfa_bayes, alpha: 2}", "other than `gaussian`"),
        ("{type: linfa_bayes, distribution: bernoulli, var_smoothing: 1}", "distribution: gaussian"),
        ("{type: linfa_ftrl, l1: 2}", "`l1` must be from 0 to 1"),
    ] {
        let scratch = Scratch::with_spec(&format!("datasets: [ionosphere]\nlearners: {{a: {learner}}}"));
        scratch.foldwise(&["check", "study.yaml"]).expect(2).expect_stderr(&[expected]);
    }
}

#[test]
fn ftrl_converges_to_the_maximum_likelihood_fit_with_an_intercept() {
    let train_csv = "x,y\n".to_owned() + &"0,p\n0,p\n0,p\n0,q\n1,p\n1,q\n1,q\n1,q\n1,q\n".repeat(2);
    let learner = "{type: linfa_ftrl, learning_rate: 1, l1: 0, l2: 0, epochs: 300, batch_size: 18, scale: none}";
    let probabilities = predict_probabilities(learner, &train_csv, "x\n0\n1\n");
    assert!((probabilities[0] - 0.75).abs() < 1e-4 && (probabilities[1] - 0.2).abs() < 1e-4, "{probabilities:?}");
}

#[test]
fn ftrl_learns_three_classes_with_its_defaults() {
    let scratch =
        Scratch::with_spec("datasets: [wine]\nresampling: {folds: 3}\nmetrics: [f1]\nlearners: {a: linfa_ftrl}");
    scratch.run();
    assert!(read_estimate(&scratch, "a", "f1") > 0.93);
}

#[test]
fn the_manifest_records_the_version_and_source_of_every_linfa_crate() {
    let scratch = Scratch::with_spec("datasets: [iris]\nresampling: holdout\nlearners: {a: linfa_bayes}");
    scratch.run();
    let manifest: Value = serde_json::from_str(&scratch.read("results/study/manifest.json")).unwrap();
    let version = manifest["build"]["linfa"].as_str().unwrap();
    assert!(include_str!("../../Cargo.lock").contains(&format!("name = \"linfa\"\nversion = \"{version}\"")));
    let crates = manifest["build"]["linfa_crates"].as_array().unwrap();
    for name in ["linfa", "linfa-ftrl", "linfa-kernel", "linfa-trees"] {
        assert!(crates.contains(&json!({"name": name, "version": version, "source": "registry"})), "{crates:?}");
    }
}
