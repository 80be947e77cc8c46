//! `opgate inbox` lists the tool calls that a policy has held for a person to approve or deny.

use std::io::{self, Write};
use std::process::ExitCode;

use jiff::Timestamp;

use super::live::{ConnectionArgs, SelectorArgs};
use super::options::{GlobalArgs, OutputFormat};
use super::output::{self, CliResult, STRONG, WARNING, approximate_duration, pluralize};
use crate::base::diagnostic::printable;
use crate::control::service::ApprovalRequest;

/// List the tool calls that are waiting for a person's approval
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    /// List only this session's calls
    session: Option<String>,
    #[command(flatten)]
    selector: SelectorArgs,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: OutputFormat,
    #[command(flatten)]
    connection: ConnectionArgs,
}

const EXAMPLE: &str = "Example:
  opgate inbox
  opgate send approve build-7 call=c-41
  opgate send deny build-7 call=c-42 note=\"use the staging database\"";

pub(super) fn run(args: Args, _: &GlobalArgs) -> CliResult {
    let service = args.connection.connect()?;
    let mut requests = service.inbox(args.selector.into())?;
    if let Some(id) = &args.session {
        // This lookup makes a mistyped id an error, instead of an empty inbox.
        service.status(id)?;
        requests.retain(|request| request.session == *id);
    }

    match args.format {
        OutputFormat::Json => output::print_json(&requests)?,
        OutputFormat::Text => print_text(&requests)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn print_text(requests: &[ApprovalRequest]) -> io::Result<()> {
    let mut out = output::styled_stdout();
    for request in requests {
        write_request(&mut out, request)?;
    }

    match requests.len() {
        0 => writeln!(out, "no call waits")?,
        count => writeln!(out, "{} waiting", pluralize(count, "call"))?,
    }
    out.flush()
}

fn write_request(out: &mut impl Write, request: &ApprovalRequest) -> io::Result<()> {
    let session = printable(&request.session);
    let tool = printable(&request.tool);
    let time_left = time_until_expiry(request);
    writeln!(out, "{STRONG}{session} {}{STRONG:#}  {tool}, expires in {time_left}", request.call)?;

    // The arguments are never shortened, because they are what the person approves.
    writeln!(out, "  args {}", printable(&request.args.to_string()))?;
    if let Some(cwd) = &request.cwd {
        writeln!(out, "  in   {}", printable(cwd))?;
    }

    let style = WARNING;
    let reason = printable(request.reason.as_deref().unwrap_or_default());
    write!(out, "  why  {style}{reason}{style:#}")?;
    if let Some(explanation) = &request.explanation {
        write!(out, ": {explanation}")?;
    }
    writeln!(out, "\n")
}

/// Says how much longer a call will wait for an answer, such as `4m12s`.
pub(super) fn time_until_expiry(request: &ApprovalRequest) -> String {
    approximate_duration(request.expires.as_millisecond() - Timestamp::now().as_millisecond())
}
