//! The learner's parameters, edge cases and limits.

use super::support::{count_leaves, create_categorical_dataset, make_first_column_categorical};
use crate::classifiers::tree::criterion::Criterion;
use crate::classifiers::tree::decision_tree::DecisionTree;
use crate::classifiers::tree::params::{CategoricalSplit, MaxFeatures, Pruning, TreeParams};
use crate::data::dataset::Dataset;
use crate::data::sample::Sample;
use crate::error::ErrorKind;
use crate::learn::class_weight::ClassWeight;
use crate::learn::context::{FitContext, FitError, FitResult};
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::explanation::Explanation;
use crate::learn::learner::{Learner, Model};
use crate::learn::scheduling::{GroupKey, Precomputation, SchedulingHints};
use crate::learn::view::View;
use crate::random::Stream;
use crate::run::{RunOptions, run_experiment};
use crate::sources::builtin::read_builtin;
use crate::spec::experiment::{Catalogue, Experiment};
use crate::spec::registry::Registry;
use crate::test_support::fitting::{
    create_context, create_view, explain_nodes, fit, fit_with_context, get_settings_error, predict,
};
use crate::test_support::scratch::Scratch;
use serde_json::json;
use std::sync::OnceLock;
use std::time::Duration;

fn create_default_tree() -> DecisionTree {
    DecisionTree::new(TreeParams::default()).unwrap()
}

#[test]
fn the_constructor_rejects_parameters_out_of_range() {
    let default = TreeParams::default;
    for (parameter, params) in [
        ("max_depth", TreeParams { max_depth: Some(0), ..default() }),
        ("min_leaf", TreeParams { min_leaf: 0, ..default() }),
        ("min_leaf", TreeParams { min_leaf: usize::MAX, ..default() }),
        ("min_split", TreeParams { min_split: 1, ..default() }),
        ("min_gain", TreeParams { min_gain: f64::NAN, ..default() }),
        ("max_features", TreeParams { max_features: MaxFeatures::Count(0), ..default() }),
        ("max_features", TreeParams { max_features: MaxFeatures::Fraction(1.5), ..default() }),
        ("ccp_alpha", TreeParams { prune: Pruning::CostComplexity { alpha: Some(-1.0) }, ..default() }),
        ("class_weight", TreeParams { class_weight: Some(ClassWeight::from_labels([("a", 0.0)])), ..default() }),
    ] {
        let error = DecisionTree::new(params).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidParameter);
        assert_eq!(error.parameter(), Some(parameter));
    }
}

#[test]
fn invalid_and_conflicting_keys_are_rejected() {
    let conflicting = json!({"type": "tree", "prune": "pessimistic", "ccp_alpha": 0.1});
    assert!(get_settings_error(&conflicting).contains("cost_complexity"));
    for max_features in [json!(0), json!(1.5), json!("half")] {
        assert!(get_settings_error(&json!({"type": "forest", "max_features": max_features})).contains("`sqrt`"));
    }
}

#[test]
fn typed_parameters_and_keys_give_the_same_tree() {
    let params = TreeParams {
        criterion: Criterion::GainRatio,
        split: CategoricalSplit::Multiway,
        max_depth: Some(6),
        min_leaf: 2,
        min_split: 7,
        min_gain: 1e-3,
        max_features: MaxFeatures::Fraction(0.5),
        prune: Pruning::CostComplexity { alpha: Some(0.01) },
        class_weight: Some(ClassWeight::Balanced),
    };
    let settings = json!({
        "type": "tree", "criterion": "gain_ratio", "split": "multiway", "max_depth": 6, "min_leaf": 2, "min_split": 7,
        "min_gain": 1e-3, "max_features": 0.5, "ccp_alpha": 0.01, "class_weight": "balanced",
    });
    // Separate views, so that the second fit cannot read the first from the cache.
    let [typed_view, spec_view] = [(); 2].map(|()| create_view(read_builtin("soybean").unwrap()));
    let model = DecisionTree::new(params).unwrap().fit(&typed_view, &create_context()).unwrap();
    assert_eq!(explain_nodes(&*model, &typed_view), explain_nodes(&*fit(&settings, &spec_view), &spec_view));
}

#[test]
fn a_model_predicts_another_data_set_without_labels() {
    let train = create_view(Dataset::from_numeric_columns(vec![vec![1.0, 2.0, 4.0, 8.0, 9.0]], vec![0, 0, 1, 0, 0]));
    let model = create_default_tree().fit(&train, &create_context()).unwrap();
    drop(train);
    // It has more rows than the training data, and values that lie between and outside the training values.
    let values = vec![100.0, 6.1, 6.0, 5.0, 3.1, 3.0, 0.0, -7.0];
    let other = Dataset::from_numeric_columns(vec![values], vec![1; 8]).without_labels();
    let rows: Vec<u32> = (0..8).collect();
    let expected = [0, 0, 1, 1, 1, 0, 0, 0];
    assert_eq!(model.predict(&other, &rows, &create_context()).unwrap().labels, expected);
    assert_eq!(model.predict_labels(&other, &rows, &create_context()).unwrap(), expected);
}

#[test]
fn cross_validated_pruning_removes_noise_and_keeps_signal() {
    let rng = &mut Stream::new(3).to_rng();
    let columns: Vec<Vec<f64>> = (0..4).map(|_| (0..1000).map(|_| rng.next_uniform()).collect()).collect();
    let generate_label =
        |row: usize| u32::from((columns[0][row] > 0.5 && columns[1][row] > 0.3) != (rng.next_uniform() < 0.15));
    let labels = (0..1000).map(generate_label).collect();
    let view = create_view(Dataset::from_numeric_columns(columns, labels));
    assert!(count_leaves(&json!({"type": "tree"}), &view) > 100);
    let leaf_count = count_leaves(&json!({"type": "tree", "prune": "cost_complexity"}), &view);
    assert!((3..=6).contains(&leaf_count), "{leaf_count} leaves");
}

#[test]
fn cross_validated_pruning_after_a_selection_from_noise_keeps_few_leaves() {
    let selection = json!([{"type": "select_features", "k": 5}]);
    let mut leaf_counts = [0; 2];
    for seed in 0..12 {
        let rng = &mut Stream::new(seed).to_rng();
        let columns = (0..2000).map(|_| (0..50).map(|_| rng.next_normal()).collect()).collect();
        let view = create_view(Dataset::from_numeric_columns(columns, (0..50).map(|row| row % 2).collect()));
        let pipeline = fit(&json!({"type": "tree", "prune": "cost_complexity", "preprocess": selection}), &view);
        let Some(Explanation::Transformed(transformed)) = pipeline.explain(&view) else { panic!() };
        let Some(Explanation::Tree(nodes)) = &transformed.explanation else { panic!() };
        leaf_counts[0] += nodes.len().div_ceil(2);
        let preselected = create_view(transformed.data.as_ref().clone());
        leaf_counts[1] += count_leaves(&json!({"type": "tree", "prune": "cost_complexity"}), &preselected);
    }
    assert!(4 * leaf_counts[0] < 3 * leaf_counts[1], "inside and before the folds: {leaf_counts:?}");
}

#[test]
fn a_very_deep_tree_does_not_overflow_a_small_stack() {
    const ROW_COUNT: u32 = 5000;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).stack_size(256 << 10).build().unwrap();
    pool.install(|| {
        let values = (0..ROW_COUNT).map(f64::from).collect();
        let labels = (0..ROW_COUNT).map(|row| row % 2).collect();
        let view = create_view(Dataset::from_numeric_columns(vec![values], labels));
        let model = fit(&json!({"type": "tree", "ccp_alpha": 1e-12}), &view);
        assert_eq!(explain_nodes(&*model, &view).iter().map(|node| node.depth).max(), Some(ROW_COUNT as usize - 1));
        assert_eq!(predict(&*model, &view, view.row_indices()).labels, view.data().labels);
    });
}

#[test]
fn any_two_distinct_values_can_be_separated() {
    let subnormal = f64::from_bits(1);
    let mut values = vec![f64::MIN, f64::MIN.next_up(), -1.0, (-1f64).next_up()];
    values.extend([-subnormal, 0.0, subnormal, 2.0 * subnormal]);
    values.extend([1f64.next_down(), 1.0, 1f64.next_up(), f64::MAX.next_down(), f64::MAX]);
    for values in [values, vec![f64::MIN, f64::MAX]] {
        let labels = (0..values.len() as u32).map(|row| row % 2).collect();
        let view = create_view(Dataset::from_numeric_columns(vec![values], labels));
        let model = fit(&json!({"type": "tree"}), &view);
        assert_eq!(predict(&*model, &view, view.row_indices()).labels, view.data().labels);
    }
}

#[test]
fn unseen_categories_and_missing_values_take_the_heaviest_branch() {
    let values = vec![1.0, 2.0, 3.0, 4.0, 9.0, f64::NAN, f64::NAN];
    for data in [
        create_categorical_dataset(&[("c", "abbbcz?")], "xyyyxxx"),
        create_categorical_dataset(&[("c", "abbbbz?")], "xyyyyxx"),
        Dataset::from_numeric_columns(vec![values], vec![1, 1, 1, 1, 0, 0, 0]),
    ] {
        let train = create_view(data).select_fold(Sample::from_rows((0..5).collect()));
        for split in ["binary", "multiway"] {
            let model = fit(&json!({"type": "tree", "split": split}), &train);
            assert_eq!(predict(&*model, &train, &[5, 6]).labels, [1, 1]);
        }
    }
}

#[test]
fn many_categories_are_grouped_by_class() {
    let values = (0..3000).map(|row| f64::from(row % 300)).collect();
    let data = Dataset::from_numeric_columns(vec![values], (0..3000).map(|row| row % 300 * 7 % 4).collect());
    let view = create_view(make_first_column_categorical(&data, 300));
    assert_eq!(count_leaves(&json!({"type": "tree"}), &view), 4);
    assert_eq!(count_leaves(&json!({"type": "tree", "split": "multiway"}), &view), 300);
}

#[test]
fn an_uninformative_high_cardinality_column_is_not_selected() {
    let rng = &mut Stream::new(4).to_rng();
    let labels: Vec<u32> = (0..600).map(|_| rng.next_below(2) as u32).collect();
    let signal = labels.iter().map(|&label| f64::from(label) + rng.next_normal()).collect();
    let data = Dataset::from_numeric_columns(vec![(0..600).map(|row| f64::from(row % 280)).collect(), signal], labels);
    let view = create_view(make_first_column_categorical(&data, 280));
    let model = fit(&json!({"type": "tree", "max_depth": 1}), &view);
    assert_eq!(model.compute_importances(view.data()), Some(vec![0.0, 1.0]));
}

#[test]
fn an_id_column_is_excluded_and_reported() {
    let data = create_categorical_dataset(&[("name", "abcdefghijkl"), ("sex", "ffffffmmmmmm")], "yyyyynnnnnny");
    let view = create_view(data);
    let context = create_context();
    let model = fit_with_context(&json!({"type": "tree"}), &view, &context);
    assert_eq!(model.compute_importances(view.data()), Some(vec![0.0, 1.0]));
    assert_eq!(context.collect_diagnostics(), [FitDiagnostic::IdColumnExcluded("name".into())]);
}

#[test]
fn a_fit_stops_at_the_timeout() {
    let view = create_view(read_builtin("wdbc").unwrap());
    let tree = create_default_tree();
    tree.scheduling_hints().precompute(&view, &create_context()).unwrap();
    let context = create_context().with_timeout(Some(Duration::ZERO));
    assert_eq!(tree.fit(&view, &context).err(), Some(FitError::TimedOut));
}

#[test]
fn ranking_columns_stops_at_the_timeout() {
    static PRECOMPUTE_RESULT: OnceLock<FitResult<()>> = OnceLock::new();
    /// A tree whose precomputation starts after 2 seconds and records its result.
    struct ObservedTree;
    impl Learner for ObservedTree {
        fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
            create_default_tree().fit(train, context)
        }

        fn scheduling_hints(&self) -> SchedulingHints {
            let run = |all_rows: &View, context: &FitContext| {
                context.add_time(Duration::from_secs(2));
                let precompute = || create_default_tree().scheduling_hints().precompute(all_rows, context);
                PRECOMPUTE_RESULT.get_or_init(precompute).clone()
            };
            let precomputations = vec![Precomputation::new(GroupKey::new("observed"), run, |_| 0)];
            SchedulingHints { precomputations, ..SchedulingHints::default() }
        }
    }
    let registry = Registry::default().with("observed", "", |_, _| Box::new(ObservedTree));
    let spec = "datasets: [iris]\nresampling: holdout\nlearners: {a: observed}\nlimits: {timeout: 1s}";
    let experiment =
        Experiment::parse(spec, "study.yaml".as_ref(), &Catalogue { registry, ..Catalogue::default() }).unwrap();
    let scratch = Scratch::new();
    run_experiment(&experiment, &RunOptions::new(scratch.path("out")), &()).unwrap();
    assert_eq!(PRECOMPUTE_RESULT.get(), Some(&Err(FitError::TimedOut)));
}
