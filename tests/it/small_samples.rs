//! Significance tests and confidence intervals on small or imbalanced samples.

use crate::common::Scratch;
use crate::summary::parse_number;
use foldwise::random::Stream;

struct Design {
    row_count: usize,
    positive_count: usize,
    resampling: &'static str,
}

/// Runs `learner` against `majority` on `dataset_count` data sets whose positive rows are shifted by `signal`.
fn run_datasets(design: &Design, dataset_count: usize, signal: f64, learner: &str, metric: &str) -> Scratch {
    let names: Vec<String> = (0..dataset_count).map(|index| format!("d{index}.csv")).collect();
    let scratch = Scratch::with_spec(&format!(
        "datasets: [{}]\nresampling: {}\nmetrics: [{metric}]\nlearners: {{base: majority, other: {learner}}}",
        names.join(", "),
        design.resampling
    ));
    let mut rng = Stream::new(11).to_rng();
    for name in names {
        let write_line = |row| {
            let is_positive = row < design.positive_count;
            let [a, b, c] = [0; 3].map(|_| rng.next_normal() + signal * f64::from(is_positive));
            format!("{a:.4},{b:.4},{c:.4},{is_positive}\n")
        };
        scratch.write(&name, format!("a,b,c,y\n{}", (0..design.row_count).map(write_line).collect::<String>()));
    }
    scratch.run();
    scratch
}

fn list_p_values(scratch: &Scratch) -> Vec<f64> {
    scratch.read_csv("results/study/comparisons.csv").iter().map(|row| parse_number(row, "p")).collect()
}

#[test]
fn false_positive_rate_on_noise_is_near_alpha() {
    const DATASET_COUNT: usize = 120;
    for (row_count, positive_count, resampling) in [
        (40, 20, "{folds: 2}"),
        (20, 10, "holdout"),
        (100, 5, "holdout"),
        (200, 10, "holdout"),
        (200, 10, "cv"),
        (100, 3, "cv"),
    ] {
        let design = Design { row_count, positive_count, resampling };
        for learner in ["tree", "linear_svm"] {
            let scratch = run_datasets(&design, DATASET_COUNT, 0.0, learner, "auc");
            let comparisons = scratch.read_csv("results/study/comparisons.csv");
            let false_positive_count =
                comparisons.iter().filter(|row| row["p"].parse().is_ok_and(|p: f64| p < 0.05)).count();
            assert!(
                false_positive_count <= DATASET_COUNT * 75 / 1000,
                "{false_positive_count}: {learner}, {row_count} rows, {resampling}"
            );
        }
    }
}

#[test]
fn a_clear_signal_in_200_rows_is_significant() {
    for positive_count in [100, 10] {
        for resampling in ["cv", "{repeats: 3}", "holdout"] {
            let scratch =
                run_datasets(&Design { row_count: 200, positive_count, resampling }, 5, 2.0, "linear_svm", "auc");
            let p_values = list_p_values(&scratch);
            assert!(p_values.iter().all(|&p| p < 0.05), "{positive_count} positives, {resampling}: {p_values:?}");
        }
    }
}

#[test]
fn zero_variance_gives_no_p_of_zero_and_no_empty_interval() {
    for (row_count, resampling) in [(40, "{folds: 2}"), (40, "holdout"), (4000, "cv"), (4000, "holdout")] {
        let design = Design { row_count, positive_count: row_count / 2, resampling };
        let scratch = run_datasets(&design, 1, 100.0, "tree", "auc, accuracy");
        assert!(list_p_values(&scratch)[0] > 0.0);
        for row in
            [scratch.read_csv("results/study/summary.csv"), scratch.read_csv("results/study/comparisons.csv")].concat()
        {
            assert!(parse_number(&row, "ci_low") < parse_number(&row, "ci_high"), "{row:?}");
        }
    }
}

#[test]
fn a_recall_of_0_in_66_has_the_wilson_upper_bound() {
    let scratch =
        run_datasets(&Design { row_count: 200, positive_count: 66, resampling: "cv" }, 1, 0.0, "tree", "recall");
    let majority = &scratch.read_csv("results/study/summary.csv")[0];
    assert_eq!(parse_number(majority, "ci_low"), 0.0);
    // scipy.stats.binomtest(0, 66).proportion_ci(method="wilson")
    assert!((parse_number(majority, "ci_high") - 0.055_002_557).abs() < 1e-7, "{majority:?}");
}

#[test]
fn a_rare_class_among_many_makes_a_small_sample_for_macro_averages_only() {
    let scratch = Scratch::with_spec("datasets: [glass]\nmetrics: [accuracy, f1]\nlearners: {base: majority, t: tree}");
    scratch.run();
    let has_bound = |metric| scratch.read(&format!("results/study/tables/{metric}.md")).contains("variance floor");
    assert_eq!(["accuracy", "f1"].map(has_bound), [false, true]);
}

#[test]
fn duplicate_rows_in_a_single_test_set_do_not_change_the_p_value() {
    let compute_p_values = |copy_count: usize| {
        let scratch = Scratch::with_spec(
            "datasets: [{path: a.csv, test: b.csv}]\nmetrics: [accuracy]\nlearners: {base: majority, other: tree}",
        );
        let mut rng = Stream::new(2).to_rng();
        for (name, copy_count) in [("a.csv", 1), ("b.csv", copy_count)] {
            let write_line = |row: usize| {
                format!("{},{},{}\n", rng.next_normal() + (row % 2) as f64, rng.next_normal(), row % 2)
                    .repeat(copy_count)
            };
            scratch.write(name, format!("a,b,y\n{}", (0..60).map(write_line).collect::<String>()));
        }
        scratch.run();
        list_p_values(&scratch)
    };
    assert_eq!(compute_p_values(4), compute_p_values(1));
}
