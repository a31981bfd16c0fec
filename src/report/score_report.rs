//! The output of `foldwise score`.

use super::content::class_reports::{build_classification_report, build_confusion_table};
use super::content::context::group_by_key;
use super::content::inference_cells::create_interval_cell;
use super::descriptions::describe_no_test_reason;
use super::score_comparison::describe_methods;
use super::table::cell::Cell;
use super::table::model::Table;
use super::text::wrap_paragraph;
use super::weight_sum::WeightSum;
use crate::evaluation::comparison::{NoTestReason, TestKind};
use crate::evaluation::prediction_comparison::{ScoreInterval, compute_intervals};
use crate::evaluation::prediction_scores::{MetricScores, PredictionScores, RocCurve};
use crate::io::csv_escape::format_csv_field;
use crate::io::predictions::table::PredictionTable;
use crate::metrics::metric::{Metric, Requirement};
use crate::stats::test_set_bootstrap::plan::RESAMPLE_COUNT;
use crate::text::{format_count, join_with_and};
use serde_json::{Value as Json, json};

/// The maximum number of classes of a confusion matrix on the terminal.
const MAX_DISPLAYED_CLASSES: usize = 100;

/// One learner's confusion matrix, classification report and metrics, in lines of at most `width` columns.
/// `group_name` is the file's column of groups.
pub(crate) fn render_score_text(scores: &PredictionScores, group_name: Option<&str>, width: usize) -> String {
    let PredictionScores { learner, classes, positive, confusion, class_auc, .. } = scores;
    let learner = if learner.is_empty() { String::new() } else { format!("Learner: {learner}. ") };
    let averaging = match *positive {
        Some(class) => format!("The positive class is {}.", classes[class]),
        None => "Precision, recall, F1 and AUC are averaged over the classes.".to_owned(),
    };
    let row_count = confusion.label_counts().row_count();
    let weighting = match scores.is_weighted {
        true => format!(", with sample weights that sum to {}", WeightSum(confusion.label_counts().total_weight())),
        false => String::new(),
    };
    let heading = format!("{learner}Rows: {row_count}{weighting}. Classes: {}. {averaging}", classes.len());
    let mut sections = vec![wrap_paragraph(&heading, width)];
    let mut report = build_classification_report(classes, confusion, class_auc, *positive, scores.is_weighted);
    if classes.len() <= MAX_DISPLAYED_CLASSES {
        sections.push(build_confusion_table(classes, confusion).to_terminal(width));
    } else {
        report.add_note("The confusion matrix is too large to show; --json has it.");
    }
    sections.push(report.to_terminal(width));
    sections.push(build_metric_table(scores, group_name).to_terminal(width));
    sections.join("\n")
}

fn build_metric_table(scores: &PredictionScores, group_name: Option<&str>) -> Table {
    let has_folds = scores.fold_count() > 1;
    let intervals = compute_intervals(scores);
    let has_intervals = intervals.iter().flatten().any(Result::is_ok);
    let last_column = if has_folds { Some("over folds") } else { has_intervals.then_some("95% interval") };
    let mut table = Table::new("Metrics", ["metric", "value"].into_iter().chain(last_column));
    for (MetricScores { metric, value, folds }, interval) in scores.metrics.iter().zip(&intervals) {
        if scores.meets_requirement(metric.get_requirement()) {
            let last_cell = match has_folds {
                true => Cell::from_estimate(folds.mean, folds.sd),
                false => create_interval_cell(interval.and_then(Result::ok).map(|interval| interval.bounds)),
            };
            table.add_row([metric.name().into(), Cell::from_number(*value, 3), last_cell]);
        }
    }
    add_interval_notes(&mut table, &intervals, find_groups(scores, group_name));
    if !scores.meets_requirement(Requirement::Ranking) {
        table.add_note(
            "AUC, average precision, log loss, Brier score and calibration error need score:<class> columns.",
        );
    } else if !scores.meets_requirement(Requirement::Probabilities) {
        table.add_note("Log loss, Brier score and calibration error need probabilities with a sum of 1.");
    }
    if has_folds {
        table.add_note("A value is pooled over all folds; beside it are the mean and standard deviation over folds.");
    }
    if let Some(warning) = describe_unpooled_metrics(scores) {
        table.add_note(warning + ".");
    }
    table
}

/// The name of the column of groups and the number of groups, if the bootstrap of `scores` resamples them.
fn find_groups<'a>(scores: &PredictionScores, group_name: Option<&'a str>) -> Option<(&'a str, usize)> {
    group_name.zip(scores.test_set.as_ref()?.group_count)
}

/// Names the method of each of `intervals`, which are those of [`Metric::ALL`], or the reason that there is none.
fn add_interval_notes(
    table: &mut Table,
    intervals: &[Option<Result<ScoreInterval, NoTestReason>>],
    groups: Option<(&str, usize)>,
) {
    let iter_intervals = || intervals.iter().zip(Metric::ALL).filter_map(|(&result, metric)| Some((result?, metric)));
    let describe_method = |method: TestKind| match method {
        TestKind::McNemar => "Wilson's".to_owned(),
        TestKind::DeLong => "DeLong's".to_owned(),
        _ => format!("a bootstrap of {RESAMPLE_COUNT} resamples"),
    };
    let methods = iter_intervals().filter_map(|(result, metric)| Some((result.ok()?.method, metric)));
    let methods = describe_methods(methods, describe_method);
    if !methods.is_empty() {
        table.add_note(format!("Intervals: {methods}."));
    }
    if let Some((name, count)) = groups {
        let groups = format_count(count, "group");
        table.add_note(format!("The sampling units are the {groups} in the column {name}; --group changes that."));
    }
    let omissions = iter_intervals().filter_map(|(result, metric)| Some((result.err()?, metric.name())));
    for (reason, metrics) in group_by_key(omissions) {
        let scope = if methods.is_empty() { String::new() } else { format!(" for {}", join_with_and(metrics)) };
        table.add_note(format!("There is no confidence interval{scope}, because {}.", describe_no_test_reason(reason)));
    }
}

/// A warning that the ranking metrics are means over folds, if there are several folds with scores.
pub(crate) fn describe_unpooled_metrics(scores: &PredictionScores) -> Option<String> {
    (scores.fold_count() > 1 && scores.meets_requirement(Requirement::Ranking)).then(|| {
        format!(
            "AUC and average precision are means over those of the {} folds that have two classes, since scores of \
             different folds are not comparable; --pool takes all rows as one test set",
            scores.fold_count()
        )
    })
}

/// The output of `--json`.
pub(crate) fn render_score_json(scores: &PredictionScores, group_name: Option<&str>) -> Json {
    let intervals = compute_intervals(scores);
    let iter_intervals = || Metric::ALL.into_iter().map(Metric::name).zip(intervals.iter().copied());
    let render_interval = |ScoreInterval { method, bounds }| {
        let method = if method == TestKind::McNemar { json!("wilson") } else { json!(method) };
        json!({"ci_low": bounds.low, "ci_high": bounds.high, "method": method})
    };
    let (group_name, group_count) = find_groups(scores, group_name).unzip();
    let PredictionScores { classes, confusion, metrics, .. } = scores;
    let render_class = |class: usize| {
        let counts = confusion.label_counts().get_class(class);
        json!({
            "support": WeightSum(counts.support),
            "precision": counts.compute_precision(),
            "recall": counts.compute_recall(),
            "f1": counts.compute_f1(),
            "auc": scores.class_auc[class],
        })
    };
    let render_confusion_row = |actual| {
        (0..classes.len()).map(|predicted| json!(WeightSum(confusion.get_count(actual, predicted)))).collect::<Json>()
    };
    json!({
        "metrics": metrics.iter().map(|score| (score.metric.name(), score.value)).collect::<Json>(),
        "intervals": iter_intervals()
            .map(|(name, result)| (name, result.and_then(Result::ok).map(render_interval)))
            .collect::<Json>(),
        "omitted_intervals": iter_intervals()
            .filter_map(|(name, result)| Some((name, describe_no_test_reason(result?.err()?))))
            .collect::<Json>(),
        "group": group_name,
        "groups": group_count,
        "rows": confusion.label_counts().row_count(),
        "weighted": scores.is_weighted,
        "folds": scores.fold_count(),
        "fold_means": metrics.iter().map(|score| (score.metric.name(), score.folds.mean)).collect::<Json>(),
        "positive": scores.positive.map(|class| &classes[class]),
        "classes": classes,
        "per_class": classes.iter().zip((0..classes.len()).map(render_class)).collect::<Json>(),
        "confusion": (0..classes.len()).map(render_confusion_row).collect::<Json>(),
    })
}

/// The output of `--roc` in chunks: the CSV header, then the rows of each of `curves`.
pub(crate) fn render_roc_csv<'a>(
    table: &'a PredictionTable,
    curves: impl Iterator<Item = RocCurve<'a>>,
) -> impl Iterator<Item = Vec<u8>> {
    let format_prefix =
        |fields: &[String]| fields.iter().map(|field| format!("{},", format_csv_field(field))).collect::<String>();
    let header = format!("{}class,threshold,fpr,tpr\n", format_prefix(&table.key_columns)).into_bytes();
    std::iter::once(header).chain(curves.map(move |curve| {
        let prefix = format_prefix(&curve.fold.key) + &format_csv_field(&table.classes[curve.class]);
        let mut rows = Vec::new();
        let mut number_buffer = zmij::Buffer::new();
        for point in curve.points {
            rows.extend(prefix.bytes());
            for value in [point.threshold, point.fpr, point.tpr] {
                rows.push(b',');
                rows.extend(number_buffer.format(value).bytes());
            }
            rows.push(b'\n');
        }
        rows
    }))
}
