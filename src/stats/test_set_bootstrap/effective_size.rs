//! How many sampling units a metric effectively depends on, and whether they suffice for the bootstrap.

use super::plan::BootstrapPlan;
use crate::metrics::metric::Metric;
use crate::metrics::scorer::Scorer;

/// The bootstrap requires this many groups, or rows, of the classes that a metric depends on.
pub(crate) const MIN_UNIT_COUNT: usize = 5;

/// The rows that a metric is an average over.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Denominator {
    AllRows,
    /// The rows that are positive, or else those that are negative.
    OneSide {
        is_positive: bool,
    },
    /// Each class, with equal weight.
    EachClass,
}

impl Denominator {
    fn from_metric(metric: Metric, has_positive: bool) -> Self {
        use Metric::*;
        match metric {
            Accuracy | Error | F1Micro | F1Weighted | LogLoss | Brier | CalibrationError => Self::AllRows,
            Precision | Recall | F1 if has_positive => Self::OneSide { is_positive: true },
            Specificity | Fpr | Npv if has_positive => Self::OneSide { is_positive: false },
            _ => Self::EachClass,
        }
    }
}

/// The number of units that have rows of each class, up to [`MIN_UNIT_COUNT`].
pub(super) struct ClassUnitCounts {
    unit_count: usize,
    /// Of the classes that an average covers.
    by_class: Vec<usize>,
    positive: Option<usize>,
}

impl ClassUnitCounts {
    pub(super) fn new(plan: &BootstrapPlan, scorer: &Scorer) -> Self {
        let mut class_units = vec![Vec::new(); scorer.predictions().class_count];
        for (&class, &unit) in scorer.truth().labels.iter().zip(&plan.unit_indices) {
            let units = &mut class_units[class as usize];
            if units.len() < MIN_UNIT_COUNT && !units.contains(&unit) {
                units.push(unit);
            }
        }
        let by_class = class_units.iter().take(scorer.label_counts().scored_class_count()).map(Vec::len).collect();
        Self { unit_count: plan.unit_count, by_class, positive: scorer.truth().positive }
    }

    /// Whether there are enough units for `metric`. An average over classes needs them in most of the classes that
    /// occur. This does not depend on the predictions.
    pub(super) fn supports_metric(&self, metric: Metric) -> bool {
        let count_classes = |min_count: usize| self.by_class.iter().filter(|&&count| count >= min_count).count();
        match Denominator::from_metric(metric, self.positive.is_some()) {
            Denominator::AllRows => self.unit_count >= MIN_UNIT_COUNT,
            Denominator::OneSide { is_positive } => (0..self.by_class.len())
                .any(|class| (Some(class) == self.positive) == is_positive && self.by_class[class] >= MIN_UNIT_COUNT),
            Denominator::EachClass => 2 * count_classes(MIN_UNIT_COUNT) > count_classes(1),
        }
    }
}

/// Effective numbers of units, from each unit's fraction h of a metric's denominator. Both equal the number of units
/// if those are of equal weight.
#[derive(Clone, Copy, Debug)]
pub(super) struct EffectiveSize {
    /// Kish's 1 / Σh², on which the variance of the metric depends.
    pub mean_count: f64,
    /// Satterthwaite's (Σh²)² / Σh⁴, on which the variance of its estimated variance depends.
    pub variance_count: f64,
}

impl EffectiveSize {
    /// The size for each of `metrics`. Those with the same denominator share one pass over the rows.
    pub(super) fn for_metrics(
        plan: &BootstrapPlan,
        scorer: &Scorer,
        metrics: impl Iterator<Item = Metric>,
    ) -> Vec<Self> {
        let has_positive = scorer.truth().positive.is_some();
        let mut sizes = foldhash::HashMap::default();
        let find_size = |metric| {
            let denominator = Denominator::from_metric(metric, has_positive);
            let is_predictive_value = has_positive && matches!(metric, Metric::Precision | Metric::Npv);
            let compute_size = || Self::new(plan, scorer, denominator, is_predictive_value);
            *sizes.entry((denominator, is_predictive_value)).or_insert_with(compute_size)
        };
        metrics.map(find_size).collect()
    }

    /// A predictive value is a fraction of the rows that are predicted to be in `denominator`, if there are any.
    fn new(plan: &BootstrapPlan, scorer: &Scorer, denominator: Denominator, is_predictive_value: bool) -> Self {
        let truth = scorer.truth();
        let compute_scale = |class: usize| match denominator {
            Denominator::AllRows => 1.0,
            Denominator::OneSide { is_positive } => f64::from((Some(class) == truth.positive) == is_positive),
            Denominator::EachClass if class >= scorer.label_counts().scored_class_count() => 0.0,
            Denominator::EachClass => 1.0 / scorer.label_counts().get_class(class).support,
        };
        let class_scales: Vec<f64> = (0..scorer.predictions().class_count).map(compute_scale).collect();
        let predicted_labels = &scorer.predictions().labels;
        let divides_by_predictions =
            is_predictive_value && predicted_labels.iter().any(|&class| class_scales[class as usize] > 0.0);
        let labels = if divides_by_predictions { predicted_labels } else { truth.labels };

        let mut unit_weights = vec![0.0; plan.unit_count];
        for ((&class, &unit), (_, weight)) in labels.iter().zip(&plan.unit_indices).zip(truth.iter_rows()) {
            unit_weights[unit as usize] += weight * class_scales[class as usize];
        }
        let scale = 1.0 / unit_weights.iter().sum::<f64>();
        let fractions = unit_weights.iter().map(|weight| weight * scale);
        let PowerSums { squares, fourth_powers } = fractions.collect();
        Self { mean_count: 1.0 / squares, variance_count: squares * squares / fourth_powers }
    }

    /// The size of a difference between two learners.
    pub(super) fn combine_with(self, other: Self) -> Self {
        Self {
            mean_count: self.mean_count.min(other.mean_count),
            variance_count: self.variance_count.min(other.variance_count),
        }
    }
}

/// The sums of the second and the fourth powers of some values.
#[derive(Default)]
pub(super) struct PowerSums {
    pub squares: f64,
    pub fourth_powers: f64,
}

impl FromIterator<f64> for PowerSums {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut sums = Self::default();
        for square in values.into_iter().map(|value| value * value) {
            sums.squares += square;
            sums.fourth_powers += square * square;
        }
        sums
    }
}
