//! The output of the steps that change columns.

use super::support::*;
use crate::data::dataset::{Dataset, Features};
use crate::data::sample::Sample;
use crate::preprocessing::*;
use crate::test_support::problem::{Problem, create_context};

#[test]
fn sparse_data_stays_sparse_and_gives_the_values_of_dense_data() {
    let dense = generate_mixed_problem(120);
    let sparse = dense.to_sparse();
    let mut steps = list_all_steps();
    // Principal components are dense.
    steps.pop();
    for (index, step) in steps.into_iter().enumerate() {
        let [dense_output, output] =
            [&dense, &sparse].map(|problem| run_steps(vec![step.clone()], &problem.to_training_view(), &dense.test));
        let rows = output.train.row_indices();
        assert_eq!(output.train.sample(), dense_output.train.sample(), "step {index}");
        assert_eq!(read_bits(output.train.data(), rows), read_bits(dense_output.train.data(), rows), "step {index}");
        assert_eq!(
            read_bits(&output.predicted_data, &dense.test),
            read_bits(&dense_output.predicted_data, &dense.test)
        );
        for data in [&**output.train.data(), &output.predicted_data] {
            let Features::Sparse(matrix) = data.features() else { panic!("step {index} made the data dense") };
            assert!(!matrix.values.contains(&0.0));
            assert!((0..matrix.row_count()).all(|row| matrix.get_row(row).0.is_sorted_by(|a, b| a < b)));
        }
    }
}

#[test]
fn selection_shares_the_columns_and_keeps_their_order() {
    let problem = Problem::generate_blobs(60, 2).with_column("constant", None, |_| 1.0);
    let problem =
        problem.with_column("label", None, |row| (row % 2) as f64).with_column("copy", None, |row| (row % 2) as f64);
    for (k, expected) in [(1, &[5][..]), (6, &[0, 1, 2, 3, 5, 6]), (99, &[0, 1, 2, 3, 4, 5, 6])] {
        let output = run_step(create_selection(k, FeatureScore::Anova), &problem);
        let (Features::Dense(input), Features::Dense(selected)) =
            (problem.data.features(), output.train.data().features())
        else {
            panic!("the data is sparse")
        };
        assert!(
            selected.iter().map(|values| values.as_ptr()).eq(expected.iter().map(|&column| input[column].as_ptr()))
        );
    }
}

#[test]
fn a_large_offset_does_not_change_the_f_statistic() {
    let mut problem = Problem::generate_blobs(100, 3);
    let compute_scores = |problem: &Problem| {
        create_selection(1, FeatureScore::Anova).compute_scores(&problem.to_training_view(), &create_context())
    };
    let expected = compute_scores(&problem).unwrap();
    for value in problem.columns_mut().iter_mut().flat_map(|values| values.iter_mut()) {
        *value += 1e9;
    }
    assert!(
        compute_scores(&problem)
            .unwrap()
            .iter()
            .zip(expected)
            .all(|(actual, expected)| (actual / expected - 1.0).abs() < 1e-5)
    );
}

#[test]
fn the_mutual_information_of_few_valued_numbers_is_near_that_of_categories() {
    let get_value = |row: usize| if row.is_multiple_of(7) { 2.0 } else { (row % 2) as f64 };
    let problem = Problem::generate_blobs(700, 2).with_column("number", None, get_value).with_column(
        "category",
        Some(3),
        get_value,
    );
    let scores = create_selection(1, FeatureScore::MutualInformation)
        .compute_scores(&problem.to_training_view(), &create_context())
        .unwrap();
    let expected = 6.0 / 7.0 * std::f64::consts::LN_2;
    assert!((scores[4] - expected).abs() < 0.01 && (scores[5] - expected).abs() < 0.001, "{scores:?}");
}

#[test]
fn imputation_uses_counts_and_the_most_frequent_category_and_indicates_missing_values() {
    let nan = f64::NAN;
    let data = Dataset::from_numeric_columns(
        vec![vec![1.0, 2.0, 9.0, nan, nan], vec![nan; 5], vec![1.0, 1.0, 1.0, 1.0, nan]],
        vec![0, 1, 0, 1, 0],
    );
    let mut problem = Problem::from_dataset(data).with_column("kind", Some(2), |row| [0.0, 0.0, 1.0, nan, nan][row]);
    problem.train.counts = vec![1, 2, 4, 1];
    for (strategy, expected) in [(ImputeStrategy::Mean, 41.0 / 7.0), (ImputeStrategy::Median, 9.0)] {
        let output = run_step(Impute::new(ImputeParams { strategy, indicator: true }), &problem);
        let names: Vec<&str> = output.predicted_data.columns()[4..].iter().map(|column| column.name.as_str()).collect();
        assert_eq!(names, ["x1 is missing", "x2 is missing", "kind is missing"]);
        let values: Vec<f64> = (0..7).map(|column| output.predicted_data.value(4, column)).collect();
        assert!((values[0] - expected).abs() < 1e-12);
        assert_eq!(values[1..], [0.0, 1.0, 1.0, 1.0, 1.0, 1.0]);
        assert_eq!(read_column(output.train.data(), 4, &[0, 1, 2, 3]), [0.0, 0.0, 0.0, 1.0]);
    }
}

#[test]
fn pca_omits_components_without_variance() {
    let problem = Problem { train: Sample::from_rows(vec![0, 1, 2]), ..Problem::generate_blobs(20, 2) };
    for problem in [problem.to_sparse(), problem] {
        let pca = Pca::new(PcaParams { components: Components::Count(4), ..Default::default() }).unwrap();
        assert_eq!(run_step(pca, &problem).predicted_data.columns().len(), 2);
    }
}
