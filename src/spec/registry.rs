//! Learner types by name, and the reader of a learner's settings.

use super::conditional_key::{ConditionalKey, KeyUsage};
use super::postprocessing::{CALIBRATE_KEY, PostprocessingSettings, THRESHOLD_KEY};
use super::search_spaces::CreateSearchSpace;
use super::step_registry::{PREPROCESS_KEY, ReadStep, StepRegistry, TypeInfo};
use super::tuning_settings::TuningSettings;
use crate::error::Result;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::learner::{Learner, Model};
use crate::learn::view::View;
use crate::preprocessing::default_tfidf::add_default_tfidf;
use crate::preprocessing::pipeline::Pipeline;
use crate::settings::keys::Keys;
use crate::settings::kinds::{Kind, Name};
use crate::settings::node::Node;
use crate::settings::sklearn_names::suggest_name;
use serde_json::{Value as Json, json};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The maximum depth of learners inside learners.
const MAX_NESTING_DEPTH: usize = 8;

/// Reads the keys of a learner type. The [`LearnerReader`] reads its sub-learners.
type ReadLearner = fn(&mut Keys, &LearnerReader) -> Box<dyn Learner>;

/// Reads a learner from its other settings and the value of its `tune` key.
type ReadTunedLearner = fn(&LearnerReader, Node, &Node) -> Result<ConfiguredLearner>;

struct LearnerType {
    name: &'static str,
    description: &'static str,
    read: ReadLearner,
    /// What `tune: auto` searches.
    search_space: Option<CreateSearchSpace>,
}

impl LearnerType {
    fn describe_type(&self, reader: &LearnerReader) -> TypeInfo {
        let Self { name, description, read, .. } = *self;
        TypeInfo { name, description, keys: Keys::describe_keys(|keys| read(keys, reader)) }
    }
}

/// The learner types and step types that a spec can name. The default has the built-in ones.
pub struct Registry {
    types: Vec<LearnerType>,
    steps: StepRegistry,
    /// Registered like the readers of `types`, because it too calls the [`LearnerReader`] recursively.
    read_tuned: ReadTunedLearner,
}

impl Registry {
    /// A registry without learner types.
    pub(super) fn new(read_tuned: ReadTunedLearner) -> Self {
        Self { types: Vec::new(), steps: StepRegistry::default(), read_tuned }
    }

    /// Adds a learner type, replacing any with the same name.
    #[must_use]
    pub fn with(mut self, name: &'static str, description: &'static str, read: ReadLearner) -> Self {
        self.types.retain(|learner_type| learner_type.name != name);
        self.types.push(LearnerType { name, description, read, search_space: None });
        self
    }

    /// Sets the search spaces of the types that have been added. A type that replaces one of them has none.
    #[must_use]
    pub(super) fn with_search_spaces(mut self, spaces: &[(&str, CreateSearchSpace)]) -> Self {
        for learner_type in &mut self.types {
            learner_type.search_space =
                spaces.iter().find(|(name, _)| *name == learner_type.name).map(|&(_, space)| space);
        }
        self
    }

    /// What `tune: auto` searches for a learner with these resolved `settings`, if its type has a search space.
    pub(crate) fn create_search_space(&self, settings: &Json) -> Option<Json> {
        let learner_type = self.types.iter().find(|learner_type| settings["type"] == learner_type.name)?;
        Some(learner_type.search_space?(settings))
    }

    /// Adds a type of step for `preprocess`, replacing any with the same name.
    #[must_use]
    pub fn with_step(mut self, name: &'static str, description: &'static str, read: ReadStep) -> Self {
        self.steps.add_type(name, description, read);
        self
    }

    /// A reader for the learners of a spec in `directory`.
    pub(crate) fn create_reader<'a>(&'a self, directory: &'a Path) -> LearnerReader<'a> {
        LearnerReader {
            registry: self,
            directory,
            depth: 0,
            default_settings: None,
            tuning: TuningSettings::new(0),
            needs_probabilities: false,
            combination_count: 1,
            conditional_keys: Arc::default(),
        }
    }

    /// Reads a learner from JSON settings, which have the same keys as in a spec.
    ///
    /// ```
    /// use foldwise::learn::Registry;
    /// use serde_json::json;
    ///
    /// assert!(Registry::default().read_learner(&json!({"type": "majority"})).is_ok());
    /// assert!(Registry::default().read_learner(&json!({"type": "oracle"})).is_err());
    /// ```
    pub fn read_learner(&self, settings: &Json) -> Result<ConfiguredLearner> {
        self.create_reader(Path::new("")).read_settings(settings)
    }

    /// The name, description and keys of each type.
    pub(crate) fn describe_types(&self) -> Vec<TypeInfo> {
        let reader = self.create_reader(Path::new(""));
        self.types.iter().map(|learner_type| learner_type.describe_type(&reader)).collect()
    }

    /// The name, description and keys of each step type.
    pub(crate) fn describe_step_types(&self) -> Vec<TypeInfo> {
        self.steps.describe_types()
    }

    /// Precedes `configured` by the steps in `node`, which is the value of its key `preprocess`.
    fn add_steps(&self, configured: ConfiguredLearner, node: &Node) -> Result<ConfiguredLearner> {
        let ConfiguredLearner { mut learner, mut settings, raw_learner } = configured;
        let (steps, step_settings): (Vec<_>, Vec<_>) =
            self.steps.read_steps(node)?.into_iter().map(|configured| (configured.step, configured.settings)).unzip();
        settings[PREPROCESS_KEY] = step_settings.into();
        if !steps.is_empty() {
            learner = add_default_tfidf(Arc::new(Pipeline::from_shared_learner(steps, learner)));
        }
        Ok(ConfiguredLearner { learner, settings, raw_learner })
    }

    fn find_type(&self, settings: &Node) -> Result<&LearnerType> {
        let names = self.types.iter().map(|learner_type| learner_type.name);
        let Some(type_node) = settings.get("type") else {
            return Err(settings.create_error("a learner needs a `type`").with_suggestion("", names));
        };
        let name = Name.read(type_node)?;
        let found = self.types.iter().find(|learner_type| learner_type.name == name);
        if found.is_none() && cfg!(not(feature = "linfa")) && name.starts_with("linfa_") {
            let message = format!("learner type `{name}` requires the Cargo feature `linfa`, which this build lacks");
            return Err(type_node.create_error(message).with_help("rebuild foldwise with `--features linfa`"));
        }
        if found.is_none() && self.steps.has_type(&name) {
            let error = type_node.create_error(format!("`{name}` is a preprocessing step, not a learner type"));
            return Err(
                error.with_help(format!("list it under a learner, as in `{{type: svm, preprocess: [{name}]}}`"))
            );
        }
        found
            .ok_or_else(|| suggest_name(type_node.create_error(format!("unknown learner type `{name}`")), &name, names))
    }
}

/// Ends the reader of a learner type with the result of the learner's constructor. An error is reported through `keys`.
pub(crate) fn box_learner(keys: &mut Keys, result: Result<impl Learner + 'static>) -> Box<dyn Learner> {
    match result {
        Ok(learner) => Box::new(learner),
        Err(error) => {
            keys.report_error(error);
            Box::new(InvalidLearner)
        }
    }
}

/// What a reader returns after it has reported an error.
struct InvalidLearner;

impl Learner for InvalidLearner {
    fn fit(&self, _: &View, _: &FitContext) -> FitResult<Box<dyn Model>> {
        unreachable!("`Keys::read` discards the learner once an error is reported")
    }
}

/// A learner with the settings that it was read from.
#[derive(Clone)]
pub struct ConfiguredLearner {
    /// The learner.
    pub learner: Arc<dyn Learner>,
    /// Its settings with every default filled in; reading them gives the same learner.
    pub settings: Json,
    /// The learner without its `calibrate` and `threshold`, if it has either.
    pub(crate) raw_learner: Option<Arc<dyn Learner>>,
}

/// The [`Kind`] of a key whose value is a learner.
#[derive(Clone)]
pub struct LearnerReader<'a> {
    registry: &'a Registry,
    directory: &'a Path,
    depth: usize,
    /// The defaults for a learner that has no `type`.
    default_settings: Option<Json>,
    tuning: TuningSettings,
    /// Whether a metric or a soft vote reads this learner's scores as probabilities.
    needs_probabilities: bool,
    /// The product of the sizes of the enclosing grids and searches.
    combination_count: usize,
    /// The keys declared so far. Clones share them, so a sub-learner's keys reach the enclosing spec entry.
    conditional_keys: Arc<Mutex<Vec<ConditionalKey>>>,
}

impl LearnerReader<'_> {
    /// The spec's directory, to which paths in settings are relative.
    pub fn directory(&self) -> &Path {
        self.directory
    }

    /// The same reader, with the spec's `tuning` for the learners that have none of their own.
    #[must_use]
    pub(crate) fn with_tuning(self, tuning: TuningSettings) -> Self {
        Self { tuning, ..self }
    }

    pub(super) fn registry(&self) -> &Registry {
        self.registry
    }

    pub(crate) fn tuning(&self) -> &TuningSettings {
        &self.tuning
    }

    /// The same reader, for learners whose scores are, or are not, read as probabilities.
    #[must_use]
    pub(crate) fn with_needs_probabilities(&self, needs_probabilities: bool) -> Self {
        Self { needs_probabilities, ..self.clone() }
    }

    pub(crate) fn needs_probabilities(&self) -> bool {
        self.needs_probabilities
    }

    /// The same reader, for the learners of a grid with `point_count` points.
    pub(super) fn multiply_combinations(&self, point_count: usize) -> Self {
        Self { combination_count: self.combination_count.saturating_mul(point_count), ..self.clone() }
    }

    pub(super) fn combination_count(&self) -> usize {
        self.combination_count
    }

    /// Declares how the learner that is being read from `keys` uses a key. Does nothing if the key is absent.
    pub(crate) fn declare_conditional_key(&self, keys: &Keys, usage: KeyUsage) {
        self.lock_conditional_keys().extend(ConditionalKey::new(keys, usage));
    }

    /// The same reader, with an empty list of conditional keys that this one does not share.
    pub(super) fn with_separate_conditional_keys(&self) -> Self {
        Self { conditional_keys: Arc::default(), ..self.clone() }
    }

    pub(super) fn lock_conditional_keys(&self) -> MutexGuard<'_, Vec<ConditionalKey>> {
        self.conditional_keys.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reads a learner from JSON settings.
    pub fn read_settings(&self, settings: &Json) -> Result<ConfiguredLearner> {
        self.read(&Node::from_json(settings))
    }

    /// Reads the key `base`. If it is absent or has no `type`, the settings in `default` fill it in.
    pub fn read_base(&self, keys: &mut Keys, default: Json, description: &'static str) -> ConfiguredLearner {
        let fallback = self.registry.read_learner(&default).expect("a default base is a valid learner");
        keys.value("base", Self { default_settings: Some(default), ..self.clone() }, fallback, description)
    }

    /// `node` as a map, with `default_settings` applied if it has no `type`. A string is the type.
    fn apply_defaults(&self, node: &Node) -> Node {
        let mut map = node.expand_shorthand("type");
        if let (None, Some(Json::Object(default))) = (map.get("type"), &self.default_settings) {
            // An explicit `null` overrides the default base, as in `max_depth: null` for no limit.
            for (key, value) in default.iter().filter(|(key, _)| *key == "type" || !node.contains_key(key)) {
                map.set_key(key, node, Node::from_json(value));
            }
        }
        map
    }
}

impl Kind for LearnerReader<'_> {
    type Value = ConfiguredLearner;

    fn read(&self, node: &Node) -> Result<ConfiguredLearner> {
        if self.depth >= MAX_NESTING_DEPTH {
            return Err(node.create_error(format!("learners are nested deeper than the limit of {MAX_NESTING_DEPTH}")));
        }
        let mut node = self.apply_defaults(node);
        if let Some(grid) = node.get("grid") {
            let error =
                grid.create_error("`grid` makes rows of the tables, so it cannot be nested inside another learner");
            return Err(error.with_help("move it to the outer learner and use a dotted key, as in `base.max_depth`"));
        }
        node.remove_key("grid");
        if let Some(search_space) = node.remove_key("tune") {
            return (self.registry.read_tuned)(self, node, &search_space);
        }
        let steps = node.remove_key(PREPROCESS_KEY);
        let learner_type = self.registry.find_type(&node)?;
        let is_declared = |name: &str| {
            let reader = self.registry.create_reader(self.directory);
            learner_type.describe_type(&reader).keys.iter().any(|key| key.name == name)
        };
        let postprocessing = PostprocessingSettings::extract(&mut node, is_declared)?;
        let sub_learner_reader = Self {
            depth: self.depth + 1,
            default_settings: None,
            needs_probabilities: postprocessing.needs_probabilities(self.needs_probabilities),
            ..self.clone()
        };
        let (learner, settings) = Keys::read(&node, |keys| {
            keys.read_required("type", Name, "The learner's type.");
            keys.add_known_keys(&["grid", "tune", PREPROCESS_KEY, CALIBRATE_KEY, THRESHOLD_KEY]);
            (learner_type.read)(keys, &sub_learner_reader)
        })?;
        let mut configured =
            ConfiguredLearner { learner: add_default_tfidf(learner.into()), settings, raw_learner: None };
        if let Some(steps) = steps {
            configured = self.registry.add_steps(configured, &steps)?;
        }
        if postprocessing.is_enabled() {
            let learner =
                postprocessing.wrap_learner(configured.learner.clone(), &mut configured.settings, self.depth > 0)?;
            configured.raw_learner = Some(std::mem::replace(&mut configured.learner, learner));
        }
        Ok(configured)
    }

    fn write(&self, value: &ConfiguredLearner) -> Json {
        value.settings.clone()
    }

    fn json_schema(&self) -> Json {
        json!({"$ref": "#/$defs/learner"})
    }
}
