//! Tests across data sets: which comparisons are adjusted together, how many are made, and what is marked.

use crate::common::Scratch;
use serde_json::{Value, json};

fn normalize_whitespace(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn rank_adjusts_baseline_comparisons_as_a_separate_family() {
    let write_line = |set: usize| {
        let others: Vec<String> = (0..7).map(|learner| format!("0.{}", 100 + (set * 37 + learner * 61) % 97)).collect();
        format!("d{set},0.9{set},{}\n", others.join(","))
    };
    let scratch = Scratch::new();
    scratch
        .write("t.csv", format!("dataset,mine,b0,b1,b2,b3,b4,b5,b6\n{}", (0..10).map(write_line).collect::<String>()));
    let text = normalize_whitespace(&scratch.foldwise(&["rank", "t.csv"]).expect(0).stdout);
    assert!(text.contains("3 more learners lose to mine") && text.contains("p = 0.014"), "{text}");
    let run_rank = |baseline| scratch.foldwise(&["rank", "t.csv", "--json", "--baseline", baseline]);
    let json: Value = serde_json::from_str(&run_rank("b3").expect(0).stdout).unwrap();
    assert_eq!(json["against_baseline"][0], json!({"learner": "mine", "p": 2.0 / 1024.0, "p_adjusted": 14.0 / 1024.0}));
    assert_eq!(json["pairs"][0]["p_adjusted"], 56.0 / 1024.0);
    run_rank("mien").expect(2).expect_stderr(&["did you mean `mine`"]);
}

#[test]
fn a_run_adjusts_baseline_comparisons_as_a_separate_family() {
    let datasets: Vec<String> =
        (0..10).map(|set| format!("{{generate: twonorm, rows: {}, name: d{set}}}", 60 + set)).collect();
    let scratch = Scratch::with_spec(&format!(
        "datasets: [{}]\nresampling: {{folds: 2}}\nmetrics: [auc]\n\
         learners: {{mine: linear_svm, floor: {{type: tree, grid: {{min_leaf: [41, 42, 43, 44, 45, 46, 47]}}}}}}",
        datasets.join(", ")
    ));
    let text = normalize_whitespace(&scratch.run().stdout);
    assert!(text.contains("3 more learners lose to mine") && text.contains("p = 0.014"), "{text}");
    let pairs = scratch.read_csv("results/study/against_baseline.csv");
    assert!(pairs.len() == 7 && pairs.iter().all(|row| row["p_adjusted"] == "0.013671875"), "{pairs:?}");
}

#[test]
fn above_30_learners_only_the_baseline_and_the_best_are_paired() {
    for (grid_size, pair_count) in [(29, 30 * 29 / 2), (200, 200 + 199)] {
        let values: Vec<String> = (1..=grid_size).map(|value| value.to_string()).collect();
        let scratch = Scratch::with_spec(&format!(
            "datasets: [iris, wine]\nresampling: {{folds: 2}}\nmetrics: [f1]\n\
             learners: {{base: majority, t: {{type: tree, grid: {{min_leaf: [{}]}}}}}}",
            values.join(", ")
        ));
        scratch.run();
        assert_eq!(scratch.read_csv("results/study/pairs.csv").len(), pair_count);
    }
}

#[test]
fn an_unconverged_fit_is_marked_in_the_summary_the_wide_tables_and_rank() {
    let scratch = Scratch::with_spec(
        "datasets: [iris, wine]\nresampling: {folds: 2}\nmetrics: [f1]\n\
         learners: {t: tree, cut-short: {type: linfa_logistic, max_iterations: 1}}",
    );
    scratch.run();
    for row in scratch.read_csv("results/study/summary.csv") {
        assert_eq!(row["unconverged"], if row["learner"] == "t" { "0" } else { "2" });
    }
    for row in scratch.read_csv("results/study/tables/f1.csv") {
        assert!(row["unconverged"] == "cut-short" && row["cut-short"].parse::<f64>().is_ok(), "{row:?}");
    }
    let output = scratch.foldwise(&["rank", "results/study/tables/f1.csv"]).expect(0);
    assert!(normalize_whitespace(&output.stdout).contains("Some fits of cut-short did not converge"), "{output:?}");
    assert_eq!(output.stderr, "");
}
