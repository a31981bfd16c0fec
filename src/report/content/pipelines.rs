//! The table of selected features, and the sentences of the methods paragraph about preprocessing.

use super::context::{ReportContext, add_problem_marks, collect_distinct, group_by_key};
use crate::evaluation::feature_selection::count_selections;
use crate::report::table::cell::Cell;
use crate::report::table::model::Table;
use crate::spec::parameter_grid::format_value;
use crate::spec::step_registry::{PREPROCESS_KEY, TFIDF_TYPE};
use crate::text::join_with_and;
use serde_json::Value as Json;

/// The number of features that the table lists for each learner.
const MAX_LISTED_FEATURES: usize = 20;

/// The word for a hyperparameter that a search selects, and that the resolved settings therefore omit.
const TUNED: &str = "tuned";

/// `settings`, and the settings of every learner that is nested in it or that its search can select.
fn list_learner_settings(settings: &Json) -> Vec<&Json> {
    let children: Vec<&Json> = match settings {
        // `params` belongs to an external program.
        Json::Object(map) => {
            map.iter().filter(|(key, _)| !key.split('.').any(|part| part == "params")).map(|(_, child)| child).collect()
        }
        Json::Array(items) => items.iter().collect(),
        _ => return Vec::new(),
    };
    [settings].into_iter().chain(children.into_iter().flat_map(list_learner_settings)).collect()
}

/// Whether `settings` has a learner whose code foldwise does not control.
fn has_external_learner(settings: &Json) -> bool {
    list_learner_settings(settings).iter().any(|nested| nested["type"] == "command" || nested["type"] == "python")
}

fn get_step_name(step: &Json) -> String {
    let name = match step["type"].as_str().unwrap_or_default() {
        TFIDF_TYPE => "TF-IDF",
        "impute" => "imputation of missing values",
        "select_features" => "univariate feature selection",
        "pca" => "principal component analysis",
        "target_encode" => "cross-fitted target encoding",
        "oversample" => "random oversampling",
        "undersample" => "random undersampling",
        "smote" => "SMOTE",
        other => return format!("the step {other}"),
    };
    name.to_owned()
}

/// The steps of `pipelines`, which have the same types, with the values that each key takes in them.
fn describe_steps(pipelines: &[&[Json]]) -> String {
    let describe_step = |(index, step): (usize, &Json)| {
        let keys = step.as_object().into_iter().flatten().map(|(key, _)| key).filter(|key| *key != "type");
        let describe_key = |key: &String| {
            let values = collect_distinct(pipelines.iter().map(|steps| format_value(&steps[index][key])));
            format!("{key} = {}", values.join(" or "))
        };
        match keys.map(describe_key).collect::<Vec<_>>().join(", ") {
            values if values.is_empty() => get_step_name(step),
            values => format!("{} ({values})", get_step_name(step)),
        }
    };
    pipelines[0].iter().enumerate().map(describe_step).collect::<Vec<_>>().join(", then ")
}

/// `steps`, with [`TUNED`] as the value of each key that is in `tuned_paths`.
fn mark_tuned_keys(steps: &[Json], tuned_paths: &[&str]) -> Vec<Json> {
    let mut steps = steps.to_vec();
    for (index, step) in steps.iter_mut().enumerate().filter(|(_, step)| step.is_object()) {
        for path in tuned_paths {
            let parts: Vec<&str> = path.split('.').collect();
            if let [.., PREPROCESS_KEY, name, key] = parts[..]
                && (step["type"] == name || index.to_string() == name)
                && step.get(key).is_none()
            {
                step[key] = TUNED.into();
            }
        }
    }
    steps
}

/// The resolved lists of steps in `settings`, and the values of each search over whole lists.
fn list_pipelines(settings: &Json) -> (Vec<Vec<Json>>, Vec<String>) {
    let nested_settings = list_learner_settings(settings);
    let searches: Vec<_> = nested_settings.iter().filter_map(|nested| nested["tune"].as_object()).flatten().collect();
    let tuned_paths: Vec<&str> = searches.iter().map(|(path, _)| path.as_str()).collect();
    let learners = nested_settings.iter().filter(|nested| nested["type"].is_string());
    let step_lists =
        learners.filter_map(|learner| learner[PREPROCESS_KEY].as_array()).filter(|steps| !steps.is_empty());
    let is_whole_list = |path: &str| path.rsplit('.').next() == Some(PREPROCESS_KEY) && !path.contains("params.");
    let alternatives = searches.iter().filter(|(path, _)| is_whole_list(path)).map(|(_, values)| format_value(values));
    (step_lists.map(|steps| mark_tuned_keys(steps, &tuned_paths)).collect(), alternatives.collect())
}

impl ReportContext<'_> {
    pub(super) fn build_selection_table(&self, dataset_index: usize) -> Table {
        let dataset = &self.summary.datasets[dataset_index];
        let header = ["learner", "selected at least once", "in every fold", "most often (folds)"];
        let mut table = Table::new(format!("Selected features on {}", dataset.name), header);
        for (name, result) in self.summary.learners.iter().zip(&dataset.results) {
            let counts = count_selections(&result.feature_selections);
            if counts.is_empty() {
                continue;
            }
            let stable_count = counts.iter().filter(|count| count.split_count == dataset.splits.len()).count();
            let listed =
                counts.iter().take(MAX_LISTED_FEATURES).map(|count| format!("{} ({})", count.name, count.split_count));
            table.add_row([
                add_problem_marks(name.into(), result),
                Cell::from_count(counts.len()),
                Cell::from_count(stable_count),
                listed.collect::<Vec<_>>().join(", ").into(),
            ]);
        }
        table.add_note(format!(
            "At most {MAX_LISTED_FEATURES} are listed; selected_features.csv has those of each fold."
        ));
        table
    }

    /// What was fitted before each learner, and on which rows.
    pub(super) fn describe_preprocessing(&self) -> Vec<String> {
        let learners = self.manifest.learners.iter();
        let settings_by_name =
            group_by_key(learners.map(|learner| {
                (learner.grid.as_ref().map_or(&learner.name, |point| &point.learner), &learner.settings)
            }));
        let mut descriptions = Vec::new();
        let mut external_names = Vec::new();
        for (name, all_settings) in &settings_by_name {
            let (pipelines, alternatives): (Vec<_>, Vec<_>) = all_settings.iter().copied().map(list_pipelines).unzip();
            let list_types = |steps: &[Json]| steps.iter().map(|step| step["type"].clone()).collect::<Vec<_>>();
            let pipelines_by_types =
                group_by_key(pipelines.iter().flatten().map(|steps| (list_types(steps), &steps[..])));
            let mut phrases: Vec<String> =
                pipelines_by_types.iter().map(|(_, pipelines)| describe_steps(pipelines)).collect();
            let alternatives = collect_distinct(alternatives.iter().flatten());
            phrases.extend(alternatives.iter().map(|values| format!("steps that tuning selected from {values}")));
            if !phrases.is_empty() {
                descriptions.push((phrases.join("; or "), name));
            }
            if all_settings.iter().any(|settings| has_external_learner(settings)) {
                external_names.push(name);
            }
        }
        let mut sentences = Vec::new();
        let has_steps = !descriptions.is_empty();
        for (description, names) in group_by_key(descriptions) {
            sentences.push(format!("Preprocessing for {} was {description}.", join_with_and(names)));
        }
        if has_steps {
            sentences.push(
                "Each step was fitted on the training rows of each split only, and no test row was resampled."
                    .to_owned(),
            );
        }
        if external_names.is_empty() {
            sentences.push(
                "Any imputation, scaling and encoding was fitted on the training rows of each split only.".to_owned(),
            );
        } else {
            sentences.push(format!(
                "Any imputation, scaling and encoding by foldwise was fitted on the training rows of each split only. \
                 The external code of {} received no test labels; its own processing is not described here.",
                join_with_and(external_names)
            ));
        }
        sentences
    }
}
