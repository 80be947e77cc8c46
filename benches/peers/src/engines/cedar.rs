//! The workloads in Cedar, with one policy set for each op or tool. There is no schema and there
//! are no entities: everything that a rule tests is in the request's context.

use anyhow::Result;
use cedar_policy::{
    Authorizer, Context, Decision, Entities, EntityUid, PolicySet, Request, RestrictedExpression,
};
use rustc_hash::FxHashMap;

use super::{CallRequest, OpRequest, parse_json};
use crate::timing::PreparedEngine;
use crate::workloads::control::Control;
use crate::workloads::gate::{Gate, Rule, Test};
use crate::workloads::join;

/// Prepares the control workload, with one `permit` for each op.
pub fn prepare_control(control: &Control) -> Result<PreparedEngine<'_>> {
    let sources = control.ops.iter().map(|op| {
        let roles = one_of("role", &op.roles);
        let states = one_of("state", &op.states);
        let guard = op.most.map(|most| format!(" && context.amount <= {most}"));
        let when = format!("{roles} && {states}{}", guard.unwrap_or_default());
        (&*op.name, format!("permit(principal, action, resource) when {{ {when} }};"))
    });

    prepare(sources, &control.requests, |json| {
        let OpRequest { op, role, args, session } = parse_json(json)?;
        Ok((op, build_context(args.amount, [("role", role), ("state", session.state)])?))
    })
}

/// Prepares a gate or one-tool workload, of which only the first `request_count` calls are decided.
pub fn prepare_gate(gate: &Gate, request_count: usize) -> Result<PreparedEngine<'_>> {
    let sources = gate.tools.iter().map(|tool| {
        // A tool has its own policy set, so its rules need not test the action.
        let source = join(&tool.rules, "\n", |rule| rule_source("action", rule));
        (&*tool.name, source)
    });

    prepare(sources, &gate.requests[..request_count], |json| {
        let CallRequest { tool, args } = parse_json(json)?;
        let texts = [("file", args.file), ("region", args.region), ("mode", args.mode)];
        Ok((tool, build_context(args.amount, texts)?))
    })
}

/// Writes all the rules as one policy set, in which each rule names its tool as the action.
pub fn source(gate: &Gate) -> String {
    join(gate.rules(), "\n", |(tool, rule)| {
        rule_source(&format!("action == Action::{tool:?}"), rule)
    })
}

/// Writes one rule as a Cedar policy, whose scope has `action` as its constraint on the action.
fn rule_source(action: &str, rule: &Rule) -> String {
    let effect = if rule.refuses { "forbid" } else { "permit" };
    let when = join(&rule.tests, " && ", |test| match test {
        Test::Folder(folder) => format!("context.file like \"{folder}/*\""),
        Test::AtMost(most) => format!("context.amount <= {most}"),
        Test::Region(regions) => one_of("region", regions),
        Test::Mode(mode) => format!("context.mode == {mode:?}"),
    });
    format!("{effect}(principal, {action}, resource) when {{ {when} }};")
}

/// Writes the condition that the context's `field` equals one of `texts`.
fn one_of(field: &str, texts: &[&str]) -> String {
    format!("({})", join(texts, " || ", |text| format!("context.{field} == {text:?}")))
}

/// Builds a request's context from its `amount` and its named text fields.
fn build_context<const N: usize>(amount: i64, texts: [(&str, &str); N]) -> Result<Context> {
    let texts =
        texts.map(|(key, text)| (key.into(), RestrictedExpression::new_string(text.into())));
    let amount = ("amount".into(), RestrictedExpression::new_long(amount));
    Ok(Context::from_pairs(texts.into_iter().chain([amount]))?)
}

/// Parses `sources`, which has the name and the policy set of each op or tool. `parse_request`
/// turns a request's JSON into the name of its op or tool, and its context.
fn prepare<'a>(
    sources: impl Iterator<Item = (&'a str, String)>,
    requests: &'a [String],
    parse_request: impl Fn(&'a str) -> Result<(&'a str, Context)> + 'a,
) -> Result<PreparedEngine<'a>> {
    let policy_sets: FxHashMap<&str, PolicySet> =
        sources.map(|(name, text)| Ok((name, text.parse()?))).collect::<Result<_>>()?;
    // No rule tests the principal, the action or the resource, so one entity stands for all three.
    let anyone: EntityUid = r#"Agent::"any""#.parse()?;
    let authorizer = Authorizer::new();
    let entities = Entities::empty();

    let build_request = move |json| {
        let (name, context) = parse_request(json)?;
        Ok((name, Request::new(anyone.clone(), anyone.clone(), anyone.clone(), context, None)?))
    };
    PreparedEngine::new(requests, build_request, move |(name, request)| {
        let response = authorizer.is_authorized(request, &policy_sets[name], &entities);
        Ok(response.decision() == Decision::Allow)
    })
}
