//! Random data sets and settings that exercise every split finder.

use super::support::create_numbered_names;
use crate::data::dataset::{Dataset, Features};
use crate::data::sample::Sample;
use crate::data::schema::Column;
use crate::learn::view::View;
use crate::random::{Rng, Stream};
use crate::test_support::fitting::create_view;
use serde_json::{Value as Json, json};

pub(super) struct Case {
    pub data: Dataset,
    pub sample: Sample,
    pub weights: Option<Vec<f64>>,
    pub settings: Json,
}

impl Case {
    pub(super) fn from_seed(seed: u64) -> Self {
        let rng = &mut Stream::new(seed).to_rng();
        let row_count = choose_option(rng, &[5, 20, 60, 60, 150, 400]);
        let class_count = choose_option(rng, &[2, 2, 3, 5, 12]);
        let labels: Vec<u32> = (0..row_count).map(|_| rng.next_below(class_count) as u32).collect();
        let column_count = 1 + rng.next_below(6);
        let data = generate_dataset(rng, labels, class_count, column_count);
        let draw_count = row_count * choose_option(rng, &[0, 1, 1, 12]);
        let mut sample = Sample::from_rows((0..row_count as u32).collect());
        if draw_count > 0 {
            sample = sample.draw_bootstrap(draw_count, Stream::new(seed).step("sample", 0));
        }
        let log_weight_sd = choose_option(rng, &[0.0, 0.0, 0.5, 2.0]);
        let weights = (log_weight_sd > 0.0)
            .then(|| sample.rows.iter().map(|_| (log_weight_sd * rng.next_normal()).exp()).collect());
        let settings = json!({
            "type": "tree",
            "criterion": choose_option(rng, &["gini", "gini", "entropy", "gain_ratio"]),
            "split": choose_option(rng, &["binary", "binary", "multiway"]),
            "min_leaf": choose_option(rng, &[1, 1, 1, 3, 8]),
            "max_depth": choose_option(rng, &[2, 100, 100]),
        });
        Self { data, sample, weights, settings }
    }

    /// The case's sample and weights on `data`, whose first rows must be those of the case.
    pub(super) fn create_training_view(&self, data: Dataset) -> View {
        let view = create_view(data).select_fold(self.sample.clone());
        self.weights.as_ref().map_or(view.clone(), |weights| view.with_weights(&weights[..]))
    }
}

pub(super) fn choose_option<T: Copy>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.next_below(options.len())]
}

pub(super) fn generate_dataset(rng: &mut Rng, labels: Vec<u32>, class_count: usize, column_count: usize) -> Dataset {
    let (columns, values): (_, Vec<_>) =
        (0..column_count).map(|index| generate_column(rng, &labels, format!("x{index}"))).unzip();
    Dataset::from_parts(columns, Features::from_columns(values), create_numbered_names(class_count), labels)
}

#[derive(Clone, Copy)]
enum ColumnKind {
    Continuous,
    FewValues,
    ManyValues,
    SparsePositive,
    SparseSigned,
    SparseCategorical,
    Categorical,
}

/// A column of a random kind that is weakly correlated with `labels`.
fn generate_column(rng: &mut Rng, labels: &[u32], name: String) -> (Column, Vec<f64>) {
    use ColumnKind::*;
    let kinds = [Continuous, FewValues, ManyValues, SparsePositive, SparseSigned, SparseCategorical, Categorical];
    let kind = choose_option(rng, &kinds);
    let missing_fraction = choose_option(rng, &[0.0, 0.0, 0.0, 0.05, 0.5]);
    let level_count = 2 + rng.next_below(6);
    let nonzero_fraction = choose_option(rng, &[0.05, 0.3, 0.6]);
    let generate_value = |&label: &u32| {
        let signal = (rng.next_normal() * 4096.0).round() / 4096.0 + f64::from(label % 3) / 2.0;
        let is_stored = rng.next_uniform() < nonzero_fraction;
        let value = match kind {
            Continuous => signal,
            FewValues => (signal * 2.0).round(),
            ManyValues => (signal * 16.0).round(),
            SparsePositive | SparseSigned if !is_stored => 0.0,
            SparsePositive => signal.abs(),
            SparseSigned => signal,
            SparseCategorical if nonzero_fraction < 0.1 && !is_stored => 0.0,
            SparseCategorical | Categorical => ((signal.abs() * 3.0) as usize % level_count) as f64,
        };
        // Adding 0 turns -0 into 0.
        if rng.next_uniform() < missing_fraction { f64::NAN } else { value + 0.0 }
    };
    let values = labels.iter().map(generate_value).collect();
    let levels = matches!(kind, SparseCategorical | Categorical).then(|| create_numbered_names(level_count));
    (Column { name, levels }, values)
}
