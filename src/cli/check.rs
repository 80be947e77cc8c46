//! `opgate check`.

mod annotation;
mod github;
mod sarif;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use indicatif::{HumanCount, ProgressBar};
use rustc_hash::FxHashSet;
use serde::Serialize;

use super::blast;
use super::options::Global;
use super::output::{self, BAD, DOUBTFUL, FAINT, GOOD, Outcome, count};
use super::proving::ProofArgs;
use crate::analysis::check::{CheckReport, Proof, ProofStatus};
use crate::base::diagnostic::{Diagnostic, Severity, printable};
use crate::project;
use annotation::Annotation;

/// Compile a policy, prove its requirements and lint it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  opgate check policy.opg --topology topology.toml")]
pub(super) struct Args {
    /// The policies, as files or std/NAME [default: that of opgate.toml]
    files: Vec<PathBuf>,
    #[command(flatten)]
    proof: ProofArgs,
    /// Fail on a warning too
    #[arg(long)]
    deny_warnings: bool,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// For people
    #[default]
    Text,
    /// The same facts, for programs
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// Annotations, for GitHub Actions
    Github,
}

/// The violations of one requirement that text shows.
const MOST_VIOLATIONS: usize = 20;

/// Of all the files together.
#[derive(Default, Serialize)]
struct Report {
    ok: bool,
    states: Option<usize>,
    diagnostics: Vec<Diagnostic>,
    requirements: Vec<Proof>,
    /// Each policy, with how many of the diagnostics and of the requirements it gave.
    #[serde(skip)]
    shares: Vec<(PathBuf, usize, usize)>,
    /// What each agent of the topology reaches, as text. `opgate blast` has it for programs.
    #[serde(skip)]
    reach: Vec<u8>,
}

pub(super) fn run(args: Args, global: &Global) -> Outcome {
    let mut report = Report { states: Some(0), ..Report::default() };
    let spinner = ProgressBar::new_spinner();
    let progress =
        |states| spinner.set_message(format!("{} states so far", HumanCount(states as u64)));
    let grounds = args.proof.load(global)?;
    let mut options = grounds.options();
    options.limits.progress = Some(&progress);
    for path in global.policy_paths(args.files)? {
        let path = from_here(&path);
        match project::load(path) {
            Ok(policy) => {
                let CheckReport { diagnostics, proofs } = policy.check(&options);
                report.add(path, proofs.states, diagnostics, proofs.requirements);
                if let (Some(system), Format::Text) = (grounds.system(), args.format) {
                    blast::agents(&mut report.reach, system, &policy)?;
                }
            }
            Err(project::Error::Invalid(errors)) => report.add(path, None, errors.0, Vec::new()),
            Err(unreadable) => return Err(unreadable.into()),
        }
    }
    spinner.finish_and_clear();
    let fails = if args.deny_warnings { Severity::Warning } else { Severity::Error };
    report.ok = report.requirements.iter().all(Proof::passes)
        && report.diagnostics.iter().all(|diagnostic| diagnostic.severity < fails);
    match args.format {
        Format::Json => output::json(&report)?,
        Format::Sarif => output::json(&sarif::log(&report.annotations()))?,
        Format::Text | Format::Github => show(&report, args.format)?,
    }
    Ok(output::status(report.ok))
}

/// `path` from the working folder if it lies there, which is how `use` names a file too.
pub(super) fn from_here(path: &Path) -> &Path {
    let here = std::env::current_dir().unwrap_or_default();
    let short = path.strip_prefix(".").or_else(|_| path.strip_prefix(here)).ok();
    short
        .filter(|short| short.file_name().is_some() && project::built_in_name(short).is_none())
        .unwrap_or(path)
}

impl Report {
    fn add(
        &mut self,
        policy: &Path,
        states: Option<usize>,
        mut diagnostics: Vec<Diagnostic>,
        requirements: Vec<Proof>,
    ) {
        // A file that several of the policies use is reported once.
        if !self.diagnostics.is_empty() {
            let key = |it: &Diagnostic| (it.position.to_string(), it.message.clone());
            let known: FxHashSet<_> = self.diagnostics.iter().map(key).collect();
            diagnostics.retain(|diagnostic| !known.contains(&key(diagnostic)));
        }
        self.states = self.states.zip(states).map(|(before, more)| before + more);
        self.shares.push((policy.to_owned(), diagnostics.len(), requirements.len()));
        self.diagnostics.extend(diagnostics);
        self.requirements.extend(requirements);
    }

    fn annotations(&self) -> Vec<Annotation> {
        let (mut diagnostics, mut proofs) = (self.diagnostics.iter(), self.requirements.iter());
        let mut all = Vec::new();
        for (policy, found, required) in &self.shares {
            let (diagnostics, proofs) =
                (diagnostics.by_ref().take(*found), proofs.by_ref().take(*required));
            all.extend(diagnostics.map(|diagnostic| Annotation::of_diagnostic(diagnostic, policy)));
            all.extend(proofs.filter_map(|proof| Annotation::of_proof(proof, policy)));
        }
        all
    }
}

fn show(report: &Report, format: Format) -> io::Result<()> {
    let mut out = output::text();
    if format == Format::Github {
        report.annotations().iter().try_for_each(|it| github::write(&mut out, it))?;
    } else {
        output::diagnostics(&mut out, &report.diagnostics)?;
        report.requirements.iter().try_for_each(|proof| show_proof(&mut out, proof))?;
    }
    if !report.reach.is_empty() {
        out.write_all(&report.reach)?;
        writeln!(out)?;
    }
    let proved = report.requirements.iter().filter(|proof| proof.passes()).count();
    let of = |severity| {
        report.diagnostics.iter().filter(|diagnostic| diagnostic.severity == severity).count()
    };
    let (errors, warnings) = (of(Severity::Error), of(Severity::Warning));
    let summary = [
        report.states.map(|states| count(states, "state")),
        (report.states.is_some() || !report.requirements.is_empty()).then(|| {
            format!("{proved} of {} proved", count(report.requirements.len(), "requirement"))
        }),
        (errors > 0).then(|| count(errors, "error")),
        (warnings > 0).then(|| count(warnings, "warning")),
    ];
    let (style, word) = if report.ok { (GOOD, "ok") } else { (BAD, "failed") };
    writeln!(
        out,
        "{style}{word}{style:#}: {}",
        summary.into_iter().flatten().collect::<Vec<_>>().join(", ")
    )?;
    out.flush()
}

pub(super) fn show_proof(out: &mut impl Write, proof: &Proof) -> io::Result<()> {
    let (style, word) = match proof.status {
        ProofStatus::Proved if proof.vacuous => (BAD, "vacuous"),
        ProofStatus::Proved => return writeln!(out, "{GOOD}proved{GOOD:#}   {}", proof.name),
        ProofStatus::Refuted => (BAD, "refuted"),
        ProofStatus::Unknown => (DOUBTFUL, "unknown"),
    };
    writeln!(out, "{style}{word}{style:#}  {} {FAINT}({}){FAINT:#}", proof.name, proof.position)?;
    evidence(proof).iter().try_for_each(|line| writeln!(out, "         {}", printable(line)))
}

/// The lines that show why a requirement is not proved.
fn evidence(proof: &Proof) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(trace) = &proof.trace {
        let then = if trace.is_empty() { "before any move" } else { "then:" };
        lines.push(format!("a new session, {then}"));
        lines.extend(trace.iter().zip(1..).map(|(step, n)| format!("{n}. {step}")));
    }
    lines.extend(proof.violations.iter().take(MOST_VIOLATIONS).map(ToString::to_string));
    if let more @ 1.. = proof.violations.len().saturating_sub(MOST_VIOLATIONS) {
        lines.push(format!("… and {more} more; `--format json` lists them"));
    }
    lines.extend(proof.message.clone());
    lines
}
