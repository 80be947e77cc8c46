//! URLs, with each host in one spelling.

use url::{Host, Url};

/// The URL that `text` is, if it is one and has a host.
pub(crate) fn parse_url(text: &str) -> Option<Url> {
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
