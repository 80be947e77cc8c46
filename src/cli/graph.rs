//! `opgate graph`.

mod diagram;
mod dot;
mod layers;
mod mermaid;
mod placement;
mod svg;

use std::io::Write;
use std::path::PathBuf;

use super::options::{CONTROL, Global};
use super::output::{self, Failure, Outcome};
use crate::analysis::check::{CheckOptions, Proof, ProofStatus};
use crate::engine::policy::Policy;
use crate::project;
use diagram::Diagram;

const EXAMPLE: &str = "Example:
  opgate graph policy.opg > lifecycle.svg
  opgate graph policy.opg --requirement stoppable --format mermaid";

/// Draw the states and the ops between them, with the trace of a refuted requirement
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    /// The policy, as a file or std/NAME
    #[arg(conflicts_with = "policy")]
    file: Option<PathBuf>,
    /// The requirement whose trace to mark [default: the first that is refuted]
    #[arg(long, value_name = "NAME")]
    requirement: Option<String>,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// A picture
    #[default]
    Svg,
    /// A flowchart, for Markdown
    Mermaid,
    /// For Graphviz
    Dot,
    /// The same facts, for programs
    Json,
}

pub(super) fn run(args: Args, global: &Global) -> Outcome {
    let policy = args.file.map_or_else(|| global.load_policy(CONTROL), project::load)?;
    let diagram = Diagram::new(&policy, proof(&policy, args.requirement.as_deref())?.as_ref());
    let mut out = output::raw();
    match args.format {
        Format::Svg => svg::write(&mut out, &diagram, &placement::Plan::of(&diagram)?)?,
        Format::Mermaid => mermaid::write(&mut out, &diagram)?,
        Format::Dot => dot::write(&mut out, &diagram)?,
        Format::Json => output::json_line(&mut out, &diagram)?,
    }
    out.flush()?;
    Ok(output::status(true))
}

/// What came of the named requirement, or else of the first that is refuted.
fn proof(policy: &Policy, named: Option<&str>) -> Result<Option<Proof>, Failure> {
    let names: Vec<&str> = policy.requirements.iter().map(|it| it.name.as_str()).collect();
    match named {
        Some(name) if !names.contains(&name) => {
            let known = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            return Err(format!("there is no requirement `{name}`; the policy has {known}").into());
        }
        None if names.is_empty() => return Ok(None),
        _ => {}
    }
    // Only a full check finds that a requirement holds because nothing matches it.
    let proofs = match named {
        Some(_) => policy.check(&CheckOptions::default()).proofs,
        None => policy.prove(&CheckOptions::default()),
    };
    let is_wanted = |proof: &Proof| {
        named.map_or(proof.status == ProofStatus::Refuted, |name| proof.name == name)
    };
    Ok(proofs.requirements.into_iter().find(is_wanted))
}
