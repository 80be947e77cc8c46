//! Reading an installed command as the hook would. It starts no program.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use clap::Parser;

use super::{Action, Args, BUILT_IN, Options};
use crate::cli::live::Live;
use crate::cli::options::Global;
use crate::cli::output::Failure;
use crate::cli::{Cli, Command};
use crate::host::hook::{Host, HostSettings, Installed};

pub(super) fn parse(gate: &Installed) -> Result<(Global, Live, Options), Failure> {
    let Cli { global, command } = Cli::try_parse_from(&gate.words)?;
    match command {
        Command::Hook(Args {
            live,
            action: Action::Claude(options) | Action::Codex(options) | Action::Gemini(options),
        }) => Ok((global, live, options)),
        _ => Err("its command answers no event".into()),
    }
}

/// If `program` is a host that has the hook in this folder, the hook's policy, unless that is a
/// server's.
pub(in crate::cli) fn policy_of(program: &OsStr) -> Option<PathBuf> {
    let name = Path::new(program).file_name()?;
    let host = Host::ALL.into_iter().find(|host| name == host.name())?;
    let files = host.files(&std::env::current_dir().ok()?).into_iter().rev();
    let mut all = files.filter_map(|file| HostSettings::read(host, file).ok());
    let (global, live, _) = parse(&all.find_map(|settings| settings.gates().pop())?).ok()?;
    global.policy.or_else(|| live.server().is_none().then(|| BUILT_IN.into()))
}
