//! Submits shards to Slurm, and merges their results.

pub(crate) mod commands;
pub(crate) mod merge;
pub(crate) mod script;
pub(crate) mod slurm;
