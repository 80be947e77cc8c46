//! URLs, with each host in one spelling.

use std::sync::Arc;

use url::{Host, Url};

use super::{Part, PartKind};
use crate::base::value::Value;

/// The URL that `text` is, if it is one and has a host that all parsers agree on.
pub(crate) fn parse_url(text: &str) -> Option<Url> {
    standard_url(text).filter(|_| !is_ambiguous(text))
}

/// The URL standard ends a host at a backslash, and most libraries read on.
fn is_ambiguous(url: &str) -> bool {
    let after_scheme = url.split_once(':').map_or("", |(_, rest)| rest.trim_start_matches('/'));
    after_scheme.split(['/', '?', '#']).next().is_some_and(|authority| authority.contains('\\'))
}

fn standard_url(text: &str) -> Option<Url> {
    let mut url = Url::parse(text).ok()?;
    let written = url.host_str()?;
    if url.is_special() && !written.ends_with('.') {
        return Some(url);
    }
    // The standard leaves the host of an unfamiliar scheme as it was written.
    let host = Host::parse(written).ok()?.to_string();
    url.set_host(Some(host.trim_end_matches('.'))).ok()?;
    url.host_str().is_some_and(|host| !host.is_empty()).then_some(url)
}

/// Adds a `fetch` part for each URL in `prose`. Prose that holds none is an `unknown` part.
pub(crate) fn split_prose(prose: &str, parts: &mut Vec<Part>) {
    let before = parts.len();
    let fetch = |text: &str| {
        standard_url(text).map(|url| match is_ambiguous(text) {
            true => Part::unknown("programs differ on where the URL's host ends"),
            false => Part::new(PartKind::Fetch, Value::Url(Arc::new(url))),
        })
    };
    for word in prose.split_whitespace() {
        // Tools take a whole word for a URL, or pick one out of its punctuation.
        let picked = word.split_once("://").map(|(before, after)| {
            let scheme = before.rsplit(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or("");
            let url =
                format!("{scheme}://{}", after.trim_end_matches(|c| ".,;:!?)]>\"'`".contains(c)));
            // A second URL in the word is the first one's data only after its `?`.
            let alone = after.split('?').next().is_none_or(|path| !path.contains("://"));
            fetch(&url).filter(|_| alone).unwrap_or_else(|| Part::unknown("a URL can't be read"))
        });
        parts.extend(picked.or_else(|| fetch(word)));
    }
    // A tool that takes all the text for one URL may find another host in it.
    let is_new = |whole: &Part| parts[before..].iter().all(|part| part.subject != whole.subject);
    let whole = fetch(prose).filter(is_new);
    parts.extend(whole);
    if parts.len() == before {
        parts.push(Part::unknown("the text holds no URL"));
    }
}
