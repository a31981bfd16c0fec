//! Naive Bayes as a [`Learner`], and its choice of a distribution for each column.

use super::class_rows::{ClassRows, ColumnSelection};
use super::discrete::DiscreteLikelihood;
use super::gaussian::GaussianLikelihood;
use super::model::{Likelihood, NaiveBayesModel};
use super::multinomial::{MultinomialLikelihood, find_negative_value, validate_count_dataset, validate_counts};
use super::params::{ALPHA_RANGE, Distribution, NaiveBayesParams};
use crate::data::dataset::{Dataset, Features, Shape};
use crate::error::Result;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::learner::{Abilities, Learner, Model, Needs};
use crate::learn::view::View;
use crate::preprocessing::id_column_filter::IdColumns;
use std::ops::Range;

/// Sparse non-negative data is taken for counts if at most this fraction of its numeric cells is non-zero. A table of
/// measurements that was saved in a sparse format has more.
const MAX_COUNT_DENSITY: f64 = 0.2;

/// Naive Bayes, like scikit-learn's `GaussianNB`, `CategoricalNB`, `MultinomialNB` and `BernoulliNB`:
/// `type: naive_bayes` in a spec. Numeric and categorical columns can be mixed.
#[derive(Clone, Debug)]
pub struct NaiveBayes {
    params: NaiveBayesParams,
}

impl NaiveBayes {
    /// Creates the learner.
    ///
    /// # Errors
    ///
    /// Fails if a field of `params` is outside its documented range.
    pub fn new(params: NaiveBayesParams) -> Result<Self> {
        ALPHA_RANGE.validate("alpha", params.alpha)?;
        Ok(Self { params })
    }

    /// The likelihoods of the numeric columns. Those of the terms of a text are separate by default.
    fn fit_numeric_columns(
        &self,
        train: &View,
        classes: &[ClassRows],
        context: &FitContext,
    ) -> FitResult<Vec<Box<dyn Likelihood>>> {
        let data = train.data();
        let column_count = data.columns().len();
        let ranges = match (self.params.distribution, data.schema().term_count()) {
            (Distribution::Auto, Some(term_count)) => {
                vec![(0..term_count, Distribution::Multinomial), (term_count..column_count, Distribution::Gaussian)]
            }
            (distribution, _) => vec![(0..column_count, distribution)],
        };
        let fit_range = |(range, distribution): (Range<usize>, _)| {
            let is_selected = |column| range.contains(&column) && data.columns()[column].levels.is_none();
            let columns = ColumnSelection::new(column_count, is_selected);
            self.fit_distribution(train, columns, distribution, classes, context).transpose()
        };
        ranges.into_iter().filter_map(fit_range).collect()
    }

    /// The likelihood of the numeric `columns`, unless they are discrete or there are none.
    fn fit_distribution(
        &self,
        train: &View,
        columns: ColumnSelection,
        distribution: Distribution,
        classes: &[ClassRows],
        context: &FitContext,
    ) -> FitResult<Option<Box<dyn Likelihood>>> {
        let data = train.data();
        if columns.columns().is_empty() {
            return Ok(None);
        }
        let is_explicit = self.params.distribution == Distribution::Multinomial;
        let is_multinomial = match distribution {
            Distribution::Bernoulli => return Ok(None),
            Distribution::Gaussian => false,
            Distribution::Multinomial if is_explicit => validate_counts(data, train.row_indices()).map(|()| true)?,
            Distribution::Multinomial => true,
            // All members of an ensemble make the same choice.
            Distribution::Auto => has_sparse_counts(data, &train.preprocessing_sample().rows, &columns),
        };
        Ok(Some(if is_multinomial {
            Box::new(MultinomialLikelihood::fit(data, columns, classes, self.clamp_alpha(), is_explicit, context)?)
        } else {
            Box::new(GaussianLikelihood::fit(data, &columns, classes, context)?)
        }))
    }

    /// `alpha` within the range in which no smoothed probability overflows or underflows.
    fn clamp_alpha(&self) -> f64 {
        self.params.alpha.clamp(1e-100, 1e100)
    }
}

/// Whether `data` is sparse, and its `rows` are non-negative and mostly zero in the numeric `columns`.
fn has_sparse_counts(data: &Dataset, rows: &[u32], columns: &ColumnSelection) -> bool {
    let Features::Sparse(matrix) = data.features() else { return false };
    let mut stored_count = 0;
    for &row in rows {
        if columns.columns().len() == data.columns().len() {
            stored_count += matrix.get_row(row as usize).0.len();
        } else {
            columns.visit_sparse_row(matrix, row, |_, _| stored_count += 1);
        }
    }
    let cell_count = rows.len() as f64 * columns.columns().len() as f64;
    stored_count as f64 <= MAX_COUNT_DENSITY * cell_count && find_negative_value(data, rows).is_none()
}

impl Learner for NaiveBayes {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        let data = train.data();
        let classes = ClassRows::group_by_class(train);
        let mut likelihoods = self.fit_numeric_columns(train, &classes, context)?;
        let id_columns = IdColumns::get_or_detect(train, context)?;
        let discrete_columns =
            ColumnSelection::new(data.columns().len(), |column| match data.columns()[column].levels {
                Some(_) => !id_columns.contains(column),
                None => self.params.distribution == Distribution::Bernoulli,
            });
        if !discrete_columns.columns().is_empty() {
            likelihoods.push(Box::new(DiscreteLikelihood::fit(
                data,
                discrete_columns,
                &classes,
                self.clamp_alpha(),
                context,
            )?));
        }
        Ok(Box::new(NaiveBayesModel {
            seen_classes: classes.iter().map(|rows| rows.class).collect(),
            log_priors: classes.iter().map(|rows| libm::log(rows.total_weight)).collect(),
            likelihoods,
        }))
    }

    fn abilities(&self) -> Abilities {
        Abilities { weights: true, ..Abilities::default() }
    }

    fn needs(&self, shape: &Shape) -> Needs {
        let parameter_count = (shape.encoded_column_count * shape.class_count) as f64;
        let cell_count = shape.row_count as f64 * (shape.cells_per_row + 4.0);
        let seconds = 2e-9 * cell_count * (1.0 + shape.class_count as f64 / 20.0) + 1e-8 * parameter_count;
        // The moments or counts are as large as the model that is derived from them.
        let min_memory = 2 * self.model_memory(shape) + (28 * shape.row_count + 80 * shape.encoded_column_count) as u64;
        Needs { seconds, min_memory, useful_memory: min_memory }
    }

    fn model_memory(&self, shape: &Shape) -> u64 {
        let values_per_class = shape.encoded_column_count + 2 * shape.column_count + 4;
        (8 * values_per_class * shape.class_count + 32 * shape.column_count + size_of::<NaiveBayesModel>()) as u64
    }

    fn validate_dataset(&self, data: &Dataset) -> Result<()> {
        if self.params.distribution != Distribution::Multinomial {
            return Ok(());
        }
        validate_count_dataset(data)
    }
}
