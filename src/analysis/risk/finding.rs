//! Words a *finding*: one line of a report that says what lies behind a score.

use compact_str::ToCompactString;

const MAX_NAMES_SHOWN: usize = 3;

/// A finding that names the first few of `total` things and counts the others, as in
/// `4 dependencies: auth, db, ledger and 1 more`.
pub(super) fn list_names<'a>(
    heading: &str,
    names: impl IntoIterator<Item = &'a str>,
    total: usize,
) -> String {
    // Most findings fit, and so take one allocation.
    let mut finding = String::with_capacity(128);
    finding.push_str(heading);

    let mut shown = 0;
    for name in names.into_iter().take(MAX_NAMES_SHOWN) {
        finding.push_str(if shown == 0 { ": " } else { ", " });
        finding.push_str(name);
        shown += 1;
    }

    if shown > 0 && total > shown {
        finding.extend([" and ", &(total - shown).to_compact_string(), " more"]);
    }
    finding
}
