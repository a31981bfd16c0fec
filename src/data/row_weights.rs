//! The sample weights that come with a data set, as opposed to those of a boosting round.

use super::dataset::Dataset;
use super::feature_column::create_data_error;
use super::sample::Sample;
use crate::error::Result;
use std::borrow::Cow;
use std::ops::RangeInclusive;

/// The positive weights for which no product of four sums of weights, as in the MCC, overflows or underflows.
const WEIGHT_RANGE: RangeInclusive<f64> = 1e-50..=1e50;

/// The bounds on a count that stands for a weight, and on the sum of such counts. Column statistics are sums of up to
/// 2^40 values that cannot overflow.
const MAX_COUNT: f64 = (1u64 << 31) as f64;
const MAX_TOTAL_COUNT: f64 = (1u64 << 39) as f64;

/// Why `weight` is not a valid nonzero weight, as a predicate such as `is negative`; `None` if it is valid.
pub(crate) fn describe_invalid_weight(weight: f64) -> Option<&'static str> {
    match weight {
        _ if WEIGHT_RANGE.contains(&weight) => None,
        _ if weight < 0.0 => Some("is negative"),
        _ => Some("is outside the range from 1e-50 to 1e50"),
    }
}

impl Dataset {
    /// Sets each row's sample weight, which applies in fits and in metrics.
    ///
    /// # Errors
    ///
    /// If `weights` does not have one value from 1e-50 to 1e50 per row. Leave out the rows of weight 0.
    pub fn with_weights(mut self, weights: impl IntoIterator<Item = f64>) -> Result<Self> {
        let weights: Vec<f64> = weights.into_iter().collect();
        self.validate_length("weights", weights.len())?;
        for (row, &weight) in weights.iter().enumerate() {
            if let Some(predicate) = describe_invalid_weight(weight) {
                return Err(create_data_error(format!("the weight {weight} of row {row} {predicate}")));
            }
        }
        self.weights = Some(weights);
        Ok(self)
    }

    /// The sample weight of `row`, which is 1 if the data set has no weights.
    #[inline]
    pub(crate) fn get_weight(&self, row: u32) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row as usize])
    }

    /// For each row of `sample`, its count times its sample weight.
    pub(crate) fn list_total_weights(&self, sample: &Sample) -> Vec<f64> {
        sample.iter().map(|(row, count)| f64::from(count) * self.get_weight(row)).collect()
    }

    /// `sample` with counts that are proportional to its total weights, for statistics that rely on exact sums. The
    /// factor is a power of two, so integer weights are not rounded. No count is rounded to 0.
    pub(crate) fn convert_weights_to_counts<'a>(&self, sample: &'a Sample) -> Cow<'a, Sample> {
        if self.weights.is_none() {
            return Cow::Borrowed(sample);
        }
        let weights = self.list_total_weights(sample);
        let max_weight = weights.iter().copied().fold(0.0, f64::max);
        let (_, exponent) = libm::frexp((MAX_COUNT / max_weight).min(MAX_TOTAL_COUNT / weights.iter().sum::<f64>()));
        let counts = weights.iter().map(|&weight| libm::scalbn(weight, exponent - 1).round().max(1.0) as u32).collect();
        Cow::Owned(Sample { rows: sample.rows.clone(), counts })
    }
}
