//! A policy as its tokens, each with the part that it plays in the layout.

use std::ops::Range;

use pest::Parser;

use crate::engine::syntax::{Grammar, Pair, Rule, skip_blank};

/// One declaration.
pub(super) struct Tokens {
    pub kind: Rule,
    pub all: Vec<Token>,
}

pub(super) struct Token {
    pub range: Range<usize>,
    pub rule: Rule,
    /// The rule that it stands directly in.
    pub parent: Rule,
    /// Whether it is the first of an op's clause or a test's step.
    pub opens_clause: bool,
    /// Whether it is the first of an expression that is no part of another within its brackets.
    pub opens_expression: bool,
    /// Whether it is the last of one.
    pub closes_expression: bool,
}

impl Token {
    /// Whether it is one of the braces around an op's clauses or a test's steps.
    pub fn is_of_block(&self) -> bool {
        matches!(self.rule, Rule::open_brace | Rule::close_brace)
            && matches!(self.parent, Rule::op | Rule::test)
    }
}

/// The declarations of `text`, which has no syntax error.
pub(super) fn read(text: &str) -> Vec<Tokens> {
    let (mut declarations, mut offset) = (Vec::new(), skip_blank(text, 0));
    while let Some(pair) =
        Grammar::parse(Rule::declaration, &text[offset..]).ok().and_then(|mut pairs| pairs.next())
    {
        let (kind, end, mut all) = (pair.as_rule(), offset + pair.as_span().end(), Vec::new());
        collect(pair, kind, offset, &mut all);
        declarations.push(Tokens { kind, all });
        offset = skip_blank(text, end);
    }
    declarations
}

fn collect(pair: Pair<'_>, parent: Rule, offset: usize, tokens: &mut Vec<Token>) {
    let (rule, first) = (pair.as_rule(), tokens.len());
    let range = offset + pair.as_span().start()..offset + pair.as_span().end();
    let token = |range| Token {
        range,
        rule,
        parent,
        opens_clause: false,
        opens_expression: false,
        closes_expression: false,
    };
    let (text, children) = (pair.as_str(), pair.into_inner());
    match rule {
        // These open with a word that is no rule of its own.
        Rule::size | Rule::calls => {
            let word = text.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(0);
            tokens.push(token(range.start..range.start + word));
        }
        _ if children.is_empty() && !range.is_empty() && rule != Rule::fields => {
            tokens.push(token(range))
        }
        _ => {}
    }
    let mut in_block = false;
    for child in children {
        let (place, inner) = (tokens.len(), child.as_rule());
        collect(child, rule, offset, tokens);
        if let Some(token) = tokens.get_mut(place) {
            token.opens_clause |= in_block && inner != Rule::close_brace;
            in_block |= inner == Rule::open_brace && token.is_of_block();
        }
    }
    if rule == Rule::expr
        && !matches!(parent, Rule::conditional | Rule::quantifier)
        && let [opening, .., closing] = &mut tokens[first..]
    {
        (opening.opens_expression, closing.closes_expression) = (true, true);
    }
}
