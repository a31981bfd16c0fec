//! The Gini impurity of a split of unweighted rows, from integer class counts.

/// The Gini impurity, multiplied by `total`, of class counts whose squares sum to `square_sum`. It has the bits of
/// `Criterion::compute_impurity`, since both divide the same integers.
#[inline(always)]
pub(super) fn compute_gini_impurity(total: u32, square_sum: u64) -> f64 {
    (u64::from(total) * u64::from(total) - square_sum).cast_signed() as f64 / f64::from(total)
}

#[derive(Clone, Copy)]
pub(crate) struct SplitImpurity {
    /// The sum of the impurities of both sides, which is NaN if one is empty.
    pub impurity: f64,
    /// The number of rows on the high side.
    pub high_count: u32,
}

/// The sums of the squared class counts of both sides.
#[derive(Default)]
pub(super) struct SquareSums {
    pub high_count: u32,
    high_squares: u64,
    low_squares: u64,
}

impl SquareSums {
    /// Adds a class with `row_count` rows, of which `high_count` are on the high side.
    #[inline(always)]
    pub(super) fn add_class(&mut self, high_count: u32, row_count: u32) {
        self.high_count += high_count;
        self.high_squares += u64::from(high_count).pow(2);
        self.low_squares += u64::from(row_count - high_count).pow(2);
    }

    /// The result for a node with `row_count` rows.
    #[inline(always)]
    pub(super) fn into_impurity(self, row_count: u32) -> SplitImpurity {
        let Self { high_count, high_squares, low_squares } = self;
        let impurity = compute_gini_impurity(high_count, high_squares)
            + compute_gini_impurity(row_count - high_count, low_squares);
        SplitImpurity { impurity, high_count }
    }
}
