//! The sample median.

/// The median of `values`, or `None` if there are none. Of an even count, it is the midpoint of the two middle
/// values. Values are ordered by [`f64::total_cmp`].
pub(crate) fn compute_median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut sorted: Vec<f64> = values.into_iter().collect();
    sorted.sort_by(f64::total_cmp);
    let upper = *sorted.get(sorted.len() / 2)?;
    Some(sorted[(sorted.len() - 1) / 2].midpoint(upper))
}

#[cfg(test)]
mod tests {
    use super::compute_median;

    #[test]
    fn median_is_the_middle_value_or_the_midpoint_of_two() {
        assert_eq!(compute_median([]), None);
        assert_eq!(compute_median([9.0, -1.0, 2.0]), Some(2.0));
        assert_eq!(compute_median([9.0, 3.0, -1.0, 2.0]), Some(2.5));
        assert_eq!(compute_median([f64::MAX, f64::MAX]), Some(f64::MAX));
    }
}
