//! Reads a topology file.
//!
//! The `toml` crate parses the whole file into a tree that borrows from the text and knows where
//! each value stands. This module walks that tree. It does not use serde, which would stop at the
//! first error, because every independent error is to be reported with its line.
//!
//! After an error the reader goes on with a placeholder value. No placeholder escapes, since a file
//! with any error gives no topology.

mod fields;

use std::ops::Range;

use jiff::civil::Date;
use toml::de::DeTable;

use super::{Access, Edge, KillLevel, KillPath, Node, NodeId, NodeKind, Topology};
use crate::base::diagnostic::Diagnostics;
use fields::{FieldReader, TomlItem};

/// The most bytes that a topology file may have. The TOML tree takes about 35 times the memory of
/// its text, and up to 90 times if the edges are written as short inline tables. A file made of
/// nothing but tiny tables, which is no valid topology, takes about 240 times.
pub(crate) const MAX_TOPOLOGY_BYTES: usize = 48 << 20;

/// Stands for a node that an edge or a kill path fails to name.
const PLACEHOLDER_NODE: NodeId = NodeId(0);

/// Reads `text` as a topology. `file_name` is for messages.
pub(super) fn read_topology(
    file_name: &str,
    text: &str,
    today: Date,
) -> Result<Topology, Diagnostics> {
    let text = text.trim_start_matches('\u{feff}');
    if text.len() > MAX_TOPOLOGY_BYTES {
        let mut fields = FieldReader::new(file_name, "");
        let message = format!("a topology may take up to {} MiB", MAX_TOPOLOGY_BYTES >> 20);
        fields.report("too-large", message, 0..0);
        return Err(fields.into_errors());
    }

    let mut fields = FieldReader::new(file_name, text);
    let document = match DeTable::parse(text) {
        Ok(document) => document,
        Err(error) => {
            fields.report("syntax", error.message(), error.span().unwrap_or(0..0));
            return Err(fields.into_errors());
        }
    };

    let mut reader =
        TopologyReader { fields, today, topology: Topology::default(), unknown_nodes: Vec::new() };
    reader.read_document(document.get_ref());
    reader.finish()
}

/// Builds a topology from the TOML tree of one file.
struct TopologyReader<'t> {
    fields: FieldReader<'t>,
    /// No kill path may have been tested after this day.
    today: Date,
    topology: Topology,
    /// Each use of a name that no node has, and where it stands.
    unknown_nodes: Vec<(&'t str, Range<usize>)>,
}

impl<'t> TopologyReader<'t> {
    fn read_document(&mut self, document: &'t DeTable<'t>) {
        let [assumptions, nodes, edges] =
            self.fields.known_keys(document, "a topology", ["assumptions", "node", "edge"]);
        self.topology.assumptions = self.fields.text_list(assumptions);

        if let Some(nodes) = nodes.and_then(|nodes| self.fields.table(nodes, "`[node.NAME]`")) {
            self.read_nodes(nodes);
        }
        if let Some(edges) = edges {
            let edges = self.fields.list(edges, "`[[edge]]`");
            self.topology.edges.reserve_exact(edges.len());
            for edge in edges {
                self.read_edge(edge);
            }
        }
    }

    fn read_nodes(&mut self, table: &'t DeTable<'t>) {
        // A table is sorted by key, but nodes keep the order of the file.
        let mut entries: Vec<_> = table.iter().collect();
        entries.sort_by_cached_key(|(name, _)| name.span().start);

        // All nodes are declared before any is read, since a kill path may go via a later node. A
        // node with errors stays declared, so that its edges raise no errors of their own.
        self.topology.nodes.reserve_exact(entries.len());
        self.topology.ids_by_name.reserve(entries.len());
        for (name, _) in &entries {
            self.topology.insert(Node::new(name.get_ref(), NodeKind::Service));
        }

        for (id, (name, item)) in self.topology.ids().zip(entries) {
            if name.get_ref().trim().is_empty() {
                self.fields.report("bad-value", "a node's name can't be blank", name.span());
            }
            self.read_node(id, name.span(), item);
        }
    }

    fn read_node(&mut self, id: NodeId, name_span: Range<usize>, item: &'t TomlItem<'t>) {
        const KEYS: [&str; 7] =
            ["kind", "tags", "external", "permissions", "limits", "policy", "kill"];
        let fields = &mut self.fields;
        let Some(table) = fields.table(item, "a table of the node's keys") else { return };
        let [kind, tags, external, permissions, limits, policy, kill] =
            fields.known_keys(table, "a node", KEYS);

        let node = &mut self.topology[id];
        match kind {
            Some(kind) => {
                let kind = fields.keyword(kind, "kind", &NodeKind::ALL, NodeKind::name);
                node.kind = kind.unwrap_or(node.kind);
            }
            None => fields.report_missing("`kind`", table, &KEYS, name_span),
        }
        node.tags = fields.text_list(tags);
        node.external = external.is_some_and(|flag| fields.boolean(flag));
        node.permissions = fields.text_list(permissions);
        if let Some(limits) = limits {
            node.limits = fields.json_object(limits);
        }
        node.policy = policy.and_then(|policy| fields.non_blank_text(policy));

        if let Some(kill) = kill {
            self.topology[id].kill = self.read_kill_paths(kill);
        }
    }

    fn read_kill_paths(&mut self, item: &'t TomlItem<'t>) -> Vec<KillPath> {
        let Some(table) = self.fields.table(item, "a table of kill paths, by level") else {
            return Vec::new();
        };
        let items = self.fields.known_keys(table, "`kill`", KillLevel::ALL.map(KillLevel::name));
        let levels = KillLevel::ALL.into_iter().zip(items);
        levels.filter_map(|(level, item)| self.read_kill_path(level, item?)).collect()
    }

    fn read_kill_path(&mut self, level: KillLevel, item: &'t TomlItem<'t>) -> Option<KillPath> {
        const KEYS: [&str; 4] = ["op", "how", "via", "tested"];
        let table = self.fields.table(item, "a table such as `{ how = \"…\", tested = DATE }`")?;
        let [op, how, via, tested] = self.fields.known_keys(table, "a kill path", KEYS);
        if op.is_none() && how.is_none() {
            self.fields.report_missing("`op` or `how`", table, &KEYS, item.span());
        }

        Some(KillPath {
            level,
            op: op.and_then(|op| self.fields.non_blank_text(op)),
            how: how.and_then(|how| self.fields.text(how)).map(str::to_owned),
            via: via.map(|via| self.resolve_node(via)),
            tested: tested.and_then(|date| self.fields.past_date(date, self.today)),
        })
    }

    fn read_edge(&mut self, item: &'t TomlItem<'t>) {
        const KEYS: [&str; 5] = ["from", "to", "access", "tool", "evidence"];
        let Some(table) = self.fields.table(item, "a table with `from` and `to`") else { return };
        let [from, to, access, tool, evidence] = self.fields.known_keys(table, "an edge", KEYS);

        let mut read_end = |name: Option<&'t TomlItem<'t>>, key| match name {
            Some(name) => self.resolve_node(name),
            None => {
                self.fields.report_missing(key, table, &KEYS, item.span());
                PLACEHOLDER_NODE
            }
        };
        let from = read_end(from, "`from`");
        let to = read_end(to, "`to`");

        let access = access
            .and_then(|access| self.fields.keyword(access, "access", &Access::ALL, Access::name))
            .unwrap_or(Access::Write);
        let tool = tool.and_then(|tool| self.fields.non_blank_text(tool));
        let evidence = evidence.and_then(|text| self.fields.text(text)).map(str::to_owned);
        self.topology.connect(Edge { from, to, access, tool, evidence });
    }

    /// The id of the node that `item` names.
    fn resolve_node(&mut self, item: &'t TomlItem<'t>) -> NodeId {
        let Some(name) = self.fields.text(item) else { return PLACEHOLDER_NODE };
        self.topology.find(name).unwrap_or_else(|| {
            self.unknown_nodes.push((name, item.span()));
            PLACEHOLDER_NODE
        })
    }

    fn finish(mut self) -> Result<Topology, Diagnostics> {
        // One misspelt node can make many unknown names. They are reported last, so that they don't
        // crowd other errors out of the limited number that is shown.
        for (name, span) in self.unknown_nodes {
            let message = format!("no node is called `{name}`");
            let Some(error) = self.fields.report("unknown-name", message, span) else { break };
            error.suggest(name, self.topology.nodes.iter().map(Node::name));
        }

        if self.topology.nodes.is_empty()
            && !self.fields.has_errors()
            && let Some(error) = self.fields.report("empty", "the topology has no nodes", 0..0)
        {
            error.help("declare one with `[node.NAME]` and its `kind`");
        }

        if self.fields.has_errors() { Err(self.fields.into_errors()) } else { Ok(self.topology) }
    }
}
