//! Reads a topology file.
//!
//! A TOML parser's tree takes some forty times the room of its text, so a large file is parsed a
//! piece at a time, cut before the header of a node or an edge. Each piece stays in the processor's
//! cache, and only the model grows.

mod fields;

use std::ops::Range;

use jiff::civil::Date;
use toml::de::DeTable;

use super::{Access, Edge, KillPath, Kind, Level, Node, NodeId, Topology};
use crate::base::diagnostic::Diagnostics;
use crate::base::value::Text;
use fields::{Fields, Item};

/// Bytes in a topology file.
pub(crate) const LARGEST_FILE: usize = 1 << 28;
const PIECE: usize = 8 << 10;

pub(super) fn read(name: &str, text: &str, today: Date) -> Result<Topology, Diagnostics> {
    let text = text.trim_start_matches('\u{feff}');
    if text.len() > LARGEST_FILE {
        let mut fields = Fields::new(name, "");
        let message = format!("a topology may take up to {} MiB", LARGEST_FILE >> 20);
        fields.report("too-large", message, 0..0);
        return fields.finish(Topology::default());
    }
    let mut reader = Reader::new(name, text, today);
    reader.pieces(PIECE);
    if reader.cut_too_fine {
        reader = Reader::new(name, text, today);
        reader.pieces(text.len());
    }
    reader.finish()
}

struct Reader<'t> {
    text: &'t str,
    today: Date,
    fields: Fields<'t>,
    topology: Topology,
    /// Names used before their declarations, if they have any.
    forward: Vec<(Text, Range<usize>, Slot)>,
    /// Whether a cut fell in a multi-line string, or between two tables of one node.
    cut_too_fine: bool,
    unparsed: bool,
}

/// Where the id of a named node belongs.
#[derive(Clone, Copy)]
enum Slot {
    From(usize),
    To(usize),
    Via(usize, Level),
}

impl<'t> Reader<'t> {
    fn new(name: &'t str, text: &'t str, today: Date) -> Self {
        Self {
            text,
            today,
            fields: Fields::new(name, text),
            topology: Topology::default(),
            forward: Vec::new(),
            cut_too_fine: false,
            unparsed: false,
        }
    }

    fn pieces(&mut self, size: usize) {
        let mut start = 0;
        while start < self.text.len() && !self.cut_too_fine && !self.unparsed {
            let end = next_cut(self.text, start + size);
            let piece = &self.text[start..end];
            self.fields.offset = start;
            match DeTable::parse(piece) {
                Ok(document) => self.document(document.get_ref()),
                Err(_) if end < self.text.len() && has_long_string(piece) => {
                    self.cut_too_fine = true;
                }
                Err(error) => {
                    self.fields.report("syntax", error.message(), error.span().unwrap_or(0..0));
                    self.unparsed = true;
                }
            }
            start = end;
        }
        self.fields.offset = 0;
    }

    fn document(&mut self, document: &DeTable<'_>) {
        let [assumptions, nodes, edges] =
            self.fields.keys(document, "a topology", ["assumptions", "node", "edge"]);
        self.topology.assumptions.extend(self.fields.texts(assumptions));
        if let Some(nodes) = nodes.and_then(|nodes| self.fields.table(nodes, "`[node.NAME]`")) {
            let mut nodes: Vec<_> = nodes.iter().collect();
            nodes.sort_by_key(|(name, _)| name.span().start);
            for (name, node) in nodes {
                self.node(name.get_ref(), name.span(), node);
            }
        }
        for edge in edges.map_or(&[][..], |edges| self.fields.list(edges, "`[[edge]]`")) {
            self.edge(edge);
        }
    }

    /// A faulty node is still declared, so that its edges raise no errors of their own.
    fn node(&mut self, name: &str, at: Range<usize>, item: &Item<'_>) {
        const KEYS: [&str; 7] =
            ["kind", "tags", "external", "permissions", "limits", "policy", "kill"];
        let index = self.topology.nodes.len();
        let mut node = Node::new(name, Kind::Service);
        if name.trim().is_empty() {
            self.fields.report("bad-value", "a node's name can't be blank", at.clone());
        }
        if let Some(table) = self.fields.table(item, "a table of the node's keys") {
            let fields = &mut self.fields;
            let [kind, tags, external, permissions, limits, policy, kill] =
                fields.keys(table, "a node", KEYS);
            node.kind = (fields.required(kind, "kind", (table, &KEYS), at))
                .and_then(|kind| fields.word(kind, "kind", &Kind::ALL, Kind::name))
                .unwrap_or(node.kind);
            node.tags = fields.texts(tags);
            node.external = external.is_some_and(|flag| fields.flag(flag));
            node.permissions = fields.texts(permissions);
            node.limits = limits.map(|limits| fields.object(limits)).unwrap_or_default();
            node.policy = fields.optional_text(policy);
            node.kill = kill.map(|kill| self.kill_paths(index, kill)).unwrap_or_default();
        }
        self.cut_too_fine |= self.topology.insert(node).index() != index;
    }

    fn kill_paths(&mut self, node: usize, item: &Item<'_>) -> Vec<KillPath> {
        let Some(table) = self.fields.table(item, "a table of kill paths, by level") else {
            return Vec::new();
        };
        let items = self.fields.keys(table, "`kill`", Level::ALL.map(Level::name));
        let levels = Level::ALL.into_iter().zip(items);
        levels.filter_map(|(level, item)| self.kill_path(node, level, item?)).collect()
    }

    fn kill_path(&mut self, node: usize, level: Level, item: &Item<'_>) -> Option<KillPath> {
        const KEYS: [&str; 4] = ["op", "how", "via", "tested"];
        let table = self.fields.table(item, "a table such as `{ how = \"…\", tested = DATE }`")?;
        let [op, how, via, tested] = self.fields.keys(table, "a kill path", KEYS);
        self.fields.required(op.or(how), "op` or `how", (table, &KEYS), item.span());
        Some(KillPath {
            level,
            op: self.fields.optional_text(op),
            how: how.and_then(|how| self.fields.text(how)).map(str::to_owned),
            via: via.map(|via| self.reference(via, Slot::Via(node, level))),
            tested: tested.and_then(|date| self.fields.past_date(date, self.today)),
        })
    }

    fn edge(&mut self, item: &Item<'_>) {
        const KEYS: [&str; 5] = ["from", "to", "access", "tool", "evidence"];
        let Some(table) = self.fields.table(item, "a table with `from` and `to`") else { return };
        let [from, to, access, tool, evidence] = self.fields.keys(table, "an edge", KEYS);
        let index = self.topology.edges.len();
        let [from, to] = [(from, "from", Slot::From(index)), (to, "to", Slot::To(index))].map(
            |(end, key, slot)| match self.fields.required(end, key, (table, &KEYS), item.span()) {
                Some(name) => self.reference(name, slot),
                None => NodeId::new(0),
            },
        );
        let access = access
            .and_then(|access| self.fields.word(access, "access", &Access::ALL, Access::name))
            .unwrap_or(Access::Write);
        let tool = self.fields.optional_text(tool);
        let evidence = evidence.and_then(|text| self.fields.text(text)).map(str::to_owned);
        self.topology.connect(Edge { from, to, access, tool, evidence });
    }

    /// The id of the named node, or a stand-in until `finish` mends it or refuses the file.
    fn reference(&mut self, item: &Item<'_>, slot: Slot) -> NodeId {
        let found = self.fields.text(item).and_then(|name| {
            let found = self.topology.find(name);
            if found.is_none() {
                self.forward.push((name.into(), self.fields.in_file(item.span()), slot));
            }
            found
        });
        found.unwrap_or(NodeId::new(0))
    }

    fn finish(mut self) -> Result<Topology, Diagnostics> {
        if self.unparsed {
            return self.fields.finish(self.topology);
        }
        for (name, at, slot) in self.forward {
            let Some(id) = self.topology.find(&name) else {
                let message = format!("no node is called `{name}`");
                if let Some(error) = self.fields.report("unknown-name", message, at) {
                    error.suggest(&name, self.topology.nodes.iter().map(Node::name));
                }
                continue;
            };
            match slot {
                Slot::From(edge) => self.topology.edges[edge].from = id,
                Slot::To(edge) => self.topology.edges[edge].to = id,
                Slot::Via(node, level) => {
                    let paths = self.topology.nodes[node].kill.iter_mut();
                    paths.filter(|path| path.level == level).for_each(|path| path.via = Some(id));
                }
            }
        }
        if self.topology.nodes.is_empty()
            && self.fields.is_clean()
            && let Some(error) = self.fields.report("empty", "the topology has no nodes", 0..0)
        {
            error.help("declare one with `[node.NAME]` and its `kind`");
        }
        self.fields.finish(self.topology)
    }
}

/// The start of the first `[[edge]]` or `[node.NAME]` line after `from`, or the end of the text.
fn next_cut(text: &str, from: usize) -> usize {
    let rest = text.as_bytes().get(from..).unwrap_or_default();
    let starts_item = |at: &usize| {
        let line = text[*at..].lines().next().unwrap_or_default();
        line.starts_with("[[edge]]") || line.strip_prefix("[node.").is_some_and(is_one_key)
    };
    let mut headers = memchr::memmem::find_iter(rest, b"\n[").map(|at| from + at + 1);
    headers.find(starts_item).unwrap_or(text.len())
}

fn is_one_key(header: &str) -> bool {
    header.split('"').step_by(2).all(|unquoted| !unquoted.contains('.'))
}

fn has_long_string(piece: &str) -> bool {
    piece.contains("\"\"\"") || piece.contains("'''")
}
