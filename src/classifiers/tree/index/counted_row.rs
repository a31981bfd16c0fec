//! A reference to a row of the data set.

/// A row index and the row's count in the training sample, packed so that one instruction copies both.
#[derive(Clone, Copy, Default)]
pub(crate) struct CountedRow(u64);

impl CountedRow {
    #[inline]
    pub(crate) fn new(index: u32, count: u32) -> Self {
        Self(u64::from(count) << 32 | u64::from(index))
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 as u32 as usize
    }

    #[inline]
    pub(crate) fn count(self) -> u32 {
        (self.0 >> 32) as u32
    }
}
