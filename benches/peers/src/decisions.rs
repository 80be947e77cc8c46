//! Compares the time of one decision on opgate, on hand-written Rust, and on three policy engines.

use anyhow::Result;
use opgate::Policy;

use crate::engines::{self, cedar, cel, rego, rust};
use crate::table;
use crate::timing::{self, EngineTimes, PreparedEngine};
use crate::workloads::control::Control;
use crate::workloads::gate::Gate;
use crate::workloads::{REQUESTS, SIZES};

/// The engines, in the order in which they are prepared, timed and printed.
const ENGINES: [&str; 5] = ["opgate", "Rust by hand", "CEL", "regorus", "Cedar"];
/// How many requests Cedar gets in the one-tool workload. Cedar can't split a path, so it tries
/// every rule there, which takes milliseconds for each request.
const FEW_REQUESTS: usize = 16;

/// Prints the time of one decision for each workload and each engine.
pub fn compare() -> Result<()> {
    let mut columns = vec!["Workload", "Request", "Pass"];
    columns.extend(ENGINES);
    columns.extend(["Fastest peer ÷ opgate", "opgate ÷ Rust"]);
    table::heading("One decision", &columns);

    let control = Control::generate();
    let others = [
        rust::prepare_control(&control)?,
        cel::prepare_control(&control)?,
        rego::prepare_control(&control)?,
        cedar::prepare_control(&control)?,
    ];
    compare_workload("control", &control.policy(), &control.requests, others)?;

    for size in SIZES {
        let gate = Gate::many_tools(size);
        let others = [
            rust::prepare_gate(&gate)?,
            cel::prepare_gate(&gate)?,
            rego::prepare_gate(&gate)?,
            cedar::prepare_gate(&gate, REQUESTS)?,
        ];
        compare_workload(&format!("gate {size}"), &gate.policy(), &gate.requests, others)?;
    }

    let gate = Gate::one_tool(10_000);
    let cedar = cedar::prepare_gate(&gate, FEW_REQUESTS)?;
    let others = [
        rust::prepare_one_tool(&gate)?,
        cel::prepare_one_tool(&gate)?,
        rego::prepare_one_tool(&gate)?,
        cedar,
    ];
    compare_workload("one-tool 10000", &gate.policy(), &gate.requests, others)
}

/// Times opgate and the `others` on one workload. It prints one row for requests that are already
/// parsed, and one for requests as JSON.
fn compare_workload(
    name: &str,
    policy_source: &str,
    requests: &[String],
    others: [PreparedEngine<'_>; 4],
) -> Result<()> {
    let policy = Policy::compile(name, policy_source)?;
    let all_engines = [engines::opgate::prepare(&policy, requests)?].into_iter().chain(others);
    let (from_parsed, from_json): (Vec<_>, Vec<_>) =
        all_engines.map(|engine| (engine.from_parsed, engine.from_json)).unzip();

    for (request_form, runners) in [("built", from_parsed), ("JSON", from_json)] {
        let times = timing::time_engines(ENGINES.into_iter().zip(runners).collect())?;
        print_row(name, request_form, &times);
    }
    Ok(())
}

/// Prints one row of the table. `times` is in the order of [`ENGINES`].
fn print_row(workload: &str, request_form: &str, times: &EngineTimes) {
    let seconds = &times.seconds_per_request;
    let opgate_seconds = seconds[0];
    let rust_seconds = seconds[1];
    let fastest_peer_seconds = seconds[2..].iter().copied().fold(f64::INFINITY, f64::min);

    let pass_rate = format!("{:.0}%", 100.0 * times.pass_rate);
    let mut cells = vec![workload.to_owned(), request_form.to_owned(), pass_rate];
    cells.extend(seconds.iter().copied().map(table::time));
    cells.push(table::ratio(fastest_peer_seconds / opgate_seconds));
    cells.push(table::ratio(opgate_seconds / rust_seconds));
    table::row(cells);
}
