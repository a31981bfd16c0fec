//! The list items of a verdict. A difference that is not significant is never reported as equality.

use crate::evaluation::comparison::ComparisonOutcome;
use crate::stats::rope::RopeProbabilities;
use crate::text::{format_decimal, join_at_most};

/// The maximum number of names that a sentence lists.
pub(super) const MAX_LISTED_ITEMS: usize = 6;

/// The maximum number of list items for one outcome, of which the last may be a count.
const MAX_FINDINGS_PER_OUTCOME: usize = 5;

/// A learner's comparison with a reference learner.
pub(super) struct Finding<'a> {
    pub learner: &'a str,
    pub outcome: ComparisonOutcome,
    /// The difference from the reference, which is positive in the metric's better direction.
    pub improvement: f64,
    /// Phrases such as `wins 9 of 10` and `p = 0.012`.
    pub statistics: Vec<String>,
    /// The posterior probabilities, if there is a rope.
    pub rope: Option<RopeProbabilities>,
    /// Whether the two are practically equivalent, which they can be although the difference is significant.
    pub is_equivalent: bool,
}

/// Three decimals, or one significant digit if a nonzero `value` would round to 0.
fn format_difference(value: f64) -> String {
    match value.abs() {
        0.0 | 0.0005.. => format_decimal(value, 3),
        0.00005.. => format_decimal(value, 4),
        _ => format!("{value:.0e}"),
    }
}

/// The predicate of `outcome`, in the singular and the plural. The reference learner follows it.
fn get_predicates(outcome: ComparisonOutcome) -> [&'static str; 2] {
    match outcome {
        ComparisonOutcome::Better => ["beats", "beat"],
        ComparisonOutcome::Worse => ["loses to", "lose to"],
        ComparisonOutcome::Equivalent => ["is practically equivalent to", "are practically equivalent to"],
        ComparisonOutcome::NotSignificant => {
            ["is not significantly different from", "are not significantly different from"]
        }
        ComparisonOutcome::Contradictory => ["is inconclusive against", "are inconclusive against"],
        ComparisonOutcome::Untested => ["is untested against", "are untested against"],
    }
}

/// Whether `outcome` is significant and `improvement` has its direction. The median of a significant signed-rank test
/// can be 0, or favor the loser.
fn is_significant_margin(outcome: ComparisonOutcome, improvement: f64) -> bool {
    match outcome {
        ComparisonOutcome::Better => improvement > 0.0,
        ComparisonOutcome::Worse => improvement < 0.0,
        _ => false,
    }
}

impl Finding<'_> {
    fn write_sentence(&self, reference: &str) -> String {
        let Self { learner, outcome, improvement, .. } = *self;
        let [predicate, _] = get_predicates(outcome);
        let mut sentence = format!("{learner} {predicate} {reference}");
        let mut details = self.statistics.clone();
        let size = format_difference(improvement.abs());
        match outcome {
            _ if is_significant_margin(outcome, improvement) => sentence += &format!(" by {size}"),
            _ if improvement == 0.0 => details.insert(0, "difference 0".to_owned()),
            _ => details.insert(0, format!("{} by {size}", if improvement > 0.0 { "better" } else { "worse" })),
        }
        details.extend(self.rope.map(|rope| format!("P(equivalent) = {}", format_decimal(rope.equivalent, 3))));
        let reason = match outcome {
            ComparisonOutcome::Contradictory => ": the pooled estimates differ in the opposite direction",
            ComparisonOutcome::Better | ComparisonOutcome::Worse if self.is_equivalent => {
                ", but is practically equivalent to it"
            }
            _ => "",
        };
        format!("{sentence} ({}){reason}.", details.join(", "))
    }
}

/// A sentence for each of `findings` against `reference`, ordered by outcome and then from the largest improvement.
pub(super) fn describe_findings(reference: &str, mut findings: Vec<Finding>) -> Vec<String> {
    use ComparisonOutcome::*;
    findings.sort_by(|a, b| b.improvement.total_cmp(&a.improvement));
    let mut sentences = Vec::new();
    for outcome in [Better, Worse, Equivalent, NotSignificant, Contradictory, Untested] {
        let matching: Vec<&Finding> = findings.iter().filter(|finding| finding.outcome == outcome).collect();
        let is_truncated = matching.len() > MAX_FINDINGS_PER_OUTCOME;
        let listed_count = if is_truncated { MAX_FINDINGS_PER_OUTCOME - 1 } else { matching.len() };
        sentences.extend(matching[..listed_count].iter().map(|finding| finding.write_sentence(reference)));
        if is_truncated {
            let [_, predicate] = get_predicates(outcome);
            sentences.push(format!("{} more learners {predicate} {reference}.", matching.len() - listed_count));
        }
    }
    sentences
}

/// The best learner's comparison with a learner other than the baseline.
pub(super) struct Opponent<'a> {
    pub name: &'a str,
    /// The outcome for the best learner.
    pub outcome: ComparisonOutcome,
    /// The best learner's difference from the opponent, which is positive in the metric's better direction.
    pub improvement: f64,
}

/// One sentence on the learner `best` against the tested `opponents`; `None` if there are none.
pub(super) fn describe_best_learner(best: &str, opponents: &[Opponent]) -> Option<String> {
    use ComparisonOutcome::*;
    let describe_opponent =
        |&Opponent { name, outcome, improvement }: &Opponent| match is_significant_margin(outcome, improvement) {
            true => format!("{name} by {}", format_difference(improvement.abs())),
            false => name.to_owned(),
        };
    let write_clause = |outcome: ComparisonOutcome| {
        let [predicate, _] = get_predicates(outcome);
        let matching = opponents.iter().filter(|opponent| opponent.outcome == outcome);
        describe_list(matching.map(describe_opponent), |list| format!("{predicate} {list}"))
    };
    let clauses: Vec<String> =
        [Better, Worse, Equivalent, NotSignificant].into_iter().filter_map(write_clause).collect();
    (!clauses.is_empty()).then(|| format!("Among the others, {best} {}.", clauses.join(", and ")))
}

/// Applies `write_sentence` to the joined `items`; `None` if there are none.
pub(super) fn describe_list(
    items: impl IntoIterator<Item: ToString>,
    write_sentence: impl FnOnce(String) -> String,
) -> Option<String> {
    Some(join_at_most(items, MAX_LISTED_ITEMS)).filter(|list| !list.is_empty()).map(write_sentence)
}
