//! The Bayesian tests of `rope` and `rank --rope`.

use crate::common::{Output, Row, Scratch};
use crate::summary::{assert_near, parse_number};
use serde_json::Value;

const PAIR_FIELDS: [&str; 3] = ["p_a_better", "p_equivalent", "p_b_better"];

pub fn read_reference(key: &str) -> Value {
    serde_json::from_str::<Value>(include_str!("../reference/inference.json")).unwrap()[key].take()
}

/// Ranks a table of `scores[dataset][learner]`, whose learners are called l0, l1 and so on.
fn rank_scores(scores: &[Vec<f64>], flags: &[&str]) -> Output {
    let names: Vec<String> = (0..scores[0].len()).map(|learner| format!("l{learner}")).collect();
    let mut table = format!("dataset,{}\n", names.join(","));
    for (dataset, row) in scores.iter().enumerate() {
        table += &format!("d{dataset},{}\n", row.iter().map(f64::to_string).collect::<Vec<_>>().join(","));
    }
    let scratch = Scratch::new();
    scratch.write("scores.csv", table);
    scratch.foldwise(&[&["rank", "scores.csv"], flags].concat())
}

fn rank_as_json(scores: &[Vec<f64>], flags: &[&str]) -> Value {
    serde_json::from_str(&rank_scores(scores, &[flags, &["--json"]].concat()).expect(0).stdout).unwrap()
}

fn get_probabilities(pair: &Value) -> [f64; 3] {
    PAIR_FIELDS.map(|field| pair[field].as_f64().unwrap())
}

#[test]
fn the_signed_rank_test_equals_baycomp() {
    let cases = read_reference("signed_rank");
    assert_eq!(cases.as_array().unwrap().len(), 4);
    for case in cases.as_array().unwrap() {
        let scores: Vec<Vec<f64>> = serde_json::from_value(case["scores"].clone()).unwrap();
        let json = rank_as_json(&scores, &["--rope", &case["rope"].to_string()]);
        for pair in 0..3 {
            for (index, actual) in get_probabilities(&json["pairs"][pair]).into_iter().enumerate() {
                assert_near(actual, case["pairs"][pair][index].as_f64().unwrap(), 0.01);
            }
        }
    }
}

#[test]
fn probabilities_follow_the_direction_and_the_baseline_but_not_the_other_learners() {
    let scores: Vec<Vec<f64>> = serde_json::from_value(read_reference("signed_rank")[0]["scores"].take()).unwrap();
    let json = rank_as_json(&scores, &["--rope", "0.01", "--baseline", "l0"]);
    let [first_better, equivalent, second_better] = get_probabilities(&json["pairs"][0]);
    assert_eq!(json["against_baseline"][0]["learner"], "l1");
    assert_eq!(get_probabilities(&json["against_baseline"][0]), [second_better, equivalent, first_better]);

    let losses: Vec<Vec<f64>> = scores.iter().map(|row| vec![-row[0], -row[1]]).collect();
    assert_eq!(rank_as_json(&losses, &["--rope", "0.01", "--lower-is-better"])["pairs"][0]["p_equivalent"], equivalent);
    assert_eq!(rank_as_json(&scores, &[])["pairs"][0].get("p_equivalent"), None);
}

#[test]
fn equivalence_needs_five_data_sets_and_is_stated_beside_a_significant_difference() {
    let write_verdict = |dataset_count: usize| {
        let scores: Vec<_> = (1..=dataset_count).map(|index| vec![0.8, 0.8 + 0.0003 * index as f64]).collect();
        rank_as_json(&scores, &["--rope", "0.01"])["verdict"].as_str().unwrap().to_owned()
    };
    assert!(write_verdict(4).contains("l1 is untested against l0"));
    assert!(write_verdict(5).contains("l1 is practically equivalent to l0"));
    let verdict = write_verdict(8);
    assert!(verdict.contains("l1 beats l0") && verdict.contains("but is practically equivalent to it"), "{verdict}");
}

#[test]
fn a_rope_must_be_positive_and_takes_at_most_100_learners() {
    for rope in ["0", "-0.01", "nan", "1%"] {
        rank_scores(&[vec![0.5, 0.6]], &["--rope", rope]).expect(2).expect_stderr(&["a number above 0"]);
        let scratch = Scratch::with_spec(&format!("datasets: [iris]\nlearners: {{t: tree}}\nrope: {rope}"));
        scratch.foldwise(&["check", "study.yaml"]).expect(2).expect_stderr(&["a number above 0"]);
    }
    rank_scores(&[vec![0.5; 101]], &["--rope", "0.01"]).expect(2).expect_stderr(&["limit of 100"]);
}

const LEARNERS: &str = "learners: {base: naive_bayes, twin: naive_bayes, none: majority}";

fn find_row<'a>(rows: &'a [Row], column: &str, name: &str) -> &'a Row {
    rows.iter().find(|row| row[column] == name).unwrap()
}

#[test]
fn a_study_with_a_rope_reports_probabilities_everywhere_and_keeps_its_other_numbers() {
    let spec = format!("datasets: [iris, wine, wdbc, sonar, vote]\nmetrics: [error]\n{LEARNERS}\n");
    let scratch = Scratch::with_spec(&spec);
    scratch.run();
    let plain = scratch.read_csv("results/study/comparisons.csv");
    scratch.write("study.yaml", spec + "rope: 0.01");
    scratch.run().expect_stdout(&["twin is practically equivalent to base"]);

    let mut comparisons = scratch.read_csv("results/study/comparisons.csv");
    assert_eq!(parse_number(find_row(&comparisons, "learner", "twin"), "p_equivalent"), 1.0);
    assert!(parse_number(find_row(&comparisons, "learner", "none"), "p_baseline_better") > 0.99);
    for row in &mut comparisons {
        let fields = ["p_learner_better", "p_equivalent", "p_baseline_better"];
        assert_near(fields.iter().map(|&field| row.remove(field).unwrap().parse::<f64>().unwrap()).sum(), 1.0, 1e-12);
    }
    assert_eq!(comparisons, plain);
    assert_eq!(parse_number(find_row(&scratch.read_csv("results/study/pairs.csv"), "b", "twin"), "p_equivalent"), 1.0);
    let against_baseline = scratch.read_csv("results/study/against_baseline.csv");
    assert!(parse_number(find_row(&against_baseline, "a", "none"), "p_b_better") > 0.95);
    let report = scratch.read("results/study/report.md");
    for phrase in ["P(equiv.)", "Bayesian correlated t-test", "Bayesian signed-rank test with a prior weight of 0.5"] {
        assert!(report.contains(phrase), "{phrase}");
    }
    scratch.foldwise(&["verify", "results/study"]).expect(0);
}

#[test]
fn equal_predictions_on_few_rows_are_not_called_equivalent() {
    for resampling in ["cv", "holdout"] {
        for (row_count, is_equivalent) in [(60, false), (3000, true)] {
            let scratch = Scratch::with_spec(&format!(
                "datasets: [{{generate: twonorm, rows: {row_count}}}]\nresampling: {resampling}\nrope: 0.01\n{LEARNERS}"
            ));
            let claim_count = scratch.run().stdout.matches("twin is practically equivalent").count();
            assert_eq!(claim_count, if is_equivalent { 3 } else { 0 }, "{resampling}, {row_count} rows");
        }
    }
}
