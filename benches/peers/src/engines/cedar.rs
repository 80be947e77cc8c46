//! Cedar, with a policy set for each op or tool, no schema and no entities.

use anyhow::Result;
use cedar_policy::{
    Authorizer, Context, Decision, Entities, EntityUid, PolicySet, Request, RestrictedExpression,
};
use rustc_hash::FxHashMap;

use super::{CallRequest, OpRequest, read};
use crate::race::Entrant;
use crate::workloads::control::Control;
use crate::workloads::gate::{Gate, Rule, Test};
use crate::workloads::join;

pub fn control(control: &Control) -> Result<Entrant<'_>> {
    let policies = control.ops.iter().map(|op| {
        let guard = op.most.map(|most| format!(" && context.amount <= {most}"));
        let (roles, states) = (one_of("role", &op.roles), one_of("state", &op.states));
        let when = format!("{roles} && {states}{}", guard.unwrap_or_default());
        (&*op.name, format!("permit(principal, action, resource) when {{ {when} }};"))
    });
    entrant(policies, &control.requests, |json| {
        let OpRequest { op, role, args, session } = read(json)?;
        Ok((op, context(args.amount, [("role", role), ("state", session.state)])?))
    })
}

/// Judges the first `requests` of the workload's calls.
pub fn gate(gate: &Gate, requests: usize) -> Result<Entrant<'_>> {
    let policies = gate
        .tools
        .iter()
        .map(|tool| (&*tool.name, join(&tool.rules, "\n", |rule| policy("action", rule))));
    entrant(policies, &gate.requests[..requests], |json| {
        let CallRequest { tool, args } = read(json)?;
        let texts = [("file", args.file), ("region", args.region), ("mode", args.mode)];
        Ok((tool, context(args.amount, texts)?))
    })
}

/// All the rules as one policy set.
pub fn source(gate: &Gate) -> String {
    join(gate.rules(), "\n", |(tool, rule)| policy(&format!("action == Action::{tool:?}"), rule))
}

fn policy(action: &str, rule: &Rule) -> String {
    let effect = if rule.refuses { "forbid" } else { "permit" };
    let when = join(&rule.tests, " && ", |test| match test {
        Test::Folder(folder) => format!("context.file like \"{folder}/*\""),
        Test::AtMost(most) => format!("context.amount <= {most}"),
        Test::Region(regions) => one_of("region", regions),
        Test::Mode(mode) => format!("context.mode == {mode:?}"),
    });
    format!("{effect}(principal, {action}, resource) when {{ {when} }};")
}

fn one_of(field: &str, texts: &[&str]) -> String {
    format!("({})", join(texts, " || ", |text| format!("context.{field} == {text:?}")))
}

fn context<const N: usize>(amount: i64, texts: [(&str, &str); N]) -> Result<Context> {
    let texts =
        texts.map(|(key, text)| (key.into(), RestrictedExpression::new_string(text.into())));
    let amount = ("amount".into(), RestrictedExpression::new_long(amount));
    Ok(Context::from_pairs(texts.into_iter().chain([amount]))?)
}

fn entrant<'a>(
    policies: impl Iterator<Item = (&'a str, String)>,
    requests: &'a [String],
    read: impl Fn(&'a str) -> Result<(&'a str, Context)> + 'a,
) -> Result<Entrant<'a>> {
    let sets: FxHashMap<&str, PolicySet> =
        policies.map(|(name, text)| Ok((name, text.parse()?))).collect::<Result<_>>()?;
    let anyone: EntityUid = r#"Agent::"any""#.parse()?;
    let (authorizer, entities) = (Authorizer::new(), Entities::empty());
    let request = move |json| {
        let (name, context) = read(json)?;
        Ok((name, Request::new(anyone.clone(), anyone.clone(), anyone.clone(), context, None)?))
    };
    Entrant::new(requests, request, move |(name, request)| {
        Ok(authorizer.is_authorized(request, &sets[name], &entities).decision() == Decision::Allow)
    })
}
