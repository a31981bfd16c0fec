//! The resamples of a test set, each as a count for every block of sampling units.

use crate::random::Stream;

/// The Monte Carlo error of a standard error from this many resamples is about 2%.
pub(crate) const RESAMPLE_COUNT: usize = 1000;
/// More units are merged at random into this many blocks. Blocks are independent like their units, so they give the
/// same standard error, within about 2%.
pub(crate) const MAX_BLOCK_COUNT: usize = 1000;
/// The number of resamples that are summed together, one in each vector lane.
pub(super) const LANE_COUNT: usize = 8;

/// The sampling units of a test set, and the blocks that are resampled.
pub(super) struct BootstrapPlan {
    /// Each row's unit, numbered in order of first appearance.
    pub unit_indices: Vec<u32>,
    pub unit_count: usize,
    /// Each row's block.
    pub block_indices: Vec<u16>,
    pub block_count: usize,
    stream: Stream,
}

impl BootstrapPlan {
    /// The plan for `row_count` rows. Without `groups`, each row is a unit.
    pub(super) fn new(row_count: usize, groups: Option<&[u32]>) -> Self {
        let unit_indices = groups.map_or_else(|| (0..row_count as u32).collect(), renumber_groups);
        let unit_count = unit_indices.iter().max().map_or(0, |&last| last as usize + 1);
        let block_count = unit_count.min(MAX_BLOCK_COUNT);
        // The seed is fixed, so that the same predictions get the same intervals in any study and in `score`.
        let stream = Stream::new(0).step("test set bootstrap", 0);
        let mut unit_blocks: Vec<u16> = (0..block_count as u16).cycle().take(unit_count).collect();
        stream.step("blocks", 0).to_rng().shuffle(&mut unit_blocks);
        let block_indices = unit_indices.iter().map(|&unit| unit_blocks[unit as usize]).collect();
        Self { unit_indices, unit_count, block_indices, block_count, stream }
    }

    /// The number of samples: the bootstrap resamples, followed by one jackknife sample without each block.
    pub(super) fn count_samples(&self) -> usize {
        RESAMPLE_COUNT + self.block_count
    }

    /// Sets `counts[block][lane]` to the count of `block` in the sample `first_sample + lane`.
    pub(super) fn fill_counts(&self, first_sample: usize, counts: &mut [[f64; LANE_COUNT]]) {
        const { assert!(RESAMPLE_COUNT.is_multiple_of(LANE_COUNT)) };
        if let Some(first_block) = first_sample.checked_sub(RESAMPLE_COUNT) {
            counts.fill([1.0; LANE_COUNT]);
            for (lane, block_counts) in counts[first_block..].iter_mut().take(LANE_COUNT).enumerate() {
                block_counts[lane] = 0.0;
            }
            return;
        }
        counts.fill([0.0; LANE_COUNT]);
        let mut rng = self.stream.step("resamples", first_sample as u64).to_rng();
        for draw in 0..self.block_count * LANE_COUNT {
            counts[rng.next_below(self.block_count)][draw % LANE_COUNT] += 1.0;
        }
    }
}

/// Numbers `groups` from 0 in order of first appearance.
fn renumber_groups(groups: &[u32]) -> Vec<u32> {
    let mut numbers = vec![None; groups.iter().max().map_or(0, |&last| last as usize + 1)];
    let mut count = 0;
    let find_number = |&group: &u32| {
        *numbers[group as usize].get_or_insert_with(|| {
            count += 1;
            count - 1
        })
    };
    groups.iter().map(find_number).collect()
}
