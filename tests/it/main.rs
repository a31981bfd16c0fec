//! Every integration test, in one binary so that they link once.

mod baselines;
mod boosting;
mod common;
mod custom_step;
mod data;
mod ensembles;
mod gates;
mod layering;
mod leaks;
mod library;
#[cfg(target_os = "linux")]
mod limits;
mod memory_grants;
mod metrics;
mod migration;
mod neighbors;
mod output_directory;
mod pipeline_leaks;
mod pipelines;
mod portability;
mod ranking;
mod reports;
mod resampling;
mod resume;
mod run;
mod score_rank;
mod shards;
mod sklearn_names;
mod slurm;
mod small_samples;
mod speed_tracking;
mod studies;
mod summary;
mod targets;
mod text;
mod tracking;
mod tuning;

mod command;
mod command_inputs;
mod command_limits;
mod linfa;
mod polling;
mod svm_cli;
mod trees;
