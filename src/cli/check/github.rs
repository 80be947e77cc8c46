//! Prints annotations as GitHub Actions workflow commands, which mark lines of a pull request.
//!
//! A workflow command is one line, such as `::error file=a.opg,line=3,col=1,title=CODE::message`.

use std::io::{self, Write};

use super::annotation::{Annotation, FileRegion};
use crate::base::diagnostic::{Severity, printable};

/// How a workflow command writes a line break in its message.
const LINE_BREAK: &str = "%0A";

pub(super) fn write_annotation(out: &mut impl Write, annotation: &Annotation) -> io::Result<()> {
    let command = match annotation.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
    };
    let FileRegion { start, end } = &annotation.region;
    let file = escape_property(&start.file);
    write!(out, "::{command} file={file},line={},col={}", start.line, start.column)?;

    // GitHub's end column is inclusive, and applies only to a region within one line.
    if let Some(end) = end
        && end.line == start.line
        && end.column > start.column
    {
        write!(out, ",endColumn={}", end.column - 1)?;
    }

    let mut lines: Vec<String> = annotation.lines.iter().map(|line| escape(line)).collect();
    for related in &annotation.related {
        lines.push(escape(&format!("{}: {}", related.region.start, related.label)));
    }
    writeln!(out, ",title={}::{}", annotation.code, lines.join(LINE_BREAK))
}

/// Escapes a line of a message. `printable` escapes line breaks too, so text from a policy can't
/// start a workflow command of its own.
fn escape(line: &str) -> String {
    printable(line).replace('%', "%25")
}

/// Escapes the value of a property, which a colon or a comma would end.
fn escape_property(value: &str) -> String {
    escape(value).replace(':', "%3A").replace(',', "%2C")
}
