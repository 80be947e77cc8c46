//! The server's Prometheus metrics.
//!
//! No label holds text that a client chose, so a client can't make the metrics grow without bound.

use std::time::Duration;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

use crate::control::plane::{CommandResponse, Reply};
use crate::engine::policy::Verdict;

/// The labels `route` and `status`.
type RequestLabels = ([(&'static str, String); 1], [(&'static str, u16); 1]);
/// The labels `kind` and `verdict`.
type VerdictLabels = [(&'static str, &'static str); 2];

pub(super) struct Metrics {
    registry: Registry,
    request_seconds: Family<RequestLabels, Histogram, fn() -> Histogram>,
    verdicts: Family<VerdictLabels, Counter>,
    commits: Counter,
    commands: Counter,
    queued: Gauge,
    waiters: Gauge,
    subscribers: Gauge,
    body_bytes: Gauge,
}

/// How much the server holds at this moment, of each thing that it limits.
pub(super) struct ServerLoad {
    pub queued: usize,
    pub waiters: usize,
    pub subscribers: usize,
    pub body_bytes: usize,
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("opgate");

        // The buckets run from 0.1 ms to 26 s.
        let new_histogram: fn() -> Histogram =
            || Histogram::new(exponential_buckets(1e-4, 4.0, 10));
        let request_seconds = Family::new_with_constructor(new_histogram);
        let help = "Time to answer, waits included";
        registry.register("request_seconds", help, request_seconds.clone());

        Self {
            request_seconds,
            verdicts: register(&mut registry, "verdicts", "Answers to ops, calls and decisions"),
            commits: register(&mut registry, "commits", "Transactions that may write"),
            commands: register(&mut registry, "commands", "Commands in those transactions"),
            queued: register(&mut registry, "queued", "Commands that wait for a commit"),
            waiters: register(
                &mut registry,
                "waiters",
                "Requests that wait for a session to change",
            ),
            subscribers: register(&mut registry, "subscribers", "Open streams of events"),
            body_bytes: register(
                &mut registry,
                "body_bytes",
                "Bytes of requests that are being read, queued or parked",
            ),
            registry,
        }
    }

    pub fn count_request(&self, route: String, status: u16, duration: Duration) {
        let labels = ([("route", route)], [("status", status)]);
        self.request_seconds.get_or_create(&labels).observe(duration.as_secs_f64());
    }

    pub fn count_commit(&self, commands: usize) {
        self.commits.inc();
        self.commands.inc_by(commands as u64);
    }

    /// Counts the verdict of a stateless decision.
    pub fn count_decision(&self, verdict: Verdict) {
        self.count_verdict("decision", verdict);
    }

    /// Counts the verdicts in a response of the plane. A call that is still waiting has none yet.
    pub fn count_response(&self, response: &CommandResponse) {
        match &response.reply {
            Reply::Gated(call) if response.watch.is_none() => {
                self.count_verdict("call", call.ruling.verdict);
            }
            Reply::Sent(op) => self.count_verdict("op", op.ruling.verdict),
            Reply::Broadcast(ops) => {
                for op in ops {
                    self.count_verdict("op", op.ruling.verdict);
                }
            }
            _ => {}
        }
    }

    /// Returns the metrics as OpenMetrics text.
    pub fn render(&self, load: &ServerLoad) -> String {
        self.queued.set(load.queued as i64);
        self.waiters.set(load.waiters as i64);
        self.subscribers.set(load.subscribers as i64);
        self.body_bytes.set(load.body_bytes as i64);

        // Writing to a `String` can't fail.
        let mut text = String::new();
        let _ = encode(&mut text, &self.registry);
        text
    }

    fn count_verdict(&self, kind: &'static str, verdict: Verdict) {
        self.verdicts.get_or_create(&[("kind", kind), ("verdict", verdict.name())]).inc();
    }
}

/// Adds a new metric to the registry, and returns a handle to it.
fn register<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}
