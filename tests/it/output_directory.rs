//! Which study a result directory belongs to, and where its store may be.

use crate::common::{Scratch, generate_noise_csv, read_score_tables};
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

const SPEC: &str = "datasets: [iris]\nresampling: {folds: 2}\nlearners: {a: majority}\n";

#[test]
fn a_data_file_does_not_replace_the_results_of_another_with_its_name() {
    let scratch = Scratch::new();
    scratch.write("a/train.csv", generate_noise_csv(20, 1, 1));
    scratch.write("b/train.csv", generate_noise_csv(20, 1, 2));
    scratch.foldwise(&["run", "a/train.csv"]).expect(0);
    let tables = read_score_tables(&scratch, "results/train");
    scratch.foldwise(&["run", "b/train.csv"]).expect(2).expect_stderr(&["a/train.csv", "--out"]);
    assert_eq!(read_score_tables(&scratch, "results/train"), tables);

    scratch.write("a/train.csv", generate_noise_csv(20, 1, 3));
    scratch.foldwise(&["run", scratch.path("a/train.csv").to_str().unwrap()]).expect(0);
    scratch.foldwise(&["run", "b/train.csv", "--out", "results/train"]).expect(0);
    // The spec that `init` writes succeeds the default experiment, but not the other way round once it is edited.
    scratch.foldwise(&["init", "b/train.csv"]).expect(0);
    scratch.write("train.yaml", scratch.read("train.yaml").replace("seed: 0", "seed: 1"));
    scratch.foldwise(&["run", "train.yaml"]).expect(0);
    scratch.foldwise(&["run", "b/train.csv"]).expect(2).expect_stderr(&["train.yaml", "--out"]);
}

#[test]
fn a_spec_does_not_replace_the_results_of_another_with_its_stem_or_name() {
    let scratch = Scratch::with_spec(SPEC);
    scratch.run();
    let tables = read_score_tables(&scratch, "results/study");
    scratch.write("other/study.yaml", SPEC.replace("iris", "wine"));
    scratch.write("named.yaml", format!("{SPEC}name: study\nseed: 1"));
    for spec in ["other/study.yaml", "named.yaml"] {
        for command in [&["run"][..], &["run", "--shard", "0/2"], &["submit", "--shards", "2", "--dry-run"]] {
            scratch.foldwise(&[command, &[spec]].concat()).expect(2).expect_stderr(&["`study.yaml`", "--out"]);
        }
    }
    assert_eq!(read_score_tables(&scratch, "results/study"), tables);

    scratch.write("moved/study.yml", SPEC);
    scratch.foldwise(&["run", "moved/study.yml"]).expect(0);
}

#[test]
fn a_committed_study_reruns_in_a_clone_after_an_edit() {
    let original = Scratch::new();
    original.write("experiments/study.yaml", SPEC);
    original.foldwise(&["run", "experiments/study.yaml"]).expect(0);
    let manifest: serde_json::Value = serde_json::from_str(&original.read("results/study/manifest.json")).unwrap();
    let mut without_source = manifest.clone();
    without_source.as_object_mut().unwrap().remove("source").unwrap();
    for manifest in [manifest, without_source] {
        let clone = Scratch::with_spec(&SPEC.replace("iris", "wine"));
        clone.write("results/study/manifest.json", manifest.to_string());
        clone.write("experiments/study.yaml", format!("{SPEC}seed: 1"));
        clone.foldwise(&["run", "study.yaml"]).expect(2).expect_stderr(&["--out"]);
        clone.foldwise(&["run", "experiments/study.yaml"]).expect(0);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_store_may_be_a_link_to_another_file_system() {
    let scratch = Scratch::with_spec(SPEC);
    let store = tempfile::tempdir_in("/dev/shm").unwrap();
    assert_ne!(store.path().metadata().unwrap().dev(), scratch.path("").metadata().unwrap().dev());
    fs::create_dir_all(scratch.path("results/study")).unwrap();
    symlink(store.path(), scratch.path("results/study/stored-fits")).unwrap();
    scratch.run();
    let tables = read_score_tables(&scratch, "results/study");
    scratch.run().expect_stderr(&["2 of 2 fits are stored already"]);
    fs::remove_dir_all(store.path()).unwrap();
    scratch.run().expect_stderr(&["0 of 2 fits"]);
    assert_eq!(read_score_tables(&scratch, "results/study"), tables);
}
