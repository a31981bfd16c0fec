//! Applies missing-value markers and type overrides to a sparse table.

use super::missing_values::MissingValueRules;
use crate::data::csr_matrix::CsrMatrix;
use crate::data::schema::{Column, ColumnType};
use crate::error::{Error, Result};
use crate::io::number::DecimalMark;
use crate::io::ordered_set::OrderedSet;
use std::collections::HashMap;

/// The feature columns of a sparse table.
#[derive(Default)]
pub(crate) struct SparseColumns {
    pub columns: Vec<Column>,
    /// The type overrides, by column index.
    pub overrides: Vec<(usize, ColumnType)>,
}

enum Conversion {
    /// Categorical to numeric: the value of each category.
    ToNumbers(Vec<f64>),
    /// Numeric to categorical: the bit patterns of the distinct values.
    ToLevels(OrderedSet<u64>),
}

impl SparseColumns {
    /// Applies the options `missing`, `numeric` and `categorical` to `rows`, and returns the columns.
    pub(crate) fn resolve_columns(self, rows: &mut CsrMatrix, missing: &MissingValueRules) -> Result<Vec<Column>> {
        let Self { mut columns, overrides } = self;
        if missing.has_list() {
            let is_listed = |column: u32, value: f64| match &columns[column as usize].levels {
                Some(levels) => !value.is_nan() && missing.is_listed(&levels[value as usize]),
                None => missing.is_listed_number(value),
            };
            rows.filter_map_entries(
                |_| true,
                |column, value| Some((column, if is_listed(column, value) { f64::NAN } else { value })),
            );
        }
        let mut conversions = HashMap::new();
        for (column, column_type) in overrides {
            let Column { name, levels } = &mut columns[column];
            match (column_type, levels.take_if(|_| column_type == ColumnType::Numeric)) {
                (ColumnType::Numeric, Some(levels)) => {
                    let numbers: Option<Vec<f64>> =
                        levels.iter().map(|level| DecimalMark::Point.parse_plain(level)).collect();
                    let numbers = numbers.filter(|numbers| numbers.first() == Some(&0.0)).ok_or_else(|| {
                        Error::new(format!("the values of the sparse column `{name}` are not numbers with 0 first"))
                            .with_help("remove it from `numeric`")
                    })?;
                    conversions.insert(column, Conversion::ToNumbers(numbers));
                }
                (ColumnType::Categorical, _) if levels.is_none() => {
                    conversions.insert(column, Conversion::ToLevels([0f64.to_bits()].into_iter().collect()));
                }
                (ColumnType::Text, _) => {
                    return Err(Error::new(format!("the sparse column `{name}` holds numbers, not text"))
                        .with_help("remove it from `text`"));
                }
                _ => {}
            }
        }
        if !conversions.is_empty() {
            let mut convert =
                |column: u32, value: f64| match conversions.get_mut(&(column as usize)).filter(|_| !value.is_nan()) {
                    Some(Conversion::ToNumbers(numbers)) => numbers[value as usize],
                    Some(Conversion::ToLevels(levels)) => levels.insert_full(value.to_bits()).0 as f64,
                    None => value,
                };
            rows.filter_map_entries(|_| true, |column, value| Some((column, convert(column, value))));
        }
        for (column, conversion) in conversions {
            if let Conversion::ToLevels(levels) = conversion {
                columns[column].levels = Some(levels.iter().map(|&bits| f64::from_bits(bits).to_string()).collect());
            }
        }
        Ok(columns)
    }
}
