//! `opgate blast`.

mod tree;

use std::io::{self, Write};
use std::path::PathBuf;

use super::import::ComposeArgs;
use super::options::{CONTROL, Format, Global};
use super::output::{self, BAD, FAINT, Failure, GOOD, Outcome, STRONG, count};
use crate::analysis::reach::{
    Analysis, Blast, Exposure, Gate, Impact, Ranking, ReachedNode, Scenario, System,
};
use crate::base::diagnostic::printable;
use crate::engine::policy::Policy;
use crate::project;
use crate::topology::{Kind, Level, listed};
use tree::{Direction, Tree};

/// Show what a node of a system can reach, or who can reach it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// A topology file, or a Compose file or its folder [default: that of opgate.toml]
    topology: Option<PathBuf>,
    /// The node to ask about [default: every node, widest reach first]
    node: Option<String>,
    /// Ask who can reach this node
    #[arg(long, value_name = "NODE", conflicts_with = "node")]
    to: Option<String>,
    /// Judge tools with the state or a var set so [default: a new session]
    #[arg(long, value_name = "VAR=VALUE")]
    session: Vec<String>,
    /// Take a node away, or the edges from one node to another
    #[arg(long, value_name = "NODE|FROM:TO")]
    without: Vec<String>,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    compose: ComposeArgs,
}

const EXAMPLES: &str = "Examples:\n  \
    opgate blast system.toml support-agent --policy agent.opg\n  \
    opgate blast system.toml support-agent --session isolated=true\n  \
    opgate blast compose.yaml --to db --without gateway:host";

/// The rows of a ranking that text shows.
const MOST_RANKS: usize = 50;
/// The paths that one tree draws.
const MOST_PATHS: usize = 100;
/// The agents, and the paths of each, that another command's report shows.
const MOST_AGENTS: usize = 5;
const PATHS_OF_AN_AGENT: usize = 12;
const BAR: usize = 16;

pub(super) fn run(args: Args, global: &Global) -> Outcome {
    let policy = global.load_policy(CONTROL)?;
    let file = global.needed_topology(args.topology)?;
    let system = project::topology::load(&[file], &args.compose.options(), global.today())?;
    let analysis = Analysis::new(&system, &policy);
    let question = Scenario { session: args.session, without: args.without };
    let scene = analysis.scene(&question)?;
    let others = system.topology().nodes().len().saturating_sub(1);
    match (&args.node, &args.to) {
        (Some(node), _) => {
            let answer = scene.blast(analysis.node(node)?);
            show(args.format, &answer, |out| blast(out, &answer, others))?;
        }
        (None, Some(node)) => {
            let answer = scene.exposure(analysis.node(node)?);
            show(args.format, &answer, |out| exposure(out, &answer, others))?;
        }
        (None, None) => {
            let answer = scene.ranking();
            show(args.format, &answer, |out| ranking(out, &answer))?;
        }
    }
    Ok(output::status(true))
}

pub(super) fn show(
    format: Format,
    answer: &impl serde::Serialize,
    as_text: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    if format == Format::Json {
        return output::json(answer);
    }
    let mut out = output::text();
    as_text(&mut out)?;
    out.flush()
}

fn blast<'a>(out: &mut dyn Write, answer: &Blast<'a>, others: usize) -> io::Result<()> {
    headline(out, answer.node, &answer.reach, others)?;
    draw(out, Direction::From, &[&answer.reach, &answer.after_approval])?;
    if !answer.after_own_moves.is_empty() {
        writeln!(out, "\n{STRONG}By moves of its own, it can also come to reach:{STRONG:#}")?;
        draw(out, Direction::From, &[&answer.after_own_moves])?;
    }
    for opening in &answer.own_moves {
        writeln!(out, "\n  The tool {} opens after:", printable(opening.tool))?;
        opening.moves.iter().zip(1..).try_for_each(|(step, n)| writeln!(out, "    {n}. {step}"))?;
    }

    let mut rows = stages(&answer.reach, &answer.after_approval, &answer.after_own_moves);
    for stopped in &answer.once_stopped {
        let label = if stopped.level == Level::Isolate { "Once isolated" } else { "Once stopped" };
        let facts = |entry: &ReachedNode<'a>| (entry.node, entry.access, entry.gate);
        let is_uncut = stopped.reach.iter().map(facts).eq(answer.reach.iter().map(facts));
        let left = names(&stopped.reach).map(|names| match is_uncut {
            true => format!("{BAD}still all of it{BAD:#}"),
            false => format!("{BAD}still{BAD:#} {names}"),
        });
        let op = printable(stopped.op);
        rows.push((label, format!("{}  {FAINT}(op {op}){FAINT:#}", or_else(left, "nothing"))));
    }
    for (place, choke) in answer.choke_points.iter().enumerate() {
        let (node, all) = (printable(choke.node), answer.reach.len());
        let text = format!(
            "{node}  {FAINT}(without it, {} of the {all} are out of reach){FAINT:#}",
            choke.cuts
        );
        rows.push((if place == 0 { "Choke point" } else { "" }, text));
    }
    if let Some(lost) = &answer.cut_off {
        let lost = listed(lost.iter().copied()).unwrap_or_else(|| "nothing".to_owned());
        rows.push(("No longer reached", printable(&lost).into_owned()));
    }
    summary(out, &rows)?;
    assumptions(out, &answer.assumptions)
}

/// What the first few agents reach in a new session, for a report that is mainly about `policy`.
pub(super) fn agents(out: &mut dyn Write, system: &System, policy: &Policy) -> Result<(), Failure> {
    let (analysis, question) = (Analysis::new(system, policy), Scenario::default());
    let (scene, topology) = (analysis.scene(&question)?, system.topology());
    let mut agents = topology.ids().filter(|node| topology[*node].kind == Kind::Agent);
    for agent in agents.by_ref().take(MOST_AGENTS) {
        let reach = scene.reach(agent);
        writeln!(out)?;
        headline(out, topology[agent].name(), &reach, topology.nodes().len() - 1)?;
        Tree::new(Direction::From, reach.iter(), PATHS_OF_AN_AGENT).write(out, "`opgate blast`")?;
    }
    if let more @ 1.. = agents.count() {
        writeln!(out, "\n… and {}; `opgate blast` ranks them all", count(more, "more agent"))?;
    }
    Ok(())
}

fn headline(
    out: &mut dyn Write,
    node: &str,
    reach: &[ReachedNode],
    others: usize,
) -> io::Result<()> {
    write!(out, "{STRONG}{} reaches {}{STRONG:#}", printable(node), share(reach.len(), others))?;
    match reach.iter().filter(|entry| entry.external).count() {
        0 => writeln!(out, "."),
        external => writeln!(out, ", {external} of them outside the organisation."),
    }
}

fn draw<'e>(
    out: &mut dyn Write,
    direction: Direction,
    lists: &[&'e [ReachedNode<'e>]],
) -> io::Result<()> {
    Tree::new(direction, lists.iter().copied().flatten(), MOST_PATHS).write(out, "`--format json`")
}

fn exposure(out: &mut dyn Write, answer: &Exposure, others: usize) -> io::Result<()> {
    let (node, share) = (printable(answer.to), share(answer.reached_by.len(), others));
    writeln!(out, "{STRONG}{node} is reached by {share}{STRONG:#}.")?;
    draw(out, Direction::To, &[&answer.reached_by, &answer.after_approval])?;
    if !answer.after_own_moves.is_empty() {
        writeln!(
            out,
            "\n{STRONG}By moves of their own, these can also come to reach it:{STRONG:#}"
        )?;
        draw(out, Direction::To, &[&answer.after_own_moves])?;
    }
    summary(out, &stages(&answer.reached_by, &answer.after_approval, &answer.after_own_moves))?;
    assumptions(out, &answer.assumptions)
}

fn ranking(mut out: &mut dyn Write, answer: &Ranking) -> io::Result<()> {
    let reaching = answer.nodes.partition_point(|rank| rank.reach_count > 0);
    let (shown, rest) = answer.nodes.split_at(if answer.nodes.len() <= MOST_RANKS {
        answer.nodes.len()
    } else {
        reaching.min(MOST_RANKS)
    });
    let widest = shown.first().map_or(0, |rank| rank.reach_count as usize);
    let digits = widest.to_string().len();
    let row = |rank: &crate::analysis::reach::Rank| {
        let reach = rank.reach_count as usize;
        let bar = "█".repeat((reach * BAR).div_ceil(widest.max(1)));
        let more = if reach > rank.nearest.len() { ", …" } else { "" };
        let nearest = format!("{}{more}", rank.nearest.join(", "));
        vec![rank.node.to_owned(), rank.kind.to_string(), format!("{reach:digits$} {bar}"), nearest]
    };
    let rows: Vec<_> = shown.iter().map(row).collect();
    output::table(&mut out, &["Node", "Kind", "Reach", "Nearest"], &rows)?;
    if let Some(next) = rest.first() {
        let (rest, most) = (count(rest.len(), "more node"), next.reach_count);
        writeln!(out, "… and {rest}, reaching at most {most}; `--format json` lists all")?;
    }
    assumptions(out, &answer.assumptions)
}

fn share(some: usize, others: usize) -> String {
    match (some, others) {
        (0, _) => "no other node".to_owned(),
        (_, 1) => "the only other node".to_owned(),
        (2, 2) => "both other nodes".to_owned(),
        _ if some == others => format!("all {others} other nodes"),
        _ => format!("{some} of the {others} other nodes"),
    }
}

fn stages(
    mildest: &[ReachedNode],
    reviewed: &[ReachedNode],
    later: &[ReachedNode],
) -> Vec<(&'static str, String)> {
    let open = mildest.iter().filter(|entry| entry.gate == Gate::Open);
    vec![
        ("Now", or_else(names(open), "nothing")),
        ("After an approval", or_else(names(reviewed), "nothing more")),
        ("After own moves", or_else(names(later), "nothing more")),
    ]
}

/// The nodes by their access, strongest first.
fn names<'e>(
    entries: impl IntoIterator<Item = &'e ReachedNode<'e>, IntoIter: Clone>,
) -> Option<String> {
    let entries = entries.into_iter();
    let group = |access: Impact| {
        let nodes = entries.clone().filter(|entry| entry.access == access).map(|entry| entry.node);
        listed(nodes).map(|nodes| format!("{FAINT}{access}{FAINT:#} {}", printable(&nodes)))
    };
    let groups: Vec<_> =
        [Impact::Write, Impact::Influence, Impact::Read].into_iter().filter_map(group).collect();
    Some(groups.join("; ")).filter(|text| !text.is_empty())
}

fn or_else(names: Option<String>, none: &str) -> String {
    names.unwrap_or_else(|| format!("{GOOD}{none}{GOOD:#}"))
}

fn summary(out: &mut dyn Write, rows: &[(&str, String)]) -> io::Result<()> {
    writeln!(out)?;
    rows.iter()
        .try_for_each(|(label, text)| writeln!(out, "  {STRONG}{label:17}{STRONG:#}  {text}"))
}

pub(super) fn assumptions(out: &mut dyn Write, all: &[String]) -> io::Result<()> {
    writeln!(out, "\n{FAINT}Assumptions{FAINT:#}")?;
    all.iter().try_for_each(|line| writeln!(out, "  {FAINT}- {}{FAINT:#}", printable(line)))
}
