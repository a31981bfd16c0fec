//! Detects target leakage: columns that reveal the target. Only the user can know whether they are legitimate, so
//! this only warns.
//!
//! The test is the training error of a one-column rule (1R; Holte, 1993) on a class-balanced sample.

use crate::data::dataset::{Dataset, Features};
use crate::io::warnings::{format_column_list, group_by_topic};
use crate::numeric::extent::compute_extent;
use crate::random::Stream;
use crate::text::quote_name;
use foldhash::{HashMap, HashMapExt};
use rayon::prelude::*;

/// Fewer rows than this show patterns by chance.
const MIN_ROWS: usize = 16;
/// The rows, divided equally between the classes, on which columns are tested.
const SAMPLE_SIZE: usize = 512;
const NUMERIC_BINS: usize = 64;
/// A leak makes at most one error for this many errors of the majority classifier.
const ERROR_RATIO: usize = 50;
/// A bin predicts its most frequent class. With fewer rows to a bin on average, that fits any column.
const MIN_ROWS_PER_BIN: usize = 3;
/// Pairs are formed from this many columns, those that predict best alone, of at most this many values each.
const MAX_PAIRED_COLUMNS: usize = 32;
const MAX_PAIRED_VALUES: usize = 16;
/// With more classes than this, it is normal that a feature is specific to one class.
const MAX_CLASSES: usize = 10;
const COLUMNS_PER_TASK: usize = 16;
/// The number of rows on which most columns already show that the classes overlap.
const PROBED_ROWS: usize = 32;

/// Warnings about columns that reveal the target or one class of it, alone or as a pair.
pub(crate) fn detect_target_leaks(data: &Dataset) -> Vec<String> {
    let sample = BalancedSample::new(data);
    if 2 * sample.majority_error_count < MIN_ROWS {
        return Vec::new();
    }
    let columns = sample.list_candidate_columns().into_par_iter().with_min_len(COLUMNS_PER_TASK);
    let mut leaks = Vec::new();
    let mut low_cardinality_columns = Vec::new();
    for finding in columns.filter_map(|column| sample.examine_column(column)).collect::<Vec<_>>() {
        match finding {
            Finding::Leak { column, class } => leaks.push((class, data.columns()[column].name.as_str())),
            Finding::LowCardinality(column) => low_cardinality_columns.push(column),
        }
    }
    let help = "exclude with `drop` whatever is not known when the prediction is due";
    let mut warnings = group_by_topic(leaks, |class, columns| {
        let revealed =
            class.map_or("the target".to_owned(), |class| format!("class {}", quote_name(&data.classes[class])));
        format!("possible leak in {columns}: alone it reveals {revealed}; {help}")
    });
    if let Some(pair) = sample.find_revealing_pair(low_cardinality_columns) {
        let columns = format_column_list(&pair.map(|column| &data.columns()[column].name));
        warnings.push(format!("possible leak in {columns}: together they reveal the target; {help}"));
    }
    warnings
}

enum Finding {
    /// The column reveals the target, or this class of it.
    Leak {
        column: usize,
        class: Option<usize>,
    },
    LowCardinality(BinnedColumn),
}

/// A column with a bin for each value, numbered from 0, on the sampled rows.
struct BinnedColumn {
    column: usize,
    bins: Vec<u8>,
    /// The number of rows that have the most frequent class of their bin.
    correct_count: usize,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct BinnedRow {
    bin: usize,
    class: usize,
}

/// A systematic sample with equally many rows of each class, so that a rare class counts as much as a common one.
struct BalancedSample<'a> {
    data: &'a Dataset,
    /// In random order, so that the test of a column that is no leak exits early.
    rows: Vec<usize>,
    labels: Vec<usize>,
    class_counts: Vec<usize>,
    /// The number of errors that the majority classifier makes on `rows`.
    majority_error_count: usize,
}

impl<'a> BalancedSample<'a> {
    fn new(data: &'a Dataset) -> Self {
        let totals = data.count_rows_per_class();
        let per_class = (SAMPLE_SIZE / totals.len().max(1)).max(MIN_ROWS);
        let mut visited = vec![0; totals.len()];
        let mut class_counts = vec![0; totals.len()];
        let is_sampled = |&row: &usize| {
            let class = data.labels[row] as usize;
            visited[class] += 1;
            let is_due = visited[class] * per_class >= (class_counts[class] + 1) * totals[class];
            class_counts[class] += usize::from(is_due);
            is_due
        };
        let mut rows: Vec<usize> = (0..data.row_count()).filter(is_sampled).collect();
        Stream::new(0).to_rng().shuffle(&mut rows);
        let labels = rows.iter().map(|&row| data.labels[row] as usize).collect();
        let majority_error_count = rows.len() - class_counts.iter().max().unwrap_or(&0);
        Self { data, rows, labels, class_counts, majority_error_count }
    }

    /// Every dense column, or the sparse ones with enough stored values to reveal a class.
    fn list_candidate_columns(&self) -> Vec<usize> {
        let column_count = self.data.columns().len();
        let Features::Sparse(sparse) = self.data.features() else { return (0..column_count).collect() };
        let mut stored_counts = vec![0; column_count];
        for &column in self.rows.iter().flat_map(|&row| sparse.get_row(row).0) {
            stored_counts[column as usize] += 1;
        }
        let smallest_class = self.class_counts.iter().copied().min().unwrap_or(0).max(MIN_ROWS / 2);
        (0..column_count)
            .filter(|&column| stored_counts[column] >= smallest_class - smallest_class / ERROR_RATIO)
            .collect()
    }

    fn examine_column(&self, column: usize) -> Option<Finding> {
        let values: Vec<f64> = self.rows.iter().map(|&row| self.data.value(row, column)).collect();
        let level_count = self.data.columns()[column].levels.as_ref().map(Vec::len);
        let level_bins =
            |level_count| values.iter().map(move |&value| if value.is_nan() { level_count } else { value as usize });
        let reveals_target = match level_count {
            Some(level_count) => self.reveals_target(level_bins(level_count)),
            None => {
                let probed_values = &values[..PROBED_ROWS.min(values.len())];
                (self.are_class_ranges_disjoint(probed_values) && self.are_class_ranges_disjoint(&values))
                    || self.reveals_target(bin_by_equal_width(&values))
            }
        };
        if reveals_target {
            return Some(Finding::Leak { column, class: None });
        }
        // A threshold on a measurement often isolates an easy class, so numbers count only as missing, zero or other.
        let class = match level_count {
            Some(level_count) => self.find_revealed_class(level_bins(level_count)),
            None => self.find_revealed_class(
                values.iter().map(|&value| usize::from(value.is_nan()) + usize::from(value != 0.0)),
            ),
        };
        if class.is_some() {
            return Some(Finding::Leak { column, class });
        }
        let bins = bin_distinct_values(&values)?;
        let mut counts = vec![0; MAX_PAIRED_VALUES * self.class_counts.len()];
        for (&bin, class) in bins.iter().zip(&self.labels) {
            counts[usize::from(bin) * self.class_counts.len() + class] += 1;
        }
        let correct_count =
            counts.chunks(self.class_counts.len()).filter_map(|bin_counts| bin_counts.iter().max()).sum();
        Some(Finding::LowCardinality(BinnedColumn { column, bins, correct_count }))
    }

    /// Whether the classes' ranges of `values` are disjoint.
    fn are_class_ranges_disjoint(&self, values: &[f64]) -> bool {
        let mut ranges = vec![f64::INFINITY..f64::NEG_INFINITY; self.class_counts.len()];
        for (&value, &class) in values.iter().zip(&self.labels) {
            ranges[class] = ranges[class].start.min(value)..ranges[class].end.max(value);
        }
        ranges.sort_by(|a, b| a.start.total_cmp(&b.start));
        ranges.array_windows().all(|[lower, upper]| lower.end < upper.start)
            && !values.iter().any(|value| value.is_nan())
    }

    /// Whether predicting each bin's most frequent class makes almost no errors, with several rows to a bin.
    fn reveals_target(&self, bins: impl Iterator<Item = usize>) -> bool {
        let mut counts = HashMap::<_, usize>::with_capacity(PROBED_ROWS);
        let mut largest_counts = HashMap::<_, usize>::with_capacity(PROBED_ROWS);
        let mut error_count = 0;
        for (bin, class) in bins.zip(&self.labels) {
            let count = counts.entry((bin, class)).or_default();
            let largest = largest_counts.entry(bin).or_default();
            *count += 1;
            error_count += usize::from(*count <= *largest);
            *largest = (*count).max(*largest);
            if error_count * ERROR_RATIO > self.majority_error_count {
                return false;
            }
        }
        MIN_ROWS_PER_BIN * largest_counts.len() <= self.rows.len()
    }

    /// One of three or more classes whose rows, and hardly any others, fill some of the `bins`.
    fn find_revealed_class(&self, bins: impl Iterator<Item = usize>) -> Option<usize> {
        if !(3..=MAX_CLASSES).contains(&self.class_counts.len()) {
            return None;
        }
        let mut rows: Vec<BinnedRow> = bins.zip(&self.labels).map(|(bin, &class)| BinnedRow { bin, class }).collect();
        rows.sort_unstable();
        let mut error_counts = self.class_counts.clone();
        let mut bin_count = 0;
        for bin in rows.chunk_by(|a, b| a.bin == b.bin) {
            bin_count += 1;
            for class_rows in bin.chunk_by(|a, b| a.class == b.class) {
                error_counts[class_rows[0].class] -= (2 * class_rows.len()).saturating_sub(bin.len());
            }
        }
        let is_revealed = |&class: &usize| {
            self.class_counts[class] >= MIN_ROWS && error_counts[class] <= self.class_counts[class] / ERROR_RATIO
        };
        (0..error_counts.len()).find(is_revealed).filter(|_| MIN_ROWS_PER_BIN * bin_count <= self.rows.len())
    }

    fn find_revealing_pair(&self, mut columns: Vec<BinnedColumn>) -> Option<[usize; 2]> {
        columns.sort_by_key(|binned| std::cmp::Reverse(binned.correct_count));
        columns.truncate(MAX_PAIRED_COLUMNS);
        columns.sort_by_key(|binned| binned.column);
        let mut pairs = columns
            .iter()
            .enumerate()
            .flat_map(|(index, first)| columns[index + 1..].iter().map(move |second| [first, second]));
        let pair = pairs.find(|[first, second]| {
            let bins = first.bins.iter().zip(&second.bins);
            self.reveals_target(bins.map(|(&a, &b)| usize::from(a) * MAX_PAIRED_VALUES + usize::from(b)))
        });
        pair.map(|pair| pair.map(|binned| binned.column))
    }
}

/// Bins of equal width, and one for missing values.
fn bin_by_equal_width(values: &[f64]) -> impl Iterator<Item = usize> {
    let (min, max) = compute_extent(values.iter().copied()).into_inner();
    let scale = NUMERIC_BINS as f64 / (max - min);
    values.iter().map(move |value| if value.is_nan() { NUMERIC_BINS + 1 } else { ((value - min) * scale) as usize })
}

/// A bin for each value, unless there are more than [`MAX_PAIRED_VALUES`].
fn bin_distinct_values(values: &[f64]) -> Option<Vec<u8>> {
    let mut distinct_values = Vec::new();
    let find_bin = |value: &f64| {
        let bin = distinct_values.iter().position(|&bits| bits == value.to_bits()).unwrap_or_else(|| {
            distinct_values.push(value.to_bits());
            distinct_values.len() - 1
        });
        (bin < MAX_PAIRED_VALUES).then_some(bin as u8)
    };
    values.iter().map(find_bin).collect()
}
