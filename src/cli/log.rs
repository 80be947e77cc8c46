//! `opgate log`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde_json::Value;

use super::live::{Live, parse_duration};
use super::options::{CONTROL, Format, Global};
use super::output::{self, BAD, DOUBTFUL, FAINT, GOOD, Outcome};
use crate::base::diagnostic::printable;
use crate::control::service::{LogFilter, LogHead, Record, RecordKind, Service};
use crate::engine::policy::Verdict;
use crate::project::read_text;

/// Room for the heads of several million sessions.
const HEAD_BYTES: usize = 1 << 30;

const EXAMPLE: &str = "Example:
  opgate log build-7 --follow
  opgate log --verdict fail --since 2h
  opgate log head > head.json && opgate log verify --head head.json
  opgate log replay --policy stricter.opg";

/// Read the log of every decision, check it, or judge it again under another policy
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    #[command(subcommand)]
    task: Option<Task>,
    /// Only this session's records; put `--` before one that is named like a command
    session: Option<String>,
    /// Only those with this verdict: pass, review or fail
    #[arg(long, value_parser = parse_verdict)]
    verdict: Option<Verdict>,
    /// Only those with this reason
    #[arg(long)]
    reason: Option<String>,
    /// Only those that this rule or trip decided
    #[arg(long)]
    rule: Option<String>,
    /// Only those from this date or time on, or of so long ago, such as 2h
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Timestamp>,
    /// Only those before this date or time, or so long ago
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Timestamp>,
    /// Only those after the record with this cursor
    #[arg(
        long,
        alias = "cursor",
        value_name = "CURSOR",
        default_value_t = 0,
        hide_default_value = true
    )]
    after: u64,
    /// Stay attached, and print each new record
    #[arg(long, short, conflicts_with = "until")]
    follow: bool,
    /// The form of the output
    #[arg(long, value_enum, default_value_t, global = true)]
    format: Format,
    #[command(flatten)]
    live: Live,
}

#[derive(clap::Subcommand)]
enum Task {
    /// Look for edited, removed and reordered records
    #[command(after_help = "Example:\n  opgate log verify --head head.json")]
    Verify {
        /// What `log head` printed earlier, against which to find a log that was cut short
        #[arg(long, value_name = "FILE")]
        head: Option<PathBuf>,
    },
    /// Print the last record of each session, to keep out of the store's reach
    #[command(after_help = "Example:\n  opgate log head > head.json")]
    Head,
    /// List the past decisions that --policy would change
    #[command(after_help = "Example:\n  opgate log replay --policy stricter.opg")]
    Replay {
        /// Only this session's
        session: Option<String>,
    },
    /// Erase the arguments from an ended session's records, and leave its chain whole
    #[command(after_help = "Example:\n  opgate log erase build-7")]
    Erase {
        /// The session
        session: String,
    },
}

pub(super) fn run(args: Args, global: &Global) -> Outcome {
    let service = args.live.service()?;
    match &args.task {
        None => list(&service, args)?,
        Some(Task::Verify { head }) => return verify(&service, head.as_deref(), args.format),
        Some(Task::Head) => output::json(&service.head()?)?,
        Some(Task::Replay { session }) => {
            return replay(&service, global, session.as_deref(), args.format);
        }
        Some(Task::Erase { session }) => {
            args.live.sender(None)?.erase(session)?;
            match args.format {
                Format::Json => output::json(&serde_json::json!({ "erased": session }))?,
                Format::Text => {
                    writeln!(io::stdout(), "erased the payloads of {}", printable(session))?
                }
            }
        }
    }
    Ok(output::status(true))
}

fn list(service: &Service, args: Args) -> Result<(), output::Failure> {
    let Args { session, verdict, reason, rule, since, until, follow, .. } = args;
    let reason = reason.map(|reason| reason.to_uppercase());
    let after = args.after.try_into()?;
    let mut filter =
        LogFilter { session, verdict, reason, rule, since, until, after, live: follow };
    let mut out: Box<dyn Write> = match args.format {
        Format::Json => Box::new(output::raw()),
        Format::Text => Box::new(output::text()),
    };
    let patience = if follow { Duration::from_secs(20) } else { Duration::ZERO };
    loop {
        let page = service.log(filter.clone(), patience)?;
        for record in &page.records {
            match args.format {
                Format::Json => output::json_line(&mut out, record)?,
                Format::Text => show(&mut out, record)?,
            }
        }
        out.flush()?;
        if !page.more && !follow {
            return Ok(());
        }
        filter.after = page.cursor;
    }
}

fn show(out: &mut impl Write, record: &Record) -> io::Result<()> {
    let Record { cursor, envelope, .. } = record;
    let session = printable(&envelope.session);
    write!(
        out,
        "{FAINT}{cursor:>5} {:.0}{FAINT:#} {session} {:<11} ",
        envelope.time,
        envelope.event.name()
    )?;
    if let Some(verdict) = envelope.verdict {
        let style = [GOOD, DOUBTFUL, BAD][verdict as usize];
        write!(out, "{style}{verdict}{style:#} ")?;
    }
    writeln!(out, "{}", printable(&summary(record)))
}

/// What a record says, after its event and its verdict, in one line.
pub(super) fn summary(record: &Record) -> String {
    let (envelope, lineage) = (&record.envelope, record.lineage.as_ref());
    let mut words = Vec::from_iter(envelope.reason.clone());
    if !matches!(
        envelope.event,
        RecordKind::Created | RecordKind::Attached | RecordKind::Usage | RecordKind::Ended
    ) {
        words.push(envelope.name.clone());
    }
    words.extend(lineage.and_then(|lineage| match envelope.event {
        RecordKind::Op | RecordKind::Call => brief(&lineage.trigger["args"]),
        RecordKind::Usage => {
            let amounts = lineage.trigger.as_object()?.iter();
            let amounts =
                amounts.filter(|(_, amount)| amount.as_f64().is_some_and(|amount| amount > 0.0));
            Some(
                amounts
                    .map(|(axis, amount)| format!("{axis}={amount}"))
                    .collect::<Vec<_>>()
                    .join(" "),
            )
        }
        RecordKind::Note => brief(&lineage.trigger),
        _ => Some(lineage.action_taken.clone()),
    }));
    words.extend(envelope.id.iter().map(|id| format!("({id})")));
    words.extend(envelope.rule.iter().map(|rule| format!("by {rule}")));
    words.extend((envelope.event == RecordKind::Op).then(|| format!("from {}", envelope.sender)));
    words.extend(envelope.from.iter().map(|from| format!("[{from} -> {}]", envelope.state)));
    words.join(" ")
}

/// The start of some arguments, if there are any.
fn brief(args: &Value) -> Option<String> {
    const LONGEST: usize = 100;
    let text = Some(args.to_string()).filter(|text| text != "{}" && text != "null")?;
    let end = text.floor_char_boundary(LONGEST);
    Some(format!("{}{}", &text[..end], if end < text.len() { "…" } else { "" }))
}

fn verify(service: &Service, head: Option<&Path>, format: Format) -> Outcome {
    let read = |file: &Path| -> Result<LogHead, output::Failure> {
        let text = read_text(file, HEAD_BYTES)?;
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|why| {
            format!("{} is not what `opgate log head` prints: {why}", file.display()).into()
        })
    };
    let verified = service.verify(head.map(read).transpose()?.as_ref())?;
    // A mistyped path opens a new store, which must not pass for the real one.
    if verified.ok && verified.records == 0 {
        return Err(
            "the log is empty, so there is nothing to verify; is this the right store?".into()
        );
    }
    if format == Format::Json {
        output::json(&verified)?;
        return Ok(output::status(verified.ok));
    }
    let mut out = output::text();
    for flaw in &verified.flaws {
        writeln!(out, "{}: record {}: {}", printable(&flaw.session), flaw.number, flaw.problem)?;
    }
    let (style, word) = if verified.ok { (GOOD, "intact") } else { (BAD, "broken") };
    let records = output::count(verified.records.try_into()?, "record");
    write!(
        out,
        "{style}{word}{style:#}: {records} in {}",
        output::count(verified.sessions, "session")
    )?;
    if verified.erased > 0 {
        write!(out, ", {} erased", verified.erased)?;
    }
    writeln!(out)?;
    out.flush()?;
    Ok(output::status(verified.ok))
}

fn replay(service: &Service, global: &Global, session: Option<&str>, format: Format) -> Outcome {
    if !global.has_policy()? {
        return Err("name the policy to judge by, with --policy".into());
    }
    let replay = service.replay(&global.load_policy(CONTROL)?, session)?;
    if format == Format::Json {
        output::json(&replay)?;
        return Ok(output::status(replay.changed.is_empty()));
    }
    let answer = |verdict: Verdict, reason: &Option<String>| match reason {
        Some(reason) => format!("{verdict} {reason}"),
        None => verdict.to_string(),
    };
    let row = |changed: &crate::control::service::ChangedDecision| {
        vec![
            changed.session.clone(),
            changed.number.to_string(),
            answer(changed.was, &changed.was_reason),
            answer(changed.verdict, &changed.reason),
            changed.rule.clone().unwrap_or_else(|| "-".to_owned()),
            format!("{} {}", changed.name, brief(&changed.args).unwrap_or_default()),
        ]
    };
    let mut out = output::text();
    if !replay.changed.is_empty() {
        let rows: Vec<_> = replay.changed.iter().map(row).collect();
        output::table(
            &mut out,
            &["SESSION", "RECORD", "WAS", "WOULD BE", "RULE", "REQUEST"],
            &rows,
        )?;
    }
    let judged = output::count(replay.judged.try_into()?, "decision");
    write!(out, "{} of {judged} would change", replay.changed.len())?;
    if replay.skipped > 0 {
        write!(out, "; {} masked, cut or erased, and not judged", replay.skipped)?;
    }
    writeln!(out)?;
    out.flush()?;
    Ok(output::status(replay.changed.is_empty()))
}

fn parse_verdict(text: &str) -> Result<Verdict, &'static str> {
    let mut names = Verdict::NAMES.into_iter();
    let named = names.find(|(name, _)| name.eq_ignore_ascii_case(text));
    named.map(|(_, verdict)| verdict).ok_or("it is pass, review or fail")
}

/// A date or a time without an offset is in the system's time zone.
fn parse_time(text: &str) -> Result<Timestamp, &'static str> {
    let ago = || Timestamp::now().checked_sub(parse_duration(text).ok()?).ok();
    let civil = || TimeZone::system().to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let time = text.parse().ok().or_else(ago).or_else(civil);
    time.ok_or("write a date (2027-01-31), a time (2027-01-31T09:00, or with Z) or an age (2h)")
}
