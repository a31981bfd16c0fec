//! `run` and `report` on a subset of the learners or the data sets.

use crate::common::{Scratch, read_score_tables};

const STUDY: &str = "datasets: [iris, wine, glass]\nresampling: {folds: 3}\nlearners:
  base: majority
  bayes: naive_bayes
  t: {type: tree, grid: {max_depth: [1, 3], min_leaf: [1, 2]}}";

const SUBSET: [&str; 6] = ["--learner", "t[max_depth=3,min_leaf=2],bayes", "--dataset", "iris", "--dataset", "glass"];

/// The tables of a spec that lists only [`SUBSET`].
fn compute_expected_tables() -> [String; 3] {
    let scratch = Scratch::with_spec(
        "datasets: [iris, glass]\nresampling: {folds: 3}\nlearners:
  bayes: naive_bayes
  t: {type: tree, grid: {max_depth: [3], min_leaf: [2]}}",
    );
    scratch.run();
    read_score_tables(&scratch, "results/study")
}

#[test]
fn a_subset_equals_its_own_spec_and_leaves_the_full_study_unchanged() {
    let expected = compute_expected_tables();
    let scratch = Scratch::with_spec(STUDY);
    scratch.run();
    let read_full_study =
        || ["manifest.json", "timings.csv", "summary.csv"].map(|name| scratch.read(&format!("results/study/{name}")));
    let full_study = read_full_study();
    let directory = "results/study/subsets/t-max-depth-3-min-leaf-2-bayes-iris-glass";
    for command in [["report", "results/study"], ["run", "study.yaml"]] {
        scratch.foldwise(&[&command[..], &SUBSET].concat()).expect(0).expect_stderr(&[directory]);
        assert_eq!(read_score_tables(&scratch, directory), expected);
        assert_eq!(read_full_study(), full_study);
    }
    scratch.foldwise(&[&["report", "results/study", "--out", "part"][..], &SUBSET].concat()).expect(0);
    for directory in [directory, "part"] {
        scratch.foldwise(&["report", directory]).expect(0);
        scratch.foldwise(&["verify", directory]).expect(0);
        assert_eq!(read_score_tables(&scratch, directory), expected);
    }
    scratch.foldwise(&["report", "results/study"]).expect(0);
    assert_eq!(read_full_study(), full_study);
}

/// The program logs each fit outside the spec's directory.
#[test]
fn subsets_and_the_full_study_share_their_fits() {
    let scratch = Scratch::with_spec(
        "datasets: [a.csv, b.csv]\nresampling: {folds: 2}\nmetrics: [accuracy]\nlearners:
  first: {type: command, run: [sh, model.sh], params: {id: 1}}
  second: {type: command, run: [sh, model.sh], params: {id: 2}}",
    );
    let log = Scratch::new();
    let log_path = log.path("fits");
    scratch.write(
        "model.sh",
        format!(r#"echo >> '{}'; awk '{{ print NR == 1 ? "predicted" : "u" }}' "$2" > "$3""#, log_path.display()),
    );
    scratch.write("a.csv", "x,class\n1,u\n2,v\n3,u\n4,v\n");
    scratch.write("b.csv", "x,class\n5,u\n7,v\n6,u\n9,v\n");
    for (arguments, expected_total) in [
        (&["--learner", "first", "--dataset", "a"][..], 2),
        (&["--learners", "second"], 6),
        (&[], 8),
        (&["--dataset", "b", "--fresh"], 12),
        (&[], 12),
    ] {
        scratch.foldwise(&[&["run", "study.yaml"], arguments].concat()).expect(0);
        assert_eq!(log.read("fits").len(), expected_total, "{arguments:?}");
    }
}

#[test]
fn a_subset_without_a_full_study_is_written_to_the_output_directory() {
    let scratch = Scratch::with_spec(STUDY);
    scratch.foldwise(&["run", "study.yaml", "--learner", "t", "--dataset", "wine", "--out", "part"]).expect(0);
    let summary = scratch.read_csv("part/summary.csv");
    assert!(summary.len() == 4 * 3 && summary.iter().all(|row| row["dataset"] == "wine"));
}

#[test]
fn unknown_names_and_a_destination_with_a_full_study_are_rejected() {
    let scratch = Scratch::with_spec(STUDY);
    scratch.foldwise(&["run", "study.yaml", "--learner", "bays"]).expect(2).expect_stderr(&["did you mean `bayes`"]);
    scratch.foldwise(&["run", "study.yaml", "--learner", "t", "--shard", "0/2"]).expect(2);
    assert!(!scratch.path("results").exists());
    scratch.run();
    scratch.foldwise(&["report", "results/study", "--dataset", "iris,"]).expect(2).expect_stderr(&["no data set ``"]);
    let output = scratch.foldwise(&["report", "results/study", "--dataset", "iris", "--out", "results/study"]);
    output.expect(2).expect_stderr(&["holds a whole study"]);
}
