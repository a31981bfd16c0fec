//! `foldwise list` and `foldwise completions`.

use super::console;
use super::status::ExitStatus;
use crate::error::Result;
use crate::report::catalog;
use crate::spec::registry::Registry;
use clap::ValueEnum;

#[derive(Clone, Copy, ValueEnum)]
enum Topic {
    Datasets,
    Learners,
    Steps,
    Resampling,
    Metrics,
}

#[derive(clap::Args)]
pub(super) struct List {
    /// The topic to list [default: all]
    topic: Option<Topic>,
}

impl List {
    pub(super) fn run_command(self, registry: &Registry) -> Result<ExitStatus> {
        let width = console::get_terminal_width();
        let topics = if self.topic.is_some() { self.topic.as_slice() } else { Topic::value_variants() };
        let render_topic = |topic: &Topic| match topic {
            Topic::Datasets => catalog::render_datasets(width),
            Topic::Learners => catalog::render_learners(registry, width),
            Topic::Steps => catalog::render_steps(registry, width),
            Topic::Resampling => catalog::render_resampling_methods(width),
            Topic::Metrics => catalog::render_metrics(width),
        };
        console::print_text(&topics.iter().map(render_topic).collect::<Vec<_>>().join("\n"))?;
        Ok(ExitStatus::Success)
    }
}

/// Prints the completion script of `command` for `shell`.
pub(super) fn print_completions(shell: clap_complete::Shell, mut command: clap::Command) -> Result<ExitStatus> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "foldwise", &mut script);
    console::print_chunks([Ok(script)])?;
    Ok(ExitStatus::Success)
}
