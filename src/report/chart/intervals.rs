//! A forest plot: one estimate with its confidence interval per row.

use super::axis::Axis;
use super::canvas::{Anchor, Canvas, Drawing, FIGURE_WIDTH, FRAME_STROKE, GUIDE_STROKE, Label, MARGIN, find_max_size};
use super::style::Style;

/// An estimate and its interval.
pub(crate) struct IntervalRow {
    pub name: String,
    pub style: Style,
    pub value: Option<f64>,
    pub bounds: Option<(f64, f64)>,
}

/// Draws `rows` along an axis called `title`, with a dashed line at `reference`.
pub(crate) fn draw_intervals(title: &str, rows: &[IntervalRow], reference: Option<f64>) -> Drawing {
    let bounds = rows.iter().filter_map(|row| row.bounds).flat_map(<[f64; 2]>::from);
    let axis = Axis::new_linear(title, rows.iter().filter_map(|row| row.value).chain(bounds).chain(reference));
    let labels: Vec<Label> = rows.iter().map(|row| Label::new(&row.name, 190.0)).collect();
    let left = MARGIN + find_max_size(labels.iter().map(|label| label.width)).max(10.0) + 6.0;
    let right = FIGURE_WIDTH - axis.measure_overhang();
    let compute_row_height = |label: &Label| label.height() + 6.0;
    let bottom = MARGIN + labels.iter().map(compute_row_height).sum::<f64>() + 4.0;
    let to_x = |value: f64| axis.to_pixel(value, (left, right));

    let mut canvas = Canvas::default();
    let end = axis.draw_below(&mut canvas, (left, right), (MARGIN, bottom));
    canvas.draw_polylines([[(left, bottom), (right, bottom)]], FRAME_STROKE);
    canvas.draw_polylines(reference.map(to_x).map(|x| [(x, MARGIN), (x, bottom)]), GUIDE_STROKE);
    let mut top = MARGIN + 2.0;
    for (row, label) in rows.iter().zip(&labels) {
        let y = top + compute_row_height(label) / 2.0;
        canvas.draw_text((left - 6.0, y), Anchor::End, label);
        if let Some((low, high)) = row.bounds.map(|(low, high)| (to_x(low), to_x(high))) {
            let cap = |x: f64| [(x, y - 3.0), (x, y + 3.0)];
            canvas.draw_polylines([cap(low), [(low, y), (high, y)], cap(high)], &row.style.format_solid_stroke());
        }
        row.style.draw_markers(&mut canvas, row.value.map(|value| (to_x(value), y)).as_slice());
        top += compute_row_height(label);
    }
    canvas.into_drawing(FIGURE_WIDTH, end + MARGIN)
}
