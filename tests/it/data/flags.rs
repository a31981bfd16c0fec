//! The flags that go with a data file, and `--seed`.

use crate::common::{Scratch, generate_noise_csv, read_score_tables};
use serde_json::{Value, json};

/// The first data set in the output of `check --json` with `arguments`.
#[track_caller]
pub fn check_dataset(scratch: &Scratch, arguments: &[&str]) -> Value {
    let output = scratch.foldwise(&[&["check", "--json"], arguments].concat()).expect(0);
    serde_json::from_str::<Value>(&output.stdout).unwrap()["datasets"][0].take()
}

/// Writes d.csv, which has four sites and the classes -1 and 1.
fn write_sites(scratch: &Scratch) {
    let format_row = |row: usize| {
        format!("{},{}.5,{},{},{}.25,{}\n", row % 4, row * 7 % 31, row % 3, row % 5, row * 5 % 37, [-1, 1][row / 4 % 2])
    };
    scratch.write("d.csv", format!("site,\"weight, kg\",b,c,x,y\n{}", (0..48).map(format_row).collect::<String>()));
}

const FLAGS: [&str; 8] = ["--drop", "weight, kg,b", "--drop", "c", "--group", "site", "--positive", "-1"];

#[test]
fn flags_set_the_keys_of_the_data_set() {
    let scratch = Scratch::new();
    write_sites(&scratch);
    let actual = check_dataset(&scratch, &[&["d.csv"], &FLAGS[..]].concat());
    // Four groups allow four folds, which are repeated three times for seven learners.
    let expected = json!({"numeric": 1, "group": "site", "positive": "-1", "target": "y", "fits": 84});
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&actual[key], value, "{key}");
    }
    let actual = check_dataset(&scratch, &["d.csv", "--categorical", "b,c", "--missing", "4", "--header", "true"]);
    assert_eq!((&actual["categorical"], &actual["missing"]), (&json!(2), &json!(9)));
}

#[test]
fn init_writes_the_flags_into_a_spec_that_gives_the_same_results() {
    let scratch = Scratch::new();
    write_sites(&scratch);
    scratch.foldwise(&[&["run", "d.csv", "--out", "flags"], &FLAGS[..]].concat()).expect(0);
    scratch.foldwise(&[&["init", "d.csv"], &FLAGS[..]].concat()).expect(0).expect_stdout(&[
        "\n    drop: [\"weight, kg\", b, c]\n",
        "\n    group: site\n",
        "\n    positive: \"-1\"\n",
    ]);
    scratch.foldwise(&["run", "d.yaml", "--out", "spec"]).expect(0);
    assert_eq!(read_score_tables(&scratch, "flags"), read_score_tables(&scratch, "spec"));
    scratch.foldwise(&["verify", "flags"]).expect(0);
}

#[test]
fn submit_passes_the_flags_and_the_seed_to_every_shard() {
    let scratch = Scratch::new();
    write_sites(&scratch);
    let arguments = [&["submit", "d.csv", "--shards", "2", "--dry-run", "--seed", "7"], &FLAGS[..]].concat();
    let expected = ["--seed=7", "--drop=weight, kg,b,c", "--group=site", "--positive=-1"];
    scratch.foldwise(&arguments).expect(0).expect_stdout(&expected);
}

#[test]
fn invalid_flags_are_rejected() {
    let scratch = Scratch::with_spec("datasets: [iris]\nlearners: {m: {type: majority}}");
    write_sites(&scratch);
    scratch
        .foldwise(&["run", "study.yaml", "--drop", "1", "--sheet", "2"])
        .expect(2)
        .expect_stderr(&["--drop and --sheet go with a data file", "set `drop` and `sheet`"]);
    scratch.foldwise(&["init", "d.csv", "--decimal", "dot"]).expect(2).expect_stderr(&["--decimal", "point"]);
    scratch.foldwise(&["check", "d.csv", "--group", "sit"]).expect(2).expect_stderr(&["did you mean `site`"]);
    assert!(!scratch.path("results").exists() && !scratch.path("d.yaml").exists());
}

#[test]
fn a_warning_names_flags_for_a_data_file_and_keys_for_a_spec() {
    let scratch = Scratch::with_spec("datasets: [d.csv]\nlearners: {m: {type: majority}}");
    scratch.write("d.csv", generate_noise_csv(30, 2, 1));
    scratch.foldwise(&["check", "study.yaml"]).expect(0).expect_stderr(&["`duplicates: independent`"]);
    scratch.foldwise(&["check", "d.csv"]).expect(0).expect_stderr(&["`--duplicates independent`"]);
    assert_eq!(check_dataset(&scratch, &["d.csv", "--duplicates", "independent"])["grouped_copies"], 0);
}

#[test]
fn the_seed_flag_equals_the_seed_key_in_runs_shards_and_verification() {
    let spec = "datasets: [iris]\nresampling: {folds: 3}\nlearners: {t: {type: tree, tune: {max_depth: [1, 3]}}}\n";
    let scratch = Scratch::with_spec(&format!("{spec}seed: 1"));
    scratch.write("seven.yaml", format!("{spec}seed: 7"));
    scratch.foldwise(&["run", "seven.yaml", "--out", "key"]).expect(0);
    let expected = read_score_tables(&scratch, "key");
    scratch.run();
    assert_ne!(read_score_tables(&scratch, "results/study"), expected);

    scratch.foldwise(&["run", "study.yaml", "--seed", "7"]).expect(0).expect_stderr(&["0 of 3 fits"]);
    assert_eq!(read_score_tables(&scratch, "results/study"), expected);
    let manifest: Value = serde_json::from_str(&scratch.read("results/study/manifest.json")).unwrap();
    assert_eq!((&manifest["seed"], &manifest["spec"]["seed"]), (&json!(7), &json!(7)));
    scratch.foldwise(&["verify", "results/study"]).expect(0).expect_stdout(&["identical"]);
    scratch.foldwise(&["run", "study.yaml", "--seed", "7"]).expect(0).expect_stderr(&["3 of 3 fits"]);

    for (shard, seed, directory) in [("0/2", "7", "a"), ("1/2", "7", "b"), ("1/2", "8", "c")] {
        scratch.foldwise(&["run", "study.yaml", "--seed", seed, "--shard", shard, "--out", directory]).expect(0);
    }
    scratch.foldwise(&["merge", "a", "b", "--out", "merged"]).expect(0);
    assert_eq!(read_score_tables(&scratch, "merged"), expected);
    scratch.foldwise(&["merge", "a", "c", "--out", "mixed"]).expect(2);
}

#[test]
fn the_seed_flag_applies_to_a_data_file() {
    let scratch = Scratch::new();
    let get_splits = |seed| scratch.foldwise(&["splits", "iris", "--seed", seed]).expect(0).stdout;
    assert_eq!(get_splits("0"), scratch.foldwise(&["splits", "iris"]).expect(0).stdout);
    assert_ne!(get_splits("0"), get_splits("1"));
}
