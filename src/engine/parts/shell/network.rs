//! Adds the parts for arguments that name an address on the network, or a file to send there.

use std::sync::Arc;

use super::CommandSplitter;
use super::argument::{ArgShape, ExpandedArg};
use crate::base::value::Value;
use crate::engine::parts::{Part, PartKind, parse_url};

impl CommandSplitter<'_> {
    /// Adds the `fetch` part for a program such as `curl`, which assumes HTTP if there is no
    /// scheme.
    pub(super) fn add_web_fetch(&mut self, argument: &ExpandedArg) {
        let text = argument.text.as_str();
        if has_scheme(text) {
            self.add_fetch(argument, text);
        } else {
            self.add_fetch(argument, &format!("http://{text}"));
        }
    }

    /// Adds the `fetch` part for a program such as `scp` or `git`, to which `HOST:PATH` means SSH.
    pub(super) fn add_remote_fetch(&mut self, argument: &ExpandedArg) {
        let text = argument.text.as_str();
        if has_scheme(text) {
            self.add_fetch(argument, text);
        } else {
            self.add_fetch(argument, &format!("ssh://{}", text.replacen(':', "/", 1)));
        }
    }

    /// Adds the part for fetching `url`, which is `argument` with a scheme.
    fn add_fetch(&mut self, argument: &ExpandedArg, url: &str) {
        // Programs differ from the URL standard, and from each other, on these characters. For
        // example, `curl` expands `{a,b}` in a host.
        let authority = url.split('/').nth(2).unwrap_or("");
        let is_unambiguous = !authority.is_empty()
            && !authority.contains(['{', '*', '%'])
            && !argument.text.contains(|c: char| c == '\\' || c.is_control())
            && !matches!(argument.shape, ArgShape::Found(_));

        let part = match parse_url(url) {
            Some(url) if is_unambiguous => Part::new(PartKind::Fetch, Value::Url(Arc::new(url))),
            _ => Part::unknown("the address can't be read"),
        };
        self.add_part(Part { operand: argument.text.clone(), ..part });
    }

    /// Adds a `read` part if `argument` is a `file://` URL.
    pub(super) fn add_file_url_read(&mut self, argument: &ExpandedArg, cwd: Option<&str>) {
        if let Some(path) = argument.text.strip_prefix("file://") {
            self.add_access(PartKind::Read, &ExpandedArg::literal(path), cwd);
        }
    }

    /// Adds a `read` part for each file that an argument such as that of `curl -F` sends. The forms
    /// are `@FILE`, `name@FILE`, `name=@FILE` and `name=<FILE`.
    pub(super) fn add_uploaded_files(&mut self, argument: &ExpandedArg, cwd: Option<&str>) {
        let Some(text) = argument.as_literal() else {
            self.add_unknown(format!("`{}` may name a file", argument.text));
            return;
        };

        let files = match (text.split_once('@'), text.split_once("=<")) {
            // An `@` inside a value, as in `email=a@b.com`, names no file.
            (Some((name, files)), _) if !name.trim_end_matches('=').contains(['=', ':', ' ']) => {
                files
            }
            (_, Some((_, files))) => files,
            _ => return,
        };
        for file in files.split([';', ',']) {
            self.add_access(PartKind::Read, &ExpandedArg::literal(file.trim_matches('"')), cwd);
        }
    }
}

/// Whether `text` is a URL or `HOST:PATH`, and so not a local path.
pub(super) fn is_remote_address(text: &str) -> bool {
    text.split_once(':').is_some_and(|(host, _)| !host.is_empty() && !host.contains('/'))
}

/// Whether `text` starts with a scheme. The `://` in `a.com/?next=http://b.com` doesn't count.
fn has_scheme(text: &str) -> bool {
    text.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(['/', '.', '?', '@']))
}
