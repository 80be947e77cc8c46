//! The listening socket, its TLS, and the signals that stop or reload the server.

use std::fmt::Display;
use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use axum_server::{Handle, Server};
use hyper_util::rt::TokioTimer;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};

use super::config::Encryption;
use super::state::AppState;
use super::{api, limits};
use crate::control::plane::{Error, StoreError};

/// The connections that the kernel holds until they are accepted. It is large because after a
/// restart, all of the agents reconnect at once.
const BACKLOG: u32 = 16_384;

/// Serves connections until the server is told to stop.
pub(super) async fn run(
    state: &Arc<AppState>,
    address: SocketAddr,
    tls: Option<RustlsConfig>,
    on_ready: impl FnOnce(&str),
) -> Result<(), Error> {
    let listener = bind(address).map_err(|error| startup_error(format!("{address}: {error}")))?;
    let scheme = if tls.is_some() { "https" } else { "http" };
    let url = format!("{scheme}://{}", listener.local_addr().map_err(startup_error)?);

    let handle = Handle::<SocketAddr>::new();
    stop_on_signal(Arc::clone(state), handle.clone()).map_err(startup_error)?;
    reload_on_hangup(Arc::clone(state), tls.clone()).map_err(startup_error)?;

    let mut server = Server::<SocketAddr>::from_listener(listener).handle(handle).http1_only();
    server
        .http_builder()
        .http1()
        .timer(TokioTimer::new())
        .header_read_timeout(limits::IDLE_TIMEOUT);
    let routes = api::router(state).into_make_service();

    tracing::info!(url, policy = %state.policies.current().policy.digest(), "listening");
    on_ready(&url);

    let result = match tls {
        Some(tls) => {
            server.acceptor(RustlsAcceptor::new(tls).acceptor(NoDelayAcceptor)).serve(routes).await
        }
        None => server.acceptor(NoDelayAcceptor).serve(routes).await,
    };
    result.map_err(startup_error)
}

/// Returns the TLS settings to serve with, if the server itself serves TLS. It refuses plain HTTP
/// on an address where the network could read it.
pub(super) fn tls_config(
    address: SocketAddr,
    encryption: &Encryption,
) -> Result<Option<RustlsConfig>, Error> {
    let is_loopback = address.ip().to_canonical().is_loopback();

    match encryption {
        Encryption::Tls { certificate, key } => {
            Ok(Some(RustlsConfig::from_config(read_certificate(certificate, key)?)))
        }
        Encryption::LoopbackOnly if !is_loopback => Err(startup_error(format!(
            "plain HTTP on {address} would show tokens to the network; \
             give --tls-cert and --tls-key, or --behind-proxy if a proxy serves TLS"
        ))),
        Encryption::LoopbackOnly | Encryption::Proxy => Ok(None),
    }
}

pub(super) fn startup_error(cause: impl Display) -> Error {
    StoreError::permanent(format!("can't serve: {cause}")).into()
}

fn read_certificate(certificate: &Path, key: &Path) -> Result<Arc<rustls::ServerConfig>, Error> {
    let unreadable =
        |path: &Path, error| startup_error(format!("can't read {}: {error}", path.display()));

    let chain = CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect);
    let chain = chain.map_err(|error| unreadable(certificate, error))?;
    let key = PrivateKeyDer::from_pem_file(key).map_err(|error| unreadable(key, error))?;

    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map(Arc::new)
        .map_err(|error| startup_error(format!("the certificate and the key don't work: {error}")))
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Starts a task that shuts the server down on SIGTERM or SIGINT.
fn stop_on_signal(state: Arc<AppState>, handle: Handle<SocketAddr>) -> io::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;

    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }

        tracing::info!("stopping");
        handle.graceful_shutdown(Some(limits::SHUTDOWN_TIMEOUT));
        state.begin_shutdown();
    });
    Ok(())
}

/// Starts a task that reloads the certificate and the policy on each SIGHUP.
fn reload_on_hangup(state: Arc<AppState>, tls: Option<RustlsConfig>) -> io::Result<()> {
    let mut hangup = signal(SignalKind::hangup())?;

    tokio::spawn(async move {
        while hangup.recv().await.is_some() {
            if let Some(tls) = &tls
                && let Encryption::Tls { certificate, key } = &state.encryption
            {
                match read_certificate(certificate, key) {
                    Ok(config) => tls.reload_from_config(config),
                    Err(error) => tracing::error!(%error, "the old certificate stays"),
                }
            }

            // `reload` logs its own result.
            let _ = state.policies.reload().await;
        }
    });
    Ok(())
}
