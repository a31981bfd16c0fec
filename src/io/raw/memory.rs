//! The memory budget of a reader.

use super::column::estimate_token_bytes;
use super::header::{ColumnHeader, DeclaredType};
use super::rows::RawRows;
use crate::error::Result;
use crate::io::limits;

use crate::system::resources::MemoryLimit;

/// The memory of a column's header, raw column and name, and of its records during type inference.
const COLUMN_BYTES: u64 = 270;

/// The memory of a column without its cells.
pub(crate) fn estimate_column_header_bytes(header: &ColumnHeader) -> u64 {
    let level_bytes = match &header.declared {
        DeclaredType::Nominal(levels) => levels.iter().map(|level| estimate_token_bytes(level)).sum(),
        _ => 0,
    };
    COLUMN_BYTES + 2 * header.name.len() as u64 + level_bytes
}

/// The memory limit of a reader, and the part of its use that does not depend on the rows.
#[derive(Clone, Copy)]
pub(crate) struct ReadBudget {
    pub limit: MemoryLimit,
    /// The header, and the buffers of the file's decoder.
    pub fixed_bytes: u64,
}

impl ReadBudget {
    /// The bytes that remain after the fixed memory and `rows`.
    pub(crate) fn compute_free_bytes(self, rows: &RawRows) -> u64 {
        self.limit.capacity().saturating_sub(self.fixed_bytes + rows.estimate_bytes())
    }

    /// Fails unless `rows` plus `extra_bytes` fit the limit. The error extrapolates to the whole file by `size_ratio`,
    /// the file size divided by the bytes read.
    pub(crate) fn check_rows(self, rows: &RawRows, extra_bytes: u64, size_ratio: f64) -> Result<()> {
        let variable_bytes = rows.estimate_bytes().saturating_add(extra_bytes);
        if self.fixed_bytes.saturating_add(variable_bytes) <= self.limit.capacity() {
            return Ok(());
        }
        let projected_bytes = (variable_bytes as f64 * size_ratio.max(1.0)) as u64;
        Err(limits::make_memory_error(self.fixed_bytes.saturating_add(projected_bytes), self.limit))
    }
}
