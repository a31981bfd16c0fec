//! Rewrites the advice in a message from spec keys to flags, for a command that was given a data file.
//!
//! Every layer writes advice in terms of keys: `` `drop` `` or `` `drop: [a, b]` ``, after `help: ` or after the
//! first semicolon of a line.

use super::dataset_flags::{format_arguments, format_flag};
use serde_json::Value as Json;

/// `line`, with a flag for each key in its advice that has one.
pub(super) fn replace_keys_with_flags(line: &str) -> String {
    let start = if line.starts_with("  help: ") { Some(0) } else { line.find("; ") };
    let (statement, mut advice) = line.split_at(start.unwrap_or(line.len()));
    let mut rewritten = statement.to_owned();
    while let Some((before, rest)) = advice.split_once('`')
        && let Some((code, after)) = rest.split_once('`')
    {
        // A column may have the name of a key, as in "did you mean `group`?".
        let is_name = after.starts_with('?') || before.ends_with("column ");
        let flags = convert_key(code).filter(|_| !is_name);
        rewritten += &format!("{before}`{}`", flags.as_deref().unwrap_or(code));
        advice = after;
    }
    rewritten + advice
}

/// The flag for `key`, or the shell words for `key: value`.
fn convert_key(code: &str) -> Option<String> {
    let Some((name, value)) = code.split_once(": ") else { return format_flag(code) };
    let arguments = format_arguments(name, &serde_yaml::from_str::<Json>(value).ok()?)?;
    Some(arguments.iter().map(|argument| quote_for_shell(argument)).collect::<Vec<_>>().join(" "))
}

/// Unlike `shlex`, this leaves the commas of a list unquoted.
fn quote_for_shell(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-.,/=".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    use super::replace_keys_with_flags;

    #[test]
    fn keys_in_advice_become_flags() {
        for (line, expected) in [
            ("  help: set `drop: [a, b]` or `zero_based`", "  help: set `--drop a,b` or `--zero-based`"),
            ("  help: `drop: [\"it's\", c d]`", r"  help: `--drop 'it'\''s,c d'`"),
            ("column `group` is an id; `group: none` ends it", "column `group` is an id; `--group none` ends it"),
            ("x; `missing: []`, `missing: ['-inf']`", "x; `--missing ''`, `--missing=-inf`"),
            ("x; set `header: false`", "x; set `--header false`"),
        ] {
            assert_eq!(replace_keys_with_flags(line), expected);
        }
    }

    #[test]
    fn column_names_and_other_keys_are_unchanged() {
        for line in ["no column `target`", "  help: did you mean `group`?", "x; column `drop`", "x; `limits.memory` `"]
        {
            assert_eq!(replace_keys_with_flags(line), line);
        }
    }
}
