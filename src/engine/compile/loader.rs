//! Where the files that a policy uses come from.
//!
//! The compiler never touches the disk. It asks a [`Loader`] for each file that a `use` names. The
//! two loaders here know the built-in policies and the files of a [`Bundle`]. The one that reads
//! from disk is in `project`.

use std::io;

use crate::base::diagnostic::{Diagnostic, Diagnostics, SourceSpan};
use crate::engine::parts::ProgramTable;
use crate::engine::policy::{Bundle, Policy};

/// The name of the built-in table of shell programs. A policy gets it if any tool `runs` a command.
pub(super) const BUILT_IN_PROGRAMS: &str = "std/programs.toml";

/// The name and the text of each built-in policy.
const BUILT_IN_POLICIES: [(&str, &str); 4] = [
    ("std/control", include_str!("../../../policies/std/control.opg")),
    ("std/coding-agent", include_str!("../../../policies/std/coding-agent.opg")),
    ("std/governance", include_str!("../../../policies/std/governance.opg")),
    ("std/kill-paths", include_str!("../../../policies/std/kill-paths.opg")),
];

/// Finds the files that `use` names.
pub trait Loader {
    /// Returns the name and the text of the file that `path` means in the file named `from`.
    ///
    /// One file must always get the same name, because the compiler goes by the name to load each
    /// file only once.
    fn load(&self, from: &str, path: &str) -> io::Result<(String, String)>;

    /// Returns the text of a built-in source, whose name starts with `std/`.
    fn built_in(&self, name: &str) -> Option<&str> {
        if name == BUILT_IN_PROGRAMS { Some(ProgramTable::BUILT_IN) } else { built_in_policy(name) }
    }
}

/// The text of the built-in policy with this name.
pub(super) fn built_in_policy(name: &str) -> Option<&'static str> {
    let (_, text) = BUILT_IN_POLICIES.iter().find(|(known, _)| *known == name)?;
    Some(text)
}

/// The error for a `name` that no built-in policy has.
pub(super) fn not_built_in(name: &str, span: SourceSpan) -> Diagnostic {
    let known = BUILT_IN_POLICIES.map(|(name, _)| name);
    let help = format!("there are {}; a file of your own is \"./std/…\"", known.join(", "));

    let mut error = Diagnostic::error("bad-use", format!("no policy `{name}` is built in"), span);
    error.help(help).suggest(name, known);
    error
}

/// A loader that has only the built-in sources.
pub(super) struct BuiltInsOnly;

impl Loader for BuiltInsOnly {
    fn load(&self, _from: &str, _path: &str) -> io::Result<(String, String)> {
        Err(io::Error::other("this policy was compiled without a loader"))
    }
}

impl Bundle {
    /// Compiles the policy that the bundle was taken from, whatever has since become of its files.
    pub fn compile(&self) -> Result<Policy, Diagnostics> {
        match self.main_file() {
            Some(file) => Policy::compile_with(&file.name, &file.text, self),
            None => Policy::compile_with("", "", self),
        }
    }
}

impl Loader for Bundle {
    fn load(&self, from: &str, path: &str) -> io::Result<(String, String)> {
        let name = self.find_file(from).and_then(|file| file.uses.get(path));
        let file = name.and_then(|name| self.find_file(name)).ok_or(io::ErrorKind::NotFound)?;
        Ok((file.name.clone(), file.text.clone()))
    }

    /// A bundle has its own copy of each built-in source, so that a stored policy keeps its meaning
    /// when a later version of opgate changes one.
    fn built_in(&self, name: &str) -> Option<&str> {
        self.find_file(name).map(|file| file.text.as_str())
    }
}
