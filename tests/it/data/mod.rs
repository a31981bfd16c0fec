//! Reading data: formats, dialects, the rules against silent misreads, limits and the audit.

mod advice;
mod check;
mod containers;
mod flags;
mod formats;
mod frames;
mod hashed_features;
mod layouts;
mod limits;
#[cfg(feature = "openml")]
mod openml;
