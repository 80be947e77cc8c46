//! The settings with which a server is started.

use std::net::SocketAddr;
use std::path::PathBuf;

use crate::engine::policy::Policy;

/// How a server is set up.
#[non_exhaustive]
pub struct ServerConfig {
    /// The address and the port to listen on.
    pub listen: SocketAddr,
    /// The path of a SQLite file, or a `postgres://` URL.
    pub store: String,
    /// Where the server's policy comes from.
    pub policy_provider: Box<dyn PolicyProvider>,
    /// How tokens are kept from being read on the network.
    pub encryption: Encryption,
    /// How much work the server takes on at once.
    pub capacity: Capacity,
}

impl ServerConfig {
    /// Makes the settings of a server that has the default capacity, and that refuses to listen
    /// anywhere but on loopback.
    pub fn new(listen: SocketAddr, store: String, provider: Box<dyn PolicyProvider>) -> Self {
        Self {
            listen,
            store,
            policy_provider: provider,
            encryption: Encryption::LoopbackOnly,
            capacity: Capacity::default(),
        }
    }
}

/// How tokens are kept from being read on the network.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Encryption {
    /// The server speaks plain HTTP, and so refuses to listen anywhere but on loopback.
    LoopbackOnly,
    /// The server speaks plain HTTP, and a proxy in front of it serves TLS.
    Proxy,
    /// The server itself serves TLS.
    Tls {
        /// The PEM file of the chain of certificates.
        certificate: PathBuf,
        /// The PEM file of the private key.
        key: PathBuf,
    },
}

/// Reads and proves policies on behalf of a server.
pub trait PolicyProvider: Send + Sync {
    /// Reads the server's policy, at the start and at each reload. It also returns the paths that
    /// the policy's rules see as `own_files`.
    fn load(&self) -> Result<(Policy, Vec<String>), ProviderError>;

    /// Succeeds only if each of the policy's requirements is proved.
    fn prove(&self, policy: &Policy) -> Result<(), ProviderError>;
}

/// Why a [`PolicyProvider`] could not read or prove a policy. Its text is shown to the operator.
pub type ProviderError = Box<dyn std::error::Error + Send + Sync>;

/// How much work a server takes on at once. Past any of these bounds it answers 429.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Capacity {
    /// The most commands that wait for the store. Stops have a second queue of this size.
    pub queue: usize,
    /// The most requests that wait for a session to change.
    pub waiters: usize,
    /// The most open streams of events.
    pub subscribers: usize,
}

impl Default for Capacity {
    fn default() -> Self {
        Self { queue: 16_384, waiters: 50_000, subscribers: 1_000 }
    }
}
