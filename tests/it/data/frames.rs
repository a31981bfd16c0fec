//! The frame files of the Python package, whose own tests cover the conversion of each dtype.

use crate::common::Scratch;
use serde_json::{Value as Json, json};

const ROW_COUNT: usize = 12;

/// A sparse column with entries in `sparse_rows`, and a target whose level indices alternate up to `max_code`.
fn encode_frame(sparse_rows: [u32; 2], max_code: i32) -> Vec<u8> {
    let header = json!({
        "row_count": ROW_COUNT,
        "index_column_count": 0,
        "names": ["count", "class"],
        "types": ["sparse", "strings"],
        "levels": [["NA", "?"]],
        "entry_counts": [2],
    })
    .to_string();
    let mut bytes = [&b"\0foldwise frame\x01"[..], &(header.len() as u64).to_le_bytes(), header.as_bytes()].concat();
    for row in sparse_rows {
        bytes.extend(row.to_le_bytes());
        bytes.extend(1.5f64.to_le_bytes());
    }
    for row in 0..ROW_COUNT as i32 {
        bytes.extend((row % 2 * max_code).to_le_bytes());
    }
    bytes
}

fn create_study(frame: &[u8]) -> Scratch {
    let scratch = Scratch::with_spec("datasets: [data.frame]\nresampling: {folds: 2}\nlearners: {tree: tree}");
    scratch.write("data.frame", frame);
    scratch
}

#[test]
fn strings_are_not_missing_value_markers() {
    let scratch = create_study(&encode_frame([1, 3], 1));
    scratch.run();
    let manifest: Json = scratch.read("results/study/manifest.json").parse().unwrap();
    assert_eq!(manifest["datasets"][0]["classes"], json!(["NA", "?"]));
    assert_eq!(manifest["datasets"][0]["rows"], ROW_COUNT);
}

#[test]
fn a_damaged_file_is_rejected() {
    let valid = encode_frame([1, 3], 1);
    let truncated = (16..valid.len()).step_by(23).map(|length| valid[..length].to_vec());
    for frame in truncated.chain([encode_frame([3, 1], 1), encode_frame([1, 12], 1), encode_frame([1, 3], 2)]) {
        create_study(&frame).foldwise(&["check", "study.yaml"]).expect(2).expect_stderr(&["frame file is damaged"]);
    }
}
