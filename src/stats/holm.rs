//! The step-down correction for multiple comparisons of Holm, "A Simple Sequentially Rejective Multiple Test
//! Procedure" (1979).

/// The Holm-adjusted `p_values`, in the order given.
pub(crate) fn adjust_holm(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p_values.len()).collect();
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let mut adjusted = vec![0.0; p_values.len()];
    let mut running_max = 0.0;
    for (rank, index) in order.into_iter().enumerate() {
        running_max = (p_values[index] * (p_values.len() - rank) as f64).clamp(running_max, 1.0);
        adjusted[index] = running_max;
    }
    adjusted
}
