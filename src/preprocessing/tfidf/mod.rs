//! The step `tfidf`: text columns to sparse term weights.
//!
//! 1. `tokenizer` splits a text into *tokens*, which are words or characters, after `normalization`.
//! 2. `corpus` counts the *terms*, which are n-grams of tokens, in every document. This happens once per data set.
//! 3. `vocabulary` selects and weights the terms of a fold's training rows, and `transform` applies the weights.
//!
//! Terms are ordered by their text, so the terms of other rows affect neither a value nor the order of the columns.

mod corpus;
mod ngrams;
mod normalization;
pub(crate) mod params;
pub(crate) mod step;
mod tokenizer;
mod transform;
mod vocabulary;
