//! `foldwise init`.

use super::console;
use super::dataset_flags::DatasetFlags;
use super::status::ExitStatus;
use crate::error::{Error, Result};
use crate::spec::starter::StarterSpec;
use std::fs;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub(super) struct Init {
    /// A data file, or the name of a built-in data set
    #[arg(value_name = "DATAFILE")]
    data: PathBuf,
    /// The spec to write [default: NAME.yaml, after the data file]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    flags: DatasetFlags,
}

impl Init {
    pub(super) fn run_command(self) -> Result<ExitStatus> {
        let directory = self.out.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        // The data path is made relative to `directory`, which must exist for that.
        fs::create_dir_all(directory).map_err(|cause| Error::from_io("create", directory, cause))?;
        let StarterSpec { name, text, target } = StarterSpec::new(&self.data, &self.flags.keys, directory)?;
        if let Err(error) = &target
            && !self.data.exists()
        {
            return Err(error.clone());
        }
        let out = self.out.unwrap_or_else(|| format!("{name}.yaml").into());
        // An empty file may be overwritten: the shell creates one for `foldwise init a.csv > a.yaml`.
        if !self.force && out.metadata().is_ok_and(|metadata| metadata.len() > 0) {
            return Err(Error::new(format!("{} exists already", out.display()))
                .with_help("name another file with --out, or replace it with --force"));
        }
        fs::write(&out, &text).map_err(|cause| Error::from_io("write", &out, cause))?;
        console::print_text(&text)?;
        if let Err(error) = target {
            console::print_warning(&format!("the spec or the file needs a change before it runs: {error}"));
        }
        console::print_info(&format!(
            "This spec is now in {}, for `foldwise check` and `foldwise run`.",
            out.display()
        ));
        Ok(ExitStatus::Success)
    }
}
