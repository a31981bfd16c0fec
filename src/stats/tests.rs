//! Confidence intervals and tests against SciPy and published values.

use super::bootstrap::BootstrapErrors;
use super::corrected_t_test::CorrectedTTest;
use super::holm::adjust_holm;
use super::rank_tests::RankTests;
use super::single_test_set::{DeLongComponents, compute_wilson_interval, run_mcnemar_test};
use super::wilcoxon::WilcoxonTest;
use crate::metrics::test_support::{assert_near, load_reference_cases, to_numbers};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;

/// Uses a relative tolerance, so that tiny p-values are checked too.
#[track_caller]
fn assert_matches_reference(actual: f64, expected: &Value) {
    let expected = expected.as_f64().unwrap();
    assert_near(actual, expected, 1e-9 * expected.abs());
}

/// Tests every pair of learners, without a baseline.
fn run_rank_tests(scores: &[Vec<f64>], higher_is_better: bool) -> Option<RankTests> {
    RankTests::new(scores, higher_is_better, None, usize::MAX)
}

#[test]
fn holm_adjustment_is_monotone_and_keeps_the_order() {
    assert_eq!(adjust_holm(&[0.25, 0.0625, 0.1875]), [0.375, 0.1875, 0.375]);
}

#[test]
fn corrected_t_test_matches_scipy() {
    for case in load_reference_cases("t") {
        let first = to_numbers(&case["first"]);
        let second = to_numbers(&case["second"]);
        let test = CorrectedTTest::new(first.len(), case["ratio"].as_f64().unwrap()).unwrap();
        let result = test.test_difference(&first, &second);
        assert_matches_reference(result.p, &case["p"]);
        assert_matches_reference(result.interval.low, &case["interval"][0]);
        assert_matches_reference(result.interval.high, &case["interval"][1]);
    }
}

#[test]
fn corrected_t_test_reproduces_the_scikit_learn_example() {
    const CRITICAL_T_99: f64 = 1.98421695;
    let histogram = [(-0.12, 1), (-0.08, 2), (-0.04, 10), (0.0, 53), (0.04, 29), (0.08, 4), (0.2, 1)];
    let differences: Vec<f64> = histogram.iter().flat_map(|&(difference, count)| vec![difference; count]).collect();
    let result = CorrectedTTest::new(100, 10.0 / 90.0).unwrap().test_difference(&differences, &[0.0; 100]);
    assert_near(result.p / 2.0, 0.2274230, 1e-7);
    assert_near(result.difference * CRITICAL_T_99 / (result.interval.high - result.difference), 0.7503127, 1e-7);
}

#[test]
fn corrected_t_test_with_zero_variance_has_a_p_value_of_zero_or_one() {
    let test = CorrectedTTest::new(3, 0.5).unwrap();
    let rounding_only = test.test_difference(&[0.1 + 0.2; 3], &[0.3; 3]);
    assert_eq!(rounding_only.difference, 0.0);
    assert_eq!(rounding_only.p, 1.0);
    assert_eq!(test.test_difference(&[1.0; 3], &[0.5; 3]).p, 0.0);
    assert!(CorrectedTTest::new(1, 0.5).is_none());
}

#[test]
fn mcnemar_test_and_wilson_interval_match_scipy() {
    for case in load_reference_cases("mcnemar") {
        let [only_first, only_second] = ["gained", "lost"].map(|key| case[key].as_u64().unwrap() as usize);
        let first = [vec![true; only_first], vec![false; only_second]].concat();
        let second: Vec<bool> = first.iter().map(|outcome| !outcome).collect();
        let add_concordant_rows = |outcomes: &[bool]| [outcomes, &[true, false, true]].concat();
        let result = run_mcnemar_test(&add_concordant_rows(&first), &add_concordant_rows(&second), 1.0);
        assert_matches_reference(result.p, &case["p"]);
        let interval = compute_wilson_interval(&first, 1.0);
        assert_near(interval.low, to_numbers(&case["wilson"])[0], 1e-12);
        assert_near(interval.high, to_numbers(&case["wilson"])[1], 1e-12);
    }
    assert_eq!(run_mcnemar_test(&[true, false], &[true, false], 1.0).p, 1.0);
}

#[test]
fn delong_variance_is_that_of_the_components() {
    // The positive components are 1/2, 1, 1 (variance 1/12), and the negative ones 1, 2/3 (variance 1/18).
    let components = DeLongComponents::from_scores(&[2.0, 4.0, 5.0], &[1.0, 3.0]).unwrap();
    let standard_error = (1.0 / 36.0 + 1.0 / 36.0_f64).sqrt();
    assert_near(components.compute_interval(None, 1.0).low, 5.0 / 6.0 - 1.959964 * standard_error, 1e-7);
    let all_tied = DeLongComponents::from_scores(&[0.0; 3], &[0.0; 2]).unwrap();
    assert_near(components.test_difference(&all_tied, None, 1.0).p, libm::erfc(1.0), 1e-12);
    assert_eq!(components.test_difference(&components, None, 1.0).p, 1.0);
}

#[test]
fn bootstrap_632_estimates_reproduce_worked_examples() {
    let create_errors = |training, leave_one_out| BootstrapErrors { training, leave_one_out, no_information: 0.5 };
    assert_near(create_errors(0.05, 0.2).estimate_632_plus(), 0.158055, 1e-6);
    assert_near(create_errors(0.0, 0.5).estimate_632_plus(), 0.5, 1e-15);
    assert_near(create_errors(0.0, 0.5).estimate_632(), 0.316, 1e-15);
    assert_near(create_errors(0.0, 0.7).estimate_632_plus(), 0.632 * 0.7 + 0.368 * 0.5, 1e-15);
    assert_eq!(create_errors(0.5, 0.6).estimate_632_plus(), create_errors(0.5, 0.6).estimate_632());
}

#[test]
fn rank_tests_match_scipy() {
    for case in load_reference_cases("ranks") {
        let scores: Vec<Vec<f64>> = case["scores"].as_array().unwrap().iter().map(to_numbers).collect();
        let tests = run_rank_tests(&scores, true).unwrap();
        let friedman = tests.friedman.unwrap();
        assert_eq!(tests.mean_ranks, to_numbers(&case["mean_ranks"]));
        assert_matches_reference(friedman.chi2, &case["chi2"]);
        assert_matches_reference(friedman.p, &case["p"]);
        assert_matches_reference(friedman.f.unwrap(), &case["f"]);
        assert_matches_reference(friedman.f_p.unwrap(), &case["f_p"]);
        assert_matches_reference(tests.critical_difference, &case["critical_difference"]);
        assert_eq!(tests.pairs.len(), to_numbers(&case["pairs"]).len());
        for (index, pair) in tests.pairs.iter().enumerate() {
            assert_matches_reference(pair.wilcoxon.p, &case["pairs"][index]);
        }
    }
}

#[test]
fn differences_within_rounding_error_tie() {
    assert_ne!(0.768 - 0.763, 0.105 - 0.1_f64);
    let test = WilcoxonTest::from_samples(&[0.768, 0.1], &[0.763, 0.105]);
    assert_eq!([test.r_plus, test.r_minus], [1.5, 1.5]);
}

#[test]
fn degenerate_tables_have_no_significant_result() {
    assert!(run_rank_tests(&[vec![1.0, 2.0]], true).is_none());
    let all_tied = run_rank_tests(&vec![vec![0.5; 60]; 3], true).unwrap();
    assert!(all_tied.friedman.is_none() && all_tied.pairs.iter().all(|pair| pair.p_adjusted == 1.0));
    let unanimous = run_rank_tests(&[vec![0.1; 5], vec![0.2; 5]], false).unwrap();
    assert_eq!(unanimous.pairs.required_dataset_count, Some(6));
    assert_eq!(unanimous.pairs[0].wins, 5);
    assert_eq!(unanimous.pairs[0].get_winner(), None);
    assert_eq!(unanimous.friedman.unwrap().f, None);
}

#[test]
fn required_dataset_count_is_the_minimum_for_significance() {
    for learner_count in 2..8 {
        let test_unanimous = |dataset_count| {
            let scores: Vec<_> = (0..learner_count).map(|learner| vec![f64::from(learner); dataset_count]).collect();
            run_rank_tests(&scores, true).unwrap()
        };
        let required_count = test_unanimous(2).pairs.required_dataset_count.unwrap();
        assert_eq!(test_unanimous(required_count).pairs[0].get_winner(), Some(1));
        assert_eq!(test_unanimous(required_count - 1).pairs[0].get_winner(), None);
    }
}

#[test]
fn no_clique_contains_a_significant_pair_even_if_its_endpoints_are_not_significantly_different() {
    // The first learner is always slightly better than the second. The third is much better on three data sets, and
    // slightly worse on the others.
    let third = (0..12).map(|dataset| if dataset < 3 { 100.0 } else { -1.0 }).collect();
    let tests = run_rank_tests(&[vec![1.0; 12], vec![0.0; 12], third], true).unwrap();
    assert_eq!(tests.order, [0, 1, 2]);
    assert_eq!(tests.pairs.iter().map(|pair| pair.get_winner()).collect::<Vec<_>>(), [Some(0), None, None]);
    assert_eq!(tests.cliques.len(), 1);
    assert_eq!(tests.cliques[0], 1..=2);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn cliques_are_the_maximal_ranges_without_a_significant_pair(
        noise in prop::collection::vec(prop::array::uniform16(0..5_u8), 2..7)
    ) {
        let scores: Vec<Vec<f64>> =
            (0..).zip(noise).map(|(shift, values)| values.map(|value| f64::from(value + shift)).into()).collect();
        let tests = run_rank_tests(&scores, true).unwrap();
        let is_significant =
            |a: usize, b: usize| tests.pairs.find_pair(tests.order[b], tests.order[a]).unwrap().get_winner().is_some();
        let is_clique = |start: usize, end: usize| {
            end < scores.len() && (start..end).all(|a| !(a + 1..=end).any(|b| is_significant(a, b)))
        };
        let ranges = (0..scores.len()).flat_map(|start| (start + 1..scores.len()).map(move |end| (start, end)));
        let maximal_ranges = ranges.filter(|&(start, end)| {
            is_clique(start, end) && !is_clique(start, end + 1) && (start == 0 || !is_clique(start - 1, end))
        });
        prop_assert_eq!(&tests.cliques, &maximal_ranges.map(|(start, end)| start..=end).collect::<Vec<_>>());
    }
}
