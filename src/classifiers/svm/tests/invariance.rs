//! Changes to the data's representation or to the resources that must not change predictions.

use super::fixtures::{
    create_context, create_learner, fit_and_predict, fit_and_predict_in, generate_blobs, load_dataset, split_train_test,
};
use crate::data::dataset::{Dataset, Features};
use crate::data::sample::Sample;
use crate::data::schema::Column;
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::view::View;
use crate::preprocessing::encoder::Encoder;
use crate::preprocessing::scale::Scale;
use crate::test_support::problem::max_score_difference;
use serde_json::json;
use std::sync::Arc;

/// The values of `data` in `rows`, one vector per column.
fn gather_columns(data: &Dataset, rows: impl Iterator<Item = usize> + Clone) -> Vec<Vec<f64>> {
    (0..data.columns().len()).map(|column| rows.clone().map(|row| data.value(row, column)).collect()).collect()
}

#[test]
fn translating_the_features_preserves_the_margins() {
    let data = load_dataset("ionosphere");
    let Features::Dense(columns) = data.features() else { unreachable!() };
    let translated = columns.iter().map(|column| column.iter().map(|value| value + 1e8).collect()).collect();
    let (translated, _) = split_train_test(data.with_features(Features::Dense(translated)));
    let (train, test) = split_train_test(data);
    for kernel in ["rbf", "linear"] {
        let settings = json!({"type": "svm", "kernel": kernel, "gamma": 0.1, "scale": "none"});
        let expected = fit_and_predict(&settings, &train, &test);
        assert!(max_score_difference(&expected, &fit_and_predict(&settings, &translated, &test)) < 0.01, "{kernel}");
    }
}

#[test]
fn predictions_are_bit_identical_for_any_cache_size_and_thread_count() {
    let all_settings = [
        json!({"type": "svm", "c": 10.0, "gamma": 0.002}),
        json!({"type": "svm", "c": 1.0, "gamma": 0.01}),
        json!({"type": "svm", "kernel": "poly", "probability": true}),
        json!({"type": "svm", "kernel": "linear", "c": 0.01}),
    ];
    for data in [generate_blobs(1500, 60, 2), generate_blobs(900, 400, 3), load_dataset("words")] {
        let (train, test) = split_train_test(data);
        let predict_all = |thread_count: usize, memory: u64, shares_cache: bool| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
            let predict_one = |settings| {
                let view = if shares_cache { train.clone() } else { train.select_fold(Sample::clone(train.sample())) };
                fit_and_predict_in(&create_context().with_memory(memory), settings, &view, &test)
            };
            pool.install(|| all_settings.each_ref().map(predict_one))
        };
        let uncached = predict_all(1, 0, false);
        assert!(predict_all(1, 8 << 20, false) == uncached, "a cache that fills up");
        assert!(predict_all(3, 1 << 30, true) == uncached, "a shared cache");
    }
}

#[test]
fn predictions_are_bit_identical_for_sparse_and_dense_storage() {
    let data = load_dataset("words");
    let (dense, test) =
        split_train_test(data.with_features(Features::from_columns(gather_columns(&data, 0..data.row_count()))));
    let (sparse, _) = split_train_test(data);
    for (learner_type, scale) in
        [("svm", "none"), ("svm", "minmax"), ("linear_svm", "none"), ("linear_svm", "standard")]
    {
        let settings = json!({"type": learner_type, "scale": scale});
        assert!(fit_and_predict(&settings, &dense, &test) == fit_and_predict(&settings, &sparse, &test), "{settings}");
    }
}

/// The other data set is dense and has only the test rows, so neither row indices nor storage match the training data.
#[test]
fn predictions_are_bit_identical_on_another_unlabelled_data_set() {
    for name in ["breast_w", "soybean", "words"] {
        let (train, test) = split_train_test(load_dataset(name));
        let data = train.data();
        let features = Features::from_columns(gather_columns(data, test.iter().map(|&row| row as usize)));
        let other = Dataset::from_parts(data.columns().to_vec(), features, data.classes.clone(), vec![0; test.len()])
            .without_labels();
        let other_rows: Vec<u32> = (0..test.len() as u32).collect();
        let context = create_context();
        let encoder = Encoder::of(&train, Scale::Standard, &context).unwrap();
        assert!(encoder.dense(&other, &other_rows) == encoder.dense(data, &test), "{name}");
        for settings in [json!("svm"), json!({"type": "svm", "probability": true}), json!("linear_svm")] {
            let model = create_learner(&settings).fit(&train, &context).unwrap();
            let expected = model.predict(data, &test, &context).unwrap();
            assert!(model.predict(&data.without_labels(), &test, &context).unwrap() == expected, "{name}, {settings}");
            assert!(model.predict(&other, &other_rows, &context).unwrap() == expected, "{name}, {settings}");
        }
    }
}

#[test]
fn a_row_count_is_equivalent_to_repeating_the_row() {
    let data = load_dataset("ionosphere");
    let get_count = |row: u32| 1 + row % 3;
    let rows: Vec<u32> = (0..data.row_count() as u32).collect();
    let copies: Vec<usize> = rows.iter().flat_map(|&row| vec![row as usize; get_count(row) as usize]).collect();
    let labels = copies.iter().map(|&row| data.labels[row]).collect();
    let repeated = Dataset::from_numeric_columns(gather_columns(&data, copies.iter().copied()), labels);
    let repeated = View::from_dataset(Arc::new(repeated));
    let first_copies: Vec<u32> =
        rows.iter().map(|&row| copies.partition_point(|&copy| copy < row as usize) as u32).collect();
    let counted = View::from_dataset(Arc::new(data))
        .select_fold(Sample::from_counts(rows.iter().map(|&row| (row, get_count(row)))));
    for learner_type in ["svm", "linear_svm"] {
        let settings = json!({"type": learner_type, "class_weight": "balanced", "tolerance": 1e-7});
        let expected = fit_and_predict(&settings, &repeated, &first_copies);
        assert!(max_score_difference(&fit_and_predict(&settings, &counted, &rows), &expected) < 1e-4, "{learner_type}");
    }
}

#[test]
fn an_id_column_is_excluded_and_reported() {
    let data = generate_blobs(70, 2, 2);
    let mut columns = data.columns().to_vec();
    columns.push(Column { name: "ticket".into(), levels: Some((0..50).map(|level| level.to_string()).collect()) });
    let mut values = gather_columns(&data, 0..70);
    values.push((0..70).map(|row| f64::from(row % 50)).collect());
    let (with_id, _) = split_train_test(Dataset::from_parts(
        columns,
        Features::from_columns(values),
        data.classes.clone(),
        data.labels.clone(),
    ));
    let (without_id, test) = split_train_test(data);
    let context = create_context();
    let settings = json!({"type": "svm"});
    assert_eq!(
        fit_and_predict_in(&context, &settings, &with_id, &test),
        fit_and_predict(&settings, &without_id, &test)
    );
    assert_eq!(context.collect_diagnostics(), [FitDiagnostic::IdColumnExcluded("ticket".into())]);
}
