//! Reads a YAML spec into a validated [`Experiment`](experiment::Experiment). No later layer sees a YAML node.

mod builtin_learners;
mod builtin_steps;
pub(crate) mod case_spec;
pub(crate) mod conditional_key;
pub(crate) mod datasets;
pub(crate) mod detection;
mod dotted_path;
pub(crate) mod experiment;
pub(crate) mod learner_spec;
pub(crate) mod learners;
pub(crate) mod limits;
pub(crate) mod metric_kind;
pub(crate) mod parameter_grid;
pub(crate) mod postprocessing;
mod range;
pub(crate) mod registry;
pub(crate) mod resampling;
mod row_names;
pub(crate) mod schema;
mod search_spaces;
pub(crate) mod starter;
pub(crate) mod step_registry;
#[cfg(test)]
mod tests;
pub(crate) mod tuning_settings;
