//! Distinguishes duplicates of a row from rows that are equal by chance, as is common if columns have few values.
//!
//! A row's *collision rate* estimates how many other independent rows would equal it. It follows the chain rule,
//! with the back-off of prediction by partial matching (Cleary and Witten, 1984): the distinct rows that agree with
//! it on the longest run of leading cells are counted, which captures the dependence between those columns, and each
//! remaining cell contributes its marginal frequency. Repeats are duplicates up to the highest rate at which they are
//! still several times as many as the rates add up to. A row with a text of several words does not repeat by chance.

use super::equal_rows::{RepeatedRow, extend_hash, list_distinct_rows};
use super::id_detection::ClassConflicts;
use crate::data::dataset::{Dataset, Features};
use crate::io::inference::prose::is_phrase;
use foldhash::{HashMap, HashMapExt, HashSet};
use rayon::prelude::*;

/// The distinct rows on which marginal frequencies and the expected repeats are estimated.
const SAMPLE_SIZE: usize = 1024;
const ROWS_PER_TASK: usize = 128;
/// Repeats count as duplicates if they number at least `EXCESS_FACTOR * expected + MIN_EXCESS`.
const EXCESS_FACTOR: f64 = 5.0;
const MIN_EXCESS: f64 = 3.0;
/// An expected number of repeats below this needs no excess, and a rate far below it no further cells.
const NEGLIGIBLE_REPEATS: f64 = 1e-4;
const NEGLIGIBLE_RATE: f64 = 1e-14;
/// A single row that fills this fraction of the table, and is this many times as frequent as other repeated rows,
/// is a point mass of the distribution, such as a row of zeros.
const POINT_MASS_FRACTION: f64 = 0.05;
const POINT_MASS_FACTOR: usize = 10;

/// The `index`th stored cell of `row`, as its column and value. The text columns come first, as category codes.
#[inline(always)]
fn get_cell(data: &Dataset, row: u32, index: usize) -> Option<(u32, f64)> {
    if let Some(column) = data.text_columns().get(index) {
        return Some(((data.columns().len() + index) as u32, column.document_indices()[row as usize].into()));
    }
    let index = index - data.text_columns().len();
    match data.features() {
        Features::Dense(columns) => Some((index as u32, columns.get(index)?[row as usize])),
        Features::Sparse(sparse) => {
            let (columns, values) = sparse.get_row(row as usize);
            Some((*columns.get(index)?, values[index]))
        }
    }
}

fn iterate_cells(data: &Dataset, row: u32, start: usize) -> impl Iterator<Item = (u32, f64)> {
    (start..).map_while(move |index| get_cell(data, row, index))
}

/// The sampled values of one column.
struct Marginal {
    /// Ascending and distinct.
    values: Vec<f64>,
    /// The number of sampled rows that have each value.
    counts: Vec<usize>,
    /// The smallest difference between two values.
    resolution: f64,
}

impl Marginal {
    fn from_sample(mut sample: Vec<f64>) -> Self {
        sample.sort_unstable_by(f64::total_cmp);
        let runs = sample.chunk_by(|first, second| first.to_bits() == second.to_bits());
        let (values, counts): (Vec<f64>, _) = runs.map(|run| (run[0], run.len())).unzip();
        let gaps = values.array_windows().map(|[a, b]| b - a);
        Self { resolution: gaps.filter(|&gap| gap > 0.0).fold(f64::INFINITY, f64::min), values, counts }
    }

    /// The number of sampled rows that have `value`, minus `self_count` for the queried row itself.
    /// A value that none has counts as a fraction of a row:
    /// one over the steps of the resolution to its nearest neighbour.
    #[inline]
    fn count_matches(&self, value: f64, self_count: usize) -> f64 {
        let (start, end) = match self.values.binary_search_by(|other| other.total_cmp(&value)) {
            Ok(index) if self.counts[index] > self_count => return (self.counts[index] - self_count) as f64,
            Ok(index) => (index, index + 1),
            Err(index) => (index, index),
        };
        let neighbours = self.values[..start].last().into_iter().chain(self.values.get(end));
        let gap = neighbours.map(|other| (other - value).abs()).fold(f64::NAN, f64::min);
        (self.resolution / gap).min(1.0)
    }
}

fn sample_marginals(data: &Dataset, sample: &[u32]) -> HashMap<u32, Marginal> {
    if let Features::Dense(columns) = data.features() {
        let sample_column = |index: usize| {
            let (column, _) = get_cell(data, sample[0], index)?;
            let cells = sample.iter().filter_map(|&row| get_cell(data, row, index));
            Some((column, Marginal::from_sample(cells.map(|(_, value)| value).collect())))
        };
        return (0..data.text_columns().len() + columns.len()).into_par_iter().filter_map(sample_column).collect();
    }
    let mut samples = HashMap::<u32, Vec<f64>>::new();
    for (column, value) in sample.iter().flat_map(|&row| iterate_cells(data, row, 0)) {
        samples.entry(column).or_default().push(value);
    }
    samples.into_iter().map(|(column, values)| (column, Marginal::from_sample(values))).collect()
}

/// The longest run of leading cells that a row shares with other distinct rows.
struct SharedPrefix {
    length: usize,
    other_rows: usize,
}

/// The shared prefix of each of the `queried` rows, by refining a partition of the `distinct` ones cell by cell.
fn find_shared_prefixes(data: &Dataset, distinct: &[u32], queried: &HashSet<u32>) -> HashMap<u32, SharedPrefix> {
    struct ActiveRow {
        row: u32,
        prefix_hash: u64,
        /// Set while the row is queried and not yet alone with its prefix.
        other_rows: Option<usize>,
    }
    let activate =
        |&row: &u32| ActiveRow { row, prefix_hash: 0, other_rows: queried.contains(&row).then(|| distinct.len() - 1) };
    let mut active: Vec<ActiveRow> = distinct.iter().map(activate).collect();
    let mut prefixes = HashMap::with_capacity(queried.len());
    let mut length = 0;
    while !active.is_empty() {
        let mut counts = HashMap::new();
        for entry in &mut active {
            let (column, value) = get_cell(data, entry.row, length).unwrap_or((u32::MAX, entry.row.into()));
            entry.prefix_hash = extend_hash(extend_hash(entry.prefix_hash, column.into()), value.to_bits());
            if entry.other_rows.is_some() {
                counts.insert(entry.prefix_hash, 0);
            }
        }
        active.retain(|entry| counts.get_mut(&entry.prefix_hash).map(|count| *count += 1).is_some());
        active.retain_mut(|entry| {
            let Some(other_rows) = &mut entry.other_rows else { return true };
            let still_shared = counts[&entry.prefix_hash] - 1;
            if still_shared == 0 {
                prefixes.insert(entry.row, SharedPrefix { length, other_rows: *other_rows });
            }
            *other_rows = still_shared;
            still_shared > 0
        });
        length += 1;
    }
    prefixes
}

/// The collision rate of each of the `originals`, and of each row of the ascending `sample`.
fn estimate_rates(data: &Dataset, distinct: &[u32], sample: &[u32], originals: &[u32]) -> HashMap<u32, f64> {
    let queried = sample.iter().chain(originals).copied().collect();
    let (prefixes, marginals) =
        rayon::join(|| find_shared_prefixes(data, distinct, &queried), || sample_marginals(data, sample));
    let estimate_rate = |(row, prefix): (u32, SharedPrefix)| {
        let self_count = usize::from(sample.binary_search(&row).is_ok());
        let mut rate = prefix.other_rows.max(1) as f64;
        for (column, value) in iterate_cells(data, row, prefix.length) {
            let matches = marginals.get(&column).map_or(1.0, |marginal| marginal.count_matches(value, self_count));
            rate *= matches / (sample.len() - self_count).max(1) as f64;
            if rate < NEGLIGIBLE_RATE {
                break;
            }
        }
        (row, rate)
    };
    Vec::from_iter(prefixes).into_par_iter().with_min_len(ROWS_PER_TASK).map(estimate_rate).collect()
}

/// The repeated rows that chance does not explain, among the `originals`.
fn select_unexplained(data: &Dataset, distinct: &[u32], originals: &[u32]) -> HashSet<u32> {
    let sample: Vec<u32> = distinct.iter().copied().step_by(distinct.len().div_ceil(SAMPLE_SIZE)).collect();
    let rates = estimate_rates(data, distinct, &sample, originals);
    let sort_rates = |rows: &[u32]| {
        let mut sorted: Vec<f64> = rows.iter().map(|row| rates[row]).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        sorted
    };
    let mut sampled_rates = sort_rates(&sample).into_iter().peekable();
    let rows_per_sampled = distinct.len() as f64 / sample.len() as f64;
    let mut expected = 0.0;
    let mut threshold = f64::NEG_INFINITY;
    for (observed, rate) in (1..).zip(sort_rates(originals)) {
        while let Some(sampled) = sampled_rates.next_if(|&sampled| sampled <= rate) {
            expected += sampled * rows_per_sampled;
        }
        let expected = f64::max(expected, rate);
        if expected < NEGLIGIBLE_REPEATS || f64::from(observed) >= EXCESS_FACTOR * expected + MIN_EXCESS {
            threshold = rate;
        }
    }
    originals.iter().copied().filter(|row| rates[row] <= threshold).collect()
}

/// The rows that are repeated, without a point mass.
fn list_originals(repeats: &[RepeatedRow], row_count: usize) -> Vec<u32> {
    let mut counts = HashMap::<u32, usize>::new();
    for repeat in repeats {
        *counts.entry(repeat.original).or_default() += 1;
    }
    let is_point_mass = |count: usize| {
        let other_mean = (repeats.len() - count).div_ceil((counts.len() - 1).max(1)).max(2);
        count as f64 >= POINT_MASS_FRACTION * row_count as f64 && count >= POINT_MASS_FACTOR * other_mean
    };
    counts.iter().filter(|&(_, &count)| !is_point_mass(count)).map(|(&row, _)| row).collect()
}

/// The `repeats` that are duplicates.
pub(super) fn select_duplicates(
    data: &Dataset,
    mut repeats: Vec<RepeatedRow>,
    class_fractions: &[f64],
) -> Vec<RepeatedRow> {
    let originals = list_originals(&repeats, data.row_count());
    if originals.is_empty() {
        return Vec::new();
    }
    let has_phrase = |&row: &u32| data.text_columns().iter().any(|column| is_phrase(column.get_text(row as usize)));
    let (mut unexplained, others): (Vec<u32>, Vec<u32>) = originals.into_iter().partition(has_phrase);
    if !others.is_empty() {
        unexplained.extend(select_unexplained(data, &list_distinct_rows(data.row_count(), &repeats), &others));
    }
    let unexplained = HashSet::from_iter(unexplained);
    repeats.retain(|repeat| unexplained.contains(&repeat.original));
    // A duplicate has the class of its original. Equal rows that often differ in class are replicates of one condition.
    let mut conflicts = ClassConflicts::new(class_fractions);
    for repeat in repeats.iter().filter(|repeat| (repeat.row as usize) < data.training_row_count()) {
        conflicts.add_pair(data.labels[repeat.original as usize], data.labels[repeat.row as usize]);
    }
    if conflicts.observed as f64 > MIN_EXCESS.max(conflicts.expected / 4.0) {
        repeats.clear();
    }
    repeats
}
