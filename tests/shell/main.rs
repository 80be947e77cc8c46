//! Scope rules on real tool calls: shell commands, patches, paths and hosts.
#![allow(clippy::unwrap_used, clippy::panic)]

mod cases;
mod constraints;
mod differential;
mod limits;
mod properties;
mod table;
mod tools;

use std::sync::LazyLock;

use opgate::{Decider, Explanation, Policy};
use serde_json::{Value, json};

/// The default policy, with one host allowed and one blocked.
static POLICY: LazyLock<Policy> = LazyLock::new(|| compile(include_str!("cases/coding-agent.opg")));

fn compile(text: &str) -> Policy {
    Policy::compile("test.opg", text).unwrap_or_else(|errors| panic!("{errors}"))
}

/// A call from the top of the workspace.
fn call(tool: &str, args: Value) -> Value {
    json!({
        "tool": tool, "args": args, "cwd": "/srv/app", "home": "/home/dev",
        "session": {"workspace": "/srv/app"},
    })
}

fn bash(command: &str) -> Value {
    call("Bash", json!({"command": command}))
}

/// The verdict, and then the reason if there is one.
fn answer(policy: &Policy, request: &Value) -> String {
    let answer = Decider::new(policy).answer(request.to_string());
    format!("{} {}", answer.verdict, answer.reason.unwrap_or("")).trim_end().to_owned()
}

fn explain(policy: &Policy, request: &Value) -> Explanation {
    let mut decider = Decider::new(policy);
    let request = decider.read(request.to_string().as_bytes());
    policy.explain(decider.session(), &request)
}

/// Asserts that each answer begins as expected, and shows all that don't.
#[track_caller]
fn check<'e>(policy: &Policy, cases: impl IntoIterator<Item = (Value, &'e str)>) {
    let wrong = |(request, expected): (Value, &str)| {
        let found = answer(policy, &request);
        let is_fault = ["MALFORMED", "POLICY_ERROR"].iter().any(|fault| found.ends_with(fault));
        (!found.starts_with(expected) || is_fault).then(|| {
            let (args, why) = (&request["args"], explain(policy, &request));
            format!("{:.200}: {found}, not {expected}: {why}", args.to_string())
        })
    };
    let wrong: Vec<_> = cases.into_iter().filter_map(wrong).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// The commands of a list of cases, which has one a line, with `⏎` for a line break.
fn commands(list: &str) -> impl Iterator<Item = String> {
    list.lines().filter(|line| !line.starts_with("## ")).map(|line| line.replace('⏎', "\n"))
}
