//! Annotated heat maps.

use super::canvas::{
    Anchor, Canvas, Drawing, FRAME_STROKE, GRID_STROKE, LINE_HEIGHT, Label, MARGIN, Px, compute_baseline, find_max_size,
};
use crate::report::text::{escape_xml, put};

/// Cells of one shade are drawn as one path.
const SHADES: usize = 20;
/// Text is white on this shade and darker ones.
const FIRST_DARK_SHADE: usize = 14;
const MAX_LABEL_WIDTH: f64 = 150.0;

/// The title and the tick labels of a heat map's rows or columns.
#[derive(Clone, Copy)]
pub(crate) struct HeatMapAxis<'a> {
    pub title: &'a str,
    pub labels: &'a [String],
}

/// A shaded cell.
#[derive(Clone)]
pub(crate) struct HeatMapCell {
    pub text: String,
    /// The shade, from 0 (blank) to 1 (darkest).
    pub intensity: f64,
}

/// Draws `cells`, which are in row-major order; `None` stays blank. Each cell shows its value, so there is no color bar.
pub(crate) fn draw_heat_map(row_axis: HeatMapAxis, column_axis: HeatMapAxis, cells: &[Option<HeatMapCell>]) -> Drawing {
    let make_labels = |names: &[String]| names.iter().map(|name| Label::new(name, MAX_LABEL_WIDTH)).collect::<Vec<_>>();
    let rows = make_labels(row_axis.labels);
    let columns = make_labels(column_axis.labels);
    let find_max_width = |labels: &[Label]| find_max_size(labels.iter().map(|label| label.width));
    let find_max_height = |labels: &[Label]| find_max_size(labels.iter().map(Label::height));
    let longest = cells.iter().flatten().map(|cell| &cell.text).max_by_key(|text| text.len());
    let min_width = longest.map_or(0.0, |text| Label::new(text, MAX_LABEL_WIDTH).width + 2.0);
    let base_width = (200.0 / columns.len() as f64).clamp(20.0, 56.0).max(min_width);
    let has_vertical_labels = find_max_width(&columns) + 4.0 > base_width.max(300.0 / columns.len() as f64);
    let (name_width, name_height) = if has_vertical_labels {
        (find_max_height(&columns), find_max_width(&columns))
    } else {
        (find_max_width(&columns), find_max_height(&columns))
    };
    let width = base_width.max(name_width + 4.0).ceil();
    let height = (200.0 / rows.len() as f64).clamp(20.0, 44.0).max(find_max_height(&rows) + 2.0).ceil();
    let grid_width = width * columns.len() as f64;
    let grid_height = height * rows.len() as f64;

    let row_title = Label::new(row_axis.title, grid_height + 8.0);
    let column_title = Label::new(column_axis.title, grid_width);
    let left = (MARGIN + row_title.height() + find_max_width(&rows) + 10.0).ceil();
    let top = MARGIN;
    let right = left + grid_width;
    let bottom = top + grid_height;
    let x = |column: usize| left + column as f64 * width;
    let y = |row: usize| top + row as f64 * height;

    let mut canvas = Canvas::default();
    let mut shades = vec![String::new(); SHADES + 1];
    let mut texts = [String::new(), String::new()];
    for (index, cell) in cells.iter().enumerate() {
        let Some(HeatMapCell { text, intensity }) = cell else { continue };
        let x = x(index % columns.len());
        let y = y(index / columns.len());
        let shade = (intensity.clamp(0.0, 1.0) * SHADES as f64).ceil() as usize;
        put!(shades[shade], "M{} {}h{}v{}H{}z", Px(x), Px(y), Px(width), Px(height), Px(x));
        let x = Px(x + width / 2.0);
        let y = Px(compute_baseline(y + height / 2.0).round());
        put!(texts[usize::from(shade >= FIRST_DARK_SHADE)], r#"<text x="{x}" y="{y}">{}</text>"#, escape_xml(text));
    }
    canvas.body += r##"<g class="heat" fill="#08519c">"##;
    for (shade, path) in shades.iter().enumerate().skip(1).filter(|(_, path)| !path.is_empty()) {
        put!(canvas.body, r#"<path fill-opacity="{}" d="{path}"/>"#, shade as f64 / SHADES as f64);
    }
    let [on_light, on_dark] = texts;
    put!(canvas.body, r##"</g><g text-anchor="middle">{on_light}<g fill="#fff">{on_dark}</g></g>"##);
    let between_rows = (1..rows.len()).map(|row| [(left, y(row)), (right, y(row))]);
    canvas.draw_polylines(
        (1..columns.len()).map(|column| [(x(column), top), (x(column), bottom)]).chain(between_rows),
        GRID_STROKE,
    );
    canvas.draw_polylines([[(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]], FRAME_STROKE);

    for (row, label) in rows.iter().enumerate() {
        canvas.draw_text((left - 5.0, y(row) + height / 2.0), Anchor::End, label);
    }
    for (column, label) in columns.iter().enumerate() {
        let middle = x(column) + width / 2.0;
        if has_vertical_labels {
            canvas.draw_vertical_text((middle, bottom + 5.0), Anchor::End, label);
        } else {
            canvas.draw_text((middle, bottom + 4.0 + label.height() / 2.0), Anchor::Middle, label);
        }
    }
    let below = bottom + name_height + LINE_HEIGHT / 2.0;
    canvas.draw_vertical_text((MARGIN + row_title.height() / 2.0, top + grid_height / 2.0), Anchor::Middle, &row_title);
    canvas.draw_text((left + grid_width / 2.0, below + column_title.height() / 2.0), Anchor::Middle, &column_title);
    canvas.into_drawing(right + MARGIN, below + column_title.height() + MARGIN)
}
