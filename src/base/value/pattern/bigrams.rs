//! A quick test that rules out most patterns before they are matched.
//!
//! A *bigram* is a pair of adjacent characters. A path that matches `*.pem` must contain `.p`, `pe`
//! and `em`, so a path that lacks one of them can't match. Sets of bigrams are kept as 64-bit Bloom
//! filters, which makes the test one bitwise operation. A collision only costs a full match.

use std::cell::OnceCell;

/// A text or a resolved path on which patterns are tried. Its bigrams are computed at most once,
/// however many patterns there are.
pub(crate) struct MatchInput<'a> {
    pub(super) text: &'a str,
    bigrams: OnceCell<BigramSet>,
}

/// A Bloom filter of ASCII bigrams, which ignores letter case.
///
/// Each end of a text counts as a `/`, so a name has the same bigrams alone as inside a path.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct BigramSet(u64);

impl<'a> MatchInput<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, bigrams: OnceCell::new() }
    }

    /// Whether the text may contain all of the `required` bigrams. Only `false` is certain.
    #[inline]
    pub(super) fn may_contain(&self, required: BigramSet) -> bool {
        if required.0 == 0 {
            return true;
        }

        let present = self.bigrams.get_or_init(|| {
            if self.text.is_ascii() {
                BigramSet::from_bytes(self.text.bytes().map(Some))
            } else {
                // When case is ignored, other characters can equal ASCII ones, as `ſ` equals `s`.
                BigramSet::ALL
            }
        });
        required.0 & !present.0 == 0
    }
}

impl BigramSet {
    const ALL: Self = Self(u64::MAX);

    /// Collects the bigrams of a run of bytes. A `None` is a wildcard, which is in no bigram.
    #[inline]
    pub fn from_bytes(bytes: impl Iterator<Item = Option<u8>>) -> Self {
        let mut bits = 0;
        let mut previous = Some(b'/');
        for byte in bytes {
            bits |= bigram_bit(previous, byte);
            previous = byte;
        }
        Self(bits | bigram_bit(previous, Some(b'/')))
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Hashes a bigram to one bit of the filter, or to no bit if the filter can't hold it.
#[inline]
fn bigram_bit(first: Option<u8>, second: Option<u8>) -> u64 {
    match (first, second) {
        (Some(first), Some(second)) if (first | second).is_ascii() => {
            // Both `| 0x20` and `% 32` erase the difference between upper and lower case.
            let hash = u32::from(first | 0x20) * 11 + u32::from(second) % 32;
            1 << (hash % 64)
        }
        _ => 0,
    }
}
