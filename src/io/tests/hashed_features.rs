//! LIBSVM files whose index range is far above the indices that occur.

use crate::test_support::loading::{
    assert_rejected, assert_warned, format_column, list_column_names, load_content, read_entries, try_load_content,
};
use crate::test_support::scratch::Scratch;

const HASHED: &str = "1 5:1 1048570:2\n0 7:3 99:4\n";

#[test]
fn only_indices_that_occur_become_columns_and_keep_their_names() {
    let data = load_content(HASHED, "").data;
    assert_eq!(data.columns().len(), 4);
    assert_eq!(list_column_names(&data), ["x5", "x7", "x99", "x1048570"]);
    assert_eq!([format_column(&data, 1), format_column(&data, 3)], ["0|3", "2|0"]);
    let data = load_content("1 0:1 4294967295:2\n0 2147483000:3\n", "").data;
    assert_eq!(list_column_names(&data), ["x0", "x2147483000", "x4294967295"]);
}

#[test]
fn a_short_or_dense_index_range_keeps_a_column_for_each_index() {
    assert_eq!(load_content("1 5:1 65536:2\n0 7:3\n", "").data.columns().len(), 65_536);
    let every_eighth: String = (1..=10_000).map(|index| format!(" {}:1", 8 * index)).collect();
    assert_eq!(load_content(format!("1{every_eighth}\n0 8:2\n"), "").data.columns().len(), 80_000);
}

#[test]
fn a_column_number_counts_every_index_whether_or_not_it_occurs() {
    let data = load_content(HASHED, "drop: [7, x99, 6, x1000], categorical: [1048570]").data;
    assert_eq!(data.columns().len(), 2);
    assert_eq!(list_column_names(&data), ["x5", "x1048570"]);
    assert_eq!(format_column(&data, 1), "[2]|[0]");
    assert_eq!(list_column_names(&load_content(HASHED, "zero_based: true, drop: 6").data), ["x7", "x99", "x1048570"]);
    assert_rejected(try_load_content(HASHED, "drop: 1048571"), &["no column `x1048571`"]);
}

#[test]
fn a_test_file_is_read_with_the_columns_of_the_training_file() {
    let scratch = Scratch::new();
    scratch.write("train", HASHED);
    scratch.write("test", "1 6:9 1048570:5\n0 7:6 2000000000:9\n");
    let loaded = read_entries(&scratch, "[{path: train, test: test}]").unwrap()[0].load_data(0).unwrap();
    assert_eq!(loaded.data.columns().len(), 4);
    assert_eq!([format_column(&loaded.data, 1), format_column(&loaded.data, 3)], ["0|3|0|6", "2|0|5|0"]);
    assert_warned(&loaded.warnings, "left out 2 values of the test file");
}
