//! The `opgate` command line.
//!
//! This layer only parses arguments, calls the library, and prints the result. Each subcommand has
//! a module of the same name, with an `Args` struct and a `run` function. The doc comments on
//! `Args` and its fields are the subcommand's `--help` text.
//!
//! Four modules are shared by the subcommands:
//!
//! - `options` has the options that every subcommand takes, and finds the policy to use.
//! - `live` has the options of the subcommands that work on running sessions.
//! - `proving` has the options of the subcommands that prove a policy's requirements.
//! - `output` prints text, tables, JSON and errors, and defines the exit codes.

mod audit;
mod blast;
mod check;
mod completions;
mod decide;
mod diff;
mod fmt;
mod govern;
mod graph;
mod hook;
mod import;
mod inbox;
mod init;
mod live;
mod log;
mod lsp;
mod mcp;
mod ops;
mod options;
mod output;
mod proving;
mod ps;
mod run;
mod send;
mod serve;
mod test;
mod token;
mod top;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use options::GlobalArgs;

/// Check a policy, enforce it on an AI agent's tool calls, control the running agent, and find what
/// it could damage.
#[derive(Parser)]
#[command(name = "opgate", version, after_help = EXAMPLE)]
struct Cli {
    #[command(flatten)]
    global: GlobalArgs,
    #[command(subcommand)]
    command: Command,
}

const EXAMPLE: &str = "Example:\n  opgate check policy.opg\n\n\
    Exit status: 0 on success; 1 if a check fails or a request is refused; 2 for wrong usage or \
    unreadable input.";

/// Declares the `Command` enum, and a `run` method that calls the `run` of the matching module.
macro_rules! commands {
    ($($variant:ident => $module:ident,)*) => {
        #[derive(Subcommand)]
        enum Command {
            $($variant($module::Args),)*
        }

        impl Command {
            fn run(self, global: &GlobalArgs) -> output::CliResult {
                match self {
                    $(Self::$variant(args) => $module::run(args, global),)*
                }
            }
        }
    };
}

// `--help` lists the subcommands in this order.
commands! {
    Init => init,
    Check => check,
    Test => test,
    Fmt => fmt,
    Diff => diff,
    Ops => ops,
    Graph => graph,
    Decide => decide,
    Lsp => lsp,
    Blast => blast,
    Audit => audit,
    Import => import,
    Run => run,
    Ps => ps,
    Send => send,
    Inbox => inbox,
    Top => top,
    Log => log,
    Govern => govern,
    Hook => hook,
    Mcp => mcp,
    Serve => serve,
    Token => token,
    Completions => completions,
}

/// Parses the process's arguments, runs the subcommand, and returns its exit code.
pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        // When opgate runs as an agent's hook, the host acts on its exit code, and the usual code
        // for a usage error may be the wrong one. So the hook module reports such errors.
        Err(error) => return hook::report_usage_error(&error),
    };

    match cli.command.run(&cli.global) {
        Ok(exit_code) => exit_code,
        Err(error) => output::report_error(&*error),
    }
}
