//! Reads predefined splits from a table in the format that `foldwise splits` writes.

use super::text_table::read_text_table;
use crate::error::{Error, Result};
use crate::resample::predefined::{PredefinedSplits, SplitSide};
use crate::resample::splits::SplitId;
use std::collections::BTreeSet;
use std::path::Path;

/// Reads the splits of the data set `dataset_name` from the file at `path`.
pub(crate) fn read_splits_file(path: &Path, dataset_name: &str) -> Result<PredefinedSplits> {
    let table = read_text_table(path)?;
    let find_column = |name: &str| table.header.iter().position(|header| header.eq_ignore_ascii_case(name));
    let require_column = |name: &str| {
        find_column(name).ok_or_else(|| {
            Error::new(format!("there is no column `{name}`")).with_help("write the columns as `foldwise splits` does")
        })
    };
    let row_column = require_column("row")?;
    let role_column = require_column("role")?;
    let dataset_column = find_column("dataset");
    let repeat_column = find_column("repeat");
    let fold_column = find_column("fold");
    let count_column = find_column("count");
    let mut splits = PredefinedSplits::default();
    let mut other_names = BTreeSet::new();
    table.for_each_row(|_, cells| {
        if let Some(name) = dataset_column.map(|column| cells[column]).filter(|name| *name != dataset_name.trim()) {
            other_names.insert(name.to_owned());
            return Ok(());
        }
        let parse_integer = |column: usize| match table.parse_number(cells[column]) {
            Some(number) if f64::from(number as u32) == number => Ok(number as u32),
            _ => Err(Error::new(format!(
                "`{}` is `{}`, not a non-negative integer",
                table.header[column], cells[column]
            ))),
        };
        let side = parse_side(cells[role_column])?;
        let id = SplitId {
            repeat: repeat_column.map_or(Ok(0), parse_integer)?,
            fold: fold_column.map_or(Ok(0), parse_integer)?,
        };
        splits.add_row(id, side, parse_integer(row_column)?, count_column.map_or(Ok(1), parse_integer)?);
        Ok(())
    })?;
    if splits.is_empty() {
        return Err(
            Error::new(format!("there are no splits for `{dataset_name}`")).with_suggestion(dataset_name, other_names)
        );
    }
    Ok(splits)
}

fn parse_side(role: &str) -> Result<SplitSide> {
    if role.eq_ignore_ascii_case("train") {
        Ok(SplitSide::Train)
    } else if role.eq_ignore_ascii_case("test") {
        Ok(SplitSide::Test)
    } else {
        Err(Error::new(format!("`{role}` is not a role")).with_suggestion(role, ["train", "test"]))
    }
}
