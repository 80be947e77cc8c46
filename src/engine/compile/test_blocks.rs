//! A policy's `test` blocks.

use super::expr::Context;
use super::{Compiler, Space};
use crate::base::value::{Type, TypedValue};
use crate::engine::policy::{
    Fact, GivenTarget, PolicyTest, ReasonId, TestRequest, TestStep, VarId, Verdict,
};
use crate::engine::syntax::tree::{self, Body, Form, Name};

impl Compiler<'_> {
    pub(super) fn tests(&mut self) -> Vec<PolicyTest> {
        let mut tests = Vec::new();
        for (name, body) in self.each(Space::Test) {
            let Body::Test { steps } = body else { continue };
            let asserts = |step: &tree::Step| match step {
                tree::Step::Given(_) => false,
                tree::Step::Expect(_) => true,
                tree::Step::Request(request) => request.verdict.is_some(),
            };
            if !steps.iter().any(asserts) {
                self.error("empty-test", "this test asserts nothing", name.span)
                    .help("add `=> VERDICT` to a step, or an `expect`");
            }
            tests.push(PolicyTest {
                name: name.text.clone(),
                span: name.span,
                steps: steps.iter().map(|step| self.step(step)).collect(),
            });
        }
        tests
    }

    fn step(&mut self, written: &tree::Step) -> TestStep {
        match written {
            tree::Step::Expect(condition) => TestStep::Expect(
                condition.span,
                self.condition(condition, &mut Context::of_session("`expect`")),
            ),
            tree::Step::Request(request) => TestStep::Request(self.request(request)),
            tree::Step::Given(settings) => {
                let setting = |(name, value): &(Name, tree::Expr)| {
                    let (setting, ty) = self.setting(name)?;
                    Some((setting, self.constant(value, &ty)?))
                };
                TestStep::Given(settings.iter().filter_map(setting).collect())
            }
        }
    }

    fn setting(&mut self, name: &Name) -> Option<(GivenTarget, Type)> {
        let var = if name.text == "state" {
            Some(0)
        } else {
            self.find(Space::Var, &name.text).map(|place| place + 1)
        };
        match (var, Fact::find(&name.text), name.text.as_str()) {
            (Some(var), ..) => {
                Some((GivenTarget::Var(VarId(var as u32)), self.vars[var].ty.clone()))
            }
            (_, Some(fact), _) => Some((GivenTarget::Fact(fact), fact.ty())),
            (.., "cwd") => Some((GivenTarget::Cwd, Type::Path)),
            (.., "home") => Some((GivenTarget::Home, Type::Path)),
            _ => self.unknown("var", &name.text, name.span, |it| {
                let engine =
                    Fact::ALL.iter().map(|fact| fact.name()).chain(["state", "cwd", "home"]);
                it.names(Space::Var).chain(engine).map(str::to_owned).collect()
            }),
        }
    }

    /// A name that is not declared is a slip, unless the step expects to be refused for it.
    fn request(&mut self, written: &tree::Request) -> TestRequest {
        let tree::Target { is_op, name } = &written.target;
        let reason = written.reason.as_ref().map(|reason| self.reason(reason));
        // Calls need no role, so a policy without any can still test them.
        if reason != Some(ReasonId::NOT_PERMITTED) && (*is_op || !self.roles.is_empty()) {
            self.require(Space::Role, &written.role);
        }
        let parameters = match is_op {
            true if reason == Some(ReasonId::UNKNOWN_OP) => None,
            true => self.require(Space::Op, name).map(|op| self.op_parameters[op].clone()),
            false => {
                self.find(Space::Tool, &name.text).map(|tool| self.tool_parameters[tool].clone())
            }
        };
        if let Some(parameters) =
            parameters.filter(|parameters| !parameters.open && reason != Some(ReasonId::MALFORMED))
        {
            for (name, _) in
                written.arguments.iter().filter(|(name, _)| parameters.find(&name.text).is_none())
            {
                self.unknown::<()>("argument", &name.text, name.span, |_| {
                    parameters.names().map(str::to_owned).collect()
                });
            }
        }
        TestRequest {
            span: written.span,
            role: written.role.text.clone(),
            is_op: *is_op,
            name: name.text.clone(),
            arguments: self.json_object(&written.arguments),
            verdict: written
                .verdict
                .as_ref()
                .and_then(|verdict| self.keyword("verdict", verdict, &Verdict::NAMES)),
            reason,
        }
    }

    fn json_object(&mut self, entries: &[(Name, tree::Expr)]) -> String {
        let entries: Vec<String> = entries
            .iter()
            .map(|(name, value)| format!("{}:{}", quoted(&name.text), self.json(value)))
            .collect();
        format!("{{{}}}", entries.join(","))
    }

    /// The JSON that a runtime would send for a value. No type is expected of it, as none would be there.
    fn json(&mut self, written: &tree::Expr) -> String {
        match &written.form {
            Form::Record(entries) => self.json_object(entries),
            Form::List(items) => format!(
                "[{}]",
                items.iter().map(|item| self.json(item)).collect::<Vec<_>>().join(",")
            ),
            Form::Dotted(name) if name != "none" && self.is_enum_value(name) => quoted(name),
            _ => {
                let (expr, ty) = self.infer(written, None, &mut Context::constant());
                let value = self.evaluate(&expr, written);
                let json = TypedValue(&value.unwrap_or_default(), &ty).to_string();
                self.may_copy(json.len(), written);
                json
            }
        }
    }

    /// Whether a declared enum has it. They come before the states and the roles.
    fn is_enum_value(&self, name: &str) -> bool {
        let first = self.enums_with.get(name).and_then(|owners| owners.first());
        first.is_some_and(|owner| self.is_declared(Space::Enum, &owner.name))
    }
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
