//! The terminal output, tables, figures and reports of a run. `.ci/reports` checks the same in a browser and in LaTeX.

use crate::common::{Output, Scratch};
use roxmltree::Document;
use unicode_width::UnicodeWidthStr;

/// The labels of a figure, which must be well-formed XML.
pub fn list_svg_labels(svg: &str) -> Vec<String> {
    let document = Document::parse(svg).unwrap();
    let texts = document.descendants().filter(|node| node.has_tag_name("text"));
    texts.map(|node| node.text().unwrap_or_default().to_owned()).collect()
}

#[track_caller]
pub fn assert_contains_all(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no `{phrase}` in\n{text}");
    }
}

pub fn list_output_files(scratch: &Scratch, directory: &str) -> Vec<String> {
    let manifest: serde_json::Value =
        serde_json::from_str(&scratch.read(&format!("{directory}/manifest.json"))).unwrap();
    serde_json::from_value(manifest["files"].clone()).unwrap()
}

#[test]
fn special_characters_in_names_are_escaped_and_never_reach_paths() {
    let scratch = Scratch::with_spec(include_str!("../reports/hostile.yaml"));
    scratch.write("hostile.csv", include_str!("../reports/hostile.csv"));
    let output = Output::from_command(scratch.command(&["run", "study.yaml"]).env("COLUMNS", "80")).expect(0);
    assert!(output.stdout.lines().all(|line| line.width() <= 80), "{}", output.stdout);
    let read = |name: &str| scratch.read(&format!("results/hostile/{name}"));

    let names = list_output_files(&scratch, "results/hostile");
    for name in &names {
        let file_name = name.strip_prefix("tables/").or(name.strip_prefix("figures/")).unwrap_or(name);
        assert!(
            file_name.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || b"-_.".contains(&c)),
            "{name}"
        );
        assert_eq!(file_name.matches('.').count(), 1, "{name}");
        assert!(!name.ends_with(".svg") || !list_svg_labels(&read(name)).is_empty());
    }
    let matrices: std::collections::HashSet<_> = names.iter().filter(|name| name.contains("confusion")).collect();
    assert_eq!(matrices.len(), 4 * 6);

    let shown = list_svg_labels(&read("figures/confusion_up_x-y.svg"));
    for class in ["<script>", "a_b & 50%", "x|y", "../up", "بیمار", "健康", "=cmd()", "-1", "+1"] {
        assert_eq!(shown.iter().filter(|label| *label == class).count(), 2, "{class}");
    }
    assert_eq!(read("report.html").matches("<script").count(), 1);
    assert_contains_all(&read("report.html"), &["درخت تصمیم&lrm; ("]);
    assert!(!read("report.md").contains("<script"));
    assert_contains_all(&read("tables/classes_up.csv"), &["x|y,'=cmd(),", "x|y,-1,", "x|y,+1,"]);
}

#[test]
fn tables_match_the_summary_and_are_rebuilt_identically() {
    let scratch = Scratch::with_spec("datasets: [iris, sonar]\nlearners: {none: {type: majority}, tree: {type: tree}}");
    let output = scratch.run();
    let wide = scratch.read_csv("results/study/tables/f1.csv");
    let markdown = scratch.read("results/study/report.md");
    for row in scratch.read_csv("results/study/summary.csv").iter().filter(|row| row["metric"] == "f1") {
        let line = wide.iter().find(|line| line["data set"] == row["dataset"]).unwrap();
        let [estimate, sd] = ["estimate", "sd"].map(|column| row[column].parse::<f64>().unwrap());
        assert_eq!(line[&row["learner"]].parse(), Ok(estimate));
        if row["learner"] == "tree" {
            assert_contains_all(&output.stdout, &[&format!("{estimate:.3} ± {sd:.3} *▲")]);
            assert_contains_all(&markdown, &[&format!("**{estimate:.3}** ± {sd:.3} ▲")]);
        }
    }
    assert_contains_all(
        &markdown,
        &["Positive class: R in sonar", "stratified 10-fold cross-validation", "Nadeau and Bengio"],
    );
    assert!(!output.stdout.contains('\x1b') && !markdown.contains("figures/"));

    let contents = || -> Vec<String> {
        list_output_files(&scratch, "results/study")
            .iter()
            .map(|name| scratch.read(&format!("results/study/{name}")))
            .collect()
    };
    let before = contents();
    std::fs::remove_dir_all(scratch.path("results/study/figures")).unwrap();
    scratch.foldwise(&["report", "results/study"]).expect(0);
    assert!(before == contents());
}

#[test]
fn color_follows_clicolor_force_and_no_color() {
    let scratch = Scratch::with_spec("datasets: [iris]\nlearners: {none: {type: majority}}");
    let is_styled = |no_color: &str| {
        let mut command = scratch.command(&["run", "study.yaml"]);
        command.env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color).output().unwrap().stdout.contains(&0x1b)
    };
    assert_eq!((is_styled(""), is_styled("1")), (true, false));
}

#[test]
fn pooled_and_bootstrap_estimates_are_labeled_and_have_no_standard_deviation() {
    let scratch = Scratch::with_spec(
        "datasets: [{builtin: iris, resampling: loo}, {builtin: wine, resampling: {method: bootstrap, samples: 5}}]
learners: {none: {type: majority}, tree: {type: tree}}",
    );
    let output = scratch.run();
    for label in ["iris (pooled)", "wine (.632+)"] {
        let line = output.stdout.lines().find(|line| line.starts_with(label));
        assert!(line.is_some_and(|line| !line.contains('±')), "{}", output.stdout);
    }
    let markdown = scratch.read("results/study/report.md");
    assert_contains_all(
        &markdown,
        &["no test is valid", "leave-one-out cross-validation (on iris)", "5 bootstrap samples"],
    );
    assert!(!markdown.contains("Nadeau") && !scratch.path("results/study/figures/roc_iris.svg").exists());
}

#[test]
fn failed_fits_are_marked_in_every_affected_output() {
    let scratch = Scratch::with_spec(
        "datasets: [iris, wine]
learners: {tree: {type: tree}, none: {type: majority}, flaky: {type: command, run: [sh, flaky.sh]}}",
    );
    scratch.write("flaky.sh", include_str!("../reports/flaky.sh"));
    scratch
        .foldwise(&["run", "study.yaml"])
        .expect(3)
        .expect_stdout(&["failed !", "flaky †"])
        .expect_stderr(&["diverged"]);
    let read = |name: &str| scratch.read(&format!("results/study/{name}"));
    for table in ["f1", "speed", "fit-seconds", "estimates_iris", "classes_iris"] {
        assert_contains_all(&read(&format!("tables/{table}.tex")), &["fits failed"]);
    }
    assert_contains_all(&read("tables/ranks_f1.md"), &["Not ranked, because fits failed: flaky."]);
    assert!(list_svg_labels(&read("figures/intervals_iris_f1.svg")).iter().any(|label| label.ends_with("failed)")));
    assert!(list_svg_labels(&read("figures/ranks_f1.svg")).iter().all(|label| !label.contains("flaky")));
}

#[test]
fn grids_tuning_and_learning_curves_get_their_figures() {
    let scratch = Scratch::with_spec(include_str!("../reports/sweeps.yaml"));
    scratch.run();
    let figure = |stem: &str| list_svg_labels(&scratch.read(&format!("results/study/figures/{stem}.svg"))).join("|");
    assert_contains_all(&figure("validation_sonar_depth_max-depth"), &["1|2|4|null|max_depth"]);
    assert_contains_all(&figure("validation_sonar_svm_c"), &["svm[gamma=0.001]"]);
    assert_contains_all(&figure("ensemble-size_sonar"), &["1|5|25|members|bag|boost"]);
    assert_contains_all(&figure("learning_sonar"), &["training rows|tuned-svm"]);
    let f1 = &scratch.read_csv("results/study/tables/f1.csv")[0];
    let score = f1["svm[c=10,gamma=0.01]"].parse::<f64>().unwrap();
    assert_contains_all(&figure("heat-map_sonar_svm"), &[&format!("{score:.3}"), "0.1|1|10|0.001|0.01|0.1|c|gamma"]);
    assert_contains_all(
        &scratch.read("results/study/report.md"),
        &["Selected hyperparameters", "inner 5-fold", "on the training rows"],
    );
}
