//! Input that exceeds a documented limit is rejected, in a process whose address space is limited to 1 GB.

use crate::common::{Output, Scratch};
use std::io::Write;
use std::process::Command;

fn compress_gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Runs `check` on the file `name` under the cap, with `extra_keys` in the spec.
pub(super) fn check_with_memory_cap(name: &str, content: impl AsRef<[u8]>, extra_keys: &str) -> Output {
    let scratch = Scratch::with_spec(&format!("datasets: [{name}]\nlearners: {{m: {{type: majority}}}}\n{extra_keys}"));
    scratch.write(name, content);
    let capped =
        ["-c", "ulimit -v 1000000 && exec \"$0\" check study.yaml --threads 2", env!("CARGO_BIN_EXE_foldwise")];
    Output::from_command(Command::new("sh").args(capped).current_dir(scratch.path("")))
}

#[track_caller]
pub(super) fn assert_exceeds_limit(name: &str, content: impl AsRef<[u8]>, phrase: &str) {
    check_with_memory_cap(name, content, "").expect(2).expect_stderr(&["limit", phrase]);
}

#[test]
fn feature_index_class_count_and_column_count_are_limited() {
    assert_exceeds_limit("wide.svm", "1 1:1\n2 4294967296:1\n", "feature index");
    assert_exceeds_limit("wide.svm", "1 1:1\n2 99999999999999999999999:1\n", "feature index");
    assert_exceeds_limit(
        "many.csv",
        (0..9000).map(|row| format!("{row},c{}\n", row % 3000)).collect::<String>(),
        "classes",
    );
    assert_exceeds_limit("wide.csv", "1,".repeat(1_100_000), "columns");
}

#[test]
fn gzip_that_decompresses_to_gigabytes_is_rejected() {
    // Gzip files can be concatenated.
    let compress_megabyte = |text: &str| compress_gzip(text.repeat((1 << 20) / text.len()).as_bytes());
    assert_exceeds_limit("rows.csv.gz", compress_megabyte("1,2,a\n3,4,b\n").repeat(4000), "limits.memory");
    assert_exceeds_limit("line.csv.gz", compress_megabyte("0").repeat(4000), "line.csv.gz");
}

#[test]
fn json_records_are_limited_in_size_and_in_keys() {
    let distinct_keys: String = (0..100_000).map(|key| format!("{{\"k{key}\": 1}}\n")).collect();
    assert_exceeds_limit("keys.jsonl", distinct_keys, "limits.memory");
    assert_exceeds_limit("list.jsonl", format!("{{\"x\": [\n{}0]}}", "0,\n".repeat(3 << 20)), "JSON record");
}

#[test]
fn spec_nesting_aliases_grids_and_size_are_limited() {
    assert_exceeds_limit("study.yaml", format!("datasets: {}", "[".repeat(200_000)), "study.yaml");
    assert_exceeds_limit("study.yaml", format!("datasets: {}", "{a: ".repeat(100_000)), "study.yaml");
    let doubling = (1..40).map(|level| format!("x-{level}: &a{level} [*a{0}, *a{0}]\n", level - 1));
    assert_exceeds_limit("study.yaml", format!("x-0: &a0 [1]\n{}", doubling.collect::<String>()), "study.yaml");
    let long_copies = format!("x-0: &a {}\nx-1: [{}]", "a".repeat(1 << 19), "*a,".repeat(5000));
    assert_exceeds_limit("study.yaml", long_copies, "study.yaml");
    let values = format!("{:?}", (2..1000).collect::<Vec<_>>());
    let grid = format!("{{max_depth: {values}, min_leaf: {values}, min_split: {values}}}");
    assert_exceeds_limit(
        "study.yaml",
        format!("datasets: [iris]\nlearners: {{t: {{type: tree, grid: {grid}}}}}"),
        "grid",
    );
    assert_exceeds_limit("study.yaml", "# a comment\n".repeat(1_500_000), "bytes");
}
