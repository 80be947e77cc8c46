//! Lints: what compiles, and is surely not what its author meant.
//!
//! Each lint is one file, with its explanation, a policy on which it fires and a near miss. A lint
//! that is not sure stays silent, and so does one that needs a state graph too large to build.

mod allow;
mod bad_allow;
mod blockable_kill;
mod conditions;
mod context;
mod dead_end;
mod fighting_trips;
mod hidden_from;
mod op_never_passes;
mod overridden_rule;
mod repeated_rule;
mod rule_never_matches;
mod rules;
mod unreachable_state;
mod untrusted_approver;
mod unused_declaration;
mod vacuous_requirement;

use rustc_hash::FxHashSet;

use super::Proofs;
use crate::analysis::explore::StateGraph;
use crate::base::diagnostic::{Diagnostic, Severity, Span};
use crate::engine::policy::Policy;
use context::Context;

/// One kind of finding about a policy that compiles.
#[derive(Debug)]
pub struct Lint {
    /// The code of its diagnostics, and its name in an allow comment.
    pub code: &'static str,
    /// An error fails the check.
    pub severity: Severity,
    /// What it finds, in one line.
    pub summary: &'static str,
    /// Why that matters and when the lint stays silent, as Markdown.
    pub explanation: &'static str,
    /// A policy on which it fires once, and no other lint does.
    #[doc(hidden)]
    pub fires: &'static str,
    /// A text in [`Lint::fires`], and what to put in its place to make the near miss.
    #[doc(hidden)]
    pub mend: (&'static str, &'static str),
    find: fn(&Context<'_>) -> Vec<Finding>,
}

impl Lint {
    /// Every lint.
    pub const ALL: &[Self] = &[
        vacuous_requirement::LINT,
        unreachable_state::LINT,
        dead_end::LINT,
        op_never_passes::LINT,
        hidden_from::LINT,
        blockable_kill::LINT,
        untrusted_approver::LINT,
        fighting_trips::LINT,
        rule_never_matches::LINT,
        overridden_rule::LINT,
        repeated_rule::LINT,
        unused_declaration::LINT,
        bad_allow::LINT,
    ];

    /// The lint that has this code.
    pub fn find(code: &str) -> Option<&'static Self> {
        Self::ALL.iter().find(|lint| lint.code == code)
    }

    /// A policy much like [`Lint::fires`], on which no lint fires.
    #[doc(hidden)]
    pub fn near_miss(&self) -> String {
        self.fires.replacen(self.mend.0, self.mend.1, 1)
    }
}

/// What a lint has to say of one place.
struct Finding {
    span: Span,
    message: String,
    help: String,
    related: Vec<(Span, String)>,
}

impl Finding {
    fn new(span: Span, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { span, message: message.into(), help: help.into(), related: Vec::new() }
    }

    fn related(mut self, spans: impl IntoIterator<Item = Span>, label: &str) -> Self {
        let others = spans.into_iter().filter(|span| *span != self.span);
        self.related.extend(others.map(|span| (span, label.to_owned())));
        self
    }

    fn diagnostic(self, policy: &Policy, lint: &Lint) -> Diagnostic {
        let mut diagnostic = Diagnostic::warning(lint.code, self.message, policy.place(self.span));
        diagnostic.severity = lint.severity;
        diagnostic.help(self.help);
        for (span, label) in self.related {
            diagnostic.related(policy.place(span), label);
        }
        diagnostic
    }
}

/// All that the lints find in the policy's own files and no comment allows, in source order.
/// A proof is left marked as vacuous just where that is one of the findings.
pub(super) fn run(
    policy: &Policy,
    graph: Option<&StateGraph<'_>>,
    proofs: &mut Proofs,
) -> Vec<Diagnostic> {
    let context = Context::new(policy, graph, proofs);
    let mut found = Vec::new();
    // `bad-allow` comes last, and so knows which comments allowed nothing.
    for lint in Lint::ALL {
        let stands = |finding: &Finding| {
            policy.is_own(finding.span) && !context.allows.excuse(policy, lint.code, finding.span)
        };
        found.extend((lint.find)(&context).into_iter().filter(stands).map(|it| (it, lint)));
    }
    found.sort_by_key(|(finding, _)| finding.span);
    let vacuous = found.iter().filter(|(_, lint)| lint.code == vacuous_requirement::LINT.code);
    let vacuous: FxHashSet<Span> = vacuous.map(|(finding, _)| finding.span).collect();
    for (requirement, proof) in policy.requirements.iter().zip(&mut proofs.requirements) {
        proof.vacuous = vacuous.contains(&requirement.span);
    }
    found.into_iter().map(|(finding, lint)| finding.diagnostic(policy, lint)).collect()
}

/// Names as a message lists them: `` `a`, `b` and `c` ``.
fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    match names.into_iter().collect::<Vec<_>>().split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("`{}` and `{last}`", rest.join("`, `")),
        only => only.map(|(only, _)| format!("`{only}`")).unwrap_or_default(),
    }
}
