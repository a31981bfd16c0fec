//! Trees compared with published results and with scikit-learn.

use super::support::{count_leaves, create_categorical_dataset, fit_and_explain};
use crate::sources::builtin::read_builtin;
use crate::test_support::fitting::{create_view, fit, load_tree_reference};
use serde_json::json;

/// The weather data of Quinlan (1986).
const WEATHER_COLUMNS: [(&str, &str); 4] = [
    ("outlook", "ssorrrossrsoor"),
    ("temperature", "hhhmcccmcmmmhm"),
    ("humidity", "hhhhnnnhnnnhnh"),
    ("windy", "ftfffttfffttft"),
];
const WEATHER_LABELS: &str = "nnyyynynyyyyyn";

#[test]
fn gains_on_the_weather_data_match_quinlan() {
    let information_gains = [0.246750, 0.029223, 0.151836, 0.048127];
    let gain_ratios = [0.156428, 0.018773, 0.151836, 0.048849];
    for (criterion, expected_gains) in [("entropy", information_gains), ("gain_ratio", gain_ratios)] {
        let settings = json!({"type": "tree", "criterion": criterion, "split": "multiway"});
        for ((name, values), expected) in WEATHER_COLUMNS.into_iter().zip(expected_gains) {
            let view = create_view(create_categorical_dataset(&[(name, values)], WEATHER_LABELS));
            let gain = fit_and_explain(&settings, &view)[0].split.unwrap().gain;
            assert!((gain - expected).abs() < 1e-6, "{criterion} of {name}: {gain}");
        }
    }
}

#[test]
fn the_tree_on_the_weather_data_matches_quinlan() {
    let settings = json!({"type": "tree", "criterion": "gain_ratio", "split": "multiway", "prune": "pessimistic"});
    let nodes = fit_and_explain(&settings, &create_view(create_categorical_dataset(&WEATHER_COLUMNS, WEATHER_LABELS)));
    let rules: Vec<_> = nodes[1..].iter().map(|node| format!("{} {}", node.depth, node.condition)).collect();
    let expected =
        "1 outlook = s; 2 humidity = h; 2 humidity = n; 1 outlook = o; 1 outlook = r; 2 windy = f; 2 windy = t";
    assert_eq!(rules.join("; "), expected);
}

#[test]
fn pessimistic_pruning_removes_a_split_that_isolates_one_row() {
    // The estimate is 3.27 errors for pure leaves of 6, 9 and 1 rows, and 2.5 for one leaf with 1 error in 16 rows.
    let view = create_view(create_categorical_dataset(&[("vote", "nnnnnnyyyyyyyyyu")], "dddddddddddddddr"));
    for (prune, expected) in [("none", 3), ("pessimistic", 1)] {
        assert_eq!(count_leaves(&json!({"type": "tree", "split": "multiway", "prune": prune}), &view), expected);
    }
}

#[test]
fn the_pruning_path_matches_scikit_learn() {
    for case in load_tree_reference()["paths"].as_array().unwrap() {
        let view = create_view(read_builtin(case["data"].as_str().unwrap()).unwrap());
        let mut settings = case["settings"].clone();
        for pair in case["steps"].as_array().unwrap().windows(2) {
            for (factor, step) in [(1.0 - 1e-9, &pair[0]), (1.0 + 1e-9, &pair[1])] {
                settings["ccp_alpha"] = (factor * pair[1]["alpha"].as_f64().unwrap()).into();
                assert_eq!(step["leaves"], count_leaves(&settings, &view), "{settings}");
            }
        }
    }
}

#[test]
fn stopping_rules_class_weights_and_importances_match_scikit_learn() {
    for case in load_tree_reference()["fits"].as_array().unwrap() {
        let view = create_view(read_builtin(case["data"].as_str().unwrap()).unwrap());
        let settings = &case["settings"];
        assert_eq!(case["leaves"], count_leaves(settings, &view), "{settings}");
        let importances = fit(settings, &view).compute_importances(view.data()).unwrap();
        for (actual, expected) in importances.iter().zip(case["importances"].as_array().unwrap()) {
            assert!((actual - expected.as_f64().unwrap()).abs() < 1e-9, "{settings}");
        }
    }
}
