//! Platt scaling and pairwise coupling.

use super::fixtures::{fit_and_predict, generate_blobs, split_train_test};
use crate::data::dataset::Dataset;
use crate::learn::view::View;
use crate::random::Stream;
use crate::sources::generators::Generator;
use serde_json::json;
use std::sync::Arc;

#[test]
fn probabilities_preserve_the_order_of_the_margins() {
    for seed in 0..20 {
        let mut rng = Stream::new(seed).to_rng();
        let noise = (0..3).map(|_| (0..20).map(|_| rng.next_normal()).collect()).collect();
        let train =
            View::from_dataset(Arc::new(Dataset::from_numeric_columns(noise, (0..20).map(|row| row % 2).collect())));
        let margins = fit_and_predict(&json!({"type": "svm", "probability": false}), &train, train.row_indices());
        let probabilities = fit_and_predict(&json!({"type": "svm", "probability": true}), &train, train.row_indices());
        let get_probability = |row: usize| probabilities.get_row_scores(row)[1];
        let mut order: Vec<usize> = (0..20).collect();
        order.sort_by(|&a, &b| margins.get_row_scores(a)[1].total_cmp(&margins.get_row_scores(b)[1]));
        assert!(order.is_sorted_by_key(|&row| get_probability(row)), "seed {seed}");
        assert!(get_probability(order[0]) < get_probability(order[19]), "seed {seed}");
    }
}

#[test]
fn probabilities_are_calibrated() {
    for data in [generate_blobs(2100, 4, 2), Generator::Waveform.generate_dataset(2100, 3)] {
        let (train, test) = split_train_test(data);
        let predictions = fit_and_predict(&json!({"type": "svm", "probability": true}), &train, &test);
        let mut mean_confidence = 0.0;
        let mut accuracy = 0.0;
        for (index, (&row, &label)) in test.iter().zip(&predictions.labels).enumerate() {
            assert!((predictions.get_row_scores(index).iter().sum::<f64>() - 1.0).abs() < 1e-12);
            mean_confidence += predictions.get_row_scores(index)[label as usize] / test.len() as f64;
            accuracy += f64::from(label == train.data().labels[row as usize]) / test.len() as f64;
        }
        assert!((mean_confidence - accuracy).abs() < 0.05, "confidence {mean_confidence}, accuracy {accuracy}");
    }
}
