//! `foldwise rank`.

use super::console;
use super::rope::parse_rope;
use super::status::ExitStatus;
use crate::error::Result;
use crate::evaluation::matrix_ranking::MatrixRanking;
use crate::io::score_matrix::ScoreMatrix;
use crate::report::rank_report::{render_rank_json, render_rank_text};
use std::path::PathBuf;

#[derive(clap::Args)]
pub(crate) struct Rank {
    /// A CSV file with a row for each data set and a column for each learner, after a column of names
    file: PathBuf,
    /// The scores are errors, losses or times
    #[arg(long)]
    lower_is_better: bool,
    /// The learner that the others are tested against [default: the first]
    #[arg(long, value_name = "NAME")]
    baseline: Option<String>,
    /// The largest difference that is practically equivalent to none; adds the Bayesian signed-rank test
    #[arg(long, value_name = "WIDTH", value_parser = parse_rope, allow_negative_numbers = true)]
    rope: Option<f64>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Rank {
    pub(super) fn execute(self) -> Result<ExitStatus> {
        let ranking = self.rank_learners().map_err(|error| error.in_file(&self.file))?;
        if self.json {
            console::print_json(&render_rank_json(&ranking))?;
        } else {
            console::print_text(&render_rank_text(&ranking, console::get_terminal_width()))?;
        }
        Ok(ExitStatus::Success)
    }

    fn rank_learners(&self) -> Result<MatrixRanking> {
        let matrix = ScoreMatrix::read_file(&self.file, console::print_warning)?;
        let baseline = self.baseline.as_deref().map_or(Ok(0), |name| matrix.find_learner(name))?;
        for learner in &matrix.learners {
            if let Some(line) = learner.first_missing_line {
                console::print_warning(&format!("`{}` has no score on line {line}, and is left out", learner.name));
            }
        }
        MatrixRanking::new(matrix, baseline, !self.lower_is_better, self.rope)
    }
}
