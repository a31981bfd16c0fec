//! The scaling of numeric columns, and the cache key of values that depend on it.

use crate::data::dataset::{Dataset, Features};
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;

/// How numeric columns are scaled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Scale {
    /// [`Scale::None`] for sparse data, and otherwise [`Scale::Standard`]. The terms of a text are not scaled, and
    /// the numbers beside them are standardised to a total variance of 1/4, so that they do not outweigh the text.
    #[default]
    Auto,
    /// To mean 0 and population standard deviation 1.
    Standard,
    /// To the range from -1 to 1.
    MinMax,
    /// No scaling.
    None,
}

impl Scale {
    /// Replaces [`Scale::Auto`] by what it means for `data`, unless that differs between its columns.
    #[must_use]
    pub(crate) fn resolve(self, data: &Dataset) -> Self {
        match self {
            Self::Auto if NumbersBesideText::find(data).is_some() => Self::Auto,
            Self::Auto if matches!(data.features(), Features::Sparse(_)) => Self::None,
            Self::Auto => Self::Standard,
            explicit => explicit,
        }
    }
}

/// The numeric columns that follow the terms of a text.
#[derive(Clone, Copy)]
pub(super) struct NumbersBesideText {
    /// The index of the first column that is not a term.
    pub first_column: usize,
    /// The standard deviation that [`Scale::Auto`] gives each of them.
    pub standard_deviation: f64,
}

impl NumbersBesideText {
    /// The variance of a balanced 0/1 indicator. That of a normalised text is just below 1.
    const TOTAL_VARIANCE: f64 = 0.25;

    /// `None` unless `data` comes from `tfidf` and has other numeric columns.
    pub(super) fn find(data: &Dataset) -> Option<Self> {
        let first_column = data.schema().term_count()?;
        let count = data.schema().feature_count() - first_column - data.count_categorical_columns();
        (count > 0).then(|| Self { first_column, standard_deviation: (Self::TOTAL_VARIANCE / count as f64).sqrt() })
    }
}

/// The key, in the fold cache, of a `V` that depends only on the preprocessing sample and the scale. The module that
/// defines `V` implements `CacheKey` for it.
pub(crate) struct ScaleKey<V> {
    pub scale: Scale,
    value_type: PhantomData<fn() -> V>,
}

impl<V> ScaleKey<V> {
    pub(crate) fn new(scale: Scale) -> Self {
        Self { scale, value_type: PhantomData }
    }
}

// Deriving these traits would require them of `V`.
impl<V> PartialEq for ScaleKey<V> {
    fn eq(&self, other: &Self) -> bool {
        self.scale == other.scale
    }
}

impl<V> Eq for ScaleKey<V> {}

impl<V> Hash for ScaleKey<V> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.scale.hash(state);
    }
}
