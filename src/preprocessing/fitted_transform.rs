//! Applies the transform of a fitted step to the rows that are predicted, and validates its output.

use crate::data::dataset::{Dataset, Features};
use crate::data::schema::Schema;
use crate::data::text_column::TextColumn;
use crate::learn::context::{FitContext, FitError, FitResult};
use crate::learn::fit_cache::{CacheKey, FitCache};
use crate::learn::step::Transform;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Weak};

pub(super) fn create_step_error(detail: &str) -> FitError {
    FitError::Other(format!("a preprocessing step {detail}"))
}

/// [`Transform::transform`], which fails unless the output has the rows of `data`.
pub(super) fn apply_transform(
    transform: &dyn Transform,
    data: &Dataset,
    rows: &[u32],
    context: &FitContext,
) -> FitResult<Dataset> {
    let output = transform.transform(data, rows, context)?;
    if output.row_count() != data.row_count() {
        return Err(create_step_error(&format!("returned {} rows, expected {}", output.row_count(), data.row_count())));
    }
    Ok(output)
}

/// Identifies some rows of a data set.
#[derive(Clone)]
struct RowsKey {
    /// A weak reference keeps the address from being reused, and holds no values.
    features: Weak<Features>,
    text_columns: Weak<Vec<TextColumn>>,
    rows: Vec<u32>,
}

impl PartialEq for RowsKey {
    fn eq(&self, other: &Self) -> bool {
        self.features.ptr_eq(&other.features)
            && self.text_columns.ptr_eq(&other.text_columns)
            && self.rows == other.rows
    }
}

impl Eq for RowsKey {}

impl Hash for RowsKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.features.as_ptr().hash(state);
    }
}

impl CacheKey for RowsKey {
    type Value = TransformedRows;

    fn measure_memory(output: &TransformedRows) -> u64 {
        output.bytes
    }
}

pub(super) struct TransformedRows {
    pub data: Dataset,
    /// The bytes that `data` does not share with the input.
    pub bytes: u64,
}

/// A transform, with the schema that it gave the training rows.
#[derive(Clone)]
pub(super) struct FittedTransform {
    pub transform: Arc<dyn Transform>,
    pub schema: Arc<Schema>,
    /// Holds the latest output, so that the pipelines that share this step transform a fold's test rows once.
    cache: Option<Arc<FitCache>>,
}

impl FittedTransform {
    pub(super) fn new(transform: Arc<dyn Transform>, schema: Arc<Schema>) -> Self {
        Self { transform, schema, cache: Some(Arc::default()) }
    }

    /// For a member of an ensemble, which shares its steps with no other.
    pub(super) fn without_cache(self) -> Self {
        Self { cache: None, ..self }
    }

    pub(super) fn transform_rows(
        &self,
        data: &Dataset,
        rows: &[u32],
        context: &FitContext,
    ) -> FitResult<Arc<TransformedRows>> {
        let compute = |context: &FitContext| {
            let output = apply_transform(&*self.transform, data, rows, context)?;
            if !Arc::ptr_eq(&self.schema, &output.schema) {
                let convert_error = |error| create_step_error(&format!("changed its columns after the fit: {error}"));
                self.schema.validate_features(output.schema()).map_err(convert_error)?;
            }
            Ok(TransformedRows { bytes: output.measure_unshared_memory(data), data: output })
        };
        let Some(cache) = &self.cache else { return compute(context).map(Arc::new) };
        let text_columns = if data.has_text() { Arc::downgrade(&data.text_columns) } else { Weak::new() };
        let key = RowsKey { features: Arc::downgrade(&data.features), text_columns, rows: rows.to_vec() };
        cache.retain(|cached: &RowsKey| *cached == key);
        cache.get_or_compute(key, context, compute)
    }
}
