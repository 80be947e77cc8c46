//! Lists a few *abstract* requests that between them stand for every real one, for analyses.
//!
//! In an abstract request each `bool` or enum argument has a definite value, and every other
//! argument is unknown. This module also says which expressions judging a request could evaluate.

use super::request::{Arguments, Request, RequestKind, ToolCall};
use crate::base::limits;
use crate::base::value::{RecordType, Type, Value};
use crate::engine::policy::{Expr, ExprInput, OpId, Policy, Rule};

impl Policy {
    /// Requests that between them stand for every call of `tool`. With no name, they stand for the
    /// calls of all the tools that the policy doesn't declare.
    pub(crate) fn abstract_calls(&self, tool: Option<&str>) -> Vec<Request> {
        let (call, argument_lists) = match tool.and_then(|name| self.names.tools.get(name)) {
            Some(id) => {
                (ToolCall::unknown(self, *id), argument_combinations(&self[*id].parameters))
            }
            None => {
                let name = tool.map_or(Value::Unknown, Value::text);
                (ToolCall::undeclared(name), vec![Arguments::new()])
            }
        };

        // One role stands for all, unless some rule tells them apart.
        let default_caller = self.default_caller();
        let mut roles = vec![default_caller];
        if self.call_expressions(&call).any(|expr| expr.reads(|read| read == ExprInput::Role)) {
            let declared_roles = self.roles_where(|_| true);
            roles.extend(declared_roles.iter().filter(|role| *role != default_caller));
        }

        let mut requests = Vec::new();
        for role in roles {
            for arguments in &argument_lists {
                let kind = RequestKind::Call(call.clone());
                requests.push(Request::new(self, kind, role, arguments.clone()));
            }
        }
        requests
    }

    /// The rules whose targets include some part of `call`. A rule may come more than once.
    pub(crate) fn call_rules<'a>(&'a self, call: &'a ToolCall) -> impl Iterator<Item = &'a Rule> {
        call.all_parts()
            .flat_map(|part| self.index.buckets(call.tool, part.kind))
            .flat_map(|(_, bucket)| bucket.candidates())
            .map(|candidate| &self[candidate.rule])
    }

    /// Every expression that judging `call` could evaluate.
    pub(crate) fn call_expressions<'a>(
        &'a self,
        call: &'a ToolCall,
    ) -> impl Iterator<Item = &'a Expr> {
        self.call_rules(call).flat_map(Rule::expressions).chain(&self.default.unless)
    }

    /// Every expression that judging `op` could evaluate.
    pub(crate) fn op_expressions(&self, op: OpId) -> impl Iterator<Item = &Expr> {
        let rule_conditions = self[op].rules.iter().map(|rule| &self[*rule].when);
        rule_conditions.chain(self[op].expressions())
    }
}

/// Lists of abstract arguments that between them stand for all the real ones.
///
/// For `(force: bool, note: text?)` these are `(false, none)`, `(true, none)`, `(false, unknown)`
/// and `(true, unknown)`. The last two would be enough. The first two are added, and come first,
/// because they hold no unknown value. Their outcomes need fewer guesses and make plainer examples.
pub(crate) fn argument_combinations(parameters: &RecordType) -> Vec<Arguments> {
    let mut combinations = vec![Arguments::new()];
    for (_, ty) in &parameters.fields {
        let values = abstract_values(ty, combinations.len());

        let mut extended = Vec::new();
        for earlier in &combinations {
            for value in &values {
                extended.push(earlier.iter().chain([value]).cloned().collect());
            }
        }
        combinations = extended;
    }

    let without_data =
        combinations.iter().filter_map(|arguments| omit_optional_data(arguments, parameters));
    without_data.chain(combinations.iter().cloned()).collect()
}

/// The values to try for one parameter: each value of a `bool` or an enum, and otherwise `Unknown`.
/// A `bool` or an enum is unknown too if it would make too many combinations.
fn abstract_values(ty: &Type, combinations_so_far: usize) -> Vec<Value> {
    let Some(count) = ty.non_optional().cardinality() else { return vec![Value::Unknown] };
    if combinations_so_far * count as usize > limits::MAX_ARGUMENT_COMBINATIONS {
        return vec![Value::Unknown];
    }

    let mut values = Vec::new();
    if ty.is_optional() {
        values.push(Value::None);
    }
    values.extend((0..count).map(|index| ty.non_optional().nth_value(index)));
    values
}

/// `arguments` with each unknown optional left out, or `None` if there is no such argument.
fn omit_optional_data(arguments: &Arguments, parameters: &RecordType) -> Option<Arguments> {
    let mut reduced = arguments.clone();
    for (value, (_, ty)) in reduced.iter_mut().zip(&parameters.fields) {
        if value.is_unknown() && ty.is_optional() {
            *value = Value::None;
        }
    }

    if reduced == *arguments { None } else { Some(reduced) }
}
