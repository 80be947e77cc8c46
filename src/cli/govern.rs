//! `opgate govern`: its options, its input, and its report as text. The pipeline is `host::govern`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::live::{ConnectionArgs, NewSessionArgs, parse_duration};
use super::options::{GlobalArgs, OutputFormat};
use super::output::{self, BAD, CliError, CliResult, FAINT, GOOD, WARNING};
use crate::analysis::risk::{Scorer, split_descriptions};
use crate::base::diagnostic::printable;
use crate::base::limits;
use crate::control::service::{CancellationToken, NewSession};
use crate::engine::policy::Policy;
use crate::host::govern::{
    self, GovernPipeline, GovernReport, GovernStatus, ScopeValidation, TargetOutput, TargetRunner,
    TargetStdout,
};
use crate::project;

const EXAMPLES: &str = "Examples:\n  \
    opgate govern action.json\n  \
    opgate govern action.json --wait -- ./cleanup.sh --older-than 90d\n\n\
    It exits with 0 only if each action passes, and the command succeeds.";

/// Score a proposed action, and run its command only if it passes
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The action as a JSON object, or one action a line; - is standard input
    #[arg(value_name = "FILE", default_value = "-")]
    file: PathBuf,
    /// The command to run if the action passes. Without one, the action is only judged
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
    /// Put a review in the inbox, and wait for a person's answer
    #[arg(long)]
    wait: bool,
    /// How long to wait for the answer
    #[arg(long, value_name = "DURATION", default_value = "10m", requires = "wait", value_parser = parse_duration)]
    timeout: Duration,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: OutputFormat,
    #[command(flatten)]
    risk: RiskArgs,
    #[command(flatten)]
    placement: NewSessionArgs,
    #[command(flatten)]
    live: ConnectionArgs,
}

/// The option of every command that computes risk scores.
#[derive(clap::Args, Debug)]
#[command(about = None, long_about = None)]
pub(super) struct RiskArgs {
    /// Words, weights and thresholds that override std/risk.toml [default: those of opgate.toml]
    #[arg(long, value_name = "FILE")]
    risk: Option<PathBuf>,
}

impl RiskArgs {
    /// Builds the scorer, with the overrides that `--risk` or `opgate.toml` names.
    pub fn scorer(&self, global: &GlobalArgs) -> Result<Scorer, project::Error> {
        let file = match &self.risk {
            Some(file) => Some(file.clone()),
            None => global.settings()?.risk,
        };
        let Some(file) = file else { return Ok(Scorer::standard()) };

        let text = project::read_text(&file, limits::MAX_FILE_BYTES)?;
        Ok(Scorer::with_overrides(&file.to_string_lossy(), &text)?)
    }
}

pub(super) fn run(args: Args, global: &GlobalArgs) -> CliResult {
    let policy = load_policy(global)?;
    let scorer = args.risk.scorer(global)?;
    let input = read_input(&args.file)?;
    check_action_count(&input, &args)?;

    let interrupt = cancel_on_signals()?;
    let fallback = args.live.uses_server_policy(global)?;
    let pipeline = GovernPipeline {
        service: &args.live.connect_as_sender(None)?,
        scorer: &scorer,
        session_template: NewSession {
            fallback,
            ..args.placement.into_new_session(global, policy)
        },
        command: &args.command,
        runner: TargetRunner {
            agent_variables: &|session| args.live.agent_environment(session),
            stdout: match args.format {
                OutputFormat::Json => TargetStdout::Capture,
                OutputFormat::Text => TargetStdout::Inherit,
            },
            interrupt: interrupt.clone(),
        },
        approval_timeout: args.wait.then_some(args.timeout),
        on_waiting: &announce_wait,
    };

    let mut have_all_succeeded = true;
    for action in split_descriptions(&input) {
        if interrupt.is_cancelled() {
            return Err("interrupted before the last action".into());
        }

        let report = pipeline.run(action.as_bytes())?;
        have_all_succeeded &= report.is_success();
        match args.format {
            OutputFormat::Json => output::print_json(&report)?,
            OutputFormat::Text => write_report(&mut output::styled_stdout(), &report)?,
        }
    }
    Ok(output::exit_code(have_all_succeeded))
}

fn load_policy(global: &GlobalArgs) -> Result<Policy, CliError> {
    let path = global.policy_path(govern::DEFAULT_POLICY)?;
    let policy = project::load(&path)?;
    govern::require_propose_tool(&policy, &format!("`{}`", path.display()))?;
    Ok(policy)
}

fn read_input(file: &Path) -> Result<String, CliError> {
    if file != Path::new("-") {
        return Ok(project::read_text(file, limits::MAX_REQUEST_BYTES)?);
    }
    let text = project::read_all(io::stdin(), limits::MAX_REQUEST_BYTES);
    Ok(text.map_err(|error| format!("standard input: {error}"))?)
}

fn check_action_count(input: &str, args: &Args) -> Result<(), CliError> {
    let mut actions = split_descriptions(input);
    if actions.next().is_none() {
        return Err("the input is empty, so there is no action to judge".into());
    }

    let is_for_one_action = !args.command.is_empty() || args.placement.session.is_some();
    if is_for_one_action && actions.next().is_some() {
        return Err("a command or an id belongs to one action, and the input holds several".into());
    }
    Ok(())
}

/// Returns a token that Ctrl-C, SIGTERM and SIGHUP cancel. These signals then no longer kill this
/// process, so it can still end its session and print its report.
fn cancel_on_signals() -> io::Result<CancellationToken> {
    let is_interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&is_interrupted))?;
    }
    Ok(is_interrupted.into())
}

fn announce_wait(session: &str, call_id: &str) {
    let _ = writeln!(io::stderr(), "waiting for: opgate send approve {session} call={call_id}");
}

fn write_report(out: &mut impl Write, report: &GovernReport) -> io::Result<()> {
    write_headline(out, report)?;

    if let Some(validation) = &report.scope_validation {
        write_validation(out, validation)?;
    }
    if let Some(approval) = &report.approval {
        write_row(out, "inbox", approval.reason.as_deref().unwrap_or("approved"))?;
    }
    if let Some(TargetOutput::NeedsReview(refusal) | TargetOutput::Blocked(refusal)) =
        &report.target_output
    {
        for (index, change) in refusal.required_changes.iter().enumerate() {
            write_row(out, if index == 0 { "try" } else { "" }, change)?;
        }
    }
    if let Some(lineage) = &report.lineage {
        write_row(out, "lineage", &lineage.lineage_id)?;
    }

    let checkpoint_id =
        report.checkpoint.as_ref().and_then(|summary| summary.checkpoint_id.as_deref());
    write_row(
        out,
        "checkpoint",
        checkpoint_id.unwrap_or("none: no op that this may send takes one"),
    )?;
    out.flush()
}

fn write_headline(out: &mut impl Write, report: &GovernReport) -> io::Result<()> {
    let style = if report.status == GovernStatus::NeedsReview {
        WARNING
    } else if report.is_success() {
        GOOD
    } else {
        BAD
    };
    let outcome = match (&report.failure, &report.target_output) {
        (Some(failure), _) => format!("{}: {}", failure.stage, failure.reason),
        (None, Some(output)) => output.summary(),
        (None, None) => String::new(),
    };

    writeln!(out, "{style}{}{style:#}: {}", report.status, printable(&outcome))
}

fn write_validation(out: &mut impl Write, validation: &ScopeValidation) -> io::Result<()> {
    let mut verdict = validation.verdict.to_string();
    if let Some(reason) = &validation.reason {
        verdict += &format!(" {reason}");
    }
    if let Some(rule) = &validation.rule {
        verdict += &format!(", by rule {rule}");
    }
    write_row(out, "verdict", &verdict)?;

    let scores = validation.scope.scores;
    write_row(
        out,
        "risk",
        &format!("{}, with a total of {}", validation.risk_level, scores.total),
    )?;

    // There is one finding for each score, in this order.
    let points = [
        scores.action,
        scores.scope,
        scores.reversibility,
        scores.permissions,
        scores.traceability,
    ];
    for (points, finding) in points.iter().zip(&validation.scope.findings) {
        write_row(out, "", &format!("{points}  {finding}"))?;
    }
    Ok(())
}

fn write_row(out: &mut impl Write, label: &str, text: &str) -> io::Result<()> {
    writeln!(out, "  {FAINT}{label:<11}{FAINT:#}{}", printable(text))
}
