//! SVG shapes and text, in pixels from the top left.

use crate::report::text::{escape_xml, measure_terminal_width, measure_text, put, wrap_text};
use crate::text::escape_control_chars;
use std::fmt;

/// The default figure width: 315 points in a PDF, which fits the text block of LaTeX's `article` class.
pub(crate) const FIGURE_WIDTH: f64 = 420.0;
/// The height of a line of text.
pub(crate) const LINE_HEIGHT: f64 = 14.0;
/// The margin around a figure.
pub(crate) const MARGIN: f64 = 6.0;
const FONT_SIZE: f64 = 11.0;

/// The width of `c` in hundredths of an em in DejaVu Sans, the widest font that readers are likely to get.
fn measure_char(c: char) -> usize {
    match c {
        'i' | 'j' | 'l' | 'I' | '.' | ',' | ':' | ';' | '|' | '\'' | ' ' => 33,
        'f' | 'r' | 't' | '-' | '(' | ')' | '[' | ']' | '/' | '!' => 41,
        'm' | 'M' | 'W' | '%' | '@' => 100,
        'w' | '=' | '+' | '<' | '>' | '#' | '&' | '~' | '^' => 84,
        'A'..='Z' => 78,
        _ if c.is_ascii() => 64,
        _ => [0, 85, 110][measure_terminal_width(c).min(2)],
    }
}

/// Wrapped text with its measured width.
pub(crate) struct Label {
    lines: Vec<String>,
    pub width: f64,
}

impl Label {
    /// Wraps `text` to `max_width` pixels.
    pub(crate) fn new(text: &str, max_width: f64) -> Self {
        let text = escape_control_chars(text);
        let lines = wrap_text(&text, (max_width * 100.0 / FONT_SIZE) as usize, measure_char);
        let width =
            lines.iter().map(|line| measure_text(line, measure_char)).max().unwrap_or(0) as f64 * FONT_SIZE / 100.0;
        Self { lines: lines.into_iter().map(str::to_owned).collect(), width }
    }

    pub(crate) fn height(&self) -> f64 {
        self.lines.len() as f64 * LINE_HEIGHT
    }
}

/// The maximum of `sizes`, or 0 if there are none.
pub(crate) fn find_max_size(sizes: impl IntoIterator<Item = f64>) -> f64 {
    sizes.into_iter().fold(0.0, f64::max)
}

/// The horizontal alignment of text (SVG's `text-anchor`).
#[derive(Clone, Copy)]
pub(crate) enum Anchor {
    Start,
    Middle,
    End,
}

/// A coordinate, written to a tenth of a pixel.
pub(crate) struct Px(pub f64);

impl fmt::Display for Px {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Integers print several times faster than floats, and figures are mostly coordinates.
        let tenths = (self.0.abs() * 10.0 + 0.5) as u64;
        if self.0 < 0.0 && tenths > 0 {
            f.write_str("-")?;
        }
        fmt::Display::fmt(&(tenths / 10), f)?;
        if tenths.is_multiple_of(10) { Ok(()) } else { write!(f, ".{}", tenths % 10) }
    }
}

/// Stroke attributes for lines in the text color.
pub(crate) const TEXT_STROKE: &str = r#"stroke="currentColor""#;
pub(crate) const GRID_STROKE: &str = r#"stroke="currentColor" stroke-opacity=".13""#;
pub(crate) const FRAME_STROKE: &str = r#"stroke="currentColor" stroke-opacity=".55""#;
pub(crate) const GUIDE_STROKE: &str = r#"stroke="currentColor" stroke-opacity=".5" stroke-dasharray="3 3""#;

/// An SVG body under construction.
#[derive(Default)]
pub(crate) struct Canvas {
    pub body: String,
}

impl Canvas {
    /// Draws each sequence of points as a polyline.
    pub(crate) fn draw_polylines(&mut self, polylines: impl IntoIterator<Item: AsRef<[(f64, f64)]>>, attributes: &str) {
        self.body += r#"<path fill="none" d=""#;
        for polyline in polylines {
            for (index, &(x, y)) in polyline.as_ref().iter().enumerate() {
                put!(self.body, "{}{} {}", if index == 0 { 'M' } else { ' ' }, Px(x), Px(y));
            }
        }
        put!(self.body, "\" {attributes}/>");
    }

    /// Draws `label`, vertically centered on `y`.
    pub(crate) fn draw_text(&mut self, (x, y): (f64, f64), anchor: Anchor, label: &Label) {
        let anchor = match anchor {
            Anchor::Start => "",
            Anchor::Middle => r#" text-anchor="middle""#,
            Anchor::End => r#" text-anchor="end""#,
        };
        let first = compute_baseline(y - (label.height() - LINE_HEIGHT) / 2.0);
        for (index, line) in label.lines.iter().enumerate() {
            let y = first + index as f64 * LINE_HEIGHT;
            put!(self.body, r#"<text x="{}" y="{}"{anchor}>{}</text>"#, Px(x), Px(y), escape_xml(line));
        }
    }

    /// Draws `label` rotated by 90° counterclockwise, horizontally centered on `x`.
    pub(crate) fn draw_vertical_text(&mut self, (x, y): (f64, f64), anchor: Anchor, label: &Label) {
        self.body += r#"<g transform="rotate(-90)">"#;
        self.draw_text((-y, x), anchor, label);
        self.body += "</g>";
    }

    pub(crate) fn into_drawing(self, width: f64, height: f64) -> Drawing {
        Drawing { width: width.ceil(), height: height.ceil(), body: self.body }
    }
}

/// The baseline of a line of text that is centred on `y`.
pub(crate) fn compute_baseline(y: f64) -> f64 {
    y + 0.35 * FONT_SIZE
}

/// A finished figure.
pub(crate) struct Drawing {
    width: f64,
    height: f64,
    body: String,
}

impl Drawing {
    /// Arranges figures of the default width in a two-column grid, each below its title.
    pub(crate) fn from_panels(panels: Vec<(&str, Self)>) -> Self {
        let mut canvas = Canvas::default();
        let mut top = MARGIN;
        for row in panels.chunks(2) {
            let titles: Vec<Label> =
                row.iter().map(|(title, _)| Label::new(title, FIGURE_WIDTH - 2.0 * MARGIN)).collect();
            top += find_max_size(titles.iter().map(Label::height));
            for (column, ((_, panel), title)) in row.iter().zip(&titles).enumerate() {
                let left = column as f64 * FIGURE_WIDTH;
                canvas.draw_text((left + FIGURE_WIDTH / 2.0, top - title.height() / 2.0), Anchor::Middle, title);
                put!(canvas.body, r#"<g transform="translate({} {})">{}</g>"#, Px(left), Px(top), panel.body);
            }
            top += find_max_size(row.iter().map(|(_, panel)| panel.height)) + MARGIN;
        }
        canvas.into_drawing(FIGURE_WIDTH * panels.len().clamp(1, 2) as f64, top)
    }

    /// Whether the figure is too wide to be scaled down to the default width.
    pub(crate) fn is_wide(&self) -> bool {
        self.width > 1.25 * FIGURE_WIDTH
    }

    fn format_root_attributes(&self) -> String {
        let width = Px(self.width);
        let height = Px(self.height);
        format!(
            "width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" fill=\"currentColor\" \
             font-family=\"Helvetica, Arial, 'Liberation Sans', sans-serif\" font-size=\"{}\"",
            Px(FONT_SIZE)
        )
    }

    /// Renders a standalone SVG file, black on white.
    pub(crate) fn to_svg_file(&self, title: &str) -> String {
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" {} color=\"#111\">\n<title>{}</title>\n\
             <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{}\n</svg>\n",
            self.format_root_attributes(),
            escape_xml(title),
            self.body
        )
    }

    /// Renders an inline SVG element that inherits the page's text color.
    pub(crate) fn to_inline_svg(&self, title: &str) -> String {
        format!(
            "<svg role=\"img\" aria-label=\"{}\" {}>{}</svg>",
            escape_xml(title),
            self.format_root_attributes(),
            self.body
        )
    }
}
