//! `stacking` and `tuning.ensemble`, run from a spec.

use crate::common::{Scratch, generate_noise_csv, read_estimate};
use foldwise::random::Stream;

/// The weights of `member` that tuning.csv has for `learner`.
fn read_weights(scratch: &Scratch, learner: &str, member: &str) -> Vec<f64> {
    let rows = scratch.read_csv("results/study/tuning.csv").into_iter();
    let rows = rows.filter(|row| row["learner"] == learner && row["key"] == format!("weight:{member}"));
    rows.map(|row| row["value"].parse().unwrap()).collect()
}

#[test]
fn a_stack_takes_decision_scores_ignores_a_useless_member_and_is_described() {
    let scratch = Scratch::with_spec(
        "datasets: [wine]\nresampling: {folds: 2}\nmetrics: [log_loss, accuracy]\nlearners:
  tree: tree
  weighted: {type: stacking, of: [tree, linear_svm, majority]}
  fitted: {type: stacking, of: [tree, linear_svm, tree], final: logistic}",
    );
    scratch.run();
    for learner in ["weighted", "fitted"] {
        assert!(read_estimate(&scratch, learner, "log_loss") < 0.25, "{learner}");
        assert!(read_estimate(&scratch, learner, "accuracy") > read_estimate(&scratch, "tree", "accuracy"));
    }
    assert_eq!(read_weights(&scratch, "weighted", "majority"), [0.0, 0.0]);
    let report = scratch.read("results/study/report.md");
    for phrase in ["stacking of 3 learners", "non-negative weights", "a final learner of type logistic", "mean weights"]
    {
        assert!(report.contains(phrase), "{phrase}");
    }
    let explain = |learner| scratch.foldwise(&["explain", "study.yaml", "--learner", learner]).expect(0);
    explain("weighted").expect_stdout(&["Stacking weight 0.0000: majority"]);
    explain("fitted").expect_stdout(&["linear_svm:", "tree#3:", "coefficient"]);
    scratch.foldwise(&["verify", "results/study"]).expect(0);
}

#[test]
fn a_tuned_ensemble_weights_its_best_candidates() {
    let scratch = Scratch::with_spec(
        "datasets: [iris]\nresampling: {folds: 2}\nmetrics: [log_loss]\nlearners:
  a: {type: logistic, tune: {c: [0.0001, 0.001, 3, 10]}, tuning: {ensemble: 2}}",
    );
    scratch.run();
    let [first, second] = ["c=3", "c=10"].map(|member| read_weights(&scratch, "a", member));
    assert_eq!(scratch.read_csv("results/study/tuning.csv").len(), 4);
    assert!((0..2).all(|fold| (first[fold] + second[fold] - 1.0).abs() < 1e-9), "{first:?} {second:?}");
    assert!(scratch.read("results/study/report.md").contains("keeping up to 2 candidates"));
    scratch.foldwise(&["verify", "results/study"]).expect(0);
}

const MEMORIZING_LEARNERS: &str = "metrics: [log_loss]\nlearners:
  weighted: {type: stacking, of: [{type: knn, k: 1}, majority]}
  fitted: {type: stacking, of: [{type: knn, k: 1}], final: {type: tree, max_depth: 1, min_leaf: 30}}
  raced: {type: knn, tune: {k: [1, 2, 3, 60]}, tuning: {method: racing}}";

/// A member that has seen a copy of a row, or its neighbour in time, is always right and would get all the weight.
#[test]
fn inner_folds_keep_groups_together_and_run_forward_in_time() {
    let mut rng = Stream::new(3).to_rng();
    let labels: Vec<usize> = (0..60).map(|_| rng.next_below(2)).collect();
    let series: String = (0..360).map(|row| format!("{row},{row}.5,{}\n", labels[row / 6])).collect();
    for (csv, keys) in [(generate_noise_csv(120, 3, 7), "group: group"), (format!("t,x,class\n{series}"), "time: t")] {
        let resampling = if keys == "time: t" { "{method: time_series, folds: 2}" } else { "{folds: 2}" };
        let scratch = Scratch::with_spec(&format!(
            "datasets: [{{path: d.csv, {keys}}}]\nresampling: {resampling}\n{MEMORIZING_LEARNERS}"
        ));
        scratch.write("d.csv", csv);
        scratch.run();
        let weights = read_weights(&scratch, "weighted", "knn");
        assert!(weights.len() == 2 && weights.iter().all(|&weight| weight < 0.5), "{keys}: {weights:?}");
        for learner in ["weighted", "fitted", "raced"] {
            let loss = read_estimate(&scratch, learner, "log_loss");
            assert!((0.6..1.0).contains(&loss), "{keys}: {learner} has a log loss of {loss}");
        }
    }
}

/// Each stump sees one column. Most rows follow `a`, and the rows with most of the weight follow `b`.
#[test]
fn row_weights_decide_the_weights_of_the_members() {
    let program =
        |column: usize| format!("{{type: command, weights: true, run: [sh, model.sh, '{column}'], repeatable: true}}");
    let mut rng = Stream::new(1).to_rng();
    let format_row = |row: usize| {
        let class = rng.next_below(2);
        if row.is_multiple_of(4) {
            format!("{},{class},27,{class}\n", 1 - class)
        } else {
            format!("{class},{},1,{class}\n", 1 - class)
        }
    };
    let scratch = Scratch::with_spec(&format!(
        "datasets: [{{path: d.csv, weight: w, duplicates: independent}}]\nresampling: {{folds: 2}}\n\
         learners: {{a: {{type: stacking, of: [{}, {}], folds: 2}}}}",
        program(1),
        program(2)
    ));
    scratch.write("model.sh", r#"awk -F, -v c="$1" '{ print NR == 1 ? "predicted" : $c + 0 }' "$3" > "$4""#);
    scratch.write("d.csv", format!("a,b,w,class\n{}", (0..200).map(format_row).collect::<String>()));
    scratch.run();
    let weights = read_weights(&scratch, "a", "command#2");
    assert!(weights.len() == 2 && weights.iter().all(|weight| (weight - 0.9).abs() < 0.05), "{weights:?}");
}

#[test]
fn a_stack_repeats_its_steps_in_inner_folds() {
    let mut rng = Stream::new(5).to_rng();
    let header: String = (0..300).map(|column| format!("x{column},")).collect();
    let format_row = |row: usize| {
        (0..300).map(|_| format!("{:.3},", rng.next_normal())).collect::<String>() + ["no\n", "yes\n"][row % 2]
    };
    let scratch = Scratch::with_spec(
        "datasets: [d.csv]\nresampling: {folds: 2}\nmetrics: [log_loss]\nlearners:
  weighted: {type: stacking, of: [naive_bayes, majority], preprocess: [{type: select_features, k: 20}]}
  fitted:
    {type: stacking, of: [naive_bayes], preprocess: [{type: select_features, k: 20}], final: {type: logistic, tune: {c: [1, 10]}}}",
    );
    scratch.write("d.csv", format!("{header}class\n{}", (0..100).map(format_row).collect::<String>()));
    scratch.run();
    // With the selection outside the folds, naive Bayes would seem nearly perfect on this noise.
    assert!(read_weights(&scratch, "weighted", "naive_bayes").iter().all(|&weight| weight < 0.5));
    assert!(read_estimate(&scratch, "fitted", "log_loss") < 0.9);
}

#[test]
fn invalid_stacks_are_rejected() {
    for (keys, phrase) in [
        ("of: []", "names no learner"),
        ("of: [{type: tree, threshold: 0.3}]", "move `threshold` to the stack"),
        ("of: [tree], final_estimator: logistic", "`final`"),
        ("of: [tree], final: {type: logistic, threshold: 0.3}", "needs two classes"),
    ] {
        let scratch = Scratch::with_spec(&format!("datasets: [iris]\nlearners: {{a: {{type: stacking, {keys}}}}}"));
        scratch.foldwise(&["check", "study.yaml"]).expect(2).expect_stderr(&[phrase]);
    }
}
