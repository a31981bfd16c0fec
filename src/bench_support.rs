//! Entry points for `benches/`, which times stages that the API does not expose. Any release may change them.

use crate::data::dataset::Dataset;
use crate::error::Result;
use crate::evaluation::summary::Summary;
use crate::io::options::ReadOptions;
use crate::io::source::Source;
use crate::run::{self, RunOptions};
use crate::spec::experiment::{Catalogue, Experiment};
use crate::stats::corrected_t_test::CorrectedTTest;
use crate::stats::inference::ALPHA;
use crate::store::prediction_store::PredictionStore;
use crate::store::records::manifest::Manifest;
use std::path::Path;

pub use crate::classifiers::svm::probe::{InnerLoop, measure_inner_loop};
pub use crate::numeric::simd::get_level as get_simd_level;
pub use crate::sources::generators::Generator;

/// Parses a data file, without the detection of ids and duplicate rows.
pub fn parse_file(path: &Path) -> Result<Dataset> {
    Ok(Source::File(path).read(&ReadOptions::default())?.data)
}

/// Runs the spec at `spec_path` without reusing stored fits.
pub fn run_spec(spec_path: &Path, output_directory: &Path) -> Result<()> {
    let options = RunOptions { fresh: true, ..RunOptions::new(output_directory) };
    run::run_experiment(&Experiment::read(spec_path, &Catalogue::default())?, &options, &()).map(drop)
}

/// Scores the stored fits of `output_directory`.
pub fn score_stored_fits(output_directory: &Path) -> Result<()> {
    let manifest = Manifest::read(output_directory)?;
    Summary::from_store(&manifest, &PredictionStore::open(output_directory, manifest.build.id)).map(drop)
}

/// Rebuilds the tables and reports of `output_directory`.
pub fn rebuild_reports(output_directory: &Path) -> Result<()> {
    run::rebuild_reports(output_directory, false, &()).map(drop)
}

/// Whether the corrected resampled t-test rejects equal means. A `test_over_train` of 0 gives the paired t-test.
pub fn is_significant(first: &[f64], second: &[f64], test_over_train: f64) -> bool {
    CorrectedTTest::new(first.len(), test_over_train).is_some_and(|test| test.test_difference(first, second).p < ALPHA)
}
