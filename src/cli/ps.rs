//! `opgate ps` lists sessions, or shows one session in full.
//!
//! An op is *pending* from when a session accepts it until the agent's loop confirms that it has
//! carried the op out. It is *overdue* if that takes too long.

use std::io::{self, Write};
use std::process::ExitCode;

use serde_json::Value;

use super::live::{ConnectionArgs, SelectorArgs};
use super::options::{GlobalArgs, OutputFormat};
use super::output::{self, CliResult, approximate_duration, pluralize};
use crate::base::diagnostic::printable;
use crate::control::service::{Measure, SessionStatus};
use crate::host::hook::is_dormant;

/// How many of a session's pending ops the table names.
const MAX_LISTED_OPS: usize = 3;
/// How many hex digits of a policy's digest are shown.
const SHORT_DIGEST_LENGTH: usize = 12;

/// List sessions, with their usage and the ops that they have not yet carried out
#[derive(clap::Args)]
#[command(after_help = "Example:\n  opgate ps --all --lane auth\n  opgate ps build-7")]
pub(super) struct Args {
    /// Show this session in full
    #[arg(conflicts_with_all = ["all", "lane", "wave", "labels"])]
    session: Option<String>,
    /// Also show sessions that have ended, and those whose agent program has exited
    #[arg(long, short)]
    all: bool,
    #[command(flatten)]
    selector: SelectorArgs,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: OutputFormat,
    #[command(flatten)]
    connection: ConnectionArgs,
}

pub(super) fn run(args: Args, _: &GlobalArgs) -> CliResult {
    let service = args.connection.connect()?;
    let mut sessions = match &args.session {
        Some(id) => vec![service.status(id)?],
        None => service.sessions(args.selector.into(), args.all)?,
    };
    if args.format == OutputFormat::Json {
        output::print_json(&sessions)?;
        return Ok(ExitCode::SUCCESS);
    }

    let mut out = output::styled_stdout();
    if args.session.is_some() {
        write_session_details(&mut out, &sessions[0])?;
    } else if args.all {
        write_session_table(&mut out, &sessions, "no sessions")?;
    } else {
        // A dormant session hasn't ended, since its conversation can be resumed, but its host (the
        // program that runs the agent) has exited.
        let dormant_count = sessions.extract_if(.., |status| is_dormant(status)).count();
        write_session_table(&mut out, &sessions, "no live sessions")?;
        if dormant_count > 0 {
            let conversations = pluralize(dormant_count, "conversation");
            writeln!(out, "--all adds {conversations} whose host has exited")?;
        }
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn write_session_table(
    out: &mut impl Write,
    sessions: &[SessionStatus],
    message_if_empty: &str,
) -> io::Result<()> {
    if sessions.is_empty() {
        return writeln!(out, "{message_if_empty}");
    }

    let headings = ["SESSION", "STATE", "REV", "LANE", "TIME", "USED", "WAITING"];
    let rows: Vec<_> = sessions.iter().map(table_row).collect();
    output::write_table(out, &headings, &rows)
}

fn table_row(status: &SessionStatus) -> Vec<String> {
    let or_dash = |text: String| if text.is_empty() { "-".to_owned() } else { text };
    vec![
        status.session.clone(),
        describe_state(status),
        status.revision.to_string(),
        or_dash(status.lane.clone().unwrap_or_default()),
        approximate_duration(status.wall_ms),
        or_dash(describe_usage(status)),
        or_dash(describe_waiting(status)),
    ]
}

/// Names the session's state, with the reason if the policy put it there automatically.
fn describe_state(status: &SessionStatus) -> String {
    match &status.cause {
        Some(cause) => format!("{} ({cause})", status.state),
        None => status.state.clone(),
    }
}

/// Lists what the session has used, with any limits, such as `3/10 turns, 1200 tokens`.
pub(super) fn describe_usage(status: &SessionStatus) -> String {
    let mut items = Vec::new();
    for budget in &status.budgets {
        let unit = match budget.measure {
            Measure::Turns => "turns",
            Measure::Tokens => "tokens",
            Measure::ContextTokens => "context",
            Measure::Calls => "calls",
            Measure::Questions => "questions",
            Measure::Spend => "spent",
        };
        items.push(match &budget.limit {
            Some(limit) => format!("{}/{limit} {unit}", budget.used),
            None => format!("{} {unit}", budget.used),
        });
    }
    items.join(", ")
}

/// Lists the session's pending ops, and counts its calls that wait for approval.
fn describe_waiting(status: &SessionStatus) -> String {
    let mut items = Vec::new();
    for pending in status.pending.iter().take(MAX_LISTED_OPS) {
        let note = if pending.overdue { " (overdue)" } else { "" };
        items.push(format!("{}{note}", pending.op));
    }

    let omitted = status.pending.len().saturating_sub(MAX_LISTED_OPS);
    if omitted > 0 {
        items.push(format!("{omitted} more"));
    }
    if status.asking > 0 {
        items.push(format!("{} in the inbox", status.asking));
    }
    items.join(", ")
}

/// Writes one session in full, with one fact on each line.
pub(super) fn write_session_details(
    out: &mut impl Write,
    status: &SessionStatus,
) -> io::Result<()> {
    let state = format!("{}, revision {}", describe_state(status), status.revision);
    let time = format!("{} since {:.0}", approximate_duration(status.wall_ms), status.created);
    write_field(out, "session", &status.session)?;
    write_field(out, "state", &state)?;
    write_field(out, "parent", status.parent.as_deref().unwrap_or_default())?;
    write_field(out, "lane", status.lane.as_deref().unwrap_or_default())?;
    write_field(out, "wave", status.wave.as_deref().unwrap_or_default())?;
    write_field(out, "labels", &status.labels.join(", "))?;
    write_field(out, "policy", status.policy.get(..SHORT_DIGEST_LENGTH).unwrap_or_default())?;
    write_field(out, "time", &time)?;
    write_field(out, "used", &describe_usage(status))?;

    for (name, value) in &status.vars {
        if !is_blank(value) {
            write_field(out, "var", &format!("{name} = {value}"))?;
        }
    }

    for pending in &status.pending {
        let progress = if pending.overdue { "overdue" } else { "accepted" };
        let landing = pending.at.name();
        let op = format!("{} {} from {}", pending.id, pending.op, pending.sender);
        write_field(out, "op", &format!("{op}, {progress}, lands {landing}"))?;
    }

    if status.asking > 0 {
        write_field(out, "inbox", &pluralize(status.asking, "call"))?;
    }
    Ok(())
}

/// Writes a labelled line, unless `text` is empty.
fn write_field(out: &mut impl Write, label: &str, text: &str) -> io::Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    writeln!(out, "{label:<9} {}", printable(text))
}

/// Returns whether a var's value is null, false, zero or an empty list, and so not worth showing.
fn is_blank(value: &Value) -> bool {
    value.is_null() || *value == false || *value == 0 || value.as_array().is_some_and(Vec::is_empty)
}
