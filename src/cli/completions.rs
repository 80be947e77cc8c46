//! `opgate completions` prints the script that lets a shell complete opgate's arguments.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::CommandFactory;

use super::Cli;
use super::options::GlobalArgs;
use super::output::CliResult;

/// Print a script that adds tab completion for opgate to a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    /// The shell to print the script for
    shell: clap_complete::Shell,
}

const EXAMPLE: &str = "Example:
  opgate completions bash > ~/.local/share/bash-completion/completions/opgate";

pub(super) fn run(args: Args, _: &GlobalArgs) -> CliResult {
    // The generator panics if a write fails, as it would on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "opgate", &mut script);

    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
