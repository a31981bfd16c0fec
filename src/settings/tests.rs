//! YAML values, and the locations in their errors.

use super::keys::Keys;
use super::kinds::{Count, Name, Number};
use super::node::Node;
use crate::error::{Error, ErrorKind};
use std::path::Path;

fn parse_yaml(text: &str) -> crate::error::Result<Node> {
    Node::parse(text, Path::new("spec.yaml"))
}

#[test]
fn yaml_does_not_guess_the_type_of_a_name() {
    let node = parse_yaml("c: 1e-3\na: no\nb: 1\nd: on\ne: 1.50\nf: True\n").unwrap();
    let read = |keys: &mut Keys| {
        (
            keys.read_required("c", Number::Positive, ""),
            ["a", "b", "d", "e", "f"].map(|key| keys.read_required(key, Name, "").unwrap()),
        )
    };
    let ((c, names), _) = Keys::read(&node, read).unwrap();
    assert_eq!(c, Some(0.001));
    assert_eq!(names, ["no", "1", "on", "1.50", "True"]);
}

#[test]
fn errors_show_the_line_and_the_nearest_key() {
    let node = parse_yaml("a: 1\nlist:\n  - x\n  - folds: 2\n    repeets: 3\n").unwrap();
    let super::node::Value::List(items) = &node.get("list").unwrap().value else { panic!("not a list") };
    let read = |keys: &mut Keys| ["folds", "repeats"].map(|key| keys.value(key, Count::from(1), 1, ""));
    let error = Keys::read(&items[1], read).unwrap_err().to_string();
    assert_eq!(
        error,
        "spec.yaml, line 5: unknown key `repeets`\n  5 |     repeets: 3\n  help: did you mean `repeats`?"
    );
}

#[test]
fn a_duplicate_key_is_rejected_at_its_second_line() {
    let error = parse_yaml("a:\n  x: 1\n  y: 2\n  x: 3\n").unwrap_err().to_string();
    assert!(error.starts_with("spec.yaml, line 4: duplicate key `x`"), "{error}");
}

#[test]
fn explicit_keys_override_merged_keys_which_keep_their_line() {
    let node = parse_yaml("a: &base\n  x: 1\n  y: 2\nb:\n  <<: *base\n  y: 3\n").unwrap();
    let merged = node.get("b").unwrap();
    assert_eq!(merged.to_json(), serde_json::json!({"x": 1, "y": 3}));
    assert!(merged.get("x").unwrap().create_error("here").to_string().contains("line 2"));
}

#[test]
fn a_syntax_error_has_the_parsers_error_as_its_source() {
    let error = parse_yaml("a: 1\nb: [\n").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidSpec);
    assert!(std::error::Error::source(&error).unwrap().is::<serde_yaml::Error>());
}

#[test]
fn a_constructors_error_points_at_the_key_of_its_parameter() {
    let node = parse_yaml("a: 1\nb: 2\n").unwrap();
    let read = |keys: &mut Keys| {
        keys.add_known_keys(&["a", "b"]);
        keys.report_error(Error::invalid_parameter("b", "`b` must not exceed `a`"));
    };
    let error = Keys::read(&node, read).unwrap_err();
    assert_eq!(error.to_string(), "spec.yaml, line 2: `b` must not exceed `a`\n  2 | b: 2");
}

#[test]
fn reading_fills_in_defaults_and_rejects_a_value_out_of_range() {
    let read = |keys: &mut Keys| keys.value("k", Count::from(1), 5, "");
    assert_eq!(Keys::read(&parse_yaml("{}").unwrap(), read).unwrap(), (5, serde_json::json!({"k": 5})));
    let error = Keys::read(&parse_yaml("k: 0").unwrap(), read).unwrap_err();
    assert_eq!(error.message(), "expected an integer of at least 1, found `0`");
}
