//! The table model, and one renderer per format: terminal, Markdown, HTML, LaTeX and CSV.

pub(crate) mod cell;
pub(crate) mod csv;
pub(crate) mod html;
pub(crate) mod latex;
pub(crate) mod layout;
pub(crate) mod markdown;
pub(crate) mod model;
pub(crate) mod terminal;
#[cfg(test)]
mod tests;
