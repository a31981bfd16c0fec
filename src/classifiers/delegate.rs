//! Lets a public newtype expose a private learner.

/// Implements `Learner` for each newtype by delegating every method to its field.
macro_rules! delegate_learner {
    ($($newtype:ty),+) => {$(
        const _: () = {
            use std::sync::Arc;
            use $crate::data::dataset::{Dataset, Shape};
            use $crate::learn::context::{FitContext, FitResult};
            use $crate::learn::learner::{Abilities, Learner, Model, Needs};
            use $crate::learn::scheduling::SchedulingHints;
            use $crate::learn::view::View;

            impl Learner for $newtype {
                fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
                    Learner::fit(&self.0, train, context)
                }

                fn abilities(&self) -> Abilities {
                    self.0.abilities()
                }

                fn needs(&self, shape: &Shape) -> Needs {
                    self.0.needs(shape)
                }

                fn model_memory(&self, shape: &Shape) -> u64 {
                    self.0.model_memory(shape)
                }

                fn count_inner_fits(&self) -> usize {
                    self.0.count_inner_fits()
                }

                fn sub_learners(&self) -> Vec<&dyn Learner> {
                    self.0.sub_learners()
                }

                fn has_threshold(&self) -> bool {
                    self.0.has_threshold()
                }

                fn has_log_odds(&self) -> bool {
                    self.0.has_log_odds()
                }

                fn validate_dataset(&self, data: &Dataset) -> $crate::error::Result<()> {
                    self.0.validate_dataset(data)
                }

                fn scheduling_hints(&self) -> SchedulingHints {
                    self.0.scheduling_hints()
                }

                fn list_input_files(&self) -> Vec<std::path::PathBuf> {
                    self.0.list_input_files()
                }

                fn merge_models(&self, members: &[Arc<dyn Model>]) -> Option<Box<dyn Model>> {
                    self.0.merge_models(members)
                }
            }
        };
    )+};
}

pub(crate) use delegate_learner;
