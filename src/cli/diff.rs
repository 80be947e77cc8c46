//! `opgate diff`.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::builder::styling::Style;
use serde::Serialize;

use super::options::Global;
use super::output::{self, BAD, DOUBTFUL, FAINT, GOOD, Outcome};
use super::proving::ProofArgs;
use crate::analysis::check::{Diff, LossReason, LostRequirement, PolicyChange};
use crate::analysis::reach::{Gain, NewReach};
use crate::base::diagnostic::{Position, printable};
use crate::project;

/// Items of one section in Markdown, so that it fits a comment on a pull request.
const MOST_IN_MARKDOWN: usize = 25;

/// Say what a change of policy makes possible and impossible; fail unless nothing loosens
#[derive(clap::Args)]
#[command(after_help = "Example:\n  opgate diff base/policy.opg policy.opg --format markdown")]
pub(super) struct Args {
    /// The policy as it was: a file or std/NAME
    old: PathBuf,
    /// The policy as it is now
    new: PathBuf,
    #[command(flatten)]
    proof: ProofArgs,
    /// The form of the output
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// For people
    Text,
    /// The same facts, for programs
    Json,
    /// For a pull request
    Markdown,
}

#[derive(Serialize)]
struct Report<'a> {
    ok: bool,
    #[serde(flatten)]
    diff: Diff,
    #[serde(skip_serializing_if = "Option::is_none")]
    reach: Option<NewReach<'a>>,
}

struct Section {
    title: &'static str,
    style: Style,
    items: Vec<Item>,
}

struct Item {
    /// With names in backticks.
    headline: String,
    position: Option<Position>,
    lines: Vec<String>,
}

pub(super) fn run(args: Args, global: &Global) -> Outcome {
    let (old, new) = (project::load(&args.old)?, project::load(&args.new)?);
    let grounds = args.proof.load(global)?;
    let diff = old.diff(&new, &grounds.options());
    let reach = grounds.system().map(|system| system.new_reach(&old, &new));
    let ok =
        diff.is_no_looser() && reach.as_ref().is_none_or(|it| it.gains.is_empty() && !it.truncated);
    let report = Report { ok, diff, reach };
    match args.format {
        Format::Json => output::json(&report)?,
        Format::Text => text(&mut output::text(), &report)?,
        Format::Markdown => markdown(&mut output::raw(), &report)?,
    }
    Ok(output::status(ok))
}

fn text(out: &mut impl Write, report: &Report<'_>) -> io::Result<()> {
    let sections = report.sections();
    for Section { title, style, items } in &sections {
        writeln!(out, "{style}{title}{style:#}")?;
        for Item { headline, position, lines } in items {
            let at = position.as_ref().map(|it| format!(" {FAINT}({it}){FAINT:#}"));
            writeln!(out, "  {}{}", printable(headline), at.unwrap_or_default())?;
            lines.iter().try_for_each(|line| writeln!(out, "      {}", printable(line)))?;
        }
        writeln!(out)?;
    }
    let style = if report.ok { GOOD } else { BAD };
    writeln!(out, "{style}{}{style:#}", report.summary(&sections))?;
    out.flush()
}

fn markdown(out: &mut impl Write, report: &Report<'_>) -> io::Result<()> {
    let sections = report.sections();
    writeln!(out, "## Policy change: {}", report.summary(&sections))?;
    for Section { title, items, .. } in &sections {
        writeln!(out, "\n### {title}")?;
        for Item { headline, position, lines } in items.iter().take(MOST_IN_MARKDOWN) {
            let at = position.as_ref().map(|it| format!(" ({})", escaped(&it.to_string())));
            writeln!(out, "\n- {}{}", with_code(headline), at.unwrap_or_default())?;
            // An indented block has no fence for its text to close.
            lines.iter().take(1).try_for_each(|_| writeln!(out))?;
            lines.iter().try_for_each(|line| writeln!(out, "      {}", printable(line)))?;
        }
        if let Some(more @ 1..) = items.len().checked_sub(MOST_IN_MARKDOWN) {
            writeln!(out, "\n- and {more} more")?;
        }
    }
    out.flush()
}

/// Keeps the names as code, unless one holds a backtick itself.
fn with_code(headline: &str) -> String {
    let pieces: Vec<&str> = headline.split('`').collect();
    if pieces.len().is_multiple_of(2) || pieces.iter().skip(1).step_by(2).any(|it| it.is_empty()) {
        return escaped(headline);
    }
    let each = pieces.iter().enumerate().map(|(place, piece)| match place % 2 {
        0 => escaped(piece),
        _ => format!("`{}`", printable(piece)),
    });
    each.collect()
}

fn escaped(text: &str) -> String {
    let is_special = |c: char| r"\`*_[]<>&|~@#!$".contains(c);
    printable(text)
        .chars()
        .flat_map(|c| is_special(c).then_some('\\').into_iter().chain([c]))
        .collect()
}

impl Report<'_> {
    fn sections(&self) -> Vec<Section> {
        let changes = |all: &[PolicyChange]| all.iter().map(Item::of_change).collect::<Vec<_>>();
        let gains = self.reach.iter().flat_map(|it| &it.gains).map(Item::of_gain);
        let mut unproved = changes(&self.diff.unproved);
        unproved.extend(self.reach.iter().filter(|it| it.truncated).map(|_| Item {
            headline: "a limit cut the search for new reach short".to_owned(),
            position: None,
            lines: Vec::new(),
        }));
        let lost = self.diff.requirements.iter().map(Item::of_requirement);
        let all = [
            ("Loosened", BAD, changes(&self.diff.loosened)),
            ("New reach", BAD, gains.collect()),
            ("Not shown to be safe", DOUBTFUL, unproved),
            ("Tightened", GOOD, changes(&self.diff.tightened)),
            ("Requirements lost", BAD, lost.collect()),
        ];
        let all = all.into_iter().filter(|(.., items)| !items.is_empty());
        all.map(|(title, style, items)| Section { title, style, items }).collect()
    }

    fn summary(&self, sections: &[Section]) -> String {
        let counts =
            sections.iter().map(|it| format!("{}: {}", it.title.to_lowercase(), it.items.len()));
        match counts.collect::<Vec<_>>().join(", ") {
            counts if counts.is_empty() => "nothing loosened, and nothing tightened".to_owned(),
            counts if self.ok => format!("nothing loosened; {counts}"),
            counts => counts,
        }
    }
}

impl Item {
    fn of_change(change: &PolicyChange) -> Self {
        let example =
            change.example.as_ref().map_or("no example was found".to_owned(), ToString::to_string);
        let lines = example.lines().map(str::to_owned).collect();
        Self { headline: change.message.clone(), position: change.position.clone(), lines }
    }

    fn of_requirement(lost: &LostRequirement) -> Self {
        let what = match lost.status {
            LossReason::Dropped => "is dropped",
            LossReason::Weakened => "no longer says as much",
            LossReason::Refuted => "is now refuted",
            LossReason::Unproved => "is no longer proved",
        };
        let steps = lost.trace.iter().flatten().map(ToString::to_string);
        let lines = steps.chain(lost.message.clone()).collect();
        Self {
            headline: format!("`{}` {what}", lost.name),
            position: Some(lost.position.clone()),
            lines,
        }
    }

    fn of_gain(Gain { from, to, at_start, .. }: &Gain<'_>) -> Self {
        let when = if *at_start { "" } else { ", in some later state" };
        let (access, gate) = (to.access, to.gate);
        let headline = format!("`{from}` reaches `{}` ({access}, {gate}){when}", to.node);
        let start = if to.hops < to.path.len() { "" } else { "… → " };
        Self { headline, position: None, lines: vec![start.to_owned() + &to.path.join(" → ")] }
    }
}
