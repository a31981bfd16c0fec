//! A random split into two parts.

use super::group_partition::partition_groups;
use crate::data::dataset::Dataset;
use crate::random::Stream;

/// For each of `rows`, 1 if it is in a random subset of about `fraction` of them, and 0 otherwise.
///
/// No group is divided, and both values occur if there are at least two sampling units. Without groups, the subset
/// for a smaller `fraction` is contained in that for a larger one.
pub(super) fn select_fraction(data: &Dataset, rows: &[u32], fraction: f64, stratify: bool, stream: Stream) -> Vec<u32> {
    if data.groups.is_some() {
        return partition_groups(data, rows, &[1.0 - fraction, fraction], stratify, stream);
    }
    let mut order: Vec<u32> = (0..rows.len() as u32).collect();
    stream.to_rng().shuffle(&mut order);
    // Rounded up, as scikit-learn does; the margin absorbs the rounding error of products such as 0.07 * 100.
    let selected_count =
        ((fraction * rows.len() as f64 - 1e-9).ceil() as usize).min(rows.len().saturating_sub(1)).max(1);
    if stratify {
        order = interleave_classes(data, rows, order, selected_count);
    }
    let mut is_selected = vec![0; rows.len()];
    for &index in order.iter().take(selected_count) {
        is_selected[index as usize] = 1;
    }
    is_selected
}

/// Sorts `order`, a permutation of the indices of `rows`, by each row's quantile within its class, which makes every
/// prefix stratified. Only a prefix of at least `min_length` indices is returned.
fn interleave_classes(data: &Dataset, rows: &[u32], order: Vec<u32>, min_length: usize) -> Vec<u32> {
    let labels: Vec<u32> = rows.iter().map(|&row| data.labels[row as usize]).collect();
    let mut class_totals = vec![0.0; data.classes.len()];
    for &class in &labels {
        class_totals[class as usize] += 1.0;
    }
    let ordered_labels: Vec<u32> = order.iter().map(|&index| labels[index as usize]).collect();
    // Each class is less than one row short of its proportion, so at least `min_length` rows are below this quantile.
    let max_quantile = (min_length + class_totals.len()) as f64 / rows.len() as f64;
    let mut seen_counts = vec![0.0; data.classes.len()];
    let compute_quantile = |&class: &u32| {
        seen_counts[class as usize] += 1.0;
        (seen_counts[class as usize] - 0.5) / class_totals[class as usize]
    };
    let mut keyed_order: Vec<_> = ordered_labels
        .iter()
        .map(compute_quantile)
        .zip(order)
        .filter(|&(quantile, _)| quantile <= max_quantile)
        .collect();
    keyed_order.sort_by(|(left, _), (right, _)| left.total_cmp(right));
    keyed_order.into_iter().map(|(_, index)| index).collect()
}
