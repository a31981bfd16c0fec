//! The training rows of one node, grouped by class.
//!
//! Weights are fixed-point: integer multiples of one unit. Their sums are therefore exact and independent of order.

use super::sorted_lists::RowPartitioner;
use crate::classifiers::tree::index::counted_row::CountedRow;
use crate::classifiers::tree::scratch_buffer::reserve_scratch;
use crate::classifiers::tree::sort::packed_entry::MAX_PACKED_COUNT;
use crate::learn::context::{FitError, FitResult};
use crate::learn::view::View;
use std::ops::Range;

/// The rows of one class in a node. Its index in [`NodeSamples::segments`] is the class's *local class index*.
#[derive(Clone, Copy, Default)]
pub(crate) struct ClassSegment {
    pub class: u32,
    /// The position after its last row.
    pub end: u32,
    pub weight: i64,
}

/// The distinct rows of a node. A row's *position* is its index here.
#[derive(Default)]
pub(crate) struct NodeSamples {
    /// The row at each position, followed by unused capacity.
    buffer: Vec<CountedRow>,
    /// The weight at each position; empty if the rows are *unweighted*, so that a row's weight is its count.
    pub weights: Vec<i64>,
    /// The classes that are present, ascending.
    pub segments: Vec<ClassSegment>,
    /// The sum of the rows' counts.
    pub total_count: usize,
    pub total_weight: i64,
}

impl NodeSamples {
    /// Loads the rows of `train` that have a positive weight. Returns the real weight of one fixed-point unit.
    pub(crate) fn load_root(&mut self, train: &View, class_weights: Option<&[f64]>) -> FitResult<f64> {
        let sample = train.sample();
        let is_unweighted = train.weights().is_none()
            && class_weights.is_none()
            && sample.counts.iter().fold(0, |bits, count| bits | count) <= MAX_PACKED_COUNT
            && sample.total_count() <= 1 << 30;
        let get_weight =
            |index: usize| train.weight(index) * class_weights.map_or(1.0, |weights| weights[train.label_at(index)]);
        let real_weights: Vec<f64> =
            if is_unweighted { Vec::new() } else { (0..sample.rows.len()).map(get_weight).collect() };
        let weight_sum = if is_unweighted { sample.total_count() as f64 } else { real_weights.iter().sum() };
        if !(1e-100..1e100).contains(&weight_sum) {
            return Err(FitError::Other(format!(
                "the sum of sample weights is {weight_sum:e}, outside [1e-100, 1e100); rescale `class_weight`"
            )));
        }
        // A power of two that brings the sum into [2^51, 2^52), where a conversion to `f64` is exact.
        let units_per_weight = if is_unweighted { 1.0 } else { libm::ldexp(1.0, 51 - libm::ilogb(weight_sum)) };

        let rows = sample.rows.iter().zip(&sample.counts).map(|(&index, &count)| CountedRow::new(index, count));
        if is_unweighted {
            self.weights.clear();
            self.group_by_class(train, rows, |_| ());
        } else {
            let positive_weights = real_weights.iter().filter(|&&weight| weight > 0.0);
            let mut weights = std::mem::take(&mut self.weights);
            weights.resize(positive_weights.clone().count(), 0);
            let mut units = positive_weights.map(|weight| ((weight * units_per_weight) as i64).max(1));
            let rows = rows.zip(&real_weights).filter(|(_, weight)| **weight > 0.0).map(|(row, _)| row);
            self.group_by_class(train, rows, |position| weights[position] = units.next().unwrap_or_default());
            self.weights = weights;
        }
        self.recompute_totals();
        Ok(1.0 / units_per_weight)
    }

    /// Stores `rows` by a counting sort on their labels, and calls `on_insert` with the position of each in turn.
    fn group_by_class(
        &mut self,
        train: &View,
        rows: impl Iterator<Item = CountedRow> + Clone,
        mut on_insert: impl FnMut(usize),
    ) {
        let labels = &train.data().labels[..];
        let mut next_positions = vec![0; train.data().classes.len()];
        for row in rows.clone() {
            next_positions[labels[row.index()] as usize] += 1;
        }
        self.segments.clear();
        let mut end = 0;
        for (class, next_position) in next_positions.iter_mut().enumerate().filter(|(_, count)| **count > 0) {
            end += std::mem::replace(next_position, end);
            self.segments.push(ClassSegment { class: class as u32, end: end as u32, weight: 0 });
        }
        let buffer = reserve_scratch(&mut self.buffer, end);
        for row in rows {
            let next_position = &mut next_positions[labels[row.index()] as usize];
            let position = std::mem::replace(next_position, *next_position + 1);
            buffer[position] = row;
            on_insert(position);
        }
    }

    /// The number of distinct rows.
    #[inline]
    pub(crate) fn row_count(&self) -> usize {
        self.segments.last().map_or(0, |last| last.end as usize)
    }

    pub(crate) fn row_capacity(&self) -> usize {
        self.buffer.len()
    }

    /// The row at each position.
    #[inline]
    pub(crate) fn as_slice(&self) -> &[CountedRow] {
        &self.buffer[..self.row_count()]
    }

    /// The range of positions of each local class.
    #[inline]
    pub(crate) fn iter_class_ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.segments
            .iter()
            .scan(0, |start, segment| Some(std::mem::replace(start, segment.end as usize)..segment.end as usize))
    }

    #[inline]
    pub(crate) fn is_unweighted(&self) -> bool {
        self.weights.is_empty()
    }

    #[inline]
    pub(crate) fn weight_at(&self, position: usize) -> i64 {
        self.weights.get(position).copied().unwrap_or_else(|| self.buffer[position].count().into())
    }

    fn recompute_totals(&mut self) {
        let mut start = 0;
        self.total_count = 0;
        self.total_weight = 0;
        for segment in &mut self.segments {
            let positions = std::mem::replace(&mut start, segment.end as usize)..segment.end as usize;
            let count: usize = self.buffer[positions.clone()].iter().map(|row| row.count() as usize).sum();
            segment.weight = self.weights.get(positions).map_or(count as i64, |weights| weights.iter().sum());
            self.total_count += count;
            self.total_weight += segment.weight;
        }
    }

    /// Moves the rows for which `is_moved(position, row)` holds, at most `max_moved_count`, to `moved`. Both sides keep
    /// their order. With `records_moves`, `partitioner` can then partition the node's sorted lists.
    #[inline]
    pub(crate) fn partition_rows(
        &mut self,
        is_moved: impl Fn(usize, CountedRow) -> bool + Copy,
        max_moved_count: usize,
        moved: &mut Self,
        partitioner: &mut RowPartitioner,
        records_moves: bool,
    ) {
        let row_count = self.row_count();
        let is_unweighted = self.is_unweighted();
        moved.weights.resize(if is_unweighted { 0 } else { max_moved_count + 1 }, 0);
        if !is_unweighted {
            let mut moved_count = 0;
            for (position, &row) in self.buffer[..row_count].iter().enumerate() {
                let weight = self.weights[position];
                self.weights[position - moved_count] = weight;
                moved.weights[moved_count] = weight;
                moved_count += usize::from(is_moved(position, row));
            }
            self.weights.truncate(row_count - moved_count);
            moved.weights.truncate(moved_count);
        }
        reserve_scratch(&mut moved.buffer, max_moved_count + 1);
        if records_moves {
            partitioner.reset(row_count);
            self.partition_segments::<true>(is_moved, moved, partitioner);
        } else {
            partitioner.reset(0);
            self.partition_segments::<false>(is_moved, moved, partitioner);
        }
        if !is_unweighted {
            self.recompute_totals();
            moved.recompute_totals();
        }
    }

    /// Partitions the rows class by class, drops empty segments, and sets all totals as for unweighted rows.
    #[inline(never)]
    fn partition_segments<const RECORD: bool>(
        &mut self,
        is_moved: impl Fn(usize, CountedRow) -> bool + Copy,
        moved: &mut Self,
        partitioner: &mut RowPartitioner,
    ) {
        let rows = &mut self.buffer[..];
        let moved_rows = &mut moved.buffer[..];
        let mut start = 0;
        let mut kept_segment_count = 0;
        let mut moved_segment_count = 0;
        moved.segments.clone_from(&self.segments);
        moved.total_weight = 0;
        for local_class in 0..self.segments.len() {
            let ClassSegment { class, end, weight } = self.segments[local_class];
            let moved_start = partitioner.moved_count();
            let moved_weight =
                partitioner.partition_segment::<RECORD>(&mut rows[..end as usize], moved_rows, &is_moved);
            let moved_end = partitioner.moved_count();
            self.segments[kept_segment_count] =
                ClassSegment { class, end: end - moved_end as u32, weight: weight - moved_weight };
            kept_segment_count += usize::from(moved_end - moved_start < end as usize - start);
            moved.segments[moved_segment_count] = ClassSegment { class, end: moved_end as u32, weight: moved_weight };
            moved_segment_count += usize::from(moved_end > moved_start);
            moved.total_weight += moved_weight;
            start = end as usize;
        }
        self.segments.truncate(kept_segment_count);
        moved.segments.truncate(moved_segment_count);
        self.total_weight -= moved.total_weight;
        self.total_count = self.total_weight as usize;
        moved.total_count = moved.total_weight as usize;
    }
}
