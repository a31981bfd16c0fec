//! Decision trees through the command line.

use crate::common::{Scratch, get_real_data_path, read_estimate};
use serde_json::json;

#[test]
#[ignore = "needs FOLDWISE_DATA"]
fn id_columns_of_the_titanic_data_are_excluded() {
    let path = get_real_data_path("formats/titanic.parquet");
    let spec = json!({"datasets": [{"path": path, "target": "Survived"}], "learners": {"cart": "tree"}});
    let scratch = Scratch::with_spec(&spec.to_string());
    scratch.run().expect_stderr(&["Name", "Ticket", "Cabin"]);
    assert!(read_estimate(&scratch, "cart", "f1") >= 0.65);
}

#[test]
fn explain_fits_on_the_training_file_only() {
    let scratch = Scratch::with_spec("datasets: [{path: train.csv, test: test.csv}]\nlearners: {a: tree}");
    let format_rows = |count: usize, low: &str, high: &str| {
        let lines = (0..count).map(|row| format!("{}.5,{}\n", row * 7 % 10, if row * 7 % 10 < 5 { low } else { high }));
        format!("x,class\n{}", lines.collect::<String>())
    };
    scratch.write("train.csv", format_rows(30, "low", "high"));
    scratch.write("test.csv", format_rows(50, "high", "low"));
    let output = scratch.foldwise(&["explain", "study.yaml"]).expect(0);
    output.expect_stdout(&["all training rows", "n = 30", "x <= 5 -> low (15 of 15)"]);
}

#[test]
fn explain_is_linear_in_the_nodes_of_a_deep_tree_and_bounded_by_the_memory_limit() {
    const ROW_COUNT: usize = 3000;
    let scratch =
        Scratch::with_spec("datasets: [{path: d.csv, numeric: [x]}]\nlearners: {a: tree}\nlimits: {memory: 64MiB}");
    let write_data = |class_count: usize| {
        let lines = (0..ROW_COUNT).map(|row| format!("{row},c{}\n", row % class_count));
        scratch.write("d.csv", format!("x,class\n{}", lines.collect::<String>()));
    };
    write_data(2);
    for arguments in [&["explain", "study.yaml"][..], &["explain", "study.yaml", "--dot"]] {
        let byte_count = scratch.foldwise(arguments).expect(0).stdout.len();
        assert!((20 * ROW_COUNT..400 * ROW_COUNT).contains(&byte_count), "{byte_count} bytes");
    }
    scratch.foldwise(&["explain", "study.yaml"]).expect_stdout(&["A tree of depth 2999", "[depth 2999] x "]);
    write_data(1500);
    scratch.foldwise(&["explain", "study.yaml"]).expect(3).expect_stderr(&["raise limits.memory"]);
}
