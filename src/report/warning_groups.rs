//! Groups warnings by kind, so that each explanation and each piece of advice is shown once.
//!
//! Manifests store warnings as text. A message states its facts first and ends with the explanation or the advice of its
//! kind, so the kind is identified by its last words.

use crate::text::join_with_and;
use indexmap::IndexMap;
use std::fmt;

/// The number of words at the end of a message that identify its kind.
const KIND_WORD_COUNT: usize = 8;

/// The separators that start the explanation or the advice of a message.
const CLAUSE_SEPARATORS: [&str; 6] = ["; ", ": ", ", so ", ", because ", ", which ", ", on "];

/// A warning about a data set or the fits on it.
pub(crate) struct Warning<'a> {
    pub dataset: &'a str,
    pub message: String,
}

impl<'a> Warning<'a> {
    pub(crate) fn from_messages(dataset: &'a str, messages: Vec<String>) -> impl Iterator<Item = Self> {
        messages.into_iter().map(move |message| Self { dataset, message })
    }
}

impl fmt::Display for Warning<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.dataset, self.message)
    }
}

/// The warnings of one kind. It is displayed with an indented line for each further case.
pub(crate) struct WarningGroup {
    /// The first message, after the names of all data sets that have it.
    pub message: String,
    /// Each other message with its data sets, without the final clauses that it shares with the first.
    pub further_cases: Vec<String>,
}

impl WarningGroup {
    /// Keeps at most `max_count` further cases, of which the last may count those that only the report lists.
    pub(crate) fn truncate_cases(mut self, max_count: usize) -> Self {
        if self.further_cases.len() > max_count {
            let omitted_count = self.further_cases.drain(max_count - 1..).count();
            self.further_cases.push(format!("and {omitted_count} more, which report.html lists"));
        }
        self
    }
}

impl fmt::Display for WarningGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        for case in &self.further_cases {
            write!(f, "\n  {case}")?;
        }
        Ok(())
    }
}

/// The last words of `message`, without the digits and the code spans, which vary within a kind.
fn extract_kind(message: &str) -> Vec<String> {
    let outside_code_spans = message.split('`').step_by(2).collect::<Vec<_>>().join("_");
    let words = outside_code_spans.split_whitespace().rev().take(KIND_WORD_COUNT);
    words.map(|word| word.replace(|c: char| c.is_ascii_digit(), "")).collect()
}

/// `message` without the final clauses with which `first` also ends. It never cuts inside a code span.
fn remove_shared_clauses<'a>(message: &'a str, first: &str) -> &'a str {
    let starts_shared_clause = |&offset: &usize| {
        let ending = &message[offset..];
        CLAUSE_SEPARATORS.iter().any(|separator| ending.starts_with(separator))
            && first.ends_with(ending)
            && ending.matches('`').count().is_multiple_of(2)
    };
    let end = message.char_indices().map(|(offset, _)| offset).find(starts_shared_clause);
    &message[..end.unwrap_or(message.len())]
}

/// One group for each kind of `warnings`, in order of first appearance.
pub(crate) fn group_warnings(warnings: &[Warning]) -> Vec<WarningGroup> {
    let mut messages_by_kind: IndexMap<Vec<String>, IndexMap<&str, Vec<&str>>> = IndexMap::new();
    for Warning { dataset, message } in warnings {
        messages_by_kind.entry(extract_kind(message)).or_default().entry(message).or_default().push(dataset);
    }
    let create_group = |datasets_by_message: &IndexMap<&str, Vec<&str>>| {
        let mut cases = datasets_by_message.iter().map(|(&message, datasets)| (join_with_and(datasets), message));
        let (datasets, first) = cases.next()?;
        let describe_case =
            |(datasets, message)| format!("likewise {datasets}: {}", remove_shared_clauses(message, first));
        Some(WarningGroup {
            message: format!("{datasets}: {first}"),
            further_cases: cases.map(describe_case).collect(),
        })
    };
    messages_by_kind.values().filter_map(create_group).collect()
}

/// One message for each kind of `warnings`.
pub(crate) fn format_warnings(warnings: &[Warning]) -> Vec<String> {
    group_warnings(warnings).iter().map(WarningGroup::to_string).collect()
}
