//! The items of a list, or the fields of a record.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::Value;

/// Copies share their items.
#[derive(Clone)]
pub(crate) enum List {
    /// One allocation, or none if it is empty.
    Fixed(Arc<[Value]>),
    /// With room to spare, so that an addition copies nothing.
    Growing(Arc<Vec<Value>>),
}

impl List {
    pub fn extend(&mut self, added: impl Iterator<Item = Value>) {
        match self {
            Self::Growing(items) => Arc::make_mut(items).extend(added),
            Self::Fixed(items) => {
                *self = Self::Growing(Arc::new(items.iter().cloned().chain(added).collect()))
            }
        }
    }

    pub fn is_shared(&self) -> bool {
        match self {
            Self::Fixed(items) => Arc::strong_count(items) > 1,
            Self::Growing(items) => Arc::strong_count(items) > 1,
        }
    }
}

impl Deref for List {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        match self {
            Self::Fixed(items) => items,
            Self::Growing(items) => items,
        }
    }
}

impl<T: Into<Arc<[Value]>>> From<T> for List {
    #[inline]
    fn from(items: T) -> Self {
        Self::Fixed(items.into())
    }
}

impl FromIterator<Value> for List {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Self::Fixed(items.into_iter().collect())
    }
}

impl fmt::Debug for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self[..].fmt(f)
    }
}
