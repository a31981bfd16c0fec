//! Files as other programs write them.

use crate::test_support::loading::{
    assert_rejected, assert_warned, compress_gzip, format_column, format_labels, list_column_names, load_content,
    try_load_content,
};

pub(super) fn read_fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/reference/tables/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
#[cfg(feature = "parquet")]
fn keys_for_lines_are_rejected_for_parquet() {
    assert_rejected(try_load_content(read_fixture("clinic.parquet"), "skip_rows: [2]"), &["`skip_rows` names lines"]);
    assert_rejected(try_load_content(read_fixture("clinic.parquet"), "transpose: true"), &["`transpose` applies only"]);
}

#[test]
#[cfg(all(feature = "parquet", feature = "xlsx"))]
fn one_table_from_pandas_is_the_same_in_csv_xlsx_and_parquet() {
    for file in ["clinic.csv", "clinic.xlsx", "clinic.parquet"] {
        let data = load_content(read_fixture(file), "").data;
        assert_eq!(list_column_names(&data), ["age", "dose", "ward", "seen"], "{file}");
        assert_eq!(format_column(&data, 0), "30|37|33|40|36|32|39|35|31|38|34|30");
        assert_eq!(format_column(&data, 1), "-1|-0.75|?|-0.25|0|0.25|0.5|0.75|1|1.25|1.5|1.75");
        assert!(format_column(&data, 2).starts_with("[Köln]|[None]|[a, b]|[Köln]|[None]|?|"));
        assert_eq!(format_column(&data, 3), "-2|-1.5|-1|-0.5|0|0.5|1|1.5|2|2.5|3|3.5");
        let classes = if file == "clinic.csv" { ["0.0", "1.0"] } else { ["0", "1"] };
        assert_eq!((data.classes, data.positive), (classes.map(String::from).to_vec(), Some(1)));
    }
}

#[test]
#[cfg(feature = "xlsx")]
fn a_sheet_is_chosen_by_name_or_number() {
    assert_warned(&load_content(read_fixture("clinic.xlsx"), "").warnings, "the sheet `Cases`");
    assert_eq!(load_content(read_fixture("clinic.xlsx"), "sheet: 2").data.row_count(), 12);
    assert_rejected(try_load_content(read_fixture("clinic.xlsx"), "sheet: Notes"), &["only one column"]);
    assert_rejected(try_load_content(read_fixture("clinic.xlsx"), "sheet: Case"), &["did you mean `Cases`"]);
    assert_rejected(try_load_content(read_fixture("clinic.xlsx"), "numeric: ward"), &["line 4", "`Köln`"]);
}

#[test]
#[cfg(feature = "parquet")]
fn parquet_logical_types_are_converted_to_numbers() {
    let loaded = load_content(read_fixture("typed.parquet"), "");
    let read: Vec<String> = (0..4).map(|column| format_column(&loaded.data, column)).collect();
    assert_eq!(read, ["4000000000|1", &format!("-1.5|{}", 0.5f64.powi(24)), "-12.34|?", "19782|0"]);
    assert_eq!(format_labels(&loaded.data), "true|false");
    assert_warned(&loaded.warnings, "left out column `list`");
}

#[test]
fn a_truncated_file_is_rejected() {
    for content in
        [read_fixture("clinic.xlsx"), read_fixture("clinic.parquet"), compress_gzip(&read_fixture("clinic.csv"))]
    {
        assert_rejected(try_load_content(&content[..content.len() - 30], ""), &["data: ", "help: "]);
    }
}

const WEATHER: &str = "@relation w\n@attribute 'wind speed' real\n@attribute note string\n@attribute day date \"yyyy\"\n\
    @attribute sky {'?', NA, 5%}\n@attribute play {z, a, unused}\n@data\n";

#[test]
fn arff_keeps_declared_levels_and_excludes_strings_and_dates() {
    let loaded = load_content(
        format!("{WEATHER}1,'x, y',2020,NA,a\n% comment\n?\tu\t2021\t'?'\tz\n{{3 5%}}\n2,v,2022,?,a\n"),
        "",
    );
    assert_eq!([format_column(&loaded.data, 0), format_column(&loaded.data, 1)], ["1|?|0|2", "[NA]|[?]|[5%]|?"]);
    assert_eq!(
        (list_column_names(&loaded.data), format_labels(&loaded.data)),
        (vec!["wind speed", "sky"], "a|z|z|a".into())
    );
    assert_eq!(loaded.data.classes, ["a", "z"]);
    assert_warned(&loaded.warnings, "left out column `note`");
    assert_warned(&loaded.warnings, "left out column `day`");
}

#[test]
fn arff_errors_report_their_line() {
    for (row, phrase) in [
        ("1,u,2020,fog,a", "not a declared value"),
        ("fast,u,2020,NA,a", "not a number"),
        ("1,u,2020,NA", "4 cells"),
        ("1,'u,2020,NA,a", "never closed"),
        ("1,u,2020,NA,a,{2}", "weights"),
        ("{5 1}", "from 0 to 4"),
        ("{0 1, 0 2}", "twice"),
    ] {
        assert_rejected(
            try_load_content(format!("{WEATHER}1,u,2020,NA,z\n2,u,2020,NA,a\n{row}\n"), ""),
            &["line 10", phrase],
        );
    }
    assert_rejected(try_load_content("@relation r\n@attribute a b\n@data\n1\n", ""), &["line 2", "no type"]);
}

#[test]
fn a_sparse_attribute_without_values_is_excluded() {
    let file = "@relation r\n@attribute x real\n@attribute none {}\n@attribute y {p,q}\n@data\n{0 1}\n{2 q}\n";
    assert_eq!(list_column_names(&load_content(file, "").data), ["x"]);
}

#[test]
fn keel_names_its_inputs_and_output() {
    let file = "@relation r\n@attribute y{p,q}\n@attribute id integer[1,9]\n@attribute x real [0.0, 1.0]\n\
        @inputs x\n@outputs y\n@data\np, 1, 0.5\nq, 2, <null>\n";
    let data = load_content(file, "").data;
    assert_eq!(
        (list_column_names(&data), format_column(&data, 0), format_labels(&data)),
        (vec!["x"], "0.5|?".into(), "p|q".into())
    );
}

#[test]
fn column_options_apply_to_sparse_files() {
    let file = "1 qid:7 3:5 1:2\n? qid:7 1:4\n2 qid:8 2:-9 3:7\n1 qid:7 2:1\n";
    let data = load_content(file, "drop: x1, categorical: 3, missing: -9, group: qid").data;
    assert_eq!([format_column(&data, 0), format_column(&data, 1)], ["0|?|1", "[5]|[7]|[0]"]);
    assert_eq!((data.groups.as_deref(), data.compute_shape().is_sparse), (Some(&[0, 1, 0][..]), true));
    let file = "@relation r\n@attribute y {p,q}\n@attribute a {0,5}\n@attribute b {u,v}\n@data\n{1 5}\n{0 q,2 v}\n";
    let data = load_content(file, "target: y, numeric: a").data;
    assert_eq!([format_column(&data, 0), format_column(&data, 1), format_labels(&data)], ["5|0", "[u]|[v]", "p|q"]);
}

#[test]
fn spaces_may_follow_the_colon_of_a_libsvm_pair() {
    let data = load_content("-1 1: 0.5 3:  2 \n+1 qid: 4 1:7 2:\tnan 3: -1e1\n", "").data;
    assert_eq!([0, 1, 2].map(|column| format_column(&data, column)), ["0.5|7", "0|?", "2|-10"]);
    assert_rejected(try_load_content("1 1: 5\n2 1: 2:3\n", ""), &["line 2", "`1:`", "not a number"]);
}

#[test]
fn libsvm_errors_report_their_line() {
    for (row, phrase) in [
        ("1 2:1 2:3", "twice"),
        ("1 2:inf", "infinite"),
        ("1 2:x", "not a number"),
        ("1 -2:1", "pair"),
        ("1,2 1:1", "several labels"),
    ] {
        assert_rejected(try_load_content(format!("1 1:1\n2 1:2\n{row}\n"), ""), &["line 3", phrase]);
    }
}

#[test]
#[cfg(not(feature = "parquet"))]
fn parquet_without_its_feature_is_an_error_that_names_the_feature() {
    assert_rejected(try_load_content(read_fixture("clinic.parquet"), ""), &["--features parquet"]);
}

#[test]
#[cfg(not(feature = "xlsx"))]
fn xlsx_without_its_feature_is_an_error_that_names_the_feature() {
    assert_rejected(try_load_content(read_fixture("clinic.xlsx"), ""), &["--features xlsx"]);
}
