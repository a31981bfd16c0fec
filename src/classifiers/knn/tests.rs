//! The scores against scikit-learn's and against their definition.

use crate::data::dataset::Dataset;
use crate::data::sample::Sample;
use crate::learn::context::FitError;
use crate::learn::view::View;
use crate::preprocessing::encoder::Encoder;
use crate::preprocessing::scale::Scale;
use crate::random::Stream;
use crate::sources::builtin::read_builtin;
use crate::spec::registry::Registry;
use crate::test_support::fitting::{create_view, fit, predict, split_fold};
use crate::test_support::problem::{Problem, create_context};
use serde_json::{Value as Json, json};
use std::time::Duration;

fn assert_close(actual: &[f64], expected: &[f64], case: &Json) {
    assert_eq!(actual.len(), expected.len());
    let difference = actual.iter().zip(expected).map(|(first, second)| (first - second).abs()).fold(0.0, f64::max);
    assert!(difference <= 1e-9, "{case}: scores differ by {difference}");
}

#[test]
fn probabilities_equal_those_of_scikit_learn() {
    let cases: Vec<Json> = serde_json::from_str(include_str!("../../../tests/reference/knn.json")).unwrap();
    assert!(!cases.is_empty());
    for case in cases {
        let (train, test_rows) = split_fold(&create_view(read_builtin(case["data"].as_str().unwrap()).unwrap()), 0);
        let expected: Vec<f64> = serde_json::from_value(case["probabilities"].clone()).unwrap();
        assert_close(
            &predict(&*fit(&case["settings"], &train), &train, &test_rows).scores,
            &expected,
            &case["settings"],
        );
    }
}

/// The scores of the test `row` by the definition, from every copy of every training row.
fn compute_expected_scores(train: &View, encoder: &Encoder, row: u32, k: usize, by_distance: bool) -> Vec<f64> {
    struct Copy {
        distance: f64,
        class: usize,
        weight: f64,
    }
    let query = encoder.dense(train.data(), &[row]);
    let mut copies = Vec::new();
    for (index, (other, count)) in train.sample().iter().enumerate().filter(|&(index, _)| train.weight(index) > 0.0) {
        let squares = encoder.dense(train.data(), &[other]).into_iter().zip(&query).map(|(a, b)| (a - b) * (a - b));
        let distance = squares.sum::<f64>().sqrt();
        let weight = train.weight(index) / f64::from(count);
        copies.extend((0..count).map(|_| Copy { distance, class: train.label_at(index), weight }));
    }
    copies.sort_by(|first, second| first.distance.total_cmp(&second.distance));
    let k = k.min(copies.len());
    let radius = copies[k - 1].distance;
    let is_tied = |copy: &Copy| (copy.distance - radius).abs() < 1e-12;
    let nearer_count = copies[..k].iter().filter(|copy| !is_tied(copy)).count();
    let tie_fraction = (k - nearer_count) as f64 / copies.iter().filter(|copy| is_tied(copy)).count() as f64;
    let mut scores = vec![0.0; train.data().classes.len()];
    for (rank, copy) in copies.iter().enumerate() {
        let fraction = if is_tied(copy) { tie_fraction } else { f64::from(rank < k) };
        let distance_weight = match by_distance {
            false => 1.0,
            true if copies[0].distance == 0.0 => f64::from(copy.distance == 0.0),
            true => 1.0 / copy.distance,
        };
        scores[copy.class] += fraction * distance_weight * copy.weight;
    }
    let total: f64 = scores.iter().sum();
    scores.iter().map(|score| score / total).collect()
}

#[test]
fn scores_equal_brute_force_with_ties_categories_missing_values_counts_and_weights() {
    let mut rng = Stream::new(11).to_rng();
    for case in 0..48 {
        let row_count = 10 + rng.next_below(90);
        let is_discrete = case % 2 == 0;
        let mut draw_column = |missing_period: usize| -> Vec<f64> {
            let draw_value = |row| match row {
                _ if row % missing_period == 3 => f64::NAN,
                _ if is_discrete => rng.next_below(3) as f64,
                _ => rng.next_normal(),
            };
            (0..row_count).map(draw_value).collect()
        };
        let columns = vec![draw_column(1), draw_column(if is_discrete { 1 } else { 7 })];
        let labels = (0..row_count).map(|_| rng.next_below(3) as u32).collect();
        let mut problem =
            Problem::from_dataset(Dataset::from_numeric_columns(columns, labels))
                .with_column("kind", Some(4), |row| if row % 11 == 0 { f64::NAN } else { (row * row % 7 % 4) as f64 });
        problem.train = Sample::from_counts(problem.train.iter().map(|(row, _)| (row, 1 + rng.next_below(3) as u32)));
        let problem = if case % 3 == 0 { problem.to_sparse() } else { problem };
        let mut train = problem.to_training_view();
        if case % 4 < 2 {
            train = train.with_weights(
                (1..=train.row_indices().len()).map(|index| (index % 4) as f64 / 3.0).collect::<Vec<_>>(),
            );
        }
        let (scale, scale_name) = if is_discrete { (Scale::None, "none") } else { (Scale::Standard, "standard") };
        let encoder = Encoder::of(&train, scale, &create_context()).unwrap();
        // A larger `k` follows a smaller one, and then serves the others.
        for k in [2, 1000, 1, 7] {
            for weights in ["uniform", "distance"] {
                let settings = json!({"type": "knn", "k": k, "weights": weights, "scale": scale_name});
                let compute_row = |&row: &u32| compute_expected_scores(&train, &encoder, row, k, weights == "distance");
                let expected: Vec<f64> = problem.test.iter().flat_map(compute_row).collect();
                assert_close(&predict(&*fit(&settings, &train), &train, &problem.test).scores, &expected, &settings);
            }
        }
    }
}

#[test]
fn a_shared_search_and_a_small_memory_grant_change_no_byte() {
    let problem = Problem::generate_blobs(3000, 3);
    let shared = problem.to_training_view();
    for (k, weights) in [(25, "uniform"), (25, "distance"), (4, "distance"), (1, "uniform")] {
        let settings = json!({"type": "knn", "k": k, "weights": weights});
        let alone = problem.fit_and_predict(&settings, &create_context().with_memory(1)).outcome.unwrap();
        assert_eq!(predict(&*fit(&settings, &shared), &shared, &problem.test), alone);
    }
}

#[test]
fn only_the_first_model_of_a_fold_searches_and_a_search_polls_the_timeout() {
    let problem = Problem::generate_blobs(200, 2);
    let train = problem.to_training_view();
    let predict_without_time = |k: usize| {
        let context = create_context().with_timeout(Some(Duration::ZERO));
        fit(&json!({"type": "knn", "k": k}), &train).predict(train.unlabeled_data(), &problem.test, &context).map(drop)
    };
    predict(&*fit(&json!({"type": "knn", "k": 9}), &train), &train, &problem.test);
    assert_eq!(predict_without_time(3), Ok(()));
    assert_eq!(predict_without_time(10), Err(FitError::TimedOut));
}

#[test]
fn the_estimates_cover_the_model_and_order_a_grid_by_k() {
    let read_learner = |k: usize| Registry::default().read_learner(&json!({"type": "knn", "k": k})).unwrap().learner;
    for name in ["sonar", "vote", "soybean", "vehicle"] {
        let all_rows = create_view(read_builtin(name).unwrap());
        let shape = all_rows.compute_shape();
        let member = all_rows.select_subsample(Sample::clone(all_rows.sample()));
        let measured = read_learner(5).fit(&member, &create_context()).unwrap().memory();
        let estimated = read_learner(5).model_memory(&shape);
        assert!((measured..4 * measured).contains(&estimated), "{name}: {estimated} for {measured} bytes");
        assert!([1, 2, 5000, 5001].map(|k| read_learner(k).needs(&shape).seconds).is_sorted_by(|a, b| a < b));
    }
}
