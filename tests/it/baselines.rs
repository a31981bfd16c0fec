//! Logistic regression and naive Bayes through the binary.

use crate::common::{Scratch, assert_identical_at_every_simd_level, read_estimate};

#[test]
fn predictions_are_identical_at_every_simd_level() {
    let scratch = Scratch::with_spec(
        "datasets: [breast_w, glass, words.svm]
resampling: {method: holdout, test_fraction: 0.1}
learners:
  logistic: {type: logistic, grid: {penalty: [l2, l1]}}
  double: {type: logistic, c: 1e5}
  bayes: {type: naive_bayes, grid: {distribution: [gaussian, multinomial, bernoulli]}}
",
    );
    scratch.write("words.svm", include_str!("../reference/words.svm"));
    assert_identical_at_every_simd_level(&scratch, &["breast_w", "glass", "words"]);
}

#[test]
fn they_work_in_searches_and_ensembles_and_the_methods_describe_them() {
    let scratch = Scratch::with_spec(
        "datasets: [wine]
resampling: {method: cv, folds: 3}
metrics: [accuracy, log_loss]
learners:
  tuned: {type: logistic, tune: {c: [0.1, 1], penalty: [l1, l2]}, tuning: {folds: 2}}
  bagged: {type: bagging, members: 3, base: {type: logistic, penalty: l1}}
  boosted: {type: adaboost, members: 3, base: logistic}
  boosted-bayes: {type: adaboost, members: 3, base: naive_bayes}
  vote: {type: voting, of: [logistic, naive_bayes]}
",
    );
    scratch.run();
    for learner in ["tuned", "bagged", "boosted", "boosted-bayes", "vote"] {
        assert!(read_estimate(&scratch, learner, "accuracy") > 0.9, "{learner}");
    }
    let report = scratch.read("results/study/report.md").replace('\n', " ");
    let logistic = "used logistic regression (multinomial for more than two classes) with an";
    for phrase in [
        format!("The learner tuned {logistic} L1 or L2 penalty"),
        format!("The learner bagged {logistic} L1 penalty"),
        format!("The learners boosted and vote {logistic} L2 penalty"),
        "The learners boosted-bayes and vote used naive Bayes with Gaussian distributions".to_owned(),
    ] {
        assert!(report.contains(&phrase), "no `{phrase}` in {report}");
    }
}

/// Without a penalty, the coefficient of an indicator is the log odds ratio of its 2 x 2 table, here log(9).
#[test]
fn explain_shows_the_log_odds_of_the_positive_class() {
    let scratch = Scratch::with_spec(
        "datasets: [{path: d.csv, positive: ill, duplicates: independent}]\nlearners: {model: {type: logistic, c: 1e9}}",
    );
    let rows = ["0,ill\n", &"0,well\n".repeat(3), &"1,ill\n".repeat(3), "1,well\n"].concat();
    scratch.write("d.csv", format!("smoker,class\n{}", rows.repeat(10)));
    let output = scratch.foldwise(&["explain", "study.yaml"]).expect(0);
    output.expect_stdout(&["ill against well", "coefficient", " 2.197\n", "Intercept -1.099."]);
}

#[test]
fn multinomial_on_negative_values_is_rejected_before_any_fit() {
    let scratch =
        Scratch::with_spec("datasets: [ionosphere]\nlearners: {a: {type: naive_bayes, distribution: multinomial}}");
    let output = scratch.foldwise(&["run", "study.yaml"]).expect(2);
    output.expect_stderr(&["non-negative counts", "distribution: gaussian"]);
}
