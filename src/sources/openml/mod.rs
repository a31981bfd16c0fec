//! Data sets, tasks and suites from OpenML's REST API, through a cache on disk.
//!
//! Only `cache` and `http` use the network and the dependencies of the Cargo feature `openml`. Without the feature, a
//! stub that rejects every request replaces them.

#[cfg_attr(not(feature = "openml"), path = "disabled_cache.rs")]
mod cache;
pub(crate) mod client;
#[cfg(feature = "openml")]
mod error_body;
#[cfg(feature = "openml")]
mod http;
mod json;
pub(crate) mod metadata;
mod request;
pub(crate) mod source;
mod task_splits;
