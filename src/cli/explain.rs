//! `foldwise explain`.

use super::console;
use super::input::{InputArgs, select_name};
use super::status::ExitStatus;
use crate::engine::explain::fit_and_describe;
use crate::error::{Error, Result};
use crate::report::explain::{render_dot, render_text};
use crate::spec::experiment::Catalogue;

#[derive(clap::Args)]
pub(super) struct Explain {
    #[command(flatten)]
    input: InputArgs,
    /// The data set; optional if there is only one
    #[arg(long, value_name = "NAME")]
    dataset: Option<String>,
    /// The learner; optional if there is only one
    #[arg(long, value_name = "NAME")]
    learner: Option<String>,
    /// Print a tree as Graphviz DOT
    #[arg(long)]
    dot: bool,
}

impl Explain {
    pub(super) fn run_command(self, catalogue: &Catalogue) -> Result<ExitStatus> {
        let experiment = self.input.load_experiment(catalogue)?;
        let dataset_names = experiment.datasets.iter().map(|dataset| &dataset.name);
        let dataset = experiment.get_dataset(select_name("dataset", &self.dataset, dataset_names)?)?;
        let learner_names = experiment.learners.iter().map(|learner| &learner.name);
        let learner = experiment.get_learner(select_name("learner", &self.learner, learner_names)?)?;
        let model = match fit_and_describe(&experiment, dataset, learner, &catalogue.registry)? {
            Ok(model) => model,
            Err(fit_error) => {
                console::print_error(&Error::new(format!("the fit failed: {fit_error}")));
                return Ok(ExitStatus::FitsFailed);
            }
        };
        let text = if self.dot { render_dot(&model)? } else { render_text(&model, console::get_terminal_width()) };
        console::print_text(&text)?;
        Ok(ExitStatus::Success)
    }
}
