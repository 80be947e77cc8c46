//! Compiles a policy's `test` declarations. `analysis::check` runs them.
//!
//! A test may send a faulty request on purpose, to see it refused. So a request's arguments are not
//! type-checked. They are turned into the JSON that a runtime would send, and the evaluator reads
//! that as it reads any other request.

use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::Compiler;
use super::context::ExprContext;
use super::expr::TypedExpr;
use super::namespaces::{Namespace, to_strings};
use super::session::declared_var_id;
use crate::base::value::{RecordType, Type, TypedValue};
use crate::engine::policy::{
    Fact, GivenTarget, PolicyTest, ReasonId, TestRequest, TestStep, VarId,
};
use crate::engine::syntax::tree::{
    DeclBody, Declaration, ExprKind, ExprNode, NameNode, NamedExpr, RequestNode, StepNode,
    TargetNode,
};

impl Compiler<'_> {
    pub(super) fn compile_tests(&mut self) -> Vec<PolicyTest> {
        let mut tests = Vec::new();
        for Declaration { name, body } in self.declarations_to_compile(Namespace::Test) {
            let DeclBody::Test { steps } = body else { continue };
            if !steps.iter().any(asserts_something) {
                self.error("empty-test", "this test asserts nothing", name.span)
                    .help("add `=> VERDICT` to a step, or an `expect`");
            }

            let steps = steps.iter().map(|step| self.compile_test_step(step)).collect();
            tests.push(PolicyTest { name: name.text.clone(), span: name.span, steps });
        }
        tests
    }

    fn compile_test_step(&mut self, step: &StepNode) -> TestStep {
        match step {
            StepNode::Expect(condition) => {
                let mut context = ExprContext::for_session("`expect`");
                TestStep::Expect(condition.span, self.check_condition(condition, &mut context))
            }
            StepNode::Request(request) => TestStep::Request(self.compile_test_request(request)),
            StepNode::Given(settings) => {
                let mut values = Vec::new();
                for setting in settings {
                    if let Some(target) = self.resolve_given_target(&setting.name)
                        && let Some(value) =
                            self.constant_value(&setting.value, &self.type_of(target))
                    {
                        values.push((target, value));
                    }
                }
                TestStep::Given(values)
            }
        }
    }

    /// Finds what a name after `given` means. A var wins over the engine's `cwd` and `home`.
    fn resolve_given_target(&mut self, name: &NameNode) -> Option<GivenTarget> {
        if name.text == "state" {
            return Some(GivenTarget::Var(VarId::STATE));
        }
        if let Some(index) = self.look_up(Namespace::Var, &name.text) {
            return Some(GivenTarget::Var(declared_var_id(index)));
        }
        if let Some(fact) = Fact::find(&name.text) {
            return Some(GivenTarget::Fact(fact));
        }

        match name.text.as_str() {
            "cwd" => Some(GivenTarget::Cwd),
            "home" => Some(GivenTarget::Home),
            _ => {
                self.report_unknown("var", &name.text, name.span, |compiler| {
                    let vars = compiler.names_in(Namespace::Var);
                    let facts = Fact::ALL.iter().map(|fact| fact.name());
                    to_strings(vars.chain(facts).chain(["state", "cwd", "home"]))
                });
                None
            }
        }
    }

    fn type_of(&self, target: GivenTarget) -> Type {
        match target {
            GivenTarget::Var(var) => self.vars[var.index()].ty.clone(),
            GivenTarget::Fact(fact) => fact.ty(),
            GivenTarget::Cwd | GivenTarget::Home => Type::Path,
        }
    }

    fn compile_test_request(&mut self, request: &RequestNode) -> TestRequest {
        let reason = request.reason.as_ref().map(|reason| self.resolve_reason(reason));
        self.check_request_names(request, reason);

        let arguments = self.object_to_json(&request.arguments);
        TestRequest {
            span: request.span,
            role: request.role.text.clone(),
            is_op: request.target.is_op,
            name: request.target.name.text.clone(),
            arguments: arguments.get().to_owned(),
            verdict: request.verdict.as_ref().and_then(|word| self.resolve_verdict(word)),
            reason,
        }
    }

    /// Reports an undeclared role, op or argument as a likely typo, unless the step expects the
    /// very refusal that such a name causes.
    fn check_request_names(&mut self, request: &RequestNode, expected: Option<ReasonId>) {
        // A call needs no role, so a policy that declares none can still test its calls.
        let needs_role = request.target.is_op || !self.roles.is_empty();
        if needs_role && expected != Some(ReasonId::NOT_PERMITTED) {
            self.resolve(Namespace::Role, &request.role);
        }

        let Some(parameters) = self.parameters_of_request(&request.target, expected) else {
            return;
        };
        if parameters.open || expected == Some(ReasonId::MALFORMED) {
            return;
        }
        for NamedExpr { name, .. } in &request.arguments {
            if parameters.index_of(&name.text).is_none() {
                self.report_unknown("argument", &name.text, name.span, |_| {
                    to_strings(parameters.names())
                });
            }
        }
    }

    /// The parameters of the op or the tool that a step names, if it is declared.
    fn parameters_of_request(
        &mut self,
        target: &TargetNode,
        expected: Option<ReasonId>,
    ) -> Option<Arc<RecordType>> {
        if !target.is_op {
            // An agent may call a tool that the policy does not declare.
            let index = self.look_up(Namespace::Tool, &target.name.text)?;
            return Some(Arc::clone(&self.tool_parameters[index]));
        }
        if expected == Some(ReasonId::UNKNOWN_OP) {
            return None;
        }

        let index = self.resolve(Namespace::Op, &target.name)?;
        Some(Arc::clone(&self.op_parameters[index]))
    }

    fn object_to_json(&mut self, entries: &[NamedExpr]) -> Box<RawValue> {
        let members = entries
            .iter()
            .map(|entry| (entry.name.text.as_str(), self.value_to_json(&entry.value)));
        to_raw_json(&JsonMembers(members.collect()))
    }

    /// The JSON that a runtime would send for a value. It is kept as text, so decimals stay exact.
    fn value_to_json(&mut self, node: &ExprNode) -> Box<RawValue> {
        match &node.kind {
            ExprKind::Record(entries) => self.object_to_json(entries),
            ExprKind::List(items) => {
                let items: Vec<_> = items.iter().map(|item| self.value_to_json(item)).collect();
                to_raw_json(&items)
            }
            // An enum's value travels as its name, so it does not matter which enum is meant.
            ExprKind::Dotted(name) if name != "none" && self.is_value_of_declared_enum(name) => {
                to_raw_json(name)
            }
            _ => {
                let TypedExpr { expr, ty } =
                    self.infer(node, None, &mut ExprContext::for_constant());
                let value = self.evaluate(&expr, node.span).unwrap_or_default();
                let json = to_raw_json(&TypedValue(&value, &ty));
                self.count_copy(json.get().len(), node.span);
                json
            }
        }
    }

    fn is_value_of_declared_enum(&self, name: &str) -> bool {
        // The declared enums are listed before the states and the roles.
        let first_owner = self.enums_by_value.get(name).and_then(|owners| owners.first());
        first_owner.is_some_and(|owner| self.is_declared(Namespace::Enum, &owner.name))
    }
}

fn asserts_something(step: &StepNode) -> bool {
    match step {
        StepNode::Given(_) => false,
        StepNode::Expect(_) => true,
        StepNode::Request(request) => request.verdict.is_some(),
    }
}

/// The members of a JSON object. Unlike a map it keeps a repeated key, which a test may want to
/// send.
struct JsonMembers<'a>(Vec<(&'a str, Box<RawValue>)>);

impl Serialize for JsonMembers<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

/// Serialises a value. Every key here is a string, so that cannot fail.
fn to_raw_json(value: &impl Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).unwrap_or_default()
}
