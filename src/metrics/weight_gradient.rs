//! The derivative of a ranking metric with respect to each row's sample weight, which is its influence function.
//!
//! It gives the metric on a resampled test set, to first order, without ranking the rows again.

use super::metric::Metric;
use super::scorer::Scorer;
use super::threshold_curve::to_descending_key;

/// The gradient of each of the ranking `metrics`, which must be defined for `scorer`. Each class is sorted once.
pub(crate) fn compute_ranking_gradients(scorer: &Scorer, metrics: &[Metric]) -> Vec<Vec<f64>> {
    if metrics.is_empty() {
        return Vec::new();
    }
    let truth = scorer.truth();
    let is_one_vs_one = |metric: Metric| metric == Metric::AucOvo && truth.positive.is_none();
    let classes: Vec<usize> = scorer.iter_ranked_classes().collect();
    let supports: Vec<f64> = scorer.label_counts().iter_classes().map(|class| class.support).collect();
    let mut gradients = vec![vec![0.0; truth.labels.len()]; metrics.len()];
    for &class in &classes {
        let ranking = ClassRanking::new(scorer, class, 1.0 / classes.len() as f64);
        for (&metric, gradient) in metrics.iter().zip(&mut gradients) {
            if metric == Metric::AveragePrecision {
                ranking.add_average_precision_gradient(gradient);
                continue;
            }
            let mut negative_scales = vec![0.0; supports.len()];
            if is_one_vs_one(metric) {
                for &other in &classes {
                    negative_scales[other] = 1.0 / (supports[other] * (classes.len() - 1) as f64);
                }
            } else {
                negative_scales.fill(1.0 / (scorer.label_counts().total_weight() - supports[class]));
            }
            negative_scales[class] = 0.0;
            ranking.add_auc_gradient(&negative_scales, gradient);
        }
    }
    for (&metric, gradient) in metrics.iter().zip(&mut gradients) {
        if is_one_vs_one(metric) {
            // Scaling the weights of a class changes no pairwise AUC.
            subtract_class_means(scorer, gradient);
        }
    }
    gradients
}

/// Subtracts from each row's value the weighted mean of its true class, and returns those means.
pub(crate) fn subtract_class_means(scorer: &Scorer, values: &mut [f64]) -> Vec<f64> {
    let counts = scorer.label_counts();
    let mut means = vec![0.0; counts.iter_classes().len()];
    for ((class, weight), value) in scorer.truth().iter_rows().zip(&*values) {
        means[class] += weight * value;
    }
    for class in counts.iter_true_classes() {
        means[class] /= counts.get_class(class).support;
    }
    for (&class, value) in scorer.truth().labels.iter().zip(values) {
        *value -= means[class as usize];
    }
    means
}

#[derive(Clone, Copy)]
struct RankedRow {
    key: i64,
    index: u32,
    class: u32,
    weight: f64,
}

/// The rows by descending score of one class. Those below its lowest positive row tie, which changes no gradient.
struct ClassRanking {
    rows: Vec<RankedRow>,
    class: u32,
    positive_weight: f64,
    /// The weight of this class in the average over classes.
    factor: f64,
}

impl ClassRanking {
    fn new(scorer: &Scorer, class: usize, factor: f64) -> Self {
        let min_score = scorer.min_positive_keys()[class];
        let labeled_rows = scorer.iter_one_vs_rest(class).zip(scorer.truth().labels).zip(0..);
        let mut rows: Vec<RankedRow> = labeled_rows
            .map(|((row, &class), index)| {
                let key = if row.score < min_score { i64::MAX } else { to_descending_key(row.score) };
                RankedRow { key, index, class, weight: row.weight }
            })
            .collect();
        rows.sort_unstable_by_key(|row| row.key);
        Self { rows, class: class as u32, positive_weight: scorer.label_counts().get_class(class).support, factor }
    }

    fn iter_ties(&self) -> impl DoubleEndedIterator<Item = &[RankedRow]> {
        self.rows.chunk_by(|a, b| a.key == b.key)
    }

    fn sum_positive_weights(&self, rows: &[RankedRow]) -> f64 {
        rows.iter().map(|row| row.weight * f64::from(row.class == self.class)).sum()
    }

    /// Calls `visit` for each set of tied rows, with the fraction of the positive rows that rank above it and the
    /// fraction of the negative rows that rank below it. A tie counts one half.
    fn visit_placements(&self, negative_scales: &[f64], mut visit: impl FnMut(&[RankedRow], f64, f64)) {
        let mut positives_above = 0.0;
        let mut negatives_above = 0.0;
        for tie in self.iter_ties() {
            let positives = self.sum_positive_weights(tie) / self.positive_weight;
            let negatives: f64 = tie.iter().map(|row| row.weight * negative_scales[row.class as usize]).sum();
            visit(tie, positives_above + positives / 2.0, 1.0 - negatives_above - negatives / 2.0);
            positives_above += positives;
            negatives_above += negatives;
        }
    }

    /// `negative_scales[class]` converts the weight of a row of that class to its fraction of the negative rows.
    fn add_auc_gradient(&self, negative_scales: &[f64], gradient: &mut [f64]) {
        let mut auc = 0.0;
        self.visit_placements(negative_scales, |tie, _, negatives_below| {
            auc += self.sum_positive_weights(tie) / self.positive_weight * negatives_below;
        });
        self.visit_placements(negative_scales, |tie, positives_above, negatives_below| {
            for row in tie {
                let derivative = match row.class == self.class {
                    true => (negatives_below - auc) / self.positive_weight,
                    false => (positives_above - auc) * negative_scales[row.class as usize],
                };
                gradient[row.index as usize] += self.factor * derivative;
            }
        });
    }

    /// A row changes the precision at its own threshold and at every lower one, and a positive row adds a term.
    fn add_average_precision_gradient(&self, gradient: &mut [f64]) {
        struct Threshold {
            precision: f64,
            /// The weight of its positive rows over that of all rows down to it.
            sensitivity: f64,
        }
        let mut true_positives = 0.0;
        let mut predicted = 0.0;
        let mut average_precision = 0.0;
        let mut thresholds = Vec::new();
        for tie in self.iter_ties() {
            let positives = self.sum_positive_weights(tie);
            true_positives += positives;
            predicted += tie.iter().map(|row| row.weight).sum::<f64>();
            let precision = true_positives / predicted;
            average_precision += positives / self.positive_weight * precision;
            thresholds.push(Threshold { precision, sensitivity: positives / predicted });
        }
        let mut gain = 0.0;
        let mut loss = 0.0;
        for (tie, Threshold { precision, sensitivity }) in self.iter_ties().rev().zip(thresholds.into_iter().rev()) {
            gain += sensitivity;
            loss += sensitivity * precision;
            for row in tie {
                let positive_term = f64::from(row.class == self.class) * (precision - average_precision + gain);
                gradient[row.index as usize] += self.factor * (positive_term - loss) / self.positive_weight;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::compute_ranking_gradients;
    use crate::metrics::metric::Metric;
    use crate::metrics::predictions::{Predictions, ScoreKind};
    use crate::metrics::scorer::{Scorer, Truth};
    use crate::random::Stream;

    #[test]
    fn gradients_equal_finite_differences_with_ties_weights_and_unscored_classes() {
        const ROW_COUNT: usize = 40;
        const STEP: f64 = 1e-6;
        let metrics = [Metric::Auc, Metric::AucOvo, Metric::AveragePrecision];
        let mut rng = Stream::new(1).to_rng();
        for (class_count, scored_count, positive) in [(2, 2, Some(1)), (4, 4, None), (4, 3, None), (3, 2, Some(0))] {
            let labels: Vec<u32> = (0..ROW_COUNT).map(|row| (row % class_count) as u32).collect();
            let weights: Vec<f64> = (0..ROW_COUNT).map(|_| 0.5 + rng.next_uniform()).collect();
            let draw_score = |cell: usize| {
                (rng.next_below(8) + 3 * usize::from(cell % class_count == labels[cell / class_count] as usize)) as f64
            };
            let scores = (0..ROW_COUNT * class_count).map(draw_score).collect();
            let predictions = Predictions::from_scores(scores, class_count, ScoreKind::Margin);
            let truth = Truth { labels: &labels, weights: Some(&weights), positive };
            let scorer = Scorer::new(&predictions, truth).with_scored_class_count(scored_count);
            for (metric, gradient) in metrics.into_iter().zip(compute_ranking_gradients(&scorer, &metrics)) {
                for (row, actual) in gradient.into_iter().enumerate() {
                    let mut shifted = weights.clone();
                    shifted[row] += STEP;
                    let shifted_scorer = Scorer::new(&predictions, Truth { weights: Some(&shifted), ..truth })
                        .with_scored_class_count(scored_count);
                    let change =
                        shifted_scorer.compute_metric(metric).unwrap() - scorer.compute_metric(metric).unwrap();
                    assert!((actual - change / STEP).abs() < 1e-6, "{metric}, {class_count} classes, row {row}");
                }
            }
        }
    }
}
