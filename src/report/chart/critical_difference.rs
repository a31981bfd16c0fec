//! The critical-difference diagram of Demšar (2006).

use super::canvas::{Anchor, Canvas, Drawing, FIGURE_WIDTH, LINE_HEIGHT, Label, MARGIN, TEXT_STROKE, find_max_size};
use super::style::Style;
use std::ops::RangeInclusive;

/// A learner in the diagram.
pub(crate) struct RankedLearner {
    pub name: String,
    pub style: Style,
    pub mean_rank: f64,
}

/// Draws `learners`, which are sorted best first, on an axis of mean ranks. Each of `groups` is a range of learners that
/// are not significantly different, and is drawn as a bar. `legend` is written below the diagram.
pub(crate) fn draw_rank_diagram(learners: &[RankedLearner], groups: &[RangeInclusive<usize>], legend: &str) -> Drawing {
    let labels: Vec<Label> = learners
        .iter()
        .map(|learner| Label::new(&format!("{} ({:.2})", learner.name, learner.mean_rank), 200.0))
        .collect();
    let half = learners.len().div_ceil(2);
    let margin = |labels: &[Label]| MARGIN + find_max_size(labels.iter().map(|label| label.width)) + 14.0;
    let left = margin(&labels[..half]);
    let right_margin = margin(&labels[half..]);
    let width = (left + 180.0 + right_margin).ceil().max(FIGURE_WIDTH);
    let right = width - right_margin;
    let last_rank = learners.len().max(2);
    let per_rank = (right - left) / (last_rank - 1) as f64;
    let to_x = |rank: f64| left + (rank - 1.0) * per_rank;

    let mut canvas = Canvas::default();
    let title = Label::new("mean rank", FIGURE_WIDTH);
    canvas.draw_text(((left + right) / 2.0, MARGIN + LINE_HEIGHT / 2.0), Anchor::Middle, &title);
    let top = MARGIN + LINE_HEIGHT + 2.0;
    let axis = top + LINE_HEIGHT + 7.0;
    let ticks = (1..=last_rank).step_by((19.0 / per_rank).ceil() as usize).map(|rank| (rank, to_x(rank as f64)));
    for (rank, x) in ticks.clone() {
        canvas.draw_text((x, top + LINE_HEIGHT / 2.0), Anchor::Middle, &Label::new(&rank.to_string(), FIGURE_WIDTH));
    }
    canvas.draw_polylines(
        ticks.map(|(_, x)| [(x, axis - 5.0), (x, axis)]).chain([[(left, axis), (right, axis)]]),
        TEXT_STROKE,
    );

    let compute_bar_y = |index: usize| axis + 11.0 + 6.0 * index as f64;
    let mut bottom = 0.0_f64;
    // On each side the outermost learner comes first, so that no two lines cross.
    let sides: [(Vec<usize>, _, _); 2] = [
        ((0..half).collect(), left - 10.0, Anchor::End),
        ((half..learners.len()).rev().collect(), right + 10.0, Anchor::Start),
    ];
    for (side, edge, anchor) in sides {
        let mut top = compute_bar_y(groups.len()) - 2.0;
        for index in side {
            let RankedLearner { style, mean_rank, .. } = &learners[index];
            let label = &labels[index];
            let x = to_x(*mean_rank);
            let y = top + label.height() / 2.0 + 2.0;
            canvas.draw_polylines([[(x, axis), (x, y), (edge, y)]], &style.format_solid_stroke());
            style.draw_markers(&mut canvas, &[(x, axis)]);
            canvas.draw_text((edge + 4.0_f64.copysign(edge - left), y), anchor, label);
            top += label.height() + 4.0;
        }
        bottom = bottom.max(top);
    }
    let bars = groups.iter().enumerate().map(|(index, group)| {
        let y = compute_bar_y(index);
        [(to_x(learners[*group.start()].mean_rank) - 3.0, y), (to_x(learners[*group.end()].mean_rank) + 3.0, y)]
    });
    canvas.draw_polylines(bars, &format!(r#"{TEXT_STROKE} stroke-width="3" stroke-linecap="round""#));
    let legend = Label::new(legend, width - 2.0 * MARGIN);
    canvas.draw_text((width / 2.0, bottom + MARGIN + legend.height() / 2.0), Anchor::Middle, &legend);
    canvas.into_drawing(width, bottom + legend.height() + 2.0 * MARGIN)
}
