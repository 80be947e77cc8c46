//! Parses URLs, and finds them in free text.
//!
//! A rule on a host is only sound if the tool contacts the host that the rule saw. So each host is
//! put into its canonical spelling, and a URL whose host depends on the parser is not accepted.

use std::sync::Arc;

use url::{Host, Url};

use super::{Part, PartKind};
use crate::base::value::Value;

/// Punctuation that may follow a URL in a sentence.
const TRAILING_PUNCTUATION: &str = ".,;:!?)]>\"'`";

/// Parses a URL that has a host on which all parsers agree.
pub(crate) fn parse_url(text: &str) -> Option<Url> {
    if has_ambiguous_host(text) { None } else { parse_with_canonical_host(text) }
}

/// Adds a `fetch` part for each URL in `prose`, such as the prompt of a tool that browses the web.
/// Prose that holds no URL gives an `unknown` part.
pub(crate) fn split_prose(prose: &str, parts: &mut Vec<Part>) {
    let first_part = parts.len();

    // Tools either pick a URL out of the punctuation around it, or take a whole word for one.
    for word in prose.split_whitespace() {
        match word.split_once("://") {
            Some((before, after)) => parts.push(embedded_url_part(before, after)),
            None => parts.extend(fetch_part(word)),
        }
    }

    // A tool that takes all the text for one URL may find another host in it, because URL parsers
    // drop tabs and line breaks.
    if let Some(whole) = fetch_part(prose)
        && parts[first_part..].iter().all(|part| part.subject != whole.subject)
    {
        parts.push(whole);
    }

    if parts.len() == first_part {
        parts.push(Part::unknown("the text holds no URL"));
    }
}

/// Returns the part for a word that holds a URL, given the text `before` and `after` its `://`.
fn embedded_url_part(before: &str, after: &str) -> Part {
    const UNREADABLE: &str = "a URL can't be read";

    // A second URL in the word is mere data in the query. Anywhere else, a tool may fetch it too.
    let before_query = after.split('?').next().unwrap_or("");
    if before_query.contains("://") {
        return Part::unknown(UNREADABLE);
    }

    let scheme = before.rsplit(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or("");
    let address = after.trim_end_matches(|c| TRAILING_PUNCTUATION.contains(c));
    fetch_part(&format!("{scheme}://{address}")).unwrap_or_else(|| Part::unknown(UNREADABLE))
}

/// Returns the part for fetching `text`, or `None` if it is not a URL with a host.
fn fetch_part(text: &str) -> Option<Part> {
    let url = parse_with_canonical_host(text)?;
    if has_ambiguous_host(text) {
        return Some(Part::unknown("programs differ on where the URL's host ends"));
    }
    Some(Part::new(PartKind::Fetch, Value::Url(Arc::new(url))))
}

/// Whether there is a backslash before the path. The URL standard ends the host there, but most
/// libraries read on, so `https://a.com\@b.com` leads to either host.
fn has_ambiguous_host(url: &str) -> bool {
    let Some((_, after_scheme)) = url.split_once(':') else { return false };
    let authority = after_scheme.trim_start_matches('/').split(['/', '?', '#']).next();
    authority.is_some_and(|authority| authority.contains('\\'))
}

fn parse_with_canonical_host(text: &str) -> Option<Url> {
    let mut url = Url::parse(text).ok()?;
    let written_host = url.host_str()?;
    if url.is_special() && !written_host.ends_with('.') {
        return Some(url);
    }

    // The standard keeps a trailing dot, and it only normalises the hosts of its "special" schemes,
    // such as `https`. The host of an `ssh` URL is left as it was written.
    let host = Host::parse(written_host).ok()?.to_string();
    url.set_host(Some(host.trim_end_matches('.'))).ok()?;
    if url.host_str()?.is_empty() { None } else { Some(url) }
}
