//! YAML as a tree that remembers where each value was written, with aliases and `<<` resolved.
//!
//! It is built from parser events because Compose needs what a deserializer drops: the tags
//! `!reset` and `!override`, and scalars as they were spelt.

use std::sync::Arc;

use granit_parser::{Event, Parser, ScalarStyle, Tag};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::diagnostic::{Diagnostic, Diagnostics, Source, SourceSpan};

const DEEPEST: usize = 64;
/// What anchors and aliases may copy in one file, in bytes of memory.
const MOST_COPIED: usize = 128 << 20;

#[derive(Clone, Debug)]
pub(super) struct Yaml {
    pub value: Value,
    pub layering: Layering,
    pub place: SourceSpan,
}

#[derive(Clone, Debug)]
pub(super) enum Value {
    Null,
    Text(String),
    List(Vec<Yaml>),
    Map(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub key: String,
    pub place: SourceSpan,
    pub value: Yaml,
}

/// What a value does to the one that an earlier file gave.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Layering {
    Merge,
    Override,
    Reset,
}

/// The documents of a file.
pub(super) fn parse(source: &Arc<Source>) -> Result<Vec<Yaml>, Diagnostics> {
    let mut tree = Tree::default();
    for event in Parser::new_from_str(&source.text) {
        let (event, span) = event.map_err(|error| {
            let at = error.marker().byte_offset().unwrap_or(0);
            Diagnostic::error("syntax", error.info(), SourceSpan::new(source, at..at))
        })?;
        tree.take(event, SourceSpan::new(source, span.byte_range().unwrap_or_default()))?;
    }
    Ok(tree.documents)
}

pub(super) fn invalid(message: impl Into<String>, place: &SourceSpan) -> Diagnostics {
    Diagnostic::error("bad-value", message, place.clone()).into()
}

/// Such as `compose.yaml:17`. The folder is left out, since a topology gets passed on.
pub(super) fn cited(place: &SourceSpan) -> String {
    let file = place.source.name.rsplit(['/', '\\']).next().unwrap_or_default();
    format!("{file}:{}", place.source.line_of(place.range.start).0)
}

#[derive(Default)]
struct Tree {
    documents: Vec<Yaml>,
    /// The collections that have not ended, each with its anchor and its items so far.
    open: Vec<(Yaml, usize, Vec<Yaml>)>,
    anchors: FxHashMap<usize, Yaml>,
    copied: usize,
}

impl Tree {
    fn take(&mut self, event: Event, place: SourceSpan) -> Result<(), Diagnostics> {
        let layering = match event.tag().map(Tag::suffix) {
            Some("reset") => Layering::Reset,
            Some("override") => Layering::Override,
            _ => Layering::Merge,
        };
        let node = |value| Yaml { value, layering, place: place.clone() };
        match event {
            Event::Scalar { value, style, anchor_id, .. } => {
                let is_null = matches!(style, ScalarStyle::Plain { .. })
                    && matches!(&*value, "" | "~" | "null" | "Null" | "NULL");
                let value = if is_null { Value::Null } else { Value::Text(value.into_owned()) };
                self.finish(node(value), anchor_id)
            }
            Event::SequenceStart { anchor_id, .. } => {
                self.begin(node(Value::List(Vec::new())), anchor_id)
            }
            Event::MappingStart { anchor_id, .. } => {
                self.begin(node(Value::Map(Vec::new())), anchor_id)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some((mut node, anchor, items)) = self.open.pop() else { return Ok(()) };
                node.value = match node.value {
                    Value::Map(_) => Value::Map(pair_up(items)?),
                    _ => Value::List(items),
                };
                self.finish(node, anchor)
            }
            Event::Alias { anchor_id, .. } => {
                let target = self.anchors.get(&anchor_id);
                let copy =
                    target.ok_or_else(|| invalid("this alias holds itself", &place))?.clone();
                self.count_copy(&copy, &place)?;
                self.finish(copy, 0)
            }
            _ => Ok(()),
        }
    }

    fn begin(&mut self, node: Yaml, anchor: usize) -> Result<(), Diagnostics> {
        if self.open.len() >= DEEPEST {
            return Err(too_large(&node.place));
        }
        self.open.push((node, anchor, Vec::new()));
        Ok(())
    }

    fn finish(&mut self, node: Yaml, anchor: usize) -> Result<(), Diagnostics> {
        if anchor != 0 {
            self.count_copy(&node, &node.place)?;
            self.anchors.insert(anchor, node.clone());
        }
        self.open.last_mut().map_or(&mut self.documents, |(_, _, items)| items).push(node);
        Ok(())
    }

    fn count_copy(&mut self, node: &Yaml, place: &SourceSpan) -> Result<(), Diagnostics> {
        let (bytes, depth) = node.measure();
        self.copied += bytes;
        if self.copied > MOST_COPIED || self.open.len() + depth > DEEPEST {
            return Err(too_large(place));
        }
        Ok(())
    }
}

fn too_large(place: &SourceSpan) -> Diagnostics {
    let megabytes = MOST_COPIED >> 20;
    let message = format!("the file nests over {DEEPEST} deep, or expands to over {megabytes} MiB");
    Diagnostic::error("too-large", message, place.clone()).into()
}

/// A mapping's own keys win over merged ones, and earlier merged ones over later.
fn pair_up(items: Vec<Yaml>) -> Result<Vec<Entry>, Diagnostics> {
    let (mut entries, mut merged, mut seen) = (Vec::new(), Vec::new(), FxHashSet::default());
    let mut items = items.into_iter();
    while let (Some(key), Some(value)) = (items.next(), items.next()) {
        match key.text()? {
            "<<" => {
                for map in value.items() {
                    merged.extend_from_slice(map.entries()?);
                }
            }
            name if seen.insert(name.to_owned()) => {
                entries.push(Entry { key: name.to_owned(), place: key.place.clone(), value });
            }
            name => return Err(invalid(format!("`{name}` is given twice"), &key.place)),
        }
    }
    entries.extend(merged.into_iter().filter(|entry| seen.insert(entry.key.clone())));
    Ok(entries)
}

impl Yaml {
    /// The text of a scalar. Null has none.
    pub fn text(&self) -> Result<&str, Diagnostics> {
        match &self.value {
            Value::Null => Ok(""),
            Value::Text(text) => Ok(text),
            _ => Err(invalid("expected a single value here", &self.place)),
        }
    }

    /// A truth value, in any of the spellings that Compose takes.
    pub fn flag(&self) -> Result<bool, Diagnostics> {
        match self.text()?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "y" | "on" => Ok(true),
            "false" | "no" | "n" | "off" | "" => Ok(false),
            _ => Err(invalid("expected `true` or `false` here", &self.place)),
        }
    }

    /// The items of a list. Any other value is a list of one.
    pub fn items(&self) -> &[Yaml] {
        match &self.value {
            Value::Null => &[],
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn entries(&self) -> Result<&[Entry], Diagnostics> {
        match &self.value {
            Value::Null => Ok(&[]),
            Value::Map(entries) => Ok(entries),
            _ => Err(invalid("expected keys with values here", &self.place)),
        }
    }

    /// The entries of a mapping, or of a list of `KEY` and `KEY=VALUE`.
    pub fn pairs(&self) -> Result<Vec<Entry>, Diagnostics> {
        let Value::List(items) = &self.value else { return Ok(self.entries()?.to_vec()) };
        let pair = |item: &Yaml| {
            let (key, value) = match item.text()?.split_once('=') {
                Some((key, value)) => (key, Value::Text(value.to_owned())),
                None => (item.text()?, Value::Null),
            };
            let value = Yaml { value, layering: item.layering, place: item.place.clone() };
            Ok(Entry { key: key.to_owned(), place: item.place.clone(), value })
        };
        items.iter().map(pair).collect()
    }

    pub fn get(&self, key: &str) -> Option<&Yaml> {
        let Value::Map(entries) = &self.value else { return None };
        entries.iter().find(|entry| entry.key == key).map(|entry| &entry.value)
    }

    /// The text under `key`, or none.
    pub fn text_of(&self, key: &str) -> Result<&str, Diagnostics> {
        self.get(key).map_or(Ok(""), Yaml::text)
    }

    /// In a long form, the value under `key`. In a short form, the value itself.
    pub fn main(&self, key: &str) -> Result<&Yaml, Diagnostics> {
        match self.value {
            Value::Map(_) => {
                self.get(key).ok_or_else(|| invalid(format!("`{key}` is missing"), &self.place))
            }
            _ => Ok(self),
        }
    }

    /// Keeps what `earlier` says and this doesn't. [`Yaml::get`] finds the later of two keys.
    pub fn lay_over(&mut self, earlier: Self) {
        match (&mut self.value, earlier.value) {
            (Value::Map(own), Value::Map(others)) => own.extend(others),
            (own @ Value::Null, other) => *own = other,
            _ => {}
        }
    }

    /// Its size in memory, roughly, and its depth.
    pub fn measure(&self) -> (usize, usize) {
        let around = |(bytes, depth): (usize, usize), (more, below): (usize, usize)| {
            (bytes + more, depth.max(below + 1))
        };
        let own = (size_of::<Entry>(), 0);
        match &self.value {
            Value::Null => own,
            Value::Text(text) => (own.0 + text.len(), 0),
            Value::List(items) => items.iter().map(Self::measure).fold(own, around),
            Value::Map(entries) => {
                let keys: usize = entries.iter().map(|entry| entry.key.len()).sum();
                entries.iter().map(|entry| entry.value.measure()).fold((own.0 + keys, 0), around)
            }
        }
    }
}
