//! `opgate import` converts another tool's description of a system to a topology file.
//!
//! A topology lists a system's nodes (agents, services, data stores and so on) and the edges by
//! which one can access another. Docker Compose is the only source that can be imported.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use super::options::{GlobalArgs, OutputFormat};
use super::output::{self, CliResult};
use crate::project;
use crate::topology::import::compose;

/// Convert another tool's description of a system to a topology, and print it
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    #[command(subcommand)]
    source: ImportSource,
}

const EXAMPLE: &str = "Example:\n  opgate import compose compose.yaml > system.toml";

#[derive(clap::Subcommand)]
enum ImportSource {
    /// Import a Docker Compose project
    #[command(after_help = EXAMPLE)]
    Compose {
        /// The project's folder, or its Compose files; a later file overrides an earlier one
        #[arg(value_name = "FILE", default_value = ".")]
        files: Vec<PathBuf>,
        /// The output format; text prints a topology file
        #[arg(long, value_enum, default_value_t)]
        format: OutputFormat,
        #[command(flatten)]
        compose: ComposeArgs,
    },
}

/// The options of every command that can read a Compose project.
#[derive(clap::Args, Debug)]
#[command(about = None, long_about = None)]
pub(super) struct ComposeArgs {
    /// Compose: read variables from this file instead of the project's .env
    #[arg(long, value_name = "FILE")]
    env_file: Vec<PathBuf>,
    /// Compose: include only the services that run under this profile [default: every service]
    #[arg(long, value_name = "NAME")]
    profile: Vec<String>,
    /// Compose: add edges between services that share a network
    #[arg(long)]
    networks: bool,
}

impl ComposeArgs {
    pub fn import_options(&self) -> compose::ImportOptions {
        compose::ImportOptions {
            env_files: self.env_file.clone(),
            profiles: self.profile.clone(),
            networks: self.networks,
        }
    }
}

pub(super) fn run(args: Args, global: &GlobalArgs) -> CliResult {
    let ImportSource::Compose { files, format, compose } = args.source;
    let topology = project::compose::load(&files, &compose.import_options(), global.today())?;

    let mut out = output::raw_stdout();
    match format {
        OutputFormat::Text => write!(out, "{topology}")?,
        OutputFormat::Json => {
            // Going through the TOML text gives the JSON the same keys as a topology file.
            let document = toml::from_str(&topology.to_string())?;
            output::write_json_line(&mut out, &toml_to_json(document))?;
        }
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// Converts a TOML value to JSON. JSON has no dates, so a date becomes a string.
fn toml_to_json(value: toml::Value) -> serde_json::Value {
    match value {
        toml::Value::Datetime(date) => date.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(toml_to_json).collect(),
        toml::Value::Table(table) => {
            table.into_iter().map(|(key, value)| (key, toml_to_json(value))).collect()
        }
        scalar => serde_json::json!(scalar),
    }
}
