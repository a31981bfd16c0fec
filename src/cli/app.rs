//! The entry point: parses the arguments and dispatches to a subcommand.

use super::console;
use super::status::{BAD_INPUT, ExitStatus};
use crate::classifiers::python::pool::stop_python_workers;
use crate::engine::worker::server::serve_requests;
use crate::error::{Error, Result};
use crate::learn::time_accounting::is_fitting;
use crate::numeric::simd;
use crate::sources::openml::client::OpenMlClient;
use crate::spec::experiment::Catalogue;
use crate::spec::registry::Registry;
use crate::spec::schema::build_spec_schema;
use crate::system::resources::detect_thread_count;
use crate::text::escape_control_chars;
use clap::{CommandFactory, Parser, Subcommand};
use std::process::ExitCode;

/// Compares classifiers, with the same numbers on every rerun.
///
/// Exit status: 0 success; 1 a regression or a failed verification; 2 bad input, nothing comparable,
/// or a gate that cannot decide; 3 finished, but some fits failed.
#[derive(Parser)]
#[command(name = "foldwise", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Threads to use [default: what the machine, its cgroup or its Slurm allocation allows]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096), help_heading = "Global options")]
    threads: Option<u16>,
    /// Take OpenML data from the cache only
    #[arg(long, global = true, help_heading = "Global options")]
    offline: bool,
    /// The address of the OpenML server
    #[arg(long, global = true, value_name = "URL", env = "FOLDWISE_OPENML_SERVER", help_heading = "Global options")]
    openml_server: Option<String>,
}

#[derive(Subcommand)]
enum Command {
    /// Run or resume an experiment, and print its tables
    Run(super::run::RunArgs),
    /// Validate a spec and audit its data, fitting nothing
    Check(super::check::Check),
    /// Write the default experiment for a data file as a spec to edit
    Init(super::init::Init),

    /// Print every split as CSV
    Splits(super::splits::Splits),
    /// Print a data set's stored predictions as CSV
    Predictions(super::predictions::Predictions),
    /// Score any CSV of predictions: confusion matrix, classification report and metrics
    Score(super::score::Score),
    /// Rank the learners in any CSV of data sets by learners, with significance tests
    Rank(super::rank::Rank),

    /// Rebuild tables and figures from stored predictions
    Report(super::run::ReportArgs),
    /// Fit one learner on all rows, and print the fitted model
    Explain(super::explain::Explain),
    /// Fit one learner on all rows, and print its predictions for a file of new rows as CSV
    Predict(super::predict::Predict),
    /// Refit from a manifest, and check that every number is reproduced
    Verify(super::verify::VerifyArgs),
    /// The regression gate on quality: compare two result directories
    Compare(super::verify::CompareArgs),
    /// Time each learner alone; with --against, the regression gate on speed
    Bench(super::bench::BenchArgs),
    /// Record and show quality and speed over commits
    History(super::history::HistoryArgs),
    /// Run an experiment's shards on Slurm
    Submit(super::cluster::SubmitArgs),
    /// Merge shards into a result directory
    Merge(super::cluster::MergeArgs),

    /// List the built-in data sets, and the learners with their keys
    List(super::list::List),
    /// Print the JSON Schema of a spec, for editors
    Schema,
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    #[command(hide = true)]
    Worker,
}

/// Runs the `foldwise` command line with the learner types of `registry`.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     foldwise::cli::main(foldwise::learn::Registry::default())
/// }
/// ```
pub fn main(registry: Registry) -> ExitCode {
    let arguments = parse_arguments();
    let default_hook = std::panic::take_hook();
    // A learner's panic becomes that fit's failure, which the run reports once.
    std::panic::set_hook(Box::new(move |panic| {
        if !is_fitting() {
            default_hook(panic);
        }
    }));
    let result = dispatch_command(arguments, registry);
    stop_python_workers();
    match result {
        Ok(status) => ExitCode::from(status as u8),
        Err(error) => {
            console::print_error(&error);
            ExitCode::from(BAD_INPUT)
        }
    }
}

/// Exits on a usage error. clap quotes arguments as they are, so that error is made again from escaped ones.
fn parse_arguments() -> Arguments {
    Arguments::try_parse().unwrap_or_else(|error| {
        let escaped =
            std::env::args_os().map(|argument| escape_control_chars(&argument.to_string_lossy()).into_owned());
        Arguments::try_parse_from(escaped).err().unwrap_or(error).exit()
    })
}

fn dispatch_command(arguments: Arguments, registry: Registry) -> Result<ExitStatus> {
    if let Command::Worker = arguments.command {
        return serve_requests(&registry)
            .map(|()| ExitStatus::Success)
            .map_err(|cause| Error::new(cause.to_string()).with_source(cause));
    }
    // Rejects an invalid `FOLDWISE_SIMD` before any work starts.
    simd::get_level_name()?;
    // Timings vary least on one thread.
    let get_default_thread_count = || if let Command::Bench(_) = arguments.command { 1 } else { detect_thread_count() };
    start_thread_pool(arguments.threads.map_or_else(get_default_thread_count, usize::from))?;
    let server_argument = arguments.openml_server.as_ref().map(|server| format!("--openml-server={server}"));
    let catalogue = &Catalogue { registry, openml: OpenMlClient::new(arguments.openml_server, arguments.offline) };
    match arguments.command {
        Command::Run(command) => command.run_command(catalogue),
        Command::Check(command) => command.run_command(catalogue),
        Command::Init(command) => command.run_command(),

        Command::Splits(command) => command.run_command(catalogue),
        Command::Predictions(command) => command.run_command(),
        Command::Score(command) => command.execute(),
        Command::Rank(command) => command.execute(),

        Command::Report(command) => command.run_command(),
        Command::Explain(command) => command.run_command(catalogue),
        Command::Predict(command) => command.run_command(catalogue),
        Command::Verify(command) => command.run_command(catalogue),
        Command::Compare(command) => command.run_command(),
        Command::Bench(command) => {
            let offline_argument = arguments.offline.then(|| "--offline".to_owned());
            command.run_command(catalogue, server_argument.into_iter().chain(offline_argument).collect())
        }
        Command::History(command) => command.run_command(),
        Command::Submit(command) => command.run_command(catalogue, server_argument.into_iter().collect()),
        Command::Merge(command) => command.run_command(),

        Command::List(command) => command.run_command(&catalogue.registry),
        Command::Schema => console::print_json(&build_spec_schema(&catalogue.registry)).map(|()| ExitStatus::Success),
        Command::Completions { shell } => super::list::print_completions(shell, Arguments::command()),
        Command::Worker => Ok(ExitStatus::Success),
    }
}

/// Starts rayon's global pool, with the current thread as one of its `thread_count` threads.
fn start_thread_pool(thread_count: usize) -> Result<()> {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(thread_count).use_current_thread().stack_size(8 << 20);
    builder.build_global().map_err(|cause| {
        Error::new(format!("cannot start {thread_count} threads: {cause}"))
            .with_source(cause)
            .with_help("lower --threads")
    })
}
