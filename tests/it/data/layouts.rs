//! The advice for an unusual table layout can be followed with a flag.

use crate::common::Scratch;
use serde_json::Value;

/// Asserts that `content` is rejected with the advice `flags`, and that it has `row_count` rows with them.
#[track_caller]
fn assert_flags_resolve(content: &str, flags: &[&str], row_count: usize) {
    let scratch = Scratch::new();
    scratch.write("table.csv", content);
    let arguments = ["check", "table.csv", "--target", "class", "--json"];
    scratch.foldwise(&arguments).expect(2).expect_stderr(&["line 2", &format!("`{}`", flags.join(" "))]);
    let output = scratch.foldwise(&[&arguments, flags].concat()).expect(0);
    assert_eq!(serde_json::from_str::<Value>(&output.stdout).unwrap()["datasets"][0]["rows"], row_count);
}

#[test]
fn a_description_row_is_skipped_by_a_flag() {
    let rows: String = (0..24).map(|row| format!("{}.5,c{}\n", row * 7 % 24, row % 2)).collect();
    assert_flags_resolve(&format!("age,class\nAge in years,Diagnosis\n{rows}"), &["--skip-rows", "2"], 24);
}

#[test]
fn samples_in_columns_are_transposed_by_a_flag() {
    let format_row = |name: &str, format_cell: &dyn Fn(usize) -> String| {
        format!("{name},{}\n", (0..24).map(format_cell).collect::<Vec<_>>().join(","))
    };
    let mut content = format_row("gene", &|sample| format!("s{sample}"));
    content += &format_row("class", &|sample| format!("c{}", sample % 2));
    for gene in 1..6 {
        content += &format_row(&format!("g{gene}"), &|sample| format!("{}.5", sample * gene % 29));
    }
    assert_flags_resolve(&content, &["--transpose"], 24);
}
