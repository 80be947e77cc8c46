//! The command line: input and rendering only, a file a command.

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

use options::Global;

/// Prove a policy, gate an agent's calls, control it by typed ops, and find its blast radius.
#[derive(Parser)]
#[command(name = "opgate", version, after_help = EXAMPLE)]
struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

const EXAMPLE: &str = "Example:\n  opgate check policy.opg\n\n\
    Exit status: 0 all is well; 1 a finding or a refusal; 2 wrong usage or unreadable input.";

/// Declares the commands. Each module has an `Args`, whose doc comment is its help, and a `run`.
macro_rules! commands {
    ($($variant:ident => $module:ident,)*) => {
        #[derive(Subcommand)]
        enum Command {
            $($variant($module::Args),)*
        }

        impl Command {
            fn run(self, global: &Global) -> output::Outcome {
                match self {
                    $(Self::$variant(args) => $module::run(args, global),)*
                }
            }
        }
    };
}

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

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let Cli { global, command } = match Cli::try_parse() {
        Ok(parsed) => parsed,
        Err(error) => return hook::misuse(&error),
    };
    command.run(&global).unwrap_or_else(|failure| output::report(&*failure))
}
