//! `bad-allow`.

use super::allow::Allow;
use super::{Context, Finding, Lint, vacuous_requirement};
use crate::analysis::check::ProofStatus;
use crate::base::diagnostic::{Severity, closest};

pub(super) const LINT: Lint = Lint {
    code: "bad-allow",
    severity: Severity::Warning,
    summary: "An allow comment names no lint, gives no reason, or excuses nothing",
    explanation: "\
A comment without a reason allows nothing. One that has outlived its finding would hide the next.

A comment that excuses nothing is reported only in the file that is checked, since a file that
others use may need it elsewhere.",
    fires: "\
# allow(unused-declaration): only the files that use this one read it
const refund_limit = 50
tool refund(amount: decimal)
rule small-refunds: pass on refund when args.amount <= refund_limit",
    mend: ("<= refund_limit", "<= 20"),
    find,
};

fn find(context: &Context<'_>) -> Vec<Finding> {
    let all_ran = context.graph.is_some() && !context.logic.is_spent();
    let all_known = context.proofs.requirements.iter().all(|it| it.status != ProofStatus::Unknown);
    let fault = |allow: &Allow| {
        let code = context.policy.text(allow.span);
        let has_run = all_ran && (all_known || code != vacuous_requirement::LINT.code);
        let (message, help) = if Lint::find(code).is_none() {
            let help = match closest(code, Lint::ALL.iter().map(|lint| lint.code)) {
                Some(near) => format!("did you mean `{near}`?"),
                None => "write the code that the finding shows in brackets".to_owned(),
            };
            (format!("there is no lint `{code}`"), help)
        } else if !allow.has_reason {
            let help = format!("write `# allow({code}): REASON`");
            ("this comment gives no reason, so it allows nothing".to_owned(), help)
        } else if !allow.is_used.get() && has_run && allow.span.file == 0 && code != LINT.code {
            let help = "remove the comment, or put it just above the line that is reported";
            (format!("`{code}` finds nothing here to allow"), help.to_owned())
        } else {
            return None;
        };
        Some(Finding::new(allow.span, message, help))
    };
    context.allows.0.iter().filter_map(fault).collect()
}
