//! `foldwise history`.

use super::console;
use super::status::ExitStatus;
use crate::error::{Error, Result};
use crate::io::text_decoder::read_text;
use crate::track::change_points::group_series;
use crate::track::commits::find_current_commit;
use crate::track::history;
use crate::track::history_chart::write_history_chart;
use crate::track::history_report::build_tables;
use crate::track::timings::Timings;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct HistoryArgs {
    /// Result directories whose scores are recorded first
    #[arg(value_name = "DIR")]
    directories: Vec<PathBuf>,
    /// The output of `foldwise bench --json`, whose times are recorded first
    #[arg(long, value_name = "FILE")]
    bench: Vec<PathBuf>,
    /// The commit to record [default: git's HEAD]
    #[arg(long)]
    commit: Option<String>,
    /// The history; its chart is written next to it, as SVG
    #[arg(long, value_name = "FILE", default_value = "results/history.csv")]
    file: PathBuf,
}

impl HistoryArgs {
    pub(super) fn run_command(self) -> Result<ExitStatus> {
        if !(self.directories.is_empty() && self.bench.is_empty()) {
            let commit = self.commit.or_else(find_current_commit).unwrap_or_else(|| {
                console::print_warning(
                    "this is not a git checkout, so the commit is recorded as `unknown`; --commit names one",
                );
                "unknown".to_owned()
            });
            let mut entries = Vec::new();
            for directory in &self.directories {
                entries.extend(history::create_score_entries(directory, &commit)?);
            }
            for file in &self.bench {
                let timings = Timings::from_json(read_text(file)?.as_bytes()).map_err(|error| error.in_file(file))?;
                entries.extend(history::create_timing_entries(&timings, &commit));
            }
            history::append_entries(&self.file, &entries)?;
            console::print_info(&format!(
                "recorded {} values for commit {commit} in {}",
                entries.len(),
                self.file.display()
            ));
        }
        let entries = history::read_entries(&self.file)?;
        if entries.is_empty() {
            let error = Error::new(format!("{} holds no history yet", self.file.display()));
            return Err(error.with_help("record a run with `foldwise history DIR`, and times with `--bench FILE`"));
        }
        let series = group_series(&entries);
        let tables = build_tables(&entries, &series).into_iter().filter(|table| !table.is_empty());
        console::print_text(
            &tables.map(|table| table.to_terminal(console::get_terminal_width())).collect::<Vec<_>>().join("\n"),
        )?;
        let chart_path = self.file.with_extension("svg");
        if write_history_chart(&chart_path, &series)? {
            console::print_info(&format!("The chart is {}.", chart_path.display()));
        } else {
            console::print_warning(&format!(
                "the chart was not drawn, because {} is not foldwise's",
                chart_path.display()
            ));
        }
        Ok(ExitStatus::Success)
    }
}
