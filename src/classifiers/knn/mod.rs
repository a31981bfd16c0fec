//! k-nearest neighbours (Cover and Hart, 1967), with optional inverse-distance weights.
//!
//! `training_set` indexes a fold's rows and turns their neighbours into a `vote_table`, from which the scores for any
//! smaller `k` and either weighting follow. [`learner`] shares both among the points of a grid.

pub(crate) mod learner;
pub(crate) mod params;

mod model;
mod training_set;
mod vote_table;

#[cfg(test)]
mod tests;
