//! Hand-written Rust over serde_json: the floor.

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::{CallArguments, CallRequest, OpRequest, read};
use crate::race::Entrant;
use crate::workloads::control::Control;
use crate::workloads::gate::{Gate, Test};

pub fn control(control: &Control) -> Result<Entrant<'_>> {
    let ops: FxHashMap<_, _> = control.ops.iter().map(|op| (&*op.name, op)).collect();
    Entrant::new(&control.requests, read, move |request: &OpRequest| {
        Ok(ops.get(request.op).is_some_and(|op| {
            op.roles.contains(&request.role)
                && op.states.contains(&request.session.state)
                && op.most.is_none_or(|most| request.args.amount <= most)
        }))
    })
}

pub fn gate(gate: &Gate) -> Result<Entrant<'_>> {
    let tools: FxHashMap<_, _> =
        gate.tools.iter().map(|tool| (&*tool.name, tool.rules.clone())).collect();
    Entrant::new(&gate.requests, read, move |call: &CallRequest| {
        let mut passes = false;
        for rule in tools.get(call.tool).into_iter().flatten() {
            if (rule.refuses || !passes) && rule.tests.iter().all(|test| holds(test, &call.args)) {
                if rule.refuses {
                    return Ok(false);
                }
                passes = true;
            }
        }
        Ok(passes)
    })
}

pub fn one_tool(gate: &Gate) -> Result<Entrant<'_>> {
    let refuses: FxHashMap<_, _> = super::folders(gate).collect();
    Entrant::new(&gate.requests, read, move |call: &CallRequest| {
        let file = call.args.file;
        let ends = file.bytes().enumerate().skip(1).filter(|(_, byte)| *byte == b'/');
        Ok(ends.filter_map(|(end, _)| refuses.get(&file[..end])).max() == Some(&false))
    })
}

fn holds(test: &Test, args: &CallArguments) -> bool {
    match test {
        Test::Folder(folder) => {
            args.file.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
        }
        Test::AtMost(most) => args.amount <= *most,
        Test::Region(regions) => regions.contains(&args.region),
        Test::Mode(mode) => args.mode == *mode,
    }
}
