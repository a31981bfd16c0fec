//! Reading whole specs. Above all, resolved settings read back as the same learner, for every learner type.

use super::experiment::{Catalogue, Experiment};
use super::step_registry::TypeInfo;
use crate::data::dataset::Dataset;
use serde_json::{Value as Json, json};

fn read_spec(spec: &Json) -> crate::error::Result<Experiment> {
    Experiment::from_settings(spec, "study", "".as_ref(), &Catalogue::default())
}

/// Each learner's name, settings, and the estimated cost, which reveals the settings of tuning candidates.
fn describe_learners(experiment: &Experiment) -> Vec<String> {
    let shape = Dataset::from_numeric_columns(vec![vec![0.0; 2]; 9], vec![0, 1]).compute_shape().with_row_count(1000);
    let describe_learner = |spec: &super::learner_spec::LearnerSpec| {
        let learner = &spec.configured.learner;
        format!("{} {} {:?} {:?}", spec.name, spec.configured.settings, learner.needs(&shape), learner.abilities())
    };
    experiment.learners.iter().map(describe_learner).collect()
}

/// The dotted path and the value of every key of resolved `settings`, and of its `base`.
fn list_keys(settings: &Json, prefix: &str) -> Vec<(String, Json)> {
    let mut keys = Vec::new();
    for (key, value) in settings.as_object().unwrap().iter().filter(|(key, _)| *key != "type") {
        keys.push((format!("{prefix}{key}"), value.clone()));
        if key == "base" {
            keys.extend(list_keys(value, &format!("{prefix}base.")));
        }
    }
    keys
}

fn with_key(learner: &Json, path: &str, value: Json) -> Json {
    let mut learner = learner.clone();
    *path.split('.').fold(&mut learner, |map, key| &mut map[key]) = value;
    learner
}

#[test]
fn resolved_settings_read_back_as_the_same_learner() {
    let registry = Catalogue::default().registry;
    let mut checked_count = 0;
    for TypeInfo { name, .. } in registry.describe_types() {
        let learner = match name {
            "command" => json!({"type": name, "run": ["true"]}),
            "voting" | "stacking" => json!({"type": name, "of": ["tree", "adaboost"]}),
            "python" => json!({"type": name, "estimator": "model.Model", "interpreter": "absent-python"}),
            _ => json!({"type": name}),
        };
        let mut variants = Vec::new();
        for (path, default) in list_keys(&registry.read_learner(&learner).unwrap().settings, "") {
            variants.push(with_key(&learner, &path, Json::Null));
            for values in [json!([null]), json!([default, null]), json!([null, 2]), json!([true, false])] {
                variants.push(with_key(&learner, "grid", json!({&path: values})));
                let tuned = with_key(&learner, "tune", json!({&path: values}));
                variants.push(with_key(&tuned, "tuning.budget", Json::Null));
                variants.push(with_key(&tuned, "grid", json!({"tuning.budget": [null, 1]})));
                variants.push(json!({"type": "bagging", "base": tuned}));
            }
        }
        for variant in variants {
            for metrics in [json!(["f1"]), json!(["log_loss", "auc"])] {
                let spec = json!({"datasets": ["iris"], "learners": {"a": variant}, "metrics": metrics, "tuning": {"budget": 3}});
                // Not every key takes every value.
                let Ok(experiment) = read_spec(&spec) else { continue };
                let read_back = read_spec(&experiment.settings).unwrap_or_else(|error| panic!("{spec}: {error}"));
                assert_eq!(read_back.settings, experiment.settings, "{spec}");
                assert_eq!(describe_learners(&read_back), describe_learners(&experiment), "{spec}");
                for learner in &experiment.learners {
                    assert_eq!(
                        registry.read_learner(&learner.configured.settings).unwrap().settings,
                        learner.configured.settings
                    );
                }
                checked_count += 1;
            }
        }
    }
    assert!(checked_count > 1000, "{checked_count}");
}

#[test]
fn null_overrides_the_depth_of_a_default_base_and_an_inherited_budget() {
    let resolve = |learner: Json| {
        let spec = json!({"datasets": ["iris"], "learners": {"a": learner}, "tuning": {"budget": 1}});
        read_spec(&spec).unwrap().learners.pop().unwrap().configured
    };
    for name in ["adaboost", "linfa_adaboost"] {
        let get_depth = |learner| resolve(learner).settings["base"]["max_depth"].clone();
        assert_eq!(get_depth(json!({"type": name, "grid": {"base.max_depth": [1, null]}})), Json::Null);
        assert_eq!(get_depth(json!({"type": name, "base": {"max_depth": null}})), Json::Null);
        assert_eq!(get_depth(json!({"type": name, "base": {"type": null, "min_leaf": 2}})), 1);
    }
    let tuned = json!({"type": "tree", "tune": {"max_depth": [1, 2, 3]}});
    assert_eq!(resolve(with_key(&tuned, "tuning.folds", json!(3))).learner.sub_learners().len(), 1);
    assert_eq!(resolve(with_key(&tuned, "tuning.budget", Json::Null)).learner.sub_learners().len(), 3);
}

#[test]
fn an_experiment_is_named_after_its_file_by_default() {
    let text = "datasets: [iris]\nlearners: {baseline: {type: majority}}";
    let experiment = Experiment::parse(text, "demo.yaml".as_ref(), &Catalogue::default()).unwrap();
    assert_eq!(experiment.name, "demo");
    assert_eq!(experiment.learners[0].name, "baseline");
}

#[test]
fn a_key_without_effect_is_rejected_in_a_spec_and_accepted_in_resolved_settings() {
    let svm = json!({"type": "svm", "kernel": "linear", "gamma": 2});
    let spec = json!({"datasets": ["iris"], "learners": {"a": {"type": "bagging", "base": svm}}});
    let error = Experiment::parse(&spec.to_string(), "study.yaml".as_ref(), &Catalogue::default()).err().unwrap();
    assert_eq!(error.message(), "`gamma` has no effect with this `kernel`");
    assert!(read_spec(&spec).is_ok());
}
