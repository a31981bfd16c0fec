//! Distinguishes row ids and subject ids from features, by a column's name and values.

use crate::io::inference::column_names::IdName;
use crate::numeric::extent::compute_extent;
use foldhash::{HashMap, HashMapExt};

/// In fewer rows, a column with the name of an id, or without one, is unique by chance.
const MIN_NAMED_ROWS: usize = 10;
const MIN_UNNAMED_ROWS: usize = 16;
/// Unique integers are a row id where independent draws would have given this many repeats.
const MIN_EXPECTED_REPEATS: f64 = 12.0;
/// A subject id has at least this many values, and repeats in at least one row of this many.
const MIN_SUBJECTS: usize = 5;
const MAX_ROWS_PER_REPEAT: usize = 100;
/// Without the name of an id, a column needs this many values, and on average at most this many rows for each.
const MIN_UNNAMED_SUBJECTS: usize = 20;
const MAX_ROWS_PER_UNNAMED_SUBJECT: usize = 20;
/// Agreement of classes counts only where independent classes would disagree this often.
const MIN_EXPECTED_CONFLICTS: f64 = 8.0;
/// The values that decide whether a numeric column is examined further.
const PROBED_ROWS: usize = 256;

/// How often pairs of rows differ in class, against how often independent rows would.
pub(super) struct ClassConflicts<'a> {
    class_fractions: &'a [f64],
    pub observed: usize,
    pub expected: f64,
}

impl<'a> ClassConflicts<'a> {
    pub(super) fn new(class_fractions: &'a [f64]) -> Self {
        Self { class_fractions, observed: 0, expected: 0.0 }
    }

    pub(super) fn add_pair(&mut self, first_class: u32, second_class: u32) {
        self.observed += usize::from(first_class != second_class);
        self.expected += 1.0 - self.class_fractions[first_class as usize];
    }

    /// Observed over expected conflicts, where enough are expected.
    fn compute_ratio(&self) -> Option<f64> {
        (self.expected >= MIN_EXPECTED_CONFLICTS).then(|| self.observed as f64 / self.expected)
    }
}

/// One column, on the training rows that have a value in it.
pub(super) struct IdCandidate<'a> {
    pub name: Option<IdName>,
    /// The categories that `values` index; `None` for integers.
    pub levels: Option<&'a [String]>,
    pub values: Vec<f64>,
    pub labels: Vec<u32>,
}

/// A distinct value of a column, with the label of the first row that has it.
struct DistinctValue {
    value: f64,
    label: u32,
}

/// A quick test that every id passes, and most features fail.
pub(super) fn may_be_id(
    values: impl ExactSizeIterator<Item = f64> + Clone,
    level_count: Option<usize>,
    is_named: bool,
) -> bool {
    let row_count = values.len();
    if let Some(level_count) = level_count {
        return is_named || level_count * MAX_ROWS_PER_UNNAMED_SUBJECT >= row_count;
    }
    let probed = values.clone().take(PROBED_ROWS).filter(|value| !value.is_nan());
    if probed.clone().next().is_none() || probed.clone().any(|value| value.fract() != 0.0) {
        return false;
    }
    let mut probed: Vec<f64> = probed.collect();
    probed.sort_unstable_by(f64::total_cmp);
    let is_unique = probed.array_windows().all(|[a, b]| a != b);
    let could_fill_range = || {
        let extent = compute_extent(values);
        let span = extent.end() - extent.start() + 1.0;
        (row_count as f64 / MAX_ROWS_PER_UNNAMED_SUBJECT as f64..=2.0 * row_count as f64).contains(&span)
    };
    is_named || is_unique || could_fill_range()
}

impl IdCandidate<'_> {
    /// The distinct values in ascending order, and the class conflicts between rows with equal values.
    fn collect_values<'a>(&self, class_fractions: &'a [f64]) -> (Vec<DistinctValue>, ClassConflicts<'a>) {
        let mut classes = HashMap::new();
        let mut conflicts = ClassConflicts::new(class_fractions);
        let mut distinct = Vec::new();
        for (&value, &label) in self.values.iter().zip(&self.labels) {
            match classes.insert(value.to_bits(), label) {
                Some(previous) => conflicts.add_pair(previous, label),
                None => distinct.push(DistinctValue { value, label }),
            }
        }
        distinct.sort_unstable_by(|a, b| a.value.total_cmp(&b.value));
        (distinct, conflicts)
    }

    /// The kinds of id that the column qualifies as. Categories that are mostly unique are left to
    /// [`Dataset::is_identifier`](crate::data::dataset::Dataset::is_identifier).
    pub(super) fn detect_kind(&self, class_fractions: &[f64]) -> IdKind {
        if self.levels.is_none() && self.values.iter().any(|value| value.fract() != 0.0) {
            return IdKind::default();
        }
        let (distinct, conflicts) = self.collect_values(class_fractions);
        IdKind {
            is_subject_id: self.is_subject_id(&distinct, &conflicts),
            is_row_id: self.levels.is_none() && self.is_row_id(&distinct),
        }
    }

    fn is_subject_id(&self, distinct: &[DistinctValue], conflicts: &ClassConflicts) -> bool {
        let row_count = self.values.len();
        if distinct.len() < MIN_SUBJECTS || (row_count - distinct.len()) * MAX_ROWS_PER_REPEAT < row_count {
            return false;
        }
        let are_codes =
            self.levels.is_none_or(|levels| levels.iter().all(|level| level.contains(|c: char| c.is_numeric())));
        let conflict_ratio = conflicts.compute_ratio().unwrap_or(1.0);
        match self.name {
            Some(IdName::SubjectId) => true,
            Some(IdName::Subject) if are_codes => true,
            // A `store_id` or a `ward_no` with a moderate effect on the class is a category.
            Some(_) => distinct.len() >= 2 * MIN_SUBJECTS && conflict_ratio <= 0.5,
            None => {
                distinct.len() >= MIN_UNNAMED_SUBJECTS
                    && row_count <= MAX_ROWS_PER_UNNAMED_SUBJECT * distinct.len()
                    && conflict_ratio <= 0.1
                    && (self.levels.is_some() || is_arbitrary_numbering(distinct, conflicts.class_fractions))
            }
        }
    }

    fn is_row_id(&self, distinct: &[DistinctValue]) -> bool {
        let row_count = self.values.len();
        if self.name.is_some() && row_count >= MIN_NAMED_ROWS && 2 * distinct.len() > row_count {
            return true;
        }
        if row_count < MIN_UNNAMED_ROWS {
            return false;
        }
        // A counter may restart, as the index of concatenated tables does.
        let step = self.values[1] - self.values[0];
        let equal_steps = self.values.array_windows().filter(|[a, b]| b - a == step).count();
        if step != 0.0 && 10 * equal_steps >= 9 * (row_count - 1) && 3 * distinct.len() >= row_count {
            return true;
        }
        if distinct.len() < row_count {
            return false;
        }
        // The birthday problem: n independent draws at a mean spacing g give about n / 2g repeats.
        let quartile_range = distinct[3 * row_count / 4].value - distinct[row_count / 4].value;
        let spacing = quartile_range / (3 * row_count / 4 - row_count / 4) as f64;
        spacing <= 1.25 || row_count as f64 / (2.0 * spacing) >= MIN_EXPECTED_REPEATS
    }
}

/// Whether the integers nearly fill their range while neighbours differ in class at least half as often as
/// independent rows do. The neighbouring values of a quantity that decides the class mostly agree.
fn is_arbitrary_numbering(distinct: &[DistinctValue], class_fractions: &[f64]) -> bool {
    let mut neighbours = ClassConflicts::new(class_fractions);
    for [first, second] in distinct.array_windows() {
        neighbours.add_pair(first.label, second.label);
    }
    let span = distinct[distinct.len() - 1].value - distinct[0].value + 1.0;
    distinct.len() as f64 >= 0.9 * span && neighbours.compute_ratio().is_some_and(|ratio| ratio >= 0.5)
}

/// The kinds of id that a column qualifies as. A subject id with few repeats is also a row id.
#[derive(Clone, Copy, Default)]
pub(super) struct IdKind {
    pub is_subject_id: bool,
    pub is_row_id: bool,
}
