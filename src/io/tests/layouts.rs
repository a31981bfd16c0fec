//! Tables whose layout is not one header row above one row per sample.

use crate::test_support::loading::{
    assert_rejected, assert_warned, format_column, format_labels, list_column_names, load_content, try_load_content,
};

fn format_rows(row_count: usize, format_row: impl Fn(usize) -> String) -> String {
    (0..row_count).map(|row| format_row(row) + "\n").collect()
}

#[test]
fn cells_in_unnamed_last_columns_are_excluded_wherever_they_occur() {
    for overflow_row in [3, 149] {
        let format_file = |overflow: &str| {
            let format_row = |row| format!("{row}.5,k{},{}", row % 2, if row == overflow_row { overflow } else { "," });
            format!("x,y,,\n{}", format_rows(150, format_row))
        };
        let loaded = load_content(format_file("p,q"), "");
        assert_eq!((list_column_names(&loaded.data), loaded.data.row_count()), (vec!["x"], 150));
        assert_eq!(loaded.data.classes, ["k0", "k1"]);
        assert_warned(&loaded.warnings, &format!("last named column, first on line {}", overflow_row + 2));
        assert_rejected(try_load_content(format_file("p,q,r"), ""), &["5 cells"]);
    }
    // An unquoted comma shifts a cell into the column that a trailing separator adds.
    let file = format!("x,y,\n{}1,5,k0,\n", format_rows(150, |row| format!("{row}.5,k{},", row % 2)));
    assert_rejected(try_load_content(file, ""), &["line 152", "3 cells"]);
}

#[test]
fn stray_quotes_do_not_join_rows() {
    let format_file = |separator: &str, closing_row: usize| {
        let format_row = |row| match row {
            5 => format!("\"Oh no\t{row}.5\t1"),
            _ => format!("fine{}\t{row}.5\t{}", if row == closing_row { "\"" } else { "" }, row % 2),
        };
        format!("note\tx\ty\n{}", format_rows(20, format_row)).replace('\t', separator)
    };
    for closing_row in [6, 11, usize::MAX] {
        let loaded = load_content(format_file("\t", closing_row), "drop: note");
        assert_eq!(format_column(&loaded.data, 0), format_rows(20, |row| format!("{row}.5")).trim().replace('\n', "|"));
        assert_warned(&loaded.warnings, "a quote on line 7");
        assert_rejected(try_load_content(format_file(",", closing_row), ""), &["line 7", "`quote: none`"]);
    }
    assert_eq!(load_content(format_file(",", 11), "quote: none").data.row_count(), 20);
    assert_eq!(load_content(format_file("\t", 11), "quote: '\"'").data.row_count(), 14);
    assert_eq!(load_content("w,y\n\"a, b\nc\",p\nd,q\n", "").data.row_count(), 2);
    assert_eq!(load_content("w\ty\n\"a\nc\"\tp\nd\tq\n", "").data.row_count(), 2);
}

#[test]
fn labeled_messages_need_no_header() {
    let rows = format_rows(8, |row| format!("{}\tsee you, at {row}, or later", ["ham", "spam"][row % 2]));
    let loaded = load_content(&rows, "target: 1, categorical: 2");
    assert_eq!(loaded.data.row_count(), 8);
    assert_warned(&loaded.warnings, "found no header");
    assert_eq!(load_content(format!("label\ttext\n{rows}"), "target: label, categorical: text").data.row_count(), 8);
    let rare_label = load_content(format!("rare\tcall me back\n{rows}"), "target: 1, categorical: 2");
    assert_warned(&rare_label.warnings, "though it holds a sentence");
}

#[test]
fn a_first_row_is_data_if_its_label_recurs_anywhere_below() {
    let get_label = |row: usize| if row.is_multiple_of(250) { "rare" } else { ["ham", "spam"][row % 2] };
    let messages = format_rows(300, |row| format!("{}\tsee you at {row} or later", get_label(row)));
    let numbers = format_rows(300, |row| format!("{}\t{row}.5\t{}.25", get_label(row), row % 7));
    for rows in [messages, numbers] {
        let loaded = load_content(&rows, "target: 1");
        assert_eq!(loaded.data.count_rows_per_class(), [2, 150, 148]);
        assert_eq!(loaded.warnings.iter().filter(|warning| warning.contains("header")).count(), 1);
        assert_warned(&loaded.warnings, "found no header");
    }
    // Two files with numbers as column names, concatenated.
    let spectra =
        format!("kind,400,410\n{}", format_rows(150, |row| format!("{},{row}.5,1.5", get_label(2 * row + 1))));
    assert_eq!(list_column_names(&load_content(spectra.repeat(2), "target: 1").data), ["400", "410"]);
}

#[test]
fn orange_headers_declare_types_and_roles() {
    let rows = "no\t1.5\t1\tAnn\t7\t8\nyes\t2.5\t2\tBob\t7\t9\nno\t?\t1\tCy\t6\t8\n";
    let names = "sick\tdose\tward\tname\tbatch\tjunk\n";
    for header in [
        format!("{names}d\tc\td\ts\tc\tc\nclass\t\t\t\tmeta\tignore\n"),
        format!("{names}no yes\tcontinuous\t1 2\tstring\t\t\nc\tunit=mg\t\tm\tw\ti\n"),
        "cD#sick\tC#dose\tD#ward\tmS#name\tm#batch\ti#junk\n".to_owned(),
    ] {
        let loaded = load_content(format!("{header}{rows}"), "");
        assert_eq!(list_column_names(&loaded.data), ["dose", "ward"], "{header}");
        assert_eq!(
            [format_column(&loaded.data, 0), format_column(&loaded.data, 1), format_labels(&loaded.data)],
            ["1.5|2.5|?", "[1]|[2]|[1]", "no|yes|no"]
        );
        assert_warned(&loaded.warnings, "left out columns `name`, `batch`, `junk`");
    }
    for declarations in ["d\td\n\tclass\n", "d\td\n\t\n", "\t\n\tclass\n", "d\td\nclass\n"] {
        assert_eq!(load_content(format!("level\tsaved\n{declarations}low\tno\nup\tyes\n"), "").data.row_count(), 2);
    }
}

#[test]
fn data_that_resembles_an_orange_header_is_data() {
    let data = load_content("C#,S#1,y\nd,s,c\nm,i,c\nd,i,w\nm,s,c\n", "").data;
    assert_eq!((list_column_names(&data), data.row_count()), (vec!["C#", "S#1"], 4));
}

#[test]
fn a_description_row_is_rejected_until_it_is_skipped() {
    for cells in [["30", "41"], ["young", "old"]] {
        let rows = format_rows(8, |row| format!("{},{}", cells[row / 4], ["no", "yes"][row % 2]));
        let file = format!("age,left\nAge of the customer,Whether they left\n{rows}");
        assert_rejected(try_load_content(&file, ""), &["line 2", "`skip_rows: [2]`"]);
        assert_eq!(format_labels(&load_content(&file, "skip_rows: [2, 10]").data), "no|yes|no|yes|no|yes|no");
        assert_rejected(try_load_content(file + "1,2,3\n", "skip_rows: 2"), &["line 11"]);
    }
}

#[test]
fn samples_in_columns_are_rejected_until_they_are_transposed() {
    let features = "g1,1.5,2,3,4,5,6\ng2,6,5,,3,2,1.5\ng3,0,1,0,1,0,1\ng4,1,1,0,0,1,1\n";
    for names in ["gene,a,b,c,d,e,f", ",a,b,c,d,e,f", "a,b,c,d,e,f", "Expression\ngene,a,b,c,d,e,f"] {
        let file = format!("{names}\nclass,p,q,p,q,p,\"q\"\n{features}");
        assert_rejected(try_load_content(&file, "target: class"), &["`transpose: true`"]);
        for file in [file.clone(), file.replace(',', ";").replace('.', ",")] {
            let data = load_content(file, "target: class, transpose: true, drop: 1").data;
            assert_eq!(list_column_names(&data), ["g1", "g2", "g3", "g4"]);
            assert_eq!([format_column(&data, 1), format_labels(&data)], ["6|5|?|3|2|1.5", "p|q|p|q|p|q"]);
        }
    }
    let file = format!("gene,a,b,c,d,e,f\n{features}");
    assert_rejected(try_load_content(&file, "target: g3"), &["`transpose: true`"]);
    assert_rejected(try_load_content(format!("{file}g5,1,2\n"), "transpose: true"), &["line 6", "3 cells"]);
    assert_eq!(list_column_names(&load_content(file, "transpose: true, skip_rows: 2, drop: 1").data), ["g2", "g3"]);
}
