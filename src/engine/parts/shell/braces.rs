//! Brace expansion, which comes before every other: `a{b,c}` and `{1..3}`.

use super::syntax::{Piece, Refusal};

const MOST_WORDS: usize = 1024;
const MOST_BRACES: usize = 64;
const LONGEST_WORD: usize = 4096;
const TOO_MANY: Refusal = "the braces expand to too many words";

/// An unquoted character, or a piece that braces can't see into.
#[derive(Clone, Copy)]
pub(super) enum Atom<'a> {
    Char(char),
    Piece(&'a Piece),
}

/// The words that `pieces` expand to, or `None` if they hold no braces that expand.
pub(super) fn expand(pieces: &[Piece]) -> Result<Option<Vec<Vec<Atom<'_>>>>, Refusal> {
    if !pieces.iter().any(|piece| matches!(piece, Piece::Bare(text) if text.contains('{'))) {
        return Ok(None);
    }
    let mut atoms = Vec::new();
    for piece in pieces {
        match piece {
            Piece::Bare(text) => atoms.extend(text.chars().map(Atom::Char)),
            piece => atoms.push(Atom::Piece(piece)),
        }
    }
    if atoms.len() > LONGEST_WORD || atoms.iter().filter(|atom| atom.is('{')).count() > MOST_BRACES
    {
        return Err(TOO_MANY);
    }
    // Braces can join a `$`, or a variable's name, to the text beside it.
    let joins = |pair: &[Atom<'_>]| match pair {
        [
            Atom::Char('$') | Atom::Piece(Piece::Variable { quoted: false, braced: false, .. }),
            next,
        ] => next.is('{') || next.is(',') || next.is('}'),
        _ => false,
    };
    match words(&atoms)? {
        words if matches!(&*words, [only] if only.len() == atoms.len()) => Ok(None),
        _ if atoms.windows(2).any(joins) => Err("braces change the name of a variable"),
        words => Ok(Some(words)),
    }
}

fn words<'a>(atoms: &[Atom<'a>]) -> Result<Vec<Vec<Atom<'a>>>, Refusal> {
    let group = |open: usize| Some(open).zip(marks(atoms, open));
    let Some((open, marks)) = (0..atoms.len()).find_map(group) else {
        return Ok(vec![atoms.to_vec()]);
    };
    let close = marks[marks.len() - 1];
    let mut middles = Vec::new();
    if marks.len() > 2 {
        for ends in marks.windows(2) {
            middles.extend(words(&atoms[ends[0] + 1..ends[1]])?);
            if middles.len() > MOST_WORDS {
                return Err(TOO_MANY);
            }
        }
    } else {
        middles = sequence(&atoms[open + 1..close])?;
    }
    let tails = words(&atoms[close + 1..])?;
    if middles.len() * tails.len() > MOST_WORDS {
        return Err(TOO_MANY);
    }
    let joined = |middle| tails.iter().map(move |tail| [&atoms[..open], middle, tail].concat());
    Ok(middles.iter().map(Vec::as_slice).flat_map(joined).collect())
}

/// The offsets of the `{` at `open`, its commas and its `}`. As in bash, a `}` closes nothing
/// until a comma or `..` has been seen.
fn marks(atoms: &[Atom<'_>], open: usize) -> Option<Vec<usize>> {
    let next_is = |at: usize, c| atoms.get(at + 1).is_some_and(|next| next.is(c));
    if !atoms[open].is('{') || (open == 0 && next_is(0, '}')) {
        return None;
    }
    let (mut marks, mut depth, mut dots) = (vec![open], 0_usize, false);
    for (at, atom) in atoms.iter().enumerate().skip(open + 1) {
        match (atom, depth) {
            (Atom::Char('}'), 0) if dots || marks.len() > 1 => {
                marks.push(at);
                return Some(marks);
            }
            (Atom::Char('}'), _) => depth = depth.saturating_sub(1),
            (Atom::Char('{'), _) => depth += 1,
            (Atom::Char(','), 0) => marks.push(at),
            (Atom::Char('.'), 0) => dots |= next_is(at, '.') && !next_is(at + 1, '}'),
            _ => {}
        }
    }
    None
}

fn sequence<'a>(atoms: &[Atom<'_>]) -> Result<Vec<Vec<Atom<'a>>>, Refusal> {
    const ODD: Refusal = "a sequence in braces is not a plain range";
    let bare = |atom: &Atom<'_>| if let Atom::Char(c) = atom { Some(*c) } else { None };
    let text = atoms.iter().map(bare).collect::<Option<String>>().ok_or(ODD)?;
    let (first, last) = text.split_once("..").ok_or(ODD)?;
    let digits = |end: &str| end.parse::<u32>().ok().filter(|_| !end.starts_with('+'));
    let (from, to, letters) = match (first.as_bytes(), last.as_bytes()) {
        (&[a @ b'a'..=b'z'], &[b @ b'a'..=b'z']) | (&[a @ b'A'..=b'Z'], &[b @ b'A'..=b'Z']) => {
            (u32::from(a), u32::from(b), true)
        }
        _ => (digits(first).ok_or(ODD)?, digits(last).ok_or(ODD)?, false),
    };
    if from.abs_diff(to) as usize >= MOST_WORDS {
        return Err(TOO_MANY);
    }
    let padded = [first, last].iter().any(|end| end.len() > 1 && end.starts_with('0'));
    let width = if padded { first.len().max(last.len()) } else { 0 };
    let item = |step| match if from <= to { from + step } else { from - step } {
        code if letters => char::from_u32(code).map(Atom::Char).into_iter().collect(),
        number => format!("{number:0width$}").chars().map(Atom::Char).collect(),
    };
    Ok((0..=from.abs_diff(to)).map(item).collect())
}

impl Atom<'_> {
    fn is(self, wanted: char) -> bool {
        matches!(self, Self::Char(c) if c == wanted)
    }
}
