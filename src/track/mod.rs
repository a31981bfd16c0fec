//! Verification, the regression gates on scores and speed, and their history over commits.
//!
//! The files named `*_report` hold the tables and prose; the others measure and decide.

pub(crate) mod bench;
pub(crate) mod change_points;
pub(crate) mod commits;
pub(crate) mod compare;
mod comparison_report;
mod differences;
pub(crate) mod history;
pub(crate) mod history_chart;
pub(crate) mod history_report;
mod manifest_experiment;
mod measurement;
mod noise;
pub(crate) mod output_format;
pub(crate) mod paired_rounds;
mod paired_test;
mod refit;
mod running_median;
pub(crate) mod speed_gate;
mod speed_report;
mod stored_results;
mod table_diff;
pub(crate) mod timings;
pub(crate) mod verify;
