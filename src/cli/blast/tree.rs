//! The paths of an answer, drawn as one tree from the node that was asked about.

use std::io::{self, Write};

use crate::analysis::reach::{Gate, Impact, ReachedNode};
use crate::base::diagnostic::printable;
use crate::cli::output::{BAD, DOUBTFUL, FAINT, STRONG};

/// The longest path that is drawn.
const MOST_HOPS: usize = 20;
/// A name longer than this pushes its own row's columns along, and no other's.
const WIDEST: usize = 60;

/// Which end of each path the root is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    From,
    To,
}

pub(super) struct Tree<'e> {
    direction: Direction,
    /// The first stands above the root.
    branches: Vec<Branch<'e>>,
    left_out: usize,
}

/// A node on a path. It has no entry if the answer gives that node another path.
#[derive(Default)]
struct Branch<'e> {
    node: &'e str,
    entry: Option<&'e ReachedNode<'e>>,
    children: Vec<usize>,
}

impl<'e> Tree<'e> {
    /// Takes up to `most` of the paths, the shortest first.
    pub fn new(
        direction: Direction,
        entries: impl Iterator<Item = &'e ReachedNode<'e>>,
        most: usize,
    ) -> Self {
        let mut entries: Vec<_> = entries.collect();
        entries.sort_by_key(|entry| entry.hops);
        let mut seen = rustc_hash::FxHashSet::default();
        entries.retain(|entry| seen.insert((entry.node, entry.gate)));
        let mut tree =
            Self { direction, branches: vec![Branch::default()], left_out: entries.len() };
        let is_drawn =
            |entry: &&ReachedNode| entry.hops <= MOST_HOPS && entry.hops < entry.path.len();
        for entry in entries.into_iter().filter(is_drawn).take(most) {
            let mut path = entry.path.clone();
            if direction == Direction::To {
                path.reverse();
            }
            let above = path[..entry.hops].iter().fold(0, |at, node| tree.child(at, node, false));
            let end = tree.child(above, entry.node, true);
            tree.branches[end].entry = Some(entry);
            tree.left_out -= 1;
        }
        tree
    }

    /// The branch for `node` under `parent`. If it is to `hold` an entry, one that has none yet.
    fn child(&mut self, parent: usize, node: &'e str, hold: bool) -> usize {
        let fits = |at: &usize| {
            self.branches[*at].node == node && !(hold && self.branches[*at].entry.is_some())
        };
        self.branches[parent].children.iter().copied().rfind(fits).unwrap_or_else(|| {
            let next = self.branches.len();
            self.branches.push(Branch { node, ..Branch::default() });
            self.branches[parent].children.push(next);
            next
        })
    }

    /// `elsewhere` says where to find the paths that are left out.
    pub fn write(&self, out: &mut dyn Write, elsewhere: &str) -> io::Result<()> {
        let mut rows = Vec::new();
        for root in &self.branches[0].children {
            writeln!(out, "\n  {STRONG}{}{STRONG:#}", printable(self.branches[*root].node))?;
            self.rows(*root, "", &mut rows);
        }
        let width = |(stem, branch): &(String, &Branch)| {
            stem.chars().count() + printable(branch.node).chars().count()
        };
        let widest = rows.iter().map(width).max().unwrap_or(0).min(WIDEST);
        let entries = || rows.iter().filter_map(|(_, branch)| branch.entry);
        let access = entries().map(|entry| entry.access.to_string().len()).max().unwrap_or(0);
        let about = entries().map(|entry| about(entry).chars().count()).max().unwrap_or(0);
        for row @ (stem, branch) in &rows {
            write!(out, "  {FAINT}{stem}{FAINT:#}{}", printable(branch.node))?;
            if let Some(entry) = branch.entry {
                write!(out, "{}", " ".repeat(widest.saturating_sub(width(row)) + 2))?;
                columns(out, entry, access, about.min(WIDEST))?;
            }
            writeln!(out)?;
        }
        if self.left_out > 0 {
            writeln!(out, "  … and {} more; {elsewhere} shows more", self.left_out)?;
        }
        Ok(())
    }

    /// Each branch below `parent`, after the lines that lead to it.
    fn rows<'t>(&'t self, parent: usize, stem: &str, rows: &mut Vec<(String, &'t Branch<'e>)>) {
        let children = &self.branches[parent].children;
        let arrow = if self.direction == Direction::From { "─▶" } else { "◀─" };
        for child in children {
            let (fork, below) =
                if Some(child) == children.last() { ('└', ' ') } else { ('├', '│') };
            rows.push((format!("{stem}{fork}{arrow} "), &self.branches[*child]));
            self.rows(*child, &format!("{stem}{below}   "), rows);
        }
    }
}

fn columns(
    out: &mut dyn Write,
    entry: &ReachedNode,
    access: usize,
    about_width: usize,
) -> io::Result<()> {
    let style = match entry.access {
        Impact::Write => BAD,
        Impact::Influence => DOUBTFUL,
        Impact::Read => STRONG,
    };
    write!(out, "{style}{:access$}{style:#}  ", entry.access)?;
    let tool = entry.tool.map(|tool| format!("tool {}", printable(tool)));
    let review =
        (entry.gate == Gate::Review).then(|| format!("{DOUBTFUL}needs approval{DOUBTFUL:#}"));
    let evidence = entry.evidence.map(|text| format!("{FAINT}{}{FAINT:#}", printable(text)));
    let notes: Vec<_> = [tool, review, evidence].into_iter().flatten().collect();
    match &notes[..] {
        [] => write!(out, "{}", about(entry)),
        notes => write!(out, "{:about_width$}  {}", about(entry), notes.join(", ")),
    }
}

/// Such as `external service` or `datastore [pii]`.
fn about(entry: &ReachedNode) -> String {
    let outside = if entry.external { "external " } else { "" };
    match entry.tags {
        [] => format!("{outside}{}", entry.kind),
        tags => format!("{outside}{} [{}]", entry.kind, printable(&tags.join(", "))),
    }
}
