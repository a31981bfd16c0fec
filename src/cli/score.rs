//! `foldwise score`.

use super::console;
use super::rope::parse_rope;
use super::status::ExitStatus;
use crate::data::positive_class::choose_positive_class;
use crate::error::{Error, Result};
use crate::evaluation::prediction_comparison::PredictionComparison;
use crate::evaluation::prediction_scores::{PredictionScores, iter_roc_curves};
use crate::io::predictions::table::{PredictionOptions, PredictionTable};
use crate::report::score_comparison::{build_comparison_table, render_comparison_json};
use crate::report::score_report::{describe_unpooled_metrics, render_roc_csv, render_score_json, render_score_text};
use rayon::prelude::*;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(crate) struct Score {
    /// A CSV file with the columns `truth` and `predicted`, and optionally `score:<class>`
    file: PathBuf,
    /// The positive one of two classes [default: a conventional one such as 1 or yes, else the rarer]
    #[arg(long, value_name = "CLASS", allow_hyphen_values = true)]
    positive: Option<String>,
    /// Score only the rows with this name in the column `learner`
    #[arg(long, value_name = "NAME")]
    learner: Option<String>,
    /// The column of sample weights, or `none` [default: `weight`, if there is such a column]
    #[arg(long, value_name = "COLUMN")]
    weight: Option<String>,
    /// The column of groups that the bootstrap resamples, or `none` [default: `group`, or a subject id]
    #[arg(long, value_name = "COLUMN")]
    group: Option<String>,
    /// The learner that the others are tested against [default: the first]
    #[arg(long, value_name = "NAME", conflicts_with = "roc")]
    baseline: Option<String>,
    /// The largest difference that is practically equivalent to none; adds posterior probabilities to the tests
    #[arg(long, value_name = "WIDTH", value_parser = parse_rope, allow_negative_numbers = true, conflicts_with = "roc")]
    rope: Option<f64>,
    /// Treat all rows as one test set, ignoring the columns `dataset`, `repeat` and `fold`
    #[arg(long)]
    pool: bool,
    /// Print the points of the ROC curve as CSV
    #[arg(long, conflicts_with = "json")]
    roc: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Score {
    pub(super) fn execute(self) -> Result<ExitStatus> {
        self.print_scores().map_err(|error| error.in_file(&self.file))?;
        Ok(ExitStatus::Success)
    }

    fn print_scores(&self) -> Result<()> {
        let selected_learners: Vec<&str> = match &self.learner {
            Some(learner) => self.baseline.iter().chain([learner]).map(String::as_str).collect(),
            None => Vec::new(),
        };
        let options = PredictionOptions {
            learners: &selected_learners,
            weight_name: self.weight.as_deref(),
            group_name: self.group.as_deref(),
            is_pooled: self.pool,
        };
        let table = PredictionTable::read_file(&self.file, &options)?;
        let positive = choose_positive_class(&table.classes, &table.class_counts, self.positive.as_deref())?;
        for warning in &table.warnings {
            console::print_warning(warning);
        }
        if self.roc {
            return print_roc_curves(&table, positive);
        }
        let learner_folds = table.split_by_learner();
        let names: Vec<&String> = learner_folds.iter().map(|folds| &folds[0].learner).collect();
        if self.json && self.learner.is_none() && names.len() > 1 {
            let error = Error::new(format!("the file holds {} learners, and --json describes one", names.len()));
            return Err(error.with_help(format!("choose with --learner, as in --learner '{}'", names[0])));
        }
        let baseline = self.baseline.as_deref().map_or(Ok(0), |name| find_learner(&names, name))?;
        let learners: Vec<PredictionScores> =
            learner_folds.par_iter().map(|folds| PredictionScores::new(&table, folds, positive)).collect();
        let comparison = self.compare_learners(&learners, baseline)?;
        let is_shown = |scores: &&PredictionScores| self.learner.as_ref().is_none_or(|name| name == scores.learner);
        let mut shown_learners = learners.iter().filter(is_shown);
        let group_name = table.group_name.as_deref();
        if self.json
            && let Some(scores) = shown_learners.next()
        {
            if let Some(warning) = describe_unpooled_metrics(scores) {
                console::print_warning(&warning);
            }
            let mut json = render_score_json(scores, group_name);
            if let Some(comparison) = &comparison {
                json["baseline"] = learners[baseline].learner.into();
                json["against_baseline"] = render_comparison_json(comparison, 1 - baseline);
            }
            return console::print_json(&json);
        }
        let width = console::get_terminal_width();
        let mut sections: Vec<String> =
            shown_learners.map(|scores| render_score_text(scores, group_name, width)).collect();
        sections.extend(comparison.map(|comparison| build_comparison_table(&comparison, &learners).to_terminal(width)));
        console::print_text(&sections.join("\n"))
    }

    /// The tests against `baseline`, if any learner can be tested. Fails if there is none, but a flag requests tests.
    fn compare_learners(&self, learners: &[PredictionScores], baseline: usize) -> Result<Option<PredictionComparison>> {
        let comparison = (learners.len() > 1).then(|| PredictionComparison::new(learners, baseline, self.rope));
        let comparison = comparison.filter(|comparison| comparison.unpaired_learners.len() + 1 < learners.len());
        if comparison.is_none() && (self.baseline.is_some() || self.rope.is_some()) {
            let error = Error::new("no learner can be tested against the baseline");
            return Err(error.with_help("a test needs two learners with the same rows in the same order, in one fold"));
        }
        Ok(comparison)
    }
}

fn find_learner(names: &[&String], name: &str) -> Result<usize> {
    let create_error = || Error::new(format!("there is no learner `{name}`")).with_suggestion(name, names);
    names.iter().position(|other| *other == name).ok_or_else(create_error)
}

fn print_roc_curves(table: &PredictionTable, positive: Option<usize>) -> Result<()> {
    let mut curves = iter_roc_curves(table, positive).peekable();
    if curves.peek().is_none() {
        let error = Error::new("there is no ROC curve");
        return Err(error.with_help("it needs score:<class> columns, and a fold with rows of two classes"));
    }
    console::print_chunks(render_roc_csv(table, curves).map(Ok))
}
