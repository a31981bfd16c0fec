//! A study's scores as its result files store them, and their differences from another run's.

use super::noise::{Noise, Variation};
use crate::error::{Error, Result};
use crate::metrics::mean::compute_mean;
use crate::metrics::metric::Metric;
use crate::resample::splits::SplitId;
use crate::stats::corrected_t_test::compute_standard_deviation;
use crate::store::records::dataset_entry::DatasetEntry;
use crate::store::records::manifest::Manifest;
use crate::store::records::rerun_variation::RerunVariation;
use crate::store::records::score_rows::{read_scores, read_summary};
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

/// With fewer folds, the spread of their differences is too poor an estimate of the noise.
const MIN_FOLDS_FOR_SPREAD: usize = 3;

/// One metric of one learner on one data set.
#[derive(Default)]
pub(super) struct MetricScores {
    pub estimate: Option<f64>,
    pub folds: BTreeMap<SplitId, Option<f64>>,
    is_repeatable: bool,
    rerun_variation: Option<RerunVariation>,
}

#[derive(PartialEq, Eq, Hash)]
struct ScoreKey {
    dataset: String,
    learner: String,
    metric: &'static str,
}

impl ScoreKey {
    fn new(dataset: impl Into<String>, learner: impl Into<String>, metric: Metric) -> Self {
        Self { dataset: dataset.into(), learner: learner.into(), metric: metric.name() }
    }
}

/// The manifest and score tables of a result directory.
pub(super) struct StoredResults {
    pub manifest: Manifest,
    pub metrics: Vec<Metric>,
    scores: HashMap<ScoreKey, MetricScores>,
}

impl StoredResults {
    pub(super) fn read(directory: &Path) -> Result<Self> {
        let manifest = Manifest::read(directory)?;
        let parse_metric = |name: &String| {
            let create_error =
                || Error::new(format!("the results in {} have the unknown metric `{name}`", directory.display()));
            Metric::from_name(name).ok_or_else(|| create_error().with_help("upgrade foldwise"))
        };
        let metrics = manifest.metrics.iter().map(parse_metric).collect::<Result<_>>()?;
        let mut scores = HashMap::<_, MetricScores>::new();
        for row in read_scores(directory)? {
            let folds = &mut scores.entry(ScoreKey::new(row.dataset, row.learner, row.metric)).or_default().folds;
            folds.insert(SplitId { repeat: row.repeat, fold: row.fold }, row.value);
        }
        for row in read_summary(directory)? {
            scores.entry(ScoreKey::new(row.dataset, row.learner, row.metric)).or_default().estimate = row.estimate;
        }
        let repeatable: HashMap<&String, bool> =
            manifest.learners.iter().map(|learner| (&learner.name, learner.repeatable)).collect();
        for (ScoreKey { learner, .. }, scores) in &mut scores {
            scores.is_repeatable = repeatable.get(learner) != Some(&false);
        }
        for dataset in &manifest.datasets {
            for variation in &dataset.rerun_variation {
                let key = ScoreKey::new(&dataset.name, &variation.learner, parse_metric(&variation.metric)?);
                scores.entry(key).or_default().rerun_variation = Some(variation.clone());
            }
        }
        Ok(Self { manifest, metrics, scores })
    }

    pub(super) fn get_scores(&self, dataset: &str, learner: &str, metric: Metric) -> &MetricScores {
        static NO_SCORES: MetricScores =
            MetricScores { estimate: None, folds: BTreeMap::new(), is_repeatable: true, rerun_variation: None };
        self.scores.get(&ScoreKey::new(dataset, learner, metric)).unwrap_or(&NO_SCORES)
    }
}

impl MetricScores {
    /// Whether every fold and the estimate have the same value in `other`.
    pub(super) fn has_same_values(&self, other: &Self) -> bool {
        self.folds == other.folds && self.estimate == other.estimate
    }

    /// `new` minus this, on each fold where both are defined.
    pub(super) fn compute_fold_differences(&self, new: &Self) -> Vec<f64> {
        self.folds.iter().filter_map(|(split, old)| Some((*new.folds.get(split)?)? - (*old)?)).collect()
    }

    /// The mean of the folds' differences, then the difference of the estimates, which may be pooled.
    /// A side with reruns counts with its mean over all runs.
    pub(super) fn compute_changes(&self, new: &Self) -> impl Iterator<Item = f64> + use<> {
        let subtract_offsets = |offset: fn(&RerunVariation) -> f64| {
            new.rerun_variation.as_ref().map_or(0.0, offset) - self.rerun_variation.as_ref().map_or(0.0, offset)
        };
        let mean_change = compute_mean(self.compute_fold_differences(new))
            .map(|change| change + subtract_offsets(|runs| runs.mean_offset));
        let estimate_change =
            new.estimate.zip(self.estimate).map(|(new, old)| new - old + subtract_offsets(|runs| runs.estimate_offset));
        mean_change.into_iter().chain(estimate_change)
    }

    fn get_variation(&self) -> Variation<'_> {
        match &self.rerun_variation {
            _ if self.is_repeatable => Variation::Zero,
            Some(measured) => Variation::Measured(measured),
            None => Variation::Unmeasured,
        }
    }

    /// The noise in the change from this to `new`.
    pub(super) fn estimate_noise(&self, new: &Self, dataset: &DatasetEntry) -> Noise {
        Noise::from_variations([self, new].map(Self::get_variation)).unwrap_or_else(|| {
            let differences = self.compute_fold_differences(new);
            Noise::Bounded(
                match compute_standard_deviation(&differences).filter(|_| differences.len() >= MIN_FOLDS_FOR_SPREAD) {
                    Some(sd) => sd / (differences.len() as f64).sqrt(),
                    // Two runs that disagree on a fraction d of their n predictions differ by about sqrt(d / n), and
                    // the largest observed difference stands for d.
                    None => {
                        let largest = differences.iter().fold(0.0, |largest, difference| difference.abs().max(largest));
                        (largest / dataset.design.count_predictions(dataset.row_count)).sqrt()
                    }
                },
            )
        })
    }
}
