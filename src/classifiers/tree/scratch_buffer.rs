//! Buffers that are reused without being cleared.

/// Returns the first `len` items of `buffer`, whose values are unspecified. A shorter buffer is replaced by one of
/// default values.
#[inline]
pub(crate) fn reserve_scratch<T: Clone + Default>(buffer: &mut Vec<T>, len: usize) -> &mut [T] {
    if buffer.len() < len {
        *buffer = vec![T::default(); len + len / 8];
    }
    &mut buffer[..len]
}
