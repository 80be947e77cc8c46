//! Prints a topology as the text of its file.
//!
//! The structs here have the shape of the file, and the `toml` crate serialises them.
//!
//! The file is often printed to a terminal, and its names may come from someone else's project.
//! TOML leaves some characters unescaped that can move a cursor or reorder a line, so every string
//! first goes through [`mark_escapes`].

use std::borrow::Cow;
use std::fmt;

use jiff::civil::Date;
use serde::{Serialize, Serializer};
use serde_json::Value as Json;

use super::{Access, Edge, KillPath, Node, NodeKind, Topology};
use crate::base::diagnostic::printable;

/// Stands for the backslash of an escape until the `toml` crate has written the file.
const ESCAPE_MARK: char = '\0';
/// How the `toml` crate writes [`ESCAPE_MARK`].
const PRINTED_ESCAPE_MARK: &str = r"\u0000";

impl fmt::Display for Topology {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = TopologyFile {
            assumptions: mark_all(&self.assumptions),
            node: self
                .nodes
                .iter()
                .map(|node| (mark_escapes(node.name()), NodeTable::new(self, node)))
                .collect(),
            edge: self.edges.iter().map(|edge| EdgeTable::new(self, edge)).collect(),
        };

        // This can't fail, since the structs hold only values that TOML can express.
        let text = toml::to_string_pretty(&file).map_err(|_| fmt::Error)?;
        f.write_str(&text.replace(PRINTED_ESCAPE_MARK, r"\"))
    }
}

/// A string that has gone through [`mark_escapes`].
type MarkedText<'a> = Cow<'a, str>;

#[derive(Serialize)]
struct TopologyFile<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    assumptions: Vec<MarkedText<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "as_table")]
    node: Vec<(MarkedText<'a>, NodeTable<'a>)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    edge: Vec<EdgeTable<'a>>,
}

#[derive(Serialize)]
struct NodeTable<'a> {
    kind: NodeKind,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    external: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tags: Vec<MarkedText<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    permissions: Vec<MarkedText<'a>>,
    policy: Option<MarkedText<'a>>,
    #[serde(skip_serializing_if = "toml::Table::is_empty")]
    limits: toml::Table,
    /// The kill paths, each under the name of its level.
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "as_table")]
    kill: Vec<(&'static str, KillPathTable<'a>)>,
}

#[derive(Serialize)]
struct KillPathTable<'a> {
    op: Option<MarkedText<'a>>,
    how: Option<MarkedText<'a>>,
    via: Option<MarkedText<'a>>,
    tested: Option<toml::Value>,
}

#[derive(Serialize)]
struct EdgeTable<'a> {
    from: MarkedText<'a>,
    to: MarkedText<'a>,
    access: Access,
    tool: Option<MarkedText<'a>>,
    evidence: Option<MarkedText<'a>>,
}

impl<'a> NodeTable<'a> {
    fn new(topology: &'a Topology, node: &'a Node) -> Self {
        let kill_entry =
            |path: &'a KillPath| (path.level.name(), KillPathTable::new(topology, path));
        Self {
            kind: node.kind,
            external: node.external,
            tags: mark_all(&node.tags),
            permissions: mark_all(&node.permissions),
            policy: node.policy.as_deref().map(mark_escapes),
            limits: object_to_toml(&node.limits),
            kill: node.kill.iter().map(kill_entry).collect(),
        }
    }
}

impl<'a> KillPathTable<'a> {
    fn new(topology: &'a Topology, path: &'a KillPath) -> Self {
        Self {
            op: path.op.as_deref().map(mark_escapes),
            how: path.how.as_deref().map(mark_escapes),
            via: path.via.map(|via| mark_escapes(topology[via].name())),
            tested: path.tested.map(date_to_toml),
        }
    }
}

impl<'a> EdgeTable<'a> {
    fn new(topology: &'a Topology, edge: &'a Edge) -> Self {
        Self {
            from: mark_escapes(topology[edge.from].name()),
            to: mark_escapes(topology[edge.to].name()),
            access: edge.access,
            tool: edge.tool.as_deref().map(mark_escapes),
            evidence: edge.evidence.as_deref().map(mark_escapes),
        }
    }
}

/// Serialises pairs of keys and values as a table that keeps their order.
fn as_table<S: Serializer>(
    entries: &[(impl Serialize, impl Serialize)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(entries.iter().map(|(key, value)| (key, value)))
}

/// Replaces each character that is unsafe to print by its TOML escape, but with [`ESCAPE_MARK`]
/// for the backslash.
///
/// The `toml` crate can't be told to escape more, and would escape a real backslash a second time.
/// The mark is a control character, so it makes the crate choose the kind of string that allows
/// escapes. For example, U+202E becomes the mark and `u202E`, which is written as `\u0000u202E`,
/// and ends up as `\u202E`. Backslashes are marked too, so no other text can look like the mark.
fn mark_escapes(text: &str) -> MarkedText<'_> {
    if !text.contains('\\') && printable(text) == text {
        return Cow::Borrowed(text);
    }

    let mut marked = String::new();
    for character in text.chars() {
        let unchanged = character.to_string();
        let code = u32::from(character);
        if character == '\\' {
            marked.extend([ESCAPE_MARK, ESCAPE_MARK]);
        } else if printable(&unchanged) == unchanged {
            marked.push(character);
        } else if code <= 0xFFFF {
            marked.push_str(&format!("{ESCAPE_MARK}u{code:04X}"));
        } else {
            marked.push_str(&format!("{ESCAPE_MARK}U{code:08X}"));
        }
    }
    Cow::Owned(marked)
}

fn mark_all(texts: &[String]) -> Vec<MarkedText<'_>> {
    texts.iter().map(|text| mark_escapes(text)).collect()
}

/// Converts a date. TOML has no dates before the year 0, so such a date is written as a string.
fn date_to_toml(date: Date) -> toml::Value {
    let text = date.to_string();
    match text.parse() {
        Ok(datetime) => toml::Value::Datetime(datetime),
        Err(_) => toml::Value::String(text),
    }
}

fn object_to_toml(object: &serde_json::Map<String, Json>) -> toml::Table {
    object
        .iter()
        .filter_map(|(key, value)| Some((mark_escapes(key).into_owned(), json_to_toml(value)?)))
        .collect()
}

/// Converts a value. TOML has no null, so a null is left out.
fn json_to_toml(value: &Json) -> Option<toml::Value> {
    match value {
        Json::Null => None,
        Json::Bool(flag) => Some(toml::Value::Boolean(*flag)),
        Json::Number(number) => match number.as_i64() {
            Some(integer) => Some(toml::Value::Integer(integer)),
            None => number.as_f64().map(toml::Value::Float),
        },
        Json::String(text) => Some(toml::Value::String(mark_escapes(text).into_owned())),
        Json::Array(items) => {
            Some(toml::Value::Array(items.iter().filter_map(json_to_toml).collect()))
        }
        Json::Object(object) => Some(toml::Value::Table(object_to_toml(object))),
    }
}
