//! The top level of a spec.

use super::datasets::dataset_spec::DatasetSpec;
use super::datasets::entry::read_datasets;
use super::learner_spec::{LearnerList, LearnerSpec};
use super::limits::{Limits, LimitsKind};
use super::metric_kind::MetricKind;
use super::registry::Registry;
use super::resampling::{ResamplingKind, ResamplingSpec};
use super::tuning_settings::TuningSettings;
use crate::error::{Error, ErrorKind, Result};
use crate::io::text_decoder::{decode_text, read_text};
use crate::metrics::metric::Metric;
use crate::settings::keys::Keys;
use crate::settings::kinds::{Choice, Count, Flag, Kind, List, Name, Number, Raw};
use crate::settings::node::{Node, Value};
use crate::sources::openml::client::OpenMlClient;
use serde_json::{Value as Json, json};
use std::path::{Path, PathBuf};

/// The key that lists the selected learners in the resolved settings of a subset, since it may have part of a grid.
pub(crate) const SUBSET_KEY: &str = "subset";
/// The name of a study whose spec has neither a `name` nor a file name.
const DEFAULT_NAME: &str = "study";

/// The learner types and data sources that a spec can refer to.
pub(crate) struct Catalogue {
    /// The learner types.
    pub registry: Registry,
    /// The OpenML server and its cache.
    pub openml: OpenMlClient,
}

impl Default for Catalogue {
    fn default() -> Self {
        Self { registry: Registry::default(), openml: OpenMlClient::new(None, false) }
    }
}

/// A validated spec. Its data is not loaded yet.
#[derive(Clone)]
pub(crate) struct Experiment {
    /// The study's name.
    pub name: String,
    /// The directory to which the spec's paths are relative.
    pub directory: PathBuf,
    /// The seed from which every random stream is derived.
    pub seed: u64,
    /// The data sets.
    pub datasets: Vec<DatasetSpec>,
    /// How data sets without a `resampling` of their own are split.
    pub resampling: ResamplingSpec,
    /// The learners, one for each point of a grid.
    pub learners: Vec<LearnerSpec>,
    /// The metrics.
    pub metrics: Vec<Metric>,
    /// Whether F1, precision and recall are always pooled over a repeat's folds.
    pub pooled: bool,
    /// The index in `learners` of the learner that the others are tested against.
    pub baseline: usize,
    /// Whether the training rows are scored too.
    pub training_scores: bool,
    /// Whether permutation importance is measured on the test rows of each split.
    pub importance: bool,
    /// The ascending fractions, below 1, of the training rows for a learning curve.
    pub learning_curve: Vec<f64>,
    /// The extra fits on each split of a learner that is not deterministic; `None` selects the default.
    pub reruns: Option<usize>,
    /// The time and memory limits.
    pub limits: Limits,
    /// The spec with every default filled in; reading it gives the same experiment.
    pub settings: Json,
}

/// The keys that are processed after the others, because they depend on them or access files.
pub(super) struct DeferredKeys {
    datasets: Option<Node>,
    learners: Option<Node>,
    baseline: Option<String>,
    tuning: TuningSettings,
}

/// Reads the plain keys into an experiment without data sets and learners.
pub(super) fn read_top_level_keys(keys: &mut Keys, default_name: &str, directory: &Path) -> (Experiment, DeferredKeys) {
    let name = keys.read_optional("name", Name, "Names the directory results/<name>; by default the file's stem.");
    if name.as_ref().is_some_and(|name| matches!(name.trim(), "" | "." | "..") || name.contains(['/', '\\', '\0'])) {
        keys.reject_key(
            "name",
            "the name cannot name a directory inside results/",
            "leave out slashes; --out chooses another directory",
        );
    }
    let seed = keys.value("seed", Count(0, usize::MAX), 0, "The seed of every split and learner.");
    let dataset_list = json!({"type": "array", "minItems": 1, "items": {"$ref": "#/$defs/dataset"}});
    let datasets = keys.read_required("datasets", Raw(dataset_list), "A list of built-in names, paths or maps.");
    let resampling =
        keys.value("resampling", ResamplingKind(directory), ResamplingSpec::default(), "How the rows are split.");
    let learner_map =
        json!({"type": "object", "minProperties": 1, "additionalProperties": {"$ref": "#/$defs/learner"}});
    let learners =
        keys.read_required("learners", Raw(learner_map), "A map from names to settings, such as `cart: {type: tree}`.");
    let metrics =
        keys.value("metrics", List(MetricKind), vec![Metric::F1, Metric::Auc, Metric::Accuracy], "What is scored.");
    if metrics.is_empty() || (1..metrics.len()).any(|index| metrics[..index].contains(&metrics[index])) {
        keys.reject_key(
            "metrics",
            "`metrics` must name at least one metric, and each once",
            "write a list such as [f1, auc]",
        );
    }
    let default_tuning = TuningSettings::new(seed).with_default_metrics(&metrics);
    let tuning = keys.value("tuning", default_tuning.clone(), default_tuning, "The inner cross-validation of `tune`.");
    let aggregates = Choice(&[("mean", false), ("pooled", true)]);
    let pooled =
        keys.value("aggregate", aggregates, false, "Average F1, precision and recall over folds, or pool the folds.");
    let baseline =
        keys.read_optional("baseline", Name, "The learner that the others are tested against; by default the first.");
    let description = "The largest difference in a metric that is practically equivalent to none; adds Bayesian tests.";
    // Only the evaluation uses it, from the manifest's copy of the spec.
    keys.read_optional("rope", Number::Positive, description);
    let training_scores = keys.value("training_scores", Flag, false, "Score the training rows too.");
    let description = "Measure each feature's permutation importance on the test rows, by the first metric.";
    let importance = keys.value("importance", Flag, false, description);
    let mut learning_curve = keys.value(
        "learning_curve",
        List(Number::Fraction),
        Vec::new(),
        "Fractions of the training rows to fit on as well.",
    );
    learning_curve.sort_by(f64::total_cmp);
    learning_curve.dedup();
    learning_curve.retain(|&fraction| fraction < 1.0);
    let description = "Extra fits on each split of a learner that is not deterministic, which measure its rerun \
                       variation for `compare` and `verify`.";
    let reruns = keys.read_optional("reruns", Count(0, 100), description);
    let limits = keys.value("limits", LimitsKind, Limits::default(), "Time for one fit, and memory for the whole run.");
    let experiment = Experiment {
        name: name.unwrap_or_else(|| default_name.to_owned()),
        directory: directory.to_owned(),
        seed: seed as u64,
        datasets: Vec::new(),
        resampling,
        learners: Vec::new(),
        metrics,
        pooled,
        baseline: 0,
        training_scores,
        importance,
        learning_curve,
        reruns,
        limits,
        settings: Json::Null,
    };
    (experiment, DeferredKeys { datasets, learners, baseline, tuning })
}

/// What to do with a key that has no effect, such as `gamma` with a linear kernel.
enum IgnoredKeys {
    Accept,
    Reject,
}

impl Experiment {
    /// Reads and validates the spec at `path`.
    pub(crate) fn read(path: &Path, catalogue: &Catalogue) -> Result<Self> {
        Self::read_with_seed(path, None, catalogue)
    }

    /// Like [`Experiment::read`]. `seed`, if given, replaces the spec's.
    pub(crate) fn read_with_seed(path: &Path, seed: Option<u64>, catalogue: &Catalogue) -> Result<Self> {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let default_name = if stem.trim_matches('.').is_empty() { DEFAULT_NAME } else { &stem };
        Self::from_text(&read_text(path)?, path, default_name, seed, catalogue)
    }

    /// Reads the spec on standard input, whose paths are relative to the working directory.
    pub(crate) fn read_standard_input(seed: Option<u64>, catalogue: &Catalogue) -> Result<Self> {
        let path = Path::new("<spec>");
        Self::from_text(&decode_text(std::io::stdin(), path)?, path, DEFAULT_NAME, seed, catalogue)
    }

    /// Reads the YAML `text` as if it were the file `path`.
    #[cfg(any(test, fuzzing))]
    pub(crate) fn parse(text: &str, path: &Path, catalogue: &Catalogue) -> Result<Self> {
        Self::from_text(text, path, &path.file_stem().unwrap_or_default().to_string_lossy(), None, catalogue)
    }

    /// Reads `text`, the content of the file `path`. `seed`, if given, replaces the spec's.
    fn from_text(
        text: &str,
        path: &Path,
        default_name: &str,
        seed: Option<u64>,
        catalogue: &Catalogue,
    ) -> Result<Self> {
        let mut root = Node::parse(text, path)?;
        if let Some(seed) = seed {
            let seed = Node::from_json(&seed.into());
            root.set_key("seed", &seed, seed.clone());
        }
        let directory = path.parent().unwrap_or(Path::new(""));
        Self::read_root(&root, default_name, directory, catalogue, IgnoredKeys::Reject)
            .map_err(|error| error.in_file(path))
    }

    /// Reads the resolved `settings` of an experiment, as a manifest stores them, with paths relative to `directory`.
    /// Keys that have no effect are accepted, so that every manifest can be read back.
    pub(crate) fn from_settings(
        settings: &Json,
        default_name: &str,
        directory: &Path,
        catalogue: &Catalogue,
    ) -> Result<Self> {
        let mut root = Node::from_json(settings);
        let subset = root.remove_key(SUBSET_KEY);
        let mut experiment = Self::read_root(&root, default_name, directory, catalogue, IgnoredKeys::Accept)?;
        if let Some(subset) = subset {
            let names = List(Name).read(&subset)?;
            let baseline_name = experiment.learners[experiment.baseline].name.clone();
            experiment.learners.retain(|learner| names.contains(&learner.name));
            experiment.baseline = find_learner_index(&experiment.learners, &baseline_name)?;
            experiment.settings[SUBSET_KEY] = names.into();
        }
        Ok(experiment)
    }

    fn read_root(
        root: &Node,
        default_name: &str,
        directory: &Path,
        catalogue: &Catalogue,
        ignored_keys: IgnoredKeys,
    ) -> Result<Self> {
        if !matches!(root.value, Value::Map(_)) {
            return Err(root
                .create_error("a spec is a map with the keys `datasets` and `learners`")
                .with_help("`foldwise init DATAFILE` writes one to start from"));
        }
        let mut root = root.clone();
        // As in Compose files, `x-` keys are ignored, so they can hold anchors.
        if let Value::Map(entries) = &mut root.value {
            entries.retain(|(key, _)| !key.to_text().is_some_and(|key| key.starts_with("x-")));
        }
        let ((mut experiment, deferred), mut settings) =
            Keys::read(&root, |keys| read_top_level_keys(keys, default_name, directory))?;
        let create_missing_key_error = || root.create_error("a spec needs `datasets` and `learners`");
        let needs_probabilities = experiment.metrics.iter().any(|metric| metric.needs_probabilities());
        let reader = catalogue
            .registry
            .create_reader(directory)
            .with_tuning(deferred.tuning)
            .with_needs_probabilities(needs_probabilities);
        let list = LearnerList::read(&deferred.learners.ok_or_else(create_missing_key_error)?, &reader)?;
        experiment.learners = list.learners;
        settings["learners"] = list.settings.into();
        if let (Some(name), Some(node)) = (&deferred.baseline, root.get("baseline")) {
            experiment.baseline = find_learner_index(&experiment.learners, name)
                .map_err(|error| error.with_kind(ErrorKind::InvalidSpec).or_at(&node.location()))?;
        }
        experiment.datasets =
            read_datasets(&deferred.datasets.ok_or_else(create_missing_key_error)?, directory, &catalogue.openml)?;
        for dataset in &mut experiment.datasets {
            dataset.apply_time_default(&experiment.resampling, root.get("resampling").is_some());
        }
        if let (IgnoredKeys::Reject, Some(error)) = (ignored_keys, list.ignored_key_error) {
            return Err(error);
        }
        settings["name"] = Name.write(&experiment.name);
        settings["baseline"] = Name.write(&experiment.learners[experiment.baseline].name);
        settings["datasets"] = experiment.datasets.iter().map(|dataset| dataset.settings.clone()).collect();
        Ok(Self { settings, ..experiment })
    }

    /// How `dataset` is split, unless it has predefined splits.
    pub(crate) fn get_resampling<'a>(&'a self, dataset: &'a DatasetSpec) -> &'a ResamplingSpec {
        dataset.resampling.as_ref().unwrap_or(&self.resampling)
    }

    /// The metric whose loss is a feature's importance, if `importance` is set.
    pub(crate) fn get_importance_metric(&self) -> Option<Metric> {
        self.importance.then(|| self.metrics[0])
    }

    /// The learner called `name`.
    pub(crate) fn get_learner(&self, name: &str) -> Result<&LearnerSpec> {
        Ok(&self.learners[find_learner_index(&self.learners, name)?])
    }

    /// The data set called `name`.
    pub(crate) fn get_dataset(&self, name: &str) -> Result<&DatasetSpec> {
        let names = self.datasets.iter().map(|dataset| &dataset.name);
        let found = self.datasets.iter().find(|dataset| dataset.name == name);
        found.ok_or_else(|| Error::new(format!("the spec has no data set `{name}`")).with_suggestion(name, names))
    }
}

fn find_learner_index(learners: &[LearnerSpec], name: &str) -> Result<usize> {
    let grid_indices: Vec<usize> = (0..learners.len()).filter(|&index| learners[index].learner_name == name).collect();
    match (learners.iter().position(|learner| learner.name == name), &grid_indices[..]) {
        (Some(index), _) | (None, &[index]) => Ok(index),
        (None, []) => Err(Error::new(format!("there is no learner `{name}`"))
            .with_suggestion(name, learners.iter().map(|learner| &learner.name))),
        (None, &[first, ..]) => {
            Err(Error::new(format!("`{name}` is a grid of {} rows, not a single one", grid_indices.len()))
                .with_help(format!("name one of them in quotes, such as '{}'", learners[first].name)))
        }
    }
}
