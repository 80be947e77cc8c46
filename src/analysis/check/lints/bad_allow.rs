//! The lint `bad-allow`, which checks the comments that silence other lints.

use super::allow::AllowedCode;
use super::{Lint, LintContext, LintFinding, vacuous_requirement};
use crate::analysis::check::ProofStatus;
use crate::analysis::check::policy_facts::MAIN_FILE;
use crate::base::diagnostic::{Severity, closest_name};

pub(super) const LINT: Lint = Lint {
    code: "bad-allow",
    severity: Severity::Warning,
    summary: "An allow comment names no lint, gives no reason, or excuses nothing",
    explanation: "\
A comment without a reason allows nothing. One that has outlived its finding would hide the next.

A comment that excuses nothing is reported only in the file that is checked, since a file that
others use may need it elsewhere.",
    example: "\
# allow(unused-declaration): only the files that use this one read it
const refund_limit = 50
tool refund(amount: decimal)
rule small-refunds: pass on refund when args.amount <= refund_limit",
    fix: ("<= refund_limit", "<= 20"),
    find,
};

fn find(context: &LintContext<'_>) -> Vec<LintFinding> {
    // A lint that hit a limit may have missed the finding that a comment is there for.
    let all_lints_finished = context.graph.is_some() && !context.solver.is_out_of_budget();
    let all_proofs_finished =
        context.proofs.requirements.iter().all(|proof| proof.status != ProofStatus::Unknown);
    let has_finished = |code: &str| {
        all_lints_finished && (all_proofs_finished || code != vacuous_requirement::LINT.code)
    };

    let codes = context.allow_comments.codes.iter();
    codes.filter_map(|allowed| check_code(context, allowed, has_finished)).collect()
}

/// Checks one code of one comment. `has_finished` tells whether a lint surely found all it could.
fn check_code(
    context: &LintContext<'_>,
    allowed: &AllowedCode,
    has_finished: impl Fn(&str) -> bool,
) -> Option<LintFinding> {
    let span = allowed.span;
    let code = context.policy.text(span);

    if Lint::find(code).is_none() {
        let help = match closest_name(code, Lint::ALL.iter().map(|lint| lint.code)) {
            Some(similar) => format!("did you mean `{similar}`?"),
            None => "write the code that the finding shows in brackets".to_owned(),
        };
        return Some(LintFinding::new(span, format!("there is no lint `{code}`"), help));
    }

    if !allowed.has_reason {
        let message = "this comment gives no reason, so it allows nothing";
        return Some(LintFinding::new(span, message, format!("write `# allow({code}): REASON`")));
    }

    // A comment that allows this very lint is marked as used only after this function has run.
    let is_unused = !allowed.is_used.get() && has_finished(code) && code != LINT.code;
    if is_unused && span.file == MAIN_FILE {
        let help = "remove the comment, or put it just above the line that is reported";
        return Some(LintFinding::new(span, format!("`{code}` finds nothing here to allow"), help));
    }
    None
}
