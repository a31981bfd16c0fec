//! Arithmetic means. Values are summed in the order given, so results are deterministic.

/// A mean that is accumulated one value at a time.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RunningMean {
    sum: f64,
    total_weight: f64,
}

impl RunningMean {
    /// Adds one value.
    #[inline]
    pub(crate) fn add_value(&mut self, value: f64) {
        self.add_weighted_value(value, 1.0);
    }

    /// Adds a value that counts `weight` times.
    #[inline]
    pub(crate) fn add_weighted_value(&mut self, value: f64, weight: f64) {
        self.sum += value * weight;
        self.total_weight += weight;
    }

    /// The mean, or `None` if no value was added.
    #[inline]
    pub(crate) fn get_mean(&self) -> Option<f64> {
        (self.total_weight > 0.0).then(|| self.sum / self.total_weight)
    }
}

/// The mean of `values`, or `None` if there are none.
pub(crate) fn compute_mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut mean = RunningMean::default();
    for value in values {
        mean.add_value(value);
    }
    mean.get_mean()
}
