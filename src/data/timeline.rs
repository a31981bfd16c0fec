//! The order of the rows in time, which forward-chaining splits follow.

use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::Duration;

/// Dates are rounded to microseconds, so that equal instants are equal in every time zone and a gap is exact.
const MICROSECONDS_PER_DAY: f64 = 86_400e6;

/// What a forward-chaining split leaves out between its training rows and its test rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Gap {
    /// This many distinct instants before the first test instant.
    Instants(usize),
    /// Every instant that is at most this long before the first test instant. The times must be dates.
    Duration(Duration),
}

/// The instant of each row. An instant is the rank of a distinct time, from 0.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Timeline {
    /// Each row's instant.
    pub instants: Vec<u32>,
    /// The time of each instant, ascending: in microseconds if `has_dates`.
    times: Arc<[f64]>,
    /// Whether the times are dates or times of day, as opposed to numbers without a unit.
    pub has_dates: bool,
    /// The gap of every split, outer and inner.
    pub gap: Gap,
}

impl Timeline {
    /// The timeline of rows with these finite `row_times`, without a gap.
    pub(crate) fn from_numbers(row_times: &[f64]) -> Self {
        let mut times = row_times.to_vec();
        times.sort_unstable_by(f64::total_cmp);
        times.dedup();
        let instants = row_times.iter().map(|&time| times.partition_point(|&other| other < time) as u32).collect();
        Self { instants, times: times.into(), has_dates: false, gap: Gap::Instants(0) }
    }

    /// The same for dates, given as fractional days since the Unix epoch.
    pub(crate) fn from_epoch_days(row_days: &[f64]) -> Self {
        let row_times: Vec<f64> = row_days.iter().map(|days| (days * MICROSECONDS_PER_DAY).round()).collect();
        Self { has_dates: true, ..Self::from_numbers(&row_times) }
    }

    /// The timeline on which each of `row_count` rows is later than the one before it.
    pub(crate) fn from_row_order(row_count: usize) -> Self {
        Self::from_numbers(&(0..row_count).map(|row| row as f64).collect::<Vec<_>>())
    }

    /// The number of distinct times.
    pub(crate) fn instant_count(&self) -> usize {
        self.times.len()
    }

    /// The instant of `row`.
    #[inline]
    pub(crate) fn get_instant(&self, row: u32) -> u32 {
        self.instants[row as usize]
    }

    /// The first instant of the gap before `test_instant`. Only earlier instants may be trained on.
    pub(crate) fn find_gap_start(&self, test_instant: u32) -> u32 {
        match self.gap {
            Gap::Instants(count) => (test_instant as usize).saturating_sub(count) as u32,
            Gap::Duration(duration) => {
                let start_time = self.times[test_instant as usize] - duration.as_micros() as f64;
                self.times.partition_point(|&time| time < start_time) as u32
            }
        }
    }
}
