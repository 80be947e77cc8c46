//! Network host names and domains that are given as text.
//!
//! One host has many spellings: `Example.COM.` is `example.com`, and `0x7f.1` is `127.0.0.1`. A
//! rule must hold for all of them, so hosts are compared in their *canonical* spelling, which is
//! the one that a parsed URL has.

use std::borrow::Cow;

use url::Host;

/// Returns the canonical spelling of a host, or `None` if `text` is anything other than a host.
#[inline]
pub(crate) fn parse(text: &str) -> Option<Cow<'_, str>> {
    if is_canonical_name(text) {
        return Some(Cow::Borrowed(text));
    }

    match Host::parse(text.trim_end_matches('.')).ok()? {
        Host::Domain(name) => {
            // A URL allows `,`, `;` and `$` in a name, but a tool may read such a name as two.
            let name = name.trim_end_matches('.');
            if has_only_name_characters(name) { Some(Cow::Owned(name.to_owned())) } else { None }
        }
        address => Some(Cow::Owned(address.to_string())),
    }
}

/// Whether `text` is a host name that is already canonical. This quick test is false for every IP
/// address, so those always take the full parser.
#[inline]
pub(crate) fn is_canonical_name(text: &str) -> bool {
    // A host whose last label starts with a digit may be an IPv4 address.
    let last_label_reversed = text.bytes().rev().take_while(|byte| *byte != b'.');
    has_only_name_characters(text)
        && last_label_reversed.last().is_some_and(|first| !first.is_ascii_digit())
}

fn has_only_name_characters(text: &str) -> bool {
    let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-' | b'_');
    !text.is_empty() && !text.starts_with('.') && text.bytes().all(is_allowed)
}

/// Returns a canonical host and each domain above it: `a.b.c`, `b.c`, `c`.
pub(crate) fn domains(host: &str) -> impl Iterator<Item = &str> {
    let parents = host.match_indices('.').map(|(dot, _)| &host[dot + 1..]);
    std::iter::once(host).chain(parents)
}

/// Whether a canonical `host` is `domain` or one of its subdomains. Only whole labels count, so
/// `badexample.com` is not under `example.com`.
#[inline]
pub(crate) fn is_under(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain).is_some_and(|prefix| prefix.is_empty() || prefix.ends_with('.'))
}
