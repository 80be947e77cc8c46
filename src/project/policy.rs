//! Compiles a policy from its file and the files that it names with `use`.

use std::cell::RefCell;
use std::io;
use std::path::{Path, PathBuf};

use super::error::Error;
use super::files::{absolute_paths, read_file, read_text};
use crate::base::limits::MAX_FILE_BYTES;
use crate::engine::compile::Loader;
use crate::engine::policy::Policy;

/// Compiles the policy in a file, or a built-in one such as `std/control`.
///
/// # Errors
/// Fails if the file can't be read, or if the policy has errors.
pub fn load(policy: impl AsRef<Path>) -> Result<Policy, Error> {
    let path = policy.as_ref();
    if let Some(name) = built_in_name(path) {
        return Ok(Policy::built_in(name)?);
    }

    let text = read_text(path, MAX_FILE_BYTES)?;
    let (name, loader) = DiskLoader::starting_at(path);
    Ok(Policy::compile_with(&name, &text, &loader)?)
}

/// The absolute paths of the files that `policy` was loaded from. A session takes them as its
/// `own_files`, so that rules can keep an agent from editing its own policy.
///
/// The policy knows its files by relative paths, so the working folder must not have changed since
/// it was loaded.
pub fn own_files(policy: &Policy) -> Vec<String> {
    let sources = policy.sources.iter().filter(|source| !source.is_built_in());
    sources.flat_map(|source| absolute_paths(Path::new(&source.name))).collect()
}

/// Returns `policy` as text if it names a built-in policy, such as `std/control`, and not a file.
pub(crate) fn built_in_name(policy: &Path) -> Option<&str> {
    let name = policy.to_str()?;
    if name.starts_with("std/") && policy.extension().is_none() { Some(name) } else { None }
}

/// Finds the files that one policy names with `use`, on disk.
pub(crate) struct DiskLoader {
    loaded: RefCell<Vec<LoadedFile>>,
}

/// A file of the policy that has been read.
struct LoadedFile {
    /// What the compiler and its messages call the file.
    name: String,
    /// The path with all symbolic links resolved, by which a second `use` of the file is known.
    canonical_path: PathBuf,
}

impl DiskLoader {
    /// Returns the name of the policy at `path`, and a loader for the files that it uses.
    pub fn starting_at(path: &Path) -> (String, Self) {
        let name = source_name(path);
        let canonical_path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let main_file = LoadedFile { name: name.clone(), canonical_path };
        (name, Self { loaded: RefCell::new(vec![main_file]) })
    }
}

impl Loader for DiskLoader {
    fn load(&self, from: &str, path: &str) -> io::Result<(String, String)> {
        let mut loaded = self.loaded.borrow_mut();
        let using_file = loaded.iter().find(|file| file.name == from);
        let folder = using_file.and_then(|file| file.canonical_path.parent());
        let canonical_path = folder.ok_or(io::ErrorKind::NotFound)?.join(path).canonicalize()?;

        // The compiler takes no file twice, so it ignores the text of a name that it knows.
        if let Some(known) = loaded.iter().find(|file| file.canonical_path == canonical_path) {
            return Ok((known.name.clone(), String::new()));
        }

        let text = read_file(&canonical_path, MAX_FILE_BYTES)?;
        let working_folder = std::env::current_dir().unwrap_or_default();
        let name =
            source_name(canonical_path.strip_prefix(working_folder).unwrap_or(&canonical_path));
        loaded.push(LoadedFile { name: name.clone(), canonical_path });
        Ok((name, text))
    }
}

/// The name by which a policy knows the file at `path`. Only built-in policies may have names that
/// start with `std/`, so a file in a folder of that name gets `./` in front.
fn source_name(path: &Path) -> String {
    let prefix = if path.starts_with("std") { "./" } else { "" };
    format!("{prefix}{}", path.display())
}
