//! Reading the options of an installed hook from its command line, without running it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use clap::Parser;

use super::{Args, DEFAULT_POLICY, HookCommand, HookOptions};
use crate::cli::live::ConnectionArgs;
use crate::cli::options::GlobalArgs;
use crate::cli::output::CliError;
use crate::cli::{Cli, Command};
use crate::host::hook::{Host, HostSettings, InstalledHook};

/// The options that an installed hook runs with.
pub(super) struct InstalledOptions {
    pub global: GlobalArgs,
    pub live: ConnectionArgs,
    pub hook: HookOptions,
}

impl InstalledOptions {
    /// Parses the command line just as the hook itself would.
    pub fn parse(installed: &InstalledHook) -> Result<Self, CliError> {
        let Cli { global, command } = Cli::try_parse_from(&installed.command_line)?;
        match command {
            Command::Hook(Args {
                live,
                subcommand:
                    HookCommand::Claude(hook) | HookCommand::Codex(hook) | HookCommand::Gemini(hook),
            }) => Ok(Self { global, live, hook }),
            _ => Err("its command answers no event".into()),
        }
    }
}

/// Returns the policy of the hook that is installed for `program` in the working folder. There is
/// none if `program` is no host, if it has no hook, or if its hook uses a server's policy.
pub(in crate::cli) fn installed_policy(program: &OsStr) -> Option<PathBuf> {
    let program_name = Path::new(program).file_name()?;
    let host = Host::ALL.into_iter().find(|host| program_name == host.name())?;

    // The last hook in the last file is the one that overrides the others.
    let files = host.settings_files(&std::env::current_dir().ok()?).into_iter().rev();
    let installed = files
        .filter_map(|file| HostSettings::read(host, file).ok())
        .find_map(|settings| settings.before_tool_hooks().pop())?;

    let options = InstalledOptions::parse(&installed).ok()?;
    match options.global.policy {
        Some(policy) => Some(policy),
        None if options.live.server_url().is_some() => None,
        None => Some(DEFAULT_POLICY.into()),
    }
}
