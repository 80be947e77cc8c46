//! Globs over a *name*: one component of a path, or a whole text.
//!
//! `*` matches any run of characters, `?` matches one character, and a class such as `[a-z]` or
//! `[!0-9]` matches one character of a set. A backslash makes the next character literal. A glob is
//! stored as text and split into tokens as it is matched, so that matching allocates nothing.

use std::str::Chars;

use smallvec::SmallVec;

use super::bigrams::BigramSet;
use super::error::PatternError;
use super::sequence;
use crate::base::value::Text;

/// The search for a class's `]` stops here, so that a long run of `[` can't take quadratic time.
const MAX_CLASS_BYTES: usize = 256;

/// A pattern for one name.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum NamePattern {
    /// Matches exactly this text.
    Literal(Text),
    /// A glob that has a wildcard, as it was written, escapes included.
    Glob(Text),
}

/// One element of a glob.
#[derive(Clone, Copy, Debug, PartialEq)]
enum GlobToken<'a> {
    Char(char),
    /// `?`.
    AnyChar,
    /// `*`.
    Star,
    /// A character class, as the text between its brackets.
    Class(&'a str),
}

/// A borrowed glob or literal name, which is read one token at a time.
#[derive(Clone, Copy, Debug)]
pub(super) struct GlobTokens<'a> {
    remaining: &'a str,
    /// Whether every character stands for itself.
    is_literal: bool,
}

impl NamePattern {
    /// Parses a glob as a shell does: a stray `[` or `\` stands for itself.
    pub fn parse_lenient(glob: &str) -> Self {
        if has_wildcard(glob) { Self::Glob(glob.into()) } else { Self::Literal(unescape(glob)) }
    }

    /// Parses a glob from a policy. A likely typing mistake is an error, because the rule would
    /// otherwise silently match nothing.
    pub fn parse_strict(glob: &str) -> Result<Self, PatternError> {
        let mut tokens = GlobTokens::glob(glob);
        loop {
            let from_token = tokens.remaining;
            match tokens.next_token() {
                None => return Ok(Self::parse_lenient(glob)),
                Some(GlobToken::Char('[')) if from_token.starts_with('[') => {
                    return Err(PatternError::UnclosedClass);
                }
                Some(_) if from_token == "\\" => return Err(PatternError::TrailingBackslash),
                Some(GlobToken::Class(class)) => check_class(class)?,
                Some(_) => {}
            }
        }
    }

    #[inline]
    pub fn matches(&self, name: &str, ignore_case: bool) -> bool {
        match self {
            Self::Literal(text) if ignore_case => {
                strip_prefix_ignoring_case(name, text) == Some("")
            }
            Self::Literal(text) => text == name,
            Self::Glob(glob) => {
                GlobTokens::glob(glob).covers(GlobTokens::literal(name), ignore_case)
            }
        }
    }

    /// Whether the two patterns end in different literal text, as `*.rs` and `*.pem` do. If so, no
    /// name matches both. This is a cheap test to try before [`GlobTokens::overlaps`].
    #[inline]
    pub fn has_different_ending(&self, other: &Self) -> bool {
        let mut pairs = self.literal_ending_reversed().zip(other.literal_ending_reversed());
        pairs.any(|(left, right)| !left.eq_ignore_ascii_case(&right))
    }

    #[inline]
    fn literal_ending_reversed(&self) -> impl Iterator<Item = u8> {
        self.text().bytes().rev().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'.')
    }

    #[inline]
    pub fn text(&self) -> &Text {
        let (Self::Literal(text) | Self::Glob(text)) = self;
        text
    }

    pub fn tokens(&self) -> GlobTokens<'_> {
        match self {
            Self::Literal(text) => GlobTokens::literal(text),
            Self::Glob(glob) => GlobTokens::glob(glob),
        }
    }
}

impl<'a> GlobTokens<'a> {
    pub fn literal(name: &'a str) -> Self {
        Self { remaining: name, is_literal: true }
    }

    pub fn glob(glob: &'a str) -> Self {
        Self { remaining: glob, is_literal: false }
    }

    /// Whether this glob matches every name that `other` matches. Only `true` is certain, unless
    /// `other` is literal.
    pub fn covers(self, other: Self, ignore_case: bool) -> bool {
        let token_covers = |wider: GlobToken<'_>, narrower: GlobToken<'_>| match narrower {
            GlobToken::Char(c) => wider.matches(c, ignore_case),
            // Only a star covers a star, and `sequence::matches` handles the wider glob's stars.
            GlobToken::Star => false,
            GlobToken::AnyChar | GlobToken::Class(_) => {
                wider == GlobToken::AnyChar || wider == narrower
            }
        };
        sequence::matches(
            self.iter(),
            other.iter(),
            |token| *token == GlobToken::Star,
            token_covers,
        )
    }

    /// Whether some name may match both globs. Only `false` is certain.
    pub fn overlaps(self, other: Self, ignore_case: bool) -> bool {
        let can_match_same = |left: GlobToken<'_>, right: GlobToken<'_>| match (left, right) {
            // Both ways are tried, because ignoring case makes a negated class match less.
            (GlobToken::Char(c), token) | (token, GlobToken::Char(c)) => {
                token.matches(c, false) || token.matches(c, ignore_case)
            }
            _ => true,
        };

        let other: SmallVec<[GlobToken<'_>; 24]> = other.iter().collect();
        sequence::overlaps(self.iter(), &other, |token| token == GlobToken::Star, can_match_same)
    }

    /// Returns the bigrams that every matching name contains.
    pub fn bigrams(self) -> BigramSet {
        BigramSet::from_bytes(self.iter().map(|token| match token {
            GlobToken::Char(c) => u8::try_from(c).ok(),
            _ => None,
        }))
    }

    /// Whether the glob begins with a literal dot.
    pub fn starts_with_dot(mut self) -> bool {
        self.next_token() == Some(GlobToken::Char('.'))
    }

    /// Makes up a name that probably matches, with `filler` for each star. The caller must check
    /// it, because the guess for a negated class is wrong.
    pub fn sample(self, filler: &str) -> Option<Text> {
        let mut name = Text::default();
        for token in self.iter() {
            match token {
                GlobToken::Char(c) => name.push(c),
                GlobToken::AnyChar => name.push('_'),
                GlobToken::Star => name.push_str(filler),
                GlobToken::Class(class) => {
                    let (lowest, _) = class_ranges(class).next()?;
                    name.push(lowest);
                }
            }
        }
        Some(name)
    }

    fn iter(mut self) -> impl Iterator<Item = GlobToken<'a>> + Clone {
        std::iter::from_fn(move || self.next_token())
    }

    #[inline]
    fn next_token(&mut self) -> Option<GlobToken<'a>> {
        let mut chars = self.remaining.chars();
        let token = match chars.next()? {
            c if self.is_literal => GlobToken::Char(c),
            '*' => GlobToken::Star,
            '?' => GlobToken::AnyChar,
            '\\' => GlobToken::Char(chars.next().unwrap_or('\\')),
            '[' if let Some(length) = class_length(chars.as_str()) => {
                let (class, from_bracket) = chars.as_str().split_at(length);
                chars = from_bracket[1..].chars();
                GlobToken::Class(class)
            }
            c => GlobToken::Char(c),
        };

        self.remaining = chars.as_str();
        Some(token)
    }
}

impl GlobToken<'_> {
    #[inline]
    fn matches(self, c: char, ignore_case: bool) -> bool {
        match self {
            Self::Char(expected) => {
                expected == c || (ignore_case && fold_case(expected) == fold_case(c))
            }
            Self::AnyChar | Self::Star => true,
            Self::Class(class) => {
                let is_listed = class_lists(class, c)
                    || (ignore_case
                        && (class_lists(class, fold_case(c)) || class_lists(class, to_upper(c))));
                let is_negated = class.starts_with(['!', '^']);
                is_listed != is_negated
            }
        }
    }
}

/// Whether `glob` has a wildcard that is not escaped.
pub(crate) fn has_wildcard(glob: &str) -> bool {
    glob.contains(['*', '?', '['])
        && GlobTokens::glob(glob).iter().any(|token| !matches!(token, GlobToken::Char(_)))
}

/// Appends `text` to `glob`, with backslashes so that it matches only itself.
pub(crate) fn escape(text: &str, glob: &mut Text) {
    for c in text.chars() {
        if matches!(c, '*' | '?' | '[' | ']' | '{' | '}' | '\\') {
            glob.push('\\');
        }
        glob.push(c);
    }
}

/// Removes the backslashes that escape characters of `glob`.
pub(crate) fn unescape(glob: &str) -> Text {
    if !glob.contains('\\') {
        return glob.into();
    }

    let mut text = Text::default();
    let mut chars = glob.chars();
    while let Some(c) = chars.next() {
        text.push(if c == '\\' { chars.next().unwrap_or(c) } else { c });
    }
    text
}

/// Given the text after a `[`, returns the length of the class up to its `]`, if it has one.
pub(super) fn class_length(after_bracket: &str) -> Option<usize> {
    let bytes = after_bracket.as_bytes();
    let first_member = usize::from(after_bracket.starts_with(['!', '^']));

    let mut offset = first_member;
    while offset < MAX_CLASS_BYTES {
        match bytes.get(offset)? {
            // A `]` that comes first is a member of the class.
            b']' if offset > first_member => return Some(offset),
            b'\\' => offset += 2,
            _ => offset += 1,
        }
    }
    None
}

fn check_class(class: &str) -> Result<(), PatternError> {
    if class.contains("[:") {
        return Err(PatternError::NamedClass);
    }
    if class_ranges(class).any(|(low, high)| low > high) {
        return Err(PatternError::BackwardRange { class: class.into() });
    }
    Ok(())
}

/// Whether `class` lists `c`, whether or not it is negated. A range that runs backwards lists its
/// two ends.
#[inline]
fn class_lists(class: &str, c: char) -> bool {
    class_ranges(class).any(|(low, high)| c == low || c == high || (low..high).contains(&c))
}

/// Returns the two ends of each range in `class`. A single character is both ends of its range.
fn class_ranges(class: &str) -> impl Iterator<Item = (char, char)> {
    fn next_member(chars: &mut Chars<'_>) -> Option<char> {
        match chars.next()? {
            '\\' => chars.next(),
            c => Some(c),
        }
    }

    let mut chars = class.strip_prefix(['!', '^']).unwrap_or(class).chars();
    std::iter::from_fn(move || {
        let low = next_member(&mut chars)?;
        match chars.as_str().strip_prefix('-') {
            // A `-` that comes last is a member, and makes no range.
            Some(after_dash) if !after_dash.is_empty() => {
                chars = after_dash.chars();
                Some((low, next_member(&mut chars)?))
            }
            _ => Some((low, low)),
        }
    })
}

/// Like `str::strip_prefix`, but ignores letter case.
#[inline]
pub(super) fn strip_prefix_ignoring_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let mut chars = text.chars();
    for expected in prefix.chars() {
        let c = chars.next()?;
        if c != expected && fold_case(c) != fold_case(expected) {
            return None;
        }
    }
    Some(chars.as_str())
}

/// Maps all the cases of a letter to one character. Going through upper case first makes `ſ` equal
/// to `s`, as it is on file systems that ignore case.
#[inline]
fn fold_case(c: char) -> char {
    if c.is_ascii() {
        c.to_ascii_lowercase()
    } else {
        to_upper(c).to_lowercase().next().unwrap_or(c)
    }
}

/// Returns the upper case of `c`, unless that is several characters, as it is for `ß`.
fn to_upper(c: char) -> char {
    let mut upper = c.to_uppercase();
    if upper.len() == 1 { upper.next().unwrap_or(c) } else { c }
}
