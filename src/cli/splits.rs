//! `foldwise splits`.

use super::console;
use super::input::InputArgs;
use super::status::ExitStatus;
use crate::engine::loaded_dataset::LoadedDataset;
use crate::error::Result;
use crate::report::splits_csv::{SPLITS_HEADER, format_splits};
use crate::spec::experiment::Catalogue;

#[derive(clap::Args)]
pub(super) struct Splits {
    #[command(flatten)]
    input: InputArgs,
}

impl Splits {
    pub(super) fn run_command(self, catalogue: &Catalogue) -> Result<ExitStatus> {
        let experiment = self.input.load_experiment(catalogue)?;
        // Every data set is validated before any output, but only one is in memory at a time.
        for dataset in experiment.datasets.iter().skip(1) {
            LoadedDataset::new(&experiment, dataset)?;
        }
        let mut header = Some(SPLITS_HEADER.into());
        for dataset in &experiment.datasets {
            let loaded = LoadedDataset::new(&experiment, dataset)?;
            console::print_chunks(header.take().into_iter().chain(format_splits(&dataset.name, &loaded)).map(Ok))?;
        }
        Ok(ExitStatus::Success)
    }
}
