//! Sharing, limits and the validation of what a step returns.

use super::support::*;
use crate::classifiers::majority::Majority;
use crate::data::sample::Sample;
use crate::learn::context::{FitContext, FitError, FitResult};
use crate::learn::fit_and_predict::FitReport;
use crate::learn::learner::Learner;
use crate::learn::step::{FittedStep, Step};
use crate::learn::view::View;
use crate::preprocessing::*;
use crate::settings::kinds::Count;
use crate::spec::registry::Registry;
use crate::test_support::problem::{Problem, create_context};
use serde_json::json;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

/// A step that runs a function, and then keeps the rows that it returns.
struct FunctionStep<F>(F);

impl<F: Fn(&View, &FitContext) -> Sample + Send + Sync> Step for FunctionStep<F> {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<FittedStep> {
        Ok(FittedStep::from_sample(self.0(train, context)))
    }
}

fn create_pipeline(function: fn(&View, &FitContext) -> Sample) -> Pipeline {
    Pipeline::new(vec![PipelineStep::new(FunctionStep(function))], Majority)
}

#[test]
fn a_search_fits_each_prefix_once_per_fold_whatever_the_order_of_its_keys() {
    static FIT_COUNTS: [AtomicUsize; 3] = [const { AtomicUsize::new(0) }; 3];
    let registry = Registry::default().with_step("count", "", |keys| {
        let counter = keys.value("counter", Count(0, 2), 0, "");
        keys.value("variant", Count::from(0), 0, "");
        Box::new(FunctionStep(move |train: &View, _: &FitContext| {
            FIT_COUNTS[counter].fetch_add(1, Relaxed);
            Sample::clone(train.sample())
        }))
    });
    let settings = json!({
        "type": "tree",
        "preprocess": ["count", {"type": "count", "counter": 1}, {"type": "count", "counter": 2}],
        "tune": {"max_depth": [1, 2], "preprocess.2.variant": [0, 1, 2], "preprocess.1.variant": [0, 1]},
        "tuning": {"folds": 4},
    });
    let configured = registry.read_learner(&settings).unwrap();
    assert_eq!(registry.read_learner(&configured.settings).unwrap().settings, configured.settings);
    configured.learner.fit(&Problem::generate_blobs(60, 2).to_training_view(), &create_context()).unwrap();
    assert_eq!(FIT_COUNTS.each_ref().map(|count| count.load(Relaxed)), [4 + 1, 4 * 2 + 1, 4 * 6 + 1]);
}

#[test]
fn selections_that_differ_in_k_share_one_group_and_one_ranking() {
    let train = Problem::generate_blobs(60, 2).to_training_view();
    let mut cache_sizes = Vec::new();
    let mut group_keys = Vec::new();
    for (k, score) in [(1, FeatureScore::Anova), (3, FeatureScore::Anova), (3, FeatureScore::MutualInformation)] {
        let pipeline = Pipeline::new(vec![PipelineStep::new(create_selection(k, score))], Majority);
        pipeline.fit(&train, &create_context()).unwrap();
        cache_sizes.push(train.fold_cache().permanent_bytes());
        group_keys.push(pipeline.scheduling_hints().cache_group_key.unwrap());
    }
    assert!(0 < cache_sizes[0] && cache_sizes[0] == cache_sizes[1] && cache_sizes[1] < cache_sizes[2]);
    assert!(group_keys[0] == group_keys[1] && group_keys[1] != group_keys[2]);
}

#[test]
fn a_step_counts_in_the_time_of_every_fit_that_shares_it_and_in_the_timeout() {
    let pipeline = create_pipeline(|train, context| {
        context.add_time(Duration::from_hours(1));
        Sample::clone(train.sample())
    });
    let problem = Problem::generate_blobs(20, 2);
    let train = problem.to_training_view();
    let limited_context = create_context().with_timeout(Some(Duration::from_mins(30)));
    assert_eq!(
        FitReport::fit_and_predict(&pipeline, &train, &problem.test, &limited_context).outcome,
        Err(FitError::TimedOut)
    );
    for _ in 0..2 {
        let report = FitReport::fit_and_predict(&pipeline, &train, &problem.test, &create_context());
        assert_eq!((report.fit_seconds / 3600.0).round(), 1.0);
    }
}

#[test]
fn the_output_of_a_step_counts_against_the_memory_grant_and_fits_the_estimate() {
    let problem = generate_mixed_problem(40_000);
    let train = problem.to_training_view();
    let pipeline = Pipeline::new(vec![PipelineStep::new(Impute::new(ImputeParams::default()))], Majority);
    let fit = |memory| {
        FitReport::fit_and_predict(&pipeline, &train, &problem.test, &create_context().with_memory(memory)).outcome
    };
    assert!(matches!(fit(2 << 20), Err(FitError::OutOfMemory { needed }) if needed > 2 << 20));
    assert!(fit(pipeline.needs(&train.compute_shape()).useful_memory).is_ok());
}

#[test]
fn a_step_that_samples_a_test_row_fails_the_fit() {
    let train = Problem::generate_blobs(20, 2).to_training_view();
    let get_error = |pipeline: Pipeline| pipeline.fit(&train, &create_context()).err().unwrap().to_string();
    assert!(
        get_error(create_pipeline(|_, _| Sample::from_rows(vec![3, 4]))).contains("row 4, which is not a training row")
    );
    assert!(get_error(create_pipeline(|_, _| Sample::from_rows(vec![1, 0]))).contains("not ascending"));
}
