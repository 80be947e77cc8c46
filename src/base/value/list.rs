//! The storage behind [`Value::List`]: the items of a list, or the fields of a record.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::Value;

/// A sequence of values that is cheap to clone, because clones share their items.
///
/// Most lists are built once and never change, so they take the compact `Fixed` form. A list
/// changes to the `Growing` form when it is first extended.
#[derive(Clone)]
pub(crate) enum SharedList {
    /// The items are stored beside the reference count, in a single allocation.
    Fixed(Arc<[Value]>),
    /// The items are in a vector with spare capacity, so appending needn't copy them.
    Growing(Arc<Vec<Value>>),
}

impl SharedList {
    /// Appends items. Clones of the list are not affected.
    pub fn extend(&mut self, added: impl Iterator<Item = Value>) {
        match self {
            Self::Growing(items) => Arc::make_mut(items).extend(added),
            Self::Fixed(items) => {
                let all_items = items.iter().cloned().chain(added).collect();
                *self = Self::Growing(Arc::new(all_items));
            }
        }
    }

    /// Whether a clone shares the items, so that extending the list would copy them.
    pub fn is_shared(&self) -> bool {
        match self {
            Self::Fixed(items) => Arc::strong_count(items) > 1,
            Self::Growing(items) => Arc::strong_count(items) > 1,
        }
    }
}

impl Deref for SharedList {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        match self {
            Self::Fixed(items) => items,
            Self::Growing(items) => items,
        }
    }
}

impl<T: Into<Arc<[Value]>>> From<T> for SharedList {
    #[inline]
    fn from(items: T) -> Self {
        Self::Fixed(items.into())
    }
}

impl FromIterator<Value> for SharedList {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Self::Fixed(items.into_iter().collect())
    }
}

impl fmt::Debug for SharedList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self[..].fmt(f)
    }
}
