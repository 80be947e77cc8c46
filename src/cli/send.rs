//! `opgate send`.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use super::live::{Live, Selection, parse_duration};
use super::options::{Format, Global, cwd_and_home};
use super::output::{self, BAD, DOUBTFUL, Failure, GOOD, Outcome};
use super::ps;
use crate::base::diagnostic::printable;
use crate::base::value::Type;
use crate::base::value::path::{self, BaseDirs};
use crate::control::service::{Error, Json, Op, OpStatus, Selector, SendResponse, Service};
use crate::engine::policy::Policy;
use crate::engine::wire::as_json;

const EXAMPLE: &str = "Example:
  opgate send hold build-7 --wait
  opgate send redirect build-7 goal=\"fix the login bug\"
  opgate send drain --lane auth --dry-run

`opgate ops` lists a policy's ops. It exits 1 if a session refuses, or with --wait doesn't apply it.";

/// Send an op to a session, or to a lane, a wave or a label
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    /// The op's name
    op: String,
    /// The session, unless a lane, wave or label is given; then each argument as NAME=VALUE
    #[arg(value_name = "SESSION|NAME=VALUE")]
    words: Vec<String>,
    #[command(flatten)]
    selection: Selection,
    /// Show what each selected session would answer, and change nothing
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    /// Return only when the loop has witnessed the op
    #[arg(long)]
    wait: bool,
    /// How long to wait
    #[arg(long, default_value = "1m", value_parser = parse_duration, requires = "wait")]
    timeout: Duration,
    /// Refuse the op unless the session is at this revision
    #[arg(long, value_name = "N")]
    if_revision: Option<u64>,
    /// An idempotency key: sent again with the same one, the op is accepted only once
    #[arg(long, alias = "idempotency-key")]
    key: Option<String>,
    /// The role to send it in [default: operator, or within a session its agent]
    #[arg(long)]
    role: Option<String>,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    live: Live,
}

pub(super) fn run(args: Args, _: &Global) -> Outcome {
    let selector = Selector::from(args.selection);
    let (session, assignments) = match args.words.split_first() {
        _ if selector != Selector::default() => (None, args.words.as_slice()),
        Some(_) if args.dry_run => return Err("--dry-run is for a lane, a wave or a label".into()),
        Some((session, rest)) => (Some(session.as_str()), rest),
        None => return Err("name a session, or give --lane, --wave or --label".into()),
    };
    let service = args.live.sender(args.role.as_deref())?;
    let arguments = match assignments {
        [] => Json::default(),
        _ => arguments(policy(&service, session, &selector)?.as_deref(), &args.op, assignments)?,
    };
    let op =
        Op { name: args.op.clone(), args: arguments, if_revision: args.if_revision, key: args.key };
    let mut answers = match session {
        Some(session) => vec![service.send(session, op)?],
        None => service.broadcast(selector, op, args.dry_run)?,
    };
    if args.wait {
        wait(&service, &mut answers, args.timeout)?;
    }
    match (args.format, answers.as_slice()) {
        (Format::Json, [only]) if session.is_some() => output::json(only)?,
        (Format::Json, all) => output::json(&all)?,
        (Format::Text, all) => {
            let mut out = output::text();
            if all.is_empty() {
                writeln!(out, "no live session is selected")?;
            }
            all.iter()
                .try_for_each(|sent| show(&mut out, &args.op, sent, args.dry_run, args.wait))?;
            out.flush()?;
        }
    }
    let went_well = |sent: &SendResponse| {
        sent.ruling.passed() && (!args.wait || sent.status == Some(OpStatus::Applied))
    };
    Ok(output::status(!answers.is_empty() && answers.iter().all(went_well)))
}

/// The policy that gives the arguments their types. Without one, the op's own answer says why.
fn policy(
    service: &Service,
    session: Option<&str>,
    selector: &Selector,
) -> Result<Option<std::sync::Arc<Policy>>, Error> {
    let session = match session {
        Some(session) => Some(session.to_owned()),
        None => {
            service.sessions(selector.clone(), false)?.into_iter().next().map(|first| first.session)
        }
    };
    match session.map(|session| service.policy(&session)).transpose() {
        Err(Error::Refused { .. }) => Ok(None),
        found => found,
    }
}

/// The JSON object that `NAME=VALUE` words stand for. A `path` may be relative to this process.
pub(super) fn arguments(
    policy: Option<&Policy>,
    op: &str,
    assignments: &[String],
) -> Result<Json, Failure> {
    let parameters = policy.and_then(|policy| Some(&policy[*policy.names.ops.get(op)?].parameters));
    let (cwd, home) = cwd_and_home();
    let member = |assignment: &String| {
        let (name, text) = assignment.split_once('=').ok_or_else(|| {
            format!("`{assignment}` is no argument: write NAME=VALUE, and give a session or a selector but not both")
        })?;
        let ty = parameters
            .and_then(|record| Some(&record.fields[record.find(name)?].1))
            .unwrap_or(&Type::Text);
        let bases = BaseDirs { cwd: cwd.as_deref(), home: home.as_deref() };
        let resolved = (*ty.present() == Type::Path && !text.is_empty())
            .then(|| path::resolve(text, bases).ok());
        let json = as_json(resolved.flatten().as_deref().unwrap_or(text), ty);
        Ok(format!("{}:{json}", serde_json::Value::from(name)))
    };
    let members = assignments.iter().map(member).collect::<Result<Vec<_>, Failure>>()?;
    Ok(format!("{{{}}}", members.join(",")).parse()?)
}

fn wait(service: &Service, answers: &mut [SendResponse], timeout: Duration) -> Result<(), Error> {
    let start = Instant::now();
    for sent in answers.iter_mut().filter(|sent| sent.status == Some(OpStatus::Accepted)) {
        if let Some(id) = &sent.id {
            sent.status =
                Some(service.fate(&sent.session, id, timeout.saturating_sub(start.elapsed()))?);
        }
    }
    Ok(())
}

fn show(
    out: &mut impl Write,
    op: &str,
    sent: &SendResponse,
    dry_run: bool,
    waited: bool,
) -> io::Result<()> {
    if let Some(status) = &sent.observed {
        return ps::show(out, status);
    }
    let (session, op) = (printable(&sent.session), printable(op));
    if !sent.ruling.passed() {
        let reason = sent.ruling.to_string();
        let word = if dry_run { "would be refused" } else { "refused" };
        return writeln!(
            out,
            "{session}: {op} {BAD}{word}{BAD:#}{}",
            reason.trim_start_matches("fail")
        );
    }
    let (style, word) = match sent.status {
        Some(OpStatus::Accepted) if waited => (DOUBTFUL, "accepted, but not applied in time"),
        Some(OpStatus::Undelivered) => (BAD, "undelivered"),
        _ if sent.ruling.noop => (GOOD, "changes nothing"),
        _ if dry_run => (GOOD, "would be accepted"),
        status => (GOOD, status.map_or("", OpStatus::name)),
    };
    write!(out, "{session}: {op} {style}{word}{style:#}")?;
    if let Some(id) = sent.id.as_ref().filter(|_| !dry_run) {
        write!(out, " ({id}{})", if sent.repeated { ", sent before" } else { "" })?;
    }
    write!(out, "; {}", printable(sent.ruling.state.as_deref().unwrap_or_default()))?;
    if !sent.cascaded.is_empty() {
        write!(out, "; also to {}", output::count(sent.cascaded.len(), "descendant"))?;
    }
    writeln!(out)
}
