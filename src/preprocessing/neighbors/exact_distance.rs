//! Distances in double precision, from the values of the data sets themselves.
//!
//! The terms are summed in the order of the columns, so dense and sparse data give the same bits.

use crate::data::column_values::{ColumnValues, prefetch_next_columns};
use crate::data::dataset::Features;
use crate::numeric::simd::vectorised;
use crate::preprocessing::column_encoding::{ColumnEncoding, square_difference};
use crate::preprocessing::encoder::Encoder;
use std::borrow::Cow;
use std::hint::select_unpredictable;

/// The number of pairs whose terms are computed together, one in each SIMD lane.
const LANES: usize = 8;

/// The indices of a row in each of two data sets.
#[derive(Clone, Copy)]
pub(super) struct RowPair {
    pub first: u32,
    pub second: u32,
}

/// The squared distance between the encoded rows of each of `pairs`, which are in `first` and in `second`.
pub(super) fn compute_squared_distances(
    encoder: &Encoder,
    first: &Features,
    second: &Features,
    pairs: &[RowPair],
) -> Vec<f64> {
    let (Features::Dense(first_columns), Features::Dense(second_columns)) = (first, second) else {
        let measure_pair = |pair: &RowPair| {
            sum_stored_terms(encoder, &StoredCells::new(first, pair.first), &StoredCells::new(second, pair.second))
        };
        return pairs.iter().map(measure_pair).collect();
    };
    if pairs.is_empty() {
        return Vec::new();
    }
    let mut sums = vec![0.0; pairs.len()];
    vectorised!(_simd => for (column, encoding) in encoder.encodings.iter().enumerate() {
        prefetch_next_columns(second_columns, column);
        add_column_terms(encoding, &first_columns[column], &second_columns[column], pairs, &mut sums);
    });
    sums
}

#[inline(always)]
fn add_column_terms(
    encoding: &ColumnEncoding,
    first: &ColumnValues,
    second: &ColumnValues,
    pairs: &[RowPair],
    sums: &mut [f64],
) {
    let first = first.as_slice();
    let second = second.as_slice();
    let mut added_count = 0;
    if let &ColumnEncoding::Numeric { factor, mean, .. } = encoding {
        for (pairs, sums) in pairs.as_chunks::<LANES>().0.iter().zip(sums.as_chunks_mut::<LANES>().0) {
            let mut first_values = [0.0; LANES];
            let mut second_values = [0.0; LANES];
            for lane in 0..LANES {
                first_values[lane] = first[pairs[lane].first as usize];
                second_values[lane] = second[pairs[lane].second as usize];
            }
            for lane in 0..LANES {
                sums[lane] += square_difference(first_values[lane], second_values[lane], factor, mean);
            }
        }
        added_count = pairs.len() / LANES * LANES;
    }
    for (pair, sum) in pairs[added_count..].iter().zip(&mut sums[added_count..]) {
        *sum += encoding.compute_squared_distance(first[pair.first as usize], second[pair.second as usize]);
    }
}

/// The cells of one row. Those of all other columns are 0.
struct StoredCells<'a> {
    columns: Cow<'a, [u32]>,
    values: Cow<'a, [f64]>,
}

impl<'a> StoredCells<'a> {
    fn new(features: &'a Features, row: u32) -> Self {
        match features {
            Features::Dense(columns) => Self {
                columns: (0..columns.len() as u32).collect(),
                values: columns.iter().map(|column| column[row as usize]).collect(),
            },
            Features::Sparse(matrix) => {
                let (columns, values) = matrix.get_row(row as usize);
                Self { columns: columns.into(), values: values.into() }
            }
        }
    }
}

/// Merges the cells of two rows without a branch on their columns.
fn sum_stored_terms(encoder: &Encoder, first: &StoredCells, second: &StoredCells) -> f64 {
    let measure =
        |column: u32, first, second| encoder.encodings[column as usize].compute_squared_distance(first, second);
    let mut sum = 0.0;
    let mut first_position = 0;
    let mut second_position = 0;
    while let Some(&first_column) = first.columns.get(first_position)
        && let Some(&second_column) = second.columns.get(second_position)
    {
        let takes_first = first_column <= second_column;
        let takes_second = second_column <= first_column;
        let first_bits = select_unpredictable(takes_first, first.values[first_position].to_bits(), 0);
        let second_bits = select_unpredictable(takes_second, second.values[second_position].to_bits(), 0);
        sum += measure(first_column.min(second_column), f64::from_bits(first_bits), f64::from_bits(second_bits));
        first_position += usize::from(takes_first);
        second_position += usize::from(takes_second);
    }
    for (cells, position) in [(first, first_position), (second, second_position)] {
        for (&column, &value) in cells.columns[position..].iter().zip(&cells.values[position..]) {
            sum += measure(column, value, 0.0);
        }
    }
    sum
}
