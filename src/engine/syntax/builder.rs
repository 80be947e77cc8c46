//! The tools for turning pest's pairs into tree nodes.
//!
//! [`TreeBuilder`] knows where the pairs lie in the file, and [`Children`] steps through the pairs
//! inside one pair. `declarations.rs` and `expressions.rs` add a method for each kind of node.

use std::sync::Arc;

use pest::iterators::Pairs;

use super::errors;
use super::grammar::{Pair, Rule};
use super::tree::NameNode;
use crate::base::diagnostic::{Diagnostic, Source, SourceSpan, Span};
use crate::base::value::Text;

/// Builds the tree of one declaration.
pub(super) struct TreeBuilder<'a> {
    pub source: &'a Arc<Source>,
    /// The index of the source among the policy's sources.
    pub file: u32,
    /// Where the declaration starts in the source. pest's offsets count from here.
    pub offset: usize,
}

/// Building a declaration stops at its first error. The box keeps the result small.
pub(super) type BuildResult<T> = Result<T, Box<Diagnostic>>;

/// The grammar rules that can become a [`NameNode`].
pub(super) const NAME_RULES: &[Rule] =
    &[Rule::name, Rule::word, Rule::string, Rule::code, Rule::dotted];

impl TreeBuilder<'_> {
    /// Where the pair stands in the policy.
    pub fn span(&self, pair: &Pair<'_>) -> Span {
        let start = self.offset + pair.as_span().start();
        let end = self.offset + pair.as_span().end();
        Span { file: self.file, start: start as u32, end: end as u32 }
    }

    /// Where the pair stands, up to the end of its last token.
    ///
    /// When a grammar rule ends in an optional part, pest includes the space and the comments that
    /// it skipped while looking for that part.
    pub fn trimmed_span(&self, pair: &Pair<'_>) -> Span {
        let mut last_token = pair.clone();
        while let Some(last_child) = last_token.clone().into_inner().next_back() {
            last_token = last_child;
        }
        self.span(pair).to(self.span(&last_token))
    }

    /// Builds a name from a word, or from a quoted text.
    pub fn name(&self, pair: &Pair<'_>) -> BuildResult<NameNode> {
        let span = self.span(pair);
        let is_quoted = pair.as_rule() == Rule::string;
        let text =
            if is_quoted { self.unquote(pair.as_str(), span)? } else { Text::from(pair.as_str()) };

        Ok(NameNode { text, span, is_quoted })
    }

    /// Removes a text's quotes and undoes its escapes, which are those of JSON.
    fn unquote(&self, quoted: &str, span: Span) -> BuildResult<Text> {
        if !quoted.contains('\\') {
            return Ok(Text::from(&quoted[1..quoted.len() - 1]));
        }

        serde_json::from_str(quoted).map_err(|_| {
            let mut error = self.error("bad-literal", "this text holds an unknown escape", span);
            error.help(r#"the escapes are JSON's, such as `\"`, `\n` and `\u00e9`; write `\\` for a backslash"#);
            error
        })
    }

    /// Starts stepping through the pairs inside `pair`.
    pub fn children<'p>(&self, pair: Pair<'p>) -> Children<'p, '_> {
        let span = self.span(&pair);
        let mut following = pair.into_inner();
        Children { builder: self, next: following.next(), following, span }
    }

    pub fn error(
        &self,
        code: &'static str,
        message: impl Into<String>,
        span: Span,
    ) -> Box<Diagnostic> {
        Box::new(Diagnostic::error(code, message, SourceSpan::new(self.source, span.range())))
    }

    /// The error for an expression or a type that nests past the limit.
    pub fn too_deep(&self, span: Span) -> Box<Diagnostic> {
        Box::new(errors::too_deep(SourceSpan::new(self.source, span.range())))
    }

    /// The error for a pair that lacks a child which the grammar promises.
    pub fn incomplete(&self, span: Span) -> Box<Diagnostic> {
        self.error("syntax", "this is incomplete", span)
    }
}

/// A cursor over the pairs inside one pair.
///
/// Keywords and punctuation are pairs too. [`Children::take`] is for optional parts and
/// [`Children::skip_to`] for required ones, and both pass over the punctuation.
pub(super) struct Children<'p, 'b> {
    pub builder: &'b TreeBuilder<'b>,
    next: Option<Pair<'p>>,
    following: Pairs<'p, Rule>,
    /// The span of the parent pair.
    pub span: Span,
}

impl<'p> Children<'p, '_> {
    fn advance(&mut self) -> Option<Pair<'p>> {
        std::mem::replace(&mut self.next, self.following.next())
    }

    /// Takes the next child if it is one of `wanted`. Only punctuation may stand before it.
    pub fn take(&mut self, wanted: &[Rule]) -> Option<Pair<'p>> {
        loop {
            let rule = self.next.as_ref()?.as_rule();
            if wanted.contains(&rule) {
                return self.advance();
            }
            if !is_punctuation(rule) {
                return None;
            }
            self.advance();
        }
    }

    /// Takes the next child that is not punctuation, whatever it is.
    pub fn take_any(&mut self) -> Option<Pair<'p>> {
        loop {
            let pair = self.advance()?;
            if !is_punctuation(pair.as_rule()) {
                return Some(pair);
            }
        }
    }

    /// Takes `token` if it comes next, and returns whether it did.
    pub fn accept(&mut self, token: Rule) -> bool {
        self.take(&[token]).is_some()
    }

    /// Takes the first child that is one of `wanted`, and drops every child before it.
    pub fn skip_to(&mut self, wanted: &[Rule]) -> BuildResult<Pair<'p>> {
        while let Some(pair) = self.advance() {
            if wanted.contains(&pair.as_rule()) {
                return Ok(pair);
            }
        }
        Err(self.builder.incomplete(self.span))
    }

    /// Skips to the next name.
    pub fn name(&mut self) -> BuildResult<NameNode> {
        self.builder.name(&self.skip_to(NAME_RULES)?)
    }

    /// Skips to the next child that is a `token`, and makes a name of its text.
    pub fn name_of(&mut self, token: Rule) -> BuildResult<NameNode> {
        self.builder.name(&self.skip_to(&[token])?)
    }

    /// Makes a name of the next child, if that is a `token`.
    pub fn optional_name_of(&mut self, token: Rule) -> BuildResult<Option<NameNode>> {
        self.take(&[token]).map(|pair| self.builder.name(&pair)).transpose()
    }

    /// Takes all the names that come next.
    pub fn names(&mut self) -> BuildResult<Vec<NameNode>> {
        let mut names = Vec::new();
        while let Some(pair) = self.take(NAME_RULES) {
            names.push(self.builder.name(&pair)?);
        }
        Ok(names)
    }

    /// Takes `keyword` and the names after it. The list is empty if the keyword is not next.
    pub fn names_after(&mut self, keyword: Rule) -> BuildResult<Vec<NameNode>> {
        if self.accept(keyword) { self.names() } else { Ok(Vec::new()) }
    }
}

fn is_punctuation(rule: Rule) -> bool {
    matches!(
        rule,
        Rule::comma
            | Rule::colon
            | Rule::equals
            | Rule::arrow
            | Rule::open
            | Rule::close
            | Rule::open_list
            | Rule::close_list
            | Rule::open_brace
            | Rule::close_brace
    )
}
