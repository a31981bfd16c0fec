//! Ranks the learners of a score matrix, for `foldwise rank`.

use crate::error::{Error, Result};
use crate::io::score_matrix::{LAYOUT_HELP, MAX_LEARNERS, ScoreMatrix};
use crate::stats::rank_tests::RankTests;

/// The Bayesian signed-rank test takes up to 100,000 samples for each pair of learners.
const MAX_ROPE_LEARNERS: usize = 100;

/// The ranks and tests of those learners of a score matrix that have a score on every data set.
pub(crate) struct MatrixRanking {
    /// The names of the ranked learners. The learner indices in `tests` refer to this list.
    pub learners: Vec<String>,
    /// Whether the matrix marks each ranked learner as having unconverged fits.
    pub is_unconverged: Vec<bool>,
    /// The names of the learners that are excluded because a score is missing.
    pub excluded_learners: Vec<String>,
    /// Whether a higher score is better.
    pub higher_is_better: bool,
    /// The ranks and tests. They have no baseline if that learner is excluded.
    pub tests: RankTests,
}

impl MatrixRanking {
    /// Ranks the learners of `matrix`, and tests them against the one at index `baseline`.
    pub(crate) fn new(matrix: ScoreMatrix, baseline: usize, higher_is_better: bool, rope: Option<f64>) -> Result<Self> {
        if rope.is_some() && matrix.learners.len() > MAX_ROPE_LEARNERS {
            let message = format!(
                "the table has {} learners, past the limit of {MAX_ROPE_LEARNERS} for --rope",
                matrix.learners.len()
            );
            return Err(Error::new(message).with_help("remove columns, or leave out --rope"));
        }
        let baseline_name = matrix.learners[baseline].name.clone();
        let first_missing_line = matrix.learners.iter().find_map(|learner| learner.first_missing_line);
        let (complete, incomplete): (Vec<_>, Vec<_>) =
            matrix.learners.into_iter().partition(|learner| learner.first_missing_line.is_none());
        let baseline = complete.iter().position(|learner| learner.name == baseline_name);
        let is_unconverged = complete.iter().map(|learner| learner.is_unconverged).collect();
        let (learners, scores): (Vec<_>, Vec<_>) =
            complete.into_iter().map(|learner| (learner.name, learner.scores)).unzip();
        let tests = RankTests::new(&scores, higher_is_better, baseline, MAX_LEARNERS).ok_or_else(|| {
            let error = Error::new("fewer than two learners have a score on every data set");
            match first_missing_line {
                Some(line) => error.at_line(line).with_help("fill in the missing scores, or remove their rows"),
                None => error.with_help(LAYOUT_HELP),
            }
        })?;
        let tests = tests.with_rope(&scores, higher_is_better, rope);
        let excluded_learners = incomplete.into_iter().map(|learner| learner.name).collect();
        Ok(Self { learners, is_unconverged, excluded_learners, higher_is_better, tests })
    }

    /// The names of the ranked learners that have unconverged fits.
    pub(crate) fn iter_unconverged_learners(&self) -> impl Iterator<Item = &String> {
        self.learners
            .iter()
            .zip(&self.is_unconverged)
            .filter(|&(_, &is_unconverged)| is_unconverged)
            .map(|(name, _)| name)
    }
}
