//! Recovers the experiment of a manifest, and checks that it can be fitted again.

use crate::classifiers::command::program::ExternalCode;
use crate::engine::plan::ExecutionPlan;
use crate::error::{Error, Result};
use crate::resample::method::ResamplingMethod;
use crate::spec::experiment::{Catalogue, Experiment};
use crate::store::records::manifest::Manifest;
use crate::system::paths::format_relative_to_cwd;
use std::path::Path;

/// Fails if a learner runs a program or a Python estimator, and lists them. Reading such a learner can run it already.
pub(super) fn reject_commands(manifest: &Manifest) -> Result<()> {
    let learners = manifest.spec["learners"].as_object().into_iter().flatten();
    let mut lines: Vec<String> = learners
        .flat_map(|(name, settings)| {
            let ExternalCode { command_lines, estimators, objects, interpreters } =
                ExternalCode::from_settings(settings);
            let programs = command_lines.into_iter().map(|command_line| format!("{command_line:?}"));
            let estimators = estimators
                .into_iter()
                .map(move |estimator| format!("the Python estimator {estimator:?}, in {interpreters:?}"));
            let objects = objects.into_iter().map(|object| format!("a pickle that is described as {object:?}"));
            programs.chain(estimators).chain(objects).map(move |code| format!("\n  {name}: {code}"))
        })
        .collect();
    lines.dedup();
    if lines.is_empty() {
        return Ok(());
    }
    Err(Error::new(format!("verifying this study would run these programs:{}", lines.concat()))
        .with_help("read them, and add --allow-commands if you trust them"))
}

/// The experiment of the `manifest` in `result_directory`. Without a `spec_directory`, its paths are tried relative to
/// both directories that the manifest records.
pub(super) fn find_experiment(
    result_directory: &Path,
    manifest: &Manifest,
    catalogue: &Catalogue,
    spec_directory: Option<&Path>,
) -> Result<Experiment> {
    let experiment = if let Some(spec_directory) = spec_directory {
        read_experiment(manifest, spec_directory, catalogue)
    } else {
        let recorded_directory = result_directory.join(&manifest.spec_folder);
        let from_results = read_experiment(manifest, &recorded_directory, catalogue);
        let from_cwd = read_experiment(manifest, Path::new(&manifest.spec_folder_from_run), catalogue);
        match (from_results, from_cwd) {
            (Ok(first), Ok(second))
                if count_input_files(&second) > count_input_files(&first) || !recorded_directory.is_dir() =>
            {
                Ok(second)
            }
            (Err(_), Ok(second)) => Ok(second),
            (first, _) => first,
        }
    };
    experiment.map_err(|error| error.with_help("if the data has moved, name the spec's directory with --spec-folder"))
}

/// Fails if a data file is missing under `spec_directory`.
fn read_experiment(manifest: &Manifest, spec_directory: &Path, catalogue: &Catalogue) -> Result<Experiment> {
    let experiment = Experiment::from_settings(&manifest.spec, &manifest.name, spec_directory, catalogue)?;
    for dataset in &experiment.datasets {
        let mut files = dataset.list_paths().into_iter().chain(experiment.get_resampling(dataset).file.clone());
        if let Some(file) = files.find(|file| !file.exists()) {
            return Err(Error::new(format!("the data file {} is missing", file.display())));
        }
    }
    Ok(experiment)
}

/// The number of scripts and other files that the learners name and that exist.
fn count_input_files(experiment: &Experiment) -> usize {
    experiment.learners.iter().map(|spec| spec.configured.learner.list_input_files().len()).sum()
}

/// Fails if a data set or its predefined splits differ from those in the `stored` manifest.
pub(super) fn reject_changed_data(stored: &Manifest, experiment: &Experiment, plan: &ExecutionPlan) -> Result<()> {
    for (spec, current) in experiment.datasets.iter().zip(plan.iter_dataset_entries()) {
        let original = stored.find_dataset(&current.name)?;
        if original.classes == current.classes
            && original.positive != current.positive
            && original.training_class_count.is_none()
        {
            let message = format!(
                "`{}` was scored by macro averages because of a class that only its test file has",
                current.name
            );
            return Err(
                Error::new(message).with_help("run the spec again; the training file's classes now decide the metrics")
            );
        }
        let files = if original.data_hash != current.data_hash {
            spec.list_paths()
        } else if original.splits_hash != current.splits_hash && current.design.method == ResamplingMethod::Given {
            experiment.get_resampling(spec).file.iter().cloned().collect()
        } else {
            continue;
        };
        let files: Vec<String> = files.iter().map(|file| format!(" ({})", format_relative_to_cwd(file))).collect();
        let message = format!("the data of `{}`{} has changed since the study was run", current.name, files.concat());
        return Err(Error::new(message).with_help("restore it, or run the spec again to make new results"));
    }
    Ok(())
}
