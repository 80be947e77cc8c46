//! The transport that reaches a control plane through `opgate serve`, and the messages that it
//! exchanges with the server.
//!
//! Each command is a `POST /v1/commands`. A wait is a series of long polls. A request that fails is
//! never sent again, because it may already have been carried out, and no failure becomes a `pass`.

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body, http};
use url::{Host, Url};

use super::cancellation::CancellationToken;
use super::transport::Transport;
use crate::control::plane::{Command, Error, Principal, Reply, StoreError};

/// The longest single poll. Proxies cut longer requests off, and a short one finds out soon that
/// the server has gone.
const MAX_POLL: Duration = Duration::from_secs(20);
/// The longest single poll of a wait that can be cancelled. A request in flight can't be
/// interrupted, so the token is looked at between polls.
const MAX_CANCELLABLE_POLL: Duration = Duration::from_millis(200);
/// How long a response may take, beyond the wait that was asked for.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(20);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_RESPONSE_BYTES: u64 = 1 << 30;

/// An HTTP client for one server and one token.
pub(super) struct RemoteTransport {
    http_client: Agent,
    /// The server's URL, with no final slash.
    base_url: String,
    authorization: http::HeaderValue,
}

/// A command on its way to a server.
#[derive(Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RemoteRequest {
    /// The Rust library's `Command`.
    #[schema(value_type = Object)]
    pub command: Command,
    /// If set, the token's holder acts as the agent of this session.
    pub agent: Option<String>,
    /// The role that the sender believes it has. Any role but the token's is refused.
    pub role: Option<String>,
    /// For how many milliseconds to wait for a final answer.
    #[serde(default)]
    pub wait_ms: u32,
    /// Whether the sender will ask again if the answer is not final.
    #[serde(default)]
    pub again: bool,
}

/// A server's answer to a command.
#[derive(Serialize, Deserialize, utoipa::ToSchema)]
pub(crate) struct RemoteResponse {
    /// The Rust library's `Reply`.
    #[schema(value_type = Object)]
    pub reply: Reply,
    /// Whether asking again may get another answer.
    pub waiting: bool,
}

/// Why a request was not carried out.
#[derive(Serialize, Deserialize, utoipa::ToSchema)]
pub(crate) struct ProblemDetails {
    /// Always `fail`, so that a client which reads only this field fails closed.
    pub verdict: String,
    /// A reason code, such as `UNKNOWN_SESSION`.
    pub reason: String,
    /// The explanation for a person. A refused op or call has an `explanation` instead.
    #[serde(default)]
    #[schema(required = false)]
    pub message: String,
}

impl RemoteTransport {
    /// Checks the URL and the token. It sends nothing yet.
    pub fn new(url: &str, token: &str) -> Result<Self, Error> {
        let url = parse_server_url(url)?;
        let is_loopback = is_loopback(&url);

        let mut config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(CONNECT_TIMEOUT));
        if is_loopback {
            config = config.proxy(None);
        }
        if url.scheme() == "https" {
            config = config.tls_config(system_tls_config());
        } else if !is_loopback {
            return Err(unusable_server(
                "plain http would show the token to the network; use https",
            ));
        }

        let mut authorization = http::HeaderValue::try_from(format!("Bearer {token}"))
            .map_err(|_| unusable_server("the token is not one line of text"))?;
        authorization.set_sensitive(true);

        Ok(Self {
            http_client: config.build().new_agent(),
            base_url: url.as_str().trim_end_matches('/').to_owned(),
            authorization,
        })
    }

    /// Asks the server whose token this is.
    pub fn token_holder(&self) -> Result<Principal, Error> {
        let request = self
            .http_client
            .get(format!("{}/v1/me", self.base_url))
            .header("authorization", &self.authorization)
            .config()
            .timeout_global(Some(RESPONSE_TIMEOUT))
            .build();
        self.read_response(request.call())
    }

    fn post(&self, body: &RemoteRequest) -> Result<RemoteResponse, Error> {
        let timeout = Duration::from_millis(body.wait_ms.into()) + RESPONSE_TIMEOUT;
        let request = self
            .http_client
            .post(format!("{}/v1/commands", self.base_url))
            .header("authorization", &self.authorization)
            .content_type("application/json")
            .config()
            .timeout_global(Some(timeout))
            .build();
        self.read_response(request.send(serde_json::to_vec(body)?))
    }

    /// Parses the body of a successful response, and turns any other outcome into an error.
    fn read_response<T: DeserializeOwned>(
        &self,
        response: Result<http::Response<Body>, ureq::Error>,
    ) -> Result<T, Error> {
        let mut response = response.map_err(|error| self.unreachable(error))?;
        let status = response.status();
        let body = response.body_mut().with_config().limit(MAX_RESPONSE_BYTES).read_to_vec();
        let body = body.map_err(|error| self.failure("broke off", &error).with_source(error))?;

        if status == http::StatusCode::OK {
            return serde_json::from_slice(&body)
                .map_err(|error| self.failure("made no sense", &error).with_source(error).into());
        }

        Err(match serde_json::from_slice(&body) {
            Ok(ProblemDetails { reason, message, .. }) if status.is_client_error() => {
                Error::Refused { reason, message }
            }
            Ok(ProblemDetails { message, .. }) => self.failure("failed", &message).into(),
            Err(_) => self.failure("answered", &status).into(),
        })
    }

    /// The error for a request that got no response. It is safe to retry only if no connection was
    /// made, because otherwise the server may have carried out the command.
    fn unreachable(&self, error: ureq::Error) -> StoreError {
        let message = format!("the server at {} can't be reached: {error}", self.base_url);
        let never_connected = match &error {
            ureq::Error::HostNotFound | ureq::Error::Timeout(ureq::Timeout::Connect) => true,
            ureq::Error::Io(cause) => cause.kind() == std::io::ErrorKind::ConnectionRefused,
            _ => false,
        };

        if never_connected {
            StoreError::transient(message).with_source(error)
        } else {
            StoreError::outcome_unknown(message).with_source(error)
        }
    }

    /// The error for a request that reached the server, which then did `what_happened`.
    fn failure(&self, what_happened: &str, detail: &dyn Display) -> StoreError {
        let url = &self.base_url;
        StoreError::outcome_unknown(format!("the server at {url} {what_happened}: {detail}"))
    }
}

impl Transport for RemoteTransport {
    /// Polls the server until the answer is final. The last poll tells the server that the caller
    /// will not ask again, which gets a final answer unless the server is stopping.
    fn execute(
        &self,
        by: &Principal,
        command: Command,
        timeout: Duration,
        cancellation: Option<&CancellationToken>,
    ) -> Result<Reply, Error> {
        let max_poll = if cancellation.is_some() { MAX_CANCELLABLE_POLL } else { MAX_POLL };
        let start = Instant::now();
        let mut request = RemoteRequest::new(by, command);
        let mut remaining = timeout;

        loop {
            if let Some(cancellation) = cancellation {
                cancellation.check()?;
            }

            request.wait_ms = remaining.min(max_poll).as_millis() as u32;
            request.again = remaining > max_poll;
            let RemoteResponse { reply, waiting } = self.post(&request)?;
            if !waiting {
                return Ok(reply);
            }

            request.command.continue_after(&reply);
            remaining = timeout.saturating_sub(start.elapsed());
        }
    }

    fn poll(&self, by: &Principal, command: Command) -> Result<Reply, Error> {
        Ok(self.post(&RemoteRequest::new(by, command))?.reply)
    }

    /// No process of this machine ever holds a lock of the server's store, so there is nothing to
    /// wait for.
    fn while_locked(&self, _session: &str, work: &mut dyn FnMut()) -> Result<(), Error> {
        work();
        Ok(())
    }
}

impl RemoteRequest {
    /// Makes a request that does not wait, and whose sender will ask again.
    fn new(by: &Principal, command: Command) -> Self {
        // A principal without a role is a session's own agent.
        let agent = if by.role.is_none() { by.session.clone() } else { None };
        Self { command, agent, role: by.role.clone(), wait_ms: 0, again: true }
    }
}

fn parse_server_url(text: &str) -> Result<Url, Error> {
    let url = match Url::parse(text.trim()) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => url,
        _ => return Err(unusable_server("its URL must begin with https:// or http://")),
    };

    if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
        return Err(unusable_server("its URL takes no name, password or query"));
    }
    Ok(url)
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        Some(Host::Domain(name)) => name == "localhost",
        None => false,
    }
}

fn unusable_server(reason: &str) -> Error {
    StoreError::permanent(format!("can't use this server: {reason}")).into()
}

/// Trusts the system's root certificates, or those that `SSL_CERT_FILE` or `SSL_CERT_DIR` names.
fn system_tls_config() -> TlsConfig {
    let native_roots = rustls_native_certs::load_native_certs().certs;
    let roots = native_roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect();

    TlsConfig::builder()
        .root_certs(RootCerts::Specific(Arc::new(roots)))
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .build()
}
