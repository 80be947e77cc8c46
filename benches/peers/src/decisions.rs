//! The time of one decision, on each engine.

use anyhow::Result;
use opgate::Policy;

use crate::engines::{self, cedar, cel, rego, rust};
use crate::race::{self, Entrant};
use crate::table;
use crate::workloads::control::Control;
use crate::workloads::gate::Gate;
use crate::workloads::{REQUESTS, SIZES};

const ENGINES: [&str; 5] = ["opgate", "Rust by hand", "CEL", "regorus", "Cedar"];
/// Cedar can't split a path, so on one tool it tries every rule, for milliseconds a request.
const FEW_REQUESTS: usize = 16;

pub fn compare() -> Result<()> {
    let ratios = ["Fastest peer ÷ opgate", "opgate ÷ Rust"];
    let columns = [&["Workload", "Request", "Pass"][..], &ENGINES, &ratios].concat();
    table::heading("One decision", &columns);

    let it = Control::generate();
    let others =
        [rust::control(&it)?, cel::control(&it)?, rego::control(&it)?, cedar::control(&it)?];
    rows("control", &it.policy(), &it.requests, others)?;
    for size in SIZES {
        let it = Gate::many_tools(size);
        let others =
            [rust::gate(&it)?, cel::gate(&it)?, rego::gate(&it)?, cedar::gate(&it, REQUESTS)?];
        rows(&format!("gate {size}"), &it.policy(), &it.requests, others)?;
    }
    let it = Gate::one_tool(10_000);
    let cedar = cedar::gate(&it, FEW_REQUESTS)?;
    let others = [rust::one_tool(&it)?, cel::one_tool(&it)?, rego::one_tool(&it)?, cedar];
    rows("one-tool 10000", &it.policy(), &it.requests, others)
}

fn rows(name: &str, policy: &str, requests: &[String], others: [Entrant<'_>; 4]) -> Result<()> {
    let policy = Policy::compile(name, policy)?;
    let entrants = [engines::opgate::entrant(&policy, requests)?].into_iter().chain(others);
    let (built, from_json): (Vec<_>, Vec<_>) = entrants.map(|it| (it.built, it.from_json)).unzip();
    for (form, laps) in [("built", built), ("JSON", from_json)] {
        let (times, passing) = race::run(ENGINES.into_iter().zip(laps).collect())?;
        let fastest_peer = times[2..].iter().copied().fold(f64::INFINITY, f64::min);
        let about = [name.into(), form.into(), format!("{:.0}%", 100.0 * passing)];
        let ratios = [fastest_peer / times[0], times[0] / times[1]].map(table::ratio);
        table::row(about.into_iter().chain(times.into_iter().map(table::time)).chain(ratios));
    }
    Ok(())
}
