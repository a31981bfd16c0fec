//! A weighted vote of different learners, all fitted on the same rows.

use super::ensemble_model::{Aggregation, EnsembleModel, Vote, estimate_vote_memory};
use super::memory_budget::{MemberBudget, MemberSizes};
use crate::data::dataset::Shape;
use crate::error::{Error, Result};
use crate::learn::context::{FitContext, FitResult};
use crate::learn::learner::{Abilities, Learner, Model, Needs};
use crate::learn::scheduling::SchedulingHints;
use crate::learn::view::View;
use crate::metrics::predictions::ScoreKind;
use crate::numeric::range::Number;
use crate::preprocessing::default_tfidf::add_default_tfidf;
use std::sync::Arc;

/// The valid range of each of [`VotingParams::weights`].
pub(crate) const WEIGHT_RANGE: Number = Number::NonNegative;

/// The hyperparameters of [`Voting`].
#[derive(Clone, Default)]
pub struct VotingParams {
    /// The learners that vote; at least one.
    pub of: Vec<Arc<dyn Learner>>,
    /// A non-negative estimator weight for each learner, not all 0. Default: equal weights.
    pub weights: Option<Vec<f64>>,
    /// How their predictions are combined. Default: soft, unless a learner gives decision scores or has a threshold.
    pub vote: Option<Vote>,
}

/// A voting ensemble.
pub struct Voting {
    learners: Vec<Arc<dyn Learner>>,
    weights: Vec<f64>,
    vote: Vote,
    hints: SchedulingHints,
}

fn count_margin_learners(learners: &[Arc<dyn Learner>]) -> usize {
    learners.iter().filter(|learner| learner.abilities().scores == ScoreKind::Margin).count()
}

/// The default of [`VotingParams::vote`] for these `learners`.
pub(crate) fn select_default_vote(learners: &[Arc<dyn Learner>]) -> Vote {
    let has_threshold = learners.iter().any(|learner| learner.has_threshold());
    if count_margin_learners(learners) == 0 && !has_threshold { Vote::Soft } else { Vote::Hard }
}

/// Validates `weights`, and scales them so that their sums are finite.
fn normalize_weights(mut weights: Vec<f64>, learner_count: usize) -> Result<Vec<f64>> {
    if weights.len() != learner_count {
        let message = format!("`weights` has {} numbers for {learner_count} learners", weights.len());
        return Err(Error::invalid_parameter("weights", message).with_help("give one weight for each learner in `of`"));
    }
    for &weight in &weights {
        WEIGHT_RANGE.validate("weights", weight)?;
    }
    let max_weight = weights.iter().copied().fold(0.0, f64::max);
    if max_weight == 0.0 {
        let error = Error::invalid_parameter("weights", "every weight is 0");
        return Err(error.with_help("give at least one learner a weight above 0"));
    }
    for weight in &mut weights {
        // Division by a power of two is exact.
        *weight = libm::ldexp(*weight, -libm::ilogb(max_weight));
    }
    Ok(weights)
}

impl Voting {
    /// Validates `params`.
    pub fn new(params: VotingParams) -> Result<Self> {
        let VotingParams { of: learners, weights, vote } = params;
        let learners: Vec<_> = learners.into_iter().map(add_default_tfidf).collect();
        if learners.is_empty() {
            let error = Error::invalid_parameter("of", "`of` names no learner");
            return Err(error.with_help("list the learners that vote, such as `of: [tree, svm]`"));
        }
        let weights = normalize_weights(weights.unwrap_or_else(|| vec![1.0; learners.len()]), learners.len())?;
        let vote = vote.unwrap_or_else(|| select_default_vote(&learners));
        if vote == Vote::Soft && (1..learners.len()).contains(&count_margin_learners(&learners)) {
            let error = Error::invalid_parameter("vote", "a soft vote would average margins with probabilities");
            return Err(error.with_help("use `vote: hard`, or give each `svm` and `adaboost` `probability: true`"));
        }
        for learner in &learners {
            vote.validate_member(&**learner)?;
        }
        let member_hints: Vec<_> = learners.iter().map(|learner| learner.scheduling_hints()).collect();
        // It joins the group of the member that has the most to gain from the fold cache.
        let cache_group_key =
            member_hints.iter().find(|hints| hints.shares_fold_cache).and_then(|hints| hints.cache_group_key);
        let hints = SchedulingHints {
            cache_group_key,
            reuses_slowest_fit: false,
            ..SchedulingHints::from_sub_learners(member_hints)
        };
        Ok(Self { learners, weights, vote, hints })
    }

    fn sum_member_needs(&self, shape: &Shape) -> Needs {
        Needs::from_sequence(self.learners.iter().map(|learner| learner.needs(shape)))
    }
}

impl Learner for Voting {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        let sizes = MemberSizes::from_learners(&self.sub_learners(), &train.compute_shape());
        let fit_member = |index: usize, context: &FitContext| {
            Ok(self.learners[index].fit(train, &context.with_substream("member", index))?.into())
        };
        Ok(Box::new(EnsembleModel {
            members: MemberBudget::new(sizes, train, context).fit_members(0..sizes.count, context, fit_member)?,
            weights: self.weights.clone(),
            vote: self.vote,
            member_memory: sizes.fit_memory,
            aggregation: Aggregation::Mean,
        }))
    }

    fn has_threshold(&self) -> bool {
        false
    }

    fn has_log_odds(&self) -> bool {
        false
    }

    fn abilities(&self) -> Abilities {
        let common = Abilities::from_learners(&self.sub_learners());
        if self.vote == Vote::Soft { common } else { Abilities { scores: ScoreKind::Probability, ..common } }
    }

    fn needs(&self, shape: &Shape) -> Needs {
        let needs = self.sum_member_needs(shape);
        let sizes = MemberSizes::from_learners(&self.sub_learners(), shape);
        // Concurrent members get equal parts of the grant.
        let fit_memory = needs.useful_memory.saturating_mul(sizes.max_concurrency());
        let useful_memory = fit_memory.saturating_add(sizes.caching_memory());
        Needs { useful_memory: useful_memory.saturating_add(estimate_vote_memory(shape)), ..needs }
    }

    fn model_memory(&self, shape: &Shape) -> u64 {
        self.learners.iter().map(|learner| learner.model_memory(shape)).fold(0, u64::saturating_add)
    }

    fn sub_learners(&self) -> Vec<&dyn Learner> {
        self.learners.iter().map(|learner| &**learner).collect()
    }

    fn scheduling_hints(&self) -> SchedulingHints {
        self.hints.clone()
    }
}
