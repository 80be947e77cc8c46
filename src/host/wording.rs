//! The sentences that the adapters show to a model, or to the person at the host.

use crate::base::diagnostic::printable;
use crate::base::value::Type;
use crate::control::service::{Delivery, Ruling};
use crate::engine::policy::Policy;

/// How much of a path, URL or command a refusal quotes. A host truncates a long answer, which would
/// cut off the directives that follow the refusal.
const MAX_SUBJECT_BYTES: usize = 500;

/// Says in one line why a call was not carried out.
pub(super) fn refusal(ruling: &Ruling) -> String {
    format!("opgate refused this call {}", describe_ruling(ruling))
}

/// Says in one line why a person is asked to approve a call.
pub(super) fn approval_request(ruling: &Ruling) -> String {
    let text = format!("opgate wants a person to approve this call {}", describe_ruling(ruling));
    printable(&text).into_owned()
}

/// Says that a session was stopped. `cause` is the reason of the trip (an automatic op) that did
/// it.
pub(crate) fn session_stopped(session: &str, cause: Option<&str>) -> String {
    match cause {
        Some(cause) => format!("session {session} was stopped ({cause})"),
        None => format!("session {session} was stopped"),
    }
}

/// Returns the *directive* for an op: the line that hands its arguments to the model, labelled as
/// data. Only an op that carries text or JSON has one, since only the model can act on those.
pub(super) fn directive(policy: &Policy, op: &Delivery) -> Option<String> {
    let op_id = *policy.names.ops.get(op.op.as_str())?;
    let args = op.args.value();

    let is_for_model = policy[op_id].parameters.fields.iter().any(|(name, ty)| {
        matches!(ty.non_optional(), Type::Text | Type::Json) && !args[name.as_str()].is_null()
    });
    if !is_for_model {
        return None;
    }
    Some(format!("[opgate] `{}` from this session's {}: {args}", op.op, op.role))
}

/// For example: `(SECRET_PATH, rule no-secrets): the path holds credentials [read /srv/.env]`.
fn describe_ruling(ruling: &Ruling) -> String {
    let reason = ruling.reason.as_deref().unwrap_or_default();
    let rule = ruling.rule.as_ref().map(|rule| format!(", rule {rule}")).unwrap_or_default();
    let part = describe_deciding_part(ruling).unwrap_or_default();
    format!("({reason}{rule}): {}{part}", ruling.message())
}

/// Names the one thing that the call does which decided the verdict, as in ` [read /srv/.env]`.
fn describe_deciding_part(ruling: &Ruling) -> Option<String> {
    let part = ruling.explanation.as_ref()?.part.as_ref()?;
    let subject = [&part.path, &part.url, &part.why, &part.command].into_iter().flatten().next()?;

    let shown = &subject[..subject.floor_char_boundary(MAX_SUBJECT_BYTES)];
    let ellipsis = if shown.len() < subject.len() { "…" } else { "" };
    Some(format!(" [{} {shown}{ellipsis}]", part.kind))
}
