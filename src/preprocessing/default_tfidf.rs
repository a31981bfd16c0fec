//! Precedes a learner by the step `tfidf` on data with text columns, and changes nothing on other data.

use super::pipeline::{LearnerPointer, Pipeline, PipelineStep};
use super::tfidf::step::Tfidf;
use crate::data::dataset::Shape;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::learner::{Abilities, Learner, Model, Needs, TextInput};
use crate::learn::scheduling::SchedulingHints;
use crate::learn::step::Step;
use crate::learn::view::View;
use std::sync::{Arc, LazyLock};

/// Clones of one step, so that all learners of a fold share its output.
static DEFAULT_STEP: LazyLock<PipelineStep> = LazyLock::new(|| PipelineStep::new(Tfidf::default()));

/// `learner`, with TF-IDF before it if it would ignore text columns.
pub(crate) fn add_default_tfidf(learner: Arc<dyn Learner>) -> Arc<dyn Learner> {
    if learner.text_input() == TextInput::Ignored { Arc::new(DefaultTfidf(learner)) } else { learner }
}

/// [`add_default_tfidf`] for a borrowed `learner`.
pub(crate) fn run_with_default_tfidf<T>(learner: &dyn Learner, work: impl FnOnce(&dyn Learner) -> T) -> T {
    if learner.text_input() == TextInput::Ignored { work(&DefaultTfidf(learner)) } else { work(learner) }
}

struct DefaultTfidf<L>(L);

impl<L: LearnerPointer> DefaultTfidf<L> {
    /// Calls `work` with the learner for data that `has_text` or not.
    fn run_with_learner<T>(&self, has_text: bool, work: impl FnOnce(&dyn Learner) -> T) -> T {
        if has_text {
            work(&Pipeline::from_pointer(vec![DEFAULT_STEP.clone()], self.0.as_learner()))
        } else {
            work(self.0.as_learner())
        }
    }
}

impl<L: LearnerPointer> Learner for DefaultTfidf<L> {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        self.run_with_learner(train.data().has_text(), |learner| learner.fit(train, context))
    }

    fn abilities(&self) -> Abilities {
        self.0.abilities()
    }

    fn text_input(&self) -> TextInput {
        TextInput::Vectorized
    }

    fn needs(&self, shape: &Shape) -> Needs {
        self.run_with_learner(shape.text_column_count > 0, |learner| learner.needs(shape))
    }

    fn model_memory(&self, shape: &Shape) -> u64 {
        self.run_with_learner(shape.text_column_count > 0, |learner| learner.model_memory(shape))
    }

    fn sub_learners(&self) -> Vec<&dyn Learner> {
        vec![self.0.as_learner()]
    }

    fn scheduling_hints(&self) -> SchedulingHints {
        let mut hints = self.0.scheduling_hints();
        hints.add_precomputations(Tfidf::default().precomputation());
        hints
    }

    fn merge_models(&self, members: &[Arc<dyn Model>]) -> Option<Box<dyn Model>> {
        self.0.merge_models(members)
    }
}
