//! Loading without a spec.

use crate::error::ErrorKind;
use crate::io::options::DuplicatePolicy;
use crate::random::Stream;
use crate::sources::load::{LoadOptions, load_builtin, load_file};
use crate::test_support::loading::{assert_rejected, assert_warned, list_column_names, load_content};
use crate::test_support::scratch::Scratch;

/// Four visits for each of 30 patients, with a row id, and the target in the third column.
fn create_visits_csv() -> String {
    let mut rng = Stream::new(1).to_rng();
    let format_row = |row: usize| {
        let status = ["ill", "well"][row / 4 % 2];
        format!("{row},P{},{status},{:.4},{}\n", row / 4, rng.next_normal(), rng.next_below(3))
    };
    format!("sample_no,patient_id,status,dose,ward\n{}", (0..120).map(format_row).collect::<String>())
}

#[test]
fn a_file_gets_the_same_leak_control_as_in_a_spec() {
    let scratch = Scratch::new();
    scratch.write("visits.csv", create_visits_csv());
    let parsed = load_file(scratch.path("visits.csv"), &LoadOptions::default().with_target("status")).unwrap();
    assert_eq!(list_column_names(&parsed.data), ["dose", "ward"]);
    assert_eq!(parsed.data.schema().group_name(), Some("patient_id"));
    assert_warned(&parsed.warnings, "excluded the id column `sample_no`");
    assert_warned(&parsed.warnings, "column `patient_id` is a subject id");
    let from_spec = load_content(create_visits_csv(), "target: status").data;
    assert_eq!(parsed.data.compute_fingerprint(), from_spec.compute_fingerprint());
}

#[test]
fn each_option_has_the_effect_of_its_spec_key() {
    let scratch = Scratch::new();
    scratch.write("visits.csv", create_visits_csv());
    let create_options = || LoadOptions::default().with_target("status");
    let compute_fingerprint =
        |options| load_file(scratch.path("visits.csv"), &options).unwrap().data.compute_fingerprint();
    for (options, keys) in [
        (create_options().with_positive_class("well"), "positive: well"),
        (create_options().with_group("ward"), "group: ward"),
        (create_options().without_group(), "group: none"),
        (create_options().with_categorical_columns(["ward"]), "categorical: ward"),
        (create_options().with_numeric_columns(["sample_no"]), "numeric: sample_no"),
        (
            create_options().with_dropped_columns(["dose"]).with_duplicates(DuplicatePolicy::Group),
            "drop: dose, duplicates: group",
        ),
    ] {
        let expected = load_content(create_visits_csv(), &format!("target: status, {keys}")).data.compute_fingerprint();
        assert_ne!(compute_fingerprint(create_options()), expected, "{keys}");
        assert_eq!(compute_fingerprint(options), expected, "{keys}");
    }
}

#[test]
fn invalid_input_is_an_error_with_a_kind() {
    let scratch = Scratch::new();
    scratch.write("ragged.csv", "x,y\n1,a\n2,b\n3,a,extra\n4,b\n");
    scratch.write("valid.csv", "x,class\n1,a\n2,b\n");
    let load = |name| load_file(scratch.path(name), &LoadOptions::default());
    assert_eq!(load("absent.csv").unwrap_err().kind(), ErrorKind::Io);
    assert_eq!(load("ragged.csv").unwrap_err().kind(), ErrorKind::InvalidData);
    let misspelled = LoadOptions::default().with_target("clas");
    assert_rejected(load_file(scratch.path("valid.csv"), &misspelled), &["did you mean `class`"]);
    assert_rejected(load_builtin("irsi"), &["did you mean `iris`"]);
}
