//! Exact nearest-neighbour search among encoded rows, by Euclidean distance.
//!
//! A search has two stages. A *filter* computes approximate distances in single precision, and keeps a `shortlist` of
//! the points that its error bound cannot exclude. `search` then ranks the shortlist by `exact_distance`, from
//! differences of the original values. So neither the filter nor the SIMD width changes a result.
//!
//! [`index`] chooses the filter: `box_tree` where it prunes most points, and otherwise `linear_scan`.

pub(crate) mod index;

mod box_tree;
mod distinct_rows;
mod exact_distance;
mod linear_scan;
mod principal_axes;
mod row_strips;
mod search;
mod shortlist;

#[cfg(test)]
mod tests;
