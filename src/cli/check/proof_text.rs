//! Describes the result of proving one requirement, for `opgate check` and `opgate audit`.

use std::io::{self, Write};

use crate::analysis::check::{Proof, ProofStatus};
use crate::base::diagnostic::printable;
use crate::cli::output::{BAD, FAINT, GOOD, WARNING};

/// How many of the nodes that violate one requirement are listed.
const MAX_VIOLATIONS: usize = 20;

/// Writes a requirement's status and name, followed by the evidence if it doesn't pass.
pub(in crate::cli) fn write_proof(out: &mut impl Write, proof: &Proof) -> io::Result<()> {
    let (style, status) = match proof.status {
        // A vacuous requirement holds only because nothing meets its condition.
        ProofStatus::Proved if proof.vacuous => (BAD, "vacuous"),
        ProofStatus::Proved => return writeln!(out, "{GOOD}proved{GOOD:#}   {}", proof.name),
        ProofStatus::Refuted => (BAD, "refuted"),
        ProofStatus::Unknown => (WARNING, "unknown"),
    };

    writeln!(out, "{style}{status}{style:#}  {} {FAINT}({}){FAINT:#}", proof.name, proof.position)?;
    for line in evidence_lines(proof) {
        writeln!(out, "         {}", printable(&line))?;
    }
    Ok(())
}

/// Returns the lines that show why a requirement isn't proved: the steps of a counterexample, the
/// nodes that violate it, and any message from the prover.
pub(super) fn evidence_lines(proof: &Proof) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(trace) = &proof.trace {
        let continuation = if trace.is_empty() { "before any move" } else { "then:" };
        lines.push(format!("a new session, {continuation}"));
        for (number, step) in (1..).zip(trace) {
            lines.push(format!("{number}. {step}"));
        }
    }

    lines.extend(proof.violations.iter().take(MAX_VIOLATIONS).map(ToString::to_string));
    let omitted = proof.violations.len().saturating_sub(MAX_VIOLATIONS);
    if omitted > 0 {
        lines.push(format!("… and {omitted} more; `--format json` lists them"));
    }

    lines.extend(proof.message.clone());
    lines
}
