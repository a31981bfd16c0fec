//! The nonparametric bootstrap (Efron, 1979) of sampling units.

use super::units::Units;
use crate::data::dataset::Dataset;
use crate::random::Stream;

/// How often each of `rows` occurs in a sample with replacement of as many units as there are.
///
/// A sample that leaves no unit out of bag is drawn again, so `rows` must have at least two units.
pub(super) fn draw_bootstrap_counts(data: &Dataset, rows: &[u32], stream: Stream) -> Vec<u32> {
    let units = Units::new(data, rows);
    let mut rng = stream.to_rng();
    loop {
        let mut counts = vec![0; units.count];
        for _ in 0..units.count {
            counts[rng.next_below(units.count)] += 1;
        }
        if counts.contains(&0) {
            return units.indices.iter().map(|&unit| counts[unit as usize]).collect();
        }
    }
}
