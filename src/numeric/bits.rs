//! Sets that are stored as bit masks.

/// The indices of the set bits of `mask`, ascending.
#[inline(always)]
pub(crate) fn iter_set_bits(mut mask: u64) -> impl Iterator<Item = usize> {
    (0..mask.count_ones()).map(move |_| {
        let index = mask.trailing_zeros() as usize;
        mask &= mask.wrapping_sub(1);
        index
    })
}
