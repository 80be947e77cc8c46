//! The parser that pest generates from `grammar/opgate.pest`.
//!
//! pest also generates the enum [`Rule`], with one variant for each rule of the grammar. It has
//! nothing to do with a policy's rules.

use pest::Parser;

#[derive(pest_derive::Parser)]
#[grammar = "grammar/opgate.pest"]
struct Grammar;

/// A grammar rule, the text that it matched, and the pairs inside it.
pub(super) type Pair<'a> = pest::iterators::Pair<'a, Rule>;

/// Where the text stopped matching, and the grammar rules that could have gone on there.
pub(super) type GrammarError = pest::error::Error<Rule>;

/// Matches the one declaration at the start of `text`.
pub(super) fn match_declaration(text: &str) -> Result<Option<Pair<'_>>, GrammarError> {
    Grammar::parse(Rule::declaration, text).map(|mut pairs| pairs.next())
}
