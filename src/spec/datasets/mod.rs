//! The `datasets` list of a spec.

pub(crate) mod dataset_spec;
pub(crate) mod entry;
mod entry_keys;
pub(crate) mod read_options;
#[cfg(test)]
mod tests;
