//! Detection of ID columns: categorical columns, such as names, whose values identify rows.

use crate::data::dataset::Dataset;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::fit_cache::CacheKey;
use crate::learn::view::View;
use std::sync::Arc;

/// The categorical columns whose training values are mostly unique. Every learner excludes them.
pub(crate) struct IdColumns {
    columns: Vec<usize>,
}

#[derive(PartialEq, Eq, Hash)]
struct IdColumnsKey;

impl CacheKey for IdColumnsKey {
    type Value = IdColumns;

    fn measure_memory(id_columns: &IdColumns) -> u64 {
        size_of_val(id_columns.columns()) as u64
    }
}

impl IdColumns {
    /// The ID columns of the preprocessing sample of `train`, detected once per fold. Each is reported as a
    /// [`FitDiagnostic::IdColumnExcluded`].
    pub(crate) fn get_or_detect(train: &View, context: &FitContext) -> FitResult<Arc<Self>> {
        train.fold_cache().get_or_compute(IdColumnsKey, context, |context| {
            let data = train.data();
            let id_columns = Self::detect_in_rows(data, &train.preprocessing_sample().rows);
            for &column in &id_columns.columns {
                context.add_diagnostic(FitDiagnostic::IdColumnExcluded(data.columns()[column].name.clone()));
            }
            Ok(id_columns)
        })
    }

    /// The columns for which [`Dataset::is_identifier`] holds on the distinct `rows`.
    pub(crate) fn detect_in_rows(data: &Dataset, rows: &[u32]) -> Self {
        let is_id_column = |&column: &usize| data.is_identifier(column, rows.iter().copied());
        Self { columns: (0..data.schema().feature_count()).filter(is_id_column).collect() }
    }

    /// Whether `column` is an ID column.
    pub(crate) fn contains(&self, column: usize) -> bool {
        self.columns.binary_search(&column).is_ok()
    }

    /// The indices of the ID columns, ascending.
    pub(crate) fn columns(&self) -> &[usize] {
        &self.columns
    }
}
