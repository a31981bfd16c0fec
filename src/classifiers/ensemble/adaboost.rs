//! Multi-class AdaBoost by reweighting: SAMME (Zhu, Zou, Rosset and Hastie, 2009).

use super::base_learner::{BaseLearner, LearnerId, MEMBER_RANGE};
use super::ensemble_model::{Aggregation, EnsembleModel, Vote, estimate_vote_memory};
use super::memory_budget::{MemberBudget, MemberSizes};
use crate::classifiers::delegate::delegate_learner;
use crate::classifiers::tree::decision_tree::DecisionTree;
use crate::classifiers::tree::params::TreeParams;
use crate::data::dataset::Shape;
use crate::error::{Error, Result};
use crate::learn::context::{FitContext, FitResult};
use crate::learn::fit_cache::CacheKey;
use crate::learn::learner::{Abilities, Learner, Model, Needs};
use crate::learn::scheduling::{GroupKey, SchedulingHints};
use crate::learn::view::View;
use crate::metrics::predictions::ScoreKind;
use crate::model_selection::calibration::{Calibration, normalize_scores};
use crate::numeric::range::Number;
use crate::random::Stream;
use std::sync::Arc;

/// The valid range of [`AdaBoostParams::learning_rate`].
pub(crate) const LEARNING_RATE_RANGE: Number = Number::Positive;

/// Training rows are predicted in blocks of about this many scores, which a member may compute to find its labels.
const SCORES_PER_BLOCK: usize = 1 << 18;

/// The hyperparameters of [`AdaBoost`].
#[derive(Clone)]
pub struct AdaBoostParams {
    /// The learner of each round; it must support sample weights. Default: a decision tree of depth 1.
    pub base: BaseLearner,
    /// The maximum number of rounds, from 1 to 100,000. Default: 50.
    pub members: usize,
    /// The positive factor on each estimator weight. Default: 1.
    pub learning_rate: f64,
    /// Whether the scores are calibrated to probabilities by inner cross-validation. Default: `false`.
    pub probability: bool,
}

impl Default for AdaBoostParams {
    fn default() -> Self {
        let stump = DecisionTree::new(TreeParams { max_depth: Some(1), ..TreeParams::default() });
        let base = BaseLearner::new(stump.expect("the parameters of a stump are valid"));
        Self { base, members: 50, learning_rate: 1.0, probability: false }
    }
}

/// AdaBoost for any number of classes, equivalent to scikit-learn's `AdaBoostClassifier`.
pub struct AdaBoost(Calibration);

delegate_learner!(AdaBoost);

impl AdaBoost {
    /// Validates `params`.
    pub fn new(params: AdaBoostParams) -> Result<Self> {
        let AdaBoostParams { base, members, learning_rate, probability } = params;
        if !base.learner.abilities().weights {
            let message = format!("`adaboost` reweights the rows, and its base `{}` takes no weights", base.type_name);
            let help = "boost a `tree`, an `svm` or a `linear_svm`, or use `bagging`";
            return Err(Error::invalid_parameter("base", message).with_help(help));
        }
        MEMBER_RANGE.validate("members", members)?;
        LEARNING_RATE_RANGE.validate("learning_rate", learning_rate)?;
        Ok(Self(Calibration::new(Samme { base, max_rounds: members, learning_rate }, probability)))
    }
}

/// The uncalibrated algorithm.
struct Samme {
    base: BaseLearner,
    max_rounds: usize,
    learning_rate: f64,
}

#[derive(Clone)]
struct Round {
    model: Arc<dyn Model>,
    /// Its weight in the vote, divided by the learning rate; 0 if it is no better than chance.
    estimator_weight: f64,
    /// Whether boosting stops here, because the model has no training error or is no better than chance.
    is_last: bool,
}

/// The hyperparameters that determine the sequence of rounds: all except its length.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct SequenceKey {
    base: LearnerId,
    learning_rate_bits: u64,
}

#[derive(PartialEq, Eq, Hash)]
struct RoundKey {
    sequence: SequenceKey,
    stream: Stream,
    index: usize,
}

impl CacheKey for RoundKey {
    type Value = Round;
    const IS_EVICTABLE: bool = true;

    fn measure_memory(round: &Round) -> u64 {
        round.model.memory()
    }
}

impl Samme {
    fn to_sequence_key(&self) -> SequenceKey {
        SequenceKey { base: self.base.id, learning_rate_bits: self.learning_rate.to_bits() }
    }

    /// Fits one member with the sample `weights`, and then shifts them towards the rows that it misclassifies.
    /// Its estimator weight is `ln((1 - error) / error) + ln(class_count - 1)`.
    fn fit_round(&self, train: &View, weights: &mut [f64], class_count: f64, context: &FitContext) -> FitResult<Round> {
        let counts = &train.sample().counts;
        // A mean of 1 keeps the meaning of an SVM's C. As in scikit-learn, no positive weight underflows to 0.
        let row_count = train.sample().total_count() as f64;
        let total_weight: f64 = counts.iter().zip(&*weights).map(|(&count, weight)| f64::from(count) * weight).sum();
        let scale = row_count / total_weight;
        let min_weight = row_count * f64::EPSILON;
        for weight in weights.iter_mut() {
            *weight = if *weight > 0.0 { min_weight.max(*weight * scale) } else { 0.0 };
        }

        let model: Arc<dyn Model> = self.base.learner.fit(&train.with_weights(&*weights), context)?.into();
        let labels = self.predict_training_labels(&*model, train, context)?;
        let is_correct = |index: usize| labels[index] as usize == train.label_at(index);
        let mut correct_weight = 0.0;
        let mut error_weight = 0.0;
        for (index, (&count, weight)) in counts.iter().zip(&*weights).enumerate() {
            let weight = f64::from(count) * weight;
            let indicator = f64::from(u8::from(is_correct(index)));
            correct_weight += weight * indicator;
            error_weight += weight * (1.0 - indicator);
        }
        if error_weight == 0.0 {
            return Ok(Round { model, estimator_weight: 1.0 / self.learning_rate, is_last: true });
        }
        let estimator_weight = libm::log(correct_weight / error_weight * (class_count - 1.0));
        if estimator_weight <= 1e-12 {
            return Ok(Round { model, estimator_weight: 0.0, is_last: true });
        }
        // Lowering the weights of correct rows, instead of raising the others, cannot overflow.
        let factors = [1.0, libm::exp(-self.learning_rate * estimator_weight).max(1e-100)];
        for (index, weight) in weights.iter_mut().enumerate() {
            *weight *= factors[usize::from(is_correct(index))];
        }
        Ok(Round { model, estimator_weight, is_last: false })
    }

    fn predict_training_labels(&self, model: &dyn Model, train: &View, context: &FitContext) -> FitResult<Vec<u32>> {
        let data = train.unlabeled_data();
        if self.base.hints.fits_when_predicting {
            return model.predict_labels(data, train.row_indices(), context);
        }
        let mut labels = Vec::with_capacity(train.row_indices().len());
        for rows in train.row_indices().chunks(SCORES_PER_BLOCK.div_ceil(data.classes.len())) {
            labels.extend(model.predict_labels(data, rows, context)?);
        }
        Ok(labels)
    }

    fn estimate_member_sizes(&self, shape: &Shape) -> MemberSizes {
        MemberSizes {
            count: self.max_rounds,
            // A round also holds the weights, twice, and the labels.
            fit_memory: self.base.learner.needs(shape).min_memory + 32 * shape.row_count as u64,
            model_memory: self.base.learner.model_memory(shape),
            shares_fold_cache: self.base.hints.shares_fold_cache,
        }
    }

    fn is_complete(&self, rounds: &[Round]) -> bool {
        rounds.len() == self.max_rounds || rounds.last().is_some_and(|round| round.is_last)
    }

    fn create_round_key(&self, index: usize, context: &FitContext) -> RoundKey {
        RoundKey { sequence: self.to_sequence_key(), stream: context.stream(), index }
    }

    /// All rounds, if a fit with at least as many left them in the fold cache.
    fn find_cached_rounds(&self, train: &View, context: &FitContext) -> Option<Vec<Round>> {
        let mut rounds = Vec::new();
        while !self.is_complete(&rounds) {
            let round = train.fold_cache().get(&self.create_round_key(rounds.len(), context), context)?;
            rounds.push(Round::clone(&round));
        }
        Some(rounds)
    }

    fn fit_rounds(&self, train: &View, class_count: f64, context: &FitContext) -> FitResult<Vec<Round>> {
        let is_cacheable = train.is_preprocessing_sample();
        if is_cacheable {
            if let Some(rounds) = self.find_cached_rounds(train, context) {
                return Ok(rounds);
            }
            // The sample weights after the cached rounds are not kept, so all rounds are fitted again.
            train.fold_cache().retain::<RoundKey>(|_| false);
        }
        let mut weights = train.weights().map_or_else(|| vec![1.0; train.row_indices().len()], <[f64]>::to_vec);
        let mut budget = MemberBudget::new(self.estimate_member_sizes(&train.compute_shape()), train, context);
        let mut rounds = Vec::new();
        while !self.is_complete(&rounds) {
            context.check()?;
            let index = rounds.len();
            let round_context = context.with_substream("member", index).with_memory(budget.compute_next_grant()?);
            let mut fit_round = |context: &FitContext| self.fit_round(train, &mut weights, class_count, context);
            let round = if is_cacheable {
                let key = self.create_round_key(index, context);
                Round::clone(&*train.fold_cache().get_or_compute(key, &round_context, fit_round)?)
            } else {
                fit_round(&round_context)?
            };
            budget.add_member(&*round.model);
            rounds.push(round);
        }
        Ok(rounds)
    }
}

/// Converts vote fractions to the values of scikit-learn's `predict_proba`: the softmax of SAMME's decision scores
/// over `class_count - 1`. They stay near `1 / class_count`, so they only rank. A class absent from training gets 0.
fn convert_vote_fractions(scores: &mut [f64], is_present: &[bool], class_count: f64) {
    let other_count = (class_count - 1.0).max(1.0);
    for (score, &is_present) in scores.iter_mut().zip(is_present) {
        *score = if is_present { libm::exp(*score * class_count / (other_count * other_count)) } else { 0.0 };
    }
    normalize_scores(scores);
}

impl Learner for Samme {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        let is_present = train.find_present_classes();
        let class_count = is_present.iter().filter(|&&is_present| is_present).count() as f64;
        let mut rounds = self.fit_rounds(train, class_count, context)?;
        match &mut rounds[..] {
            // A member that is no better than chance is dropped, unless there is no other.
            [only] => only.estimator_weight = 1.0,
            _ => rounds.retain(|round| round.estimator_weight > 0.0),
        }
        let (members, weights) = rounds.into_iter().map(|round| (round.model, round.estimator_weight)).unzip();
        let aggregation =
            Aggregation::Transformed(Box::new(move |scores| convert_vote_fractions(scores, &is_present, class_count)));
        Ok(Box::new(EnsembleModel { members, weights, vote: Vote::Hard, member_memory: 0, aggregation }))
    }

    fn has_threshold(&self) -> bool {
        false
    }

    fn has_log_odds(&self) -> bool {
        true
    }

    fn abilities(&self) -> Abilities {
        Abilities { scores: ScoreKind::Margin, ..self.base.learner.abilities() }
    }

    fn needs(&self, shape: &Shape) -> Needs {
        let round = self.base.learner.needs(shape);
        let sizes = self.estimate_member_sizes(shape);
        let working_memory = sizes.fit_memory + round.useful_memory + estimate_vote_memory(shape);
        Needs {
            seconds: self.max_rounds as f64 * (round.seconds + 2e-8 * shape.row_count as f64),
            min_memory: sizes.fit_memory,
            useful_memory: working_memory.saturating_add(sizes.caching_memory()),
        }
    }

    fn model_memory(&self, shape: &Shape) -> u64 {
        self.estimate_member_sizes(shape).total_model_memory()
    }

    fn count_inner_fits(&self) -> usize {
        self.base.learner.count_inner_fits().saturating_mul(self.max_rounds)
    }

    fn sub_learners(&self) -> Vec<&dyn Learner> {
        vec![&*self.base.learner]
    }

    fn scheduling_hints(&self) -> SchedulingHints {
        self.base.create_ensemble_hints(GroupKey::new(&self.to_sequence_key()))
    }
}
