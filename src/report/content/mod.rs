//! The content of a study's report: which tables, figures and paragraphs it has.

mod baseline_methods;
pub(crate) mod class_reports;
pub(crate) mod context;
pub(crate) mod dataset_figures;
pub(crate) mod detail_tables;
mod external_code;
pub(crate) mod grid_figures;
mod importance;
pub(crate) mod inference_cells;
mod inference_methods;
pub(crate) mod methods;
pub(crate) mod outline;
pub(crate) mod pipelines;
mod postprocessing;
pub(crate) mod provenance_tables;
pub(crate) mod rank_tables;
pub(crate) mod score_tables;
mod text_methods;
mod tuning;
