//! Syntax errors in the author's words, and where to go on after one.

use std::sync::Arc;

use pest::Parser;
use pest::error::{Error, ErrorVariant, InputLocation};

use super::{Grammar, Rule};
use crate::base::diagnostic::{Diagnostic, Source, SourceSpan};
use crate::base::limits;

const OPENERS: [&str; 15] = [
    "use", "reason", "role", "state", "group", "enum", "var", "const", "op", "trip", "tool",
    "rule", "default", "require", "test",
];

/// The longest opener, and a character after it.
pub(super) const OPENER_BYTES: usize = "require".len() + 4;

/// Explains the `error` in the declaration at `start`, and gives the offset of the next one.
pub(super) fn explain(
    source: &Arc<Source>,
    start: usize,
    error: &Error<Rule>,
) -> (Diagnostic, usize) {
    let text = source.text.as_str();
    let resume = next_declaration(source, start);
    // An unfinished declaration runs on into the next. Parsed alone, it shows what it lacks.
    let alone = Grammar::parse(Rule::declaration, &text[start..resume]).err();
    let error = alone.as_ref().filter(|_| start + offset(error) >= resume).unwrap_or(error);
    let at = start + offset(error);
    let ErrorVariant::ParsingError { positives, .. } = &error.variant else {
        return (too_deep(SourceSpan::new(source, start..start + 1)), resume);
    };
    let found = token(&text[at..resume.max(at)]);
    let expected =
        if at == start { vec!["a declaration".to_owned()] } else { expectations(positives) };
    let (place, described) = if found.is_empty() {
        let end = end_of_code(&text[..at], start);
        (end..end, "the end of the declaration".to_owned())
    } else {
        let shown = match found.chars().next() {
            Some(c) if c.is_whitespace() || c.escape_debug().len() > 2 => {
                format!("the invisible character U+{:04X}", u32::from(c))
            }
            _ => format!("`{found}`"),
        };
        (at..at + found.len(), shown)
    };
    let message = format!("expected {}, found {described}", either(&expected));
    let mut diagnostic = Diagnostic::error("syntax", message, SourceSpan::new(source, place));

    let mut keywords: Vec<&str> =
        expected.iter().filter_map(|word| word.strip_prefix('`')?.strip_suffix('`')).collect();
    if at == start || positives.contains(&Rule::opener) {
        keywords.extend(OPENERS);
    }
    if positives.contains(&Rule::operator) {
        keywords.extend(["and", "or", "in", "under", "inside", "matches", "imatches"]);
    }
    if let Some(advice) = advice(&text[at..], positives) {
        diagnostic.help(advice);
    } else if found.starts_with(char::is_alphabetic) {
        diagnostic.suggest(found, keywords);
    }
    (diagnostic, resume)
}

pub(super) fn too_deep(place: SourceSpan) -> Diagnostic {
    let mut error = Diagnostic::error(
        "limit",
        format!("this nests more than {} levels deep", limits::MAX_NESTING),
        place,
    );
    error.help("each bracket, prefix and arithmetic operator is a level");
    error
}

fn offset(error: &Error<Rule>) -> usize {
    match error.location {
        InputLocation::Pos(at) | InputLocation::Span((at, _)) => at,
    }
}

/// The next line that opens a declaration and is indented no further than the one at `start`.
pub(super) fn next_declaration(source: &Source, start: usize) -> usize {
    let indent = start - source.line_of(start).1;
    let mut offset = start;
    for line in source.text[start..].split_inclusive('\n') {
        let code = line.trim_start();
        let margin = line.len() - code.len();
        if offset > start && margin <= indent && OPENERS.contains(&token(code)) {
            return offset + margin;
        }
        offset += line.len();
    }
    offset
}

/// The end of the last line in `text`, from `start` on, that holds more than a comment.
fn end_of_code(text: &str, start: usize) -> usize {
    let mut code = text.trim_end();
    while let Some((before, last)) = code.rsplit_once('\n')
        && before.len() > start
        && last.trim_start().starts_with('#')
    {
        code = before.trim_end();
    }
    code.len()
}

/// The word, or else the one character, that `text` starts with.
fn token(text: &str) -> &str {
    const LONGEST: usize = 60;
    let word = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
    &text[..text.ceil_char_boundary(word.clamp(1, LONGEST))]
}

/// Help for the habits that authors bring from other languages.
fn advice(rest: &str, expected: &[Rule]) -> Option<&'static str> {
    let wants = |rule| expected.contains(&rule);
    let starts = |prefix| rest.starts_with(prefix);
    Some(match rest.chars().next()? {
        '&' => "write `and`",
        '|' => "write `or`",
        '!' => "write `not`",
        ';' => "declarations and clauses need no `;`",
        '\'' | '“' | '”' | '‘' => "text stands between plain double quotes",
        '/' if starts("//") || starts("/*") => "a comment starts with `#`",
        '/' if wants(Rule::operator) => "there is no division: multiply the other side",
        '"' if !rest.lines().next()?[1..].contains('"') => {
            "this text has no closing quote on its line"
        }
        '=' if wants(Rule::operator) && !starts("=>") => "write `==` to compare",
        '-' if !wants(Rule::operator) => {
            "only the names of ops, tools, rules, trips and requirements may hold hyphens"
        }
        '=' if expected == [Rule::colon] => "a `:` follows the name, and then a var's type",
        '.' | '/' | ':' if wants(Rule::kw_only) => "a tool's name may be quoted",
        '(' if wants(Rule::operator) => {
            "there are no methods: use `matches`, `under`, `in` or `size`"
        }
        '[' if wants(Rule::operator) => "lists have no index: use `in`, `any` or `all`",
        'n' if wants(Rule::operator) && token(rest) == "not" => "write `not (x in list)`",
        'c' | 'l' if wants(Rule::operator) && ["contains", "like"].contains(&token(rest)) => {
            "write `x in list`, or `text matches \"*part*\"`"
        }
        c if c.is_alphabetic() && expected == [Rule::code] => "a reason is written in UPPER_CASE",
        _ => return None,
    })
}

fn expectations(rules: &[Rule]) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    for word in rules.iter().flat_map(|rule| describe(*rule)) {
        if !words.contains(&word) {
            words.push(word);
        }
    }
    // Where a value may start, so may all of these.
    if words.iter().any(|word| word == "a value") {
        words.retain(|word| {
            !["`(`", "`[`", "`{`", "`if`", "a number", "text in quotes"].contains(&word.as_str())
        });
    }
    words.sort_by_key(|word| (word == "the next declaration", !word.starts_with('`')));
    words
}

fn describe(rule: Rule) -> Vec<String> {
    let quoted = |words: &[&str]| words.iter().map(|word| format!("`{word}`")).collect();
    let words = match rule {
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
        Rule::opener | Rule::EOI => "the next declaration",
        Rule::verdict => return quoted(&["pass", "review", "fail"]),
        Rule::mark => return quoted(&["waits", "drains", "aborts", "final"]),
        Rule::verb | Rule::act => {
            return quoted(&[
                "reads", "searches", "writes", "deletes", "fetches", "runs", "patches",
            ]);
        }
        Rule::preposition => return quoted(&["in", "matching"]),
        Rule::change | Rule::effect => return quoted(&["set", "add"]),
        Rule::expr | Rule::dotted | Rule::prefix | Rule::quantity | Rule::size | Rule::calls => {
            "a value"
        }
        // The rest are keywords, or open with the keyword that they are named for.
        _ => return quoted(&[format!("{rule:?}").trim_start_matches("kw_")]),
    };
    vec![words.to_owned()]
}

fn either(words: &[String]) -> String {
    match words {
        [] => "something else".to_owned(),
        [only] => only.clone(),
        [rest @ .., last] => format!("{} or {last}", rest.join(", ")),
    }
}
