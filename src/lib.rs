//! A parallel, reproducible benchmarking harness for classifiers.
//!
//! This crate is the `foldwise` command line and the library under it. To evaluate learners from Rust:
//!
//! 1. Get a [`Dataset`](data::Dataset), from a file with [`sources::load_file`] or from values in memory.
//! 2. Create each learner from its hyperparameters; [`classifiers`] has them all.
//! 3. Call [`cross_validate`] with a [`Resampling`](resample::Resampling) and some [`Metric`](metrics::Metric)s.
//!
//! ```
//! use foldwise::classifiers::{RandomForest, RandomForestParams, Svm, SvmParams};
//! use foldwise::sources::{LoadOptions, load_file};
//! use foldwise::{cross_validate, metrics::Metric, resample::Resampling};
//!
//! let path = "src/sources/builtin/wdbc.csv";
//! let data = load_file(path, &LoadOptions::default())?.data;
//! let forest = RandomForest::new(RandomForestParams { members: 50, ..Default::default() })?;
//! let svm = Svm::new(SvmParams { c: 10.0, ..Default::default() })?;
//!
//! // The same seed gives both learners the same splits.
//! let resampling = Resampling::k_fold(10)?;
//! let metrics = [Metric::F1, Metric::Auc];
//! let forest_result = cross_validate(&forest, &data, resampling, &metrics, 0)?;
//! let svm_result = cross_validate(&svm, &data, resampling, &metrics, 0)?;
//!
//! for (name, result) in [("forest", forest_result), ("svm", svm_result)] {
//!     let auc = result.get_estimate(Metric::Auc).expect("both learners give scores");
//!     println!("{name}: AUC {auc:.3}, F1 by fold {:.3?}", result.scores[0].fold_values);
//!     assert!(auc > 0.98);
//! }
//! # Ok::<(), foldwise::error::Error>(())
//! ```
//!
//! Imputation, scaling and one-hot encoding are fitted inside each fold. The scores are deterministic: they depend on
//! the data, the hyperparameters and the seed, and not on the number of threads or on the CPU.
//!
//! # Going further
//!
//! - [`preprocessing::Pipeline`] fits steps such as feature selection inside each fold, before any learner.
//! - [`model_selection::HyperparameterSearch`] tunes any learner by nested cross-validation.
//! - [`learn`] has the two traits of a learner of your own. [`cli::main`] runs the whole command line with it, which
//!   adds specs, confidence intervals, significance tests and reports; [`settings`] reads its keys from a spec.
//! - Every fallible function returns an [`error::Error`], which has a kind and a source.
//!
//! # Cargo features
//!
//! `linfa` (linfa's learners), `openml`, `parquet`, `xlsx` and `pdf` (figures) are all on by default.

#![warn(missing_docs, unreachable_pub, unnameable_types)]

pub mod classifiers;
pub mod cli;
pub mod data;
pub mod error;
pub mod learn;
pub mod metrics;
pub mod model_selection;
pub mod preprocessing;
pub mod random;
pub mod resample;
pub mod settings;
pub mod sources;

mod cluster;
mod engine;
mod evaluation;
mod io;
mod numeric;
mod report;
mod run;
mod spec;
mod stats;
mod store;
mod system;
mod text;
mod track;

#[doc(hidden)]
pub mod bench_support;
#[cfg(any(fuzzing, test))]
pub mod fuzz_support;
#[cfg(test)]
mod test_support;

// Dependencies only for their features; see Cargo.toml.
use {getrandom as _, itertools as _};

pub use evaluation::cross_validation::{CrossValidation, MetricScores, cross_validate};
