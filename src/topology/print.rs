//! A topology as the text of its file.

use std::fmt::{self, Display, Formatter, Write as _};

use serde_json::Value as Json;

use super::{Edge, KillPath, Node, Topology};
use crate::base::diagnostic::printable;

impl Display for Topology {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut gap = "";
        if !self.assumptions.is_empty() {
            writeln!(f, "assumptions = [")?;
            for assumption in &self.assumptions {
                writeln!(f, "  {},", Quoted(assumption))?;
            }
            writeln!(f, "]")?;
            gap = "\n";
        }
        for node in &self.nodes {
            f.write_str(std::mem::replace(&mut gap, "\n"))?;
            self.write_node(f, node)?;
        }
        self.edges.iter().try_for_each(|edge| self.write_edge(f, edge))
    }
}

impl Topology {
    fn write_node(&self, f: &mut Formatter<'_>, node: &Node) -> fmt::Result {
        writeln!(f, "[node.{}]\nkind = \"{}\"", Key(node.name()), node.kind)?;
        if node.external {
            writeln!(f, "external = true")?;
        }
        for (key, list) in [("tags", &node.tags), ("permissions", &node.permissions)] {
            if !list.is_empty() {
                writeln!(f, "{key} = [{}]", commas(list.iter().map(|item| Quoted(item))))?;
            }
        }
        if !node.limits.is_empty() {
            writeln!(f, "limits = {}", inline_table(&node.limits))?;
        }
        write_text(f, "policy", node.policy.as_deref())?;
        node.kill.iter().try_for_each(|path| self.write_kill_path(f, path))
    }

    fn write_kill_path(&self, f: &mut Formatter<'_>, path: &KillPath) -> fmt::Result {
        let via = path.via.map(|via| self[via].name());
        let fields = [("op", path.op.as_deref()), ("how", path.how.as_deref()), ("via", via)]
            .into_iter()
            .filter_map(|(key, text)| Some(format!("{key} = {}", Quoted(text?))))
            .chain(path.tested.map(|date| format!("tested = {date}")));
        writeln!(f, "kill.{} = {{ {} }}", path.level, commas(fields))
    }

    fn write_edge(&self, f: &mut Formatter<'_>, edge: &Edge) -> fmt::Result {
        writeln!(f, "\n[[edge]]")?;
        write_text(f, "from", Some(self[edge.from].name()))?;
        write_text(f, "to", Some(self[edge.to].name()))?;
        write_text(f, "access", Some(edge.access.name()))?;
        write_text(f, "tool", edge.tool.as_deref())?;
        write_text(f, "evidence", edge.evidence.as_deref())
    }
}

fn write_text(f: &mut Formatter<'_>, key: &str, text: Option<&str>) -> fmt::Result {
    text.map_or(Ok(()), |text| writeln!(f, "{key} = {}", Quoted(text)))
}

fn commas(items: impl Iterator<Item = impl Display>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn inline_table(table: &serde_json::Map<String, Json>) -> String {
    let fields = table.iter().filter_map(|(k, v)| Some(format!("{} = {}", Key(k), inline(v)?)));
    format!("{{ {} }}", commas(fields))
}

/// TOML has no null, so one is left out.
fn inline(value: &Json) -> Option<String> {
    match value {
        Json::Null => None,
        Json::Bool(_) | Json::Number(_) => Some(value.to_string()),
        Json::String(text) => Some(Quoted(text).to_string()),
        Json::Array(items) => Some(format!("[{}]", commas(items.iter().filter_map(inline)))),
        Json::Object(table) => Some(inline_table(table)),
    }
}

struct Key<'a>(&'a str);

impl Display for Key<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let is_bare = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
        if !self.0.is_empty() && self.0.chars().all(is_bare) {
            f.write_str(self.0)
        } else {
            Quoted(self.0).fmt(f)
        }
    }
}

/// A basic string. It escapes more than TOML asks, because the file is often printed to a terminal.
struct Quoted<'a>(&'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for text in self.0.split_inclusive(|_| true) {
            match text.chars().next() {
                Some('"' | '\\') => write!(f, "\\{text}")?,
                Some(c) if printable(text) != text => match u32::from(c) {
                    code @ ..=0xFFFF => write!(f, "\\u{code:04X}")?,
                    code => write!(f, "\\U{code:08X}")?,
                },
                _ => f.write_str(text)?,
            }
        }
        f.write_char('"')
    }
}
