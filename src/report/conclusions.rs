//! Builds the verdicts of a study, of one data set and of `foldwise rank`.

use super::descriptions::{
    abbreviate_aggregation, describe_aggregation, describe_no_test_reason, format_p_value, get_test_name,
};
use super::findings::{Finding, MAX_LISTED_ITEMS, Opponent, describe_best_learner, describe_findings, describe_list};
use super::text::quote_code_spans;
use super::verdict::Verdict;
use crate::evaluation::comparison::{ComparisonOutcome, LearnerComparison, Standing};
use crate::evaluation::cross_dataset_ranking::CrossDatasetRanking;
use crate::evaluation::dataset_summary::DatasetSummary;
use crate::evaluation::matrix_ranking::MatrixRanking;
use crate::evaluation::metric_estimate::{Aggregation, UndefinedReason};
use crate::evaluation::summary::Summary;
use crate::stats::rank_tests::{MIN_DATASETS_FOR_EQUIVALENCE, PairComparison, PairFamily, RankTests};
use crate::stats::ranks::subtract_with_tolerance;
use crate::stats::rope::MIN_EQUIVALENCE_PROBABILITY;
use crate::text::{format_count, format_decimal, join_at_most, select_form};

const FAILED: Aggregation = Aggregation::Undefined(UndefinedReason::Failed);

/// The conclusion of a study by the metric at `metric_index`: across data sets if it has several.
pub(super) fn write_study_verdict(summary: &Summary, metric_index: usize) -> Verdict {
    match (summary.rankings.get(metric_index), summary.datasets.len()) {
        (Some(ranking), _) => write_cross_dataset_verdict(summary, ranking, metric_index),
        (None, 1) => write_dataset_verdict(summary, 0, metric_index),
        (None, _) => {
            let describe_score = |dataset: &DatasetSummary| {
                let estimate = dataset.results[0].estimates[metric_index].estimate;
                format!("{} on {}", estimate.map_or("nothing".to_owned(), format_score), dataset.name)
            };
            let title = summary.metrics[metric_index].title();
            let scores = join_at_most(summary.datasets.iter().map(describe_score), MAX_LISTED_ITEMS);
            Verdict::from_headline(format!("By {title}, the only learner, {}, scores {scores}.", summary.learners[0]))
        }
    }
}

/// The conclusion on the data set at `dataset_index` by the metric at `metric_index`.
pub(super) fn write_dataset_verdict(summary: &Summary, dataset_index: usize, metric_index: usize) -> Verdict {
    DatasetVerdict { summary, dataset: &summary.datasets[dataset_index], metric_index }.write_verdict()
}

/// The conclusion of `foldwise rank`.
pub(super) fn write_rank_verdict(ranking: &MatrixRanking) -> Verdict {
    let mut verdict = write_ranking_verdict("Across", &ranking.learners, &ranking.tests, ranking.higher_is_better);
    verdict.findings.extend(describe_unconverged(ranking.iter_unconverged_learners()));
    verdict
}

fn format_score(value: f64) -> String {
    format_decimal(value, 3)
}

/// A space and the sentence that defines equivalence, which ends with `condition`; empty without a `rope`.
fn describe_rope(rope: Option<f64>, condition: &str) -> String {
    let describe = |rope| {
        format!(
            " Equivalence is a difference within ±{rope}, and needs a probability of {MIN_EQUIVALENCE_PROBABILITY}{condition}."
        )
    };
    rope.map(describe).unwrap_or_default()
}

struct DatasetVerdict<'a> {
    summary: &'a Summary,
    dataset: &'a DatasetSummary,
    metric_index: usize,
}

impl DatasetVerdict<'_> {
    /// The names of the learners whose index satisfies `predicate`.
    fn filter_names(&self, predicate: impl Fn(usize) -> bool) -> Vec<&String> {
        let learners = &self.summary.learners;
        (0..learners.len()).filter(|&learner| predicate(learner)).map(|learner| &learners[learner]).collect()
    }

    fn get_aggregation(&self, learner: usize) -> Aggregation {
        self.dataset.results[learner].estimates[self.metric_index].aggregation
    }

    fn write_verdict(&self) -> Verdict {
        let Self { summary, dataset, metric_index } = *self;
        let prefix = format!("By {} on {},", summary.metrics[metric_index].title(), dataset.name);
        let standings = &dataset.comparisons[metric_index].standings;
        let best = standings.iter().position(|&standing| standing == Standing::Best).unwrap_or(0);
        let score = &dataset.results[best].estimates[metric_index];
        let Some(estimate) = score.estimate.map(format_score) else {
            // A reason other than a failure concerns the design or the metric, so it takes precedence.
            let mut reasons = dataset.iter_estimates(metric_index).map(|score| score.aggregation);
            let reason = reasons.find(|&reason| reason != FAILED).unwrap_or(FAILED);
            let description = quote_code_spans(describe_aggregation(reason));
            return Verdict::from_headline(format!("{prefix} there is no result: it is {description}."));
        };
        let detail = match score.interval {
            _ if !score.aggregation.is_mean() => format!(" ({})", abbreviate_aggregation(score.aggregation)),
            Some(interval) => {
                format!(" (95% confidence interval {} to {})", format_score(interval.low), format_score(interval.high))
            }
            None => String::new(),
        };
        let best_names = self.filter_names(|learner| standings[learner] == Standing::Best);
        let mut verdict = Verdict::from_headline(match best_names[..] {
            [] => format!("{prefix} {} scores {estimate}{detail}.", summary.learners[best]),
            [name] => format!("{prefix} {name} scores best, with {estimate}{detail}."),
            _ => format!("{prefix} {} share the best score, {estimate}.", join_at_most(best_names, MAX_LISTED_ITEMS)),
        });
        self.add_baseline_comparisons(&mut verdict);
        verdict.findings.extend(self.describe_other_comparisons(best));
        let failed_names = self.filter_names(|learner| self.get_aggregation(learner) == FAILED);
        let unscored_names = self.filter_names(|learner| {
            matches!(self.get_aggregation(learner), Aggregation::Undefined(reason) if reason != UndefinedReason::Failed)
        });
        verdict.findings.extend(describe_excluded(failed_names, unscored_names));
        let unconverged_names = self.filter_names(|learner| dataset.results[learner].has_unconverged_folds());
        verdict.findings.extend(describe_unconverged(unconverged_names));
        verdict
    }

    fn add_baseline_comparisons(&self, verdict: &mut Verdict) {
        let Self { summary, dataset, metric_index } = *self;
        let metric_comparison = &dataset.comparisons[metric_index];
        let baseline = &summary.learners[summary.baseline];
        let baseline_aggregation = self.get_aggregation(summary.baseline);
        if let Aggregation::Undefined(_) = baseline_aggregation {
            verdict.findings.push(format!("The baseline {baseline} has no result, so nothing is tested against it."));
            return;
        }
        let create_finding = |learner: usize, comparison: LearnerComparison| Finding {
            learner: &summary.learners[learner],
            outcome: comparison.get_outcome(),
            improvement: summary.metrics[metric_index].to_higher_is_better(comparison.difference),
            statistics: Vec::from_iter(comparison.significance.map(|test| format_p_value(test.p_adjusted))),
            rope: comparison.significance.and_then(|test| test.rope),
            is_equivalent: comparison.significance.is_some_and(|test| test.is_equivalent),
        };
        let comparisons = metric_comparison.against_baseline.iter().enumerate();
        let findings: Vec<_> =
            comparisons.filter_map(|(learner, &comparison)| Some(create_finding(learner, comparison?))).collect();
        if findings.is_empty() {
            return;
        }
        let bound = if metric_comparison.has_variance_bound { " with a small-sample variance floor" } else { "" };
        let adjustment = if findings.len() > 1 { ", Holm-adjusted" } else { "" };
        let scope = if baseline_aggregation.is_mean() { "" } else { ", on the means over folds" };
        let test = match metric_comparison.test {
            Ok(test) => format!("Test: {}{bound}{adjustment}{scope}.", get_test_name(test)),
            Err(reason) => format!("No test is valid, because {}.", quote_code_spans(describe_no_test_reason(reason))),
        };
        verdict.findings.extend(describe_findings(baseline, findings));
        let condition =
            if metric_comparison.has_variance_bound { " and a confidence interval within that range" } else { "" };
        let rope = describe_rope(summary.rope.filter(|_| metric_comparison.test.is_ok()), condition);
        verdict.note = Some(format!("Baseline: {baseline}. {test}{rope}"));
    }

    /// The learner `best` against the learners other than the baseline, unless it is the baseline.
    fn describe_other_comparisons(&self, best: usize) -> Option<String> {
        let Self { summary, dataset, metric_index } = *self;
        if best == summary.baseline {
            return None;
        }
        let get_score = |learner: usize| {
            let estimate = dataset.results[learner].estimates[metric_index].estimate?;
            Some(summary.metrics[metric_index].to_higher_is_better(estimate))
        };
        let mut opponents = Vec::new();
        for (learner, standing) in dataset.comparisons[metric_index].standings.iter().enumerate() {
            let outcome = match standing {
                _ if learner == summary.baseline => continue,
                Standing::Worse => ComparisonOutcome::Better,
                Standing::NotSignificantlyWorse => ComparisonOutcome::NotSignificant,
                Standing::Best | Standing::Untested | Standing::Unranked => continue,
            };
            let improvement = get_score(best)? - get_score(learner)?;
            opponents.push(Opponent { name: &summary.learners[learner], outcome, improvement });
        }
        opponents.sort_by(|a, b| a.improvement.total_cmp(&b.improvement));
        describe_best_learner(&summary.learners[best], &opponents)
    }
}

fn describe_excluded(failed_names: Vec<&String>, unscored_names: Vec<&String>) -> impl Iterator<Item = String> {
    let sentences = [
        describe_list(failed_names, |list| format!("Left out because fits failed: {list}.")),
        describe_list(unscored_names, |list| format!("Left out for lack of the scores that it needs: {list}.")),
    ];
    sentences.into_iter().flatten()
}

fn describe_unconverged<'a>(names: impl IntoIterator<Item = &'a String>) -> Option<String> {
    describe_list(names, |list| format!("Some fits of {list} did not converge."))
}

fn write_cross_dataset_verdict(summary: &Summary, ranking: &CrossDatasetRanking, metric_index: usize) -> Verdict {
    let metric = summary.metrics[metric_index];
    let title = metric.title();
    let list_names =
        |learners: &[usize]| learners.iter().map(|&learner| &summary.learners[learner]).collect::<Vec<_>>();
    let mut verdict = match (&ranking.tests, &ranking.datasets[..]) {
        (Some(tests), _) => {
            let prefix = format!("By {title} across");
            write_ranking_verdict(&prefix, &list_names(&ranking.learners), tests, metric.higher_is_better())
        }
        (None, &[dataset]) if ranking.failed_learners.is_empty() => {
            let mut verdict = write_dataset_verdict(summary, dataset, metric_index);
            verdict.findings.push(format!("Only one data set has a result by {title}."));
            return verdict;
        }
        (None, []) if ranking.failed_learners.is_empty() => {
            let mut verdict = write_dataset_verdict(summary, 0, metric_index);
            verdict.headline += " No other data set has one.";
            return verdict;
        }
        (None, _) => Verdict::from_headline(format!(
            "By {title}, fewer than two learners have results throughout, so none is ranked."
        )),
    };
    let findings = &mut verdict.findings;
    findings.extend(describe_excluded(list_names(&ranking.failed_learners), list_names(&ranking.unscored_learners)));
    if ranking.tests.is_some() {
        let skipped_datasets = (0..summary.datasets.len()).filter(|dataset| !ranking.datasets.contains(dataset));
        let skipped_names = skipped_datasets.map(|dataset| &summary.datasets[dataset].name);
        findings.extend(describe_list(skipped_names, |list| format!("There is no result on {list}.")));
    }
    let is_unconverged =
        |&&learner: &&usize| summary.datasets.iter().any(|dataset| dataset.results[learner].has_unconverged_folds());
    let unconverged_learners = ranking.learners.iter().filter(is_unconverged);
    findings.extend(describe_unconverged(unconverged_learners.map(|&learner| &summary.learners[learner])));
    verdict
}

/// The outcome of `pair`, which belongs to `family`, for its learner `a`.
fn get_pair_outcome(family: &PairFamily, pair: &PairComparison) -> ComparisonOutcome {
    match pair.get_winner() {
        None if pair.is_equivalent() => ComparisonOutcome::Equivalent,
        _ if family.required_dataset_count.is_some() => ComparisonOutcome::Untested,
        None => ComparisonOutcome::NotSignificant,
        Some(winner) if winner == pair.a => ComparisonOutcome::Better,
        Some(_) => ComparisonOutcome::Worse,
    }
}

/// The verdict of `tests`, whose headline is `prefix` followed by the number of data sets. Without a baseline, the
/// reference is the learner with the best mean rank.
fn write_ranking_verdict(
    prefix: &str,
    names: &[impl AsRef<str>],
    tests: &RankTests,
    higher_is_better: bool,
) -> Verdict {
    let get_name = |learner: usize| names[learner].as_ref();
    let best = tests.order[0];
    let best_rank = tests.mean_ranks[best];
    let is_best = |&learner: &usize| subtract_with_tolerance(tests.mean_ranks[learner], best_rank) == 0.0;
    let best_names: Vec<&str> = tests.order.iter().copied().filter(is_best).map(get_name).collect();
    let verb = select_form(best_names.len(), "has", "share");
    let headline = format!(
        "{prefix} {}, {} {verb} the best mean rank, {best_rank:.2}.",
        format_count(tests.dataset_count, "data set"),
        join_at_most(best_names, MAX_LISTED_ITEMS)
    );

    let reference = tests.baseline.unwrap_or(best);
    let family = if tests.baseline.is_some() { &tests.against_baseline } else { &tests.pairs };
    let get_improvement =
        |pair: &PairComparison| if higher_is_better { pair.median_difference } else { -pair.median_difference };
    let create_finding = |pair: PairComparison| {
        let statistics = [
            Some(format!("wins {} of {}", pair.wins, tests.dataset_count)),
            (pair.ties > 0).then(|| format!("ties {}", pair.ties)),
            family.required_dataset_count.is_none().then(|| format_p_value(pair.p_adjusted)),
        ];
        Finding {
            learner: get_name(pair.a),
            outcome: get_pair_outcome(family, &pair),
            improvement: get_improvement(&pair),
            statistics: statistics.into_iter().flatten().collect(),
            rope: pair.rope,
            is_equivalent: pair.is_equivalent(),
        }
    };
    let pairs = tests.order.iter().filter_map(|&learner| family.find_pair(learner, reference));
    let mut findings = describe_findings(get_name(reference), pairs.map(create_finding).collect());

    let others = tests.order.iter().filter(|&&learner| learner != reference && best != reference);
    let opponents: Vec<_> = others
        .filter_map(|&learner| tests.pairs.find_pair(best, learner))
        .map(|pair| Opponent {
            name: get_name(pair.b),
            outcome: get_pair_outcome(&tests.pairs, &pair),
            improvement: get_improvement(&pair),
        })
        .collect();
    let best_finding = describe_best_learner(get_name(best), &opponents);
    let other_family = match best_finding {
        Some(_) => format!(", and among the others over {} pairs", tests.pairs.len()),
        None => String::new(),
    };
    findings.extend(best_finding);

    let test = match (family.required_dataset_count, family.len()) {
        (Some(required_count), _) => format!("Too few data sets for a test (needs {required_count})."),
        (None, 1) => "Test: Wilcoxon signed-rank test.".to_owned(),
        (None, count) => {
            format!("Test: Wilcoxon signed-rank test, Holm-adjusted over {count} comparisons{other_family}.")
        }
    };
    let baseline = tests.baseline.map(|baseline| format!("Baseline: {}. ", get_name(baseline))).unwrap_or_default();
    let rope = describe_rope(tests.rope, &format!(" on at least {MIN_DATASETS_FOR_EQUIVALENCE} data sets"));
    Verdict {
        headline,
        findings,
        note: Some(format!("{baseline}Differences are medians over data sets. {test}{rope}")),
    }
}
