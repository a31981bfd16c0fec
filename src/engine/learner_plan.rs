//! A learner's manifest entry, with the key under which its fits are stored.

use crate::classifiers::command::program::ExternalCode;
use crate::error::Result;
use crate::learn::scheduling::SchedulingHints;
use crate::spec::experiment::Experiment;
use crate::spec::learner_spec::LearnerSpec;
use crate::store::inputs::snapshot::{InputScanner, ProgramInputs};
use crate::store::records::digest::Digest;
use crate::store::records::learner_entry::{GridPoint, LearnerEntry};
use crate::store::records::manifest::BuildInfo;
use crate::system::paths::format_relative_path;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

/// What the engine derives from one of [`Experiment::learners`] before fitting.
pub(super) struct LearnerPlan {
    pub entry: LearnerEntry,
    /// The files and environment variables that its programs can read, if it starts any.
    pub inputs: Option<Arc<ProgramInputs>>,
    pub hints: SchedulingHints,
    /// The versions of the external packages that it can use.
    pub versions: BTreeMap<String, String>,
}

/// The plan of each of the experiment's learners, in order.
pub(super) fn plan_learners(experiment: &Experiment, build: &BuildInfo) -> Result<Vec<LearnerPlan>> {
    let mut data_files = Vec::new();
    for dataset in &experiment.datasets {
        data_files.extend(dataset.list_files().into_iter().chain(experiment.get_resampling(dataset).file.clone()));
    }
    let configured = experiment.learners.iter().map(|spec| &spec.configured);
    let inputs = InputScanner::new(&experiment.directory, &data_files).scan_learners(configured);
    let mut file_digests = HashMap::new();
    let learners = experiment.learners.iter().zip(inputs);
    learners.map(|(spec, inputs)| plan_learner(experiment, spec, inputs, build, &mut file_digests)).collect()
}

/// Whether `spec` gets the extra fits that measure rerun variation. External code gets them only if `reruns` is set.
pub(super) fn is_rerun(experiment: &Experiment, spec: &LearnerSpec) -> bool {
    let learner = &spec.configured.learner;
    let is_external = || {
        learner.scheduling_hints().fits_when_predicting
            || !ExternalCode::from_settings(&spec.configured.settings).is_empty()
    };
    !learner.abilities().repeatable && (experiment.reruns.is_some() || !is_external())
}

fn plan_learner(
    experiment: &Experiment,
    spec: &LearnerSpec,
    inputs: Option<Arc<ProgramInputs>>,
    build: &BuildInfo,
    file_digests: &mut HashMap<PathBuf, Digest>,
) -> Result<LearnerPlan> {
    let learner = &spec.configured.learner;
    let settings = &spec.configured.settings;
    let mut key =
        Digest::from_parts(&[build.id.as_bytes(), &experiment.seed.to_le_bytes(), settings.to_string().as_bytes()]);
    if let Some(metric) = experiment.get_importance_metric() {
        key = Digest::from_parts(&[key.as_bytes(), b"importance", metric.name().as_bytes()]);
    }
    let versions = learner.list_versions();
    for (package, version) in &versions {
        key = Digest::from_parts(&[key.as_bytes(), package.as_bytes(), version.as_bytes()]);
    }
    let mut files = BTreeMap::new();
    if let Some(inputs) = &inputs {
        key = Digest::from_parts(&[key.as_bytes(), inputs.source_digest.as_bytes()]);
        files = inputs.manifest_files.clone();
    }
    // The files that `inputs` does not cover are those of a learner written in Rust.
    for path in learner.list_input_files() {
        if inputs.as_ref().is_some_and(|inputs| inputs.contains_file(&path)) {
            continue;
        }
        if !file_digests.contains_key(&path) {
            file_digests.insert(path.clone(), Digest::from_file(&path)?);
        }
        key = Digest::from_parts(&[key.as_bytes(), file_digests[&path].as_bytes()]);
        files.insert(format_relative_path(&path, &experiment.directory), file_digests[&path]);
    }
    let grid = (!spec.grid_values.is_empty())
        .then(|| GridPoint { learner: spec.learner_name.clone(), values: spec.grid_values.clone() });
    let entry = LearnerEntry {
        name: spec.name.clone(),
        settings: settings.clone(),
        repeatable: learner.abilities().repeatable,
        grid,
        key,
        is_rerun: is_rerun(experiment, spec),
        files,
        has_program: inputs.is_some(),
    };
    Ok(LearnerPlan { entry, inputs, hints: learner.scheduling_hints(), versions })
}
