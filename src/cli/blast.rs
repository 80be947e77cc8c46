//! `opgate blast` shows a node's blast radius: the other nodes of a system that it can read, write
//! or influence.
//!
//! The system is a *topology* of nodes and edges. An edge that stands for a tool has a *gate*,
//! which is open, closed or needs approval according to what the policy says about that tool.
//!
//! The command answers one of three questions: what one node reaches, which nodes reach one node,
//! or which nodes reach the most. [`scenario`] parses the conditions to assume, and [`text`] and
//! [`tree`] print the answer.

mod scenario;
pub(super) mod text;
mod tree;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use super::import::ComposeArgs;
use super::options::{CONTROL_POLICY, GlobalArgs, OutputFormat};
use super::output::{self, CliResult};
use crate::analysis::reach::Analysis;
use crate::project;

/// Show what a node of a system can reach, or which nodes can reach it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// A topology file, or a Compose file or its folder [default: the topology in opgate.toml]
    topology: Option<PathBuf>,
    /// Show what this node can reach [default: rank all nodes by how much they reach]
    node: Option<String>,
    /// Show which nodes can reach this node
    #[arg(long, value_name = "NODE", conflicts_with = "node")]
    to: Option<String>,
    /// Assume that the agents' sessions have this var's value, or state=NAME; can be repeated
    /// [default: new sessions]
    #[arg(long, value_name = "VAR=VALUE")]
    session: Vec<String>,
    /// Assume that this node is removed, or the edges from one node to another; can be repeated
    #[arg(long, value_name = "NODE|FROM:TO")]
    without: Vec<String>,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: OutputFormat,
    #[command(flatten)]
    compose: ComposeArgs,
}

const EXAMPLES: &str = "Examples:
  opgate blast system.toml support-agent --policy agent.opg
  opgate blast system.toml support-agent --session isolated=true
  opgate blast compose.yaml --to db --without gateway:host";

pub(super) fn run(args: Args, global: &GlobalArgs) -> CliResult {
    let policy = global.load_policy(CONTROL_POLICY)?;
    let path = global.require_topology_path(args.topology)?;
    let system = project::topology::load(&[path], &args.compose.import_options(), global.today())?;

    let analysis = Analysis::new(&system, &policy);
    let scenario = scenario::parse_scenario(&args.session, &args.without, &analysis)?;
    let scene = analysis.scene(&scenario)?;
    let other_node_count = system.topology().nodes().len().saturating_sub(1);

    let mut out = output::styled_stdout();
    if let Some(name) = &args.node {
        let blast = scene.blast(analysis.node(name)?);
        match args.format {
            OutputFormat::Text => text::write_blast(&mut out, &blast, other_node_count)?,
            OutputFormat::Json => output::print_json(&blast)?,
        }
    } else if let Some(name) = &args.to {
        let exposure = scene.exposure(analysis.node(name)?);
        match args.format {
            OutputFormat::Text => text::write_exposure(&mut out, &exposure, other_node_count)?,
            OutputFormat::Json => output::print_json(&exposure)?,
        }
    } else {
        let ranking = scene.ranking();
        match args.format {
            OutputFormat::Text => text::write_ranking(&mut out, &ranking)?,
            OutputFormat::Json => output::print_json(&ranking)?,
        }
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}
