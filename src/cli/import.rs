//! `opgate import`.

use std::io::Write;
use std::path::PathBuf;

use serde_json::Value as Json;

use super::options::{Format, Global};
use super::output::{self, Outcome};
use crate::project;
use crate::topology::import::compose;

/// Print the topology of a system that another tool's files describe
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    #[command(subcommand)]
    source: Source,
}

const EXAMPLE: &str = "Example:\n  opgate import compose compose.yaml > system.toml";

#[derive(clap::Subcommand)]
enum Source {
    /// Read a Docker Compose project
    #[command(after_help = EXAMPLE)]
    Compose {
        /// Compose files, each overriding those before it, or the project's folder
        #[arg(value_name = "FILE", default_value = ".")]
        files: Vec<PathBuf>,
        /// The form of the output; text is a topology file
        #[arg(long, value_enum, default_value_t)]
        format: Format,
        #[command(flatten)]
        compose: ComposeArgs,
    },
}

/// What the commands that read a Compose project take.
#[derive(clap::Args, Debug)]
#[command(about = None, long_about = None)]
pub(super) struct ComposeArgs {
    /// Compose: read variables from this file, in place of the project's .env
    #[arg(long, value_name = "FILE")]
    env_file: Vec<PathBuf>,
    /// Compose: take only this profile [default: every service]
    #[arg(long, value_name = "NAME")]
    profile: Vec<String>,
    /// Compose: give services that share a network edges to each other
    #[arg(long)]
    networks: bool,
}

impl ComposeArgs {
    pub fn options(&self) -> compose::ImportOptions {
        compose::ImportOptions {
            env_files: self.env_file.clone(),
            profiles: self.profile.clone(),
            networks: self.networks,
        }
    }
}

pub(super) fn run(args: Args, global: &Global) -> Outcome {
    let Source::Compose { files, format, compose } = args.source;
    let topology = project::compose::load(&files, &compose.options(), global.today())?;
    let mut out = output::raw();
    match format {
        Format::Text => write!(out, "{topology}")?,
        Format::Json => {
            output::json_line(&mut out, &as_json(toml::from_str(&topology.to_string())?))?;
        }
    }
    out.flush()?;
    Ok(output::status(true))
}

/// JSON has no dates, so they become text.
fn as_json(value: toml::Value) -> Json {
    match value {
        toml::Value::Datetime(date) => date.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(as_json).collect(),
        toml::Value::Table(table) => table.into_iter().map(|(k, v)| (k, as_json(v))).collect(),
        scalar => serde_json::json!(scalar),
    }
}
