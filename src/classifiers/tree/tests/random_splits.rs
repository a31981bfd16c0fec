//! The trees of `extra_trees`: the distribution of their splits, and what they must not depend on.

use super::invariance::{append_random_rows, to_sparse};
use super::random_cases::{Case, choose_option, generate_dataset};
use super::support::{create_categorical_dataset, make_first_column_categorical};
use crate::classifiers::tree::build::builder::build_tree;
use crate::classifiers::tree::criterion::Criterion;
use crate::classifiers::tree::explain::describe_nodes;
use crate::classifiers::tree::fitted_tree::{FittedTree, Node, SplitRule};
use crate::classifiers::tree::params::{MaxFeatures, Splitter, TreeParams};
use crate::classifiers::tree::prediction::RowBatch;
use crate::data::dataset::Dataset;
use crate::data::sample::Sample;
use crate::learn::context::FitContext;
use crate::learn::view::View;
use crate::random::Stream;
use crate::sources::builtin::read_builtin;
use crate::test_support::fitting::{create_view, fit, load_tree_reference, predict};
use serde_json::json;
use std::collections::BTreeMap;

fn build_random_tree(params: &TreeParams, train: &View, seed: u64) -> FittedTree {
    build_tree(params, Splitter::Random, train, &FitContext::new(Stream::new(seed))).unwrap()
}

fn get_root_rule(train: &View, seed: u64) -> SplitRule {
    let tree = build_random_tree(&TreeParams::default(), train, seed);
    let Node::Split { rule, .. } = &tree.nodes[0] else { panic!("the root is a leaf") };
    rule.clone()
}

#[test]
fn thresholds_are_uniform_on_the_training_range_and_missing_values_take_either_side() {
    // The last two rows are test rows.
    let values = vec![10.0, 10.1, 10.2, 20.0, f64::NAN, -500.0, 500.0];
    let data = Dataset::from_numeric_columns(vec![values], vec![0, 1, 0, 1, 0, 1, 0]);
    let train = create_view(data).select_fold(Sample::from_rows((0..5).collect()));
    let mut counts = [[0; 2]; 10];
    for seed in 0..4000 {
        let SplitRule::Threshold { threshold, is_missing_high } = get_root_rule(&train, seed) else { panic!() };
        assert!((10.0..20.0).contains(&threshold), "{threshold}");
        counts[threshold as usize - 10][usize::from(is_missing_high)] += 1;
    }
    assert!(counts.as_flattened().iter().all(|count| (150..250).contains(count)), "{counts:?}");
}

#[test]
fn every_division_of_the_categories_is_equally_likely() {
    let train = create_view(create_categorical_dataset(&[("kind", "aaaabc?")], "xyxyxyx"));
    let mut counts = BTreeMap::new();
    for seed in 0..1400 {
        let SplitRule::Categorical(map) = get_root_rule(&train, seed) else { panic!() };
        *counts.entry([0.0, 1.0, 2.0, f64::NAN].map(|value| map.find_branch(value))).or_insert(0) += 1;
    }
    assert!(counts.len() == 7 && counts.values().all(|count| (150..250).contains(count)), "{counts:?}");
}

#[test]
fn a_subset_of_many_categories_has_about_half_of_them() {
    let numeric =
        Dataset::from_numeric_columns(vec![(0..400).map(|row| f64::from(row % 40)).collect()], [0, 1].repeat(200));
    let train = create_view(make_first_column_categorical(&numeric, 40));
    let mut counts = [0; 40];
    for seed in 0..400 {
        let SplitRule::Categorical(map) = get_root_rule(&train, seed) else { panic!() };
        for entry in &map.entries {
            counts[entry.category as usize] += entry.branch;
        }
    }
    assert!(counts[0] == 0 && counts[1..].iter().all(|count| (160..240).contains(count)), "{counts:?}");
}

#[test]
fn adjacent_and_extreme_values_are_split_apart() {
    let values = vec![1.0, 1f64.next_up(), f64::MAX, f64::MIN, 0.0, 0f64.next_up(), f64::NAN];
    let train = create_view(Dataset::from_numeric_columns(vec![values], (0..7).collect()));
    let predictions = predict(&*fit(&json!({"type": "extra_trees"}), &train), &train, train.row_indices());
    assert!((0..7).all(|row| predictions.get_row_scores(row)[row] == 1.0));
}

#[test]
fn every_leaf_holds_the_rows_that_reach_it_and_satisfies_min_leaf() {
    for seed in 0..300 {
        let case = Case::from_seed(seed);
        let train = case.create_training_view(case.data.clone());
        let rng = &mut Stream::new(seed).step("params", 0).to_rng();
        let params = TreeParams {
            criterion: choose_option(rng, &[Criterion::Gini, Criterion::Entropy, Criterion::GainRatio]),
            min_leaf: choose_option(rng, &[1, 4]),
            ..TreeParams::default()
        };
        let tree = build_random_tree(&params, &train, seed);
        let mut visited_count = 0;
        RowBatch::new(&case.data, train.row_indices(), [&tree.nodes[..]]).traverse_tree(
            &tree.nodes,
            |node, indices| {
                visited_count += 1;
                let count: u32 = indices.iter().map(|&index| train.sample().counts[index as usize]).sum();
                assert!(node == 0 || count as usize >= params.min_leaf, "seed {seed}");
                for total in tree.get_leaf_totals(node) {
                    let indices = indices.iter().map(|&index| index as usize);
                    let in_class = indices.filter(|&index| train.label_at(index) == total.class as usize);
                    let expected: f64 = in_class.map(|index| train.weight(index)).sum();
                    assert!((total.weight - expected).abs() < 1e-6, "seed {seed}");
                }
            },
        );
        assert_eq!(visited_count, tree.nodes.len(), "seed {seed}");
    }
}

#[test]
fn neither_storage_nor_test_rows_change_extra_trees() {
    for seed in 2000..2300 {
        let mut case = Case::from_seed(seed);
        let rng = &mut Stream::new(seed).step("test rows", 0).to_rng();
        case.settings["type"] = "extra_trees".into();
        case.settings["members"] = 2.into();
        case.settings["max_features"] = choose_option(rng, &[0.01, 0.5, 1.0, 1.0]).into();
        let extended = append_random_rows(&case.data, rng);
        let rows: Vec<u32> = (0..2 * case.data.row_count() as u32).collect();
        let query_view = create_view(extended.clone());
        let fit_and_predict =
            |data| predict(&*fit(&case.settings, &case.create_training_view(data)), &query_view, &rows);
        let expected = fit_and_predict(case.data.clone());
        for data in [to_sparse(&case.data), to_sparse(&extended), extended] {
            assert!(fit_and_predict(data) == expected, "seed {seed}: {}", case.settings);
        }
    }
}

#[test]
fn the_vectorised_builders_give_the_tree_of_the_general_builder() {
    for seed in 0..200 {
        let rng = &mut Stream::new(seed).step("keys", 0).to_rng();
        let row_count = choose_option(rng, &[2, 9, 32, 33, 65, 300, 800, 2000]);
        let class_count = choose_option(rng, &[2, 2, 3, 40]);
        let labels: Vec<u32> = (0..row_count).map(|_| rng.next_below(class_count) as u32).collect();
        let column_count = choose_option(rng, if row_count > 800 { &[1, 3, 10] } else { &[1, 3, 10, 130] });
        let generated = generate_dataset(rng, labels.clone(), class_count, column_count);
        // Single precision cannot represent most of these values, or tell them apart.
        let transform_column = |column: usize| {
            let (factor, offset) =
                choose_option(rng, &[(1.0, 0.0), (0.1, 0.0), (1.0, 1e4), (1.0, 1e9), (1e-44, 0.0), (2e38, 0.0)]);
            (0..row_count).map(|row| generated.value(row, column) * factor + offset).collect()
        };
        let numeric = Dataset::from_numeric_columns((0..column_count).map(transform_column).collect(), labels);
        let mut data = if seed % 2 == 0 { numeric } else { generated };
        if seed % 3 == 0 {
            let category_count = choose_option(rng, &[31, 32, 63, 64, 200]);
            let draw_category =
                |_| if rng.next_below(20) == 0 { f64::NAN } else { rng.next_below(category_count) as f64 };
            let mut columns = vec![(0..row_count).map(draw_category).collect()];
            columns.extend((1..column_count).map(|column| (0..row_count).map(|row| data.value(row, column)).collect()));
            data = make_first_column_categorical(
                &Dataset::from_numeric_columns(columns, data.labels.to_vec()),
                category_count,
            );
        }
        let rows: Vec<u32> = (0..row_count as u32).filter(|row| row % 7 != 3).collect();
        let weights = vec![1.0; rows.len()];
        let train = create_view(data).select_fold(Sample::from_rows(rows));
        let params = TreeParams {
            max_features: choose_option(rng, &[MaxFeatures::Sqrt, MaxFeatures::Count(1), MaxFeatures::Count(10)]),
            max_depth: choose_option(rng, &[None, None, Some(4)]),
            min_leaf: choose_option(rng, &[1, 1, 3]),
            min_split: choose_option(rng, &[2, 2, 9]),
            min_gain: choose_option(rng, &[0.0, 0.0, 0.002]),
            ..TreeParams::default()
        };
        // Weights select the general builder.
        let [actual, expected] = [train.clone(), train.with_weights(weights)]
            .map(|view| describe_nodes(&build_random_tree(&params, &view, seed), &view));
        assert!(actual == expected, "seed {seed}: {params:?}");
    }
}

#[test]
fn a_large_extra_tree_is_the_same_on_any_number_of_threads() {
    let rng = &mut Stream::new(8).to_rng();
    let labels: Vec<u32> = (0..10_000).map(|_| rng.next_below(3) as u32).collect();
    let data = generate_dataset(rng, labels, 3, 30);
    let settings = json!({"type": "extra_trees", "members": 1, "max_features": "all", "max_depth": 6});
    let fit_on_threads = |thread_count: usize| {
        rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap().install(|| {
            let view = create_view(data.clone());
            predict(&*fit(&settings, &view), &view, view.row_indices())
        })
    };
    assert!(fit_on_threads(1) == fit_on_threads(5));
}

#[test]
fn leaf_counts_and_importances_match_those_of_scikit_learn() {
    for case in load_tree_reference()["extra_trees"].as_array().unwrap() {
        let train = create_view(read_builtin(case["data"].as_str().unwrap()).unwrap());
        let mut settings = case["settings"].clone();
        let params = TreeParams {
            criterion: if settings["criterion"] == "entropy" { Criterion::Entropy } else { Criterion::Gini },
            max_features: if settings["max_features"] == "sqrt" { MaxFeatures::Sqrt } else { MaxFeatures::All },
            ..TreeParams::default()
        };
        let count_leaves = |seed| build_random_tree(&params, &train, seed).nodes.len().div_ceil(2);
        let mean_leaf_count = (0..1000).map(count_leaves).sum::<usize>() as f64 / 1000.0;
        assert!((mean_leaf_count / case["leaves"].as_f64().unwrap() - 1.0).abs() < 0.03, "{mean_leaf_count}: {case}");
        settings["members"] = 1000.into();
        let importances = fit(&settings, &train).compute_importances(train.data()).unwrap();
        for (actual, expected) in importances.iter().zip(case["importances"].as_array().unwrap()) {
            assert!((actual - expected.as_f64().unwrap()).abs() < 0.03, "{importances:?}: {case}");
        }
    }
}
