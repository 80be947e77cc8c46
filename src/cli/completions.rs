//! `opgate completions`.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::CommandFactory;

use super::Cli;
use super::options::Global;
use super::output::Outcome;

/// Print a shell's completions for opgate
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  opgate completions bash > ~/.local/share/bash-completion/completions/opgate"
)]
pub(super) struct Args {
    /// The shell
    shell: clap_complete::Shell,
}

pub(super) fn run(args: Args, _: &Global) -> Outcome {
    // The generator panics on a write that fails, as one to a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "opgate", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
