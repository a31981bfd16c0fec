//! The encoded preprocessing sample of a fold, which all kernel SVMs on that fold share.

use crate::learn::context::{FitContext, FitResult};
use crate::learn::fit_cache::CacheKey;
use crate::learn::view::View;
use crate::numeric::float::Float;
use crate::preprocessing::encoder::Encoder;
use crate::preprocessing::feature_matrix::{FeatureLayout, FeatureMatrix, RowTerms};
use crate::preprocessing::scale::{Scale, ScaleKey};
use std::ops::Range;
use std::sync::Arc;

/// The rows of a preprocessing sample, sorted by class. Solvers and models identify a row by its index in this
/// order, which they call its *position*.
pub(crate) struct TrainingMatrix<T> {
    pub features: FeatureMatrix<T>,
    /// For each position, the row's index in the data set.
    pub dataset_rows: Vec<u32>,
    /// For each row of the preprocessing sample, its position.
    pub positions: Vec<u32>,
    /// The positions of each class.
    pub class_ranges: Vec<Range<usize>>,
    /// The means of the absolute values of the rows' terms.
    pub mean_terms: RowTerms<f64>,
    /// The maxima of those absolute values.
    pub max_terms: RowTerms<f64>,
}

impl<T: Float> CacheKey for ScaleKey<TrainingMatrix<T>> {
    type Value = TrainingMatrix<T>;

    fn measure_memory(matrix: &TrainingMatrix<T>) -> u64 {
        (matrix.features.measure_bytes() + 2 * size_of::<u32>() * matrix.row_count()) as u64
    }
}

impl<T: Float> TrainingMatrix<T> {
    /// The matrix of the preprocessing sample of `train`, from the fold cache. Drops those of any other `scale`.
    pub(crate) fn get_or_encode(train: &View, scale: Scale, context: &FitContext) -> FitResult<Arc<Self>> {
        train.fold_cache().retain::<ScaleKey<Self>>(|key| key.scale == scale);
        train.fold_cache().get_or_compute(ScaleKey::<Self>::new(scale), context, |context| {
            Ok(Self::new(train, Encoder::of(train, scale, context)?))
        })
    }

    fn new(train: &View, encoder: Arc<Encoder>) -> Self {
        let data = train.data();
        let sample_rows = &train.preprocessing_sample().rows;
        let mut indices_by_class = vec![Vec::new(); data.classes.len()];
        for (index, &row) in sample_rows.iter().enumerate() {
            indices_by_class[data.labels[row as usize] as usize].push(index);
        }
        let mut dataset_rows = Vec::with_capacity(sample_rows.len());
        let mut positions = vec![0; sample_rows.len()];
        let mut class_ranges = Vec::new();
        for indices in indices_by_class {
            class_ranges.push(dataset_rows.len()..dataset_rows.len() + indices.len());
            for index in indices {
                positions[index] = dataset_rows.len() as u32;
                dataset_rows.push(sample_rows[index]);
            }
        }
        let features = FeatureMatrix::<T>::new(&Arc::new(FeatureLayout::new(encoder)), data, &dataset_rows);
        let mut mean_terms = RowTerms::<f64>::default();
        let mut max_terms = RowTerms::<f64>::default();
        for terms in (0..dataset_rows.len()).map(|position| features.get_terms(position)) {
            let squared_norm: f64 = terms.squared_norm.into();
            let shift: f64 = terms.shift.into().abs();
            mean_terms.squared_norm += squared_norm / dataset_rows.len() as f64;
            mean_terms.shift += shift / dataset_rows.len() as f64;
            max_terms.squared_norm = max_terms.squared_norm.max(squared_norm);
            max_terms.shift = max_terms.shift.max(shift);
        }
        Self { features, dataset_rows, positions, class_ranges, mean_terms, max_terms }
    }

    /// The number of rows.
    pub(crate) fn row_count(&self) -> usize {
        self.dataset_rows.len()
    }

    /// Splits the ascending `positions` by class, and yields each class that occurs with its positions.
    pub(crate) fn group_by_class<'a>(&'a self, mut positions: &'a [u32]) -> impl Iterator<Item = (usize, &'a [u32])> {
        std::iter::from_fn(move || {
            let first = *positions.first()? as usize;
            let class = self.class_ranges.partition_point(|range| range.end <= first);
            let count = positions.partition_point(|&position| (position as usize) < self.class_ranges[class].end);
            Some((class, positions.split_off(..count)?))
        })
    }
}
