//! `opgate init` writes the files of a new project, from the templates in `policies/starter`.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::options::{GlobalArgs, OutputFormat};
use super::output::{self, CliError, CliResult, FileWriteError};
use crate::base::diagnostic::printable;
use crate::host::mcp::draft_tools;
use crate::project::Settings;

const POLICY_TEMPLATE: &str = include_str!("../../policies/starter/policy.opg");
const TOPOLOGY_TEMPLATE: &str = include_str!("../../policies/starter/topology.toml");
const SETTINGS_TEMPLATE: &str = include_str!("../../policies/starter/settings.toml");
const MCP_POLICY_TEMPLATE: &str = include_str!("../../policies/starter/mcp.opg");

/// Create a project with a policy, its tests, a topology and opgate.toml; existing files are kept
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The folder to write the files in
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Declare the tools of an MCP server in the policy; the server's command follows `--`
    #[arg(long, requires = "server")]
    mcp: bool,
    /// The command that starts the MCP server
    #[arg(last = true, requires = "mcp")]
    server: Vec<OsString>,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: OutputFormat,
}

const EXAMPLES: &str = "Examples:
  opgate init && opgate check && opgate test
  opgate init --mcp -- npx @modelcontextprotocol/server-filesystem .";

/// A file to create in the project's folder.
struct StarterFile {
    name: &'static str,
    contents: String,
}

/// What the command did with each file.
#[derive(Default, Serialize)]
struct InitReport {
    written: Vec<String>,
    /// The files that already existed, and were left as they are.
    kept: Vec<String>,
}

pub(super) fn run(args: Args, _: &GlobalArgs) -> CliResult {
    let files = if args.mcp { mcp_project_files(&args.server)? } else { default_project_files() };
    let report = create_files(&args.folder, &files)?;

    let mut out = output::raw_stdout();
    match args.format {
        OutputFormat::Json => output::write_json_line(&mut out, &report)?,
        OutputFormat::Text => write_report(&mut out, &report, &args.folder)?,
    }
    out.flush()?;
    Ok(output::exit_code(report.kept.is_empty()))
}

fn default_project_files() -> Vec<StarterFile> {
    vec![
        StarterFile { name: "policy.opg", contents: POLICY_TEMPLATE.to_owned() },
        StarterFile { name: "topology.toml", contents: TOPOLOGY_TEMPLATE.to_owned() },
        StarterFile { name: Settings::FILE_NAME, contents: SETTINGS_TEMPLATE.to_owned() },
    ]
}

/// Starts the MCP server, and returns the files of a project whose policy declares its tools.
fn mcp_project_files(server_command: &[OsString]) -> Result<Vec<StarterFile>, CliError> {
    let tools = draft_tools(server_command)?;
    let declarations: Vec<String> = tools.into_iter().map(|tool| tool.declaration).collect();
    let policy = format!("{MCP_POLICY_TEMPLATE}\n{}", declarations.join("\n"));

    // This kind of project has no topology file, so its settings must not name one.
    let settings = SETTINGS_TEMPLATE
        .split_inclusive('\n')
        .filter(|line| !line.starts_with("topology"))
        .collect();

    Ok(vec![
        StarterFile { name: "policy.opg", contents: policy },
        StarterFile { name: Settings::FILE_NAME, contents: settings },
    ])
}

/// Creates `folder`, and those of `files` that don't exist yet.
fn create_files(folder: &Path, files: &[StarterFile]) -> Result<InitReport, FileWriteError> {
    fs::create_dir_all(folder).map_err(|source| FileWriteError { path: folder.into(), source })?;

    let mut report = InitReport::default();
    for file in files {
        let path = folder.join(file.name);
        let display_path = path.strip_prefix(".").unwrap_or(&path).display().to_string();
        let result = File::create_new(&path)
            .and_then(|mut created| created.write_all(file.contents.as_bytes()));
        match result {
            Ok(()) => report.written.push(display_path),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                report.kept.push(display_path);
            }
            Err(source) => return Err(FileWriteError { path, source }),
        }
    }
    Ok(report)
}

fn write_report(out: &mut impl Write, report: &InitReport, folder: &Path) -> io::Result<()> {
    for path in &report.written {
        writeln!(out, "wrote {}", printable(path))?;
    }
    for path in &report.kept {
        writeln!(out, "kept  {}, which is already there", printable(path))?;
    }

    if report.kept.is_empty() {
        let location = if folder == Path::new(".") { "" } else { ", in that folder" };
        writeln!(out, "Next{location}: opgate check && opgate test")?;
    }
    Ok(())
}
