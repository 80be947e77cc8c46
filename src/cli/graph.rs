//! `opgate graph` draws a policy's lifecycle: the states of a session, and the ops between them.
//!
//! It can also highlight a *trace*, the steps that lead from a new session to a state that breaks
//! one of the policy's requirements.
//!
//! [`diagram`] decides what the picture shows, with help from [`transitions`], and [`label`] gives
//! its text. [`dot`] and [`mermaid`] print that for other programs to lay out. For SVG, opgate does
//! the layout itself: [`picture`] measures the pieces, [`layered`] positions them, and [`svg`]
//! prints them.

mod diagram;
mod dot;
mod label;
mod layered;
mod mermaid;
mod picture;
mod svg;
mod transitions;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use super::options::GlobalArgs;
use super::output::{self, CliResult};
use crate::analysis::check::{CheckOptions, Proof, ProofStatus};
use crate::engine::policy::Policy;
use diagram::Diagram;
use picture::PictureLayout;

/// Draw a policy's states and the ops between them, and highlight how a requirement is broken
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    /// The policy, as a file or std/NAME
    #[arg(conflicts_with = "policy")]
    file: Option<PathBuf>,
    /// Highlight the steps that break this requirement [default: the first refuted requirement]
    #[arg(long, value_name = "NAME")]
    requirement: Option<String>,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: GraphFormat,
}

const EXAMPLE: &str = "Example:
  opgate graph policy.opg > lifecycle.svg
  opgate graph policy.opg --requirement stoppable --format mermaid";

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum GraphFormat {
    /// An SVG image
    #[default]
    Svg,
    /// A Mermaid flowchart, for Markdown
    Mermaid,
    /// A DOT file, for Graphviz
    Dot,
    /// JSON for programs to read
    Json,
}

#[derive(Debug, thiserror::Error)]
#[error("there is no requirement `{name}`; the policy has {known_names}")]
struct UnknownRequirementError {
    name: String,
    known_names: String,
}

pub(super) fn run(args: Args, global: &GlobalArgs) -> CliResult {
    let policy = global.load_named_policy(args.file)?;
    let proof = match &args.requirement {
        Some(name) => prove_requirement(&policy, name)?,
        None => first_refuted_proof(&policy),
    };
    let diagram = Diagram::new(&policy, proof.as_ref());

    let mut out = output::raw_stdout();
    match args.format {
        GraphFormat::Svg => svg::write_diagram(&mut out, &diagram, &PictureLayout::new(&diagram)?)?,
        GraphFormat::Mermaid => mermaid::write_diagram(&mut out, &diagram)?,
        GraphFormat::Dot => dot::write_diagram(&mut out, &diagram)?,
        GraphFormat::Json => output::write_json_line(&mut out, &diagram)?,
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn prove_requirement(
    policy: &Policy,
    name: &str,
) -> Result<Option<Proof>, UnknownRequirementError> {
    let names: Vec<&str> =
        policy.requirements.iter().map(|requirement| requirement.name.as_str()).collect();
    if !names.contains(&name) {
        let known_names = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        return Err(UnknownRequirementError { name: name.to_owned(), known_names });
    }

    // Unlike `prove`, `check` notices a requirement that holds only because nothing matches it.
    let proofs = policy.check(&CheckOptions::default()).proofs;
    Ok(proofs.requirements.into_iter().find(|proof| proof.name == name))
}

fn first_refuted_proof(policy: &Policy) -> Option<Proof> {
    // This saves exploring the policy's states when there is nothing to prove.
    if policy.requirements.is_empty() {
        return None;
    }

    let proofs = policy.prove(&CheckOptions::default());
    proofs.requirements.into_iter().find(|proof| proof.status == ProofStatus::Refuted)
}
