//! Stratified partitioning of whole groups, for k-fold and holdout splits.

use super::units::Units;
use crate::data::csr_matrix::CsrMatrix;
use crate::data::dataset::Dataset;
use crate::random::Stream;
use std::cmp::Reverse;

/// The cost of adding a group to a part, compared lexicographically. The fields are the bits of non-negative numbers,
/// which have the same order as the numbers and need no branch to compare.
#[derive(Clone, Copy)]
struct AssignmentCost {
    /// The increase in the chi-square distance between the parts' stratum counts and their target fractions.
    distance_increase: u64,
    /// The size of the part over its target fraction.
    relative_size: u64,
}

impl AssignmentCost {
    fn to_key(self) -> u128 {
        u128::from(self.distance_increase) << 64 | u128::from(self.relative_size)
    }
}

/// For each of `units`, the number of its rows in each stratum, in order of first appearance.
fn count_strata(units: &Units, get_stratum: impl Fn(usize) -> u32) -> CsrMatrix {
    let mut keys: Vec<u64> = (0..).zip(&units.indices).map(|(index, &unit)| u64::from(unit) << 32 | index).collect();
    keys.sort_unstable();
    let mut counts = CsrMatrix::with_capacity(units.count);
    for unit_keys in keys.chunk_by(|first, second| first >> 32 == second >> 32) {
        let start = counts.entry_count();
        for stratum in unit_keys.iter().map(|&key| get_stratum(key as u32 as usize)) {
            match counts.column_indices[start..].iter().position(|&other| other == stratum) {
                Some(position) => counts.values[start + position] += 1.0,
                None => counts.push_entry(stratum, 1.0),
            }
        }
        counts.finish_row();
    }
    counts
}

/// The part of each of `rows`, such that no group is divided and part `i` gets about `fractions[i]` of each stratum.
/// The strata are the classes if `stratify` is set; otherwise there is one.
///
/// The assignment is greedy: each group goes to the part with the lowest [`AssignmentCost`]. Groups are taken in
/// random order, so that repeats differ, except that those large enough to unbalance a part come first. No part is
/// empty if there are at least as many groups as parts.
pub(super) fn partition_groups(
    data: &Dataset,
    rows: &[u32],
    fractions: &[f64],
    stratify: bool,
    stream: Stream,
) -> Vec<u32> {
    let units = Units::new(data, rows);
    let stratum_count = if stratify { data.classes.len() } else { 1 };
    let unit_counts = count_strata(&units, |index| if stratify { data.labels[rows[index] as usize] } else { 0 });
    let iter_counts = |unit: usize| {
        let (strata, counts) = unit_counts.get_row(unit);
        strata.iter().zip(counts).map(|(&stratum, &count)| (stratum as usize, count))
    };
    let mut totals = vec![0.0; stratum_count];
    for (stratum, count) in (0..units.count).flat_map(iter_counts) {
        totals[stratum] += count;
    }
    let min_fraction = fractions.iter().copied().fold(1.0, f64::min);
    // The group's size in halves of the smallest part, rounded down: 0 for all but large groups.
    let compute_size_class = |unit: usize| {
        let max_fraction = iter_counts(unit).map(|(stratum, count)| count / totals[stratum]).fold(0.0, f64::max);
        (2.0 * max_fraction / min_fraction) as u32
    };
    let size_classes: Vec<u32> = (0..units.count).map(compute_size_class).collect();
    let mut order: Vec<usize> = (0..units.count).collect();
    stream.to_rng().shuffle(&mut order);
    order.sort_by_key(|&unit| Reverse(size_classes[unit]));

    let part_count = fractions.len();
    // For each stratum, its number of rows in each part.
    let mut stratum_sizes = vec![vec![0.0; part_count]; stratum_count];
    let mut part_sizes = vec![0.0; part_count];
    let mut relative_sizes = vec![0.0_f64; part_count];
    let mut increases = vec![0.0_f64; part_count];
    let mut empty_part_count = part_count;
    let mut part_of_unit = vec![0; units.count];
    for (assigned_count, unit) in order.into_iter().enumerate() {
        for (position, (stratum, count)) in iter_counts(unit).enumerate() {
            let squared_total = totals[stratum] * totals[stratum];
            for (increase, size) in increases.iter_mut().zip(&stratum_sizes[stratum]) {
                *increase = count * (size + count / 2.0) / squared_total + if position == 0 { 0.0 } else { *increase };
            }
        }
        let must_fill_empty_part = units.count - assigned_count <= empty_part_count;
        let mut part = 0;
        let mut lowest_key = u128::MAX;
        for candidate in (0..part_count).filter(|&part| !must_fill_empty_part || part_sizes[part] == 0.0) {
            let cost = AssignmentCost {
                distance_increase: (increases[candidate] / fractions[candidate]).to_bits(),
                relative_size: relative_sizes[candidate].to_bits(),
            };
            part = std::hint::select_unpredictable(cost.to_key() < lowest_key, candidate, part);
            lowest_key = lowest_key.min(cost.to_key());
        }
        empty_part_count -= usize::from(part_sizes[part] == 0.0);
        for (stratum, count) in iter_counts(unit) {
            stratum_sizes[stratum][part] += count;
            part_sizes[part] += count;
        }
        relative_sizes[part] = part_sizes[part] / fractions[part];
        part_of_unit[unit] = part as u32;
    }
    units.indices.iter().map(|&unit| part_of_unit[unit as usize]).collect()
}
