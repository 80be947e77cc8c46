//! `opgate init`.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::options::{Format, Global};
use super::output::{self, Failure, Outcome};
use crate::base::diagnostic::printable;
use crate::host::mcp::draft_tools;
use crate::project::Settings;

const POLICY: &str = include_str!("../../policies/starter/policy.opg");
const TOPOLOGY: &str = include_str!("../../policies/starter/topology.toml");
const SETTINGS: &str = include_str!("../../policies/starter/settings.toml");
const MCP_POLICY: &str = include_str!("../../policies/starter/mcp.opg");

/// Start a project: a policy with tests, a topology and opgate.toml. Nothing is overwritten
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  opgate init && opgate check && opgate test\n  \
    opgate init --mcp -- npx @modelcontextprotocol/server-filesystem .")]
pub(super) struct Args {
    /// Where to write them
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Draft the policy's tools from the schemas of an MCP server, whose command follows `--`
    #[arg(long, requires = "server")]
    mcp: bool,
    /// The MCP server's command
    #[arg(last = true, requires = "mcp")]
    server: Vec<OsString>,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) fn run(args: Args, _: &Global) -> Outcome {
    let files = if args.mcp { drafted(&args.server)? } else { starter() };
    let cannot_write = |path: &Path, cause| format!("cannot write `{}`: {cause}", path.display());
    fs::create_dir_all(&args.folder).map_err(|cause| cannot_write(&args.folder, cause))?;
    let (mut written, mut kept) = (Vec::new(), Vec::new());
    for (name, text) in &files {
        let path = args.folder.join(name);
        let shown = path.strip_prefix(".").unwrap_or(&path).display().to_string();
        match File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes())) {
            Ok(()) => written.push(shown),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => kept.push(shown),
            Err(cause) => return Err(cannot_write(&path, cause).into()),
        }
    }
    let mut out = output::raw();
    if args.format == Format::Json {
        output::json_line(&mut out, &json!({ "written": written, "kept": kept }))?;
    } else {
        written.iter().try_for_each(|name| writeln!(out, "wrote {}", printable(name)))?;
        kept.iter().try_for_each(|name| {
            writeln!(out, "kept  {}, which is already there", printable(name))
        })?;
        if kept.is_empty() {
            let there = if args.folder == Path::new(".") { "" } else { ", in that folder" };
            writeln!(out, "Next{there}: opgate check && opgate test")?;
        }
    }
    out.flush()?;
    Ok(output::status(kept.is_empty()))
}

fn starter() -> Vec<(&'static str, String)> {
    [("policy.opg", POLICY), ("topology.toml", TOPOLOGY), (Settings::FILE, SETTINGS)]
        .map(|(name, text)| (name, text.to_owned()))
        .into()
}

fn drafted(server: &[OsString]) -> Result<Vec<(&'static str, String)>, Failure> {
    let tools: Vec<String> =
        draft_tools(server)?.into_iter().map(|tool| tool.declaration).collect();
    let settings = SETTINGS.split_inclusive('\n').filter(|line| !line.starts_with("topology"));
    Ok(vec![
        ("policy.opg", format!("{MCP_POLICY}\n{}", tools.join("\n"))),
        (Settings::FILE, settings.collect()),
    ])
}
