//! What a model is told.

use crate::base::diagnostic::printable;
use crate::base::value::Type;
use crate::control::service::{Delivery, Ruling};
use crate::engine::policy::Policy;

/// A host cuts a long answer, and with it the ops' words that follow a refusal.
const LONGEST_SUBJECT: usize = 500;

/// Why a call was not carried out, in one line.
pub(super) fn refusal(ruling: &Ruling) -> String {
    format!("opgate refused this call {}", grounds(ruling))
}

/// Why a person is asked about a call, in one line.
pub(super) fn question(ruling: &Ruling) -> String {
    printable(&format!("opgate wants a person to approve this call {}", grounds(ruling)))
        .into_owned()
}

/// That a session was stopped, and the reason of the trip that did it.
pub(crate) fn stopped(session: &str, cause: Option<&str>) -> String {
    let cause = cause.map(|cause| format!(" ({cause})")).unwrap_or_default();
    format!("session {session} was stopped{cause}")
}

fn grounds(ruling: &Ruling) -> String {
    let reason = ruling.reason.as_deref().unwrap_or_default();
    let rule = ruling.rule.as_ref().map(|rule| format!(", rule {rule}")).unwrap_or_default();
    let part = ruling.explanation.as_ref().and_then(|explanation| explanation.part.as_ref());
    let subject = part.and_then(|part| {
        let subject =
            [&part.path, &part.url, &part.why, &part.command].into_iter().flatten().next()?;
        let (shown, rest) = subject.split_at(subject.floor_char_boundary(LONGEST_SUBJECT));
        Some(format!(" [{} {shown}{}]", part.kind, if rest.is_empty() { "" } else { "…" }))
    });
    let (message, subject) = (ruling.message(), subject.unwrap_or_default());
    format!("({reason}{rule}): {message}{subject}")
}

/// An op as labelled data, if it carries words or JSON, which only the model can act on.
pub(super) fn directive(policy: &Policy, op: &Delivery) -> Option<String> {
    let (parameters, given) =
        (&policy[*policy.names.ops.get(op.op.as_str())?].parameters, op.args.value());
    let is_for_model = parameters.fields.iter().any(|(name, ty)| {
        matches!(ty.present(), Type::Text | Type::Json) && !given[name.as_str()].is_null()
    });
    is_for_model.then(|| format!("[opgate] `{}` from this session's {}: {given}", op.op, op.role))
}
