//! `svm`: the C-support vector classifier with a kernel, one-vs-one, as in LIBSVM.
//!
//! `learner` chooses the floating-point precision, and `training` fits one binary SVM per pair of classes. Each
//! is solved by `decomposition`, which runs `smo` on one working set at a time and reads kernel values through
//! `kernel_matrix`. `memory_plan` decides what to cache. Caching, threads and the SIMD level never change a result.

mod active_set;
mod binary_svm;
mod coupling;
mod decomposition;
mod kernel;
mod memory_plan;
mod model;
mod panel;
mod prediction;
mod refitted_calibration;
mod smo;
#[cfg(test)]
mod tests;
mod training;
mod training_matrix;

pub(crate) mod kernel_matrix;
pub(crate) mod learner;
pub(crate) mod params;
pub(crate) mod probe;
