//! Workbooks: the choice of a sheet, merged cells and error cells.

use super::formats::read_fixture;
use crate::random::Stream;
use crate::test_support::archives::{build_ods, build_xlsx, format_ods_row};
use crate::test_support::loading::{
    assert_rejected, assert_warned, format_column, format_labels, list_column_names, load_content, try_load_content,
};

const TRIAL_FILES: [&str; 3] = ["trial.xlsx", "trial.xls", "trial.ods"];

#[test]
fn merged_cells_and_error_cells_are_the_same_in_every_format() {
    for file in TRIAL_FILES {
        let loaded = load_content(read_fixture(file), "target: cured");
        let data = &loaded.data;
        assert_eq!(list_column_names(data), ["site", "Before pulse", "mass", "After pulse", "dose", "seen"], "{file}");
        assert_eq!(format_column(data, 0), format!("{}[south]|[south]|[south]", "[north]|".repeat(8)), "{file}");
        assert_eq!(format_column(data, 2), "0|?|1|1.5|2|2.5|3|3.5|4|4.5|5", "{file}");
        assert_eq!(format_column(data, 4), "0|1|72|3|4|5|6|7|8|9|10", "{file}");
        assert_eq!(format_column(data, 5), "0|1|2|3|4|5|6|7|8|9|10", "{file}");
        assert_eq!(format_labels(data), format!("{}TRUE", "TRUE|FALSE|".repeat(5)), "{file}");
        assert_warned(&loaded.warnings, "lines 2 to 3 are taken as the header");
        assert_warned(&loaded.warnings, "read 2 spreadsheet error cells in columns `mass`, `cured` as missing");
    }
}

#[test]
fn the_sheet_with_the_target_is_chosen_and_a_sheet_of_notes_is_not() {
    for file in TRIAL_FILES {
        for (keys, sheet) in
            [("", "`R&D`"), ("target: cured", "`R&D`"), ("target: ARM", "`Doses`"), ("target: 7", "`R&D`")]
        {
            assert_warned(&load_content(read_fixture(file), keys).warnings, &format!("the sheet {sheet}, one of 3"));
        }
        assert_eq!(list_column_names(&load_content(read_fixture(file), "sheet: 3").data), ["dose"]);
        assert_rejected(try_load_content(read_fixture(file), "target: cure"), &["did you mean `cured`"]);
    }
}

#[test]
fn the_sheet_with_the_target_reports_its_own_layout_error() {
    let format_sheet = |name: &str, header: &str| {
        let rows = header.lines().chain(["1,2,a", "3,4,b"].repeat(6)).map(|row| format_ods_row(row, ""));
        format!("<table:table table:name='{name}'>{}</table:table>", rows.collect::<String>())
    };
    let file = build_ods(&(format_sheet("Other", "p,q,r") + &format_sheet("Data", "x,z,y\nlength,width,outcome")));
    assert_rejected(try_load_content(&file, "target: y"), &["line 2", "skip_rows"]);
    assert_eq!(list_column_names(&load_content(&file, "target: y, skip_rows: [2]").data), ["x", "z"]);
}

#[test]
fn a_row_of_merged_groups_qualifies_only_repeated_names() {
    let file =
        build_xlsx(",Left,,Right,,\nage,p,q,p,r,y\n1,2,3,4,5,a\n2,3,4,5,6,b\n3,4,5,6,7,a", "", &["B1:C1", "D1:E1"]);
    assert_eq!(list_column_names(&load_content(file, "").data), ["age", "Left p", "q", "Right p", "r"]);
}

#[test]
fn merged_ranges_add_no_rows_and_hide_the_values_that_they_cover() {
    let file = build_xlsx("x,z,y\n1,5,a\n,,\n2,6,b\n9,7,a", "", &["A2:A3", "B2:B3", "C2:C3", "A4:A5"]);
    let data = load_content(file, "").data;
    assert_eq!([format_column(&data, 0), format_column(&data, 1), format_labels(&data)], ["1|2|2", "5|6|7", "a|b|a"]);
}

#[test]
fn rows_of_a_sheet_are_skipped_and_transposed() {
    let data = load_content(build_xlsx("x,y\nin cm,kind\n1,a\n2,b\n3,a", "", &[]), "skip_rows: [2, 5]").data;
    assert_eq!([format_column(&data, 0), format_labels(&data)], ["1|2", "a|b"]);
    let data = load_content(build_xlsx("y,a,,b\nx,1,2,", "", &["B1:C1"]), "transpose: true, target: y").data;
    assert_eq!([format_column(&data, 0), format_labels(&data)], ["1|2|?", "a|a|b"]);
}

#[test]
fn ods_is_read_as_libreoffice_writes_it() {
    let padding = "<table:table-cell table:number-columns-repeated='16380'/>";
    let sheets = format!(
        "<table:table table:name='Old' table:style-name='hidden'>{}</table:table>\
         <table:table table:name='New'><table:table-header-rows>{}</table:table-header-rows>\
         <table:table-row table:number-rows-repeated='2'>\
           <table:table-cell table:number-columns-repeated='2' office:value-type='percentage' office:value='0.5'>\
             <text:p>50%</text:p></table:table-cell>\
           <table:table-cell office:value-type='time' office:time-value='PT06H00M00S'/>\
           <table:table-cell office:value-type='string'><office:annotation><text:p>Check</text:p></office:annotation>\
             <text:p>a<text:s text:c='2'/>&amp;<text:span>&#98;</text:span></text:p></table:table-cell>{padding}\
         </table:table-row>\
         <table:table-row><table:table-cell office:value='0' calcext:value-type='error'><text:p>Err:502</text:p>\
           </table:table-cell><table:table-cell table:number-columns-repeated='2'/>\
           <table:table-cell office:string-value='c'/></table:table-row>\
         <table:table-row table:number-rows-repeated='1048572'>{padding}</table:table-row></table:table>",
        format_ods_row("old,y", "").repeat(12),
        format_ods_row("p,q,time,y", padding),
    );
    let data = load_content(build_ods(&sheets), "").data;
    let columns: Vec<String> = (0..3).map(|column| format_column(&data, column)).collect();
    assert_eq!(columns, ["0.5|0.5|?", "0.5|0.5|?", "0.25|0.25|?"]);
    assert_eq!(format_labels(&data), "a  &b|a  &b|c");
}

#[test]
fn a_truncated_workbook_is_rejected() {
    for content in TRIAL_FILES.map(read_fixture) {
        for length in [20, content.len() / 3, content.len() / 2, content.len() * 3 / 4] {
            assert_rejected(try_load_content(&content[..length], ""), &["not a readable", "damaged"]);
        }
    }
}

/// xls has no checksum, so a changed value cannot be detected.
#[test]
fn a_damaged_xls_file_causes_no_panic() {
    let content = read_fixture("trial.xls");
    let mut rng = Stream::new(5).to_rng();
    let is_rejected = |_: &usize| {
        let mut damaged = content.clone();
        damaged[rng.next_below(content.len())] = rng.next_below(256) as u8;
        try_load_content(damaged, "").is_err()
    };
    assert!((0..300).filter(is_rejected).count() > 0);
}
