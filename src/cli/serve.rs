//! `opgate serve`.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use tracing::Level;

use super::live::Location;
use super::options::{CONTROL, Global};
use super::output::{Failure, Outcome};
use super::proving::ProofArgs;
use crate::analysis::check::ProofStatus;
use crate::engine::policy::Policy;
use crate::server::{self, Capacity, Config, Privacy, Source};

/// Serve sessions and decisions over HTTP
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    /// The address and the port; port 0 takes any that is free
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7171")]
    listen: SocketAddr,
    /// Serve TLS with this PEM chain of certificates
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Allow plain HTTP off loopback, because a proxy in front serves TLS
    #[arg(long, conflicts_with = "tls_cert")]
    behind_proxy: bool,
    #[command(flatten)]
    proof: ProofArgs,
    /// The most commands that wait for the store
    #[arg(long, value_name = "N", default_value_t = Capacity::default().queue)]
    max_queue: usize,
    /// The most requests that wait for a session to change
    #[arg(long, value_name = "N", default_value_t = Capacity::default().waiters)]
    max_waiters: usize,
    /// The most streams of events
    #[arg(long, value_name = "N", default_value_t = Capacity::default().subscribers)]
    max_subscribers: usize,
    /// error, warn, info, or debug for a line a request
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Level,
    #[command(flatten)]
    location: Location,
}

const EXAMPLE: &str = "Example:
  export OPGATE_TOKEN=$(opgate token make ana --role operator)
  opgate serve --listen 127.0.0.1:7171 &
  opgate ps --server http://127.0.0.1:7171

GET /openapi.json describes the API. SIGHUP reloads the policy, if its requirements are proved.";

pub(super) fn run(args: Args, global: &Global) -> Outcome {
    tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_target(false)
        .with_max_level(args.log_level)
        .log_internal_errors(false)
        .with_writer(io::stderr)
        .try_init()?;
    let privacy = match args.tls_cert.zip(args.tls_key) {
        Some((certificate, key)) => Privacy::Tls { certificate, key },
        None if args.behind_proxy => Privacy::Proxy,
        None => Privacy::Loopback,
    };
    let config = Config {
        listen: args.listen,
        store: args.location.store()?,
        privacy,
        source: Box::new(Files { global: global.clone(), proof: args.proof }),
        capacity: Capacity {
            queue: args.max_queue.max(1),
            waiters: args.max_waiters,
            subscribers: args.max_subscribers,
        },
    };
    server::serve(config, |url| drop(writeln!(io::stdout(), "listening on {url}")))?;
    Ok(ExitCode::SUCCESS)
}

/// The files that `opgate check` would read.
struct Files {
    global: Global,
    proof: ProofArgs,
}

impl Source for Files {
    fn load(&self) -> Result<(Policy, Vec<String>), String> {
        let policy = self.global.load_policy(CONTROL).map_err(|why| why.to_string())?;
        let own_files = self.global.own_files(&policy);
        Ok((policy, own_files))
    }

    fn prove(&self, policy: &Policy) -> Result<(), String> {
        self.try_to_prove(policy).map_err(|why| why.to_string())
    }
}

impl Files {
    fn try_to_prove(&self, policy: &Policy) -> Result<(), Failure> {
        if policy.requirements.is_empty() {
            return Ok(());
        }
        let proofs = policy.prove(&self.proof.load(&self.global)?.options());
        let failures = proofs.requirements.iter().filter(|proof| !proof.passes()).map(|proof| {
            let what = if proof.status == ProofStatus::Refuted { "refuted" } else { "not proved" };
            format!("`{}` is {what}", proof.name)
        });
        match failures.collect::<Vec<_>>().join(", ") {
            none if none.is_empty() => Ok(()),
            some => Err(format!("the requirement {some}; `opgate check` shows why").into()),
        }
    }
}
