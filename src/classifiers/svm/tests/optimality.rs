//! Checks solutions against the KKT conditions, and against LIBSVM and LIBLINEAR.

use super::fixtures::{create_context, fit_and_predict_in, load_dataset, split_train_test};
use crate::classifiers::svm::binary_svm::WeightedRows;
use crate::classifiers::svm::decomposition::solve_dual;
use crate::classifiers::svm::kernel::Kernel;
use crate::classifiers::svm::kernel_matrix::matrix::KernelMatrix;
use crate::classifiers::svm::training_matrix::TrainingMatrix;
use crate::data::dataset::Dataset;
use crate::learn::context::FitContext;
use crate::learn::view::View;
use crate::numeric::float::Float;
use crate::preprocessing::scale::Scale;
use crate::random::Stream;
use serde::Deserialize;
use serde_json::Value as Json;
use std::sync::Arc;

/// The kernel by its definition, in double precision.
fn evaluate_kernel(kernel: Kernel, first: &[f64], second: &[f64]) -> f64 {
    let sum_terms = |term: fn(f64, f64) -> f64| first.iter().zip(second).map(|(&x, &y)| term(x, y)).sum::<f64>();
    match kernel {
        Kernel::Linear => sum_terms(|x, y| x * y),
        Kernel::Rbf { gamma } => (-gamma * sum_terms(|x, y| (x - y) * (x - y))).exp(),
        Kernel::Poly { gamma, coef0, degree } => (gamma * sum_terms(|x, y| x * y) + coef0).powi(degree as i32),
        Kernel::Sigmoid { gamma, coef0 } => (gamma * sum_terms(|x, y| x * y) + coef0).tanh(),
    }
}

/// Solves a random problem in which a value is non-zero with the probability `get_density(column)`.
fn check_kkt_conditions<T: Float>(
    row_count: usize,
    column_count: usize,
    get_density: fn(usize) -> f64,
    kernel: Kernel,
    tolerance: f64,
) {
    let context = FitContext::new(Stream::new(row_count as u64));
    let mut rng = context.stream().to_rng();
    let labels: Vec<u32> = (0..row_count).map(|_| u32::from(rng.next_uniform() < 0.4)).collect();
    let mut generate_value = |column, label: u32| {
        if rng.next_uniform() < get_density(column) { rng.next_normal() + f64::from(label) } else { 0.0 }
    };
    let columns =
        (0..column_count).map(|column| labels.iter().map(|&label| generate_value(column, label)).collect()).collect();
    let train = View::from_dataset(Arc::new(Dataset::from_numeric_columns(columns, labels)));
    let training = TrainingMatrix::<T>::get_or_encode(&train, Scale::None, &context).unwrap();
    let get_label = |position| if training.class_ranges[0].contains(&position) { 1.0 } else { -1.0 };
    let signed_costs: Vec<f64> =
        (0..row_count).map(|position| (0.5 + (position % 4) as f64) * get_label(position)).collect();
    let matrix = KernelMatrix { training: &training, kernel, cache: None, allows_parallel: true, context: &context };
    let solution = solve_dual(&matrix, (0..row_count as u32).collect(), signed_costs.clone(), tolerance).unwrap();
    let WeightedRows { positions, weights } = &solution.svm.support;
    assert!(solution.converged && weights.iter().sum::<f64>().abs() < 1e-9);

    let encoded = training.features.layout.encoder.dense(train.data(), &training.dataset_rows);
    let encoded_rows: Vec<&[f64]> = encoded.chunks(column_count).collect();
    let iter_support = || positions.iter().map(|&position| position as usize).zip(weights);
    let mut max_increasable = f64::MIN;
    let mut min_decreasable = f64::MAX;
    for (position, (row, &signed_cost)) in encoded_rows.iter().zip(&signed_costs).enumerate() {
        let sum: f64 =
            iter_support().map(|(other, weight)| weight * evaluate_kernel(kernel, row, encoded_rows[other])).sum();
        let coefficient = iter_support().find(|&(other, _)| other == position).map_or(0.0, |(_, &weight)| weight);
        assert!((0.0..=1.0).contains(&(coefficient / signed_cost)));
        let residual = signed_cost.signum() - sum;
        if coefficient < signed_cost.max(0.0) {
            max_increasable = max_increasable.max(residual);
        }
        if coefficient > signed_cost.min(0.0) {
            min_decreasable = min_decreasable.min(residual);
        }
    }
    let gap = max_increasable - min_decreasable;
    assert!(gap < 1.2 * tolerance, "{kernel:?} on {row_count} x {column_count}: the gap is {gap}");
}

#[test]
fn solutions_meet_the_kkt_conditions_for_every_kernel_and_layout() {
    let gamma = 0.1;
    let coef0 = 0.5;
    for kernel in [
        Kernel::Linear,
        Kernel::Rbf { gamma },
        Kernel::Poly { gamma, coef0, degree: 3 },
        Kernel::Sigmoid { gamma, coef0 },
    ] {
        check_kkt_conditions::<f32>(1300, 3, |_| 1.0, kernel, 1e-3);
        check_kkt_conditions::<f32>(400, 100, |_| 0.1, kernel, 1e-3);
        check_kkt_conditions::<f32>(300, 400, |column| 1.0 / (1.0 + column as f64), kernel, 1e-3);
        check_kkt_conditions::<f64>(500, 5, |_| 0.6, kernel, 1e-8);
    }
}

#[test]
fn scores_match_libsvm_and_liblinear() {
    #[derive(Deserialize)]
    struct Case {
        data: String,
        settings: Json,
        labels: Vec<u32>,
        scores: Vec<Vec<f64>>,
    }
    let cases: Vec<Case> = serde_json::from_str(include_str!("../../../../tests/reference/svm.json")).unwrap();
    let mut failures = Vec::new();
    for Case { data, settings, labels, scores } in cases {
        let (train, test) = split_train_test(load_dataset(&data));
        let context = create_context();
        let predictions = fit_and_predict_in(&context, &settings, &train, &test);
        let pairs =
            scores.iter().enumerate().flat_map(|(row, scores)| scores.iter().zip(predictions.get_row_scores(row)));
        let max_error = pairs.map(|(expected, actual)| (expected - actual).abs()).fold(0.0, f64::max);
        let diagnostics = context.collect_diagnostics();
        if max_error > 0.01 || predictions.labels != labels || !diagnostics.is_empty() {
            failures.push(format!("{data} {settings}: maximum error {max_error}, diagnostics {diagnostics:?}"));
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}
