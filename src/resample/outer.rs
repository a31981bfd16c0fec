//! The outer splits of one data set, generated on demand.

use super::bootstrap::draw_bootstrap_counts;
use super::effective_rows::EffectiveRowCounts;
use super::holdout::select_fraction;
use super::inner::create_inner_folds;
use super::k_fold::assign_folds;
use super::method::{ResamplingDesign, ResamplingMethod, TimeOrder};
use super::predefined::PredefinedSplits;
use super::resampling::Resampling;
use super::splits::{Overlap, Split, SplitId};
use super::time_series::{create_outer_split, describe_forward_splits, find_time_order, validate_splits};
use super::units::{Units, count_units, get_unit_noun};
use crate::data::dataset::Dataset;
use crate::data::sample::Sample;
use crate::error::{Error, Result};
use crate::random::Stream;
use crate::text::format_count;
use std::collections::BTreeMap;
use std::num::Wrapping;
use std::sync::{Arc, Mutex, PoisonError};

const MAX_SPLIT_COUNT: usize = 1_000_000;

/// Every split of a data set, in order of repeat and fold. All learners get the same splits.
pub(crate) struct Splits {
    data: Arc<Dataset>,
    method: ResamplingMethod,
    stream: Stream,
    /// The number of generated repeats; 0 if the splits are predefined.
    repeat_count: usize,
    fold_count: usize,
    predefined: BTreeMap<SplitId, Split>,
    /// The assignment of the most recent repeat, because its folds are requested consecutively.
    cached_assignment: Mutex<Option<RepeatAssignment>>,
}

/// Each row's fold, holdout side or bootstrap count in one repeat.
struct RepeatAssignment {
    repeat: u32,
    values: Arc<Vec<u32>>,
}

impl Splits {
    /// The splits that `resampling` generates from `seed`. Errors call the data set `name`. The timeline of `data` must
    /// come from [`align_timeline`](super::resampling::align_timeline).
    pub(crate) fn generate(data: Arc<Dataset>, name: &str, resampling: Resampling, seed: u64) -> Result<Self> {
        let unit_count = count_units(&data);
        let method = match resampling.method() {
            // Inferred groups reduce the fold count, because the user chose it without knowing of them.
            ResamplingMethod::Cv { folds, repeats, stratify }
                if data.inferred_groups.is_some() && folds <= data.row_count() =>
            {
                ResamplingMethod::Cv { folds: folds.min(unit_count), repeats, stratify }
            }
            other => other,
        };
        let (repeat_count, fold_count) = method.count_repeats_and_folds(unit_count);
        let unit = get_unit_noun(&data);
        if matches!(method, ResamplingMethod::TimeSeries { .. }) {
            validate_splits(&data, name, fold_count)?;
        }
        if unit_count < 2 {
            let error =
                Error::new(format!("`{name}` cannot be split: a split needs 2 {unit}s, and it has {unit_count}"));
            return Err(match data.inferred_groups {
                Some(_) => {
                    error.with_help("copies of rows join the groups; `duplicates: independent` keeps them apart")
                }
                None => error,
            });
        }
        if fold_count > unit_count {
            return Err(Error::new(format!("`{name}` has {unit_count} {unit}s, too few for {fold_count} folds"))
                .with_help(format!(
                    "set `resampling: {{method: cv, folds: {unit_count}}}` or fewer, or use `method: loo`"
                )));
        }
        let split_count = repeat_count * fold_count;
        if split_count > MAX_SPLIT_COUNT {
            return Err(Error::new(format!(
                "`{name}` would have {split_count} splits, past the limit of {MAX_SPLIT_COUNT}"
            )));
        }
        Ok(Self { stream: Stream::new(seed), repeat_count, fold_count, ..Self::new(data, method, BTreeMap::new()) })
    }

    /// The single split that tests the rows from `test_start` on. Errors call the data set `name`.
    pub(crate) fn from_test_file(data: Arc<Dataset>, name: &str, test_start: usize) -> Result<Self> {
        let split = Split {
            train: Sample::from_rows((0..test_start as u32).collect()),
            test: (test_start as u32..data.row_count() as u32).collect(),
        };
        split.validate_disjoint(&data, format_args!("the `test:` split of `{name}`"))?;
        Ok(Self::new(data, ResamplingMethod::TestFile, [(SplitId::default(), split)].into()))
    }

    /// Validates `splits` against `data`.
    pub(crate) fn from_predefined(data: Arc<Dataset>, splits: PredefinedSplits) -> Result<Self> {
        let predefined = splits.resolve_rows(&data)?;
        Ok(Self::new(data, ResamplingMethod::Given, predefined))
    }

    fn new(data: Arc<Dataset>, method: ResamplingMethod, predefined: BTreeMap<SplitId, Split>) -> Self {
        Self {
            data,
            method,
            stream: Stream::new(0),
            repeat_count: 0,
            fold_count: 0,
            predefined,
            cached_assignment: Mutex::default(),
        }
    }

    /// The ids of all splits, in order.
    pub(crate) fn list_ids(&self) -> Vec<SplitId> {
        let generated = (0..self.repeat_count as u32)
            .flat_map(|repeat| (0..self.fold_count as u32).map(move |fold| SplitId { repeat, fold }));
        generated.chain(self.predefined.keys().copied()).collect()
    }

    /// The split with an `id` from [`Splits::list_ids`].
    pub(crate) fn get_split(&self, id: SplitId) -> Split {
        if let Some(split) = self.predefined.get(&id) {
            return split.clone();
        }
        if matches!(self.method, ResamplingMethod::TimeSeries { .. }) {
            return create_outer_split(&self.data, self.fold_count, id.fold as usize);
        }
        let assignment = self.get_assignment(id.repeat);
        let training_counts = (0..).zip(assignment.iter().map(|&value| match self.method {
            ResamplingMethod::Bootstrap { .. } => value,
            ResamplingMethod::Holdout { .. } => 1 - value,
            _ => u32::from(value != id.fold),
        }));
        Split {
            train: Sample::from_counts(training_counts.clone()),
            test: training_counts.filter(|&(_, count)| count == 0).map(|(row, _)| row).collect(),
        }
    }

    /// Each row's fold, holdout side or bootstrap count in `repeat`.
    fn get_assignment(&self, repeat: u32) -> Arc<Vec<u32>> {
        let lock_cache = || self.cached_assignment.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(cached) = lock_cache().as_ref().filter(|cached| cached.repeat == repeat) {
            return cached.values.clone();
        }
        let data = &*self.data;
        let stream = self.stream.step("split", repeat.into());
        let rows: Vec<u32> = (0..data.row_count() as u32).collect();
        let values = Arc::new(match self.method {
            ResamplingMethod::Cv { folds, stratify, .. } => assign_folds(data, &rows, folds, stratify, stream),
            ResamplingMethod::Holdout { test_fraction, stratify, .. } => {
                select_fraction(data, &rows, test_fraction, stratify, stream)
            }
            ResamplingMethod::Bootstrap { .. } => draw_bootstrap_counts(data, &rows, stream),
            _ => Units::new(data, &rows).indices,
        });
        *lock_cache() = Some(RepeatAssignment { repeat, values: values.clone() });
        values
    }

    /// Whether the test sets of each repeat partition the rows.
    fn is_cross_validation(&self) -> bool {
        matches!(self.method, ResamplingMethod::Cv { .. } | ResamplingMethod::Loo)
    }

    /// A digest of each split, in the order of [`Splits::list_ids`], that does not depend on how the split was made.
    ///
    /// It is a sum of one hash per row, so all folds of a repeat take one pass over the rows, under leave-one-out too.
    pub(crate) fn compute_digests(&self) -> Vec<[u8; 16]> {
        /// The count that is hashed for a test row.
        const TEST: u32 = 0;
        let streams = [0, 1].map(Stream::new);
        let hash_pair = |purpose: &str, high: u32, low: u32| {
            let halves = streams.map(|stream| stream.step(purpose, u64::from(high) << 32 | u64::from(low)).to_seed());
            Wrapping(u128::from(halves[0]) << 64 | u128::from(halves[1]))
        };
        let hash_row = |row: u32, count: u32| hash_pair("row", row, count);
        let ids = self.list_ids();
        let sums: Vec<Wrapping<u128>> = if self.is_cross_validation() {
            let all_training_sum = (0..self.data.row_count() as u32).map(|row| hash_row(row, 1)).sum();
            let mut sums: Vec<Wrapping<u128>> = vec![all_training_sum; ids.len()];
            for (repeat, fold_sums) in (0..).zip(sums.chunks_mut(self.fold_count)) {
                for (row, &fold) in (0..).zip(self.get_assignment(repeat).iter()) {
                    fold_sums[fold as usize] += hash_row(row, TEST) - hash_row(row, 1);
                }
            }
            sums
        } else {
            let sum_hashes = |Split { train, test }| {
                let test_rows = test.into_iter().map(|row| (row, TEST));
                train.iter().chain(test_rows).map(|(row, count)| hash_row(row, count)).sum()
            };
            ids.iter().map(|&id| self.get_split(id)).map(sum_hashes).collect()
        };
        let digests = sums.into_iter().zip(ids).map(|(sum, id)| sum + hash_pair("split", id.repeat, id.fold));
        digests.map(|Wrapping(digest)| digest.to_le_bytes()).collect()
    }

    /// The properties of these splits that statistical tests depend on.
    pub(crate) fn compute_design(&self) -> ResamplingDesign {
        let split_count = self.repeat_count * self.fold_count + self.predefined.len();
        // Only the ratio of these sizes matters for cross-validation.
        let mut test_size = 0;
        let mut training_size = 0;
        if self.is_cross_validation() {
            test_size = 1;
            training_size = self.fold_count - 1;
        } else {
            for id in self.list_ids() {
                let split = self.get_split(id);
                test_size += split.test.len();
                training_size += split.train.total_count();
            }
        }
        let has_copies = self.predefined.values().any(|split| split.train.total_count() > split.train.rows.len());
        // Splits that each test one row are leave-one-out, whichever method produced them.
        let is_leave_one_out = !self.data.has_group_column()
            && match self.method {
                ResamplingMethod::Cv { folds, .. } => folds == count_units(&self.data),
                ResamplingMethod::Given => {
                    !has_copies && split_count >= self.data.row_count() && test_size == split_count
                }
                _ => false,
            };
        ResamplingDesign {
            method: if is_leave_one_out { ResamplingMethod::Loo } else { self.method },
            splits: split_count,
            test_over_train: test_size as f64 / training_size as f64,
            with_replacement: has_copies || matches!(self.method, ResamplingMethod::Bootstrap { .. }),
            grouped: self.data.has_group_column(),
            time_order: self.find_time_order(),
        }
    }

    fn find_time_order(&self) -> Option<TimeOrder> {
        Some(find_time_order(self.data.timeline.as_ref()?, self.predefined.values()))
    }

    /// Whether the splits are predefined, and so ignore inferred groups.
    pub(crate) fn are_predefined(&self) -> bool {
        !self.predefined.is_empty()
    }

    /// The effective number of independent rows among those that any split tests.
    pub(crate) fn count_effective_rows(&self) -> EffectiveRowCounts {
        let mut is_tested = vec![self.is_cross_validation(); self.data.row_count()];
        let mut untested_count = is_tested.iter().filter(|&&is_tested| !is_tested).count();
        for id in self.list_ids() {
            if untested_count == 0 {
                break;
            }
            for row in self.get_split(id).test {
                untested_count -= usize::from(!std::mem::replace(&mut is_tested[row as usize], true));
            }
        }
        EffectiveRowCounts::new(&self.data, &is_tested)
    }

    /// Warnings about groups and times that leak across predefined splits, and about classes that some folds lack.
    pub(crate) fn list_warnings(&self) -> Vec<String> {
        let mut warnings: Vec<String> =
            self.describe_overlaps().into_iter().chain(self.describe_rare_classes()).collect();
        if matches!(self.method, ResamplingMethod::TimeSeries { .. }) {
            warnings.extend(describe_forward_splits(&self.data, self.fold_count));
            warnings.extend(self.describe_missing_inner_folds());
        } else if self.find_time_order() == Some(TimeOrder::Unordered) {
            warnings.push(
                "the fixed splits are used as they are, but they do not run forward in time: a test row is no later \
                 than a training row, or than a test row of the previous split"
                    .to_owned(),
            );
        }
        warnings
    }

    /// A warning if the gap leaves the earliest training sets without any inner fold.
    fn describe_missing_inner_folds(&self) -> Option<String> {
        const TYPICAL_INNER_FOLD_COUNT: usize = 5;
        let lacks_inner_folds = |&id: &SplitId| {
            create_inner_folds(&self.data, &self.get_split(id).train, TYPICAL_INNER_FOLD_COUNT, self.stream).is_empty()
        };
        let count = self.list_ids().into_iter().take_while(lacks_inner_folds).count();
        (count > 0).then(|| {
            format!(
                "the training rows are too few for an inner split in {count} of {} folds, where tuning, calibration \
                 and target encoding fail, and trees are neither pruned nor stopped early by validation; lower `gap` \
                 or `folds`",
                self.fold_count
            )
        })
    }

    fn describe_overlaps(&self) -> Option<String> {
        let data = &*self.data;
        let inferred = data.inferred_groups.as_ref()?;
        let mut overlaps = self.predefined.values().flat_map(|split| split.find_overlaps(data, data.groups.as_deref()));
        let Overlap { training_row, test_row } = overlaps.next()?;
        let overlap_count = 1 + overlaps.count();
        let test_count: usize = self.predefined.values().map(|split| split.test.len()).sum();
        let related_row = if inferred.is_column_detected() { "a row of their subject" } else { "a duplicate" };
        Some(format!(
            "the fixed splits are used as they are, but {overlap_count} of {test_count} test rows have {related_row} \
             among the training rows (such as test row {test_row} and training row {training_row}), so the scores do \
             not describe new cases"
        ))
    }

    fn describe_rare_classes(&self) -> Option<String> {
        const MAX_LISTED_CLASSES: usize = 10;
        let ResamplingMethod::Cv { folds, .. } = self.method else { return None };
        let data = &*self.data;
        let mut units_of_class = vec![foldhash::HashSet::default(); data.classes.len()];
        for (row, &label) in data.labels.iter().enumerate() {
            let units = &mut units_of_class[label as usize];
            if units.len() < folds {
                units.insert(data.groups.as_ref().map_or(row as u32, |groups| groups[row]));
            }
        }
        let rare_classes = data.classes.iter().zip(&units_of_class).filter(|(_, units)| units.len() < folds);
        let mut clauses: Vec<String> = rare_classes
            .map(|(class, units)| {
                format!("class `{class}` has only {}", format_count(units.len(), get_unit_noun(data)))
            })
            .collect();
        if clauses.is_empty() {
            return None;
        }
        if clauses.len() > MAX_LISTED_CLASSES {
            let unlisted_count = clauses.drain(MAX_LISTED_CLASSES..).count();
            clauses.push(format!("{unlisted_count} more classes are as rare"));
        }
        Some(format!(
            "{}, fewer than the {folds} folds, so some test folds lack a class; a score that needs it is left empty there",
            clauses.join(", ")
        ))
    }
}
