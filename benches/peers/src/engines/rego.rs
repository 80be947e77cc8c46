//! Rego: on regorus's virtual machine with the rules held as indexed data, and as source for OPA.

use std::cell::RefCell;

use anyhow::Result;
use regorus::languages::rego::compiler::Compiler;
use regorus::rvm::vm::RegoVM;
use regorus::{Engine, Value};
use serde_json::{Value as Json, json};

use super::{depths, folders};
use crate::race::Entrant;
use crate::workloads::control::Control;
use crate::workloads::gate::{Gate, MODES, REGIONS, Rule, Test};
use crate::workloads::join;

const HEAD: &str = "package gate\n\ndefault allow := false\n";

pub fn control(control: &Control) -> Result<Entrant<'_>> {
    let ops = control.ops.iter().map(|op| {
        let most = op.most.unwrap_or(i64::MAX);
        (&op.name, json!({ "roles": set(&op.roles), "states": set(&op.states), "most": most }))
    });
    let rules = "allow if {
        op := data.ops[input.op]
        op.roles[input.role]
        op.states[input.session.state]
        input.args.amount <= op.most
    }";
    entrant(rules, json!({ "ops": ops.collect::<Json>() }), &control.requests)
}

pub fn gate(gate: &Gate) -> Result<Entrant<'_>> {
    let tools = gate.tools.iter().map(|tool| {
        let rules = |refuses| {
            tool.rules.iter().filter(|rule| rule.refuses == refuses).map(as_data).collect::<Json>()
        };
        (&tool.name, json!({ "passes": rules(false), "refuses": rules(true) }))
    });
    let any = |list: &str| {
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
    let rules = any("passes") + &any("refuses") + "allow if {\npasses\nnot refuses\n}";
    entrant(&rules, json!({ "tools": tools.collect::<Json>() }), &gate.requests)
}

pub fn one_tool(gate: &Gate) -> Result<Entrant<'_>> {
    let any = |name: &str, refuses| {
        join(depths(gate, refuses), "\n", |depth| {
            let folder = format!("concat(\"/\", array.slice(parts, 0, {}))", depth + 1);
            format!("{name} if data.folders[{folder}] == {refuses}")
        })
    };
    let (passes, refuses) = (any("passes", false), any("refuses", true));
    let rules = format!(
        "parts := split(input.args.file, \"/\")\n{passes}\n{refuses}\nallow if {{\npasses\nnot refuses\n}}"
    );
    entrant(&rules, json!({ "folders": folders(gate).collect::<Json>() }), &gate.requests)
}

/// The rules as Rego rules, which is the form that `opa check` can check.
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
    format!("{HEAD}allow if {{ passes; not refuses }}\n{rules}\n")
}

/// A test that the rule lacks becomes one that always holds.
fn as_data(rule: &Rule) -> Json {
    let (regions, modes) = (set(&REGIONS), set(&MODES));
    let mut data = json!({ "folder": "", "most": i64::MAX, "regions": regions, "modes": modes });
    for test in &rule.tests {
        match test {
            Test::Folder(folder) => data["folder"] = json!(format!("{folder}/")),
            Test::AtMost(most) => data["most"] = json!(most),
            Test::Region(regions) => data["regions"] = set(regions),
            Test::Mode(mode) => data["modes"] = set(&[mode]),
        }
    }
    data
}

fn set(texts: &[&str]) -> Json {
    texts.iter().map(|text| (*text, true)).collect()
}

fn entrant<'a>(rules: &str, data: Json, requests: &'a [String]) -> Result<Entrant<'a>> {
    let entry = "data.gate.allow";
    let mut engine = Engine::new();
    engine.add_policy("gate.rego".into(), format!("{HEAD}{rules}"))?;
    let policy = engine.compile_with_entrypoint(&entry.into())?;
    let mut machine = RegoVM::new();
    machine.load_program(Compiler::compile_from_policy(&policy, &[entry])?);
    machine.set_data(Value::from_json_str(&data.to_string())?)?;
    let machine = RefCell::new(machine);
    Entrant::new(requests, Value::from_json_str, move |input| {
        let mut machine = machine.borrow_mut();
        machine.set_input(input.clone());
        Ok(*machine.execute()?.as_bool()?)
    })
}
