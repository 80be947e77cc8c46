//! `opgate diff` compares two versions of a policy, and fails unless it can show that the new one
//! allows nothing more than the old one.
//!
//! A change *loosens* a policy if it allows something that was refused, and *tightens* it if it
//! refuses something that was allowed. [`report`] arranges the changes in sections, which are
//! printed as text here or as Markdown by [`markdown`].

mod markdown;
mod report;

use std::io::{self, Write};
use std::path::PathBuf;

use super::options::GlobalArgs;
use super::output::{self, BAD, CliResult, FAINT, GOOD};
use super::proving::ProofArgs;
use crate::base::diagnostic::printable;
use crate::project;
use report::{DiffReport, DiffSection};

/// Show what a change to a policy newly allows or refuses; fail if it may allow more
#[derive(clap::Args)]
#[command(after_help = "Example:\n  opgate diff base/policy.opg policy.opg --format markdown")]
pub(super) struct Args {
    /// The policy before the change, as a file or std/NAME
    old: PathBuf,
    /// The policy after the change
    new: PathBuf,
    #[command(flatten)]
    proof: ProofArgs,
    /// The output format
    #[arg(long, value_enum, default_value_t = DiffFormat::Text)]
    format: DiffFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum DiffFormat {
    /// Text for people to read
    Text,
    /// JSON for programs to read
    Json,
    /// Markdown, for a comment on a pull request
    Markdown,
}

pub(super) fn run(args: Args, global: &GlobalArgs) -> CliResult {
    let old = project::load(&args.old)?;
    let new = project::load(&args.new)?;
    let inputs = args.proof.load(global)?;

    let diff = old.diff(&new, &inputs.check_options());
    let new_reach = inputs.system().map(|system| system.new_reach(&old, &new));
    let report = DiffReport::new(diff, new_reach);

    match args.format {
        DiffFormat::Text => write_text(&mut output::styled_stdout(), &report)?,
        DiffFormat::Json => output::print_json(&report)?,
        DiffFormat::Markdown => markdown::write_report(&mut output::raw_stdout(), &report)?,
    }
    Ok(output::exit_code(report.ok))
}

fn write_text(out: &mut impl Write, report: &DiffReport<'_>) -> io::Result<()> {
    let sections = report.sections();
    for DiffSection { title, style, items } in &sections {
        writeln!(out, "{style}{title}{style:#}")?;
        for item in items {
            write!(out, "  {}", printable(&item.headline))?;
            if let Some(position) = &item.position {
                write!(out, " {FAINT}({position}){FAINT:#}")?;
            }
            writeln!(out)?;

            for line in &item.details {
                writeln!(out, "      {}", printable(line))?;
            }
        }
        writeln!(out)?;
    }

    let style = if report.ok { GOOD } else { BAD };
    writeln!(out, "{style}{}{style:#}", report.summary(&sections))?;
    out.flush()
}
