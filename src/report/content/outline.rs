//! The sections of the report, and their order.

use super::context::{PRIMARY_METRIC, ReportContext};
use crate::evaluation::summary::Summary;
use crate::report::conclusions::{write_dataset_verdict, write_study_verdict};
use crate::report::document::Document;
use crate::report::warning_groups::group_warnings;
use crate::report::warnings::list_warnings;
use crate::store::output_directory::OutputFile;
use crate::store::records::manifest::Manifest;
use rayon::prelude::*;

/// `report.md`, `report.html`, `tables/` and `figures/`. The output is deterministic.
pub(crate) fn render_report_files(manifest: &Manifest, summary: &Summary) -> Vec<OutputFile> {
    let context = ReportContext::new(manifest, summary);
    let shows_all_class_reports = context.can_show_all_class_reports();
    let build_section = |dataset_index| context.build_dataset_section(dataset_index, shows_all_class_reports);
    let ([mut document, appendix], dataset_sections) = rayon::join(
        || [context.build_overview(), context.build_appendix()],
        || (0..summary.datasets.len()).into_par_iter().map(build_section).collect::<Vec<_>>(),
    );
    for section in dataset_sections {
        document.append_document(section);
    }
    document.append_document(appendix);
    document.into_files(&manifest.name, &context.format_subtitle())
}

impl ReportContext<'_> {
    fn build_overview(&self) -> Document {
        let metrics = &self.summary.metrics;
        let mut document = Document::default();
        document.add_section("verdict", "Verdict");
        for index in 0..metrics.len() {
            document.add_verdict(&write_study_verdict(self.summary, index));
        }
        let warning_groups = group_warnings(&list_warnings(self.manifest, self.summary));
        if !warning_groups.is_empty() {
            document.add_section("warnings", "Warnings");
            document.add_warnings(&warning_groups);
        }

        document.add_section("scores", "Scores");
        for (index, &metric) in metrics.iter().enumerate() {
            let mut table = self.build_metric_table(index);
            if let Some(note) = self.describe_positive_class(metric) {
                table.add_note(note);
            }
            document.add_table(metric.name(), &table);
        }
        for (index, metric) in metrics.iter().enumerate() {
            document.add_table(&format!("training_{metric}"), &self.build_training_table(index));
        }
        document.add_table("out-of-bag", &self.build_out_of_bag_table());
        document.embed_table(&self.build_failure_table());

        if !self.summary.rankings.is_empty() {
            document.add_section("ranks", "Ranks");
            for index in 0..metrics.len() {
                document.append_document(self.build_rank_section(index));
            }
        }

        document.add_section("speed", "Speed");
        document.add_table("speed", &self.build_speed_table());
        document.add_table("fit-seconds", &self.build_fit_time_table());
        document.embed_table(&self.build_predict_time_table());
        document.render_table_files(&self.study_slug, Some(&self.describe_protocol(&self.manifest.datasets)));
        document
    }

    fn build_dataset_section(&self, dataset_index: usize, shows_all_class_reports: bool) -> Document {
        let entry = &self.manifest.datasets[dataset_index];
        let slug = &self.dataset_slugs[dataset_index];
        let is_only_dataset = self.summary.datasets.len() == 1;
        let mut document = Document::default();
        document.add_section(&format!("on-{slug}"), &entry.name);
        if !is_only_dataset {
            document.add_verdict(&write_dataset_verdict(self.summary, dataset_index, PRIMARY_METRIC));
        }

        let mut figures = Document::default();
        self.add_roc_and_precision_recall_figures(dataset_index, &mut figures);
        self.add_reliability_figure(dataset_index, &mut figures);
        self.add_fit_time_figure(dataset_index, &mut figures);
        self.add_interval_figures(dataset_index, &mut figures);
        self.add_learning_curve_figure(dataset_index, &mut figures);
        self.add_grid_figures(dataset_index, &mut figures);
        self.add_importance_figures(dataset_index, &mut figures);
        document.add_gallery(figures);

        document.add_table(&format!("tuning_{slug}"), &self.build_tuning_table(dataset_index));
        document.add_table(&format!("selected_{slug}"), &self.build_selection_table(dataset_index));
        document.add_table(&format!("importance_{slug}"), &self.build_importance_table(dataset_index));
        document.add_table(&format!("thresholds_{slug}"), &self.build_threshold_table(dataset_index));
        document.add_table(&format!("learning_{slug}"), &self.build_learning_curve_table(dataset_index));
        let mut comparisons = Document::default();
        comparisons.add_table(&format!("estimates_{slug}"), &self.build_comparison_table(dataset_index));
        document.add_collapsible("Estimates, confidence intervals and tests", is_only_dataset, comparisons);
        document.append_document(self.build_class_reports(dataset_index, shows_all_class_reports));
        document.render_table_files(&self.study_slug, Some(&self.describe_protocol(std::slice::from_ref(entry))));
        document
    }

    fn build_appendix(&self) -> Document {
        let mut document = Document::default();
        document.add_section("provenance", "Provenance");
        document.add_table("datasets", &self.build_dataset_table());
        document.add_table("learners", &self.build_learner_table());
        document.embed_table(&self.build_provenance_table());
        document.add_section("methods", "Methods");
        document.add_paragraph(&self.describe_methods());
        document.render_table_files(&self.study_slug, None);
        document
    }
}
