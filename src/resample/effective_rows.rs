//! Kish's effective sample size: the squared sum of the weights of the sampling units over their sum of squares.
//!
//! The rows of a group count as perfectly correlated, so the weight of a group is the sum of those of its rows.

use super::units::count_units;
use crate::data::dataset::Dataset;

/// The effective numbers of independent rows among some rows of a data set.
pub(crate) struct EffectiveRowCounts {
    /// Within each class.
    pub by_class: Vec<f64>,
    /// Over all classes. It is less than the sum of `by_class` if the classes differ in their weights.
    pub total: f64,
}

impl EffectiveRowCounts {
    /// The counts among the rows of `data` for which `is_included` is true.
    pub(super) fn new(data: &Dataset, is_included: &[bool]) -> Self {
        let mut sums = vec![0.0; data.classes.len()];
        let mut squares = sums.clone();
        // The first class of each group stays out of the map, so that groups of one row cost no hashing.
        let mut first_class_weights = vec![None; data.groups.as_ref().map_or(0, |_| count_units(data))];
        let mut other_class_weights = foldhash::HashMap::<_, f64>::default();
        for (row, &class) in data.labels.iter().enumerate().filter(|&(row, _)| is_included[row]) {
            let weight = data.get_weight(row as u32);
            let earlier_weight = data.groups.as_ref().map_or(0.0, |groups| {
                let group_weight = match first_class_weights[groups[row] as usize].get_or_insert((class, 0.0)) {
                    (first_class, group_weight) if *first_class == class => group_weight,
                    _ => other_class_weights.entry((groups[row], class)).or_default(),
                };
                std::mem::replace(group_weight, *group_weight + weight)
            });
            sums[class as usize] += weight;
            squares[class as usize] += (2.0 * earlier_weight + weight) * weight;
        }
        let compute_count = |sum: f64, squares: f64| sum * sum / squares.max(f64::MIN_POSITIVE);
        Self {
            by_class: sums.iter().zip(&squares).map(|(&sum, &squares)| compute_count(sum, squares)).collect(),
            total: compute_count(sums.iter().sum(), squares.iter().sum()),
        }
    }
}
