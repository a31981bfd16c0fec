//! On noise, every preprocessing step scores at chance, and no thread count or SIMD width changes a prediction.

use crate::common::{Output, Scratch};
use foldwise::random::Stream;
use std::fmt::Write;

/// Each step, with one of its keys and two values for it.
const STEPS: [[&str; 3]; 8] = [
    ["type: impute", "impute.strategy", "mean, median"],
    ["type: select_features, k: 4", "select_features.k", "3, 6"],
    ["type: select_features, k: 4, score: mutual_information", "select_features.k", "3, 6"],
    ["type: pca, components: 4", "pca.components", "3, 6"],
    ["type: target_encode", "target_encode.smoothing", "0, 5"],
    ["type: oversample", "oversample.ratio", "0.8, 1"],
    ["type: undersample", "undersample.ratio", "0.8, 1"],
    ["type: smote", "smote.k", "1, 5"],
];

/// 60 subjects with `visit_count` nearly equal rows each: 20 numbers, 4 categories and an unrelated, imbalanced class.
fn generate_noise_csv(visit_count: usize, seed: u64) -> String {
    let mut rng = Stream::new(seed).to_rng();
    let mut csv: String = (0..24).map(|column| format!("x{column},")).collect();
    csv += "subject,class\n";
    for subject in 0..60 {
        let means: Vec<f64> = (0..20).map(|_| rng.next_normal()).collect();
        let categories: String = (0..4).map(|_| format!("c{},", rng.next_below(16))).collect();
        for _ in 0..visit_count {
            for mean in &means {
                if rng.next_below(30) > 0 {
                    write!(csv, "{:.3}", mean + 0.05 * rng.next_normal()).unwrap();
                }
                csv.push(',');
            }
            writeln!(csv, "{categories}{subject},{}", if subject % 3 == 0 { "yes" } else { "no" }).unwrap();
        }
    }
    csv
}

/// A study of `dataset_count` noise data sets. `learners` has an indented line for each.
pub fn create_noise_study(
    visit_count: usize,
    dataset_count: u64,
    roles: &str,
    metrics: &str,
    learners: &str,
) -> Scratch {
    let mut spec = format!("metrics: [{metrics}]\nresampling: {{folds: 3}}\ntuning: {{folds: 2}}\ndatasets:\n");
    let scratch = Scratch::new();
    for seed in 0..dataset_count {
        scratch.write(&format!("noise{seed}.csv"), generate_noise_csv(visit_count, seed));
        writeln!(spec, "  - {{path: noise{seed}.csv, {roles}}}").unwrap();
    }
    scratch.write("study.yaml", format!("{spec}learners:\n{learners}"));
    scratch
}

fn create_study(visit_count: usize, dataset_count: u64, roles: &str, variants: &[&str]) -> Scratch {
    let mut learners = String::new();
    for (index, [step, key, values]) in STEPS.iter().enumerate() {
        let pipeline = format!("type: knn, k: 3, weights: distance, preprocess: [{{{step}}}]");
        for &variant in variants {
            let settings = match variant {
                "tuned" => format!("{pipeline}, tune: {{preprocess.{key}: [{values}]}}"),
                "bagged" => format!("type: bagging, members: 3, base: {{{pipeline}}}"),
                _ => pipeline.clone(),
            };
            writeln!(learners, "  {variant}{index}: {{{settings}}}").unwrap();
        }
    }
    create_noise_study(visit_count, dataset_count, roles, "auc", &learners)
}

/// Each learner's estimate of each metric, averaged over the data sets.
pub fn compute_mean_estimates(scratch: &Scratch) -> Vec<(String, f64)> {
    scratch.run();
    let mut rows = scratch.read_csv("results/study/summary.csv");
    let format_name = |row: &crate::common::Row| format!("{} {}", row["learner"], row["metric"]);
    rows.sort_by_key(format_name);
    let average_rows = |rows: &[crate::common::Row]| {
        let sum: f64 = rows.iter().map(|row| row["estimate"].parse::<f64>().unwrap()).sum();
        (format_name(&rows[0]), sum / rows.len() as f64)
    };
    rows.chunk_by(|a, b| format_name(a) == format_name(b)).map(average_rows).collect()
}

#[test]
fn on_noise_every_step_scores_at_chance_alone_tuned_and_bagged_with_and_without_groups() {
    for (visit_count, roles) in [(1, "drop: [subject], group: none"), (2, "group: subject")] {
        let aucs = compute_mean_estimates(&create_study(visit_count, 20, roles, &["alone", "tuned", "bagged"]));
        // The standard error of a mean is about 0.025.
        assert!(aucs.len() == 24 && aucs.iter().all(|(_, auc)| (0.38..0.62).contains(auc)), "{roles}: {aucs:?}");
    }
    let leaking_aucs = compute_mean_estimates(&create_study(2, 2, "drop: [subject], group: none", &["alone"]));
    assert!(leaking_aucs.iter().all(|&(_, auc)| auc > 0.62), "the test detects a leak: {leaking_aucs:?}");
}

#[test]
fn threads_and_simd_width_change_no_prediction() {
    let scratch = create_study(2, 1, "group: subject", &["alone"]);
    let export_predictions = |level: &str, thread_count: &str| {
        let mut command = scratch.command(&["run", "study.yaml", "--fresh", "--threads", thread_count]);
        let output = Output::from_command(command.env("FOLDWISE_SIMD", level));
        let is_supported = !output.stderr.contains("which this CPU does not offer");
        is_supported.then(|| {
            output.expect(0);
            scratch.foldwise(&["predictions", "results/study"]).expect(0).stdout
        })
    };
    let expected = export_predictions("portable", "1").unwrap();
    for (level, thread_count) in [("portable", "3"), ("avx2", "2"), ("avx512", "2")] {
        assert!(export_predictions(level, thread_count).is_none_or(|actual| actual == expected), "{level}");
    }
}
