//! The summary and the tables of `compare`.

use super::compare::{Change, Comparison, Verdict};
use super::output_format::OutputFormat;
use crate::report::table::cell::Cell;
use crate::report::table::model::Table;
use crate::text::format_count;

fn format_verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Identical => "identical",
        Verdict::WithinTolerance => "within tolerance",
        Verdict::Improved => "improved",
        Verdict::Regressed => "REGRESSED",
        Verdict::Undecided => "UNDECIDED",
        Verdict::NoScores => "no scores",
        Verdict::Vanished => "VANISHED",
        Verdict::NewlyFails => "NEWLY FAILS",
        Verdict::Lost => "SCORES LOST",
    }
}

impl Comparison {
    /// The verdict in a sentence.
    fn format_summary(&self) -> String {
        let count_verdicts =
            |predicate: fn(Verdict) -> bool| self.changes.iter().filter(|change| predicate(change.verdict)).count();
        let total = self.changes.len();
        if self.regression {
            format!("Regression in {} of {total} scores.", count_verdicts(Verdict::is_regression))
        } else if self.undecided {
            format!(
                "Undecided in {} of {total} scores: the change of a learner that is not deterministic cannot be \
                 distinguished from its rerun variation. Set or raise “reruns” in the spec, or set “repeatable: true” \
                 on a “command” or “python” learner that is deterministic.",
                count_verdicts(|verdict| verdict == Verdict::Undecided)
            )
        } else {
            let identical = count_verdicts(|verdict| verdict == Verdict::Identical);
            let improved = count_verdicts(|verdict| verdict == Verdict::Improved);
            let within = count_verdicts(|verdict| verdict == Verdict::WithinTolerance);
            let unscored = match count_verdicts(|verdict| verdict == Verdict::NoScores) {
                0 => String::new(),
                unscored => format!(", {unscored} without values to compare"),
            };
            format!(
                "No regression in {total} scores: {identical} identical, {improved} improved, {within} within tolerance{unscored}."
            )
        }
    }

    fn build_difference_table(&self) -> Table {
        let mut table = Table::new("What differs", ["setting", "old", "new"]);
        for difference in &self.differences {
            table.add_row([&difference.subject, &difference.old, &difference.new].map(Cell::from_text));
        }
        table
    }

    /// The verdict, the scores that fail the gate, and what differs between the runs. The other scores that changed
    /// are folded away, unless `lists_all`.
    pub(crate) fn render_report(&self, format: OutputFormat, lists_all: bool) -> String {
        let changed = self.changes.iter().filter(|change| change.verdict != Verdict::Identical);
        let (failing, passing): (Vec<&Change>, Vec<&Change>) =
            changed.partition(|change| change.verdict.is_regression() || change.verdict == Verdict::Undecided);
        let improved_count = passing.iter().filter(|change| change.verdict == Verdict::Improved).count();
        let label = format!("{} ({improved_count} improved)", format_count(passing.len(), "other change"));
        let title = if self.regression { "Regressions" } else { "Undecided scores" };

        let mut sections = vec![format.render_paragraph(&self.format_summary())];
        sections.extend(format.render_table(&build_change_table(title, failing)));
        sections.push(format.render_table(&self.build_difference_table()).unwrap_or_else(|| {
            format.render_paragraph("Both runs have the same hyperparameters, settings and build.")
        }));
        sections.extend(self.notes.iter().map(|note| format.render_paragraph(note)));
        let other_changes = format.render_table(&build_change_table("Other changes", passing));
        sections.extend(other_changes.map(|table| match format {
            _ if lists_all => table,
            OutputFormat::Markdown => format!("<details>\n<summary>{label}</summary>\n\n{table}\n</details>\n"),
            OutputFormat::Terminal { .. } => format.render_paragraph(&format!("Pass --all to list {label}.")),
        }));
        sections.join("\n")
    }
}

/// Regressions come first, then undecided and improved scores. Within each, lost scores lead, then the largest change.
fn build_change_table(title: &str, mut changes: Vec<&Change>) -> Table {
    let rank_verdict = |change: &Change| match change.verdict {
        Verdict::Vanished | Verdict::NewlyFails | Verdict::Lost => 0,
        Verdict::Regressed => 1,
        Verdict::Undecided => 2,
        Verdict::Improved => 3,
        Verdict::WithinTolerance | Verdict::NoScores | Verdict::Identical => 4,
    };
    let get_magnitude = |change: &Change| change.change.map_or(0.0, f64::abs);
    changes.sort_by(|a, b| rank_verdict(a).cmp(&rank_verdict(b)).then(get_magnitude(b).total_cmp(&get_magnitude(a))));
    let header = ["data set", "learner", "metric", "old", "new", "change", "tolerance", "folds", "verdict"];
    let mut table = Table::new(title, header).with_key_columns(3).with_unsplit_rows();
    for change in changes {
        table.add_row([
            Cell::from_text(&change.dataset),
            Cell::from_text(&change.learner),
            Cell::from_text(change.metric),
            Cell::from_number(change.old, 4),
            Cell::from_number(change.new, 4),
            Cell::from_difference(change.change, 4),
            Cell::from_number(change.tolerance, 4),
            Cell::from_text(format!("{}/{}", change.folds_better, change.folds_worse)),
            Cell::from_text(format_verdict(change.verdict)),
        ]);
    }
    table.add_note("Folds: how many got better/worse.");
    table
}
