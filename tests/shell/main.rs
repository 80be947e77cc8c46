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

/// Whether `found`, a result of [`answer`], is what `expected` asks for: either the same verdict
/// and reason, or just the same verdict.
///
/// A verdict alone never stands for a broken request or policy. Those fail too, and would otherwise
/// be taken for a correct refusal.
fn is_expected(found: &str, expected: &str) -> bool {
    let (verdict, reason) = found.split_once(' ').unwrap_or((found, ""));
    let is_broken = matches!(reason, "MALFORMED" | "POLICY_ERROR");
    found == expected || (verdict == expected && !is_broken)
}

/// Asserts that each request gets its expected answer, and shows all those that don't.
#[track_caller]
fn check<'e>(policy: &Policy, cases: impl IntoIterator<Item = (Value, &'e str)>) {
    let mut mismatches = Vec::new();
    for (request, expected) in cases {
        let found = answer(policy, &request);
        if !is_expected(&found, expected) {
            let args = request["args"].to_string();
            let explanation = explain(policy, &request);
            mismatches.push(format!("{args:.200}: {found}, not {expected}: {explanation}"));
        }
    }
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

/// The commands of a list of cases, which has one a line, with `⏎` for a line break.
fn commands(list: &str) -> impl Iterator<Item = String> {
    list.lines().filter(|line| !line.starts_with("## ")).map(|line| line.replace('⏎', "\n"))
}
