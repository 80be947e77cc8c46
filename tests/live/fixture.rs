//! What the tests of live sessions share: a service on a new store, a clock that the test moves, a
//! small policy, and short ways to make calls and to read their verdicts.
//!
//! The tests in `tests/fleet` include this file too.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use jiff::Timestamp;
pub use opgate::service::internal::*;
pub use opgate::service::*;
pub use opgate::{Landing, Mark, Policy, Verdict};
pub use serde_json::{Value, json};

pub use crate::temp_store::TempStore;

/// The timeout that makes a method answer at once.
pub const NO_WAIT: Duration = Duration::ZERO;
/// A timeout that is long enough for the slowest machine. Only a failing test waits it out.
pub const TIMEOUT: Duration = Duration::from_secs(60);

/// The policy of a shop's agent. A search passes. A refund passes up to 50, is reviewed up to 1000,
/// and fails above that.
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

/// [`SHOP`], compiled once for all tests.
pub static COMPILED_SHOP: LazyLock<Arc<Policy>> = LazyLock::new(|| Arc::new(compile(SHOP)));

/// A service on a temporary store, with a clock that stands still until the test advances it.
pub struct Fixture {
    pub store: TempStore,
    /// The service, which acts as an operator.
    pub service: Service,
    /// The time, in milliseconds since the Unix epoch.
    clock: Arc<AtomicI64>,
}

impl Fixture {
    /// Makes a fixture with no sessions, on the kind of store that this run tests.
    pub fn new() -> Self {
        Self::with_store(TempStore::new())
    }

    pub fn with_store(store: TempStore) -> Self {
        let clock = Arc::new(AtomicI64::new(Timestamp::now().as_millisecond()));
        let service = open_service(&store, &clock);
        Self { store, service, clock }
    }

    /// Makes a fixture with the one session `s`, and also returns the agent's side of that session.
    pub fn with_session() -> (Self, Loop) {
        let fixture = Self::new();
        let agent = fixture.start(new_session("s"));
        (fixture, agent)
    }

    /// Opens the store again, as another process would. The new service shares the clock.
    pub fn reopen(&self) -> Service {
        open_service(&self.store, &self.clock)
    }

    /// Opens the store again as a bare transport, which goes by the system's clock.
    pub fn open_transport(&self) -> LocalTransport {
        LocalTransport::new(open_store(&self.store.location).unwrap())
    }

    /// Moves the clock forward.
    pub fn advance_seconds(&self, seconds: i64) {
        self.clock.fetch_add(seconds * 1000, Ordering::SeqCst);
    }

    /// Creates a session, and returns the agent's side of it.
    pub fn start(&self, session: NewSession) -> Loop {
        let status = self.service.create(session).unwrap();
        self.service.agent(&status.session)
    }

    /// Sends an op as the operator. The op may be refused.
    pub fn send(&self, session: &str, op: &str, args: Value) -> SendResponse {
        self.service.send(session, Op::new(op).args(args)).unwrap()
    }

    /// Sends an op that must be accepted, and returns its id.
    #[track_caller]
    pub fn send_ok(&self, session: &str, op: &str, args: Value) -> String {
        let sent = self.send(session, op, args);
        assert!(sent.ruling.passed(), "{op}: {}", sent.ruling);
        sent.id.unwrap()
    }

    pub fn status(&self, session: &str) -> SessionStatus {
        self.service.status(session).unwrap()
    }

    /// Returns a session's state, followed by the trip's reason if a trip led there. Examples are
    /// `running` and `draining OUT_OF_TIME`.
    pub fn state(&self, session: &str) -> String {
        let SessionStatus { state, cause, .. } = self.status(session);
        format!("{state} {}", cause.unwrap_or_default()).trim().to_owned()
    }

    /// Returns what has become of an op so far.
    pub fn op_status(&self, session: &str, op_id: &str) -> OpStatus {
        self.service.op_status(session, op_id, NO_WAIT).unwrap()
    }

    /// Lists the calls of all sessions that wait for approval.
    pub fn inbox(&self) -> Vec<ApprovalRequest> {
        self.service.inbox(Selector::default()).unwrap()
    }

    /// Lists the log's records that match a filter.
    pub fn records(&self, filter: LogFilter) -> Vec<Record> {
        self.service.records(filter).map(Result::unwrap).collect()
    }
}

/// Opens a service that reads the time from `clock`.
fn open_service(store: &TempStore, clock: &Arc<AtomicI64>) -> Service {
    let clock = Arc::clone(clock);
    let transport = LocalTransport::new(open_store(&store.location).unwrap());
    let now = move || Timestamp::from_millisecond(clock.load(Ordering::SeqCst)).unwrap();
    Service::new(Arc::new(transport.with_clock(now)))
}

/// Compiles a policy that must be valid.
pub fn compile(text: &str) -> Policy {
    Policy::compile("shop.opg", text).unwrap_or_else(|errors| panic!("{errors}"))
}

/// Describes a new session under the policy [`SHOP`].
pub fn new_session(id: &str) -> NewSession {
    NewSession::new(Arc::clone(&COMPILED_SHOP)).named(id)
}

/// Describes a new child session, which inherits its parent's policy.
pub fn new_child(id: &str, parent: &str) -> NewSession {
    NewSession::child_of(parent).named(id)
}

/// Describes a call that [`SHOP`] passes.
pub fn search() -> Call {
    Call::new("search", json!({}))
}

/// Describes a call that [`SHOP`] judges by its amount.
pub fn refund(amount: i64) -> Call {
    Call::new("refund", json!({ "amount": amount }))
}

/// Writes a ruling as its verdict and its reason, such as `pass` or `fail HUGE`.
pub fn verdict_text(ruling: &Ruling) -> String {
    let reason = ruling.reason.as_deref().unwrap_or_default();
    format!("{} {}", ruling.verdict, reason).trim().to_owned()
}

/// Asks whether a call may go ahead, without waiting, and returns the [`verdict_text`].
pub fn gate(agent: &Loop, call: Call) -> String {
    verdict_text(&agent.gate(call, NO_WAIT).unwrap().ruling)
}

/// Takes the ops that can land at a boundary, and returns their names. They are not witnessed.
pub fn take_ops(agent: &Loop, landing: Landing) -> Vec<String> {
    let boundary = agent.boundary(landing, NO_WAIT).unwrap();
    boundary.ops.into_iter().map(|delivery| delivery.op).collect()
}

/// Returns the reason of a result that must be a refusal.
#[track_caller]
pub fn refusal_reason<T>(result: Result<T, Error>) -> String {
    result.err().unwrap().reason().unwrap().to_owned()
}

/// Polls for a value that another thread or process is about to produce. Panics after [`TIMEOUT`].
#[track_caller]
pub fn wait_for<T>(mut poll: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = poll() {
            return value;
        }
        assert!(start.elapsed() < TIMEOUT, "it never happened");
        std::thread::sleep(Duration::from_millis(3));
    }
}

/// Polls until a condition holds. Panics after [`TIMEOUT`].
#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    wait_for(|| condition().then_some(()));
}
