//! The `tune` key, which wraps a learner in a hyperparameter search.

use super::auto_tuning::expand_auto;
use crate::classifiers::ensemble::stacking::tuned_ensemble::TunedEnsemble;
use crate::error::Result;
use crate::learn::learner::Learner;
use crate::metrics::metric::Requirement;
use crate::model_selection::hyperparameter_search::{Candidate, Hyperparameter, HyperparameterSearch, SearchParams};
use crate::random::Stream;
use crate::settings::kinds::Kind;
use crate::settings::node::Node;
use crate::spec::parameter_grid::{GridPoint, GridValue, ParameterGrid, format_value};
use crate::spec::postprocessing::CALIBRATE_KEY;
use crate::spec::registry::{ConfiguredLearner, LearnerReader};
use serde_json::Value as Json;
use std::sync::Arc;

/// Reads a learner with the settings `fixed`, and with `search_space` under its key `tune`.
pub(crate) fn read_tuned_learner(
    reader: &LearnerReader,
    mut fixed: Node,
    search_space: &Node,
) -> Result<ConfiguredLearner> {
    let mut tuning = match fixed.remove_key("tuning") {
        Some(node) => reader.tuning().read(&node)?,
        None => reader.tuning().clone(),
    };
    let needs_probabilities = reader.needs_probabilities() || tuning.needs_probabilities();
    let reader = &reader.with_needs_probabilities(needs_probabilities);
    let search_space = &match search_space.to_text().as_deref() {
        Some("auto") => expand_auto(reader, &fixed, search_space, &mut tuning)?,
        Some(_) => return Err(search_space.create_mismatch_error("`auto`, or a map from a key to its values")),
        None => search_space.clone(),
    };
    let grid = ParameterGrid::read(reader, fixed, search_space)?;
    let mut points = match tuning.budget {
        Some(budget) => grid.sample_points(reader, budget, Stream::new(tuning.seed as u64).step("candidates", 0))?,
        None => grid.expand_all(reader)?,
    };
    if let Some(values) = &tuning.first_candidate {
        let first = grid.read_listed_point(reader, values)?;
        points.retain(|point| point.configured.settings != first.configured.settings);
        points.insert(0, first);
        points.truncate(tuning.budget.unwrap_or(usize::MAX));
    }
    if tuning.report_edges == Some(false) {
        for value in points.iter_mut().flat_map(|point| &mut point.values) {
            value.is_on_edge = false;
        }
    }
    // Calibration and thresholds are monotone, so a ranking metric scores candidates without their inner folds.
    let ignores_postprocessing =
        tuning.metrics[0].get_requirement() == Requirement::Ranking && !search_space.contains_key(CALIBRATE_KEY);
    let candidates = points.iter().map(|point| create_candidate(point, ignores_postprocessing)).collect();
    let method = tuning.method.unwrap_or_default();
    let params = SearchParams { candidates, folds: tuning.folds, metrics: tuning.metrics, method };
    let search = HyperparameterSearch::new(params).map_err(|error| error.or_at(&search_space.location()))?;
    tuning.metrics = search.metrics().to_vec();
    let learner: Arc<dyn Learner> = match tuning.ensemble {
        Some(size @ 2..) => {
            Arc::new(TunedEnsemble::new(search, size).map_err(|error| error.or_at(&search_space.location()))?)
        }
        _ => Arc::new(search),
    };

    let mut settings = grid.resolve_settings("tune", &points);
    // The resolved settings keep only what all candidates have in common. If that omits a `probability` that the
    // enclosing spec switched on, they must say so themselves, since a worker process reads them without the spec.
    if needs_probabilities && !tuning.needs_probabilities() {
        tuning.probability = points.iter().any(|point| omits_probability(&settings, &point.configured.settings));
    }
    settings["tuning"] = tuning.write(&tuning);
    Ok(ConfiguredLearner { learner, settings, raw_learner: None })
}

fn create_candidate(point: &GridPoint, ignores_postprocessing: bool) -> Candidate {
    let create_hyperparameter = |&GridValue { ref key, ref value, is_on_edge }| Hyperparameter {
        key: key.clone(),
        value: format_value(value),
        is_on_edge,
    };
    let hyperparameters = point.values.iter().map(create_hyperparameter).collect();
    let learner = point.configured.learner.clone();
    let proxy = point.configured.raw_learner.clone().filter(|_| ignores_postprocessing);
    Candidate { learner, hyperparameters, proxy }
}

/// Whether `candidate` has `probability: true` at a path where `common` does not.
fn omits_probability(common: &Json, candidate: &Json) -> bool {
    match candidate {
        Json::Object(map) => map.iter().any(|(key, value)| {
            (key == "probability" && *value == true && common[key] != true) || omits_probability(&common[key], value)
        }),
        Json::Array(items) => items.iter().enumerate().any(|(index, item)| omits_probability(&common[index], item)),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metrics::predictions::ScoreKind;
    use crate::spec::registry::Registry;
    use serde_json::json;

    #[test]
    fn resolved_settings_keep_the_probability_default_of_tuned_learners() {
        let registry = Registry::default();
        let reader = registry.create_reader("".as_ref()).with_needs_probabilities(true);
        for (search_space, is_recorded) in [
            (json!({"base": ["adaboost", "tree"]}), true),
            (json!({"base": ["tree", "majority"]}), false),
            (json!({"base.type": ["adaboost"], "members": [2, 3]}), false),
        ] {
            let settings = json!({"type": "bagging", "tune": search_space, "tuning": {"metric": "accuracy"}});
            let resolved = reader.read(&Node::from_json(&settings)).unwrap().settings;
            assert_eq!(resolved["tuning"].get("probability").is_some(), is_recorded, "{resolved}");
            let reread = registry.read_learner(&resolved).unwrap();
            assert_eq!(reread.learner.abilities().scores, ScoreKind::Probability, "{resolved}");
            assert_eq!(reread.settings, resolved);
        }
    }
}
