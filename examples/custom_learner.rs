//! foldwise's whole command line with one more learner, `type: nearest_centroid`:
//!
//!     cargo run --release --example custom_learner -- run examples/custom_learner.yaml

use foldwise::data::Dataset;
use foldwise::learn::features::{Encoder, Scale};
use foldwise::learn::{Abilities, FitContext, FitResult, Learner, LearnerReader, Model, Registry, View};
use foldwise::metrics::{Predictions, ScoreKind};
use foldwise::settings::{Count, Keys};
use std::{process::ExitCode, sync::Arc};

struct NearestCentroid {
    /// The exponent of the Minkowski distance.
    p: usize,
}

struct CentroidModel {
    p: usize,
    encoder: Arc<Encoder>,
    /// The mean of each class; `None` for a class without training rows.
    centroids: Vec<Option<Vec<f64>>>,
}

impl Learner for NearestCentroid {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        // Imputation, scaling and one-hot encoding, fitted on the training rows only.
        let encoder = Encoder::of(train, Scale::Standard, context)?;
        let data = train.data();
        let mut sums = vec![vec![0.0; encoder.feature_count()]; data.classes.len()];
        let mut counts = vec![0.0; data.classes.len()];
        // In a bootstrap sample, a row can have several copies.
        for row in train.sample().copies() {
            let class = data.labels[row as usize] as usize;
            counts[class] += 1.0;
            for (sum, value) in sums[class].iter_mut().zip(encoder.dense(data, &[row])) {
                *sum += value;
            }
        }
        let compute_mean =
            |(sums, count): (&Vec<f64>, f64)| (count > 0.0).then(|| sums.iter().map(|sum| sum / count).collect());
        let centroids = sums.iter().zip(counts).map(compute_mean).collect();
        Ok(Box::new(CentroidModel { p: self.p, encoder, centroids }))
    }

    fn abilities(&self) -> Abilities {
        Abilities { scores: ScoreKind::Margin, ..Abilities::default() }
    }
}

impl Model for CentroidModel {
    fn predict(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
        let mut scores = Vec::new();
        for &row in rows {
            context.check()?;
            let query = self.encoder.dense(data, &[row]);
            let measure_distance = |centroid: &Vec<f64>| compute_distance(centroid, &query, self.p as f64);
            let distances: Vec<Option<f64>> =
                self.centroids.iter().map(|centroid| centroid.as_ref().map(measure_distance)).collect();
            // A decision score is finite, and higher for a more likely class.
            let total: f64 = distances.iter().flatten().sum();
            scores.extend(distances.iter().map(|distance| distance.map_or(-1.0, |distance| -distance / (1.0 + total))));
        }
        Ok(Predictions::from_scores(scores, data.classes.len(), ScoreKind::Margin))
    }
}

fn compute_distance(first: &[f64], second: &[f64], p: f64) -> f64 {
    first.iter().zip(second).map(|(a, b)| (a - b).abs().powf(p)).sum::<f64>().powf(1.0 / p)
}

fn read_nearest_centroid(keys: &mut Keys, _: &LearnerReader) -> Box<dyn Learner> {
    Box::new(NearestCentroid { p: keys.value("p", Count::from(1), 2, "The exponent of the distance; 2 is Euclidean.") })
}

fn main() -> ExitCode {
    let description = "The class with the nearest mean.";
    foldwise::cli::main(Registry::default().with("nearest_centroid", description, read_nearest_centroid))
}
