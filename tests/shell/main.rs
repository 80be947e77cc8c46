//! Tests of how a policy judges a coding agent's tool calls: shell commands, patches, paths and
//! hosts. This file holds the helpers that build a request and check its answer.
//!
//! opgate splits a call into *parts*, each one thing that the call does, such as reading a file. An
//! answer is written as the verdict and then its reason, such as `fail SECRET_PATH`. The commands
//! are data. Only `differential.rs` runs any, and it generates harmless ones of its own.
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

/// Compiles a policy that must be valid.
fn compile(text: &str) -> Policy {
    Policy::compile("test.opg", text).unwrap_or_else(|errors| panic!("{errors}"))
}

/// Builds the request for a call of `tool` from the top of the workspace, `/srv/app`.
fn tool_call(tool: &str, args: Value) -> Value {
    json!({
        "tool": tool, "args": args, "cwd": "/srv/app", "home": "/home/dev",
        "session": {"workspace": "/srv/app"},
    })
}

/// Builds the request for a shell command.
fn bash(command: &str) -> Value {
    tool_call("Bash", json!({"command": command}))
}

/// Decides a request, and returns the verdict followed by the reason, if there is one.
fn answer(policy: &Policy, request: &Value) -> String {
    let answer = Decider::new(policy).answer(request.to_string());
    format!("{} {}", answer.verdict, answer.reason.unwrap_or("")).trim_end().to_owned()
}

/// Returns the part and the clause that decided a request.
fn explain(policy: &Policy, request: &Value) -> Explanation {
    let mut decider = Decider::new(policy);
    let request = decider.read(request.to_string().as_bytes());
    policy.explain(decider.session(), &request)
}

/// Returns the commands in a list of cases. A list has one command on each line, with `⏎` for a
/// line break, and its headings begin with `## `.
fn parse_commands(list: &str) -> impl Iterator<Item = String> {
    list.lines().filter(|line| !line.starts_with("## ")).map(|line| line.replace('⏎', "\n"))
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
fn assert_answers<'e>(policy: &Policy, cases: impl IntoIterator<Item = (Value, &'e str)>) {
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
