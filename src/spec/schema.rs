//! The JSON Schema of a spec, derived from the readers that validate it.

use super::datasets::entry::describe_dataset_keys;
use super::experiment::read_top_level_keys;
use super::parameter_grid::ParameterGrid;
use super::postprocessing::{CALIBRATE_KEY, THRESHOLD_KEY, describe_postprocessing_keys};
use super::registry::Registry;
use super::row_names::ROW_NAMES_KEY;
use super::step_registry::{PREPROCESS_KEY, TypeInfo};
use super::tuning_settings::TuningSettings;
use crate::settings::keys::Keys;
use crate::settings::kinds::Kind;
use serde_json::{Value as Json, json};
use std::path::Path;

/// The keys that a learner of any type may have.
const COMMON_LEARNER_KEYS: &[&str] =
    &["type", PREPROCESS_KEY, CALIBRATE_KEY, THRESHOLD_KEY, "grid", ROW_NAMES_KEY, "tune", "tuning"];

/// A JSON Schema for editors, covering the learner types and step types of `registry`.
pub(crate) fn build_spec_schema(registry: &Registry) -> Json {
    let types = registry.describe_types();
    let names: Vec<&str> = types.iter().map(|learner_type| learner_type.name).collect();
    let step_types = registry.describe_step_types();
    let step_names: Vec<&str> = step_types.iter().map(|step_type| step_type.name).collect();
    let step = json!({
        "type": "object",
        "properties": {"type": {"enum": step_names}},
        "required": ["type"],
        "allOf": step_types.iter().map(|step_type| build_type_condition(step_type, &["type"])).collect::<Json>(),
    });
    let step_reference = json!({"$ref": "#/$defs/step"});
    let postprocessing = &Keys::build_schema(&describe_postprocessing_keys())["properties"];
    let learner = json!({
        "type": "object",
        "properties": {
            "type": {"enum": names},
            PREPROCESS_KEY: {
                "description": "The steps that are fitted on the training rows before the learner, in order.",
                "anyOf": [{"type": "array", "items": step_reference}, step_reference],
            },
            CALIBRATE_KEY: postprocessing[CALIBRATE_KEY],
            THRESHOLD_KEY: postprocessing[THRESHOLD_KEY],
            "grid": ParameterGrid::json_schema(),
            ROW_NAMES_KEY: {
                "description": "The names of the rows of `grid`: a list, or a template such as `SVM (C = {c})`.",
                "type": ["string", "array"],
            },
            "tune": {"anyOf": [{"const": "auto"}, ParameterGrid::json_schema()]},
            "tuning": TuningSettings::new(0).json_schema(),
        },
        "allOf": types.iter().map(|learner_type| build_type_condition(learner_type, COMMON_LEARNER_KEYS)).collect::<Json>(),
    });
    let mut schema = Keys::build_schema(&Keys::describe_keys(|keys| read_top_level_keys(keys, "", Path::new(""))));
    schema["$schema"] = json!("https://json-schema.org/draft/2020-12/schema");
    schema["title"] = json!("foldwise experiment");
    schema["patternProperties"] = json!({"^x-": {"description": "Ignored, so it can hold YAML anchors."}});
    schema["$defs"] = json!({
        "dataset": {"anyOf": [{"type": "string"}, Keys::build_schema(&describe_dataset_keys())]},
        "learner": {"anyOf": [{"enum": names}, learner]},
        "step": {"anyOf": [{"enum": step_names}, step]},
    });
    schema
}

/// The `if`/`then` schema that applies the keys of `info`, and allows `common_keys`, in a map with that `type`.
fn build_type_condition(info: &TypeInfo, common_keys: &[&str]) -> Json {
    let mut schema = Keys::build_schema(&info.keys);
    // A required key may be given under `grid` or `tune`.
    schema["required"] = json!([]);
    schema["description"] = json!(info.description);
    for common_key in common_keys {
        schema["properties"][common_key] = json!(true);
    }
    json!({"if": {"properties": {"type": {"const": info.name}}, "required": ["type"]}, "then": schema})
}
