//! `opgate ps`.

use std::io::{self, Write};

use serde_json::Value;

use super::live::{Live, Selection, roughly};
use super::options::{Format, Global};
use super::output::{self, Outcome};
use crate::base::diagnostic::printable;
use crate::control::service::{Delivery, SessionStatus};
use crate::host::hook::is_dormant;

/// List sessions, with what they have used and the ops that they have yet to take
#[derive(clap::Args)]
#[command(after_help = "Example:\n  opgate ps --all --lane auth\n  opgate ps build-7")]
pub(super) struct Args {
    /// Show this session in full
    #[arg(conflicts_with_all = ["all", "lane", "wave", "labels"])]
    session: Option<String>,
    /// Include the sessions that have ended, and the conversations whose host has exited
    #[arg(long, short)]
    all: bool,
    #[command(flatten)]
    selection: Selection,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    live: Live,
}

pub(super) fn run(args: Args, _: &Global) -> Outcome {
    let service = args.live.service()?;
    let mut sessions = match &args.session {
        Some(id) => vec![service.status(id)?],
        None => service.sessions(args.selection.into(), args.all)?,
    };
    if args.format == Format::Json {
        output::json(&sessions)?;
        return Ok(output::status(true));
    }
    let hides = !args.all && args.session.is_none();
    let dormant = sessions.extract_if(.., |status| hides && is_dormant(status)).count();
    let mut out = output::text();
    match sessions.as_slice() {
        [] => writeln!(out, "no {}sessions", if args.all { "" } else { "live " })?,
        [only] if args.session.is_some() => show(&mut out, only)?,
        _ => {
            let heading = ["SESSION", "STATE", "REV", "LANE", "TIME", "USED", "WAITING"];
            output::table(&mut out, &heading, &sessions.iter().map(row).collect::<Vec<_>>())?;
        }
    }
    if dormant > 0 {
        writeln!(
            out,
            "--all adds {} whose host has exited",
            output::count(dormant, "conversation")
        )?;
    }
    out.flush()?;
    Ok(output::status(true))
}

fn row(status: &SessionStatus) -> Vec<String> {
    let or_dash = |text: String| if text.is_empty() { "-".to_owned() } else { text };
    vec![
        status.session.clone(),
        state(status),
        status.revision.to_string(),
        or_dash(status.lane.clone().unwrap_or_default()),
        roughly(status.wall_ms),
        or_dash(usage(status)),
        or_dash(waiting(status)),
    ]
}

fn state(status: &SessionStatus) -> String {
    match &status.cause {
        Some(cause) => format!("{} ({cause})", status.state),
        None => status.state.clone(),
    }
}

/// Each axis that is used or limited, such as `3/10 turns`.
pub(super) fn usage(status: &SessionStatus) -> String {
    let used = &status.used;
    let axes = [
        ("turns", used.turns.to_string(), "turn_limit"),
        ("tokens", used.tokens.to_string(), "token_limit"),
        ("context", used.context_tokens.unwrap_or(0).to_string(), "context_limit"),
        ("calls", used.calls.to_string(), "call_limit"),
        ("questions", used.questions.to_string(), "question_limit"),
        ("spent", used.spend.normalize().to_string(), "spend_limit"),
    ];
    let shown = axes.into_iter().filter_map(|(axis, amount, limit)| {
        match status.vars.get(limit).filter(|limit| !limit.is_null()) {
            Some(limit) => Some(format!("{amount}/{limit} {axis}")),
            None => (amount != "0").then(|| format!("{amount} {axis}")),
        }
    });
    shown.collect::<Vec<_>>().join(", ")
}

fn waiting(status: &SessionStatus) -> String {
    const SHOWN: usize = 3;
    let name = |op: &Delivery| format!("{}{}", op.op, if op.overdue { " (overdue)" } else { "" });
    let mut items: Vec<String> = status.pending.iter().take(SHOWN).map(name).collect();
    items.extend(
        status.pending.len().checked_sub(SHOWN + 1).map(|more| format!("{} more", more + 1)),
    );
    items.extend((status.asking > 0).then(|| format!("{} in the inbox", status.asking)));
    items.join(", ")
}

/// One session in full.
pub(super) fn show(out: &mut impl Write, status: &SessionStatus) -> io::Result<()> {
    let mut line = |name: &str, text: &str| match text {
        "" => Ok(()),
        _ => writeln!(out, "{name:<9} {}", printable(text)),
    };
    line("session", &status.session)?;
    line("state", &format!("{}, revision {}", state(status), status.revision))?;
    for (name, text) in [("parent", &status.parent), ("lane", &status.lane), ("wave", &status.wave)]
    {
        line(name, text.as_deref().unwrap_or_default())?;
    }
    line("labels", &status.labels.join(", "))?;
    line("policy", status.policy.get(..12).unwrap_or_default())?;
    line("time", &format!("{} since {:.0}", roughly(status.wall_ms), status.created))?;
    line("used", &usage(status))?;
    let says_little = |value: &Value| {
        value.is_null()
            || *value == false
            || *value == 0
            || value.as_array().is_some_and(Vec::is_empty)
    };
    for (name, value) in status.vars.iter().filter(|(_, value)| !says_little(value)) {
        line("var", &format!("{name} = {value}"))?;
    }
    for op in &status.pending {
        let note = if op.overdue { "overdue" } else { "accepted" };
        line(
            "op",
            &format!("{} {} from {}, {note}, lands {}", op.id, op.op, op.sender, op.at.name()),
        )?;
    }
    line(
        "inbox",
        &if status.asking > 0 { output::count(status.asking, "call") } else { String::new() },
    )
}
