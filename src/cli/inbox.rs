//! `opgate inbox`.

use std::io::{self, Write};

use jiff::Timestamp;

use super::live::{Live, Selection, roughly};
use super::options::{Format, Global};
use super::output::{self, DOUBTFUL, Outcome, STRONG};
use crate::base::diagnostic::printable;
use crate::control::service::ApprovalRequest;

const EXAMPLE: &str = "Example:
  opgate inbox
  opgate send approve build-7 call=c-41
  opgate send deny build-7 call=c-42 note=\"use the staging database\"";

/// List the calls that wait for a person's approval
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    /// Only this session's calls
    session: Option<String>,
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
    let mut questions = service.inbox(args.selection.into())?;
    if let Some(id) = &args.session {
        service.status(id)?;
        questions.retain(|question| question.session == *id);
    }
    if args.format == Format::Json {
        output::json(&questions)?;
        return Ok(output::status(true));
    }
    let mut out = output::text();
    questions.iter().try_for_each(|question| show(&mut out, question))?;
    match questions.len() {
        0 => writeln!(out, "no call waits")?,
        waiting => writeln!(out, "{} waiting", output::count(waiting, "call"))?,
    }
    out.flush()?;
    Ok(output::status(true))
}

/// The arguments are shown whole, since they are what a person approves.
fn show(out: &mut impl Write, question: &ApprovalRequest) -> io::Result<()> {
    let ApprovalRequest { session, call, tool, args, .. } = question;
    let left = roughly(question.expires.as_millisecond() - Timestamp::now().as_millisecond());
    let (session, tool) = (printable(session), printable(tool));
    writeln!(out, "{STRONG}{session} {call}{STRONG:#}  {tool}, expires in {left}")?;
    writeln!(out, "  args {}", printable(&args.to_string()))?;
    if let Some(cwd) = &question.cwd {
        writeln!(out, "  in   {}", printable(cwd))?;
    }
    write!(
        out,
        "  why  {DOUBTFUL}{}{DOUBTFUL:#}",
        printable(question.reason.as_deref().unwrap_or_default())
    )?;
    if let Some(explanation) = &question.explanation {
        write!(out, ": {explanation}")?;
    }
    writeln!(out, "\n")
}
