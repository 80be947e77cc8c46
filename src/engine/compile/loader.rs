//! Where the files that a policy uses come from.

use std::io;

use crate::base::diagnostic::{Diagnostic, Diagnostics, SourceSpan};
use crate::engine::parts::ProgramTable;
use crate::engine::policy::{Bundle, Policy};

/// The name of the built-in table of programs, which a policy takes if a tool `runs` anything.
pub(super) const PROGRAMS: &str = "std/programs.toml";

pub(crate) const BUILT_IN: [(&str, &str); 4] = [
    ("std/control", include_str!("../../../policies/std/control.opg")),
    ("std/coding-agent", include_str!("../../../policies/std/coding-agent.opg")),
    ("std/governance", include_str!("../../../policies/std/governance.opg")),
    ("std/kill-paths", include_str!("../../../policies/std/kill-paths.opg")),
];

pub(super) fn not_built_in(name: &str, place: SourceSpan) -> Diagnostic {
    let names = BUILT_IN.map(|(name, _)| name);
    let mut error = Diagnostic::error("bad-use", format!("no policy `{name}` is built in"), place);
    let help = format!("there are {}; a file of your own is \"./std/…\"", names.join(", "));
    error.help(help).suggest(name, names);
    error
}

/// Finds the files that `use` names.
pub trait Loader {
    /// The name and the text of the file that `path` means in the file named `from`. One file
    /// must always get the same name, so that it loads once.
    fn load(&self, from: &str, path: &str) -> io::Result<(String, String)>;

    /// The text of a built-in source, whose name starts with `std/`.
    fn built_in(&self, name: &str) -> Option<&str> {
        let policy = BUILT_IN.iter().find(|(other, _)| *other == name).map(|(_, text)| *text);
        policy.or((name == PROGRAMS).then_some(ProgramTable::BUILT_IN))
    }
}

/// Knows the built-in policies alone.
pub(super) struct NoFiles;

impl Loader for NoFiles {
    fn load(&self, _: &str, _: &str) -> io::Result<(String, String)> {
        Err(io::Error::other("this policy was compiled without a loader"))
    }
}

impl Bundle {
    /// The policy that it was taken from, whatever has since become of the files.
    pub fn compile(&self) -> Result<Policy, Diagnostics> {
        let (name, text) = self.main_file().map_or(("", ""), |file| (&file.name, &file.text));
        Policy::compile_with(name, text, self)
    }
}

impl Loader for Bundle {
    fn load(&self, from: &str, path: &str) -> io::Result<(String, String)> {
        let file = self.find_file(from).and_then(|from| self.find_file(from.uses.get(path)?));
        file.map(|file| (file.name.clone(), file.text.clone()))
            .ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn built_in(&self, name: &str) -> Option<&str> {
        self.find_file(name).map(|file| file.text.as_str())
    }
}
