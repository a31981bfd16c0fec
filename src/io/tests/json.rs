//! JSON Lines and arrays of records.

use crate::random::Stream;
use crate::test_support::loading::{
    assert_rejected, assert_warned, format_column, format_labels, list_column_names, load_content, read_entries,
    try_load_content,
};
use crate::test_support::scratch::Scratch;
use serde_json::{Value, json};

#[test]
fn keys_may_be_absent_nested_or_reordered() {
    let file = r#"{"x": 1.5, "at": {"city": "Köln", "floor": 2}, "y": "a"}
        {"y": "b", "at": null, "x": NaN}

        {"at": {"floor": 3, "city": "a \"NaN\" \\"}, "x": NaN, "y": "a"}
        {"x": -2e1, "y": "b", "late": 7}"#;
    let data = load_content(file, "").data;
    assert_eq!(list_column_names(&data), ["x", "at.city", "at.floor", "late"]);
    assert_eq!(
        [0, 1, 2, 3].map(|column| format_column(&data, column)),
        ["1.5|?|?|-20", "[Köln]|?|[a \"NaN\" \\]|?", "2|?|3|?", "?|?|?|7"]
    );
    assert_eq!(format_labels(&data), "a|b|a|b");
}

#[test]
fn json_types_hold() {
    let file = r#"{"zip": "02139", "flag": true, "region": "NA", "tags": [1], "g": 9007199254740993, "y": 0}
        {"zip": "2139", "flag": false, "region": "Asia", "tags": [], "g": 9007199254740992, "y": 1}"#;
    let loaded = load_content(file, "group: g");
    assert_eq!(
        [0, 1, 2].map(|column| format_column(&loaded.data, column)),
        ["[02139]|[2139]", "[true]|[false]", "[NA]|[Asia]"]
    );
    assert_eq!((loaded.data.groups.as_deref(), format_labels(&loaded.data)), (Some(&[0, 1][..]), "0|1".into()));
    assert_warned(&loaded.warnings, "left out column `tags`: lists");
    assert_warned(&loaded.warnings, "as categories in column `zip`;");
    assert_eq!(format_column(&load_content(file, "numeric: zip").data, 0), "2139|2139");
}

#[test]
fn quoted_numbers_equal_bare_ones() {
    let bare = "{\"n\": 34, \"x\": 0.5, \"y\": \"a\"}\n{\"n\": 0, \"x\": -2500.12, \"y\": \"b\"}\n";
    let quoted = ["34", "0.5", "-2500.12"]
        .iter()
        .fold(bare.replace("0,", "\"0\","), |text, number| text.replace(number, &format!("\"{number}\"")));
    for file in [bare, &quoted] {
        let data = load_content(file, "").data;
        assert_eq!((data.count_categorical_columns(), data.value(0, 0), data.value(1, 1)), (0, 34.0, -2500.12));
    }
}

#[test]
fn lines_and_arrays_round_trip_across_blocks() {
    let mut rng = Stream::new(1).to_rng();
    let values: Vec<f64> = (0..12_000).map(|_| rng.next_normal()).collect();
    let records: Vec<Value> = values.iter().map(|&x| json!({"x": x, "y": x > 0.0})).collect();
    let lines: String = records.iter().map(|record| format!("{record}\n")).collect();
    let array = Value::from(records);
    for file in [lines, format!("{array}"), format!("{array:#}")] {
        let data = load_content(file, "").data;
        assert_eq!((0..data.row_count()).map(|row| data.value(row, 0)).collect::<Vec<_>>(), values);
    }
}

#[test]
fn a_test_file_is_matched_by_key() {
    let scratch = Scratch::new();
    scratch.write("train", "x,w,y\n1,u,a\n2,v,b\n");
    scratch.write("test", r#"{"y": "b", "w": "u", "x": 3}"#);
    let data = read_entries(&scratch, "[{path: train, test: test}]").unwrap()[0].load_data(0).unwrap().data;
    assert_eq!([format_column(&data, 0), format_labels(&data)], ["1|2|3", "a|b|b"]);
}

#[test]
fn malformed_records_are_rejected() {
    let records = "{\"x\": 1, \"y\": \"a\"}\n{\"x\": 2, \"y\": \"b\"}\n";
    for (line, phrase) in [
        (r#"{"x": 3 "y": "a"}"#, "not valid JSON"),
        (r#"{"x": 3, "y": "#, "ends inside"),
        (r#"{"x": -Infinity, "y": "a"}"#, "`-inf` in column `x` is infinite"),
        ("[3, 4]", "expected a JSON object"),
        (r#"{"a.b": 1, "a": {"b": 2}}"#, "occurs twice"),
        (r#"{"x": "low", "y": "a"}"#, "not a number"),
    ] {
        assert_rejected(try_load_content(format!("{records}{line}\n"), ""), &["line 3", phrase]);
    }
    assert_rejected(try_load_content(format!("[{records}"), ""), &["ends inside"]);
    assert_rejected(try_load_content(r#"{"x": {"0": 1, "1": 2}, "y": {"0": 0, "1": 1}}"#, ""), &["orient='records'"]);
    assert_rejected(try_load_content(records, "transpose: true"), &["`transpose` applies only"]);
    assert_eq!(load_content(format!("{records}{{oops\n"), "skip_rows: 3").data.row_count(), 2);
}
