//! Predicted probabilities against observed frequencies: the reliability curve and the expected calibration error.
//!
//! See Naeini, Cooper and Hauskrecht (2015) for two classes, and Guo, Pleiss, Sun and Weinberger (2017) for more.

/// The number of bins, which divide [0, 1] equally.
pub(crate) const BIN_COUNT: usize = 10;

/// Sums over the predictions whose probability is in one interval.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Bin {
    prediction_count: usize,
    weight: f64,
    probability_sum: f64,
    event_weight: f64,
}

/// A histogram of predicted probabilities, with the outcomes of the events that they predict.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ReliabilityBins {
    bins: [Bin; BIN_COUNT],
}

/// One bin of a reliability diagram.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ReliabilityPoint {
    pub mean_probability: f64,
    pub observed_frequency: f64,
    pub prediction_count: usize,
}

/// A predicted probability of an event, with the outcome and the sample weight.
#[derive(Clone, Copy)]
pub(crate) struct Forecast {
    pub probability: f64,
    pub has_occurred: bool,
    pub weight: f64,
}

/// The index of the bin of `probability`. A bin includes its upper edge, and the edges are rounded as in scikit-learn's
/// `calibration_curve`.
pub(crate) fn find_bin(probability: f64) -> usize {
    (1..BIN_COUNT).filter(|&edge| edge as f64 * (1.0 / BIN_COUNT as f64) < probability).count()
}

impl ReliabilityBins {
    pub(super) fn add_forecast(&mut self, Forecast { probability, has_occurred, weight }: Forecast) {
        let bin = &mut self.bins[find_bin(probability)];
        bin.prediction_count += 1;
        bin.weight += weight;
        bin.probability_sum += weight * probability;
        bin.event_weight += if has_occurred { weight } else { 0.0 };
    }

    /// Adds the predictions of `other`.
    pub(crate) fn add_bins(&mut self, other: &Self) {
        for (sum, addend) in self.bins.iter_mut().zip(&other.bins) {
            sum.prediction_count += addend.prediction_count;
            sum.weight += addend.weight;
            sum.probability_sum += addend.probability_sum;
            sum.event_weight += addend.event_weight;
        }
    }

    /// The bins that are not empty, by ascending probability.
    pub(crate) fn list_points(&self) -> Vec<ReliabilityPoint> {
        let to_point = |bin: &Bin| ReliabilityPoint {
            mean_probability: bin.probability_sum / bin.weight,
            observed_frequency: bin.event_weight / bin.weight,
            prediction_count: bin.prediction_count,
        };
        self.bins.iter().filter(|bin| bin.weight > 0.0).map(to_point).collect()
    }

    fn sum_weights(&self) -> f64 {
        self.bins.iter().map(|bin| bin.weight).sum()
    }

    /// The mean over predictions of |observed frequency - mean probability| in their bin; `None` if there are none.
    pub(crate) fn compute_calibration_error(&self) -> Option<f64> {
        let total_weight = self.sum_weights();
        let gap_sum: f64 = self.bins.iter().map(|bin| (bin.event_weight - bin.probability_sum).abs()).sum();
        (total_weight > 0.0).then(|| gap_sum / total_weight)
    }
}
