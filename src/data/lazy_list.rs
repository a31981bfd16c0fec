//! A list whose first items are generated only if the whole list is read.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, LazyLock};

type Generator<T> = Box<dyn FnOnce() -> Vec<T> + Send>;

/// A generated prefix followed by stored items. Dereferencing it generates the prefix, once for all its clones.
#[derive(Clone)]
pub(super) struct LazyList<T> {
    prefix_len: usize,
    stored_items: Vec<T>,
    /// The prefix and a copy of `stored_items`, if there is a prefix.
    all_items: Option<Arc<LazyLock<Vec<T>, Generator<T>>>>,
}

impl<T: Clone + Send + 'static> LazyList<T> {
    /// The `prefix_len` items of `generate_prefix`, followed by `stored_items`.
    pub(super) fn with_prefix(
        prefix_len: usize,
        generate_prefix: impl FnOnce() -> Vec<T> + Send + 'static,
        stored_items: Vec<T>,
    ) -> Self {
        let suffix = stored_items.clone();
        let generate: Generator<T> = Box::new(move || {
            let mut items = generate_prefix();
            debug_assert_eq!(items.len(), prefix_len);
            items.extend(suffix);
            items
        });
        Self { prefix_len, stored_items, all_items: Some(Arc::new(LazyLock::new(generate))) }
    }

    /// The number of items, without generating any.
    pub(super) fn len(&self) -> usize {
        self.prefix_len + self.stored_items.len()
    }

    /// The items after the prefix.
    pub(super) fn stored_items(&self) -> &[T] {
        &self.stored_items
    }

    /// The item at `index`, unless it is in the prefix.
    #[inline]
    pub(super) fn get_stored(&self, index: usize) -> Option<&T> {
        index.checked_sub(self.prefix_len).map(|index| &self.stored_items[index])
    }

    /// Stores all items, to modify them.
    pub(super) fn make_mut(&mut self) -> &mut Vec<T> {
        if let Some(all_items) = &self.all_items {
            *self = all_items.to_vec().into();
        }
        &mut self.stored_items
    }
}

impl<T> From<Vec<T>> for LazyList<T> {
    fn from(stored_items: Vec<T>) -> Self {
        Self { prefix_len: 0, stored_items, all_items: None }
    }
}

impl<T> Deref for LazyList<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        self.all_items.as_ref().map_or(&self.stored_items, |items| items)
    }
}

impl<T: PartialEq> PartialEq for LazyList<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: fmt::Debug> fmt::Debug for LazyList<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: Serialize> Serialize for LazyList<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (**self).serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for LazyList<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(Self::from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_reading_the_whole_list_generates_the_prefix() {
        let unread = LazyList::with_prefix(2, || panic!("the prefix was generated"), vec![7]);
        assert_eq!((unread.len(), unread.get_stored(1), unread.get_stored(2)), (3, None, Some(&7)));

        let mut list = LazyList::with_prefix(2, || vec![5, 6], vec![7]);
        assert_eq!(list, vec![5, 6, 7].into());
        list.make_mut().remove(0);
        assert_eq!((list.len(), list.get_stored(0), &list[..]), (2, Some(&6), &[6, 7][..]));
    }
}
