//! One word: its quotes, and the expansions in it.

use std::rc::Rc;

use super::cursor::Cursor;
use super::{Piece, Refusal, Word, is_name_byte, tokens};
use crate::base::value::Text;

const UNCLOSED: Refusal = "a quote or an expansion is never closed";
const UNSUPPORTED: Refusal = "an expansion is of a kind that can run or assign anything";

/// What the text being read stands in.
#[derive(Clone, Copy, PartialEq)]
enum Within {
    Word,
    Quotes,
    Document,
    Arithmetic,
    /// What follows the operator in `${…}`.
    Parameter {
        quoted: bool,
    },
}

impl Within {
    fn is_quoted(self) -> bool {
        !matches!(self, Self::Word | Self::Parameter { quoted: false })
    }
}

pub(super) fn word(cursor: &mut Cursor<'_>) -> Result<Word, Refusal> {
    let mut word = read(cursor, Within::Word)?;
    let opens_array = word.assigns().map(|(_, length)| length) == word.bare().map(str::len);
    if opens_array && word.bare().is_some() && cursor.eat("(") {
        cursor.descend(1)?;
        let words = array(cursor)?;
        cursor.depth -= 1;
        word.pieces.push(Piece::Derived { name: "(…)".into(), words, quoted: true });
        word.range.end = cursor.at;
    }
    Ok(word)
}

/// The body of a here-document whose tag is not quoted.
pub(super) fn document(cursor: &mut Cursor<'_>) -> Result<Word, Refusal> {
    read(cursor, Within::Document)
}

/// What follows `((`, up to and past its `))`.
pub(super) fn arithmetic(cursor: &mut Cursor<'_>) -> Result<Box<Word>, Refusal> {
    let word = read(cursor, Within::Arithmetic)?;
    if cursor.eat("))") { Ok(Box::new(word)) } else { Err(UNCLOSED) }
}

/// The words that follow `[[`, up to and past its `]]`.
pub(super) fn condition(cursor: &mut Cursor<'_>) -> Result<Vec<Word>, Refusal> {
    let mut words = Vec::new();
    loop {
        cursor.take_while(|byte| matches!(byte, b' ' | b'\t'));
        match cursor.peek() {
            None | Some(b'\n' | b';' | b'#') => return Err("a `[[` is not closed on its line"),
            Some(byte) if ends_word(byte) && !sees_process(cursor) => cursor.at += 1,
            Some(_) => match read(cursor, Within::Word)? {
                word if word.bare() == Some("]]") => return Ok(words),
                word => words.push(word),
            },
        }
    }
}

pub(super) fn ends_word(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>')
}

pub(super) fn sees_process(cursor: &mut Cursor<'_>) -> bool {
    cursor.sees("<(") || cursor.sees(">(")
}

fn array(cursor: &mut Cursor<'_>) -> Result<Vec<Word>, Refusal> {
    let mut words = Vec::new();
    loop {
        cursor.skip_blanks();
        match cursor.peek() {
            Some(b')') if cursor.eat(")") && cursor.peek().is_none_or(ends_word) => {
                return Ok(words);
            }
            Some(b'\n') => cursor.at += 1,
            Some(byte) if byte != b'[' && !ends_word(byte) => {
                words.push(read(cursor, Within::Word)?);
            }
            _ => return Err("an array is not a plain list of words"),
        }
    }
}

fn read(cursor: &mut Cursor<'_>, within: Within) -> Result<Word, Refusal> {
    let mut word = Word { range: cursor.at..cursor.at, ..Word::default() };
    extend(cursor, within, &mut word)?;
    word.range.end = cursor.at;
    Ok(word)
}

/// Reads pieces up to, and not past, whatever ends the text that they stand in.
fn extend(cursor: &mut Cursor<'_>, within: Within, word: &mut Word) -> Result<(), Refusal> {
    let quoted = within.is_quoted();
    let mut parentheses = 0_usize;
    while let Some(byte) = cursor.peek() {
        match (byte, within) {
            (b'$', _) => dollar(cursor, within, word)?,
            (b'`', _) => word.pieces.push(backquotes(cursor, within)?),
            (b'\\' | b'\'' | b'"', Within::Arithmetic)
            | (b'\'', Within::Parameter { quoted: true }) => return Err(UNSUPPORTED),
            (b'\\', _) => escape(cursor, within, word),
            (b'"', Within::Quotes) | (b'}', Within::Parameter { .. }) => break,
            (b'"', Within::Word | Within::Parameter { .. }) => {
                cursor.at += 1;
                word.push_text("", true);
                extend(cursor, Within::Quotes, word)?;
                cursor.eat("\"").then_some(()).ok_or(UNCLOSED)?;
            }
            (b'\'', _) if !quoted => {
                cursor.at += 1;
                word.push_text(cursor.take_until(|byte| byte == b'\''), true);
                cursor.eat("'").then_some(()).ok_or(UNCLOSED)?;
            }
            (b'<' | b'>', Within::Word | Within::Parameter { .. }) if sees_process(cursor) => {
                let _ = cursor.eat("<(") || cursor.eat(">(");
                let script = nested(cursor, |cursor| tokens::script(cursor, true))?.into();
                word.pieces.push(Piece::Process { script, writes: byte == b'>' });
            }
            (_, Within::Word) if ends_word(byte) => break,
            (b')', Within::Arithmetic) if parentheses == 0 => break,
            _ => {
                if within == Within::Arithmetic {
                    parentheses =
                        parentheses + usize::from(byte == b'(') - usize::from(byte == b')');
                }
                let start = cursor.at;
                cursor.take_char();
                cursor.take_until(|byte| {
                    matches!(byte, b'$' | b'`' | b'\\' | b'\'' | b'"' | b'}') || ends_word(byte)
                });
                word.push_text(&cursor.source[start..cursor.at], quoted);
            }
        }
    }
    Ok(())
}

fn escape(cursor: &mut Cursor<'_>, within: Within, word: &mut Word) {
    cursor.at += 1;
    let next = cursor.take_char();
    let escapes = match within {
        Within::Quotes => matches!(next, "$" | "`" | "\\" | "\""),
        Within::Document => matches!(next, "$" | "`" | "\\"),
        _ => !next.is_empty(),
    };
    if !escapes {
        word.push_text("\\", true);
    }
    word.push_text(next, true);
}

fn dollar(cursor: &mut Cursor<'_>, within: Within, word: &mut Word) -> Result<(), Refusal> {
    let quoted = within.is_quoted();
    cursor.at += 1;
    let piece = if cursor.eat("((") {
        Piece::Arithmetic(nested(cursor, arithmetic)?)
    } else if cursor.eat("(") {
        let script = nested(cursor, |cursor| tokens::script(cursor, true))?.into();
        Piece::Substitution { script, quoted }
    } else if cursor.eat("{") {
        nested(cursor, |cursor| parameter(cursor, quoted))?
    } else if !quoted && cursor.eat("'") {
        cursor.needs_bash()?;
        Piece::Quoted(ansi_c(cursor)?)
    } else if cursor.sees("[") || (!quoted && cursor.sees("\"")) {
        return Err(UNSUPPORTED);
    } else {
        match name(cursor, false) {
            name if name.is_empty() => {
                word.push_text("$", quoted);
                return Ok(());
            }
            name => variable(name, quoted, false),
        }
    };
    word.pieces.push(piece);
    Ok(())
}

fn name(cursor: &mut Cursor<'_>, braced: bool) -> Text {
    match cursor.peek() {
        Some(b'0'..=b'9') if !braced => cursor.take_char().into(),
        Some(b'@' | b'*' | b'#' | b'?' | b'-' | b'$' | b'!') => cursor.take_char().into(),
        _ => cursor.take_while(is_name_byte),
    }
}

fn variable(name: Text, quoted: bool, braced: bool) -> Piece {
    match &*name {
        "#" | "?" | "$" | "!" => Piece::Number,
        _ => Piece::Variable { quoted: quoted && name != "@", name, braced },
    }
}

/// What follows `${`. Forms that assign, or that evaluate a value as code, are refused.
fn parameter(cursor: &mut Cursor<'_>, quoted: bool) -> Result<Piece, Refusal> {
    let length = !cursor.sees("#}") && cursor.eat("#");
    let name = name(cursor, true);
    let index =
        cursor.eat("[").then(|| cursor.take_while(|b| b.is_ascii_digit() || b"@*".contains(&b)));
    if name.is_empty() || (index.is_some() && !cursor.eat("]")) {
        return Err(UNSUPPORTED);
    }
    let one_word = quoted && name != "@" && index.as_deref() != Some("@");
    if cursor.eat("}") {
        return Ok(match index {
            _ if length => Piece::Number,
            None => variable(name, quoted, true),
            Some(_) => Piece::Derived { name, words: Vec::new(), quoted: one_word },
        });
    }
    let operators = [":-", ":+", ":?", "-", "+", "?", "#", "%", "/", "^", ","];
    let mut words = Vec::new();
    if name != "!" && operators.into_iter().any(|operator| cursor.eat(operator)) {
        words.push(read(cursor, Within::Parameter { quoted })?);
    } else {
        cursor.take_while(|byte| byte.is_ascii_digit() || b": -".contains(&byte));
    }
    // A word inside can bring a list of its own, as in `"${a:-$@}"`.
    let plain = |word: &Word| word.pieces.iter().all(|piece| matches!(piece, Piece::Quoted(_)));
    let quoted = one_word && words.iter().all(plain);
    if cursor.eat("}") { Ok(Piece::Derived { name, words, quoted }) } else { Err(UNSUPPORTED) }
}

fn backquotes(cursor: &mut Cursor<'_>, within: Within) -> Result<Piece, Refusal> {
    cursor.at += 1;
    let mut text = String::new();
    loop {
        text.push_str(cursor.take_until(|byte| matches!(byte, b'`' | b'\\')));
        match cursor.take_char() {
            "" => return Err(UNCLOSED),
            "`" => break,
            _ => match cursor.take_char() {
                "\n" => {}
                next @ ("$" | "`" | "\\") => text.push_str(next),
                "\"" if within != Within::Word => {
                    return Err("shells differ on `\\\"` in backquotes");
                }
                next => text.extend(["\\", next]),
            },
        }
    }
    let script = nested(cursor, |cursor| {
        tokens::script(&mut Cursor::new(&Rc::from(text), cursor.dialect, cursor.depth), false)
    })?;
    Ok(Piece::Substitution { script: script.into(), quoted: within.is_quoted() })
}

/// What follows `$'`, decoded.
fn ansi_c(cursor: &mut Cursor<'_>) -> Result<Text, Refusal> {
    let mut text = Text::default();
    loop {
        text.push_str(cursor.take_until(|byte| matches!(byte, b'\'' | b'\\')));
        match cursor.take_char() {
            "" => return Err(UNCLOSED),
            "'" => return Ok(text),
            _ => text.push(ansi_c_escape(cursor).ok_or("an escape in `$'…'` is not supported")?),
        }
    }
}

fn ansi_c_escape(cursor: &mut Cursor<'_>) -> Option<char> {
    let octal = cursor.rest().starts_with(|c: char| c.is_digit(8));
    let (radix, most, highest) = match if octal { "0" } else { cursor.take_char() } {
        "0" => (8, 3, 0x7f),
        "x" => (16, 2, 0x7f),
        "u" => (16, 4, u32::MAX),
        "U" => (16, 8, u32::MAX),
        letter => {
            let at = "abeEfnrtv\\'\"?".find(letter).filter(|_| !letter.is_empty())?;
            return "\x07\x08\x1b\x1b\x0c\n\r\t\x0b\\'\"?".chars().nth(at);
        }
    };
    let digits = cursor.rest().chars().take(most).take_while(|c| c.is_digit(radix)).count();
    let code = u32::from_str_radix(&cursor.rest()[..digits], radix).ok()?;
    cursor.at += digits;
    // A NUL would cut the word short, and a lone high byte is not text.
    char::from_u32(code).filter(|_| (1..=highest).contains(&code))
}

fn nested<'a, T>(
    cursor: &mut Cursor<'a>,
    read: impl FnOnce(&mut Cursor<'a>) -> Result<T, Refusal>,
) -> Result<T, Refusal> {
    cursor.descend(1)?;
    let inner = read(cursor)?;
    cursor.depth -= 1;
    Ok(inner)
}
