//! Expands variables, which Compose calls interpolation, in YAML values and in env files.
//!
//! | Form | Value |
//! |---|---|
//! | `$NAME`, `${NAME}` | the variable's value, or nothing if it is not set |
//! | `${NAME-default}` | the variable's value, or `default` if it is not set |
//! | `${NAME+other}` | `other` if the variable is set, and otherwise nothing |
//! | `${NAME?message}` | the variable's value, or an error if it is not set |
//! | `$$` | `$` |
//!
//! With a colon before the operator, as in `${NAME:-default}`, an empty value counts as not set.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::env_file::{EnvStatement, EnvValue, take_statement};
use super::error::bad_value;
use super::input::ProjectFiles;
use super::masking::mask;
use super::yaml::{Yaml, YamlValue, file_and_line};
use crate::base::diagnostic::{Diagnostics, Source, SourceSpan};

/// How deep defaults may nest, as in `${A:-${B:-…}}`.
const MAX_DEPTH: usize = 32;
/// How much text all variables of one project may expand to.
const MAX_EXPANDED_BYTES: usize = 64 << 20;

/// The variables that env files have set, by name.
pub(super) type Variables = FxHashMap<String, String>;

/// Expands the variables of one project, and remembers those that had no value.
pub(super) struct VariableExpander<'a> {
    project_files: &'a dyn ProjectFiles,
    /// The variables that were used but not set, in the words that the assumptions list them by.
    unset: RefCell<BTreeSet<String>>,
    expanded_bytes: Cell<usize>,
}

/// A variable that an env file sets.
pub(super) struct EnvAssignment {
    pub name: String,
    pub value: String,
    pub span: SourceSpan,
}

impl<'a> VariableExpander<'a> {
    pub fn new(project_files: &'a dyn ProjectFiles) -> Self {
        Self { project_files, unset: RefCell::default(), expanded_bytes: Cell::new(0) }
    }

    /// The variable's value in the environment, or else in the first of `scopes` that has it.
    pub fn look_up(&self, name: &str, scopes: &[&Variables]) -> Option<String> {
        let from_scopes = || scopes.iter().find_map(|scope| scope.get(name).cloned());
        self.project_files.variable(name).or_else(from_scopes)
    }

    /// Records that a variable was used but not set.
    pub fn note_unset(&self, description: String) {
        self.unset.borrow_mut().insert(description);
    }

    /// The variables that were used but not set.
    pub fn into_unset(self) -> BTreeSet<String> {
        self.unset.into_inner()
    }

    /// Expands every value in a tree. Keys stay as they are.
    pub fn expand_tree(&self, node: &mut Yaml, variables: &Variables) -> Result<(), Diagnostics> {
        match &mut node.value {
            YamlValue::Text(text) if text.contains('$') => {
                *text = self.expand(text, &[variables], &node.span, 0)?;
            }
            YamlValue::Null | YamlValue::Text(_) => {}
            YamlValue::List(items) => {
                for item in items {
                    self.expand_tree(item, variables)?;
                }
            }
            YamlValue::Map(entries) => {
                for entry in entries {
                    self.expand_tree(&mut entry.value, variables)?;
                }
            }
        }
        Ok(())
    }

    /// Reads the assignments of an env file. A value may use the variables of `outer_scopes`, and
    /// those that the lines above it set.
    pub fn read_env_file(
        &self,
        file_name: &str,
        text: &str,
        outer_scopes: &[&Variables],
    ) -> Result<Vec<EnvAssignment>, Diagnostics> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        // Any line of an env file may be a secret, so errors quote a wholly masked copy.
        let masked_source = Source::new(file_name, &mask(&text));

        let mut file_scope = Variables::default();
        let mut assignments = Vec::new();
        let mut unread = text.trim_start();
        while !unread.is_empty() {
            let start = text.len() - unread.len();
            let span = SourceSpan::new(&masked_source, start..start + 1);
            let statement =
                take_statement(&mut unread).map_err(|error| bad_value(error.to_string(), &span))?;
            unread = unread.trim_start();
            let Some(EnvStatement { name, value }) = statement else { continue };

            let value = match value {
                EnvValue::Inherited => self.look_up(name, outer_scopes),
                EnvValue::Literal(value) => Some(value),
                EnvValue::Template(template) => {
                    let scopes = [outer_scopes, &[&file_scope]].concat();
                    Some(self.expand(&template, &scopes, &span, 0)?)
                }
            };
            if let Some(value) = value {
                file_scope.insert(name.to_owned(), value.clone());
                assignments.push(EnvAssignment { name: name.to_owned(), value, span });
            }
        }
        Ok(assignments)
    }

    /// Replaces each reference to a variable in `text`. `depth` counts the references around it.
    fn expand(
        &self,
        text: &str,
        scopes: &[&Variables],
        span: &SourceSpan,
        depth: usize,
    ) -> Result<String, Diagnostics> {
        if depth > MAX_DEPTH {
            return Err(bad_value(format!("variables nest over {MAX_DEPTH} deep"), span));
        }

        let mut expanded = String::new();
        let mut unread = text;
        while let Some((before_dollar, after_dollar)) = unread.split_once('$') {
            expanded.push_str(before_dollar);
            let after_brace = after_dollar.strip_prefix('{');
            let (reference, after_reference) = match after_brace {
                Some(inside) => split_at_closing_brace(inside)
                    .ok_or_else(|| bad_value("a `${` is never closed", span))?,
                None => after_dollar.split_at(name_length(after_dollar)),
            };

            // A `$` that starts no name stands for itself, and so does `$$`.
            if reference.is_empty() {
                expanded.push('$');
                unread = after_reference.strip_prefix('$').unwrap_or(after_reference);
                continue;
            }
            unread = after_reference;

            match self.evaluate_reference(reference, scopes, span, depth)? {
                Some(value) => {
                    self.count_expansion(value.len(), span)?;
                    expanded.push_str(&value);
                }
                None if after_brace.is_some() => self.note_unset(reference.to_owned()),
                // With no braces, the "name" may be the end of a password that holds a `$`.
                None => self.note_unset(format!("one at {}", file_and_line(span))),
            }
        }

        expanded.push_str(unread);
        Ok(expanded)
    }

    /// Evaluates `NAME`, `NAME:-default` and so on. Only a plain name that is not set gives `None`.
    fn evaluate_reference(
        &self,
        reference: &str,
        scopes: &[&Variables],
        span: &SourceSpan,
        depth: usize,
    ) -> Result<Option<String>, Diagnostics> {
        let (name, mut modifier) = reference.split_at(name_length(reference));
        let mut value = self.look_up(name, scopes);
        if modifier.is_empty() {
            return Ok(value);
        }
        if let Some(after_colon) = modifier.strip_prefix(':') {
            modifier = after_colon;
            value = value.filter(|value| !value.is_empty());
        }

        let (operator, operand) = modifier.split_at_checked(1).unwrap_or_default();
        match (operator, value) {
            ("-" | "?", Some(value)) => Ok(Some(value)),
            ("-", None) | ("+", Some(_)) => self.expand(operand, scopes, span, depth + 1).map(Some),
            ("+", None) => Ok(Some(String::new())),
            ("?", None) => Err(bad_value(format!("the variable `{name}` must be set"), span)),
            _ => Err(bad_value("expected `${NAME}`, or `-`, `+` or `?` after the name", span)),
        }
    }

    fn count_expansion(&self, bytes: usize, span: &SourceSpan) -> Result<(), Diagnostics> {
        self.expanded_bytes.set(self.expanded_bytes.get() + bytes);
        if self.expanded_bytes.get() > MAX_EXPANDED_BYTES {
            let message = format!("variables expand to over {} MiB", MAX_EXPANDED_BYTES >> 20);
            return Err(bad_value(message, span));
        }
        Ok(())
    }
}

/// The length of the variable name that `text` starts with, which is 0 if there is none.
fn name_length(text: &str) -> usize {
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        return 0;
    }
    text.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_').count()
}

/// Splits the text after a `${` into what comes before and after the matching `}`.
fn split_at_closing_brace(text: &str) -> Option<(&str, &str)> {
    let mut open_braces = 1;
    for (offset, brace) in text.match_indices(['{', '}']) {
        open_braces += if brace == "{" { 1 } else { -1 };
        if open_braces == 0 {
            return Some((&text[..offset], &text[offset + 1..]));
        }
    }
    None
}
