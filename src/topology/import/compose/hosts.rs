//! Finds the hosts in a value: URLs, `host:port`, lists of them, connection strings and flags.
//!
//! No URL parser will do, since these values are often not URLs (`jdbc:…`, `a:1,b:2`), or have
//! lost a part to an unset variable.

use super::clues::{CLUES, Holds};

const LONGEST_HOST: usize = 253;

/// Something in a value that may be a host.
#[derive(Debug, PartialEq)]
pub(super) struct Mention {
    /// In lower case.
    pub host: String,
    /// Whether it is surely a host, and no part of a secret. Only then may its name be repeated;
    /// otherwise it counts only as the name of a service.
    pub sure: bool,
}

/// The hosts in the value of the variable `key`, or with no key, in a command or a config.
pub(super) fn mentions(key: Option<&str>, value: &str) -> Vec<Mention> {
    let outer = key.map_or(Holds::Anything, |key| CLUES.holds(key));
    let is_plain_list = !value.replace(", ", ",").trim().contains([' ', '\n', '=']);
    let bare_names = key.is_some() && is_plain_list;
    let mut scan = Scan { found: Vec::new(), outer, bare_names, is_keyed: false };
    let mut previous = "";
    for word in value.split(|c: char| c.is_whitespace() || "\"'`".contains(c)) {
        if word.contains(char::is_alphanumeric) {
            scan.word(previous, word);
            previous = word;
        }
    }
    scan.found
}

struct Scan {
    found: Vec<Mention>,
    outer: Holds,
    /// Whether a name counts with no port, and no key that says it is a host.
    bare_names: bool,
    /// Whether a flag or a `key=` has said what comes next, and not just the word before it.
    is_keyed: bool,
}

impl Scan {
    fn word(&mut self, previous: &str, word: &str) {
        let is_key = !previous.contains(['=', '/']);
        let by_previous = if is_key { CLUES.holds(previous) } else { Holds::Anything };
        let mut holds = self.within(by_previous);
        self.is_keyed = previous.starts_with('-') && by_previous == Holds::Address;
        let mut segments = word.split("://").peekable();
        let mut is_url = false;
        while let Some(mut segment) = segments.next() {
            if segments.peek().is_some() {
                let is_of_scheme = |c: char| c.is_alphanumeric() || "+-_.:".contains(c);
                segment = segment.trim_end_matches(is_of_scheme);
            }
            holds = self.segment(segment, is_url, holds);
            is_url = true;
        }
    }

    /// What a value holds, given the key just before it and the variable's own name.
    fn within(&self, inner: Holds) -> Holds {
        match (self.outer, inner) {
            (Holds::Secret | Holds::Inbound, _) | (_, Holds::Anything) => self.outer,
            _ => inner,
        }
    }

    /// Scans what follows a `://`, or a word that has none. Returns what its last key holds.
    fn segment(&mut self, text: &str, is_url: bool, mut holds: Holds) -> Holds {
        let has_login = |(login, _): &(&str, &str)| {
            (is_url || !login.contains('=')) && (login.contains(':') || !login.contains('/'))
        };
        let (login, rest) = text.rsplit_once('@').filter(has_login).unwrap_or(("", text));
        // An `@` further on, as in a query, makes the real host look like part of the login.
        for after in login.split('@').skip(1) {
            self.push(after.split(['/', ',', '?']).next().unwrap_or(after), false);
        }
        let mut in_authority = is_url;
        for piece in
            rest.split_inclusive([',', ';', '=', '(', ')', '[', ']', '{', '}', '|', '&', '?'])
        {
            let piece = piece.strip_prefix("tcp:").unwrap_or(piece);
            let address = piece.split(|c: char| !is_of_host(c) && c != ':').next().unwrap_or(piece);
            let has_port = address.contains(':');
            let has_path = piece[address.len()..].starts_with('/');
            let is_whole = piece.len() - address.len() <= 1;
            match holds {
                _ if piece.ends_with('=') => {
                    (holds, self.is_keyed) = (self.within(CLUES.holds(piece)), true);
                }
                Holds::Secret | Holds::Inbound if in_authority => self.push(address, false),
                _ if in_authority => self.push(address, true),
                _ if !is_whole && !has_path => {}
                Holds::Address => {
                    let is_said = self.outer == Holds::Address || self.is_keyed;
                    let is_plain = is_said && (!is_url || has_port);
                    self.push(address, is_plain && address.contains('.'));
                }
                Holds::Anything if has_port || (self.bare_names && is_whole && !is_url) => {
                    let is_full_name = address.matches('.').count() > 1;
                    self.push(address, self.bare_names && !is_url && has_port && is_full_name);
                }
                Holds::Word if has_port && !is_image_tag(address) => self.push(address, false),
                _ => {}
            }
            in_authority &= piece.ends_with(',') && !has_path;
        }
        holds
    }

    /// Keeps `host` or `host:port`. The port may be empty, having been an unset variable.
    fn push(&mut self, address: &str, sure: bool) {
        let (host, port) = address.split_once(':').unwrap_or((address, ""));
        let is_host = host.starts_with(char::is_alphanumeric) && host.chars().all(is_of_host);
        if is_host
            && host.len() <= LONGEST_HOST
            && port.bytes().all(|byte| byte.is_ascii_digit() || byte == b':')
        {
            self.found.push(Mention { host: host.trim_end_matches('.').to_lowercase(), sure });
        }
    }
}

fn is_of_host(c: char) -> bool {
    c.is_alphanumeric() || "-_.".contains(c)
}

/// `postgres:16` is an image, and `postgres:5432` an address.
fn is_image_tag(address: &str) -> bool {
    address.rsplit(':').next().is_some_and(|port| port.len() <= 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The mentions of `db` and `redis`, and the sure ones of anything else.
    fn hosts(key: Option<&str>, value: &str) -> String {
        let counts = |it: &Mention| it.sure || ["db", "redis"].contains(&it.host.as_str());
        let hosts: Vec<_> =
            mentions(key, value).into_iter().filter(counts).map(|it| it.host).collect();
        hosts.join(" ")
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
