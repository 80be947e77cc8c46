//! `opgate hook doctor`.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::event::OVERTIME;
use super::{BUILT_IN, installed};
use crate::base::diagnostic::printable;
use crate::cli::options::Format;
use crate::cli::output::{self, BAD, Failure, GOOD, Outcome, STRONG};
use crate::engine::policy::Policy;
use crate::host::hook::{Host, HostSettings, Installed, faults};
use crate::topology::Level;

/// Say whether the hook is live in this folder, and how each host can really be stopped
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    /// The one to look at [default: each that has the hook]
    #[arg(value_enum)]
    host: Option<Host>,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

const EXAMPLE: &str =
    "Example:\n  opgate hook doctor codex\n\nExit status: 0 if the hook is live; 1 if not.";

#[derive(Serialize)]
struct Report {
    host: Host,
    live: bool,
    /// The files that have the hook.
    files: Vec<PathBuf>,
    faults: Vec<String>,
    notes: Vec<String>,
    kill_levels: Vec<KillLevel>,
    #[serde(skip)]
    is_absent: bool,
}

#[derive(Serialize)]
struct KillLevel {
    level: Level,
    /// `full`, `partial` or `none`.
    support: &'static str,
    how: &'static str,
}

pub(super) fn run(args: &Args) -> Outcome {
    let project = std::env::current_dir()?;
    let hosts = Host::ALL.into_iter().filter(|host| args.host.is_none_or(|named| named == *host));
    let mut reports = Vec::from_iter(hosts.map(|host| examine(host, &project)));
    if reports.iter().any(|report| !report.is_absent) {
        reports.retain(|report| !report.is_absent);
    }
    match args.format {
        Format::Json => output::json(&reports)?,
        Format::Text => show(&reports)?,
    }
    Ok(output::status(reports.iter().all(|report| report.live)))
}

fn examine(host: Host, project: &Path) -> Report {
    let (mut all, mut found, mut notes, mut files) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for file in host.files(project) {
        match HostSettings::read(host, file) {
            Ok(settings) => all.push(settings),
            Err(why) => found.push(why.to_string()),
        }
    }
    let mut policy = None;
    for own in &all {
        for gate in &own.gates() {
            files.push(own.file.clone());
            match rehearse(host, (own, gate), &all, (&mut found, &mut notes)) {
                Ok(loaded) => policy = loaded,
                Err(why) => found.push(why.to_string()),
            }
        }
    }
    let is_absent = files.is_empty() && found.is_empty();
    if files.is_empty() {
        found.push(format!("it is not installed: run `opgate hook install {}`", host.name()));
    }
    if files.len() > 1 {
        notes.push(
            "it is installed more than once, so a call may be judged and counted twice".into(),
        );
    }
    if !host.can_block_on_failure() {
        notes.push(format!("{} may run a call whose hook is killed", host.title()));
    }
    let kill_levels = kill_levels(host, policy.as_ref());
    Report { host, live: found.is_empty(), files, faults: found, notes, kill_levels, is_absent }
}

/// Opens what the installed command names, and gives its policy, unless that is a server's.
fn rehearse(
    host: Host,
    (own, gate): (&HostSettings, &Installed),
    all: &[HostSettings],
    (found, notes): (&mut Vec<String>, &mut Vec<String>),
) -> Result<Option<Policy>, Failure> {
    let (global, live, options) = installed::parse(gate)?;
    found.extend(faults(
        host,
        (own, gate),
        all,
        options.wait.unwrap_or(host.usual_wait()) + OVERTIME,
    ));
    // Any refusal shows that the plane answers, but for that of the token.
    let reached = live.service().and_then(|service| match service.status("doctor") {
        Err(why) if !matches!(why.reason(), Some("UNKNOWN_SESSION" | "NOT_PERMITTED")) => {
            Err(why.into())
        }
        _ => Ok(()),
    });
    found.extend(reached.err().map(|why| why.to_string()));
    if live.defers_to_server(&global)? {
        return Ok(None);
    }
    let policy =
        global.load_policy(BUILT_IN).map_err(|why| format!("its policy can't be used: {why}"))?;
    notes.extend(host.stranger_to(&policy));
    let named = global.settings().ok().and_then(|settings| settings.policy);
    let real = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| path.clone());
    if let Some((own, named)) = global.policy.zip(named).filter(|(a, b)| real(a) != real(b)) {
        let (own, named) = (own.display(), named.display());
        notes.push(format!("it was installed with {own}, and ignores opgate.toml's {named}"));
    }
    Ok(Some(policy))
}

fn kill_levels(host: Host, policy: Option<&Policy>) -> Vec<KillLevel> {
    let stop = match host.can_stop() {
        true => "the loop ends at its next event; only `opgate run` ends a tool that is running",
        false => "every call is refused, but the loop goes on; only `opgate run` ends it",
    };
    let levels = [
        (Level::Throttle, "full", "each call waits its turn"),
        (Level::Degrade, "full", "each call is judged at the lower autonomy"),
        (Level::Isolate, "full", "every call that the host shows the hook is refused"),
        (Level::HardStop, if host.can_stop() { "partial" } else { "none" }, stop),
    ];
    let is_provided = |level| {
        policy.is_none_or(|policy| policy.ops.iter().any(|op| op.provides.contains(&level)))
    };
    Vec::from(levels.map(|(level, support, how)| match is_provided(level) {
        true => KillLevel { level, support, how },
        false => KillLevel { level, support: "none", how: "no op of the policy provides it" },
    }))
}

fn show(reports: &[Report]) -> std::io::Result<()> {
    let mut out = output::text();
    for (place, report) in reports.iter().enumerate() {
        let (style, state) = if report.live { (GOOD, "live") } else { (BAD, "not live") };
        let gap = if place == 0 { "" } else { "\n" };
        writeln!(out, "{gap}{STRONG}{}{STRONG:#}: {style}{state}{style:#}", report.host.title())?;
        let files = Vec::from_iter(report.files.iter().map(|file| file.display().to_string()));
        for (kind, texts) in [("in", &files), ("fault:", &report.faults), ("note:", &report.notes)]
        {
            for text in texts {
                let lines = Vec::from_iter(text.trim_end().lines().map(printable));
                writeln!(out, "  {kind} {}", lines.join("\n    "))?;
            }
        }
        for KillLevel { level, support, how } in &report.kill_levels {
            writeln!(out, "  {:10} {support:8} {how}", level.to_string())?;
        }
    }
    out.flush()
}
