//! Finds the hosts in a value: in URLs, `host:port`, lists of them, connection strings and flags.
//!
//! No URL parser will do, since these values are often not URLs (`jdbc:…`, `a:1,b:2`), or have lost
//! a part to an unset variable. The value is cut up in three steps instead:
//!
//! 1. into *words*, at white space and quotes;
//! 2. each word into *segments*, at `://`;
//! 3. each segment into *pieces*, after separators such as `,`, `;` and `=`.
//!
//! Whether a piece is taken for a host depends on the nearest *key* before it: the name of the
//! variable, a flag such as `--host`, or the `Server=` of a connection string.

use super::heuristics::{HEURISTICS, ValueHint};

/// The longest name that DNS allows.
const MAX_HOST_LENGTH: usize = 253;

const PIECE_SEPARATORS: [char; 12] = [',', ';', '=', '(', ')', '[', ']', '{', '}', '|', '&', '?'];

/// Something in a value that may be a host.
#[derive(Debug, PartialEq)]
pub(super) struct HostMention {
    /// The name or address, in lower case.
    pub host: String,
    pub certainty: Certainty,
}

/// How sure it is that a [`HostMention`] is a host.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Certainty {
    /// It is a host, and no part of a secret, so it may become the name of a node.
    Certain,
    /// It counts only if it is the name of a service, and must not be copied anywhere.
    Possible,
}

/// Finds the hosts in the value of `variable`, or with no variable, in a command or a config.
pub(super) fn find_hosts(variable: Option<&str>, value: &str) -> Vec<HostMention> {
    let is_plain_list = !value.replace(", ", ",").trim().contains([' ', '\n', '=']);
    let variable_hint = variable.map_or(ValueHint::Unknown, |name| HEURISTICS.hint_for_key(name));
    let mut scanner = HostScanner {
        mentions: Vec::new(),
        variable_hint,
        accepts_bare_names: variable.is_some() && is_plain_list,
        hint: variable_hint,
        has_explicit_key: false,
    };

    let mut previous_word = "";
    for word in value.split(|c: char| c.is_whitespace() || "\"'`".contains(c)) {
        if word.contains(char::is_alphanumeric) {
            scanner.scan_word(previous_word, word);
            previous_word = word;
        }
    }
    scanner.mentions
}

/// The state of the search through one value.
struct HostScanner {
    mentions: Vec<HostMention>,
    /// What the name of the variable says about the whole value.
    variable_hint: ValueHint,
    /// Whether a name counts even with no port, and with no key that says it is an address. That
    /// is so if the value is a variable's, and is one name or a list of names.
    accepts_bare_names: bool,
    /// What the keys so far say about the current piece.
    hint: ValueHint,
    /// Whether `hint` comes from a flag or a `key=`, and not just from the word before.
    has_explicit_key: bool,
}

/// Where in its word a segment stands.
#[derive(Clone, Copy, PartialEq)]
enum SegmentKind {
    /// The segment starts the word.
    Plain,
    /// The segment follows a `://`.
    Url,
}

/// A piece of a segment, such as `db:5432/app?`.
struct AddressPiece<'t> {
    /// The `host` or `host:port` that the piece starts with.
    address: &'t str,
    has_port: bool,
    /// Whether a `/` follows the address.
    has_path: bool,
    /// Whether at most one character, such as the separator, follows the address.
    is_only_address: bool,
}

impl HostScanner {
    fn scan_word(&mut self, previous_word: &str, word: &str) {
        // The word before may be a key, as in `--host db` or `"host": "db"`.
        let previous_hint = if previous_word.contains(['=', '/']) {
            ValueHint::Unknown
        } else {
            HEURISTICS.hint_for_key(previous_word)
        };
        self.set_hint(previous_hint);
        self.has_explicit_key =
            previous_word.starts_with('-') && previous_hint == ValueHint::Address;

        let mut segments = word.split("://").peekable();
        let mut kind = SegmentKind::Plain;
        while let Some(mut segment) = segments.next() {
            // A segment before a `://` ends in a scheme, such as `redis`, which is no host.
            if segments.peek().is_some() {
                segment =
                    segment.trim_end_matches(|c: char| c.is_alphanumeric() || "+-_.:".contains(c));
            }
            self.scan_segment(segment, kind);
            kind = SegmentKind::Url;
        }
    }

    /// Takes the hint of a key inside the value. It gives way to the variable's own hint if it says
    /// nothing, or if the whole variable is a secret or says who may call in.
    fn set_hint(&mut self, key_hint: ValueHint) {
        self.hint = match (self.variable_hint, key_hint) {
            (ValueHint::Secret | ValueHint::Inbound, _) | (_, ValueHint::Unknown) => {
                self.variable_hint
            }
            _ => key_hint,
        };
    }

    fn scan_segment(&mut self, segment: &str, kind: SegmentKind) {
        let (login, after_login) = split_login(segment, kind);
        // An `@` further on, as in a query, makes the real host look like part of the login.
        for after_at in login.split('@').skip(1) {
            let address = after_at.split(['/', ',', '?']).next().unwrap_or(after_at);
            self.add_address(address, Certainty::Possible);
        }

        // A URL's authority lists its hosts, separated by commas, up to its path or query.
        let mut is_in_authority = kind == SegmentKind::Url;
        for text in after_login.split_inclusive(PIECE_SEPARATORS) {
            let text = text.strip_prefix("tcp:").unwrap_or(text);
            let piece = AddressPiece::new(text);

            if text.ends_with('=') {
                self.set_hint(HEURISTICS.hint_for_key(text));
                self.has_explicit_key = true;
            } else if is_in_authority {
                let may_be_copied = !matches!(self.hint, ValueHint::Secret | ValueHint::Inbound);
                self.add_address(piece.address, certain_if(may_be_copied));
            } else if let Some(certainty) = self.judge_piece(&piece, kind) {
                self.add_address(piece.address, certainty);
            }
            is_in_authority &= text.ends_with(',') && !piece.has_path;
        }
    }

    /// Says whether a piece outside a URL's authority may be a host, and how surely.
    fn judge_piece(&self, piece: &AddressPiece<'_>, kind: SegmentKind) -> Option<Certainty> {
        if !piece.is_only_address && !piece.has_path {
            return None;
        }
        let is_outside_url = kind == SegmentKind::Plain;
        let may_be_bare = self.accepts_bare_names && is_outside_url;
        let dots = piece.address.matches('.').count();

        match self.hint {
            ValueHint::Address => {
                let is_declared = self.variable_hint == ValueHint::Address || self.has_explicit_key;
                Some(certain_if(is_declared && (is_outside_url || piece.has_port) && dots > 0))
            }
            // With no key to go by, only something like `a.example.com:9092` is surely a host.
            ValueHint::Unknown if piece.has_port || (may_be_bare && piece.is_only_address) => {
                Some(certain_if(may_be_bare && piece.has_port && dots > 1))
            }
            ValueHint::Word if piece.has_port && !is_image_tag(piece.address) => {
                Some(Certainty::Possible)
            }
            _ => None,
        }
    }

    /// Records `host` or `host:port`, if it is well formed. The port may be empty, since it may
    /// have been a variable that is not set.
    fn add_address(&mut self, address: &str, certainty: Certainty) {
        let (host, port) = address.split_once(':').unwrap_or((address, ""));
        let is_valid_host = host.starts_with(char::is_alphanumeric)
            && host.chars().all(is_host_char)
            && host.len() <= MAX_HOST_LENGTH;
        let is_valid_port = port.bytes().all(|byte| byte.is_ascii_digit() || byte == b':');
        if is_valid_host && is_valid_port {
            let host = host.trim_end_matches('.').to_lowercase();
            self.mentions.push(HostMention { host, certainty });
        }
    }
}

impl<'t> AddressPiece<'t> {
    fn new(text: &'t str) -> Self {
        let address_end = text.find(|c: char| !is_host_char(c) && c != ':').unwrap_or(text.len());
        let (address, after_address) = text.split_at(address_end);
        Self {
            address,
            has_port: address.contains(':'),
            has_path: after_address.starts_with('/'),
            is_only_address: after_address.len() <= 1,
        }
    }
}

/// Splits `user:password@host` at its last `@`. The login is empty if there is none.
fn split_login(segment: &str, kind: SegmentKind) -> (&str, &str) {
    if let Some((login, after_login)) = segment.rsplit_once('@') {
        // Neither `Password=a@b.c` nor `example.com/@user` has a login.
        let is_assignment = kind == SegmentKind::Plain && login.contains('=');
        let is_path = login.contains('/') && !login.contains(':');
        if !is_assignment && !is_path {
            return (login, after_login);
        }
    }
    ("", segment)
}

fn certain_if(condition: bool) -> Certainty {
    if condition { Certainty::Certain } else { Certainty::Possible }
}

fn is_host_char(c: char) -> bool {
    c.is_alphanumeric() || "-_.".contains(c)
}

/// Tells an image such as `postgres:16` from an address such as `postgres:5432`.
fn is_image_tag(address: &str) -> bool {
    address.rsplit(':').next().is_some_and(|port| port.len() <= 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The hosts that would give edges in a project with the services `db` and `redis`.
    fn hosts(variable: Option<&str>, value: &str) -> String {
        let mut mentions = find_hosts(variable, value);
        mentions.retain(|mention| {
            mention.certainty == Certainty::Certain || ["db", "redis"].contains(&&*mention.host)
        });
        mentions.into_iter().map(|mention| mention.host).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn addresses_are_found_in_the_forms_that_people_write() {
        for (key, value, expected) in [
            ("X", "postgres://redis:5@db:5432/redis", "db"),
            ("X", "redis://cache/0", "cache"),
            ("X", "jdbc:mysql://DB:/app?ssl=false", "db"),
            ("X", "mongodb://u:p@a.example.com:1,b.example.com:2/x", "a.example.com b.example.com"),
            ("X", "http://a:1,http://b:2", "a b"),
            ("X", "user:pw@tcp(db:3306)/app", "db"),
            ("X", "Server=db;User Id=redis;Password=redis", "db"),
            ("ConnectionStrings__Main", "Data Source=x;Server=db,1433;Password=a@b.c", "db"),
            ("X", "host=db user=redis", "db"),
            ("X", r#"{"host": "db", "user": "redis"}"#, "db"),
            ("X", "1@db:9093,2@redis:9093", "db redis"),
            ("X", "https://example.com/@redis", "example.com"),
            ("REDIS_CONNECTION", "redis:6379", "redis"),
            ("CACHE", "redis", "redis"),
            ("SMTP_HOST", "smtp.example.com", "smtp.example.com"),
            ("PGHOST", "db", "db"),
            ("LISTENER_DB_HOST", "db", "db"),
            ("ORIGIN_URL", "http://db", "db"),
            ("X", "Server=tcp:sql.example.com,1433;Password=se.cret", "sql.example.com"),
            ("X", "a.example.com:9092,b.example.com:9092", "a.example.com b.example.com"),
        ] {
            assert_eq!(hosts(Some(key), value), expected, "{key}={value}");
        }
        assert_eq!(hosts(None, "redis -h db --broker=redis://redis:6379 --name db"), "db redis");
        assert_eq!(hosts(None, "server app.py --db-host sql.example.com"), "sql.example.com");
    }

    #[test]
    fn words_and_secrets_are_not_hosts() {
        for (key, value, expected) in [
            ("POSTGRES_DB", "db", ""),
            ("CACHE_IMAGE", "redis:7", ""),
            ("NO_PROXY", "db,redis", ""),
            ("CORS_ORIGIN", "https://example.com", ""),
            ("QUESTION", "what is in the db today", ""),
            ("DB_PASSWORD", "redis", ""),
            ("HOOK_SECRET", "https://s3cr3t.example.com", ""),
            ("DB_URL", "postgres://u:p@ss.word/1,x.y@db/app", "db"),
            ("DB_URL", "postgres://u:se.cret", ""),
            ("DB_URL", "postgres://db/app?password=se.cret", "db"),
            ("DB_URL", "sqlite:///data/app.db", ""),
        ] {
            assert_eq!(hosts(Some(key), value), expected, "{key}={value}");
        }
    }
}
