//! `opgate send` sends an op, such as `hold` or `terminate`, to one session or to a group.
//!
//! A session's policy first *accepts* or refuses the op. An accepted op becomes *applied* once the
//! agent's loop confirms that it has carried the op out, which is what `--wait` waits for.

pub(super) mod arguments;

use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::live::{ConnectionArgs, SelectorArgs, parse_duration};
use super::options::{GlobalArgs, OutputFormat};
use super::output::{self, BAD, CliError, CliResult, GOOD, WARNING, pluralize};
use super::ps;
use crate::base::diagnostic::printable;
use crate::control::service::{Error, Json, Op, OpStatus, Selector, SendResponse, Service};
use crate::engine::policy::Policy;
use arguments::{TypedArgument, arguments_to_json};

/// Send an op to a session, or to every session in a lane, in a wave or with a label
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    /// The name of the op
    op: String,
    /// The session's id, followed by the op's arguments as NAME=VALUE; leave the id out when using
    /// --lane, --wave or --label
    #[arg(value_name = "SESSION|NAME=VALUE")]
    words: Vec<String>,
    #[command(flatten)]
    selector: SelectorArgs,
    /// Show how each selected session would respond, without changing anything
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    /// Wait until the agent confirms that it has carried out the op
    #[arg(long)]
    wait: bool,
    /// How long to wait
    #[arg(long, default_value = "1m", value_parser = parse_duration, requires = "wait")]
    timeout: Duration,
    /// Refuse the op unless the session is at this revision, as shown by `opgate ps`
    #[arg(long, value_name = "N")]
    if_revision: Option<u64>,
    /// An idempotency key: an op that is sent again with the same key is accepted only once
    #[arg(long, alias = "idempotency-key")]
    key: Option<String>,
    /// Send the op in this role [default: operator; inside a session, that session's agent]
    #[arg(long)]
    role: Option<String>,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: OutputFormat,
    #[command(flatten)]
    connection: ConnectionArgs,
}

const EXAMPLE: &str = "Example:
  opgate send hold build-7 --wait
  opgate send redirect build-7 goal=\"fix the login bug\"
  opgate send drain --lane auth --dry-run

`opgate ops` lists a policy's ops. The exit status is 1 if a session refuses the op, or if --wait \
is given and a session doesn't apply it in time.";

/// Who an op is sent to.
enum Recipients<'a> {
    Session(&'a str),
    Group(Selector),
}

/// What the command does besides sending the op.
#[derive(Clone, Copy, PartialEq, Eq)]
enum SendMode {
    Normal,
    DryRun,
    Wait,
}

#[derive(Debug, thiserror::Error)]
enum SendUsageError {
    #[error("name a session, or give --lane, --wave or --label")]
    NoRecipients,
    #[error("--dry-run is for a lane, a wave or a label")]
    DryRunForOneSession,
}

pub(super) fn run(args: Args, _: &GlobalArgs) -> CliResult {
    let mode = if args.dry_run {
        SendMode::DryRun
    } else if args.wait {
        SendMode::Wait
    } else {
        SendMode::Normal
    };
    let (recipients, assignments) = split_words(&args.words, args.selector.into(), mode)?;

    let service = args.connection.connect_as_sender(args.role.as_deref())?;
    let op = Op {
        name: args.op.clone(),
        args: build_arguments(&service, &recipients, &args.op, assignments)?,
        if_revision: args.if_revision,
        key: args.key,
    };

    let mut responses = match &recipients {
        Recipients::Session(id) => vec![service.send(id, op)?],
        Recipients::Group(selector) => service.broadcast(selector.clone(), op, args.dry_run)?,
    };
    if mode == SendMode::Wait {
        wait_until_applied(&service, &mut responses, args.timeout)?;
    }

    match (args.format, &recipients) {
        (OutputFormat::Json, Recipients::Session(_)) => output::print_json(&responses[0])?,
        (OutputFormat::Json, Recipients::Group(_)) => output::print_json(&responses)?,
        (OutputFormat::Text, _) => print_text(&args.op, &responses, mode)?,
    }

    let has_succeeded = |response: &SendResponse| {
        let is_applied = response.status == Some(OpStatus::Applied);
        response.ruling.passed() && (is_applied || mode != SendMode::Wait)
    };
    Ok(output::exit_code(!responses.is_empty() && responses.iter().all(has_succeeded)))
}

/// Works out the recipients, and returns them with the words that are left for the op's arguments.
/// The first word is a session's id, unless options have selected a group.
fn split_words(
    words: &[String],
    selector: Selector,
    mode: SendMode,
) -> Result<(Recipients<'_>, &[String]), SendUsageError> {
    if selector != Selector::default() {
        return Ok((Recipients::Group(selector), words));
    }

    let (session, assignments) = words.split_first().ok_or(SendUsageError::NoRecipients)?;
    if mode == SendMode::DryRun {
        return Err(SendUsageError::DryRunForOneSession);
    }
    Ok((Recipients::Session(session), assignments))
}

fn build_arguments(
    service: &Service,
    recipients: &Recipients<'_>,
    op_name: &str,
    assignments: &[String],
) -> Result<Json, CliError> {
    if assignments.is_empty() {
        return Ok(Json::default());
    }

    let policy = find_policy(service, recipients)?;
    let mut arguments = Vec::new();
    for assignment in assignments {
        arguments.push(TypedArgument::parse(assignment)?);
    }
    Ok(arguments_to_json(policy.as_deref(), op_name, &arguments)?)
}

/// Returns the policy that gives the op's arguments their types. For a group, that is the policy
/// of its first session.
fn find_policy(
    service: &Service,
    recipients: &Recipients<'_>,
) -> Result<Option<Arc<Policy>>, Error> {
    let result = match recipients {
        Recipients::Session(id) => service.policy(id),
        Recipients::Group(selector) => match service.sessions(selector.clone(), false)?.first() {
            Some(first) => service.policy(&first.session),
            None => return Ok(None),
        },
    };

    match result {
        Ok(policy) => Ok(Some(policy)),
        // The op is sent anyway, so that its own response tells the user what is wrong.
        Err(Error::Refused { .. }) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Waits for each accepted op, and updates its status. `timeout` covers all of them together.
fn wait_until_applied(
    service: &Service,
    responses: &mut [SendResponse],
    timeout: Duration,
) -> Result<(), Error> {
    let started_at = Instant::now();
    for response in responses {
        if response.status == Some(OpStatus::Accepted)
            && let Some(op_id) = &response.id
        {
            let time_left = timeout.saturating_sub(started_at.elapsed());
            response.status = Some(service.op_status(&response.session, op_id, time_left)?);
        }
    }
    Ok(())
}

fn print_text(op_name: &str, responses: &[SendResponse], mode: SendMode) -> io::Result<()> {
    let mut out = output::styled_stdout();
    if responses.is_empty() {
        writeln!(out, "no live session is selected")?;
    }

    for response in responses {
        // An op that only observes a session, such as `query`, responds with the session's status.
        if let Some(status) = &response.observed {
            ps::write_session_details(&mut out, status)?;
            continue;
        }

        write!(out, "{}: {} ", printable(&response.session), printable(op_name))?;
        if response.ruling.passed() {
            write_acceptance(&mut out, response, mode)?;
        } else {
            write_refusal(&mut out, response, mode)?;
        }
    }
    out.flush()
}

fn write_refusal(out: &mut impl Write, response: &SendResponse, mode: SendMode) -> io::Result<()> {
    let result = if mode == SendMode::DryRun { "would be refused" } else { "refused" };
    // The ruling's text starts with its verdict, which `result` replaces.
    let ruling = response.ruling.to_string();
    writeln!(out, "{BAD}{result}{BAD:#}{}", ruling.trim_start_matches("fail"))
}

fn write_acceptance(
    out: &mut impl Write,
    response: &SendResponse,
    mode: SendMode,
) -> io::Result<()> {
    let (style, result) = match response.status {
        Some(OpStatus::Accepted) if mode == SendMode::Wait => {
            (WARNING, "accepted, but not applied in time")
        }
        Some(OpStatus::Undelivered) => (BAD, "undelivered"),
        _ if response.ruling.noop => (GOOD, "changes nothing"),
        _ if mode == SendMode::DryRun => (GOOD, "would be accepted"),
        status => (GOOD, status.map_or("", OpStatus::name)),
    };
    write!(out, "{style}{result}{style:#}")?;

    if mode != SendMode::DryRun
        && let Some(op_id) = &response.id
    {
        let note = if response.repeated { ", sent before" } else { "" };
        write!(out, " ({op_id}{note})")?;
    }

    write!(out, "; {}", printable(response.ruling.state.as_deref().unwrap_or_default()))?;
    if !response.cascaded.is_empty() {
        write!(out, "; also to {}", pluralize(response.cascaded.len(), "descendant"))?;
    }
    writeln!(out)
}
