//! `opgate check`.

use std::io::{self, Write};
use std::path::PathBuf;

use indicatif::{HumanCount, ProgressBar};
use serde::Serialize;

use super::govern::RiskArgs;
use super::options::{Format, Global};
use super::output::{self, BAD, DOUBTFUL, FAINT, GOOD, Outcome, count};
use crate::check::{Limits, Options, Proof, Status, Subject};
use crate::diagnostic::{Diagnostic, Severity, printable};
use crate::{compose, limits, project};

/// Compile a policy and prove its requirements
#[derive(clap::Args)]
#[command(after_help = "Example:\n  opgate check policy.opg --topology topology.toml")]
pub(super) struct Args {
    /// The policies, as files or std/NAME
    files: Vec<PathBuf>,
    /// The topology, or Compose project, for requirements about nodes [default: that of opgate.toml]
    #[arg(long, value_name = "FILE")]
    topology: Option<PathBuf>,
    #[command(flatten)]
    risk: RiskArgs,
    /// Past so many reachable states, a requirement is `unknown`
    #[arg(long, value_name = "N", default_value_t = limits::GRAPH_STATES)]
    max_states: usize,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// The violations of one requirement that text shows.
const MOST_VIOLATIONS: usize = 20;

/// Of all the files together.
#[derive(Serialize)]
struct Report {
    ok: bool,
    states: Option<usize>,
    diagnostics: Vec<Diagnostic>,
    requirements: Vec<Proof>,
}

pub(super) fn run(args: Args, global: &Global) -> Outcome {
    let mut report =
        Report { ok: true, states: Some(0), diagnostics: Vec::new(), requirements: Vec::new() };
    let spinner = ProgressBar::new_spinner();
    let progress =
        |states| spinner.set_message(format!("{} states so far", HumanCount(states as u64)));
    let topology = match args.topology {
        None => global.settings()?.topology,
        given => given,
    };
    let today = global.today();
    let load = |file| project::topology::load(&[file], &compose::Options::default(), today);
    let system = topology.map(load).transpose()?;
    let scorer = system.as_ref().map(|_| args.risk.scorer(global)).transpose()?;
    let options = Options {
        limits: Limits { max_states: args.max_states, progress: Some(&progress) },
        subject: (system.as_ref().zip(scorer.as_ref())).map(|(system, scorer)| Subject {
            system,
            scorer,
            today,
        }),
    };
    for path in global.policy_paths(args.files)? {
        let mut states = None;
        match project::load(path) {
            Ok(policy) => {
                let proofs = policy.prove(&options);
                states = proofs.states;
                report.requirements.extend(proofs.requirements);
            }
            Err(project::Error::Invalid(errors)) => report.diagnostics.extend(errors.0),
            Err(unreadable) => return Err(unreadable.into()),
        }
        report.states = report.states.zip(states).map(|(before, more)| before + more);
    }
    spinner.finish_and_clear();
    report.ok = report.requirements.iter().all(Proof::passes)
        && report.diagnostics.iter().all(|diagnostic| diagnostic.severity < Severity::Error);
    match args.format {
        Format::Json => output::json(&report)?,
        Format::Text => show(&report)?,
    }
    Ok(output::status(report.ok))
}

fn show(report: &Report) -> io::Result<()> {
    let mut out = output::text();
    output::diagnostics(&mut out, &report.diagnostics)?;
    report.requirements.iter().try_for_each(|proof| show_proof(&mut out, proof))?;
    let proved = report.requirements.iter().filter(|proof| proof.status == Status::Proved).count();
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
        Status::Proved if proof.vacuous => (BAD, "vacuous"),
        Status::Proved => return writeln!(out, "{GOOD}proved{GOOD:#}   {}", proof.name),
        Status::Refuted => (BAD, "refuted"),
        Status::Unknown => (DOUBTFUL, "unknown"),
    };
    writeln!(out, "{style}{word}{style:#}  {} {FAINT}({}){FAINT:#}", proof.name, proof.position)?;
    if let Some(trace) = &proof.trace {
        writeln!(
            out,
            "         a new session{}",
            if trace.is_empty() { ", before any move" } else { ", then:" }
        )?;
        trace.iter().zip(1..).try_for_each(|(step, n)| writeln!(out, "{n:>10}. {step}"))?;
    }
    for violation in proof.violations.iter().take(MOST_VIOLATIONS) {
        writeln!(out, "         {}", printable(&violation.to_string()))?;
    }
    if let more @ 1.. = proof.violations.len().saturating_sub(MOST_VIOLATIONS) {
        writeln!(out, "         … and {more} more; `--format json` lists them")?;
    }
    proof.message.iter().try_for_each(|message| writeln!(out, "         {}", printable(message)))
}
