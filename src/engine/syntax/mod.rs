//! Policy text to a tree. Nothing here knows of types or meaning, and pest's types go no further.

mod declarations;
mod errors;
mod expressions;
mod format;
pub(crate) mod tree;

use std::sync::Arc;

use pest::Parser;

use crate::base::diagnostic::{Diagnostic, Source, SourceSpan, Span};
use crate::base::limits;
use crate::base::value::Text;
pub use format::format;
use grammar::{Grammar, Rule};
use tree::{Declaration, Name};

mod grammar {
    #[derive(pest_derive::Parser)]
    #[grammar = "grammar/opgate.pest"]
    pub(super) struct Grammar;
}

type Pair<'a> = pest::iterators::Pair<'a, Rule>;

/// What could be read of one file.
#[derive(Debug, Default)]
pub(crate) struct File {
    pub declarations: Vec<Declaration>,
    pub errors: Vec<Diagnostic>,
    /// The text that was passed over after each error.
    pub skipped: Vec<Span>,
}

/// Parses `source`, which is number `file` among its policy's sources.
pub(crate) fn parse(source: &Arc<Source>, file: u32) -> File {
    let text = source.text.as_str();
    let mut parsed = File::default();
    let mut offset = skip_blank(text, 0);
    while offset < text.len() && parsed.errors.len() < limits::MAX_ERRORS {
        // A built-in policy's tests are its own: one that uses it may rightly change their answers.
        if file > 0 && source.is_built_in() && text[offset..].starts_with("test ") {
            offset = errors::next_declaration(source, offset);
            continue;
        }
        let reader = Reader { source, file, offset };
        let bound = text.floor_char_boundary(offset + limits::MAX_DECLARATION_BYTES);
        let read = Grammar::parse(Rule::declaration, &text[offset..bound]);
        let read = read.map(|mut pairs| pairs.next());
        // Only the next declaration's first word, seen whole, shows that the bound cut nothing off.
        let is_cut = |next: usize| bound < text.len() && next + errors::OPENER_BYTES > bound;
        let (declaration, end) = match read {
            Ok(Some(pair)) if is_cut(skip_blank(text, offset + pair.as_span().end())) => {
                reader.too_long()
            }
            Err(_) if is_cut(errors::next_declaration(source, offset)) => reader.too_long(),
            Ok(Some(pair)) => {
                let end = offset + pair.as_span().end();
                (reader.declaration(pair), end)
            }
            Ok(None) => break,
            Err(error) => {
                let (diagnostic, resume) = errors::explain(source, offset, &error);
                (Err(Box::new(diagnostic)), resume)
            }
        };
        match declaration {
            Ok(declaration) => parsed.declarations.push(declaration),
            Err(error) => {
                parsed.errors.push(*error);
                parsed.skipped.push(Span { file, start: offset as u32, end: end as u32 });
            }
        }
        offset = skip_blank(text, end);
    }
    parsed
}

/// The offset of the first thing from `offset` on that is neither space nor comment.
fn skip_blank(text: &str, offset: usize) -> usize {
    let mut rest = &text[offset..];
    loop {
        rest = rest.trim_start_matches(|c| matches!(c, ' ' | '\t'..='\r'));
        if !rest.starts_with('#') {
            return text.len() - rest.len();
        }
        rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
    }
}

/// Turns the pairs of the declaration that starts at `offset` into its tree.
struct Reader<'a> {
    source: &'a Arc<Source>,
    file: u32,
    offset: usize,
}

type Read<T> = Result<T, Box<Diagnostic>>;

impl Reader<'_> {
    fn span(&self, pair: &Pair<'_>) -> Span {
        let span = pair.as_span();
        let start = self.offset + span.start();
        Span { file: self.file, start: start as u32, end: (self.offset + span.end()) as u32 }
    }

    /// Without the space and comments that pest takes in after the last token.
    fn tight_span(&self, pair: &Pair<'_>) -> Span {
        let last =
            std::iter::successors(Some(pair.clone()), |pair| pair.clone().into_inner().next_back());
        last.last().map_or_else(|| self.span(pair), |token| self.span(pair).to(self.span(&token)))
    }

    fn error(&self, code: &'static str, message: impl Into<String>, span: Span) -> Box<Diagnostic> {
        Box::new(Diagnostic::error(code, message, SourceSpan::new(self.source, span.range())))
    }

    /// The refusal of the declaration, and the offset of the next one.
    fn too_long(&self) -> (Read<Declaration>, usize) {
        let (start, most) = (self.offset, limits::MAX_DECLARATION_BYTES >> 20);
        let message = format!("this declaration is longer than {most} MiB");
        let error = Diagnostic::error("limit", message, SourceSpan::new(self.source, start..start));
        (Err(Box::new(error)), errors::next_declaration(self.source, start))
    }

    /// A word, or a string with its escapes undone.
    fn name(&self, pair: &Pair<'_>) -> Read<Name> {
        let span = self.span(pair);
        let written = pair.as_str();
        let quoted = pair.as_rule() == Rule::string;
        let text = match quoted {
            false => Text::from(written),
            true if !written.contains('\\') => Text::from(&written[1..written.len() - 1]),
            true => serde_json::from_str(written).map_err(|_| {
                let mut error = self.error("bad-literal", "this text holds an unknown escape", span);
                error.help(r#"the escapes are JSON's, such as `\"`, `\n` and `\u00e9`; write `\\` for a backslash"#);
                error
            })?,
        };
        Ok(Name { text, span, quoted })
    }
}
