//! Prints the answers of `opgate blast` as text.
//!
//! An answer gives a node's reach in three stages: what is open now, what a person's approval would
//! open, and what agents can open by their *own moves*, meaning ops and calls that need nobody
//! else.

use std::io::{self, Write};

use super::tree::{PathDirection, PathTree};
use crate::analysis::reach::{
    Analysis, Blast, Exposure, Gate, Impact, Rank, Ranking, ReachAfterStop, ReachedNode, Scenario,
    System,
};
use crate::base::diagnostic::printable;
use crate::cli::output::{self, BAD, CliError, FAINT, GOOD, STRONG, pluralize};
use crate::engine::policy::Policy;
use crate::topology::{KillLevel, NodeKind, summarize_names};

/// How many paths one tree shows.
const MAX_PATHS: usize = 100;
const MAX_RANKING_ROWS: usize = 50;
/// The length, in characters, of the longest bar in a ranking.
const MAX_BAR_LENGTH: usize = 16;
/// How many agents `opgate check` shows, and how many paths for each.
const MAX_AGENTS: usize = 5;
const MAX_PATHS_PER_AGENT: usize = 12;

/// Writes what one node reaches. `other_count` is the number of nodes besides that one.
pub(super) fn write_blast(
    out: &mut impl Write,
    blast: &Blast,
    other_count: usize,
) -> io::Result<()> {
    let direction = PathDirection::FromRoot;
    write_headline(out, blast.node, &blast.reach, other_count)?;
    write_tree(out, direction, blast.reach.iter().chain(&blast.after_approval))?;

    if !blast.after_own_moves.is_empty() {
        writeln!(out, "\n{STRONG}By moves of its own, it can also come to reach:{STRONG:#}")?;
        write_tree(out, direction, blast.after_own_moves.iter())?;
    }
    for opening in &blast.own_moves {
        writeln!(out, "\n  The tool {} opens after:", printable(opening.tool))?;
        for (number, step) in (1..).zip(&opening.moves) {
            writeln!(out, "    {number}. {step}")?;
        }
    }

    write_stages(out, &blast.reach, &blast.after_approval, &blast.after_own_moves)?;
    for stopped in &blast.once_stopped {
        write_reach_after_stop(out, stopped, &blast.reach)?;
    }
    write_choke_points(out, blast)?;
    if let Some(cut_off) = &blast.cut_off {
        let names =
            summarize_names(cut_off.iter().copied()).unwrap_or_else(|| "nothing".to_owned());
        write_summary_row(out, "No longer reached", &printable(&names))?;
    }

    write_assumptions(out, &blast.assumptions)
}

/// Writes which nodes reach one node. `other_count` is the number of nodes besides that one.
pub(super) fn write_exposure(
    out: &mut impl Write,
    exposure: &Exposure,
    other_count: usize,
) -> io::Result<()> {
    let direction = PathDirection::ToRoot;
    let share = describe_share(exposure.reached_by.len(), other_count);
    writeln!(out, "{STRONG}{} is reached by {share}{STRONG:#}.", printable(exposure.to))?;
    write_tree(out, direction, exposure.reached_by.iter().chain(&exposure.after_approval))?;

    if !exposure.after_own_moves.is_empty() {
        let heading = "By moves of their own, these can also come to reach it:";
        writeln!(out, "\n{STRONG}{heading}{STRONG:#}")?;
        write_tree(out, direction, exposure.after_own_moves.iter())?;
    }

    write_stages(out, &exposure.reached_by, &exposure.after_approval, &exposure.after_own_moves)?;
    write_assumptions(out, &exposure.assumptions)
}

/// Writes a table of the nodes, which `ranking` has in order of decreasing reach.
pub(super) fn write_ranking(out: &mut impl Write, ranking: &Ranking) -> io::Result<()> {
    // A table that has to be cut also leaves out the nodes that reach nothing.
    let row_count = if ranking.nodes.len() <= MAX_RANKING_ROWS {
        ranking.nodes.len()
    } else {
        ranking.nodes.partition_point(|rank| rank.reach_count > 0).min(MAX_RANKING_ROWS)
    };
    let (shown, omitted) = ranking.nodes.split_at(row_count);

    let widest_reach = shown.first().map_or(0, |rank| rank.reach_count as usize);
    let rows: Vec<_> = shown.iter().map(|rank| ranking_row(rank, widest_reach)).collect();
    output::write_table(out, &["Node", "Kind", "Reach", "Nearest"], &rows)?;

    if let Some(first_omitted) = omitted.first() {
        let nodes = pluralize(omitted.len(), "more node");
        let max_reach = first_omitted.reach_count;
        writeln!(out, "… and {nodes}, reaching at most {max_reach}; `--format json` lists all")?;
    }
    write_assumptions(out, &ranking.assumptions)
}

fn ranking_row(rank: &Rank, widest_reach: usize) -> Vec<String> {
    let reach = rank.reach_count as usize;
    let digits = widest_reach.to_string().len();
    let bar = "█".repeat((reach * MAX_BAR_LENGTH).div_ceil(widest_reach.max(1)));
    let ellipsis = if reach > rank.nearest.len() { ", …" } else { "" };

    vec![
        rank.node.to_owned(),
        rank.kind.to_string(),
        format!("{reach:digits$} {bar}"),
        format!("{}{ellipsis}", rank.nearest.join(", ")),
    ]
}

/// Writes what the first few agents reach in a new session, as part of `opgate check`'s report.
pub(in crate::cli) fn write_agents_reach(
    out: &mut impl Write,
    system: &System,
    policy: &Policy,
) -> Result<(), CliError> {
    let topology = system.topology();
    let analysis = Analysis::new(system, policy);
    let new_sessions: Scenario = Scenario::default();
    let scene = analysis.scene(&new_sessions)?;

    let mut agents = topology.ids().filter(|node| topology[*node].kind == NodeKind::Agent);
    for agent in agents.by_ref().take(MAX_AGENTS) {
        let reach = scene.reach(agent);
        writeln!(out)?;
        write_headline(out, topology[agent].name(), &reach, topology.nodes().len() - 1)?;
        let tree = PathTree::new(PathDirection::FromRoot, reach.iter(), MAX_PATHS_PER_AGENT);
        tree.write(out, "`opgate blast`")?;
    }

    let omitted = agents.count();
    if omitted > 0 {
        let agents = pluralize(omitted, "more agent");
        writeln!(out, "\n… and {agents}; `opgate blast` ranks them all")?;
    }
    Ok(())
}

/// Writes what an answer assumes without checking it.
pub(in crate::cli) fn write_assumptions(
    out: &mut impl Write,
    assumptions: &[String],
) -> io::Result<()> {
    writeln!(out, "\n{FAINT}Assumptions{FAINT:#}")?;
    for assumption in assumptions {
        writeln!(out, "  {FAINT}- {}{FAINT:#}", printable(assumption))?;
    }
    Ok(())
}

fn write_headline(
    out: &mut impl Write,
    node: &str,
    reach: &[ReachedNode],
    other_count: usize,
) -> io::Result<()> {
    let share = describe_share(reach.len(), other_count);
    write!(out, "{STRONG}{} reaches {share}{STRONG:#}", printable(node))?;

    match reach.iter().filter(|reached| reached.external).count() {
        0 => writeln!(out, "."),
        external_count => writeln!(out, ", {external_count} of them outside the organisation."),
    }
}

/// Says how many of the other nodes `count` is, such as `3 of the 7 other nodes`.
fn describe_share(count: usize, other_count: usize) -> String {
    match (count, other_count) {
        (0, _) => "no other node".to_owned(),
        (_, 1) => "the only other node".to_owned(),
        (2, 2) => "both other nodes".to_owned(),
        _ if count == other_count => format!("all {other_count} other nodes"),
        _ => format!("{count} of the {other_count} other nodes"),
    }
}

fn write_tree<'a>(
    out: &mut impl Write,
    direction: PathDirection,
    nodes: impl Iterator<Item = &'a ReachedNode<'a>>,
) -> io::Result<()> {
    PathTree::new(direction, nodes, MAX_PATHS).write(out, "`--format json`")
}

/// Starts the summary below the trees, with a row for each of the three stages.
fn write_stages(
    out: &mut impl Write,
    reach: &[ReachedNode],
    after_approval: &[ReachedNode],
    after_own_moves: &[ReachedNode],
) -> io::Result<()> {
    let open_now = reach.iter().filter(|reached| reached.gate == Gate::Open);
    let now = list_by_access(open_now).unwrap_or_else(|| good_news("nothing"));
    let after_approval =
        list_by_access(after_approval.iter()).unwrap_or_else(|| good_news("nothing more"));
    let after_own_moves =
        list_by_access(after_own_moves.iter()).unwrap_or_else(|| good_news("nothing more"));

    writeln!(out)?;
    write_summary_row(out, "Now", &now)?;
    write_summary_row(out, "After an approval", &after_approval)?;
    write_summary_row(out, "After own moves", &after_own_moves)
}

/// Writes what the node still reaches after an op has isolated or stopped it.
fn write_reach_after_stop<'a>(
    out: &mut impl Write,
    stopped: &ReachAfterStop<'a>,
    reach_before: &[ReachedNode<'a>],
) -> io::Result<()> {
    let label = if stopped.level == KillLevel::Isolate { "Once isolated" } else { "Once stopped" };

    let essentials = |reached: &ReachedNode<'a>| (reached.node, reached.access, reached.gate);
    let is_unchanged = stopped.reach.iter().map(essentials).eq(reach_before.iter().map(essentials));
    let remaining = match list_by_access(stopped.reach.iter()) {
        None => good_news("nothing"),
        Some(_) if is_unchanged => format!("{BAD}still all of it{BAD:#}"),
        Some(names) => format!("{BAD}still{BAD:#} {names}"),
    };

    let op = printable(stopped.op);
    write_summary_row(out, label, &format!("{remaining}  {FAINT}(op {op}){FAINT:#}"))
}

/// Writes the choke points, which are the nodes that much of the reach has to pass through.
fn write_choke_points(out: &mut impl Write, blast: &Blast) -> io::Result<()> {
    let total = blast.reach.len();
    for (index, choke_point) in blast.choke_points.iter().enumerate() {
        let label = if index == 0 { "Choke point" } else { "" };
        let node = printable(choke_point.node);
        let effect = format!("without it, {} of the {total} are out of reach", choke_point.cuts);
        write_summary_row(out, label, &format!("{node}  {FAINT}({effect}){FAINT:#}"))?;
    }
    Ok(())
}

fn write_summary_row(out: &mut impl Write, label: &str, text: &str) -> io::Result<()> {
    writeln!(out, "  {STRONG}{label:17}{STRONG:#}  {text}")
}

/// Names the nodes, grouped by access with the strongest first. It returns `None` if there are
/// none.
fn list_by_access<'a>(nodes: impl Iterator<Item = &'a ReachedNode<'a>> + Clone) -> Option<String> {
    let mut groups = Vec::new();
    for access in [Impact::Write, Impact::Influence, Impact::Read] {
        let with_access = nodes.clone().filter(|reached| reached.access == access);
        if let Some(names) = summarize_names(with_access.map(|reached| reached.node)) {
            groups.push(format!("{FAINT}{access}{FAINT:#} {}", printable(&names)));
        }
    }

    if groups.is_empty() { None } else { Some(groups.join("; ")) }
}

fn good_news(text: &str) -> String {
    format!("{GOOD}{text}{GOOD:#}")
}
