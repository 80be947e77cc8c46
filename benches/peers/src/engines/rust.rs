//! The workloads as hand-written Rust over serde_json. This is the baseline, which shows what the
//! same decisions cost with no policy engine.

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::{CallArguments, CallRequest, OpRequest, folder_rules, parse_json};
use crate::timing::PreparedEngine;
use crate::workloads::control::Control;
use crate::workloads::gate::{Gate, Test};

/// Prepares the control workload, with a hash map from each op's name to the op.
pub fn prepare_control(control: &Control) -> Result<PreparedEngine<'_>> {
    let ops: FxHashMap<_, _> = control.ops.iter().map(|op| (&*op.name, op)).collect();

    PreparedEngine::new(&control.requests, parse_json, move |request: &OpRequest| {
        Ok(ops.get(request.op).is_some_and(|op| {
            op.roles.contains(&request.role)
                && op.states.contains(&request.session.state)
                && op.most.is_none_or(|most| request.args.amount <= most)
        }))
    })
}

/// Prepares a gate workload, with a hash map from each tool's name to its rules.
pub fn prepare_gate(gate: &Gate) -> Result<PreparedEngine<'_>> {
    let rules_by_tool: FxHashMap<_, _> =
        gate.tools.iter().map(|tool| (&*tool.name, tool.rules.clone())).collect();

    PreparedEngine::new(&gate.requests, parse_json, move |call: &CallRequest| {
        let mut passes = false;
        for rule in rules_by_tool.get(call.tool).into_iter().flatten() {
            // Once a rule has passed the call, only a refusing rule can change the verdict.
            let can_change_verdict = rule.refuses || !passes;
            if can_change_verdict && rule.tests.iter().all(|test| test_holds(test, &call.args)) {
                if rule.refuses {
                    return Ok(false);
                }
                passes = true;
            }
        }
        Ok(passes)
    })
}

/// Prepares the one-tool workload, with a hash map in which each ancestor of a file is looked up.
pub fn prepare_one_tool(gate: &Gate) -> Result<PreparedEngine<'_>> {
    let refuses_by_folder: FxHashMap<_, _> = folder_rules(gate).collect();

    PreparedEngine::new(&gate.requests, parse_json, move |call: &CallRequest| {
        let file = call.args.file;
        // Each slash but the leading one ends the path of an ancestor.
        let slashes = file.bytes().enumerate().skip(1).filter(|(_, byte)| *byte == b'/');
        let matches = slashes.filter_map(|(end, _)| refuses_by_folder.get(&file[..end]));

        // The maximum is `false` exactly when some rule matches and no matching rule refuses.
        Ok(matches.max() == Some(&false))
    })
}

/// Returns whether a call's arguments meet one test of a rule.
fn test_holds(test: &Test, args: &CallArguments) -> bool {
    match test {
        Test::Folder(folder) => {
            args.file.strip_prefix(folder).is_some_and(|suffix| suffix.starts_with('/'))
        }
        Test::AtMost(most) => args.amount <= *most,
        Test::Region(regions) => regions.contains(&args.region),
        Test::Mode(mode) => args.mode == *mode,
    }
}
