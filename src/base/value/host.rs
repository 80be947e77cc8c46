//! Hosts and domains given as text, spelt as the host of a parsed URL is.

use std::borrow::Cow;

use url::Host;

/// The one spelling of the host that `text` names, if it is a host and nothing more.
#[inline]
pub(crate) fn parse(text: &str) -> Option<Cow<'_, str>> {
    if is_plain(text) {
        return Some(Cow::Borrowed(text));
    }
    let host = match Host::parse(text.trim_end_matches('.')).ok()? {
        // URLs allow `,`, `;` and `$` in a name, with which a tool may read it as two.
        Host::Domain(name) => Some(name.trim_end_matches('.')).filter(|it| is_name(it))?.to_owned(),
        address => address.to_string(),
    };
    Some(Cow::Owned(host))
}

/// A quick test that `text` is spelt as it would be parsed. An address fails it.
#[inline]
pub(crate) fn is_plain(text: &str) -> bool {
    let last_label = text.bytes().rev().take_while(|byte| *byte != b'.');
    is_name(text) && last_label.last().is_some_and(|first| !first.is_ascii_digit())
}

fn is_name(text: &str) -> bool {
    let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-' | b'_');
    !text.is_empty() && !text.starts_with('.') && text.bytes().all(is_allowed)
}

/// A parsed host, and each domain that it lies in.
pub(crate) fn domains(host: &str) -> impl Iterator<Item = &str> {
    std::iter::once(host).chain(host.match_indices('.').map(|(dot, _)| &host[dot + 1..]))
}

/// Whether the parsed `host` is `domain` or lies in it, by whole labels.
#[inline]
pub(crate) fn is_under(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}
