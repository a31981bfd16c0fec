//! `type: command`: any program as a learner, through the files that `docs/extending.md` describes.

pub(crate) mod dependencies;
pub(crate) mod environment;
mod input;
pub(crate) mod learner;
pub(super) mod process;
mod process_tree;
pub(crate) mod program;
pub(crate) mod spec_directory;
mod supervisor;
#[cfg(test)]
mod tests;
mod times;
