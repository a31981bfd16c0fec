//! The confusion matrix.

use super::label_counts::LabelCounts;

/// The weight of the rows for each pair of true and predicted class. Off-diagonal entries are stored sparsely.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ConfusionMatrix {
    label_counts: LabelCounts,
    /// The nonzero entries off the diagonal, keyed by the true and the predicted class.
    off_diagonal_counts: foldhash::HashMap<(u32, u32), f64>,
}

impl ConfusionMatrix {
    /// A matrix of zeros.
    pub(crate) fn new(class_count: usize) -> Self {
        Self { label_counts: LabelCounts::new(class_count), off_diagonal_counts: foldhash::HashMap::default() }
    }

    /// Adds one row for each pair of true and predicted label. Without `weights`, each has the weight 1.
    pub(crate) fn add_rows(&mut self, true_labels: &[u32], predicted_labels: &[u32], weights: Option<&[f64]>) {
        for (row, (&actual, &predicted)) in true_labels.iter().zip(predicted_labels).enumerate() {
            let weight = weights.map_or(1.0, |weights| weights[row]);
            self.label_counts.add_row(actual as usize, predicted as usize, weight);
            if actual != predicted {
                *self.off_diagonal_counts.entry((actual, predicted)).or_default() += weight;
            }
        }
    }

    /// The weight of the rows of class `actual` that were predicted as `predicted`.
    pub(crate) fn get_count(&self, actual: usize, predicted: usize) -> f64 {
        if actual == predicted {
            self.label_counts.get_class(actual).true_positives
        } else {
            self.off_diagonal_counts.get(&(actual as u32, predicted as u32)).copied().unwrap_or(0.0)
        }
    }

    /// The diagonal and the row and column sums, from which the classification report is computed.
    pub(crate) fn label_counts(&self) -> &LabelCounts {
        &self.label_counts
    }
}
