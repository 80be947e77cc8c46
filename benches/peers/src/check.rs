//! Compares `opgate check`, with all its lints, with `opa check`. Each runs as a whole process, on
//! the same rules in its own language.

use std::process::Command;

use anyhow::{Context, Result};

use crate::engines::rego;
use crate::process::ProcessUsage;
use crate::table;
use crate::workloads::gate::Gate;

/// Prints the time and the memory that each program takes to check each policy.
pub fn compare() -> Result<()> {
    let opgate = std::env::var_os("OPGATE")
        .context("set OPGATE to opgate, built with the profile `dist`")?;
    let folder = tempfile::tempdir()?;
    let opgate_file = folder.path().join("gate.opg");
    let rego_file = folder.path().join("gate.rego");

    table::heading("Checking a policy", &["Policy", "opgate check", "opa check", "opa ÷ opgate"]);
    for size in [1_000, 10_000] {
        for (name, gate) in [("gate", Gate::many_tools(size)), ("one-tool", Gate::one_tool(size))] {
            std::fs::write(&opgate_file, gate.policy())?;
            std::fs::write(&rego_file, rego::source(&gate))?;

            let opgate_usage =
                ProcessUsage::measure(Command::new(&opgate).arg("check").arg(&opgate_file))?;
            let opa_usage =
                ProcessUsage::measure(Command::new("opa").arg("check").arg(&rego_file))?;

            table::row([
                format!("{name} {size}"),
                opgate_usage.to_cell(),
                opa_usage.to_cell(),
                table::ratio(opa_usage.seconds / opgate_usage.seconds),
            ]);
        }
    }
    Ok(())
}
