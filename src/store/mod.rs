//! The output directory: the manifest, the stored predictions and atomic writes. [`records`] declares the format.

pub(crate) mod fit;
pub(crate) mod inputs;
pub(crate) mod invalidation;
pub(crate) mod output_directory;
pub(crate) mod ownership;
pub(crate) mod prediction_store;
pub(crate) mod record_log;
pub(crate) mod records;
pub(crate) mod shard_manifest;
pub(crate) mod subset;
