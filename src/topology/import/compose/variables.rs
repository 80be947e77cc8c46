//! Variables: `${NAME:-default}` and its kin, and the env files that set them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::ProjectFiles;
use super::excerpt::masked;
use super::yaml::{Value, Yaml, cited, invalid};
use crate::base::diagnostic::{Diagnostics, Source, SourceSpan};

const DEEPEST: usize = 32;
/// All that variables may expand to in one project, in bytes.
const MOST_EXPANDED: usize = 64 << 20;

/// The variables that env files have set.
pub(super) type Variables = FxHashMap<String, String>;

/// Expands variables, and remembers those that had no value.
pub(super) struct Expander<'a> {
    loader: &'a dyn ProjectFiles,
    pub unset: RefCell<BTreeSet<String>>,
    expanded: Cell<usize>,
}

/// One line of an env file.
pub(super) struct Assignment {
    pub name: String,
    pub value: String,
    pub place: SourceSpan,
}

impl<'a> Expander<'a> {
    pub fn new(loader: &'a dyn ProjectFiles) -> Self {
        Self { loader, unset: RefCell::default(), expanded: Cell::new(0) }
    }

    /// The environment's value, or else that of the first of `scopes` to have one.
    pub fn value(&self, name: &str, scopes: &[&Variables]) -> Option<String> {
        self.loader.variable(name).or_else(|| scopes.iter().find_map(|it| it.get(name).cloned()))
    }

    /// Expands every value in a tree. Keys stay as they are.
    pub fn expand_all(&self, node: &mut Yaml, variables: &Variables) -> Result<(), Diagnostics> {
        match &mut node.value {
            Value::Text(text) if text.contains('$') => {
                *text = self.expand(text, &[variables], &node.place, 0)?;
                Ok(())
            }
            Value::Null | Value::Text(_) => Ok(()),
            Value::List(items) => {
                items.iter_mut().try_for_each(|it| self.expand_all(it, variables))
            }
            Value::Map(entries) => {
                entries.iter_mut().try_for_each(|it| self.expand_all(&mut it.value, variables))
            }
        }
    }

    /// The assignments of an env file. A value may use `outer`, and the lines above it.
    pub fn env_file(
        &self,
        file: &str,
        text: &str,
        outer: &[&Variables],
    ) -> Result<Vec<Assignment>, Diagnostics> {
        let text = &text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let shown = Source::new(file, &masked(text));
        let (mut own, mut assignments) = (Variables::default(), Vec::new());
        let mut rest = text.trim_start();
        while !rest.is_empty() {
            let start = text.len() - rest.len();
            let place = SourceSpan::new(&shown, start..start + 1);
            let line = take_line(&mut rest).map_err(|why| invalid(why, &place))?;
            rest = rest.trim_start();
            let Some((name, value)) = line else { continue };
            let value = match value {
                Written::Inherited => self.value(name, outer),
                Written::Literal(value) => Some(value),
                Written::Expanded(value) => {
                    Some(self.expand(&value, &[outer, &[&own]].concat(), &place, 0)?)
                }
            };
            if let Some(value) = value {
                own.insert(name.to_owned(), value.clone());
                assignments.push(Assignment { name: name.to_owned(), value, place });
            }
        }
        Ok(assignments)
    }

    fn expand(
        &self,
        text: &str,
        scopes: &[&Variables],
        place: &SourceSpan,
        depth: usize,
    ) -> Result<String, Diagnostics> {
        if depth > DEEPEST {
            return Err(invalid(format!("variables nest over {DEEPEST} deep"), place));
        }
        let (mut result, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('$') {
            result.push_str(before);
            let in_braces = after.strip_prefix('{');
            let (reference, after) = match in_braces {
                Some(inner) => {
                    braced(inner).ok_or_else(|| invalid("a `${` is never closed", place))?
                }
                None => after.split_at(name_length(after)),
            };
            if reference.is_empty() {
                result.push('$');
                rest = after.strip_prefix('$').unwrap_or(after);
                continue;
            }
            let value = self.substitute(reference, scopes, place, depth)?.unwrap_or_else(|| {
                // With no braces, the "name" may be the end of a password that holds a `$`.
                let unnamed = || format!("one at {}", cited(place));
                self.unset
                    .borrow_mut()
                    .insert(in_braces.map_or_else(unnamed, |_| reference.into()));
                String::new()
            });
            self.expanded.set(self.expanded.get() + value.len());
            if self.expanded.get() > MOST_EXPANDED {
                let message = format!("variables expand to over {} MiB", MOST_EXPANDED >> 20);
                return Err(invalid(message, place));
            }
            result.push_str(&value);
            rest = after;
        }
        Ok(result + rest)
    }

    /// The value of `NAME`, `NAME:-default`, `NAME?error` and so on. Only the first may have none.
    fn substitute(
        &self,
        of: &str,
        scopes: &[&Variables],
        place: &SourceSpan,
        depth: usize,
    ) -> Result<Option<String>, Diagnostics> {
        let (name, modifier) = of.split_at(name_length(of));
        let mut value = self.value(name, scopes);
        if modifier.starts_with(':') {
            value = value.filter(|value| !value.is_empty());
        }
        match (modifier.strip_prefix(':').unwrap_or(modifier).split_at_checked(1), value) {
            (None, value) if modifier.is_empty() => Ok(value),
            (Some(("-" | "?", _)), Some(value)) => Ok(Some(value)),
            (Some(("-", other)), None) | (Some(("+", other)), Some(_)) => {
                self.expand(other, scopes, place, depth + 1).map(Some)
            }
            (Some(("+", _)), None) => Ok(Some(String::new())),
            (Some(("?", _)), None) => {
                Err(invalid(format!("the variable `{name}` must be set"), place))
            }
            _ => Err(invalid("expected `${NAME}`, or `-`, `+` or `?` after the name", place)),
        }
    }
}

fn name_length(text: &str) -> usize {
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        return 0;
    }
    text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count()
}

/// What comes before and after the `}` that closes a `${`.
fn braced(text: &str) -> Option<(&str, &str)> {
    let mut open = 1;
    let (end, _) = text.match_indices(['{', '}']).find(|(_, brace)| {
        open += if *brace == "{" { 1 } else { -1 };
        open == 0
    })?;
    Some((&text[..end], &text[end + 1..]))
}

enum Written {
    Inherited,
    Literal(String),
    Expanded(String),
}

/// Takes a comment, or an assignment, which in quotes may go on for several lines.
fn take_line<'a>(rest: &mut &'a str) -> Result<Option<(&'a str, Written)>, &'static str> {
    let text = rest.strip_prefix("export ").unwrap_or(rest);
    let (line, after_line) = text.split_once('\n').unwrap_or((text, ""));
    *rest = after_line;
    if line.starts_with('#') {
        return Ok(None);
    }
    let (name, value) = line.split_once(['=', ':']).map_or((line, None), |(a, b)| (a, Some(b)));
    let name = name.trim();
    if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_.-[]".contains(c)) {
        return Err("expected `NAME=value` on this line");
    }
    let Some(value) = value else { return Ok(Some((name, Written::Inherited))) };
    let mut chars = text[line.len() - value.trim_start().len()..].chars();
    let Some(quote) = chars.next().filter(|c| matches!(c, '"' | '\'')) else {
        let value = value.split_once(" #").map_or(value, |(value, _)| value);
        return Ok(Some((name, Written::Expanded(value.trim().to_owned()))));
    };
    let mut value = String::new();
    loop {
        match chars.next().ok_or("a quote on this line is never closed")? {
            c if c == quote => break,
            '\\' => match (chars.next(), quote) {
                (Some('n' | 'r' | 't'), '"') => value.push(' '),
                (Some('$'), '"') => value.push_str("$$"),
                (escaped, _) => value.extend(escaped),
            },
            c => value.push(c),
        }
    }
    *rest = chars.as_str();
    Ok(Some((name, if quote == '"' { Written::Expanded(value) } else { Written::Literal(value) })))
}
