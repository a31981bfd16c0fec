//! The mutual information between one column and the class, in nats.

use super::training_columns::{NonzeroValues, subtract_weight};
use crate::learn::view::View;

/// The number of neighbors of [`NeighborEstimator`], which is scikit-learn's default.
const NEIGHBOR_COUNT: usize = 3;

/// The mutual information of a contingency `table` of levels by classes, whose column totals are `class_weights`.
pub(super) fn compute_table_information(table: &[f64], class_weights: &[f64]) -> f64 {
    let total_weight: f64 = class_weights.iter().sum();
    let mut sum = 0.0;
    for level_weights in table.chunks_exact(class_weights.len()) {
        let level_weight: f64 = level_weights.iter().sum();
        for (&weight, class_weight) in level_weights.iter().zip(class_weights).filter(|(weight, _)| **weight > 0.0) {
            sum += weight * libm::log((weight / level_weight) / (class_weight / total_weight));
        }
    }
    sum / total_weight
}

/// Distinct rows of one class that have the same value.
#[derive(Clone, Copy, Default)]
struct Tie {
    value: f64,
    row_count: usize,
    weight: f64,
}

/// The estimator of Ross, "Mutual information between discrete and continuous data sets" (2014): the mean over rows of
/// psi(N) - psi(N_class) + psi(k) - psi(m), where m rows are no farther than the k-th neighbor within the row's class.
///
/// k counts every row of the class at that distance, so ties need no random jitter. Rows with a missing value are left
/// out, and the estimate is scaled by the fraction that remains. Counts and weights enter only the mean, since the
/// copies of a row are not its neighbors.
pub(super) struct NeighborEstimator<'a> {
    train: &'a View,
    /// The digamma function plus Euler's constant, which cancels, at each integer.
    digammas: Vec<f64>,
    /// The rows of each class, as if every value were 0.
    class_totals: Vec<Tie>,
}

impl<'a> NeighborEstimator<'a> {
    pub(super) fn new(train: &'a View) -> Self {
        let row_count = train.row_indices().len();
        let mut digammas = vec![0.0; row_count + 2];
        for number in 1..=row_count {
            digammas[number + 1] = digammas[number] + 1.0 / number as f64;
        }
        let mut class_totals = vec![Tie::default(); train.data().classes.len()];
        for index in 0..row_count {
            let total = &mut class_totals[train.label_at(index)];
            total.row_count += 1;
            total.weight += train.weight(index);
        }
        Self { train, digammas, class_totals }
    }

    /// The known values of `column` with their classes, ascending. The zeros of a class are one entry.
    fn sort_values(&self, column: &NonzeroValues) -> Vec<(usize, Tie)> {
        let mut nonzero_totals = vec![Tie::default(); self.class_totals.len()];
        let mut entries = Vec::with_capacity(column.values.len() + nonzero_totals.len());
        for (index, value) in column.iter() {
            let class = self.train.label_at(index);
            let weight = self.train.weight(index);
            nonzero_totals[class].row_count += 1;
            nonzero_totals[class].weight += weight;
            if !value.is_nan() {
                entries.push((class, Tie { value, row_count: 1, weight }));
            }
        }
        for (class, (total, nonzero)) in self.class_totals.iter().zip(nonzero_totals).enumerate() {
            let row_count = total.row_count - nonzero.row_count;
            if row_count > 0 {
                entries.push((
                    class,
                    Tie { value: 0.0, row_count, weight: subtract_weight(total.weight, nonzero.weight) },
                ));
            }
        }
        entries.sort_by(|(_, a), (_, b)| a.value.total_cmp(&b.value));
        entries
    }

    pub(super) fn estimate_information(&self, column: &NonzeroValues) -> f64 {
        let entries = self.sort_values(column);
        let mut class_counts = vec![0; self.class_totals.len()];
        for (class, tie) in &entries {
            class_counts[*class] += tie.row_count;
        }
        let mut ties_by_class: Vec<Vec<Tie>> = vec![Vec::new(); class_counts.len()];
        let mut values = Vec::with_capacity(entries.len());
        // The number of rows before each of `values`, followed by that of all rows.
        let mut cumulative_counts = vec![0];
        // The only row of a class has no neighbor.
        for (class, tie) in entries.into_iter().filter(|&(class, _)| class_counts[class] > 1) {
            cumulative_counts.push(cumulative_counts[values.len()] + tie.row_count);
            values.push(tie.value);
            match ties_by_class[class].last_mut() {
                Some(last) if last.value == tie.value => {
                    last.row_count += tie.row_count;
                    last.weight += tie.weight;
                }
                _ => ties_by_class[class].push(tie),
            }
        }
        if values.first() == values.last() {
            return 0.0;
        }
        let digammas = &self.digammas;
        let mut sum = 0.0;
        for (ties, &class_count) in ties_by_class.iter().zip(&class_counts) {
            let class_term = digammas[cumulative_counts[values.len()]] - digammas[class_count];
            for (index, tie) in ties.iter().enumerate() {
                let (radius, neighbor_count) = find_neighborhood(ties, index, NEIGHBOR_COUNT.min(class_count - 1));
                let start = values.partition_point(|value| tie.value - value > radius);
                let end = values.partition_point(|value| value - tie.value <= radius);
                let other_count = cumulative_counts[end] - cumulative_counts[start] - 1;
                sum += tie.weight * (class_term + digammas[neighbor_count] - digammas[other_count]);
            }
        }
        sum / self.class_totals.iter().map(|total| total.weight).sum::<f64>()
    }
}

/// The smallest distance from a row of `ties[index]` that includes `min_count` other rows, and how many it includes.
fn find_neighborhood(ties: &[Tie], index: usize, min_count: usize) -> (f64, usize) {
    let center = ties[index].value;
    let mut lower_ties = ties[..index].iter().rev().peekable();
    let mut upper_ties = ties[index + 1..].iter().peekable();
    let measure_distance = |tie: &&Tie| (tie.value - center).abs();
    let mut radius = 0.0;
    let mut count = ties[index].row_count - 1;
    while count < min_count {
        let distances = [lower_ties.peek(), upper_ties.peek()].into_iter().flatten().map(measure_distance);
        radius = distances.fold(f64::INFINITY, f64::min);
        let is_within_radius = |tie: &&Tie| measure_distance(tie) <= radius;
        let reached_ties = [lower_ties.next_if(is_within_radius), upper_ties.next_if(is_within_radius)];
        count += reached_ties.into_iter().flatten().map(|tie| tie.row_count).sum::<usize>();
    }
    (radius, count)
}
