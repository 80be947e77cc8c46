//! Asking whether a tool call may go ahead, and waiting while the answer is not final.
//!
//! The control plane makes a call wait in three cases: the session is on hold, its calls are being
//! throttled, or the call is in the *inbox* for a person's approval. The plane also never touches a
//! disk. So this module attaches a *snapshot* of the disk (see `disk.rs`) to each question, and
//! takes a new one each time it asks, because a symbolic link may change during a wait.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::agent_loop::Loop;
use super::disk;
use super::transport::reply;
use crate::control::plane::{Call, Command, Error, GateResponse, ReasonCode, Reply, Review};
use crate::engine::parts::FsSnapshot;
use crate::engine::policy::{Policy, Verdict};

/// The shortest wait for a time that the plane has named. It keeps a client whose clock is ahead
/// of the server's from asking in a tight loop.
const MIN_TIMED_WAIT: Duration = Duration::from_millis(1);

impl Loop {
    /// Asks whether a call may go ahead. Only a `pass` may, and then with the answer's `args` if an
    /// approver changed them.
    ///
    /// It waits up to `timeout` while the call is held, throttled or in the inbox. A call that is
    /// then still in the inbox stays there, and the answer is `review`.
    ///
    /// Each path in the call is judged both as written and where symbolic links on this machine
    /// lead it. The disk is left alone if the call has its own snapshot in [`Call::survey`], or if
    /// the loop was made with [`Loop::without_disk`].
    pub fn gate(&self, call: Call, timeout: Duration) -> Result<GateResponse, Error> {
        PendingCall::new(call).wait(self, timeout)
    }

    /// Asks about a call once, for a host that waits in its own way.
    ///
    /// While the answer is `waiting`, no refusal is put on record. Ask again, with the answer's
    /// `call` as the call's `id`. [`PendingCall`] does that bookkeeping.
    pub fn poll(&self, call: Call) -> Result<GateResponse, Error> {
        PendingCall::new(call).poll(self)
    }
}

/// A call that may have to be asked about more than once.
///
/// [`Loop::gate`] is enough for most runtimes. This type is for one that has its own event loop,
/// or that wants to know that a call has begun to wait. Use it with the same [`Loop`] throughout,
/// and drop it after the first answer that is not `waiting`.
#[derive(Clone, Debug)]
pub struct PendingCall {
    /// What to ask about next.
    call: Call,
    inbox_id: Option<String>,
    /// A `pass` that is withheld until the approver's arguments have been judged against the disk.
    withheld_pass: Option<Box<GateResponse>>,
}

/// How the plane is to treat a call that has to wait.
#[derive(Clone, Copy)]
enum AskMode {
    /// It answers at once and records no refusal, because the caller will ask again.
    Poll,
    /// It waits this long, and then gives its final answer.
    Final(Duration),
}

impl PendingCall {
    /// Wraps a call. Nothing is sent until the first `poll` or `wait`.
    pub fn new(call: Call) -> Self {
        Self { inbox_id: call.id.clone(), call, withheld_pass: None }
    }

    /// The call's id in the inbox, once it has been put there.
    pub fn inbox_id(&self) -> Option<&str> {
        self.inbox_id.as_deref()
    }

    /// Sets or clears the fault that the host finds in the call now. A call with such a fault is
    /// refused as `MALFORMED`.
    pub fn set_flaw(&mut self, flaw: Option<String>) {
        self.call.flaw = flaw;
    }

    /// Asks about the call once, without waiting. If the answer is `waiting`, ask again when the
    /// session changes, or at the answer's `until`.
    pub fn poll(&mut self, session: &Loop) -> Result<GateResponse, Error> {
        self.ask(session, AskMode::Poll)
    }

    /// Waits up to `timeout` for the final answer, as [`Loop::gate`] does. A call whose wait is
    /// cancelled is taken out of the inbox.
    pub fn wait(&mut self, session: &Loop, timeout: Duration) -> Result<GateResponse, Error> {
        let result = self.wait_for_answer(session, timeout);
        if matches!(result, Err(Error::Cancelled)) {
            // If this fails, the entry expires in the inbox by itself.
            let _ = self.withdraw(session);
        }
        result
    }

    /// Takes the call out of the inbox, if it is there.
    pub fn withdraw(&self, session: &Loop) -> Result<(), Error> {
        match &self.inbox_id {
            Some(id) => session.withdraw(id),
            None => Ok(()),
        }
    }

    fn wait_for_answer(
        &mut self,
        session: &Loop,
        timeout: Duration,
    ) -> Result<GateResponse, Error> {
        if timeout.is_zero() || self.can_wait_in_transport(session) {
            return self.ask(session, AskMode::Final(timeout));
        }

        let start = Instant::now();
        // The count of records is always read before the call is asked about. So a change that
        // comes between the two ends the next watch at once, and is never missed.
        let mut seen_records = None;
        while start.elapsed() < timeout {
            let response = self.poll(session)?;
            if !response.waiting {
                return Ok(response);
            }

            let mut pause = timeout.saturating_sub(start.elapsed());
            if let Some(until) = response.until {
                pause = pause.min(time_until(until).max(MIN_TIMED_WAIT));
            }
            seen_records =
                Some(session.service().watch(session.id(), seen_records, pause)?.records);
        }
        self.ask(session, AskMode::Final(Duration::ZERO))
    }

    /// Whether the whole wait can be left to the transport, which takes fewer round trips. The
    /// transport can't renew a snapshot, and when it is cancelled it loses the call's inbox id.
    fn can_wait_in_transport(&self, session: &Loop) -> bool {
        !session.service().is_cancellable()
            && matches!(policy_for_snapshot(session, &self.call), Ok(None))
    }

    /// Asks about the call. If an approver has changed its arguments, it then asks about those.
    fn ask(&mut self, session: &Loop, mode: AskMode) -> Result<GateResponse, Error> {
        let response = self.send(session, mode)?;
        if response.waiting {
            return Ok(response);
        }

        if let Some(pass) = self.withheld_pass.take() {
            // The approval has lifted any `review`, so only a `fail` overturns the pass.
            if response.ruling.verdict == Verdict::Fail {
                return Ok(response);
            }
            return Ok(GateResponse { mark: response.mark, ops: response.ops, ..*pass });
        }

        // The plane has judged the approver's arguments, but with the snapshot that was taken for
        // the original ones. If the disk has anything to add, they are judged again.
        let Some(edited_args) = response.args.clone() else { return Ok(response) };
        let recheck =
            Call { args: edited_args, review: Review::Recheck, id: None, ..self.call.clone() };
        if take_snapshot(session, &recheck)?.is_none() {
            return Ok(response);
        }

        self.call = recheck;
        self.withheld_pass = Some(Box::new(response));
        match mode {
            AskMode::Poll => self.ask(session, AskMode::Poll),
            AskMode::Final(_) => self.ask(session, AskMode::Final(Duration::ZERO)),
        }
    }

    /// Sends the call to the plane with a fresh snapshot, and notes the inbox id that it is given.
    fn send(&mut self, session: &Loop, mode: AskMode) -> Result<GateResponse, Error> {
        let service = session.service();
        service.check_cancellation()?;

        let call = Box::new(with_snapshot(session, self.call.clone())?);
        let command = Command::Gate { session: session.id().to_owned(), call };
        let result = match mode {
            AskMode::Poll => service.poll(command),
            AskMode::Final(timeout) => service.execute(command, timeout),
        };
        let response = *reply!(Gated, result)?;

        if response.call.is_some() {
            self.call.id.clone_from(&response.call);
            self.inbox_id.clone_from(&response.call);
        }

        // The token may have been cancelled while the answer was on its way.
        service.check_cancellation()?;
        Ok(response)
    }
}

/// Attaches a snapshot of the disk to the call, if it needs one.
fn with_snapshot(session: &Loop, mut call: Call) -> Result<Call, Error> {
    match take_snapshot(session, &call) {
        Ok(Some(snapshot)) => call.survey = Some(snapshot),
        Ok(None) => {}
        // The session's policy is not to be had. The plane answers a call to such a session with a
        // verdict and not with an error, so the call is still sent. The flaw makes sure that it
        // can't pass without its snapshot, even if the session has been created in the meantime.
        Err(error) if is_session_unusable(&error) => {
            call.flaw = Some(format!("its paths could not be looked up: {error}"));
        }
        Err(error) => return Err(error),
    }
    Ok(call)
}

fn is_session_unusable(error: &Error) -> bool {
    matches!(
        error.code(),
        Some(ReasonCode::UnknownSession | ReasonCode::NotPermitted | ReasonCode::PolicyError)
    )
}

/// Looks at the disk where the call points. Returns `None` if there is nothing to tell the plane.
fn take_snapshot(session: &Loop, call: &Call) -> Result<Option<FsSnapshot>, Error> {
    let policy = policy_for_snapshot(session, call)?;
    Ok(policy.and_then(|policy| disk::snapshot(policy, call)))
}

/// Returns the session's policy if the call needs a snapshot. Only the policy knows which arguments
/// are paths, but it is not fetched for a call that plainly has none.
fn policy_for_snapshot<'a>(session: &'a Loop, call: &Call) -> Result<Option<&'a Policy>, Error> {
    if !session.reads_disk || call.survey.is_some() || !disk::could_name_a_path(call) {
        return Ok(None);
    }

    let policy = session.policy()?;
    if disk::has_declared_actions(policy, &call.tool) { Ok(Some(policy)) } else { Ok(None) }
}

/// The time from now until `moment`, or zero if that has passed.
fn time_until(moment: Timestamp) -> Duration {
    Timestamp::now().duration_until(moment).try_into().unwrap_or(Duration::ZERO)
}
