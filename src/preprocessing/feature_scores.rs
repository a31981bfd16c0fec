//! Univariate scores of how much each column tells about the class.

use super::moments::{ClassMoments, ColumnMoments, estimate_moment_memory, map_moments};
use super::mutual_information::{NeighborEstimator, compute_table_information};
use super::training_columns::{estimate_column_memory, map_columns, sum_level_weights};
use crate::data::dataset::{Dataset, Features, Shape};
use crate::learn::context::{FitContext, FitError, FitResult};
use crate::learn::learner::Needs;
use crate::learn::view::View;
use crate::numeric::simd::vectorised;

/// The statistic that ranks columns. Higher is better, and a constant column scores 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum FeatureScore {
    /// The F statistic of a one-way analysis of variance. A missing number counts as the column's mean, and a
    /// categorical column scores as the best 0/1 indicator of its levels.
    #[default]
    Anova,
    /// The chi-squared statistic of a non-negative column's class totals, such as word counts. Missing numbers and
    /// categorical columns are treated as for [`FeatureScore::Anova`].
    Chi2,
    /// The mutual information with the class, in nats: a nearest-neighbor estimate for a numeric column, and that of
    /// the contingency table for a categorical one.
    MutualInformation,
}

pub(super) fn estimate_scoring_needs(score: FeatureScore, shape: &Shape) -> Needs {
    let is_by_column = score == FeatureScore::MutualInformation;
    let working_bytes = if is_by_column { estimate_column_memory(shape) } else { estimate_moment_memory(shape) };
    let min_memory = working_bytes + 24 * shape.column_count as u64;
    let seconds = if is_by_column { 1e-7 } else { 2e-9 } * shape.row_count as f64 * shape.cells_per_row;
    Needs { seconds, min_memory, useful_memory: min_memory }
}

/// If `score` needs non-negative values and one of `rows` has a negative one, the error message.
pub(super) fn find_negative_column(score: FeatureScore, data: &Dataset, rows: &[u32]) -> Option<String> {
    if score != FeatureScore::Chi2 {
        return None;
    }
    // A branchless scan of all rows is faster than reading the selected ones, and nearly always finds nothing.
    let has_negative =
        |values: &[f64]| vectorised!(_simd => values.iter().fold(false, |found, &value| found | (value < 0.0)));
    let column = match data.features() {
        Features::Dense(columns) => columns
            .iter()
            .position(|values| has_negative(values) && rows.iter().any(|&row| values[row as usize] < 0.0))?,
        Features::Sparse(matrix) if !has_negative(&matrix.values) => return None,
        Features::Sparse(matrix) => rows.iter().find_map(|&row| {
            let (columns, values) = matrix.get_row(row as usize);
            Some(columns[values.iter().position(|&value| value < 0.0)?] as usize)
        })?,
    };
    let name = &data.columns()[column].name;
    Some(format!("`score: chi2` needs non-negative values, and column `{name}` has a negative one; use `score: anova`"))
}

/// The score of each column of `train`.
pub(super) fn compute_feature_scores(score: FeatureScore, train: &View, context: &FitContext) -> FitResult<Vec<f64>> {
    let columns = train.data().columns();
    if let Some(message) = find_negative_column(score, train.data(), train.row_indices()) {
        return Err(FitError::Other(message));
    }
    let compute_statistic: Option<fn(ColumnMoments) -> f64> = match score {
        FeatureScore::Anova => Some(compute_f_statistic),
        FeatureScore::Chi2 => Some(compute_chi2_statistic),
        FeatureScore::MutualInformation => None,
    };
    let mut scores = match compute_statistic {
        Some(compute_statistic) => map_moments(train, true, context, compute_statistic)?,
        None => {
            let estimator = NeighborEstimator::new(train);
            let all_columns: Vec<usize> = (0..columns.len()).collect();
            map_columns(train, &all_columns, context, |column, values| match columns[column].levels {
                Some(_) => 0.0,
                None => estimator.estimate_information(&values),
            })?
        }
    };
    let categorical_columns: Vec<usize> =
        (0..columns.len()).filter(|&column| columns[column].levels.is_some()).collect();
    if !categorical_columns.is_empty() {
        let class_weights = train.sum_weights_by_class();
        let categorical_scores = map_columns(train, &categorical_columns, context, |column, values| {
            let level_count = columns[column].levels.as_ref().map_or(0, Vec::len);
            let get_class_and_weight = |index| (train.label_at(index), train.weight(index));
            let table = sum_level_weights(&values, level_count, &class_weights, get_class_and_weight);
            match compute_statistic {
                Some(compute_statistic) => score_best_indicator(&table, &class_weights, compute_statistic),
                None => compute_table_information(&table, &class_weights),
            }
        })?;
        for (column, score) in categorical_columns.into_iter().zip(categorical_scores) {
            scores[column] = score;
        }
    }
    // An undefined statistic is NaN, and rounding can make another slightly negative.
    Ok(scores.into_iter().map(|score| if score > 0.0 { score } else { 0.0 }).collect())
}

/// The highest statistic among the 0/1 indicators of the levels of a contingency `table`.
fn score_best_indicator(table: &[f64], class_weights: &[f64], compute_statistic: fn(ColumnMoments) -> f64) -> f64 {
    let mut classes = Vec::new();
    let score_level = |level_weights: &[f64]| {
        classes.clear();
        for (&sum, &weight) in level_weights.iter().zip(class_weights).filter(|(_, weight)| **weight > 0.0) {
            classes.push(ClassMoments { weight, known_weight: weight, shifted_sum: sum, shifted_squares: sum });
        }
        compute_statistic(ColumnMoments { anchor: 0.0, classes: &classes })
    };
    table.chunks_exact(class_weights.len()).map(score_level).fold(0.0, f64::max)
}

/// The sum of a class's deviations from the column's mean, which a missing value does not change.
fn sum_deviations(class: &ClassMoments, shifted_mean: f64) -> f64 {
    class.shifted_sum - class.known_weight * shifted_mean
}

fn compute_f_statistic(moments: ColumnMoments) -> f64 {
    let class_count = moments.classes.len() as f64;
    let mean = moments.compute_shifted_mean();
    let squares = moments.sum_over_classes(|class| class.shifted_squares);
    let total_squares = squares - mean * moments.sum_over_classes(|class| class.shifted_sum);
    if class_count < 2.0 || total_squares <= 1e-14 * squares {
        return 0.0;
    }
    let between_squares = moments.sum_over_classes(|class| {
        let deviation = sum_deviations(class, mean);
        deviation * deviation / class.weight
    });
    // Sample weights may sum to less than the number of classes.
    let within_degrees = (moments.sum_over_classes(|class| class.weight) - class_count).max(1.0);
    (between_squares / (class_count - 1.0)) / ((total_squares - between_squares).max(0.0) / within_degrees)
}

fn compute_chi2_statistic(moments: ColumnMoments) -> f64 {
    let shifted_mean = moments.compute_shifted_mean();
    moments.sum_over_classes(|class| {
        let deviation = sum_deviations(class, shifted_mean);
        deviation * deviation / (class.weight * (moments.anchor + shifted_mean))
    })
}
