//! Paths as text: absolute, with `~`, `.` and `..` resolved, and no file system consulted.

use super::Text;

pub(crate) const TOO_MANY: &str = "the paths come to more than 64 MiB once they are absolute";

/// The folders that relative paths and `~` start from. Each is itself resolved.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct BaseDirs<'a> {
    pub cwd: Option<&'a str>,
    pub home: Option<&'a str>,
}

/// The normal form of `path`, or why it has none.
pub(crate) fn resolve(path: &str, bases: BaseDirs<'_>) -> Result<Text, &'static str> {
    if is_normal(path) {
        return Ok(path.into());
    }
    if path.contains('\0') {
        return Err("a path can't hold a NUL character");
    }
    let (base, rest) = match path.as_bytes() {
        [] => return Err("a path can't be empty"),
        [b'/', ..] => ("", path),
        [b'~'] | [b'~', b'/', ..] => {
            (bases.home.ok_or("the path starts at `~`, and no `home` is given")?, &path[1..])
        }
        [b'~', next, ..] if next.is_ascii_alphanumeric() || b"_+-".contains(next) => {
            return Err("another user's home folder is not known");
        }
        _ => (bases.cwd.ok_or("the path is relative, and no `cwd` is given")?, path),
    };
    Ok(join(base, rest))
}

/// `rest`, taken from the resolved folder `base`, with no meaning given to `~`.
pub(crate) fn join(base: &str, rest: &str) -> Text {
    let mut path = Text::from(base.trim_end_matches('/'));
    for component in rest.split('/') {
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

/// A quick test that most absolute paths pass. A normal path may fail it.
#[inline]
fn is_normal(path: &str) -> bool {
    let bytes = path.as_bytes();
    let [b'/', rest @ ..] = bytes else { return false };
    let odd = bytes.iter().zip(rest).fold(false, |odd, (a, b)| {
        odd | (*b == 0) | ((*a == b'/') & ((*b == b'/') | (*b == b'.')))
    });
    !odd && !path.ends_with('/')
}

/// Whether the resolved `path` is `folder` or lies in it, by whole components.
#[inline]
pub(crate) fn is_under(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/') || folder == "/")
}
