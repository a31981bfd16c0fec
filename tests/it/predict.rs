//! `foldwise predict` through the binary.

use crate::common::{Output, Scratch, parse_csv};
use foldwise::random::Stream;
use std::process::Stdio;

const HEADER: &str = "patient_id,dose,ward,seen,cost,class";

/// The lines of a table under [`HEADER`], with missing values, dates with the day first, and formatted numbers.
fn generate_lines(row_count: usize, seed: u64) -> Vec<String> {
    let mut rng = Stream::new(seed).to_rng();
    let format_line = |row: usize| {
        let class = rng.next_below(2);
        let dose = format!("{:.3}", 2.0 * class as f64 + rng.next_normal());
        let dose = if row % 9 == 4 { "NA" } else { &dose };
        let ward = ["east", "west", "", "01"][class + rng.next_below(3)];
        let seen = format!("{:02}/{:02}/2024", 1 + rng.next_below(28), 1 + 3 * class + rng.next_below(8));
        let cost = format!("\"{},{:03}\"", 1 + class + rng.next_below(3), rng.next_below(1000));
        format!("P{seed}{row:04},{dose},{ward},{seen},{cost},{}", ["no", "yes"][class])
    };
    (0..row_count).map(format_line).collect()
}

fn format_table(lines: &[String]) -> String {
    format!("{HEADER}\n{}\n", lines.join("\n"))
}

fn create_study(learners: &str) -> Scratch {
    let scratch = Scratch::with_spec(&format!("seed: 5\ndatasets: [d.csv]\nlearners: {learners}"));
    scratch.write("d.csv", format_table(&generate_lines(80, 1)));
    scratch
}

fn predict_text(scratch: &Scratch, text: impl AsRef<[u8]>) -> Output {
    scratch.write("new", text);
    scratch.foldwise(&["predict", "study.yaml", "new"])
}

/// The lines of the output without its header and row numbers.
fn list_predictions(output: Output) -> Vec<String> {
    output.expect(0).stdout.lines().skip(1).map(|line| line.split_once(',').unwrap().1.to_owned()).collect()
}

/// Asserts that each learner of the spec with `dataset_keys` predicts new.EXTENSION as a run with that `test:` does.
fn assert_equal_to_run(scratch: &Scratch, extension: &str, dataset_keys: &str, learners: &str) {
    let new_file = format!("new.{extension}");
    let format_spec =
        |test| format!("seed: 5\ndatasets: [{{path: d.{extension}, {test}{dataset_keys}}}]\nlearners:\n{learners}");
    scratch.write("study.yaml", format_spec(String::new()));
    scratch.write("test.yaml", format_spec(format!("test: {new_file}, ")));
    scratch.foldwise(&["run", "test.yaml"]).expect(0);
    let stored = parse_csv(&scratch.foldwise(&["predictions", "results/test"]).expect(0).stdout);
    assert!(!stored.is_empty());
    for (expected_rows, threads) in stored.chunk_by(|a, b| a["learner"] == b["learner"]).zip(["1", "3"].iter().cycle())
    {
        let learner = &expected_rows[0]["learner"];
        let output =
            scratch.foldwise(&["predict", "study.yaml", &new_file, "--learner", learner, "--threads", threads]);
        let rows = parse_csv(&output.expect(0).stdout);
        assert_eq!(rows.len(), expected_rows.len());
        for (index, (row, expected)) in rows.iter().zip(expected_rows).enumerate() {
            assert_eq!(row["row"], index.to_string());
            assert!(row.iter().all(|(key, value)| key == "row" || *value == expected[key]), "{row:?}, {expected:?}");
        }
    }
}

#[test]
fn every_kind_of_learner_predicts_as_in_a_run_with_the_file_as_its_test_set() {
    let scratch = create_study("{}");
    let mut lines = generate_lines(20, 2);
    lines.push("P9,1.5,north,03/04/2024,\"2,500\",yes".into());
    scratch.write("new.csv", format_table(&lines));
    scratch.write("nearest.awk", include_str!("programs/nearest.awk"));
    let mut learners = "
  forest: {type: forest, members: 9}
  boosting: {type: gradient_boosting, members: 5}
  bayes: naive_bayes
  svm: {type: svm, probability: true}
  knn: {type: knn, grid: {k: [1, 5]}}
  tuned: {type: logistic, preprocess: [impute, smote], tune: {c: [0.1, 1]}}
  calibrated: {type: linear_svm, calibrate: sigmoid, threshold: 0.3}
  program: {type: command, run: [awk, -f, nearest.awk]}"
        .to_owned();
    if cfg!(feature = "linfa") {
        learners += "\n  worker: linfa_logistic";
    }
    assert_equal_to_run(&scratch, "csv", "", &learners);
    let output = scratch.foldwise(&["predict", "study.yaml", "new.csv", "--learner", "tuned"]).expect(0);
    assert!(output.stdout.starts_with("row,predicted,score:"));
    output.expect_stderr(&["`ward` has categories that the training data lacks: `north`", "Tuning chose c = "]);
    scratch.foldwise(&["predict", "study.yaml", "new.csv"]).expect(2).expect_stderr(&["--learner"]);
    scratch.foldwise(&["predict", "study.yaml", "new.csv", "--learner", "knn"]).expect(2).expect_stderr(&["knn[k=1]"]);
}

#[test]
fn times_and_weights_apply_to_the_fit_and_new_rows_need_neither() {
    let scratch = Scratch::new();
    let format_lines = |rows: std::ops::Range<usize>| {
        let format_line = |row: usize| {
            format!("{row},{},{},{}\n", 1 + row % 5, row * 7 % 11, ["a", "b"][usize::from(row * 7 % 11 + row % 4 > 6)])
        };
        format!("day,count,x,class\n{}", rows.map(format_line).collect::<String>())
    };
    scratch.write("d.csv", format_lines(0..60));
    scratch.write("new.csv", format_lines(60..62));
    assert_equal_to_run(&scratch, "csv", "time: day, weight: count", "  a: {type: logistic, tune: {c: [0.01, 1]}}");
    let expected = list_predictions(scratch.foldwise(&["predict", "study.yaml", "new.csv"]));
    assert_eq!(list_predictions(predict_text(&scratch, "x\n2\n9\n")), expected);
    assert_eq!(list_predictions(predict_text(&scratch, "day,count,x\n,0,2\nsoon,,9\n")), expected);
}

#[test]
fn a_row_alone_has_the_prediction_that_it_has_in_a_large_file() {
    let scratch = create_study("{a: logistic}");
    let mut lines = generate_lines(8, 2);
    lines.extend(["P8,,01,03/04/2024,\"1,234\",", "P9,2,,,,"].map(String::from));
    let expected = list_predictions(predict_text(&scratch, format_table(&lines)));
    assert_eq!(expected.len(), lines.len());
    for (line, expected) in lines.into_iter().zip(expected) {
        assert_eq!(list_predictions(predict_text(&scratch, format_table(&[line]))), [expected]);
    }
}

#[test]
fn columns_are_matched_by_name_and_values_by_meaning_in_any_format() {
    let scratch = create_study("{a: logistic}");
    let expected = list_predictions(predict_text(&scratch, "dose,ward,seen,cost\n1.5,01,03/04/2024,\"2,500\"\n"));
    assert_eq!(expected.len(), 1);
    assert_ne!(list_predictions(predict_text(&scratch, "dose,ward,seen,cost\n1.5,01,04/03/2024,2500\n")), expected);
    for text in [
        "cost,remark,seen,class,ward,dose\n2500,call back,2024-04-03,?,01,1.5",
        "Ward report\n\nDose;WARD;Seen;Cost\r\n1,5;1.0;3.4.2024;2500\r\n",
        "dose;ward;seen;cost\n1,5;01;03/04/2024;2.500\n",
        "P1,1.5,01,03/04/2024,2500,yes\n",
        "P1,1.5,01,03/04/2024,2500\n",
        "1.5\t01\t03/04/2024\t2500\n",
        r#"{"ward": "01", "dose": 1.5, "cost": 2500, "seen": "3 Apr 2024"}"#,
        "@relation r\n@attribute seen string\n@attribute ward {x,01}\n@attribute dose real\n@attribute cost real\n\
         @data\n'03/04/2024',01,1.5,2500\n",
    ] {
        assert_eq!(list_predictions(predict_text(&scratch, text)), expected, "{text}");
    }
}

#[test]
#[cfg(all(feature = "parquet", feature = "xlsx"))]
fn csv_parquet_and_a_workbook_serve_as_each_others_new_rows() {
    let scratch = Scratch::new();
    let get_path = |extension| format!("{}/tests/reference/tables/clinic.{extension}", env!("CARGO_MANIFEST_DIR"));
    for training in ["csv", "parquet", "xlsx"] {
        scratch.write("study.yaml", format!("datasets: [{:?}]\nlearners: {{a: logistic}}", get_path(training)));
        let predict_file = |new| list_predictions(scratch.foldwise(&["predict", "study.yaml", &get_path(new)]));
        let expected = predict_file(training);
        assert_eq!(expected.len(), 12);
        for new in ["csv", "parquet", "xlsx"] {
            assert_eq!(predict_file(new), expected, "{new} after {training}");
        }
    }
}

#[test]
fn an_invalid_file_is_an_error_that_names_the_column() {
    let scratch = create_study("{a: tree}");
    for (text, phrases) in [
        ("dose,ward,cost\n1,east,5\n", ["lacks the feature column `seen`", "new"]),
        ("dose,remark\n1,x\n", ["lacks the feature columns `ward`, `seen`, `cost`", "new"]),
        ("dose,ward,seen,cost\n1,east,,5\nhigh,east,,5\n", ["`high` in column `dose` is not a number", "line 3"]),
        ("dose,ward,seen,cost\n1,east,04/25/2024,5\n", ["`04/25/2024` in column `seen` is not a date", "line 2"]),
        ("dose,ward,seen,cost\n1,east,45000,5\n", ["`45000` in column `seen` is not a date", "line 2"]),
        ("dose,ward,seen,cost\n5%,east,,5\n", ["`5%` in column `dose` is a percentage", "line 2"]),
        ("dose;ward;seen;cost\n1,234;east;;5\n", ["`1,234` in column `dose` may have a decimal mark", "line 2"]),
        ("dose;ward;seen;cost\n1;east;;2.500\n", ["`2.500` may have a decimal point or a thousands point", "line 2"]),
        ("dose,ward,seen,cost,dose\n1,east,,5,2\n", ["several columns called `dose`", "new"]),
        ("1,2,3\n4,5,6\n", ["has 3 columns, expected 4 or 5 or 6", "new"]),
        ("dose,ward,seen,cost\n", ["no rows", "new"]),
        ("1 1:0.5 2:1\n", ["LIBSVM", "new"]),
    ] {
        let output = predict_text(&scratch, text).expect(2).expect_stderr(&phrases);
        assert!(output.stdout.is_empty());
    }
}

#[test]
fn units_percentages_sentinels_and_two_digit_years_follow_the_training_file() {
    let scratch = Scratch::with_spec("datasets: [{path: d.csv, missing: ['-999']}]\nlearners: {a: logistic}");
    let format_line = |row: usize| {
        format!(
            "{} kg,{}%,{}/05/{},{},{}\n",
            50 + row * 5 % 13,
            row * 7 % 90,
            1 + row % 28,
            55 + row,
            row % 7,
            ["a", "b"][row % 3 / 2]
        )
    };
    scratch.write("d.csv", format!("mass,risk,born,score,class\n{}", (0..40).map(format_line).collect::<String>()));
    let predict_row = |row: &str| predict_text(&scratch, format!("mass,risk,born,score\n{row}\n"));
    assert_eq!(
        list_predictions(predict_row("60 kg,25%,01/05/60,-999")),
        list_predictions(predict_row("60,0.25,1960-05-01,"))
    );
    predict_row("60 lb,25%,01/05/60,1").expect(2).expect_stderr(&["`60 lb` in column `mass` has another unit"]);
    predict_row("60 kg,25,01/05/60,1").expect(2).expect_stderr(&["`25` in column `risk` lacks the `%`"]);
}

#[test]
fn a_file_without_a_header_is_matched_by_position_and_keeps_its_first_row() {
    let scratch = Scratch::with_spec("datasets: [{path: d.csv, target: 1, header: false}]\nlearners: {a: naive_bayes}");
    let format_line =
        |row: usize| format!("{},{},{}\n", ["=a", "b"][row % 2], ["n", "y"][row % 2], ["n", "y", "y"][row % 3]);
    scratch.write("d.csv", (0..30).map(format_line).collect::<String>());
    let output = predict_text(&scratch, "n,n\ny,\n").expect(0);
    assert!(output.stdout.starts_with("row,predicted,score:=a,score:b\n0,'=a,"), "{output:?}");
    assert_eq!(list_predictions(predict_text(&scratch, "b,n,n\n,y,\n")), list_predictions(output));
}

#[test]
fn a_file_with_only_a_text_column_is_not_split_at_its_spaces() {
    let scratch = Scratch::new();
    let format_line = |row: usize| {
        let message = ["please call me, at home", "win a free prize, now"][row % 2];
        format!("{}\t{message} {}\n", ["ham", "spam"][row % 2], 100 + row)
    };
    let format_lines =
        |rows: std::ops::Range<usize>| format!("label\tmessage\n{}", rows.map(format_line).collect::<String>());
    scratch.write("d.tsv", format_lines(0..40));
    scratch.write("new.tsv", format_lines(40..42));
    assert_equal_to_run(&scratch, "tsv", "target: label", "  a: linear_svm");
    let expected = list_predictions(scratch.foldwise(&["predict", "study.yaml", "new.tsv"]));
    assert!(expected[0].starts_with("ham,") && expected[1].starts_with("spam,"));
    let text = "message\nplease call me, at home 140\nwin a free prize, now 141\n";
    assert_eq!(list_predictions(predict_text(&scratch, text)), expected);
}

#[test]
fn sparse_files_are_predicted_as_in_a_run_with_or_without_labels() {
    let scratch = Scratch::new();
    let lines: Vec<&str> = include_str!("../reference/words.svm").lines().collect();
    scratch.write("d.svm", lines[20..].join("\n"));
    scratch.write("new.svm", format!("{} 99999:1\n{}", lines[0], lines[1..20].join("\n")));
    assert_equal_to_run(&scratch, "svm", "", "  a: linear_svm");
    let expected = list_predictions(scratch.foldwise(&["predict", "study.yaml", "new.svm"]));
    let unlabeled: Vec<&str> = lines[..20].iter().map(|line| line.split_once(' ').unwrap().1).collect();
    assert_eq!(list_predictions(predict_text(&scratch, unlabeled.join("\n"))), expected);

    let header = "@relation r\n@attribute x real\n@attribute c {p,q,r}\n@attribute class {a,b}\n@data\n";
    let format_line =
        |row: usize| format!("{{0 {row}, 1 {}, 2 {}}}\n", ["p", "q", "r"][row % 3], ["a", "b"][row % 3 / 2]);
    scratch.write("d.arff", format!("{header}{}", (0..30).map(format_line).collect::<String>()));
    scratch.write("new.arff", format!("{header}{{1 r}}\n{{0 2.5}}\n"));
    assert_equal_to_run(&scratch, "arff", "", "  a: logistic");
    let expected = list_predictions(scratch.foldwise(&["predict", "study.yaml", "new.arff"]));
    for text in ["@relation r\n@attribute c {p,r,q}\n@attribute x real\n@data\n{0 r}\n{1 2.5}\n", "c,x\nr,0\np,2.5\n"] {
        assert_eq!(list_predictions(predict_text(&scratch, text)), expected, "{text}");
    }
}

#[test]
fn built_in_and_generated_data_can_be_the_training_data_and_a_closed_pipe_is_no_error() {
    let scratch = Scratch::with_spec("datasets: [iris, twonorm]\nlearners: {a: logistic}");
    scratch.write("flowers.csv", "5.1,3.5,1.4,0.2\n".repeat(20_000));
    let names: Vec<String> = (1..=20).map(|number| format!("x{number}")).collect();
    scratch.write("points.csv", format!("{}\n{}\n{}\n", names.join(","), ["1"; 20].join(","), ["-1"; 20].join(",")));
    let rows =
        parse_csv(&scratch.foldwise(&["predict", "study.yaml", "points.csv", "--dataset", "twonorm"]).expect(0).stdout);
    assert_ne!(rows[0]["predicted"], rows[1]["predicted"]);

    let arguments = ["predict", "study.yaml", "flowers.csv", "--dataset", "iris"];
    let output = scratch.foldwise(&arguments).expect(0);
    assert!(output.stdout.lines().last().unwrap().starts_with("19999,setosa,"));
    let mut child = scratch.command(&arguments).stdout(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_failed_fit_exits_with_3_and_prints_no_row() {
    let scratch = create_study("{a: {type: command, run: ['false']}}");
    let output =
        predict_text(&scratch, format_table(&generate_lines(3, 2))).expect(3).expect_stderr(&["the fit failed"]);
    assert!(output.stdout.is_empty());
}
