//! Workbooks. `xlsx`, `xls` and `ods` yield cells, `rows` joins them into rows, and `reader` appends those to a table.

mod cells;
mod header;
mod ods;
pub(crate) mod reader;
mod rows;
mod sheet_choice;
mod xls;
mod xlsx;
mod xlsx_scan;
