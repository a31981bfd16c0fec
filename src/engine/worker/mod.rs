//! Fits in child processes, for learners that cannot be cancelled or may abort.
//!
//! A worker's standard input is one end of a socket pair, which carries requests and replies, so nothing that a
//! learner prints can corrupt the protocol. The kernel closes the other end when the parent ends for any reason, and
//! the worker then exits, even during a fit.

pub(crate) mod pool;
pub(crate) mod protocol;
pub(crate) mod server;
#[cfg(test)]
mod tests;
