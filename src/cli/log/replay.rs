//! `opgate log replay` decides the logged requests again under another policy, and lists those
//! whose decision would change. It changes nothing in the store.

use std::io::Write;

use super::summary::abbreviate_json;
use crate::cli::options::{CONTROL_POLICY, GlobalArgs, OutputFormat};
use crate::cli::output::{self, CliError, CliResult, pluralize};
use crate::control::service::{ChangedDecision, Replay, Service};
use crate::engine::policy::Verdict;

#[derive(Debug, thiserror::Error)]
#[error("name the policy to judge by, with --policy")]
struct MissingReplayPolicyError;

pub(super) fn run(
    service: &Service,
    global: &GlobalArgs,
    session: Option<&str>,
    format: OutputFormat,
) -> CliResult {
    if !global.has_policy()? {
        return Err(MissingReplayPolicyError.into());
    }
    let policy = global.load_policy(CONTROL_POLICY)?;
    let replay = service.replay(&policy, session)?;

    match format {
        OutputFormat::Json => output::print_json(&replay)?,
        OutputFormat::Text => print_text(&replay)?,
    }
    Ok(output::exit_code(replay.changed.is_empty()))
}

fn print_text(replay: &Replay) -> Result<(), CliError> {
    let mut out = output::styled_stdout();
    if !replay.changed.is_empty() {
        let headings = ["SESSION", "RECORD", "WAS", "WOULD BE", "RULE", "REQUEST"];
        let rows: Vec<_> = replay.changed.iter().map(table_row).collect();
        output::write_table(&mut out, &headings, &rows)?;
    }

    let decisions = pluralize(replay.judged.try_into()?, "decision");
    write!(out, "{} of {decisions} would change", replay.changed.len())?;
    if replay.skipped > 0 {
        write!(out, "; {} masked, cut or erased, and not judged", replay.skipped)?;
    }
    writeln!(out)?;
    Ok(out.flush()?)
}

fn table_row(change: &ChangedDecision) -> Vec<String> {
    let arguments = abbreviate_json(&change.args).unwrap_or_default();
    vec![
        change.session.clone(),
        change.number.to_string(),
        describe_decision(change.was, change.was_reason.as_deref()),
        describe_decision(change.verdict, change.reason.as_deref()),
        change.rule.clone().unwrap_or_else(|| "-".to_owned()),
        format!("{} {arguments}", change.name),
    ]
}

fn describe_decision(verdict: Verdict, reason: Option<&str>) -> String {
    match reason {
        Some(reason) => format!("{verdict} {reason}"),
        None => verdict.to_string(),
    }
}
