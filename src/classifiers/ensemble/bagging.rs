//! Bagging (Breiman, 1996): a vote of members that are fitted on bootstrap samples.

use super::base_learner::{BaseLearner, LearnerId, MEMBER_RANGE};
use super::bootstrap::{Bootstrap, Replacement};
use super::ensemble_model::{
    Aggregation, EnsembleModel, TaskSizes, Vote, estimate_vote_memory, reduce_in_order, score_table_bytes,
};
use super::memory_budget::{MemberBudget, MemberSizes};
use crate::classifiers::tree::decision_tree::DecisionTree;
use crate::classifiers::tree::params::TreeParams;
use crate::classifiers::vote::ScoreAccumulator;
use crate::data::dataset::Shape;
use crate::data::sample::Sample;
use crate::error::Result;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::fit_cache::CacheKey;
use crate::learn::learner::{Abilities, Learner, Model, Needs};
use crate::learn::scheduling::{GroupKey, SchedulingHints};
use crate::learn::view::View;
use crate::metrics::predictions::{ScoreKind, argmax};
use crate::numeric::range::Number;
use crate::random::Stream;
use std::sync::Arc;

/// The valid range of [`BaggingParams::sample_fraction`].
pub(crate) const SAMPLE_FRACTION_RANGE: Number = Number::Fraction;

/// The hyperparameters of [`Bagging`].
#[derive(Clone)]
pub struct BaggingParams {
    /// The learner of each member. Default: an unpruned decision tree.
    pub base: BaseLearner,
    /// The number of bootstrap samples, from 1 to 100,000. Default: 50.
    pub members: usize,
    /// The size of a bootstrap sample as a fraction of the training rows or groups, in (0, 1]. Default: 1.
    pub sample_fraction: f64,
    /// How the members' predictions are combined. Default: [`Vote::Soft`], which a base with a threshold rejects.
    pub vote: Vote,
    /// Whether to report the out-of-bag accuracy as a diagnostic. Default: `false`.
    pub oob: bool,
}

impl Default for BaggingParams {
    fn default() -> Self {
        let base =
            BaseLearner::new(DecisionTree::new(TreeParams::default()).expect("the default parameters are valid"));
        Self { base, members: 50, sample_fraction: 1.0, vote: Vote::Soft, oob: false }
    }
}

/// Bootstrap aggregation of any learner. Where the data set has groups, it resamples whole groups.
pub struct Bagging {
    params: BaggingParams,
    /// Whether members are stored in the fold cache, where an ensemble with fewer members finds them.
    caches_members: bool,
    replacement: Replacement,
}

/// What determines the sequence of members: everything except its length.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct SequenceKey {
    base: LearnerId,
    sample_fraction_bits: u64,
    replacement: Replacement,
    stream: Stream,
}

/// Each member has its own entry, so that a small ensemble gets the time and diagnostics of its own members only.
#[derive(PartialEq, Eq, Hash)]
struct MemberKey {
    sequence: SequenceKey,
    index: usize,
}

impl CacheKey for MemberKey {
    type Value = Arc<dyn Model>;
    const IS_EVICTABLE: bool = true;

    fn measure_memory(member: &Arc<dyn Model>) -> u64 {
        member.memory()
    }
}

/// The ensembles that can share members, or the work of fitting them.
#[derive(Hash)]
struct BaggingGroup {
    base: GroupKey,
    sample_fraction_bits: u64,
}

impl Bagging {
    /// Validates `params`.
    pub fn new(params: BaggingParams) -> Result<Self> {
        MEMBER_RANGE.validate("members", params.members)?;
        SAMPLE_FRACTION_RANGE.validate("sample_fraction", params.sample_fraction)?;
        params.vote.validate_member(&*params.base.learner)?;
        // A model that fits when it predicts has no work to share, and holds the view that would cache it.
        Ok(Self { caches_members: !params.base.hints.fits_when_predicting, params, replacement: Replacement::With })
    }

    /// For a base learner that caches its own models.
    pub(super) fn without_member_cache(self) -> Self {
        Self { caches_members: false, ..self }
    }

    /// The same ensemble, whose members draw each row or group at most once.
    pub(super) fn without_replacement(self) -> Self {
        Self { replacement: Replacement::Without, ..self }
    }

    fn base_learner(&self) -> &dyn Learner {
        &*self.params.base.learner
    }

    /// The expected shape of a bootstrap sample from training rows of this `shape`.
    fn estimate_member_shape(&self, shape: &Shape) -> Shape {
        let distinct_fraction = match self.replacement {
            Replacement::With => 1.0 - libm::exp(-self.params.sample_fraction),
            Replacement::Without => self.params.sample_fraction,
        };
        shape.with_row_count((distinct_fraction * shape.row_count as f64).ceil() as usize)
    }

    fn estimate_member_sizes(&self, member_shape: &Shape) -> MemberSizes {
        MemberSizes {
            count: self.params.members,
            fit_memory: self.base_learner().needs(member_shape).min_memory,
            model_memory: self.base_learner().model_memory(member_shape),
            shares_fold_cache: self.params.base.hints.shares_fold_cache,
        }
    }

    fn fit_members(
        &self,
        train: &View,
        bootstrap: &Bootstrap,
        budget: &mut MemberBudget,
        context: &FitContext,
    ) -> FitResult<Vec<Arc<dyn Model>>> {
        let sequence = (self.caches_members && train.is_preprocessing_sample()).then(|| SequenceKey {
            base: self.params.base.id,
            sample_fraction_bits: self.params.sample_fraction.to_bits(),
            replacement: self.replacement,
            stream: context.stream(),
        });
        if let Some(sequence) = sequence {
            train.fold_cache().retain::<MemberKey>(|key| key.sequence == sequence);
        }
        let fit_member = |context: &FitContext| -> FitResult<Arc<dyn Model>> {
            Ok(self
                .base_learner()
                .fit(&train.select_subsample(draw_member_sample(bootstrap, context)), context)?
                .into())
        };
        let get_or_fit_member = |index: usize, context: &FitContext| {
            let context = &context.with_substream("member", index);
            let Some(sequence) = sequence else { return fit_member(context) };
            Ok(Arc::clone(&*train.fold_cache().get_or_compute(MemberKey { sequence, index }, context, fit_member)?))
        };
        // The first member fills the fold cache for the others.
        let leading_count = usize::from(self.params.base.hints.shares_fold_cache);
        let mut members = budget.fit_members(0..leading_count, context, get_or_fit_member)?;
        members.extend(budget.fit_members(leading_count..self.params.members, context, get_or_fit_member)?);
        Ok(members)
    }

    /// The accuracy of each row's vote among the members whose samples exclude it; `None` if there is no such row.
    fn compute_oob_accuracy(
        &self,
        model: &EnsembleModel,
        train: &View,
        bootstrap: &Bootstrap,
        context: &FitContext,
    ) -> FitResult<Option<f64>> {
        let data = train.unlabeled_data();
        let row_count = train.row_indices().len();
        let class_count = data.classes.len();
        let context = &model.reserve_accumulator(row_count, class_count, context)?;
        // The decision scores of members that were trained on different classes have no common scale.
        let gives_probabilities = self.base_learner().abilities().scores == ScoreKind::Probability;
        let vote = if gives_probabilities { self.params.vote } else { Vote::Hard };
        let mut index_of_row = vec![0u32; data.row_count()];
        for (&row, index) in train.row_indices().iter().zip(0..) {
            index_of_row[row as usize] = index;
        }
        let mut accumulator = ScoreAccumulator::new(row_count, class_count);
        let mut has_vote = vec![false; row_count];
        let predict_oob_rows = |member: usize, context: &FitContext| {
            let context = &context.with_substream("member", member);
            let rows = train.sample().exclude_rows(&draw_member_sample(bootstrap, context)).rows;
            if rows.is_empty() {
                return Ok(None);
            }
            let predictions = vote.predict_member(&*model.members[member], data, &rows, context)?;
            Ok(Some((rows, predictions)))
        };
        let sizes = TaskSizes {
            count: self.params.members,
            result_bytes: 4 * row_count * class_count,
            working_bytes: model.member_memory,
        };
        reduce_in_order(sizes, context, predict_oob_rows, |_, result| {
            let Some((rows, predictions)) = result else { return Ok(()) };
            let indices = rows.iter().map(|&row| index_of_row[row as usize] as usize);
            accumulator.add_predictions(&predictions, 1.0, indices.inspect(|&index| has_vote[index] = true))
        })?;
        let weights = train.data().list_total_weights(train.sample());
        let mut correct_weight = 0.0;
        let mut total_weight = 0.0;
        for (index, sums) in accumulator.into_sums().chunks_exact(class_count).enumerate() {
            if has_vote[index] {
                correct_weight += if argmax(sums) == train.label_at(index) { weights[index] } else { 0.0 };
                total_weight += weights[index];
            }
        }
        Ok((total_weight > 0.0).then(|| correct_weight / total_weight))
    }
}

fn draw_member_sample(bootstrap: &Bootstrap, member_context: &FitContext) -> Sample {
    bootstrap.draw_sample(member_context.stream().step("sample", 0))
}

impl Learner for Bagging {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        let BaggingParams { sample_fraction, vote, oob, .. } = self.params;
        let shape = train.compute_shape();
        let bootstrap = Bootstrap::new(train, sample_fraction, self.replacement);
        let sizes = self.estimate_member_sizes(&self.estimate_member_shape(&shape));
        let mut budget = MemberBudget::new(sizes, train, context);
        let members = self.fit_members(train, &bootstrap, &mut budget, context)?;
        let mut aggregation = Aggregation::Mean;
        if vote == Vote::Soft {
            // A merged model is no larger than its members together, nor than one model of all rows.
            budget.require_bytes(self.base_learner().model_memory(&shape).min(budget.kept_bytes()))?;
            aggregation = self.base_learner().merge_models(&members).map_or(Aggregation::Mean, Aggregation::Merged);
        }
        let weights = vec![1.0; members.len()];
        let model = EnsembleModel { members, weights, vote, member_memory: sizes.fit_memory, aggregation };
        if oob && train.data().timeline.is_some() {
            context.add_diagnostic(FitDiagnostic::OutOfBagIgnoresTime);
        } else if oob && train.follows_supervised_step() {
            context.add_diagnostic(FitDiagnostic::OutOfBagOmitted);
        } else if oob {
            budget.require_bytes(2 * score_table_bytes(shape.row_count, shape.class_count))?;
            if let Some(accuracy) = self.compute_oob_accuracy(&model, train, &bootstrap, context)? {
                context.add_diagnostic(FitDiagnostic::OutOfBagAccuracy(accuracy));
            }
        }
        Ok(Box::new(model))
    }

    fn has_threshold(&self) -> bool {
        false
    }

    fn has_log_odds(&self) -> bool {
        self.params.vote == Vote::Soft && self.base_learner().has_log_odds()
    }

    fn abilities(&self) -> Abilities {
        let base = self.base_learner().abilities();
        if self.params.vote == Vote::Soft { base } else { Abilities { scores: ScoreKind::Probability, ..base } }
    }

    fn needs(&self, shape: &Shape) -> Needs {
        let member_shape = self.estimate_member_shape(shape);
        let member = self.base_learner().needs(&member_shape);
        let sizes = self.estimate_member_sizes(&member_shape);
        // What members share is held once, and is sized for the whole fold.
        let shared = if sizes.shares_fold_cache { self.base_learner().needs(shape) } else { Needs::default() };
        let member_memory = if sizes.shares_fold_cache { member.min_memory } else { member.useful_memory };
        let working_memory = shared.useful_memory + estimate_vote_memory(shape);
        Needs {
            seconds: sizes.count as f64 * (member.seconds + 5e-9 * shape.row_count as f64),
            // Kept members are counted as they are fitted, since most are far smaller than their estimate.
            min_memory: member.min_memory.max(shared.min_memory),
            useful_memory: working_memory
                .saturating_add(member_memory.saturating_mul(sizes.max_concurrency()))
                .saturating_add(sizes.caching_memory()),
        }
    }

    fn model_memory(&self, shape: &Shape) -> u64 {
        let member_bytes = self.estimate_member_sizes(&self.estimate_member_shape(shape)).total_model_memory();
        member_bytes.saturating_add(self.base_learner().model_memory(shape))
    }

    fn count_inner_fits(&self) -> usize {
        self.base_learner().count_inner_fits().saturating_mul(self.params.members)
    }

    fn sub_learners(&self) -> Vec<&dyn Learner> {
        vec![self.base_learner()]
    }

    fn scheduling_hints(&self) -> SchedulingHints {
        let base = &self.params.base;
        base.create_ensemble_hints(GroupKey::new(&BaggingGroup {
            base: base.hints.cache_group_key.unwrap_or_else(|| GroupKey::new(&base.id)),
            sample_fraction_bits: self.params.sample_fraction.to_bits(),
        }))
    }
}
