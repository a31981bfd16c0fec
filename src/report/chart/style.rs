//! The color, dash pattern and marker of a series.

use super::canvas::{Canvas, Px};
use crate::report::text::put;

/// The Okabe-Ito colorblind-safe palette, without yellow, which is illegible on white, and with gray instead of black,
/// which is invisible on a dark page.
const COLORS: [&str; 7] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#808080"];
const DASHES: [&str; 3] = ["", r#" stroke-dasharray="6 2.5""#, r#" stroke-dasharray="8 2.5 2 2.5""#];
/// SVG paths relative to a marker's center: circle, square, triangle, diamond and inverted triangle.
const MARKERS: [&str; 5] = [
    "m-3.4 0a3.4 3.4 0 1 0 6.8 0a3.4 3.4 0 1 0-6.8 0z",
    "m-3-3h6v6h-6z",
    "m0-4.3 4 7.3h-8z",
    "m0-4.3 4.3 4.3-4.3 4.3-4.3-4.3z",
    "m0 4.3 4-7.3h-8z",
];

/// The appearance of a series. The first 21 styles differ in color or dashes, and the first 35 in color or marker.
#[derive(Clone, Copy)]
pub(crate) struct Style {
    index: usize,
    is_secondary: bool,
}

impl Style {
    /// The style at `index`, such as a learner's index in the spec.
    pub(crate) fn from_index(index: usize) -> Self {
        Self { index, is_secondary: false }
    }

    /// The same color and marker, with a dotted line and a hollow marker.
    pub(crate) fn to_secondary(self) -> Self {
        Self { is_secondary: true, ..self }
    }

    fn get_color(self) -> &'static str {
        COLORS[self.index % COLORS.len()]
    }

    pub(crate) fn format_solid_stroke(self) -> String {
        format!(r#"stroke="{}" stroke-width="1.5" stroke-linejoin="round""#, self.get_color())
    }

    pub(crate) fn format_stroke(self) -> String {
        let dashes = DASHES[self.index / COLORS.len() % DASHES.len()];
        self.format_solid_stroke() + if self.is_secondary { r#" stroke-dasharray="1.5 2.5""# } else { dashes }
    }

    pub(crate) fn draw_markers(self, canvas: &mut Canvas, points: &[(f64, f64)]) {
        let paint = if self.is_secondary { r#"fill="none" stroke"# } else { "fill" };
        put!(canvas.body, r#"<path {paint}="{}" d=""#, self.get_color());
        for &(x, y) in points {
            put!(canvas.body, "M{} {}{}", Px(x), Px(y), MARKERS[self.index % MARKERS.len()]);
        }
        canvas.body += r#""/>"#;
    }
}
