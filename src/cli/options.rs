//! The options that commands share.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jiff::civil::Date;

use super::output::Failure;
use crate::engine::policy::Policy;
use crate::project::{self, Settings};

/// What every command takes.
#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Common options", about = None, long_about = None)]
pub(super) struct Global {
    /// A policy file or std/NAME [default: that of the nearest opgate.toml, else a built-in one]
    #[arg(long, global = true, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// The date to take for today, as YYYY-MM-DD
    #[arg(long, global = true, value_name = "DATE")]
    pub as_of: Option<Date>,
}

/// The forms of output that most commands offer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    /// For people
    #[default]
    Text,
    /// The same facts, for programs
    Json,
}

/// The policy of a command that has no other built in.
pub(super) const CONTROL: &str = "std/control";

impl Global {
    /// The nearest `opgate.toml`.
    pub fn settings(&self) -> Result<Settings, project::Error> {
        Settings::nearest(Path::new("."))
    }

    /// The file or the `std/NAME` of the command's policy.
    pub fn policy_path(&self, built_in: &str) -> Result<PathBuf, project::Error> {
        match &self.policy {
            Some(given) => Ok(given.clone()),
            None => Ok(self.settings()?.policy.unwrap_or_else(|| built_in.into())),
        }
    }

    /// Whether `--policy` or an `opgate.toml` names a policy.
    pub fn has_policy(&self) -> Result<bool, project::Error> {
        Ok(self.policy.is_some() || self.settings()?.policy.is_some())
    }

    /// The policies that a command names, or else the project's, if it has one.
    pub fn own_policies(&self, named: Vec<PathBuf>) -> Result<Vec<PathBuf>, project::Error> {
        let given: Vec<PathBuf> = self.policy.iter().cloned().chain(named).collect();
        Ok(if given.is_empty() { self.settings()?.policy.into_iter().collect() } else { given })
    }

    /// The policies to report on. A report on the built-in one must not be taken for the user's.
    pub fn policy_paths(&self, named: Vec<PathBuf>) -> Result<Vec<PathBuf>, Failure> {
        let mut paths = self.own_policies(named)?;
        if paths.is_empty() {
            let cause = "no file is named, and no opgate.toml here names a policy";
            writeln!(io::stderr(), "note: this is about the built-in {CONTROL}: {cause}")?;
            paths.push(CONTROL.into());
        }
        Ok(paths)
    }

    /// The topology that a command names, or else the project's, if it has one.
    pub fn topology(&self, named: Option<PathBuf>) -> Result<Option<PathBuf>, project::Error> {
        Ok(if named.is_some() { named } else { self.settings()?.topology })
    }

    /// As [`Global::topology`], for a command that needs one.
    pub fn needed_topology(&self, named: Option<PathBuf>) -> Result<PathBuf, Failure> {
        Ok(self.topology(named)?.ok_or("name a topology: no opgate.toml here names one")?)
    }

    pub fn load_policy(&self, built_in: &str) -> Result<Policy, project::Error> {
        project::load(self.policy_path(built_in)?)
    }

    /// What `policy` reads as `own_files`, but for the store: its sources, and `opgate.toml`.
    pub fn own_files(&self, policy: &Policy) -> Vec<String> {
        let settings = self.settings().ok().and_then(|settings| settings.file);
        project::own_files(policy)
            .into_iter()
            .chain(settings.iter().flat_map(|file| project::spellings(file)))
            .collect()
    }

    pub fn today(&self) -> Date {
        self.as_of.unwrap_or_else(|| jiff::ZonedDateTime::now().date())
    }
}

/// This process's working folder and its user's home, where they are text.
pub(super) fn cwd_and_home() -> (Option<String>, Option<String>) {
    let text = |path: PathBuf| path.into_os_string().into_string().ok();
    (std::env::current_dir().ok().and_then(text), std::env::home_dir().and_then(text))
}
