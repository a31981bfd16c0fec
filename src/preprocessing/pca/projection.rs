//! The projection of rows onto principal axes.

use super::centering::Centering;
use super::dense::{DenseRows, ROWS_PER_BATCH};
use crate::data::dataset::{Dataset, Features};
use crate::data::schema::{Column, Schema};
use crate::learn::context::{FitContext, FitResult};
use crate::learn::step::Transform;
use crate::numeric::lanczos::normalize_vector;
use crate::numeric::linalg::dot_product;
use crate::numeric::matrix_product::{DenseMatrix, MatrixPart};
use crate::numeric::simd::vectorised;
use std::sync::{Arc, OnceLock, Weak};

/// If at least this fraction of a data set's rows is requested, all are projected. They are then read and written
/// consecutively, and the result serves the test rows too.
const MIN_FRACTION_FOR_ALL_ROWS: f64 = 0.6;

/// The number of a sparse row's components that are summed in registers.
const COMPONENTS_PER_PASS: usize = 8;

/// The features of a data set, and the projection of all its rows. Weak references hold no values.
struct CompleteProjection {
    input: Weak<Features>,
    output: Weak<Features>,
}

pub(super) struct Projection {
    centering: Centering,
    /// The loading of each feature on each component, with the components varying fastest. Zeros follow, so that a
    /// whole pass can be read from any position.
    loadings: Vec<f64>,
    /// The components of the encoder's origin.
    origin_components: Vec<f64>,
    schema: Arc<Schema>,
    complete_projection: OnceLock<CompleteProjection>,
}

impl Projection {
    /// Normalises `axes`, and makes the largest loading of each positive, as scikit-learn does.
    pub(super) fn new(centering: Centering, mut axes: Vec<Vec<f64>>, input_schema: &Schema) -> Self {
        // Data without variance yields one constant column, since a data set needs a feature.
        if axes.is_empty() {
            axes.push(vec![0.0; centering.feature_count()]);
        }
        let component_count = axes.len();
        let mut origin_components = Vec::new();
        for axis in &mut axes {
            normalize_vector(axis);
            vectorised!(_simd => {
                // The bits of magnitudes have their order, and an integer maximum is vectorised.
                let max_bits = axis.iter().map(|loading| loading.abs().to_bits()).max();
                let largest = axis.iter().find(|loading| Some(loading.abs().to_bits()) == max_bits);
                let sign = largest.map_or(1.0, |loading| loading.signum());
                for loading in &mut *axis {
                    *loading *= sign;
                }
                origin_components.push(-dot_product(axis, &centering.mean));
            });
        }
        let mut loadings = Vec::with_capacity(centering.feature_count() * component_count + COMPONENTS_PER_PASS);
        for feature in 0..centering.feature_count() {
            loadings.extend(axes.iter().map(|axis| axis[feature]));
        }
        loadings.extend([0.0; COMPONENTS_PER_PASS]);
        let columns = (1..=component_count).map(|number| Column { name: format!("pc{number}"), levels: None });
        let schema = Arc::new(input_schema.with_feature_columns(columns.collect()));
        Self { centering, loadings, origin_components, schema, complete_projection: OnceLock::new() }
    }

    fn component_count(&self) -> usize {
        self.origin_components.len()
    }

    /// One row for each component, with a value for each of `rows`.
    fn project_dense(&self, rows: DenseRows, batch: &mut DenseMatrix, context: &FitContext) -> FitResult<DenseMatrix> {
        let mut components = DenseMatrix::new(self.component_count(), rows.rows.len());
        rows.visit_feature_batches(batch, context, |first_feature, batch| {
            let loadings = &self.loadings[first_feature * self.component_count()..];
            let get_loading = |component: usize, feature: usize| loadings[feature * self.component_count() + component];
            components.add_weighted_rows(get_loading, batch, MatrixPart::All);
        })?;
        Ok(components)
    }

    /// [`Self::project_dense`] for `rows` of any data set.
    fn project_sparse(&self, data: &Dataset, rows: &[u32]) -> DenseMatrix {
        let offsets = self.centering.encoder.compute_offsets(data, rows);
        let count = self.component_count();
        let mut components = DenseMatrix::new(count, rows.len());
        vectorised!(_simd => for index in 0..rows.len() {
            let (features, values) = offsets.get_row(index);
            for first_component in (0..count).step_by(COMPONENTS_PER_PASS) {
                let mut sums = [0.0; COMPONENTS_PER_PASS];
                for (&feature, &value) in features.iter().zip(values) {
                    let loadings = &self.loadings[feature as usize * count + first_component..][..COMPONENTS_PER_PASS];
                    for lane in 0..COMPONENTS_PER_PASS {
                        sums[lane] += value * loadings[lane];
                    }
                }
                for (component, sum) in (first_component..count).zip(sums) {
                    components.get_row_mut(component)[index] = self.origin_components[component] + sum;
                }
            }
        });
        components
    }

    /// One column for each component, with the values of the ascending `rows` and otherwise 0.
    fn project_rows(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Features> {
        let mut output: Vec<Vec<f64>> =
            (0..self.component_count()).map(|_| Vec::with_capacity(data.row_count())).collect();
        let mut batch = DenseMatrix::new(0, 0);
        let centering = &self.centering;
        for rows in rows.chunks(ROWS_PER_BATCH) {
            context.check()?;
            let components = match centering.get_dense_columns(data) {
                Some(columns) => {
                    let rows = DenseRows { centering, columns, rows, factors: &[1.0; ROWS_PER_BATCH] };
                    self.project_dense(rows, &mut batch, context)?
                }
                None => self.project_sparse(data, rows),
            };
            let end = rows[rows.len() - 1] as usize + 1;
            vectorised!(_simd => for (component, column) in output.iter_mut().enumerate() {
                // The addition turns -0.0 into 0.0.
                let values = components.get_row(component).iter().map(|value| value + 0.0);
                if column.len() + rows.len() == end {
                    column.extend(values);
                } else {
                    column.resize(end, 0.0);
                    for (&row, value) in rows.iter().zip(values) {
                        column[row as usize] = value;
                    }
                }
            });
        }
        for column in &mut output {
            column.resize(data.row_count(), 0.0);
        }
        Ok(Features::from_columns(output))
    }
}

impl Transform for Projection {
    fn transform(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Dataset> {
        context.require_memory(8 * (self.component_count() * data.row_count()) as u64)?;
        let projected =
            self.complete_projection.get().filter(|projected| projected.input.as_ptr() == Arc::as_ptr(&data.features));
        let features = if let Some(features) = projected.and_then(|projected| projected.output.upgrade()) {
            features
        } else if rows.len() as f64 >= MIN_FRACTION_FOR_ALL_ROWS * data.row_count() as f64 {
            let features = Arc::new(self.project_rows(data, &data.list_rows(), context)?);
            let [input, output] = [&data.features, &features].map(Arc::downgrade);
            self.complete_projection.get_or_init(|| CompleteProjection { input, output });
            features
        } else {
            Arc::new(self.project_rows(data, rows, context)?)
        };
        Ok(data.with_schema_and_features(self.schema.clone(), features))
    }

    fn memory(&self) -> u64 {
        8 * (self.loadings.len() + self.centering.feature_count()) as u64
    }
}
