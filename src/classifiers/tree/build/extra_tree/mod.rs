//! Builds an extremely randomised tree on unweighted rows under Gini impurity. The tree equals that of `builder`.
//!
//! Such a tree has a node for every few rows and spends little time on each, so the cheapest representation of a node's
//! rows depends on their number. Each builder passes the nodes that have become too small for it to the next.
//!
//! | Builder | A node's rows | A vector holds |
//! | --- | --- | --- |
//! | `bitmap_builder` | A bitmap over the data set | 256 rows of one node |
//! | `key_builder` | A list | 8 rows of one node |
//! | `batch_builder` | A 32-bit mask over an ancestor's list | One row of each of 8 nodes |

pub(super) mod entry;

mod batch_builder;
mod bitmap_builder;
mod key_builder;
mod state;
