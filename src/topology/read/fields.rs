//! Takes typed values out of a TOML tree, and collects an error for each value that doesn't fit.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use jiff::civil::Date;
use serde_json::Value as Json;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::base::diagnostic::{Diagnostic, Diagnostics, Source, SourceSpan};

/// The most errors that are reported for one file. Each "did you mean" looks at every name, so
/// errors without a limit could take quadratic time.
const MAX_ERRORS: usize = 50;

/// A TOML value, with the range of the file's bytes that it was parsed from.
pub(super) type TomlItem<'i> = Spanned<DeValue<'i>>;

/// Reads the values of one file. When a value doesn't fit, a method records the error and returns
/// `None` or an empty value, so that reading can go on.
pub(super) struct FieldReader<'t> {
    file_name: &'t str,
    text: &'t str,
    /// A copy of the file for errors to quote, which is made when the first error needs it.
    source: OnceCell<Arc<Source>>,
    errors: Vec<Diagnostic>,
}

impl<'t> FieldReader<'t> {
    pub fn new(file_name: &'t str, text: &'t str) -> Self {
        Self { file_name, text, source: OnceCell::new(), errors: Vec::new() }
    }

    /// Returns the value of each of the `known` keys, and reports any other key. `table_name` is
    /// what messages call the table.
    pub fn known_keys<'a, 'i, const N: usize>(
        &mut self,
        table: &'a DeTable<'i>,
        table_name: &str,
        known: [&str; N],
    ) -> [Option<&'a TomlItem<'i>>; N] {
        let mut values = [None; N];
        for (key, item) in table {
            let name: &str = key.get_ref();
            match known.iter().position(|&known_name| known_name == name) {
                Some(index) => values[index] = Some(item),
                None => {
                    let message = format!("{table_name} has no key `{name}`");
                    self.report_not_one_of("unknown-key", message, key.span(), name, &known);
                }
            }
        }
        values
    }

    /// Reports that `table` lacks a key. It reports nothing if the table has a key that is not
    /// `known`, since that may be a misspelling of the missing key, and is already an error.
    pub fn report_missing(
        &mut self,
        missing: &str,
        table: &DeTable<'_>,
        known: &[&str],
        span: Range<usize>,
    ) {
        if table.keys().all(|key| known.contains(&key.get_ref().as_ref())) {
            self.report("missing-key", format!("{missing} is missing"), span);
        }
    }

    /// Reads a table. `expected` describes it in the error for any other value.
    pub fn table<'a, 'i>(
        &mut self,
        item: &'a TomlItem<'i>,
        expected: &str,
    ) -> Option<&'a DeTable<'i>> {
        let table = item.get_ref().as_table();
        if table.is_none() {
            self.report_wrong_type(item, expected);
        }
        table
    }

    /// Reads a list. `expected` describes it in the error for any other value.
    pub fn list<'a, 'i>(&mut self, item: &'a TomlItem<'i>, expected: &str) -> &'a [TomlItem<'i>] {
        let Some(list) = item.get_ref().as_array() else {
            self.report_wrong_type(item, expected);
            return &[];
        };
        list
    }

    pub fn text<'a>(&mut self, item: &'a TomlItem<'_>) -> Option<&'a str> {
        let text = item.get_ref().as_str();
        if text.is_none() {
            self.report_wrong_type(item, "a string");
        }
        text
    }

    pub fn non_blank_text(&mut self, item: &TomlItem<'_>) -> Option<String> {
        let text = self.text(item)?;
        if text.trim().is_empty() {
            self.report("bad-value", "this can't be blank", item.span());
        }
        Some(text.to_owned())
    }

    /// Reads a list of strings that are not blank. An absent list is empty.
    pub fn text_list(&mut self, item: Option<&TomlItem<'_>>) -> Vec<String> {
        let Some(item) = item else { return Vec::new() };
        let elements = self.list(item, "a list of strings");
        elements.iter().filter_map(|element| self.non_blank_text(element)).collect()
    }

    pub fn boolean(&mut self, item: &TomlItem<'_>) -> bool {
        let Some(value) = item.get_ref().as_bool() else {
            self.report_wrong_type(item, "`true` or `false`");
            return false;
        };
        value
    }

    /// Reads the name of one of `choices`, in any letter case. `noun` is what messages call it.
    pub fn keyword<T: Copy>(
        &mut self,
        item: &TomlItem<'_>,
        noun: &str,
        choices: &[T],
        name_of: fn(T) -> &'static str,
    ) -> Option<T> {
        let text = self.text(item)?;
        let is_named = |choice: &T| name_of(*choice).eq_ignore_ascii_case(text.trim());
        let found = choices.iter().copied().find(is_named);
        if found.is_none() {
            let known: Vec<&str> = choices.iter().copied().map(name_of).collect();
            let message = format!("unknown {noun} `{text}`");
            self.report_not_one_of("unknown-name", message, item.span(), text, &known);
        }
        found
    }

    /// Reads a day that is no later than `today`, quoted or not. A time of day is ignored.
    pub fn past_date(&mut self, item: &TomlItem<'_>, today: Date) -> Option<Date> {
        let message = match to_date(item.get_ref()) {
            Some(date) if date <= today => return Some(date),
            Some(date) => format!("the test date {date} is after today, {today}"),
            None => "expected a date, written as YYYY-MM-DD".to_owned(),
        };
        self.report("bad-date", message, item.span());
        None
    }

    /// Reads a table with any contents.
    pub fn json_object(&mut self, item: &TomlItem<'_>) -> serde_json::Map<String, Json> {
        self.table(item, "a table").map(table_to_json).unwrap_or_default()
    }

    /// Records an error and returns it, so that help can be added. If there are too many errors
    /// already, it returns `None`.
    pub fn report(
        &mut self,
        code: &'static str,
        message: impl Into<String>,
        span: Range<usize>,
    ) -> Option<&mut Diagnostic> {
        if self.errors.len() == MAX_ERRORS {
            return None;
        }
        let source = self.source.get_or_init(|| Source::new(self.file_name, self.text));
        self.errors.push(Diagnostic::error(code, message, SourceSpan::new(source, span)));
        self.errors.last_mut()
    }

    pub fn has_errors(&self) -> bool {
        !self.errors.is_empty()
    }

    /// The errors, in the order of the file.
    pub fn into_errors(mut self) -> Diagnostics {
        self.errors.sort_by_key(|error| error.span.range.start);
        Diagnostics(self.errors)
    }

    fn report_wrong_type(&mut self, item: &TomlItem<'_>, expected: &str) {
        let found = match item.get_ref() {
            DeValue::String(_) => "a string",
            DeValue::Integer(_) | DeValue::Float(_) => "a number",
            DeValue::Boolean(_) => "a boolean",
            DeValue::Datetime(_) => "a date",
            DeValue::Array(_) => "a list",
            DeValue::Table(_) => "a table",
        };
        self.report("wrong-type", format!("expected {expected}, found {found}"), item.span());
    }

    /// Reports that `name` is none of `known`. The help suggests a similar name if there is one,
    /// and otherwise lists them all.
    fn report_not_one_of(
        &mut self,
        code: &'static str,
        message: String,
        span: Range<usize>,
        name: &str,
        known: &[&str],
    ) {
        if let Some(error) = self.report(code, message, span) {
            error.help(format!("expected one of `{}`", known.join("`, `")));
            error.suggest(name, known.iter().copied());
        }
    }
}

fn to_date(value: &DeValue<'_>) -> Option<Date> {
    match value {
        DeValue::Datetime(datetime) => {
            let date = datetime.date?;
            Date::new(date.year as i16, date.month as i8, date.day as i8).ok()
        }
        DeValue::String(text) => text.trim().split(['T', ' ']).next()?.parse().ok(),
        _ => None,
    }
}

fn table_to_json(table: &DeTable<'_>) -> serde_json::Map<String, Json> {
    table.iter().map(|(key, item)| (key.get_ref().to_string(), to_json(item))).collect()
}

/// Converts a value. `inf` and `nan` become null, which as a limit means that there is none.
fn to_json(item: &TomlItem<'_>) -> Json {
    match item.get_ref() {
        DeValue::String(text) => text.as_ref().into(),
        DeValue::Integer(number) => {
            i64::from_str_radix(number.as_str(), number.radix()).ok().into()
        }
        DeValue::Float(number) => number.as_str().parse::<f64>().ok().into(),
        DeValue::Boolean(flag) => (*flag).into(),
        DeValue::Datetime(datetime) => datetime.to_string().into(),
        DeValue::Array(items) => items.iter().map(to_json).collect(),
        DeValue::Table(table) => table_to_json(table).into(),
    }
}
