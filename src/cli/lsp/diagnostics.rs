//! What `opgate check` finds, as an editor shows it.

use serde_json::{Value, json};

use super::documents::{Documents, Open, range};
use crate::analysis::check::{CheckOptions, Limits, Proof, ProofStatus};
use crate::base::diagnostic::{Diagnostic, Severity};
use crate::engine::policy::Policy;

/// Fewer than `check` explores, so that an answer comes between two keystrokes.
const MOST_STATES: usize = 100_000;

const ERROR: u8 = 1;
const WARNING: u8 = 2;
const INFORMATION: u8 = 3;

pub(super) fn of(documents: &Documents, open: &Open) -> Vec<Value> {
    let policy =
        match Policy::compile_with(&open.source.name, &open.source.text, &documents.loader(open)) {
            Ok(policy) => policy,
            Err(errors) => return errors.0.iter().map(|error| shown(open, error, ERROR)).collect(),
        };
    let options = CheckOptions {
        limits: Limits { max_states: MOST_STATES, progress: None },
        ..CheckOptions::default()
    };
    let checked = policy.check(&options);
    let lints = checked
        .diagnostics
        .iter()
        .filter(|it| it.severity == Severity::Error || it.position.file == open.source.name);
    let lints = lints.map(|lint| {
        shown(open, lint, if lint.severity == Severity::Error { ERROR } else { WARNING })
    });
    let proofs = checked.proofs.requirements.iter().zip(&policy.requirements).filter_map(
        |(proof, requirement)| {
            let (code, severity) = match proof.status {
                ProofStatus::Refuted => ("refuted", ERROR),
                ProofStatus::Unknown if checked.proofs.states.is_none() => ("unknown", INFORMATION),
                _ => return None,
            };
            Some(shown(
                open,
                &Diagnostic::error(code, story(code, proof), policy.place(requirement.span)),
                severity,
            ))
        },
    );
    lints.chain(proofs).collect()
}

fn story(status: &str, proof: &Proof) -> String {
    let steps = proof.trace.iter().flatten().zip(1..).map(|(step, n)| format!("\n{n}. {step}"));
    format!(
        "`{}` is {status}:{}\n{}",
        proof.name,
        steps.collect::<String>(),
        proof.message.as_deref().unwrap_or_default()
    )
}

/// A finding in another file is shown at the top of this one.
fn shown(open: &Open, found: &Diagnostic, severity: u8) -> Value {
    let is_here = found.position.file == open.source.name;
    let first_use = open
        .source
        .text
        .match_indices("use \"")
        .next()
        .map_or(0..0, |(at, _)| at..at + "use".len());
    let (bytes, origin) = if is_here {
        (found.place.range.clone(), String::new())
    } else {
        (first_use, format!("{}: ", found.position))
    };
    let help = found.help.as_ref().map(|help| format!("\n{help}")).unwrap_or_default();
    json!({
        "range": range(&open.source, bytes),
        "severity": severity,
        "code": found.code,
        "source": "opgate",
        "message": format!("{origin}{}{help}", found.message),
    })
}
