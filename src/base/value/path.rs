//! File paths, handled purely as text.
//!
//! Rules compare paths in their *resolved* form: absolute, with no `~`, `.` or `..`, and with no
//! doubled or trailing slash. Nothing here looks at the file system, so symbolic links are not
//! followed.

use super::Text;

/// The message for a request whose paths exceed the limit on their total size.
pub(crate) const TOTAL_SIZE_MESSAGE: &str =
    "the paths come to more than 64 MiB once they are absolute";

/// The folders that relative paths and `~` start from. Each is a resolved path, if it is known.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct BaseDirs<'a> {
    pub cwd: Option<&'a str>,
    pub home: Option<&'a str>,
}

/// Why a text can't be resolved to an absolute path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum PathError {
    #[error("a path can't be empty")]
    Empty,
    #[error("a path can't hold a NUL character")]
    NulCharacter,
    #[error("the path starts at `~`, and no `home` is given")]
    MissingHome,
    #[error("the path is relative, and no `cwd` is given")]
    MissingCwd,
    /// The path starts with something like `~alice`.
    #[error("another user's home folder is not known")]
    OtherUsersHome,
}

/// Returns the resolved form of `path`.
pub(crate) fn to_absolute(path: &str, bases: BaseDirs<'_>) -> Result<Text, PathError> {
    if is_clearly_resolved(path) {
        return Ok(path.into());
    }
    if path.contains('\0') {
        return Err(PathError::NulCharacter);
    }

    match path.as_bytes() {
        [] => Err(PathError::Empty),
        [b'/', ..] => Ok(join("", path)),
        [b'~'] | [b'~', b'/', ..] => {
            let home = bases.home.ok_or(PathError::MissingHome)?;
            Ok(join(home, &path[1..]))
        }
        [b'~', next, ..] if next.is_ascii_alphanumeric() || b"_+-".contains(next) => {
            Err(PathError::OtherUsersHome)
        }
        _ => {
            let cwd = bases.cwd.ok_or(PathError::MissingCwd)?;
            Ok(join(cwd, path))
        }
    }
}

/// Appends `relative` to the resolved folder `base`, and resolves the result. A leading `/` or `~`
/// in `relative` has no special meaning. An empty `base` is the root.
pub(crate) fn join(base: &str, relative: &str) -> Text {
    let mut path = Text::from(base.trim_end_matches('/'));
    for component in relative.split('/') {
        match component {
            "" | "." => {}
            ".." => path.truncate(path.rfind('/').unwrap_or(0)),
            name => {
                path.push('/');
                path.push_str(name);
            }
        }
    }

    if path.is_empty() { Text::const_new("/") } else { path }
}

/// A quick test that `path` is already resolved. It is false for some resolved paths, such as
/// `/a/.git`, which then take the slower way.
#[inline]
fn is_clearly_resolved(path: &str) -> bool {
    let bytes = path.as_bytes();
    let [b'/', following @ ..] = bytes else { return false };

    // The loop looks for a NUL, `//` or `/.`. It has no branches, so that it can be vectorised.
    let mut needs_work = false;
    for (byte, next) in bytes.iter().zip(following) {
        needs_work |= (*next == 0) | ((*byte == b'/') & ((*next == b'/') | (*next == b'.')));
    }
    !needs_work && !path.ends_with('/')
}

/// Whether the resolved `path` is `folder` or lies inside it. Only whole components count, so
/// `/srv/app2` is not under `/srv/app`.
#[inline]
pub(crate) fn is_under(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder)
        .is_some_and(|suffix| suffix.is_empty() || suffix.starts_with('/') || folder == "/")
}
