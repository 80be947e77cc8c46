//! Parses YAML into a [`Yaml`] tree, and resolves its aliases and merge keys (`<<`).
//!
//! The tree is built from a parser's events because Compose needs what a deserializer drops: the
//! tags `!reset` and `!override`, and scalars as they were spelt. An alias copies its anchor's
//! value, so a small file could expand enormously. The copies are therefore counted and limited.

use std::sync::Arc;

use granit_parser::{Event, Parser, ScalarStyle, Tag};
use rustc_hash::{FxHashMap, FxHashSet};

use super::error::bad_value;
use super::yaml::{MergeMode, Yaml, YamlEntry, YamlValue};
use crate::base::diagnostic::{Diagnostic, Diagnostics, Source, SourceSpan};

const MAX_DEPTH: usize = 64;
/// How much memory the copies that anchors and aliases make may take, for one file.
const MAX_COPIED_BYTES: usize = 128 << 20;

/// The parser's number for an anchor.
type AnchorId = usize;
/// The anchor of a node that has none.
const NO_ANCHOR: AnchorId = 0;

/// Parses each document of a file.
pub(super) fn parse_documents(source: &Arc<Source>) -> Result<Vec<Yaml>, Diagnostics> {
    let mut builder = YamlTreeBuilder::default();
    for event in Parser::new_from_str(&source.text) {
        let (event, span) = event.map_err(|error| {
            let offset = error.marker().byte_offset().unwrap_or(0);
            Diagnostic::error("syntax", error.info(), SourceSpan::new(source, offset..offset))
        })?;
        builder
            .handle_event(event, SourceSpan::new(source, span.byte_range().unwrap_or_default()))?;
    }
    Ok(builder.documents)
}

/// Builds trees from the events of one file.
#[derive(Default)]
struct YamlTreeBuilder {
    documents: Vec<Yaml>,
    /// The collections that have started and not ended, outermost first.
    open_collections: Vec<OpenCollection>,
    anchors: FxHashMap<AnchorId, Yaml>,
    copied_bytes: usize,
}

/// A list or mapping whose end has not come yet.
struct OpenCollection {
    /// The collection's node, which is still empty.
    node: Yaml,
    anchor: AnchorId,
    /// The items so far. In a mapping, keys and values alternate.
    children: Vec<Yaml>,
}

impl YamlTreeBuilder {
    fn handle_event(&mut self, event: Event, span: SourceSpan) -> Result<(), Diagnostics> {
        let merge_mode = match event.tag().map(Tag::suffix) {
            Some("reset") => MergeMode::Reset,
            Some("override") => MergeMode::Override,
            _ => MergeMode::Merge,
        };
        let node_with = |value| Yaml { value, merge_mode, span: span.clone() };

        match event {
            Event::Scalar { value, style, anchor_id, .. } => {
                let is_null = matches!(style, ScalarStyle::Plain { .. })
                    && matches!(&*value, "" | "~" | "null" | "Null" | "NULL");
                let value =
                    if is_null { YamlValue::Null } else { YamlValue::Text(value.into_owned()) };
                self.add_node(node_with(value), anchor_id)
            }
            Event::SequenceStart { anchor_id, .. } => {
                self.open_collection(node_with(YamlValue::List(Vec::new())), anchor_id)
            }
            Event::MappingStart { anchor_id, .. } => {
                self.open_collection(node_with(YamlValue::Map(Vec::new())), anchor_id)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.close_collection(),
            Event::Alias { anchor_id, .. } => {
                // An anchor is recorded when its value ends, so it is missing while still open.
                let Some(anchored) = self.anchors.get(&anchor_id) else {
                    return Err(bad_value("this alias holds itself", &span));
                };
                let copy = anchored.clone();
                self.count_copy(&copy, &span)?;
                self.add_node(copy, NO_ANCHOR)
            }
            _ => Ok(()),
        }
    }

    fn open_collection(&mut self, node: Yaml, anchor: AnchorId) -> Result<(), Diagnostics> {
        if self.open_collections.len() >= MAX_DEPTH {
            return Err(too_large(&node.span));
        }
        self.open_collections.push(OpenCollection { node, anchor, children: Vec::new() });
        Ok(())
    }

    fn close_collection(&mut self) -> Result<(), Diagnostics> {
        let Some(OpenCollection { mut node, anchor, children }) = self.open_collections.pop()
        else {
            return Ok(());
        };
        node.value = match node.value {
            YamlValue::Map(_) => YamlValue::Map(into_entries(children)?),
            _ => YamlValue::List(children),
        };
        self.add_node(node, anchor)
    }

    /// Adds a complete node to the innermost open collection, or else as a document.
    fn add_node(&mut self, node: Yaml, anchor: AnchorId) -> Result<(), Diagnostics> {
        if anchor != NO_ANCHOR {
            self.count_copy(&node, &node.span)?;
            self.anchors.insert(anchor, node.clone());
        }
        match self.open_collections.last_mut() {
            Some(parent) => parent.children.push(node),
            None => self.documents.push(node),
        }
        Ok(())
    }

    /// Counts a copy of `node` against the limits on memory and depth.
    fn count_copy(&mut self, node: &Yaml, span: &SourceSpan) -> Result<(), Diagnostics> {
        let size = node.size();
        self.copied_bytes += size.bytes;
        let depth = self.open_collections.len() + size.depth;
        if self.copied_bytes > MAX_COPIED_BYTES || depth > MAX_DEPTH {
            return Err(too_large(span));
        }
        Ok(())
    }
}

/// Turns alternating keys and values into a mapping's entries, and resolves `<<`. The mapping's own
/// keys win over merged ones, and earlier merged keys win over later ones.
fn into_entries(children: Vec<Yaml>) -> Result<Vec<YamlEntry>, Diagnostics> {
    let mut entries = Vec::new();
    let mut merged_entries = Vec::new();
    let mut seen_keys = FxHashSet::default();

    let mut children = children.into_iter();
    while let Some(key) = children.next()
        && let Some(value) = children.next()
    {
        let name = key.text()?;
        if name == "<<" {
            for mapping in value.items() {
                merged_entries.extend_from_slice(mapping.entries()?);
            }
        } else if seen_keys.insert(name.to_owned()) {
            entries.push(YamlEntry { key: name.to_owned(), key_span: key.span.clone(), value });
        } else {
            return Err(bad_value(format!("`{name}` is given twice"), &key.span));
        }
    }

    entries.extend(merged_entries.into_iter().filter(|entry| seen_keys.insert(entry.key.clone())));
    Ok(entries)
}

fn too_large(span: &SourceSpan) -> Diagnostics {
    let max_mib = MAX_COPIED_BYTES >> 20;
    let message = format!("the file nests over {MAX_DEPTH} deep, or expands to over {max_mib} MiB");
    Diagnostic::error("too-large", message, span.clone()).into()
}
