//! The two sides of a comparison, old and new, and values that exist once for each.
//!
//! Nearly every check of the diff runs in both directions, so it takes a [`Side`] as a parameter.

use std::ops::Index;

use crate::base::diagnostic::Span;

/// One of the two policies that are compared.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Side {
    Old,
    New,
}

/// A value for the old policy and a value for the new one. It can be indexed by [`Side`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct BySide<T> {
    pub old: T,
    pub new: T,
}

/// A span in the source of one of the two policies.
#[derive(Clone, Copy)]
pub(super) struct SideSpan {
    pub side: Side,
    pub span: Span,
}

impl Side {
    pub const OLD_FIRST: [Self; 2] = [Self::Old, Self::New];
    pub const NEW_FIRST: [Self; 2] = [Self::New, Self::Old];

    pub fn other(self) -> Self {
        match self {
            Self::Old => Self::New,
            Self::New => Self::Old,
        }
    }

    /// Returns `span` as a location in this side's source.
    pub fn at(self, span: Span) -> SideSpan {
        SideSpan { side: self, span }
    }
}

impl<T> BySide<T> {
    /// Makes the value for each side, the old one first.
    pub fn from_fn(mut make: impl FnMut(Side) -> T) -> Self {
        Self { old: make(Side::Old), new: make(Side::New) }
    }

    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> BySide<U> {
        BySide { old: convert(self.old), new: convert(self.new) }
    }

    /// Iterates over the old value and then the new one.
    pub fn iter(&self) -> impl Iterator<Item = &T> + Clone {
        [&self.old, &self.new].into_iter()
    }
}

impl<T> Index<Side> for BySide<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        match side {
            Side::Old => &self.old,
            Side::New => &self.new,
        }
    }
}
