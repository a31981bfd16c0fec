//! Linear and logarithmic axes with ticks.

use super::canvas::{Anchor, Canvas, FIGURE_WIDTH, GRID_STROKE, Label, find_max_size};

/// A tick label wraps at this width.
pub(crate) const MAX_TICK_LABEL_WIDTH: f64 = 76.0;

/// A titled range of values, with ticks.
pub(crate) struct Axis {
    pub title: String,
    /// The bounds, in log10 units for a logarithmic axis.
    range: (f64, f64),
    is_log: bool,
    pub ticks: Vec<(f64, Label)>,
}

/// The minimum and maximum of the finite `values`.
fn find_finite_range(values: impl IntoIterator<Item = f64>) -> Option<(f64, f64)> {
    let finite = values.into_iter().filter(|value| value.is_finite());
    finite.map(|value| (value, value)).reduce(|(low, high), (value, _)| (low.min(value), high.max(value)))
}

/// Widens a range by `fraction` on each side, so that no marker lies on the frame.
fn pad_range((low, high): (f64, f64), fraction: f64) -> (f64, f64) {
    let margin = if high > low { (high - low) * fraction } else { 0.5 };
    (low - margin, high + margin)
}

impl Axis {
    /// A linear axis that covers `values`, with ticks at multiples of 1, 2 or 5 times a power of ten.
    pub(crate) fn new_linear(title: &str, values: impl IntoIterator<Item = f64>) -> Self {
        let (mut low, mut high) = find_finite_range(values).unwrap_or((0.0, 1.0));
        if high - low <= 1e-6 * high.abs() {
            // Scores are bounded by 0 and 1, so a single value is padded on one side only.
            (low, high) = if high == 0.0 { (0.0, 0.1) } else { (low - 0.1 * low.abs(), high) };
        }
        let min_step = (high - low) / 6.0;
        let power = libm::exp10(libm::log10(min_step).floor());
        let step = power * [1.0, 2.0, 5.0].into_iter().find(|factor| power * factor >= min_step).unwrap_or(10.0);
        let digits = (-libm::log10(step) - 1e-9).ceil().max(0.0) as usize;
        let range = pad_range((low, high), 0.04);
        let ticks = ((range.0 / step).ceil() as i64..=(range.1 / step).floor() as i64).map(|tick| tick as f64 * step);
        let ticks = ticks.map(|tick| (tick, Label::new(&format!("{tick:.digits$}"), FIGURE_WIDTH))).collect();
        Self { title: title.to_owned(), range, is_log: false, ticks }
    }

    /// An axis from 0 to 1.
    pub(crate) fn new_unit_interval(title: &str) -> Self {
        Self { range: (-0.015, 1.015), ..Self::new_linear(title, [0.0, 1.0]) }
    }

    /// A logarithmic axis that covers the positive `values`, with tick labels from `format`.
    pub(crate) fn new_logarithmic(
        title: &str,
        values: impl IntoIterator<Item = f64>,
        format: impl Fn(f64) -> String,
    ) -> Self {
        let (low, high) = find_finite_range(values.into_iter().map(libm::log10)).unwrap_or((0.0, 1.0));
        // Less than a decade might hold a single tick.
        let padding = (1.0 - (high - low)).max(0.0) / 2.0;
        let range = pad_range((low - padding, high + padding), 0.05);
        let factors: &[f64] = if high - low > 2.0 { &[1.0] } else { &[1.0, 2.0, 5.0] };
        let powers = (range.0.floor() as i32..=range.1.ceil() as i32).map(|power| libm::exp10(f64::from(power)));
        let ticks = powers.flat_map(|power| factors.iter().map(move |factor| factor * power));
        let ticks = ticks.filter(|&tick| (range.0..=range.1).contains(&libm::log10(tick)));
        let ticks = ticks.map(|tick| (tick, Label::new(&format(tick), FIGURE_WIDTH))).collect();
        Self { title: title.to_owned(), range, is_log: true, ticks }
    }

    /// An axis with exactly these ticks.
    pub(crate) fn from_ticks(title: &str, mut ticks: Vec<(f64, String)>, is_log: bool) -> Self {
        ticks.sort_by(|a, b| a.0.total_cmp(&b.0));
        let positions = ticks.iter().map(|&(value, _)| if is_log { libm::log10(value) } else { value });
        let range = pad_range(find_finite_range(positions).unwrap_or((0.0, 1.0)), 0.06);
        let ticks = ticks.iter().map(|(value, text)| (*value, Label::new(text, MAX_TICK_LABEL_WIDTH))).collect();
        Self { title: title.to_owned(), range, is_log, ticks }
    }

    /// The pixel coordinate of `value` on an axis that spans the pixels `from` to `to`.
    pub(crate) fn to_pixel(&self, value: f64, (from, to): (f64, f64)) -> f64 {
        let value = if self.is_log { libm::log10(value) } else { value };
        from + (to - from) * ((value - self.range.0) / (self.range.1 - self.range.0)).clamp(0.0, 1.0)
    }

    /// The margin that the last tick label needs beyond the end of a horizontal axis.
    pub(crate) fn measure_overhang(&self) -> f64 {
        self.ticks.last().map_or(0.0, |(_, label)| label.width / 2.0).max(10.0)
    }

    /// Draws the axis below a plot area, with vertical grid lines. Returns the y coordinate of its lower edge.
    pub(crate) fn draw_below(&self, canvas: &mut Canvas, x_range: (f64, f64), (top, bottom): (f64, f64)) -> f64 {
        let mut free_from = 0.0;
        let positioned = self.ticks.iter().map(|(value, label)| (self.to_pixel(*value, x_range), label));
        let visible = positioned.filter(|(x, label)| {
            let fits = x - label.width / 2.0 >= free_from;
            if fits {
                free_from = x + label.width / 2.0 + 5.0;
            }
            fits
        });
        let visible: Vec<(f64, &Label)> = visible.collect();
        canvas.draw_polylines(visible.iter().map(|&(x, _)| [(x, top), (x, bottom)]), GRID_STROKE);
        for &(x, label) in &visible {
            // The offset clears a label of the y axis at the corner.
            canvas.draw_text((x, bottom + 6.0 + label.height() / 2.0), Anchor::Middle, label);
        }
        let below_ticks = bottom + 9.0 + find_max_size(visible.iter().map(|(_, label)| label.height()));
        let title = Label::new(&self.title, x_range.1 - x_range.0);
        canvas.draw_text(((x_range.0 + x_range.1) / 2.0, below_ticks + title.height() / 2.0), Anchor::Middle, &title);
        below_ticks + title.height()
    }
}
