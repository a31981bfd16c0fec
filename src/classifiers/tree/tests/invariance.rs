//! A tree does not depend on the storage format, the test rows, the number of threads or the split finder.

use super::random_cases::{Case, choose_option, generate_dataset};
use super::support::fit_and_explain;
use crate::data::csr_matrix::CsrMatrix;
use crate::data::dataset::{Dataset, Features};
use crate::data::sample::Sample;
use crate::data::schema::Column;
use crate::random::{Rng, Stream};
use crate::test_support::fitting::{create_view, explain_nodes, fit, predict};
use serde_json::json;

pub(super) fn to_sparse(data: &Dataset) -> Dataset {
    let mut matrix = CsrMatrix::default();
    for row in 0..data.row_count() {
        for column in (0..data.columns().len()).filter(|&column| data.value(row, column) != 0.0) {
            matrix.push_entry(column as u32, data.value(row, column));
        }
        matrix.finish_row();
    }
    data.with_features(Features::Sparse(matrix))
}

/// The dense `data` followed by `row_count` rows whose values come from `generate_value(column index, column)`.
fn append_rows(data: &Dataset, row_count: usize, mut generate_value: impl FnMut(usize, &Column) -> f64) -> Dataset {
    let Features::Dense(mut values) = data.features().clone() else { panic!("the data set is not dense") };
    for (index, (values, column)) in values.iter_mut().zip(data.columns()).enumerate() {
        values.extend((0..row_count).map(|_| generate_value(index, column)));
    }
    let labels = data.labels.iter().copied().chain(vec![0; row_count]).collect();
    Dataset::from_parts(data.columns().to_vec(), Features::Dense(values), data.classes.clone(), labels)
}

/// `data` followed by many random rows, which change every rank and the choice of split finders.
pub(super) fn append_random_rows(data: &Dataset, rng: &mut Rng) -> Dataset {
    let zero_fractions: Vec<f64> = data.columns().iter().map(|_| choose_option(rng, &[0.0, 0.5, 1.0])).collect();
    append_rows(data, 9 * data.row_count(), |index, column| match &column.levels {
        _ if rng.next_uniform() < zero_fractions[index] => 0.0,
        Some(levels) => rng.next_below(levels.len()) as f64,
        None => rng.next_normal(),
    })
}

#[test]
fn neither_storage_nor_test_rows_change_a_tree() {
    for seed in 1000..1600 {
        let mut case = Case::from_seed(seed);
        let rng = &mut Stream::new(seed).step("strangers", 0).to_rng();
        case.settings["max_features"] = choose_option(rng, &[0.01, 0.5, 1.0, 1.0]).into();
        let rows: Vec<u32> = (0..case.data.row_count() as u32).collect();
        let explain_and_predict = |data: Dataset| {
            let view = case.create_training_view(data);
            let model = fit(&case.settings, &view);
            (explain_nodes(&*model, &view), predict(&*model, &view, &rows))
        };
        let expected = explain_and_predict(case.data.clone());
        let extended = append_random_rows(&case.data, rng);
        for data in [to_sparse(&case.data), to_sparse(&extended), extended] {
            assert!(explain_and_predict(data) == expected, "seed {seed}: {}", case.settings);
        }
    }
}

#[test]
fn a_large_tree_is_the_same_on_any_number_of_threads() {
    let rng = &mut Stream::new(7).to_rng();
    let labels: Vec<u32> = (0..30_000).map(|_| rng.next_below(3) as u32).collect();
    let data = generate_dataset(rng, labels, 3, 30);
    let fit_on_threads = |thread_count: usize| {
        rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap().install(|| {
            let view = create_view(data.clone());
            let model = fit(&json!({"type": "tree"}), &view);
            assert_eq!(predict(&*model, &view, view.row_indices()).labels, data.labels);
            explain_nodes(&*model, &view)
        })
    };
    assert!(fit_on_threads(1) == fit_on_threads(5));
}

#[test]
fn binned_bounds_and_the_small_node_finder_agree_with_sorted_runs() {
    for seed in 0..40 {
        let rng = &mut Stream::new(seed).step("bands", 0).to_rng();
        let minority_fraction = choose_option(rng, &[0.5, 0.03]);
        let class_count = choose_option(rng, &[2, 2, 2, 3, 7, 20]);
        let generate_label =
            |_| if rng.next_uniform() < minority_fraction { 1 + rng.next_below(class_count - 1) as u32 } else { 0 };
        let labels: Vec<u32> = (0..3000).map(generate_label).collect();
        let data = generate_dataset(rng, labels, class_count, 19);
        let sample = Sample::from_rows((0..3000).collect()).draw_bootstrap(3000, Stream::new(seed));
        let weights = (rng.next_below(4) == 0).then(|| sample.rows.iter().map(|_| rng.next_normal().exp()).collect());
        let settings = json!({
            "type": "tree",
            "criterion": choose_option(rng, &["gini", "gini", "gini", "entropy", "gain_ratio"]),
            "max_features": choose_option(rng, &[3, 6, 19]),
            "min_leaf": choose_option(rng, &[1, 1, 30]),
        });
        let case = Case { data, sample, weights, settings };
        let fit_on = |data: Dataset| fit_and_explain(&case.settings, &case.create_training_view(data));
        // Data this sparse has neither quantile bins nor a rank matrix.
        let expected = fit_on(to_sparse(&append_rows(&case.data, 30_000, |_, _| 0.0)));
        assert!(fit_on(case.data.clone()) == expected, "seed {seed}: {}", case.settings);
        // With this many rows the bin matrix exceeds the cache, and nodes are partitioned by quantile bins too.
        if class_count == 2 && seed % 2 == 0 {
            let generate_value = |_, column: &Column| if column.levels.is_some() { 0.0 } else { rng.next_normal() };
            let extended = append_rows(&case.data, 60_000, generate_value);
            assert!(fit_on(extended) == expected, "seed {seed}: {}", case.settings);
        }
    }
}
