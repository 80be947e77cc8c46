//! `opgate hook doctor`.
//!
//! A hook is *live* if its host would run it and obey it. A *fault* is anything that keeps it from
//! being live, and a *note* is a warning that does not. The report also lists the *kill levels*,
//! the four ways of restraining an agent, and says how well each works under the host.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::DEFAULT_POLICY;
use super::fail_closed::WORK_TIMEOUT;
use super::installed::InstalledOptions;
use crate::base::diagnostic::printable;
use crate::cli::live::ConnectionArgs;
use crate::cli::options::{GlobalArgs, OutputFormat};
use crate::cli::output::{self, BAD, CliError, CliResult, GOOD, STRONG};
use crate::control::service::ReasonCode;
use crate::engine::policy::Policy;
use crate::host::hook::{Host, HostSettings, InstalledHook, find_faults};
use crate::topology::KillLevel;

const EXAMPLE: &str =
    "Example:\n  opgate hook doctor codex\n\nExit status: 0 if the hook is live; 1 if not.";

/// Say whether the hook is live in this folder, and how each host can really be stopped
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct DoctorArgs {
    /// The host to check [default: each that has the hook]
    #[arg(value_enum)]
    host: Option<Host>,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: OutputFormat,
}

/// The findings for one host.
#[derive(Serialize)]
struct HostReport {
    host: Host,
    live: bool,
    /// The settings files that have the hook.
    files: Vec<PathBuf>,
    faults: Vec<String>,
    notes: Vec<String>,
    kill_levels: Vec<KillLevelSupport>,
    /// Whether there is no sign that anybody has tried to install the hook for this host.
    #[serde(skip)]
    is_unused: bool,
}

/// How well one kill level works under a host.
#[derive(Serialize)]
struct KillLevelSupport {
    level: KillLevel,
    /// `full`, `partial` or `none`.
    support: &'static str,
    how: &'static str,
}

pub(super) fn run(args: &DoctorArgs) -> CliResult {
    let project = std::env::current_dir()?;
    let hosts = args.host.map_or(Host::ALL.to_vec(), |host| vec![host]);
    let mut reports: Vec<_> = hosts.into_iter().map(|host| examine_host(host, &project)).collect();

    // Hosts without the hook are shown only if no host has it.
    if reports.iter().any(|report| !report.is_unused) {
        reports.retain(|report| !report.is_unused);
    }

    match args.format {
        OutputFormat::Json => output::print_json(&reports)?,
        OutputFormat::Text => write_reports(&mut output::styled_stdout(), &reports)?,
    }
    Ok(output::exit_code(reports.iter().all(|report| report.live)))
}

fn examine_host(host: Host, project: &Path) -> HostReport {
    let mut report = HostReport::new(host);

    let mut all_settings = Vec::new();
    for file in host.settings_files(project) {
        match HostSettings::read(host, file) {
            Ok(settings) => all_settings.push(settings),
            Err(error) => report.faults.push(error.to_string()),
        }
    }

    let mut policy = None;
    for settings in &all_settings {
        for hook in settings.before_tool_hooks() {
            report.files.push(settings.file.clone());
            match report.examine_hook(settings, &hook, &all_settings) {
                Ok(hook_policy) => policy = hook_policy,
                Err(error) => report.faults.push(error.to_string()),
            }
        }
    }

    report.is_unused = report.files.is_empty() && report.faults.is_empty();
    if report.files.is_empty() {
        report
            .faults
            .push(format!("it is not installed: run `opgate hook install {}`", host.name()));
    }
    if report.files.len() > 1 {
        let note = "it is installed more than once, so a call may be judged and counted twice";
        report.notes.push(note.into());
    }
    if !host.can_block_on_failure() {
        report.notes.push(format!("{} may run a call whose hook is killed", host.title()));
    }

    report.live = report.faults.is_empty();
    report.kill_levels = kill_level_support(host, policy.as_ref());
    report
}

impl HostReport {
    fn new(host: Host) -> Self {
        Self {
            host,
            live: false,
            files: Vec::new(),
            faults: Vec::new(),
            notes: Vec::new(),
            kill_levels: Vec::new(),
            is_unused: false,
        }
    }

    /// Checks one installed hook, and opens the store and the policy that its command names.
    /// Returns the policy, unless the hook uses a server's.
    fn examine_hook(
        &mut self,
        settings: &HostSettings,
        hook: &InstalledHook,
        all_settings: &[HostSettings],
    ) -> Result<Option<Policy>, CliError> {
        let options = InstalledOptions::parse(hook)?;
        let max_runtime = options.hook.wait.unwrap_or(self.host.default_wait()) + WORK_TIMEOUT;
        self.faults.extend(find_faults(settings, hook, all_settings, max_runtime));

        if let Err(error) = check_plane_answers(&options.live) {
            self.faults.push(error.to_string());
        }
        if options.live.uses_server_policy(&options.global)? {
            return Ok(None);
        }

        let policy = options.global.load_policy(DEFAULT_POLICY);
        let policy = policy.map_err(|error| format!("its policy can't be used: {error}"))?;
        self.notes.extend(self.host.policy_mismatch(&policy));
        self.notes.extend(ignored_project_policy(&options.global));
        Ok(Some(policy))
    }
}

/// Asks for a session that need not exist. A refusal that is about that session shows that the
/// store or the server answers, and that it accepts the token.
fn check_plane_answers(live: &ConnectionArgs) -> Result<(), CliError> {
    let Err(error) = live.connect()?.status("doctor") else { return Ok(()) };
    match error.code() {
        Some(ReasonCode::UnknownSession | ReasonCode::NotPermitted) => Ok(()),
        _ => Err(error.into()),
    }
}

/// Returns a note if `opgate.toml` names a policy other than the one the hook was installed with.
fn ignored_project_policy(hook_options: &GlobalArgs) -> Option<String> {
    let project_policy = hook_options.settings().ok()?.policy?;
    let hook_policy = hook_options.policy.as_ref()?;

    let real_path = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    if real_path(hook_policy) == real_path(&project_policy) {
        return None;
    }
    Some(format!(
        "it was installed with {}, and ignores opgate.toml's {}",
        hook_policy.display(),
        project_policy.display()
    ))
}

/// Says how well each kill level works. If the policy is not known, it is taken to provide them
/// all.
fn kill_level_support(host: Host, policy: Option<&Policy>) -> Vec<KillLevelSupport> {
    let row = |level, support, how| KillLevelSupport { level, support, how };
    let hard_stop = if host.can_stop_loop() {
        let how = "the loop ends at its next event; only `opgate run` ends a tool that is running";
        row(KillLevel::HardStop, "partial", how)
    } else {
        let how = "every call is refused, but the loop goes on; only `opgate run` ends it";
        row(KillLevel::HardStop, "none", how)
    };
    let mut rows = vec![
        row(KillLevel::Throttle, "full", "each call waits its turn"),
        row(KillLevel::Degrade, "full", "each call is judged at the lower autonomy"),
        row(KillLevel::Isolate, "full", "every call that the host shows the hook is refused"),
        hard_stop,
    ];

    if let Some(policy) = policy {
        for entry in &mut rows {
            if !policy.ops.iter().any(|op| op.provides.contains(&entry.level)) {
                *entry = row(entry.level, "none", "no op of the policy provides it");
            }
        }
    }
    rows
}

fn write_reports(out: &mut impl Write, reports: &[HostReport]) -> io::Result<()> {
    for (index, report) in reports.iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        write_report(out, report)?;
    }
    out.flush()
}

fn write_report(out: &mut impl Write, report: &HostReport) -> io::Result<()> {
    let style = if report.live { GOOD } else { BAD };
    let state = if report.live { "live" } else { "not live" };
    writeln!(out, "{STRONG}{}{STRONG:#}: {style}{state}{style:#}", report.host.title())?;

    for file in &report.files {
        write_item(out, "in", &file.display().to_string())?;
    }
    for fault in &report.faults {
        write_item(out, "fault:", fault)?;
    }
    for note in &report.notes {
        write_item(out, "note:", note)?;
    }
    for KillLevelSupport { level, support, how } in &report.kill_levels {
        writeln!(out, "  {:10} {support:8} {how}", level.to_string())?;
    }
    Ok(())
}

/// Writes a labelled text, and indents any further lines of it.
fn write_item(out: &mut impl Write, label: &str, text: &str) -> io::Result<()> {
    let lines: Vec<_> = text.trim_end().lines().map(printable).collect();
    writeln!(out, "  {label} {}", lines.join("\n    "))
}
