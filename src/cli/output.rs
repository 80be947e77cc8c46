//! What commands print, and how they end.

use std::error::Error;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::{AnsiColor, Style};
use serde::Serialize;

use crate::base::diagnostic::{Diagnostic, Diagnostics, printable};
use crate::project;

/// Wrong usage or unreadable input. Text converts with `.into()`.
pub(super) type Failure = Box<dyn Error + Send + Sync>;

pub(super) type Outcome = Result<ExitCode, Failure>;

pub(super) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(super) const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
pub(super) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(super) const STRONG: Style = Style::new().bold();
pub(super) const FAINT: Style = Style::new().dimmed();

/// 0 if all is well, and 1 for a finding or a refusal.
pub(super) fn status(ok: bool) -> ExitCode {
    ExitCode::from(u8::from(!ok))
}

/// Standard output, for people. Styles are dropped unless it is a terminal. Flush it at the end.
pub(super) fn text() -> impl Write {
    BufWriter::with_capacity(1 << 16, anstream::stdout().lock())
}

/// Standard output, for programs. Flush it at the end.
pub(super) fn raw() -> BufWriter<io::StdoutLock<'static>> {
    BufWriter::with_capacity(1 << 16, io::stdout().lock())
}

/// Prints `value` as one line of JSON.
pub(super) fn json(value: &impl Serialize) -> io::Result<()> {
    let mut out = raw();
    json_line(&mut out, value)?;
    out.flush()
}

pub(super) fn json_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}

/// Shows each finding with its source line. `out` drops the colours where they don't belong.
pub(super) fn diagnostics<'a>(
    out: &mut impl Write,
    all: impl IntoIterator<Item = &'a Diagnostic>,
) -> io::Result<()> {
    all.into_iter().try_for_each(|diagnostic| writeln!(out, "{}\n", diagnostic.render(true)))
}

/// Rows of plain text in aligned columns, under a heading.
pub(super) fn table(
    out: &mut impl Write,
    heading: &[&str],
    rows: &[Vec<String>],
) -> io::Result<()> {
    let width = |column: usize| {
        let cells = rows
            .iter()
            .filter_map(|row| row.get(column))
            .map(|cell| printable(cell).chars().count());
        cells.fold(heading[column].chars().count(), usize::max)
    };
    let widths: Vec<usize> = (0..heading.len()).map(width).collect();
    let line = |cells: &mut dyn Iterator<Item = &str>| {
        let padded = cells
            .zip(&widths)
            .map(|(cell, width)| format!("{:width$}  ", printable(cell), width = *width.min(&200)));
        padded.collect::<String>().trim_end().to_owned()
    };
    writeln!(out, "{STRONG}{}{STRONG:#}", line(&mut heading.iter().copied()))?;
    rows.iter().try_for_each(|row| writeln!(out, "{}", line(&mut row.iter().map(String::as_str))))
}

/// One line as XML's text or attribute. XML has no way to write most control characters, or the
/// last two of the basic plane.
pub(super) fn xml(line: &str) -> String {
    printable(line)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// `1 rule`, `2 rules`.
pub(super) fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// Tells the user why the command failed.
pub(super) fn report(failure: &(dyn Error + 'static)) -> ExitCode {
    /// What a shell reports for a process that SIGPIPE ended. A cut report is not a clean one.
    const CLOSED_PIPE: u8 = 141;
    if failure
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::from(CLOSED_PIPE);
    }
    let mut err = AutoStream::new(io::stderr().lock(), ColorChoice::Auto);
    // With standard error gone too, the exit status is all that is left to say.
    let _ = match (failure.downcast_ref::<Diagnostics>(), failure.downcast_ref::<project::Error>())
    {
        (Some(all), _) | (_, Some(project::Error::Invalid(all))) => diagnostics(&mut err, &all.0),
        _ => {
            let lines: Vec<String> =
                failure.to_string().lines().map(|line| printable(line).into_owned()).collect();
            writeln!(err, "{BAD}error{BAD:#}: {}", lines.join("\n"))
        }
    };
    ExitCode::from(2)
}
