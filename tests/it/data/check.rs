//! `foldwise check`, `foldwise init`, and a data file in place of a spec.

use crate::common::{Scratch, generate_noise_csv, read_score_tables};
use serde_json::{Value, json};

#[test]
fn check_counts_what_a_run_would_use_and_fits_nothing() {
    let scratch = Scratch::with_spec(
        "datasets: [{path: d.csv, drop: gone}, iris]\nresampling: {folds: 3, repeats: 2}\n\
         learners: {m: {type: majority}, t: {type: tree, grid: {max_depth: [1, 2]}}}",
    );
    scratch.write("d.csv", "x,gone,c,y\n1,,u,well\n,,v,ill\n3,,,well\n4,,u,\n5,,v,well\n");
    let output =
        scratch.foldwise(&["check", "study.yaml", "--json"]).expect(0).expect_stderr(&["d: dropped 1 row", "`ill`"]);
    let actual: Value = serde_json::from_str(&output.stdout).unwrap();
    let expected = json!({
        "name": "d", "rows": 4, "numeric": 1, "categorical": 1, "missing": 2,
        "classes": {"well": 3, "ill": 1}, "positive": "ill", "target": "y", "fits": 18,
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&actual["datasets"][0][key], value, "{key}");
    }
    assert_eq!(actual["datasets"][1]["positive"], Value::Null);
    scratch.foldwise(&["check", "study.yaml"]).expect(0).expect_stdout(&["well (3), ill (1)", "36 fits"]);
    assert!(!scratch.path("results").exists());
}

#[test]
fn check_reports_every_bad_data_set() {
    let scratch = Scratch::with_spec("datasets: [a.csv, iris, b.csv]\nlearners: {m: {type: majority}}");
    scratch.write("a.csv", "x,y\n1,p\n2,q\noops,p\n");
    let output = scratch
        .foldwise(&["check", "study.yaml", "--json"])
        .expect(2)
        .expect_stderr(&["a.csv, line 4", "no file b.csv"]);
    assert_eq!(output.stdout, "");
}

#[test]
fn check_and_run_give_the_same_warnings() {
    let scratch = Scratch::with_spec("datasets: [d.csv]\nlearners: {m: {type: majority}}");
    scratch.write("d.csv", generate_noise_csv(30, 2, 1));
    for command in ["check", "run"] {
        scratch.foldwise(&[command, "study.yaml"]).expect(0).expect_stderr(&["warning: d: found 30 duplicate rows"]);
    }
}

#[test]
fn a_spec_saved_by_a_windows_editor_works_with_anchors_and_merge_keys() {
    let spec = "\u{feff}datasets:\r\n  - &first {builtin: iris, drop: 1}\r\n  - {<<: *first, name: größer, drop: [1, 2]}\r\n\
        learners:\r\n  m: {type: majority}\r\n";
    let utf16: Vec<u8> = spec.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [spec.as_bytes(), &utf16, &encoding_rs::WINDOWS_1252.encode(&spec[3..]).0] {
        let scratch = Scratch::new();
        scratch.write("study.YAML", bytes);
        let actual: Value =
            serde_json::from_str(&scratch.foldwise(&["check", "study.YAML", "--json"]).expect(0).stdout).unwrap();
        assert_eq!((&actual["datasets"][1]["name"], &actual["datasets"][1]["numeric"]), (&json!("größer"), &json!(2)));
    }
}

#[test]
fn a_data_file_runs_as_the_spec_that_init_writes() {
    let scratch = Scratch::new();
    let rows = (0..40).map(|row| format!("{},{},{}\n", ["no", "yes"][row % 2], row % 7, row % 5 + row % 2));
    scratch.write("in: #1/my data.csv", format!("true,a,b\n{}", rows.collect::<String>()));
    scratch
        .foldwise(&["run", "in: #1/my data.csv", "--target", "true"])
        .expect(0)
        .expect_stdout(&["forest", "logistic", "svm", "majority"]);
    let printed =
        scratch.foldwise(&["init", "in: #1/my data.csv", "--target", "true", "--out", "specs/s.yaml"]).expect(0);
    assert_eq!(printed.stdout, scratch.read("specs/s.yaml"));
    scratch.foldwise(&["run", "specs/s.yaml", "--out", "again"]).expect(0);
    assert_eq!(read_score_tables(&scratch, "results/my data"), read_score_tables(&scratch, "again"));
    scratch
        .foldwise(&["run", "in: #1/my data.csv", "--target", "tru"])
        .expect(2)
        .expect_stderr(&["did you mean `true`"]);
    scratch.foldwise(&["run", "specs/s.yaml", "--target", "a"]).expect(2).expect_stderr(&["--target"]);
}

#[test]
fn init_keeps_an_edited_spec_and_writes_one_for_a_file_that_needs_keys() {
    let scratch = Scratch::new();
    scratch.write("d.csv", "day,x,y\n01/02/2024,1,a\n03/04/2024,2,b\n");
    scratch.foldwise(&["run", "d.csv"]).expect(2).expect_stderr(&["line 2", "`--date-format"]);
    scratch.foldwise(&["init", "d.csv"]).expect(0).expect_stderr(&["d.yaml", "`date_format: "]);
    scratch.write("d.yaml", "edited");
    scratch.foldwise(&["init", "d.csv"]).expect(2).expect_stderr(&["--force"]);
    scratch.foldwise(&["init", "absent.csv"]).expect(2);
    assert_eq!((&*scratch.read("d.yaml"), scratch.path("absent.yaml").exists()), ("edited", false));
}

#[test]
fn the_default_learners_suit_the_size() {
    let scratch = Scratch::new();
    for (rows, has_kernel) in [(500, true), (40_000, false)] {
        scratch.write("d.csv", generate_noise_csv(rows, 1, 1));
        let spec = scratch.foldwise(&["init", "d.csv", "--force"]).expect(0).stdout;
        assert_eq!(spec.contains("\n  svm:"), has_kernel);
    }
}
