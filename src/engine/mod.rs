//! Plans the fits, groups those that share work, and runs them on rayon within a memory limit.
//!
//! [`plan`] loads and validates the data sets and lists the fits. [`executor`] turns the fits that the store lacks into
//! jobs for the [`scheduler`], which grants their memory. Each job calls [`group_fitter`], which calls [`fit_runner`].

pub(crate) mod dataset_overview;
pub(crate) mod dataset_plan;
pub(crate) mod deferred_fits;
pub(crate) mod environment;
pub(crate) mod executor;
pub(crate) mod explain;
pub(crate) mod fit_estimator;
pub(crate) mod fit_runner;
pub(crate) mod group_fitter;
pub(crate) mod invalidation;
pub(crate) mod learner_plan;
pub(crate) mod loaded_dataset;
pub(crate) mod loading;
pub(crate) mod memory_estimates;
pub(crate) mod plan;
pub(crate) mod predict;
pub(crate) mod prediction_request;
pub(crate) mod process_limits;
pub(crate) mod progress;
pub(crate) mod scheduler;
pub(crate) mod sharding;
pub(crate) mod work_estimate;
pub(crate) mod worker;
