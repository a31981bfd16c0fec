//! The whole stored format of an output directory.
//!
//! - `manifest.json` and `stored-fits/*.manifest.json` are JSON: [`manifest`], [`dataset_entry`], [`learner_entry`],
//!   [`design`] and [`rerun_variation`].
//! - `scores.csv`, `summary.csv` and the other tables are CSV: [`score_rows`] and [`csv_layouts`].
//! - `stored-fits/*.fits` are logs of LZ4-compressed postcard: [`framing`], [`fit`], [`fit_report`],
//!   [`postprocessing`] and [`provenance`].
//!
//! JSON and CSV store the names of fields and variants; postcard stores their order. So add JSON fields with
//! `#[serde(default)]` and postcard variants at the end. Any other change needs a new
//! [`FORMAT_VERSION`](manifest::FORMAT_VERSION) and a step in [`migration`]. The types of other modules are converted
//! to records before they are stored, so they can be renamed and reordered freely.

pub(crate) mod csv_layouts;
pub(crate) mod dataset_entry;
pub(crate) mod design;
pub(crate) mod digest;
pub(crate) mod fit;
pub(crate) mod fit_report;
pub(crate) mod framing;
pub(crate) mod learner_entry;
pub(crate) mod linfa_source;
pub(crate) mod manifest;
pub(crate) mod migration;
mod postprocessing;
pub(crate) mod provenance;
pub(crate) mod rerun_variation;
pub(crate) mod score_rows;
#[cfg(test)]
mod tests;
