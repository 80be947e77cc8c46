//! The shell's brace expansion: `a{b,c}` becomes `ab ac`, and `{1..3}` becomes `1 2 3`.
//!
//! It comes before every other expansion, and only unquoted braces and commas take part. So a word
//! is first broken into *atoms*: its unquoted characters one by one, and each other piece whole.

use super::syntax::tree::WordPiece;

const MAX_WORDS: usize = 1024;
const MAX_BRACES: usize = 64;
const MAX_ATOMS: usize = 4096;

/// An unquoted character, or a piece of a word that brace expansion can't look into.
#[derive(Clone, Copy)]
pub(super) enum BraceAtom<'a> {
    Char(char),
    Piece(&'a WordPiece),
}

type AtomWord<'a> = Vec<BraceAtom<'a>>;

/// Why the words to which braces expand can't be worked out.
#[derive(Debug, thiserror::Error)]
pub(super) enum BraceError {
    #[error("the braces expand to too many words")]
    TooManyWords,
    #[error("braces change the name of a variable")]
    ChangesVariableName,
    #[error("a sequence in braces is not a plain range")]
    UnsupportedSequence,
}

/// Returns the words to which `pieces` expand, or `None` if they have no braces that expand.
pub(super) fn expand(pieces: &[WordPiece]) -> Result<Option<Vec<AtomWord<'_>>>, BraceError> {
    if !pieces.iter().any(|piece| matches!(piece, WordPiece::Unquoted(text) if text.contains('{')))
    {
        return Ok(None);
    }

    let mut atoms = Vec::new();
    for piece in pieces {
        match piece {
            WordPiece::Unquoted(text) => atoms.extend(text.chars().map(BraceAtom::Char)),
            _ => atoms.push(BraceAtom::Piece(piece)),
        }
    }
    let brace_count = atoms.iter().filter(|atom| atom.is('{')).count();
    if atoms.len() > MAX_ATOMS || brace_count > MAX_BRACES {
        return Err(BraceError::TooManyWords);
    }

    let words = expand_atoms(&atoms)?;
    let is_unchanged = matches!(&words[..], [only] if only.len() == atoms.len());
    if is_unchanged {
        Ok(None)
    } else if may_change_variable_name(&atoms) {
        Err(BraceError::ChangesVariableName)
    } else {
        Ok(Some(words))
    }
}

/// Whether the expansion may join a `$`, or the name of a variable, to other text. For example,
/// `$a{b,c}` becomes `$ab $ac`, and so reads two other variables.
fn may_change_variable_name(atoms: &[BraceAtom<'_>]) -> bool {
    atoms.windows(2).any(|pair| {
        let is_open_ended = matches!(
            pair[0],
            BraceAtom::Char('$')
                | BraceAtom::Piece(WordPiece::Variable { quoted: false, braced: false, .. })
        );
        is_open_ended && matches!(pair[1], BraceAtom::Char('{' | ',' | '}'))
    })
}

/// Expands the first group of braces, and recurses into its choices and into the text after it.
fn expand_atoms<'a>(atoms: &[BraceAtom<'a>]) -> Result<Vec<AtomWord<'a>>, BraceError> {
    let Some(delimiters) = (0..atoms.len()).find_map(|open| group_delimiters(atoms, open)) else {
        return Ok(vec![atoms.to_vec()]);
    };
    let open = delimiters[0];
    let close = delimiters[delimiters.len() - 1];

    let mut choices = Vec::new();
    let has_commas = delimiters.len() > 2;
    if has_commas {
        for bounds in delimiters.windows(2) {
            choices.extend(expand_atoms(&atoms[bounds[0] + 1..bounds[1]])?);
            if choices.len() > MAX_WORDS {
                return Err(BraceError::TooManyWords);
            }
        }
    } else {
        choices = expand_sequence(&atoms[open + 1..close])?;
    }

    let suffixes = expand_atoms(&atoms[close + 1..])?;
    let word_count = choices.len() * suffixes.len();
    if word_count > MAX_WORDS {
        return Err(BraceError::TooManyWords);
    }

    let mut words = Vec::with_capacity(word_count);
    for choice in &choices {
        for suffix in &suffixes {
            words.push([&atoms[..open], choice, suffix].concat());
        }
    }
    Ok(words)
}

/// If a group starts at `open`, returns the indexes of its `{`, its own commas and its `}`.
///
/// As in bash, a `}` closes nothing until a comma or `..` has been seen, so `{x},y}` is a group
/// with the choices `x}` and `y`.
fn group_delimiters(atoms: &[BraceAtom<'_>], open: usize) -> Option<Vec<usize>> {
    let is_at = |index: usize, c| atoms.get(index).is_some_and(|atom| atom.is(c));
    // A leading `{}` is left alone, for the sake of `find -exec`.
    if !is_at(open, '{') || (open == 0 && is_at(1, '}')) {
        return None;
    }

    let mut delimiters = vec![open];
    let mut depth = 0_usize;
    let mut has_dots = false;
    for (index, atom) in atoms.iter().enumerate().skip(open + 1) {
        match (atom.as_char(), depth) {
            (Some('}'), 0) if has_dots || delimiters.len() > 1 => {
                delimiters.push(index);
                return Some(delimiters);
            }
            (Some('}'), _) => depth = depth.saturating_sub(1),
            (Some('{'), _) => depth += 1,
            (Some(','), 0) => delimiters.push(index),
            (Some('.'), 0) => has_dots |= is_at(index + 1, '.') && !is_at(index + 2, '}'),
            _ => {}
        }
    }
    None
}

/// Expands the inside of `{1..3}` or `{a..c}`. Signs and steps are not supported.
fn expand_sequence<'a>(atoms: &[BraceAtom<'_>]) -> Result<Vec<AtomWord<'a>>, BraceError> {
    let text: Option<String> = atoms.iter().map(|atom| atom.as_char()).collect();
    let text = text.ok_or(BraceError::UnsupportedSequence)?;
    let (first, last) = text.split_once("..").ok_or(BraceError::UnsupportedSequence)?;

    if let (&[from @ b'a'..=b'z'], &[to @ b'a'..=b'z'])
    | (&[from @ b'A'..=b'Z'], &[to @ b'A'..=b'Z']) = (first.as_bytes(), last.as_bytes())
    {
        let letters = count_from_to(from.into(), to.into()).filter_map(char::from_u32);
        return Ok(letters.map(|letter| vec![BraceAtom::Char(letter)]).collect());
    }

    let from = parse_bound(first)?;
    let to = parse_bound(last)?;
    if from.abs_diff(to) as usize >= MAX_WORDS {
        return Err(BraceError::TooManyWords);
    }

    // A leading zero on either bound pads all the numbers to one width, as in `{08..10}`.
    let is_padded = [first, last].iter().any(|bound| bound.len() > 1 && bound.starts_with('0'));
    let width = if is_padded { first.len().max(last.len()) } else { 0 };
    let to_word = |number| format!("{number:0width$}").chars().map(BraceAtom::Char).collect();
    Ok(count_from_to(from, to).map(to_word).collect())
}

fn parse_bound(text: &str) -> Result<u32, BraceError> {
    match text.parse() {
        Ok(number) if !text.starts_with('+') => Ok(number),
        _ => Err(BraceError::UnsupportedSequence),
    }
}

/// Counts up or down, and includes both ends.
fn count_from_to(from: u32, to: u32) -> impl Iterator<Item = u32> {
    (0..=from.abs_diff(to)).map(move |step| if from <= to { from + step } else { from - step })
}

impl BraceAtom<'_> {
    pub fn as_char(self) -> Option<char> {
        match self {
            Self::Char(c) => Some(c),
            Self::Piece(_) => None,
        }
    }

    fn is(self, wanted: char) -> bool {
        self.as_char() == Some(wanted)
    }
}
