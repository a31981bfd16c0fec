//! The encoder, and its fitting. `encoded_rows` applies it.

use super::column_encoding::{ColumnEncoding, MAX_OFFSET, UNSEEN_LEVEL, compute_offset};
use super::column_statistics::{ColumnStatistics, NumericStatistics, compute_column_statistics};
use super::id_column_filter::IdColumns;
use super::scale::{NumbersBesideText, Scale, ScaleKey};
use crate::data::dataset::Dataset;
use crate::learn::context::{FitContext, FitError, FitResult};
use crate::learn::fit_cache::CacheKey;
use crate::learn::view::View;
use std::sync::Arc;

/// The statistics of one encoded feature over the training rows.
#[derive(Clone)]
pub(crate) struct EncodedFeature {
    /// The index of the column that it encodes.
    pub column: usize,
    pub mean: f64,
    /// The population standard deviation.
    pub standard_deviation: f64,
    /// The approximate fraction of the rows whose offset is not 0.
    pub density: f64,
}

/// A linear function of the original columns.
pub(crate) struct NamedWeights {
    /// The name and weight of each numeric column and of each level of a categorical one.
    pub weights: Vec<(String, f64)>,
    pub bias: f64,
}

/// Mean imputation, scaling and one-hot encoding, fitted on training rows only.
///
/// A categorical column gets one unscaled feature for each level in the training rows, and one for missing values if
/// they have any; any other level sets none of them. Id columns and columns without any value are excluded. A fitted
/// encoder applies to any data set with the training schema, and never reads its labels.
//
// Internally, an encoded row is the *origin* plus the row's *offsets*. The origin holds the encoding of 0 for a column
// that is mostly zero, and that of the mean for other numeric columns. So under any scaling the offsets are about as
// sparse as the data, and they are small even where the values are large.
#[derive(Clone)]
pub struct Encoder {
    pub(super) encodings: Vec<ColumnEncoding>,
    /// The columns in which the value 0 has a non-zero offset, so that sparse rows cannot skip them.
    pub(super) shifted_columns: Vec<u32>,
    /// Whether every column maps to exactly one numeric feature.
    pub(super) is_all_numeric: bool,
    /// Whether the factor of every numeric column is 1.
    pub(super) is_unscaled: bool,
    origin: Vec<f64>,
    features: Vec<EncodedFeature>,
}

impl CacheKey for ScaleKey<Encoder> {
    type Value = Encoder;

    fn measure_memory(encoder: &Encoder) -> u64 {
        let measure_levels = |encoding: &ColumnEncoding| match encoding {
            ColumnEncoding::OneHot { features, .. } => size_of_val(&features[..]),
            _ => 0,
        };
        let bytes = size_of_val(&encoder.encodings[..])
            + encoder.encodings.iter().map(measure_levels).sum::<usize>()
            + size_of_val(&encoder.shifted_columns[..])
            + size_of_val(&encoder.origin[..])
            + size_of_val(&encoder.features[..]);
        bytes as u64
    }
}

impl Encoder {
    /// The encoder fitted on the preprocessing sample of `train`. It is cached, so all fits on one fold that use the
    /// same `scale` share it.
    ///
    /// # Errors
    ///
    /// Fails if a scaled training value is so large that products of it would overflow.
    pub fn of(train: &View, scale: Scale, context: &FitContext) -> FitResult<Arc<Self>> {
        let scale = scale.resolve(train.data());
        let key = ScaleKey::<Self>::new(scale);
        train.fold_cache().get_or_compute(key, context, |context| Self::fit(train, scale, context))
    }

    fn fit(train: &View, scale: Scale, context: &FitContext) -> FitResult<Self> {
        let data = train.data();
        let sample = &*data.convert_weights_to_counts(train.preprocessing_sample());
        let id_columns = IdColumns::get_or_detect(train, context)?;
        let row_count = sample.total_count() as f64;
        let beside_text = NumbersBesideText::find(data);
        let column_count = data.schema().feature_count();
        let mut encoder = Self {
            encodings: Vec::with_capacity(column_count),
            shifted_columns: Vec::new(),
            is_all_numeric: true,
            is_unscaled: scale == Scale::None,
            origin: Vec::with_capacity(column_count),
            features: Vec::with_capacity(column_count),
        };
        for (column, statistics) in compute_column_statistics(data, sample).into_iter().enumerate() {
            let encoding = match statistics {
                ColumnStatistics::Numeric(statistics) => {
                    encoder.add_numeric_column(data, column, statistics, scale, beside_text)?
                }
                ColumnStatistics::Categorical(level_counts) if !id_columns.contains(column) => {
                    encoder.add_categorical_column(column, &level_counts, row_count)
                }
                _ => ColumnEncoding::Excluded,
            };
            let mut is_shifted = false;
            encoding.encode_value(0.0, |_, offset| is_shifted |= offset != 0.0);
            if is_shifted {
                encoder.shifted_columns.push(column as u32);
            }
            encoder.is_all_numeric &= matches!(encoding, ColumnEncoding::Numeric { .. });
            encoder.encodings.push(encoding);
        }
        Ok(encoder)
    }

    fn add_numeric_column(
        &mut self,
        data: &Dataset,
        column: usize,
        statistics: NumericStatistics,
        scale: Scale,
        beside_text: Option<NumbersBesideText>,
    ) -> FitResult<ColumnEncoding> {
        let NumericStatistics { mean, standard_deviation, min, max, zero_fraction } = statistics;
        let is_mostly_zero = zero_fraction > 0.5;
        let invert_or =
            |divisor: f64, fallback: f64| Some(1.0 / divisor).filter(|inverse| inverse.is_finite()).unwrap_or(fallback);
        let scaling = match scale {
            Scale::Standard => AffineScaling { source: mean, factor: invert_or(standard_deviation, 1.0), target: 0.0 },
            Scale::MinMax => AffineScaling { source: min, factor: invert_or(max / 2.0 - min / 2.0, 2.0), target: -1.0 },
            Scale::Auto if let Some(numbers) = beside_text.filter(|numbers| column >= numbers.first_column) => {
                let factor = numbers.standard_deviation * invert_or(standard_deviation, 1.0);
                AffineScaling { source: mean, factor, target: 0.0 }
            }
            Scale::None | Scale::Auto => AffineScaling { source: 0.0, factor: 1.0, target: 0.0 },
        };
        let factor = scaling.factor;
        let anchor = if is_mostly_zero { 0.0 } else { mean };
        if (max - anchor).max(anchor - min) * factor > MAX_OFFSET {
            return Err(FitError::Other(format!(
                "column `{}` ranges from {min:.1e} to {max:.1e}, which overflows as a feature; \
                 rescale it, or mark its extreme values as missing",
                data.columns()[column].name
            )));
        }
        let feature = self.feature_count() as u32;
        self.origin.push(scaling.scale_value(anchor));
        self.features.push(EncodedFeature {
            column,
            mean: scaling.scale_value(mean),
            standard_deviation: (standard_deviation * factor).min(MAX_OFFSET),
            density: if is_mostly_zero { 1.0 - zero_fraction } else { f64::from(standard_deviation > 0.0) },
        });
        Ok(ColumnEncoding::Numeric { feature, anchor, factor, mean })
    }

    fn add_categorical_column(&mut self, column: usize, level_counts: &[f64], row_count: f64) -> ColumnEncoding {
        let is_level_0_in_origin = 2.0 * level_counts[0] > row_count;
        let mut features = vec![UNSEEN_LEVEL; level_counts.len()];
        for (level, count) in level_counts.iter().enumerate().filter(|(_, count)| **count > 0.0) {
            let fraction = count / row_count;
            let is_in_origin = is_level_0_in_origin && level == 0;
            features[level] = self.feature_count() as u32;
            self.origin.push(f64::from(is_in_origin));
            self.features.push(EncodedFeature {
                column,
                mean: fraction,
                standard_deviation: (fraction * (1.0 - fraction)).sqrt(),
                density: if is_in_origin { 1.0 - fraction } else { fraction },
            });
        }
        ColumnEncoding::OneHot { features, is_level_0_in_origin }
    }

    /// Calls `visit(feature, offset)` for the offsets of `value` in `column`.
    pub(crate) fn visit_value_offsets(&self, column: usize, value: f64, visit: impl FnMut(u32, f64)) {
        self.encodings[column].encode_value(value, visit);
    }

    /// The number of features in an encoded row.
    pub fn feature_count(&self) -> usize {
        self.origin.len()
    }

    /// The number of features times the variance of all values of the encoded training rows, pooled over features.
    pub(crate) fn compute_total_variance(&self) -> f64 {
        let grand_mean = self.features.iter().map(|feature| feature.mean).sum::<f64>() / self.feature_count() as f64;
        let square = |value: f64| value * value;
        self.features.iter().map(|feature| square(feature.standard_deviation) + square(feature.mean - grand_mean)).sum()
    }

    pub(crate) fn features(&self) -> &[EncodedFeature] {
        &self.features
    }

    /// The point from which offsets are measured.
    pub(crate) fn origin(&self) -> &[f64] {
        &self.origin
    }

    /// Rewrites the function `weights . encoded row + bias` in terms of the unscaled columns of `data`.
    pub(crate) fn decode_weights(&self, data: &Dataset, weights: &[f64], mut bias: f64) -> NamedWeights {
        let mut named_weights = Vec::with_capacity(weights.len());
        for (encoding, column) in self.encodings.iter().zip(data.columns()) {
            match encoding {
                ColumnEncoding::Excluded => {}
                &ColumnEncoding::Numeric { feature, anchor, factor, .. } => {
                    let weight = weights[feature as usize];
                    bias += weight * (self.origin[feature as usize] - anchor * factor);
                    named_weights.push((column.name.clone(), weight * factor));
                }
                ColumnEncoding::OneHot { features, .. } => {
                    let level_names = column.levels.iter().flatten().map(|level| format!("{} = {level}", column.name));
                    let names = level_names.chain([format!("{} is missing", column.name)]);
                    let seen_levels = names.zip(features).filter(|(_, feature)| **feature != UNSEEN_LEVEL);
                    named_weights.extend(seen_levels.map(|(name, &feature)| (name, weights[feature as usize])));
                }
            }
        }
        NamedWeights { weights: named_weights, bias }
    }
}

/// The map that takes `source` to `target` and multiplies distances by `factor`.
struct AffineScaling {
    source: f64,
    factor: f64,
    target: f64,
}

impl AffineScaling {
    fn scale_value(&self, value: f64) -> f64 {
        compute_offset(value, self.source, self.factor) + self.target
    }
}
