//! Runs a study in process, for tests of its summary.

use super::summary::Summary;
use crate::run::{RunOptions, RunResults, run_experiment};
use crate::spec::experiment::{Catalogue, Experiment};
use crate::store::records::manifest::Manifest;
use std::collections::HashMap;

/// A finished study, whose output directory is deleted on drop.
pub(crate) struct TestStudy {
    pub directory: tempfile::TempDir,
    pub manifest: Manifest,
    pub summary: Summary,
}

impl TestStudy {
    /// Runs the YAML `spec` with the built-in learners.
    pub(crate) fn from_spec(spec: &str) -> Self {
        Self::from_experiment(&Experiment::parse(spec, "study.yaml".as_ref(), &Catalogue::default()).unwrap())
    }

    pub(crate) fn from_experiment(experiment: &Experiment) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let RunResults { manifest, summary } =
            run_experiment(experiment, &RunOptions::new(directory.path()), &()).unwrap();
        Self { directory, manifest, summary }
    }

    /// The rows of a CSV file in the output directory, keyed by column name.
    pub(crate) fn read_csv(&self, file_name: &str) -> Vec<HashMap<String, String>> {
        csv::Reader::from_path(self.directory.path().join(file_name))
            .unwrap()
            .deserialize()
            .map(Result::unwrap)
            .collect()
    }
}
