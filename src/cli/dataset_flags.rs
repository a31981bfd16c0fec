//! The flags that go with a data file. Each key that controls how a file is read is a flag of the same name.

use crate::settings::keys::{KeyInfo, Keys};
use crate::settings::node::Node;
use crate::spec::datasets::read_options::read_file_keys;
use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Map, Value as Json, json};
use std::sync::LazyLock;

static FILE_KEYS: LazyLock<Vec<KeyInfo>> = LazyLock::new(|| Keys::describe_keys(read_file_keys));
/// The flag of each of [`FILE_KEYS`], without its leading hyphens.
static FLAG_NAMES: LazyLock<Vec<String>> =
    LazyLock::new(|| FILE_KEYS.iter().map(|key| key.name.replace('_', "-")).collect());

/// The flags that `-h` lists; `--help` lists all.
const COMMON_KEYS: [&str; 8] = ["target", "positive", "group", "time", "weight", "drop", "sheet", "date_format"];

/// The keys of a data set entry that were given as flags.
#[derive(Default)]
pub(super) struct DatasetFlags {
    pub keys: Map<String, Json>,
}

/// How a flag takes the value of its key.
#[derive(Clone, Copy, PartialEq)]
enum Arity {
    /// No value: the flag sets a key that is `false` by default.
    Switch,
    Single,
    /// Comma-separated values. Repeating the flag appends to them.
    List,
}

impl Arity {
    fn from_key(key: &KeyInfo) -> Self {
        if key.default == Some(Json::Bool(false)) {
            Self::Switch
        } else if key.schema["anyOf"][0]["type"] == "array" {
            Self::List
        } else {
            Self::Single
        }
    }
}

/// The flag of the key `name`, or `None` if it has none.
pub(super) fn format_flag(name: &str) -> Option<String> {
    FILE_KEYS.iter().position(|key| key.name == name).map(|index| format!("--{}", FLAG_NAMES[index]))
}

/// The arguments that set the key `name` to `value`, or `None` if it has no flag.
pub(super) fn format_arguments(name: &str, value: &Json) -> Option<Vec<String>> {
    let flag = format_flag(name)?;
    let format_item = |item: &Json| item.as_str().map_or_else(|| item.to_string(), str::to_owned);
    let text = match value {
        _ if Arity::from_key(FILE_KEYS.iter().find(|key| key.name == name)?) == Arity::Switch => {
            return Some(Vec::from_iter((value == true).then_some(flag)));
        }
        Json::Array(items) => items.iter().map(|item| escape_commas(&format_item(item))).collect::<Vec<_>>().join(","),
        _ => format_item(value),
    };
    Some(if text.starts_with('-') { vec![format!("{flag}={text}")] } else { vec![flag, text] })
}

fn escape_commas(item: &str) -> String {
    item.replace(',', "\\,").replace("\\, ", ", ")
}

/// Splits `text` at each comma that is neither followed by a space, as in `weight, kg`, nor escaped by a backslash.
fn split_list(text: &str) -> Vec<String> {
    let mut items: Vec<String> = Vec::new();
    for part in text.split(',') {
        match items.last_mut() {
            Some(last) if part.starts_with(' ') || last.ends_with('\\') => {
                *last = format!("{},{part}", last.strip_suffix('\\').unwrap_or(last));
            }
            _ => items.push(part.to_owned()),
        }
    }
    items.retain(|item| !item.is_empty());
    items
}

/// Converts one value of the flag of `key`, and validates it as a spec's would be.
fn parse_value(key: &KeyInfo, text: &str) -> Result<Json, String> {
    let value = if Arity::from_key(key) == Arity::List { json!(split_list(text)) } else { json!(text) };
    match Keys::read(&Node::from_json(&json!({key.name: value})), read_file_keys) {
        Ok(_) => Ok(value),
        Err(error) => Err(error.to_string()),
    }
}

fn build_argument(key: &'static KeyInfo, flag_name: &'static str) -> Arg {
    let argument = Arg::new(key.name)
        .long(flag_name)
        .help(key.description.trim_end_matches('.'))
        .help_heading("Options for a data file")
        .hide_short_help(!COMMON_KEYS.contains(&key.name));
    let with_value = |argument: Arg, value_name: &'static str| {
        argument.value_name(value_name).allow_negative_numbers(true).value_parser(|text: &str| parse_value(key, text))
    };
    match Arity::from_key(key) {
        Arity::Switch => argument.action(ArgAction::SetTrue).overrides_with(key.name),
        Arity::Single => with_value(argument, "VALUE").overrides_with(key.name),
        Arity::List => with_value(argument, "A,B,...").action(ArgAction::Append),
    }
}

impl clap::Args for DatasetFlags {
    fn augment_args(command: Command) -> Command {
        command.args(FILE_KEYS.iter().zip(&*FLAG_NAMES).map(|(key, flag_name)| build_argument(key, flag_name)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for DatasetFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = Self::default();
        flags.update_from_arg_matches(matches)?;
        Ok(flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for key in FILE_KEYS.iter() {
            let value = match Arity::from_key(key) {
                Arity::Switch => matches.get_flag(key.name).then_some(Json::Bool(true)),
                Arity::Single => matches.get_one::<Json>(key.name).cloned(),
                Arity::List => matches
                    .get_many::<Json>(key.name)
                    .map(|lists| lists.filter_map(Json::as_array).flatten().cloned().collect()),
            };
            self.keys.extend(value.map(|value| (key.name.to_owned(), value)));
        }
        Ok(())
    }
}

impl DatasetFlags {
    /// The arguments that give another foldwise process the same keys.
    pub(super) fn to_arguments(&self) -> Vec<String> {
        let format_key = |(name, value): (&String, &Json)| Some(format_arguments(name, value)?.join("="));
        self.keys.iter().filter_map(format_key).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_round_trips_through_its_flag() {
        for items in [vec![], vec!["a", "b"], vec!["weight, kg", "1,5", "c"]] {
            let arguments = format_arguments("drop", &json!(items)).unwrap();
            assert_eq!(split_list(&arguments[1]), items);
        }
    }
}
