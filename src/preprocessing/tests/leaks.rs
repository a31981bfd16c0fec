//! Nothing that a step fits depends on test rows, and no training row is encoded from its own label.

use super::support::*;
use crate::classifiers::{Knn, KnnParams};
use crate::data::dataset::Dataset;
use crate::data::sample::Sample;
use crate::evaluation::cross_validation::cross_validate;
use crate::learn::learner::Learner;
use crate::metrics::metric::Metric;
use crate::preprocessing::*;
use crate::random::Stream;
use crate::resample::Resampling;
use crate::test_support::problem::{Problem, create_context};

#[test]
fn changing_test_rows_or_their_labels_changes_nothing_that_was_fitted() {
    let mut problem = generate_mixed_problem(120);
    let other_rows = problem.test.split_off(8);
    let mut changed = problem.clone();
    for &row in problem.test.iter().chain(&other_rows) {
        changed.data.labels[row as usize] ^= 1;
    }
    for (column, values) in changed.columns_mut().iter_mut().enumerate() {
        for &row in &other_rows {
            values[row as usize] = if column == 6 { 4.0 } else { 1e3 * f64::from(row % 4) };
        }
    }
    let steps = list_all_steps();
    let mut pipelines: Vec<Vec<PipelineStep>> = steps.iter().map(|step| vec![step.clone()]).collect();
    pipelines.push([8, 0, 5, 7, 9, 2].map(|index| steps[index].clone()).into());
    for (index, steps) in pipelines.into_iter().enumerate() {
        for problems in [[problem.clone(), changed.clone()], [problem.to_sparse(), changed.to_sparse()]] {
            let [expected, actual] = problems.map(|problem| {
                let StepOutput { train, predicted_data } =
                    run_steps(steps.clone(), &problem.to_training_view(), &problem.test);
                (
                    train.sample().clone(),
                    read_bits(train.data(), train.row_indices()),
                    read_bits(&predicted_data, &problem.test),
                )
            });
            assert!(expected == actual, "pipeline {index}");
        }
    }
}

#[test]
fn the_words_of_test_rows_change_no_term_and_no_weight() {
    let mut problem = Problem::generate_blobs(120, 2).to_text();
    let other_rows = problem.test.split_off(8);
    // The new words sort before, among and after the training words.
    let change_text = |row, text: &str| match other_rows.contains(&row) {
        true => format!("aa word{} zz{row} 很好 word3 word3 {text}", row % 20),
        false => text.to_owned(),
    };
    let mut changed = problem.clone().with_texts(change_text);
    for &row in problem.test.iter().chain(&other_rows) {
        changed.data.labels[row as usize] ^= 1;
    }
    let pairs = NgramRange { min: 1, max: 2 };
    for params in [
        TfidfParams::default(),
        TfidfParams { ngrams: pairs, min_df: 3, sublinear: true, ..Default::default() },
        TfidfParams { ngrams: pairs, analyzer: Analyzer::Char, ..Default::default() },
    ] {
        let [expected, actual] = [&problem, &changed].map(|problem| {
            let StepOutput { train, predicted_data } = run_step(Tfidf::new(params).unwrap(), problem);
            let training_bits = read_bits(train.data(), train.row_indices());
            (train.data().columns().to_vec(), training_bits, read_bits(&predicted_data, &problem.test))
        });
        assert!(expected == actual, "{params:?}");
    }
}

#[test]
fn a_member_of_an_ensemble_fits_its_steps_without_its_out_of_bag_rows() {
    let problem = generate_mixed_problem(120);
    let member_sample = problem.train.draw_bootstrap(96, Stream::new(0));
    for step in list_all_steps() {
        let fold = problem.to_training_view();
        // The fold's own stage must not be mistaken for the member's.
        run_steps(vec![step.clone()], &fold, &problem.test);
        let views = [fold.select_subsample(member_sample.clone()), fold.select_fold(member_sample.clone())];
        let [member, expected] = views.map(|view| run_steps(vec![step.clone()], &view, &problem.test));
        assert_eq!(member.train.sample(), expected.train.sample());
        assert_eq!(
            read_bits(&member.predicted_data, &problem.test),
            read_bits(&expected.predicted_data, &problem.test)
        );
    }
}

#[test]
fn an_inner_fold_of_a_pipeline_equals_the_pipeline_on_the_rows_of_that_fold() {
    let mut dense = generate_mixed_problem(120);
    // With this many columns, different rows select different ones.
    for column in 0..200 {
        let draw_value = |row: usize| Stream::new(column).step("row", row as u64).to_rng().next_uniform();
        dense = dense.with_column(&format!("noise{column}"), None, draw_value);
    }
    let steps = list_all_steps();
    for problem in [dense.to_sparse(), dense] {
        let (test, train): (Vec<u32>, Vec<u32>) = problem.train.rows.iter().partition(|&&row| row % 3 == 0);
        let inner_problem = Problem { train: Sample::from_rows(train), test, ..problem.clone() };
        // Selection alone, selection followed by imputation and PCA, and target encoding.
        for indices in [&[2][..], &[4, 0, 9], &[5]] {
            let steps: Vec<PipelineStep> = indices.iter().map(|&index| steps[index].clone()).collect();
            let output = run_steps(steps.clone(), &problem.to_training_view(), &problem.test).train;
            let test = Sample::from_rows(inner_problem.test.clone());
            let fold = output.select_inner_fold(inner_problem.train.clone(), &test, &create_context()).unwrap();
            let expected = run_steps(steps, &inner_problem.to_training_view(), &test.rows);
            assert_eq!(fold.sample(), expected.train.sample());
            assert!(
                read_bits(fold.data(), &test.rows) == read_bits(&expected.predicted_data, &test.rows),
                "{indices:?}"
            );
            assert!(read_bits(fold.data(), &test.rows) != read_bits(output.data(), &test.rows), "{indices:?}");
        }
    }
}

/// Each category is exactly one group, or one row with its copies, so only a leak can give it an encoding of its own.
#[test]
fn target_encoding_excludes_the_group_and_the_copies_of_a_row() {
    let labels = (0..108).map(|row| row / 12 % 2).collect();
    let data = Dataset::from_numeric_columns(vec![vec![0.0; 108]], labels);
    let mut grouped = Problem::from_dataset(data).with_column("subject", Some(9), |row| (row / 12) as f64);
    let copied = Problem { train: Sample::from_counts((0..9).map(|subject| (12 * subject, 10))), ..grouped.clone() };
    grouped.data.groups = Some((0..108).map(|row| row / 12).collect());
    for problem in [grouped, copied] {
        let encoder = TargetEncode::new(TargetEncodeParams { smoothing: Smoothing::Fixed(0.0) }).unwrap();
        let output = run_step(encoder, &problem);
        let training_values = read_column(output.train.data(), 1, output.train.row_indices());
        assert!(training_values.iter().all(|value| (0.25..0.65).contains(value)), "{training_values:?}");
        assert_eq!(read_column(&output.predicted_data, 1, &[4, 14]), [0.0, 1.0]);
    }
}

/// Hastie, Tibshirani and Friedman, "The Elements of Statistical Learning", section 7.10.2.
#[test]
fn selection_from_noise_gives_an_error_of_one_half_inside_the_folds_and_almost_none_before_them() {
    const SEED_COUNT: u64 = 6;
    let create_knn = || Knn::new(KnnParams { k: 1, ..Default::default() }).unwrap();
    let mut errors = [0.0; 2];
    for seed in 0..SEED_COUNT {
        let mut rng = Stream::new(seed).to_rng();
        let columns = (0..5000).map(|_| (0..50).map(|_| rng.next_normal()).collect()).collect();
        let data = Dataset::from_numeric_columns(columns, (0..50).map(|row| row % 2).collect());
        let step = PipelineStep::new(create_selection(100, FeatureScore::Anova));
        let all_rows = Problem { train: Sample::from_rows(data.list_rows()), test: vec![0], data };
        let preselected = run_steps(vec![step.clone()], &all_rows.to_training_view(), &all_rows.test).train;
        let estimate_error = |learner: &dyn Learner, data: &Dataset| {
            let result = cross_validate(learner, data, Resampling::k_fold(5).unwrap(), &[Metric::Error], seed).unwrap();
            result.get_estimate(Metric::Error).unwrap() / SEED_COUNT as f64
        };
        errors[0] += estimate_error(&Pipeline::new(vec![step], create_knn()), &all_rows.data);
        errors[1] += estimate_error(&create_knn(), preselected.data());
    }
    println!("errors inside and before the folds: {errors:?}");
    assert!((0.42..0.58).contains(&errors[0]) && errors[1] < 0.08, "{errors:?}");
}
