//! `type: python`: an estimator with scikit-learn's interface as a learner, as `docs/python-estimators.md` describes.
//!
//! Each thread has a `worker` in the `pool` of its interpreter, which runs `worker.py` and speaks `protocol`. A worker
//! keeps each `table` of features and each fitted estimator. A `model` refers to its estimator there, and holds the
//! `training` set from which it is fitted again if that worker is lost.

mod connection;
mod estimator;
pub(crate) mod learner;
mod model;
pub(crate) mod params;
pub(crate) mod pool;
mod protocol;
mod table;
mod traceback;
mod training;
mod worker;
