//! Checks that the summary of a run applies the right estimator and test to the stored predictions.

use super::comparison::{ComparisonOutcome, LearnerComparison, Significance, Standing};
use super::metric_estimate::MetricEstimate;
use super::test_support::TestStudy;
use crate::learn::context::FitError;
use crate::learn::{FitContext, FitResult, Learner, Model, Registry, View};
use crate::metrics::mean::compute_mean;
use crate::metrics::test_support::assert_near;
use crate::spec::experiment::{Catalogue, Experiment};
use crate::stats::bootstrap::BootstrapErrors;
use crate::stats::corrected_t_test::CorrectedTTest;
use crate::stats::holm::adjust_holm;
use crate::stats::inference::ConfidenceInterval;
use crate::stats::single_test_set::run_mcnemar_test;
use crate::store::fit::FitKind;
use crate::store::prediction_store::PredictionStore;

/// Whether one prediction of a data set row was wrong.
struct RowOutcome {
    row_index: usize,
    is_error: bool,
}

/// These methods refer to the first data set.
impl TestStudy {
    fn get_estimate(&self, learner: usize, metric_index: usize) -> &MetricEstimate {
        &self.summary.datasets[0].results[learner].estimates[metric_index]
    }

    fn list_fold_values(&self, learner: usize, metric_index: usize) -> Vec<f64> {
        self.get_estimate(learner, metric_index).folds.values.iter().map(|value| value.unwrap()).collect()
    }

    /// The outcome of each stored test prediction of `learner`.
    fn read_outcomes(&self, learner: usize) -> Vec<RowOutcome> {
        let store = PredictionStore::open(self.directory.path(), self.manifest.build.id);
        let mut plan = store.read_plan(&self.manifest.datasets[0]).unwrap();
        plan.fits.retain(|fit| fit.kind == FitKind::Split);
        let mut outcomes = Vec::new();
        for fit in store.read_fits(&self.manifest.learners[learner], &plan.fits) {
            let fit = fit.unwrap();
            for (&row, predicted) in fit.test_rows.iter().zip(fit.report.outcome.unwrap().labels) {
                let row_index = row as usize;
                outcomes.push(RowOutcome { row_index, is_error: plan.labels[row_index] != predicted });
            }
        }
        outcomes
    }
}

#[test]
fn cross_validation_uses_the_corrected_t_test_with_holm_adjustment() {
    let study = TestStudy::from_spec(
        "datasets: [wdbc]\nresampling: {folds: 5, repeats: 2}\nmetrics: [error]\n\
         learners: {cart: {type: tree}, stump: {type: tree, max_depth: 1}, base: {type: majority}}",
    );
    let t_test = CorrectedTTest::new(10, 0.25).unwrap();
    let baseline_values = study.list_fold_values(0, 0);
    let expected_tests =
        [1, 2].map(|learner| t_test.test_difference(&study.list_fold_values(learner, 0), &baseline_values));
    let adjusted_p_values = adjust_holm(&expected_tests.map(|test| test.p));
    let rows = study.read_csv("comparisons.csv");
    assert_eq!(rows.len(), expected_tests.len());
    for ((row, expected), p_adjusted) in rows.iter().zip(expected_tests).zip(adjusted_p_values) {
        let actual = ["difference", "ci_low", "p", "p_adjusted"].map(|column| row[column].parse::<f64>().unwrap());
        assert_eq!(actual, [expected.difference, expected.interval.low, expected.p, p_adjusted]);
    }
    assert_eq!(study.read_csv("summary.csv")[0]["ci_high"].parse(), Ok(t_test.compute_interval(&baseline_values).high));
    assert!(expected_tests[1].difference > 0.2);
    assert_eq!(study.summary.datasets[0].comparisons[0].standings[2], Standing::Worse);
}

#[test]
fn identical_learners_are_both_best() {
    let study = TestStudy::from_spec("datasets: [iris]\nlearners: {a: {type: tree}, b: {type: tree}}");
    assert_eq!(study.summary.datasets[0].comparisons[0].standings, [Standing::Best; 2]);
}

#[test]
fn a_significant_difference_that_the_pooled_estimates_contradict_is_not_a_win() {
    let significance = Significance {
        interval: ConfidenceInterval { low: 0.1, high: 0.3 },
        p: 0.01,
        p_adjusted: 0.01,
        rope: None,
        is_equivalent: false,
    };
    let get_outcome = |is_contradicted| {
        LearnerComparison { difference: 0.2, is_improvement: true, is_contradicted, significance: Some(significance) }
            .get_outcome()
    };
    assert_eq!([false, true].map(get_outcome), [ComparisonOutcome::Better, ComparisonOutcome::Contradictory]);
}

#[test]
fn a_learner_is_unranked_only_on_the_dataset_where_it_fails() {
    /// Fits a tree on two classes, and fails on more.
    struct BinaryOnly(std::sync::Arc<dyn Learner>);
    impl Learner for BinaryOnly {
        fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
            match train.data().classes.len() {
                2 => self.0.fit(train, context),
                _ => Err(FitError::Other("more than two classes".to_owned())),
            }
        }
    }
    let registry = Registry::default().with("binary_only", "A tree for two classes.", |_, _| {
        let tree = Registry::default().read_learner(&serde_json::json!({"type": "tree"})).unwrap().learner;
        Box::new(BinaryOnly(tree))
    });
    let spec = "datasets: [wdbc, iris]\nresampling: {folds: 3}\nlearners: {base: majority, other: binary_only}";
    let experiment = Experiment::parse(spec, "study.yaml".as_ref(), &Catalogue { registry, ..Catalogue::default() });
    let study = TestStudy::from_experiment(&experiment.unwrap());
    let standings = study.summary.datasets.iter().map(|dataset| dataset.comparisons[0].standings[1]);
    assert_eq!(standings.collect::<Vec<_>>(), [Standing::Best, Standing::Unranked]);
}

#[test]
fn bootstrap_632_estimates_combine_the_three_error_rates() {
    for estimator in ["oob", "b632", "b632plus"] {
        let study = TestStudy::from_spec(&format!(
            "datasets: [sonar]\nresampling: {{method: bootstrap, samples: 8, estimator: {estimator}}}\n\
             metrics: [error, accuracy, f1]\nlearners: {{t: {{type: tree}}}}"
        ));
        let mut errors_by_row = vec![Vec::new(); 208];
        for RowOutcome { row_index, is_error } in study.read_outcomes(0) {
            errors_by_row[row_index].push(f64::from(u8::from(is_error)));
        }
        // An unpruned tree has no training error, so it predicts exactly 97 rocks and 111 mines.
        let errors = BootstrapErrors {
            training: 0.0,
            leave_one_out: compute_mean(errors_by_row.into_iter().filter_map(compute_mean)).unwrap(),
            no_information: 2.0 * 97.0 * 111.0 / 208.0 / 208.0,
        };
        let expected_error = match estimator {
            "oob" => compute_mean(study.list_fold_values(0, 0)).unwrap(),
            "b632" => errors.estimate_632(),
            _ => errors.estimate_632_plus(),
        };
        let [error, accuracy, f1] = [0, 1, 2].map(|metric_index| study.get_estimate(0, metric_index).estimate.unwrap());
        assert_near(error, expected_error, 1e-12);
        assert_near(accuracy, 1.0 - expected_error, 1e-12);
        assert_eq!(f1, compute_mean(study.list_fold_values(0, 2)).unwrap());
    }
}

#[test]
fn a_single_test_set_uses_mcnemars_test_for_error() {
    let study = TestStudy::from_spec(
        "datasets: [sonar]\nresampling: holdout\nmetrics: [error]\nlearners: {base: majority, cart: tree}",
    );
    let list_errors = |learner| study.read_outcomes(learner).iter().map(|outcome| outcome.is_error).collect::<Vec<_>>();
    let expected = run_mcnemar_test(&list_errors(1), &list_errors(0), 1.0);
    let row = &study.read_csv("comparisons.csv")[0];
    assert_eq!(
        ["difference", "p"].map(|column| row[column].parse::<f64>().unwrap()),
        [expected.difference, expected.p]
    );
    assert!(expected.difference < 0.0);
}

#[test]
fn class_reports_and_curves_agree_with_the_estimates() {
    let study =
        TestStudy::from_spec("datasets: [sonar]\nmetrics: [auc, recall]\nlearners: {t: {type: tree, max_depth: 3}}");
    let dataset = &study.summary.datasets[0];
    let positive_row = &study.read_csv("classes.csv")[dataset.positive.unwrap()];
    let [auc_row, recall_row] = study.read_csv("summary.csv").try_into().unwrap();
    assert_eq!(positive_row["recall"], recall_row["pooled"]);
    assert_eq!(positive_row["auc"], auc_row["estimate"]);
    let roc = &dataset.results[0].curves.as_ref().unwrap().roc;
    let area = compute_mean(roc.array_windows().map(|&[start, end]| start.midpoint(end))).unwrap();
    assert_near(area, positive_row["auc"].parse().unwrap(), 0.005);
}
