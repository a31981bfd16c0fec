//! The paths and environment variables that a learner's programs can depend on, found from its settings.

use super::environment::{self, CODE_PATH_VARIABLES, PACKAGE_PATH_VARIABLES, PREFIX_VARIABLES, THREAD_VARIABLES};
use super::program::ExternalCode;
use super::spec_directory::SpecDirectory;
use crate::learn::learner::Learner;
use serde_json::Value as Json;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// Only this many bytes of a script are searched for paths, programs and variables.
const MAX_SCRIPT_BYTES: u64 = 256 << 10;

const SOURCE_EXTENSIONS: &str = "awk bash c cc cjs class clj cpp cs cu cxx dylib f f90 go h hpp hs jar java jl js kt lua \
    m mjs ml php pl pm py pyx pyz r rb rs scala sed sh so swift tcl ts wasm zsh";

/// Variables that differ between shells or jobs and do not configure a model.
const VOLATILE_VARIABLES: [&str; 8] = ["_", "HOSTNAME", "OLDPWD", "PATH", "PWD", "SHLVL", "TERM", "TMPDIR"];

/// How a path relates to a program. Where several apply, the first does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum PathRole {
    /// A file or directory that `run` or `params` names.
    Named,
    /// The directory of a named script, whose source files it can import.
    ScriptDirectory,
    /// The working directory, or a path that a script mentions.
    Reachable,
    /// A program or search path of this machine.
    Environment,
    /// A directory of installed packages.
    Packages,
}

/// What the programs of a learner can depend on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Dependencies {
    /// Absolute paths of files and directories. Some may not exist, such as a log that the program will create.
    pub paths: BTreeMap<PathBuf, PathRole>,
    /// The search paths, and the other variables that the programs mention.
    pub variables: BTreeMap<String, OsString>,
    /// Whether a program starts for each fit, and not only Python workers that last between fits.
    pub has_command: bool,
}

impl Dependencies {
    /// The dependencies of `learner`, which has these `settings`; `None` if it starts no program.
    pub(crate) fn from_learner(learner: &dyn Learner, settings: &Json, directory: &SpecDirectory) -> Option<Self> {
        let code = ExternalCode::from_settings(settings);
        if code.is_empty() {
            return None;
        }
        let dependencies = Self { has_command: !code.command_lines.is_empty(), ..Self::default() };
        let mut finder = DependencyFinder { directory, dependencies, searched_scripts: BTreeSet::new() };
        for interpreter in &code.interpreters {
            finder.add_argument(interpreter, true);
        }
        if !code.estimators.is_empty() {
            // Only its interpreter knows which files an import path refers to.
            for path in learner.list_input_files().iter().filter_map(|path| std::path::absolute(path).ok()) {
                finder.add_named_path(&directory.resolve_path(&path));
            }
        }
        for command_line in &code.command_lines {
            let mut has_script = false;
            for argument in command_line {
                has_script |= finder.add_argument(argument, true);
            }
            // Without a script, as in `python -m package`, the code is in the working directory.
            finder.add_path(directory.path(), if has_script { PathRole::Reachable } else { PathRole::ScriptDirectory });
        }
        for argument in list_param_strings(settings, false) {
            finder.add_argument(argument, false);
        }
        finder.add_search_paths();
        Some(finder.dependencies)
    }
}

/// Whether `path` holds code, by its extension or because it is a script without one.
pub(crate) fn is_source_file(path: &Path) -> bool {
    match path.extension().and_then(|extension| extension.to_str()) {
        Some(extension) => SOURCE_EXTENSIONS.split(' ').any(|other| other.eq_ignore_ascii_case(extension)),
        None => read_file_prefix(path, 2) == "#!",
    }
}

fn read_file_prefix(path: &Path, max_bytes: u64) -> String {
    let mut bytes = Vec::new();
    // Opening a FIFO would block.
    if path.is_file() {
        _ = File::open(path).and_then(|file| file.take(max_bytes).read_to_end(&mut bytes));
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Every string under a key `params`, at any depth, including those of `grid` and `tune`.
fn list_param_strings(value: &Json, is_in_params: bool) -> Vec<&str> {
    let is_params = |key: &str| is_in_params || key.split('.').any(|component| component == "params");
    match value {
        Json::String(text) if is_in_params => vec![text],
        Json::Array(items) => items.iter().flat_map(|item| list_param_strings(item, is_in_params)).collect(),
        Json::Object(map) => map.iter().flat_map(|(key, value)| list_param_strings(value, is_params(key))).collect(),
        _ => Vec::new(),
    }
}

/// The distinct tokens of a command line or script that could be paths or program names.
fn split_tokens(text: &str) -> BTreeSet<&str> {
    let tokens = text.split(|c: char| c.is_whitespace() || ";|&<>()[]'\"`,=:".contains(c));
    tokens.filter(|token| *token == ".." || token.contains(char::is_alphanumeric)).collect()
}

/// `token` with a leading `~/` or `$NAME/` replaced by its value, if it has one.
fn expand_prefix(token: &str) -> PathBuf {
    let expanded = token.split_once('/').and_then(|(first, rest)| {
        let name = if first == "~" { "HOME" } else { first.strip_prefix('$')?.trim_matches(['{', '}']) };
        Some(Path::new(&std::env::var_os(name)?).join(rest))
    });
    expanded.unwrap_or_else(|| token.into())
}

struct DependencyFinder<'a> {
    directory: &'a SpecDirectory,
    dependencies: Dependencies,
    searched_scripts: BTreeSet<PathBuf>,
}

impl DependencyFinder<'_> {
    fn add_path(&mut self, path: &Path, role: PathRole) {
        let path = self.directory.resolve_path(path);
        let is_root_or_temporary = path.parent().is_none() || path == std::env::temp_dir();
        let is_virtual =
            ["/dev", "/proc", "/sys"].iter().any(|prefix| path.starts_with(prefix)) && !path.starts_with("/dev/shm");
        if path == self.directory.path() || !(is_root_or_temporary || is_virtual) {
            self.dependencies.paths.entry(path).and_modify(|other| *other = role.min(*other)).or_insert(role);
        }
    }

    /// Adds what an argument in `run` or a string in `params` names. Returns whether that includes code of the project.
    fn add_argument(&mut self, argument: &str, is_in_run: bool) -> bool {
        let mut tokens = split_tokens(argument);
        tokens.extend([Some(argument), argument.split_once('=').map(|(_, value)| value)].into_iter().flatten());
        let mut has_script = false;
        for token in tokens.into_iter().filter(|token| !token.is_empty()) {
            has_script |= self.add_named_path(&self.directory.resolve_path(&expand_prefix(token)));
            if is_in_run {
                self.add_program_name(token);
            }
        }
        if is_in_run {
            self.add_variables(argument);
        }
        has_script
    }

    /// Returns whether `path` is code of the project.
    fn add_named_path(&mut self, path: &Path) -> bool {
        if environment::is_executable(path) && (environment::is_interpreter(path) || self.is_installed(path)) {
            self.add_program(path);
            return false;
        }
        // `.` and `..` refer to the source files there, and not to every file.
        let role = if self.directory.path().starts_with(path) { PathRole::ScriptDirectory } else { PathRole::Named };
        self.add_path(path, role);
        let is_script = path.is_file() && is_source_file(path);
        let is_binary = path.extension().is_none() && environment::is_executable(path);
        if is_script {
            self.add_script(path, PathRole::ScriptDirectory);
        } else if is_binary && !path.iter().any(|component| component == "target") {
            self.add_path(path.parent().unwrap_or(path), PathRole::Reachable);
        }
        is_script || is_binary
    }

    /// Whether `program` is in the `bin` directory of an installation or a virtual environment.
    fn is_installed(&self, program: &Path) -> bool {
        let Some(directory) = program.parent() else { return false };
        let prefix = directory.parent().unwrap_or(directory);
        let is_shared_prefix = || self.directory.to_relative(directory).is_none() && prefix.join("lib").is_dir();
        directory.ends_with("shims")
            || (directory.ends_with("bin") || directory.ends_with("sbin"))
                && (environment::is_virtual_environment(prefix) || is_shared_prefix())
    }

    fn add_program_name(&mut self, name: &str) {
        let program = (!name.contains('/')).then(|| environment::find_on_path(name)).flatten();
        if let Some(program) = program.and_then(|program| std::path::absolute(program).ok()) {
            self.add_program(&program);
        }
    }

    fn add_program(&mut self, program: &Path) {
        self.add_path(program, PathRole::Environment);
        for packages in environment::find_interpreter_packages(program) {
            self.add_packages(&packages);
        }
        if !self.is_installed(program) && is_source_file(program) {
            self.add_script(program, PathRole::Environment);
        } else if self.searched_scripts.insert(program.to_owned()) {
            self.add_interpreter(&read_file_prefix(program, 256));
        }
    }

    /// Adds the interpreter that the first line of a script names.
    fn add_interpreter(&mut self, text: &str) {
        let shebang = text.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or_default();
        for token in split_tokens(shebang) {
            if token.starts_with('/') { self.add_program(Path::new(token)) } else { self.add_program_name(token) }
        }
    }

    /// Adds the directory of `script`, and the interpreter, programs, paths and variables that its text mentions.
    fn add_script(&mut self, script: &Path, directory_role: PathRole) {
        let script_directory = script.parent().unwrap_or(script);
        self.add_path(script_directory, directory_role);
        // Python imports from the directory of a link's target.
        if let Some(target) = script.canonicalize().ok().filter(|_| script.is_symlink()) {
            self.add_path(target.parent().unwrap_or(&target), directory_role.max(PathRole::Reachable));
        }
        let text = read_file_prefix(script, MAX_SCRIPT_BYTES);
        if text.contains('\0') || !self.searched_scripts.insert(script.to_owned()) {
            return;
        }
        self.add_interpreter(&text);
        self.add_variables(&text);
        let is_shell = script.extension().is_some_and(|extension| extension.to_string_lossy().ends_with("sh"))
            || text.lines().next().is_some_and(|line| line.starts_with("#!") && line.contains("sh"));
        for token in split_tokens(&text) {
            if let Some((first, rest)) = token.split_once('/') {
                self.add_mentioned_path(&expand_prefix(token));
                // As in `$(dirname "$0")/lib` or `$HERE/lib`.
                let relative = if first.is_empty() || first.starts_with('$') { rest } else { token };
                self.add_mentioned_path(&script_directory.join(relative));
            } else if is_shell {
                self.add_program_name(token);
            }
        }
    }

    fn add_mentioned_path(&mut self, path: &Path) {
        let path = self.directory.resolve_path(path);
        if environment::is_executable(&path) {
            self.add_program(&path);
        } else if path.is_file() && is_source_file(&path) {
            self.add_script(&path, PathRole::Reachable);
        } else if !path.is_dir()
            || (self.directory.to_relative(&path).is_some() && !self.directory.path().starts_with(&path))
        {
            self.add_path(&path, PathRole::Reachable);
        }
    }

    fn add_variables(&mut self, text: &str) {
        let names: BTreeSet<&str> = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').collect();
        for name in names {
            let is_volatile = VOLATILE_VARIABLES.contains(&name)
                || THREAD_VARIABLES.contains(&name)
                || ["FOLDWISE_", "SLURM_"].iter().any(|prefix| name.starts_with(prefix));
            if !is_volatile {
                self.add_variable(name);
            }
        }
    }

    /// Returns the paths that the variable lists.
    fn add_variable(&mut self, name: &str) -> Vec<PathBuf> {
        let Some(value) = std::env::var_os(name) else { return Vec::new() };
        let paths = std::env::split_paths(&value).map(|path| self.directory.resolve_path(&path)).collect();
        self.dependencies.variables.insert(name.to_owned(), value);
        paths
    }

    fn add_search_paths(&mut self) {
        for path in CODE_PATH_VARIABLES.map(|name| self.add_variable(name)).concat() {
            if path.ends_with("site-packages") {
                self.add_packages(&path);
            } else {
                // A class path may end in a wildcard.
                let path = path.parent().filter(|_| path.ends_with("*")).unwrap_or(&path);
                self.add_path(path, PathRole::Environment);
            }
        }
        for path in PACKAGE_PATH_VARIABLES.map(|name| self.add_variable(name)).concat() {
            self.add_path(&path, PathRole::Packages);
        }
        let prefixes = PREFIX_VARIABLES.map(|name| self.add_variable(name)).concat();
        for packages in prefixes.iter().flat_map(|prefix| environment::find_environment_packages(prefix)) {
            self.add_packages(&packages);
        }
    }

    fn add_packages(&mut self, packages: &Path) {
        if !self.dependencies.paths.contains_key(packages) {
            self.add_path(packages, PathRole::Packages);
            for source in environment::find_editable_sources(packages) {
                self.add_path(&source, PathRole::Environment);
            }
        }
    }
}
