//! Grid search and random search.

use super::hyperparameter_search::{Candidate, HyperparameterSearch, SearchParams};
use super::racing::SearchMethod;
use crate::classifiers::majority::Majority;
use crate::data::dataset::Dataset;
use crate::error::ErrorKind;
use crate::learn::context::{FitContext, FitError, FitResult};
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::learner::{Learner, Model};
use crate::learn::view::View;
use crate::metrics::metric::Metric;
use crate::metrics::predictions::{Predictions, ScoreKind};
use crate::random::Stream;
use crate::settings::kinds::Count;
use crate::sources::builtin::read_builtin;
use crate::spec::experiment::Experiment;
use crate::spec::registry::Registry;
use crate::test_support::problem::create_context;
use serde_json::json;
use std::sync::Arc;

#[test]
fn grid_points_vary_the_last_key_fastest_and_log_ranges_give_round_values() {
    let learners = "a: {type: svm, grid: {c: {from: 0.1, to: 10}, kernel: [rbf, linear]}}, \
                    b: {type: tree, grid: {min_leaf: {from: 1, to: 10, steps: 3}}}";
    let spec = format!("datasets: [iris]\nlearners: {{{learners}}}");
    let experiment = Experiment::parse(&spec, "s.yaml".as_ref(), &Default::default()).unwrap();
    let names: Vec<&str> = experiment.learners.iter().map(|learner| &*learner.name).collect();
    assert_eq!(names[..3], ["a[c=0.1,kernel=rbf]", "a[c=0.1,kernel=linear]", "a[c=1,kernel=rbf]"]);
    assert_eq!(names[6..], ["b[min_leaf=1]", "b[min_leaf=3]", "b[min_leaf=10]"]);
}

#[test]
fn a_random_search_draws_budget_distinct_candidates_from_its_seed() {
    let tuned = |seed: u64| {
        let search_space = json!({"c": {"from": 0.01, "to": 100}, "gamma": [0.1, 1]});
        let settings = json!({"type": "svm", "tune": search_space, "tuning": {"budget": 7, "seed": seed}});
        let configured = Registry::default().read_learner(&settings).unwrap();
        assert_eq!(configured.learner.sub_learners().len(), 7);
        assert_eq!(Registry::default().read_learner(&configured.settings).unwrap().settings, configured.settings);
        let context = FitContext::new(Stream::new(0));
        configured.learner.fit(&View::from_dataset(Arc::new(read_builtin("iris").unwrap())), &context).unwrap();
        context.collect_diagnostics()
    };
    for diagnostic in (1..6).flat_map(tuned) {
        let FitDiagnostic::HyperparameterSelected { key, value, on_edge } = diagnostic else {
            panic!("{diagnostic:?}")
        };
        assert_eq!(on_edge, key == "c" && value.parse::<f64>().unwrap().log10().abs() > 1.8, "{key}={value}");
    }
    assert_eq!(tuned(1), tuned(1));
    assert_ne!(tuned(1), tuned(2));
}

/// Fails at level 0, and at any other predicts the first column as the class.
struct StubLearner(usize);

impl Learner for StubLearner {
    fn fit(&self, _: &View, _: &FitContext) -> FitResult<Box<dyn Model>> {
        if self.0 == 0 { Err(FitError::Other("level is 0".to_owned())) } else { Ok(Box::new(StubLearner(self.0))) }
    }
}

impl Model for StubLearner {
    fn predict(&self, data: &Dataset, rows: &[u32], _: &FitContext) -> FitResult<Predictions> {
        let scores = rows.iter().map(|&row| data.value(row as usize, 0)).flat_map(|value| [1.0 - value, value]);
        Ok(Predictions::from_scores(scores.collect(), 2, ScoreKind::Probability))
    }
}

#[test]
fn a_failed_candidate_is_skipped_and_the_first_of_a_tie_is_selected() {
    let registry = Registry::default()
        .with("stub", "", |keys, _| Box::new(StubLearner(keys.value("level", Count::from(0), 1, ""))));
    let tuned = registry.read_learner(&json!({"type": "stub", "tune": {"level": [0, 5, 6]}})).unwrap();
    let data = Dataset::from_numeric_columns(
        vec![(0..50).map(|row| f64::from(row % 5 < 2)).collect()],
        (0..50).map(|row| u32::from(row % 5 < 3)).collect(),
    );
    let context = FitContext::new(Stream::new(0));
    tuned.learner.fit(&View::from_dataset(Arc::new(data)), &context).unwrap();
    let selected =
        FitDiagnostic::HyperparameterSelected { key: "level".to_owned(), value: "5".to_owned(), on_edge: false };
    assert_eq!(
        context.collect_diagnostics(),
        [selected, FitDiagnostic::CandidateFailed { candidate: "level=0".to_owned(), cause: "level is 0".to_owned() }]
    );
}

#[test]
fn tuning_fails_if_every_candidate_fails() {
    /// Fails on inner folds only.
    struct NeedsAllRows;
    impl Learner for NeedsAllRows {
        fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
            StubLearner(usize::from(train.row_indices().len() == train.data().row_count())).fit(train, context)
        }
    }
    let registry = Registry::default().with("all_rows", "", |keys, _| {
        keys.value("level", Count::from(0), 1, "");
        Box::new(NeedsAllRows)
    });
    let tuned = registry.read_learner(&json!({"type": "all_rows", "tune": {"level": [1, 2]}})).unwrap().learner;
    let train = View::from_dataset(Arc::new(read_builtin("wdbc").unwrap()));
    let error = tuned.fit(&train, &FitContext::new(Stream::new(0))).err().expect("the fit fails");
    assert_eq!(error.to_string(), "every tuning candidate failed; the first, level=1: level is 0");
}

#[test]
fn a_typed_search_selects_the_best_candidate_and_validates_its_parameters() {
    let candidates = vec![
        Candidate::new(Majority).with_hyperparameter("learner", "majority"),
        Candidate::new(StubLearner(1)).with_hyperparameter("learner", "stub"),
    ];
    let params = SearchParams { candidates, folds: 3, metrics: vec![Metric::Accuracy], ..Default::default() };
    let labels: Vec<u32> = (0..30).map(|row| row % 2).collect();
    let data = Dataset::from_numeric_columns(vec![labels.iter().map(|&label| f64::from(label)).collect()], labels);
    let context = create_context();
    HyperparameterSearch::new(params.clone()).unwrap().fit(&View::from_dataset(Arc::new(data)), &context).unwrap();
    let selected =
        FitDiagnostic::HyperparameterSelected { key: "learner".into(), value: "stub".into(), on_edge: false };
    assert_eq!(context.collect_diagnostics(), [selected]);
    for invalid in [
        SearchParams { folds: 1, ..params.clone() },
        SearchParams { metrics: Vec::new(), ..params },
        SearchParams::default(),
    ] {
        assert_eq!(HyperparameterSearch::new(invalid).err().unwrap().kind(), ErrorKind::InvalidParameter);
    }
}

/// Races `candidates`, which are named by their index, on 50 rows whose only column is the class.
fn run_race(candidates: Vec<Candidate>) -> Vec<FitDiagnostic> {
    let name_candidate = |(index, candidate): (usize, Candidate)| candidate.with_hyperparameter("index", index);
    let candidates = candidates.into_iter().enumerate().map(name_candidate).collect();
    let params = SearchParams { candidates, folds: 5, metrics: vec![Metric::Accuracy], method: SearchMethod::Racing };
    let labels: Vec<u32> = (0..50).map(|row| row % 2).collect();
    let data = Dataset::from_numeric_columns(vec![labels.iter().map(|&label| f64::from(label)).collect()], labels);
    let context = create_context();
    HyperparameterSearch::new(params).unwrap().fit(&View::from_dataset(Arc::new(data)), &context).unwrap();
    context.collect_diagnostics()
}

#[test]
fn racing_eliminates_no_candidate_that_is_tied_with_a_survivor() {
    let candidates = [vec![Candidate::new(Majority); 2], vec![Candidate::new(StubLearner(1)); 4]].concat();
    let selected = FitDiagnostic::HyperparameterSelected { key: "index".into(), value: "2".into(), on_edge: false };
    assert_eq!(
        run_race(candidates),
        [selected, FitDiagnostic::RaceFinished { candidate_count: 6, fit_count: 6 + 4 * 4 }]
    );
}

#[test]
fn eliminated_candidates_race_again_if_all_survivors_fail() {
    /// Succeeds in its first fit only.
    #[derive(Default)]
    struct FailsLater(std::sync::atomic::AtomicBool);
    impl Learner for FailsLater {
        fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
            StubLearner(usize::from(!self.0.swap(true, std::sync::atomic::Ordering::Relaxed))).fit(train, context)
        }
    }
    let create_failing = || Candidate::new(FailsLater::default());
    let diagnostics = run_race(vec![create_failing(), create_failing(), Candidate::new(Majority)]);
    let selected = FitDiagnostic::HyperparameterSelected { key: "index".into(), value: "2".into(), on_edge: false };
    assert_eq!(diagnostics[0], selected);
    assert_eq!(diagnostics[3..], [FitDiagnostic::RaceFinished { candidate_count: 3, fit_count: 3 + 2 + 5 }]);
}
