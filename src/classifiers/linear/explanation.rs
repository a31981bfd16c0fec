//! Hyperplanes and feature importances from the weights of a linear decision function.

use crate::data::dataset::Dataset;
use crate::learn::explanation::{Hyperplane, normalize_importances};
use crate::numeric::linalg::dot_product;
use crate::preprocessing::encoder::{EncodedFeature, Encoder, NamedWeights};
use std::ops::Range;

/// The hyperplane `weights . encoded row + bias` of `positive_class` against the rest, in the units of the data
/// file. The caller adds the support vectors.
///
/// Every training row has exactly one level of a categorical column, so the mean weight of its levels is a constant
/// term. It is moved to the bias.
pub(crate) fn describe_hyperplane(
    encoder: &Encoder,
    data: &Dataset,
    weights: &[f64],
    mut bias: f64,
    positive_class: usize,
) -> Hyperplane {
    let margin = 2.0 / dot_product(weights, weights).sqrt();
    let mut weights = weights.to_vec();
    for (_, range) in iter_feature_ranges(encoder).filter(|(column, _)| data.columns()[*column].levels.is_some()) {
        let level_weights = &mut weights[range];
        let shared_weight = level_weights.iter().sum::<f64>() / level_weights.len() as f64;
        for weight in level_weights {
            *weight -= shared_weight;
        }
        bias += shared_weight;
    }
    let NamedWeights { weights, bias } = encoder.decode_weights(data, &weights, bias);
    Hyperplane { positive_class, negative_class: None, weights, bias, margin, support_rows: Vec::new() }
}

/// The importance of each column: the standard deviation of its term of the decision function over the training
/// rows, summed over `weight_vectors`, and normalised to sum to 1.
pub(crate) fn compute_weight_importances(
    encoder: &Encoder,
    data: &Dataset,
    weight_vectors: impl Iterator<Item = impl AsRef<[f64]>>,
) -> Vec<f64> {
    let mut importances = vec![0.0; data.columns().len()];
    for weights in weight_vectors {
        for (column, range) in iter_feature_ranges(encoder) {
            let features = &encoder.features()[range.clone()];
            let weights = &weights.as_ref()[range];
            importances[column] += match data.columns()[column].levels {
                Some(_) => compute_level_deviation(weights, features),
                None => weights[0].abs() * features[0].standard_deviation,
            };
        }
    }
    normalize_importances(importances)
}

/// Each encoded column with the range of its features.
fn iter_feature_ranges(encoder: &Encoder) -> impl Iterator<Item = (usize, Range<usize>)> {
    let mut end = 0;
    encoder.features().chunk_by(|left, right| left.column == right.column).map(move |features| {
        end += features.len();
        (features[0].column, end - features.len()..end)
    })
}

/// The standard deviation of the weight of a row's level. The mean of a one-hot feature is the frequency of its level.
fn compute_level_deviation(weights: &[f64], features: &[EncodedFeature]) -> f64 {
    let levels = weights.iter().zip(features);
    let mean: f64 = levels.clone().map(|(weight, feature)| feature.mean * weight).sum();
    levels.map(|(weight, feature)| feature.mean * (weight - mean) * (weight - mean)).sum::<f64>().sqrt()
}
