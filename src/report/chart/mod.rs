//! A small chart layer that writes SVG.
//!
//! It sizes every margin from the labels that go in it, and draws ink in `currentColor`, so that one
//! drawing serves a light page, a dark page and a PDF.

pub(crate) mod axis;
pub(crate) mod canvas;
pub(crate) mod critical_difference;
pub(crate) mod heat_map;
pub(crate) mod intervals;
pub(crate) mod plot;
pub(crate) mod style;
