//! Step types by name, and the reader of the steps under `preprocess`.

use crate::error::Result;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::step::{FittedStep, Step};
use crate::learn::view::View;
use crate::preprocessing::pipeline::PipelineStep;
use crate::settings::keys::{KeyInfo, Keys};
use crate::settings::kinds::{Kind, List, Name};
use crate::settings::node::Node;
use crate::settings::sklearn_names::suggest_name;
use serde_json::{Value as Json, json};
use std::sync::Arc;

/// The key of a learner that lists its steps.
pub(crate) const PREPROCESS_KEY: &str = "preprocess";

/// The type of the step that text columns get by default.
pub(crate) const TFIDF_TYPE: &str = "tfidf";

/// The maximum number of steps in one list.
const MAX_STEP_COUNT: usize = 32;

/// Reads the keys of a step type.
pub(super) type ReadStep = fn(&mut Keys) -> Box<dyn Step>;

struct StepType {
    name: &'static str,
    description: &'static str,
    read: ReadStep,
}

/// The description of a learner type or a step type.
#[derive(Clone, Debug)]
pub(crate) struct TypeInfo {
    /// The value of `type`.
    pub name: &'static str,
    /// One sentence of help.
    pub description: &'static str,
    /// The keys that it reads.
    pub keys: Vec<KeyInfo>,
}

/// A step with the settings that it was read from.
pub(super) struct ConfiguredStep {
    pub step: PipelineStep,
    /// Its settings with every default filled in.
    pub settings: Json,
}

/// The step types that a spec can name. A reference to it is the [`Kind`] of one step.
#[derive(Default)]
pub(super) struct StepRegistry {
    types: Vec<StepType>,
}

impl StepRegistry {
    /// Adds a type, replacing any with the same name.
    pub(super) fn add_type(&mut self, name: &'static str, description: &'static str, read: ReadStep) {
        self.types.retain(|step_type| step_type.name != name);
        self.types.push(StepType { name, description, read });
    }

    pub(super) fn has_type(&self, name: &str) -> bool {
        self.types.iter().any(|step_type| step_type.name == name)
    }

    pub(super) fn describe_types(&self) -> Vec<TypeInfo> {
        let describe_type =
            |&StepType { name, description, read }| TypeInfo { name, description, keys: Keys::describe_keys(read) };
        self.types.iter().map(describe_type).collect()
    }

    /// Reads the value of `preprocess`: a list of steps, or a single one.
    pub(super) fn read_steps(&self, node: &Node) -> Result<Vec<ConfiguredStep>> {
        let steps = List(self).read(node)?;
        if steps.len() > MAX_STEP_COUNT {
            let message = format!("`preprocess` has {} steps, past the limit of {MAX_STEP_COUNT}", steps.len());
            return Err(node.create_error(message));
        }
        Ok(steps)
    }
}

impl Kind for &StepRegistry {
    type Value = ConfiguredStep;

    fn read(&self, node: &Node) -> Result<ConfiguredStep> {
        let node = node.expand_shorthand("type");
        let names = self.types.iter().map(|step_type| step_type.name);
        let Some(type_node) = node.get("type") else {
            return Err(node.create_error("a step needs a `type`").with_suggestion("", names));
        };
        let name = Name.read(type_node)?;
        let Some(step_type) = self.types.iter().find(|step_type| step_type.name == name) else {
            return Err(suggest_name(type_node.create_error(format!("unknown step type `{name}`")), &name, names));
        };
        let (step, settings) = Keys::read(&node, |keys| {
            keys.read_required("type", Name, "The step's type.");
            (step_type.read)(keys)
        })?;
        let digest = blake3::hash(settings.to_string().as_bytes());
        Ok(ConfiguredStep { step: PipelineStep::from_digest(Arc::from(step), digest), settings })
    }

    fn write(&self, value: &ConfiguredStep) -> Json {
        value.settings.clone()
    }

    fn json_schema(&self) -> Json {
        json!({"$ref": "#/$defs/step"})
    }
}

/// Ends the reader of a step type with the result of the step's constructor. An error is reported through `keys`.
pub(crate) fn box_step(keys: &mut Keys, result: Result<impl Step + 'static>) -> Box<dyn Step> {
    match result {
        Ok(step) => Box::new(step),
        Err(error) => {
            keys.report_error(error);
            Box::new(InvalidStep)
        }
    }
}

/// What a reader returns after it has reported an error.
struct InvalidStep;

impl Step for InvalidStep {
    fn fit(&self, _: &View, _: &FitContext) -> FitResult<FittedStep> {
        unreachable!("`Keys::read` discards the step once an error is reported")
    }
}
