//! Computes metrics from one set of predictions and its true labels.

use super::label_counts::LabelCounts;
use super::mean::compute_mean;
use super::metric::{Metric, Requirement};
use super::predictions::{Predictions, RankingKeys, argmax};
use super::reliability::{Forecast, ReliabilityBins};
use super::threshold_curve::{BinaryRow, InterpolatedCurves, RocPoint, SortedScores, ThresholdCurve};
use std::cell::OnceCell;

/// The ground truth of some predicted rows.
#[derive(Clone, Copy, Debug)]
pub struct Truth<'a> {
    /// Each row's true class index, in the order of the predictions.
    pub labels: &'a [u32],
    /// Each row's positive sample weight; `None` if every row counts once.
    pub weights: Option<&'a [f64]>,
    /// The positive class in binary classification. With `None`, per-class metrics are macro averages.
    pub positive: Option<usize>,
}

impl Truth<'_> {
    /// Each row's class and weight.
    pub(crate) fn iter_rows(self) -> impl Iterator<Item = (usize, f64)> {
        let get_weight = move |row: usize| self.weights.map_or(1.0, |weights| weights[row]);
        self.labels.iter().enumerate().map(move |(row, &class)| (class as usize, get_weight(row)))
    }
}

/// One row's class scores with its ground truth.
struct ScoredRow<'a> {
    scores: &'a [f64],
    true_class: usize,
    weight: f64,
}

/// Computes any number of metrics on one set of predictions, counting and sorting only once.
pub(crate) struct Scorer<'a> {
    predictions: &'a Predictions,
    truth: Truth<'a>,
    label_counts: LabelCounts,
    ranking_keys: RankingKeys,
    /// For each class, the lowest ranking key among the rows of that class.
    min_positive_keys: OnceCell<Vec<f64>>,
    threshold_curves: Vec<OnceCell<Option<ThresholdCurve>>>,
}

impl<'a> Scorer<'a> {
    /// Pairs `predictions` with the `truth` of the same rows. Panics if their lengths differ.
    pub(crate) fn new(predictions: &'a Predictions, truth: Truth<'a>) -> Self {
        assert_eq!(predictions.labels.len(), truth.labels.len(), "every predicted row must have one true label");
        let mut label_counts = LabelCounts::new(predictions.class_count);
        for ((actual, weight), &predicted) in truth.iter_rows().zip(&predictions.labels) {
            label_counts.add_row(actual, predicted as usize, weight);
        }
        Self {
            predictions,
            truth,
            label_counts,
            ranking_keys: RankingKeys::new(predictions),
            min_positive_keys: OnceCell::new(),
            threshold_curves: vec![OnceCell::new(); predictions.class_count],
        }
    }

    /// Limits averages over classes to the first `count` classes, which are those of the training file.
    #[must_use]
    pub(crate) fn with_scored_class_count(self, count: usize) -> Self {
        Self { label_counts: self.label_counts.with_scored_class_count(count), ..self }
    }

    /// The predictions that are scored.
    pub(crate) fn predictions(&self) -> &'a Predictions {
        self.predictions
    }

    /// Their ground truth.
    pub(crate) fn truth(&self) -> Truth<'a> {
        self.truth
    }

    /// The per-class counts.
    pub(crate) fn label_counts(&self) -> &LabelCounts {
        &self.label_counts
    }

    /// The value of `metric`, or `None` if it requires a class that the true labels lack or scores that the
    /// predictions lack.
    pub(crate) fn compute_metric(&self, metric: Metric) -> Option<f64> {
        match metric {
            _ if !metric.get_requirement().is_met_by(self.predictions) => None,
            Metric::AucOvo if self.truth.positive.is_none() => self.compute_one_vs_one_auc(),
            Metric::Auc | Metric::AucOvo => compute_mean(self.iter_averaged_curves().map(ThresholdCurve::compute_auc)),
            Metric::AveragePrecision => {
                compute_mean(self.iter_averaged_curves().map(ThresholdCurve::compute_average_precision))
            }
            Metric::LogLoss | Metric::Brier => self.compute_mean_loss(metric),
            Metric::CalibrationError => self.compute_reliability_bins()?.compute_calibration_error(),
            _ => self.label_counts.compute_metric(metric, self.truth.positive),
        }
    }

    /// The probabilities of the positive class, or else of each row's most probable class, with their outcomes.
    pub(crate) fn iter_forecasts(&self) -> impl Iterator<Item = Forecast> {
        self.iter_scored_rows().map(|row| {
            let class = self.truth.positive.unwrap_or_else(|| argmax(row.scores));
            Forecast { probability: row.scores[class], has_occurred: row.true_class == class, weight: row.weight }
        })
    }

    /// The histogram of [`Self::iter_forecasts`]; `None` if the predictions have no probabilities.
    pub(crate) fn compute_reliability_bins(&self) -> Option<ReliabilityBins> {
        Requirement::Probabilities.is_met_by(self.predictions).then(|| {
            let mut bins = ReliabilityBins::default();
            for forecast in self.iter_forecasts() {
                bins.add_forecast(forecast);
            }
            bins
        })
    }

    /// The one-vs-rest AUC of `class`; `None` without scores, or without both positive and negative rows.
    pub(crate) fn compute_class_auc(&self, class: usize) -> Option<f64> {
        self.get_threshold_curve(class).map(ThresholdCurve::compute_auc)
    }

    /// The ROC and precision-recall curves of the positive class, or else their macro average.
    pub(crate) fn compute_curves(&self) -> Option<InterpolatedCurves> {
        let mut sum = InterpolatedCurves::ZERO;
        let mut count = 0;
        for curve in self.iter_averaged_curves() {
            curve.add_interpolated_to(&mut sum);
            count += 1;
        }
        sum.into_mean(count)
    }

    /// The one-vs-rest ROC curve of `class`, with a point for every distinct score. Empty if it is undefined.
    pub(crate) fn compute_roc_points(&self, class: usize) -> Vec<RocPoint> {
        if !self.can_rank(class) {
            return Vec::new();
        }
        let curve = ThresholdCurve::from_rows(self.iter_one_vs_rest(class), f64::NEG_INFINITY);
        let mut points = curve.as_ref().map(ThresholdCurve::compute_roc_points).unwrap_or_default();
        for point in &mut points {
            point.threshold = self.ranking_keys.to_score(point.threshold, class);
        }
        points
    }

    fn get_threshold_curve(&self, class: usize) -> Option<&ThresholdCurve> {
        let build_curve = || match self.can_rank(class) {
            true => ThresholdCurve::from_rows(self.iter_one_vs_rest(class), self.min_positive_keys()[class]),
            false => None,
        };
        self.threshold_curves[class].get_or_init(build_curve).as_ref()
    }

    fn can_rank(&self, class: usize) -> bool {
        Requirement::Ranking.is_met_by(self.predictions) && self.label_counts.get_class(class).support > 0.0
    }

    /// The positive class, or else the classes in a macro average, as far as they have a curve.
    pub(super) fn iter_ranked_classes(&self) -> impl Iterator<Item = usize> {
        let classes = self.truth.positive.map_or(0..self.label_counts.scored_class_count(), |class| class..class + 1);
        classes.filter(|&class| self.get_threshold_curve(class).is_some())
    }

    fn iter_averaged_curves(&self) -> impl Iterator<Item = &ThresholdCurve> {
        self.iter_ranked_classes().filter_map(|class| self.get_threshold_curve(class))
    }

    fn iter_scored_rows(&self) -> impl Iterator<Item = ScoredRow<'_>> {
        let rows = self.predictions.scores.chunks_exact(self.predictions.class_count).zip(self.truth.iter_rows());
        rows.map(|(scores, (true_class, weight))| ScoredRow { scores, true_class, weight })
    }

    /// The rows as a binary problem in which `class` is positive.
    pub(super) fn iter_one_vs_rest(&self, class: usize) -> impl Iterator<Item = BinaryRow> {
        self.iter_scored_rows().map(move |row| BinaryRow {
            score: self.ranking_keys.get_key(row.scores, class),
            is_positive: row.true_class == class,
            weight: row.weight,
        })
    }

    pub(super) fn min_positive_keys(&self) -> &[f64] {
        self.min_positive_keys.get_or_init(|| {
            let mut min_keys = vec![f64::INFINITY; self.predictions.class_count];
            for ScoredRow { scores, true_class, .. } in self.iter_scored_rows() {
                min_keys[true_class] = min_keys[true_class].min(self.ranking_keys.get_key(scores, true_class));
            }
            min_keys
        })
    }

    /// The multiclass AUC of Hand and Till (2001): the mean, over ordered pairs of classes, of the first class's AUC
    /// against the second.
    fn compute_one_vs_one_auc(&self) -> Option<f64> {
        let counts = &self.label_counts;
        let iter_classes = || counts.iter_true_classes().filter(|&class| class < counts.scored_class_count());
        let compute_pairwise_aucs = |class: usize| {
            let positive_rows = self.iter_one_vs_rest(class).filter(|row| row.is_positive);
            let positive_scores = SortedScores::from_rows(positive_rows.map(|row| (row.score, row.weight)));
            let mut losses = vec![0.0; self.predictions.class_count];
            for row in self.iter_scored_rows() {
                let key = self.ranking_keys.get_key(row.scores, class);
                losses[row.true_class] += row.weight * positive_scores.compute_fraction_below(key);
            }
            let other_classes = iter_classes().filter(move |&other| other != class);
            other_classes.map(move |other| 1.0 - losses[other] / counts.get_class(other).support)
        };
        compute_mean(iter_classes().flat_map(compute_pairwise_aucs))
    }

    /// Each row's weight times its loss by `metric`, which is the log loss or the Brier score.
    pub(crate) fn iter_weighted_losses(&self, metric: Metric) -> impl Iterator<Item = f64> {
        let brier_scale = if self.label_counts.scored_class_count() == 2 { 0.5 } else { 1.0 };
        self.iter_scored_rows().map(move |ScoredRow { scores, true_class, weight }| match metric {
            Metric::LogLoss => weight * compute_log_loss(scores, true_class),
            _ => weight * sum_squared_errors(scores, true_class) * brier_scale,
        })
    }

    fn compute_mean_loss(&self, metric: Metric) -> Option<f64> {
        let sum: f64 = self.iter_weighted_losses(metric).sum();
        let total_weight = self.label_counts.total_weight();
        (total_weight > 0.0).then(|| sum / total_weight)
    }
}

impl Metric {
    /// The value of this metric for `predictions`, or `None` if it is undefined.
    ///
    /// ```
    /// use foldwise::metrics::{Metric, Predictions, ScoreKind, Truth};
    ///
    /// let predictions = Predictions::from_scores(vec![0.9, 0.1, 0.6, 0.4, 0.2, 0.8], 2, ScoreKind::Probability);
    /// let truth = Truth { labels: &[0, 1, 1], weights: None, positive: Some(1) };
    /// assert_eq!(Metric::Recall.score_predictions(&predictions, truth), Some(0.5));
    /// assert_eq!(Metric::Auc.score_predictions(&predictions, truth), Some(1.0));
    /// ```
    ///
    /// # Panics
    ///
    /// If `truth` does not have one label, less than `predictions.class_count`, for each predicted row.
    pub fn score_predictions(self, predictions: &Predictions, truth: Truth) -> Option<f64> {
        Scorer::new(predictions, truth).compute_metric(self)
    }
}

/// One row's log loss. The probability is clipped to [ε, 1 - ε], as in scikit-learn.
fn compute_log_loss(probabilities: &[f64], true_class: usize) -> f64 {
    -libm::log(probabilities[true_class].clamp(f64::EPSILON, 1.0 - f64::EPSILON))
}

/// One row's Brier score (1950): the squared distance from `probabilities` to the one-hot true label.
fn sum_squared_errors(probabilities: &[f64], true_class: usize) -> f64 {
    let errors = probabilities.iter().enumerate().map(|(class, p)| p - f64::from(u8::from(class == true_class)));
    errors.map(|error| error * error).sum()
}
