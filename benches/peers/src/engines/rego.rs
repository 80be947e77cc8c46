//! The workloads in Rego, the language of Open Policy Agent (OPA).
//!
//! Decisions run on the virtual machine of the regorus crate, where a few fixed Rego rules look up
//! the workload's rules in indexed data. For `opa check`, each rule is written as a Rego rule.

use std::cell::RefCell;

use anyhow::Result;
use regorus::languages::rego::compiler::Compiler;
use regorus::rvm::vm::RegoVM;
use regorus::{Engine, Value};
use serde_json::{Value as Json, json};

use super::{RuleEffect, folder_depths, folder_rules};
use crate::timing::PreparedEngine;
use crate::workloads::control::Control;
use crate::workloads::gate::{Gate, MODES, REGIONS, Rule, Test};
use crate::workloads::join;

/// The start of every policy.
const PREAMBLE: &str = "package gate\n\ndefault allow := false\n";

/// Prepares the control workload, with the ops as data that is indexed by name.
pub fn prepare_control(control: &Control) -> Result<PreparedEngine<'_>> {
    let ops = control.ops.iter().map(|op| {
        let most = op.most.unwrap_or(i64::MAX);
        let roles = json_set(&op.roles);
        let states = json_set(&op.states);
        (&op.name, json!({ "roles": roles, "states": states, "most": most }))
    });

    let rules = "allow if {
        op := data.ops[input.op]
        op.roles[input.role]
        op.states[input.session.state]
        input.args.amount <= op.most
    }";
    prepare(rules, json!({ "ops": ops.collect::<Json>() }), &control.requests)
}

/// Prepares a gate workload, with the rules as data that is indexed by tool.
pub fn prepare_gate(gate: &Gate) -> Result<PreparedEngine<'_>> {
    let tools = gate.tools.iter().map(|tool| {
        let rules_with = |effect: RuleEffect| {
            let rules = tool.rules.iter().filter(|rule| rule.refuses == effect.refuses());
            rules.map(rule_as_data).collect::<Json>()
        };
        let passes = rules_with(RuleEffect::Pass);
        let refuses = rules_with(RuleEffect::Refuse);
        (&tool.name, json!({ "passes": passes, "refuses": refuses }))
    });

    // The Rego rule named `list` holds if any rule in the tool's list of that name matches.
    let any_rule_in = |list: &str| {
        format!(
            "{list} if {{
                args := input.args
                some rule in data.tools[input.tool].{list}
                rule.modes[args.mode]
                rule.regions[args.region]
                args.amount <= rule.most
                startswith(args.file, rule.folder)
            }}\n"
        )
    };
    let rules =
        any_rule_in("passes") + &any_rule_in("refuses") + "allow if {\npasses\nnot refuses\n}";
    prepare(&rules, json!({ "tools": tools.collect::<Json>() }), &gate.requests)
}

/// Prepares the one-tool workload. The data maps each folder to whether its rule refuses, and the
/// Rego rules look up the file's ancestor at each depth that a folder has.
pub fn prepare_one_tool(gate: &Gate) -> Result<PreparedEngine<'_>> {
    let lookup_rules = |name: &str, effect: RuleEffect| {
        let refuses = effect.refuses();
        join(folder_depths(gate, effect), "\n", |depth| {
            // The first of `parts` is the empty text before the path's leading slash.
            let folder = format!("concat(\"/\", array.slice(parts, 0, {}))", depth + 1);
            format!("{name} if data.folders[{folder}] == {refuses}")
        })
    };
    let passes = lookup_rules("passes", RuleEffect::Pass);
    let refuses = lookup_rules("refuses", RuleEffect::Refuse);

    let rules = format!(
        "parts := split(input.args.file, \"/\")\n{passes}\n{refuses}\nallow if {{\npasses\nnot refuses\n}}"
    );
    let data = json!({ "folders": folder_rules(gate).collect::<Json>() });
    prepare(&rules, data, &gate.requests)
}

/// Writes the rules as Rego rules, which is the form that `opa check` can check.
pub fn source(gate: &Gate) -> String {
    let rules = join(gate.rules(), "\n", |(tool, rule)| {
        let head = if rule.refuses { "refuses" } else { "passes" };
        let tests = join(&rule.tests, "; ", |test| match test {
            Test::Folder(folder) => format!("startswith(input.args.file, \"{folder}/\")"),
            Test::AtMost(most) => format!("input.args.amount <= {most}"),
            Test::Region(regions) => format!("input.args.region in {regions:?}"),
            Test::Mode(mode) => format!("input.args.mode == {mode:?}"),
        });
        format!("{head} if {{ input.tool == {tool:?}; {tests} }}")
    });
    format!("{PREAMBLE}allow if {{ passes; not refuses }}\n{rules}\n")
}

/// Turns a rule into data with all four tests. A test that the rule lacks always holds.
fn rule_as_data(rule: &Rule) -> Json {
    let regions = json_set(&REGIONS);
    let modes = json_set(&MODES);
    let mut data = json!({ "folder": "", "most": i64::MAX, "regions": regions, "modes": modes });

    for test in &rule.tests {
        match test {
            Test::Folder(folder) => data["folder"] = json!(format!("{folder}/")),
            Test::AtMost(most) => data["most"] = json!(most),
            Test::Region(regions) => data["regions"] = json_set(regions),
            Test::Mode(mode) => data["modes"] = json_set(&[mode]),
        }
    }
    data
}

/// Returns an object that maps each of `texts` to `true`, since JSON has no sets.
fn json_set(texts: &[&str]) -> Json {
    texts.iter().map(|text| (*text, true)).collect()
}

/// Compiles the Rego `rules`, and loads them and `data` into a virtual machine.
fn prepare<'a>(rules: &str, data: Json, requests: &'a [String]) -> Result<PreparedEngine<'a>> {
    let entry_point = "data.gate.allow";
    let mut engine = Engine::new();
    engine.add_policy("gate.rego".into(), format!("{PREAMBLE}{rules}"))?;
    let policy = engine.compile_with_entrypoint(&entry_point.into())?;

    let mut machine = RegoVM::new();
    machine.load_program(Compiler::compile_from_policy(&policy, &[entry_point])?);
    machine.set_data(Value::from_json_str(&data.to_string())?)?;

    // Running the machine changes it, but the closure is shared and so can't be `FnMut`.
    let machine = RefCell::new(machine);
    PreparedEngine::new(requests, Value::from_json_str, move |input| {
        let mut machine = machine.borrow_mut();
        machine.set_input(input.clone());
        Ok(*machine.execute()?.as_bool()?)
    })
}
