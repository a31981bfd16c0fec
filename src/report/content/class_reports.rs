//! Per-class results: the classification report and the confusion matrix.

use super::context::{ReportContext, add_problem_marks};
use crate::evaluation::dataset_summary::DatasetSummary;
use crate::metrics::confusion_matrix::ConfusionMatrix;
use crate::metrics::mean::compute_mean;
use crate::metrics::metric::Metric;
use crate::report::chart::canvas::Drawing;
use crate::report::chart::heat_map::{HeatMapAxis, HeatMapCell, draw_heat_map};
use crate::report::document::Document;
use crate::report::table::cell::Cell;
use crate::report::table::model::Table;
use crate::report::weight_sum::WeightSum;
use crate::text::format_count;

/// The maximum number of classes for which a confusion matrix is drawn.
const MAX_DRAWN_CLASSES: usize = 100;
/// With more classes, zeros are omitted from the figure, so that the errors stand out.
const MAX_CLASSES_WITH_ZEROS: usize = 8;
/// The maximum total size of the classification reports and confusion matrices in `report.html`.
const MAX_PAGE_BYTES: usize = 2_400_000;

fn list_report_columns(is_weighted: bool) -> [&'static str; 5] {
    ["precision", "recall", "F1", if is_weighted { "weight" } else { "rows" }, "AUC"]
}

/// One row per class and one for the macro average, each with a name and the values of [`list_report_columns`].
fn build_report_rows(
    classes: &[String],
    confusion: &ConfusionMatrix,
    class_auc: &[Option<f64>],
    positive: Option<usize>,
) -> Vec<[Cell; 6]> {
    let label_counts = confusion.label_counts();
    let create_row = |name, values: [Option<f64>; 3], support: f64, auc: Option<f64>| {
        let [precision, recall, f1] = values.map(|value| Cell::from_number(value, 3));
        [name, precision, recall, f1, Cell::from_weight_sum(support), Cell::from_number(auc, 3)]
    };
    let class_rows = label_counts.iter_classes().enumerate().map(|(class, counts)| {
        let name = Cell::from_text(&classes[class]);
        let name = if positive == Some(class) { name.with_remark("positive") } else { name };
        let values = [counts.compute_precision(), counts.compute_recall(), counts.compute_f1()];
        create_row(name, values, counts.support, class_auc.get(class).copied().flatten())
    });
    let averages =
        [Metric::Precision, Metric::Recall, Metric::F1].map(|metric| label_counts.compute_metric(metric, None));
    let mean_auc = compute_mean(class_auc.iter().flatten().copied());
    class_rows.chain([create_row("macro average".into(), averages, label_counts.total_weight(), mean_auc)]).collect()
}

/// The AUC column is omitted unless `class_auc` has a defined value.
fn build_report_table(title: String, rows: &[[Cell; 6]], class_auc: &[Option<f64>], is_weighted: bool) -> Table {
    let column_count = if class_auc.iter().any(Option::is_some) { 6 } else { 5 };
    let mut table = Table::new(title, ["class"].into_iter().chain(list_report_columns(is_weighted)).take(column_count));
    for row in rows {
        table.add_row(row.clone());
    }
    table
}

/// Each class's precision, recall, F1, support and one-vs-rest AUC.
pub(in crate::report) fn build_classification_report(
    classes: &[String],
    confusion: &ConfusionMatrix,
    class_auc: &[Option<f64>],
    positive: Option<usize>,
    is_weighted: bool,
) -> Table {
    let rows = build_report_rows(classes, confusion, class_auc, positive);
    build_report_table("Classification report".to_owned(), &rows, class_auc, is_weighted)
}

/// The confusion matrix, with a row per true class and a column per predicted class.
pub(in crate::report) fn build_confusion_table(classes: &[String], confusion: &ConfusionMatrix) -> Table {
    let header = ["truth"].into_iter().chain(classes.iter().map(String::as_str));
    let mut table = Table::new("Confusion matrix, with a column for each predicted class", header);
    for (actual, name) in classes.iter().enumerate() {
        let counts = (0..classes.len()).map(|predicted| Cell::from_weight_sum(confusion.get_count(actual, predicted)));
        table.add_row([name.into()].into_iter().chain(counts));
    }
    table
}

fn draw_confusion_matrix(classes: &[String], confusion: &ConfusionMatrix) -> Drawing {
    let shows_zeros = classes.len() <= MAX_CLASSES_WITH_ZEROS;
    let mut cells = Vec::with_capacity(classes.len() * classes.len());
    for (actual, counts) in confusion.label_counts().iter_classes().enumerate() {
        for predicted in 0..classes.len() {
            let count = confusion.get_count(actual, predicted);
            let row_fraction = count / counts.support.max(f64::MIN_POSITIVE);
            cells.push(
                (count > 0.0 || shows_zeros)
                    .then(|| HeatMapCell { text: WeightSum(count).to_string(), intensity: row_fraction }),
            );
        }
    }
    let [rows, columns] = ["truth", "predicted"].map(|title| HeatMapAxis { title, labels: classes });
    draw_heat_map(rows, columns, &cells)
}

/// An upper bound on the size in `report.html` of all classification reports and confusion matrices of `dataset`.
fn estimate_page_bytes(dataset: &DatasetSummary) -> usize {
    let class_count = dataset.classes.len();
    let name_bytes: usize = dataset.classes.iter().map(String::len).sum();
    let estimate_bytes = |confusion: &ConfusionMatrix| {
        let row_count = confusion.label_counts().row_count() as usize;
        let max_drawn_cells = (class_count * class_count).min(row_count + class_count);
        2500 + 350 * class_count + 3 * name_bytes + 52 * max_drawn_cells
    };
    dataset.results.iter().map(|result| estimate_bytes(&result.confusion)).sum()
}

impl ReportContext<'_> {
    /// Whether the per-class results of all learners are within [`MAX_PAGE_BYTES`].
    pub(super) fn can_show_all_class_reports(&self) -> bool {
        self.summary.datasets.iter().map(estimate_page_bytes).sum::<usize>() <= MAX_PAGE_BYTES
    }

    /// Each learner's classification report and confusion matrix on a data set. Unless `shows_all`, the page embeds
    /// only those of the best learner and the baseline.
    pub(super) fn build_class_reports(&self, dataset_index: usize, shows_all: bool) -> Document {
        let is_weighted = self.manifest.datasets[dataset_index].weight.is_some();
        let counts = if is_weighted { "Sample weights" } else { "Counts" };
        let note = format!("{counts} are summed over all test folds of all repeats; AUC is a mean over folds.");
        let dataset = &self.summary.datasets[dataset_index];
        let slug = &self.dataset_slugs[dataset_index];
        let header = ["learner", "class"].into_iter().chain(list_report_columns(is_weighted));
        let mut combined_table =
            Table::new(format!("Classification report on {}", dataset.name), header).with_key_columns(2);
        combined_table.add_note(&note);
        let best = self.sort_best_first(dataset_index)[0];
        let mut document = Document::default();
        for (learner, result) in dataset.results.iter().enumerate() {
            if result.confusion.label_counts().row_count() == 0 {
                continue;
            }
            let label = self.format_label(dataset_index, learner);
            let mut rows = build_report_rows(&dataset.classes, &result.confusion, &result.class_auc, dataset.positive);
            for row in &mut rows {
                for cell in &mut row[1..] {
                    *cell = add_problem_marks(std::mem::take(cell), result);
                }
                let name = Cell::from_text(&self.summary.learners[learner]);
                combined_table.add_row([name].into_iter().chain(row.clone()));
            }
            let is_embedded = shows_all || learner == best || learner == self.summary.baseline;
            let mut section = Document::default();
            if is_embedded {
                let mut table = build_report_table(
                    format!("Classification report of {label}"),
                    &rows,
                    &result.class_auc,
                    is_weighted,
                );
                table.add_note(&note);
                section.embed_table(&table);
            }
            if dataset.classes.len() <= MAX_DRAWN_CLASSES {
                let folds = format_count(dataset.splits.len() - result.count_failed_folds(), "test fold");
                let caption = format!(
                    "Confusion matrix of {label} on {}, summed over {folds} and shaded by the fraction of each row.",
                    dataset.name
                );
                let file_stem = format!("confusion_{slug}_{}", self.learner_slugs[learner]);
                section.add_figure(&file_stem, &caption, &draw_confusion_matrix(&dataset.classes, &result.confusion));
            }
            if learner != best {
                section.markdown.clear();
            }
            if !is_embedded {
                section.html.clear();
            }
            let mut gallery = Document::default();
            gallery.add_gallery(section);
            document.add_collapsible(&format!("Per-class results: {label}"), learner == best, gallery);
        }
        if !shows_all && dataset.results.len() > 2 {
            document.add_paragraph(&format!(
                "The other learners' classes are in tables/classes_{slug}.csv and under figures/."
            ));
        }
        document.export_table(&format!("classes_{slug}"), &combined_table);
        document
    }
}
