//! The step `select_features`: keeps the columns with the highest univariate scores.

use super::feature_scores::{FeatureScore, compute_feature_scores, estimate_scoring_needs, find_negative_column};
use super::id_column_filter::IdColumns;
use crate::data::dataset::{Dataset, Shape};
use crate::data::derived::ColumnSource;
use crate::data::schema::Schema;
use crate::error::{Error, ErrorKind, Result};
use crate::learn::context::{FitContext, FitResult};
use crate::learn::fit_cache::CacheKey;
use crate::learn::learner::Needs;
use crate::learn::scheduling::GroupKey;
use crate::learn::step::{FittedStep, Step, Transform};
use crate::learn::view::View;
use crate::numeric::range::Count;
use std::sync::Arc;

/// The valid range of [`SelectFeaturesParams::k`].
pub(crate) const FEATURE_COUNT_RANGE: Count = Count::from(1);

/// The hyperparameters of [`SelectFeatures`].
#[derive(Clone, Copy, Debug)]
pub struct SelectFeaturesParams {
    /// The number of columns to keep, at least 1. If there are fewer, all are kept. Default: 10.
    pub k: usize,
    /// The statistic that ranks the columns. Default: [`FeatureScore::Anova`].
    pub score: FeatureScore,
}

impl Default for SelectFeaturesParams {
    fn default() -> Self {
        Self { k: 10, score: FeatureScore::default() }
    }
}

/// Keeps the `k` columns with the highest scores, in their original order. The earlier column wins a tie.
#[derive(Clone, Debug)]
pub struct SelectFeatures {
    params: SelectFeaturesParams,
}

/// The key of the scores of a fold, which serve every `k`.
#[derive(PartialEq, Eq, Hash)]
struct ScoresKey(FeatureScore);

impl CacheKey for ScoresKey {
    type Value = Vec<f64>;

    fn measure_memory(scores: &Vec<f64>) -> u64 {
        size_of_val(&scores[..]) as u64
    }
}

impl SelectFeatures {
    /// Validates `params`.
    pub fn new(params: SelectFeaturesParams) -> Result<Self> {
        FEATURE_COUNT_RANGE.validate("k", params.k)?;
        Ok(Self { params })
    }

    /// The score of each column on the rows of `train`.
    ///
    /// # Errors
    ///
    /// If the score is [`FeatureScore::Chi2`] and a value is negative, or the timeout expires.
    pub fn compute_scores(&self, train: &View, context: &FitContext) -> FitResult<Vec<f64>> {
        compute_feature_scores(self.params.score, train, context)
    }
}

impl Step for SelectFeatures {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<FittedStep> {
        let SelectFeaturesParams { k, score } = self.params;
        let scores = train
            .fold_cache()
            .get_or_compute(ScoresKey(score), context, |context| self.compute_scores(train, context))?;
        let id_columns = IdColumns::get_or_detect(train, context)?;
        let mut ranked_columns: Vec<usize> = (0..scores.len()).collect();
        // If there is no other column, the id columns are left for the learner to exclude.
        if id_columns.columns().len() < scores.len() {
            ranked_columns.retain(|&column| !id_columns.contains(column));
        }
        let compare_ranks = |a: &usize, b: &usize| scores[*b].total_cmp(&scores[*a]).then(a.cmp(b));
        if k < ranked_columns.len() {
            ranked_columns.select_nth_unstable_by(k, compare_ranks);
            ranked_columns.truncate(k);
            ranked_columns.shrink_to_fit();
        }
        ranked_columns.sort_unstable_by(compare_ranks);
        let mut columns = ranked_columns.clone();
        columns.sort_unstable();
        let schema = train.data().schema().select_features(&columns);
        Ok(FittedStep::from_transform(Selection { ranked_columns, columns, schema: Arc::new(schema) }))
    }

    fn estimate_output_shape(&self, shape: &Shape) -> Shape {
        let column_count = self.params.k.min(shape.column_count);
        let fraction = column_count as f64 / shape.column_count.max(1) as f64;
        Shape {
            column_count,
            encoded_column_count: ((shape.encoded_column_count as f64 * fraction) as usize).max(column_count),
            // The selected columns of sparse data are usually among its most frequent ones.
            cells_per_row: (shape.cells_per_row * fraction.sqrt()).min(column_count as f64),
            ..*shape
        }
    }

    fn needs(&self, shape: &Shape) -> Needs {
        estimate_scoring_needs(self.params.score, shape)
    }

    fn estimate_transform_memory(&self, shape: &Shape) -> u64 {
        SELECTED_COLUMN_BYTES * self.params.k.min(shape.column_count) as u64
    }

    fn validate_dataset(&self, data: &Dataset) -> Result<()> {
        let training_rows: Vec<u32> = (0..data.training_row_count() as u32).collect();
        match find_negative_column(self.params.score, data, &training_rows) {
            Some(message) => Err(Error::new(message).with_kind(ErrorKind::InvalidSpec)),
            None => Ok(()),
        }
    }

    fn cache_group_key(&self) -> Option<GroupKey> {
        Some(GroupKey::new(&ScoresKey(self.params.score)))
    }
}

/// The approximate bytes of one selected column's indices and name.
const SELECTED_COLUMN_BYTES: u64 = 96;

struct Selection {
    /// The selected columns, best first.
    ranked_columns: Vec<usize>,
    /// The same columns, ascending.
    columns: Vec<usize>,
    schema: Arc<Schema>,
}

impl Transform for Selection {
    fn transform(&self, data: &Dataset, rows: &[u32], _: &FitContext) -> FitResult<Dataset> {
        let sources = self.columns.iter().copied().map(ColumnSource::Original).collect();
        Ok(data.assemble_columns(self.schema.clone(), sources, rows))
    }

    fn memory(&self) -> u64 {
        SELECTED_COLUMN_BYTES * self.columns.len() as u64
    }

    fn list_source_columns(&self) -> Option<Vec<usize>> {
        Some(self.columns.clone())
    }

    fn selected_columns(&self) -> Option<&[usize]> {
        Some(&self.ranked_columns)
    }
}
