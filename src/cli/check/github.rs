//! Findings as GitHub Actions workflow commands, which annotate a pull request's lines.

use std::io::{self, Write};

use super::annotation::{Annotation, Location};
use crate::base::diagnostic::{Severity, printable};

pub(super) fn write(out: &mut impl Write, annotation: &Annotation) -> io::Result<()> {
    let Annotation { code, location: Location { start, end }, .. } = annotation;
    let command = match annotation.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
    };
    let file = escape(&start.file).replace(':', "%3A").replace(',', "%2C");
    write!(out, "::{command} file={file},line={},col={}", start.line, start.column)?;
    if let Some((_, after)) =
        end.filter(|(line, after)| *line == start.line && *after > start.column)
    {
        write!(out, ",endColumn={}", after - 1)?;
    }
    let related = annotation.related.iter().map(|(it, label)| format!("{}: {label}", it.start));
    let lines = annotation.lines.iter().cloned().chain(related).map(|line| escape(&line));
    writeln!(out, ",title={code}::{}", lines.collect::<Vec<_>>().join("%0A"))
}

/// With its line breaks escaped, no text can start a command of its own.
fn escape(line: &str) -> String {
    printable(line).replace('%', "%25")
}
