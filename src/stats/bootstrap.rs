//! The .632 and .632+ estimators of Efron and Tibshirani, "Improvements on Cross-Validation" (1997).

/// The three error rates that the estimators combine.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct BootstrapErrors {
    /// The resubstitution error: on all rows, after training on all rows.
    pub training: f64,
    /// The leave-one-out bootstrap error: each row's mean error where it is out of bag, averaged over the rows.
    pub leave_one_out: f64,
    /// The no-information error: the expected error if features and labels were independent.
    pub no_information: f64,
}

impl BootstrapErrors {
    /// The .632 estimate of the error rate.
    pub(crate) fn estimate_632(self) -> f64 {
        0.368 * self.training + 0.632 * self.leave_one_out
    }

    /// The .632+ estimate, in which the weight of the training error decreases with the relative overfitting rate.
    pub(crate) fn estimate_632_plus(self) -> f64 {
        let excess = self.leave_one_out.min(self.no_information) - self.training;
        let overfitting_rate = if excess > 0.0 { excess / (self.no_information - self.training) } else { 0.0 };
        self.estimate_632() + excess * 0.368 * 0.632 * overfitting_rate / (1.0 - 0.368 * overfitting_rate)
    }
}
