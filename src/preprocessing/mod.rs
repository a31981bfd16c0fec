//! Preprocessing steps, which a [`Pipeline`] fits on the training rows of each split before its learner.
//!
//! Each step has a struct of hyperparameters, whose fields are its keys in a spec. A step of your own implements
//! [`Step`](crate::learn::Step).

mod column_encoding;
mod column_statistics;
pub(crate) mod default_tfidf;
mod encoded_rows;
pub(crate) mod encoder;
pub(crate) mod feature_matrix;
pub(crate) mod feature_scores;
mod fitted_transform;
pub(crate) mod id_column_filter;
pub(crate) mod impute;
mod moments;
mod mutual_information;
pub(crate) mod neighbors;
pub(crate) mod pca;
pub(crate) mod pipeline;
pub(crate) mod sampling;
pub(crate) mod scale;
pub(crate) mod select_features;
pub(crate) mod smote;
pub(crate) mod target_encode;
pub(crate) mod tfidf;
mod training_columns;
mod unscaled_rows;

#[cfg(test)]
mod tests;

pub use feature_scores::FeatureScore;
pub use impute::{Impute, ImputeParams, ImputeStrategy};
pub use pca::step::{Components, Pca, PcaParams};
pub use pipeline::{LearnerPointer, Pipeline, PipelineStep};
pub use sampling::{Oversample, SamplingParams, Undersample};
pub use select_features::{SelectFeatures, SelectFeaturesParams};
pub use smote::{Smote, SmoteParams};
pub use target_encode::{Smoothing, TargetEncode, TargetEncodeParams};
pub use tfidf::params::{Analyzer, NgramRange, TfidfParams};
pub use tfidf::step::Tfidf;
