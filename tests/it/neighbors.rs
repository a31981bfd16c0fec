//! `knn` and `extra_trees` through the binary.

use crate::common::{Output, Scratch, read_score_tables};

#[test]
fn neither_threads_nor_the_simd_level_change_a_score() {
    // The generated rows are enough for a tree index, and the other sets are scanned.
    let scratch = Scratch::with_spec(
        "datasets: [data.csv, glass, vote]\nresampling: {folds: 2}\nmetrics: [auc, brier]\nlearners:\n  \
         knn: {type: knn, grid: {k: [1, 6], weights: [uniform, distance]}}\n  extra: {type: extra_trees, members: 3}",
    );
    let mut rng = foldwise::random::Stream::new(2).to_rng();
    let format_row =
        |_| format!("{:.2},{:.2},{}\n", rng.next_normal(), rng.next_normal(), ["a", "b"][rng.next_below(2)]);
    scratch.write("data.csv", format!("x,y,class\n{}", (0..2400).map(format_row).collect::<String>()));
    scratch.run();
    let mut command = scratch.command(&["run", "study.yaml", "--out", "portable", "--threads", "1"]);
    Output::from_command(command.env("FOLDWISE_SIMD", "portable")).expect(0);
    assert_eq!(read_score_tables(&scratch, "portable"), read_score_tables(&scratch, "results/study"));
}

#[test]
fn a_grid_point_and_a_search_of_one_candidate_equal_the_learner_alone() {
    let compute_scores = |learner: &str, name: &str| -> Vec<String> {
        let spec =
            format!("datasets: [vote, wine]\nresampling: {{folds: 3}}\nmetrics: [brier]\nlearners: {{a: {learner}}}");
        let scratch = Scratch::with_spec(&spec);
        scratch.run();
        let summary = scratch.read_csv("results/study/summary.csv");
        summary.iter().filter(|row| row["learner"] == name).map(|row| row["estimate"].clone()).collect()
    };
    for (learner_type, key) in [("knn", "k"), ("extra_trees", "members"), ("extra_trees, members: 5", "max_depth")] {
        let expected = compute_scores(&format!("{{type: {learner_type}, {key}: 3}}"), "a");
        assert_eq!(expected.len(), 2);
        let grid = format!("{{type: {learner_type}, grid: {{{key}: [1, 3, 12]}}}}");
        assert_eq!(compute_scores(&grid, &format!("a[{key}=3]")), expected);
        assert_eq!(compute_scores(&format!("{{type: {learner_type}, tune: {{{key}: [3]}}}}"), "a"), expected);
    }
}

#[test]
fn the_methods_paragraph_defines_both_learners() {
    let scratch = Scratch::with_spec(
        "datasets: [iris]\nresampling: {folds: 2}\nlearners:\n  near: {type: knn, weights: distance, tune: {k: [1, 3]}}\n  \
         extra: {type: extra_trees, members: 2}",
    );
    scratch.run();
    let report = scratch.read("results/study/report.md");
    for phrase in ["near used k-nearest neighbours", "inverse distance", "each fitted on all training rows"] {
        assert!(report.contains(phrase), "no `{phrase}` in: {report}");
    }
}

#[test]
fn explain_shows_the_importances_of_extra_trees() {
    let scratch = Scratch::with_spec("datasets: [iris]\nlearners: {extra: {type: extra_trees}}");
    let output = scratch.foldwise(&["explain", "study.yaml", "--dataset", "iris", "--learner", "extra"]).expect(0);
    let text = output.stdout.to_lowercase();
    assert!(text.rfind("petal").unwrap() < text.find("sepal").unwrap(), "{text}");
}
