//! `foldwise check` on real files of every format.

use super::flags::check_dataset;
use crate::common::{Scratch, get_real_data_path};
use serde_json::{Value, json};

/// expected.tsv counts string and date attributes as features, but as neither kind.
#[test]
#[ignore = "needs FOLDWISE_DATA"]
fn real_files_give_the_counts_of_an_independent_reader() {
    let directory = get_real_data_path("formats");
    let table = std::fs::read_to_string(directory.join("expected.tsv")).unwrap();
    for line in table.lines().skip(1) {
        let [file, target, rows, _, numeric, categorical, missing, classes, ..] =
            line.split('\t').collect::<Vec<_>>()[..]
        else {
            panic!("{line}")
        };
        let path = directory.join(file);
        let mut arguments = vec![path.to_str().unwrap()];
        if !target.starts_with('(') {
            arguments.extend(["--target", target.trim_start_matches("column ")]);
        }
        let scratch = Scratch::new();
        if classes == "{}" {
            scratch.foldwise(&[&["check"], &arguments[..]].concat()).expect(2).expect_stderr(&["not classes"]);
            continue;
        }
        if (numeric, categorical) == ("0", "0") {
            let dataset = check_dataset(&scratch, &arguments);
            assert_eq!([dataset["rows"].to_string(), dataset["text"].to_string()], [rows, "1"], "{file}");
            continue;
        }
        let literal = check_dataset(&scratch, &[&arguments[..], &["--detect-roles", "false"]].concat());
        // Two of this file's missing cells are in a string attribute.
        let missing = if file == "FilterTest.arff" { "4" } else { missing };
        for (key, expected) in [
            ("rows", rows),
            ("numeric", numeric),
            ("categorical", categorical),
            ("missing", missing),
            ("classes", classes),
        ] {
            assert_eq!(literal[key], serde_json::from_str::<Value>(expected).unwrap(), "{key} of {file}");
        }

        let default = check_dataset(&scratch, &arguments);
        let ids = list_id_columns(file);
        let count_features =
            |dataset: &Value| ["numeric", "categorical"].map(|key| dataset[key].as_u64().unwrap()).iter().sum::<u64>();
        let mut actual_ids = default["excluded"].as_array().unwrap().clone();
        actual_ids.extend(Some(&default["group"]).filter(|&group| group.is_string() && group != "qid").cloned());
        assert_eq!(json!(actual_ids), json!(ids), "{file}");
        assert_eq!(count_features(&default) + ids.len() as u64, count_features(&literal), "{file}");
        assert_eq!((&default["rows"], &default["classes"]), (&literal["rows"], &literal["classes"]), "{file}");
    }
}

/// The id columns of `file` that expected.tsv counts as features and the defaults remove.
fn list_id_columns(file: &str) -> &[&str] {
    match file {
        "ecoli.data" => &["#1"],
        "titanic_df.csv" => &["passenger_id"],
        "titanic.parquet" => &["PassengerId", "Name", "Ticket", "Cabin"],
        _ => &[],
    }
}
