//! Reads predictions files: CSV with a `predicted` column and `score:<class>` columns.
//!
//! [`format`] defines the headings and how score columns map to classes. [`table`] applies it to a file in any dialect
//! whose classes are unknown, and [`program_output`] to the output of a running program, in bounded memory.

pub(crate) mod format;
pub(crate) mod program_output;
pub(crate) mod table;
