//! The chart of `foldwise history`: scores and times over commits.

use crate::report::chart::axis::Axis;
use crate::report::chart::canvas::Drawing;
use crate::report::chart::plot::{Plot, Series};
use crate::report::chart::style::Style;

/// The axis has space for far fewer commit labels than this.
const MAX_TICKS: usize = 200;
/// Only the latest change points are marked, because each takes a line of the legend.
const MAX_MARKED_CHANGE_POINTS: usize = 12;

/// One metric's time series over commits.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Trend {
    /// The data set and learner, such as `iris, svm`.
    pub title: String,
    /// The y-axis title, such as `F1` or `fit seconds`.
    pub unit: String,
    /// Each commit's label and value, oldest first.
    pub points: Vec<(String, f64)>,
    /// The index into `points` of the first commit after each change point.
    pub change_points: Vec<usize>,
}

/// Renders an SVG file with one panel per trend. Dashed lines mark the latest change points.
pub(crate) fn render_trend_chart(trends: &[Trend]) -> String {
    let panels = trends.iter().map(|trend| (trend.title.as_str(), draw_panel(trend)));
    Drawing::from_panels(panels.collect()).to_svg_file("Trends over commits; a dashed line marks a change point")
}

fn draw_panel(trend: &Trend) -> Drawing {
    let numbered = || trend.points.iter().enumerate().map(|(index, (label, value))| (index as f64, label, *value));
    // The ticks also set the range of the axis, so they include the last commit.
    let stride = trend.points.len().div_ceil(MAX_TICKS);
    let has_tick = |index: usize| index.is_multiple_of(stride) || index + 1 == trend.points.len();
    let ticks = numbered().filter(|&(x, ..)| has_tick(x as usize)).map(|(x, label, _)| (x, label.clone())).collect();
    let points: Vec<_> = numbered().map(|(x, _, y)| (x, y)).filter(|(_, y)| y.is_finite()).collect();
    let y = Axis::new_linear(&trend.unit, points.iter().map(|&(_, y)| y));
    // The axis may omit the label of a change point, so the legend names it.
    let latest = &trend.change_points[trend.change_points.len().saturating_sub(MAX_MARKED_CHANGE_POINTS)..];
    let change_points =
        latest.iter().filter_map(|&point_index| Some((point_index as f64, trend.points.get(point_index)?)));
    let marked = change_points.clone().enumerate().map(|(index, (x, (label, y)))| Series {
        name: format!("change point at {label}"),
        style: Style::from_index(index + 1),
        points: vec![(x, *y)],
    });
    let series = Series { name: String::new(), style: Style::from_index(0), points };
    Plot::new(Axis::from_ticks("commit", ticks, false), y, std::iter::once(series).chain(marked).collect())
        .with_guides(change_points.map(|(x, _)| [(x - 0.5, f64::NEG_INFINITY), (x - 0.5, f64::INFINITY)]))
        .to_drawing()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trend_chart_labels_its_change_points() {
        let points =
            [("aaa", 0.9), ("<b>", 0.8), ("ccc", 0.8)].map(|(commit, value)| (commit.to_owned(), value)).into();
        let trend = Trend { title: "iris & svm".into(), unit: "F1".into(), points, change_points: vec![1] };
        let svg = render_trend_chart(&[trend]);
        let document = roxmltree::Document::parse(&svg).unwrap();
        let texts = document.descendants().filter(|node| node.has_tag_name("text"));
        let labels = texts.map(|node| node.text().unwrap_or_default()).collect::<Vec<_>>().join("|");
        for expected in ["iris & svm", "aaa|<b>|ccc", "change point at <b>"] {
            assert!(labels.contains(expected), "no `{expected}` in {labels}");
        }
    }
}
