//! The arguments that name a spec or a data file.

use super::console;
use super::dataset_flags::{DatasetFlags, format_flag};
use crate::engine::process_limits::apply_memory_limit;
use crate::error::{Error, Result};
use crate::spec::detection::is_spec_file;
use crate::spec::experiment::{Catalogue, Experiment};
use crate::spec::starter::StarterSpec;
use crate::text::{join_with_and, select_form};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub(super) struct InputArgs {
    /// A spec (.yaml or .yml, or `-` for standard input), or a data file to run a default experiment on
    #[arg(value_name = "SPEC")]
    pub path: PathBuf,
    /// The seed of every split and learner [default: the spec's, or 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    flags: DatasetFlags,
}

impl InputArgs {
    pub(super) fn is_spec(&self) -> bool {
        self.is_standard_input() || is_spec_file(&self.path)
    }

    fn is_standard_input(&self) -> bool {
        self.path == Path::new("-")
    }

    /// Reads the experiment, and applies its memory limit to this process.
    pub(super) fn load_experiment(&self, catalogue: &Catalogue) -> Result<Experiment> {
        let mut experiment = self.read_experiment(catalogue)?;
        apply_memory_limit(&mut experiment);
        Ok(experiment)
    }

    fn read_experiment(&self, catalogue: &Catalogue) -> Result<Experiment> {
        if self.is_spec() {
            self.reject_dataset_flags()?;
            return match self.is_standard_input() {
                true => Experiment::read_standard_input(self.seed, catalogue),
                false => Experiment::read_with_seed(&self.path, self.seed, catalogue),
            };
        }
        console::enable_flag_advice();
        let starter = StarterSpec::new(&self.path, &self.flags.keys, Path::new(""))?;
        // If the file cannot be read, loading it reports that, together with any ambiguous ids.
        if let Ok(target) = &starter.target
            && !self.flags.keys.contains_key("target")
        {
            console::print_info(&format!("The target is the column `{target}`; --target names another."));
        }
        starter.read_experiment(self.seed, catalogue)
    }

    fn reject_dataset_flags(&self) -> Result<()> {
        let keys = &self.flags.keys;
        if keys.is_empty() {
            return Ok(());
        }
        let flags = join_with_and(keys.keys().filter_map(|key| format_flag(key)));
        let verb = select_form(keys.len(), "goes", "go");
        let names = join_with_and(keys.keys().map(|key| format!("`{key}`")));
        Err(Error::new(format!("{flags} {verb} with a data file, not with a spec"))
            .with_help(format!("set {names} in the spec's entry for the data set")))
    }

    /// The arguments that make another foldwise process read the same experiment.
    pub(super) fn to_arguments(&self) -> Result<Vec<String>> {
        if self.is_standard_input() {
            let error = Error::new("this command starts other processes, which cannot read a spec on standard input");
            return Err(error.with_help("save the spec as a file"));
        }
        // A path that does not exist is the name of a built-in data set.
        let path = if self.path.exists() { std::path::absolute(&self.path).ok() } else { Some(self.path.clone()) };
        let path = path.and_then(|path| path.into_os_string().into_string().ok());
        let path = path.ok_or_else(|| Error::new(format!("the path {} is not UTF-8", self.path.display())))?;
        let seed_argument = self.seed.map(|seed| format!("--seed={seed}"));
        Ok([path].into_iter().chain(seed_argument).chain(self.flags.to_arguments()).collect())
    }
}

/// The `given` value of the option `--flag`, or else the only one of `names`.
pub(super) fn select_name<'a>(
    flag: &str,
    given: &'a Option<String>,
    names: impl Iterator<Item = &'a String>,
) -> Result<&'a str> {
    match (given, &names.collect::<Vec<_>>()[..]) {
        (Some(name), _) | (None, &[name]) => Ok(name),
        (None, names) => Err(Error::new(format!("name one with --{flag}")).with_suggestion("", names)),
    }
}
