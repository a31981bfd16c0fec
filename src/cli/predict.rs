//! `foldwise predict`.

use super::console;
use super::input::{InputArgs, select_name};
use super::status::ExitStatus;
use crate::engine::predict::{NewPredictions, predict_file};
use crate::error::{Error, Result};
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::postprocessing::ThresholdStatus;
use crate::report::explain::describe_diagnostic;
use crate::report::predictions_csv::format_new_predictions;
use crate::spec::experiment::Catalogue;
use crate::system::build_info::find_executable;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Predict {
    #[command(flatten)]
    input: InputArgs,
    /// The rows to predict, in any format; it needs the feature columns, and no target
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// The data set to fit on; optional if there is only one
    #[arg(long, value_name = "NAME")]
    dataset: Option<String>,
    /// The learner, or a row of its grid; optional if there is only one
    #[arg(long, value_name = "NAME")]
    learner: Option<String>,
}

impl Predict {
    pub(super) fn run_command(self, catalogue: &Catalogue) -> Result<ExitStatus> {
        let experiment = self.input.load_experiment(catalogue)?;
        let dataset_names = experiment.datasets.iter().map(|dataset| &dataset.name);
        let dataset = experiment.get_dataset(select_name("dataset", &self.dataset, dataset_names)?)?;
        let learner_names = experiment.learners.iter().map(|learner| &learner.name);
        let learner = experiment.get_learner(select_name("learner", &self.learner, learner_names)?)?;
        let NewPredictions { classes, report, warnings } =
            predict_file(&experiment, dataset, learner, &self.file, find_executable()?)?;
        for warning in &warnings {
            console::print_warning(warning);
        }
        let predictions = match report.outcome {
            Ok(predictions) => predictions,
            Err(fit_error) => {
                console::print_error(&Error::new(format!("the fit failed: {fit_error}")));
                return Ok(ExitStatus::FitsFailed);
            }
        };
        for diagnostic in &report.diagnostics {
            let is_warning = match diagnostic {
                FitDiagnostic::Unconverged
                | FitDiagnostic::CandidateFailed { .. }
                | FitDiagnostic::CalibrationOmitted => true,
                FitDiagnostic::ThresholdSelected(selection) => selection.status != ThresholdStatus::Satisfied,
                _ => false,
            };
            let print_message = if is_warning { console::print_warning } else { console::print_info };
            print_message(&describe_diagnostic(diagnostic));
        }
        console::print_chunks(format_new_predictions(&predictions, &classes).map(Ok))?;
        Ok(ExitStatus::Success)
    }
}
