//! Runs one part of the comparison. The script `run` runs them all.

use anyhow::{Result, bail};
use peers::{check, compile, decisions, proof, reach, shell};

fn main() -> Result<()> {
    match std::env::args().nth(1).unwrap_or_default().as_str() {
        "decisions" => decisions::compare(),
        "compile" => compile::compare(),
        "growth" => compile::growth(),
        "shell" => shell::compare(),
        "reach" => reach::compare(),
        "check" => check::compare(),
        "proof" => proof::compare(),
        "proof-by-opgate" => proof::by_opgate(),
        "proof-by-stateright" => proof::by_stateright(),
        other => bail!("there is no part `{other}`"),
    }
}
