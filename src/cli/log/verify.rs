//! `opgate log verify` checks the hash chain of each session's records.
//!
//! A chain can't show that records were removed from its end. That takes a *head*: the hash of each
//! session's last record, which `opgate log head` printed earlier and the user kept elsewhere.

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::base::diagnostic::printable;
use crate::cli::options::{BYTE_ORDER_MARK, OutputFormat};
use crate::cli::output::{self, BAD, CliError, CliResult, GOOD, pluralize};
use crate::control::service::{LogHead, Service, VerifyReport};
use crate::project;

/// This is enough for the head of a log with several million sessions.
const MAX_HEAD_FILE_BYTES: usize = 1 << 30;

#[derive(Debug, thiserror::Error)]
enum VerifyInputError {
    #[error("{} is not what `opgate log head` prints: {source}", path.display())]
    InvalidHead { path: PathBuf, source: serde_json::Error },
    #[error("the log is empty, so there is nothing to verify; is this the right store?")]
    EmptyLog,
}

pub(super) fn run(service: &Service, head_path: Option<&Path>, format: OutputFormat) -> CliResult {
    let head = head_path.map(read_head).transpose()?;
    let report = service.verify(head.as_ref())?;

    // A mistyped path opens a new, empty store, which must not pass for the real one.
    if report.ok && report.records == 0 {
        return Err(VerifyInputError::EmptyLog.into());
    }

    match format {
        OutputFormat::Json => output::print_json(&report)?,
        OutputFormat::Text => print_text(&report)?,
    }
    Ok(output::exit_code(report.ok))
}

fn read_head(path: &Path) -> Result<LogHead, CliError> {
    let text = project::read_text(path, MAX_HEAD_FILE_BYTES)?;
    let head = serde_json::from_str(text.trim_start_matches(BYTE_ORDER_MARK))
        .map_err(|source| VerifyInputError::InvalidHead { path: path.to_owned(), source })?;
    Ok(head)
}

fn print_text(report: &VerifyReport) -> Result<(), CliError> {
    let mut out = output::styled_stdout();
    for error in &report.flaws {
        writeln!(out, "{}: record {}: {}", printable(&error.session), error.number, error.problem)?;
    }

    let (style, result) = if report.ok { (GOOD, "intact") } else { (BAD, "broken") };
    let records = pluralize(report.records.try_into()?, "record");
    let sessions = pluralize(report.sessions, "session");
    write!(out, "{style}{result}{style:#}: {records} in {sessions}")?;
    if report.erased > 0 {
        write!(out, ", {} erased", report.erased)?;
    }
    writeln!(out)?;
    Ok(out.flush()?)
}
