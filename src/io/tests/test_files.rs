//! A `test:` file is read with the training file's columns and classes.

use crate::error::Result;
use crate::io::assemble::ParsedDataset;
use crate::test_support::loading::{
    assert_rejected, assert_warned, format_column, format_labels, list_column_names, read_entries,
};
use crate::test_support::scratch::Scratch;

const TRAINING: &str = "x,colour,y\n1,red,a\n2,blue,b\n3,red,\n";

fn load_train_and_test(training: &str, test: &str) -> Result<ParsedDataset> {
    let scratch = Scratch::new();
    scratch.write("train", training);
    scratch.write("test", test);
    read_entries(&scratch, "[{path: train, test: test}]")?[0].load_data(0)
}

#[test]
fn columns_are_matched_by_name_in_any_dialect() {
    let ParsedDataset { data, warnings, .. } =
        load_train_and_test(TRAINING, "y;extra;colour;x\nb;0;green;4\nc;0;red;5\n").unwrap();
    assert_eq!(
        [format_column(&data, 0), format_column(&data, 1), format_labels(&data)],
        ["1|2|4|5", "[red]|[blue]|[green]|[red]", "a|b|b|c"]
    );
    assert_eq!((data.test_start, data.row_numbers), (Some(2), vec![0, 1, 3, 4]));
    assert_warned(&warnings, "`extra`: only in the test file");
    assert_warned(&warnings, "categories that the training file lacks in column `colour`");
    assert_warned(&warnings, "no learner predicts them: `c`");
}

#[test]
fn the_training_file_determines_the_column_types() {
    assert_eq!(
        format_column(&load_train_and_test(TRAINING, "x,colour,y\n4,07,a\n5,8,b\n").unwrap().data, 1),
        "[red]|[blue]|[07]|[8]"
    );
    assert_rejected(
        load_train_and_test(TRAINING, "x,colour,y\nlow,red,a\nhigh,red,b\nlow,red,b\n"),
        &["test, line 2", "`low`"],
    );
}

#[test]
fn mismatched_files_are_rejected() {
    assert_rejected(load_train_and_test(TRAINING, "x,y\n4,a\n"), &["test: ", "lacks the column `colour`"]);
    assert_rejected(
        load_train_and_test(TRAINING, "x,colour,y\n4,red,0\n5,red,1\n"),
        &["test, line 2", "none of the training file's"],
    );
    assert_rejected(load_train_and_test(TRAINING, "x,colour,y\n4,red,?\n"), &["test: ", "no row has a value"]);
    assert_rejected(load_train_and_test(TRAINING, "1 1:4\n"), &["LIBSVM"]);
    assert_rejected(load_train_and_test("1,2,a\n2,3,b\n3,4,a\n", "1,a\n2,b\n"), &["2 columns"]);
    let scratch = Scratch::new();
    scratch.write("train", TRAINING);
    assert_rejected(read_entries(&scratch, "[{path: train, test: ./train}]").unwrap()[0].load_data(0), &["both sides"]);
}

#[test]
fn the_test_file_of_adult_has_a_title_and_full_stops() {
    let data = load_train_and_test(
        "39, Private, <=50K\n50, ?, >50K\n38, Private, <=50K\n",
        "|1x3 Cross validator\n25, Private, <=50K.\n44, State, >50K.\n",
    )
    .unwrap()
    .data;
    assert_eq!(format_labels(&data), "<=50K|>50K|<=50K|<=50K|>50K");
}

#[test]
fn a_libsvm_test_file_may_have_more_or_fewer_features() {
    let ParsedDataset { data, warnings, .. } =
        load_train_and_test("+1 1:1 3:3\n-1 2:2\n", "1.0 1:4 9:9\n-1\n").unwrap();
    assert_eq!(
        (list_column_names(&data), format_column(&data, 0), format_labels(&data)),
        (vec!["x1", "x2", "x3"], "1|0|4|0".into(), "1|-1|1|-1".into())
    );
    assert_warned(&warnings, "left out 1 value of the test file");
    let zero_based = load_train_and_test("1 0:1 2:3\n2 1:2\n", "1 1:7\n").unwrap().data;
    assert_eq!(format_column(&zero_based, 1), "0|2|7");
}

#[test]
fn arff_files_may_declare_their_levels_in_another_order() {
    let file = |levels: &str, rows: &str| {
        format!("@relation r\n@attribute c {{{levels}}}\n@attribute y {{a,b}}\n@data\n{rows}")
    };
    let data = load_train_and_test(&file("u,v", "u,a\nv,b\n"), &file("w,v,u", "v,a\nw,b\n")).unwrap().data;
    assert_eq!(format_column(&data, 0), "[u]|[v]|[v]|[w]");
    assert_rejected(load_train_and_test(&file("u,v", "{}\n{0 v,1 b}\n"), &file("v,u", "{}\n")), &["same header"]);
}
