//! `opgate audit` scores what each part of a system could damage, and checks that there are enough
//! ways to stop it.
//!
//! It takes two kinds of input. A *topology* gives a whole system as nodes and edges, and is
//! checked against a policy. A *description* is a JSON object about one service, which is only
//! scored.

mod text;

use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use jiff::civil::Date;

use super::govern::RiskArgs;
use super::import::ComposeArgs;
use super::options::{BYTE_ORDER_MARK, GlobalArgs};
use super::output::{self, CliError, CliResult};
use crate::analysis::audit::{audit, html};
use crate::analysis::reach::{Analysis, System};
use crate::analysis::risk::{Scorer, ServiceAudit, split_descriptions};
use crate::base::limits;
use crate::engine::policy::Policy;
use crate::project;
use crate::topology::MAX_TOPOLOGY_BYTES;

/// The built-in policy whose requirements are checked if the user chooses no policy.
const DEFAULT_POLICY: &str = "std/kill-paths";

/// Score what a system could damage, and prove that it can be stopped
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// A topology file, a Compose project's files or folder, or a JSON file that describes
    /// services; - reads standard input [default: the topology in opgate.toml]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: AuditFormat,
    /// Explore at most this many states of a policy; a result that needs more is reported as
    /// `unknown`
    #[arg(long, value_name = "N", default_value_t = limits::MAX_GRAPH_STATES)]
    max_states: usize,
    #[command(flatten)]
    risk: RiskArgs,
    #[command(flatten)]
    compose: ComposeArgs,
}

const EXAMPLES: &str = "Examples:
  opgate audit system.toml
  opgate audit compose.yaml --policy agent.opg
  opgate audit system.toml --format html > audit.html
  opgate audit services.jsonl --format json

The exit status is 1 if a result is at-risk, inadequate or degraded, or if a requirement is not \
proved.";

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum AuditFormat {
    /// Text for people to read
    #[default]
    Text,
    /// JSON for programs to read
    Json,
    /// A self-contained web page, with a drawing of the system
    Html,
}

enum AuditInput {
    System(Box<System>),
    /// The text of one JSON object, or of one object per line.
    Descriptions(String),
}

#[derive(Debug, thiserror::Error)]
enum AuditInputError {
    #[error("only the files of one Compose project can be audited together")]
    SeveralFiles,
    #[error("standard input: {0}")]
    UnreadableStdin(#[source] CliError),
    #[error("`{}` is empty, so there is nothing to audit", path.display())]
    Empty { path: PathBuf },
    #[error("a policy is checked on a topology; a description in JSON is only scored")]
    PolicyWithDescriptions,
}

pub(super) fn run(mut args: Args, global: &GlobalArgs) -> CliResult {
    if args.files.is_empty() {
        args.files.push(global.require_topology_path(None)?);
    }
    let scorer = args.risk.scorer(global)?;
    let today = global.today();

    let passes = match read_input(&args, today)? {
        AuditInput::System(system) => {
            let policy = global.load_policy(DEFAULT_POLICY)?;
            audit_system(&system, &policy, &scorer, today, &args)?
        }
        AuditInput::Descriptions(_) if global.policy.is_some() => {
            return Err(AuditInputError::PolicyWithDescriptions.into());
        }
        AuditInput::Descriptions(text) => audit_descriptions(&text, &scorer, today, &args)?,
    };
    Ok(output::exit_code(passes))
}

/// Reads the files, and works out from their names and contents which kind of input they are.
fn read_input(args: &Args, today: Date) -> Result<AuditInput, CliError> {
    if args.files.iter().all(|file| project::compose::is_compose(file)) {
        let system = project::topology::load(&args.files, &args.compose.import_options(), today)?;
        return Ok(AuditInput::System(Box::new(system)));
    }

    let [path] = args.files.as_slice() else {
        return Err(AuditInputError::SeveralFiles.into());
    };
    let text = if path == Path::new("-") {
        project::read_all(io::stdin(), MAX_TOPOLOGY_BYTES)
            .map_err(|error| AuditInputError::UnreadableStdin(error.into()))?
    } else {
        project::read_text(path, MAX_TOPOLOGY_BYTES)?
    };

    let content = text.trim_start_matches(BYTE_ORDER_MARK).trim_start();
    if content.is_empty() {
        return Err(AuditInputError::Empty { path: path.clone() }.into());
    }

    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if content.starts_with('{') || extension.contains("json") {
        return Ok(AuditInput::Descriptions(text));
    }
    Ok(AuditInput::System(Box::new(project::topology::parse(path, &text, today)?)))
}

/// Prints the audit of a whole system, and returns whether it passes.
fn audit_system(
    system: &System,
    policy: &Policy,
    scorer: &Scorer,
    today: Date,
    args: &Args,
) -> io::Result<bool> {
    let analysis = Analysis::new(system, policy).with_max_states(args.max_states);
    // The report is never freed. Freeing a large one is slow, and the process is about to exit.
    let report = ManuallyDrop::new(audit(&analysis, policy, scorer, today));

    match args.format {
        AuditFormat::Text => {
            let mut out = output::styled_stdout();
            text::write_system_report(&mut out, &report)?;
            out.flush()?;
        }
        AuditFormat::Json => output::print_json(&*report)?,
        AuditFormat::Html => {
            html::write_system_page(output::raw_stdout(), &page_title(&args.files), &report)?;
        }
    }
    Ok(report.ok)
}

/// Prints the audit of each service that `text` describes, and returns whether all of them pass.
fn audit_descriptions(text: &str, scorer: &Scorer, today: Date, args: &Args) -> io::Result<bool> {
    // The iterator is lazy, so that text and JSON output hold only one audit in memory at a time.
    let audits = split_descriptions(text).map(|json| scorer.audit(json.as_bytes(), today));
    let mut all_pass = true;

    match args.format {
        AuditFormat::Text => {
            let mut out = output::styled_stdout();
            for (number, audit) in (1..).zip(audits) {
                all_pass &= audit.passes();
                text::write_service_audit(&mut out, &audit, number)?;
            }
            out.flush()?;
        }
        AuditFormat::Json => {
            let mut out = output::raw_stdout();
            for audit in audits {
                all_pass &= audit.passes();
                output::write_json_line(&mut out, &audit)?;
            }
            out.flush()?;
        }
        AuditFormat::Html => {
            let audits: Vec<ServiceAudit> = audits.collect();
            all_pass = audits.iter().all(ServiceAudit::passes);
            html::write_services_page(
                output::raw_stdout(),
                &page_title(&args.files),
                &audits,
                today,
            )?;
        }
    }
    Ok(all_pass)
}

/// Lists the files' names. Their folders are left out, because the page may be shared with others.
fn page_title(files: &[PathBuf]) -> String {
    let mut names = Vec::new();
    for file in files {
        // A path such as `.` has a name only once it is absolute.
        let path = std::path::absolute(file).unwrap_or_else(|_| file.clone());
        names.push(path.file_name().unwrap_or_default().to_string_lossy().into_owned());
    }
    names.join(", ")
}
