//! The options that every command takes, and the defaults for files that the user didn't name.
//!
//! A command looks for its policy first in its arguments, then in the nearest `opgate.toml` (the
//! project's settings), and last among the policies that are built in, such as `std/control`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jiff::civil::Date;

use super::output::CliError;
use crate::engine::policy::Policy;
use crate::project::{self, Settings};

/// The built-in policy that most commands fall back on.
pub(super) const CONTROL_POLICY: &str = "std/control";

/// Some editors put this at the start of a UTF-8 file. Commands skip it in their input.
pub(super) const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The options that every command takes.
#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Common options", about = None, long_about = None)]
pub(super) struct GlobalArgs {
    /// A policy file, or std/NAME for a built-in policy [default: the policy in the nearest
    /// opgate.toml, or else a built-in one]
    #[arg(long, global = true, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// Use this date as today's date, written as YYYY-MM-DD
    #[arg(long, global = true, value_name = "DATE")]
    pub as_of: Option<Date>,
}

/// The output formats that most commands offer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum OutputFormat {
    /// Text for people to read
    #[default]
    Text,
    /// JSON for programs to read
    Json,
}

#[derive(Debug, thiserror::Error)]
#[error("name a topology: no opgate.toml here names one")]
struct MissingTopologyError;

impl GlobalArgs {
    /// Reads the nearest `opgate.toml`, looking upward from the working folder.
    pub fn settings(&self) -> Result<Settings, project::Error> {
        Settings::nearest(Path::new("."))
    }

    /// Returns whether `--policy` or an `opgate.toml` names a policy.
    pub fn has_policy(&self) -> Result<bool, project::Error> {
        Ok(self.policy.is_some() || self.settings()?.policy.is_some())
    }

    /// Returns the path or `std/NAME` of the chosen policy, or `built_in` if none was chosen.
    pub fn policy_path(&self, built_in: &str) -> Result<PathBuf, project::Error> {
        match &self.policy {
            Some(path) => Ok(path.clone()),
            None => Ok(self.settings()?.policy.unwrap_or_else(|| built_in.into())),
        }
    }

    /// Compiles the chosen policy, or `built_in` if none was chosen.
    pub fn load_policy(&self, built_in: &str) -> Result<Policy, project::Error> {
        project::load(self.policy_path(built_in)?)
    }

    /// Compiles the policy that a command's positional argument names, if there is one. Otherwise
    /// it compiles the chosen policy, or `std/control`.
    pub fn load_named_policy(&self, named: Option<PathBuf>) -> Result<Policy, project::Error> {
        match named {
            Some(path) => project::load(path),
            None => self.load_policy(CONTROL_POLICY),
        }
    }

    /// Returns `--policy` followed by the `named` files. If there are none, it returns the policy
    /// in `opgate.toml`, if any. It never falls back on a built-in policy.
    pub fn chosen_policies(&self, named: Vec<PathBuf>) -> Result<Vec<PathBuf>, project::Error> {
        let mut paths: Vec<PathBuf> = self.policy.iter().cloned().chain(named).collect();
        if paths.is_empty() {
            paths.extend(self.settings()?.policy);
        }
        Ok(paths)
    }

    /// Returns the chosen policies, or else `std/control`. The fallback prints a note, so that the
    /// user doesn't mistake a report on the built-in policy for a report on their own.
    pub fn policies_to_report_on(&self, named: Vec<PathBuf>) -> Result<Vec<PathBuf>, CliError> {
        let mut paths = self.chosen_policies(named)?;
        if paths.is_empty() {
            let cause = "no file is named, and no opgate.toml here names a policy";
            writeln!(io::stderr(), "note: this is about the built-in {}: {cause}", CONTROL_POLICY)?;
            paths.push(CONTROL_POLICY.into());
        }
        Ok(paths)
    }

    /// Returns the `named` topology file, or else the one in `opgate.toml`, if any.
    pub fn topology_path(&self, named: Option<PathBuf>) -> Result<Option<PathBuf>, project::Error> {
        match named {
            Some(path) => Ok(Some(path)),
            None => Ok(self.settings()?.topology),
        }
    }

    /// Works like [`Self::topology_path`], but fails if there is no topology.
    pub fn require_topology_path(&self, named: Option<PathBuf>) -> Result<PathBuf, CliError> {
        Ok(self.topology_path(named)?.ok_or(MissingTopologyError)?)
    }

    /// Returns the paths of the policy's source files and of `opgate.toml`.
    ///
    /// A policy reads these as `own_files`, so that it can stop an agent from editing its rules.
    /// The store's file belongs in `own_files` too, but isn't among the paths returned here.
    pub fn own_files(&self, policy: &Policy) -> Vec<String> {
        let mut files: Vec<String> = project::own_files(policy).into_iter().collect();
        if let Ok(settings) = self.settings()
            && let Some(settings_file) = settings.file
        {
            files.extend(project::absolute_paths(&settings_file));
        }
        files
    }

    /// Returns the `--as-of` date, or else today's date in the system's time zone.
    pub fn today(&self) -> Date {
        self.as_of.unwrap_or_else(|| jiff::ZonedDateTime::now().date())
    }
}

/// Returns the working folder and the user's home folder. Each is `None` if it is unknown or isn't
/// UTF-8.
pub(super) fn cwd_and_home() -> (Option<String>, Option<String>) {
    let into_string = |path: PathBuf| path.into_os_string().into_string().ok();
    let cwd = std::env::current_dir().ok().and_then(into_string);
    let home = std::env::home_dir().and_then(into_string);
    (cwd, home)
}

/// Makes `path` relative to the working folder if it lies inside that folder.
///
/// A `use` statement names files in the same way, so a file has one name in a report however it
/// was reached.
pub(super) fn relative_to_cwd(path: &Path) -> &Path {
    let cwd = std::env::current_dir().unwrap_or_default();
    let Ok(relative) = path.strip_prefix(".").or_else(|_| path.strip_prefix(cwd)) else {
        return path;
    };

    // `./std/control` must keep its prefix, or it would name the built-in policy.
    let is_usable = relative.file_name().is_some() && project::built_in_name(relative).is_none();
    if is_usable { relative } else { path }
}
