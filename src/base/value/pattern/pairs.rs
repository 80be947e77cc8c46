//! A quick test that rules out most patterns: a Bloom filter on pairs of adjacent characters.

use std::cell::OnceCell;

/// A text or a resolved path that patterns are tried on.
pub(crate) struct MatchInput<'a> {
    pub(super) text: &'a str,
    pairs: OnceCell<Pairs>,
}

/// Pairs of ASCII characters, without their case. Each end of a text counts as a `/`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Pairs(u64);

impl<'a> MatchInput<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, pairs: OnceCell::new() }
    }

    /// False only if the text lacks one of `needed`.
    #[inline]
    pub(super) fn may_hold(&self, needed: Pairs) -> bool {
        // Other characters can fold to ASCII ones.
        let own = || match self.text.is_ascii() {
            true => Pairs::of(self.text.bytes().map(Some)),
            false => Pairs(u64::MAX),
        };
        needed.0 == 0 || needed.0 & !self.pairs.get_or_init(own).0 == 0
    }
}

impl Pairs {
    /// The pairs of a run of bytes, in which `None` is a gap that anything may fill.
    #[inline]
    pub fn of(bytes: impl Iterator<Item = Option<u8>>) -> Self {
        let bit = |a: Option<u8>, b: Option<u8>| match a.zip(b) {
            Some((a, b)) if (a | b).is_ascii() => {
                1 << (((a | 0x20) as u32 * 11 + b as u32 % 32) % 64)
            }
            _ => 0,
        };
        let (bits, last) = bytes.fold((0, Some(b'/')), |(bits, a), b| (bits | bit(a, b), b));
        Self(bits | bit(last, Some(b'/')))
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
