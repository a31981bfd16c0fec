//! Raw text through the binary.

use crate::common::{Scratch, get_real_data_path, read_estimate};
use foldwise::random::Stream;
use serde_json::{Value as Json, json};
use std::fmt::Write;

/// Messages of seven words. If `is_informative`, two of them are `prize` in spam and `lunch` in ham. A message occurs
/// `copy_count` times for its sender, with one more random word in each.
fn generate_messages(sender_count: usize, copy_count: usize, is_informative: bool, seed: u64) -> String {
    let mut rng = Stream::new(seed).to_rng();
    let mut csv = "sender,message,class\n".to_owned();
    for sender in 0..sender_count {
        let (class, word) = if sender % 3 == 0 { ("spam", "prize") } else { ("ham", "lunch") };
        let words: String = (0..4).map(|_| format!("word{} ", rng.next_below(60))).collect();
        for _ in 0..copy_count {
            let word = if is_informative { word } else { "hello" };
            writeln!(csv, "{sender},\"{word} {words}{word}, word{}\",{class}", rng.next_below(60)).unwrap();
        }
    }
    csv
}

fn create_study(learners: &str) -> Scratch {
    let scratch = Scratch::with_spec(&format!(
        "datasets: [{{path: messages.csv, drop: sender}}]\nresampling: {{folds: 3}}\ntuning: {{folds: 2}}\n\
         metrics: [accuracy]\nreruns: 0\nlearners: {{{learners}}}"
    ));
    scratch.write("messages.csv", generate_messages(90, 1, true, 0));
    scratch
}

fn read_report(scratch: &Scratch) -> String {
    scratch.read("results/study/report.md").replace('\\', "")
}

#[test]
fn a_file_of_messages_needs_no_setting() {
    let scratch = create_study("");
    let overview = scratch.foldwise(&["check", "messages.csv", "--json"]).expect(0).stdout;
    let dataset = &serde_json::from_str::<Json>(&overview).unwrap()["datasets"][0];
    assert_eq!([&dataset["text"], &dataset["numeric"], &dataset["categorical"]], [1, 0, 0]);
    scratch.foldwise(&["run", "messages.csv", "--out", "results/study"]).expect(0);
    for learner in ["linear-svm", "logistic", "naive-bayes"] {
        assert!(read_estimate(&scratch, learner, "accuracy") > 0.9, "{learner}");
    }
    assert!(read_report(&scratch).contains("These columns were read as text: message."));
    scratch.foldwise(&["verify", "results/study"]).expect(0);
}

#[cfg(feature = "linfa")]
#[test]
fn a_worker_process_receives_the_text() {
    let scratch =
        create_study("a: linfa_logistic, b: {type: linfa_svm, kernel: linear, preprocess: {type: tfidf, ngrams: 2}}");
    scratch.run();
    assert!(["a", "b"].iter().all(|learner| read_estimate(&scratch, learner, "accuracy") > 0.8));
}

#[test]
fn grid_and_tune_reach_the_default_step() {
    // No term is in 1,000 rows, so that value leaves a learner with the class prior.
    let scratch = create_study(
        "grid: {type: linear_svm, grid: {preprocess.tfidf.min_df: [1000, 1]}}, \
         tuned: {type: linear_svm, preprocess: [oversample], tune: {preprocess.tfidf.min_df: [1000, 1]}}, \
         bag: {type: bagging, members: 3, base: linear_svm, grid: {base.preprocess.tfidf.ngrams: [2]}}",
    );
    scratch.run();
    assert!(read_estimate(&scratch, "grid[preprocess.tfidf.min_df=1000]", "accuracy") < 0.7);
    for learner in ["grid[preprocess.tfidf.min_df=1]", "tuned", "bag[base.preprocess.tfidf.ngrams=2]"] {
        assert!(read_estimate(&scratch, learner, "accuracy") > 0.85, "{learner}");
    }
    let report = read_report(&scratch);
    assert!(report.contains("min_df = tuned), then random oversampling"), "{report}");
    scratch.foldwise(&["verify", "results/study"]).expect(0);
}

#[test]
fn invalid_settings_are_rejected_with_their_cause() {
    for (settings, phrase) in [
        ("preprocess: {type: tfidf, ngrams: 11}", "10"),
        ("preprocess: {type: tfidf, ngrams: [3, 2]}", "above the longest"),
        ("preprocess: {type: tfidf, ngrams: [1, 2, 3]}", "a pair of lengths"),
        ("preprocess: {type: tfidf, ngram_range: [1, 2]}", "`ngrams`"),
        ("preprocess: [smote], grid: {preprocess.0.k: [1], preprocess.tfidf.idf: [true]}", "index 0"),
    ] {
        let scratch = create_study(&format!("a: {{type: tree, {settings}}}"));
        scratch.foldwise(&["check", "study.yaml"]).expect(2).expect_stderr(&[phrase]);
    }
    let scratch = Scratch::with_spec("datasets: [iris]\nlearners: {a: {type: tree, preprocess: tfidf}}");
    scratch.foldwise(&["check", "study.yaml"]).expect(2).expect_stderr(&["needs a text column", "`text: [notes]`"]);
}

#[test]
fn explain_shows_words() {
    let scratch = create_study("svm: linear_svm, logistic: logistic, tree: tree, forest: {type: forest, members: 9}");
    let persian = scratch.read("messages.csv").replace("prize", "جايزه\u{200c}ها").replace("lunch", "hello");
    for (content, words) in [(scratch.read("messages.csv"), &["prize", "lunch"]), (persian, &["جایزهها", "hello"])]
    {
        scratch.write("messages.csv", content);
        for learner in ["svm", "logistic", "tree", "forest"] {
            let text = scratch.foldwise(&["explain", "study.yaml", "--learner", learner]).expect(0).stdout;
            let first_word = words.iter().filter_map(|word| text.find(word)).min().expect(&text);
            assert!(text.find("word").is_none_or(|position| first_word < position), "{text}");
        }
    }
}

#[test]
fn a_command_receives_the_text_unless_it_lists_tfidf() {
    // It copies its input, and predicts spam for a line with `prize`.
    let program = "cp \"$1\" \"$FOLDWISE_TASK\" \"$0\"\n\
        awk 'BEGIN {print \"predicted\"} NR > 1 || FILENAME ~ /svm$/ {print /prize/ ? \"spam\" : \"ham\"}' \"$2\" > \"$3\"";
    let output = Scratch::new();
    let create_command = |name: &str| {
        output.write(&format!("{name}/.keep"), "");
        json!(["sh", "-c", program, output.path(name)])
    };
    let scratch = create_study(&format!(
        "raw: {{type: command, run: {}}}, listed: {{type: command, run: {}, preprocess: tfidf}}, \
         vote: {{type: voting, vote: hard, weights: [1, 2], of: [{{type: command, run: {}}}, linear_svm]}}",
        create_command("raw"),
        create_command("listed"),
        create_command("vote"),
    ));
    scratch.foldwise(&["run", "study.yaml", "--threads", "1"]).expect(0);
    assert_eq!(read_estimate(&scratch, "raw", "accuracy"), 1.0);
    assert!(read_estimate(&scratch, "vote", "accuracy") > 0.9);
    let messages = scratch.read_csv("messages.csv");
    for name in ["raw", "vote"] {
        let rows = output.read_csv(&format!("{name}/train.csv"));
        let is_in_file = |row: &crate::common::Row| messages.iter().any(|other| other["message"] == row["message"]);
        assert!(rows.len() == 60 && rows.iter().all(is_in_file));
    }
    let read_task = |name: &str| serde_json::from_str::<Json>(&output.read(&format!("{name}/task.json"))).unwrap();
    assert_eq!(read_task("raw")["columns"], json!([{"name": "message", "kind": "text"}]));
    assert_eq!(read_task("listed")["columns"][0], json!({"name": "lunch", "kind": "numeric"}));
    let report = read_report(&scratch);
    for phrase in ["For vote, each text became", "code of raw and vote received the text itself", "listed was TF-IDF"] {
        assert!(report.contains(phrase), "no `{phrase}` in\n{report}");
    }
}

/// The mean AUC of each learner over 20 data sets of noise.
fn compute_noise_aucs(copy_count: usize, roles: &str) -> Vec<f64> {
    const DATASET_COUNT: u64 = 20;
    let scratch = Scratch::new();
    let mut spec = "metrics: [auc]\nresampling: {folds: 3}\ntuning: {folds: 2}\nlearners:
  alone: linear_svm
  tuned: {type: linear_svm, tune: {preprocess.tfidf.ngrams: [1, 2]}}
  bagged: {type: bagging, members: 3, base: {type: naive_bayes, preprocess: tfidf}}
  selected: {type: naive_bayes, preprocess: {type: select_features, k: 30}}
datasets:\n"
        .to_owned();
    for seed in 0..DATASET_COUNT {
        scratch.write(&format!("noise{seed}.csv"), generate_messages(60, copy_count, false, seed));
        writeln!(spec, "  - {{path: noise{seed}.csv, {roles}}}").unwrap();
    }
    scratch.write("study.yaml", spec);
    scratch.run();
    let rows = scratch.read_csv("results/study/summary.csv");
    let compute_mean = |learner: &str| {
        let estimates = rows.iter().filter(|row| row["learner"] == learner).map(|row| &row["estimate"]);
        estimates.map(|estimate| estimate.parse::<f64>().unwrap()).sum::<f64>() / DATASET_COUNT as f64
    };
    ["alone", "tuned", "bagged", "selected"].map(compute_mean).into()
}

#[test]
fn on_noise_text_scores_at_chance_alone_tuned_and_bagged_with_and_without_groups() {
    for (copy_count, roles) in [(1, "drop: sender"), (2, "group: sender")] {
        let aucs = compute_noise_aucs(copy_count, roles);
        // The standard error of a mean is about 0.025.
        assert!(aucs.iter().all(|auc| (0.4..0.6).contains(auc)), "{roles}: {aucs:?}");
    }
    let leaking_aucs = compute_noise_aucs(2, "drop: sender, group: none");
    assert!(leaking_aucs.iter().all(|&auc| auc > 0.6), "the test detects a leak: {leaking_aucs:?}");
}

#[test]
#[ignore = "needs FOLDWISE_DATA"]
fn the_counts_of_correct_reuters_stories_equal_scikit_learns() {
    let [path, test] = ["train", "test"].map(|part| get_real_data_path(&format!("reuters_r8_text_{part}.tsv.gz")));
    let counts = json!({"type": "tfidf", "idf": false, "normalize": false});
    let spec = json!({
        "datasets": [{"path": path, "test": test, "target": "class"}],
        "metrics": ["accuracy"],
        "learners": {"svm": "linear_svm", "bayes": {"type": "naive_bayes", "preprocess": counts}},
    });
    let scratch = Scratch::with_spec(&spec.to_string());
    scratch.run();
    let count_correct = |learner| (2189.0 * read_estimate(&scratch, learner, "accuracy")).round();
    assert_eq!(["svm", "bayes"].map(count_correct), [2133.0, 2087.0]);
}
