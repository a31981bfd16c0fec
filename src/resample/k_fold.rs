//! K-fold cross-validation.

use super::group_partition::partition_groups;
use crate::data::dataset::Dataset;
use crate::random::Stream;

/// The test fold of each of `rows`. No fold is empty if there are at least `fold_count` sampling units.
///
/// Without groups, the rows are shuffled, sorted by class if `stratify` is set, and assigned round-robin. The folds
/// then differ by at most one row in size, and if stratified in the count of each class too.
pub(super) fn assign_folds(
    data: &Dataset,
    rows: &[u32],
    fold_count: usize,
    stratify: bool,
    stream: Stream,
) -> Vec<u32> {
    if data.groups.is_some() {
        return partition_groups(data, rows, &vec![1.0 / fold_count as f64; fold_count], stratify, stream);
    }
    let mut order: Vec<u32> = (0..rows.len() as u32).collect();
    stream.to_rng().shuffle(&mut order);
    if stratify {
        let mut by_class = vec![Vec::new(); data.classes.len()];
        for index in order {
            by_class[data.labels[rows[index as usize] as usize] as usize].push(index);
        }
        order = by_class.concat();
    }
    let mut folds = vec![0; rows.len()];
    for (rank, index) in order.into_iter().enumerate() {
        folds[index as usize] = (rank % fold_count) as u32;
    }
    folds
}
