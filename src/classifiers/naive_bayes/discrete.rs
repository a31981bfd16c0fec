//! A distribution over the levels of a column for each class, as in scikit-learn's `CategoricalNB`. A numeric column
//! has the two levels of `BernoulliNB`: at most 0, and above 0.

use super::class_rows::{ClassRows, ColumnSelection};
use super::model::Likelihood;
use crate::data::dataset::{Dataset, Features};
use crate::learn::context::{FitContext, FitResult};
use crate::numeric::linalg::add_scaled;
use std::ops::Range;

/// The entries of one column in a table: one per level, followed by one for missing values.
#[derive(Clone, Copy)]
struct LevelEntries {
    start: usize,
    level_count: u32,
    is_numeric: bool,
}

impl LevelEntries {
    fn to_level_range(self) -> Range<usize> {
        self.start..self.start + self.level_count as usize
    }

    #[inline(always)]
    fn find_entry(self, value: f64) -> usize {
        let level = if self.is_numeric { u32::from(value > 0.0) } else { value as u32 };
        self.start + if value.is_nan() { self.level_count } else { level } as usize
    }
}

/// The probability of each level within each class.
pub(super) struct DiscreteLikelihood {
    columns: ColumnSelection,
    level_entries: Vec<LevelEntries>,
    class_count: usize,
    /// For each entry and class, its log probability minus that of the column's level 0, which sparse rows skip.
    log_ratios: Vec<f64>,
    /// For each class, the log likelihood of level 0 in all columns.
    zero_scores: Vec<f64>,
}

impl DiscreteLikelihood {
    /// Estimates the distributions of `columns`, with `alpha` added to the count of each level.
    ///
    /// A category without training rows is not a level of the distribution, and counts as a missing value.
    pub(super) fn fit(
        data: &Dataset,
        columns: ColumnSelection,
        classes: &[ClassRows],
        alpha: f64,
        context: &FitContext,
    ) -> FitResult<Self> {
        let mut entry_count = 0;
        let allocate_entries = |&column: &u32| {
            let levels = data.columns()[column as usize].levels.as_ref();
            let level_count = levels.map_or(2, |levels| levels.len().max(1));
            entry_count += level_count + 1;
            LevelEntries {
                start: entry_count - level_count - 1,
                level_count: level_count as u32,
                is_numeric: levels.is_none(),
            }
        };
        let level_entries = columns.columns().iter().map(allocate_entries).collect();
        let class_count = classes.len();
        let mut likelihood = Self {
            columns,
            level_entries,
            class_count,
            log_ratios: vec![0.0; entry_count * class_count],
            zero_scores: vec![0.0; class_count],
        };
        let mut is_seen = vec![false; entry_count];
        for (class_index, class) in classes.iter().enumerate() {
            let counts = likelihood.count_levels(data, class, entry_count, context)?;
            for ((output, is_seen), count) in
                likelihood.log_ratios.chunks_exact_mut(class_count).zip(&mut is_seen).zip(counts)
            {
                output[class_index] = count;
                *is_seen |= count > 0.0;
            }
        }
        likelihood.convert_counts(&is_seen, alpha);
        Ok(likelihood)
    }

    /// The weight of the rows of `class` at each entry.
    fn count_levels(
        &self,
        data: &Dataset,
        class: &ClassRows,
        entry_count: usize,
        context: &FitContext,
    ) -> FitResult<Vec<f64>> {
        let mut counts = vec![0.0; entry_count];
        match data.features() {
            Features::Dense(columns) => {
                for (&column, &entries) in self.columns.columns().iter().zip(&self.level_entries) {
                    context.check()?;
                    let column = columns[column as usize].as_slice();
                    for (&row, weight) in class.rows.iter().zip(&class.weights) {
                        counts[entries.find_entry(column[row as usize])] += weight;
                    }
                }
            }
            Features::Sparse(matrix) => {
                let mut stored_counts = vec![0; self.level_entries.len()];
                class.visit_sparse_cells(matrix, &self.columns, context, |position, value, weight| {
                    counts[self.level_entries[position].find_entry(value)] += weight;
                    stored_counts[position] += 1;
                })?;
                for (entries, stored_count) in self.level_entries.iter().zip(stored_counts) {
                    let counts = &mut counts[entries.start..=entries.to_level_range().end];
                    counts[0] += class.compute_remaining_weight(stored_count, counts.iter().sum());
                }
            }
        }
        Ok(counts)
    }

    /// Replaces the counts in `log_ratios` by their final values, and sets `zero_scores`.
    fn convert_counts(&mut self, is_seen: &[bool], alpha: f64) {
        let class_count = self.class_count;
        // In sparse data most counts are 0, so most probabilities of a class equal its previous one at that level.
        let mut logarithms = vec![[CachedLogarithm::default(); 2]; class_count];
        for entries in &self.level_entries {
            let levels = entries.to_level_range();
            let is_level = |entry: usize| entry < levels.end && (entries.is_numeric || is_seen[entry]);
            let smoothing_total = alpha * levels.clone().filter(|&entry| is_level(entry)).count() as f64;
            for (class, logarithms) in logarithms.iter_mut().enumerate() {
                let class_total: f64 = levels.clone().map(|entry| self.log_ratios[entry * class_count + class]).sum();
                let mut zero_score = 0.0;
                for entry in levels.start..=levels.end {
                    let cell = &mut self.log_ratios[entry * class_count + class];
                    let log_probability = if is_level(entry) {
                        logarithms[usize::from(entry > levels.start)]
                            .compute_log((*cell + alpha) / (class_total + smoothing_total))
                    } else {
                        0.0
                    };
                    if entry == levels.start {
                        zero_score = log_probability;
                    }
                    *cell = log_probability - zero_score;
                }
                self.zero_scores[class] += zero_score;
            }
        }
    }

    #[inline(always)]
    fn add_value(&self, position: usize, value: f64, scores: &mut [f64]) {
        let entry = self.level_entries[position].find_entry(value);
        add_scaled(scores, 1.0, &self.log_ratios[entry * self.class_count..][..self.class_count]);
    }
}

/// The natural logarithm, with a cache of its last result.
#[derive(Clone, Copy, Default)]
struct CachedLogarithm {
    argument: f64,
    result: f64,
}

impl CachedLogarithm {
    /// The logarithm of a positive `argument`.
    fn compute_log(&mut self, argument: f64) -> f64 {
        if argument != self.argument {
            *self = Self { argument, result: libm::log(argument) };
        }
        self.result
    }
}

impl Likelihood for DiscreteLikelihood {
    fn add_log_likelihoods(&self, data: &Dataset, rows: &[u32], scores: &mut [f64]) -> FitResult<()> {
        for scores in scores.chunks_exact_mut(self.class_count) {
            add_scaled(scores, 1.0, &self.zero_scores);
        }
        match data.features() {
            Features::Dense(columns) => {
                for (position, &column) in self.columns.columns().iter().enumerate() {
                    for (&row, scores) in rows.iter().zip(scores.chunks_exact_mut(self.class_count)) {
                        self.add_value(position, columns[column as usize][row as usize], scores);
                    }
                }
            }
            Features::Sparse(matrix) => {
                for (&row, scores) in rows.iter().zip(scores.chunks_exact_mut(self.class_count)) {
                    self.columns
                        .visit_sparse_row(matrix, row, |position, value| self.add_value(position, value, scores));
                }
            }
        }
        Ok(())
    }

    fn measure_memory(&self) -> usize {
        let table_bytes = size_of_val(&self.level_entries[..]) + size_of_val(&self.log_ratios[..]);
        self.columns.measure_memory() + table_bytes + size_of_val(&self.zero_scores[..])
    }
}
