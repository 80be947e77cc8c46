//! A store's `postgres://` URL, read the way that PostgreSQL's own client library, libpq, reads
//! one.
//!
//! No error and no `Display` in this file shows the URL's password.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;
use std::{env, fmt};

use tokio_postgres::Config;
use tokio_postgres::config::Host;
use tokio_postgres_rustls::MakeRustlsConnect;
use url::form_urlencoded;

use super::error::describe;
use super::tls::{TlsOptions, TlsOptionsError};

/// The parameters that are handled here, because the driver knows them only in part or not at all.
const EXTRA_PARAMETERS: [&str; 5] = ["schema", "sslmode", "sslrootcert", "sslcert", "sslkey"];
const DEFAULT_SCHEMA: &str = "opgate";
/// PostgreSQL's limit on the length of a name.
const MAX_SCHEMA_BYTES: usize = 63;
/// How long each host has to accept a connection, unless the URL says otherwise.
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The longest silence before a TCP keepalive. Firewalls drop connections that stay silent.
const MAX_KEEPALIVE_IDLE: Duration = Duration::from_secs(30);

/// Everything that is needed to connect to a store.
pub(super) struct DatabaseAddress {
    pub config: Config,
    pub tls: MakeRustlsConnect,
    /// The schema that holds the tables. Its name is safe to write between double quotes in SQL.
    pub schema: String,
}

/// Why a URL can't be used.
#[derive(Debug, thiserror::Error)]
pub(super) enum AddressError {
    #[error("in a name or a password, write @ as %40, / as %2F and ? as %3F")]
    UnescapedCredentials,
    /// The driver refused the URL. Only its message is kept, as its cause may quote a password.
    #[error("{0}")]
    Invalid(String),
    #[error("`schema` is 1 to {MAX_SCHEMA_BYTES} of a-z, 0-9 and _")]
    InvalidSchema,
    #[error("it names no host")]
    NoHost,
    #[error(transparent)]
    Tls(#[from] TlsOptionsError),
}

/// A URL, divided between the driver and this file.
struct ParsedUrl {
    config: Config,
    /// The decoded values of the [`EXTRA_PARAMETERS`] that the URL has, by name.
    extra_parameters: BTreeMap<String, String>,
}

impl DatabaseAddress {
    /// Reads a URL that is given without its `postgres://`.
    pub fn parse(url: &str) -> Result<Self, AddressError> {
        let ParsedUrl { mut config, extra_parameters } = parse_url(url)?;
        let parameter = |name| extra_parameters.get(name).map(String::as_str);

        let schema = parameter("schema").unwrap_or(DEFAULT_SCHEMA).to_owned();
        if !is_valid_schema(&schema) {
            return Err(AddressError::InvalidSchema);
        }
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err(AddressError::NoHost);
        }

        // Unlike in libpq, a database on another machine must by default prove who it is.
        let default_mode = if is_local(&config) { "prefer" } else { "verify-full" };
        let tls_options = TlsOptions {
            mode: parameter("sslmode").unwrap_or(default_mode),
            authorities: parameter("sslrootcert"),
            client_certificate: parameter("sslcert"),
            client_key: parameter("sslkey"),
        };
        let (ssl_mode, tls) = tls_options.connector()?;
        config.ssl_mode(ssl_mode);

        apply_defaults(&mut config);
        Ok(Self { config, tls, schema })
    }
}

fn parse_url(url: &str) -> Result<ParsedUrl, AddressError> {
    // Part of a password with one of these characters would be taken for a host or a user, and
    // would then be shown in an error.
    if let Some((credentials, _)) = url.rsplit_once('@')
        && credentials.contains(['@', '/', '?'])
    {
        return Err(AddressError::UnescapedCredentials);
    }

    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let is_extra = |pair: &&str| {
        pair.split_once('=').is_some_and(|(name, _)| EXTRA_PARAMETERS.contains(&name))
    };
    let (extra_pairs, driver_pairs): (Vec<_>, Vec<_>) =
        query.split('&').filter(|pair| !pair.is_empty()).partition(is_extra);

    let driver_url = format!("postgres://{base}?{}", driver_pairs.join("&"));
    let config = driver_url.parse().map_err(|error: tokio_postgres::Error| {
        // If a password has a `&`, the error's cause quotes the rest of it as an unknown option.
        let has_password = query.contains("password=");
        AddressError::Invalid(if has_password { error.to_string() } else { describe(&error) })
    })?;

    // The decoder is meant for HTML forms, and would turn a `+` into a space.
    let extra_query = extra_pairs.join("&").replace('+', "%2B");
    let extra_parameters = form_urlencoded::parse(extra_query.as_bytes()).into_owned().collect();
    Ok(ParsedUrl { config, extra_parameters })
}

fn is_valid_schema(name: &str) -> bool {
    (1..=MAX_SCHEMA_BYTES).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
}

/// Fills in what the URL leaves out.
fn apply_defaults(config: &mut Config) {
    if config.get_password().is_none()
        && let Ok(password) = env::var("PGPASSWORD")
    {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        config.application_name("opgate");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(DEFAULT_CONNECT_TIMEOUT);
    }

    let keepalive_idle = config.get_keepalives_idle().min(MAX_KEEPALIVE_IDLE);
    config.keepalives_idle(keepalive_idle);
}

/// Whether every host that the URL names is this machine.
fn is_local(config: &Config) -> bool {
    let is_local_host = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
        }
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local_host)
        && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

/// Shows the first host, the database and the schema, and no credentials.
impl fmt::Display for DatabaseAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let config = &self.config;
        let host = match config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => config.get_hostaddrs().first().map(IpAddr::to_string).unwrap_or_default(),
        };
        let port = config.get_ports().first().unwrap_or(&5432);
        let database = config.get_dbname().unwrap_or_default();

        write!(f, "postgres://{host}:{port}/{database}")?;
        if self.schema != DEFAULT_SCHEMA {
            write!(f, "?schema={}", self.schema)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use tokio_postgres::config::SslMode;

    use super::*;

    #[test]
    fn only_this_machine_is_reached_without_tls_by_default() {
        let mode = |url| DatabaseAddress::parse(url).unwrap().config.get_ssl_mode();

        for url in ["localhost/a", "127.0.0.2/a", "[::1]:1/a", "%2Frun%2Fpg/a", "/a?host=/run/pg"] {
            assert_eq!(mode(url), SslMode::Prefer, "{url}");
        }
        for url in ["db.example/a", "localhost,db.example/a", "localhost/a?hostaddr=192.0.2.1"] {
            assert!(!is_local(&parse_url(url).unwrap().config), "{url}");
        }
        assert_eq!(mode("db.example/a?sslmode=disable"), SslMode::Disable);
    }
}
