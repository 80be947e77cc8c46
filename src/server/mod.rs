//! The plane over HTTP, as `opgate serve` runs it. `docs/server.md` describes the API.
//!
//! A server keeps nothing that the store doesn't have, so any number of them can share one. It has
//! a thread that commits, a thread that watches the store, and a task for each connection.

mod a2a;
mod api;
mod authzen;
mod bell;
mod caller;
mod explained;
mod hub;
mod input;
mod limits;
mod listen;
mod load;
mod metrics;
mod policy;
mod problem;
mod writer;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use crate::control::service::Error;
use crate::engine::policy::Policy;
pub(crate) use explained::Explained;
use hub::Hub;

/// How a server is set up.
pub struct Config {
    /// Where it listens.
    pub listen: SocketAddr,
    /// A SQLite file, or a `postgres://` URL.
    pub store: String,
    /// What keeps tokens from the network.
    pub privacy: Privacy,
    /// Where its policy comes from.
    pub source: Box<dyn Source>,
    /// How much it takes on at once.
    pub capacity: Capacity,
}

/// What keeps tokens from the network.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Privacy {
    /// It listens on loopback, and refuses to listen elsewhere.
    Loopback,
    /// A proxy in front of it serves TLS.
    Proxy,
    /// It serves TLS.
    Tls {
        /// The PEM file of the chain of certificates.
        certificate: PathBuf,
        /// The PEM file of the private key.
        key: PathBuf,
    },
}

/// Reads and proves policies. Errors are text for a person.
pub trait Source: Send + Sync {
    /// Reads the server's policy, at the start and at each reload. With it come its `own_files`.
    fn load(&self) -> Result<(Policy, Vec<String>), String>;

    /// Succeeds only if each of the policy's requirements is proved.
    fn prove(&self, policy: &Policy) -> Result<(), String>;
}

/// How much a server takes on at once. Past any of these it answers 429.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    /// Commands that wait for the store. Stops have as many places again, and go first.
    pub queue: usize,
    /// Requests that wait for a session to change.
    pub waiters: usize,
    /// Streams of events.
    pub subscribers: usize,
}

impl Default for Capacity {
    fn default() -> Self {
        Self { queue: 16_384, waiters: 50_000, subscribers: 1_000 }
    }
}

/// Serves until SIGTERM or SIGINT, and reloads the policy and the certificate on SIGHUP. `ready` is
/// told the server's URL once it listens.
pub fn serve(config: Config, ready: impl FnOnce(&str)) -> Result<(), Error> {
    let Config { listen, store, privacy, source, capacity } = config;
    let tls = listen::tls(listen, &privacy)?;
    let hub = Arc::new(Hub::open(&store, source, limits::fit(capacity), privacy)?);
    let runtime = tokio::runtime::Runtime::new().map_err(listen::failure)?;
    std::thread::scope(|threads| {
        threads.spawn(|| hub.writer.run(&hub.metrics));
        threads.spawn(|| hub.watch());
        let served = runtime.block_on(listen::run(&hub, listen, tls, ready));
        runtime.shutdown_background();
        hub.closing.send_replace(true);
        hub.writer.close();
        served
    })
}
