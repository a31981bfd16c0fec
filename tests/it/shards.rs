//! Shards, their merging and the scripts that Slurm gets. `.ci/slurm` runs those on a real Slurm.

use crate::common::{Output, Scratch, generate_noise_csv, read_score_tables};
use std::process::Command;

const SPEC: &str = "
datasets:
  - wine
  - {path: d.csv, group: group, resampling: loo}
  - {builtin: glass, resampling: {method: bootstrap, samples: 4}}
  - {path: d.csv, name: fixed, test: t.csv, drop: group}
resampling: {folds: 4}
learning_curve: [0.5]
learners:
  tree: {type: tree, grid: {max_depth: [2, 4]}}
  svm: {type: svm}
";

fn create_study(spec: &str) -> Scratch {
    let scratch = Scratch::with_spec(spec);
    scratch.write("d.csv", generate_noise_csv(20, 2, 1));
    scratch.write("t.csv", generate_noise_csv(20, 1, 2));
    scratch
}

fn run_shard(scratch: &Scratch, shard: &str, out: &str) -> Output {
    scratch.foldwise(&["run", "study.yaml", "--shard", shard, "--out", out])
}

#[test]
fn merged_shards_equal_a_local_run_in_their_own_directories_or_in_one() {
    let scratch = create_study(SPEC);
    scratch.run();
    let local = read_score_tables(&scratch, "results/study");
    for (name, out) in [("0/3", "a"), ("1/3", "b"), ("2/3", "c"), ("0/2", "overlap"), ("0/2", "one"), ("1/2", "one")] {
        let output = run_shard(&scratch, name, out).expect(0);
        assert!(!output.stderr.contains("stored already"), "shards with the same count have no fit in common");
    }
    scratch
        .foldwise(&["merge", "c", "overlap", "a", "b", "a", "--out", "deep/merged"])
        .expect(0)
        .expect_stdout(&["wine"]);
    scratch.foldwise(&["merge", "one", "--out", "one"]).expect(0);
    for name in ["a", "b", "c", "overlap"] {
        std::fs::remove_dir_all(scratch.path(name)).unwrap();
    }
    for directory in ["deep/merged", "one"] {
        assert_eq!(read_score_tables(&scratch, directory), local);
        scratch.foldwise(&["verify", directory]).expect(0);
        scratch
            .foldwise(&["run", "study.yaml", "--out", directory])
            .expect(0)
            .expect_stderr(&["177 of 177 fits are stored"]);
    }
}

#[test]
fn more_shards_than_fits_still_merge_and_each_loads_only_its_data() {
    let scratch = Scratch::with_spec("datasets: [iris, wine]\nresampling: holdout\nlearners: {a: tree}");
    let count_loaded_datasets = |index: usize| {
        run_shard(&scratch, &format!("{index}/3"), "out").expect(0);
        let text = scratch.read(&format!("out/stored-fits/shard-{index}-of-3.manifest.json"));
        serde_json::from_str::<serde_json::Value>(&text).unwrap()["datasets"].as_array().unwrap().len()
    };
    assert_eq!([0, 1, 2].map(count_loaded_datasets), [1, 1, 0]);
    scratch.foldwise(&["merge", "out", "--out", "out"]).expect(0);
    run_shard(&scratch, "3/3", "out").expect(2).expect_stderr(&["counts from 0"]);
}

#[test]
fn merge_lists_missing_fits_and_rejects_another_spec_data_or_build() {
    let scratch = create_study(SPEC);
    let merge = || scratch.foldwise(&["merge", "a", "b", "--out", "merged"]);
    run_shard(&scratch, "0/2", "a").expect(0);
    merge().expect(2).expect_stderr(&["b holds no finished shard"]);
    scratch
        .foldwise(&["merge", "a", "--out", "merged"])
        .expect(2)
        .expect_stderr(&["shard 1/2", "wine, svm: 4 of 8 fits"]);
    let script = "cp \"$0\" rebuilt && printf x >> rebuilt && ./rebuilt run study.yaml --shard 1/2 --out b";
    Output::from_command(
        Command::new("sh").args(["-c", script, env!("CARGO_BIN_EXE_foldwise")]).current_dir(scratch.path("")),
    )
    .expect(0);
    merge().expect(2).expect_stderr(&["another build"]);
    scratch.write("d.csv", generate_noise_csv(20, 2, 3));
    run_shard(&scratch, "1/2", "b").expect(0);
    merge().expect(2).expect_stderr(&["other data or splits for `d`"]);
    scratch.write("study.yaml", format!("{SPEC}seed: 1"));
    run_shard(&scratch, "1/2", "b").expect(0);
    merge().expect(2).expect_stderr(&["another spec: `seed` differs"]);
    assert!(!scratch.path("merged").exists());
}

#[test]
fn the_submitted_script_quotes_its_paths_and_covers_only_missing_shards() {
    let scratch = Scratch::new();
    let spec = "it's a \"study\" $(touch x).yaml";
    let out = "out put/`id`";
    scratch.write(spec, "datasets: [iris]\nlearners: {a: tree}");
    let options = ["--partition", "main", "--time", "1:00:00", "--memory", "2G", "--cpus", "2", "--", "--qos=long"];
    let dry_run = || {
        scratch
            .foldwise(&[&["submit", spec, "--shards", "4", "--out", out, "--dry-run"], &options[..]].concat())
            .expect(0)
    };
    let script = dry_run()
        .expect_stdout(&[
            "--array=0-3",
            "--partition=main",
            "--time=1:00:00",
            "--mem=2G",
            "--cpus-per-task=2",
            "--qos=long",
            "afterany",
        ])
        .stdout;
    assert!(!scratch.path("out put").exists());
    scratch.write("job.sh", script);
    Output::from_command(Command::new("sh").arg(scratch.path("job.sh")).env("SLURM_ARRAY_TASK_ID", "1")).expect(0);
    assert!(scratch.path(out).exists() && !scratch.path("x").exists());
    dry_run().expect_stdout(&["--array=0,2-3"]);
    scratch.foldwise(&["submit", spec, "--shards", "2", "--dry-run", "--account", "a\nb"]).expect(2);
}

#[test]
fn submit_passes_threads_to_its_jobs() {
    let scratch = Scratch::with_spec("datasets: [iris]\nlearners: {a: tree}");
    let submit = ["submit", "study.yaml", "--shards", "2", "--dry-run"];
    for arguments in [[&submit[..], &["--threads", "3"]], [&["--threads", "3"], &submit[..]]] {
        let script = scratch.foldwise(&arguments.concat()).expect(0).expect_stdout(&["--cpus-per-task=3"]).stdout;
        assert_eq!(script.matches(" --threads 3").count(), 2, "{script}");
    }
    let arguments = [&submit[..], &["--threads", "3", "--cpus", "12"]].concat();
    scratch.foldwise(&arguments).expect(0).expect_stdout(&["--cpus-per-task=12", "--threads 3"]);
    assert!(!scratch.foldwise(&submit).expect(0).stdout.contains("--threads"));
}
