//! The median of a growing sequence, kept in two heaps at logarithmic time per value.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

/// A number ordered by [`f64::total_cmp`].
struct Ordered(f64);

impl Ord for Ordered {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl PartialOrd for Ordered {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Ordered {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Ordered {}

/// The lower and the upper half of the values. Of an odd count, `lower` has the middle one.
#[derive(Default)]
pub(super) struct RunningMedian {
    lower: BinaryHeap<Ordered>,
    upper: BinaryHeap<Reverse<Ordered>>,
}

impl RunningMedian {
    pub(super) fn add_value(&mut self, value: f64) {
        self.lower.push(Ordered(value));
        self.upper.extend(self.lower.pop().map(Reverse));
        if self.upper.len() > self.lower.len() {
            self.lower.extend(self.upper.pop().map(|Reverse(value)| value));
        }
    }

    pub(super) fn get_median(&self) -> Option<f64> {
        let Ordered(lower) = self.lower.peek()?;
        let upper = self.upper.peek().filter(|_| self.upper.len() == self.lower.len());
        Some(upper.map_or(*lower, |Reverse(Ordered(upper))| lower.midpoint(*upper)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::median::compute_median;
    use crate::random::Stream;

    #[test]
    fn equals_the_median_of_every_prefix() {
        let mut rng = Stream::new(0).to_rng();
        let values: Vec<f64> = (0..200).map(|_| rng.next_below(50) as f64).collect();
        let mut running = RunningMedian::default();
        assert_eq!(running.get_median(), None);
        for (index, &value) in values.iter().enumerate() {
            running.add_value(value);
            assert_eq!(running.get_median(), compute_median(values[..=index].iter().copied()));
        }
    }
}
