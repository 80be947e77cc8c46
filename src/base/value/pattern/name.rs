//! Globs over one run of characters: a text, or one component of a path.

use smallvec::SmallVec;

use super::pairs::Pairs;
use super::sequence;
use crate::base::value::Text;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Name {
    Literal(Text),
    /// As it was written, escapes included.
    Glob(Text),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Token<'a> {
    Char(char),
    Any,
    Star,
    /// What stands between the brackets.
    Class(&'a str),
}

/// A name, borrowed and read a token at a time.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tokens<'a> {
    rest: &'a str,
    literal: bool,
}

impl Name {
    pub fn literal(text: &str) -> Self {
        Self::Literal(text.into())
    }

    /// A glob as a shell reads it, where a stray `[` or `\` stands for itself.
    pub fn lenient(glob: &str) -> Self {
        if has_wildcard(glob) { Self::Glob(glob.into()) } else { Self::Literal(unescape(glob)) }
    }

    /// A glob of a policy, where a slip must be reported since it would match nothing.
    pub fn checked(glob: &str) -> Result<Self, String> {
        let mut tokens = Tokens::glob(glob);
        loop {
            let before = tokens.rest;
            match tokens.next() {
                None => return Ok(Self::lenient(glob)),
                Some(Token::Char('[')) if before.starts_with('[') => {
                    return Err(
                        "a `[` is never closed; write `\\[` for the character itself".into()
                    );
                }
                Some(_) if before == "\\" => return Err("a `\\` has nothing to escape".into()),
                Some(Token::Class(class)) if class.contains("[:") => {
                    return Err("named classes are not supported; write a range, as `[a-z]`".into());
                }
                Some(Token::Class(class)) if ranges(class).any(|(low, high)| low > high) => {
                    return Err(format!("a range in `[{class}]` runs backwards"));
                }
                Some(_) => {}
            }
        }
    }

    #[inline]
    pub fn matches(&self, subject: &str, ignore_case: bool) -> bool {
        match self {
            Self::Literal(text) if ignore_case => strip_prefix_folded(subject, text) == Some(""),
            Self::Literal(text) => text == subject,
            Self::Glob(glob) => Tokens::glob(glob).covers(Tokens::literal(subject), ignore_case),
        }
    }

    /// Whether the texts that the two end in show that they take no name in common.
    #[inline]
    pub fn ends_unlike(&self, other: &Self) -> bool {
        fn ending(name: &Name) -> impl Iterator<Item = u8> {
            let (Name::Literal(text) | Name::Glob(text)) = name;
            let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'.';
            text.bytes().rev().take_while(is_plain)
        }
        ending(self).zip(ending(other)).any(|(a, b)| !a.eq_ignore_ascii_case(&b))
    }

    pub fn tokens(&self) -> Tokens<'_> {
        match self {
            Self::Literal(text) => Tokens::literal(text),
            Self::Glob(glob) => Tokens::glob(glob),
        }
    }
}

impl<'a> Tokens<'a> {
    pub fn literal(rest: &'a str) -> Self {
        Self { rest, literal: true }
    }

    pub fn glob(rest: &'a str) -> Self {
        Self { rest, literal: false }
    }

    /// Whether every name that `other` takes is surely taken by this.
    pub fn covers(self, other: Self, ignore_case: bool) -> bool {
        let takes = |wanted: Token<'_>, found: Token<'_>| match found {
            Token::Char(c) => wanted.takes(c, ignore_case),
            Token::Star => false,
            Token::Any | Token::Class(_) => wanted == Token::Any || wanted == found,
        };
        sequence::covers(self.iter(), other.iter(), |token| *token == Token::Star, takes)
    }

    /// Whether some name may be taken by both.
    pub fn overlaps(self, other: Self, ignore_case: bool) -> bool {
        let meet = |a: Token<'_>, b: Token<'_>| match (a, b) {
            (Token::Char(c), other) | (other, Token::Char(c)) => {
                other.takes(c, false) || other.takes(c, ignore_case)
            }
            _ => true,
        };
        let other: SmallVec<[Token<'_>; 24]> = other.iter().collect();
        sequence::overlap(self.iter(), &other, |token| token == Token::Star, meet)
    }

    /// The pairs that every name that it takes holds.
    pub fn pairs(self) -> Pairs {
        Pairs::of(self.iter().map(|token| match token {
            Token::Char(c) => u8::try_from(c).ok(),
            _ => None,
        }))
    }

    /// Whether every name that it takes begins with a dot.
    pub fn is_hidden(mut self) -> bool {
        self.next() == Some(Token::Char('.'))
    }

    /// A name that it is likely to take, with `filler` for each star.
    pub fn sample(self, filler: &str) -> Option<Text> {
        let mut name = Text::default();
        for token in self.iter() {
            match token {
                Token::Char(c) => name.push(c),
                Token::Any => name.push('_'),
                Token::Star => name.push_str(filler),
                Token::Class(class) => name.push(ranges(class).next()?.0),
            }
        }
        Some(name)
    }

    fn iter(mut self) -> impl Iterator<Item = Token<'a>> + Clone {
        std::iter::from_fn(move || self.next())
    }

    #[inline]
    fn next(&mut self) -> Option<Token<'a>> {
        let mut chars = self.rest.chars();
        let token = match chars.next()? {
            c if self.literal => Token::Char(c),
            '*' => Token::Star,
            '?' => Token::Any,
            '\\' => Token::Char(chars.next().unwrap_or('\\')),
            '[' if let Some(length) = class_length(chars.as_str()) => {
                let (class, rest) = chars.as_str().split_at(length);
                chars = rest[1..].chars();
                Token::Class(class)
            }
            c => Token::Char(c),
        };
        self.rest = chars.as_str();
        Some(token)
    }
}

impl Token<'_> {
    #[inline]
    fn takes(self, c: char, ignore_case: bool) -> bool {
        match self {
            Self::Char(wanted) => wanted == c || (ignore_case && fold(wanted) == fold(c)),
            Self::Any | Self::Star => true,
            Self::Class(class) => {
                let holds = |c| {
                    ranges(class)
                        .any(|(low, high)| c == low || c == high || (low..high).contains(&c))
                };
                let held = holds(c) || (ignore_case && (holds(fold(c)) || holds(upper(c))));
                held != class.starts_with(['!', '^'])
            }
        }
    }
}

/// Whether `glob` can match more than one name.
pub(crate) fn has_wildcard(glob: &str) -> bool {
    glob.contains(['*', '?', '['])
        && Tokens::glob(glob).iter().any(|token| !matches!(token, Token::Char(_)))
}

/// Appends to `glob` what matches exactly `text`.
pub(crate) fn escape(text: &str, glob: &mut Text) {
    for c in text.chars() {
        if matches!(c, '*' | '?' | '[' | ']' | '{' | '}' | '\\') {
            glob.push('\\');
        }
        glob.push(c);
    }
}

/// `glob` without its escapes.
pub(crate) fn unescape(glob: &str) -> Text {
    if !glob.contains('\\') {
        return glob.into();
    }
    let mut chars = glob.chars();
    std::iter::from_fn(|| {
        chars.next().map(|c| if c == '\\' { chars.next().unwrap_or(c) } else { c })
    })
    .collect()
}

/// The length of the class that `after_bracket` begins with, up to its `]`.
pub(super) fn class_length(after_bracket: &str) -> Option<usize> {
    // The bound keeps a run of `[` from taking quadratic time.
    const LONGEST_CLASS: usize = 256;
    let bytes = after_bracket.as_bytes();
    let first = usize::from(after_bracket.starts_with(['!', '^']));
    let mut at = first;
    while at < LONGEST_CLASS {
        match bytes.get(at)? {
            b']' if at > first => return Some(at),
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
    None
}

fn ranges(class: &str) -> impl Iterator<Item = (char, char)> {
    let mut chars = class.strip_prefix(['!', '^']).unwrap_or(class).chars();
    let member = |chars: &mut std::str::Chars<'_>| match chars.next()? {
        '\\' => chars.next(),
        c => Some(c),
    };
    std::iter::from_fn(move || {
        let low = member(&mut chars)?;
        match chars.as_str().strip_prefix('-') {
            Some(rest) if !rest.is_empty() => {
                chars = rest.chars();
                Some((low, member(&mut chars)?))
            }
            _ => Some((low, low)),
        }
    })
}

/// What follows `prefix` in `text`, whatever the letter case of either.
#[inline]
pub(super) fn strip_prefix_folded<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let mut chars = text.chars();
    let same = |wanted| chars.next().is_some_and(|c| c == wanted || fold(c) == fold(wanted));
    prefix.chars().all(same).then_some(chars.as_str())
}

/// Going through upper case joins `ſ` to `s`, as file systems that ignore case do.
#[inline]
fn fold(c: char) -> char {
    if c.is_ascii() { c.to_ascii_lowercase() } else { upper(c).to_lowercase().next().unwrap_or(c) }
}

fn upper(c: char) -> char {
    let mut upper = c.to_uppercase();
    if upper.len() == 1 { upper.next().unwrap_or(c) } else { c }
}
