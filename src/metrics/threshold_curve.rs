//! ROC and precision-recall curves of a binary problem, and the areas under them.

/// The number of points of [`InterpolatedCurves`], which are evenly spaced from 0 to 1.
pub(crate) const CURVE_POINT_COUNT: usize = 101;

/// ROC and precision-recall curves on a fixed grid, so that folds and classes can be averaged vertically.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct InterpolatedCurves {
    /// The highest true positive rate at each false positive rate. The origin is not included.
    pub roc: [f64; CURVE_POINT_COUNT],
    /// The precision at the highest threshold that reaches each recall.
    pub precision: [f64; CURVE_POINT_COUNT],
}

impl InterpolatedCurves {
    /// The initial value of a sum.
    pub(crate) const ZERO: Self = Self { roc: [0.0; CURVE_POINT_COUNT], precision: [0.0; CURVE_POINT_COUNT] };

    /// The false positive rate or the recall of the point at `index`.
    pub(crate) fn get_x(index: usize) -> f64 {
        index as f64 / (CURVE_POINT_COUNT - 1) as f64
    }

    /// Adds `other` pointwise.
    pub(crate) fn add_curves(&mut self, other: &Self) {
        for index in 0..CURVE_POINT_COUNT {
            self.roc[index] += other.roc[index];
            self.precision[index] += other.precision[index];
        }
    }

    /// Converts a sum of `count` curves to their mean; `None` if `count` is 0.
    pub(crate) fn into_mean(mut self, count: usize) -> Option<Self> {
        for index in 0..CURVE_POINT_COUNT {
            self.roc[index] /= count as f64;
            self.precision[index] /= count as f64;
        }
        (count > 0).then_some(self)
    }
}

/// The rates when every score of at least `threshold` is predicted positive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct RocPoint {
    /// The decision threshold, which is infinite at the origin.
    pub threshold: f64,
    /// The false positive rate.
    pub fpr: f64,
    /// The true positive rate, or recall.
    pub tpr: f64,
}

/// A row of a binary problem.
#[derive(Clone, Copy)]
pub(super) struct BinaryRow {
    pub score: f64,
    pub is_positive: bool,
    /// The sample weight, which is positive.
    pub weight: f64,
}

impl BinaryRow {
    /// The weight, negated if the row is negative.
    fn to_signed_weight(self) -> f64 {
        if self.is_positive { self.weight } else { -self.weight }
    }
}

/// The weights of the positive and of the negative rows with one score.
#[derive(Clone, Copy, Default)]
struct TiedWeights {
    positive: f64,
    negative: f64,
}

impl TiedWeights {
    fn add_signed_weight(self, weight: f64) -> Self {
        Self { positive: self.positive + weight.max(0.0), negative: self.negative - weight.min(0.0) }
    }
}

/// A [`BinaryRow`] whose score is converted by [`to_descending_key`].
#[derive(Clone, Copy)]
struct KeyedRow {
    key: i64,
    signed_weight: f64,
}

/// The counts when every score of at least `threshold` is predicted positive.
#[derive(Clone, Copy, Debug)]
struct ThresholdCounts {
    threshold: f64,
    true_positives: f64,
    false_positives: f64,
}

impl ThresholdCounts {
    fn compute_precision(self) -> f64 {
        self.true_positives / (self.true_positives + self.false_positives)
    }
}

/// The true and false positives at each threshold, for a problem with both positive and negative rows.
///
/// See Fawcett, "An introduction to ROC analysis" (2006).
#[derive(Clone, Debug)]
pub(super) struct ThresholdCurve {
    /// By descending threshold: from no row to every row predicted positive.
    points: Vec<ThresholdCounts>,
}

impl ThresholdCurve {
    /// The curve of `rows`; `None` unless there are both positive and negative rows.
    ///
    /// Only scores above `lower_bound` are sorted. If that is the lowest score of a positive row, areas and
    /// interpolated curves stay exact, and most rows need no sorting if the model is accurate or its scores are coarse.
    pub(super) fn from_rows(rows: impl Iterator<Item = BinaryRow>, lower_bound: f64) -> Option<Self> {
        let mut rows_above = Vec::new();
        let mut at_bound = TiedWeights::default();
        let mut below_bound = TiedWeights::default();
        for row in rows {
            if row.score > lower_bound {
                rows_above.push(KeyedRow { key: to_descending_key(row.score), signed_weight: row.to_signed_weight() });
            } else {
                at_bound = at_bound.add_signed_weight(row.to_signed_weight() * f64::from(row.score == lower_bound));
                below_bound.negative += row.weight * f64::from(row.score < lower_bound);
            }
        }
        rows_above.sort_unstable_by_key(|row| row.key);

        let mut point = ThresholdCounts { threshold: f64::INFINITY, true_positives: 0.0, false_positives: 0.0 };
        let mut points = vec![point];
        let mut add_threshold = |threshold: f64, TiedWeights { positive, negative }| {
            if positive + negative > 0.0 {
                point = ThresholdCounts {
                    threshold,
                    true_positives: point.true_positives + positive,
                    false_positives: point.false_positives + negative,
                };
                points.push(point);
            }
        };
        for tied_rows in rows_above.chunk_by(|a, b| a.key == b.key) {
            let weights = tied_rows.iter().map(|row| row.signed_weight);
            let threshold = from_descending_key(tied_rows[0].key);
            add_threshold(threshold, weights.fold(TiedWeights::default(), TiedWeights::add_signed_weight));
        }
        add_threshold(lower_bound, at_bound);
        add_threshold(f64::NEG_INFINITY, below_bound);
        (point.true_positives > 0.0 && point.false_positives > 0.0).then_some(Self { points })
    }

    /// The last point, whose counts are the numbers of positive and of negative rows.
    fn get_totals(&self) -> ThresholdCounts {
        self.points[self.points.len() - 1]
    }

    fn sum_segments(&self, compute_area: impl Fn(ThresholdCounts, ThresholdCounts) -> f64) -> f64 {
        self.points.array_windows().map(|&[start, end]| compute_area(start, end)).sum()
    }

    /// The area under the ROC curve by the trapezoidal rule. It equals the probability that a positive row has a
    /// higher score than a negative one, where a tie counts one half.
    pub(super) fn compute_auc(&self) -> f64 {
        let doubled_area = self.sum_segments(|start, end| {
            (end.false_positives - start.false_positives) * (start.true_positives + end.true_positives)
        });
        let totals = self.get_totals();
        (doubled_area / (2.0 * totals.true_positives * totals.false_positives)).min(1.0)
    }

    /// The precision at each threshold, weighted by the increase in recall, as in scikit-learn.
    pub(super) fn compute_average_precision(&self) -> f64 {
        let area =
            self.sum_segments(|start, end| (end.true_positives - start.true_positives) * end.compute_precision());
        (area / self.get_totals().true_positives).min(1.0)
    }

    pub(super) fn compute_roc_points(&self) -> Vec<RocPoint> {
        let totals = self.get_totals();
        let to_roc_point = |point: &ThresholdCounts| RocPoint {
            threshold: point.threshold,
            fpr: point.false_positives / totals.false_positives,
            tpr: point.true_positives / totals.true_positives,
        };
        self.points.iter().map(to_roc_point).collect()
    }

    /// Adds this curve to `sum`, interpolating ROC linearly and precision as a step function.
    pub(super) fn add_interpolated_to(&self, sum: &mut InterpolatedCurves) {
        let points = &self.points;
        let totals = self.get_totals();
        let mut roc_index = 0;
        let mut precision_index = 0;
        for grid_index in 0..CURVE_POINT_COUNT {
            // Multiplying first keeps a grid point that coincides with a curve point exact.
            let scale_to_grid = |total: f64| match grid_index + 1 {
                CURVE_POINT_COUNT => total,
                _ => grid_index as f64 * total / (CURVE_POINT_COUNT - 1) as f64,
            };

            let false_positives = scale_to_grid(totals.false_positives);
            while points.get(roc_index + 1).is_some_and(|next| next.false_positives <= false_positives) {
                roc_index += 1;
            }
            let start = points[roc_index];
            let slope = points.get(roc_index + 1).map_or(0.0, |end| {
                (end.true_positives - start.true_positives) / (end.false_positives - start.false_positives)
            });
            let increase = slope * (false_positives - start.false_positives);
            sum.roc[grid_index] += (start.true_positives + increase) / totals.true_positives;

            let true_positives = scale_to_grid(totals.true_positives).max(f64::MIN_POSITIVE);
            while points[precision_index].true_positives < true_positives {
                precision_index += 1;
            }
            sum.precision[grid_index] += points[precision_index].compute_precision();
        }
    }
}

/// Inverts the magnitude bits of a negative number, so that integer order equals float order. It is its own inverse.
fn flip_negative_bits(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

/// An integer that increases as `score` decreases, and sorts faster than a float. 0.0 and -0.0 have the same key.
pub(crate) fn to_descending_key(score: f64) -> i64 {
    !flip_negative_bits((score + 0.0).to_bits() as i64)
}

fn from_descending_key(key: i64) -> f64 {
    f64::from_bits(flip_negative_bits(!key) as u64)
}

/// The empirical distribution of some scores.
pub(super) struct SortedScores {
    /// The distinct scores, in ascending order.
    scores: Vec<f64>,
    /// The weight of the rows below each score, followed by the total.
    cumulative_counts: Vec<f64>,
}

impl SortedScores {
    /// Sorts `rows`, each of which is a score with its weight.
    pub(super) fn from_rows(rows: impl Iterator<Item = (f64, f64)>) -> Self {
        let mut rows: Vec<(f64, f64)> = rows.collect();
        rows.sort_unstable_by_key(|&(score, _)| !to_descending_key(score));
        let mut sorted = Self { scores: Vec::new(), cumulative_counts: vec![0.0] };
        let mut cumulative_count = 0.0;
        for tied_rows in rows.chunk_by(|(first, _), (second, _)| first == second) {
            let (score, _) = tied_rows[0];
            cumulative_count += tied_rows.iter().map(|&(_, weight)| weight).sum::<f64>();
            sorted.scores.push(score);
            sorted.cumulative_counts.push(cumulative_count);
        }
        sorted
    }

    /// The fraction of the rows whose score is below `score`, where a tie counts one half.
    pub(super) fn compute_fraction_below(&self, score: f64) -> f64 {
        let index = self.scores.partition_point(|&other| other < score);
        let tie_offset = usize::from(self.scores.get(index) == Some(&score));
        let counts = &self.cumulative_counts;
        (counts[index] + counts[index + tie_offset]) / (2.0 * counts[self.scores.len()])
    }
}
