//! Here-documents.

use std::rc::Rc;

use super::cursor::Cursor;
use super::{Piece, Refusal, Word, word};
use crate::base::value::Text;

/// A here-document whose body is yet to come.
pub(super) struct Document {
    /// The number of the word that the body will fill.
    pub word: usize,
    tag: Text,
    literal: bool,
    strips_tabs: bool,
}

impl Document {
    pub fn new(tag: &Word, strips_tabs: bool, word: usize) -> Result<Self, Refusal> {
        const ODD_TAG: Refusal = "a here-document's tag is not plain text";
        let mut document = Self { word, tag: Text::default(), literal: false, strips_tabs };
        for piece in &tag.pieces {
            let (Piece::Bare(text) | Piece::Quoted(text)) = piece else { return Err(ODD_TAG) };
            document.tag.push_str(text);
            document.literal |= matches!(piece, Piece::Quoted(_));
        }
        let plain = !document.tag.is_empty() && !document.tag.contains(char::is_control);
        if plain { Ok(document) } else { Err(ODD_TAG) }
    }

    /// Reads the lines up to the tag. `nested` says that they stand in a substitution.
    pub fn body(&self, cursor: &mut Cursor<'_>, nested: bool) -> Result<Word, Refusal> {
        let mut body = String::new();
        loop {
            if cursor.rest().is_empty() {
                return Err("a here-document never ends");
            }
            let start = body.len();
            let joined = self.line(cursor, &mut body);
            match body[start..].strip_prefix(&*self.tag) {
                Some("") if !joined => break body.truncate(start),
                Some(rest) if rest.is_empty() || (nested && rest.contains(')')) => {
                    return Err("shells differ on where the here-document ends");
                }
                _ => body.push('\n'),
            }
        }
        if self.literal {
            return Ok(Word { pieces: [Piece::Quoted(body.into())].into(), range: 0..0 });
        }
        word::document(&mut Cursor::new(&Rc::from(body), cursor.dialect, cursor.depth))
    }

    /// Appends one line to `body`, and says whether it was joined from several.
    fn line(&self, cursor: &mut Cursor<'_>, body: &mut String) -> bool {
        if self.strips_tabs {
            cursor.take_until(|byte| byte != b'\t');
        }
        let mut joined = false;
        loop {
            let line = cursor.take_until(|byte| byte == b'\n');
            cursor.take_char();
            let backslashes = line.len() - line.trim_end_matches('\\').len();
            if self.literal || backslashes.is_multiple_of(2) {
                body.push_str(line);
                return joined;
            }
            body.push_str(&line[..line.len() - 1]);
            joined = true;
        }
    }
}
