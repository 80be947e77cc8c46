//! What the caller of an import provides: the project's files and variables, and the options.

use std::io;
use std::path::{Path, PathBuf};

/// Where a project's files and variables come from. The importer itself touches no disk.
pub trait ProjectFiles {
    /// Reads the text of a file.
    fn read(&self, path: &Path) -> io::Result<String>;

    /// Looks up a variable of the environment that Compose would run in. It wins over env files.
    fn variable(&self, name: &str) -> Option<String>;
}

/// The choices that decide which project the files stand for.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// Files of variables, which are read instead of the `.env` beside the first Compose file.
    pub env_files: Vec<PathBuf>,
    /// The active profiles. If the list is empty, every service is taken.
    pub profiles: Vec<String>,
    /// Whether services that share a network get edges to each other.
    pub networks: bool,
}
