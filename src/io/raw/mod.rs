//! The header and the cells of a table as read, before type inference.

pub(crate) mod column;
pub(crate) mod header;
pub(crate) mod memory;
pub(crate) mod rows;
