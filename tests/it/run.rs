//! `foldwise run` from a spec to its tables, and the commands that describe a spec.

use crate::common::{Output, Scratch, parse_csv, read_score_tables};
use serde_json::Value;

const STUDY: &str = "
seed: 7
datasets: [vote, glass, {generate: twonorm, rows: 120}]
resampling: {folds: 3, repeats: 2}
learners:
  tree: {type: tree}
  svm: {type: svm}
  bag: {type: bagging, members: 5}
  bagged-svm: {type: bagging, members: 3, base: svm}
  tuned: {type: svm, tune: {c: [0.1, 10]}, tuning: {folds: 2}}
  linfa-svm: {type: linfa_svm}
  majority: majority
";

#[test]
fn a_run_writes_the_documented_files_in_the_specs_order() {
    let scratch = Scratch::with_spec(STUDY);
    let output = scratch.run().expect_stdout(&["vote", "twonorm", "bagged-svm", "±"]);
    assert!(!output.stderr.contains('\r') && !output.stdout.contains('\x1b'), "a pipe gets no bar and no colour");
    let read_header = |name: &str| scratch.read(&format!("results/study/{name}")).lines().next().unwrap().to_owned();
    assert_eq!(read_header("scores.csv"), "dataset,learner,repeat,fold,metric,value");
    assert_eq!(
        read_header("summary.csv"),
        "dataset,learner,metric,estimate,mean,sd,pooled,ci_low,ci_high,n,failed,unconverged"
    );
    assert_eq!(
        read_header("comparisons.csv"),
        "dataset,metric,learner,baseline,difference,ci_low,ci_high,p,p_adjusted"
    );
    assert_eq!(read_header("timings.csv"), "dataset,learner,repeat,fold,fit_seconds,predict_seconds");
    let scores = scratch.read_csv("results/study/scores.csv");
    assert_eq!(scores.len(), 3 * 7 * 6 * 3);
    let format_key = |index: usize| {
        ["dataset", "learner", "repeat", "fold", "metric"].map(|column| &*scores[index][column]).join(" ")
    };
    assert_eq!(
        [0, 4, 11, 18].map(format_key),
        ["vote tree 0 0 f1", "vote tree 0 1 auc", "vote tree 1 0 accuracy", "vote svm 0 0 f1"]
    );

    let text = scratch.read("results/study/manifest.json");
    assert!(!text.contains(scratch.path("").to_str().unwrap().trim_end_matches('/')), "paths are relative");
    let manifest: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(manifest["spec"]["learners"]["bag"]["base"]["criterion"], "gini");
    assert_eq!(manifest["spec"]["resampling"]["stratify"], true);
}

#[test]
fn predictions_cover_the_test_rows_of_the_splits_and_give_the_scores() {
    let scratch =
        Scratch::with_spec("datasets: [glass]\nresampling: {folds: 3}\nlearners: {tree: tree}\nmetrics: [accuracy]");
    scratch.run();
    let predictions =
        parse_csv(&scratch.foldwise(&["predictions", "results/study", "--dataset", "glass"]).expect(0).stdout);
    let splits = parse_csv(&scratch.foldwise(&["splits", "study.yaml"]).expect(0).stdout);
    let get_fold_and_row = |row: &crate::common::Row| (row["fold"].clone(), row["row"].clone());
    let tested: Vec<_> = splits.iter().filter(|row| row["role"] == "test").map(get_fold_and_row).collect();
    assert_eq!(predictions.iter().map(get_fold_and_row).collect::<Vec<_>>(), tested);
    assert_eq!(predictions[0].len(), 6 + 6);
    for score in scratch.read_csv("results/study/scores.csv") {
        let fold: Vec<_> = predictions.iter().filter(|row| row["fold"] == score["fold"]).collect();
        let correct_count = fold.iter().filter(|row| row["truth"] == row["predicted"]).count();
        assert_eq!(score["value"].parse::<f64>().unwrap(), correct_count as f64 / fold.len() as f64);
    }
}

#[test]
fn outputs_do_not_depend_on_threads_simd_width_or_memory() {
    let scratch = Scratch::with_spec(STUDY);
    scratch.write("tight.yaml", format!("{STUDY}limits: {{memory: 40MB}}"));
    let collect_outputs = |spec: &str, threads: &str, simd: &str| {
        let run = Output::from_command(
            scratch.command(&["run", spec, "--fresh", "--out", "out", "--threads", threads]).env("FOLDWISE_SIMD", simd),
        );
        if run.stderr.contains("which this CPU does not offer") && simd != "portable" {
            return None;
        }
        run.expect(0);
        let predictions = ["vote", "glass", "twonorm"]
            .map(|name| scratch.foldwise(&["predictions", "out", "--dataset", name]).expect(0).stdout);
        Some((read_score_tables(&scratch, "out"), predictions))
    };
    let reference = collect_outputs("study.yaml", "1", "portable").unwrap();
    for (spec, threads, simd) in
        [("study.yaml", "2", "avx2"), ("study.yaml", "7", ""), ("study.yaml", "2", "avx512"), ("tight.yaml", "2", "")]
    {
        assert!(
            collect_outputs(spec, threads, simd).is_none_or(|other| other == reference),
            "{spec} on {threads} threads with {simd:?}"
        );
    }
}

#[test]
fn scores_do_not_depend_on_names_or_on_other_entries_of_the_spec() {
    let collect_scores = |spec: &str, dataset: &str, learner: &str| {
        let scratch = Scratch::with_spec(spec);
        scratch.run();
        let scores = scratch.read_csv("results/study/scores.csv");
        scores
            .iter()
            .filter(|row| row["dataset"] == dataset && row["learner"] == learner)
            .map(|row| row["value"].clone())
            .collect::<Vec<_>>()
    };
    let alone = collect_scores(
        "datasets: [{generate: ringnorm, rows: 90}]\nlearners: {a: {type: forest, members: 4}}",
        "ringnorm",
        "a",
    );
    let larger_spec = "datasets: [iris, {generate: ringnorm, rows: 90, name: other}]\nlearners: {z: {type: forest, members: 9}, b: {type: forest, members: 4}}";
    assert_eq!(alone.len(), 30);
    assert_eq!(alone, collect_scores(larger_spec, "other", "b"));
}

#[test]
fn an_invalid_spec_is_rejected_with_its_line_and_help_before_anything_is_written() {
    let start = "datasets: [iris]\nlearners:\n  a: {type: tree}\n";
    let nested = format!("  b: {}tree{}", "{type: bagging, base: ".repeat(12), "}".repeat(12));
    let cases: &[(&str, &[&str])] = &[
        ("sead: 1", &["unknown key `sead`", "did you mean `seed`?"]),
        ("  b: {type: tre}", &["unknown learner type `tre`", "`tree`"]),
        ("  b: {type: tree, max_dept: 2}", &["did you mean `max_depth`?"]),
        ("  b: {type: tree, gird: {max_depth: [1]}}", &["did you mean `grid`?"]),
        ("  a: {type: svm}", &["duplicate key `a`"]),
        ("  b: {type: svm, c: -1}", &["a number above 0"]),
        ("  b: {type: svm, grid: {c: [1, 0]}}", &["a number above 0"]),
        ("  b: {type: svm, grid: {c: [1, 1.0]}}", &["lists `1` twice"]),
        ("  b: {type: svm, tune: {cc: [1, 2]}}", &["unknown key `cc`"]),
        ("  b: {type: svm, tune: {c: []}}", &["no values"]),
        ("  b: {type: svm, tune: {c: [1, 2]}, tuning: {metric: brier}}", &["needs probabilities"]),
        ("  b: {type: bagging, base: {type: tree, grid: {max_depth: [1]}}}", &["base.max_depth"]),
        (
            "  b: {type: svm, grid: {c: {from: 1, to: 9, steps: 9999}, gamma: {from: 1, to: 9, steps: 9999}}}",
            &["limit of 10000"],
        ),
        ("  b: {type: tree, class_weight: {setsa: 2}}", &["`setsa`", "did you mean `setosa`?"]),
        ("  b: {type: svm, tune: {c: [1, 2]}, tuning: {folds: 151}}", &["151 inner folds", "150 rows"]),
        (&nested, &["limit of 8"]),
        ("baseline: b", &["there is no learner `b`"]),
        ("metrics: [f1, acuracy]", &["did you mean `accuracy`?"]),
        ("resampling: {method: cv, folds: 1}", &["at least 2"]),
        ("resampling: {method: cv, folds: 151}", &["150 rows", "151 folds"]),
        ("resampling: {method: loo, folds: 3}", &["unknown key `folds`"]),
        ("limits: {timeout: soon}", &["`10m`"]),
        ("limits: {memory: 4}", &["`4GiB`"]),
        ("name: ../up", &["--out"]),
        ("\tseed: 1", &["not tabs"]),
    ];
    for (line, phrases) in cases {
        let scratch = Scratch::with_spec(&format!("{start}{line}\n"));
        scratch
            .foldwise(&["run", "study.yaml"])
            .expect(2)
            .expect_stderr(&["study.yaml, line 4"])
            .expect_stderr(phrases);
        assert!(!scratch.path("results").exists(), "{line}");
    }
    let grid = Scratch::with_spec(&format!("{start}  b: {{type: svm, grid: {{c: [1, 2]}}}}\nbaseline: b\n"));
    grid.foldwise(&["run", "study.yaml"]).expect(2).expect_stderr(&["line 5", "'b[c=1]'"]);
    for text in
        ["", "[]", "datasets: [iris]", "datasets: []\nlearners: {a: tree}", "datasets: [iris]\nlearners: [tree]"]
    {
        Scratch::with_spec(text).foldwise(&["run", "study.yaml"]).expect(2).expect_stderr(&["study.yaml"]);
    }
}

#[test]
fn a_spec_from_a_windows_editor_with_anchors_gives_the_same_scores() {
    let plain = Scratch::with_spec("datasets: [iris]\nlearners:\n  a: {type: tree, max_depth: 2, min_leaf: 9}\n");
    plain.run();
    let text = "x-base: &base {type: tree, max_depth: 2}\r\ndatasets: [iris]\r\nlearners:\r\n  a:\r\n    <<: *base\r\n    min_leaf: 9\r\n";
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [format!("\u{feff}{text}").into_bytes(), utf16] {
        let scratch = Scratch::new();
        scratch.write("study.yaml", bytes);
        scratch.run();
        assert_eq!(read_score_tables(&scratch, "results/study"), read_score_tables(&plain, "results/study"));
    }
}

#[test]
fn the_schema_the_list_and_the_completions_know_every_learner() {
    let scratch = Scratch::new();
    let schema: Value = serde_json::from_str(&scratch.foldwise(&["schema"]).expect(0).stdout).unwrap();
    let names = schema["$defs"]["learner"]["anyOf"][0]["enum"].as_array().unwrap();
    assert_eq!(names.len(), 23);
    let list = scratch.foldwise(&["list"]).expect(0).expect_stdout(&[
        "soybean",
        "waveform",
        "ccp_alpha",
        "b632plus",
        "log_loss",
    ]);
    assert!(names.iter().all(|name| list.stdout.contains(&format!("type: {}.", name.as_str().unwrap()))));
    scratch.foldwise(&["completions", "bash"]).expect(0).expect_stdout(&["--allow-commands"]);
}

#[test]
fn every_shipped_spec_that_needs_no_download_passes_its_check() {
    let directory = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("experiments");
    let specs: Vec<_> = directory
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| !std::fs::read_to_string(path).unwrap().contains("openml"))
        .collect();
    assert!(specs.len() >= 6);
    for spec in specs {
        Scratch::new().foldwise(&["check", spec.to_str().unwrap()]).expect(0);
    }
}

#[test]
fn explain_shows_a_tree_a_hyperplane_and_an_ensemble() {
    let scratch = Scratch::with_spec(
        "datasets: [wdbc]\nlearners: {tree: {type: tree, max_depth: 1, criterion: entropy}, line: {type: svm, kernel: linear}, bag: {type: forest, members: 5}, linfa: linfa_tree}",
    );
    let explain = |more: &[&str]| scratch.foldwise(&[&["explain", "study.yaml", "--dataset", "wdbc"], more].concat());
    explain(&["--learner", "tree"]).expect(0).expect_stdout(&["105.95", "0.562"]);
    explain(&["--learner", "tree", "--dot"]).expect(0).expect_stdout(&["digraph"]);
    explain(&["--learner", "line"]).expect(0).expect_stdout(&["argin", "upport vectors"]);
    explain(&["--learner", "bag"]).expect(0).expect_stdout(&["ut-of-bag", "mportance"]);
    explain(&["--learner", "linfa"]).expect(2);
    explain(&[]).expect(2).expect_stderr(&["--learner"]);
}
