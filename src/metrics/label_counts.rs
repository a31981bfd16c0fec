//! Per-class counts, and the metrics that require only predicted labels. A row counts with its sample weight.

use super::mean::compute_mean;
use super::metric::Metric;

/// The diagonal and the row and column sums of a confusion matrix.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LabelCounts {
    /// Each class's counts. Their `total_weight` is 0 here, and [`Self::get_class`] fills it in.
    classes: Vec<ClassCounts>,
    total_weight: f64,
    /// The weight of the misclassified rows. It is summed separately, so that it is exactly 0 if there are none.
    error_weight: f64,
    row_count: u64,
    /// Averages over classes cover the classes `0..scored_class_count`.
    scored_class_count: usize,
}

/// The one-vs-rest counts of one class.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct ClassCounts {
    /// The number of rows of the class: TP + FN.
    pub support: f64,
    /// The number of rows predicted as the class: TP + FP.
    pub predicted: f64,
    /// The number of rows of the class that were predicted correctly: TP.
    pub true_positives: f64,
    /// The number of rows of all classes.
    pub total_weight: f64,
}

/// A fraction, which the rounding of sums of weights cannot move outside [0, 1].
fn compute_ratio(numerator: f64, denominator: f64) -> Option<f64> {
    (denominator > 0.0).then(|| (numerator / denominator).clamp(0.0, 1.0))
}

impl ClassCounts {
    /// TP / (TP + FP). Undefined if the class has no rows, and 0 if it is never predicted.
    pub(crate) fn compute_precision(self) -> Option<f64> {
        (self.support > 0.0).then(|| compute_ratio(self.true_positives, self.predicted).unwrap_or(0.0))
    }

    /// TP / (TP + FN), also called sensitivity. Undefined if the class has no rows.
    pub(crate) fn compute_recall(self) -> Option<f64> {
        compute_ratio(self.true_positives, self.support)
    }

    /// 2TP / (2TP + FP + FN). Undefined if the class has no rows.
    pub(crate) fn compute_f1(self) -> Option<f64> {
        compute_ratio(2.0 * self.true_positives, self.support + self.predicted).filter(|_| self.support > 0.0)
    }

    fn count_true_negatives(self) -> f64 {
        (self.total_weight - self.support) - (self.predicted - self.true_positives)
    }

    /// TN / (TN + FP). Undefined if the other classes have no rows.
    pub(crate) fn compute_specificity(self) -> Option<f64> {
        compute_ratio(self.count_true_negatives(), self.total_weight - self.support)
    }

    /// TN / (TN + FN). Undefined if the other classes have no rows, or are never predicted.
    fn compute_npv(self) -> Option<f64> {
        compute_ratio(self.count_true_negatives(), self.total_weight - self.predicted)
            .filter(|_| self.support < self.total_weight)
    }

    /// FP / (TN + FP). Undefined if the other classes have no rows.
    pub(crate) fn compute_fpr(self) -> Option<f64> {
        compute_ratio(self.predicted - self.true_positives, self.total_weight - self.support)
    }
}

impl LabelCounts {
    /// Counts of zero.
    pub(crate) fn new(class_count: usize) -> Self {
        Self {
            classes: vec![ClassCounts::default(); class_count],
            total_weight: 0.0,
            error_weight: 0.0,
            row_count: 0,
            scored_class_count: class_count,
        }
    }

    /// Limits averages over classes to the first `count` classes. Rows of the others still count as errors.
    #[must_use]
    pub(crate) fn with_scored_class_count(self, count: usize) -> Self {
        Self { scored_class_count: count, ..self }
    }

    pub(crate) fn scored_class_count(&self) -> usize {
        self.scored_class_count
    }

    /// Adds a row of class `actual` with this `weight` that was predicted as `predicted`.
    #[inline]
    pub(crate) fn add_row(&mut self, actual: usize, predicted: usize, weight: f64) {
        self.classes[actual].support += weight;
        self.classes[actual].true_positives += weight * f64::from(actual == predicted);
        self.classes[predicted].predicted += weight;
        self.error_weight += weight * f64::from(actual != predicted);
        self.total_weight += weight;
        self.row_count += 1;
    }

    /// Replaces the counts by those of a reweighted sample of the same rows. Each slice has an element for each class.
    pub(crate) fn set_weights(&mut self, true_positives: &[f64], false_negatives: &[f64], false_positives: &[f64]) {
        for (index, class) in self.classes.iter_mut().enumerate() {
            class.true_positives = true_positives[index];
            class.support = true_positives[index] + false_negatives[index];
            class.predicted = true_positives[index] + false_positives[index];
        }
        self.total_weight = self.classes.iter().map(|class| class.support).sum();
        self.error_weight = false_negatives.iter().sum();
    }

    /// Adds the counts of `other`.
    pub(crate) fn add_counts(&mut self, other: &Self) {
        for (sum, addend) in self.classes.iter_mut().zip(&other.classes) {
            sum.support += addend.support;
            sum.predicted += addend.predicted;
            sum.true_positives += addend.true_positives;
        }
        self.total_weight += other.total_weight;
        self.error_weight += other.error_weight;
        self.row_count += other.row_count;
    }

    /// The number of rows, regardless of their weights.
    pub(crate) fn row_count(&self) -> u64 {
        self.row_count
    }

    /// The sum of the weights of the rows.
    pub(crate) fn total_weight(&self) -> f64 {
        self.total_weight
    }

    /// The counts of one class.
    pub(crate) fn get_class(&self, class: usize) -> ClassCounts {
        ClassCounts { total_weight: self.total_weight, ..self.classes[class] }
    }

    /// The counts of every class.
    pub(crate) fn iter_classes(&self) -> impl ExactSizeIterator<Item = ClassCounts> + '_ {
        (0..self.classes.len()).map(|class| self.get_class(class))
    }

    /// The classes that occur in the true labels.
    pub(crate) fn iter_true_classes(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.classes.len()).filter(|&class| self.classes[class].support > 0.0)
    }

    /// Whether at least two classes occur in the true labels.
    pub(crate) fn has_multiple_classes(&self) -> bool {
        self.iter_true_classes().nth(1).is_some()
    }

    /// The expected accuracy if the predicted labels were randomly permuted.
    pub(crate) fn compute_chance_accuracy(&self) -> f64 {
        self.sum_over_classes(|class| class.support * class.predicted) / (self.total_weight * self.total_weight)
    }

    /// The value of `metric`, or `None` if it is undefined or requires scores. Without a `positive` class, per-class
    /// metrics are macro averages.
    pub(crate) fn compute_metric(&self, metric: Metric, positive: Option<usize>) -> Option<f64> {
        let compute_per_class = |compute: fn(ClassCounts) -> Option<f64>| match positive {
            Some(class) => compute(self.get_class(class)),
            None => self.compute_macro_average(compute),
        };
        match metric {
            _ if self.total_weight == 0.0 => None,
            Metric::Accuracy | Metric::F1Micro => {
                compute_ratio(self.total_weight - self.error_weight, self.total_weight)
            }
            Metric::Error => compute_ratio(self.error_weight, self.total_weight),
            Metric::BalancedAccuracy => {
                compute_mean(self.iter_classes().take(self.scored_class_count).filter_map(ClassCounts::compute_recall))
            }
            Metric::Precision => compute_per_class(ClassCounts::compute_precision),
            Metric::Recall => compute_per_class(ClassCounts::compute_recall),
            Metric::F1 => compute_per_class(ClassCounts::compute_f1),
            Metric::Specificity | Metric::Fpr | Metric::Npv if positive.is_none() && !self.has_multiple_classes() => {
                None
            }
            Metric::Specificity => compute_per_class(ClassCounts::compute_specificity),
            Metric::Fpr => compute_per_class(ClassCounts::compute_fpr),
            Metric::Npv => match positive {
                Some(class) => self.get_class(class).compute_npv(),
                None => compute_mean(self.iter_averaged_classes().filter_map(ClassCounts::compute_npv)),
            },
            Metric::F1Macro => self.compute_macro_average(ClassCounts::compute_f1),
            Metric::F1Weighted => {
                let sum = self.sum_over_classes(|class| class.compute_f1().unwrap_or(0.0) * class.support);
                Some(sum / self.total_weight)
            }
            Metric::Mcc => Some(self.compute_mcc()),
            Metric::Kappa => self.has_multiple_classes().then(|| self.compute_kappa()),
            Metric::Auc
            | Metric::AucOvo
            | Metric::AveragePrecision
            | Metric::LogLoss
            | Metric::Brier
            | Metric::CalibrationError => None,
        }
    }

    fn sum_over_classes(&self, compute_term: impl Fn(ClassCounts) -> f64) -> f64 {
        self.iter_classes().map(compute_term).sum()
    }

    /// The scored classes that occur in the true or the predicted labels.
    fn iter_averaged_classes(&self) -> impl Iterator<Item = ClassCounts> + '_ {
        self.iter_classes().take(self.scored_class_count).filter(|class| class.support + class.predicted > 0.0)
    }

    /// As in scikit-learn, a class that is predicted but has no rows contributes 0.
    fn compute_macro_average(&self, compute: fn(ClassCounts) -> Option<f64>) -> Option<f64> {
        compute_mean(self.iter_averaged_classes().map(|class| compute(class).unwrap_or(0.0)))
    }

    /// The number of ordered pairs of rows whose labels differ, where the first row's label is distributed as
    /// `first_count` and the second's as `second_count`.
    fn count_discordant_pairs(&self, first_count: fn(ClassCounts) -> f64, second_count: fn(ClassCounts) -> f64) -> f64 {
        // Summing the same terms again makes the result exactly 0 for constant labels.
        let second_total = self.sum_over_classes(second_count);
        self.sum_over_classes(|class| first_count(class) * (second_total - second_count(class)))
    }

    /// Cohen's kappa (1960): 1 - observed disagreement / disagreement expected by chance.
    fn compute_kappa(&self) -> f64 {
        let chance_disagreement = self.count_discordant_pairs(|class| class.support, |class| class.predicted);
        1.0 - self.error_weight * self.total_weight / chance_disagreement
    }

    /// The Matthews correlation coefficient, in Gorodkin's multiclass form (2004). It is 0 if the true or the
    /// predicted labels are constant.
    fn compute_mcc(&self) -> f64 {
        let support = |class: ClassCounts| class.support;
        let predicted = |class: ClassCounts| class.predicted;
        let covariance = self.count_discordant_pairs(support, predicted) - self.error_weight * self.total_weight;
        let variance_product =
            self.count_discordant_pairs(support, support) * self.count_discordant_pairs(predicted, predicted);
        if variance_product == 0.0 { 0.0 } else { covariance / variance_product.sqrt() }
    }
}
