//! A data set of an experiment, loaded and split.

use super::learner_plan::is_rerun;
use crate::data::dataset::Dataset;
use crate::data::sample::Sample;
use crate::error::Result;
use crate::io::assemble::ParsedDataset;
use crate::learn::learner::validate_weight_support;
use crate::learn::view::View;
use crate::model_selection::importance::task::validate_column_count;
use crate::random::Stream;
use crate::resample::inner::draw_subsample;
use crate::resample::method::ResamplingDesign;
use crate::resample::outer::Splits;
use crate::resample::splits::{Split, SplitId};
use crate::sources::audit::detect_target_leaks;
use crate::sources::leak_control::LeakControl;
use crate::spec::datasets::dataset_spec::DatasetSpec;
use crate::spec::experiment::Experiment;
use crate::spec::learner_spec::LearnerSpec;
use crate::store::fit::{FitKind, FitPlan, PlannedFit};
use crate::store::records::dataset_entry::{BootstrapUnits, DatasetEntry, WeightEntry};
use crate::store::records::digest::Digest;
use std::sync::Arc;

/// The variation between reruns decreases with the number of test predictions, while their cost increases. So by
/// default the reruns make about this many predictions in total.
const TARGET_RERUN_PREDICTIONS: f64 = 2000.0;
/// By default there are no reruns if one run makes more predictions than this.
const MAX_RERUN_PREDICTIONS: f64 = 10_000.0;
const MAX_DEFAULT_RERUNS: usize = 6;

/// A data set in memory with its splits.
pub(crate) struct LoadedDataset {
    /// The data, after leak control.
    pub data: Arc<Dataset>,
    /// The outer splits.
    pub splits: Splits,
    /// The warnings from reading, leak control and splitting.
    pub warnings: Vec<String>,
    seed: u64,
}

/// The rows and the random stream of one fit, which are the same for all learners.
pub(crate) struct FitInput {
    /// The training rows.
    pub train: View,
    /// The indices of the rows to predict, ascending.
    pub test_rows: Vec<u32>,
    /// The stream for each learner's [`FitContext`](crate::learn::context::FitContext).
    pub stream: Stream,
}

impl LoadedDataset {
    /// Loads and splits `dataset`, and validates every learner of `experiment` against it.
    pub(crate) fn new(experiment: &Experiment, dataset: &DatasetSpec) -> Result<Self> {
        let resampling = experiment.get_resampling(dataset);
        let ParsedDataset { data, mut warnings, .. } = dataset.load_for_resampling(resampling, experiment.seed)?;
        let data = Arc::new(data);
        if experiment.importance {
            validate_column_count(&data).map_err(|error| dataset.add_location(error))?;
        }
        let splits = dataset.create_splits(data.clone(), resampling, experiment.seed)?;
        for spec in &experiment.learners {
            validate_learner(spec, &data)?;
        }
        warnings.extend(LeakControl::from_dataset(&data).describe_groups(splits.are_predefined()));
        warnings.extend(splits.list_warnings());
        Ok(Self { data, splits, warnings, seed: experiment.seed })
    }

    /// The number of fits that each learner gets, without reruns.
    pub(crate) fn count_fits(&self, experiment: &Experiment) -> usize {
        let design = self.splits.compute_design();
        design.splits * (1 + experiment.learning_curve.len()) + usize::from(design.method.needs_training_error())
    }

    /// How often each split is fitted again for the learners that are not deterministic.
    pub(crate) fn count_reruns(&self, experiment: &Experiment, design: &ResamplingDesign) -> usize {
        if !experiment.learners.iter().any(|learner| is_rerun(experiment, learner)) {
            return 0;
        }
        let prediction_count = design.count_predictions(self.data.row_count());
        let default_count = if prediction_count > MAX_RERUN_PREDICTIONS {
            0
        } else {
            ((TARGET_RERUN_PREDICTIONS / prediction_count).ceil() as usize).min(MAX_DEFAULT_RERUNS)
        };
        experiment.reruns.unwrap_or(default_count)
    }

    /// The manifest entry of this data set under `name`, and the fits that each learner gets on it.
    ///
    /// The fits are those on every split, then on every split for each training fraction of the learning curve, then
    /// one on all rows if the estimator needs it, then the reruns of every split.
    pub(crate) fn create_plan(&self, experiment: &Experiment, name: &str) -> (DatasetEntry, Vec<PlannedFit>) {
        let data = &self.data;
        let design = self.splits.compute_design();
        let ((data_hash, split_digests), leak_warnings) =
            rayon::join(|| (data.compute_fingerprint(), self.splits.compute_digests()), || detect_target_leaks(data));
        let column_names: Vec<&[u8]> = data.schema().iter_input_names().map(String::as_bytes).collect();
        let column_names_hash = Digest::from_parts(&column_names);

        let plan_fit = |split: SplitId, split_digest: &[u8], kind: FitKind| {
            let key = Digest::from_parts(&[data_hash.as_bytes(), split_digest, format_key_part(kind).as_bytes()]);
            PlannedFit { split, kind, key, column_names_hash }
        };
        let split_ids = self.splits.list_ids();
        let plan_splits =
            |kind: FitKind| split_ids.iter().zip(&split_digests).map(move |(&id, digest)| plan_fit(id, digest, kind));
        let mut fits: Vec<PlannedFit> = plan_splits(FitKind::Split).collect();
        for &fraction in &experiment.learning_curve {
            fits.extend(plan_splits(FitKind::TrainingFraction(fraction)));
        }
        if design.method.needs_training_error() {
            fits.push(plan_fit(SplitId::default(), &[], FitKind::AllRows));
        }
        for index in 0..self.count_reruns(experiment, &design) as u32 {
            fits.extend(plan_splits(FitKind::Rerun(index)));
        }

        let effective_counts = self.splits.count_effective_rows();
        let entry = DatasetEntry {
            name: name.to_owned(),
            target: Some(data.schema().target_name().to_owned()),
            training_class_count: Some(data.count_training_classes().len()),
            leak_control: LeakControl::from_dataset(data),
            time: data.schema().time_name().map(str::to_owned),
            weight: data
                .schema()
                .weight_name()
                .map(|name| WeightEntry { column: name.to_owned(), effective_row_count: effective_counts.total }),
            effective_class_counts: effective_counts.by_class,
            bootstrap_units: (design.splits == 1).then_some(if data.groups.is_some() {
                BootstrapUnits::Groups
            } else {
                BootstrapUnits::Rows
            }),
            row_count: data.row_count(),
            column_count: data.columns().len() + data.text_columns().len(),
            text_columns: data.schema().text_names().to_vec(),
            classes: data.classes.clone(),
            class_counts: data.count_rows_per_class(),
            positive: data.positive.map(|class| data.classes[class].clone()),
            design,
            splits_hash: Digest::from_parts(&[split_digests.as_flattened()]),
            plan: FitPlan::compute_key(&fits),
            data_hash,
            column_names_hash,
            feature_names: match experiment.importance {
                true => data.schema().iter_input_names().cloned().collect(),
                false => Vec::new(),
            },
            rerun_variation: Vec::new(),
            warnings: [&self.warnings[..], &leak_warnings].concat(),
        };
        (entry, fits)
    }

    /// The input of the fit of `kind` on the split `id`. `all_rows` is a view of the whole data set.
    pub(crate) fn prepare_fit(&self, all_rows: &View, id: SplitId, kind: FitKind) -> FitInput {
        let stream = match kind {
            FitKind::AllRows => Stream::new(self.seed).step("all rows", 0),
            _ => id.derive_fit_stream(self.seed),
        };
        let Split { train, test } = match kind {
            FitKind::AllRows => {
                Split { train: Sample::clone(all_rows.sample()), test: all_rows.row_indices().to_vec() }
            }
            FitKind::TrainingFraction(fraction) => {
                let split = self.splits.get_split(id);
                Split { train: draw_subsample(&self.data, &split.train, fraction, stream.step("share", 0)), ..split }
            }
            FitKind::Split | FitKind::Rerun(_) => self.splits.get_split(id),
        };
        FitInput { train: all_rows.select_fold(train), test_rows: test, stream }
    }
}

/// Fails if the learner of `spec` cannot be fitted on `data`.
pub(super) fn validate_learner(spec: &LearnerSpec, data: &Dataset) -> Result<()> {
    let learner = &*spec.configured.learner;
    validate_weight_support(learner, &format!("learner `{}`", spec.learner_name), data)
        .and_then(|()| learner.validate_dataset(data))
        .map_err(|error| error.or_at(&spec.location))
}

/// The text that stands for `kind` in the key of a stored fit. Changing it invalidates all stored fits.
fn format_key_part(kind: FitKind) -> String {
    match kind {
        FitKind::Split => "split".to_owned(),
        FitKind::TrainingFraction(fraction) => format!("share {fraction}"),
        FitKind::Rerun(index) => format!("rerun {index}"),
        FitKind::AllRows => "all rows".to_owned(),
    }
}
