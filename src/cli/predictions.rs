//! `foldwise predictions`.

use super::console;
use super::input::select_name;
use super::status::ExitStatus;
use crate::error::{Error, Result};
use crate::report::predictions_csv::PredictionsCsv;
use crate::store::prediction_store::PredictionStore;
use crate::store::records::manifest::Manifest;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Predictions {
    /// A result directory
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// The data set; optional if there is only one
    #[arg(long, value_name = "NAME")]
    dataset: Option<String>,
    /// Print only this learner's predictions
    #[arg(long, value_name = "NAME")]
    learner: Option<String>,
}

impl Predictions {
    pub(super) fn run_command(self) -> Result<ExitStatus> {
        let manifest = Manifest::read(&self.directory)?;
        let dataset_names = manifest.datasets.iter().map(|dataset| &dataset.name);
        let dataset = manifest.find_dataset(select_name("dataset", &self.dataset, dataset_names)?)?;
        let mut learners: Vec<_> = manifest.learners.iter().collect();
        if let Some(name) = &self.learner {
            learners.retain(|learner| learner.name == *name);
            if learners.is_empty() {
                return Err(Error::new(format!("these results have no learner `{name}`"))
                    .with_suggestion(name, manifest.learners.iter().map(|learner| &learner.name)));
            }
        }
        let store = PredictionStore::open(&self.directory, manifest.build.id);
        let csv = PredictionsCsv::new(&store, dataset)?;
        let body = learners.into_iter().flat_map(|learner| csv.format_learner(learner));
        console::print_chunks([Ok(csv.format_header())].into_iter().chain(body))?;
        Ok(ExitStatus::Success)
    }
}
