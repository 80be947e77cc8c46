//! Lints, which find things that compile but are surely not what the policy's author meant.
//!
//! Each lint is one file. It has the lint's texts, from which the manual's list of lints is made, a
//! policy on which the lint fires, and the function that finds the mistake. The other files hold
//! what the lints share:
//!
//! | File | Job |
//! |---|---|
//! | `context` | gives a lint the policy, the state graph and the rest |
//! | `conditions` | asks the solver whether conditions can be true together |
//! | `rule_analysis`, `rivals` | work out where each rule matches, and which others overlap it |
//! | `allow` | reads the comments that silence a finding |
//!
//! A lint that is not sure stays silent. So does one that needs a state graph too large to build.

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
mod rivals;
mod rule_analysis;
mod rule_never_matches;
mod unreachable_state;
mod untrusted_approver;
mod unused_declaration;
mod vacuous_requirement;

use rustc_hash::FxHashSet;

use super::Proofs;
use crate::analysis::explore::StateGraph;
use crate::base::diagnostic::{Diagnostic, Severity, Span};
use crate::engine::policy::Policy;
use context::LintContext;

/// One kind of mistake that a policy can have although it compiles.
#[derive(Debug)]
pub struct Lint {
    /// The code of the lint's diagnostics, which is also its name in an allow comment.
    pub code: &'static str,
    /// The severity of the lint's diagnostics. An error fails the check.
    pub severity: Severity,
    /// What the lint finds, in one line.
    pub summary: &'static str,
    /// Why that matters and when the lint stays silent, as Markdown.
    pub explanation: &'static str,
    /// A policy on which this lint fires once, and no other lint does.
    #[doc(hidden)]
    pub example: &'static str,
    /// A text in the example, and the replacement that fixes the mistake.
    #[doc(hidden)]
    pub fix: (&'static str, &'static str),
    find: fn(&LintContext<'_>) -> Vec<LintFinding>,
}

impl Lint {
    /// Every lint, in the order in which they run.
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
        // This has to be last, to know which allow comments the others did not use.
        bad_allow::LINT,
    ];

    /// Finds the lint that has this code.
    pub fn find(code: &str) -> Option<&'static Self> {
        Self::ALL.iter().find(|lint| lint.code == code)
    }

    /// Returns the lint's example with the mistake fixed, on which no lint fires.
    #[doc(hidden)]
    pub fn near_miss(&self) -> String {
        let (mistake, replacement) = self.fix;
        self.example.replacen(mistake, replacement, 1)
    }
}

/// Runs every lint, and returns the diagnostics in the order of the source.
///
/// A finding is dropped if it lies in a built-in file, or if a comment allows it. Each proof in
/// `proofs` is marked as vacuous just if a finding that says so remains.
pub(super) fn run_lints(
    policy: &Policy,
    graph: Option<&StateGraph<'_>>,
    proofs: &mut Proofs,
) -> Vec<Diagnostic> {
    let context = LintContext::new(policy, graph, proofs);
    let mut findings: Vec<(&Lint, LintFinding)> = Vec::new();
    for lint in Lint::ALL {
        for finding in (lint.find)(&context) {
            if policy.is_editable(finding.span)
                && !context.allow_comments.try_allow(policy, lint.code, finding.span)
            {
                findings.push((lint, finding));
            }
        }
    }
    findings.sort_by_key(|(_, finding)| finding.span);

    let vacuous_spans: FxHashSet<Span> = findings
        .iter()
        .filter(|(lint, _)| lint.code == vacuous_requirement::LINT.code)
        .map(|(_, finding)| finding.span)
        .collect();
    for (requirement, proof) in policy.requirements.iter().zip(&mut proofs.requirements) {
        proof.vacuous = vacuous_spans.contains(&requirement.span);
    }

    findings.into_iter().map(|(lint, finding)| finding.into_diagnostic(policy, lint)).collect()
}

/// One mistake that a lint has found.
struct LintFinding {
    span: Span,
    message: String,
    help: String,
    /// Other spans that explain the mistake, each with a label.
    related: Vec<(Span, String)>,
}

impl LintFinding {
    fn new(span: Span, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { span, message: message.into(), help: help.into(), related: Vec::new() }
    }

    /// Points to `spans` too, with this label. The finding's own span is left out.
    fn with_related(mut self, spans: impl IntoIterator<Item = Span>, label: &str) -> Self {
        let other_spans = spans.into_iter().filter(|span| *span != self.span);
        self.related.extend(other_spans.map(|span| (span, label.to_owned())));
        self
    }

    fn into_diagnostic(self, policy: &Policy, lint: &Lint) -> Diagnostic {
        let mut diagnostic =
            Diagnostic::warning(lint.code, self.message, policy.source_span(self.span));
        diagnostic.severity = lint.severity;
        diagnostic.help(self.help);
        for (span, label) in self.related {
            diagnostic.related(policy.source_span(span), label);
        }
        diagnostic
    }
}

/// Lists names for a message, as in `` `a`, `b` and `c` ``.
fn list_names<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<&str> = names.into_iter().collect();
    match &names[..] {
        [] => String::new(),
        [only] => format!("`{only}`"),
        [others @ .., last] => format!("`{}` and `{last}`", others.join("`, `")),
    }
}
