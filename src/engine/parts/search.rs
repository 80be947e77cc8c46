//! Works out which files a search tool can read, such as an agent's `Grep` or `Glob`.
//!
//! A search has a *start*, which is a file, a folder or a glob. It may also have a *filter*: a list
//! of globs, such as `*.rs,*.toml`, that selects among the files in a folder.

use super::path_set::{PathSet, PathSetError, without_recursion};
use super::{Part, PartKind};
use crate::base::value::path::{self, BaseDirs, PathError};
use crate::base::value::pattern::{Dotfiles, expand_braces, has_wildcard};

const MAX_FILTERS: usize = 64;
const MAX_PATH_SETS: usize = 256;
const MAX_START_BYTES: usize = 4096;

/// Why the files that a search reads can't be worked out.
#[derive(Debug, thiserror::Error)]
enum SearchError {
    #[error("the glob can't be read")]
    UnsupportedGlob,
    #[error("the path is too long")]
    StartTooLong,
    #[error("the globs expand to too many")]
    TooManyPathSets,
    #[error(transparent)]
    Path(#[from] PathError),
    #[error(transparent)]
    PathSet(#[from] PathSetError),
}

/// Adds the `read` parts of a search. Wildcards in `start` count only if `is_glob` is set.
///
/// In a folder, the search reads the files that `filter` selects. With no filter, it reads all but
/// the dotfiles.
pub(crate) fn split_search(
    start: &str,
    is_glob: bool,
    filter: &str,
    bases: BaseDirs<'_>,
    parts: &mut Vec<Part>,
) {
    match searched_paths(start, is_glob, filter, bases) {
        Ok(sets) => parts.extend(sets.into_iter().map(|set| set.into_part(PartKind::Read))),
        Err(error) => parts.push(Part::from_error(error)),
    }
}

fn searched_paths(
    start: &str,
    is_glob: bool,
    filter: &str,
    bases: BaseDirs<'_>,
) -> Result<Vec<PathSet>, SearchError> {
    let filters = split_filter(filter)?;
    if start.len() > MAX_START_BYTES {
        return Err(SearchError::StartTooLong);
    }

    let mut sets = Vec::new();
    if is_glob {
        for glob in expand_braces(start).map_err(|_| SearchError::UnsupportedGlob)? {
            let literal = PathSet::single(path::to_absolute(&glob, bases)?);
            if may_be_extended_glob(&glob) {
                return Err(SearchError::UnsupportedGlob);
            } else if has_wildcard(&glob) || glob.contains('\\') {
                add_glob_matches(&glob, bases, &mut sets)?;
            } else {
                add_file_or_folder(literal, &filters, &mut sets);
            }
        }
    } else {
        let literal = PathSet::single(path::to_absolute(start, bases)?);
        add_file_or_folder(literal, &filters, &mut sets);
    }

    if sets.len() > MAX_PATH_SETS { Err(SearchError::TooManyPathSets) } else { Ok(sets) }
}

/// Splits a filter into its globs as agents' tools do: at blanks, and at commas outside braces. A
/// glob that starts with `!` only leaves files out, so it is dropped.
fn split_filter(filter: &str) -> Result<Vec<&str>, SearchError> {
    let has_braces = filter.contains('{');
    let globs: Vec<_> = filter
        .split(|c: char| c.is_whitespace() || (c == ',' && !has_braces))
        .filter(|glob| !glob.is_empty() && !glob.starts_with('!'))
        .collect();

    // A filter such as `*.{a,b},*.c` has commas of both kinds, and may be one glob or two.
    let is_ambiguous = has_braces && globs.iter().any(|glob| glob.contains("},"));
    if globs.len() > MAX_FILTERS || is_ambiguous {
        return Err(SearchError::UnsupportedGlob);
    }
    Ok(globs)
}

/// Whether `glob` may use the extended syntax of some tools, such as `@(a|b)`.
fn may_be_extended_glob(glob: &str) -> bool {
    glob.contains('(') && glob.contains(['|', '@', '!', '+', '*', '?'])
}

/// Adds the paths that a search of `start` reads. The start may be a file or a folder, so both
/// readings are added.
fn add_file_or_folder(start: PathSet, filters: &[&str], sets: &mut Vec<PathSet>) {
    if filters.is_empty() {
        sets.push(start.with_descendants(Dotfiles::Skipped));
    }
    for filter in filters {
        sets.extend(start.descendants_matching(filter));
    }
    sets.push(start);
}

fn add_glob_matches(
    glob: &str,
    bases: BaseDirs<'_>,
    sets: &mut Vec<PathSet>,
) -> Result<(), SearchError> {
    // The folders before the first special character are a plain path, which may start with `~`.
    let first_special = glob.find(['*', '?', '[', '\\']).unwrap_or(0);
    let (folder, glob) = match glob[..first_special].rfind('/') {
        Some(slash) => glob.split_at(slash + 1),
        None => (".", glob),
    };
    let folder = PathSet::single(path::to_absolute(folder, bases)?);

    if let Some(shallow_glob) = without_recursion(glob) {
        sets.push(folder.clone().join_glob(&shallow_glob, Dotfiles::Included)?);
    }
    sets.push(folder.join_glob(glob, Dotfiles::Included)?);
    Ok(())
}
