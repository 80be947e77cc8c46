//! A plane behind `opgate serve`. Nothing is ever sent twice, and no failure is a `pass`.

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body, http};
use url::{Host, Url};

use super::{Command, Error, Principal, Reply, Transport};

/// A long wait is made of short ones, which proxies let be and which find out a server that is gone.
const LONGEST_POLL: Duration = Duration::from_secs(20);
/// How long an answer may take, beyond the wait that was asked for.
const GRACE: Duration = Duration::from_secs(20);
const CONNECTING: Duration = Duration::from_secs(5);
const ANSWER_BYTES: u64 = 1 << 30;

/// A command on its way to a server.
#[derive(Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RemoteRequest {
    /// The Rust library's `Command`.
    #[schema(value_type = Object)]
    pub command: Command,
    /// The session as whose agent the token's holder acts.
    pub agent: Option<String>,
    /// The role that the sender believes it has. Any but the token's is refused.
    pub role: Option<String>,
    /// For how many milliseconds to wait for a final answer.
    #[serde(default)]
    pub wait_ms: u32,
    /// Whether the sender will ask again if the answer is not final.
    #[serde(default)]
    pub again: bool,
}

/// The answer to a parcel.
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
    /// Always `fail`, so that a client which reads only this fails closed.
    pub verdict: String,
    /// A code, such as `UNKNOWN_SESSION`.
    pub reason: String,
    /// The same, for a person. A refused op or call has its `explanation` instead.
    #[serde(default)]
    #[schema(required = false)]
    pub message: String,
}

pub(super) struct Remote {
    agent: Agent,
    /// With no final slash.
    base: String,
    authorization: http::HeaderValue,
}

impl Remote {
    pub fn new(url: &str, token: &str) -> Result<Self, Error> {
        let faulty = |why: &str| Error::store(format!("can't use this server: {why}"));
        let url =
            Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| faulty("its URL must begin with https:// or http://"))?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err(faulty("its URL takes no name, password or query"));
        }
        let is_loopback = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        let mut config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(CONNECTING));
        if is_loopback {
            config = config.proxy(None);
        }
        if url.scheme() == "https" {
            config = config.tls_config(system_trust());
        } else if !is_loopback {
            return Err(faulty("plain http would show the token to the network; use https"));
        }
        let mut authorization = http::HeaderValue::try_from(format!("Bearer {token}"))
            .map_err(|_| faulty("the token is not one line of text"))?;
        authorization.set_sensitive(true);
        let base = url.as_str().trim_end_matches('/').to_owned();
        Ok(Self { agent: config.build().new_agent(), base, authorization })
    }

    /// Whom the token proves.
    pub fn holder(&self) -> Result<Principal, Error> {
        let request = self.agent.get(format!("{}/v1/me", self.base));
        let request = request.header("authorization", &self.authorization);
        self.read(request.config().timeout_global(Some(GRACE)).build().call())
    }

    fn post(&self, parcel: &RemoteRequest) -> Result<RemoteResponse, Error> {
        let request = self.agent.post(format!("{}/v1/commands", self.base));
        let request = request.header("authorization", &self.authorization);
        let timeout = Duration::from_millis(parcel.wait_ms.into()) + GRACE;
        let request = request.content_type("application/json").config();
        self.read(request.timeout_global(Some(timeout)).build().send(serde_json::to_vec(parcel)?))
    }

    fn read<T: DeserializeOwned>(
        &self,
        response: Result<http::Response<Body>, ureq::Error>,
    ) -> Result<T, Error> {
        let failed = |what: &str, why: &dyn Display| {
            Error::store(format!("the server at {} {what}: {why}", self.base))
        };
        let mut response = response.map_err(|why| failed("can't be reached", &why))?;
        let body = response.body_mut().with_config().limit(ANSWER_BYTES).read_to_vec();
        let (status, body) = (response.status(), body.map_err(|why| failed("broke off", &why))?);
        if status == http::StatusCode::OK {
            return serde_json::from_slice(&body).map_err(|why| failed("made no sense", &why));
        }
        Err(match serde_json::from_slice(&body) {
            Ok(ProblemDetails { reason, message, .. }) if status.is_client_error() => {
                Error::Refused { reason, message }
            }
            Ok(ProblemDetails { message, .. }) => failed("failed", &message),
            Err(_) => failed("answered", &status),
        })
    }
}

impl RemoteRequest {
    fn new(by: &Principal, command: Command) -> Self {
        let agent = by.session.clone().filter(|_| by.role.is_none());
        Self { command, agent, role: by.role.clone(), wait_ms: 0, again: true }
    }
}

impl Transport for Remote {
    fn execute(
        &self,
        by: &Principal,
        command: Command,
        patience: Duration,
    ) -> Result<Reply, Error> {
        let (start, mut parcel, mut left) =
            (Instant::now(), RemoteRequest::new(by, command), patience);
        loop {
            parcel.wait_ms = left.min(LONGEST_POLL).as_millis() as u32;
            parcel.again = left > LONGEST_POLL;
            let RemoteResponse { reply, waiting } = self.post(&parcel)?;
            if !waiting {
                return Ok(reply);
            }
            parcel.command.carry_on(&reply);
            left = patience.saturating_sub(start.elapsed());
        }
    }

    fn poll(&self, by: &Principal, command: Command) -> Result<Reply, Error> {
        Ok(self.post(&RemoteRequest::new(by, command))?.reply)
    }

    /// No process of this machine holds a lock of the server's store.
    fn while_locked(&self, _: &str, work: &mut dyn FnMut()) -> Result<(), Error> {
        work();
        Ok(())
    }
}

/// The system's root certificates, or those that `SSL_CERT_FILE` or `SSL_CERT_DIR` names.
fn system_trust() -> TlsConfig {
    let roots = rustls_native_certs::load_native_certs().certs;
    let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
    TlsConfig::builder()
        .root_certs(RootCerts::Specific(Arc::new(roots)))
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .build()
}
