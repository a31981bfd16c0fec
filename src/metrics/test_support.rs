//! The reference values that tests/reference/evaluation.py computed with scikit-learn and SciPy.

use serde_json::Value;

/// The reference cases under `key`, of which there is at least one.
pub(crate) fn load_reference_cases(key: &str) -> Vec<Value> {
    let entries: Vec<Value> = serde_json::from_str(include_str!("../../tests/reference/evaluation.json")).unwrap();
    let cases: Vec<Value> = entries.iter().filter_map(|entry| entry.get(key)).cloned().collect();
    assert!(!cases.is_empty(), "no reference case has the key {key}");
    cases
}

/// Converts a JSON array of numbers.
pub(crate) fn to_numbers(array: &Value) -> Vec<f64> {
    serde_json::from_value(array.clone()).unwrap()
}

/// Asserts that the absolute difference is at most `tolerance`.
#[track_caller]
pub(crate) fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "expected {expected} ± {tolerance}, got {actual}");
}
