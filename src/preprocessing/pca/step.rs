//! The step `pca`, and its hyperparameters.

use super::centering::{Centering, MAX_DENSE_FEATURES_PER_COLUMN};
use super::dense::{estimate_product_memory, find_dense_axes};
use super::projection::Projection;
use super::sparse::find_sparse_axes;
use crate::data::dataset::Shape;
use crate::error::Result;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::learner::Needs;
use crate::learn::scheduling::GroupKey;
use crate::learn::step::{FittedStep, Step};
use crate::learn::view::View;
use crate::numeric::lanczos::{EigenvectorCount, estimate_basis_memory};
use crate::numeric::range::{Count, Number};
use crate::preprocessing::scale::Scale;

/// The valid ranges of [`Components`].
pub(crate) const COMPONENT_COUNT_RANGE: Count = Count::from(1);
pub(crate) const VARIANCE_FRACTION_RANGE: Number = Number::ProperFraction;

/// The number of components that estimates of time and memory assume for a fraction of the variance.
const ASSUMED_COMPONENT_COUNT: usize = 300;

/// How many principal components are kept.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Components {
    /// This many, at least 1, or all that have a variance if those are fewer.
    Count(usize),
    /// The fewest that explain more than this fraction of the variance, in (0, 1).
    VarianceFraction(f64),
}

/// The hyperparameters of [`Pca`].
#[derive(Clone, Copy, Debug)]
pub struct PcaParams {
    /// How many components are kept. Default: 95% of the variance.
    pub components: Components,
    /// How numeric columns are scaled first. Default: [`Scale::None`], as in scikit-learn.
    pub scale: Scale,
}

impl Default for PcaParams {
    fn default() -> Self {
        Self { components: Components::VarianceFraction(0.95), scale: Scale::None }
    }
}

/// Replaces the columns by their leading principal components, named `pc1`, `pc2`, ... Missing numbers are imputed
/// by the mean, and categories are one-hot encoded.
#[derive(Clone, Debug)]
pub struct Pca {
    params: PcaParams,
}

impl Pca {
    /// Validates `params`.
    pub fn new(params: PcaParams) -> Result<Self> {
        match params.components {
            Components::Count(count) => COMPONENT_COUNT_RANGE.validate("components", count)?,
            Components::VarianceFraction(fraction) => VARIANCE_FRACTION_RANGE.validate("components", fraction)?,
        }
        Ok(Self { params })
    }

    fn estimate_component_count(&self, shape: &Shape) -> usize {
        let count = match self.params.components {
            Components::Count(count) => count,
            Components::VarianceFraction(_) => ASSUMED_COMPONENT_COUNT,
        };
        count.min(shape.row_count).min(shape.encoded_column_count).max(1)
    }
}

impl Step for Pca {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<FittedStep> {
        let PcaParams { components, scale } = self.params;
        let count = match components {
            Components::Count(count) => EigenvectorCount::Fixed(count),
            Components::VarianceFraction(fraction) => EigenvectorCount::TraceFraction(fraction),
        };
        let centering = Centering::new(train, scale, context)?;
        let axes = match centering.get_dense_columns(train.data()) {
            Some(columns) => find_dense_axes(train, columns, &centering, scale, count, context)?,
            None => find_sparse_axes(train, &centering, count, context)?,
        };
        Ok(FittedStep::from_transform(Projection::new(centering, axes, train.data().schema())))
    }

    fn uses_labels(&self) -> bool {
        false
    }

    fn estimate_output_shape(&self, shape: &Shape) -> Shape {
        let count = self.estimate_component_count(shape);
        Shape {
            column_count: count,
            encoded_column_count: count,
            cells_per_row: count as f64,
            is_sparse: false,
            ..*shape
        }
    }

    fn needs(&self, shape: &Shape) -> Needs {
        let feature_count = shape.encoded_column_count;
        let dimension = shape.row_count.min(feature_count);
        let basis_size = dimension.min(4 * self.estimate_component_count(shape) + 60);
        let is_dense = !shape.is_sparse && feature_count <= MAX_DENSE_FEATURES_PER_COLUMN * shape.column_count;
        let cell_count = shape.row_count as f64 * if is_dense { feature_count as f64 } else { shape.cells_per_row };
        let (min_memory, seconds_per_cell) = match is_dense {
            true => (estimate_product_memory(dimension), 5e-9 + 3e-11 * dimension as f64),
            false => (12 * cell_count as u64, 1e-8 + 2e-9 * basis_size as f64),
        };
        let basis_bytes = estimate_basis_memory(basis_size, dimension);
        Needs {
            seconds: cell_count * seconds_per_cell + 5e-10 * (basis_size * basis_size * dimension) as f64,
            min_memory,
            useful_memory: min_memory + basis_bytes + self.estimate_transform_memory(shape),
        }
    }

    fn estimate_transform_memory(&self, shape: &Shape) -> u64 {
        (shape.encoded_column_count * (8 * self.estimate_component_count(shape) + 96)) as u64
    }

    fn cache_group_key(&self) -> Option<GroupKey> {
        Some(GroupKey::new(&("pca", self.params.scale)))
    }
}
