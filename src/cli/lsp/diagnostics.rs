//! Finds what `opgate check` would report about an open policy, and puts it in the protocol's form.

use std::ops::Range;

use gen_lsp_types::{self as lsp, DiagnosticSeverity};

use super::documents::{OpenDocument, OpenDocuments};
use super::positions::to_lsp_range;
use crate::analysis::check::{CheckOptions, ExploreLimits, Proof, ProofStatus};
use crate::base::diagnostic::{Diagnostic, Severity, Source, SourceSpan};
use crate::engine::policy::Policy;

/// This is fewer states than `opgate check` explores, so that an answer comes between keystrokes.
const MAX_EXPLORED_STATES: usize = 100_000;

/// The document's compile errors. If it has none, its lints and its unproved requirements.
pub(super) fn check_document(
    documents: &OpenDocuments,
    document: &OpenDocument,
) -> Vec<lsp::Diagnostic> {
    let source = &*document.source;
    let loader = documents.loader_for(document);

    match Policy::compile_with(&source.name, &source.text, &loader) {
        Ok(policy) => check_policy(&policy, source),
        Err(errors) => {
            errors.0.iter().map(|error| to_lsp(source, error, DiagnosticSeverity::Error)).collect()
        }
    }
}

fn check_policy(policy: &Policy, source: &Source) -> Vec<lsp::Diagnostic> {
    let limits = ExploreLimits { max_states: MAX_EXPLORED_STATES, progress: None };
    let report = policy.check(&CheckOptions { limits, ..CheckOptions::default() });
    let mut diagnostics = Vec::new();

    for lint in &report.diagnostics {
        let severity = match lint.severity {
            Severity::Error => DiagnosticSeverity::Error,
            Severity::Warning if lint.position.file == source.name => DiagnosticSeverity::Warning,
            // A warning about another file is shown when that file is opened.
            Severity::Warning => continue,
        };
        diagnostics.push(to_lsp(source, lint, severity));
    }

    // A requirement on a topology is always unknown here, since the editor gives none. So `unknown`
    // is shown only when the policy had too many states to explore.
    let has_too_many_states = report.proofs.states.is_none();
    for (proof, requirement) in report.proofs.requirements.iter().zip(&policy.requirements) {
        match proof.status {
            ProofStatus::Refuted => {
                let diagnostic = unproved("refuted", proof, policy.source_span(requirement.span));
                diagnostics.push(to_lsp(source, &diagnostic, DiagnosticSeverity::Error));
            }
            ProofStatus::Unknown if has_too_many_states => {
                let diagnostic = unproved("unknown", proof, policy.source_span(requirement.span));
                diagnostics.push(to_lsp(source, &diagnostic, DiagnosticSeverity::Information));
            }
            _ => {}
        }
    }
    diagnostics
}

/// The diagnostic for a requirement that was not proved. Its message has a heading, the numbered
/// steps of the counterexample if there is one, and the proof's own message.
fn unproved(code: &'static str, proof: &Proof, span: SourceSpan) -> Diagnostic {
    let mut lines = vec![format!("`{}` is {code}:", proof.name)];
    for (step, number) in proof.trace.iter().flatten().zip(1..) {
        lines.push(format!("{number}. {step}"));
    }
    lines.push(proof.message.as_deref().unwrap_or_default().to_owned());

    Diagnostic::error(code, lines.join("\n"), span)
}

/// Converts a diagnostic so that it can be shown in `source`. One about another file is put on the
/// first `use`, and its message starts with its real position.
fn to_lsp(
    source: &Source,
    diagnostic: &Diagnostic,
    severity: DiagnosticSeverity,
) -> lsp::Diagnostic {
    let is_in_source = diagnostic.position.file == source.name;
    let bytes =
        if is_in_source { diagnostic.span.range.clone() } else { first_use_keyword(source) };

    let mut message = diagnostic.message.clone();
    if !is_in_source {
        message = format!("{}: {message}", diagnostic.position);
    }
    if let Some(help) = &diagnostic.help {
        message = format!("{message}\n{help}");
    }

    lsp::Diagnostic {
        range: to_lsp_range(source, bytes),
        severity: Some(severity),
        code: Some(lsp::Code::String(diagnostic.code.to_owned())),
        code_description: None,
        source: Some("opgate".to_owned()),
        message: lsp::Message::String(message),
        tags: None,
        related_information: None,
        data: None,
    }
}

/// The bytes of the first `use` keyword, or an empty range at the start if there is none.
fn first_use_keyword(source: &Source) -> Range<usize> {
    match source.text.find("use \"") {
        Some(start) => start..start + "use".len(),
        None => 0..0,
    }
}
