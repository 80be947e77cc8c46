//! The workloads in the Common Expression Language (CEL), with one expression for each op or tool.
//!
//! A hand-written resolver lends each request's values to the expression, so that binding them
//! neither allocates nor hashes.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context as _, Result, anyhow};
use cel::common::types::{CelBool, CelInt, CelString};
use cel::common::value::CowVal;
use cel::context::VariableResolver;
use cel::{Context, Env, Program, Value, extensions};
use rustc_hash::FxHashMap;

use super::{CallRequest, OpRequest, RuleEffect, folder_depths, folders_with, parse_json};
use crate::timing::PreparedEngine;
use crate::workloads::control::Control;
use crate::workloads::gate::{Gate, Rule, Test};
use crate::workloads::join;

/// Prepares the control workload. An op's expression tests the role, the state and the amount.
pub fn prepare_control(control: &Control) -> Result<PreparedEngine<'_>> {
    let sources = control.ops.iter().map(|op| {
        let roles = one_of("role", &op.roles);
        let states = one_of("state", &op.states);
        let guard = op.most.map(|most| format!(" && amount <= {most}")).unwrap_or_default();
        (&*op.name, format!("{roles} && {states}{guard}"))
    });

    prepare(Env::stdlib(), [], sources, &control.requests, |json| {
        let OpRequest { op, role, args, session } = parse_json(json)?;
        let texts = [role, session.state, ""].map(CelString::from);
        Ok(RequestVariables { target: op, amount: args.amount.into(), texts })
    })
}

/// Prepares a gate workload. A tool's expression holds if a passing rule matches and no refusing
/// rule does.
pub fn prepare_gate(gate: &Gate) -> Result<PreparedEngine<'_>> {
    let sources = gate.tools.iter().map(|tool| {
        let any_rule_with = |effect: RuleEffect| {
            let rules = tool.rules.iter().filter(|rule| rule.refuses == effect.refuses());
            join(rules, " || ", rule_condition)
        };
        let passes = any_rule_with(RuleEffect::Pass);
        let refuses = any_rule_with(RuleEffect::Refuse);

        let source = if passes.is_empty() {
            "false".to_owned()
        } else if refuses.is_empty() {
            passes
        } else {
            format!("({passes}) && !({refuses})")
        };
        (&*tool.name, source)
    });

    prepare(Env::stdlib(), [], sources, &gate.requests, parse_call)
}

/// Prepares the one-tool workload. The folders are held in two maps, in which the expression looks
/// up the file's ancestors.
pub fn prepare_one_tool(gate: &Gate) -> Result<PreparedEngine<'_>> {
    let any_ancestor_in = |map: &str, effect: RuleEffect| {
        join(folder_depths(gate, effect), " || ", |depth| {
            let folder = join(1..=depth, " + ", |index| format!("'/' + parts[{index}]"));
            format!("size(parts) > {depth} && ({folder}) in {map}")
        })
    };
    let passes = any_ancestor_in("passed", RuleEffect::Pass);
    let refuses = any_ancestor_in("refused", RuleEffect::Refuse);
    // CEL has no `let`. An `exists` over a list of one element binds `parts` instead.
    let source = format!("[file.split('/')].exists(parts, ({passes}) && !({refuses}))");

    let mut env = Env::stdlib();
    env.add_extension(extensions::strings)?;

    let folder_map = |effect: RuleEffect| {
        let entries = folders_with(gate, effect).map(|folder| (folder.to_owned(), true));
        Value::from(entries.collect::<HashMap<_, _>>())
    };
    let constants =
        [("passed", folder_map(RuleEffect::Pass)), ("refused", folder_map(RuleEffect::Refuse))];

    let sources = [(&*gate.tools[0].name, source)].into_iter();
    prepare(env, constants, sources, &gate.requests, parse_call)
}

/// Writes the condition under which `rule` matches.
fn rule_condition(rule: &Rule) -> String {
    join(&rule.tests, " && ", |test| match test {
        Test::Folder(folder) => format!("file.startsWith('{folder}/')"),
        Test::AtMost(most) => format!("amount <= {most}"),
        Test::Region(regions) => one_of("region", regions),
        Test::Mode(mode) => format!("mode == {mode:?}"),
    })
}

/// Writes the condition that `variable` equals one of `texts`. It avoids `in`, whose list would be
/// built anew for each request.
fn one_of(variable: &str, texts: &[&str]) -> String {
    format!("({})", join(texts, " || ", |text| format!("{variable} == {text:?}")))
}

/// The values of one request, as CEL variables.
struct RequestVariables<'a> {
    /// The name of the op or the tool, which selects the expression.
    target: &'a str,
    amount: CelInt,
    /// A call's file, region and mode; or an op's role and state, and an unused empty text.
    texts: [CelString<'a>; 3],
}

impl VariableResolver for RequestVariables<'_> {
    fn resolve<'b>(&'b self, variable: &str) -> Option<CowVal<'b, 'b>> {
        Some(CowVal::Borrowed(match variable {
            "amount" => &self.amount,
            "role" | "file" => &self.texts[0],
            "state" | "region" => &self.texts[1],
            "mode" => &self.texts[2],
            _ => return None,
        }))
    }
}

/// Parses the JSON of a tool call into its variables.
fn parse_call(json: &str) -> Result<RequestVariables<'_>> {
    let CallRequest { tool, args } = parse_json(json)?;
    let texts = [args.file, args.region, args.mode].map(CelString::from);
    Ok(RequestVariables { target: tool, amount: args.amount.into(), texts })
}

/// Compiles `sources`, which has the name and the expression of each op or tool. Every expression
/// can read the named `constants`.
fn prepare<'a, const N: usize>(
    env: Env,
    constants: [(&str, Value); N],
    sources: impl Iterator<Item = (&'a str, String)>,
    requests: &'a [String],
    parse_request: impl Fn(&'a str) -> Result<RequestVariables<'a>> + 'a,
) -> Result<PreparedEngine<'a>> {
    let compile = |source: String| env.compile(&source).map_err(|error| anyhow!("{error}"));
    let programs: FxHashMap<&str, Program> =
        sources.map(|(name, source)| Ok((name, compile(source)?))).collect::<Result<_>>()?;

    let mut root_scope = Context::with_env(Arc::new(env));
    for (name, value) in constants {
        root_scope.add_variable_from_value(name, value);
    }

    PreparedEngine::new(requests, parse_request, move |variables| {
        let mut scope = root_scope.new_inner_scope();
        scope.set_variable_resolver(variables);
        let answer = Value::resolve_val(programs[variables.target].expression(), &scope)?;
        Ok(*answer.downcast_ref::<CelBool>().context("CEL gave no bool")?.inner())
    })
}
