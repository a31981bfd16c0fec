//! The step `target_encode`: replaces each category by the smoothed class frequencies of its training rows
//! (Micci-Barreca, 2001).

use super::id_column_filter::IdColumns;
use crate::data::dataset::{Dataset, Shape};
use crate::data::derived::ColumnSource;
use crate::data::sample::Sample;
use crate::data::schema::{Column, Schema};
use crate::error::Result;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::step::{FittedStep, Step, Transform};
use crate::learn::view::View;
use crate::numeric::range::Number;
use std::ops::Range;
use std::sync::Arc;

/// The valid range of [`Smoothing::Fixed`].
pub(crate) const SMOOTHING_RANGE: Number = Number::NonNegative;

/// The number of inner folds of cross-fitting, as in scikit-learn.
const FOLD_COUNT: usize = 5;

/// How far a category's class frequency is shrunk towards the overall one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Smoothing {
    /// An empirical Bayes estimate, as scikit-learn's `smooth="auto"`.
    #[default]
    Auto,
    /// The overall frequency counts as this many rows; at least 0.
    Fixed(f64),
}

/// The hyperparameters of [`TargetEncode`].
#[derive(Clone, Copy, Debug, Default)]
pub struct TargetEncodeParams {
    /// The shrinkage of rare categories. Default: [`Smoothing::Auto`].
    pub smoothing: Smoothing,
}

/// Replaces each categorical column by the frequency of the positive class in that category, or by one column for each
/// class if there are more than two. A missing value is a category, and an unseen one gets the overall frequency.
///
/// It is cross-fitted: a training row is encoded from inner folds that contain neither it, nor its copies, nor its group.
#[derive(Clone, Debug)]
pub struct TargetEncode {
    params: TargetEncodeParams,
}

impl TargetEncode {
    /// Validates `params`.
    pub fn new(params: TargetEncodeParams) -> Result<Self> {
        if let Smoothing::Fixed(smoothing) = params.smoothing {
            SMOOTHING_RANGE.validate("smoothing", smoothing)?;
        }
        Ok(Self { params })
    }
}

/// The rows from which encodings are computed.
struct LabeledRows {
    rows: Vec<u32>,
    classes: Vec<u32>,
    weights: Vec<f64>,
    /// The fraction of the weight in each class.
    priors: Vec<f64>,
}

impl LabeledRows {
    fn new(view: &View) -> Self {
        let indices = 0..view.row_indices().len();
        let class_weights = view.sum_weights_by_class();
        let total_weight = class_weights.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        Self {
            rows: view.row_indices().to_vec(),
            classes: indices.clone().map(|index| view.label_at(index) as u32).collect(),
            weights: indices.map(|index| view.weight(index)).collect(),
            priors: class_weights.iter().map(|weight| weight / total_weight).collect(),
        }
    }
}

/// The levels of one categorical column. The last stands for missing values.
struct Levels {
    /// The level of each row of the data set that was read.
    codes: Vec<u32>,
    count: usize,
}

impl Levels {
    fn read(data: &Dataset, column: usize, rows: &[u32]) -> Self {
        let missing_code = data.columns()[column].levels.as_ref().map_or(0, Vec::len) as u32;
        let mut codes = vec![missing_code; data.row_count()];
        for &row in rows {
            let value = data.value(row as usize, column);
            codes[row as usize] = if value.is_nan() { missing_code } else { value as u32 };
        }
        Self { codes, count: missing_code as usize + 1 }
    }

    /// For each of `encoded_classes`, the encoding of each level.
    fn compute_encodings(
        &self,
        source: &LabeledRows,
        encoded_classes: Range<usize>,
        smoothing: Smoothing,
    ) -> Vec<Vec<f64>> {
        let class_count = source.priors.len();
        let mut table = vec![0.0; self.count * class_count];
        for ((&row, &class), weight) in source.rows.iter().zip(&source.classes).zip(&source.weights) {
            table[self.codes[row as usize] as usize * class_count + class as usize] += weight;
        }
        let level_weights: Vec<f64> = table.chunks_exact(class_count).map(|weights| weights.iter().sum()).collect();
        let encode_class = |class: usize| -> Vec<f64> {
            let levels = table.chunks_exact(class_count).zip(&level_weights);
            levels
                .map(|(weights, &total)| shrink_frequency(weights[class], total, source.priors[class], smoothing))
                .collect()
        };
        encoded_classes.map(encode_class).collect()
    }

    /// Writes the `encodings` of `rows` to `output`, which has one column for each class.
    fn encode_rows(&self, encodings: &[Vec<f64>], rows: &[u32], output: &mut [Vec<f64>]) {
        for (encoding, column) in encodings.iter().zip(output) {
            for &row in rows {
                column[row as usize] = encoding[self.codes[row as usize] as usize];
            }
        }
    }
}

/// The frequency `class_weight / level_weight`, shrunk towards `prior`.
fn shrink_frequency(class_weight: f64, level_weight: f64, prior: f64, smoothing: Smoothing) -> f64 {
    let prior_variance = prior * (1.0 - prior);
    if level_weight == 0.0 || prior_variance == 0.0 {
        return prior;
    }
    let frequency = class_weight / level_weight;
    let prior_weight = match smoothing {
        Smoothing::Auto => frequency * (1.0 - frequency) / prior_variance,
        Smoothing::Fixed(weight) => weight,
    };
    (class_weight + prior_weight * prior) / (level_weight + prior_weight)
}

/// The inner folds of cross-fitting.
struct CrossFitting {
    /// The rows that each fold's encodings are computed from, and the rows that get them.
    folds: Vec<(LabeledRows, Sample)>,
}

impl CrossFitting {
    fn new(train: &View, context: &FitContext) -> FitResult<Self> {
        let splits =
            train.require_inner_folds(FOLD_COUNT, context.stream().step("cross-fitting", 0), "`target_encode`")?;
        let create_fold = |(source, test)| (LabeledRows::new(&train.select_subsample(source)), test);
        Ok(Self { folds: splits.into_iter().map(create_fold).collect() })
    }

    /// One column for each of `classes`. A row that is in no test fold gets the overall frequency from `priors`.
    fn encode_column(
        &self,
        data: &Dataset,
        levels: &Levels,
        classes: Range<usize>,
        priors: &[f64],
        smoothing: Smoothing,
    ) -> Vec<Vec<f64>> {
        let mut output: Vec<Vec<f64>> = classes.clone().map(|class| vec![priors[class]; data.row_count()]).collect();
        for (source, test) in &self.folds {
            levels.encode_rows(&levels.compute_encodings(source, classes.clone(), smoothing), &test.rows, &mut output);
        }
        // A synthetic row has the categories of its origin.
        for column in &mut output {
            for (row, parents) in (data.real_row_count()..).zip(&data.synthetic_parents) {
                column[row] = column[parents.origin as usize];
            }
        }
        output
    }
}

impl Step for TargetEncode {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<FittedStep> {
        let data = train.data();
        let smoothing = self.params.smoothing;
        let id_columns = IdColumns::get_or_detect(train, context)?;
        let is_encoded = |&column: &usize| data.columns()[column].levels.is_some() && !id_columns.contains(column);
        let columns: Vec<usize> = (0..data.columns().len()).filter(is_encoded).collect();
        let classes = data.positive.map_or(0..data.classes.len(), |positive| positive..positive + 1);
        context.require_memory(8 * (columns.len() * classes.len() * data.row_count()) as u64)?;
        let all_rows = LabeledRows::new(train);
        let cross_fitting = CrossFitting::new(train, context)?;
        let results = context.map(&columns, |&column| {
            let levels = Levels::read(data, column, train.row_indices());
            let training_values =
                cross_fitting.encode_column(data, &levels, classes.clone(), &all_rows.priors, smoothing);
            Ok((
                EncodedColumn { column, encodings: levels.compute_encodings(&all_rows, classes.clone(), smoothing) },
                training_values,
            ))
        })?;
        let (encoded_columns, training_values): (Vec<_>, Vec<_>) = results.into_iter().unzip();
        let encoding = TargetEncoding::new(data, encoded_columns, &data.classes[classes]);
        let training_data = encoding.replace_columns(data, training_values, train.row_indices());
        Ok(FittedStep::from_transform(encoding).with_training_data(training_data))
    }

    fn estimate_output_shape(&self, shape: &Shape) -> Shape {
        // A categorical column typically adds at least one feature when it is one-hot encoded.
        let categorical_count = shape.column_count.min(shape.encoded_column_count.saturating_sub(shape.column_count));
        let added_count = if shape.class_count > 2 { categorical_count * (shape.class_count - 1) } else { 0 };
        let column_count = shape.column_count + added_count;
        let filled_count = if shape.is_sparse { categorical_count } else { 0 };
        let cells_per_row = (shape.cells_per_row + (added_count + filled_count) as f64).min(column_count as f64);
        Shape { column_count, encoded_column_count: column_count, cells_per_row, ..*shape }
    }

    fn estimate_transform_memory(&self, shape: &Shape) -> u64 {
        (8 * shape.encoded_column_count * shape.class_count + 96 * shape.column_count) as u64
    }
}

struct EncodedColumn {
    column: usize,
    /// For each output column, the encoding of each level.
    encodings: Vec<Vec<f64>>,
}

struct TargetEncoding {
    /// Ascending.
    encoded_columns: Vec<EncodedColumn>,
    /// The input column of each output column.
    source_columns: Vec<usize>,
    schema: Arc<Schema>,
}

impl TargetEncoding {
    fn new(data: &Dataset, encoded_columns: Vec<EncodedColumn>, class_names: &[String]) -> Self {
        let mut encoded_indices = encoded_columns.iter().map(|encoded| encoded.column).peekable();
        let mut output_columns = Vec::new();
        let mut source_columns = Vec::new();
        for (index, column) in data.columns().iter().enumerate() {
            if encoded_indices.next_if_eq(&index).is_some() {
                let create_column = |class| Column { name: format!("{} (rate of {class})", column.name), levels: None };
                output_columns.extend(class_names.iter().map(create_column));
            } else {
                output_columns.push(column.clone());
            }
            source_columns.resize(output_columns.len(), index);
        }
        Self { encoded_columns, source_columns, schema: Arc::new(data.schema().with_derived_columns(output_columns)) }
    }

    /// `data` with each encoded column replaced by its `values`.
    fn replace_columns(&self, data: &Dataset, values: Vec<Vec<Vec<f64>>>, rows: &[u32]) -> Dataset {
        let mut replacements = self.encoded_columns.iter().zip(values).peekable();
        let mut sources = Vec::with_capacity(self.source_columns.len());
        for index in 0..data.columns().len() {
            match replacements.next_if(|(encoded, _)| encoded.column == index) {
                Some((_, columns)) => {
                    sources.extend(columns.into_iter().map(|values| ColumnSource::New(values.into())))
                }
                None => sources.push(ColumnSource::Original(index)),
            }
        }
        data.assemble_columns(self.schema.clone(), sources, rows)
    }
}

impl Transform for TargetEncoding {
    fn transform(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Dataset> {
        let output_count: usize = self.encoded_columns.iter().map(|encoded| encoded.encodings.len()).sum();
        context.require_memory(8 * (output_count * data.row_count()) as u64)?;
        let encode_column = |EncodedColumn { column, encodings }: &EncodedColumn| {
            let mut output: Vec<Vec<f64>> = encodings.iter().map(|_| vec![0.0; data.row_count()]).collect();
            Levels::read(data, *column, rows).encode_rows(encodings, rows, &mut output);
            output
        };
        Ok(self.replace_columns(data, self.encoded_columns.iter().map(encode_column).collect(), rows))
    }

    fn memory(&self) -> u64 {
        let encodings = self.encoded_columns.iter().flat_map(|encoded| &encoded.encodings);
        (encodings.map(|encoding| size_of_val(&encoding[..])).sum::<usize>() + 96 * self.source_columns.len()) as u64
    }

    fn list_source_columns(&self) -> Option<Vec<usize>> {
        Some(self.source_columns.clone())
    }
}
