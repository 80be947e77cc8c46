//! The files that a search tool reads.

use super::place::{Place, shallowest};
use super::{Part, PartKind};
use crate::base::value::Text;
use crate::base::value::path::{self, BaseDirs};
use crate::base::value::pattern::{expand_braces, has_wildcard};

const MOST_FILTERS: usize = 64;
const MOST_PLACES: usize = 256;
const LONGEST_START: usize = 4096;

/// Adds the parts of a search of `start`: a file, a folder or, with `is_glob`, a glob. In a folder
/// it reads the files that `filter` selects, or else those that are not hidden.
pub(crate) fn split_search(
    start: &str,
    is_glob: bool,
    filter: &str,
    bases: BaseDirs<'_>,
    parts: &mut Vec<Part>,
) {
    match places(start, is_glob, filter, bases) {
        Ok(places) => parts.extend(places.into_iter().map(|place| place.part(PartKind::Read))),
        Err(why) => parts.push(Part::unknown(why)),
    }
}

fn places(
    start: &str,
    is_glob: bool,
    filter: &str,
    bases: BaseDirs<'_>,
) -> Result<Vec<Place>, &'static str> {
    const ODD_GLOB: &str = "the glob can't be read";
    // Hosts split a filter at blanks, and at commas outside braces.
    let separates = |c: char| c.is_whitespace() || (c == ',' && !filter.contains('{'));
    let filters: Vec<_> =
        filter.split(separates).filter(|f| !f.is_empty() && !f.starts_with('!')).collect();
    if filters.len() > MOST_FILTERS
        || (filter.contains('{') && filters.iter().any(|f| f.contains("},")))
    {
        return Err(ODD_GLOB);
    }
    if start.len() > LONGEST_START {
        return Err("the path is too long");
    }
    let starts = if is_glob {
        expand_braces(start).map_err(|_| ODD_GLOB)?
    } else {
        [Text::from(start)].into()
    };
    let mut places = Vec::new();
    for start in starts {
        let place = Place::at(path::resolve(&start, bases)?);
        if is_glob && start.contains('(') && start.contains(['|', '@', '!', '+', '*', '?']) {
            return Err(ODD_GLOB);
        } else if is_glob && (has_wildcard(&start) || start.contains('\\')) {
            let first = start.find(['*', '?', '[', '\\']).and_then(|at| start[..at].rfind('/'));
            let (folder, glob) = first.map_or((".", &*start), |slash| start.split_at(slash + 1));
            let folder = Place::at(path::resolve(folder, bases)?);
            for glob in shallowest(glob).as_deref().into_iter().chain([glob]) {
                places.push(folder.clone().then_glob(glob, true)?);
            }
            continue;
        }
        places.extend(filters.iter().flat_map(|filter| place.selected(filter)));
        places.extend(filters.is_empty().then(|| place.tree(false)));
        places.push(place);
    }
    if places.len() > MOST_PLACES { Err("the globs expand to too many") } else { Ok(places) }
}
