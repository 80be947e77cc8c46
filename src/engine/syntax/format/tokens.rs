//! Flattens each declaration into tokens, and notes on each token what the layout needs to know.
//!
//! A *block* is the braces around an op's clauses or a test's steps, and *clause* here means either
//! of those. A *bracket* is any other `(…)`, `[…]` or `{…}`.

use std::ops::Range;

use crate::engine::syntax::grammar::{self, Pair, Rule};
use crate::engine::syntax::scan::skip_blank;

/// The tokens of one declaration.
pub(super) struct DeclarationTokens {
    /// The grammar rule of the whole declaration.
    pub kind: Rule,
    pub tokens: Vec<LayoutToken>,
}

/// A word, a literal or a piece of punctuation. Comments are not tokens.
pub(super) struct LayoutToken {
    /// The token's bytes in the file.
    pub range: Range<usize>,
    pub rule: Rule,
    /// The grammar rule that directly contains the token.
    pub parent: Rule,
    /// Whether this is the first token of a clause.
    pub opens_clause: bool,
    /// Whether this is the first of an expression's several tokens. The operands of an `if`, an
    /// `any` or an `all` do not count as expressions of their own.
    pub opens_expression: bool,
    /// Whether this is the last token of such an expression.
    pub closes_expression: bool,
}

impl LayoutToken {
    fn new(range: Range<usize>, rule: Rule, parent: Rule) -> Self {
        Self {
            range,
            rule,
            parent,
            opens_clause: false,
            opens_expression: false,
            closes_expression: false,
        }
    }

    pub fn is_block_brace(&self) -> bool {
        matches!(self.rule, Rule::open_brace | Rule::close_brace)
            && matches!(self.parent, Rule::op | Rule::test)
    }

    pub fn opens_bracket(&self) -> bool {
        matches!(self.rule, Rule::open | Rule::open_list | Rule::open_brace)
            && !self.is_block_brace()
    }

    pub fn closes_bracket(&self) -> bool {
        matches!(self.rule, Rule::close | Rule::close_list | Rule::close_brace)
            && !self.is_block_brace()
    }
}

/// Splits `text`, which must have no syntax error, into declarations and their tokens.
pub(super) fn tokenize(text: &str) -> Vec<DeclarationTokens> {
    let mut declarations = Vec::new();
    let mut offset = skip_blank(text, 0);

    while let Ok(Some(pair)) = grammar::match_declaration(&text[offset..]) {
        let kind = pair.as_rule();
        let end = offset + pair.as_span().end();

        let mut tokens = Vec::new();
        collect_tokens(pair, kind, offset, &mut tokens);
        declarations.push(DeclarationTokens { kind, tokens });
        offset = skip_blank(text, end);
    }
    declarations
}

/// Appends the tokens in `pair` to `tokens`. The pair's offsets count from `offset` in the file.
fn collect_tokens(pair: Pair<'_>, parent: Rule, offset: usize, tokens: &mut Vec<LayoutToken>) {
    let rule = pair.as_rule();
    let text = pair.as_str();
    let start = offset + pair.as_span().start();
    let children = pair.into_inner();
    let first_index = tokens.len();

    if matches!(rule, Rule::size | Rule::calls) {
        // The words `size` and `calls` have no pair of their own.
        let word_length = text.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(0);
        tokens.push(LayoutToken::new(start..start + word_length, rule, parent));
    } else if children.is_empty() && !text.is_empty() && rule != Rule::fields {
        // A pair without children is a token, unless it is an empty list of fields.
        tokens.push(LayoutToken::new(start..start + text.len(), rule, parent));
    }

    let mut is_in_block = false;
    for child in children {
        let child_rule = child.as_rule();
        let child_index = tokens.len();
        collect_tokens(child, rule, offset, tokens);

        // Every child between a block's braces is a clause.
        if let Some(first_token) = tokens.get_mut(child_index) {
            first_token.opens_clause |= is_in_block && child_rule != Rule::close_brace;
            is_in_block |= child_rule == Rule::open_brace && first_token.is_block_brace();
        }
    }

    if rule == Rule::expr
        && !matches!(parent, Rule::conditional | Rule::quantifier)
        && let [first_token, .., last_token] = &mut tokens[first_index..]
    {
        first_token.opens_expression = true;
        last_token.closes_expression = true;
    }
}
