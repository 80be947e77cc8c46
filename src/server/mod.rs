//! The HTTP server that `opgate serve` runs. `docs/reference/http.md` describes its API.
//!
//! A server keeps nothing that the store doesn't have, so any number of servers can share one
//! store. A request goes through these modules:
//!
//! 1. `listen` accepts the connection, and `api` routes the request.
//! 2. `caller` checks its token, and `extract` reads its body.
//! 3. `execute` runs it as a command of the control plane, and waits if the answer is not final.
//! 4. `writer` commits the command, together with the others that arrived at the same time.
//!
//! Each connection is an async task. The server has two more threads: the writer, and the
//! `store_watcher`, which wakes the waiting requests when new records appear.

mod a2a;
mod api;
mod authzen;
mod body_budget;
mod caller;
mod config;
mod execute;
mod explained;
mod extract;
mod limits;
mod listen;
mod metrics;
mod notifier;
mod policy;
mod problem;
mod state;
mod store_watcher;
mod stream;
mod tasks;
mod token_cache;
mod writer;

use std::sync::Arc;

pub use config::{Capacity, Encryption, PolicyProvider, ProviderError, ServerConfig};
pub(crate) use explained::ExplainedResponse;
use state::AppState;

use crate::control::plane::Error;

/// Serves until SIGTERM or SIGINT. On SIGHUP it reloads the policy and the TLS certificate.
///
/// `on_ready` is called with the server's URL once the server is listening.
pub fn serve(config: ServerConfig, on_ready: impl FnOnce(&str)) -> Result<(), Error> {
    let address = config.listen;
    let tls = listen::tls_config(address, &config.encryption)?;
    let state = Arc::new(AppState::open(config)?);
    let runtime = tokio::runtime::Runtime::new().map_err(listen::startup_error)?;

    std::thread::scope(|threads| {
        threads.spawn(|| state.writer.run(&state.metrics));
        threads.spawn(|| store_watcher::watch_store(&state));

        let result = runtime.block_on(listen::run(&state, address, tls, on_ready));

        // The scope waits for both threads, so they must be told to end even after an error.
        runtime.shutdown_background();
        state.begin_shutdown();
        state.writer.close();
        result
    })
}
