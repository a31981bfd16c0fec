//! The tables and the diagram of learners ranked across data sets.

use super::context::ReportContext;
use super::inference_cells::{describe_rope_columns, iter_rope_cells, iter_rope_columns};
use crate::evaluation::cross_dataset_ranking::CrossDatasetRanking;
use crate::metrics::metric::Metric;
use crate::report::chart::critical_difference::{RankedLearner, draw_rank_diagram};
use crate::report::chart::style::Style;
use crate::report::descriptions::format_p_value;
use crate::report::document::Document;
use crate::report::table::cell::{Cell, Mark};
use crate::report::table::model::Table;
use crate::stats::inference::ALPHA;
use crate::stats::rank_tests::{FriedmanTest, PairComparison, PairFamily, RankTests};
use crate::text::{format_count, join_with_and};

const PAIR_COLUMNS: [&str; 5] = ["wins", "ties", "losses", "median difference", "p (Holm)"];

/// The headings of [`create_pair_cells`].
fn iter_pair_columns(tests: &RankTests) -> impl Iterator<Item = &'static str> {
    PAIR_COLUMNS.into_iter().chain(iter_rope_columns(tests.rope))
}

fn create_pair_cells(pair: &PairComparison) -> impl Iterator<Item = Cell> {
    let [wins, ties, losses] = [pair.wins, pair.ties, pair.losses].map(Cell::from_count);
    let cells =
        [wins, ties, losses, Cell::from_difference(pair.median_difference, 3), Cell::from_p_value(pair.p_adjusted)];
    cells.into_iter().chain(iter_rope_cells(pair.rope))
}

fn add_omnibus_notes(table: &mut Table, tests: &RankTests) {
    if let Some(FriedmanTest { chi2, p, f, f_p, numerator_df, denominator_df, .. }) = tests.friedman {
        let mut note = format!("Friedman chi-square({numerator_df}) = {chi2:.2}, {}", format_p_value(p));
        if let Some((f, f_p)) = f.zip(f_p) {
            note += &format!("; Iman-Davenport F({numerator_df}, {denominator_df}) = {f:.2}, {}", format_p_value(f_p));
        }
        table.add_note(note + ".");
    }
    table.add_note(format!("Nemenyi critical difference at {ALPHA}: {:.2}.", tests.critical_difference));
}

fn add_pair_notes(table: &mut Table, family: &PairFamily, rope: Option<f64>) {
    table.add_note(format!("Wilcoxon signed-rank tests, Holm-adjusted over {}.", format_count(family.len(), "pair")));
    if let Some(required_count) = family.required_dataset_count {
        table.add_note(format!("Too few data sets for a test (needs {required_count})."));
    }
    if let Some(rope) = rope {
        table.add_note(describe_rope_columns(rope, "of the Bayesian signed-rank test"));
    }
}

/// The learners sorted by mean rank, each with its test against the baseline if `tests` has one.
fn build_mean_rank_table(title: String, names: &[Cell], is_unconverged: &[bool], tests: &RankTests) -> Table {
    let mut header = vec!["learner", "mean rank"];
    if tests.baseline.is_some() {
        header.extend(iter_pair_columns(tests));
    }
    let mut table = Table::new(title, header);
    for &index in &tests.order {
        let pair = tests.baseline.and_then(|baseline| tests.against_baseline.find_pair(index, baseline));
        let winner = pair.and_then(|pair| pair.get_winner());
        let rank = Cell::from_number(tests.mean_ranks[index], 2)
            .with_mark(winner.map(|winner| if winner == index { Mark::Better } else { Mark::Worse }))
            .with_mark(is_unconverged[index].then_some(Mark::Unconverged));
        let name = names[index].clone();
        let name = if tests.baseline == Some(index) { name.with_remark("baseline") } else { name };
        table.add_row([name, rank].into_iter().chain(pair.iter().flat_map(create_pair_cells)));
    }
    add_omnibus_notes(&mut table, tests);
    if tests.baseline.is_some() {
        add_pair_notes(&mut table, &tests.against_baseline, tests.rope);
    }
    table
}

/// The table of mean ranks that `foldwise rank` prints.
pub(in crate::report) fn build_rank_table(names: &[String], is_unconverged: &[bool], tests: &RankTests) -> Table {
    let mut title = format!("Mean ranks over {} (1 is the best)", format_count(tests.dataset_count, "data set"));
    if let Some(baseline) = tests.baseline {
        title += &format!(", and each learner against {}", names[baseline]);
    }
    build_mean_rank_table(title, &names.iter().map(Cell::from_text).collect::<Vec<_>>(), is_unconverged, tests)
}

/// Every tested pair of learners, with the wins of the first and the test of their difference.
pub(in crate::report) fn build_pairs_table(
    title: String,
    names: &[impl AsRef<str>],
    is_unconverged: &[bool],
    tests: &RankTests,
) -> Table {
    let mut table =
        Table::new(title, ["learner", "against"].into_iter().chain(iter_pair_columns(tests))).with_key_columns(2);
    let create_name_cell =
        |index: usize| Cell::from(&names[index]).with_mark(is_unconverged[index].then_some(Mark::Unconverged));
    for pair in tests.pairs.iter() {
        table.add_row([create_name_cell(pair.a), create_name_cell(pair.b)].into_iter().chain(create_pair_cells(pair)));
    }
    add_pair_notes(&mut table, &tests.pairs, tests.rope);
    table
}

impl ReportContext<'_> {
    /// The rank tables and the critical difference diagram of the metric at `metric_index`.
    pub(super) fn build_rank_section(&self, metric_index: usize) -> Document {
        let ranking = &self.summary.rankings[metric_index];
        let metric = self.summary.metrics[metric_index];
        let mut document = Document::default();
        let Some(tests) = &ranking.tests else {
            let reason = format!("No ranks by {}: fewer than two learners have it on two data sets.", metric.title());
            document.add_paragraph(&[vec![reason], self.describe_unranked(ranking)].concat().join(" "));
            return document;
        };
        let names: Vec<&String> = ranking.learners.iter().map(|&learner| &self.summary.learners[learner]).collect();
        let has_unconverged_fit = |&learner: &usize| {
            ranking.datasets.iter().any(|&dataset| self.get_result(dataset, learner).has_unconverged_folds())
        };
        let is_unconverged: Vec<bool> = ranking.learners.iter().map(has_unconverged_fit).collect();
        let file_stem = format!("ranks_{metric}");
        document.add_table(&file_stem, &self.build_metric_rank_table(metric, ranking, &is_unconverged, tests));
        if !tests.has_all_pairs() {
            document
                .add_paragraph("With this many learners, pairs.csv tests each against the baseline and the best only.");
            return document;
        }

        let create_entry = |&index: &usize| RankedLearner {
            name: names[index].clone(),
            style: Style::from_index(ranking.learners[index]),
            mean_rank: tests.mean_ranks[index],
        };
        let entries: Vec<_> = tests.order.iter().map(create_entry).collect();

        let (cliques, legend, explanation) = match tests.pairs.required_dataset_count {
            Some(count) => (
                &[][..],
                format!("Too few data sets to test all pairs (needs {count})"),
                "No pair is tested, so there are no bars",
            ),
            None => (
                &tests.cliques[..],
                format!("Bars: not significantly different (Wilcoxon-Holm at {ALPHA})"),
                "A bar joins learners that are not significantly different in Wilcoxon signed-rank tests, with Holm's \
                 adjustment over all pairs",
            ),
        };
        let datasets = format_count(tests.dataset_count, "data set");
        let caption = format!("Mean ranks by {} over {datasets}; 1 is the best. {explanation}.", metric.title());
        document.add_figure(&file_stem, &caption, &draw_rank_diagram(&entries, cliques, &legend));

        let title = format!("Every pair of learners by {}", metric.title());
        let mut pairs = Document::default();
        pairs.add_table(&format!("pairs_{metric}"), &build_pairs_table(title, &names, &is_unconverged, tests));
        pairs.markdown.clear();
        document.add_collapsible("All pairs", false, pairs);
        document
    }

    fn build_metric_rank_table(
        &self,
        metric: Metric,
        ranking: &CrossDatasetRanking,
        is_unconverged: &[bool],
        tests: &RankTests,
    ) -> Table {
        let mut title = format!("Ranks by {} over {}", metric.title(), format_count(tests.dataset_count, "data set"));
        if tests.baseline.is_some() {
            title += &format!(", and each learner against {}", self.get_baseline_name());
        }
        let names: Vec<Cell> = ranking.learners.iter().map(|&learner| self.create_name_cell(learner)).collect();
        let mut table = build_mean_rank_table(title, &names, is_unconverged, tests);
        for note in self.describe_unranked(ranking) {
            table.add_note(note);
        }
        table
    }

    fn describe_unranked(&self, ranking: &CrossDatasetRanking) -> Vec<String> {
        let describe_group = |learners: &[usize], reason: &str| {
            let names = join_with_and(learners.iter().map(|&learner| &self.summary.learners[learner]));
            (!learners.is_empty()).then(|| format!("Not ranked, because {reason}: {names}."))
        };
        let sentences = [
            describe_group(&ranking.failed_learners, "fits failed"),
            describe_group(&ranking.unscored_learners, "the metric needs other scores"),
        ];
        sentences.into_iter().flatten().collect()
    }
}
