//! Assigns each column its role, from the options, the file's declarations and the column names.

use super::column_names::{IdName, is_target_name, is_text_name};
use crate::data::schema::ColumnType;
use crate::error::{Error, Result};
use crate::io::options::{NameRef, ReadOptions};
use crate::io::problems::Fix;
use crate::io::raw::header::{ColumnHeader, DeclaredType, Header};
use crate::io::warnings::group_by_topic;
use crate::text::quote_name;
use std::collections::HashMap;
use std::path::Path;

/// How the reader uses a column of a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ColumnUse {
    Target,
    Group,
    Time,
    Weight,
    Dropped,
    /// Not a feature, but read as text, because it may be a subject id.
    DroppedId,
    /// A feature, with the type that the options give it.
    Feature(Option<ColumnType>),
}

/// Resolves the column references in the options against the column names of a file.
pub(crate) struct ColumnLookup<'a> {
    names: Vec<&'a str>,
    file: &'a Path,
    warnings: &'a mut Vec<String>,
}

impl<'a> ColumnLookup<'a> {
    pub(crate) fn new(names: impl Iterator<Item = &'a str>, file: &'a Path, warnings: &'a mut Vec<String>) -> Self {
        Self { names: names.collect(), file, warnings }
    }

    fn list_matches(&self, predicate: impl Fn(&str) -> bool) -> Vec<usize> {
        (0..self.names.len()).filter(|&column| predicate(self.names[column])).collect()
    }

    /// Finds a column by its exact name, else by its 1-based number, else by its name in any letter case.
    fn find_column(&mut self, reference: &NameRef) -> Result<usize> {
        let NameRef { text, location } = reference;
        let number = text.parse::<usize>().ok().filter(|number| (1..=self.names.len()).contains(number));
        let mut matches = self.list_matches(|name| name == text);
        match (&matches[..], number) {
            ([], Some(number)) => return Ok(number - 1),
            ([], None) => matches = self.list_matches(|name| name.to_lowercase() == text.trim().to_lowercase()),
            (&[column], Some(number)) if column + 1 != number => {
                let warning = format!("`{text}` is taken as the name of column {}, not as a column number", column + 1);
                self.warnings.push(warning);
            }
            _ => {}
        }
        let file = self.file.display();
        match matches[..] {
            [column] => Ok(column),
            [first, second, ..] => Err(location
                .create_error(format!("{file} has several columns called `{text}`"))
                .with_help(format!("give the column's number, such as {} or {}", first + 1, second + 1))),
            [] if text.parse::<i64>().is_ok() => Err(location
                .create_error(format!("{file} has no column {text}"))
                .with_help(format!("its columns are numbered from 1 to {}", self.names.len()))),
            [] => {
                Err(location.create_error(format!("{file} has no column `{text}`")).with_suggestion(text, &self.names))
            }
        }
    }

    /// The role of each column that `options` reference, by column index. Fails on conflicting options.
    pub(crate) fn resolve_explicit_roles(
        &mut self,
        options: &ReadOptions,
        includes_target_and_group: bool,
    ) -> Result<HashMap<usize, ColumnUse>> {
        let label_keys = [
            ("target", options.target.as_slice(), ColumnUse::Target),
            ("group", options.group.as_slice(), ColumnUse::Group),
            ("time", options.time.as_slice(), ColumnUse::Time),
            ("weight", options.weight.as_slice(), ColumnUse::Weight),
        ];
        let feature_keys = [
            ("drop", &options.drop[..], ColumnUse::Dropped),
            ("categorical", &options.categorical[..], ColumnUse::Feature(Some(ColumnType::Categorical))),
            ("numeric", &options.numeric[..], ColumnUse::Feature(Some(ColumnType::Numeric))),
            ("text", options.text.as_deref().unwrap_or_default(), ColumnUse::Feature(Some(ColumnType::Text))),
        ];
        let mut roles = HashMap::new();
        let mut first_keys = HashMap::new();
        for (key, references, role) in label_keys.into_iter().filter(|_| includes_target_and_group).chain(feature_keys)
        {
            for reference in references {
                let column = self.find_column(reference)?;
                let first_key = *first_keys.entry(column).or_insert(key);
                roles.entry(column).or_insert(role);
                let are_compatible = matches!(
                    (first_key, key),
                    ("target", "categorical")
                        | ("group" | "drop", "drop" | "categorical" | "numeric")
                        | ("drop", "text")
                        | ("time" | "weight", "drop" | "numeric")
                );
                if first_key != key && !are_compatible {
                    let message = format!("column `{}` is under both `{first_key}` and `{key}`", self.names[column]);
                    return Err(reference.location.create_error(message).with_help("remove it from one of the two"));
                }
            }
        }
        Ok(roles)
    }
}

/// The role of each column of `header`. Adds a warning for the columns that their declared type excludes.
pub(crate) fn assign_roles(
    header: &Header,
    options: &ReadOptions,
    file: &Path,
    warnings: &mut Vec<String>,
) -> Result<Vec<ColumnUse>> {
    let mut number_warnings = Vec::new();
    let explicit_roles =
        ColumnLookup::new(header.iter_names(), file, &mut number_warnings).resolve_explicit_roles(options, true)?;
    if !header.has_integer_names {
        warnings.extend(number_warnings);
    }
    let get_initial_role = |(index, column): (usize, &ColumnHeader)| {
        let is_ignored =
            options.ignored.contains(&column.name) || header.non_feature_columns.binary_search(&index).is_ok();
        let default_role = if is_ignored { ColumnUse::Dropped } else { ColumnUse::Feature(None) };
        explicit_roles.get(&index).copied().unwrap_or(default_role)
    };
    let mut roles: Vec<ColumnUse> = header.columns.iter().enumerate().map(get_initial_role).collect();
    if !roles.contains(&ColumnUse::Target) {
        let target = choose_default_target(header, &roles, options)?;
        roles[target] = ColumnUse::Target;
    }
    let mut exclusions = Vec::new();
    for (ColumnHeader { name, declared }, role) in header.columns.iter().zip(&mut roles) {
        match (declared, *role) {
            _ if *declared == DeclaredType::STRINGS => {}
            (DeclaredType::Excluded(reason) | DeclaredType::Unreadable(reason), ColumnUse::Feature(None)) => {
                exclusions.push((*reason, name.as_str()));
                *role = ColumnUse::Dropped;
            }
            (DeclaredType::Unreadable(reason), role) if role != ColumnUse::Dropped => {
                let message = format!("column `{name}` cannot be read: it holds {reason}");
                return Err(Error::new(message).with_help("use another column"));
            }
            _ => {}
        }
        let is_readable = !matches!(declared, DeclaredType::Unreadable(_));
        if *role == ColumnUse::Dropped && is_readable && options.detects_group() && IdName::classify(name).is_some() {
            *role = ColumnUse::DroppedId;
        }
    }
    warnings.extend(group_by_topic(exclusions, |reason, columns| format!("left out {columns}: {reason}")));
    Ok(roles)
}

/// The target that the file declares, else its last feature column that is not text.
fn choose_default_target(header: &Header, roles: &[ColumnUse], options: &ReadOptions) -> Result<usize> {
    let is_feature =
        |&index: &usize| matches!(roles[index], ColumnUse::Feature(given) if given != Some(ColumnType::Text));
    let holds_data = |&index: &usize| header.columns[index].declared != DeclaredType::ROW_NAMES;
    let last_feature = (0..roles.len()).rev().filter(is_feature).find(holds_data);
    let Some(target) = header.target.filter(is_feature).or(last_feature) else {
        return Err(Error::new("no column is left to be the target").with_help("drop fewer columns"));
    };
    let ColumnHeader { name, declared } = &header.columns[target];
    if *declared == DeclaredType::DATES {
        return Err(Error::new(format!("the last column, `{name}`, holds dates and not classes"))
            .with_help("name the column of classes with `target`"));
    }
    let has_target_name = |&index: &usize| is_target_name(&header.columns[index].name, header.iter_names());
    if header.target == Some(target) || options.keeps_roles || has_target_name(&target) {
        return Ok(target);
    }
    let named_target = (0..target).filter(is_feature).find(has_target_name);
    // Collections of texts usually have the class first.
    if is_text_name(name) {
        let only_other = (0..target).find(is_feature).filter(|_| (0..target).filter(is_feature).count() == 1);
        return Ok(named_target.or(only_other).unwrap_or(target));
    }
    if let Some(other) = named_target {
        let message = format!(
            "the target is ambiguous: column {} is named like one, but the last column is {}",
            quote_name(&header.columns[other].name),
            quote_name(name)
        );
        let example = Fix::from_value("target", &header.columns[other].name);
        return Err(Error::new(message).with_help(format!("name the column of classes with `target`, as in {example}")));
    }
    Ok(target)
}
