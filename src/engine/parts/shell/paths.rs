//! Works out which paths an argument names, and adds the parts that read, write or delete them.

use smallvec::SmallVec;

use super::CommandSplitter;
use super::argument::{ArgShape, ExpandedArg, PIPE_PATH};
use crate::base::value::{Text, path};
use crate::engine::parts::path_set::{PathSet, PathSetError, without_recursion};
use crate::engine::parts::{Part, PartKind};

/// The paths that can be read without reading any file.
const INPUT_STREAMS: [&str; 6] =
    ["/dev/null", PIPE_PATH, "/dev/stdin", "/dev/zero", "/dev/random", "/dev/urandom"];
/// The paths that can be written without writing any file.
const OUTPUT_STREAMS: [&str; 6] =
    ["/dev/null", PIPE_PATH, "/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2"];

impl CommandSplitter<'_> {
    /// Adds the parts for touching the paths that `argument` names, and nothing under them.
    pub(super) fn add_access(&mut self, kind: PartKind, argument: &ExpandedArg, cwd: Option<&str>) {
        let sets = self.named_paths(kind, argument, cwd);
        self.add_path_parts(kind, argument, sets);
    }

    /// Adds the `read` part for entering a folder, and returns the folder's path if it is known.
    pub(super) fn enter_folder(&mut self, folder: &ExpandedArg, cwd: Option<&str>) -> Option<Text> {
        self.add_access(PartKind::Read, folder, cwd);
        let entered = PathSet::from_literal(folder.as_literal()?, cwd).ok()?;
        Some(entered.root)
    }

    /// Adds a part for each set of paths, with `argument` as the operand that explains it.
    pub(super) fn add_path_parts(
        &mut self,
        kind: PartKind,
        argument: &ExpandedArg,
        sets: impl IntoIterator<Item = PathSet>,
    ) {
        for set in sets {
            if !self.spend(argument.text.len()) {
                return;
            }
            self.add_part(Part { operand: argument.text.clone(), ..set.into_part(kind) });
        }
    }

    /// Returns the files and folders that `argument` can name, for an access of this `kind`.
    ///
    /// Streams are left out. A socket adds a `fetch` part instead, and a path that can't be worked
    /// out adds an `unknown` part.
    pub(super) fn named_paths(
        &mut self,
        kind: PartKind,
        argument: &ExpandedArg,
        cwd: Option<&str>,
    ) -> SmallVec<[PathSet; 1]> {
        let mut sets = SmallVec::new();
        for reading in self.possible_readings(kind, argument, cwd) {
            match reading {
                Ok(set) if !set.root.starts_with("/dev/") => sets.push(set),
                Ok(device) => match socket_url(&device.root) {
                    Some(url) => self.add_web_fetch(&ExpandedArg::literal(url)),
                    None if is_stream(kind, &device.root) => {}
                    None => sets.push(device),
                },
                Err(error) => {
                    self.add_part(Part {
                        operand: argument.text.clone(),
                        ..Part::from_error(error)
                    });
                }
            }
        }
        sets
    }

    /// Returns each way in which the shell or the program may understand `argument` as a path.
    fn possible_readings(
        &self,
        kind: PartKind,
        argument: &ExpandedArg,
        cwd: Option<&str>,
    ) -> SmallVec<[Result<PathSet, PathSetError>; 2]> {
        let text = argument.text.as_str();
        let mut readings = SmallVec::new();

        match &argument.shape {
            // Reading `-` means reading standard input.
            ArgShape::Literal if text.is_empty() || (text == "-" && kind == PartKind::Read) => {}
            ArgShape::Literal => {
                readings.push(PathSet::from_literal(text, cwd));

                // Some programs expand a `~` that the shell has left alone.
                if let Some(below_home) = text.strip_prefix("~/") {
                    readings.push(match self.home {
                        Some(home) => Ok(PathSet::single(path::join(home, below_home))),
                        None => Err(PathSetError::UnknownHome),
                    });
                }
                // Some programs read more arguments from `@FILE`, and show those that they reject.
                if kind == PartKind::Read
                    && let Some(file) = text.strip_prefix('@')
                {
                    readings.push(PathSet::from_literal(file, cwd));
                }
            }
            ArgShape::Glob { pattern, may_be_several } => {
                readings.push(PathSet::from_glob(pattern, cwd));
                if let Some(shallow_glob) = without_recursion(pattern) {
                    readings.push(PathSet::from_glob(&shallow_glob, cwd));
                }
                // A glob that matches nothing is passed on as it is. `*` matches that name too, but
                // a class such as `[ab]` doesn't match its own text.
                if *may_be_several && text.contains('[') {
                    readings.push(PathSet::from_literal(text, cwd));
                }
            }
            ArgShape::Found(found) => readings.push(Ok(PathSet::clone(found))),
            ArgShape::FromInput | ArgShape::Unknown { .. } => {
                readings.push(Err(PathSetError::UnknownPath));
            }
        }
        readings
    }
}

/// Converts `/dev/tcp/HOST/PORT`, for which bash opens a socket, to a URL. The same goes for UDP.
fn socket_url(path: &str) -> Option<String> {
    match path.split('/').collect::<Vec<_>>()[..] {
        ["", "dev", scheme @ ("tcp" | "udp"), host, port] => {
            Some(format!("{scheme}://{host}:{port}"))
        }
        _ => None,
    }
}

fn is_stream(kind: PartKind, path: &str) -> bool {
    match kind {
        PartKind::Read => INPUT_STREAMS.contains(&path),
        PartKind::Write => OUTPUT_STREAMS.contains(&path),
        _ => false,
    }
}
