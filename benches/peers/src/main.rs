//! Runs the part of the comparison that the first argument names. The script `run` runs them all.

use anyhow::{Result, bail};
use peers::{check, compile, decisions, proof, reach, shell};

fn main() -> Result<()> {
    let part = std::env::args().nth(1).unwrap_or_default();

    match part.as_str() {
        "decisions" => decisions::compare(),
        "compile" => compile::compare(),
        "growth" => compile::measure_growth(),
        "shell" => shell::compare(),
        "reach" => reach::compare(),
        "check" => check::compare(),
        "proof" => proof::compare(),
        // The part `proof` runs these two as child processes, to measure the memory of each.
        "proof-by-opgate" => proof::prove_with_opgate(),
        "proof-by-stateright" => proof::prove_with_stateright(),
        other => bail!("there is no part `{other}`"),
    }
}
