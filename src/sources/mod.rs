//! Where data sets come from (files, built-in sets, generators and OpenML), and the checks against leaks.
//!
//! `data_source` loads any source and applies `leak_control`, which excludes ids and groups related rows. `audit`
//! finds columns that reveal the target, and only warns.

pub(crate) mod audit;
pub(crate) mod builtin;
pub(crate) mod data_source;
mod duplicate_detection;
mod equal_rows;
pub(crate) mod generators;
mod id_detection;
pub(crate) mod leak_control;
pub(crate) mod load;
pub(crate) mod openml;
#[cfg(test)]
mod tests;

pub use crate::io::assemble::ParsedDataset;
pub use crate::io::options::DuplicatePolicy;
pub use load::{LoadOptions, load_builtin, load_file};
