//! `opgate check` compiles policies, proves their requirements, and runs the lints.
//!
//! It has two kinds of result. A *diagnostic* is a compile error or a lint's finding. A *proof*
//! says whether one of the policy's `require` statements holds. For CI servers, [`annotation`]
//! turns both into one shape, which [`sarif`] and [`github`] print.

mod annotation;
mod github;
pub(super) mod proof_text;
mod sarif;

use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use indicatif::{HumanCount, ProgressBar};
use rustc_hash::FxHashSet;
use serde::Serialize;

use super::blast;
use super::options::{GlobalArgs, relative_to_cwd};
use super::output::{self, BAD, CliResult, GOOD, pluralize};
use super::proving::ProofArgs;
use crate::analysis::check::{CheckReport, Proof};
use crate::base::diagnostic::{Diagnostic, Severity};
use crate::project;
use annotation::Annotation;

/// Compile a policy, prove its requirements and lint it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  opgate check policy.opg --topology topology.toml")]
pub(super) struct Args {
    /// The policies to check, as files or std/NAME [default: the policy in opgate.toml]
    files: Vec<PathBuf>,
    #[command(flatten)]
    proof: ProofArgs,
    /// Fail if there are warnings
    #[arg(long)]
    deny_warnings: bool,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: CheckFormat,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum CheckFormat {
    /// Text for people to read
    #[default]
    Text,
    /// JSON for programs to read
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// Annotations for GitHub Actions
    Github,
}

/// The results of all the checked policies together. This is also the JSON output.
#[derive(Default, Serialize)]
struct CombinedReport {
    ok: bool,
    /// The total number of states explored, or `None` if some policy has no such count.
    states: Option<usize>,
    diagnostics: Vec<Diagnostic>,
    requirements: Vec<Proof>,
    #[serde(skip)]
    policies: Vec<CheckedPolicy>,
    /// Text that shows what each agent in the topology can reach. Only the text format has it.
    #[serde(skip)]
    reach_text: Vec<u8>,
}

/// One policy, with the ranges that its results take up in a [`CombinedReport`].
struct CheckedPolicy {
    path: PathBuf,
    diagnostics: Range<usize>,
    requirements: Range<usize>,
}

pub(super) fn run(args: Args, global: &GlobalArgs) -> CliResult {
    let spinner = ProgressBar::new_spinner();
    let show_progress = |states: usize| {
        spinner.set_message(format!("{} states so far", HumanCount(states as u64)));
    };
    let inputs = args.proof.load(global)?;
    let mut options = inputs.check_options();
    options.limits.progress = Some(&show_progress);

    let mut report = CombinedReport { states: Some(0), ..CombinedReport::default() };
    for path in global.policies_to_report_on(args.files)? {
        let path = relative_to_cwd(&path);
        let policy = match project::load(path) {
            Ok(policy) => policy,
            // Compile errors belong in the report, but an unreadable file stops the command.
            Err(project::Error::Invalid(errors)) => {
                report.add(path, None, errors.0, Vec::new());
                continue;
            }
            Err(error) => return Err(error.into()),
        };

        let CheckReport { diagnostics, proofs } = policy.check(&options);
        report.add(path, proofs.states, diagnostics, proofs.requirements);
        if args.format == CheckFormat::Text
            && let Some(system) = inputs.system()
        {
            blast::text::write_agents_reach(&mut report.reach_text, system, &policy)?;
        }
    }
    spinner.finish_and_clear();

    let failing_severity = if args.deny_warnings { Severity::Warning } else { Severity::Error };
    report.ok = report.requirements.iter().all(Proof::passes)
        && report.diagnostics.iter().all(|diagnostic| diagnostic.severity < failing_severity);

    match args.format {
        CheckFormat::Text => print_text(&report)?,
        CheckFormat::Json => output::print_json(&report)?,
        CheckFormat::Sarif => output::print_json(&sarif::build_log(&report.annotations()))?,
        CheckFormat::Github => print_github(&report)?,
    }
    Ok(output::exit_code(report.ok))
}

impl CombinedReport {
    /// Adds the results of the policy at `path`.
    fn add(
        &mut self,
        path: &Path,
        states: Option<usize>,
        mut diagnostics: Vec<Diagnostic>,
        requirements: Vec<Proof>,
    ) {
        // Several policies may `use` the same file, whose diagnostics should appear only once.
        if !self.diagnostics.is_empty() {
            let key = |diagnostic: &Diagnostic| {
                (diagnostic.position.to_string(), diagnostic.message.clone())
            };
            let reported: FxHashSet<_> = self.diagnostics.iter().map(key).collect();
            diagnostics.retain(|diagnostic| !reported.contains(&key(diagnostic)));
        }

        self.states = match (self.states, states) {
            (Some(total), Some(added)) => Some(total + added),
            _ => None,
        };

        let first_diagnostic = self.diagnostics.len();
        let first_requirement = self.requirements.len();
        self.diagnostics.extend(diagnostics);
        self.requirements.extend(requirements);
        self.policies.push(CheckedPolicy {
            path: path.to_owned(),
            diagnostics: first_diagnostic..self.diagnostics.len(),
            requirements: first_requirement..self.requirements.len(),
        });
    }

    fn annotations(&self) -> Vec<Annotation> {
        let mut annotations = Vec::new();
        for policy in &self.policies {
            for diagnostic in &self.diagnostics[policy.diagnostics.clone()] {
                annotations.push(Annotation::from_diagnostic(diagnostic, &policy.path));
            }
            for proof in &self.requirements[policy.requirements.clone()] {
                annotations.extend(Annotation::from_proof(proof, &policy.path));
            }
        }
        annotations
    }

    fn count_diagnostics(&self, severity: Severity) -> usize {
        self.diagnostics.iter().filter(|diagnostic| diagnostic.severity == severity).count()
    }
}

fn print_text(report: &CombinedReport) -> io::Result<()> {
    let mut out = output::styled_stdout();
    output::write_diagnostics(&mut out, &report.diagnostics)?;
    for proof in &report.requirements {
        proof_text::write_proof(&mut out, proof)?;
    }

    if !report.reach_text.is_empty() {
        out.write_all(&report.reach_text)?;
        writeln!(out)?;
    }

    write_summary(&mut out, report)?;
    out.flush()
}

fn print_github(report: &CombinedReport) -> io::Result<()> {
    let mut out = output::styled_stdout();
    for annotation in report.annotations() {
        github::write_annotation(&mut out, &annotation)?;
    }

    write_summary(&mut out, report)?;
    out.flush()
}

/// Writes the last line, such as `ok: 96 states, 3 of 3 requirements proved, 1 warning`.
fn write_summary(out: &mut impl Write, report: &CombinedReport) -> io::Result<()> {
    let mut counts = Vec::new();
    if let Some(states) = report.states {
        counts.push(pluralize(states, "state"));
    }
    if report.states.is_some() || !report.requirements.is_empty() {
        let proved = report.requirements.iter().filter(|proof| proof.passes()).count();
        let total = pluralize(report.requirements.len(), "requirement");
        counts.push(format!("{proved} of {total} proved"));
    }
    for (severity, noun) in [(Severity::Error, "error"), (Severity::Warning, "warning")] {
        let count = report.count_diagnostics(severity);
        if count > 0 {
            counts.push(pluralize(count, noun));
        }
    }

    let (style, result) = if report.ok { (GOOD, "ok") } else { (BAD, "failed") };
    writeln!(out, "{style}{result}{style:#}: {}", counts.join(", "))
}
