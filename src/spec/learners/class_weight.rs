//! The `class_weight` key.

use crate::error::Result;
use crate::learn::class_weight::{ClassWeight, LabelWeight, WEIGHT_RANGE};
use crate::settings::keys::Keys;
use crate::settings::kinds::Kind;
use crate::settings::node::{Node, Value};
use serde_json::{Value as Json, json};

/// Reads the key; `None` if it is absent.
pub(crate) fn read_class_weight(keys: &mut Keys) -> Option<ClassWeight> {
    keys.read_optional("class_weight", ClassWeightKind, "`balanced`, or a map from label to weight.")
}

struct ClassWeightKind;

impl Kind for ClassWeightKind {
    type Value = ClassWeight;

    fn read(&self, node: &Node) -> Result<ClassWeight> {
        match &node.value {
            Value::Text(text) if text == "balanced" => Ok(ClassWeight::Balanced),
            Value::Map(entries) => {
                let read_entry = |(label, weight): &(Node, Node)| {
                    Ok(LabelWeight {
                        label: label.to_text().unwrap_or_default(),
                        weight: WEIGHT_RANGE.read(weight)?,
                        location: label.location(),
                    })
                };
                entries.iter().map(read_entry).collect::<Result<_>>().map(ClassWeight::Explicit)
            }
            _ => Err(node.create_mismatch_error("`balanced` or a map from label to weight")),
        }
    }

    fn write(&self, value: &ClassWeight) -> Json {
        match value {
            ClassWeight::Balanced => json!("balanced"),
            ClassWeight::Explicit(entries) => {
                entries.iter().map(|entry| (entry.label.clone(), json!(entry.weight))).collect()
            }
        }
    }

    fn json_schema(&self) -> Json {
        let explicit = json!({"type": "object", "additionalProperties": WEIGHT_RANGE.json_schema()});
        json!({"anyOf": [{"const": "balanced"}, explicit]})
    }
}
