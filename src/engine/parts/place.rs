//! What an operand names: one path, or a path and an extent below it.

use super::{Extent, Part, PartKind};
use crate::base::value::pattern::{self, has_wildcard, unescape};
use crate::base::value::{Text, Value, path};

const LONGEST_NAME: usize = 255;
const NO_FOLDER: &str = "the path is relative, and the folder that it starts from is not known";

#[derive(Clone, Debug)]
pub(super) struct Place {
    pub path: Text,
    pub extent: Extent,
}

impl Place {
    /// The path that `text` names, with no meaning given to `~` or to wildcards.
    pub fn literal(text: &str, cwd: Option<&str>) -> Result<Self, &'static str> {
        let base = if text.starts_with('/') { "" } else { cwd.ok_or(NO_FOLDER)? };
        Ok(Self::at(path::join(base, text)))
    }

    pub fn at(path: Text) -> Self {
        Self { path, extent: Extent::default() }
    }

    /// The paths that a shell's `glob` can match.
    pub fn glob(glob: &str, cwd: Option<&str>) -> Result<Self, &'static str> {
        let start = Self::literal(if glob.starts_with('/') { "/" } else { "" }, cwd)?;
        start.then_glob(glob, false)
    }

    /// The paths that `glob` can match from here. With `hidden`, wildcards take leading dots.
    pub fn then_glob(mut self, glob: &str, hidden: bool) -> Result<Self, &'static str> {
        const MOST_LEVELS: usize = 64;
        if glob.matches('/').count() > MOST_LEVELS {
            return Err("the glob has too many levels");
        }
        let mut names = glob.split('/').filter(|name| !matches!(*name, "" | ".")).peekable();
        while let Some(name) = names.next() {
            if name.len() > LONGEST_NAME {
                return Err("a name in the glob is too long");
            } else if self.extent.is_single() && !has_wildcard(name) {
                self.path = path::join(&self.path, &unescape(name));
            } else if name == ".." {
                self.extent.pop_name().then_some(()).ok_or("`..` follows `**`")?;
            } else if name == "**" {
                self.extent = self.extent.then_descend(hidden);
                if names.peek().is_none() {
                    self.extent = self.extent.then_name("*", hidden);
                }
            } else if !hidden && may_match_parent(name) {
                return Err("in some shells the glob matches `..`");
            } else {
                self.extent = self.extent.then_name(&widen(name), hidden || name.starts_with('['));
            }
        }
        Ok(self)
    }

    /// The place itself and all that lies under it.
    pub fn tree(&self, hidden: bool) -> Self {
        Self { path: self.path.clone(), extent: self.extent.clone().then_descend(hidden) }
    }

    /// The files at any depth under the place that `filter` selects. Only the filter's last
    /// component narrows them, and it can select hidden files.
    pub fn selected(&self, filter: &str) -> Vec<Self> {
        let filters = pattern::expand_braces(filter).unwrap_or_else(|_| ["*".into()].into());
        let mut places = Vec::new();
        for filter in &filters {
            let name = filter.rsplit('/').next();
            let name = name.filter(|name| (1..=LONGEST_NAME).contains(&name.len())).unwrap_or("*");
            let Self { path, extent } = self.tree(true);
            places.push(Self { path, extent: extent.then_name(&widen(name), true) });
            if is_outright(name) {
                places.extend(self.clone().then_glob(name, true));
            }
        }
        places
    }

    pub fn part(self, kind: PartKind) -> Part {
        let recursive = self.extent.is_recursive();
        let extent = (!self.extent.is_single()).then(|| Box::new(self.extent));
        Part { extent, recursive, ..Part::new(kind, Value::Text(self.path)) }
    }
}

/// A rule may excuse a recursive operation for the names that it meets by chance, but not for one
/// that it asks for. So a `glob` that asks for one is also judged with no `**` going down.
pub(super) fn shallowest(glob: &str) -> Option<String> {
    let asks = glob.contains("**/") && glob.rsplit('/').next().is_some_and(is_outright);
    asks.then(|| glob.split('/').filter(|name| *name != "**").collect::<Vec<_>>().join("/"))
}

fn is_outright(name: &str) -> bool {
    !name.starts_with('*') && !matches!(name, "" | "." | "..")
}

fn may_match_parent(name: &str) -> bool {
    name.starts_with('.') && pattern::may_match(name, "..")
}

/// Shells, programs and locales differ on all but plain classes, so any other takes anything.
fn widen(name: &str) -> Text {
    let odd = ["[!", "[^", "[:", "[=", "[.", "\\"].iter().any(|mark| name.contains(mark));
    match name.find('[') {
        Some(at) if odd && !name[..at].ends_with('\\') => Text::from_iter([&name[..at], "*"]),
        Some(_) if odd && has_wildcard(name) => {
            Text::from_iter([&name[..name.find('\\').unwrap_or(0)], "*"])
        }
        _ => name.into(),
    }
}
