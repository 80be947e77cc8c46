//! A store's URL, read as libpq reads one. Nothing here shows its password.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;
use std::{env, fmt};

use tokio_postgres::Config;
use tokio_postgres::config::Host;
use tokio_postgres_rustls::MakeRustlsConnect;
use url::form_urlencoded;

use super::connection::describe;
use super::tls::Security;

/// The parameters that tokio-postgres doesn't know, or knows only in part.
const OWN: [&str; 5] = ["schema", "sslmode", "sslrootcert", "sslcert", "sslkey"];
const DEFAULT_SCHEMA: &str = "opgate";
/// How long each host has to take a connection, unless the URL says.
const CONNECT: Duration = Duration::from_secs(5);
/// Firewalls drop connections that are silent for some minutes.
const KEEPALIVE: Duration = Duration::from_secs(30);

pub(super) struct Address {
    pub config: Config,
    pub tls: MakeRustlsConnect,
    /// Safe to write between double quotes.
    pub schema: String,
}

impl Address {
    /// Reads a URL less its scheme.
    pub fn parse(url: &str) -> Result<Self, String> {
        let (mut config, own) = split(url)?;
        let own = |name| own.get(name).map(String::as_str);
        let schema = own("schema").unwrap_or(DEFAULT_SCHEMA).to_owned();
        let is_plain = |it: char| it.is_ascii_lowercase() || it.is_ascii_digit() || it == '_';
        if !(1..64).contains(&schema.len()) || !schema.chars().all(is_plain) {
            return Err("`schema` is 1 to 63 of a-z, 0-9 and _".to_owned());
        }
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err("it names no host".to_owned());
        }
        let security = Security {
            mode: own("sslmode").unwrap_or(if is_local(&config) {
                "prefer"
            } else {
                "verify-full"
            }),
            roots: own("sslrootcert"),
            certificate: own("sslcert"),
            key: own("sslkey"),
        };
        let (mode, tls) = security.connector()?;
        config.ssl_mode(mode);
        if let (None, Ok(password)) = (config.get_password(), env::var("PGPASSWORD")) {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("opgate");
        }
        let connect = config.get_connect_timeout().copied().unwrap_or(CONNECT);
        let keepalive = config.get_keepalives_idle().min(KEEPALIVE);
        config.connect_timeout(connect).keepalives_idle(keepalive);
        Ok(Self { config, tls, schema })
    }
}

/// What tokio-postgres makes of a URL, and the parameters that were kept from it.
fn split(url: &str) -> Result<(Config, BTreeMap<String, String>), String> {
    // Part of such a password would be taken for a host or a user, and so be shown in an error.
    let is_unclear = |(user, _): (&str, &str)| user.contains(['@', '/', '?']);
    if url.rsplit_once('@').is_some_and(is_unclear) {
        return Err("in a name or a password, write @ as %40, / as %2F and ? as %3F".to_owned());
    }
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let is_own = |pair: &&str| pair.split_once('=').is_some_and(|(name, _)| OWN.contains(&name));
    let (own, rest): (Vec<_>, Vec<_>) =
        query.split('&').filter(|pair| !pair.is_empty()).partition(is_own);
    let config = format!("postgres://{base}?{}", rest.join("&")).parse().map_err(|why| {
        // What follows a password with a & in it is named as an unknown option.
        if query.contains("password=") { format!("{why}") } else { describe(&why) }
    })?;
    // A + is a space only in forms.
    let own = own.join("&").replace('+', "%2B");
    Ok((config, form_urlencoded::parse(own.as_bytes()).into_owned().collect()))
}

fn is_local(config: &Config) -> bool {
    let is_loopback = |address: &IpAddr| address.is_loopback();
    let is_here = |host: &Host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|it| is_loopback(&it)),
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_here) && config.get_hostaddrs().iter().all(is_loopback)
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { config, schema, .. } = self;
        let host = match config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => config.get_hostaddrs().first().map(IpAddr::to_string).unwrap_or_default(),
        };
        let port = config.get_ports().first().unwrap_or(&5432);
        write!(f, "postgres://{host}:{port}/{}", config.get_dbname().unwrap_or_default())?;
        if schema == DEFAULT_SCHEMA { Ok(()) } else { write!(f, "?schema={schema}") }
    }
}

#[cfg(test)]
mod tests {
    use tokio_postgres::config::SslMode;

    use super::*;

    #[test]
    fn only_this_machine_is_reached_without_tls_by_default() {
        let mode = |url| Address::parse(url).unwrap().config.get_ssl_mode();
        for url in ["localhost/a", "127.0.0.2/a", "[::1]:1/a", "%2Frun%2Fpg/a", "/a?host=/run/pg"] {
            assert_eq!(mode(url), SslMode::Prefer, "{url}");
        }
        for url in ["db.example/a", "localhost,db.example/a", "localhost/a?hostaddr=192.0.2.1"] {
            assert!(!is_local(&split(url).unwrap().0), "{url}");
        }
        assert_eq!(mode("db.example/a?sslmode=disable"), SslMode::Disable);
    }
}
