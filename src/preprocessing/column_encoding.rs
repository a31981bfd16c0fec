//! The map from the values of one column to features.

/// The feature index of a level that does not occur in the training rows.
pub(super) const UNSEEN_LEVEL: u32 = u32::MAX;

/// Offsets are clamped to this magnitude, so that an extreme test row cannot make a score infinite. A training value
/// beyond it fails the fit.
pub(super) const MAX_OFFSET: f64 = 1e100;

/// How one column maps to features.
#[derive(Clone)]
pub(super) enum ColumnEncoding {
    Excluded,
    /// The offset is `(value - anchor) * factor`, and `mean` replaces a missing value.
    Numeric {
        feature: u32,
        anchor: f64,
        factor: f64,
        mean: f64,
    },
    /// `features` has one index per level, followed by one for missing values. If most training rows have level 0,
    /// the origin has that level too.
    OneHot {
        features: Vec<u32>,
        is_level_0_in_origin: bool,
    },
}

#[inline(always)]
pub(super) fn compute_offset(value: f64, anchor: f64, factor: f64) -> f64 {
    ((value - anchor) * factor).clamp(-MAX_OFFSET, MAX_OFFSET)
}

#[inline(always)]
pub(super) fn impute_value(value: f64, mean: f64) -> f64 {
    if value.is_nan() { mean } else { value }
}

/// The squared difference between the features of two numbers. Subtracting first avoids the rounding error of centring.
#[inline(always)]
pub(super) fn square_difference(first: f64, second: f64, factor: f64, mean: f64) -> f64 {
    // The difference of the halves cannot overflow.
    let difference = 2.0 * compute_offset(impute_value(first, mean) / 2.0, impute_value(second, mean) / 2.0, factor);
    difference * difference
}

/// The index of `value` in the `features` of a [`ColumnEncoding::OneHot`].
#[inline(always)]
fn find_level(features: &[u32], value: f64) -> usize {
    if value.is_nan() { features.len() - 1 } else { value as u32 as usize }
}

impl ColumnEncoding {
    /// Calls `emit(feature, offset)` for each feature in which `value` can differ from the origin.
    #[inline(always)]
    pub(super) fn encode_value(&self, value: f64, mut emit: impl FnMut(u32, f64)) {
        match self {
            Self::Excluded => {}
            &Self::Numeric { feature, anchor, factor, mean } => {
                emit(feature, compute_offset(impute_value(value, mean), anchor, factor));
            }
            Self::OneHot { features, is_level_0_in_origin } => {
                let level = find_level(features, value);
                if *is_level_0_in_origin && level == 0 {
                    return;
                }
                if *is_level_0_in_origin {
                    emit(features[0], -1.0);
                }
                if features[level] != UNSEEN_LEVEL {
                    emit(features[level], 1.0);
                }
            }
        }
    }

    /// The feature that `value` sets, if any, and its value after imputation alone.
    #[inline(always)]
    pub(super) fn encode_unscaled(&self, value: f64) -> Option<(u32, f64)> {
        match self {
            Self::Excluded => None,
            &Self::Numeric { feature, mean, .. } => Some((feature, impute_value(value, mean))),
            Self::OneHot { features, .. } => {
                Some((features[find_level(features, value)], 1.0)).filter(|&(feature, _)| feature != UNSEEN_LEVEL)
            }
        }
    }

    /// The squared Euclidean distance between the features of two values.
    #[inline(always)]
    pub(super) fn compute_squared_distance(&self, first: f64, second: f64) -> f64 {
        match self {
            Self::Excluded => 0.0,
            &Self::Numeric { factor, mean, .. } => square_difference(first, second, factor, mean),
            Self::OneHot { features, .. } => {
                let first = features[find_level(features, first)];
                let second = features[find_level(features, second)];
                let seen_count = u8::from(first != UNSEEN_LEVEL) + u8::from(second != UNSEEN_LEVEL);
                f64::from(seen_count * u8::from(first != second))
            }
        }
    }
}
