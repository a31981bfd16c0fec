//! Ensembles and hyperparameter searches under `limits.memory`.

use crate::common::{Scratch, generate_noise_csv, read_estimate, read_score_tables};
use serde_json::Value as Json;

#[test]
fn a_tuned_command_that_holds_most_of_the_limit_gives_the_same_result_on_any_thread_count() {
    let scratch = Scratch::with_spec(
        "datasets: [d.csv]\nresampling: holdout\nmetrics: [accuracy]\nlimits: {memory: 160MiB}\ntuning: {folds: 2, metric: accuracy}\n\
         learners: {a: {type: command, run: [sh, model.sh], repeatable: true, tune: {params.answer: [rare, common]}}}",
    );
    let format_row =
        |row: usize| format!("{},{}\n", row * 37 % 41, if row.is_multiple_of(4) { "rare" } else { "common" });
    scratch.write("d.csv", format!("x,class\n{}", (0..40).map(format_row).collect::<String>()));
    // `dd` holds its buffer until the pipe closes.
    scratch.write(
        "model.sh",
        r#"dd if=/dev/zero bs=90000000 count=1 2>/dev/null | sleep 0.4
        answer=$(tr -d ' \n' < "$FOLDWISE_TASK" | sed 's/.*"answer":"\([a-z]*\)".*/\1/')
        awk -v answer="$answer" '{ print NR == 1 ? "predicted" : answer }' "$2" > "$3""#,
    );
    scratch.foldwise(&["run", "study.yaml", "--threads", "2"]).expect(0);
    assert_eq!(scratch.read_csv("results/study/tuning.csv")[0]["value"], "common");
    scratch.foldwise(&["run", "study.yaml", "--threads", "1", "--out", "serial"]).expect(0);
    assert_eq!(read_score_tables(&scratch, "results/study"), read_score_tables(&scratch, "serial"));
}

#[test]
fn ensembles_of_deep_trees_that_exceed_limits_memory_fail_and_shallow_ones_run() {
    let scratch = Scratch::with_spec(
        "datasets: [{path: d.csv, drop: group}]\nresampling: holdout\nlimits: {memory: 40MiB}\nlearners:
  boosted: {type: adaboost, members: 500, base: {max_depth: null, min_leaf: 2}}
  forest: {type: forest, members: 800}
  shallow: {type: forest, members: 300, max_depth: 2}",
    );
    scratch.write("d.csv", generate_noise_csv(10_000, 1, 3));
    scratch.foldwise(&["run", "study.yaml"]).expect(3).expect_stderr(&["raise limits.memory"]);
    let manifest: Json = serde_json::from_str(&scratch.read("results/study/manifest.json")).unwrap();
    let failed: Vec<&Json> =
        manifest["failures"].as_array().unwrap().iter().map(|failure| &failure["learner"]).collect();
    assert_eq!(failed, ["boosted", "forest"]);
    assert!((read_estimate(&scratch, "shallow", "auc") - 0.5).abs() < 0.05);
}
