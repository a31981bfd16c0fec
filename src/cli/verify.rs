//! `foldwise verify` and `foldwise compare`.

use super::console;
use super::progress::TerminalProgress;
use super::status::ExitStatus;
use crate::error::{Error, Result};
use crate::metrics::metric::Metric;
use crate::report::text::wrap_paragraph;
use crate::settings::sklearn_names::suggest_name;
use crate::spec::experiment::Catalogue;
use crate::system::build_info::find_executable;
use crate::text::escape_control_chars;
use crate::track::compare::{Tolerances, compare_results};
use crate::track::verify::{VaryingLearner, VerifyOptions, verify_results};
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct VerifyArgs {
    /// A result directory
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// Run the programs and Python estimators that the manifest's learners name
    #[arg(long)]
    allow_commands: bool,
    /// The spec's directory, if its data is not found from DIR or from the working directory
    #[arg(long, value_name = "DIR")]
    spec_folder: Option<PathBuf>,
    /// Keep the refitted study in this directory, with its predictions and reports
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl VerifyArgs {
    pub(super) fn run_command(self, catalogue: &Catalogue) -> Result<ExitStatus> {
        let options = VerifyOptions {
            allow_commands: self.allow_commands,
            spec_directory: self.spec_folder,
            output_directory: self.out,
            worker: Some(find_executable()?),
        };
        let verification = verify_results(&self.directory, catalogue, &options, &TerminalProgress::default())?;
        if let Some(directory) = &options.output_directory {
            console::print_info(&format!(
                "The refitted results are in {}; open report.html there.",
                directory.display()
            ));
        }
        if let Some(difference) = verification.difference {
            return console::print_text(&format!("different: {}\n", escape_control_chars(&difference)))
                .map(|()| ExitStatus::Regression);
        }
        let identical_count = verification.identical_score_count;
        let mut text = match (&verification.varying[..], identical_count) {
            ([], _) => format!("identical: {identical_count} fold scores, with their summaries and tests\n"),
            (_, 0) => "consistent: the numbers differ by no more than reruns do\n".to_owned(),
            _ => format!(
                "consistent: {identical_count} fold scores are identical, and the rest differ by no more than \
                 reruns do\n"
            ),
        };
        for VaryingLearner { name, max_change } in &verification.varying {
            text += &wrap_paragraph(
                &format!("{name} is not deterministic, and its means moved by at most {max_change:.4}"),
                console::get_terminal_width(),
            );
        }
        console::print_text(&text).map(|()| ExitStatus::Success)
    }
}

#[derive(clap::Args)]
pub(super) struct CompareArgs {
    /// The result directory of the baseline
    old: PathBuf,
    /// The result directory to check
    new: PathBuf,
    /// The drop that is accepted, for all metrics or as in auc=0.002; may be repeated [default: 0.005]
    #[arg(long, value_name = "[METRIC=]DROP", value_parser = parse_tolerance, value_delimiter = ',')]
    tolerance: Vec<ToleranceArgument>,
    /// Also list the changes that pass the gate
    #[arg(long)]
    all: bool,
    /// Print Markdown, for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// One value of `--tolerance`.
#[derive(Clone, Copy)]
struct ToleranceArgument {
    /// `None` for all metrics.
    metric: Option<Metric>,
    max_drop: f64,
}

fn parse_tolerance(text: &str) -> Result<ToleranceArgument> {
    let (name, value) = text.split_once('=').map_or((None, text), |(name, value)| (Some(name), value));
    let parse_metric = |name: &str| {
        let make_error =
            || suggest_name(Error::new(format!("`{name}` is not a metric")), name, Metric::ALL.map(Metric::name));
        Metric::from_name(name).ok_or_else(make_error)
    };
    let metric = name.map(parse_metric).transpose()?;
    let max_drop = value.parse().ok().filter(|max_drop: &f64| *max_drop >= 0.0 && max_drop.is_finite());
    Ok(ToleranceArgument { metric, max_drop: max_drop.ok_or_else(|| Error::new("expected a number of at least 0"))? })
}

impl CompareArgs {
    pub(super) fn run_command(self) -> Result<ExitStatus> {
        let mut tolerances = Tolerances::default();
        for ToleranceArgument { metric, max_drop } in self.tolerance {
            match metric {
                Some(metric) => tolerances.by_metric.push((metric, max_drop)),
                None => tolerances.default = max_drop,
            }
        }
        let comparison = compare_results(&self.old, &self.new, &tolerances)?;
        if self.json {
            console::print_json(&comparison)?;
        } else {
            console::print_text(&comparison.render_report(console::select_format(self.markdown), self.all))?;
        }
        Ok(match (comparison.regression, comparison.undecided) {
            (true, _) => ExitStatus::Regression,
            (false, true) => ExitStatus::Undecided,
            (false, false) => ExitStatus::Success,
        })
    }
}
