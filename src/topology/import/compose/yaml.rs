//! A YAML tree that remembers where each value was written. `yaml_parser` builds it.
//!
//! Compose lets many settings be written in several forms, such as a list or a mapping, or a *short
//! form* (a string) or a *long form* (a mapping). The methods here read any of the forms.

use super::error::bad_value;
use crate::base::diagnostic::{Diagnostics, SourceSpan};

/// A node of the tree. Aliases and `<<` have already been resolved.
#[derive(Clone, Debug)]
pub(super) struct Yaml {
    pub value: YamlValue,
    pub merge_mode: MergeMode,
    pub span: SourceSpan,
}

/// The contents of a node. Every scalar other than null is kept as the text that was written.
#[derive(Clone, Debug)]
pub(super) enum YamlValue {
    Null,
    Text(String),
    List(Vec<Yaml>),
    Map(Vec<YamlEntry>),
}

/// One key of a mapping, with its value.
#[derive(Clone, Debug)]
pub(super) struct YamlEntry {
    pub key: String,
    pub key_span: SourceSpan,
    pub value: Yaml,
}

/// What a value does to the one that an earlier file gave for the same key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum MergeMode {
    /// With no tag, the value is merged with the earlier one.
    Merge,
    /// With the tag `!override`, the value replaces the earlier one.
    Override,
    /// With the tag `!reset`, the earlier value is removed and this one is ignored.
    Reset,
}

/// How large a tree is.
pub(super) struct YamlSize {
    /// Roughly how much memory the tree takes.
    pub bytes: usize,
    /// How many collections deep the tree nests.
    pub depth: usize,
}

impl Yaml {
    /// The text of a scalar. Null gives the empty string.
    pub fn text(&self) -> Result<&str, Diagnostics> {
        match &self.value {
            YamlValue::Null => Ok(""),
            YamlValue::Text(text) => Ok(text),
            _ => Err(bad_value("expected a single value here", &self.span)),
        }
    }

    /// Reads a boolean, in any of the spellings that Compose takes.
    pub fn boolean(&self) -> Result<bool, Diagnostics> {
        match self.text()?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "y" | "on" => Ok(true),
            "false" | "no" | "n" | "off" | "" => Ok(false),
            _ => Err(bad_value("expected `true` or `false` here", &self.span)),
        }
    }

    /// The items of a list. Null is an empty list, and any other value is a list of one.
    pub fn items(&self) -> &[Yaml] {
        match &self.value {
            YamlValue::Null => &[],
            YamlValue::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// The entries of a mapping. Null is an empty mapping.
    pub fn entries(&self) -> Result<&[YamlEntry], Diagnostics> {
        match &self.value {
            YamlValue::Null => Ok(&[]),
            YamlValue::Map(entries) => Ok(entries),
            _ => Err(bad_value("expected keys with values here", &self.span)),
        }
    }

    /// The entries of a mapping, or of a list whose items are `KEY` or `KEY=VALUE`.
    pub fn entries_of_map_or_list(&self) -> Result<Vec<YamlEntry>, Diagnostics> {
        let YamlValue::List(items) = &self.value else { return Ok(self.entries()?.to_vec()) };

        let mut entries = Vec::with_capacity(items.len());
        for item in items {
            let text = item.text()?;
            let (key, value) = match text.split_once('=') {
                Some((key, value)) => (key, YamlValue::Text(value.to_owned())),
                None => (text, YamlValue::Null),
            };
            entries.push(YamlEntry {
                key: key.to_owned(),
                key_span: item.span.clone(),
                value: Yaml { value, merge_mode: item.merge_mode, span: item.span.clone() },
            });
        }
        Ok(entries)
    }

    /// The value under `key`, if this is a mapping that has the key.
    pub fn get(&self, key: &str) -> Option<&Yaml> {
        let YamlValue::Map(entries) = &self.value else { return None };
        entries.iter().find(|entry| entry.key == key).map(|entry| &entry.value)
    }

    /// The text under `key`, or the empty string if there is no such key.
    pub fn text_of(&self, key: &str) -> Result<&str, Diagnostics> {
        self.get(key).map_or(Ok(""), Yaml::text)
    }

    /// The value under `key` in a long form, or the value itself in a short form. For the key
    /// `source`, both `{source: token}` and `token` give `token`.
    pub fn short_form_or(&self, key: &str) -> Result<&Yaml, Diagnostics> {
        if !matches!(self.value, YamlValue::Map(_)) {
            return Ok(self);
        }
        self.get(key).ok_or_else(|| bad_value(format!("`{key}` is missing"), &self.span))
    }

    /// Keeps what `earlier` says and this value doesn't. Two mappings may then hold a key twice,
    /// and [`Yaml::get`] finds this value's.
    pub fn merge_earlier(&mut self, earlier: Self) {
        match (&mut self.value, earlier.value) {
            (YamlValue::Map(entries), YamlValue::Map(earlier_entries)) => {
                entries.extend(earlier_entries);
            }
            (value @ YamlValue::Null, earlier_value) => *value = earlier_value,
            _ => {}
        }
    }

    /// Every scalar in the tree, joined by spaces.
    pub fn flattened_text(&self) -> String {
        let texts: Vec<String> = match &self.value {
            YamlValue::Null => return String::new(),
            YamlValue::Text(text) => return text.clone(),
            YamlValue::List(items) => items.iter().map(Self::flattened_text).collect(),
            YamlValue::Map(entries) => {
                entries.iter().map(|entry| entry.value.flattened_text()).collect()
            }
        };
        texts.join(" ")
    }

    pub fn size(&self) -> YamlSize {
        let mut size = YamlSize { bytes: size_of::<YamlEntry>(), depth: 0 };
        match &self.value {
            YamlValue::Null => {}
            YamlValue::Text(text) => size.bytes += text.len(),
            YamlValue::List(items) => items.iter().for_each(|item| size.add_child(item)),
            YamlValue::Map(entries) => {
                for entry in entries {
                    size.bytes += entry.key.len();
                    size.add_child(&entry.value);
                }
            }
        }
        size
    }
}

impl YamlSize {
    fn add_child(&mut self, child: &Yaml) {
        let child_size = child.size();
        self.bytes += child_size.bytes;
        self.depth = self.depth.max(child_size.depth + 1);
    }
}

/// The file and line of `span`, such as `compose.yaml:17`. The folder is left out, since a topology
/// gets passed on to other people.
pub(super) fn file_and_line(span: &SourceSpan) -> String {
    let file = span.source.name.rsplit(['/', '\\']).next().unwrap_or_default();
    let line_number = span.source.line_at(span.range.start).number;
    format!("{file}:{line_number}")
}
