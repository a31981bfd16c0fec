//! What differs between two runs on the same folds, other than their scores.

use crate::store::records::learner_entry::LearnerEntry;
use crate::store::records::manifest::Manifest;
use crate::text::truncate;
use indexmap::IndexSet;
use serde::Serialize;
use serde_json::{Value as Json, json};

/// The keys of a spec that are compared by other means, or that only name it.
const IGNORED_SPEC_KEYS: [&str; 6] = ["name", "datasets", "learners", "metrics", "resampling", "baseline"];
const DIGEST_PREFIX_CHARS: usize = 10;

/// One version or setting that two runs do not share.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Difference {
    /// What differs, such as `linfa` or `svm: c`.
    pub subject: String,
    /// Its value in the old run.
    pub old: String,
    /// Its value in the new run.
    pub new: String,
}

/// The differences in the hyperparameters of common learners, in the other settings, and in the builds.
pub(super) fn list_differences(old: &Manifest, new: &Manifest) -> Vec<Difference> {
    // The points of a grid repeat the differences of their learner.
    let mut differences = IndexSet::new();
    for old_learner in &old.learners {
        let Some(new_learner) = new.learners.iter().find(|learner| learner.name == old_learner.name) else { continue };
        let prefix = format!("{}: ", old_learner.get_spec_name());
        add_differences(&prefix, &old_learner.settings, &new_learner.settings, &mut differences);
        let [old_files, new_files] = [old_learner, new_learner].map(describe_files);
        add_differences(&format!("{prefix}file "), &old_files, &new_files, &mut differences);
        if let [Some(old_versions), Some(new_versions)] =
            [old, new].map(|manifest| manifest.versions.get(old_learner.get_spec_name()))
        {
            add_differences(&prefix, &json!(old_versions), &json!(new_versions), &mut differences);
        }
    }
    for old_dataset in &old.datasets {
        let Ok(new_dataset) = new.find_dataset(&old_dataset.name) else { continue };
        let [old_settings, new_settings] = [old_dataset, new_dataset].map(|dataset| {
            json!({"positive": dataset.positive, "weight": dataset.weight.as_ref().map(|weight| &weight.column)})
        });
        add_differences(&format!("{}: ", old_dataset.name), &old_settings, &new_settings, &mut differences);
    }
    add_differences("", &select_study_settings(old), &select_study_settings(new), &mut differences);
    add_differences("", &describe_build(old), &describe_build(new), &mut differences);
    differences.into_iter().collect()
}

fn describe_files(learner: &LearnerEntry) -> Json {
    let files = learner.files.iter();
    files.map(|(name, digest)| (name.as_str(), truncate(&digest.to_string(), DIGEST_PREFIX_CHARS).to_owned())).collect()
}

fn select_study_settings(manifest: &Manifest) -> Json {
    let settings = manifest.spec.as_object().into_iter().flatten();
    let settings = settings.filter(|(key, _)| !IGNORED_SPEC_KEYS.contains(&key.as_str()));
    settings.map(|(key, value)| (key.as_str(), value.clone())).collect()
}

fn describe_build(manifest: &Manifest) -> Json {
    let Manifest { build, cpu, .. } = manifest;
    json!({
        "linfa": build.describe_linfa(),
        "foldwise": build.version,
        "build": truncate(&build.id.to_string(), DIGEST_PREFIX_CHARS),
        "processor": format!("{} ({})", cpu.name, cpu.simd),
    })
}

/// Adds the leaves in which two maps, or two lists of one length, differ. `prefix` starts each subject.
fn add_differences(prefix: &str, old: &Json, new: &Json, differences: &mut IndexSet<Difference>) {
    let entries: Vec<(String, &Json, &Json)> = match (old, new) {
        (Json::Array(old), Json::Array(new)) => {
            old.iter().zip(new).enumerate().map(|(index, (old, new))| (index.to_string(), old, new)).collect()
        }
        // The other keys of two types have nothing in common.
        _ if old["type"] != new["type"] => vec![("type".to_owned(), &old["type"], &new["type"])],
        _ => {
            let keys = [old, new].into_iter().filter_map(Json::as_object).flat_map(|map| map.keys());
            keys.map(|key| (key.clone(), &old[key], &new[key])).collect()
        }
    };
    for (key, old, new) in entries.into_iter().filter(|(_, old, new)| old != new) {
        let subject = format!("{prefix}{key}");
        let is_nested = match (old, new) {
            (Json::Array(old), Json::Array(new)) => old.len() == new.len() && old.iter().all(Json::is_object),
            _ => old.is_object() && new.is_object(),
        };
        if is_nested {
            add_differences(&format!("{subject}."), old, new, differences);
        } else {
            differences.insert(Difference { subject, old: format_setting(old), new: format_setting(new) });
        }
    }
}

fn format_setting(value: &Json) -> String {
    match value {
        Json::Null => "not set".to_owned(),
        Json::String(text) => text.clone(),
        other => other.to_string(),
    }
}
