//! What Prometheus and the log are told. No label holds a caller's text.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::middleware::Next;
use axum::response::Response;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::hub::Hub;
use super::limits;
use crate::control::service::{CommandResponse, Reply};
use crate::engine::policy::Verdict;

const REQUEST_ID: &str = "x-request-id";

type RouteAndStatus = ([(&'static str, String); 1], [(&'static str, u16); 1]);

pub(super) struct Metrics {
    registry: Registry,
    requests: Family<RouteAndStatus, Histogram, fn() -> Histogram>,
    verdicts: Family<[(&'static str, &'static str); 2], Counter>,
    commits: Counter,
    commands: Counter,
    /// The queue, the waiters, the subscribers and the bodies.
    levels: [Gauge; 4],
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("opgate");
        let seconds: fn() -> Histogram = || Histogram::new(exponential_buckets(1e-4, 4.0, 10));
        let requests = Family::new_with_constructor(seconds);
        registry.register("request_seconds", "Time to answer, waits included", requests.clone());
        let verdicts = Family::default();
        registry.register("verdicts", "Answers to ops, calls and decisions", verdicts.clone());
        let mut counter = |name, help| {
            let counter = Counter::default();
            registry.register(name, help, counter.clone());
            counter
        };
        let commits = counter("commits", "Transactions that may write");
        let commands = counter("commands", "Commands in those transactions");
        let levels = [
            ("queued", "Commands that wait for a commit"),
            ("waiters", "Requests that wait for a session to change"),
            ("subscribers", "Open streams of events"),
            ("body_bytes", "Bytes of requests that are being read, queued or parked"),
        ];
        let levels = levels.map(|(name, help)| {
            let gauge = Gauge::default();
            registry.register(name, help, gauge.clone());
            gauge
        });
        Self { registry, requests, verdicts, commits, commands, levels }
    }

    pub fn committed(&self, commands: usize) {
        self.commits.inc();
        self.commands.inc_by(commands as u64);
    }

    pub fn judged(&self, kind: &'static str, verdict: Verdict) {
        self.verdicts.get_or_create(&[("kind", kind), ("verdict", verdict.name())]).inc();
    }

    pub fn answered(&self, outcome: &CommandResponse) {
        match &outcome.reply {
            Reply::Gated(gated) if outcome.watch.is_none() => {
                self.judged("call", gated.ruling.verdict);
            }
            Reply::Sent(sent) => self.judged("op", sent.ruling.verdict),
            Reply::Broadcast(all) => all.iter().for_each(|it| self.judged("op", it.ruling.verdict)),
            _ => {}
        }
    }
}

/// The metrics as OpenMetrics text.
pub(super) fn render(hub: &Hub) -> String {
    let levels =
        [hub.writer.queued(), hub.waiters.taken(), hub.subscribers.taken(), hub.bodies.bytes()];
    for (gauge, level) in hub.metrics.levels.iter().zip(levels) {
        gauge.set(level as i64);
    }
    let mut text = String::new();
    let _ = encode(&mut text, &hub.metrics.registry);
    text
}

/// Times and logs each request, and echoes its `X-Request-ID`.
pub(super) async fn observe(State(hub): State<Arc<Hub>>, request: Request, next: Next) -> Response {
    let (start, method) = (Instant::now(), request.method().clone());
    let route =
        request.extensions().get::<MatchedPath>().map_or("", MatchedPath::as_str).to_owned();
    let id = request.headers().get(REQUEST_ID).cloned();
    let mut response = next.run(request).await;
    let (status, seconds) = (response.status().as_u16(), start.elapsed().as_secs_f64());
    let request = || id.as_ref().filter(|id| id.len() <= limits::REQUEST_ID_BYTES)?.to_str().ok();
    if matches!(status, 401 | 403) {
        tracing::warn!(%method, route, status, request = request(), "refused");
    } else {
        tracing::debug!(%method, route, status, seconds, request = request(), "answered");
    }
    let labels = ([("route", route)], [("status", status)]);
    hub.metrics.requests.get_or_create(&labels).observe(seconds);
    if let Some(id) = id {
        response.headers_mut().insert(REQUEST_ID, id);
    }
    response
}
