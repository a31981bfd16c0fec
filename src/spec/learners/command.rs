//! The keys of `type: command`.

use crate::classifiers::command::learner::{CommandLearner, CommandParams, THREAD_COUNT_RANGE};
use crate::classifiers::command::spec_directory::SpecDirectory;
use crate::error::Result;
use crate::learn::learner::Learner;
use crate::metrics::predictions::ScoreKind;
use crate::settings::keys::Keys;
use crate::settings::kinds::{Choice, Flag, Kind, List, Name, Raw};
use crate::settings::node::Node;
use crate::spec::registry::{LearnerReader, box_learner};
use serde_json::{Value as Json, json};
use std::path::Path;

const SCORE_KINDS: Choice<ScoreKind> =
    Choice(&[("probability", ScoreKind::Probability), ("margin", ScoreKind::Margin)]);

pub(crate) fn read_command(keys: &mut Keys, reader: &LearnerReader) -> Box<dyn Learner> {
    let defaults = CommandParams::default();
    let run_kind = List(ProgramKind { directory: reader.directory() });
    let params = CommandParams {
        run: keys.read_required("run", run_kind, "A program and its arguments, as a list.").unwrap_or_default(),
        directory: reader.directory().to_owned(),
        params: read_params_map(
            keys,
            "The program's hyperparameters; `grid` and `tune` refer to them as `params.NAME`.",
        ),
        scores: keys.value("scores", SCORE_KINDS, defaults.scores, "What the program's scores are, if it writes any."),
        threads: keys.value(
            "threads",
            THREAD_COUNT_RANGE,
            defaults.threads,
            "The number of threads that the program is told to use.",
        ),
        repeatable: keys.value(
            "repeatable",
            Flag,
            defaults.repeatable,
            "Whether its output is deterministic, given its files and the seed.",
        ),
        weights: keys
            .read_optional("weights", Flag, "Whether it applies the `weights` of its task file; by default not.")
            .unwrap_or(defaults.weights),
    };
    let learner = CommandLearner::new(params).map(|learner| learner.with_run_location(keys.get_location("run")));
    box_learner(keys, learner)
}

/// Reads the key `params`, a map whose keys external code defines.
pub(super) fn read_params_map(keys: &mut Keys, description: &'static str) -> serde_json::Map<String, Json> {
    let node = keys.value("params", Raw(json!({"type": "object"})), Node::from_json(&json!({})), description);
    let Json::Object(params) = node.to_json() else {
        keys.reject_key("params", "`params` is not a map", "write, for example, `params: {depth: 3}`");
        return serde_json::Map::new();
    };
    params
}

/// The [`Kind`] of a program or an argument in a spec in `directory`. It writes an absolute path near the spec as a
/// relative one.
pub(super) struct ProgramKind<'a> {
    pub directory: &'a Path,
}

impl ProgramKind<'_> {
    /// `argument` with a relative path, if it is an absolute path near the spec or an option such as `--x=/path`.
    fn to_relative_argument(&self, argument: &str) -> Option<String> {
        let path_start = argument.find("=/").filter(|_| argument.starts_with('-')).map_or(0, |index| index + 1);
        let (option, path) = argument.split_at(path_start);
        let path = Some(Path::new(path)).filter(|path| path.is_absolute() && path.exists())?;
        let directory = SpecDirectory::new(self.directory);
        let relative = directory.to_relative(&directory.resolve_path(path))?;
        // Without a slash, a program would be looked up in PATH.
        Some(format!("{option}{}{relative}", if relative.contains('/') { "" } else { "./" }))
    }
}

impl Kind for ProgramKind<'_> {
    type Value = String;

    fn read(&self, node: &Node) -> Result<String> {
        Name.read(node)
    }

    fn write(&self, argument: &String) -> Json {
        self.to_relative_argument(argument).unwrap_or_else(|| argument.clone()).into()
    }

    fn json_schema(&self) -> Json {
        Name.json_schema()
    }
}
