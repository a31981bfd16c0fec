//! Runs an experiment, and writes its output directory.

use crate::engine::executor::ExecutionResources;
use crate::engine::plan::ExecutionPlan;
use crate::engine::progress::Progress;
use crate::error::{Error, Result};
use crate::evaluation::summary::Summary;
use crate::report::content::outline::render_report_files;
use crate::report::csv_files::render_csv_files;
use crate::report::pdf::convert_figures_to_pdf;
use crate::report::slug::make_unique_slugs;
use crate::report::warning_groups::{format_warnings, group_warnings};
use crate::report::warnings::{list_data_warnings, list_fit_warnings, list_warnings, record_in_manifest};
use crate::spec::experiment::Experiment;
use crate::store::output_directory::OutputDirectory;
use crate::store::ownership::validate_ownership;
use crate::store::prediction_store::PredictionStore;
use crate::store::records::manifest::{Manifest, Shard};
use crate::store::shard_manifest::{delete_stale_shard_manifests, write_shard_manifest};
use crate::store::subset::{SubsetRequest, holds_full_study};
use crate::system::paths::format_relative_path;
use crate::system::resources::resolve_memory_limit;
use std::path::{Path, PathBuf};

/// The maximum number of further cases that are printed below a warning about the fits. The reports list all of them.
const MAX_PRINTED_CASES: usize = 8;

/// How to run an experiment. The fits use the current rayon pool.
#[derive(Clone, Debug)]
pub(crate) struct RunOptions {
    /// Where the fits, tables and reports are written.
    pub output_directory: PathBuf,
    /// Whether `output_directory` was derived from the study's name. If so, a run fails if it holds another study.
    pub is_default_directory: bool,
    /// The spec or data file that the experiment was read from, or a built-in name.
    pub source: Option<PathBuf>,
    /// Whether to run the fits that are already stored again.
    pub fresh: bool,
    /// A program whose `worker` command runs the isolated learners, such as the current executable if it calls
    /// `cli::main`. With `None` they run in this process, where a timeout cannot stop them.
    pub worker_program: Option<PathBuf>,
}

impl RunOptions {
    /// Options that reuse the fits stored in `output_directory`, and run every learner in this process.
    pub(crate) fn new(output_directory: impl Into<PathBuf>) -> Self {
        Self {
            output_directory: output_directory.into(),
            is_default_directory: false,
            source: None,
            fresh: false,
            worker_program: None,
        }
    }

    /// The manifest of `plan`. Fails if it would replace another study in the default output directory.
    pub(crate) fn create_manifest(&self, experiment: &Experiment, plan: &ExecutionPlan) -> Result<Manifest> {
        let source = self.source.as_ref().map(|source| format_relative_path(source, &experiment.directory));
        let manifest = Manifest { source, ..plan.create_manifest(&self.output_directory)? };
        self.validate_output_directory(&manifest)?;
        Ok(manifest)
    }

    fn validate_output_directory(&self, manifest: &Manifest) -> Result<()> {
        if self.is_default_directory { validate_ownership(&self.output_directory, manifest) } else { Ok(()) }
    }
}

/// The content of an output directory.
pub(crate) struct RunResults {
    /// What was run, with its warnings and failures.
    pub manifest: Manifest,
    /// The scores, confidence intervals and significance tests.
    pub summary: Summary,
}

/// An open output directory whose store holds the fits of `manifest`.
struct FinishedFits {
    directory: OutputDirectory,
    manifest: Manifest,
    store: PredictionStore,
}

/// Runs the fits that the output directory lacks, and writes its tables and reports.
pub(crate) fn run_experiment(
    experiment: &Experiment,
    options: &RunOptions,
    progress: &dyn Progress,
) -> Result<RunResults> {
    let plan = ExecutionPlan::new(experiment, None, resolve_memory_limit(experiment.limits.memory))?;
    let FinishedFits { directory, manifest, store } = run_missing_fits(experiment, &plan, options, progress)?;
    let results = publish_results(&directory, manifest, &store, false, progress)?;
    store.delete_unused();
    Ok(results)
}

/// Runs the fits of `shard`, for `foldwise merge` to combine with the others. Returns the number that failed.
pub(crate) fn run_shard(
    experiment: &Experiment,
    shard: Shard,
    options: &RunOptions,
    progress: &dyn Progress,
) -> Result<usize> {
    let plan = ExecutionPlan::new(experiment, Some(shard), resolve_memory_limit(experiment.limits.memory))?;
    let FinishedFits { directory, manifest, store } = run_missing_fits(experiment, &plan, options, progress)?;
    write_shard_manifest(&directory, &manifest)?;
    Ok(store.added_failure_count())
}

/// Runs the missing fits of a subset into the store of the output directory, and deletes no other fit. Returns the
/// results with the directory that holds their tables.
pub(crate) fn run_subset(
    experiment: &Experiment,
    request: &SubsetRequest,
    options: &RunOptions,
    progress: &dyn Progress,
) -> Result<(RunResults, PathBuf)> {
    let subset = request.resolve_in_experiment(experiment)?;
    let plan = ExecutionPlan::from_subset(experiment, &subset, resolve_memory_limit(experiment.limits.memory))?;
    let FinishedFits { directory, mut manifest, store } = run_missing_fits(experiment, &plan, options, progress)?;
    subset.restrict_manifest(&mut manifest);
    let source = directory.path();
    if !holds_full_study(source) {
        return Ok((publish_results(&directory, manifest, &store, false, progress)?, source.to_owned()));
    }
    export_subset(manifest, source, request, None, false, progress)
}

/// Writes the tables and reports of a subset of the study in `source`, which is only read, to `destination` or else to
/// a subdirectory. Returns the results with their directory.
pub(crate) fn report_subset(
    source: &Path,
    request: &SubsetRequest,
    destination: Option<PathBuf>,
    with_pdfs: bool,
    progress: &dyn Progress,
) -> Result<(RunResults, PathBuf)> {
    let mut manifest = Manifest::read(source)?;
    request.resolve_in_manifest(&manifest)?.restrict_manifest(&mut manifest);
    export_subset(manifest, source, request, destination, with_pdfs, progress)
}

fn get_subset_directory(study_directory: &Path, request: &SubsetRequest) -> PathBuf {
    let names = [&request.learners[..], &request.datasets].concat().join(" ");
    study_directory.join("subsets").join(make_unique_slugs([&names], "subset").concat())
}

/// Writes a result directory for `manifest`, the subset of `request`, with copies of its fits from `source`.
fn export_subset(
    mut manifest: Manifest,
    source: &Path,
    request: &SubsetRequest,
    destination: Option<PathBuf>,
    with_pdfs: bool,
    progress: &dyn Progress,
) -> Result<(RunResults, PathBuf)> {
    let is_default_directory = destination.is_none();
    let destination = &destination.unwrap_or_else(|| get_subset_directory(source, request));
    let store = PredictionStore::new(destination, manifest.build.id);
    store.include_directories(&[source.to_owned()]);
    // Locking creates the directory, so missing predictions must fail first.
    for dataset in &manifest.datasets {
        store.read_plan(dataset)?;
    }
    let directory = lock_output_directory(destination, progress)?;
    if holds_full_study(destination) {
        let message = format!("{} holds a whole study, whose tables a subset would replace", destination.display());
        return Err(Error::new(message).with_help("choose another directory with --out"));
    }
    for dataset in &manifest.datasets {
        store.import_dataset(dataset, &manifest.learners)?;
    }
    manifest.spec_folder = format_relative_path(&source.join(&manifest.spec_folder), destination);
    let results = publish_results(&directory, manifest, &store, with_pdfs, progress)?;
    // Any other directory may hold fits that are not copies.
    if is_default_directory {
        store.delete_unused();
    }
    Ok((results, destination.clone()))
}

fn run_missing_fits(
    experiment: &Experiment,
    plan: &ExecutionPlan,
    options: &RunOptions,
    progress: &dyn Progress,
) -> Result<FinishedFits> {
    let resources = ExecutionResources {
        memory_limit: resolve_memory_limit(experiment.limits.memory),
        worker_program: options.worker_program.clone(),
    };
    let manifest = options.create_manifest(experiment, plan)?;
    let directory = match manifest.shard {
        Some(_) => OutputDirectory::open(&options.output_directory)?,
        None => lock_output_directory(&options.output_directory, progress)?,
    };
    // Another study may have been published while this one waited for the lock.
    options.validate_output_directory(&manifest)?;
    for warning in format_warnings(&list_data_warnings(&manifest)) {
        progress.report_warning(&warning);
    }
    let store = PredictionStore::open(&options.output_directory, manifest.build.id);
    let invalidation = plan.invalidate_fits(&store, options.fresh)?;
    store.delete_invalidated(&invalidation)?;
    for message in &invalidation.messages {
        progress.report_warning(message);
    }
    plan.run_fits(&store, &resources, progress)?;
    if let Some(name) = store.finish_monitoring()?.first() {
        progress.report_warning(&format!(
            "`{name}` changed during the fits, so the next run redoes those of any program that can read it"
        ));
    }
    Ok(FinishedFits { directory, manifest, store })
}

/// Rebuilds the tables and reports of `output_directory` from its stored predictions. With `with_pdfs`, it also writes
/// the figures as PDF.
pub(crate) fn rebuild_reports(output_directory: &Path, with_pdfs: bool, progress: &dyn Progress) -> Result<RunResults> {
    // Locking creates the directory, so a wrong path must fail first. A run may finish before the lock is acquired.
    Manifest::read(output_directory)?;
    let directory = lock_output_directory(output_directory, progress)?;
    let manifest = Manifest::read(output_directory)?;
    let store = PredictionStore::open(output_directory, manifest.build.id);
    publish_results(&directory, manifest, &store, with_pdfs, progress)
}

pub(crate) fn lock_output_directory(path: &Path, progress: &dyn Progress) -> Result<OutputDirectory> {
    OutputDirectory::open_locked(path, || {
        progress.report_warning(&format!("another foldwise is writing to {}; waiting for it", path.display()));
    })
}

/// Scores the fits in `store`, and replaces the tables and reports in `directory`.
pub(crate) fn publish_results(
    directory: &OutputDirectory,
    mut manifest: Manifest,
    store: &PredictionStore,
    with_pdfs: bool,
    progress: &dyn Progress,
) -> Result<RunResults> {
    store.remove_program_outputs(&mut manifest)?;
    let summary = Summary::from_store(&manifest, store)?;
    for group in group_warnings(&list_fit_warnings(&summary)) {
        progress.report_warning(&group.truncate_cases(MAX_PRINTED_CASES).to_string());
    }
    manifest.warnings = list_warnings(&manifest, &summary).iter().map(ToString::to_string).collect();
    record_in_manifest(&summary, &mut manifest);
    let (mut files, reports) = rayon::join(|| render_csv_files(&summary), || render_report_files(&manifest, &summary));
    files.extend(reports);
    if with_pdfs || directory.has_pdfs() {
        match convert_figures_to_pdf(&files) {
            Ok(pdfs) => files.extend(pdfs),
            Err(error) if with_pdfs => return Err(error),
            Err(error) => progress.report_warning(&format!("the figures' PDFs cannot be updated: {error}")),
        }
    }
    for name in directory.publish_files(&mut manifest, files)? {
        progress.report_warning(&format!(
            "{name} was not written, because a file that foldwise did not write has that name"
        ));
    }
    delete_stale_shard_manifests(directory, &manifest);
    Ok(RunResults { manifest, summary })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::learn::context::{FitContext, FitResult};
    use crate::learn::learner::{Learner, Model};
    use crate::learn::view::View;
    use crate::spec::experiment::Catalogue;
    use crate::spec::registry::Registry;
    use crate::test_support::scratch::Scratch;

    struct PanickingLearner;

    impl Learner for PanickingLearner {
        fn fit(&self, _: &View, _: &FitContext) -> FitResult<Box<dyn Model>> {
            panic!("injected panic")
        }
    }

    #[test]
    fn a_panic_in_an_ensemble_member_fails_only_that_learners_fits() {
        let registry = Registry::default().with("panicking", "", |_, _| Box::new(PanickingLearner));
        let spec =
            "datasets: [iris]\nresampling: {folds: 3}\nlearners: {bag: {type: bagging, base: panicking}, tree: tree}";
        let experiment =
            Experiment::parse(spec, "s.yaml".as_ref(), &Catalogue { registry, ..Catalogue::default() }).unwrap();
        let scratch = Scratch::new();
        let failures =
            run_experiment(&experiment, &RunOptions::new(scratch.path("out")), &()).unwrap().manifest.failures;
        assert_eq!(failures.len(), 3);
        assert!(failures.iter().all(|failure| failure.learner == "bag" && failure.cause.contains("injected panic")));
    }
}
