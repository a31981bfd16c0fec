//! Renders the CSV files of an output directory.

use super::descriptions::describe_failure;
use super::weight_sum::WeightSum;
use crate::evaluation::cross_dataset_ranking::CrossDatasetRanking;
use crate::evaluation::metric_estimate::FoldValues;
use crate::evaluation::summary::{ResultEntry, Summary};
use crate::io::csv_escape::escape_formula;
use crate::learn::postprocessing::ThresholdStatus;
use crate::metrics::metric::Metric;
use crate::resample::splits::SplitId;
use crate::stats::rank_tests::{PairComparison, RankTests};
use crate::stats::rope::RopeProbabilities;
use crate::store::output_directory::OutputFile;
use crate::store::records::csv_layouts::{self, CsvLayout, ROPE_COMPARISON_COLUMNS, ROPE_PAIR_COLUMNS};
use crate::store::records::score_rows::{ScoreRow, SummaryRow};
use rayon::prelude::*;
use serde::Serialize;
use std::borrow::Cow;

/// Writes CSV rows to memory, with each number in the shortest form that round-trips.
struct CsvWriter(csv::Writer<Vec<u8>>);

impl CsvWriter {
    fn write_to_bytes(write_rows: impl FnOnce(&mut Self)) -> Vec<u8> {
        let mut builder = csv::WriterBuilder::new();
        let mut writer = Self(builder.has_headers(false).buffer_capacity(1 << 10).from_writer(Vec::new()));
        write_rows(&mut writer);
        writer.0.into_inner().expect("writing to memory cannot fail")
    }

    /// Nested tuples and arrays in `row` are flattened.
    fn write_row(&mut self, row: impl Serialize) {
        self.0.serialize(row).expect("all rows of a file have the same number of fields");
    }
}

/// The learners ranked by one metric, with their names escaped for CSV.
struct NamedRanking<'a> {
    metric: Metric,
    names: Vec<Cow<'a, str>>,
    tests: &'a RankTests,
}

impl<'a> NamedRanking<'a> {
    fn new(summary: &'a Summary, ranking: &'a CrossDatasetRanking, metric: Metric) -> Option<Self> {
        let names = ranking.learners.iter().map(|&learner| escape_formula(&summary.learners[learner])).collect();
        Some(Self { metric, names, tests: ranking.tests.as_ref()? })
    }
}

type WriteEntry = fn(ResultEntry, &mut CsvWriter);
type WriteRanking = fn(&NamedRanking, &mut CsvWriter);

/// `scores.csv`, `summary.csv`, `comparisons.csv`, and each other CSV file that has at least one row.
pub(crate) fn render_csv_files(summary: &Summary) -> Vec<OutputFile> {
    const ENTRIES_PER_TASK: usize = 8;
    let entry_files: [(CsvLayout, WriteEntry); _] = [
        (csv_layouts::SCORES, write_scores),
        (csv_layouts::SUMMARY, write_summary),
        (csv_layouts::TIMINGS, write_timings),
        (csv_layouts::CLASSES, write_classes),
        (csv_layouts::TRAINING_SCORES, write_training_scores),
        (csv_layouts::LEARNING_CURVES, write_learning_curves),
        (csv_layouts::TUNING, write_tuning),
        (csv_layouts::SELECTED_FEATURES, write_selected_features),
        (csv_layouts::IMPORTANCES, write_importances),
        (csv_layouts::THRESHOLDS, write_thresholds),
        (csv_layouts::OUT_OF_BAG, write_out_of_bag),
        (csv_layouts::PROBLEMS, write_problems),
    ];
    let select_rope_columns = |columns: &'static [&str]| if summary.rope.is_some() { columns } else { &[] };
    let pair_columns = select_rope_columns(&ROPE_PAIR_COLUMNS);
    let ranking_files: [(CsvLayout, &[&str], WriteRanking); 4] = [
        (csv_layouts::RANKS, &[], write_ranks),
        (csv_layouts::FRIEDMAN, &[], write_friedman),
        (csv_layouts::PAIRS, pair_columns, |ranking, writer| write_pairs(ranking, &ranking.tests.pairs, writer)),
        (csv_layouts::AGAINST_BASELINE, pair_columns, |ranking, writer| {
            write_pairs(ranking, &ranking.tests.against_baseline, writer)
        }),
    ];

    let entries: Vec<ResultEntry> = summary.iter_entries().collect();
    let render_entry_file = |(layout, write_entry): (CsvLayout, WriteEntry)| {
        let render_chunk = |chunk: &[ResultEntry]| {
            CsvWriter::write_to_bytes(|writer| {
                for &entry in chunk {
                    write_entry(entry, writer);
                }
            })
        };
        let body = entries.par_chunks(ENTRIES_PER_TASK).map(render_chunk).collect::<Vec<_>>().concat();
        (!body.is_empty()).then(|| create_file(layout, &[], &body))
    };
    let mut files: Vec<OutputFile> = entry_files.into_par_iter().filter_map(render_entry_file).collect();

    let comparisons = CsvWriter::write_to_bytes(|writer| write_comparisons(summary, writer));
    files.push(create_file(csv_layouts::COMPARISONS, select_rope_columns(&ROPE_COMPARISON_COLUMNS), &comparisons));

    let rankings = summary.rankings.iter().zip(&summary.metrics);
    let rankings: Vec<_> =
        rankings.filter_map(|(ranking, &metric)| NamedRanking::new(summary, ranking, metric)).collect();
    for (layout, extra_columns, write_ranking) in ranking_files {
        let body = CsvWriter::write_to_bytes(|writer| {
            for ranking in &rankings {
                write_ranking(ranking, writer);
            }
        });
        if !body.is_empty() {
            files.push(create_file(layout, extra_columns, &body));
        }
    }
    files
}

fn create_file(layout: CsvLayout, extra_columns: &[&str], body: &[u8]) -> OutputFile {
    let header = [&[layout.header], extra_columns].concat().join(",");
    OutputFile::new(layout.file_name, [header.as_bytes(), b"\n", body].concat())
}

/// The three fields of `probabilities`, which are empty if there is no test. Without a `rope` there are no fields.
fn list_rope_fields(rope: Option<f64>, probabilities: Option<RopeProbabilities>) -> Vec<Option<f64>> {
    let fields = probabilities.map_or([None; 3], |probabilities| probabilities.to_array().map(Some));
    rope.map_or_else(Vec::new, |_| fields.to_vec())
}

/// The `dataset` and `learner` fields.
fn escape_names(entry: ResultEntry<'_>) -> [Cow<'_, str>; 2] {
    [escape_formula(&entry.dataset.name), escape_formula(entry.learner)]
}

/// The `repeat` and `fold` fields.
fn to_fields(split: SplitId) -> [u32; 2] {
    [split.repeat, split.fold]
}

fn iter_score_rows(ResultEntry { metrics, dataset, learner, result }: ResultEntry) -> impl Iterator<Item = ScoreRow> {
    dataset.splits.iter().enumerate().flat_map(move |(split_index, split)| {
        metrics.iter().zip(&result.estimates).map(move |(&metric, score)| ScoreRow {
            dataset: dataset.name.clone(),
            learner: learner.to_owned(),
            repeat: split.repeat,
            fold: split.fold,
            metric,
            value: score.folds.values[split_index],
        })
    })
}

fn iter_summary_rows(
    ResultEntry { metrics, dataset, learner, result }: ResultEntry,
) -> impl Iterator<Item = SummaryRow> {
    metrics.iter().zip(&result.estimates).map(move |(&metric, score)| SummaryRow {
        dataset: dataset.name.clone(),
        learner: learner.to_owned(),
        metric,
        estimate: score.estimate,
        mean: score.folds.mean,
        sd: score.folds.sd,
        pooled: score.pooled,
        ci_low: score.interval.map(|interval| interval.low),
        ci_high: score.interval.map(|interval| interval.high),
        n: score.folds.defined_count,
        failed: result.count_failed_folds(),
        unconverged: result.unconverged_splits.len(),
    })
}

fn write_scores(entry: ResultEntry, writer: &mut CsvWriter) {
    for row in iter_score_rows(entry) {
        writer.write_row(row);
    }
}

fn write_summary(entry: ResultEntry, writer: &mut CsvWriter) {
    for row in iter_summary_rows(entry) {
        writer.write_row(row);
    }
}

fn write_comparisons(summary: &Summary, writer: &mut CsvWriter) {
    for dataset in &summary.datasets {
        for (metric, metric_comparison) in summary.metrics.iter().zip(&dataset.comparisons) {
            for learner in (0..summary.learners.len()).filter(|&learner| learner != summary.baseline) {
                let names = [learner, summary.baseline].map(|learner| escape_formula(&summary.learners[learner]));
                let comparison = metric_comparison.against_baseline[learner];
                let difference = comparison.map(|comparison| comparison.difference);
                let significance = comparison.and_then(|comparison| comparison.significance);
                let rope_fields = list_rope_fields(summary.rope, significance.and_then(|test| test.rope));
                let test_fields = match significance {
                    Some(test) => [test.interval.low, test.interval.high, test.p, test.p_adjusted].map(Some),
                    None => [None; 4],
                };
                writer.write_row((escape_formula(&dataset.name), metric, names, difference, test_fields, rope_fields));
            }
        }
    }
}

fn write_timings(entry: ResultEntry, writer: &mut CsvWriter) {
    let result = entry.result;
    for (index, &split) in entry.dataset.splits.iter().enumerate() {
        let seconds = [result.fit_seconds.values[index], result.predict_seconds.values[index]];
        writer.write_row((escape_names(entry), to_fields(split), seconds));
    }
}

fn write_classes(entry: ResultEntry, writer: &mut CsvWriter) {
    let result = entry.result;
    let classes = entry.dataset.classes.iter().zip(result.confusion.label_counts().iter_classes());
    for ((name, counts), &auc) in classes.zip(&result.class_auc) {
        let values = match result.has_failed_folds() {
            true => [None; 5],
            false => [
                counts.compute_precision(),
                counts.compute_recall(),
                counts.compute_specificity(),
                counts.compute_f1(),
                auc,
            ],
        };
        writer.write_row((escape_names(entry), escape_formula(name), WeightSum(counts.support), values));
    }
}

fn write_training_scores(entry: ResultEntry, writer: &mut CsvWriter) {
    for (index, &split) in entry.dataset.splits.iter().enumerate() {
        for (metric, score) in entry.metrics.iter().zip(&entry.result.estimates) {
            if let Some(training) = &score.training {
                writer.write_row((escape_names(entry), to_fields(split), metric, training.values[index]));
            }
        }
    }
}

fn write_learning_curves(entry: ResultEntry, writer: &mut CsvWriter) {
    for point in &entry.result.learning_curve {
        let size = [point.training_fraction, point.mean_training_size];
        for (index, metric) in entry.metrics.iter().enumerate() {
            let FoldValues { mean, sd, defined_count, .. } = point.test[index];
            let training = point.training.as_ref().map_or([None; 2], |values| [values[index].mean, values[index].sd]);
            writer.write_row((escape_names(entry), size, metric, mean, sd, defined_count, training));
        }
    }
}

fn write_tuning(entry: ResultEntry, writer: &mut CsvWriter) {
    let mut rows = Vec::new();
    for hyperparameter in &entry.result.tuned_hyperparameters {
        for choice in &hyperparameter.choices {
            rows.push((choice.split, hyperparameter.key.clone(), choice.value.clone(), choice.is_on_edge));
        }
    }
    for weight in &entry.result.member_weights {
        rows.push((weight.split, format!("weight:{}", weight.member), weight.weight.to_string(), false));
    }
    rows.sort_by_key(|&(split, ..)| split);
    for (split, key, value, is_on_edge) in rows {
        let key_and_value = [escape_formula(&key), escape_formula(&value)];
        writer.write_row((escape_names(entry), to_fields(split), key_and_value, is_on_edge));
    }
}

fn write_selected_features(entry: ResultEntry, writer: &mut CsvWriter) {
    for selection in &entry.result.feature_selections {
        for feature in &selection.features {
            writer.write_row((
                escape_names(entry),
                to_fields(selection.split),
                escape_formula(&feature.name),
                feature.rank,
            ));
        }
    }
}

fn write_importances(entry: ResultEntry, writer: &mut CsvWriter) {
    for feature in entry.result.importances.iter().flat_map(|importances| &importances.features) {
        writer.write_row((escape_names(entry), escape_formula(&feature.name), feature.mean, feature.sd));
    }
}

fn write_thresholds(entry: ResultEntry, writer: &mut CsvWriter) {
    for &(split, selection) in &entry.result.postprocessing.thresholds {
        let scope = if selection.is_member { "member" } else { "learner" };
        let status = match selection.status {
            ThresholdStatus::Satisfied => "satisfied",
            ThresholdStatus::SingleClass => "single_class",
            ThresholdStatus::Unreachable => "unreachable",
            ThresholdStatus::TooFewRows => "too_few_rows",
        };
        let inner_scores = [selection.inner_recall, selection.inner_specificity];
        let rule = selection.rule.to_string();
        writer.write_row((
            escape_names(entry),
            to_fields(split),
            scope,
            rule,
            selection.threshold,
            status,
            inner_scores,
        ));
    }
}

fn write_out_of_bag(entry: ResultEntry, writer: &mut CsvWriter) {
    let Some(accuracies) = &entry.result.out_of_bag else { return };
    for (&split, accuracy) in entry.dataset.splits.iter().zip(&accuracies.values) {
        writer.write_row((escape_names(entry), to_fields(split), accuracy));
    }
}

fn write_problems(entry: ResultEntry, writer: &mut CsvWriter) {
    struct Problem {
        split: SplitId,
        kind: &'static str,
        detail: String,
    }
    let result = entry.result;
    let mut problems = Vec::new();
    for failure in &result.failures {
        problems.push(Problem { split: failure.split, kind: "failed", detail: describe_failure(failure) });
    }
    for &split in &result.unconverged_splits {
        problems.push(Problem { split, kind: "unconverged", detail: String::new() });
    }
    for failure in &result.failed_candidates {
        for &split in &failure.splits {
            let detail = format!("{}: {}", failure.candidate, failure.cause);
            problems.push(Problem { split, kind: "candidate_failed", detail });
        }
    }
    for failure in result.importances.iter().flat_map(|importances| &importances.failures) {
        problems.push(Problem { split: failure.split, kind: "importance_failed", detail: failure.cause.clone() });
    }
    problems.sort_by_key(|problem| problem.split);
    for Problem { split, kind, detail } in problems {
        writer.write_row((escape_names(entry), to_fields(split), kind, escape_formula(&detail)));
    }
}

fn write_ranks(NamedRanking { metric, names, tests }: &NamedRanking, writer: &mut CsvWriter) {
    for (name, mean_rank) in names.iter().zip(&tests.mean_ranks) {
        writer.write_row((metric, name, mean_rank, tests.dataset_count));
    }
}

fn write_friedman(NamedRanking { metric, names, tests }: &NamedRanking, writer: &mut CsvWriter) {
    let test_fields = tests.friedman.map_or([None; 4], |test| [Some(test.chi2), Some(test.p), test.f, test.f_p]);
    writer.write_row((metric, tests.dataset_count, names.len(), test_fields, tests.critical_difference));
}

fn write_pairs(NamedRanking { metric, names, tests }: &NamedRanking, pairs: &[PairComparison], writer: &mut CsvWriter) {
    for pair in pairs {
        let counts = [pair.wins, pair.ties, pair.losses];
        let test_fields = [pair.wilcoxon.r_plus, pair.wilcoxon.r_minus, pair.wilcoxon.p, pair.p_adjusted];
        let rope_fields = list_rope_fields(tests.rope, pair.rope);
        writer.write_row((
            metric,
            [&names[pair.a], &names[pair.b]],
            counts,
            pair.median_difference,
            test_fields,
            rope_fields,
        ));
    }
}

#[cfg(test)]
mod tests {
    use super::{iter_score_rows, iter_summary_rows};
    use crate::evaluation::test_support::TestStudy;
    use crate::store::records::score_rows::{read_scores, read_summary};

    #[test]
    fn scores_and_summary_round_trip_and_nan_is_rejected() {
        let study = TestStudy::from_spec(
            "datasets: [iris]\nresampling: {folds: 2, repeats: 2}\nmetrics: [auc, f1]\n\
             learners: {'=a,\"b\"': {type: tree}, z: {type: majority}}",
        );
        let directory = study.directory.path();
        let score_rows: Vec<_> = study.summary.iter_entries().flat_map(iter_score_rows).collect();
        assert_eq!(read_scores(directory).unwrap(), score_rows);
        let summary_rows: Vec<_> = study.summary.iter_entries().flat_map(iter_summary_rows).collect();
        assert_eq!(read_summary(directory).unwrap(), summary_rows);

        let content = "dataset,learner,repeat,fold,metric,value\niris,z,0,0,auc,NaN\n";
        std::fs::write(directory.join("scores.csv"), content).unwrap();
        assert!(read_scores(directory).unwrap_err().to_string().contains("line 2"));
    }
}
