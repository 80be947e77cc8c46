//! Weighs a permission by the words in its name. Both services and actions are scored with this.

use super::finding::list_names;
use super::lexicon::ListSet;
use super::scorer::Scorer;

/// A permission, with what the words in its name say about it.
#[derive(Clone, Copy, Debug)]
pub(super) struct WeightedPermission<'a> {
    pub name: &'a str,
    pub weight: u16,
    /// The word lists that the name matches.
    pub matched_lists: ListSet,
}

impl Scorer {
    /// A permission takes the weight of the heaviest class that its name matches, where a wildcard
    /// counts as one more class.
    pub(super) fn weigh_permission<'a>(&self, name: &'a str) -> WeightedPermission<'a> {
        let settings = &self.settings.permissions;
        let matched_lists = self.lexicon.lists_matching(name);

        let classes = self.lists.permission_classes.iter();
        let matched_classes = classes.filter(|class| matched_lists.intersects(class.list));
        let mut heaviest = matched_classes.map(|class| class.weight).max();
        if is_wildcard(name) {
            heaviest = heaviest.max(Some(settings.wildcard));
        }

        WeightedPermission { name, weight: heaviest.unwrap_or(settings.unlisted), matched_lists }
    }
}

/// Whether a permission is `*`, or ends in `:*`, `.*` or `/*`.
fn is_wildcard(name: &str) -> bool {
    match name.trim().strip_suffix('*') {
        Some(prefix) => prefix.is_empty() || prefix.ends_with([':', '.', '/']),
        None => false,
    }
}

/// The sum of the weights, or `cap` if that is less.
pub(super) fn total_weight(permissions: &[WeightedPermission], cap: u16) -> u16 {
    let weights = permissions.iter().map(|permission| permission.weight);
    weights.fold(0, u16::saturating_add).min(cap)
}

/// A finding that names the permissions which meet `test`, if there are any.
pub(super) fn list_matching(
    heading: &str,
    permissions: &[WeightedPermission],
    test: impl Fn(&WeightedPermission) -> bool,
) -> Option<String> {
    let matching = || permissions.iter().filter(|permission| test(permission));

    let count = matching().count();
    if count == 0 {
        return None;
    }
    Some(list_names(heading, matching().map(|permission| permission.name), count))
}
