//! The rows that the samplers yield, and inner splits of them.

use super::support::*;
use crate::data::dataset::{Dataset, Parents};
use crate::preprocessing::encoder::Encoder;
use crate::preprocessing::scale::Scale;
use crate::preprocessing::*;
use crate::random::Stream;
use crate::resample::inner::create_inner_folds;
use crate::test_support::problem::{Problem, create_context};
use serde_json::json;

#[test]
fn samplers_reach_the_ratio_and_leave_the_predicted_rows_unchanged() {
    // The training rows have 120 of class 0 and 40 of class 1.
    let problem = generate_mixed_problem(200);
    for (ratio, oversampled_size, undersampled_size) in [(1.0, 120.0, 40.0), (0.5, 60.0, 80.0), (0.2, 40.0, 120.0)] {
        for (step, expected) in [
            (PipelineStep::new(Oversample::new(SamplingParams { ratio }).unwrap()), [120.0, oversampled_size]),
            (
                PipelineStep::new(Smote::new(SmoteParams { ratio, ..Default::default() }).unwrap()),
                [120.0, oversampled_size],
            ),
            (PipelineStep::new(Undersample::new(SamplingParams { ratio }).unwrap()), [undersampled_size, 40.0]),
        ] {
            let view = problem.to_training_view();
            let output = run_steps(vec![step.clone()], &view, &problem.test);
            assert_eq!(output.train.sum_weights_by_class(), expected);
            assert!(std::ptr::eq(output.predicted_data.features(), problem.data.features()));
            let weights: Vec<f64> = (0..160).map(|index| [1.0, 3.0][view.label_at(index)]).collect();
            let weighted = run_steps(vec![step], &view.with_weights(weights), &problem.test);
            assert_eq!(weighted.train.sum_weights_by_class(), [expected[0], 3.0 * expected[1]]);
        }
    }
}

#[test]
fn a_synthetic_row_lies_between_neighbors_of_its_class_and_has_the_categories_of_the_nearer() {
    let problem = generate_mixed_problem(200);
    let output = run_step(create_smote(), &problem).train;
    let data = output.data();
    let encoder = Encoder::of(&problem.to_training_view(), Scale::Standard, &create_context()).unwrap();
    let minority_rows = problem.with_classes(|class| class == 1).train.rows;
    let points: Vec<Vec<f64>> = (0..200).map(|row| encoder.dense(&problem.data, &[row])).collect();
    let measure_distance =
        |a: u32, b: u32| points[a as usize].iter().zip(&points[b as usize]).map(|(x, y)| (x - y).powi(2)).sum::<f64>();
    let is_neighbor = |seed: u32, other: u32| {
        minority_rows.iter().filter(|&&row| measure_distance(seed, row) < measure_distance(seed, other)).count() <= 5
    };
    let mut fraction_sum = 0.0;
    for (row, &Parents { origin, partner }) in (200..).zip(&data.synthetic_parents) {
        assert!(origin != partner && minority_rows.contains(&origin) && minority_rows.contains(&partner));
        assert!(data.labels[row] == 1 && (is_neighbor(origin, partner) || is_neighbor(partner, origin)));
        let mut fractions = Vec::new();
        for column in 0..7 {
            let [value, start, end] = [row, origin as usize, partner as usize].map(|row| data.value(row, column));
            if column == 6 || start.is_nan() || end.is_nan() || start == end {
                assert_eq!(value.to_bits(), start.to_bits());
            } else {
                fractions.push((value - start) / (end - start));
            }
        }
        assert!(
            fractions.iter().all(|fraction| (0.0..=0.5).contains(fraction) && (fraction - fractions[0]).abs() < 1e-9)
        );
        fraction_sum += fractions[0];
    }
    assert!(data.synthetic_parents.len() == 80 && (0.2..0.3).contains(&(fraction_sum / 80.0)));
}

#[test]
fn smote_copies_the_only_row_of_a_class_and_keeps_an_id_column_recognisable() {
    let problem = generate_mixed_problem(100).with_column("id", Some(100), |row| row as f64);
    let output = run_step(create_smote(), &problem).train;
    assert!(output.data().is_identifier(7, output.row_indices().iter().copied()));
    let mut problem = generate_mixed_problem(100);
    problem.data.labels[1..].fill(0);
    let output = run_step(create_smote(), &problem).train;
    assert_eq!(output.sum_weights_by_class(), [79.0, 79.0]);
    assert_eq!(read_bits(output.data(), &[177]), read_bits(&problem.data, &[0]));
}

#[test]
fn no_inner_training_row_has_a_parent_in_a_test_group() {
    for group_size in [1, 3] {
        let mut problem = generate_mixed_problem(200);
        problem.data.groups = (group_size > 1).then(|| (0..200).map(|row| row / group_size).collect());
        let output = run_step(create_smote(), &problem).train;
        let data = output.data();
        let bootstrap = output.sample().draw_bootstrap(240, Stream::new(1));
        for sample in [&**output.sample(), &bootstrap] {
            let folds = create_inner_folds(data, sample, 5, Stream::new(0));
            for (train, test) in &folds {
                assert!(
                    train.rows.iter().filter(|&&row| row >= 200).count() > 10 && test.rows.iter().all(|&row| row < 200)
                );
                for Parents { origin, partner } in train.rows.iter().map(|&row| data.get_parents(row)) {
                    assert!(
                        test.rows
                            .iter()
                            .all(|row| ![origin / group_size, partner / group_size].contains(&(row / group_size)))
                    );
                }
            }
            let test_count: usize = folds.iter().map(|(_, test)| test.total_count()).sum();
            assert!(sample == &bootstrap || test_count == 240, "the test sides keep the class balance");
        }
    }
}

/// An inner fold that shares a parent with its training rows makes the minority class look easy to recognise. New rows,
/// which resemble no training row, then get a low probability of that class instead of the balanced prior.
#[test]
fn inner_splits_after_a_sampler_find_no_signal_in_noise() {
    let mut rng = Stream::new(5).to_rng();
    let columns = (0..20).map(|_| (0..200).map(|_| rng.next_normal()).collect()).collect();
    let labels = (0..200).map(|row| u32::from(row % 6 == 0)).collect();
    let problem = Problem::from_dataset(Dataset::from_numeric_columns(columns, labels));
    let svm = json!({"type": "svm", "c": 100, "gamma": 0.2, "probability": true});
    for mut settings in [svm, json!({"type": "gradient_boosting"})] {
        for step in ["oversample", "smote"] {
            settings["preprocess"] = json!([step]);
            let predictions = problem.predict(&settings);
            let mean_probability =
                predictions.scores.iter().skip(1).step_by(2).sum::<f64>() / problem.test.len() as f64;
            assert!((0.35..0.65).contains(&mean_probability), "{settings}: {mean_probability}");
        }
    }
}
