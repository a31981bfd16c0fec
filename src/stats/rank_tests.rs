//! Compares learners across data sets, following Demšar, "Statistical Comparisons of Classifiers over Multiple Data
//! Sets" (2006).

use super::bayesian_signed_rank::run_signed_rank_tests;
use super::distribution::{compute_chi_square_p_value, compute_f_p_value, compute_range_critical_value};
use super::holm::adjust_holm;
use super::inference::ALPHA;
use super::ranks::{Ranks, subtract_with_tolerance};
use super::rope::RopeProbabilities;
use super::wilcoxon::WilcoxonTest;
use crate::numeric::median::compute_median;
use rayon::prelude::*;
use std::cmp::Ordering;
use std::ops::RangeInclusive;

/// The signed-rank test is certain of equivalence whenever all differences are within the rope. If only half of all
/// data sets are like that, it takes this many for the chance of drawing no other to be below [`ALPHA`].
pub(crate) const MIN_DATASETS_FOR_EQUIVALENCE: usize = 5;

/// The ranks and tests of two or more learners. A learner is an index into the `scores` passed to [`Self::new`].
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RankTests {
    /// The number of data sets.
    pub dataset_count: usize,
    /// Each learner's mean rank; 1 is the best.
    pub mean_ranks: Vec<f64>,
    /// The learners from the best mean rank to the worst. A tie goes to the lower index.
    pub order: Vec<usize>,
    /// The omnibus test; `None` for one data set, or if all learners tie on every data set.
    pub friedman: Option<FriedmanTest>,
    /// The critical difference in mean rank of the Nemenyi test.
    pub critical_difference: f64,
    /// Every pair, in the order (0, 1), (0, 2), ..., (1, 2), ... With more than `max_paired` learners, only the pairs
    /// that include the baseline or the best learner.
    pub pairs: PairFamily,
    /// The reference learner of `against_baseline`.
    pub baseline: Option<usize>,
    /// Each other learner, as `a`, against the baseline. These are planned comparisons, so they form a separate family.
    pub against_baseline: PairFamily,
    /// The bars of a critical difference diagram: the maximal ranges of two or more indices into `order` that contain
    /// no significantly different pair. Empty unless every pair is tested.
    pub cliques: Vec<RangeInclusive<usize>>,
    /// The half-width of the region of practical equivalence, if the pairs have Bayesian probabilities.
    pub rope: Option<f64>,
}

/// Pairs whose p-values are Holm-adjusted together. It dereferences to them, in ascending order of `a` and `b`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PairFamily {
    pairs: Vec<PairComparison>,
    /// If there are too few data sets for any pair to be significant, the minimum number.
    pub required_dataset_count: Option<usize>,
}

impl PairFamily {
    fn new(scores: &[Vec<f64>], learner_pairs: Vec<[usize; 2]>, higher_is_better: bool) -> Self {
        let mut pairs: Vec<PairComparison> =
            learner_pairs.into_par_iter().map(|[a, b]| PairComparison::new(scores, a, b, higher_is_better)).collect();
        let p_values: Vec<f64> = pairs.iter().map(|pair| pair.wilcoxon.p).collect();
        for (pair, p_adjusted) in pairs.iter_mut().zip(adjust_holm(&p_values)) {
            pair.p_adjusted = p_adjusted;
        }
        let required_count = count_required_datasets(pairs.len());
        Self { pairs, required_dataset_count: (scores[0].len() < required_count).then_some(required_count) }
    }

    /// Learner `a` against learner `b`, if the family has them in either order.
    pub(crate) fn find_pair(&self, a: usize, b: usize) -> Option<PairComparison> {
        let find_ordered =
            |key| self.pairs.binary_search_by_key(&key, |pair| [pair.a, pair.b]).ok().map(|index| self.pairs[index]);
        find_ordered([a, b]).or_else(|| find_ordered([b, a]).map(PairComparison::swap_learners))
    }
}

impl std::ops::Deref for PairFamily {
    type Target = [PairComparison];

    fn deref(&self) -> &[PairComparison] {
        &self.pairs
    }
}

/// The Friedman test (1937), and the F statistic of Iman and Davenport (1980).
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct FriedmanTest {
    /// The chi-square statistic, corrected for ties.
    pub chi2: f64,
    /// The p-value of `chi2`.
    pub p: f64,
    /// The chi-square statistic without the tie correction.
    pub chi2_uncorrected: f64,
    /// The F statistic, from `chi2_uncorrected`. `None` if it is infinite, because all data sets give the same order
    /// without ties.
    pub f: Option<f64>,
    /// The p-value of `f`.
    pub f_p: Option<f64>,
    /// The degrees of freedom of `chi2`, and of the numerator of `f`.
    pub numerator_df: usize,
    /// The degrees of freedom of the denominator of `f`.
    pub denominator_df: usize,
}

/// Learner `a` against learner `b`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct PairComparison {
    /// The first learner.
    pub a: usize,
    /// The second learner.
    pub b: usize,
    /// The number of data sets on which `a` is better.
    pub wins: usize,
    /// The number of data sets on which they tie.
    pub ties: usize,
    /// The number of data sets on which `b` is better.
    pub losses: usize,
    /// The median of `a`'s score minus `b`'s.
    pub median_difference: f64,
    /// The signed-rank test, whose `r_plus` sums the ranks of `a`'s wins.
    pub wilcoxon: WilcoxonTest,
    /// The p-value of `wilcoxon`, Holm-adjusted over the pair's family.
    pub p_adjusted: f64,
    /// The result of the Bayesian signed-rank test, if [`RankTests::rope`] is set.
    pub rope: Option<RopeProbabilities>,
}

impl PairComparison {
    fn new(scores: &[Vec<f64>], a: usize, b: usize, higher_is_better: bool) -> Self {
        let differences: Vec<f64> =
            scores[a].iter().zip(&scores[b]).map(|(&first, &second)| subtract_with_tolerance(first, second)).collect();
        let count_with_sign = |sign: Ordering| {
            differences.iter().filter(|&difference| difference.partial_cmp(&0.0) == Some(sign)).count()
        };
        let winning_sign = if higher_is_better { Ordering::Greater } else { Ordering::Less };
        let wilcoxon = match higher_is_better {
            true => WilcoxonTest::from_samples(&scores[a], &scores[b]),
            false => WilcoxonTest::from_samples(&scores[b], &scores[a]),
        };
        Self {
            a,
            b,
            wins: count_with_sign(winning_sign),
            ties: count_with_sign(Ordering::Equal),
            losses: count_with_sign(winning_sign.reverse()),
            median_difference: compute_median(differences.iter().copied()).unwrap_or_default(),
            wilcoxon,
            p_adjusted: wilcoxon.p,
            rope: None,
        }
    }

    /// The better learner, if the difference is significant.
    pub(crate) fn get_winner(&self) -> Option<usize> {
        (self.p_adjusted < ALPHA).then_some(if self.wilcoxon.r_plus > self.wilcoxon.r_minus { self.a } else { self.b })
    }

    /// Whether the Bayesian signed-rank test shows practical equivalence, on enough data sets.
    pub(crate) fn is_equivalent(&self) -> bool {
        self.rope.is_some_and(RopeProbabilities::is_equivalent)
            && self.wins + self.ties + self.losses >= MIN_DATASETS_FOR_EQUIVALENCE
    }

    fn swap_learners(self) -> Self {
        Self {
            a: self.b,
            b: self.a,
            wins: self.losses,
            losses: self.wins,
            // Unlike negation, this does not convert 0.0 to -0.0.
            median_difference: 0.0 - self.median_difference,
            wilcoxon: WilcoxonTest { r_plus: self.wilcoxon.r_minus, r_minus: self.wilcoxon.r_plus, ..self.wilcoxon },
            rope: self.rope.map(RopeProbabilities::swap_learners),
            ..self
        }
    }
}

impl RankTests {
    /// Ranks and tests the finite values `scores[learner][dataset]`; `None` unless there are at least two learners and
    /// one data set. Every pair is tested if there are at most `max_paired` learners.
    pub(crate) fn new(
        scores: &[Vec<f64>],
        higher_is_better: bool,
        baseline: Option<usize>,
        max_paired: usize,
    ) -> Option<Self> {
        let learner_count = scores.len();
        let dataset_count = scores.get(1).map(Vec::len).filter(|&count| count > 0)?;
        let sign = if higher_is_better { -1.0 } else { 1.0 };
        let mut rank_sums = vec![0.0; learner_count];
        let mut tie_term = 0.0;
        for dataset in 0..dataset_count {
            let losses: Vec<f64> = scores.iter().map(|learner_scores| sign * learner_scores[dataset]).collect();
            let ranks = Ranks::from_values(&losses, |learner| losses[learner].abs());
            for (sum, rank) in rank_sums.iter_mut().zip(ranks.ranks) {
                *sum += rank;
            }
            tie_term += ranks.tie_term;
        }
        let mut order: Vec<usize> = (0..learner_count).collect();
        order.sort_by(|&a, &b| rank_sums[a].total_cmp(&rank_sums[b]));

        let pair_with = |reference: usize| {
            (0..learner_count).filter(move |&other| other != reference).map(move |other| [other, reference])
        };
        let mut learner_pairs: Vec<[usize; 2]> = if learner_count <= max_paired {
            (0..learner_count).flat_map(|a| (a + 1..learner_count).map(move |b| [a, b])).collect()
        } else {
            let references = baseline.into_iter().chain([order[0]]);
            references.flat_map(pair_with).map(|[a, b]| [a.min(b), a.max(b)]).collect()
        };
        learner_pairs.sort_unstable();
        learner_pairs.dedup();
        let baseline_pairs = baseline.into_iter().flat_map(pair_with).collect();

        let rank_variance = (learner_count * (learner_count + 1)) as f64 / (12 * dataset_count) as f64;
        let mut tests = Self {
            dataset_count,
            mean_ranks: rank_sums.iter().map(|sum| sum / dataset_count as f64).collect(),
            order,
            friedman: FriedmanTest::from_rank_sums(&rank_sums, tie_term, dataset_count),
            critical_difference: compute_range_critical_value(learner_count) * rank_variance.sqrt(),
            cliques: Vec::new(),
            rope: None,
            pairs: PairFamily::new(scores, learner_pairs, higher_is_better),
            baseline,
            against_baseline: PairFamily::new(scores, baseline_pairs, higher_is_better),
        };
        if tests.has_all_pairs() {
            tests.cliques = tests.find_cliques();
        }
        Some(tests)
    }

    /// Adds the Bayesian signed-rank test to every pair, if there is a `rope`. `scores` and `higher_is_better` are those
    /// passed to [`Self::new`].
    #[must_use]
    pub(crate) fn with_rope(mut self, scores: &[Vec<f64>], higher_is_better: bool, rope: Option<f64>) -> Self {
        let Some(half_width) = rope else { return self };
        let sign = if higher_is_better { 1.0 } else { -1.0 };
        let list_gains =
            |pair: &PairComparison| scores[pair.a].iter().zip(&scores[pair.b]).map(|(a, b)| sign * (a - b)).collect();
        let results = run_signed_rank_tests(self.pairs.iter().map(list_gains).collect(), half_width);
        for (pair, probabilities) in self.pairs.pairs.iter_mut().zip(results) {
            pair.rope = Some(probabilities);
        }
        for pair in &mut self.against_baseline.pairs {
            pair.rope = self.pairs.find_pair(pair.a, pair.b).and_then(|pair| pair.rope);
        }
        Self { rope, ..self }
    }

    /// Whether `pairs` has every pair of learners.
    pub(crate) fn has_all_pairs(&self) -> bool {
        2 * self.pairs.len() == self.order.len() * (self.order.len() - 1)
    }

    fn find_cliques(&self) -> Vec<RangeInclusive<usize>> {
        let is_significant = |a: usize, b: usize| {
            self.pairs.find_pair(self.order[a], self.order[b]).is_some_and(|pair| pair.get_winner().is_some())
        };
        let mut cliques = Vec::new();
        let mut end = 0;
        for start in 0..self.order.len() {
            end = end.max(start);
            let previous_end = end;
            while end + 1 < self.order.len() && !(start..=end).any(|index| is_significant(index, end + 1)) {
                end += 1;
            }
            if end > previous_end {
                cliques.push(start..=end);
            }
        }
        cliques
    }
}

/// The minimum number of data sets for which winning on all of them is significant after Holm's adjustment over
/// `pair_count` pairs.
fn count_required_datasets(pair_count: usize) -> usize {
    let mut dataset_count = 1;
    let mut min_adjusted_p = pair_count as f64;
    while min_adjusted_p >= ALPHA {
        dataset_count += 1;
        min_adjusted_p /= 2.0;
    }
    dataset_count
}

impl FriedmanTest {
    fn from_rank_sums(rank_sums: &[f64], tie_term: f64, dataset_count: usize) -> Option<Self> {
        let k = rank_sums.len() as f64;
        let n = dataset_count as f64;
        // The sum of squares is scaled by 12 to an integer, so that the degenerate cases below are detected exactly.
        let doubled_deviations = rank_sums.iter().map(|sum| 2.0 * sum - n * (k + 1.0));
        let sum_of_squares: f64 = doubled_deviations.map(|deviation| 3.0 * deviation * deviation).sum();
        let max_tie_term = n * k * (k * k - 1.0);
        let max_sum_of_squares = n * max_tie_term;
        if dataset_count < 2 || tie_term == max_tie_term {
            return None;
        }
        let chi2 = (k - 1.0) * sum_of_squares / (max_tie_term - tie_term);
        let f = (sum_of_squares < max_sum_of_squares)
            .then(|| (n - 1.0) * sum_of_squares / (max_sum_of_squares - sum_of_squares));
        let numerator_df = rank_sums.len() - 1;
        Some(Self {
            chi2,
            p: compute_chi_square_p_value(chi2, numerator_df),
            chi2_uncorrected: (k - 1.0) * sum_of_squares / max_tie_term,
            f,
            f_p: f.map(|f| compute_f_p_value(f, k - 1.0, (k - 1.0) * (n - 1.0))),
            numerator_df,
            denominator_df: numerator_df * (dataset_count - 1),
        })
    }
}
