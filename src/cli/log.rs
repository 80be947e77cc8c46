//! `opgate log` prints the log, which has a record of everything that happens in each session.
//!
//! Each session's records form a hash chain, so that tampering can be detected. The subcommands
//! check those chains ([`verify`]), decide past requests again under another policy ([`replay`]),
//! and erase the arguments from records.

mod replay;
pub(super) mod summary;
mod verify;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::live::{ConnectionArgs, parse_duration};
use super::options::{GlobalArgs, OutputFormat};
use super::output::{self, BAD, CliResult, FAINT, GOOD, WARNING};
use crate::base::diagnostic::printable;
use crate::control::service::{LogFilter, Record, Service};
use crate::engine::policy::Verdict;

/// With `--follow`, how long one request waits for new records before it is made again.
const FOLLOW_TIMEOUT: Duration = Duration::from_secs(20);

/// Print the log of decisions, check it for tampering, or replay it under another policy
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    #[command(subcommand)]
    subcommand: Option<LogSubcommand>,
    /// Print only this session's records; put `--` before an id that is also a subcommand's name
    session: Option<String>,
    /// Print only records with this verdict: pass, review or fail
    #[arg(long, value_parser = parse_verdict)]
    verdict: Option<Verdict>,
    /// Print only records with this reason code
    #[arg(long)]
    reason: Option<String>,
    /// Print only records that this rule or trip decided
    #[arg(long)]
    rule: Option<String>,
    /// Print only records from this time on, given as a date, a time, or an age such as 2h
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Timestamp>,
    /// Print only records from before this time, given as for --since
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Timestamp>,
    /// Print only records after the one with this cursor, the number at the start of its line
    #[arg(
        long,
        alias = "cursor",
        value_name = "CURSOR",
        default_value_t = 0,
        hide_default_value = true
    )]
    after: u64,
    /// Keep running, and print each new record
    #[arg(long, short, conflicts_with = "until")]
    follow: bool,
    /// The output format
    #[arg(long, value_enum, default_value_t, global = true)]
    format: OutputFormat,
    #[command(flatten)]
    connection: ConnectionArgs,
}

const EXAMPLE: &str = "Example:
  opgate log build-7 --follow
  opgate log --verdict fail --since 2h
  opgate log head > head.json && opgate log verify --head head.json
  opgate log replay --policy stricter.opg";

#[derive(clap::Subcommand)]
enum LogSubcommand {
    /// Check that no record has been edited, removed or reordered
    #[command(after_help = "Example:\n  opgate log verify --head head.json")]
    Verify {
        /// The earlier output of `opgate log head`, which reveals records removed from the end
        #[arg(long, value_name = "FILE")]
        head: Option<PathBuf>,
    },
    /// Print the hash of each session's last record, to keep outside the store for `verify --head`
    #[command(after_help = "Example:\n  opgate log head > head.json")]
    Head,
    /// List the past decisions that would be different under --policy
    #[command(after_help = "Example:\n  opgate log replay --policy stricter.opg")]
    Replay {
        /// Replay only this session's decisions
        session: Option<String>,
    },
    /// Erase the arguments from the records of a session that has ended; the log still verifies
    #[command(after_help = "Example:\n  opgate log erase build-7")]
    Erase {
        /// The session's id
        session: String,
    },
}

#[derive(Debug, thiserror::Error)]
enum LogArgError {
    #[error("it is pass, review or fail")]
    InvalidVerdict,
    #[error("write a date (2027-01-31), a time (2027-01-31T09:00, or with Z) or an age (2h)")]
    InvalidTime,
}

/// The JSON output of `opgate log erase`.
#[derive(Serialize)]
struct EraseReport<'a> {
    /// The session's id.
    erased: &'a str,
}

pub(super) fn run(args: Args, global: &GlobalArgs) -> CliResult {
    let service = args.connection.connect()?;
    match &args.subcommand {
        None => print_records(&service, args),
        Some(LogSubcommand::Verify { head }) => verify::run(&service, head.as_deref(), args.format),
        Some(LogSubcommand::Head) => {
            output::print_json(&service.head()?)?;
            Ok(ExitCode::SUCCESS)
        }
        Some(LogSubcommand::Replay { session }) => {
            replay::run(&service, global, session.as_deref(), args.format)
        }
        Some(LogSubcommand::Erase { session }) => erase(&args.connection, session, args.format),
    }
}

fn print_records(service: &Service, args: Args) -> CliResult {
    let mut filter = LogFilter {
        session: args.session,
        verdict: args.verdict,
        reason: args.reason.map(|reason| reason.to_uppercase()),
        rule: args.rule,
        since: args.since,
        until: args.until,
        after: args.after.try_into()?,
        live: args.follow,
    };
    let timeout = if args.follow { FOLLOW_TIMEOUT } else { Duration::ZERO };
    let mut out: Box<dyn Write> = match args.format {
        OutputFormat::Json => Box::new(output::raw_stdout()),
        OutputFormat::Text => Box::new(output::styled_stdout()),
    };

    loop {
        let page = service.log(filter.clone(), timeout)?;
        for record in &page.records {
            match args.format {
                OutputFormat::Json => output::write_json_line(&mut out, record)?,
                OutputFormat::Text => write_record(&mut out, record)?,
            }
        }
        out.flush()?;

        if !page.more && !args.follow {
            return Ok(ExitCode::SUCCESS);
        }
        filter.after = page.cursor;
    }
}

fn write_record(out: &mut impl Write, record: &Record) -> io::Result<()> {
    let envelope = &record.envelope;
    write!(out, "{FAINT}{:>5} {:.0}{FAINT:#} ", record.cursor, envelope.time)?;
    write!(out, "{} {:<11} ", printable(&envelope.session), envelope.event.name())?;

    if let Some(verdict) = envelope.verdict {
        let style = match verdict {
            Verdict::Pass => GOOD,
            Verdict::Review => WARNING,
            Verdict::Fail => BAD,
        };
        write!(out, "{style}{verdict}{style:#} ")?;
    }
    writeln!(out, "{}", printable(&summary::summarise_record(record)))
}

fn erase(connection: &ConnectionArgs, session: &str, format: OutputFormat) -> CliResult {
    // Erasing changes the store, so inside a session it is attempted only as that session's agent.
    connection.connect_as_sender(None)?.erase(session)?;

    match format {
        OutputFormat::Json => output::print_json(&EraseReport { erased: session })?,
        OutputFormat::Text => {
            writeln!(io::stdout(), "erased the payloads of {}", printable(session))?
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn parse_verdict(text: &str) -> Result<Verdict, LogArgError> {
    for (name, verdict) in Verdict::NAMES {
        if name.eq_ignore_ascii_case(text) {
            return Ok(verdict);
        }
    }
    Err(LogArgError::InvalidVerdict)
}

/// Parses a timestamp, an age such as `2h`, or a date or time in the system's time zone.
fn parse_time(text: &str) -> Result<Timestamp, LogArgError> {
    if let Ok(timestamp) = text.parse() {
        return Ok(timestamp);
    }
    if let Ok(age) = parse_duration(text)
        && let Ok(timestamp) = Timestamp::now().checked_sub(age)
    {
        return Ok(timestamp);
    }

    let local_time: DateTime = text.parse().map_err(|_| LogArgError::InvalidTime)?;
    TimeZone::system().to_timestamp(local_time).map_err(|_| LogArgError::InvalidTime)
}
