//! The SVMs and linfa's learners through the binary: SIMD levels, labels, ignored keys, extreme values, memory.

use crate::common::{Output, Row, Scratch, assert_identical_at_every_simd_level, parse_csv};
use foldwise::random::Stream;
use std::collections::HashSet;
use std::process::Stdio;
use std::time::{Duration, Instant};

/// A CSV of two features, where `generate_cells(class, noise)` gives each row's from two normal deviates.
fn generate_csv(row_count: usize, class_count: usize, generate_cells: impl Fn(usize, [f64; 2]) -> [f64; 2]) -> String {
    let mut rng = Stream::new(3).to_rng();
    let mut csv = String::from("a,b,class\n");
    for class in (0..row_count).map(|row| row % class_count) {
        let [a, b] = generate_cells(class, [rng.next_normal(), rng.next_normal()]);
        csv += &format!("{a:e},{b:e},c{class}\n");
    }
    csv
}

/// A study of `learners` on data.csv with a holdout split; `extra_keys` are further lines of the spec.
fn create_study(csv: &str, learners: &str, extra_keys: &str) -> Scratch {
    let spec = format!("datasets: [data.csv]\nresampling: {{method: holdout}}\nlearners: {learners}\n{extra_keys}\n");
    let scratch = Scratch::with_spec(&spec);
    scratch.write("data.csv", csv);
    scratch
}

fn read_predictions(scratch: &Scratch, dataset: &str, learner: &str) -> Vec<Row> {
    let output = scratch.foldwise(&["predictions", "results/study", "--dataset", dataset]).expect(0);
    let predictions: Vec<Row> = parse_csv(&output.stdout).into_iter().filter(|row| row["learner"] == learner).collect();
    assert!(!predictions.is_empty(), "no predictions of {learner}");
    predictions
}

fn get_score(row: &Row, class: &str) -> f64 {
    row[&format!("score:{class}")].parse().unwrap()
}

/// Runs study.yaml on two threads, and kills it if it hangs. Returns its output and, on Linux, its peak resident bytes.
fn run_monitored(scratch: &Scratch) -> (Output, u64) {
    let mut command = scratch.command(&["run", "study.yaml", "--threads", "2"]);
    let log = std::fs::File::create(scratch.path("stderr")).unwrap();
    let mut process = command.stdout(Stdio::null()).stderr(log).spawn().unwrap();
    let deadline = Instant::now() + Duration::from_secs(120);
    let mut peak_bytes = 0;
    while process.try_wait().unwrap().is_none() && Instant::now() < deadline {
        let status = std::fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap_or_default();
        let kibibytes =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")?.trim().parse().ok());
        peak_bytes = kibibytes.map_or(peak_bytes, |kibibytes: u64| kibibytes << 10);
        std::thread::sleep(Duration::from_millis(5));
    }
    _ = process.kill();
    let status = process.wait().unwrap().code().unwrap_or(-1);
    (Output { status, stdout: String::new(), stderr: scratch.read("stderr") }, peak_bytes)
}

#[test]
fn predictions_are_identical_at_every_simd_level() {
    let scratch = Scratch::with_spec(
        "datasets: [breast_w, soybean, words.svm]
resampling: {method: holdout}
learners:
  svm: {type: svm, grid: {kernel: [rbf, linear, poly, sigmoid]}}
  double: {type: svm, tolerance: 1e-6}
  linear: {type: linear_svm, grid: {loss: [hinge, squared_hinge]}}
  boosting: {type: gradient_boosting, members: 20, grid: {preset: [default, lightgbm]}}
",
    );
    scratch.write("words.svm", include_str!("../reference/words.svm"));
    assert_identical_at_every_simd_level(&scratch, &["breast_w", "soybean", "words"]);
}

#[test]
fn the_label_is_the_most_probable_class() {
    let scratch = Scratch::with_spec(
        "datasets: [glass, sonar]
resampling: {method: cv, folds: 3}
learners:
  single: &single {type: svm, probability: true, c: 0.05}
  bag: {type: bagging, members: 3, base: *single}
",
    );
    scratch.run();
    for (dataset, learner) in [("glass", "single"), ("sonar", "single"), ("glass", "bag"), ("sonar", "bag")] {
        for row in read_predictions(&scratch, dataset, learner) {
            let classes = row.keys().filter_map(|column| column.strip_prefix("score:"));
            let max_score = classes.map(|class| get_score(&row, class)).fold(0.0, f64::max);
            assert_eq!(get_score(&row, &row["predicted"]), max_score, "{dataset}, {learner}: {row:?}");
        }
    }
}

/// With every alpha at its bound, the weights and the middle of the interval of the bias are both proportional to `c`.
#[test]
fn margins_are_proportional_to_c_when_every_alpha_is_at_its_bound() {
    let scratch = Scratch::with_spec(
        "datasets: [sonar]
learners: {svm: {type: svm, class_weight: balanced, grid: {c: [0.001, 0.003, 0.005, 0.007]}}}
",
    );
    scratch.run();
    let read_margins = |c: f64| -> Vec<f64> {
        let predictions = read_predictions(&scratch, "sonar", &format!("svm[c={c}]"));
        predictions.iter().map(|row| get_score(row, &row["truth"]) / c).collect()
    };
    let expected = read_margins(0.001);
    for c in [0.003, 0.005, 0.007] {
        for (actual, expected) in read_margins(c).iter().zip(&expected) {
            assert!((actual - expected).abs() < 1e-3, "c = {c}: got {actual}, expected {expected}");
        }
    }
}

fn check_learner(settings: &str) -> Output {
    Scratch::with_spec(&format!("datasets: [iris]\nlearners:\n  model: {settings}\n"))
        .foldwise(&["check", "study.yaml"])
}

#[test]
fn a_key_that_the_kernel_ignores_is_rejected() {
    for (settings, key) in [
        ("{type: svm, kernel: linear, gamma: 0.1}", "gamma"),
        ("{type: svm, degree: 2}", "degree"),
        ("{type: svm, kernel: sigmoid, degree: 2}", "degree"),
        ("{type: svm, kernel: rbf, coef0: 1}", "coef0"),
        ("{type: linfa_svm, kernel: linear, gamma: 0.1}", "gamma"),
        ("{type: linfa_svm, coef0: 1}", "coef0"),
        ("{type: svm, kernel: linear, tune: {gamma: [0.1, 1]}}", "gamma"),
        ("{type: svm, kernel: linear, tune: {gamma: {from: 0.1, to: 10}}, tuning: {budget: 3}}", "gamma"),
        ("{type: svm, grid: {kernel: [linear, rbf], degree: [2, 3]}}", "degree"),
        ("{type: bagging, base: {type: svm, kernel: linear}, grid: {base.gamma: [0.1, 1]}}", "gamma"),
        ("{type: voting, of: [{type: svm, gamma: 0.1}, {type: svm, kernel: linear, gamma: 0.1}]}", "gamma"),
    ] {
        check_learner(settings).expect(2).expect_stderr(&["line 3", &format!("`{key}` has no effect")]);
    }
}

#[test]
fn a_key_is_accepted_at_its_default_or_if_any_candidate_uses_it() {
    for settings in [
        "{type: svm, kernel: linear, gamma: scale, degree: 3, coef0: 0}",
        "{type: svm, kernel: sigmoid, gamma: 0.1, coef0: 1}",
        "{type: svm, gamma: 0.1, grid: {kernel: [linear, rbf]}}",
        "{type: svm, tune: {kernel: [linear, rbf], gamma: [0.1, 1]}}",
        "{type: svm, tune: {kernel: [linear, rbf, sigmoid, poly], degree: [2, 4]}, tuning: {budget: 1}}",
        "{type: bagging, base: svm, grid: {base.kernel: [linear, rbf], base.gamma: [0.1, 1]}}",
    ] {
        check_learner(settings).expect(0);
    }
    // A worker process reads back the settings of the linear candidate alone.
    let csv = generate_csv(40, 2, |class, [a, b]| [a + class as f64, b]);
    let scratch =
        create_study(&csv, "{s: {type: linfa_svm, grid: {kernel: [linear, rbf]}, tune: {gamma: [0.1, 1]}}}", "");
    scratch.run();
    scratch.foldwise(&["verify", "results/study"]).expect(0);
}

#[test]
fn tiny_probabilities_of_either_class_stay_distinct() {
    let scratch = Scratch::with_spec(
        "datasets: [{path: train.csv, test: test.csv}]
learners: {platt: {type: svm, kernel: linear, probability: true}, logistic: linfa_logistic}
",
    );
    scratch.write("train.csv", generate_csv(61, 2, |class, [a, b]| [a + 2.0 * class as f64, b]));
    scratch.write("test.csv", generate_csv(10, 2, |class, [a, b]| [a + 160.0 * class as f64 - 80.0, b]));
    scratch.run();
    for learner in ["platt", "logistic"] {
        let predictions = read_predictions(&scratch, "train", learner);
        let get_min_score = |row: &Row| get_score(row, "c0").min(get_score(row, "c1"));
        assert!(predictions.iter().all(|row| get_min_score(row) < 1e-17), "{learner}");
        assert_eq!(
            predictions.iter().map(|row| get_min_score(row).to_bits()).collect::<HashSet<_>>().len(),
            10,
            "{learner}"
        );
    }
}

#[test]
fn the_convergence_warning_names_the_flaw_in_linfas_multinomial_loss() {
    let csv =
        generate_csv(300, 3, |class, [a, b]| [if class == 2 && b > 1.8 { 60.0 } else { 2.0 * class as f64 + a }, b]);
    let scratch = create_study(&csv, "{logistic: {type: linfa_logistic, c: 100}}", "");
    let output = scratch.run().expect_stderr(&["did not converge", "log_sum_exp"]);
    assert!(!output.stderr.contains("scale the features"), "{output:?}");

    let csv = generate_csv(100, 3, |class, [a, b]| [class as f64 + a, b]);
    let scratch = create_study(&csv, "{logistic: {type: linfa_logistic, max_iterations: 1}}", "");
    let output = scratch.run().expect_stderr(&["did not converge"]);
    assert!(!output.stderr.contains("log_sum_exp"), "{output:?}");
}

#[test]
fn a_column_that_overflows_fails_the_fit_and_is_named() {
    let csv = generate_csv(60, 3, |class, [a, b]| [if a > -0.7 { 1.7e308 } else { -1.7e308 }, b + class as f64]);
    let types = ["linfa_logistic", "linfa_svm", "linfa_bayes", "linfa_tree", "linfa_bagging", "svm", "linear_svm"];
    let scratch = create_study(&csv, &format!("{{{}}}", types.map(|name| format!("{name}: {name}")).join(", ")), "");
    run_monitored(&scratch).0.expect(3);
    let problems = scratch.read_csv("results/study/problems.csv");
    assert_eq!(problems.len(), types.len());
    assert!(problems.iter().all(|row| row.values().any(|cell| cell.contains("column `a` ranges"))), "{problems:?}");
}

#[test]
fn a_non_terminating_line_search_or_an_overflowing_kernel_fails_only_its_own_fit() {
    let learners = "{
  logistic: {type: linfa_logistic, scale: none, c: 1e10},
  poly: {type: linfa_svm, scale: none, kernel: poly, gamma: 1, degree: 20},
  scaled: linfa_logistic}";
    let scratch = create_study(&generate_csv(60, 3, |class, [a, b]| [a * 1e12, b + class as f64]), learners, "");
    run_monitored(&scratch).0.expect(3).expect_stderr(&["line search did not terminate", "too large for an SVM"]);
    read_predictions(&scratch, "data", "scaled");
}

#[test]
fn many_classes_are_predicted_within_the_memory_limit() {
    let csv = generate_csv(1200, 400, |_, noise| noise);
    let scratch = create_study(&csv, "{svm: svm}", "limits: {memory: 64MiB}");
    let (output, peak_bytes) = run_monitored(&scratch);
    output.expect(0);
    assert!(peak_bytes < 64 << 20, "{peak_bytes}");
}

#[test]
fn a_model_that_exceeds_the_memory_limit_fails_its_fit() {
    for (row_count, class_count, learner) in
        [(6000, 500, "svm"), (600, 100, "{type: bagging, members: 200, base: svm}"), (1500, 500, "linfa_svm")]
    {
        let csv = generate_csv(row_count, class_count, |_, noise| noise);
        let scratch = create_study(&csv, &format!("{{model: {learner}}}"), "limits: {memory: 48MiB}");
        let (output, peak_bytes) = run_monitored(&scratch);
        output.expect(3).expect_stderr(&["raise limits.memory"]);
        assert!(peak_bytes < 48 << 20, "{learner}: {peak_bytes}");
    }
}
