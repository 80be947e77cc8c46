//! The parser, which turns a policy's text into a syntax [`tree`], and the formatter.
//!
//! Parsing has two steps. First pest matches one declaration against `grammar/opgate.pest`, and
//! gives back *pairs*: each is a grammar rule with the text that it matched and the pairs inside
//! it. Then a [`TreeBuilder`] turns those pairs into a [`Declaration`]. A file is parsed one
//! declaration at a time, so that an error in one declaration does not hide the errors in the next.
//!
//! Nothing here knows what a name means or what type it has, which is the compiler's job. pest's
//! types do not leave this module.

mod builder;
mod declarations;
mod errors;
mod expressions;
mod format;
mod grammar;
mod scan;
pub(crate) mod tree;

use std::sync::Arc;

use crate::base::diagnostic::{Diagnostic, Source, SourceSpan, Span};
use crate::base::limits;
use builder::{BuildResult, TreeBuilder};
pub use format::format;
use tree::Declaration;

/// The declarations of one file that parsed, and the errors of those that did not.
#[derive(Debug, Default)]
pub(crate) struct ParsedFile {
    pub declarations: Vec<Declaration>,
    pub errors: Vec<Diagnostic>,
    /// The text of each declaration that had an error.
    pub skipped: Vec<Span>,
}

/// The result of parsing one declaration.
struct ParsedDeclaration {
    result: BuildResult<Declaration>,
    /// The offset at which parsing goes on.
    end: usize,
}

/// Parses `source`, which has the index `file` among its policy's sources.
pub(crate) fn parse(source: &Arc<Source>, file: u32) -> ParsedFile {
    let text = source.text.as_str();
    // A policy that uses a built-in one may rightly change the answers that its tests expect.
    let skips_tests = file > 0 && source.is_built_in();

    let mut parsed = ParsedFile::default();
    let mut offset = scan::skip_blank(text, 0);
    while offset < text.len() && parsed.errors.len() < limits::MAX_ERRORS {
        if skips_tests && text[offset..].starts_with("test ") {
            offset = scan::next_declaration(source, offset);
            continue;
        }

        let Some(ParsedDeclaration { result, end }) = parse_declaration(source, file, offset)
        else {
            break;
        };
        match result {
            Ok(declaration) => parsed.declarations.push(declaration),
            Err(error) => {
                parsed.errors.push(*error);
                parsed.skipped.push(Span { file, start: offset as u32, end: end as u32 });
            }
        }
        offset = scan::skip_blank(text, end);
    }
    parsed
}

/// Parses the declaration that begins at `start`.
fn parse_declaration(source: &Arc<Source>, file: u32, start: usize) -> Option<ParsedDeclaration> {
    let text = source.text.as_str();

    // pest sees only a window of the text, which bounds its memory. A declaration that the window
    // cuts short might still parse, so it counts as whole only if the window also holds the first
    // word of the next declaration.
    let window_end = text.floor_char_boundary(start + limits::MAX_DECLARATION_BYTES);
    let is_cut_short = |next_declaration: usize| {
        window_end < text.len() && next_declaration + scan::MAX_KEYWORD_BYTES > window_end
    };

    match grammar::match_declaration(&text[start..window_end]) {
        Ok(pair) => {
            let pair = pair?;
            let end = start + pair.as_span().end();
            if is_cut_short(scan::skip_blank(text, end)) {
                return Some(too_long(source, start));
            }

            let builder = TreeBuilder { source, file, offset: start };
            Some(ParsedDeclaration { result: builder.declaration(pair), end })
        }
        Err(error) => {
            let end = scan::next_declaration(source, start);
            if is_cut_short(end) {
                return Some(too_long(source, start));
            }

            let diagnostic = errors::explain(source, start..end, &error);
            Some(ParsedDeclaration { result: Err(Box::new(diagnostic)), end })
        }
    }
}

/// Refuses the declaration that begins at `start` for its length.
fn too_long(source: &Arc<Source>, start: usize) -> ParsedDeclaration {
    let max_mib = limits::MAX_DECLARATION_BYTES >> 20;
    let message = format!("this declaration is longer than {max_mib} MiB");
    let error = Diagnostic::error("limit", message, SourceSpan::new(source, start..start));

    ParsedDeclaration { result: Err(Box::new(error)), end: scan::next_declaration(source, start) }
}
