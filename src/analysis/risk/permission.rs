//! The weight of a permission, which blast radius and scope share.

use super::Scorer;
use super::lexicon::Lists;

/// A permission, with what its words say of it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Permission<'a> {
    pub name: &'a str,
    pub weight: u16,
    pub hits: Lists,
}

impl Scorer {
    pub(super) fn weigh<'a>(&self, name: &'a str) -> Permission<'a> {
        let weights = &self.settings.permissions;
        let hits = self.lexicon.hits(name);
        let classes = self.lists.classes.iter().filter(|(class, _)| hits.meets(*class));
        let by_class = classes.map(|(_, weight)| *weight).max();
        let weight = by_class.max(is_wildcard(name).then_some(weights.wildcard));
        Permission { name, weight: weight.unwrap_or(weights.unlisted), hits }
    }
}

fn is_wildcard(name: &str) -> bool {
    let stem = name.trim().strip_suffix('*');
    stem.is_some_and(|stem| stem.is_empty() || stem.ends_with([':', '.', '/']))
}

/// The sum of the weights, held at `cap`.
pub(super) fn total(permissions: &[Permission], cap: u16) -> u32 {
    permissions.iter().fold(0, |sum: u16, it| sum.saturating_add(it.weight)).min(cap).into()
}

/// A finding that names the permissions which `matter`, if there are any.
pub(super) fn finding(
    lead: &str,
    permissions: &[Permission],
    matter: impl Fn(&Permission) -> bool,
) -> Option<String> {
    let names = || permissions.iter().filter(|it| matter(it)).map(|it| it.name);
    let count = names().count();
    (count > 0).then(|| super::naming(lead, names(), count))
}
