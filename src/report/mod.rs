//! Formats results: tables in five formats, figures, prose and CSV files, and the reports that combine them.

pub(crate) mod catalog;
pub(crate) mod chart;
pub(crate) mod conclusions;
pub(crate) mod content;
pub(crate) mod csv_files;
pub(crate) mod dataset_overview;
pub(crate) mod descriptions;
pub(crate) mod document;
pub(crate) mod explain;
mod explain_postprocessing;
mod findings;
pub(crate) mod pdf;
pub(crate) mod predictions_csv;
pub(crate) mod rank_report;
pub(crate) mod score_comparison;
pub(crate) mod score_report;
pub(crate) mod slug;
pub(crate) mod splits_csv;
#[cfg(feature = "pdf")]
pub(crate) mod svg_to_pdf;
pub(crate) mod table;
pub(crate) mod terminal;
pub(crate) mod text;
pub(crate) mod trend;
mod verdict;
pub(crate) mod warning_groups;
pub(crate) mod warnings;
mod weight_sum;
