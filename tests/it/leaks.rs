//! Ids and copied rows, which must not make noise look predictable.

use crate::common::{Row, Scratch, get_real_data_path, parse_csv, read_estimate};
use foldwise::random::{Rng, Stream};
use serde_json::{Value, json};
use std::collections::{HashMap, HashSet};

fn draw_cells(rng: &mut Rng, count: usize) -> String {
    (0..count).map(|_| format!("{:.3}", rng.next_normal())).collect::<Vec<_>>().join(",")
}

/// A file of `row_count` shuffled lines that `write_line` makes from a row's index.
fn build_csv(header: &str, row_count: usize, mut write_line: impl FnMut(usize, &mut Rng) -> String) -> String {
    let mut rng = Stream::new(3).to_rng();
    let text: String = (0..row_count).map(|row| write_line(row, &mut rng) + "\n").collect();
    let mut lines: Vec<&str> = text.lines().collect();
    rng.shuffle(&mut lines);
    format!("{header}\n{}\n", lines.join("\n"))
}

/// Noise with four rows for each of 150 subjects, who have a class and a measurement of their own.
fn build_visits(column: &str, write_id: fn(usize) -> String) -> String {
    build_csv(&format!("{column},baseline,a,y"), 150, |subject, rng| {
        let baseline = rng.next_normal();
        let class = ["well", "ill"][rng.next_below(2)];
        let visits = (0..4).map(|_| format!("{},{baseline:.4},{},{class}", write_id(subject), draw_cells(rng, 1)));
        visits.collect::<Vec<_>>().join("\n")
    })
}

fn prepare_study(data: &str, keys: &str) -> Scratch {
    let scratch = Scratch::with_spec(&format!(
        "datasets: [{{path: d.csv, {keys}}}]\nmetrics: [auc]\nlearners: {{tree: tree, base: majority}}\n"
    ));
    scratch.write("d.csv", data);
    scratch
}

fn measure_auc(data: &str, keys: &str) -> f64 {
    let scratch = prepare_study(data, keys);
    scratch.run();
    read_estimate(&scratch, "tree", "auc")
}

#[track_caller]
fn assert_chance_level(data: &str, keys: &str) {
    let auc = measure_auc(data, keys);
    assert!((auc - 0.5).abs() < 0.15, "AUC {auc} on noise with {{{keys}}}");
}

fn check_dataset(scratch: &Scratch, input: &str) -> Value {
    let output = scratch.foldwise(&["check", input, "--json"]).expect(0);
    serde_json::from_str::<Value>(&output.stdout).unwrap()["datasets"][0].take()
}

fn check_data(data: &str, keys: &str) -> Value {
    check_dataset(&prepare_study(data, keys), "study.yaml")
}

fn list_splits(data: &str, keys: &str) -> Vec<Row> {
    parse_csv(&prepare_study(data, keys).foldwise(&["splits", "study.yaml"]).expect(0).stdout)
}

#[test]
fn a_subject_id_becomes_the_group_even_if_it_is_dropped() {
    let as_text: fn(usize) -> String = |subject| format!("P{subject}");
    let as_integer: fn(usize) -> String = |subject| (1000 + subject).to_string();
    for write_id in [as_text, as_integer] {
        let data = build_visits("patient_id", write_id);
        for keys in ["", "drop: patient_id", "categorical: patient_id"] {
            assert_chance_level(&data, keys);
        }
        assert!(measure_auc(&data, "group: none") > 0.7);
        let unnamed = check_data(&build_visits("v1", write_id), "");
        assert_eq!([&unnamed["group"], &unnamed["excluded"]], [&json!("v1"), &json!([])]);
    }
}

#[test]
fn each_decision_is_reported_once_and_recorded() {
    let mut data = String::new();
    for (index, line) in build_visits("subject", |subject| subject.to_string()).lines().enumerate() {
        data += &format!("{},{line}\n", if index == 0 { "sample_no".to_owned() } else { (7 * index).to_string() });
    }
    let scratch = prepare_study(&data, "");
    let stderr = scratch.run().stderr;
    assert_eq!(["`subject`", "`sample_no`"].map(|name| stderr.matches(name).count()), [1, 1], "{stderr}");
    let manifest: Value = serde_json::from_str(&scratch.read("results/study/manifest.json")).unwrap();
    let entry = &manifest["datasets"][0];
    assert_eq!(json!([entry["group"], entry["excluded"], entry["target"]]), json!(["subject", ["sample_no"], "y"]));
    let report = scratch.read("results/study/report.md").replace('\\', "");
    for phrase in ["the detected subject id subject", "from the features: sample_no", "target was the column y"] {
        assert!(report.contains(phrase), "no `{phrase}` in {report}");
    }
    scratch.foldwise(&["verify", "results/study"]).expect(0);
}

#[test]
fn several_subject_ids_need_a_choice() {
    let data = build_visits("household_id,patient_id", |subject| format!("H{},{subject}", subject / 2));
    let output = prepare_study(&data, "").foldwise(&["run", "study.yaml"]);
    output.expect(2).expect_stderr(&["`household_id`", "`patient_id`", "`group`"]);
    assert_chance_level(&data, "group: household_id");
    assert_eq!(check_data(&data, "group: household_id")["excluded"], json!(["patient_id"]));
}

#[test]
fn fewer_subjects_than_folds_get_a_fold_each() {
    let data =
        build_csv("subject,a,y", 120, |row, rng| format!("{},{},{}", row % 6, draw_cells(rng, 1), rng.next_below(2)));
    assert_eq!(list_splits(&data, "").iter().map(|row| &row["fold"]).collect::<HashSet<_>>().len(), 6);
}

#[test]
fn a_row_id_is_excluded_unless_it_is_declared_numeric() {
    type ComputeId = fn(usize) -> usize;
    let ids: [(&str, ComputeId); 4] =
        [("id", |row| row), ("n", |row| 1000 + 3 * row), ("v1", |row| row + row / 3), ("sample_no", |row| row * row)];
    for (name, compute_id) in ids {
        let data = build_csv(&format!("{name},a,y"), 200, |row, rng| {
            format!("{},{},{}", compute_id(row), draw_cells(rng, 1), ["well", "ill"][row / 100])
        });
        assert_chance_level(&data, "");
        assert_eq!(check_data(&data, "")["excluded"], json!([name]));
        assert!(measure_auc(&data, &format!("numeric: {name}")) > 0.95);
    }
}

#[test]
fn ordinary_columns_are_not_detected_as_ids() {
    let mut rng = Stream::new(8).to_rng();
    let mut data = String::from("income,day,age,store_id,city,patient_weight,y\n");
    let mut income = 10_000;
    for row in 0..300 {
        income += 1 + rng.next_below(400);
        let age = 20 + rng.next_below(60);
        let day = format!("2024-{:02}-{:02}", 1 + row / 28, 1 + row % 28);
        let [store, city, weight] = [30, 40, 50].map(|count| rng.next_below(count));
        data += &format!("{income},{day},{age},{store},c{city},{},{}\n", 50 + weight, age > 50);
    }
    let findings = check_data(&data, "");
    assert_eq!(json!([findings["numeric"], findings["group"], findings["excluded"]]), json!([5, null, []]));
}

#[track_caller]
fn assert_no_ids_detected(input: &str) {
    let findings = check_dataset(&Scratch::new(), input);
    assert_eq!(json!([findings["group"], findings["excluded"]]), json!([null, []]), "{input}");
}

#[test]
fn built_in_data_sets_have_no_ids() {
    for name in ["iris", "wine", "wdbc", "breast_w", "ionosphere", "glass", "sonar", "vehicle", "soybean", "vote"] {
        assert_no_ids_detected(name);
    }
}

#[test]
#[ignore = "needs FOLDWISE_DATA"]
fn real_data_sets_have_no_ids() {
    let paths = get_real_data_path("").read_dir().unwrap().map(|entry| entry.unwrap().path().display().to_string());
    let paths: Vec<String> = paths.filter(|path| path.ends_with(".csv.gz")).collect();
    assert!(!paths.is_empty());
    for path in paths {
        assert_no_ids_detected(&path);
    }
}

#[test]
fn copies_stay_in_one_fold_also_behind_ids_and_dropped_columns() {
    let repeat_line = |line: String, count| vec![line; count].join("\n");
    let tripled =
        build_csv("a,b,c,y", 150, |_, rng| repeat_line(format!("{},{}", draw_cells(rng, 3), rng.next_below(2)), 3));
    let oversampled = build_csv("a,b,c,y", 300, |row, rng| {
        repeat_line(format!("{},{}", draw_cells(rng, 3), row < 60), if row < 60 { 4 } else { 1 })
    });
    let binary =
        build_csv(&(0..=16).map(|column| format!("b{column}")).collect::<Vec<_>>().join(","), 150, |_, rng| {
            repeat_line((0..=16).map(|_| rng.next_below(2).to_string()).collect::<Vec<_>>().join(","), 3)
        });
    let mut hidden = String::new();
    for (index, line) in tripled.lines().enumerate() {
        hidden += &if index == 0 { format!("ref,stamp,{line}\n") } else { format!("R{index},0.{index},{line}\n") };
    }
    for (data, keys) in [(&tripled, ""), (&oversampled, ""), (&binary, ""), (&hidden, "drop: stamp")] {
        assert_chance_level(data, keys);
    }
    assert!(measure_auc(&tripled, "duplicates: independent") > 0.95);
    let lines: Vec<&str> = tripled.lines().skip(1).collect();
    let mut folds = HashMap::new();
    for row in list_splits(&tripled, "").into_iter().filter(|row| row["role"] == "test") {
        let line = lines[row["row"].parse::<usize>().unwrap()];
        assert_eq!(*folds.entry(line).or_insert_with(|| row["fold"].clone()), row["fold"]);
    }
}

#[test]
fn copies_join_declared_groups() {
    let data = build_csv("g,a,b,y", 150, |row, rng| {
        let cells = format!("{},{}", draw_cells(rng, 2), rng.next_below(2));
        format!("{},{cells}\n{},{cells}", 2 * row, 2 * row + 1)
    });
    assert_chance_level(&data, "group: g");
}

#[test]
fn repeats_that_chance_explains_are_not_grouped() {
    let three_binary = |is_noisy: bool| {
        build_csv("a,b,c,y", 2000, |_, rng| {
            let [a, b, c] = [0; 3].map(|_| rng.next_below(2));
            format!("{a},{b},{c},{}", a ^ b ^ usize::from(is_noisy && rng.next_below(5) == 0))
        })
    };
    let one_hot = build_csv("a,b,c,d,e,f,g,h,i,y", 2000, |_, rng| {
        let levels = [0; 3].map(|_| rng.next_below(3));
        format!("{},{}", levels.map(|level| ["1,0,0", "0,1,0", "0,0,1"][level]).join(","), levels[0] == levels[1])
    });
    let mostly_blank = build_csv("a,b,c,y", 500, |row, rng| {
        format!("{},{}", if row < 200 { "0,0,0".to_owned() } else { draw_cells(rng, 3) }, row >= 400)
    });
    for data in [three_binary(true), three_binary(false), one_hot, mostly_blank] {
        assert_eq!(list_splits(&data, ""), list_splits(&data, "duplicates: independent"));
    }
    assert_eq!(check_data(&three_binary(true), "duplicates: group")["grouped_copies"], 2000 - 8);
}

#[test]
fn predefined_splits_are_unchanged_and_leaks_across_them_are_reported() {
    let visits = build_visits("patient_id", |subject| format!("P{subject}"));
    let lines: Vec<&str> = visits.lines().collect();
    let scratch = prepare_study(&lines[..401].join("\n"), "test: t.csv");
    scratch.write("t.csv", [&lines[..1], &lines[401..]].concat().join("\n"));
    scratch.run().expect_stderr(&["of 200 test rows have a row of their subject among the training rows"]);

    let plain = build_csv("a,b,y", 60, |_, rng| format!("{},{}", draw_cells(rng, 2), rng.next_below(2)));
    let twice = plain.clone() + &plain.lines().skip(1).take(20).collect::<Vec<_>>().join("\n");
    let given: String = (0..80).map(|row| format!("{row},{}\n", if row < 50 { "train" } else { "test" })).collect();
    let scratch = prepare_study(&twice, "resampling: {method: given, path: s.csv}");
    scratch.write("s.csv", format!("row,role\n{given}"));
    scratch.run().expect_stderr(&["20 of 30 test rows have a duplicate"]);
    let splits = parse_csv(&scratch.foldwise(&["splits", "study.yaml"]).expect(0).stdout);
    assert_eq!(splits.iter().map(|row| format!("{},{}\n", row["row"], row["role"])).collect::<String>(), given);
}

#[test]
fn a_test_file_need_not_have_a_dropped_subject_id() {
    let scratch =
        prepare_study(&build_visits("patient_id", |subject| subject.to_string()), "test: t.csv, drop: patient_id");
    scratch.write("t.csv", "baseline,a,y\n0.1,0.2,ill\n0.3,0.4,well\n");
    let findings = check_dataset(&scratch, "study.yaml");
    assert_eq!(json!([findings["rows"], findings["group"]]), json!([602, "patient_id"]));
}
