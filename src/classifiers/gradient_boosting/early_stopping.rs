//! Selects the number of rounds by inner cross-validation.

use crate::data::sample::Sample;
use crate::learn::view::View;
use crate::random::Stream;
use crate::resample::inner::create_inner_folds;

/// The number of inner folds of a small sample, each with a booster, and the most boosters of any sample.
const MAX_BOOSTER_COUNT: usize = 5;

/// Above this many rows, a tenth validates well, and only as many boosters run as have [`TOTAL_BOOSTER_ROWS`].
const MAX_SMALL_SAMPLE_ROWS: usize = 10_000;

const LARGE_SAMPLE_FOLD_COUNT: usize = 10;

/// With a timeline, only this many of the latest folds select the number of rounds.
const MAX_FORWARD_FOLD_COUNT: usize = 3;

/// Averaging gains little once the boosters together have this many rows.
const TOTAL_BOOSTER_ROWS: usize = 60_000;

/// The fraction by which the validation loss must decrease to count as progress.
const MIN_RELATIVE_DECREASE: f64 = 0.005;

/// The same as an absolute decrease, which ends a fit whose loss tends to 0.
const MIN_ABSOLUTE_DECREASE: f64 = 1e-5;

/// Boosting stops after this many rounds without progress, or an eighth of the rounds before them if that is more.
const MIN_STALLED_ROUNDS: usize = 25;

/// The number of boosters on a sample of `row_count` distinct rows.
pub(super) fn count_boosters(row_count: usize) -> usize {
    TOTAL_BOOSTER_ROWS.div_ceil(row_count.max(1)).min(MAX_BOOSTER_COUNT)
}

/// The rows that one booster is not fitted on, as indices among the copies of the training view.
#[derive(Clone, Default)]
pub(super) struct HeldOutRows {
    /// The rows that validate it. A row is repeated for each synthetic row that it stands for.
    pub validation_rows: Vec<u32>,
    /// Those rows, the synthetic rows that depend on them, and with a timeline the gap and all later rows.
    pub excluded_rows: Vec<u32>,
}

impl HeldOutRows {
    /// The rows of `sample` that are not in `fold_train`, of which those of `test` validate.
    pub(super) fn new(sample: &Sample, fold_train: &Sample, test: &Sample) -> Self {
        let copies = sample.copies();
        let find_copies = |row: u32| {
            let first = copies.partition_point(|&other| other < row);
            (first as u32..).take(copies[first..].iter().take_while(|&&other| other == row).count())
        };
        Self {
            validation_rows: test
                .iter()
                .flat_map(|(row, count)| find_copies(row).cycle().take(count as usize))
                .collect(),
            excluded_rows: sample.exclude_rows(fold_train).rows.into_iter().flat_map(find_copies).collect(),
        }
    }
}

/// The `(train, test)` samples of each booster. Groups, duplicates and copies are never divided, so there is no booster if all
/// rows belong together.
pub(super) fn draw_folds(train: &View, stream: Stream) -> Vec<(Sample, Sample)> {
    let sample = train.sample();
    // Short periods keep the training rows of the latest forward folds close in number to those of the final fit.
    let is_forward = train.data().timeline.is_some();
    let fold_count = if is_forward || sample.rows.len() > MAX_SMALL_SAMPLE_ROWS {
        LARGE_SAMPLE_FOLD_COUNT
    } else {
        MAX_BOOSTER_COUNT
    };
    let mut folds = create_inner_folds(train.data(), sample, fold_count, stream);
    let max_count = if is_forward { MAX_FORWARD_FOLD_COUNT } else { MAX_BOOSTER_COUNT };
    folds.truncate(count_boosters(sample.rows.len()).min(max_count));
    folds
}

/// Follows the validation loss round by round. Its result after any round does not depend on later ones.
pub(super) struct StoppingRule {
    round_count: usize,
    best_loss: f64,
    best_round_count: usize,
    /// The loss and the number of rounds at the last progress.
    progress_loss: f64,
    progress_round_count: usize,
}

impl StoppingRule {
    pub(super) fn new() -> Self {
        Self {
            round_count: 0,
            best_loss: f64::INFINITY,
            best_round_count: 0,
            progress_loss: f64::INFINITY,
            progress_round_count: 0,
        }
    }

    /// Records the next round. One without a `validation_loss` is the best so far.
    pub(super) fn add_round(&mut self, validation_loss: Option<f64>) {
        self.round_count += 1;
        let loss = validation_loss.unwrap_or(f64::NEG_INFINITY);
        if loss <= self.best_loss {
            self.best_loss = loss;
            self.best_round_count = self.round_count;
        }
        if loss <= self.progress_loss * (1.0 - MIN_RELATIVE_DECREASE) - MIN_ABSOLUTE_DECREASE {
            self.progress_loss = loss;
            self.progress_round_count = self.round_count;
        }
    }

    /// Whether boosting ends here, if it is limited to `max_rounds`.
    pub(super) fn is_finished(&self, max_rounds: usize) -> bool {
        let stalled_count = self.round_count - self.progress_round_count;
        self.round_count >= max_rounds || stalled_count >= MIN_STALLED_ROUNDS.max(self.progress_round_count / 8)
    }

    pub(super) fn round_count(&self) -> usize {
        self.round_count
    }

    /// The number of rounds with the lowest validation loss.
    pub(super) fn best_round_count(&self) -> usize {
        self.best_round_count
    }
}
