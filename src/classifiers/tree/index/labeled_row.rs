//! A row index and its class in one integer, so that a vector holds eight rows.

/// The number of low bits of a [`LabeledRow`] that hold its index. The others hold its class.
pub(crate) const ROW_BITS: u32 = 24;

pub(crate) const ROW_MASK: u32 = (1 << ROW_BITS) - 1;

pub(crate) const MAX_CLASS_COUNT: usize = 1 << (u32::BITS - ROW_BITS);

pub(crate) type LabeledRow = u32;

#[inline(always)]
pub(crate) fn get_class(row: LabeledRow) -> u32 {
    row >> ROW_BITS
}

#[inline(always)]
pub(crate) fn get_row_index(row: LabeledRow) -> usize {
    (row & ROW_MASK) as usize
}

/// Writes `rows` with their `labels` to the start of `output`, by a counting sort on the labels.
pub(crate) fn sort_by_class(rows: &[u32], labels: &[u32], output: &mut [LabeledRow]) {
    let mut next_positions = [0u32; MAX_CLASS_COUNT];
    for &row in rows {
        next_positions[usize::from(labels[row as usize] as u8)] += 1;
    }
    let mut end = 0;
    for next_position in &mut next_positions {
        end += std::mem::replace(next_position, end);
    }
    for &row in rows {
        let label = labels[row as usize];
        let next_position = &mut next_positions[usize::from(label as u8)];
        output[*next_position as usize] = label << ROW_BITS | row;
        *next_position += 1;
    }
}
