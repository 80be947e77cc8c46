//! `opgate check`, with all its lints, beside `opa check`, as whole processes.

use std::process::Command;

use anyhow::{Context, Result};

use crate::engines::rego;
use crate::process::Cost;
use crate::table;
use crate::workloads::gate::Gate;

pub fn compare() -> Result<()> {
    let opgate = std::env::var_os("OPGATE")
        .context("set OPGATE to opgate, built with the profile `dist`")?;
    let folder = tempfile::tempdir()?;
    let (own_file, other_file) = (folder.path().join("gate.opg"), folder.path().join("gate.rego"));
    table::heading("Checking a policy", &["Policy", "opgate check", "opa check", "opa ÷ opgate"]);
    for size in [1_000, 10_000] {
        for (name, gate) in [("gate", Gate::many_tools(size)), ("one-tool", Gate::one_tool(size))] {
            std::fs::write(&own_file, gate.policy())?;
            std::fs::write(&other_file, rego::source(&gate))?;
            let own = Cost::of(Command::new(&opgate).arg("check").arg(&own_file))?;
            let other = Cost::of(Command::new("opa").arg("check").arg(&other_file))?;
            let ratio = table::ratio(other.seconds / own.seconds);
            table::row([format!("{name} {size}"), own.cell(), other.cell(), ratio]);
        }
    }
    Ok(())
}
