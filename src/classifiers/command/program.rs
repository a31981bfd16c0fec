//! The programs that a learner's settings name: finding them, and the files that they name.

use super::environment::{find_on_path, is_executable};
use crate::error::{Error, Result};
use serde_json::Value as Json;
use std::path::{self, Path, PathBuf};
use std::process::Command;

/// The `interpreter` of `type: python` where the settings name none.
pub(crate) const DEFAULT_INTERPRETER: &str = "python3";

/// A program with its arguments and its working directory.
pub(in crate::classifiers) struct Program<'a> {
    /// The key that names it.
    pub key: &'static str,
    /// Not empty.
    pub command_line: &'a [String],
    pub directory: &'a Path,
}

impl Program<'_> {
    pub(super) fn name(&self) -> &str {
        &self.command_line[0]
    }

    fn is_path(&self) -> bool {
        self.name().contains('/')
    }

    /// The program's absolute path. Symbolic links are not resolved, since a virtual environment's `python` is one.
    pub(in crate::classifiers) fn find_executable(&self) -> Result<PathBuf> {
        let name = self.name();
        let local_path = self.directory.join(name);
        let executable = if self.is_path() {
            Some(local_path.clone()).filter(|path| is_executable(path))
        } else {
            find_on_path(name)
        };
        executable.and_then(|path| path::absolute(path).ok()).ok_or_else(|| {
            let help = match (local_path.is_file(), self.is_path()) {
                (true, true) => "make it executable, or put its interpreter before it".to_owned(),
                (true, false) => format!("write `./{name}` for the file beside the spec"),
                _ if name.contains(' ') && self.key == "run" => {
                    "no shell splits `run`: write a list, as in [python3, model.py]".to_owned()
                }
                (false, true) => "a path is relative to the spec's directory".to_owned(),
                (false, false) => "install it in a directory of PATH, or give its path".to_owned(),
            };
            Error::invalid_parameter(self.key, format!("`{name}` is not a program that can be run")).with_help(help)
        })
    }

    /// The program with its own arguments, in its working directory.
    pub(super) fn build_command(&self) -> Result<Command> {
        let mut command = Command::new(self.find_executable()?);
        command.args(&self.command_line[1..]).current_dir(self.directory.join("."));
        Ok(command)
    }

    /// The existing files that an argument or one of `param_values` names, either in full or after an `=`.
    pub(super) fn list_named_files<'a>(&'a self, param_values: impl Iterator<Item = &'a str>) -> Vec<PathBuf> {
        let arguments = self.command_line.iter().map(String::as_str).skip(usize::from(!self.is_path()));
        self.list_param_files(arguments.chain(param_values))
    }

    /// The existing files that one of `values` names, either in full or after an `=`.
    pub(in crate::classifiers) fn list_param_files<'a>(&self, values: impl Iterator<Item = &'a str>) -> Vec<PathBuf> {
        let list_names = |text: &'a str| [Some(text), text.split_once('=').map(|(_, value)| value)];
        let names = values.flat_map(list_names).flatten();
        names.map(|name| self.directory.join(name)).filter(|path| path.is_file()).collect()
    }
}

/// The external code that a learner may run: its own, that of its sub-learners, and that among the values of `grid`
/// and `tune`. Each list has distinct items.
#[derive(Default)]
pub(crate) struct ExternalCode {
    pub command_lines: Vec<Vec<String>>,
    /// Import paths.
    pub estimators: Vec<String>,
    /// The classes and hyperparameters of the objects that [`OBJECT_LOADER`] unpickles.
    pub objects: Vec<String>,
    /// Those that run the `estimators`.
    pub interpreters: Vec<String>,
}

/// The factory through which the Python package passes an estimator object.
pub(crate) const OBJECT_LOADER: &str = "foldwise._estimators.load_estimator";
/// The key in its `params` that describes the object.
pub(crate) const OBJECT_DESCRIPTION_KEY: &str = "class";

impl ExternalCode {
    /// Reads resolved `settings`, and runs nothing.
    pub(crate) fn from_settings(settings: &Json) -> Self {
        let mut code = Self::default();
        code.add_settings(settings, false);
        if code.estimators.is_empty() {
            code.interpreters.clear();
        } else if code.interpreters.is_empty() {
            code.interpreters.push(DEFAULT_INTERPRETER.to_owned());
        }
        code
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.command_lines.is_empty() && self.estimators.is_empty()
    }

    /// Looks for the keys that name code and not for `type`, which a grid can also change. In a grid, a key has a list
    /// of values.
    fn add_settings(&mut self, settings: &Json, is_grid: bool) {
        if let Json::Array(items) = settings {
            for item in items {
                self.add_settings(item, is_grid);
            }
        }
        if settings["estimator"] == OBJECT_LOADER
            && let Some(description) = settings["params"][OBJECT_DESCRIPTION_KEY].as_str()
        {
            add_distinct(&mut self.objects, description.to_owned());
        }
        let format_scalar = |item: &Json| item.as_str().map_or_else(|| item.to_string(), str::to_owned);
        let is_special = |name: &&str| matches!(*name, "run" | "estimator" | "interpreter" | "params" | "class_weight");
        for (key, value) in settings.as_object().into_iter().flatten() {
            let Some(name) = key.split('.').find(is_special) else {
                self.add_settings(value, matches!(key.as_str(), "grid" | "tune"));
                continue;
            };
            for value in if is_grid { as_list(value) } else { std::slice::from_ref(value) } {
                match name {
                    "run" => add_distinct(&mut self.command_lines, as_list(value).iter().map(format_scalar).collect()),
                    "estimator" => add_distinct(&mut self.estimators, format_scalar(value)),
                    "interpreter" => add_distinct(&mut self.interpreters, format_scalar(value)),
                    // The keys in the other maps are chosen by the user.
                    _ => {}
                }
            }
        }
    }
}

fn add_distinct<T: PartialEq>(items: &mut Vec<T>, item: T) {
    if !items.contains(&item) {
        items.push(item);
    }
}

/// A single value is a list of one item, as in a spec.
fn as_list(value: &Json) -> &[Json] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}
