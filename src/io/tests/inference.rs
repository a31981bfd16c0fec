//! Inference of types, missing values, dates and classes: ambiguous input gives a warning or an error.

use crate::data::positive_class::choose_positive_class;
use crate::error::ErrorKind;
use crate::io::csv_escape::{escape_formula, unescape_formula};
use crate::test_support::loading::{
    assert_rejected, assert_warned, format_column, format_labels, list_column_names, load_content, try_load_content,
};

/// A file whose column `x` has the cells that `|` separates in `column`.
pub(super) fn make_csv_with_column(column: &str) -> String {
    let rows = column.split('|').enumerate().map(|(row, cell)| format!("{row};{cell};{}\n", ["a", "b"][row % 2]));
    format!("n;x;class\n{}", rows.collect::<String>())
}

fn make_csv_with_labels(labels: &str) -> String {
    format!("x,y\n{}", labels.split('|').enumerate().map(|(row, label)| format!("{row},{label}\n")).collect::<String>())
}

#[track_caller]
pub(super) fn read_column(column: &str, keys: &str) -> String {
    format_column(&load_content(make_csv_with_column(column), keys).data, 1)
}

#[test]
fn markers_among_numbers_are_missing() {
    assert_eq!(read_column("1|NA|?||n/a|NaN|NULL|None|#N/A|.|-0|2.5", ""), "1|?|?|?|?|?|?|?|?|?|0|2.5");
    assert_eq!(read_column("1|-999|-999.0|unknown|NA", "missing: [-999, unknown]"), "1|?|?|?|?");
}

#[test]
fn a_category_or_class_named_none_or_na_is_kept() {
    assert_eq!(read_column("None|Mild|Severe|?", ""), "[None]|[Mild]|[Severe]|?");
    let regions = load_content("n,x,y\nNA,EU,a\n2,NA,b\n3,APAC,a\n", "");
    assert_eq!([format_column(&regions.data, 0), format_column(&regions.data, 1)], ["?|2|3", "[EU]|[NA]|[APAC]"]);
    assert_warned(&regions.warnings, "`NA` is kept as a category in column `x`");
    assert_eq!(read_column("EU|NA|APAC|?", "missing: NA"), "[EU]|?|[APAC]|?");
    assert_warned(
        &load_content(make_csv_with_column("red|NA|green"), "missing: -9").warnings,
        "`NA` is kept as a category",
    );
    for kept in ["None|Some|None", "NA|EU|NA", "NA|mild|severe", "1|2|None", "+|-|+"] {
        assert_eq!(format_labels(&load_content(make_csv_with_labels(kept), "").data), kept);
    }
}

#[test]
fn the_na_of_r_among_categories_is_missing() {
    assert_eq!(read_column(r#""EU"|NA|"NA"|"AS""#, ""), "[EU]|?|[NA]|[AS]");
    let unquoted = load_content(make_csv_with_column("red|NA|green"), "");
    assert_eq!(format_column(&unquoted.data, 1), "[red]|?|[green]");
    assert_warned(&unquoted.warnings, "`NA` is taken as missing in column `x`");
    assert_eq!(read_column("red|NA|green|?", "missing: []"), "[red]|[NA]|[green]|[?]");
    for dropped in [r#""ill"|NA|"well""#, "0|NA|1", "yes|NA|no"] {
        assert_eq!(load_content(make_csv_with_labels(dropped), "").data.row_numbers, [0, 2]);
    }
}

#[test]
fn text_in_a_numeric_column_is_an_error_with_its_line() {
    assert_rejected(
        try_load_content(make_csv_with_column("1|2|oops|4"), ""),
        &["data, line 4", "`oops` in column `x` is not a number"],
    );
    assert_rejected(try_load_content(make_csv_with_column("oops|1|2|4"), ""), &["line 2", "`oops`"]);
    assert_rejected(
        try_load_content(make_csv_with_column("1|2|3|4|5|6|low|low|low|low|low|low|low"), ""),
        &["line 8", "`low`"],
    );
    assert_eq!(read_column("01|2|oops|1.0", "categorical: x"), "[01]|[2]|[oops]|[1.0]");
    assert_rejected(try_load_content(make_csv_with_column("a|b"), "numeric: x"), &["line 2", "not a number"]);
}

#[test]
fn mixed_numeric_and_text_codes_keep_their_source_text() {
    let codes = load_content(make_csv_with_column("250.1|V27|250.10|E88|007|V45"), "");
    assert_eq!(format_column(&codes.data, 1), "[250.1]|[V27]|[250.10]|[E88]|[007]|[V45]");
    assert_warned(&codes.warnings, "a mix of numbers and words");
}

#[test]
fn formatted_numbers_are_parsed() {
    for (column, values) in [
        ("1,234.5|12.25|1,00,000", "1234.5|12.25|100000"),
        ("1.234,5|12,25|1.000", "1234.5|12.25|1000"),
        ("1\u{a0}234,5|2", "1234.5|2"),
        ("12%|7.5 %|0", "0.12|0.075|0"),
        ("$5|-$1,200.50|(3.5)|4-|5 €", "5|-1200.5|-3.5|-4|5"),
        ("۱۲|۳٫۵|１２.５|−4", "12|3.5|12.5|-4"),
    ] {
        assert_eq!(read_column(column, ""), values);
    }
    assert_eq!(format_column(&load_content("x,y\n\"1,234\",a\n5,b\n", "").data, 0), "1234|5");
}

#[test]
fn a_point_that_may_mark_thousands_needs_the_decimal_key() {
    let amounts = "x;y\n955;a\n1.169;b\n12.500;a\n";
    assert_rejected(try_load_content(amounts, ""), &["line 3", "1.169", "decimal: comma"]);
    assert_eq!(format_column(&load_content(amounts, "decimal: comma").data, 0), "955|1169|12500");
    assert_eq!(format_column(&load_content(amounts, "decimal: point").data, 0), "955|1.169|12.5");
    assert_eq!(format_column(&load_content("x;y\n955.000;a\n1.169;b\n", "").data, 0), "955|1.169");
    assert_eq!(format_column(&load_content("x;y\n955;a\n1.169;b\n2.5;a\n", "").data, 0), "955|1.169|2.5");
    assert_eq!(format_column(&load_content("x,y\n955,a\n1.169,b\n", "").data, 0), "955|1.169");
}

#[test]
fn a_no_break_space_makes_no_new_category() {
    let data = load_content("x,y\nNew York,a\nNew\u{a0}York,b\nOslo,a\n", "").data;
    assert_eq!(format_column(&data, 0), "[New York]|[New York]|[Oslo]");
}

#[test]
fn ambiguous_numbers_are_rejected_with_help() {
    assert_rejected(try_load_content(make_csv_with_column("1,234|5,678"), ""), &["line 2", "decimal: comma"]);
    assert_eq!(read_column("1,234|5,678", "decimal: comma"), "1.234|5.678");
    assert_eq!(read_column("1,234|5,678", "decimal: point"), "1234|5678");
    assert_rejected(try_load_content(make_csv_with_column("1.5|2.5|3,5"), ""), &["line 4", "another decimal mark"]);
    assert_rejected(try_load_content(make_csv_with_column("12%|15"), ""), &["line 2", "percentage"]);
}

#[test]
fn each_kind_of_invalid_input_has_a_specific_message() {
    for infinite in ["inf", "-Infinity", "1e999"] {
        assert_rejected(
            try_load_content(make_csv_with_column(&format!("1|{infinite}|3")), ""),
            &["line 3", "is infinite"],
        );
    }
    assert_eq!(read_column("1|inf|3", "missing: [inf]"), "1|?|3");
    assert_rejected(try_load_content("a,b,y\n1,2,p\n1,q\n3,4,p\n", ""), &["line 3", "2 cells", "3 columns"]);
    assert_rejected(try_load_content("a,b,y\n1,2,p\n\n1,2,3,q\n3,4,p\n", ""), &["line 4", "4 cells"]);
    assert_rejected(try_load_content("a,y\n1,p\n2,\"q\n3,p\n", ""), &["line 3", "never closed"]);
    assert_rejected(try_load_content(make_csv_with_labels("0.5|1.7|2.25|3.1"), ""), &["continuous"]);
    assert_rejected(try_load_content(make_csv_with_labels("a|a|a"), ""), &["single class"]);
    assert_rejected(
        try_load_content(make_csv_with_labels("Yes|no|yes"), ""),
        &["line 4", "`Yes` and `yes`", "letter case"],
    );
    assert_rejected(try_load_content("id,x,y\nann,1,0\nbob,2,1\nTotal,3,1\n", ""), &["line 4", "totals"]);
    assert_rejected(try_load_content("", ""), &["empty"]);
    assert_rejected(try_load_content("a,b,y\n", ""), &["no rows"]);
    assert_rejected(try_load_content("y\na\nb\n", ""), &["only one column"]);
    assert_rejected(try_load_content([0, 1, 2, 3, 0, 0], ""), &["not text"]);
}

#[test]
fn one_label_spelled_twice_is_one_class() {
    let numbers = load_content(make_csv_with_labels("0|1.0|1|+1"), "");
    assert_eq!(format_labels(&numbers.data), "0|1|1|1");
    assert_warned(&numbers.warnings, "`1.0` as `1`");
    assert_eq!(format_labels(&load_content(make_csv_with_labels("+1|-1"), "").data), "+1|-1");
    assert_eq!(
        format_labels(&load_content(make_csv_with_labels("caf\u{e9}|tea|cafe\u{301}"), "").data),
        "café|tea|café"
    );
    assert_eq!(format_labels(&load_content(make_csv_with_labels("Yes|no|yes"), "labels: merged").data), "Yes|no|Yes");
    assert_eq!(format_labels(&load_content(make_csv_with_labels("a|A|1|1.0"), "labels: exact").data), "a|A|1|1.0");
}

#[test]
fn rows_without_a_target_are_dropped_and_keep_their_numbers() {
    let loaded = load_content("x,w,y\n1,u,a\nsee below,gone,\n\n3,v,?\n4,v,b\n", "");
    assert_eq!((format_column(&loaded.data, 0), &loaded.data.row_numbers[..]), ("1|4".into(), &[0, 3][..]));
    assert_eq!(loaded.data.columns()[1].levels.as_deref().unwrap(), ["u", "v"]);
    assert_warned(&loaded.warnings, "dropped 2 rows without a target");
}

#[test]
fn columns_are_referenced_by_name_or_number() {
    let file = "id,on,x,ward,patient\n1,no,0.5,7,p\n2,yes,1.5,8,q\n3,yes,2.5,7,p\n";
    for target in ["on", "2", "ON"] {
        let data =
            load_content(file, &format!("target: {target}, positive: no, group: 5, drop: id, categorical: [ward]"))
                .data;
        assert_eq!((list_column_names(&data), format_column(&data, 1)), (vec!["x", "ward"], "[7]|[8]|[7]".into()));
        assert_eq!(
            (format_labels(&data), data.positive, data.groups),
            ("no|yes|yes".into(), Some(0), Some(vec![0, 1, 0]))
        );
    }
    assert_eq!(load_content(file, "group: patient").data.schema().target_name(), "ward");
    assert_rejected(try_load_content(file, "target: wart"), &["study.yaml, line 1", "did you mean `ward`"]);
    assert_rejected(try_load_content(file, "target: 6"), &["from 1 to 5"]);
    assert_rejected(try_load_content(file, "target: on, drop: on"), &["both `target` and `drop`"]);
    assert_rejected(try_load_content(file, "target: on, positive: maybe"), &["study.yaml, line 1", "`maybe`"]);
    assert_rejected(try_load_content("a,a,y\n1,2,p\n2,1,q\n", "drop: a"), &["several columns"]);
    assert_rejected(try_load_content("g,x,y\n1,2,p\n,1,q\n", "group: g"), &["line 3", "no value"]);
    let long_ids = load_content("g,x,y\n9007199254740993,2,p\n9007199254740992,1,q\n", "group: g");
    assert_eq!(long_ids.data.groups, Some(vec![0, 1]));
}

#[test]
fn the_positive_class_is_declared_conventional_or_rarer() {
    let choose =
        |a: &str, b: &str, declared| choose_positive_class(&[a.into(), b.into()], &[2, 5], declared).unwrap().unwrap();
    for (negative, positive) in [("0", "1"), ("-1", "+1"), ("0.0", "1.0"), ("False", "TRUE"), ("no", "Yes"), ("-", "+")]
    {
        assert_eq!([choose(negative, positive, None), choose(positive, negative, None)], [1, 0]);
    }
    assert_eq!(
        [
            choose("2", "1", None),
            choose("ill", "well", None),
            choose("0", "1.0", Some("1")),
            choose("0", "1", Some("0"))
        ],
        [0, 0, 1, 0]
    );
    assert_rejected(
        choose_positive_class(&["a".into(), "b".into(), "c".into()], &[1, 1, 1], Some("a")),
        &["two classes"],
    );
}

#[test]
fn formula_escaping_round_trips() {
    for name in ["=1+1", "@SUM(A1)", "+cmd", "-2+3", " =x", "\tx", "'=x", "''@x"] {
        assert_eq!((&*escape_formula(name), unescape_formula(&escape_formula(name))), (&*format!("'{name}"), name));
    }
    for name in ["-1", "+1", "-0.5", "+", "-", "<=50K", "'tis", "'", "a=b", ""] {
        assert_eq!((&*escape_formula(name), unescape_formula(name)), (name, name));
    }
    let data = load_content("'=x,y\n1,'=a\n2,-1\n", "").data;
    assert_eq!((list_column_names(&data), format_labels(&data)), (vec!["=x"], "=a|-1".into()));
}

#[test]
fn errors_about_file_content_have_the_kind_invalid_data() {
    let get_kind = |column: &str, keys: &str| try_load_content(make_csv_with_column(column), keys).unwrap_err().kind();
    assert_eq!(get_kind("1|2|oops|4", ""), ErrorKind::InvalidData);
    assert_eq!(get_kind("1|2|3|4", "target: absent"), ErrorKind::InvalidSpec);
}
