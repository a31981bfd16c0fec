//! `importance: true` through the binary.

use crate::common::{Row, Scratch, generate_noise_csv, read_score_tables};
use foldwise::random::Stream;

const IMPORTANCES: &str = "results/study/importances.csv";

/// A name that a spreadsheet, HTML, Markdown and LaTeX would each interpret.
const MARKUP_NAME: &str = "=<b>x</b>|*_$&";

/// The class depends strongly on `dose`, weakly on `ward`, and not on the other columns.
fn generate_clinic_csv(row_count: usize) -> String {
    let mut rng = Stream::new(3).to_rng();
    let format_row = |_| {
        let [dose, noise, other_noise, error] = [(); 4].map(|()| rng.next_normal());
        let ward = rng.next_below(2);
        let class = if 2.0 * dose + 2.0 * ward as f64 + 0.3 * error > 1.0 { "yes" } else { "no" };
        format!("{dose:.3},{},{noise:.3},{other_noise:.3},{class}\n", ["east", "west"][ward])
    };
    format!("dose,ward,noise,{MARKUP_NAME},class\n{}", (0..row_count).map(format_row).collect::<String>())
}

fn create_study(keys: &str) -> Scratch {
    let scratch = Scratch::with_spec(&format!("datasets: [d.csv]\nimportance: true\n{keys}"));
    scratch.write("d.csv", generate_clinic_csv(300));
    scratch
}

fn read_means(scratch: &Scratch, learner: &str) -> Vec<f64> {
    let rows = scratch.read_csv(IMPORTANCES).into_iter().filter(|row| row["learner"] == learner);
    rows.map(|row| row["mean"].parse().unwrap()).collect()
}

#[test]
fn informative_columns_rank_first_and_noise_is_near_zero_whichever_direction_the_metric_has() {
    for (metric, loss) in [("accuracy", "decrease in accuracy"), ("brier", "increase in Brier score")] {
        let scratch = create_study(&format!(
            "metrics: [{metric}]\nresampling: {{folds: 3}}\nlearners: {{a: logistic, b: {{type: forest, members: 30}}}}"
        ));
        scratch.run();
        assert!(scratch.read(IMPORTANCES).starts_with("dataset,learner,feature,mean,sd\nd,a,dose,"));
        for learner in ["a", "b"] {
            let means = read_means(&scratch, learner);
            assert!(means[0] > 0.2 && (0.05..means[0]).contains(&means[1]), "{means:?}");
            assert!(means[2].abs() < 0.02 && means[3].abs() < 0.02, "{means:?}");
        }
        assert!(scratch.read("results/study/report.md").contains(&format!("(Breiman, 2001) was the {loss}")));
    }
}

#[test]
fn a_text_column_is_permuted_as_a_whole_like_the_category_that_it_spells_out() {
    let scratch = Scratch::with_spec(
        "datasets:
  - {path: d.csv, name: text, text: [note], drop: [kind], duplicates: independent}
  - {path: d.csv, name: category, drop: [note], duplicates: independent}
  - {path: d.csv, name: text_only, text: [note], drop: [kind, noise], duplicates: independent}
importance: true
resampling: {folds: 2}
learners: {a: tree}",
    );
    let format_line = |row: usize| {
        let note = ["please call me back", "win a free prize"][row % 2];
        format!("{note},{},{},{}\n", ["p", "q"][row % 2], row % 7, ["ham", "spam"][row % 2])
    };
    scratch.write("d.csv", format!("note,kind,noise,class\n{}", (0..60).map(format_line).collect::<String>()));
    scratch.run();
    let features: Vec<String> = scratch.read_csv(IMPORTANCES).into_iter().map(|row| row["feature"].clone()).collect();
    assert_eq!(features, ["noise", "note", "kind", "noise", "note"]);
    let means = read_means(&scratch, "a");
    assert!(means[1] > 0.3, "{means:?}");
    assert_eq!(means, [0.0, means[1], means[1], 0.0, means[1]]);
}

#[test]
fn column_names_stay_text_in_every_format() {
    let scratch = create_study("resampling: {folds: 3}\nlearners: {a: logistic}");
    scratch.run();
    for table in [IMPORTANCES, "results/study/tables/importance_d.csv"] {
        assert!(scratch.read(table).contains(&format!("'{MARKUP_NAME}")), "{table}");
    }
    for file in ["report.html", "report.md", "tables/importance_d.tex", "figures/importance_d_a.svg"] {
        let text = scratch.read(&format!("results/study/{file}"));
        assert!(text.contains("dose") && !text.contains(MARKUP_NAME), "{file}");
    }
    let figure = scratch.read("results/study/figures/importance_d_a.svg");
    assert!(roxmltree::Document::parse(&figure).unwrap().descendants().any(|node| node.text() == Some(MARKUP_NAME)));
}

#[test]
fn importances_change_no_score_and_are_equal_across_threads_shards_resuming_and_names() {
    let keys = "resampling: {folds: 3}\nlearning_curve: [0.5]\ntraining_scores: true\n\
        learners: {a: {type: knn, grid: {k: [1, 9]}}, b: {type: forest, members: 9}, c: {type: knn, k: 9}}";
    let scratch = create_study(keys);
    scratch.foldwise(&["run", "study.yaml", "--threads", "3"]).expect(0);
    let expected = scratch.read(IMPORTANCES);
    assert_eq!(read_means(&scratch, "a[k=9]"), read_means(&scratch, "c"));

    for shard in ["0/2", "1/2"] {
        scratch.foldwise(&["run", "study.yaml", "--threads", "1", "--shard", shard, "--out", "shards"]).expect(0);
    }
    scratch.foldwise(&["merge", "shards", "--out", "merged"]).expect(0);
    assert_eq!(scratch.read("merged/importances.csv"), expected);
    std::fs::remove_file(scratch.path("merged/importances.csv")).unwrap();
    scratch.foldwise(&["report", "merged"]).expect(0);
    assert_eq!(scratch.read("merged/importances.csv"), expected);
    scratch.foldwise(&["verify", "merged"]).expect(0);
    scratch.write("merged/importances.csv", expected.replacen("dose,0.", "dose,1.", 1));
    assert!(format!("{:?}", scratch.foldwise(&["verify", "merged"]).expect(1)).contains("importances.csv"));

    scratch.write("d.csv", scratch.read("d.csv").replacen("dose", "amount", 1));
    scratch.run().expect_stderr(&["24 of 24 fits are stored"]);
    assert_eq!(scratch.read(IMPORTANCES), expected.replace("dose", "amount"));

    let scores = read_score_tables(&scratch, "results/study");
    scratch.write("study.yaml", format!("datasets: [d.csv]\n{keys}"));
    scratch.run();
    assert_eq!(read_score_tables(&scratch, "results/study"), scores);
    assert!(!scratch.path(IMPORTANCES).exists());
}

#[test]
fn a_command_runs_once_more_for_each_split_and_a_failure_there_keeps_the_scores_and_is_retried() {
    let scratch = Scratch::with_spec(
        "datasets: [{path: d.csv, drop: group}]\nimportance: true\nresampling: {folds: 2}\nmetrics: [accuracy]\n\
         learners: {a: {type: knn, k: 1, scale: none}, b: {type: command, run: [sh, model.sh]}}",
    );
    scratch.write("d.csv", generate_noise_csv(40, 1, 1));
    scratch.write("nearest.awk", include_str!("programs/nearest.awk"));
    let outside = Scratch::new();
    let [calls, flag] = ["calls", "flag"].map(|name| outside.path(name));
    let script = format!(
        "echo >> {calls:?}\nif [ $(wc -l < \"$2\") -gt 21 ] && [ ! -e {flag:?} ]; then echo too long >&2; exit 1; fi\n\
         exec awk -f nearest.awk \"$@\""
    );
    scratch.write("model.sh", script);
    scratch.run().expect_stderr(&["importance of `b` is empty, because it failed in 2 of 2 folds", "too long"]);
    assert_eq!(outside.read("calls").len(), 4);
    assert!(scratch.read_csv("results/study/problems.csv").iter().all(|row| row["problem"] == "importance_failed"));
    let scores = read_score_tables(&scratch, "results/study");

    outside.write("flag", "");
    scratch.run();
    assert_eq!(read_score_tables(&scratch, "results/study"), scores);
    assert_eq!(read_means(&scratch, "b"), read_means(&scratch, "a"));
    assert!(read_means(&scratch, "b").iter().any(|&mean| mean != 0.0));
}

#[test]
#[cfg(feature = "linfa")]
fn a_learner_in_a_worker_process_has_importances() {
    let scratch = create_study("resampling: {folds: 3}\nmetrics: [auc]\nlearners: {a: linfa_logistic, b: logistic}");
    scratch.run();
    let [actual, expected] = ["a", "b"].map(|learner| read_means(&scratch, learner));
    assert!(actual[0] > 0.2 && actual.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 0.01), "{actual:?}");
}

#[test]
fn undefined_importances_are_empty_with_a_reason() {
    let is_empty = |row: &Row| row["mean"].is_empty() && row["sd"].is_empty();
    for (keys, reason) in [
        ("resampling: loo\nmetrics: [accuracy]\nlearners: {a: tree}", "no test fold has two different rows"),
        ("metrics: [auc]\nresampling: loo\nlearners: {a: tree}", "empty under leave-one-out"),
        ("metrics: [log_loss]\nlearners: {a: {type: svm, probability: false}}", "gives decision scores"),
    ] {
        let scratch = create_study(keys);
        scratch.write("d.csv", generate_clinic_csv(40));
        let output = scratch.run();
        assert!(output.stderr.replace('\n', " ").contains("permutation importance of `a`"), "{output:?}");
        output.expect_stderr(&[reason]);
        let rows = scratch.read_csv(IMPORTANCES);
        assert!(rows.len() == 4 && rows.iter().all(is_empty), "{keys}");
    }
}

#[test]
fn check_rejects_more_columns_than_the_limit() {
    let scratch =
        Scratch::with_spec("datasets: [d.svm]\nimportance: true\nresampling: {folds: 2}\nlearners: {a: tree}");
    let format_row = |row: usize| {
        let entries: String = (1..=100_001).skip(row).step_by(8).map(|index| format!(" {index}:1")).collect();
        format!("{}{entries}\n", row % 2)
    };
    scratch.write("d.svm", (0..8).map(format_row).collect::<String>());
    scratch.foldwise(&["check", "study.yaml"]).expect(2).expect_stderr(&["at most 100000 columns", "has 100001"]);
}
