//! Parses the blocks of a text file in parallel, while the next batch is read.

use crate::error::{Error, Result};
use crate::io::limits;
use crate::io::raw::memory::ReadBudget;
use crate::io::raw::rows::{RawRows, RowSampler};
use crate::io::table_builder::TableBuilder;
use crate::io::text_decoder::{BlockReader, TextBlock, count_lines};
use crate::system::memory::release_free_pages;
use rayon::prelude::*;

const BLOCKS_PER_THREAD: usize = 4;
/// Batches that start within this many bytes of text have one block per thread, so that a small file is parsed while it
/// is decompressed.
const SMALL_FILE_BYTES: u64 = 4 << 20;
/// Extra capacity, because later rows may be shorter than the first ones and reallocation copies the column.
const CAPACITY_MARGIN: f64 = 1.05;
/// The minimum growth factor of columns, which keeps appends amortized linear if the row count is underestimated.
const MIN_GROWTH: f64 = 1.125;
/// Bounds the text in memory when lines are long or cores are many.
const MAX_BATCH_BYTES: usize = 32 << 20;
/// The worst-case memory per byte of parsed text, which short distinct tokens reach.
const MAX_BYTES_PER_TEXT_BYTE: u64 = 32;
/// The memory of an empty [`RawColumn`](crate::io::raw::column::RawColumn) in one block's rows.
const EMPTY_COLUMN_BYTES: u64 = 96;
/// A column of up to this many rows takes a few pages.
const MAX_SHORT_COLUMN_ROWS: usize = 4096;

/// Consecutive blocks.
struct Batch {
    blocks: Vec<TextBlock>,
    /// For each block, [`compute_max_rows`].
    max_rows: Vec<usize>,
    /// The file size divided by the bytes read up to the end of this batch, if known.
    size_ratio: Option<f64>,
    is_last: bool,
}

/// Reads at least one block, unless the file has ended, and no more than can be parsed within `free_bytes`.
fn read_batch_within(
    reader: &mut BlockReader,
    sampler: Option<RowSampler>,
    skipped_row_count: &mut usize,
    column_count: usize,
    free_bytes: u64,
) -> Result<Batch> {
    let max_bytes = (free_bytes / MAX_BYTES_PER_TEXT_BYTE).clamp(1, MAX_BATCH_BYTES as u64) as usize;
    reader.set_max_block_bytes(max_bytes);
    let mut batch = Vec::new();
    let mut bytes = 0;
    let blocks_per_thread = if reader.decoded_bytes() < SMALL_FILE_BYTES { 1 } else { BLOCKS_PER_THREAD };
    while batch.len() < blocks_per_thread * rayon::current_num_threads() && bytes < max_bytes {
        let Some(mut block) = reader.next_block()? else { break };
        if let Some(sampler) = sampler {
            let kept = block.iter_lines().filter(|&(line, _)| sampler.keeps_row(line));
            let text: String = kept.flat_map(|(_, text)| [text, "\n"]).collect();
            *skipped_row_count += block.iter_lines().count() - count_lines(text.as_bytes());
            block.text = text;
        }
        bytes += block.text.len();
        batch.push(block);
    }
    let max_rows = batch.iter().map(|block| compute_max_rows(block, column_count)).collect();
    Ok(Batch { blocks: batch, max_rows, size_ratio: reader.estimate_size_ratio(), is_last: reader.is_exhausted() })
}

/// An upper bound on the row count of `block`. A row has at least one byte per column, unless it is a sparse ARFF row.
fn compute_max_rows(block: &TextBlock, column_count: usize) -> usize {
    let text = block.text.as_bytes();
    let line_count = count_lines(text) + usize::from(!text.ends_with(b"\n"));
    let dense_rows = text.len() / column_count.max(1) + 1;
    if line_count <= dense_rows {
        line_count
    } else {
        line_count.min(dense_rows + memchr::memchr_iter(b'{', text).count())
    }
}

/// Parses batches and appends their rows to a table, within its memory budget.
struct Appender<'a, Parse> {
    rows: &'a mut RawRows,
    parse: Parse,
    budget: ReadBudget,
    /// The index of the current file's first row.
    first_row: usize,
    /// The row capacity of every column.
    row_capacity: usize,
    /// The last row so far, if it ends inside quotes.
    unfinished: Option<TextBlock>,
}

impl<Parse: Fn(&TextBlock, &mut RawRows) -> Result<Option<usize>> + Sync> Appender<'_, Parse> {
    /// Reserves capacity for the rows of `batch`, or fails if they exceed the budget.
    fn reserve_batch(&mut self, batch: &Batch) -> Result<()> {
        let new_rows: usize = batch.max_rows.iter().sum();
        let new_bytes = new_rows as u64 * self.rows.bytes_per_row();
        self.budget.check_rows(self.rows, new_bytes, batch.size_ratio.unwrap_or(1.0))?;
        self.reserve_rows(new_rows, batch);
        Ok(())
    }

    fn append_batch(&mut self, batch: Batch) -> Result<()> {
        let column_count = self.rows.columns.len();
        let new_bytes = batch.max_rows.iter().sum::<usize>() as u64 * self.rows.bytes_per_row();
        // Parallel parsing holds the rows twice, and each block has its own copy of every column.
        let parallel_bytes = 2 * new_bytes + (batch.blocks.len() * column_count) as u64 * EMPTY_COLUMN_BYTES;
        if batch.blocks.len() > 1 && parallel_bytes <= self.compute_scratch_bytes() / 2 {
            self.parse_in_parallel(batch.blocks, &batch.max_rows)?;
        } else {
            self.parse_in_place(batch.blocks)?;
        }
        self.budget.check_rows(self.rows, 0, batch.size_ratio.unwrap_or(1.0))
    }

    /// The memory that text and partial results may take now.
    fn compute_scratch_bytes(&self) -> u64 {
        // Short columns share their pages, so their unused capacity is resident too.
        let resident_rows = if self.row_capacity <= MAX_SHORT_COLUMN_ROWS { self.row_capacity } else { 0 };
        let unused_bytes = resident_rows.saturating_sub(self.rows.lines.len()) as u64 * self.rows.bytes_per_row();
        self.budget.compute_free_bytes(self.rows).saturating_sub(unused_bytes)
    }

    /// If `new_rows` exceed the capacity, reserves for the rows that the whole file is expected to have.
    fn reserve_rows(&mut self, new_rows: usize, batch: &Batch) {
        let row_count = self.rows.lines.len();
        if row_count + new_rows <= self.row_capacity {
            return;
        }
        let growth = batch.size_ratio.map_or(2.0, |ratio| (ratio * CAPACITY_MARGIN).max(MIN_GROWTH));
        let file_rows = (row_count - self.first_row + new_rows) as f64 * if batch.is_last { 1.0 } else { growth };
        let affordable_rows = (self.budget.compute_free_bytes(self.rows) / self.rows.bytes_per_row()) as usize;
        self.row_capacity = (self.first_row + file_rows as usize).min(row_count + affordable_rows);
        for column in &mut self.rows.columns {
            column.reserve_rows(self.row_capacity - row_count);
        }
        release_free_pages(row_count as u64 * self.rows.bytes_per_row(), self.budget.limit.capacity());
    }

    /// Prepends the unfinished row, if any, to `block`.
    fn prepend_unfinished(&mut self, block: TextBlock) -> Result<TextBlock> {
        let Some(mut start) = self.unfinished.take() else { return Ok(block) };
        if start.text.len() > limits::MAX_QUOTED_CELL_BYTES {
            return Err(make_unclosed_quote_error(&start));
        }
        start.text += &block.text;
        Ok(start)
    }

    fn parse_in_place(&mut self, blocks: Vec<TextBlock>) -> Result<()> {
        for block in blocks {
            let block = self.prepend_unfinished(block)?;
            self.unfinished = (self.parse)(&block, self.rows)?.map(|offset| block.skip_bytes(offset));
        }
        Ok(())
    }

    fn parse_part(&self, block: &TextBlock, max_rows: usize) -> Result<(RawRows, Option<usize>)> {
        let mut part = self.rows.create_empty_like(max_rows);
        (self.parse)(block, &mut part).map(|unfinished| (part, unfinished))
    }

    fn parse_in_parallel(&mut self, blocks: Vec<TextBlock>, max_rows: &[usize]) -> Result<()> {
        let parsed: Vec<_> =
            blocks.par_iter().zip(max_rows).map(|(block, &max_rows)| self.parse_part(block, max_rows)).collect();
        let mut parts = Vec::new();
        for ((block, parsed), &max_rows) in blocks.into_iter().zip(parsed).zip(max_rows) {
            let starts_inside_quotes = self.unfinished.is_some();
            let block = self.prepend_unfinished(block)?;
            let (part, rest) = if starts_inside_quotes { self.parse_part(&block, max_rows) } else { parsed }?;
            parts.push(part);
            self.unfinished = rest.map(|offset| block.skip_bytes(offset));
        }
        self.rows.append_parts(parts)
    }
}

/// Appends the remaining blocks of `reader` to `table`, and fails before they exceed its memory limit.
///
/// `parse` appends a block's rows. If the block ends inside quotes, it returns the offset of the incomplete row. The
/// speculative result of the next block is then discarded, and that block is parsed again after the incomplete row.
pub(crate) fn read_rows(
    reader: &mut BlockReader,
    table: &mut TableBuilder,
    parse: impl Fn(&TextBlock, &mut RawRows) -> Result<Option<usize>> + Sync + Send,
) -> Result<()> {
    let budget = table.make_budget(0);
    let TableBuilder { rows, sampler, skipped_row_count, .. } = table;
    let first_row = rows.lines.len();
    let mut appender = Appender { rows, parse, budget, first_row, row_capacity: 0, unfinished: None };
    let column_count = appender.rows.columns.len();
    let mut read_batch = |free_bytes| read_batch_within(reader, *sampler, skipped_row_count, column_count, free_bytes);
    let mut batch = read_batch(appender.compute_scratch_bytes())?;
    appender.reserve_batch(&batch)?;
    while !batch.is_last {
        let free_bytes = appender.compute_scratch_bytes();
        let (next, appended) = rayon::join(|| read_batch(free_bytes), || appender.append_batch(batch));
        appended?;
        batch = next?;
        appender.reserve_batch(&batch)?;
    }
    appender.append_batch(batch)?;
    release_free_pages(budget.limit.capacity() - budget.compute_free_bytes(appender.rows), budget.limit.capacity());
    appender.unfinished.map_or(Ok(()), |row| Err(make_unclosed_quote_error(&row)))
}

/// The error for a quote that opens in the first row of `rest` and is never closed.
pub(crate) fn make_unclosed_quote_error(rest: &TextBlock) -> Error {
    Error::new("a quote opens in this row and is never closed")
        .at_line(rest.first_line)
        .with_snippet(rest.text.lines().next().unwrap_or_default())
        .with_help("close it, or set `quote: none` if quotes are ordinary characters in this file")
}
