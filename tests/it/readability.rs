//! What a reader sees: the verdict, grouped warnings, LaTeX floats, the labels of figures, and number formats.

use crate::common::{Output, Scratch};
use crate::reports::{assert_contains_all, list_output_files, list_svg_labels};
use foldwise::random::Stream;

/// The lines of the first verdict on a terminal that is wide enough for none to wrap.
fn list_verdict_lines(scratch: &Scratch) -> Vec<String> {
    let output = Output::from_command(scratch.command(&["run", "study.yaml"]).env("COLUMNS", "300")).expect(0);
    let (_, verdicts) = output.stdout.split_once("\nVerdict\n").unwrap();
    verdicts.lines().take_while(|line| !line.is_empty()).map(str::to_owned).collect()
}

/// A spec of `dataset_count` small generated data sets, with `rest` appended.
fn create_generated_spec(dataset_count: usize, rest: &str) -> String {
    let define_dataset = |index| format!("{{generate: twonorm, rows: {}, name: d{index}}}", 60 + index);
    let datasets: Vec<String> = (0..dataset_count).map(define_dataset).collect();
    format!("datasets: [{}]\nresampling: {{folds: 2}}\n{rest}", datasets.join(", "))
}

#[test]
fn the_verdict_has_one_line_for_each_comparison_with_its_size() {
    let scratch = Scratch::with_spec(
        "datasets: [wine]\nmetrics: [error]
learners: {stump: {type: tree, max_depth: 1}, none: majority, copy: {type: tree, max_depth: 1}, bayes: naive_bayes}",
    );
    let lines = list_verdict_lines(&scratch);
    let comparisons = scratch.read_csv("results/study/comparisons.csv");
    let get_difference = |learner: &str| {
        comparisons.iter().find(|row| row["learner"] == learner).unwrap()["difference"].parse::<f64>().unwrap()
    };
    let expected_prefixes = [
        "By error on wine, bayes scores best, with 0.0",
        &format!("- bayes beats stump by {:.3} (p < 0.001).", -get_difference("bayes")),
        &format!("- none loses to stump by {:.3} (p ", get_difference("none")),
        "- copy is not significantly different from stump (difference 0, p = 1.000).",
        &format!(
            "- Among the others, bayes beats copy by {:.3} and none by {:.3}.",
            -get_difference("bayes"),
            get_difference("none") - get_difference("bayes")
        ),
        "Baseline: stump. Test: corrected resampled t-test",
    ];
    assert_eq!(lines.len(), expected_prefixes.len(), "{lines:#?}");
    assert!(lines.iter().zip(expected_prefixes).all(|(line, prefix)| line.starts_with(prefix)), "{lines:#?}");
    assert_contains_all(&scratch.read("results/study/report.md"), &[&lines[1..5].join("\n")]);
}

#[test]
fn the_verdict_of_a_large_grid_stays_short() {
    let values: Vec<usize> = (1..=20).collect();
    let scratch = Scratch::with_spec(&format!(
        "datasets: [iris]\nmetrics: [f1]\nlearners: {{none: majority, t: {{type: tree, grid: {{min_leaf: {values:?}}}}}}}"
    ));
    let lines = list_verdict_lines(&scratch);
    assert!(lines.len() <= 8 && lines[5] == "- 16 more learners beat none.", "{lines:#?}");
}

#[test]
fn rank_states_improvements_in_the_direction_of_the_scores() {
    let scratch = Scratch::new();
    let rows: String = (0..6).map(|index| format!("d{index},0.5,0.{}\n", 41 + index)).collect();
    scratch.write("t.csv", format!("dataset,old,new\n{rows}"));
    scratch.foldwise(&["rank", "t.csv"]).expect_stdout(&["\n- new loses to old by 0.065 (wins 0 of 6, p = 0.031).\n"]);
    scratch
        .foldwise(&["rank", "t.csv", "--lower-is-better"])
        .expect_stdout(&["\n- new beats old by 0.065 (wins 6 of 6, p = 0.031).\n"]);
}

#[test]
fn each_kind_of_warning_is_explained_once() {
    let scratch = Scratch::with_spec(
        "datasets: [breast_w, ionosphere, glass]\nresampling: {folds: 2}\nmetrics: [log_loss]
learners: {none: majority, margin: linear_svm, broken: {type: command, run: [sh, -c, 'echo no-module >&2; exit 1']}}",
    );
    let output = scratch.foldwise(&["run", "study.yaml"]).expect(3);
    let check = scratch.foldwise(&["check", "study.yaml"]).expect(0);
    let [markdown, page] = ["md", "html"].map(|extension| scratch.read(&format!("results/study/report.{extension}")));
    for text in [&output.stderr, &check.stderr, &markdown, &page] {
        assert_eq!(text.matches("turns that off").count(), 1, "{text}");
        assert_contains_all(
            text,
            &["breast_w: found 37 duplicate rows, so", "likewise ionosphere and glass: found 1 duplicate row"],
        );
    }
    assert_contains_all(
        &output.stderr,
        &["breast_w, ionosphere and glass: log loss of `margin`", "breast_w, ionosphere and glass: 2 fits of broken"],
    );
    assert_eq!((output.stdout + &output.stderr).matches("no-module").count(), 1);
    let manifest: serde_json::Value = serde_json::from_str(&scratch.read("results/study/manifest.json")).unwrap();
    assert_eq!(manifest["warnings"].as_array().unwrap().len(), 6);
}

#[test]
fn warnings_of_different_kinds_are_not_grouped() {
    let scratch = Scratch::with_spec("datasets: [glass, soybean]\nlearners: {none: majority}");
    let stderr = scratch.foldwise(&["check", "study.yaml"]).expect(0).stderr;
    let expected = "\
warning: glass: found 1 duplicate row, so each row stays in one fold with its copies; `duplicates: independent` turns that off
  likewise soybean: found 53 duplicate rows
warning: glass: class `6` has only 9 groups, fewer than the 10 folds, so some test folds lack a class; a score that needs it is left empty there
  likewise soybean: class `herbicide-injury` has only 8 groups, fewer than the 10 folds
";
    assert_eq!(stderr, expected);
}

#[test]
fn a_latex_table_has_a_label_the_protocol_and_the_mean_ranks() {
    let scratch = Scratch::with_spec(&create_generated_spec(3, "learners: {none: majority, bayes: naive_bayes}"));
    scratch.run();
    let read_table = |name: &str| scratch.read(&format!("results/study/tables/{name}"));
    assert_contains_all(
        &read_table("auc.tex"),
        &[
            "\\begin{table}[",
            "over folds. Protocol: stratified 2-fold cross-validation; the same splits for all learners; seed 0.}\n",
            "\\label{tab:study:auc}",
            "\\midrule\nmean rank & 2.00",
            "& \\textbf{1.00}",
        ],
    );
    assert_contains_all(&read_table("auc.md"), &["| mean rank | 2.00 | **1.00** |"]);
    assert!(!read_table("auc.csv").contains("mean rank"));
    assert_contains_all(&read_table("estimates_d0.tex"), &["\\begin{table*}", "\\end{table*}", "Protocol: "]);
    for name in list_output_files(&scratch, "results/study") {
        if let Some(stem) = name.strip_prefix("tables/").and_then(|name| name.strip_suffix(".tex")) {
            assert_contains_all(&read_table(&format!("{stem}.tex")), &[&format!("\\label{{tab:study:{stem}}}")]);
        }
    }
}

#[test]
fn the_rank_diagram_names_only_the_test_of_its_bars() {
    for (dataset_count, legend, has_bars) in [(7, "Wilcoxon-Holm", true), (6, "(needs 7)", false)] {
        let learners = "learners: {none: majority, a: naive_bayes, b: naive_bayes}";
        let scratch = Scratch::with_spec(&create_generated_spec(dataset_count, learners));
        scratch.run();
        let svg = scratch.read("results/study/figures/ranks_auc.svg");
        assert_contains_all(&list_svg_labels(&svg).join(" "), &[legend]);
        assert!(!svg.contains("Nemenyi") && !svg.contains("CD"), "{svg}");
        let bars = svg.split("<path").find(|path| path.contains("stroke-width=\"3\"")).unwrap();
        assert_eq!(bars.matches('M').count(), usize::from(has_bars), "{bars}");
    }
}

#[test]
fn roc_legends_give_the_auc_even_if_it_is_not_a_metric_of_the_study() {
    let create_study = |metric: &str| {
        let spec = format!("datasets: [sonar, iris]\nmetrics: [{metric}]\nlearners: {{none: majority, tree: tree}}");
        let scratch = Scratch::with_spec(&spec);
        scratch.run();
        scratch
    };
    let studies = ["auc", "f1"].map(create_study);
    for row in studies[0].read_csv("results/study/summary.csv") {
        let expected = format!("{} (AUC {:.3})", row["learner"], row["estimate"].parse::<f64>().unwrap());
        for scratch in &studies {
            let labels = list_svg_labels(&scratch.read(&format!("results/study/figures/roc_{}.svg", row["dataset"])));
            assert!(labels.contains(&expected), "no `{expected}` in {labels:?}");
        }
    }
}

/// The first number in `text` that is a zero with a sign or with a unit of time or speed.
fn find_malformed_zero(text: &str) -> Option<String> {
    let text = text.replace("$-$", "-").replace(r"$\mu$", "µ").replace(r"$\times$", "×");
    let words: Vec<&str> = text.split(|c: char| c.is_whitespace() || "[](){}<>,|*\"\\".contains(c)).collect();
    let is_zero = |word: &str| word.parse::<f64>() == Ok(0.0);
    let is_malformed = |pair: &&[&str]| {
        let has_unit = ["ns", "µs", "ms", "s"].contains(&pair[1]);
        is_zero(pair[0]) && (pair[0].starts_with(['-', '+']) || has_unit)
            || pair[0].strip_suffix('×').is_some_and(is_zero)
    };
    words.windows(2).find(is_malformed).map(|pair| pair.join(" "))
}

#[test]
fn no_output_has_a_backtick_a_signed_zero_or_a_zero_time() {
    assert_eq!(
        ["[-0.000, 1]", "<td>0 µs</td>", "-0.001 10 µs"].map(|text| find_malformed_zero(text).is_some()),
        [true, true, false]
    );
    // One error in 3,000 rows gives differences and importances that round to zero from both sides.
    let mut rng = Stream::new(1).to_rng();
    let write_row = |row: usize| {
        let signal = if row == 0 { 0.7 } else { (row % 2) as f64 } + 0.01 * rng.next_normal();
        format!("{signal:.4},{:.4},{}\n", rng.next_normal(), ["a", "b"][row % 2])
    };
    let scratch = Scratch::with_spec(
        "datasets: [d.csv, {builtin: iris, resampling: {method: bootstrap, samples: 3}}, {builtin: glass, resampling: loo}]
resampling: {folds: 3}
metrics: [accuracy, mcc, auc, log_loss]
importance: true
learners:
  bayes: naive_bayes
  none: majority
  tree: {type: tree, max_depth: 3}
  margin: {type: linear_svm, c: 0.001}",
    );
    scratch.write("d.csv", format!("x,noise,y\n{}", (0..3000).map(write_row).collect::<String>()));
    let failing = "datasets: [iris]\nlearners: {none: majority, exits: {type: command, run: [sh, -c, 'exit 1']}}";
    scratch.write("failing.yaml", failing);
    let mut outputs = Vec::new();
    for (study, status) in [("study", 0), ("failing", 3)] {
        let directory = format!("results/{study}");
        outputs.push((study.to_owned(), scratch.foldwise(&["run", &format!("{study}.yaml")]).expect(status).stdout));
        // These two files record diagnostics verbatim.
        let names = list_output_files(&scratch, &directory).into_iter();
        for name in names.filter(|name| !["manifest.json", "problems.csv"].contains(&name.as_str())) {
            let content = scratch.read(&format!("{directory}/{name}"));
            let visible_text = match name.rsplit('.').next() {
                Some("svg") => list_svg_labels(&content).join("\n"),
                Some("html") => content.split("<script>").next().unwrap().to_owned(),
                _ => content,
            };
            outputs.push((name, visible_text));
        }
    }
    outputs.push(("list".to_owned(), scratch.foldwise(&["list"]).expect(0).stdout));
    for (name, text) in &outputs {
        assert!(!text.contains('`') && !text.contains("textasciigrave"), "{name} has a backtick:\n{text}");
        assert_eq!(find_malformed_zero(text), None, "{name}");
    }
    assert_contains_all(&scratch.read("results/study/report.html"), &["use “method: cv”", "of “margin” is empty"]);
}
