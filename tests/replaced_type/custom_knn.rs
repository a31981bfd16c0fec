//! The program of a user who wrote a learner of type `knn` before foldwise had one.

use foldwise::data::Dataset;
use foldwise::learn::features::{Encoder, Scale};
use foldwise::learn::{FitContext, FitResult, Learner, LearnerReader, Model, Registry, View};
use foldwise::metrics::{Predictions, ScoreKind};
use foldwise::settings::{Count, Keys};
use std::{process::ExitCode, sync::Arc};

struct Knn {
    k: usize,
}

struct KnnModel {
    k: usize,
    encoder: Arc<Encoder>,
    points: Vec<LabeledPoint>,
}

struct LabeledPoint {
    features: Vec<f64>,
    label: u32,
}

impl Learner for Knn {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        // Imputation, scaling and one-hot encoding, fitted on the training rows only.
        let encoder = Encoder::of(train, Scale::Standard, context)?;
        let data = train.data();
        let encode_row = |row| LabeledPoint { features: encoder.dense(data, &[row]), label: data.labels[row as usize] };
        let points = train.sample().copies().into_iter().map(encode_row).collect();
        Ok(Box::new(KnnModel { k: self.k, encoder, points }))
    }
}

impl Model for KnnModel {
    fn predict(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
        let class_count = data.classes.len();
        let k = self.k.min(self.points.len());
        let mut probabilities = vec![0.0; rows.len() * class_count];
        for (&row, probabilities) in rows.iter().zip(probabilities.chunks_mut(class_count)) {
            context.check()?;
            let query = self.encoder.dense(data, &[row]);
            let distances: Vec<f64> =
                self.points.iter().map(|point| compute_squared_distance(&point.features, &query)).collect();
            let mut indices: Vec<usize> = (0..self.points.len()).collect();
            indices.sort_by(|&a, &b| distances[a].total_cmp(&distances[b]));
            for &index in &indices[..k] {
                probabilities[self.points[index].label as usize] += 1.0 / k as f64;
            }
        }
        Ok(Predictions::from_scores(probabilities, class_count, ScoreKind::Probability))
    }
}

fn compute_squared_distance(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(a, b)| (a - b) * (a - b)).sum()
}

fn read_knn(keys: &mut Keys, _: &LearnerReader) -> Box<dyn Learner> {
    Box::new(Knn { k: keys.value("k", Count::from(1), 5, "The number of neighbours that vote.") })
}

pub fn run_command_line() -> ExitCode {
    foldwise::cli::main(Registry::default().with("knn", "A vote of the nearest training rows.", read_knn))
}
