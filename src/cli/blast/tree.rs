//! Draws the paths of an answer as one tree, whose root is the node that the user asked about.
//!
//! ```text
//!   support-agent
//!   ├─▶ payments    write  service  tool refund
//!   │   └─▶ ledger  write  datastore
//!   └─▶ mail        write  external service
//! ```
//!
//! Paths that start alike share their branches, as in a trie.

use std::io::{self, Write};

use rustc_hash::FxHashSet;

use crate::analysis::reach::{Gate, Impact, ReachedNode};
use crate::base::diagnostic::printable;
use crate::cli::output::{BAD, FAINT, STRONG, WARNING};

/// A path with more edges than this is left out.
const MAX_HOPS: usize = 20;
/// A longer cell is still printed whole, but doesn't widen its column for the other rows.
const MAX_COLUMN_WIDTH: usize = 60;
/// The index of the branch above the root. It is never printed.
const SENTINEL: usize = 0;

/// Which way the paths lead.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PathDirection {
    FromRoot,
    ToRoot,
}

pub(super) struct PathTree<'a> {
    direction: PathDirection,
    /// All the branches, which refer to each other by index.
    branches: Vec<TreeBranch<'a>>,
    omitted_count: usize,
}

/// One node of the system, at one position in the tree.
#[derive(Default)]
struct TreeBranch<'a> {
    node: &'a str,
    /// The details of the path that ends here. It is `None` if paths only pass through.
    reached: Option<&'a ReachedNode<'a>>,
    children: Vec<usize>,
}

/// One line of the printed tree.
struct TreeRow<'t, 'a> {
    /// The lines and the arrow that lead to the node's name.
    prefix: String,
    branch: &'t TreeBranch<'a>,
}

#[derive(Default)]
struct TreeColumnWidths {
    /// The width of a row's prefix and name together.
    name: usize,
    access: usize,
    kind: usize,
}

impl<'a> PathTree<'a> {
    /// Builds a tree from the paths to `nodes`. It takes at most `max_paths`, the shortest first.
    pub fn new(
        direction: PathDirection,
        nodes: impl Iterator<Item = &'a ReachedNode<'a>>,
        max_paths: usize,
    ) -> Self {
        // A node is shown once for each gate that it can be reached through.
        let mut nodes: Vec<_> = nodes.collect();
        nodes.sort_by_key(|reached| reached.hops);
        let mut seen = FxHashSet::default();
        nodes.retain(|reached| seen.insert((reached.node, reached.gate)));
        let total = nodes.len();

        // A very large answer keeps only a part of each long path, and such a path can't be drawn.
        nodes.retain(|reached| {
            let is_whole_path = reached.hops < reached.path.len();
            is_whole_path && reached.hops <= MAX_HOPS
        });
        nodes.truncate(max_paths);

        let branches = vec![TreeBranch::default()];
        let mut tree = Self { direction, branches, omitted_count: total - nodes.len() };
        for reached in nodes {
            tree.insert_path(reached);
        }
        tree
    }

    fn insert_path(&mut self, reached: &'a ReachedNode<'a>) {
        let mut path_from_root = reached.path.clone();
        if self.direction == PathDirection::ToRoot {
            path_from_root.reverse();
        }

        let mut parent = SENTINEL;
        for &node in &path_from_root[..reached.hops] {
            parent = self.find_or_add_child(parent, node, |_| true);
        }

        // If another path already ends on the matching branch, this one gets a branch of its own.
        let end = self.find_or_add_child(parent, reached.node, |branch| branch.reached.is_none());
        self.branches[end].reached = Some(reached);
    }

    /// Returns the last child of `parent` that is for `node` and is usable, or else adds one.
    fn find_or_add_child(
        &mut self,
        parent: usize,
        node: &'a str,
        is_usable: impl Fn(&TreeBranch<'a>) -> bool,
    ) -> usize {
        for &child in self.branches[parent].children.iter().rev() {
            let branch = &self.branches[child];
            if branch.node == node && is_usable(branch) {
                return child;
            }
        }

        let child = self.branches.len();
        self.branches.push(TreeBranch { node, ..TreeBranch::default() });
        self.branches[parent].children.push(child);
        child
    }

    /// Writes the tree. If paths were left out, it says that `where_to_find_more` shows them.
    pub fn write(&self, out: &mut impl Write, where_to_find_more: &str) -> io::Result<()> {
        // The sentinel's only child is the root, unless the tree is empty.
        let mut rows = Vec::new();
        for &root in &self.branches[SENTINEL].children {
            writeln!(out, "\n  {STRONG}{}{STRONG:#}", printable(self.branches[root].node))?;
            self.collect_rows(root, "", &mut rows);
        }

        let widths = TreeColumnWidths::measure(&rows);
        for row in &rows {
            write!(out, "  {FAINT}{}{FAINT:#}{}", row.prefix, printable(row.branch.node))?;
            if let Some(reached) = row.branch.reached {
                let padding = widths.name.saturating_sub(row.name_width()) + 2;
                write!(out, "{}", " ".repeat(padding))?;
                write_details(out, reached, &widths)?;
            }
            writeln!(out)?;
        }

        if self.omitted_count > 0 {
            writeln!(out, "  … and {} more; {where_to_find_more} shows more", self.omitted_count)?;
        }
        Ok(())
    }

    /// Adds a row for each branch below `parent`, depth first.
    fn collect_rows<'t>(&'t self, parent: usize, indent: &str, rows: &mut Vec<TreeRow<'t, 'a>>) {
        let arrow = match self.direction {
            PathDirection::FromRoot => "─▶",
            PathDirection::ToRoot => "◀─",
        };

        let children = &self.branches[parent].children;
        for &child in children {
            let is_last = children.last() == Some(&child);
            let corner = if is_last { '└' } else { '├' };
            let line_to_next_sibling = if is_last { ' ' } else { '│' };

            let prefix = format!("{indent}{corner}{arrow} ");
            rows.push(TreeRow { prefix, branch: &self.branches[child] });
            self.collect_rows(child, &format!("{indent}{line_to_next_sibling}   "), rows);
        }
    }
}

impl TreeRow<'_, '_> {
    fn name_width(&self) -> usize {
        self.prefix.chars().count() + printable(self.branch.node).chars().count()
    }
}

impl TreeColumnWidths {
    fn measure(rows: &[TreeRow<'_, '_>]) -> Self {
        let mut widths = Self::default();
        for row in rows {
            widths.name = widths.name.max(row.name_width());
            if let Some(reached) = row.branch.reached {
                widths.access = widths.access.max(reached.access.to_string().len());
                widths.kind = widths.kind.max(describe_kind(reached).chars().count());
            }
        }

        widths.name = widths.name.min(MAX_COLUMN_WIDTH);
        widths.kind = widths.kind.min(MAX_COLUMN_WIDTH);
        widths
    }
}

/// Writes the columns after a node's name: the access, the node's kind, and notes on the last edge.
fn write_details(
    out: &mut impl Write,
    reached: &ReachedNode,
    widths: &TreeColumnWidths,
) -> io::Result<()> {
    let access_style = match reached.access {
        Impact::Write => BAD,
        Impact::Influence => WARNING,
        Impact::Read => STRONG,
    };
    write!(
        out,
        "{access_style}{:width$}{access_style:#}  ",
        reached.access,
        width = widths.access
    )?;

    let mut notes = Vec::new();
    if let Some(tool) = reached.tool {
        notes.push(format!("tool {}", printable(tool)));
    }
    if reached.gate == Gate::Review {
        let style = WARNING;
        notes.push(format!("{style}needs approval{style:#}"));
    }
    if let Some(evidence) = reached.evidence {
        notes.push(format!("{FAINT}{}{FAINT:#}", printable(evidence)));
    }

    let kind = describe_kind(reached);
    if notes.is_empty() {
        write!(out, "{kind}")
    } else {
        write!(out, "{kind:width$}  {}", notes.join(", "), width = widths.kind)
    }
}

/// Describes a node's kind and tags, such as `external service` or `datastore [pii]`.
fn describe_kind(reached: &ReachedNode) -> String {
    let external = if reached.external { "external " } else { "" };
    let mut description = format!("{external}{}", reached.kind);
    if !reached.tags.is_empty() {
        description += &format!(" [{}]", printable(&reached.tags.join(", ")));
    }
    description
}
