//! Figures as PDF, for LaTeX. The conversion requires the Cargo feature `pdf`.

use crate::error::Result;
use crate::store::output_directory::OutputFile;

/// Converts each SVG among `files` to a PDF with the same stem. Text uses the installed fonts, which are embedded.
#[cfg(feature = "pdf")]
pub(crate) fn convert_figures_to_pdf(files: &[OutputFile]) -> Result<Vec<OutputFile>> {
    super::svg_to_pdf::convert_with_system_fonts(files)
}

/// Fails, because this build has no PDF support.
#[cfg(not(feature = "pdf"))]
pub(crate) fn convert_figures_to_pdf(_: &[OutputFile]) -> Result<Vec<OutputFile>> {
    Err(crate::error::Error::new("PDF figures require the Cargo feature `pdf`, which this build lacks")
        .with_help("rebuild foldwise with `--features pdf`, or use the SVG figures"))
}
