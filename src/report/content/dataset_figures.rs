//! The figures that compare the learners on one data set.

use super::context::{PRIMARY_METRIC, ReportContext};
use crate::evaluation::learner_result::{LearnerResult, LearningCurvePoint};
use crate::evaluation::metric_estimate::Aggregation;
use crate::metrics::mean::compute_mean;
use crate::metrics::metric::Metric;
use crate::metrics::reliability::BIN_COUNT;
use crate::metrics::threshold_curve::InterpolatedCurves;
use crate::report::chart::axis::Axis;
use crate::report::chart::intervals::{IntervalRow, draw_intervals};
use crate::report::chart::plot::{Plot, Series};
use crate::report::chart::style::Style;
use crate::report::descriptions::abbreviate_aggregation;
use crate::report::document::Document;
use crate::report::table::cell::Cell;
use crate::text::capitalize;

/// The maximum number of lines in a figure, so that they remain distinguishable.
pub(super) const MAX_LINES: usize = 12;
/// The maximum number of markers in a figure: the number of distinct combinations of color and shape.
const MAX_MARKERS: usize = 35;
/// `report.html` embeds the confidence interval figures of this many metrics. `figures/` has all of them.
const MAX_METRICS_ON_PAGE: usize = 3;

/// A reliability diagram omits a bin with fewer predictions, whose observed frequency is mostly noise.
const MIN_BIN_SIZE: usize = 5;

/// The learners that a figure shows.
pub(super) struct PlottedLearners {
    /// The indices, in the spec's order.
    pub learners: Vec<usize>,
    /// A sentence to append to the caption if some learners are omitted; otherwise empty.
    pub caption_suffix: String,
}

impl ReportContext<'_> {
    fn create_series(&self, dataset_index: usize, learner: usize, points: Vec<(f64, f64)>) -> Series {
        Series { name: self.format_label(dataset_index, learner), style: Style::from_index(learner), points }
    }

    /// Selects at most `max_count` of the learners whose result `is_plottable`: the baseline, then the best.
    pub(super) fn select_plotted_learners(
        &self,
        dataset_index: usize,
        max_count: usize,
        is_plottable: impl Fn(&LearnerResult) -> bool,
    ) -> PlottedLearners {
        let mut learners = self.sort_best_first(dataset_index);
        learners.retain(|&learner| is_plottable(self.get_result(dataset_index, learner)));
        let caption_suffix = match learners.len() {
            count if count > max_count => format!(" Of {count} learners, the baseline and the best are shown."),
            _ => String::new(),
        };
        learners.sort_by_key(|&learner| learner != self.summary.baseline);
        learners.truncate(max_count);
        learners.sort_unstable();
        PlottedLearners { learners, caption_suffix }
    }

    pub(super) fn add_interval_figures(&self, dataset_index: usize, document: &mut Document) {
        let dataset = &self.summary.datasets[dataset_index];
        for (metric_index, metric) in self.summary.metrics.iter().enumerate() {
            let Some(first_defined) = dataset.find_defined_estimate(metric_index) else { continue };
            let PlottedLearners { learners, caption_suffix } =
                self.select_plotted_learners(dataset_index, MAX_MARKERS, |result| {
                    result.estimates[metric_index].estimate.is_some() || result.has_failed_folds()
                });
            let create_row = |learner: usize| {
                let score = &dataset.results[learner].estimates[metric_index];
                let interval = score.interval.filter(|_| score.aggregation.is_mean());
                IntervalRow {
                    name: self.format_label(dataset_index, learner),
                    style: Style::from_index(learner),
                    value: score.estimate,
                    bounds: interval.map(|interval| (interval.low, interval.high)),
                }
            };
            let rows: Vec<IntervalRow> = learners.into_iter().map(create_row).collect();
            let baseline_score = &dataset.results[self.summary.baseline].estimates[metric_index];
            let reference = baseline_score.estimate.filter(|_| rows.len() > 1);
            let aggregation = match first_defined.aggregation {
                Aggregation::Mean => String::new(),
                aggregation => format!(" ({})", abbreviate_aggregation(aggregation)),
            };
            let caption = format!(
                "{} on {}{aggregation}{}.{}{caption_suffix}",
                capitalize(metric.title()),
                dataset.name,
                if rows.iter().any(|row| row.bounds.is_some()) { ", with 95% confidence intervals" } else { "" },
                if reference.is_some() { " The dashed line is the baseline." } else { "" },
            );
            let mut figure = Document::default();
            let file_stem = format!("intervals_{}_{metric}", self.dataset_slugs[dataset_index]);
            figure.add_figure(&file_stem, &caption, &draw_intervals(metric.title(), &rows, reference));
            if metric_index >= MAX_METRICS_ON_PAGE {
                figure.html.clear();
            }
            document.append_document(figure);
        }
    }

    pub(super) fn add_fit_time_figure(&self, dataset_index: usize, document: &mut Document) {
        let dataset = &self.summary.datasets[dataset_index];
        let get_point = |result: &LearnerResult| {
            result.fit_seconds.mean.filter(|&seconds| seconds > 0.0).zip(result.estimates[PRIMARY_METRIC].estimate)
        };
        let PlottedLearners { learners, caption_suffix } =
            self.select_plotted_learners(dataset_index, MAX_MARKERS, |result| get_point(result).is_some());
        if learners.len() < 2 {
            return;
        }
        let create_marker = |learner: usize| {
            self.create_series(dataset_index, learner, get_point(&dataset.results[learner]).into_iter().collect())
        };
        let series: Vec<Series> = learners.into_iter().map(create_marker).collect();
        let metric = self.summary.metrics[PRIMARY_METRIC].title();
        let format_tick =
            |seconds: f64| Cell::from_seconds(seconds).format_value().replace(".00 ", " ").replace(".0 ", " ");
        let x_axis = Axis::new_logarithmic("mean fit time", iter_x_values(&series), format_tick);
        let startup_note = self.describe_startup_times().map(|note| format!(" {note}")).unwrap_or_default();
        let caption =
            format!("{} against fit time on {}.{caption_suffix}{startup_note}", capitalize(metric), dataset.name);
        let plot = Plot::new(x_axis, Axis::from_y_values(metric, &series), series).without_lines();
        document.add_figure(&format!("time_{}", self.dataset_slugs[dataset_index]), &caption, &plot.to_drawing());
    }

    /// A learner's AUC: the estimate in the tables if there is one, and otherwise that of its classification report.
    fn find_auc(&self, dataset_index: usize, learner: usize) -> Option<f64> {
        let result = self.get_result(dataset_index, learner);
        let metric_index = self.summary.metrics.iter().position(|&metric| metric == Metric::Auc);
        let estimate = metric_index.and_then(|index| result.estimates[index].estimate);
        estimate.or_else(|| match self.summary.datasets[dataset_index].positive {
            Some(class) => *result.class_auc.get(class)?,
            None => compute_mean(result.class_auc.iter().flatten().copied()),
        })
    }

    pub(super) fn add_roc_and_precision_recall_figures(&self, dataset_index: usize, document: &mut Document) {
        let PlottedLearners { learners, caption_suffix } =
            self.select_plotted_learners(dataset_index, MAX_LINES, |result| result.curves.is_some());
        if learners.is_empty() {
            return;
        }
        let dataset = &self.summary.datasets[dataset_index];
        let slug = &self.dataset_slugs[dataset_index];
        let collect_series = |origin: Option<(f64, f64)>,
                              get_y_values: fn(&InterpolatedCurves) -> &[f64],
                              describe_area: &dyn Fn(usize) -> Option<String>| {
            let create_curve = |&learner: &usize| {
                let y_values = get_y_values(dataset.results[learner].curves.as_ref()?);
                let points = y_values.iter().enumerate().map(|(index, &y)| (InterpolatedCurves::get_x(index), y));
                let mut series = self.create_series(dataset_index, learner, origin.into_iter().chain(points).collect());
                series.name.extend(describe_area(learner).map(|area| format!(" ({area})")));
                Some(series)
            };
            learners.iter().filter_map(create_curve).collect()
        };
        let create_plot = |x_title, y_title, series| {
            Plot::new(Axis::new_unit_interval(x_title), Axis::new_unit_interval(y_title), series).without_markers()
        };
        let classes = match dataset.positive {
            Some(class) => format!(" for the class “{}”", dataset.classes[class]),
            None => ", as the one-vs-rest macro average".to_owned(),
        };
        let averaging = if dataset.splits.len() > 1 { ", averaged over folds" } else { "" };
        let scope = format!("on {}{classes}{averaging}.{caption_suffix}", dataset.name);

        let roc_series = collect_series(Some((0.0, 0.0)), |curves| &curves.roc, &|learner| {
            self.find_auc(dataset_index, learner).map(|auc| format!("AUC {auc:.3}"))
        });
        let roc = create_plot("false positive rate", "true positive rate", roc_series)
            .with_guides([[(0.0, 0.0), (1.0, 1.0)]]);
        document.add_figure(&format!("roc_{slug}"), &format!("ROC {scope}"), &roc.to_drawing());

        let precision_recall =
            create_plot("recall", "precision", collect_series(None, |curves| &curves.precision, &|_| None));
        let caption = format!("Precision and recall {scope}");
        document.add_figure(&format!("precision-recall_{slug}"), &caption, &precision_recall.to_drawing());
    }

    pub(super) fn add_reliability_figure(&self, dataset_index: usize, document: &mut Document) {
        let list_points = |result: &LearnerResult| -> Vec<(f64, f64)> {
            let points = result.reliability_curve.iter().filter(|point| point.prediction_count >= MIN_BIN_SIZE);
            points.map(|point| (point.mean_probability, point.observed_frequency)).collect()
        };
        let PlottedLearners { learners, caption_suffix } =
            self.select_plotted_learners(dataset_index, MAX_LINES, |result| !list_points(result).is_empty());
        if learners.is_empty() {
            return;
        }
        let dataset = &self.summary.datasets[dataset_index];
        let create_curve = |learner| self.create_series(dataset_index, learner, list_points(&dataset.results[learner]));
        let x_axis = Axis::new_unit_interval("mean predicted probability");
        let y_axis = Axis::new_unit_interval("observed frequency");
        let plot = Plot::new(x_axis, y_axis, learners.into_iter().map(create_curve).collect())
            .with_tall_frame()
            .with_guides([[(0.0, 0.0), (1.0, 1.0)]]);
        let class = match dataset.positive {
            Some(class) => format!("the class “{}”", dataset.classes[class]),
            None => "each row's most probable class".to_owned(),
        };
        let caption = format!(
            "Reliability diagram on {} for {class}: all test predictions in {BIN_COUNT} equal bins, omitting bins of \
             fewer than {MIN_BIN_SIZE}. The dashed line is perfect calibration.{caption_suffix}",
            dataset.name
        );
        document.add_figure(
            &format!("reliability_{}", self.dataset_slugs[dataset_index]),
            &caption,
            &plot.to_drawing(),
        );
    }

    pub(super) fn add_learning_curve_figure(&self, dataset_index: usize, document: &mut Document) {
        let dataset = &self.summary.datasets[dataset_index];
        let PlottedLearners { learners, caption_suffix } =
            self.select_plotted_learners(dataset_index, MAX_LINES, |result| result.learning_curve.len() > 1);
        let mut series = Vec::new();
        for learner in learners {
            let collect_points = |get_score: fn(&LearningCurvePoint) -> Option<f64>| {
                let points = dataset.results[learner].learning_curve.iter().filter(|point| point.failed_count == 0);
                points.filter_map(|point| Some((point.mean_training_size, get_score(point)?))).collect()
            };
            let test_points = collect_points(|point| point.test[PRIMARY_METRIC].mean);
            let training_points = collect_points(|point| point.training.as_ref()?[PRIMARY_METRIC].mean);
            series.extend(self.create_series(dataset_index, learner, test_points).with_secondary(training_points));
        }
        if series.is_empty() {
            return;
        }
        let metric = self.summary.metrics[PRIMARY_METRIC].title();
        let x_axis = Axis::new_linear("training rows", iter_x_values(&series));
        let legend = self.get_training_legend();
        let caption = format!("Learning curves on {}: mean {metric} over folds.{legend}{caption_suffix}", dataset.name);
        let plot = Plot::new(x_axis, Axis::from_y_values(metric, &series), series);
        document.add_figure(&format!("learning_{}", self.dataset_slugs[dataset_index]), &caption, &plot.to_drawing());
    }

    /// A sentence to append to the caption of a figure with training scores; empty if the study has none.
    pub(super) fn get_training_legend(&self) -> &'static str {
        if self.manifest.training_scores { " Dotted lines with hollow markers are training scores." } else { "" }
    }
}

fn iter_x_values(series: &[Series]) -> impl Iterator<Item = f64> {
    series.iter().flat_map(|series| &series.points).map(|&(x, _)| x)
}
