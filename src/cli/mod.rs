//! The command line: arguments, printing and the exit status.

pub(crate) mod advice;
pub(crate) mod app;
pub(crate) mod bench;
pub(crate) mod check;
pub(crate) mod cluster;
pub(crate) mod console;
pub(crate) mod dataset_flags;
pub(crate) mod escaping;
pub(crate) mod events;
mod explain;
pub(crate) mod history;
pub(crate) mod init;
pub(crate) mod input;
pub(crate) mod list;
mod predict;
pub(crate) mod predictions;
pub(crate) mod progress;
pub(crate) mod rank;
pub(crate) mod rope;
mod run;
pub(crate) mod score;
pub(crate) mod splits;
pub(crate) mod status;
pub(crate) mod verify;

pub use app::main;
