use super::bin_mapper::{BinMapper, BinParams, BinValues};
use super::binned_data::{BinnedData, RowLayout, get_row_orders};
use super::early_stopping::{HeldOutRows, draw_folds};
use crate::data::dataset::Dataset;
use crate::data::sample::Sample;
use crate::data::schema::Column;
use crate::learn::context::FitError;
use crate::learn::explanation::Explanation;
use crate::learn::learner::Model;
use crate::learn::view::View;
use crate::metrics::predictions::Predictions;
use crate::numeric::sigmoid::compute_sigmoid;
use crate::random::{Rng, Stream};
use crate::test_support::fitting::{create_view, fit_with_context, predict};
use crate::test_support::problem::{Problem, create_context, max_score_difference};
use serde_json::{Value as Json, json};
use std::collections::BTreeMap;

/// The settings of the default learner with `overrides`.
fn create_settings(mut overrides: Json) -> Json {
    overrides["type"] = json!("gradient_boosting");
    overrides
}

fn fit(settings: &Json, train: &View) -> Box<dyn Model> {
    fit_with_context(settings, train, &create_context())
}

/// A problem that trains on, and tests, all rows of `columns`; a column with a category count is categorical.
fn create_problem(columns: Vec<(Option<usize>, Vec<f64>)>, labels: Vec<u32>) -> Problem {
    let rows: Vec<u32> = (0..labels.len() as u32).collect();
    let create_column = |(index, (category_count, _)): (usize, &(Option<usize>, _))| Column {
        name: format!("x{index}"),
        levels: category_count.map(|count| (0..count).map(|level| level.to_string()).collect()),
    };
    let schema = columns.iter().enumerate().map(create_column).collect();
    let data = Dataset::from_numeric_columns(columns.into_iter().map(|(_, values)| values).collect(), labels);
    Problem { data, train: Sample::from_rows(rows.clone()), test: rows }.with_schema(schema)
}

fn generate_values(row_count: usize, rng: &mut Rng, mut draw: impl FnMut(&mut Rng) -> f64) -> Vec<f64> {
    (0..row_count).map(|_| draw(rng)).collect()
}

/// Random labels, and columns of every kind: continuous, with missing values, few-valued, categorical, and
/// `rare_column_count` that are mostly zero.
fn generate_mixed_problem(row_count: usize, rare_column_count: usize, rng: &mut Rng) -> Problem {
    let mut columns = vec![
        (None, generate_values(row_count, rng, Rng::next_normal)),
        (
            None,
            generate_values(row_count, rng, |rng| if rng.next_below(4) == 0 { f64::NAN } else { rng.next_normal() }),
        ),
        (None, generate_values(row_count, rng, |rng| rng.next_below(4) as f64 - 1.0)),
    ];
    for count in [2, 3, 12, row_count / 6] {
        let draw =
            |rng: &mut Rng| if count != 2 && rng.next_below(9) == 0 { f64::NAN } else { rng.next_below(count) as f64 };
        columns.push((Some(count), generate_values(row_count, rng, draw)));
    }
    for _ in 0..rare_column_count {
        let draw = |rng: &mut Rng| if rng.next_below(16) == 0 { rng.next_normal() } else { 0.0 };
        columns.push((None, generate_values(row_count, rng, draw)));
    }
    create_problem(columns, (0..row_count).map(|_| u32::from(rng.next_below(3) == 0)).collect())
}

fn count_rounds(model: &dyn Model, train: &View) -> usize {
    let Some(Explanation::Ensemble { members }) = model.explain(train) else { panic!("not an ensemble") };
    members
}

fn compute_log_loss(problem: &Problem, predictions: &Predictions) -> f64 {
    let get_label = |index: usize| problem.data.labels[problem.test[index] as usize] as usize;
    let losses = (0..problem.test.len()).map(|index| -predictions.get_row_scores(index)[get_label(index)].ln());
    losses.sum::<f64>() / problem.test.len() as f64
}

#[test]
fn the_preset_gives_the_probabilities_of_lightgbm() {
    let cases: Vec<Json> = serde_json::from_str(include_str!("../../../tests/reference/boosting.json")).unwrap();
    for case in cases {
        let read = |key: &str| case[key].clone();
        let columns: Vec<Vec<Option<f64>>> = serde_json::from_value(read("columns")).unwrap();
        let category_counts: Vec<Option<usize>> = serde_json::from_value(read("category_counts")).unwrap();
        let columns = columns.into_iter().map(|values| values.iter().map(|value| value.unwrap_or(f64::NAN)).collect());
        let labels = serde_json::from_value(read("labels")).unwrap();
        let actual =
            create_problem(category_counts.into_iter().zip(columns).collect(), labels).predict(&case["settings"]);
        let expected: Vec<f64> = serde_json::from_value(read("probabilities")).unwrap();
        let difference = expected.iter().zip(&actual.scores).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
        assert!(difference < 1e-5, "{}: {difference}", case["settings"]);
    }
}

/// The fitted rules on values must select the rows that the rules on bins did.
#[test]
fn each_leaf_holds_the_newton_step_of_the_rows_that_reach_it() {
    let mut most_distinct_scores = 0;
    for seed in 0..24 {
        let mut rng = Stream::new(seed).to_rng();
        let row_count = [50, 333, 2400][seed as usize % 3];
        let problem = generate_mixed_problem(row_count, [0, 3, 40][rng.next_below(3)], &mut rng);
        let problem = if rng.next_below(2) == 0 { problem.to_sparse() } else { problem };
        let settings = create_settings(json!({
            "preset": "lightgbm", "members": 1, "learning_rate": 0.5, "l2": 1, "min_leaf": 1 + rng.next_below(3),
            "max_leaves": ([5, 2000][seed as usize % 2]), "max_bins": ([7, 255][rng.next_below(2)]),
            "splitter": (["best", "random"][rng.next_below(2)]), "max_features": (["all", "sqrt"][rng.next_below(2)]),
        }));
        let predictions = problem.predict(&settings);
        let prior = problem.data.count_rows_per_class()[1] as f64 / row_count as f64;
        // Leaves with equal scores cannot be told apart, so the test is on the multiples of one leaf's counts.
        let mut counts_by_score: BTreeMap<u64, [f64; 2]> = BTreeMap::new();
        for (row, &label) in problem.data.labels.iter().enumerate() {
            counts_by_score.entry(predictions.get_row_scores(row)[1].to_bits()).or_default()[label as usize] += 1.0;
        }
        most_distinct_scores = most_distinct_scores.max(counts_by_score.len());
        for (score, [negatives, positives]) in counts_by_score {
            let matches_leaves = |leaf_count: usize, l2: f64| {
                let size = (negatives + positives) / leaf_count as f64;
                let step = (positives / leaf_count as f64 - prior * size) / (size * prior * (1.0 - prior) + l2);
                let expected = compute_sigmoid((prior / (1.0 - prior)).ln() + 0.5 * step);
                size.fract() == 0.0 && (expected - f64::from_bits(score)).abs() < 1e-5
            };
            // The children of a searched subset have 10 more in their penalty.
            assert!(
                (1..=row_count).any(|count| matches_leaves(count, 1.0) || matches_leaves(count, 11.0)),
                "seed {seed}: {negatives} and {positives} rows"
            );
        }
    }
    assert!(most_distinct_scores > 30, "{most_distinct_scores}");
}

#[test]
fn a_stump_has_the_largest_gain_of_a_brute_force_search() {
    for seed in 0..40 {
        let mut rng = Stream::new(seed).to_rng();
        let draw = |rng: &mut Rng| if rng.next_below(6) == 0 { f64::NAN } else { rng.next_below(25) as f64 };
        let columns: Vec<Vec<f64>> = (0..11).map(|_| generate_values(90, &mut rng, draw)).collect();
        let labels: Vec<u32> = (0..90).map(|_| rng.next_below(2) as u32).collect();
        let prior = f64::from(labels.iter().sum::<u32>()) / 90.0;
        let compute_gain = |is_low: &dyn Fn(usize) -> bool| {
            let compute_side = |side: bool| {
                let rows = (0..90).filter(|&row| is_low(row) == side);
                let gradient: f64 = rows.clone().map(|row| prior - f64::from(labels[row])).sum();
                gradient * gradient / (rows.count() as f64 * prior * (1.0 - prior) + 3.0)
            };
            compute_side(false) + compute_side(true)
        };
        let mut expected = 0.0f64;
        for values in &columns {
            for threshold in (-1..25).map(f64::from) {
                expected = expected.max(compute_gain(&|row| values[row] <= threshold));
                expected = expected.max(compute_gain(&|row| values[row] > threshold));
            }
        }
        let problem = create_problem(columns.iter().map(|values| (None, values.clone())).collect(), labels.clone());
        let settings = json!({"preset": "lightgbm", "members": 1, "max_leaves": 2, "min_leaf": 1, "l2": 3});
        let predictions = problem.predict(&create_settings(settings));
        let actual = compute_gain(&|row| predictions.get_row_scores(row) == predictions.get_row_scores(0));
        assert!((actual / expected - 1.0).abs() < 1e-4, "seed {seed}: {actual} against {expected}");
    }
}

#[test]
fn bins_are_balanced_and_ignore_other_rows() {
    let training_values = (0..1000).map(|row| if row < 400 { 0.0 } else { f64::from(row) });
    let compute_bounds = |other_value: f64| {
        let values = training_values.clone().chain([other_value; 3000]).collect();
        let view = create_view(Dataset::from_numeric_columns(vec![values], vec![0; 4000]));
        let orders = get_row_orders(&view, &create_context()).unwrap();
        let sample = Sample::from_rows((0..1000).collect());
        let mapper = BinMapper::new(view.data(), &sample, BinParams { max_bins: 5, min_leaf: 1 });
        let BinValues::UpperBounds(bounds) = mapper.bin_column(0, &orders[0]).remove(0).values else { panic!() };
        bounds
    };
    for other_value in [0.0, 549.25, 700.0, -5.0, f64::NAN] {
        assert_eq!(compute_bounds(other_value), [200.0, 549.5, 699.5, 849.5, f64::INFINITY], "{other_value}");
    }
}

#[test]
fn a_grid_over_members_is_one_fit_and_changes_no_number() {
    let problem = Problem::generate_blobs(150, 3);
    for early_stopping in [false, true] {
        let create = |members: usize| create_settings(json!({"members": members, "early_stopping": early_stopping}));
        let shared_view = problem.to_training_view();
        fit(&create(47), &shared_view);
        let cached_bytes = shared_view.fold_cache().evictable_bytes();
        for members in [45, 20, 3, 48, 70] {
            let actual = predict(&*fit(&create(members), &shared_view), &shared_view, &problem.test);
            assert_eq!(actual, problem.predict(&create(members)), "{members} rounds");
            // A fit that ran its own rounds would replace the cached ones.
            assert_eq!(shared_view.fold_cache().evictable_bytes() == cached_bytes, members < 47, "{members} rounds");
        }
    }
}

#[test]
fn validation_rows_never_divide_a_group_or_the_copies_of_a_row() {
    let mut problem = Problem::generate_blobs(120, 2);
    problem.data.groups = Some((0..120).map(|row| row % 17).collect());
    problem.train = Sample::from_counts((0..120).map(|row| (row, row % 4)));
    let copies = problem.train.copies();
    let folds = draw_folds(&problem.to_training_view(), Stream::new(1));
    let held_out_rows: Vec<_> =
        folds.iter().map(|(train, test)| HeldOutRows::new(&problem.train, train, test)).collect();
    assert!(held_out_rows.iter().all(|rows| rows.validation_rows == rows.excluded_rows));
    let folds: Vec<Vec<u32>> = held_out_rows.into_iter().map(|rows| rows.validation_rows).collect();
    let mut fold_by_group = BTreeMap::new();
    for (fold, indices) in folds.iter().enumerate() {
        for &index in indices {
            assert_eq!(*fold_by_group.entry(copies[index as usize] % 17).or_insert(fold), fold);
        }
    }
    let mut all_indices = folds.concat();
    all_indices.sort_unstable();
    assert_eq!((folds.len(), all_indices), (5, (0..copies.len() as u32).collect()));
}

#[test]
fn early_stopping_ends_soon_on_noise_unless_duplicates_leak() {
    let mut rng = Stream::new(5).to_rng();
    let columns: Vec<Vec<f64>> = (0..5).map(|_| generate_values(80, &mut rng, Rng::next_normal).repeat(3)).collect();
    let labels = (0..80).map(|row| row % 2).collect::<Vec<_>>().repeat(3);
    let mut problem = create_problem(columns.into_iter().map(|values| (None, values)).collect(), labels);
    let count_selected_rounds = |problem: &Problem| {
        let view = problem.to_training_view();
        count_rounds(&*fit(&create_settings(json!({"members": 100})), &view), &view)
    };
    assert!(count_selected_rounds(&problem) > 80);
    problem.data.groups = Some((0..240).map(|row| row % 80).collect());
    assert!(count_selected_rounds(&problem) < 25);
    problem.data.groups = Some(vec![0; 240]);
    assert_eq!(count_selected_rounds(&problem), 100);
}

#[test]
fn sampling_keeps_the_probabilities_unbiased() {
    let values: Vec<f64> = (0..2000).map(|row| f64::from(row % 2)).collect();
    let labels = (0..2000).map(|row| u32::from(row / 2 % 100 < [4, 60][row % 2])).collect();
    let settings = json!({"early_stopping": false, "sample_fraction": 0.3, "learning_rate": 0.03, "members": 250});
    let predictions = create_problem(vec![(None, values)], labels).predict(&create_settings(settings));
    assert!((predictions.get_row_scores(0)[1] - 0.04).abs() < 0.005, "{:?}", predictions.get_row_scores(0));
    assert!((predictions.get_row_scores(1)[1] - 0.6).abs() < 0.015, "{:?}", predictions.get_row_scores(1));
}

#[test]
fn a_column_with_more_categories_than_bins_is_learned() {
    let values: Vec<f64> = (0..6000).map(|row| f64::from(row % 600)).collect();
    let mut rng = Stream::new(2).to_rng();
    let labels = (0..600).map(|_| rng.next_below(2) as u32).collect::<Vec<_>>().repeat(10);
    let problem = create_problem(vec![(Some(600), values)], labels);
    let settings = create_settings(json!({"preset": "lightgbm", "members": 30, "learning_rate": 0.3}));
    assert!(problem.compute_accuracy(&problem.predict(&settings)) > 0.95);
}

#[test]
fn layout_threads_and_memory_change_no_bit() {
    let problem = generate_mixed_problem(3000, 60, &mut Stream::new(3).to_rng());
    let bin_params = BinParams { max_bins: 255, min_leaf: 3 };
    let binned = BinnedData::get_or_compute(&problem.to_training_view(), bin_params, &create_context()).unwrap();
    assert!(matches!(binned.layout, RowLayout::Sparse { .. }));
    let settings = create_settings(json!({"members": 3}));
    let expected = problem.predict(&settings);
    assert!(problem.to_sparse().predict(&settings) == expected);
    let fit_within = |bytes| problem.fit_and_predict(&settings, &create_context().with_memory(bytes)).outcome;
    // The leaves of a tree would keep 2 MiB of histograms.
    assert!(fit_within(1 << 20).unwrap() == expected);

    let settings = create_settings(json!({"members": 150, "early_stopping": false, "max_leaves": 500}));
    let outcome = problem.fit_and_predict(&settings, &create_context().with_memory(1 << 20)).outcome;
    assert!(matches!(outcome, Err(FitError::OutOfMemory { needed }) if needed > 1 << 20));
}

#[test]
fn a_histogram_that_tasks_share_changes_no_bit() {
    let mut rng = Stream::new(4).to_rng();
    let values = generate_values(90_000, &mut rng, |rng| rng.next_below(5) as f64);
    let labels = values.iter().map(|&value| u32::from(rng.next_uniform() < value / 4.0)).collect();
    let problem = create_problem(vec![(None, values); 48], labels);
    let settings = create_settings(json!({"preset": "lightgbm", "members": 1, "max_leaves": 3}));
    let [serial, parallel] = [1, 3].map(|thread_count| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(thread_count)
            .build()
            .unwrap()
            .install(|| problem.predict(&settings))
    });
    assert!(serial == parallel);
}

#[test]
fn extreme_hyperparameters_and_weights_give_finite_probabilities() {
    let problem = Problem::generate_blobs(90, 3);
    let unweighted = problem.predict(&create_settings(json!({"preset": "lightgbm"})));
    for weight in [1e-200, 1e200] {
        let settings = json!({"preset": "lightgbm", "class_weight": {"0": weight, "1": weight, "2": weight}});
        assert!(max_score_difference(&problem.predict(&create_settings(settings)), &unweighted) < 1e-4);
    }
    for overrides in [
        json!({"learning_rate": 1e300, "l2": 0, "early_stopping": false, "min_leaf": 1}),
        json!({"l2": 1e300}),
        json!({"sample_fraction": 1e-300}),
        json!({"min_leaf": 4_000_000_000u32}),
        json!({"max_bins": 2, "max_leaves": 65_536, "max_features": 1}),
        json!({"class_weight": {"0": 1e-300, "1": 1e300}}),
    ] {
        let predictions = problem.predict(&create_settings(overrides.clone()));
        assert!(predictions.scores.iter().all(|score| (0.0..=1.0).contains(score)), "{overrides}");
    }
}

#[test]
fn a_rare_class_does_not_make_the_scores_diverge() {
    let mut rng = Stream::new(6).to_rng();
    let columns: Vec<Vec<f64>> = (0..3).map(|_| generate_values(4000, &mut rng, Rng::next_normal)).collect();
    let get_label = |row: usize| if row.is_multiple_of(800) { 2 } else { u32::from(columns[0][row] > 0.0) };
    let labels = (0..4000).map(get_label).collect();
    let problem = create_problem(columns.into_iter().map(|values| (None, values)).collect(), labels);
    let predictions = problem.predict(&create_settings(json!({"preset": "lightgbm", "members": 50})));
    assert!(compute_log_loss(&problem, &predictions) < 0.01);
}

#[test]
fn importances_are_the_gains_of_the_informative_columns() {
    let mut rng = Stream::new(7).to_rng();
    let columns: Vec<Vec<f64>> = (0..4).map(|_| generate_values(500, &mut rng, Rng::next_normal)).collect();
    let labels = (0..500).map(|row| u32::from(3.0 * columns[2][row] + columns[1][row] > 0.0)).collect();
    let view = create_problem(columns.into_iter().map(|values| (None, values)).collect(), labels).to_training_view();
    let model = fit(&create_settings(json!({"members": 60})), &view);
    let importances = model.compute_importances(view.data()).unwrap();
    assert!(importances[2] > 0.6 && importances[1] > 2.0 * importances[0].max(importances[3]), "{importances:?}");
    assert!((importances.iter().sum::<f64>() - 1.0).abs() < 1e-9);
}
