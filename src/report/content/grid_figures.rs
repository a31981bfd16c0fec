//! The figures of hyperparameter grids: validation curves, heat maps, and error against ensemble size.

use super::context::{PRIMARY_METRIC, ReportContext, add_problem_marks, collect_distinct, group_by_key};
use super::dataset_figures::MAX_LINES;
use crate::evaluation::learner_result::LearnerResult;
use crate::metrics::metric::Metric;
use crate::report::chart::axis::Axis;
use crate::report::chart::heat_map::{HeatMapAxis, HeatMapCell, draw_heat_map};
use crate::report::chart::plot::{Plot, Series};
use crate::report::chart::style::Style;
use crate::report::document::Document;
use crate::report::slug::make_unique_slugs;
use crate::report::table::cell::Cell;
use crate::spec::parameter_grid::format_value;
use crate::store::records::learner_entry::GridPoint;
use crate::text::capitalize;
use serde_json::Value as Json;

/// A grid of more than two keys gets a heat map for at most this many combinations of its other keys.
const MAX_HEAT_MAPS: usize = 6;

/// A learner that is one point of a grid.
#[derive(Clone, Copy)]
struct GridLearner<'a> {
    /// The index among the study's learners.
    index: usize,
    point: &'a GridPoint,
}

impl<'a> GridLearner<'a> {
    fn get_key(self, key_index: usize) -> &'a String {
        let (key, _) = &self.point.values[key_index];
        key
    }

    fn get_value(self, key_index: usize) -> &'a Json {
        let (_, value) = &self.point.values[key_index];
        value
    }
}

/// The learners of a grid that differ only in some keys.
struct GridSlice<'a> {
    /// The learners' name without those keys.
    name: String,
    learners: Vec<GridLearner<'a>>,
}

/// Partitions `learners` into slices within which only the keys at `free_keys` vary.
fn slice_grid<'a>(learners: &[GridLearner<'a>], free_keys: &[usize]) -> Vec<GridSlice<'a>> {
    let format_name = |point: &GridPoint| {
        let fixed_values = point.values.iter().enumerate().filter(|(key_index, _)| !free_keys.contains(key_index));
        let fixed: Vec<String> =
            fixed_values.map(|(_, (key, value))| format!("{key}={}", format_value(value))).collect();
        if fixed.is_empty() { point.learner.clone() } else { format!("{}[{}]", point.learner, fixed.join(",")) }
    };
    let groups = group_by_key(learners.iter().map(|&learner| (format_name(learner.point), learner)));
    groups.into_iter().map(|(name, learners)| GridSlice { name, learners }).collect()
}

/// A slice along the key `members`.
struct EnsembleSlice<'a> {
    slice: GridSlice<'a>,
    size_key_index: usize,
}

/// The x axis of a key: to scale if all its values are numbers, otherwise evenly spaced.
struct GridAxis {
    /// The position and the label of each distinct value.
    ticks: Vec<(f64, String)>,
    is_logarithmic: bool,
}

impl GridAxis {
    fn from_values<'a>(values: impl Iterator<Item = &'a Json>) -> Self {
        const MIN_LOGARITHMIC_RATIO: f64 = 16.0;
        let values = collect_distinct(values);
        let numbers: Option<Vec<f64>> = values.iter().map(|value| value.as_f64()).collect();
        let is_logarithmic = numbers.as_ref().is_some_and(|numbers| {
            let min = numbers.iter().copied().fold(f64::INFINITY, f64::min);
            min > 0.0 && numbers.iter().any(|&number| number >= MIN_LOGARITHMIC_RATIO * min)
        });
        let positions = numbers.unwrap_or_else(|| (0..values.len()).map(|index| index as f64).collect());
        Self { ticks: positions.into_iter().zip(values.into_iter().map(format_value)).collect(), is_logarithmic }
    }

    /// A point for each learner of `slice` for which `get_y` is defined, sorted by x.
    fn collect_points(
        &self,
        slice: &GridSlice,
        key_index: usize,
        get_y: impl Fn(usize) -> Option<f64>,
    ) -> Vec<(f64, f64)> {
        let get_point = |learner: &GridLearner| {
            let text = format_value(learner.get_value(key_index));
            let &(x, _) = self.ticks.iter().find(|(_, label)| *label == text)?;
            Some((x, get_y(learner.index)?))
        };
        let mut points: Vec<(f64, f64)> = slice.learners.iter().filter_map(get_point).collect();
        points.sort_by(|(first_x, _), (second_x, _)| first_x.total_cmp(second_x));
        points
    }

    fn into_plot(self, x_title: &str, y_title: &str, series: Vec<Series>) -> Plot {
        let x_axis = Axis::from_ticks(x_title, self.ticks, self.is_logarithmic);
        Plot::new(x_axis, Axis::from_y_values(y_title, &series), series)
    }
}

impl ReportContext<'_> {
    pub(super) fn add_grid_figures(&self, dataset_index: usize, document: &mut Document) {
        let grids = group_by_key(self.manifest.learners.iter().enumerate().filter_map(|(index, learner)| {
            let point = learner.grid.as_ref()?;
            Some((&point.learner, GridLearner { index, point }))
        }));
        let grid_slugs = make_unique_slugs(grids.iter().map(|(name, _)| *name), "learner");
        let mut ensembles = Vec::new();
        for ((_, learners), grid_slug) in grids.iter().zip(grid_slugs) {
            let first = learners[0];
            let keys: Vec<&String> = first.point.values.iter().map(|(key, _)| key).collect();
            let key_slugs = make_unique_slugs(keys.iter().copied(), "key");
            let slug = format!("{}_{grid_slug}", self.dataset_slugs[dataset_index]);
            let is_varying =
                |&key: &usize| learners.iter().any(|learner| learner.get_value(key) != first.get_value(key));
            let is_numeric = |&key: &usize| learners.iter().any(|learner| learner.get_value(key).is_number());
            let mut varying_keys: Vec<usize> = (0..keys.len()).filter(is_varying).collect();
            for key_index in varying_keys.iter().copied().filter(is_numeric) {
                let file_stem = format!("validation_{slug}_{}", key_slugs[key_index]);
                self.add_validation_curve_figure(dataset_index, learners, key_index, &file_stem, document);
                if keys[key_index] == "members" {
                    let slices = slice_grid(learners, &[key_index]);
                    ensembles
                        .extend(slices.into_iter().map(|slice| EnsembleSlice { slice, size_key_index: key_index }));
                }
            }
            // An SVM's heat map has `c` in the rows and `gamma` in the columns.
            varying_keys.sort_by_key(|&key_index| match keys[key_index].rsplit('.').next() {
                Some("c") => 0,
                Some("gamma") => 1,
                _ => 2,
            });
            if let Some(&axis_keys) = varying_keys.first_chunk::<2>() {
                for (index, slice) in slice_grid(learners, &axis_keys).iter().take(MAX_HEAT_MAPS).enumerate() {
                    let suffix = if varying_keys.len() > 2 { format!("_{}", index + 1) } else { String::new() };
                    self.add_heat_map(dataset_index, slice, axis_keys, &format!("heat-map_{slug}{suffix}"), document);
                }
            }
        }
        self.add_ensemble_size_figure(dataset_index, &ensembles, document);
    }

    fn iter_slice_results(&self, dataset_index: usize, slice: &GridSlice) -> impl Iterator<Item = &LearnerResult> {
        slice.learners.iter().map(move |learner| self.get_result(dataset_index, learner.index))
    }

    /// The line of `slice`, whose name has a suffix if fits failed or did not converge.
    fn create_grid_series(&self, dataset_index: usize, slice: &GridSlice, points: Vec<(f64, f64)>) -> Series {
        let mut name = slice.name.clone();
        if self.iter_slice_results(dataset_index, slice).any(LearnerResult::has_failed_folds) {
            name += " (some failed)";
        }
        if self.iter_slice_results(dataset_index, slice).any(LearnerResult::has_unconverged_folds) {
            name += " (some unconverged)";
        }
        Series { name, style: Style::from_index(slice.learners[0].index), points }
    }

    fn add_validation_curve_figure(
        &self,
        dataset_index: usize,
        learners: &[GridLearner],
        key_index: usize,
        file_stem: &str,
        document: &mut Document,
    ) {
        let axis = GridAxis::from_values(learners.iter().map(|learner| learner.get_value(key_index)));
        let get_test_score = |learner: usize| self.get_primary_estimate(dataset_index, learner);
        let get_training_score = |learner: usize| {
            let score = &self.get_result(dataset_index, learner).estimates[PRIMARY_METRIC];
            score.estimate.and(score.training.as_ref()?.mean)
        };
        let slices = slice_grid(learners, &[key_index]);
        let mut series = Vec::new();
        for slice in slices.iter().step_by(slices.len().div_ceil(MAX_LINES)) {
            let test_points = axis.collect_points(slice, key_index, get_test_score);
            let training_points = axis.collect_points(slice, key_index, get_training_score);
            series.extend(self.create_grid_series(dataset_index, slice, test_points).with_secondary(training_points));
        }
        if series.is_empty() {
            return;
        }
        let metric = self.summary.metrics[PRIMARY_METRIC].title();
        let key = learners[0].get_key(key_index);
        let caption = format!(
            "{} of {} against {key} on {}.{}{}",
            capitalize(metric),
            learners[0].point.learner,
            self.summary.datasets[dataset_index].name,
            self.get_training_legend(),
            if slices.len() > MAX_LINES { " Evenly spaced values of the other hyperparameters are shown." } else { "" }
        );
        document.add_figure(file_stem, &caption, &axis.into_plot(key, metric, series).to_drawing());
    }

    /// `axis_keys` are the indices of the keys of the rows and of the columns.
    fn add_heat_map(
        &self,
        dataset_index: usize,
        slice: &GridSlice,
        axis_keys: [usize; 2],
        file_stem: &str,
        document: &mut Document,
    ) {
        let metric = self.summary.metrics[PRIMARY_METRIC];
        let get_score = |learner: &GridLearner| {
            self.get_primary_estimate(dataset_index, learner.index).map(|value| metric.to_higher_is_better(value))
        };
        let Some(worst) = slice.learners.iter().filter_map(get_score).reduce(f64::min) else { return };
        let best = slice.learners.iter().filter_map(get_score).fold(worst, f64::max);
        let [row_labels, column_labels] = axis_keys
            .map(|key| collect_distinct(slice.learners.iter().map(|learner| format_value(learner.get_value(key)))));
        let mut cells = vec![None; row_labels.len() * column_labels.len()];
        for learner in &slice.learners {
            let result = self.get_result(dataset_index, learner.index);
            let estimate = Cell::from_number(result.estimates[PRIMARY_METRIC].estimate, 3);
            let text = add_problem_marks(estimate, result).format_with_symbols();
            let shade =
                get_score(learner).map_or(0.0, |score| 0.05 + 0.95 * (score - worst) / (best - worst).max(1e-9));
            let find_label = |labels: &[String], key_index| {
                let value = format_value(learner.get_value(key_index));
                labels.iter().position(|label| *label == value).unwrap_or(0)
            };
            let row = find_label(&row_labels, axis_keys[0]);
            let column = find_label(&column_labels, axis_keys[1]);
            cells[row * column_labels.len() + column] = Some(HeatMapCell { text, intensity: shade });
        }
        let [row_key, column_key] = axis_keys.map(|key_index| slice.learners[0].get_key(key_index).as_str());
        let has_unconverged = self.iter_slice_results(dataset_index, slice).any(LearnerResult::has_unconverged_folds);
        let caption = format!(
            "{} of {} by {row_key} and {column_key} on {}; a stronger colour is better{}.",
            capitalize(metric.title()),
            slice.name,
            self.summary.datasets[dataset_index].name,
            if has_unconverged { ", and ? marks fits that did not converge" } else { "" }
        );
        let rows = HeatMapAxis { title: row_key, labels: &row_labels };
        let columns = HeatMapAxis { title: column_key, labels: &column_labels };
        document.add_figure(file_stem, &caption, &draw_heat_map(rows, columns, &cells));
    }

    /// The estimate of the error rate if the study has `error` or `accuracy`, and otherwise the pooled error rate.
    fn get_error_rate(&self, result: &LearnerResult) -> Option<f64> {
        let get_estimate =
            |metric| result.estimates[self.summary.metrics.iter().position(|&other| other == metric)?].estimate;
        get_estimate(Metric::Error).or_else(|| Some(1.0 - get_estimate(Metric::Accuracy)?)).or_else(|| {
            result.confusion.label_counts().compute_metric(Metric::Error, None).filter(|_| !result.has_failed_folds())
        })
    }

    fn add_ensemble_size_figure(&self, dataset_index: usize, ensembles: &[EnsembleSlice], document: &mut Document) {
        let axis = GridAxis::from_values(ensembles.iter().flat_map(|ensemble| {
            ensemble.slice.learners.iter().map(|learner| learner.get_value(ensemble.size_key_index))
        }));
        let get_test_error = |learner: usize| self.get_error_rate(self.get_result(dataset_index, learner));
        let get_out_of_bag_error =
            |learner: usize| Some(1.0 - self.get_result(dataset_index, learner).out_of_bag.as_ref()?.mean?);
        let mut series = Vec::new();
        let mut has_out_of_bag = false;
        for EnsembleSlice { slice, size_key_index } in ensembles.iter().take(MAX_LINES) {
            let test_points = axis.collect_points(slice, *size_key_index, get_test_error);
            let out_of_bag_points = axis.collect_points(slice, *size_key_index, get_out_of_bag_error);
            has_out_of_bag |= !out_of_bag_points.is_empty();
            series.extend(self.create_grid_series(dataset_index, slice, test_points).with_secondary(out_of_bag_points));
        }
        if series.is_empty() {
            return;
        }
        let caption = format!(
            "Test error against ensemble size on {}.{}{}",
            self.summary.datasets[dataset_index].name,
            if has_out_of_bag { " Dotted lines with hollow markers are out-of-bag errors." } else { "" },
            if ensembles.len() > MAX_LINES { " The first ensembles of the spec are shown." } else { "" }
        );
        let file_stem = format!("ensemble-size_{}", self.dataset_slugs[dataset_index]);
        document.add_figure(&file_stem, &caption, &axis.into_plot("members", "error", series).to_drawing());
    }
}
