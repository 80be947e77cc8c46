//! From a policy's text to its first decision, and how time grows with size.

use anyhow::{Result, ensure};
use cedar_policy::PolicySet;
use opgate::{Decider, Policy, Verdict};

use crate::engines::cedar;
use crate::race::quickest;
use crate::table;
use crate::workloads::gate::Gate;
use crate::workloads::growth::{Case, SHAPES};

/// opgate checks types and builds its index, while Cedar only parses.
pub fn compare() -> Result<()> {
    table::heading("Loading a policy", &["Policy", "opgate", "Cedar", "Cedar ÷ opgate"]);
    let gates =
        [("gate 10000", Gate::many_tools(10_000)), ("one-tool 10000", Gate::one_tool(10_000))];
    for (name, gate) in gates {
        let (own, other) = (gate.policy(), cedar::source(&gate));
        let (own, _) = quickest(5, || Ok(Policy::compile(name, &own)?))?;
        let (other, _) = quickest(5, || Ok(other.parse::<PolicySet>()?))?;
        table::row([name.into(), table::time(own), table::time(other), table::ratio(other / own)]);
    }
    for name in ["std/control", "std/coding-agent"] {
        let (own, _) = quickest(50, || Ok(Policy::built_in(name)?))?;
        table::row([name.into(), table::time(own), String::new(), String::new()]);
    }
    Ok(())
}

pub fn growth() -> Result<()> {
    let columns = ["What grows", "Size", "Compile", "At ten times", "Decide", "At ten times"];
    table::heading("Growth", &columns);
    for (name, size, shape) in SHAPES {
        let (small, large) = (times(name, &shape(size))?, times(name, &shape(10 * size))?);
        let cells = [0, 1].map(|at| [table::time(small[at]), table::ratio(large[at] / small[at])]);
        table::row([name.into(), size.to_string()].into_iter().chain(cells.into_iter().flatten()));
    }
    Ok(())
}

/// The seconds to compile a case, and to answer its request from JSON.
fn times(name: &str, case: &Case) -> Result<[f64; 2]> {
    let (compile, policy) = quickest(3, || Ok(case.compile()?))?;
    let mut decider = Decider::new(&policy);
    let (decide, answer) = quickest(10, || Ok(decider.answer(&case.request)))?;
    ensure!(answer.verdict == Verdict::Pass, "{name}: {answer:?}");
    Ok([compile, decide])
}
