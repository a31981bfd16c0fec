//! ARFF as WEKA tokenizes it, and the unquoted values that only other programs write.

use crate::test_support::loading::{assert_rejected, format_column, format_labels, load_content, try_load_content};

fn format_file(levels: &str, rows: &str) -> String {
    format!("@relation r\n@attribute x numeric\n@attribute z numeric\n@attribute y {levels}\n@data\n{rows}")
}

#[track_caller]
fn assert_values(file: &str, expected: [&str; 3]) {
    let data = load_content(file, "").data;
    assert_eq!([format_column(&data, 0), format_column(&data, 1), format_labels(&data)], expected, "{file}");
}

#[test]
fn commas_and_whitespace_are_interchangeable() {
    for levels in ["{a,b}", "{a b}", "{ a,,\tb, }", "{'a' \"b\"}", "{a b, c}", "{c, a b}% note", "{a,b} {0.5}"] {
        for rows in [
            "1.5 0 a\n2 3 b\n",
            "1.5, 0\ta\n2\t3,b\n",
            ",1.5,,0,a,\n,,\n2 , 3 , b\n",
            "1.5,0,a,% checked, twice\n2,3,b% checked\n",
            "' 1.5',0,'\\141'\n2,3,b,{1}\n",
            "{0 1.5 2 a}\n{0 2 1 3 2 b}\n",
            "{0,1.5,2,a} % note\n{ 0 2, 1 3 2 'b' } {1.0}\n",
        ] {
            assert_values(&format_file(levels, rows), ["1.5|2", "0|3", "a|b"]);
        }
    }
}

#[test]
fn attribute_weights_are_ignored() {
    let file = format_file("{a,b}", "1,2,a\n3,4,b\n").replace("x numeric", "x numeric {2.0}");
    assert_values(&file, ["1|3", "2|4", "a|b"]);
}

#[test]
fn padding_inside_quotes_distinguishes_values() {
    let file = format_file("{'a','a ',b}", "1,2,'a '\n3,4,a\n5,6,b\n");
    assert_values(&file, ["1|3|5", "2|4|6", "a |a|b"]);
    assert_eq!(load_content(file, "").data.classes.len(), 3);
}

#[test]
fn a_row_that_weka_rejects_is_split_at_its_commas() {
    assert_values(
        &format_file("{very good, bad}", "1,,bad\n2, 3, very good % note\n"),
        ["1|2", "?|3", "bad|very good"],
    );
    assert_values(&format_file("{bad, very good}", "{0 1}\n{1 3, 2 very good}\n"), ["1|0", "0|3", "bad|very good"]);
    assert_values(&format_file("{5%,6'}", "1,2,5%\n3,4,6'\n5,6,\n7 8 5%\n"), ["1|3|7", "2|4|8", "5%|6'|5%"]);
}

#[test]
fn malformed_rows_and_lists_are_rejected() {
    for (row, phrase) in [("1 2 a b", "4 cells"), ("{0 1", "must end"), ("{0 1} 2", "continues"), ("{0}", "a value")] {
        assert_rejected(try_load_content(format_file("{a,b}", &format!("1,2,a\n{row}\n")), ""), &["line 7", phrase]);
    }
    assert_rejected(try_load_content(format_file("{a,b", "1,2,a\n"), ""), &["line 4", "must end"]);
}
