//! What the fits of a `command` or a Python estimator depend on other than the data and the settings.
//!
//! Source files are part of the learner's key. Other files cannot be, since the program may write them and shards
//! must agree on the key. Each fit therefore refers to a snapshot of them and to a record of
//! which files the programs wrote, and is reused only while everything else in the snapshot is unchanged.

pub(crate) mod monitor;
pub(crate) mod provenance;
pub(crate) mod scan;
pub(crate) mod snapshot;
