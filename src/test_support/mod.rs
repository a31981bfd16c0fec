//! Helpers that the unit tests of several modules share.

pub(crate) mod archives;
pub(crate) mod fitting;
pub(crate) mod loading;
pub(crate) mod problem;
pub(crate) mod reference;
pub(crate) mod scratch;
mod text;
