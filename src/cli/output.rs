//! Printing and exit codes, shared by all commands.
//!
//! Text that comes from a user's file or from an agent must go through `printable` before it is
//! printed, so that escape sequences in it can't control the terminal.

use std::error::Error;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::{AnsiColor, Style};
use serde::Serialize;

use crate::base::diagnostic::{Diagnostic, Diagnostics, printable};
use crate::base::value::duration;
use crate::project;

/// What a command returns: its exit code if it ran to the end, or else the error that stopped it.
pub(super) type CliResult = Result<ExitCode, CliError>;

/// Any error that stops a command, such as wrong usage or unreadable input. See [`report_error`].
pub(super) type CliError = Box<dyn Error + Send + Sync>;

// In a format string, `{GOOD}` turns a style on and `{GOOD:#}` turns it off.
pub(super) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(super) const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub(super) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(super) const STRONG: Style = Style::new().bold();
pub(super) const FAINT: Style = Style::new().dimmed();

/// The exit code for wrong usage or unreadable input.
const EXIT_ERROR: u8 = 2;
/// The exit code that a shell reports for a process that SIGPIPE ended.
const EXIT_BROKEN_PIPE: u8 = 141;

const STDOUT_BUFFER_BYTES: usize = 64 * 1024;
/// A longer cell is still printed whole, but doesn't widen its column for the other rows.
const MAX_COLUMN_WIDTH: usize = 200;

/// Returns exit code 0 if `ok`, or else 1, which means that a check failed or a request was
/// refused.
pub(super) fn exit_code(ok: bool) -> ExitCode {
    if ok { ExitCode::SUCCESS } else { ExitCode::from(1) }
}

/// Returns buffered standard output that drops styles unless it is a terminal. The caller must
/// flush it, or a failed write goes unnoticed.
pub(super) fn styled_stdout() -> impl Write {
    BufWriter::with_capacity(STDOUT_BUFFER_BYTES, anstream::stdout().lock())
}

/// Returns buffered standard output that passes every byte through. The caller must flush it.
pub(super) fn raw_stdout() -> BufWriter<io::StdoutLock<'static>> {
    BufWriter::with_capacity(STDOUT_BUFFER_BYTES, io::stdout().lock())
}

/// Prints `value` to standard output as one line of JSON.
pub(super) fn print_json(value: &impl Serialize) -> io::Result<()> {
    let mut out = raw_stdout();
    write_json_line(&mut out, value)?;
    out.flush()
}

pub(super) fn write_json_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}

/// Writes each diagnostic with its source line. The text is always coloured, so `out` must be a
/// stream that drops colours where they aren't wanted.
pub(super) fn write_diagnostics<'a>(
    out: &mut impl Write,
    diagnostics: impl IntoIterator<Item = &'a Diagnostic>,
) -> io::Result<()> {
    for diagnostic in diagnostics {
        writeln!(out, "{}\n", diagnostic.render(true))?;
    }
    Ok(())
}

/// Writes rows of unstyled text in aligned columns, under a row of headings.
pub(super) fn write_table(
    out: &mut impl Write,
    headings: &[&str],
    rows: &[Vec<String>],
) -> io::Result<()> {
    let mut widths: Vec<usize> = headings.iter().map(|heading| heading.chars().count()).collect();
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            let cell_width = printable(cell).chars().count().min(MAX_COLUMN_WIDTH);
            *width = cell_width.max(*width);
        }
    }

    writeln!(out, "{STRONG}{}{STRONG:#}", format_row(headings, &widths))?;
    for row in rows {
        writeln!(out, "{}", format_row(row, &widths))?;
    }
    Ok(())
}

fn format_row(cells: &[impl AsRef<str>], widths: &[usize]) -> String {
    let mut line = String::new();
    for (cell, &width) in cells.iter().zip(widths) {
        line += &format!("{:width$}  ", printable(cell.as_ref()));
    }
    line.trim_end().to_owned()
}

/// Escapes one line for use as XML text or as an attribute's value.
///
/// XML can't represent most control characters, U+FFFE or U+FFFF, so those are replaced.
pub(super) fn escape_xml(line: &str) -> String {
    printable(line)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// Formats a count with its noun, such as `1 rule` or `2 rules`.
pub(super) fn pluralize(count: usize, noun: &str) -> String {
    let suffix = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{suffix}")
}

/// Formats a duration in its two largest units, rounding down, such as `4m12s` or `2d5h`.
/// A negative duration is shown as zero.
pub(super) fn approximate_duration(millis: i64) -> String {
    const SECOND: i64 = 1_000;
    const MINUTE: i64 = 60 * SECOND;
    const HOUR: i64 = 60 * MINUTE;
    const DAY: i64 = 24 * HOUR;

    let precision = match millis {
        DAY.. => HOUR,
        HOUR.. => MINUTE,
        _ => SECOND,
    };
    duration::format(millis.max(0) / precision * precision)
}

/// Prints the error that stopped a command to standard error, and returns the exit code for it.
pub(super) fn report_error(error: &(dyn Error + 'static)) -> ExitCode {
    // A closed pipe, as in `opgate check | head -1`, needs no message. It must not exit with 0
    // though, because the part of the report that was lost may have been a failure.
    if let Some(io_error) = error.downcast_ref::<io::Error>()
        && io_error.kind() == io::ErrorKind::BrokenPipe
    {
        return ExitCode::from(EXIT_BROKEN_PIPE);
    }

    // If standard error can't be written either, only the exit code is left to tell the user.
    let _ = write_error(&mut AutoStream::new(io::stderr().lock(), ColorChoice::Auto), error);
    ExitCode::from(EXIT_ERROR)
}

fn write_error(out: &mut impl Write, error: &(dyn Error + 'static)) -> io::Result<()> {
    if let Some(diagnostics) = error.downcast_ref::<Diagnostics>() {
        return write_diagnostics(out, &diagnostics.0);
    }
    if let Some(project::Error::Invalid(diagnostics)) = error.downcast_ref::<project::Error>() {
        return write_diagnostics(out, &diagnostics.0);
    }

    // Each line is escaped separately, so that the message keeps its line breaks.
    let message = error.to_string();
    let lines: Vec<_> = message.lines().map(printable).collect();
    writeln!(out, "{BAD}error{BAD:#}: {}", lines.join("\n"))
}

/// The error for a file or folder that a command can't write.
#[derive(Debug, thiserror::Error)]
#[error("cannot write `{}`: {source}", path.display())]
pub(super) struct FileWriteError {
    pub path: PathBuf,
    pub source: io::Error,
}
