//! `opgate govern`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::live::{Live, Placement, parse_duration};
use super::options::{Format, Global};
use super::output::{self, BAD, DOUBTFUL, FAINT, Failure, GOOD, Outcome};
use crate::analysis::risk::{Scorer, documents};
use crate::base::diagnostic::printable;
use crate::base::limits;
use crate::control::service::NewSession;
use crate::engine::policy::Policy;
use crate::host::govern::{self, GovernReport, GovernStatus, Pipeline, TargetOutput};
use crate::project;

/// Score a proposed action, and run its command only if it passes
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The action as a JSON object, or one action a line; - is standard input
    #[arg(value_name = "FILE", default_value = "-")]
    file: PathBuf,
    /// What to run on a pass. Without it, the run is dry
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
    /// Put a review in the inbox, and wait for a person's answer
    #[arg(long)]
    wait: bool,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "10m", requires = "wait", value_parser = parse_duration)]
    timeout: Duration,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    risk: RiskArgs,
    #[command(flatten)]
    placement: Placement,
    #[command(flatten)]
    live: Live,
}

const EXAMPLES: &str = "Examples:\n  \
    opgate govern action.json\n  \
    opgate govern action.json --wait -- ./cleanup.sh --older-than 90d\n\n\
    It exits with 0 only if each action passes, and the command succeeds.";

/// What the commands that score take.
#[derive(clap::Args, Debug)]
#[command(about = None, long_about = None)]
pub(super) struct RiskArgs {
    /// Words, weights and thresholds to lay over std/risk.toml [default: those of opgate.toml]
    #[arg(long, value_name = "FILE")]
    risk: Option<PathBuf>,
}

impl RiskArgs {
    pub fn scorer(&self, global: &Global) -> Result<Scorer, project::Error> {
        let file = match &self.risk {
            None => global.settings()?.risk,
            given => given.clone(),
        };
        let Some(file) = file else { return Ok(Scorer::standard()) };
        let text = project::read_text(&file, limits::MAX_FILE_BYTES)?;
        Ok(Scorer::with_overrides(&file.to_string_lossy(), &text)?)
    }
}

pub(super) fn run(args: Args, global: &Global) -> Outcome {
    let (policy, scorer) = (policy(global)?, args.risk.scorer(global)?);
    let text = read(&args.file)?;
    match documents(&text).take(2).count() {
        0 => return Err("the input is empty, so there is no action to judge".into()),
        2 if !args.command.is_empty() || args.placement.session.is_some() => {
            return Err(
                "a command or an id belongs to one action, and the input holds several".into()
            );
        }
        _ => {}
    }
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&interrupted))?;
    }
    let fallback = args.live.defers_to_server(global)?;
    let pipeline = Pipeline {
        service: &args.live.sender(None)?,
        scorer: &scorer,
        session: NewSession { fallback, ..args.placement.session(global, policy) },
        command: &args.command,
        environment: &|session| args.live.environment_of(session).map_err(|why| why.to_string()),
        captures: args.format == Format::Json,
        patience: args.wait.then_some(args.timeout),
        on_waiting: &|session, call| {
            let _ =
                writeln!(io::stderr(), "waiting for: opgate send approve {session} call={call}");
        },
        interrupted: Arc::clone(&interrupted),
    };
    let mut is_well = true;
    for action in documents(&text) {
        if interrupted.load(Ordering::Relaxed) {
            return Err("interrupted before the last action".into());
        }
        let report = pipeline.run(action.as_bytes())?;
        is_well &= report.is_well();
        match args.format {
            Format::Json => output::json(&report)?,
            Format::Text => show(&mut output::text(), &report)?,
        }
    }
    Ok(output::status(is_well))
}

fn policy(global: &Global) -> Result<Policy, Failure> {
    let path = global.policy_path(govern::BUILT_IN)?;
    let policy = project::load(&path)?;
    govern::check(&policy, &format!("`{}`", path.display()))?;
    Ok(policy)
}

fn read(file: &Path) -> Result<String, Failure> {
    if file != Path::new("-") {
        return Ok(project::read_text(file, limits::MAX_REQUEST_BYTES)?);
    }
    let text = project::read_all(io::stdin(), limits::MAX_REQUEST_BYTES);
    Ok(text.map_err(|why| format!("standard input: {why}"))?)
}

fn show(out: &mut impl Write, report: &GovernReport) -> io::Result<()> {
    let style = match report.status {
        GovernStatus::NeedsReview => DOUBTFUL,
        _ if report.is_well() => GOOD,
        _ => BAD,
    };
    let failure = report.failure.as_ref().map(|it| format!("{}: {}", it.stage, it.reason));
    let outcome = failure.or(report.target_output.as_ref().map(TargetOutput::summary));
    writeln!(
        out,
        "{style}{}{style:#}: {}",
        report.status,
        printable(&outcome.unwrap_or_default())
    )?;
    let mut line =
        |label: &str, text: &str| writeln!(out, "  {FAINT}{label:<11}{FAINT:#}{}", printable(text));
    if let Some(validation) = &report.scope_validation {
        let reason = validation.reason.as_ref().map(|it| format!(" {it}")).unwrap_or_default();
        let rule = validation.rule.as_ref().map(|it| format!(", by rule {it}")).unwrap_or_default();
        line("verdict", &format!("{}{reason}{rule}", validation.verdict))?;
        let scores = validation.scope.scores;
        line("risk", &format!("{}, with a total of {}", validation.risk_level, scores.total))?;
        let points = [
            scores.action,
            scores.scope,
            scores.reversibility,
            scores.permissions,
            scores.traceability,
        ];
        for (points, finding) in points.iter().zip(&validation.scope.findings) {
            line("", &format!("{points}  {finding}"))?;
        }
    }
    if let Some(approval) = &report.approval {
        line("inbox", approval.reason.as_deref().unwrap_or("approved"))?;
    }
    if let Some(TargetOutput::NeedsReview(stop) | TargetOutput::Blocked(stop)) =
        &report.target_output
    {
        for (at, change) in stop.required_changes.iter().enumerate() {
            line(if at == 0 { "try" } else { "" }, change)?;
        }
    }
    if let Some(lineage) = &report.lineage {
        line("lineage", &lineage.lineage_id)?;
    }
    let checkpoint = report.checkpoint.as_ref().and_then(|it| it.checkpoint_id.as_deref());
    line("checkpoint", checkpoint.unwrap_or("none: no op that this may send takes one"))?;
    out.flush()
}
