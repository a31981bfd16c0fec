//! Predefined splits, test files and learning curves, through the command line.

use crate::common::{Scratch, generate_noise_csv, parse_csv, read_estimate, read_score_tables};

#[test]
fn written_splits_read_back_to_the_same_scores() {
    for method in ["{folds: 3, repeats: 2}", "{method: bootstrap, samples: 3, estimator: oob}"] {
        let format_spec = |resampling| {
            format!(
                "datasets: [wine, {{builtin: iris, name: '=a,b'}}]\nresampling: {resampling}\nlearners: {{bag: {{type: forest, members: 3}}}}"
            )
        };
        let scratch = Scratch::with_spec(&format_spec(method));
        scratch.run();
        scratch.write("splits.csv", scratch.foldwise(&["splits", "study.yaml"]).expect(0).stdout);
        scratch.write("given.yaml", format_spec("{method: given, path: splits.csv}"));
        scratch.foldwise(&["run", "given.yaml"]).expect(0);
        assert_eq!(read_score_tables(&scratch, "results/given")[0], read_score_tables(&scratch, "results/study")[0]);
        assert_eq!(scratch.foldwise(&["splits", "given.yaml"]).stdout, scratch.read("splits.csv"));
    }
}

#[test]
fn given_splits_that_leak_or_are_invalid_are_rejected() {
    let scratch = Scratch::with_spec(
        "datasets: [{path: d.csv, group: group}]\nresampling: {method: given, path: s.csv}\nlearners: {a: tree}",
    );
    scratch.write("d.csv", generate_noise_csv(10, 2, 1));
    for (lines, phrase) in [
        ("d,0,0,0,train,1\nd,0,0,0,test,1", "row 0 on both sides"),
        ("d,0,0,0,train,1\nd,0,0,1,test,1", "a group on both sides"),
        ("d,0,0,0,train,1\nd,0,0,20,test,1", "the last row of the data is 19"),
        ("d,0,0,0,train,1", "lacks training or test rows"),
        ("d,0,0,0,train,1\nd,0,0,4,tset,1", "line 3"),
        ("e,0,0,0,train,1\ne,0,0,4,test,1", "no splits for `d`"),
    ] {
        scratch.write("s.csv", format!("dataset,repeat,fold,row,role,count\n{lines}\n"));
        scratch.foldwise(&["run", "study.yaml"]).expect(2).expect_stderr(&["s.csv", phrase]);
    }
}

#[test]
fn given_splits_skip_rows_without_a_class_at_the_end_of_the_file() {
    let scratch =
        Scratch::with_spec("datasets: [d.csv]\nresampling: {method: given, path: s.csv}\nlearners: {a: tree}");
    scratch.write("d.csv", "x,y\n1,a\n2,b\n3,a\n4,b\n5,\n6,?\n");
    let splits = "row,role\n0,train\n1,train\n4,train\n2,test\n3,test\n5,test\n";
    scratch.write("s.csv", splits);
    let printed = parse_csv(&scratch.foldwise(&["splits", "study.yaml"]).expect(0).stdout);
    assert_eq!(printed.iter().map(|row| &*row["row"]).collect::<Vec<_>>(), ["0", "1", "2", "3"]);
    scratch.write("s.csv", format!("{splits}6,test\n"));
    scratch.foldwise(&["splits", "study.yaml"]).expect(2).expect_stderr(&["the last row of the data is 5"]);
}

#[test]
fn a_test_file_is_one_split_whose_rows_follow_the_training_files() {
    let scratch = Scratch::with_spec("datasets: [{path: d.csv, test: t.csv, drop: group}]\nlearners: {a: tree}");
    scratch.write("d.csv", generate_noise_csv(30, 1, 1));
    scratch.write("t.csv", generate_noise_csv(10, 1, 2));
    let splits = parse_csv(&scratch.foldwise(&["splits", "study.yaml"]).expect(0).stdout);
    let tested: Vec<usize> =
        splits.iter().filter(|row| row["role"] == "test").map(|row| row["row"].parse().unwrap()).collect();
    assert_eq!((splits.len(), tested), (40, (30..40).collect()));
    scratch.write("study.yaml", "datasets: [{path: d.csv, test: t.csv, group: group}]\nlearners: {a: tree}");
    scratch.foldwise(&["run", "study.yaml"]).expect(2).expect_stderr(&["a group on both sides"]);
}

#[test]
fn training_scores_show_overfitting_and_a_learning_curve_rises_without_changing_the_scores() {
    let spec = "datasets: [vehicle]\nresampling: {folds: 3}\nlearners: {a: tree}\nmetrics: [accuracy]\n";
    let scratch = Scratch::with_spec(spec);
    scratch.run();
    let plain = read_score_tables(&scratch, "results/study");
    scratch.write("study.yaml", format!("{spec}training_scores: true\nlearning_curve: [0.05, 0.3, 1]"));
    scratch.run();
    assert_eq!(read_score_tables(&scratch, "results/study"), plain);
    let training = scratch.read_csv("results/study/training_scores.csv");
    assert!(training.len() == 3 && training.iter().all(|row| row["value"].parse() == Ok(1.0)));
    let curve: Vec<f64> =
        scratch.read_csv("results/study/learning_curves.csv").iter().map(|row| row["mean"].parse().unwrap()).collect();
    assert!(curve.len() == 3 && curve.is_sorted() && curve[0] + 0.1 < curve[2], "{curve:?}");
}

#[test]
fn the_same_splits_are_the_same_design_under_any_name() {
    let format_spec = |resampling: &str| {
        format!(
            "datasets: [{{path: d.csv, drop: group}}]\nresampling: {resampling}\nlearners: {{a: tree, b: majority}}"
        )
    };
    let scratch = Scratch::with_spec(&format_spec("loo"));
    scratch.write("d.csv", generate_noise_csv(20, 1, 1));
    scratch.run();
    scratch.write("splits.csv", scratch.foldwise(&["splits", "study.yaml"]).expect(0).stdout);
    for (name, resampling) in [("given", "{method: given, path: splits.csv}"), ("folds", "{folds: 20}")] {
        scratch.write("other.yaml", format_spec(resampling));
        scratch.foldwise(&["run", "other.yaml", "--out", name]).expect(0);
        assert!(scratch.read_csv(&format!("{name}/comparisons.csv")).iter().all(|row| row["p"].is_empty()));
    }
    scratch.foldwise(&["compare", "results/study", "given"]).expect(0).expect_stdout(&["No regression"]);
}

#[test]
fn the_labels_of_a_test_file_do_not_choose_the_positive_class() {
    let scratch = Scratch::with_spec("datasets: [{path: d.csv, test: t.csv}]\nlearners: {a: tree}");
    scratch.write("d.csv", "x,class\n1,A\n2,A\n3,A\n4,B\n5,B\n");
    scratch.write("t.csv", "x,class\n1,A\n4,B\n5,B\n6,B\n7,B\n");
    scratch.foldwise(&["check", "study.yaml", "--json"]).expect(0).expect_stdout(&["\"positive\": \"B\""]);
}

#[test]
fn folds_without_positives_inflate_no_score() {
    let learners = "stump: {type: tree, max_depth: 1}, all_positive: {type: tree, min_leaf: 99, class_weight: {yes: 99}}, baseline: majority";
    let spec = format!(
        "datasets: [d.csv]\nresampling: {{folds: 100}}\nmetrics: [f1, balanced_accuracy]\nlearners: {{{learners}}}"
    );
    let scratch = Scratch::with_spec(&spec);
    // Half of the positives are separable, so `stump` finds those with no false positive.
    let format_line = |row: usize| format!("{},{}\n", u8::from(row < 15), if row < 30 { "yes" } else { "no" });
    scratch.write("d.csv", format!("x,class\n{}", (0..120).map(format_line).collect::<String>()));
    let output = scratch.run();
    assert_eq!(read_estimate(&scratch, "baseline", "balanced_accuracy"), 0.5);
    let comparison = &scratch.read_csv("results/study/comparisons.csv")[0];
    assert!(
        comparison["difference"].parse::<f64>().unwrap() > 0.0
            && comparison["p_adjusted"].parse::<f64>().unwrap() < 0.05,
        "{comparison:?}"
    );
    assert!(read_estimate(&scratch, "all_positive", "f1") < read_estimate(&scratch, "stump", "f1"));
    assert!(!output.stdout.contains('▲'), "{}", output.stdout);
}
