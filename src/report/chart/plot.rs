//! Line and scatter plots, with a legend below.

use super::axis::Axis;
use super::canvas::{
    Anchor, Canvas, Drawing, FIGURE_WIDTH, FRAME_STROKE, GRID_STROKE, GUIDE_STROKE, Label, MARGIN, find_max_size,
};
use super::style::Style;

/// A data series.
pub(crate) struct Series {
    /// The legend entry. An empty name has none.
    pub name: String,
    pub style: Style,
    pub points: Vec<(f64, f64)>,
}

impl Series {
    /// This series, and `points` in its secondary style. An empty series is omitted.
    pub(crate) fn with_secondary(self, points: Vec<(f64, f64)>) -> impl Iterator<Item = Self> {
        let faint = Self { name: String::new(), style: self.style.to_secondary(), points };
        [self, faint].into_iter().filter(|series| !series.points.is_empty())
    }
}

impl Axis {
    /// A linear axis that covers the y values of `series`.
    pub(crate) fn from_y_values(title: &str, series: &[Series]) -> Self {
        Self::new_linear(title, series.iter().flat_map(|series| &series.points).map(|&(_, y)| y))
    }
}

/// A plot of series.
pub(crate) struct Plot {
    x: Axis,
    y: Axis,
    series: Vec<Series>,
    has_lines: bool,
    has_markers: bool,
    height: f64,
    guides: Vec<[(f64, f64); 2]>,
}

/// The width of a legend key, including the space after it.
const LEGEND_KEY_WIDTH: f64 = 28.0;

impl Plot {
    /// A plot with markers joined by lines.
    pub(crate) fn new(x: Axis, y: Axis, series: Vec<Series>) -> Self {
        Self { x, y, series, has_lines: true, has_markers: true, height: 210.0, guides: Vec::new() }
    }

    /// Draws in a taller frame, for two axes with the same range.
    pub(crate) fn with_tall_frame(self) -> Self {
        Self { height: 280.0, ..self }
    }

    /// Draws only lines, in a taller frame.
    pub(crate) fn without_markers(self) -> Self {
        Self { has_markers: false, ..self.with_tall_frame() }
    }

    /// Draws only markers.
    pub(crate) fn without_lines(self) -> Self {
        Self { has_lines: false, ..self }
    }

    /// Sets dashed reference lines. Infinite coordinates are clamped to the frame.
    pub(crate) fn with_guides(self, guides: impl IntoIterator<Item = [(f64, f64); 2]>) -> Self {
        Self { guides: guides.into_iter().collect(), ..self }
    }

    pub(crate) fn to_drawing(&self) -> Drawing {
        let mut canvas = Canvas::default();
        let title = Label::new(&self.y.title, self.height);
        let left = MARGIN + title.height() + 9.0 + find_max_size(self.y.ticks.iter().map(|(_, label)| label.width));
        let right = FIGURE_WIDTH - self.x.measure_overhang();
        let top = MARGIN + 3.0;
        let bottom = top + self.height;
        let to_point = |(x, y): (f64, f64)| (self.x.to_pixel(x, (left, right)), self.y.to_pixel(y, (bottom, top)));

        let to_y = |value: f64| self.y.to_pixel(value, (bottom, top));
        canvas.draw_polylines(
            self.y.ticks.iter().map(|&(value, _)| [(left, to_y(value)), (right, to_y(value))]),
            GRID_STROKE,
        );
        for (value, label) in &self.y.ticks {
            canvas.draw_text((left - 5.0, to_y(*value)), Anchor::End, label);
        }
        canvas.draw_vertical_text((MARGIN + title.height() / 2.0, (top + bottom) / 2.0), Anchor::Middle, &title);
        let below = self.x.draw_below(&mut canvas, (left, right), (top, bottom));
        canvas.draw_polylines([[(left, top), (left, bottom), (right, bottom)]], FRAME_STROKE);
        canvas.draw_polylines(self.guides.iter().map(|guide| guide.map(to_point)), GUIDE_STROKE);

        for series in &self.series {
            let points: Vec<(f64, f64)> = series.points.iter().copied().map(to_point).collect();
            self.draw_series(&mut canvas, series.style, &simplify_polyline(&points), &points);
        }
        let end = self.draw_legend(&mut canvas, below + 6.0);
        canvas.into_drawing(FIGURE_WIDTH, end + MARGIN / 2.0)
    }

    fn draw_series(&self, canvas: &mut Canvas, style: Style, line: &[(f64, f64)], markers: &[(f64, f64)]) {
        if self.has_lines {
            canvas.draw_polylines([line], &style.format_stroke());
        }
        // Beyond this many, markers would hide the line that they lie on.
        if self.has_markers && (markers.len() <= 60 || !self.has_lines) {
            style.draw_markers(canvas, markers);
        }
    }

    /// Draws the legend in as many columns as fit. Returns the y coordinate of its lower edge.
    fn draw_legend(&self, canvas: &mut Canvas, mut top: f64) -> f64 {
        let available_width = FIGURE_WIDTH - 2.0 * MARGIN;
        let named = self.series.iter().filter(|series| !series.name.is_empty());
        let entries: Vec<(Style, Label)> =
            named.map(|series| (series.style, Label::new(&series.name, available_width - LEGEND_KEY_WIDTH))).collect();
        let column_width =
            (LEGEND_KEY_WIDTH + find_max_size(entries.iter().map(|(_, label)| label.width)) + 4.0).min(available_width);
        let columns = ((available_width / column_width) as usize).min(entries.len()).max(1);
        let left = (FIGURE_WIDTH - columns as f64 * column_width) / 2.0;
        for row in entries.chunks(columns) {
            let height = find_max_size(row.iter().map(|(_, label)| label.height())) + 2.0;
            for (column, (style, label)) in row.iter().enumerate() {
                let x = left + column as f64 * column_width;
                let y = top + height / 2.0;
                let middle = x + if self.has_lines { 11.5 } else { 18.0 };
                self.draw_series(canvas, *style, &[(x, y), (x + 23.0, y)], &[(middle, y)]);
                canvas.draw_text((x + LEGEND_KEY_WIDTH, y), Anchor::Start, label);
            }
            top += height;
        }
        top
    }
}

/// Drops each point that forms a triangle of at most half a square pixel with its neighbors, unless the line reverses
/// there. This keeps reports small.
fn simplify_polyline(points: &[(f64, f64)]) -> Vec<(f64, f64)> {
    let mut kept: Vec<(f64, f64)> = points.first().copied().into_iter().collect();
    for window in points.windows(3) {
        let (x0, y0) = kept[kept.len() - 1];
        let (x1, y1) = window[1];
        let (x2, y2) = window[2];
        let twice_area = ((x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)).abs();
        let turns_back = (x1 - x0) * (x2 - x1) + (y1 - y0) * (y2 - y1) < 0.0;
        if twice_area > 1.0 || turns_back {
            kept.push(window[1]);
        }
    }
    kept.extend(points.last().filter(|_| points.len() > 1));
    kept
}
