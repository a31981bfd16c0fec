//! Selects a decision threshold by one scan over the sorted out-of-fold scores, which evaluates every distinct cut.

use super::out_of_fold::merge_tied_rows;
use crate::learn::postprocessing::{ThresholdRule, ThresholdSelection, ThresholdStatus};
use crate::metrics::label_counts::LabelCounts;
use crate::metrics::metric::Metric;
use crate::metrics::predictions::ScoreKind;
use crate::model_selection::hyperparameter_search::TIE_TOLERANCE;
use crate::model_selection::platt::CalibrationRow;

/// The class indices of the rows in a [`Cut`].
const NEGATIVE: usize = 0;
const POSITIVE: usize = 1;

/// A threshold, with the weights of the negative and the positive rows on each side of it.
#[derive(Clone, Copy)]
struct Cut {
    threshold: f64,
    below: [f64; 2],
    above: [f64; 2],
}

impl Cut {
    fn to_label_counts(self) -> LabelCounts {
        let mut counts = LabelCounts::new(2);
        for class in [NEGATIVE, POSITIVE] {
            counts.add_row(class, NEGATIVE, self.below[class]);
            counts.add_row(class, POSITIVE, self.above[class]);
        }
        counts
    }

    /// The criteria of `rule` by descending priority, where higher is better. The first is the shortfall from a minimum,
    /// negated, and the last only breaks ties.
    fn compute_criteria(self, rule: ThresholdRule, objective: Metric) -> [f64; 3] {
        let counts = self.to_label_counts();
        let compute_score = |metric: Metric| {
            counts.compute_metric(metric, Some(POSITIVE)).map_or(f64::MIN, |value| metric.to_higher_is_better(value))
        };
        match rule {
            ThresholdRule::AtLeast { metric, min } => {
                let constrained = compute_score(metric);
                [(constrained - min).min(0.0), compute_score(objective), constrained]
            }
            _ => [0.0, compute_score(objective), compute_score(Metric::BalancedAccuracy)],
        }
    }
}

/// The cuts below all scores, midway between each two consecutive ones, and above all, in ascending order.
fn list_cuts(rows: Vec<CalibrationRow>, kind: ScoreKind) -> Vec<Cut> {
    let tied_rows = merge_tied_rows(rows);
    let threshold = if kind == ScoreKind::Probability { 0.0 } else { f64::NEG_INFINITY };
    let mut cuts = vec![Cut { threshold, below: [0.0; 2], above: [0.0; 2] }];
    for (index, tied) in tied_rows.iter().enumerate() {
        // The midpoint of two adjacent floats can round to the lower one.
        let threshold = tied_rows
            .get(index + 1)
            .map_or(f64::INFINITY, |next| tied.score.midpoint(next.score).max(tied.score.next_up()));
        let [negative_weight, positive_weight] = cuts[index].below;
        let below = [negative_weight + tied.negative_weight, positive_weight + tied.positive_weight];
        cuts.push(Cut { threshold, below, above: [0.0; 2] });
    }
    let totals = cuts[tied_rows.len()].below;
    for cut in &mut cuts {
        cut.above = [NEGATIVE, POSITIVE].map(|class| totals[class] - cut.below[class]);
    }
    cuts
}

fn is_worse(criteria: [f64; 3], best_criteria: [f64; 3]) -> bool {
    let mut differences = criteria.into_iter().zip(best_criteria).map(|(value, best)| value - best);
    differences.find(|difference| difference.abs() > TIE_TOLERANCE).is_some_and(|difference| difference < 0.0)
}

/// Applies `rule` to `rows`, whose scores are of this `kind`. `rows` is `None` if a class has no out-of-fold prediction.
/// The highest threshold wins a complete tie.
pub(super) fn select_threshold(
    rule: ThresholdRule,
    rows: Option<Vec<CalibrationRow>>,
    kind: ScoreKind,
) -> ThresholdSelection {
    let empty = ThresholdSelection {
        is_member: false,
        rule,
        threshold: None,
        status: ThresholdStatus::TooFewRows,
        inner_recall: None,
        inner_specificity: None,
    };
    if let ThresholdRule::Fixed(threshold) = rule {
        return ThresholdSelection { threshold: Some(threshold), status: ThresholdStatus::Satisfied, ..empty };
    }
    let Some((rows, objective)) = rows.zip(rule.get_objective()) else { return empty };
    let cuts = list_cuts(rows, kind);
    let mut best_index = 0;
    let mut best_criteria = cuts[0].compute_criteria(rule, objective);
    for (index, cut) in cuts.iter().enumerate().skip(1) {
        let criteria = cut.compute_criteria(rule, objective);
        if !is_worse(criteria, best_criteria) {
            best_index = index;
            best_criteria = criteria;
        }
    }
    let status = match best_criteria {
        [negated_shortfall, ..] if negated_shortfall < -TIE_TOLERANCE => ThresholdStatus::Unreachable,
        _ if best_index == 0 || best_index == cuts.len() - 1 => ThresholdStatus::SingleClass,
        _ => ThresholdStatus::Satisfied,
    };
    let counts = cuts[best_index].to_label_counts().get_class(POSITIVE);
    ThresholdSelection {
        threshold: Some(cuts[best_index].threshold),
        status,
        inner_recall: counts.compute_recall(),
        inner_specificity: counts.compute_specificity(),
        ..empty
    }
}
