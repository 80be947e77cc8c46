//! Reads here-documents, such as this one:
//!
//! ```sh
//! cat <<END > notes
//! Today is $(date).
//! END
//! ```
//!
//! The *tag*, here `END`, follows the operator. The *body* starts on the next line, and ends before
//! a line that is just the tag. If any of the tag is quoted, the body is literal text. Otherwise
//! the shell expands variables and runs substitutions in it.

use std::ops::Range;
use std::rc::Rc;

use super::cursor::Cursor;
use super::tree::{ShellWord, WordPiece};
use super::{ScriptEnd, ShellSyntaxError, word};
use crate::base::value::Text;

/// A here-document whose tag has been read, and whose body is still to come.
pub(super) struct PendingHereDocument {
    /// The index of the token that the body will replace.
    pub token_index: usize,
    tag: Text,
    tag_range: Range<usize>,
    is_literal: bool,
    /// Whether the operator is `<<-`, which removes the tabs at the start of each line.
    strips_tabs: bool,
}

impl PendingHereDocument {
    /// Reads what follows `<<`: an optional `-`, and the tag.
    pub fn read_tag(cursor: &mut Cursor<'_>, token_index: usize) -> Result<Self, ShellSyntaxError> {
        let strips_tabs = cursor.eat("-");
        cursor.skip_blanks_and_comment();
        let tag_word = word::read_word(cursor)?;

        let mut tag = Text::default();
        let mut is_literal = false;
        for piece in &tag_word.pieces {
            let (WordPiece::Unquoted(text) | WordPiece::Quoted(text)) = piece else {
                return Err(ShellSyntaxError::UnsupportedHereDocumentTag);
            };
            tag.push_str(text);
            is_literal |= matches!(piece, WordPiece::Quoted(_));
        }

        if tag.is_empty() || tag.contains(char::is_control) {
            return Err(ShellSyntaxError::UnsupportedHereDocumentTag);
        }
        Ok(Self { token_index, tag, tag_range: tag_word.range, is_literal, strips_tabs })
    }

    /// Reads the body and the line that ends it, and returns the body as a word. The word has the
    /// range of the tag, so that the text of its command doesn't include the body.
    pub fn read_body(
        &self,
        cursor: &mut Cursor<'_>,
        script_end: ScriptEnd,
    ) -> Result<ShellWord, ShellSyntaxError> {
        let text = self.read_lines(cursor, script_end)?;

        let pieces = if self.is_literal {
            [WordPiece::Quoted(text.into())].into()
        } else {
            let source = Rc::from(text);
            let mut body_cursor = Cursor::new(&source, cursor.dialect, cursor.depth);
            word::read_here_document_body(&mut body_cursor)?.pieces
        };
        Ok(ShellWord { pieces, range: self.tag_range.clone() })
    }

    fn read_lines(
        &self,
        cursor: &mut Cursor<'_>,
        script_end: ScriptEnd,
    ) -> Result<String, ShellSyntaxError> {
        let mut body = String::new();
        while !cursor.raw_remainder().is_empty() {
            let line_start = body.len();
            let was_continued = self.append_line(cursor, &mut body);

            if let Some(after_tag) = body[line_start..].strip_prefix(&*self.tag) {
                if after_tag.is_empty() && !was_continued {
                    body.truncate(line_start);
                    return Ok(body);
                }

                // Only some shells accept a tag that is split by a line continuation, or one that
                // shares its line with the `)` of the surrounding substitution.
                let may_close_substitution =
                    script_end == ScriptEnd::ClosingParenthesis && after_tag.contains(')');
                if after_tag.is_empty() || may_close_substitution {
                    return Err(ShellSyntaxError::AmbiguousHereDocumentEnd);
                }
            }
            body.push('\n');
        }
        Err(ShellSyntaxError::UnclosedHereDocument)
    }

    /// Appends one line to `body`, without its line break. Returns whether line continuations
    /// joined it from several lines of the source.
    fn append_line(&self, cursor: &mut Cursor<'_>, body: &mut String) -> bool {
        let line_start = body.len();
        let mut was_continued = false;

        loop {
            // Bash joins the lines first, and strips tabs afterwards. So tabs that follow a
            // continuation are stripped too, if nothing came before them.
            if self.strips_tabs && body.len() == line_start {
                cursor.take_raw_until(|byte| byte != b'\t');
            }

            let line = cursor.take_raw_until(|byte| byte == b'\n');
            cursor.take_raw_char();

            // Backslashes escape each other in pairs, so only an odd one out continues the line.
            let trailing_backslashes = line.len() - line.trim_end_matches('\\').len();
            if self.is_literal || trailing_backslashes.is_multiple_of(2) {
                body.push_str(line);
                return was_continued;
            }
            body.push_str(&line[..line.len() - 1]);
            was_continued = true;
        }
    }
}
