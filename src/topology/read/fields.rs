//! Typed values out of a TOML tree, with an error for each that is not what it should be.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use jiff::civil::Date;
use serde_json::Value as Json;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::base::diagnostic::{Diagnostic, Diagnostics, Source, SourceSpan};

/// Each "did you mean" looks at every name, so the errors of one run are bounded.
const MOST_ERRORS: usize = 50;

pub(super) type Item<'i> = Spanned<DeValue<'i>>;

pub(super) struct Fields<'t> {
    name: &'t str,
    text: &'t str,
    /// Where in the file the parsed piece starts.
    pub offset: usize,
    source: OnceCell<Arc<Source>>,
    errors: Vec<Diagnostic>,
}

impl<'t> Fields<'t> {
    pub fn new(name: &'t str, text: &'t str) -> Self {
        Self { name, text, offset: 0, source: OnceCell::new(), errors: Vec::new() }
    }

    /// The value of each of `known`. Any other key is an error.
    pub fn keys<'a, 'i, const N: usize>(
        &mut self,
        table: &'a DeTable<'i>,
        owner: &str,
        known: [&str; N],
    ) -> [Option<&'a Item<'i>>; N] {
        let mut found = [None; N];
        for (key, item) in table {
            let name: &str = key.get_ref();
            match known.iter().position(|known| *known == name) {
                Some(at) => found[at] = Some(item),
                None => {
                    let message = format!("{owner} has no key `{name}`");
                    self.not_one_of("unknown-key", message, key.span(), name, &known);
                }
            }
        }
        found
    }

    /// Reports an absent key, unless an unknown one, already reported, may be its misspelling.
    pub fn required<'a, 'i>(
        &mut self,
        item: Option<&'a Item<'i>>,
        key: &str,
        (table, known): (&DeTable<'_>, &[&str]),
        at: Range<usize>,
    ) -> Option<&'a Item<'i>> {
        if item.is_none() && table.keys().all(|key| known.contains(&key.get_ref().as_ref())) {
            self.report("missing-key", format!("`{key}` is missing"), at);
        }
        item
    }

    pub fn table<'a, 'i>(&mut self, item: &'a Item<'i>, wanted: &str) -> Option<&'a DeTable<'i>> {
        item.get_ref().as_table().or_else(|| self.mistyped(item, wanted))
    }

    pub fn list<'a, 'i>(&mut self, item: &'a Item<'i>, wanted: &str) -> &'a [Item<'i>] {
        let list = item.get_ref().as_array().or_else(|| self.mistyped(item, wanted));
        list.map_or(&[], |list| list)
    }

    pub fn text<'a>(&mut self, item: &'a Item<'_>) -> Option<&'a str> {
        item.get_ref().as_str().or_else(|| self.mistyped(item, "a string"))
    }

    /// A string that names something, and so can't be blank.
    pub fn optional_text(&mut self, item: Option<&Item<'_>>) -> Option<String> {
        let item = item?;
        let text = self.text(item)?;
        if text.trim().is_empty() {
            self.report("bad-value", "this can't be blank", item.span());
        }
        Some(text.to_owned())
    }

    pub fn texts(&mut self, item: Option<&Item<'_>>) -> Vec<String> {
        let items = item.map_or(&[][..], |item| self.list(item, "a list of strings"));
        items.iter().filter_map(|item| self.optional_text(Some(item))).collect()
    }

    pub fn flag(&mut self, item: &Item<'_>) -> bool {
        let flag = item.get_ref().as_bool().or_else(|| self.mistyped(item, "`true` or `false`"));
        flag.unwrap_or_default()
    }

    /// One of a closed set of words, in any letter case.
    pub fn word<T: Copy>(
        &mut self,
        item: &Item<'_>,
        set: &str,
        all: &[T],
        name: fn(T) -> &'static str,
    ) -> Option<T> {
        let text = self.text(item)?;
        let found = all.iter().copied().find(|word| name(*word).eq_ignore_ascii_case(text.trim()));
        if found.is_none() {
            let known: Vec<&str> = all.iter().copied().map(name).collect();
            let message = format!("unknown {set} `{text}`");
            self.not_one_of("unknown-name", message, item.span(), text, &known);
        }
        found
    }

    /// A day no later than `today`, quoted or not. A time of day is ignored.
    pub fn past_date(&mut self, item: &Item<'_>, today: Date) -> Option<Date> {
        let date = match item.get_ref() {
            DeValue::Datetime(moment) => (moment.date)
                .and_then(|day| Date::new(day.year as i16, day.month as i8, day.day as i8).ok()),
            DeValue::String(text) => {
                text.trim().split(['T', ' ']).next().and_then(|day| day.parse().ok())
            }
            _ => None,
        };
        let message = match date {
            Some(date) if date <= today => return Some(date),
            Some(date) => format!("the test date {date} is after today, {today}"),
            None => "expected a date, written as YYYY-MM-DD".to_owned(),
        };
        self.report("bad-date", message, item.span());
        None
    }

    pub fn object(&mut self, item: &Item<'_>) -> serde_json::Map<String, Json> {
        self.table(item, "a table").map(json_object).unwrap_or_default()
    }

    /// Adds an error at a span of the piece, unless there are too many already.
    pub fn report(
        &mut self,
        code: &'static str,
        message: impl Into<String>,
        at: Range<usize>,
    ) -> Option<&mut Diagnostic> {
        if self.errors.len() == MOST_ERRORS {
            return None;
        }
        let source = self.source.get_or_init(|| Source::new(self.name, self.text));
        let place = SourceSpan::new(source, self.in_file(at));
        self.errors.push(Diagnostic::error(code, message, place));
        self.errors.last_mut()
    }

    pub fn in_file(&self, span: Range<usize>) -> Range<usize> {
        self.offset + span.start..self.offset + span.end
    }

    pub fn is_clean(&self) -> bool {
        self.errors.is_empty()
    }

    pub fn finish<T>(mut self, value: T) -> Result<T, Diagnostics> {
        self.errors.sort_by_key(|error| error.place.range.start);
        if self.is_clean() { Ok(value) } else { Err(Diagnostics(self.errors)) }
    }

    fn mistyped<T>(&mut self, item: &Item<'_>, wanted: &str) -> Option<T> {
        let found = match item.get_ref() {
            DeValue::String(_) => "a string",
            DeValue::Integer(_) | DeValue::Float(_) => "a number",
            DeValue::Boolean(_) => "a boolean",
            DeValue::Datetime(_) => "a date",
            DeValue::Array(_) => "a list",
            DeValue::Table(_) => "a table",
        };
        self.report("wrong-type", format!("expected {wanted}, found {found}"), item.span());
        None
    }

    fn not_one_of(
        &mut self,
        code: &'static str,
        message: String,
        at: Range<usize>,
        name: &str,
        known: &[&str],
    ) {
        if let Some(error) = self.report(code, message, at) {
            error.help(format!("expected one of `{}`", known.join("`, `")));
            error.suggest(name, known.iter().copied());
        }
    }
}

fn json_object(table: &DeTable<'_>) -> serde_json::Map<String, Json> {
    table.iter().map(|(key, item)| (key.get_ref().to_string(), json(item))).collect()
}

/// `inf` and `nan` become null, which as a limit means that there is none.
fn json(item: &Item<'_>) -> Json {
    match item.get_ref() {
        DeValue::String(text) => text.as_ref().into(),
        DeValue::Integer(n) => i64::from_str_radix(n.as_str(), n.radix()).ok().into(),
        DeValue::Float(n) => n.as_str().parse::<f64>().ok().into(),
        DeValue::Boolean(flag) => (*flag).into(),
        DeValue::Datetime(moment) => moment.to_string().into(),
        DeValue::Array(items) => items.iter().map(json).collect(),
        DeValue::Table(table) => json_object(table).into(),
    }
}
