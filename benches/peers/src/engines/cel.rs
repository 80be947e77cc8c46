//! CEL, with one expression for each op or tool. A hand-written resolver lends it each request's
//! values, so that binding them neither allocates nor hashes.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context as _, Result, anyhow};
use cel::common::types::{CelBool, CelInt, CelString};
use cel::common::value::CowVal;
use cel::context::VariableResolver;
use cel::{Context, Env, Program, Value, extensions};
use rustc_hash::FxHashMap;

use super::{CallRequest, OpRequest, depths, folders, read};
use crate::race::Entrant;
use crate::workloads::control::Control;
use crate::workloads::gate::{Gate, Rule, Test};
use crate::workloads::join;

pub fn control(control: &Control) -> Result<Entrant<'_>> {
    let sources = control.ops.iter().map(|op| {
        let guard = op.most.map(|most| format!(" && amount <= {most}")).unwrap_or_default();
        let (roles, states) = (one_of("role", &op.roles), one_of("state", &op.states));
        (&*op.name, format!("{roles} && {states}{guard}"))
    });
    entrant(Env::stdlib(), [], sources, &control.requests, |json| {
        let OpRequest { op, role, args, session } = read(json)?;
        let texts = [role, session.state, ""].map(CelString::from);
        Ok(Variables { target: op, amount: args.amount.into(), texts })
    })
}

pub fn gate(gate: &Gate) -> Result<Entrant<'_>> {
    let sources = gate.tools.iter().map(|tool| {
        let any = |refuses| {
            let rules = tool.rules.iter().filter(|rule| rule.refuses == refuses);
            Some(join(rules, " || ", condition)).filter(|any| !any.is_empty())
        };
        let source = match (any(false), any(true)) {
            (None, _) => "false".into(),
            (Some(passes), None) => passes,
            (Some(passes), Some(refuses)) => format!("({passes}) && !({refuses})"),
        };
        (&*tool.name, source)
    });
    entrant(Env::stdlib(), [], sources, &gate.requests, call)
}

/// The folders are held as maps, in which the expression looks up the file's ancestors.
pub fn one_tool(gate: &Gate) -> Result<Entrant<'_>> {
    let map = |refuses| {
        let folders = folders(gate).filter(|(_, other)| *other == refuses);
        Value::from(folders.map(|(folder, _)| (folder.to_owned(), true)).collect::<HashMap<_, _>>())
    };
    let any = |map: &str, refuses| {
        join(depths(gate, refuses), " || ", |depth| {
            let folder = join(1..=depth, " + ", |at| format!("'/' + parts[{at}]"));
            format!("size(parts) > {depth} && ({folder}) in {map}")
        })
    };
    let (passes, refuses) = (any("passed", false), any("refused", true));
    let source = format!("[file.split('/')].exists(parts, ({passes}) && !({refuses}))");
    let mut env = Env::stdlib();
    env.add_extension(extensions::strings)?;
    let data = [("passed", map(false)), ("refused", map(true))];
    entrant(env, data, [(&*gate.tools[0].name, source)].into_iter(), &gate.requests, call)
}

fn condition(rule: &Rule) -> String {
    join(&rule.tests, " && ", |test| match test {
        Test::Folder(folder) => format!("file.startsWith('{folder}/')"),
        Test::AtMost(most) => format!("amount <= {most}"),
        Test::Region(regions) => one_of("region", regions),
        Test::Mode(mode) => format!("mode == {mode:?}"),
    })
}

/// A list after `in` would be built anew for each request.
fn one_of(variable: &str, texts: &[&str]) -> String {
    format!("({})", join(texts, " || ", |text| format!("{variable} == {text:?}")))
}

struct Variables<'a> {
    target: &'a str,
    amount: CelInt,
    texts: [CelString<'a>; 3],
}

fn call(json: &str) -> Result<Variables<'_>> {
    let CallRequest { tool, args } = read(json)?;
    let texts = [args.file, args.region, args.mode].map(CelString::from);
    Ok(Variables { target: tool, amount: args.amount.into(), texts })
}

impl VariableResolver for Variables<'_> {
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

fn entrant<'a, const N: usize>(
    env: Env,
    data: [(&str, Value); N],
    sources: impl Iterator<Item = (&'a str, String)>,
    requests: &'a [String],
    read: impl Fn(&'a str) -> Result<Variables<'a>> + 'a,
) -> Result<Entrant<'a>> {
    let compile = |source: String| env.compile(&source).map_err(|error| anyhow!("{error}"));
    let programs: FxHashMap<&str, Program> =
        sources.map(|(name, source)| Ok((name, compile(source)?))).collect::<Result<_>>()?;
    let mut root = Context::with_env(Arc::new(env));
    data.into_iter().for_each(|(name, value)| root.add_variable_from_value(name, value));
    Entrant::new(requests, read, move |variables| {
        let mut scope = root.new_inner_scope();
        scope.set_variable_resolver(variables);
        let answer = Value::resolve_val(programs[variables.target].expression(), &scope)?;
        Ok(*answer.downcast_ref::<CelBool>().context("CEL gave no bool")?.inner())
    })
}
