//! The socket, TLS, and signals.

use std::fmt::Display;
use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use axum_server::{Handle, Server};
use hyper_util::rt::TokioTimer;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};

use super::hub::Hub;
use super::{Privacy, api, limits};
use crate::control::service::Error;

/// Connections that the kernel holds until they are accepted. A fleet reconnects all at once.
const BACKLOG: u32 = 16_384;

/// The TLS to serve, if any. Plain HTTP that the network could read is refused.
pub(super) fn tls(address: SocketAddr, privacy: &Privacy) -> Result<Option<RustlsConfig>, Error> {
    match privacy {
        Privacy::Tls { certificate, key } => {
            Ok(Some(RustlsConfig::from_config(read_tls(certificate, key)?)))
        }
        Privacy::Loopback if !address.ip().to_canonical().is_loopback() => Err(failure(format!(
            "plain HTTP on {address} would show tokens to the network; \
             give --tls-cert and --tls-key, or --behind-proxy if a proxy serves TLS"
        ))),
        _ => Ok(None),
    }
}

fn read_tls(certificate: &Path, key: &Path) -> Result<Arc<ServerConfig>, Error> {
    let unreadable = |path: &Path, why| failure(format!("can't read {}: {why}", path.display()));
    let chain = CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect);
    let chain = chain.map_err(|why| unreadable(certificate, why))?;
    let key = PrivateKeyDer::from_pem_file(key).map_err(|why| unreadable(key, why))?;
    ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map(Arc::new)
        .map_err(|why| failure(format!("the certificate and the key don't work: {why}")))
}

pub(super) fn failure(why: impl Display) -> Error {
    Error::store(format!("can't serve: {why}"))
}

pub(super) async fn run(
    hub: &Arc<Hub>,
    address: SocketAddr,
    tls: Option<RustlsConfig>,
    ready: impl FnOnce(&str),
) -> Result<(), Error> {
    let listener = bind(address).map_err(|why| failure(format!("{address}: {why}")))?;
    let scheme = if tls.is_some() { "https" } else { "http" };
    let url = format!("{scheme}://{}", listener.local_addr().map_err(failure)?);
    let handle = Handle::<SocketAddr>::new();
    obey_signals(Arc::clone(hub), handle.clone(), tls.clone()).map_err(failure)?;
    let mut server = Server::<SocketAddr>::from_listener(listener).handle(handle).http1_only();
    server.http_builder().http1().timer(TokioTimer::new()).header_read_timeout(limits::IDLE_TIME);
    let routes = api::router(hub).into_make_service();
    tracing::info!(url, policy = hub.policies.current().fingerprint, "listening");
    ready(&url);
    let served = match tls {
        Some(tls) => {
            server.acceptor(RustlsAcceptor::new(tls).acceptor(NoDelayAcceptor)).serve(routes).await
        }
        None => server.acceptor(NoDelayAcceptor).serve(routes).await,
    };
    served.map_err(failure)
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

fn obey_signals(
    hub: Arc<Hub>,
    handle: Handle<SocketAddr>,
    tls: Option<RustlsConfig>,
) -> io::Result<()> {
    let (mut term, mut int) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (mut hangup, stopping) = (signal(SignalKind::hangup())?, Arc::clone(&hub));
    tokio::spawn(async move {
        tokio::select! { _ = term.recv() => {}, _ = int.recv() => {} }
        tracing::info!("stopping");
        handle.graceful_shutdown(Some(limits::SHUTDOWN_TIME));
        stopping.closing.send_replace(true);
    });
    tokio::spawn(async move {
        while hangup.recv().await.is_some() {
            if let (Some(tls), Privacy::Tls { certificate, key }) = (&tls, &hub.privacy) {
                match read_tls(certificate, key) {
                    Ok(config) => tls.reload_from_config(config),
                    Err(error) => tracing::error!(%error, "the old certificate stays"),
                }
            }
            // It has told the log what came of this.
            let _ = hub.policies.reload().await;
        }
    });
    Ok(())
}
