//! Refits a study from its manifest, and checks every number of its tables.

use super::manifest_experiment::{find_experiment, reject_changed_data, reject_commands};
use super::refit::{Refitter, create_temporary_directory};
use super::stored_results::StoredResults;
use super::table_diff::{find_differing_fold, find_differing_line};
use crate::engine::executor::ExecutionResources;
use crate::engine::plan::ExecutionPlan;
use crate::engine::progress::Progress;
use crate::error::{Error, Result};
use crate::spec::experiment::Catalogue;
use crate::store::records::csv_layouts::IMPORTANCES;
use crate::system::resources::resolve_memory_limit;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// How to verify.
#[derive(Clone, Debug, Default)]
pub(crate) struct VerifyOptions {
    /// Whether the programs that the manifest names may be run.
    pub allow_commands: bool,
    /// The directory to which the spec's paths are relative, if it is not where the manifest says.
    pub spec_directory: Option<PathBuf>,
    /// Where the refitted study is kept, with its reports; `None` to discard it.
    pub output_directory: Option<PathBuf>,
    /// See [`ExecutionResources::worker_program`].
    pub worker: Option<PathBuf>,
}

/// What a refit showed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Verification {
    /// A description of the first number that differs; `None` if all agree.
    pub difference: Option<String>,
    /// The number of fold scores of the learners whose every number is equal.
    pub identical_score_count: usize,
    /// The other learners, which are not deterministic and agree within their rerun variation.
    pub varying: Vec<VaryingLearner>,
}

/// A learner that is not deterministic, and whose numbers moved.
#[derive(Clone, Debug)]
pub(crate) struct VaryingLearner {
    /// Its name.
    pub name: String,
    /// The largest change in one of its estimates or means over folds.
    pub max_change: f64,
}

/// Creates `output_directory`, and fails if it is the directory whose tables are to be verified.
fn create_output_directory(output_directory: &Path, verified_directory: &Path) -> Result<()> {
    std::fs::create_dir_all(output_directory).map_err(|cause| Error::from_io("create", output_directory, cause))?;
    if output_directory.canonicalize().ok() == verified_directory.canonicalize().ok() {
        let error = Error::new("--out names the directory that is being verified, and would replace its tables");
        return Err(error.with_help("choose another directory"));
    }
    Ok(())
}

/// Refits the study in `directory`, which is not modified.
pub(crate) fn verify_results(
    directory: &Path,
    catalogue: &Catalogue,
    options: &VerifyOptions,
    progress: &dyn Progress,
) -> Result<Verification> {
    let stored = StoredResults::read(directory)?;
    if !options.allow_commands {
        reject_commands(&stored.manifest)?;
    }
    let mut experiment = find_experiment(directory, &stored.manifest, catalogue, options.spec_directory.as_deref())?;
    if stored.manifest.failures.is_empty() {
        // Every fit finished within the timeout once, and a slower machine must give the same numbers.
        experiment.limits.timeout = None;
    }
    experiment.reruns = Some(0);
    let resources =
        ExecutionResources { memory_limit: resolve_memory_limit(None), worker_program: options.worker.clone() };
    let plan = ExecutionPlan::new(&experiment, None, resources.memory_limit)?;
    reject_changed_data(&stored.manifest, &experiment, &plan)?;
    if let Some(output_directory) = &options.output_directory {
        create_output_directory(output_directory, directory)?;
    }
    let refitter = Refitter { stored: &stored, resources, progress };
    let temporary_directory;
    let (refit, refit_directory) = match &options.output_directory {
        Some(output_directory) => {
            (refitter.refit_with_reports(&experiment, &plan, output_directory)?, output_directory.as_path())
        }
        None => {
            temporary_directory = create_temporary_directory()?;
            (refitter.refit_tables(&experiment, &plan, temporary_directory.path())?, temporary_directory.path())
        }
    };
    let report_difference = |difference| Ok(Verification { difference: Some(difference), ..Verification::default() });

    let mut verification = Verification::default();
    let mut varying_cases = HashSet::new();
    for (learner_index, learner) in refit.manifest.learners.iter().enumerate() {
        let mut changed_inputs = stored
            .manifest
            .learners
            .get(learner_index)
            .map(|original| original.find_changed_files(learner, &experiment.directory))
            .unwrap_or_default();
        let has_changed_files = !changed_inputs.is_empty();
        changed_inputs.extend(stored.manifest.list_changed_versions(&refit.manifest, learner.get_spec_name()));
        let mut max_change = None;
        let mut score_count = 0;
        for (dataset_index, dataset) in refit.manifest.datasets.iter().enumerate() {
            // The recorded rerun variation does not apply to a program that has changed.
            let must_be_equal = learner.repeatable || has_changed_files;
            if let Some(mut difference) = find_differing_fold(&stored, &refit, dataset, learner, must_be_equal) {
                if !changed_inputs.is_empty() {
                    difference += &format!("; changed since the study was run: {}", changed_inputs.join(", "));
                }
                return report_difference(difference);
            }
            let iterate_scores = || {
                refit.metrics.iter().map(|&metric| {
                    [&stored, &refit].map(|results| results.get_scores(&dataset.name, &learner.name, metric))
                })
            };
            score_count +=
                iterate_scores().map(|[_, refitted]| refitted.folds.values().flatten().count()).sum::<usize>();
            if iterate_scores().all(|[original, refitted]| original.folds == refitted.folds) {
                continue;
            }
            if let Some(difference) = refitter.check_variation(&experiment, &refit, dataset_index, learner_index)? {
                return report_difference(difference);
            }
            varying_cases.insert([dataset.name.trim(), learner.name.trim()]);
            let changes =
                iterate_scores().flat_map(|[original, refitted]| original.compute_changes(refitted)).map(f64::abs);
            max_change = Some(changes.fold(max_change.unwrap_or(0.0), f64::max));
        }
        match max_change {
            Some(max_change) => verification.varying.push(VaryingLearner { name: learner.name.clone(), max_change }),
            None => verification.identical_score_count += score_count,
        }
    }
    for table in ["scores.csv", "summary.csv", "comparisons.csv"] {
        if let Some(difference) =
            find_differing_line(&directory.join(table), &refit_directory.join(table), &varying_cases)?
        {
            return report_difference(difference);
        }
    }
    if experiment.importance {
        // Equal scores of a learner that is not deterministic do not imply equal models.
        for learner in refit.manifest.learners.iter().filter(|learner| !learner.repeatable) {
            let datasets = refit.manifest.datasets.iter();
            varying_cases.extend(datasets.map(|dataset| [dataset.name.trim(), learner.name.trim()]));
        }
        let [original, refitted] = [directory, refit_directory].map(|path| path.join(IMPORTANCES.file_name));
        if let Some(difference) = find_differing_line(&original, &refitted, &varying_cases)? {
            return report_difference(difference);
        }
    }
    if verification.identical_score_count == 0 && verification.varying.is_empty() {
        return Err(Error::new("the study has no score to verify: every fit failed, or no metric is defined")
            .with_help("manifest.json lists the failures"));
    }
    Ok(verification)
}
