//! Runs one part of the comparison. The script `run` runs them all.

use anyhow::{Result, bail};
use peers::{check, compile, decisions, reach};

fn main() -> Result<()> {
    match std::env::args().nth(1).unwrap_or_default().as_str() {
        "decisions" => decisions::compare(),
        "compile" => compile::compare(),
        "growth" => compile::growth(),
        "reach" => reach::compare(),
        "check" => check::compare(),
        other => bail!("there is no part `{other}`"),
    }
}
