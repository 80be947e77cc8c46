//! Turns pest's errors into messages that a policy's author can act on.
//!
//! pest reports an offset and the grammar rules that could have matched there. The author knows
//! nothing of those rules, so each is described by what one would type, as in "expected `:` or an
//! operator, found `=`". Mistakes that come from other languages get advice as well.

use std::ops::Range;
use std::sync::Arc;

use pest::error::{ErrorVariant, InputLocation};

use super::grammar::{self, GrammarError, Rule};
use super::scan::{DECLARATION_KEYWORDS, first_token};
use crate::base::diagnostic::{Diagnostic, Source, SourceSpan};
use crate::base::limits;

const A_VALUE: &str = "a value";
const NEXT_DECLARATION: &str = "the next declaration";

/// Explains why the text in the range `declaration` of `source` does not parse.
pub(super) fn explain(
    source: &Arc<Source>,
    declaration: Range<usize>,
    error: &GrammarError,
) -> Diagnostic {
    let text = source.text.as_str();
    let Range { start, end } = declaration;

    // An unfinished declaration swallows the first words of the next one, and fails somewhere in
    // those. Parsing it alone shows what it lacks.
    let error_alone = grammar::match_declaration(&text[start..end]).err();
    let error = match &error_alone {
        Some(error_alone) if start + offset_of(error) >= end => error_alone,
        _ => error,
    };

    // The only other error that pest gives is that its recursion went too deep.
    let ErrorVariant::ParsingError { positives: expected_rules, .. } = &error.variant else {
        return too_deep(SourceSpan::new(source, start..start + 1));
    };

    let offset = start + offset_of(error);
    let is_at_start = offset == start;
    let found = first_token(&text[offset..end.max(offset)]);
    let expected =
        if is_at_start { vec!["a declaration".to_owned()] } else { describe_all(expected_rules) };

    let range = if found.is_empty() {
        let code_end = end_of_code(&text[..offset], start);
        code_end..code_end
    } else {
        offset..offset + found.len()
    };
    let message = format!("expected {}, found {}", join_with_or(&expected), describe_token(found));
    let mut diagnostic = Diagnostic::error("syntax", message, SourceSpan::new(source, range));

    if let Some(advice) = advice_for_habit(&text[offset..], expected_rules) {
        diagnostic.help(advice);
    } else if found.starts_with(char::is_alphabetic) {
        // The word may be a misspelt keyword.
        let mut keywords: Vec<&str> =
            expected.iter().filter_map(|word| word.strip_prefix('`')?.strip_suffix('`')).collect();
        if is_at_start || expected_rules.contains(&Rule::opener) {
            keywords.extend(DECLARATION_KEYWORDS);
        }
        if expected_rules.contains(&Rule::operator) {
            keywords.extend(["and", "or", "in", "under", "inside", "matches", "imatches"]);
        }
        diagnostic.suggest(found, keywords);
    }
    diagnostic
}

/// The error for an expression or a type that nests past the limit.
pub(super) fn too_deep(span: SourceSpan) -> Diagnostic {
    let message = format!("this nests more than {} levels deep", limits::MAX_NESTING);
    let mut error = Diagnostic::error("limit", message, span);
    error.help("each bracket, prefix and arithmetic operator is a level");
    error
}

/// The offset of the error from the start of its declaration.
fn offset_of(error: &GrammarError) -> usize {
    match error.location {
        InputLocation::Pos(offset) | InputLocation::Span((offset, _)) => offset,
    }
}

/// The end of `text` without its trailing space and its trailing comment lines. The line that holds
/// `start` is always kept.
fn end_of_code(text: &str, start: usize) -> usize {
    let mut code = text.trim_end();
    while let Some((earlier_lines, last_line)) = code.rsplit_once('\n')
        && earlier_lines.len() > start
        && last_line.trim_start().starts_with('#')
    {
        code = earlier_lines.trim_end();
    }
    code.len()
}

/// Describes the token that was found. It is empty at the end of the declaration.
fn describe_token(token: &str) -> String {
    match token.chars().next() {
        None => "the end of the declaration".to_owned(),
        // Rust escapes a character that cannot be printed as `\u{…}`, and a quote as just `\"`.
        Some(c) if c.is_whitespace() || c.escape_debug().len() > 2 => {
            format!("the invisible character U+{:04X}", u32::from(c))
        }
        Some(_) => format!("`{token}`"),
    }
}

/// Advice for a habit from another language. `text` starts where parsing failed.
fn advice_for_habit(text: &str, expected: &[Rule]) -> Option<&'static str> {
    let follows_operand = expected.contains(&Rule::operator);
    let follows_tool_name = expected.contains(&Rule::kw_only);

    Some(match text.chars().next()? {
        '&' => "write `and`",
        '|' => "write `or`",
        '!' => "write `not`",
        ';' => "declarations and clauses need no `;`",
        '\'' | '“' | '”' | '‘' => "text stands between plain double quotes",
        '/' if text.starts_with("//") || text.starts_with("/*") => "a comment starts with `#`",
        '/' if follows_operand => "there is no division: multiply the other side",
        '"' if !text.lines().next()?[1..].contains('"') => {
            "this text has no closing quote on its line"
        }
        '=' if follows_operand && !text.starts_with("=>") => "write `==` to compare",
        '-' if !follows_operand => {
            "only the names of ops, tools, rules, trips and requirements may hold hyphens"
        }
        '=' if expected == [Rule::colon] => "a `:` follows the name, and then a var's type",
        '.' | '/' | ':' if follows_tool_name => "a tool's name may be quoted",
        '(' if follows_operand => "there are no methods: use `matches`, `under`, `in` or `size`",
        '[' if follows_operand => "lists have no index: use `in`, `any` or `all`",
        'n' if follows_operand && first_token(text) == "not" => "write `not (x in list)`",
        'c' | 'l' if follows_operand && matches!(first_token(text), "contains" | "like") => {
            "write `x in list`, or `text matches \"*part*\"`"
        }
        c if c.is_alphabetic() && expected == [Rule::code] => "a reason is written in UPPER_CASE",
        _ => return None,
    })
}

/// Describes everything that was expected, each thing once, with the literal tokens first.
fn describe_all(rules: &[Rule]) -> Vec<String> {
    const STARTS_OF_A_VALUE: [&str; 6] =
        ["`(`", "`[`", "`{`", "`if`", "a number", "text in quotes"];

    let mut descriptions: Vec<String> = Vec::new();
    for description in rules.iter().flat_map(|rule| describe_rule(*rule)) {
        if !descriptions.contains(&description) {
            descriptions.push(description);
        }
    }

    if descriptions.iter().any(|description| description == A_VALUE) {
        descriptions.retain(|description| !STARTS_OF_A_VALUE.contains(&description.as_str()));
    }

    // `false` sorts first, and the sort is stable.
    descriptions.sort_by_key(|description| {
        (description == NEXT_DECLARATION, !description.starts_with('`'))
    });
    descriptions
}

/// Describes what an author would type to match a grammar rule.
fn describe_rule(rule: Rule) -> Vec<String> {
    let keywords = |words: &[&str]| words.iter().map(|word| format!("`{word}`")).collect();

    let description = match rule {
        Rule::open | Rule::arguments => "`(`",
        Rule::close => "`)`",
        Rule::open_list => "`[`",
        Rule::close_list => "`]`",
        Rule::open_brace => "`{`",
        Rule::close_brace => "`}`",
        Rule::comma => "`,`",
        Rule::colon => "`:`",
        Rule::equals => "`=`",
        Rule::arrow => "`=>`",
        Rule::question => "`?`",
        Rule::dots => "`..`",
        Rule::word | Rule::name | Rule::fields | Rule::setting | Rule::step | Rule::op_target => {
            "a name"
        }
        Rule::cannot_cause | Rule::can_force => "a role",
        Rule::code => "a reason",
        Rule::string => "text in quotes",
        Rule::number => "a number",
        Rule::type_name => "a type",
        Rule::operator => "an operator",
        Rule::opener | Rule::EOI => NEXT_DECLARATION,
        Rule::expr | Rule::dotted | Rule::prefix | Rule::quantity | Rule::size | Rule::calls => {
            A_VALUE
        }
        Rule::verdict => return keywords(&["pass", "review", "fail"]),
        Rule::mark => return keywords(&["waits", "drains", "aborts", "final"]),
        Rule::verb | Rule::act => {
            return keywords(&[
                "reads", "searches", "writes", "deletes", "fetches", "runs", "patches",
            ]);
        }
        Rule::preposition => return keywords(&["in", "matching"]),
        Rule::change | Rule::effect => return keywords(&["set", "add"]),
        // Every other rule is a keyword, or is named for the keyword that it starts with.
        _ => return keywords(&[format!("{rule:?}").trim_start_matches("kw_")]),
    };
    vec![description.to_owned()]
}

/// Joins alternatives as "a, b or c".
fn join_with_or(alternatives: &[String]) -> String {
    match alternatives {
        [] => "something else".to_owned(),
        [only] => only.clone(),
        [others @ .., last] => format!("{} or {last}", others.join(", ")),
    }
}
