//! Columns of raw text: their detection, the key `text`, and their part in leak control.

use crate::data::dataset::{Dataset, Features};
use crate::test_support::loading::{
    assert_rejected, assert_warned, list_column_names, load_content, read_entries, try_load_content,
};
use crate::test_support::scratch::Scratch;

const ROW_COUNT: usize = 40;

fn make_message(row: usize) -> String {
    format!("please call me about order {row} today")
}

/// Joins a line for each row. `format_line` receives the row index and its class.
fn join_lines(format_line: impl Fn(usize, &str) -> String) -> String {
    (0..ROW_COUNT).map(|row| format_line(row, ["ham", "spam"][row % 2]) + "\n").collect()
}

fn make_csv(format_text: impl Fn(usize) -> String) -> String {
    format!("message,class\n{}", join_lines(|row, class| format!("{},{class}", format_text(row))))
}

fn list_texts(data: &Dataset) -> Vec<&str> {
    (0..data.row_count()).map(|row| data.text_columns()[0].get_text(row)).collect()
}

#[test]
fn prose_is_the_same_text_in_every_format() {
    // A number and a missing value are among the messages.
    let format_text = |row| match row {
        3 => "645".to_owned(),
        5 => String::new(),
        _ => make_message(row),
    };
    let csv = make_csv(format_text);
    let arff_rows = join_lines(|row, class| format!("'{}',{class}", format_text(row))).replace("''", "?");
    #[cfg_attr(not(feature = "xlsx"), expect(unused_mut))]
    let mut files: Vec<Vec<u8>> = vec![
        csv.clone().into(),
        csv.replace(',', "\t").replace('\n', "\r\n").into(),
        join_lines(|row, class| format!(r#"{{"message": "{}", "class": "{class}"}}"#, format_text(row))).into(),
        format!("@relation r\n@attribute message string\n@attribute class {{ham,spam}}\n@data\n{arff_rows}").into(),
    ];
    #[cfg(feature = "xlsx")]
    files.push(crate::test_support::archives::build_xlsx(&csv, "", &[]));
    let fingerprint = load_content(&csv, "").data.compute_fingerprint();
    for (file, keys) in files.iter().flat_map(|file| [(file, ""), (file, "text: [message]")]) {
        let data = load_content(file, keys).data;
        assert_eq!(list_texts(&data), Vec::from_iter((0..ROW_COUNT).map(format_text)));
        assert_eq!((data.columns().len(), data.count_missing_values()), (0, 1));
        assert_eq!(data.compute_fingerprint(), fingerprint);
    }
    assert_ne!(load_content(csv.replace("order 7 ", "order 77 "), "").data.compute_fingerprint(), fingerprint);
}

#[test]
fn prose_is_detected_in_scripts_without_spaces_and_names_are_not() {
    let cases = [
        ("لطفاً دربارهٔ سفارش # با من تماس بگیرید", true),
        ("请今天给我打电话谈谈订单#的事情", true),
        ("注文#について今日電話してください", true),
        ("กรุณาโทรหาฉันเกี่ยวกับคำสั่งซื้อ#วันนี้", true),
        ("山田太郎#", false),
        ("สมชาย ใจดี#", false),
    ];
    for (template, is_text) in cases {
        let lines = join_lines(|row, class| format!("{},{row}.5,{class}", template.replace('#', &row.to_string())));
        assert_eq!(load_content(format!("message,x,class\n{lines}"), "").data.has_text(), is_text, "{template}");
    }
}

#[test]
fn the_key_text_replaces_the_detection() {
    let lines = join_lines(|row, class| format!("{},Title{} Case,{row}.5,{class}", make_message(row), row % 30));
    let file = format!("message,title,x,class\n{lines}");
    let loaded = load_content(&file, "text: [title]");
    assert_eq!(loaded.data.schema().text_names(), ["title"]);
    assert_eq!(list_column_names(&loaded.data), ["x"]);
    assert_warned(&loaded.warnings, "left out column `message`: free text");
    assert!(!load_content(&file, "text: []").data.has_text());
    assert!(!load_content(&file, "detect_roles: false").data.has_text());
    assert_rejected(try_load_content(&file, "text: [mesage]"), &["no column `mesage`", "`message`"]);
    assert_rejected(try_load_content(&file, "text: [x], numeric: [x]"), &["both `numeric` and `text`"]);
    assert_rejected(try_load_content("1 1:2\n0 2:1\n", "text: [1]"), &["`x1` holds numbers"]);
}

#[test]
fn a_last_column_of_text_is_not_the_default_target() {
    let lines = join_lines(|row, class| format!("{class},{}", make_message(row)));
    for (header, keys) in [("label,text", ""), ("Category,Message", ""), ("v1,v2", "text: v2")] {
        let data = load_content(format!("{header}\n{lines}"), keys).data;
        assert_eq!((data.classes.len(), list_texts(&data)[1]), (2, &*make_message(1)), "{header}");
    }
}

#[test]
fn a_few_long_answers_stay_categories() {
    let data = load_content(make_csv(|row| make_message(row % 5)), "").data;
    assert_eq!((data.count_categorical_columns(), data.has_text()), (1, false));
}

#[test]
fn a_sparse_arff_file_keeps_its_prose() {
    let header = "@relation r\n@attribute x numeric\n@attribute message string\n@attribute source string\n\
        @attribute class {ham,spam}\n@data\n";
    let lines = join_lines(|row, class| format!("{{0 {row}.5, 1 '{}', 2 web, 3 {class}}}", make_message(row)));
    let loaded = load_content(format!("{header}{lines}"), "");
    assert!(matches!(loaded.data.features(), Features::Sparse(_)));
    assert_eq!((list_column_names(&loaded.data), list_texts(&loaded.data)[7]), (vec!["x"], &*make_message(7)));
    assert_warned(&loaded.warnings, "left out column `source`");
}

#[test]
fn a_test_file_and_unlabeled_rows_keep_texts_with_their_rows() {
    let scratch = Scratch::new();
    scratch.write("train", make_csv(make_message).replace("order 0 today,ham", "order 0 today,"));
    scratch.write("test", "class,message\nham,12\nspam,a new one\n");
    let data = read_entries(&scratch, "[{path: train, test: test}]").unwrap()[0].load_data(0).unwrap().data;
    let texts = list_texts(&data);
    assert_eq!((texts[0], &texts[data.test_start.unwrap()..]), (&*make_message(1), &["12", "a new one"][..]));
}

#[test]
fn repeated_messages_stay_in_one_fold_in_any_normal_form() {
    for distinct_count in [38, 12] {
        let accents = |row| if row < distinct_count { "\u{e9}" } else { "e\u{301}" };
        let file = make_csv(|row| format!("{} caf{}", make_message(row % distinct_count), accents(row)));
        let data = load_content(file, "").data;
        assert_eq!(data.schema().text_names(), ["message"]);
        assert_eq!(data.groups, Some((0..ROW_COUNT).map(|row| (row % distinct_count) as u32).collect()));
    }
    let lines = join_lines(|row, class| format!("{},{},{class}", make_message(row), row % 2));
    assert_eq!(load_content(format!("message,x,class\n{lines}"), "").data.groups, None);
}
