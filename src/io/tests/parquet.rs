//! Parquet: declared types, checksums and directories of parts.

use super::formats::read_fixture;
use crate::error::Result;
use crate::io::assemble::ParsedDataset;
use crate::test_support::loading::{
    assert_rejected, assert_warned, format_column, format_labels, list_column_names, load_content, read_entries,
    try_load_content,
};
use crate::test_support::scratch::Scratch;

/// Loads a directory of `files`: pairs of a path and a fixture's stem, or an empty string for an empty file.
fn load_directory(files: &[(&str, &str)], keys: &str) -> Result<ParsedDataset> {
    let scratch = Scratch::new();
    for (path, stem) in files {
        let content = if stem.is_empty() { Vec::new() } else { read_fixture(&format!("{stem}.parquet")) };
        scratch.write(&format!("parts/{path}"), content);
    }
    read_entries(&scratch, &format!("[{{path: parts, {keys}}}]"))?[0].load_data(0)
}

#[test]
fn declared_types_hold() {
    let loaded = load_content(read_fixture("declared.parquet"), "group: owner");
    let data = &loaded.data;
    assert_eq!(list_column_names(data), ["amount", "icd", "children", "ward"]);
    let columns: Vec<String> = (0..4).map(|column| format_column(data, column)).collect();
    assert_eq!(columns, ["2|3|4|-0.1", "[250.0]|[250.00]|[038.9]|[38.9]", "[4+]|[1]|?|[2]", "[7]|[9]|[7]|[8]"]);
    assert_eq!((format_labels(data), data.groups.as_deref()), ("1.0|1.00|1.0|1.00".into(), Some(&[0, 0, 1, 1][..])));
    assert_warned(&loaded.warnings, "left out column `digest`: binary values");
    assert_eq!(format_column(&load_content(read_fixture("pandas_only.parquet"), "").data, 0), "[7]|[9]");
}

#[test]
fn options_override_declared_types() {
    let data = load_content(read_fixture("declared.parquet"), "numeric: ward, categorical: owner, group: digest").data;
    assert_eq!((format_column(&data, 3), data.groups.as_deref()), ("7|9|7|8".into(), Some(&[0, 1, 0, 1][..])));
    assert!(format_column(&data, 4).starts_with("[00000000-0000-0000-0000-00000000000a]|"));
}

#[test]
fn a_page_with_a_wrong_checksum_is_rejected() {
    let mut content = read_fixture("checksummed.parquet");
    assert_eq!(format_column(&load_content(&content, "").data, 0), "7|8");
    let position = memchr::memmem::find(&content, &7f64.to_le_bytes()).unwrap();
    content[position..position + 8].copy_from_slice(&7e9f64.to_le_bytes());
    assert_rejected(try_load_content(content, ""), &["checksum", "damaged"]);
}

#[test]
fn parts_are_read_in_numeric_order_and_matched_by_name() {
    let files = [
        ("part.10.parquet", "reordered"),
        ("part.2.parquet", "checksummed"),
        ("_SUCCESS", ""),
        (".part.2.parquet.crc", ""),
        ("README.md", ""),
        ("_temporary/0/part.3.parquet", "checksummed"),
    ];
    let loaded = load_directory(&files, "").unwrap();
    assert_eq!([format_column(&loaded.data, 0), format_labels(&loaded.data)], ["7|8|9", "a|b|b"]);
    assert_warned(&loaded.warnings, "read 2 Parquet files as one table");
}

#[test]
fn partitions_become_the_first_columns() {
    let files = [
        ("year=2024/city=New%20York/000000_0", "checksummed"),
        ("year=2025/city=__HIVE_DEFAULT_PARTITION__/000000_0", "reordered"),
    ];
    let data = load_directory(&files, "").unwrap().data;
    assert_eq!(list_column_names(&data), ["year", "city", "x"]);
    assert_eq!([format_column(&data, 0), format_column(&data, 1)], ["2024|2024|2025", "[New York]|[New York]|?"]);
    assert_eq!(format_labels(&load_directory(&files, "target: year").unwrap().data), "2024|2024|2025");
}

#[test]
fn parts_with_different_schemas_are_rejected_unless_the_column_is_dropped() {
    let files = [("0.parquet", "checksummed"), ("1.parquet", "wider")];
    assert_rejected(load_directory(&files, "target: y"), &["0.parquet", "lacks the column `z`", "`drop`"]);
    assert_eq!(format_column(&load_directory(&files, "drop: z").unwrap().data, 0), "7|8|10");
    let files = [("0.parquet", "checksummed"), ("1.parquet", "dated")];
    assert_rejected(load_directory(&files, ""), &["`x` holds dates in only some of the parts"]);
}

#[test]
fn a_directory_that_is_not_one_parquet_table_is_rejected() {
    assert_rejected(load_directory(&[("_SUCCESS", "")], ""), &["no Parquet files"]);
    assert_rejected(load_directory(&[("0.parquet", "wider"), ("1.parquet", "")], ""), &["1.parquet", "not a Parquet"]);
    assert_rejected(load_directory(&[("0.parquet", "wider"), ("_delta_log/0.json", "")], ""), &["Delta Lake"]);
}
