//! `opgate serve` runs the HTTP server, through which other machines reach sessions and decisions.
//!
//! This module turns the options into the server's configuration. It also tells the server how to
//! read and prove the policy, which the server does at startup and on each reload.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use tracing::Level;

use super::live::StoreArgs;
use super::options::{CONTROL_POLICY, GlobalArgs};
use super::output::{CliError, CliResult};
use super::proving::ProofArgs;
use crate::analysis::check::ProofStatus;
use crate::engine::policy::Policy;
use crate::server::{self, Capacity, Encryption, PolicyProvider, ProviderError, ServerConfig};

/// Run an HTTP server for sessions and decisions
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    /// The address and port to listen on; port 0 picks a free port
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7171")]
    listen: SocketAddr,
    /// Serve TLS with the certificate chain in this PEM file
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The PEM file with the certificate's private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Allow plain HTTP on an address other than loopback, because a proxy provides TLS
    #[arg(long, conflicts_with = "tls_cert")]
    behind_proxy: bool,
    #[command(flatten)]
    proof: ProofArgs,
    /// The maximum number of commands that may be queued for the store
    #[arg(long, value_name = "N", default_value_t = Capacity::default().queue)]
    max_queue: usize,
    /// The maximum number of requests that may be waiting for a session to change
    #[arg(long, value_name = "N", default_value_t = Capacity::default().waiters)]
    max_waiters: usize,
    /// The maximum number of open event streams
    #[arg(long, value_name = "N", default_value_t = Capacity::default().subscribers)]
    max_subscribers: usize,
    /// How much to log: error, warn, info or debug; debug logs every request
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Level,
    #[command(flatten)]
    store_args: StoreArgs,
}

const EXAMPLE: &str = "Example:
  export OPGATE_TOKEN=$(opgate token make ana --role operator)
  opgate serve --listen 127.0.0.1:7171 &
  opgate ps --server http://127.0.0.1:7171

GET /openapi.json describes the API. SIGHUP reloads the policy, if its requirements are proved.";

pub(super) fn run(args: Args, global: &GlobalArgs) -> CliResult {
    start_logging(args.log_level)?;

    let provider = Box::new(PolicyOnDisk { global: global.clone(), proof: args.proof });
    let mut config = ServerConfig::new(args.listen, args.store_args.location()?, provider);
    config.encryption = match args.tls_cert.zip(args.tls_key) {
        Some((certificate, key)) => Encryption::Tls { certificate, key },
        None if args.behind_proxy => Encryption::Proxy,
        None => Encryption::LoopbackOnly,
    };
    config.capacity = Capacity {
        queue: args.max_queue.max(1),
        waiters: args.max_waiters,
        subscribers: args.max_subscribers,
    };

    server::serve(config, |url| {
        // The server keeps running even if standard output is closed.
        let _ = writeln!(io::stdout(), "listening on {url}");
    })?;
    Ok(ExitCode::SUCCESS)
}

/// Sends the server's own log to standard error, as one JSON object per line.
fn start_logging(level: Level) -> Result<(), CliError> {
    tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_target(false)
        .with_max_level(level)
        .log_internal_errors(false)
        .with_writer(io::stderr)
        .try_init()
}

/// Gives the server its policy, from the same files that `opgate check` would read.
struct PolicyOnDisk {
    global: GlobalArgs,
    proof: ProofArgs,
}

#[derive(Debug, thiserror::Error)]
#[error("the requirement {}; `opgate check` shows why", failures.join(", "))]
struct UnprovedRequirementsError {
    /// A phrase for each requirement, such as "`can-stop` is refuted".
    failures: Vec<String>,
}

impl PolicyProvider for PolicyOnDisk {
    fn load(&self) -> Result<(Policy, Vec<String>), ProviderError> {
        let policy = self.global.load_policy(CONTROL_POLICY)?;
        let own_files = self.global.own_files(&policy);
        Ok((policy, own_files))
    }

    fn prove(&self, policy: &Policy) -> Result<(), ProviderError> {
        if policy.requirements.is_empty() {
            return Ok(());
        }

        // The topology is read again each time, because it may have changed too.
        let inputs = self.proof.load(&self.global)?;
        let proofs = policy.prove(&inputs.check_options());

        let mut failures = Vec::new();
        for proof in proofs.requirements.iter().filter(|proof| !proof.passes()) {
            let result =
                if proof.status == ProofStatus::Refuted { "refuted" } else { "not proved" };
            failures.push(format!("`{}` is {result}", proof.name));
        }

        if failures.is_empty() {
            Ok(())
        } else {
            Err(UnprovedRequirementsError { failures }.into())
        }
    }
}
