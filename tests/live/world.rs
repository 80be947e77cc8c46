//! A plane on a new store, with a clock that tests move.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use jiff::Timestamp;
pub use opgate::service::internal::*;
pub use opgate::service::*;
pub use opgate::{Landing, Mark, Policy, Verdict};
pub use serde_json::{Value, json};

pub use crate::site::Site;

pub const NOW: Duration = Duration::ZERO;
/// Long enough for the slowest machine. Only a test that fails waits it out.
pub const LONG: Duration = Duration::from_secs(60);

pub const SHOP: &str = r#"
use "std/control"
reason LARGE "a large refund needs a person"
reason HUGE "nobody may refund so much"
tool search(..)
tool refund(amount: decimal, ..)
rule searches: pass on search
rule small: pass on refund when args.amount <= 50
rule large: review LARGE on refund when args.amount > 50
rule huge: fail HUGE on refund when args.amount > 1000
"#;

pub static POLICY: LazyLock<Arc<Policy>> = LazyLock::new(|| Arc::new(compile(SHOP)));

pub fn compile(text: &str) -> Policy {
    Policy::compile("shop.opg", text).unwrap_or_else(|errors| panic!("{errors}"))
}

pub struct World {
    pub site: Site,
    pub service: Service,
    clock: Arc<AtomicI64>,
}

impl World {
    pub fn new() -> Self {
        Self::at(Site::new())
    }

    pub fn at(site: Site) -> Self {
        let clock = Arc::new(AtomicI64::new(Timestamp::now().as_millisecond()));
        Self { service: connect(&site, &clock), site, clock }
    }

    /// With one session, `s`.
    pub fn with_session() -> (Self, Loop) {
        let world = Self::new();
        let agent = world.start(session("s"));
        (world, agent)
    }

    /// The same store, as another process would find it.
    pub fn reopened(&self) -> Service {
        connect(&self.site, &self.clock)
    }

    /// A plane of its own on the same store, by the system's clock.
    pub fn local(&self) -> LocalTransport {
        LocalTransport::new(open_store(&self.site.location).unwrap())
    }

    pub fn pass_seconds(&self, seconds: i64) {
        self.clock.fetch_add(seconds * 1000, Ordering::SeqCst);
    }

    pub fn start(&self, new: NewSession) -> Loop {
        self.service.agent(&self.service.create(new).unwrap().session)
    }

    pub fn send(&self, session: &str, op: &str, args: Value) -> SendResponse {
        self.service.send(session, Op::new(op).args(args)).unwrap()
    }

    /// Sends an op that must be accepted, and gives its id.
    #[track_caller]
    pub fn accept(&self, session: &str, op: &str, args: Value) -> String {
        let sent = self.send(session, op, args);
        assert!(sent.ruling.passed(), "{op}: {}", sent.ruling);
        sent.id.unwrap()
    }

    pub fn status(&self, session: &str) -> SessionStatus {
        self.service.status(session).unwrap()
    }

    /// The state, and the trip's reason if one led there.
    pub fn state(&self, session: &str) -> String {
        let SessionStatus { state, cause, .. } = self.status(session);
        format!("{state} {}", cause.unwrap_or_default()).trim().to_owned()
    }

    pub fn fate(&self, session: &str, op: &str) -> OpStatus {
        self.service.op_status(session, op, NOW).unwrap()
    }

    pub fn inbox(&self) -> Vec<ApprovalRequest> {
        self.service.inbox(Selector::default()).unwrap()
    }

    pub fn records(&self, filter: LogFilter) -> Vec<Record> {
        self.service.records(filter).map(Result::unwrap).collect()
    }
}

fn connect(site: &Site, clock: &Arc<AtomicI64>) -> Service {
    let clock = Arc::clone(clock);
    let local = LocalTransport::new(open_store(&site.location).unwrap());
    let now = move || Timestamp::from_millisecond(clock.load(Ordering::SeqCst)).unwrap();
    Service::new(Arc::new(local.with_clock(now)))
}

pub fn session(id: &str) -> NewSession {
    NewSession::new(Arc::clone(&POLICY)).named(id)
}

pub fn child(id: &str, parent: &str) -> NewSession {
    NewSession::child_of(parent).named(id)
}

pub fn search() -> Call {
    Call::new("search", json!({}))
}

pub fn refund(amount: i64) -> Call {
    Call::new("refund", json!({ "amount": amount }))
}

/// Such as `pass`, or `fail HUGE`.
pub fn answer(ruling: &Ruling) -> String {
    format!("{} {}", ruling.verdict, ruling.reason.as_deref().unwrap_or_default()).trim().to_owned()
}

pub fn gate(agent: &Loop, call: Call) -> String {
    answer(&agent.gate(call, NOW).unwrap().ruling)
}

pub fn taken(agent: &Loop, at: Landing) -> Vec<String> {
    agent.boundary(at, NOW).unwrap().ops.into_iter().map(|op| op.op).collect()
}

#[track_caller]
pub fn reason<T>(result: Result<T, Error>) -> String {
    result.err().unwrap().reason().unwrap().to_owned()
}

/// Waits for something that another thread or process is about to do.
#[track_caller]
pub fn eventually<T>(mut probe: impl FnMut() -> Option<T>) -> T {
    let start = std::time::Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < LONG, "it never happened");
        std::thread::sleep(Duration::from_millis(3));
    }
}
