//! Converts the manifest of an earlier format to the current one.

use super::dataset_entry::DatasetEntry;
use serde_json::Value as Json;

/// Adds to the `spec` of a format 1 manifest the keys whose defaults changed in format 2, with their old values.
pub(super) fn migrate_spec_from_format_1(spec: &mut Json, entries: &[DatasetEntry]) {
    let datasets = spec.get_mut("datasets").and_then(|datasets| datasets.as_array_mut());
    for settings in datasets.into_iter().flatten().filter_map(|settings| settings.as_object_mut()) {
        if settings.get("generate").is_some_and(|generator| !generator.is_null()) {
            continue;
        }
        settings.insert("duplicates".to_owned(), "independent".into());
        settings.insert("detect_roles".to_owned(), false.into());
        let entry = entries.iter().find(|entry| settings.get("name").is_some_and(|name| *name == entry.name));
        if let Some(positive) = entry.and_then(|entry| entry.positive.as_deref()) {
            settings.insert("positive".to_owned(), positive.into());
        }
    }
}
