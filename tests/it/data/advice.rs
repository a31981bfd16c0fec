//! One message lists every ambiguous column, and following its advice literally works.

use super::flags::check_dataset;
use crate::common::Scratch;
use serde_json::json;

/// Gives the cell of a column in a row.
type FormatCell = fn(usize) -> String;

/// The name of each column that needs a decision, and its cell in each row.
const AMBIGUOUS_COLUMNS: [(&str, FormatCell); 9] = [
    ("start", |row| format!("{}/{}/2024", row % 12 + 1, row % 7 + 1)),
    ("end", |row| if row == 3 { "still open".into() } else { format!("{}.{}.2023", row % 5 + 1, row % 11 + 1) }),
    ("group", |row| if row == 4 { "<0.5".into() } else { format!("{row}.25") }),
    ("dose", |row| if row == 5 { "it's high".into() } else { format!("{row}.75") }),
    ("ratio", |row| if row == 6 { "-inf".into() } else { format!("{row}.125") }),
    ("weight, gross", |row| format!("{} {}", 50 + row, ["kg", "lb"][row % 2])),
    ("rate", |row| format!("{}{}", row + 2, ["%", ""][row % 2])),
    ("patient_id", |row| format!("P{}", row / 4)),
    ("household_id", |row| format!("H{}", row / 6)),
];

/// Writes d.csv with `columns`, a plain feature and the target, whose classes are `labels`.
fn write_table(scratch: &Scratch, columns: &[(&str, FormatCell)], labels: &[&str]) {
    let mut table: String = columns.iter().map(|(name, _)| format!("\"{name}\",")).collect();
    table += "x,y\n";
    for row in 0..60 {
        table.extend(columns.iter().map(|(_, format_cell)| format_cell(row) + ","));
        table += &format!("{}.5,{}\n", row * 7 % 61, labels[row % labels.len()]);
    }
    scratch.write("d.csv", table);
}

/// The spans in backticks on the last line of `stderr`, which is the help.
fn list_advice(stderr: &str) -> Vec<&str> {
    let help = stderr.lines().last().unwrap().strip_prefix("  help: ").unwrap();
    help.split('`').skip(1).step_by(2).collect()
}

fn write_spec(scratch: &Scratch, keys: &[&str]) {
    let keys: String = keys.iter().map(|key| format!("    {key}\n")).collect();
    scratch.write("study.yaml", format!("datasets:\n  - path: d.csv\n{keys}learners: {{m: {{type: majority}}}}"));
}

#[test]
fn one_error_lists_every_column_and_its_flags_or_keys_resolve_them_all() {
    let scratch = Scratch::new();
    write_table(&scratch, &AMBIGUOUS_COLUMNS, &["yes", "no", "Yes"]);
    let names = AMBIGUOUS_COLUMNS.map(|(name, _)| format!("`{name}`"));
    let phrases: Vec<&str> = names.iter().map(String::as_str).chain(["`yes` and `Yes`"]).collect();

    let stderr = scratch.foldwise(&["run", "d.csv"]).expect(2).expect_stderr(&phrases).stderr;
    assert_eq!(stderr.matches("error: ").count(), 1, "{stderr}");
    let flags = shlex::split(&list_advice(&stderr).join(" ")).unwrap();
    let flags: Vec<&str> = flags.iter().map(String::as_str).collect();
    scratch.foldwise(&[&["run", "d.csv"], &flags[..]].concat()).expect(0);
    let from_flags = check_dataset(&scratch, &[&["d.csv"], &flags[..]].concat());

    write_spec(&scratch, &[]);
    let stderr = scratch.foldwise(&["check", "study.yaml"]).expect(2).expect_stderr(&phrases).stderr;
    assert!(!stderr.contains("`--"), "{stderr}");
    write_spec(&scratch, &list_advice(&stderr));
    let from_keys = check_dataset(&scratch, &["study.yaml"]);

    let expected = json!({
        "numeric": 6, "categorical": 0, "text": 0, "missing": 3, "group": "patient_id", "excluded": ["household_id"],
        "classes": {"yes": 40, "no": 20},
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!((&from_flags[key], &from_keys[key]), (value, value), "{key}");
    }
}

#[test]
fn every_alternative_in_the_advice_works() {
    let scratch = Scratch::new();
    let mut tables: Vec<_> = [0, 2, 3, 4, 5, 6].map(|index| vec![AMBIGUOUS_COLUMNS[index]]).into();
    tables.push(AMBIGUOUS_COLUMNS[7..].to_vec());
    tables.push(vec![("x", AMBIGUOUS_COLUMNS[5].1)]);
    for columns in tables {
        write_table(&scratch, &columns, &["a", "b"]);
        let stderr = scratch.foldwise(&["check", "d.csv"]).expect(2).stderr;
        let alternatives: Vec<&str> =
            list_advice(&stderr).into_iter().filter(|code| code.contains([' ', '='])).collect();
        assert!(alternatives.len() >= 2, "{stderr}");
        for alternative in alternatives {
            let flags = shlex::split(alternative).unwrap();
            let arguments: Vec<&str> = ["check", "d.csv"].into_iter().chain(flags.iter().map(String::as_str)).collect();
            scratch.foldwise(&arguments).expect(0);
        }
    }
}

#[test]
fn a_long_list_of_problems_still_names_every_column() {
    let scratch = Scratch::new();
    let names: Vec<String> = (0..30).map(|index| format!("c{index}")).collect();
    let columns: Vec<_> = names.iter().map(|name| (name.as_str(), AMBIGUOUS_COLUMNS[4].1)).collect();
    write_table(&scratch, &columns, &["a", "b"]);
    let stderr = scratch.foldwise(&["check", "d.csv"]).expect(2).stderr;
    assert!(names.iter().all(|name| stderr.contains(&format!("`{name}`"))), "{stderr}");
    assert_eq!(list_advice(&stderr), ["--missing=-inf"]);
}
