//! Converts SVG to PDF with `svg2pdf`, and fails on text that no installed font covers.

use crate::error::{Error, Result};
use crate::store::output_directory::OutputFile;
use rayon::prelude::*;
use svg2pdf::usvg::{self, fontdb};
use svg2pdf::{ConversionOptions, PageOptions};

/// Fallback fonts in order of preference, if the figures' fonts are not installed.
const FALLBACK_FONTS: [&str; 5] = ["Arimo", "Nimbus Sans", "Noto Sans", "DejaVu Sans", "Segoe UI"];

/// Converts each SVG among `files` to a PDF with the same stem.
pub(crate) fn convert_with_system_fonts(files: &[OutputFile]) -> Result<Vec<OutputFile>> {
    let mut fonts = fontdb::Database::new();
    fonts.load_system_fonts();
    convert_with_fonts(files, fonts)
}

fn convert_with_fonts(files: &[OutputFile], mut fonts: fontdb::Database) -> Result<Vec<OutputFile>> {
    // For glyphs that the main font lacks, usvg would fall back to any face, including bold ones.
    let styled =
        fonts.faces().filter(|face| face.weight > fontdb::Weight::MEDIUM || face.style != fontdb::Style::Normal);
    for id in styled.map(|face| face.id).collect::<Vec<_>>() {
        fonts.remove_face(id);
    }
    let families = || fonts.faces().flat_map(|face| &face.families).map(|(family, _)| family.as_str());
    let fallback = FALLBACK_FONTS.into_iter().find(|name| families().any(|family| family == *name));
    let Some(family) = fallback.or_else(|| families().min()).map(str::to_owned) else {
        let error = Error::new("PDF figures need a font, and none is installed");
        return Err(error.with_help("install one, such as the package fonts-liberation"));
    };
    fonts.set_sans_serif_family(family);
    let options = usvg::Options { fontdb: fonts.into(), ..usvg::Options::default() };
    let figures = files.par_iter().filter_map(|file| Some((file.name.strip_suffix(".svg")?, &file.bytes)));
    let converted =
        figures.map(|(stem, svg)| Ok(OutputFile::new(format!("{stem}.pdf"), convert_svg(stem, svg, &options)?)));
    // Collecting all results first makes the reported error deterministic.
    converted.collect::<Vec<_>>().into_iter().collect()
}

fn convert_svg(stem: &str, svg: &[u8], options: &usvg::Options) -> Result<Vec<u8>> {
    let make_error = |cause: &dyn std::fmt::Display| Error::new(format!("cannot turn {stem}.svg into a PDF: {cause}"));
    let tree = usvg::Tree::from_data(svg, options).map_err(|cause| make_error(&cause))?;
    if let Some(text) = find_missing_glyph_text(tree.root()) {
        let error = make_error(&format!("no installed font has the letters of `{text}`"));
        return Err(error.with_help("install a font for that script, such as one of the Noto family"));
    }
    svg2pdf::to_pdf(&tree, ConversionOptions::default(), PageOptions { dpi: 96.0 }).map_err(|cause| make_error(&cause))
}

/// Finds the first text element with a character that no font covers.
fn find_missing_glyph_text(group: &usvg::Group) -> Option<String> {
    group.children().iter().find_map(|node| match node {
        usvg::Node::Group(group) => find_missing_glyph_text(group),
        usvg::Node::Text(text) => {
            let mut glyphs = text.layouted().iter().flat_map(|span| &span.positioned_glyphs);
            glyphs.any(|glyph| glyph.id.0 == 0).then(|| text.chunks().iter().map(usvg::TextChunk::text).collect())
        }
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_fonts_are_reported_with_a_package_name() {
        let error = convert_with_fonts(&[], fontdb::Database::new()).unwrap_err().to_string();
        assert!(error.contains("none is installed") && error.contains("fonts-liberation"), "{error}");
    }
}
