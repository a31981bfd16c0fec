//! `foldwise check`.

use super::console;
use super::input::InputArgs;
use super::status::ExitStatus;
use crate::engine::dataset_overview::{DatasetOverview, estimate_run_seconds};
use crate::error::Result;
use crate::report::dataset_overview::render_overviews;
use crate::report::warning_groups::{Warning, format_warnings};
use crate::spec::experiment::Catalogue;
use serde_json::json;

#[derive(clap::Args)]
pub(super) struct Check {
    #[command(flatten)]
    input: InputArgs,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Check {
    pub(super) fn run_command(self, catalogue: &Catalogue) -> Result<ExitStatus> {
        let experiment = self.input.load_experiment(catalogue)?;
        let mut overviews = Vec::new();
        let mut last_error = None;
        // One data set is in memory at a time. Every error is reported: the last by the caller, the others here.
        for dataset in &experiment.datasets {
            match DatasetOverview::from_spec(&experiment, dataset) {
                Ok(overview) => overviews.push(overview),
                Err(error) => {
                    if let Some(previous_error) = last_error.replace(error) {
                        console::print_error(&previous_error);
                    }
                }
            }
        }
        let warnings =
            overviews.iter().flat_map(|overview| Warning::from_messages(&overview.name, overview.warnings.clone()));
        for warning in format_warnings(&warnings.collect::<Vec<_>>()) {
            console::print_warning(&warning);
        }
        match last_error {
            Some(error) => return Err(error),
            None if self.json => console::print_json(&json!({
                "datasets": overviews,
                "estimated_seconds": estimate_run_seconds(&overviews),
                "threads": rayon::current_num_threads(),
            }))?,
            None => console::print_text(&render_overviews(&overviews, console::get_terminal_width()))?,
        }
        Ok(ExitStatus::Success)
    }
}
