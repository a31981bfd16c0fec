//! Hyperparameter search by cross-validation on the training rows, which makes an evaluation nested.

use super::cross_val_predict::{Concurrency, InnerFold, StreamNames, cross_val_predict, split_training_rows};
use super::racing::{SearchMethod, SearchSchedule, compute_confidence_penalty, sum_random_label_losses};
use crate::data::dataset::{Dataset, Shape};
use crate::data::sample::Sample;
use crate::error::{Error, Result};
use crate::learn::context::{FitContext, FitError, FitResult};
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::learner::{Abilities, Learner, Model, Needs, TextInput, estimate_shared_seconds};
use crate::learn::scheduling::SchedulingHints;
use crate::learn::view::View;
use crate::metrics::fold_scores::{FoldScores, average_folds, pool_calibration_error};
use crate::metrics::metric::Metric;
use crate::metrics::predictions::{Predictions, ScoreKind};
use crate::metrics::scorer::{Scorer, Truth};
use crate::numeric::range::Count;
use crate::preprocessing::default_tfidf::add_default_tfidf;
use crate::resample::units::count_units;
use std::sync::Arc;

/// The valid range of [`SearchParams::folds`].
pub(crate) const FOLD_RANGE: Count = Count(2, 1000);

/// Means closer than this are tied: equal ones can differ in the last bit if the fold scores are in another order.
pub(super) const TIE_TOLERANCE: f64 = 1e-12;

/// The value of one hyperparameter of a [`Candidate`], as it is reported.
#[derive(Clone, Debug)]
pub struct Hyperparameter {
    /// Its name.
    pub key: String,
    /// Its value, formatted.
    pub value: String,
    /// Whether the value is at an end of the searched range, so that a better one may lie outside it.
    pub is_on_edge: bool,
}

/// A learner that a search may select.
#[derive(Clone)]
pub struct Candidate {
    /// The learner.
    pub learner: Arc<dyn Learner>,
    /// The values that distinguish it from the other candidates.
    pub hyperparameters: Vec<Hyperparameter>,
    /// A cheaper learner that the inner folds score instead of `learner`.
    pub(crate) proxy: Option<Arc<dyn Learner>>,
}

impl Candidate {
    /// A candidate with no reported hyperparameters.
    pub fn new(learner: impl Learner + 'static) -> Self {
        Self { learner: Arc::new(learner), hyperparameters: Vec::new(), proxy: None }
    }

    /// Reports `value` for `key` if this candidate is selected.
    #[must_use]
    pub fn with_hyperparameter(mut self, key: impl Into<String>, value: impl ToString) -> Self {
        self.hyperparameters.push(Hyperparameter { key: key.into(), value: value.to_string(), is_on_edge: false });
        self
    }

    /// The hyperparameters as `c=1,gamma=0.1`.
    pub(crate) fn format_label(&self) -> String {
        let format_pair = |Hyperparameter { key, value, .. }: &Hyperparameter| format!("{key}={value}");
        self.hyperparameters.iter().map(format_pair).collect::<Vec<_>>().join(",")
    }

    /// Records that this candidate has no score, because of `cause`.
    pub(crate) fn report_failure(&self, cause: &dyn std::fmt::Display, context: &FitContext) {
        context.add_diagnostic(FitDiagnostic::CandidateFailed {
            candidate: self.format_label(),
            cause: cause.to_string(),
        });
    }

    /// The error of a search whose candidates all failed, of which this is the first.
    pub(crate) fn create_search_error(&self, cause: &FitError) -> FitError {
        FitError::Other(format!("every tuning candidate failed; the first, {}: {cause}", self.format_label()))
    }
}

/// The parameters of a [`HyperparameterSearch`].
#[derive(Clone)]
pub struct SearchParams {
    /// The learners to compare; at least one. The first wins a tie.
    pub candidates: Vec<Candidate>,
    /// The number of inner folds, from 2 to 1,000. Default: 5.
    pub folds: usize,
    /// The first of these metrics that the candidates' scores support selects the best candidate. Default: F1.
    pub metrics: Vec<Metric>,
    /// Whether every candidate is scored on every fold. Default: [`SearchMethod::Exhaustive`].
    pub method: SearchMethod,
}

impl Default for SearchParams {
    fn default() -> Self {
        Self { candidates: Vec::new(), folds: 5, metrics: vec![Metric::F1], method: SearchMethod::default() }
    }
}

/// Cross-validates each candidate on the training rows, and refits the one with the best mean score on all of them.
pub struct HyperparameterSearch {
    params: SearchParams,
}

/// A candidate's scores on the inner folds so far.
#[derive(Default)]
struct ScoredCandidate {
    /// The index into [`SearchParams::candidates`].
    index: usize,
    folds: Vec<FoldScores>,
    /// [`sum_random_label_losses`] over those folds, in a race by log loss.
    random_label_loss: f64,
}

/// The state of a search.
#[derive(Default)]
struct SearchState {
    /// The candidates that have been scored on every fold so far, by ascending index.
    active: Vec<ScoredCandidate>,
    /// The indices of the candidates that racing eliminated.
    eliminated: Vec<usize>,
    /// The index of each candidate that failed, with its first error.
    failures: Vec<(usize, FitError)>,
    fit_count: usize,
}

impl HyperparameterSearch {
    /// Validates `params`, and drops the metrics that need probabilities if a candidate gives decision scores.
    pub fn new(mut params: SearchParams) -> Result<Self> {
        FOLD_RANGE.validate("folds", params.folds)?;
        if params.candidates.is_empty() {
            return Err(Error::invalid_parameter("candidates", "`candidates` is empty"));
        }
        let Some(&first_metric) = params.metrics.first() else {
            return Err(Error::invalid_parameter("metrics", "`metrics` is empty"));
        };
        if params.candidates.iter().any(|candidate| candidate.learner.abilities().scores == ScoreKind::Margin) {
            params.metrics.retain(|metric| !metric.needs_probabilities());
        }
        if params.metrics.is_empty() {
            let message =
                format!("tuning by `{}` needs probabilities, and this learner gives margins", first_metric.name());
            let help = "choose another `tuning.metric`, or set `probability: true` on an SVM or AdaBoost";
            return Err(Error::invalid_parameter("metrics", message).with_help(help));
        }
        for candidate in &mut params.candidates {
            candidate.learner = add_default_tfidf(candidate.learner.clone());
        }
        Ok(Self { params })
    }

    /// The metrics that remain after validation.
    pub(crate) fn metrics(&self) -> &[Metric] {
        &self.params.metrics
    }

    /// The number of inner folds.
    pub(crate) fn fold_count(&self) -> usize {
        self.params.folds
    }

    fn create_schedule(&self, selected_count: usize) -> SearchSchedule {
        SearchSchedule { method: self.params.method, selected_count }
    }

    /// The learner that the inner folds score for the candidate at `index`.
    fn get_scored_learner(&self, index: usize) -> &dyn Learner {
        let candidate = &self.params.candidates[index];
        &**candidate.proxy.as_ref().unwrap_or(&candidate.learner)
    }

    fn list_scored_learners(&self) -> Vec<&dyn Learner> {
        (0..self.params.candidates.len()).map(|index| self.get_scored_learner(index)).collect()
    }

    /// Scores the active candidates on `folds`, and moves those that fail to the failures.
    fn score_round(
        &self,
        state: &mut SearchState,
        train: &View,
        folds: &[InnerFold],
        context: &FitContext,
    ) -> FitResult<()> {
        let data = train.data();
        let needs_penalty = self.params.method == SearchMethod::Racing && self.metrics().contains(&Metric::LogLoss);
        let score_fold = |_: &View, test: &Sample, predictions: Predictions| {
            let labels: Vec<u32> = test.rows.iter().map(|&row| data.labels[row as usize]).collect();
            let weights = data.list_total_weights(test);
            let truth = Truth { labels: &labels, weights: Some(&weights), positive: data.positive };
            let random_label_loss = if needs_penalty { sum_random_label_losses(&predictions) } else { 0.0 };
            (FoldScores::new(&Scorer::new(&predictions, truth), self.metrics()), random_label_loss)
        };
        let learners: Vec<_> = state.active.iter().map(|scored| self.get_scored_learner(scored.index)).collect();
        let results = cross_val_predict(&learners, train, folds, Concurrency::Parallel, context, score_fold)?;
        state.fit_count += learners.len() * folds.len();
        for (mut scored, result) in std::mem::take(&mut state.active).into_iter().zip(results) {
            match result {
                Ok(folds) => {
                    for (scores, random_label_loss) in folds {
                        scored.folds.push(scores);
                        scored.random_label_loss += random_label_loss;
                    }
                    state.active.push(scored);
                }
                Err(cause) => state.failures.push((scored.index, cause)),
            }
        }
        Ok(())
    }

    /// The mean of the metric at `metric_index` over the folds of `scored`, negated if lower is better.
    fn compute_score(&self, scored: &ScoredCandidate, metric_index: usize) -> Option<f64> {
        let metric = self.metrics()[metric_index];
        let mean = match metric {
            Metric::CalibrationError => pool_calibration_error(&scored.folds),
            _ => average_folds(&scored.folds, metric_index),
        };
        mean.map(|mean| metric.to_higher_is_better(mean))
    }

    /// The index of the first metric for which `is_usable` holds, or else of the last.
    fn select_metric(&self, is_usable: impl Fn(usize) -> bool) -> usize {
        let last_index = self.metrics().len() - 1;
        (0..last_index).find(|&index| is_usable(index)).unwrap_or(last_index)
    }

    /// Keeps the best `survivor_count` active candidates, and those that are tied with one of them. So all stay while
    /// the folds lack a class that the metric needs.
    fn eliminate_candidates(&self, state: &mut SearchState, survivor_count: usize, folds: &[InnerFold]) {
        let metric_index = self.select_metric(|index| {
            let requirement = self.metrics()[index].get_requirement();
            state.active.iter().flat_map(|scored| &scored.folds).all(|fold| fold.meets_requirement(requirement))
        });
        let count_rows = |folds: &[InnerFold]| folds.iter().map(|fold| fold.test.rows.len()).sum::<usize>();
        let compute_score = |scored: &ScoredCandidate| {
            let score = self.compute_score(scored, metric_index).unwrap_or(f64::NEG_INFINITY);
            if self.metrics()[metric_index] != Metric::LogLoss {
                return score;
            }
            let scored_row_count = count_rows(&folds[..scored.folds.len()]);
            score - compute_confidence_penalty(scored.random_label_loss, scored_row_count, count_rows(folds))
        };
        let mut scores: Vec<f64> = state.active.iter().map(compute_score).collect();
        scores.sort_by(|a, b| b.total_cmp(a));
        let Some(cutoff) = scores.get(survivor_count - 1) else { return };
        let eliminated = state.active.extract_if(.., |scored| compute_score(scored) < cutoff - TIE_TOLERANCE);
        state.eliminated.extend(eliminated.map(|scored| scored.index));
    }

    /// Runs the rounds of `schedule`. If all the candidates that remain fail, the eliminated ones start again.
    fn run_rounds(&self, schedule: SearchSchedule, train: &View, context: &FitContext) -> FitResult<SearchState> {
        let names = StreamNames { split: "tune", fold: "inner" };
        let folds = split_training_rows(train, self.params.folds, names, "`tune`", context)?;
        let mut state = SearchState { eliminated: (0..self.params.candidates.len()).collect(), ..Default::default() };
        while state.active.is_empty() && !state.eliminated.is_empty() {
            state.eliminated.sort_unstable();
            state.active =
                state.eliminated.drain(..).map(|index| ScoredCandidate { index, ..Default::default() }).collect();
            let mut survivor_count = state.active.len();
            for range in schedule.list_fold_ranges(folds.len()) {
                if range.start > 0 {
                    survivor_count = schedule.count_survivors(survivor_count);
                    self.eliminate_candidates(&mut state, survivor_count, &folds);
                }
                if schedule.is_decided(state.active.len()) {
                    break;
                }
                self.score_round(&mut state, train, &folds[range], context)?;
            }
        }
        state.failures.sort_by_key(|&(index, _)| index);
        Ok(state)
    }

    /// From 1 to `selected_count` candidates, with the best means. Those without a score are reported as diagnostics.
    pub(crate) fn select_candidates(
        &self,
        selected_count: usize,
        train: &View,
        context: &FitContext,
    ) -> FitResult<Vec<&Candidate>> {
        let candidates = &self.params.candidates;
        let schedule = self.create_schedule(selected_count);
        let SearchState { active, failures, fit_count, .. } = self.run_rounds(schedule, train, context)?;
        if let ([], [(index, cause), ..]) = (&active[..], &failures[..]) {
            return Err(candidates[*index].create_search_error(cause));
        }
        for (index, cause) in failures {
            candidates[index].report_failure(&cause, context);
        }
        if self.params.method == SearchMethod::Racing {
            context.add_diagnostic(FitDiagnostic::RaceFinished { candidate_count: candidates.len(), fit_count });
        }
        if schedule.is_decided(active.len()) {
            return Ok(active.iter().map(|scored| &candidates[scored.index]).collect());
        }
        // Only its predictions show whether a `command` learner gives scores.
        let metric_index =
            self.select_metric(|index| active.iter().all(|scored| self.compute_score(scored, index).is_some()));
        if metric_index > 0 {
            context.add_diagnostic(FitDiagnostic::HyperparameterSelected {
                key: "tuning.metric".to_owned(),
                value: self.metrics()[metric_index].name().to_owned(),
                on_edge: false,
            });
        }
        let mut remaining = Vec::new();
        for scored in &active {
            let candidate = &candidates[scored.index];
            let score = self.compute_score(scored, metric_index);
            if score.is_none() {
                candidate.report_failure(&"the tuning metric is undefined in every inner fold", context);
            }
            remaining.push((candidate, score.unwrap_or(f64::NEG_INFINITY)));
        }
        let remove_best = |_| {
            let is_better = |index: usize, best: usize| remaining[index].1 > remaining[best].1 + TIE_TOLERANCE;
            let best = (1..remaining.len()).fold(0, |best, index| if is_better(index, best) { index } else { best });
            remaining.remove(best).0
        };
        Ok((0..selected_count.min(active.len())).map(remove_best).collect())
    }

    /// The time and memory of [`Self::select_candidates`].
    pub(crate) fn estimate_selection_needs(&self, selected_count: usize, shape: &Shape) -> Needs {
        let learners = self.list_scored_learners();
        let inner_shape = shape.with_row_count(shape.row_count - shape.row_count / self.params.folds);
        let inner = Needs::from_sequence(learners.iter().map(|learner| learner.needs(&inner_shape)));
        let seconds_per_candidate = estimate_shared_seconds(&learners, &inner_shape) / learners.len() as f64;
        // However few candidates remain to share it, a fold costs one whole fit.
        let estimate_fold_seconds =
            |count: usize| (seconds_per_candidate * count as f64).max(inner.seconds / learners.len() as f64);
        let counts = self.create_schedule(selected_count).count_candidates_by_fold(learners.len(), self.params.folds);
        Needs {
            seconds: counts.into_iter().map(estimate_fold_seconds).sum(),
            min_memory: 0,
            useful_memory: inner.useful_memory.saturating_mul(rayon::current_num_threads() as u64),
        }
    }

    /// The inner fits of [`Self::select_candidates`], with those that are nested in them.
    pub(crate) fn count_selection_fits(&self, selected_count: usize) -> usize {
        let learners = self.list_scored_learners();
        let counts = self.create_schedule(selected_count).count_candidates_by_fold(learners.len(), self.params.folds);
        counts.iter().sum::<usize>().saturating_mul(count_mean_inner_fits(&learners).saturating_add(1))
    }
}

/// The mean of [`Learner::count_inner_fits`] over `learners`, rounded up.
pub(crate) fn count_mean_inner_fits(learners: &[&dyn Learner]) -> usize {
    learners.iter().map(|learner| learner.count_inner_fits()).fold(0, usize::saturating_add).div_ceil(learners.len())
}

impl Learner for HyperparameterSearch {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        let best_candidate = self.select_candidates(1, train, context)?[0];
        for Hyperparameter { key, value, is_on_edge } in best_candidate.hyperparameters.iter().cloned() {
            context.add_diagnostic(FitDiagnostic::HyperparameterSelected { key, value, on_edge: is_on_edge });
        }
        best_candidate.learner.fit(train, context)
    }

    fn abilities(&self) -> Abilities {
        Abilities::from_learners(&self.sub_learners())
    }

    fn text_input(&self) -> TextInput {
        TextInput::from_inner_folds(&self.sub_learners())
    }

    fn needs(&self, shape: &Shape) -> Needs {
        let learners = self.sub_learners();
        let refit = Needs::from_sequence(learners.iter().map(|learner| learner.needs(shape)));
        Needs::from_sequence([
            self.estimate_selection_needs(1, shape),
            Needs { seconds: refit.seconds / learners.len() as f64, ..refit },
        ])
    }

    fn count_inner_fits(&self) -> usize {
        self.count_selection_fits(1).saturating_add(count_mean_inner_fits(&self.sub_learners()))
    }

    fn validate_dataset(&self, data: &Dataset) -> Result<()> {
        let fold_count = self.params.folds;
        let unit_count = count_units(data);
        if fold_count > unit_count {
            let message = format!(
                "tuning asks for {fold_count} inner folds, and a data set has only {unit_count} rows or groups"
            );
            return Err(Error::new(message).with_help("lower `tuning.folds`"));
        }
        self.sub_learners().iter().try_for_each(|learner| learner.validate_dataset(data))
    }

    fn sub_learners(&self) -> Vec<&dyn Learner> {
        self.params.candidates.iter().map(|candidate| &*candidate.learner).collect()
    }

    fn scheduling_hints(&self) -> SchedulingHints {
        let hints = self.params.candidates.iter().map(|candidate| candidate.learner.scheduling_hints());
        // Most of its work is on inner folds, which no other learner shares.
        SchedulingHints {
            cache_group_key: None,
            reuses_slowest_fit: false,
            ..SchedulingHints::from_sub_learners(hints)
        }
    }
}
