//! Finds out why a request got its answer, in the policy's own words.
//!
//! Deciding records only a [`DecisionCause`], in order to stay fast. From that, this module finds
//! the clause that decided and reads again the values that its conditions used.

use std::borrow::Cow;

use super::decision::{Decision, DecisionCause};
use super::explanation::{DecidingPart, Explanation, NamedValues, truncate};
use super::oracle::ConcreteOracle;
use super::request::{Request, RequestKind};
use super::scope::EvalScope;
use super::session::Session;
use crate::base::diagnostic::{Span, closest_name};
use crate::base::value::{RecordType, Type, TypedValue};
use crate::engine::policy::{
    Expr, ExprInput, Field, OpDefinition, OpId, Policy, StateId, UnguardedAnswer,
};

/// The clause of a policy that gave an answer.
#[derive(Default)]
pub(crate) struct DecidingClause<'p> {
    /// Where the clause is written. The engine's own refusals are written nowhere.
    pub span: Option<Span>,
    /// The conditions on which the answer depended.
    pub conditions: Vec<&'p Expr>,
}

impl Policy {
    /// Says why [`Policy::decide`] answers a request as it does.
    pub fn explain(&self, session: &Session, request: &Request) -> Explanation {
        let decision = self.decide(session, request);
        let message = self.decision_message(decision, request);
        if matches!(decision.cause, DecisionCause::Error(_) | DecisionCause::BadRequest) {
            return Explanation { message, ..Explanation::default() };
        }

        let clause = self.find_deciding_clause(decision, request);
        let part = match (request.as_call(), decision.cause) {
            (Some(call), DecisionCause::Rule(_) | DecisionCause::Default) => {
                call.all_parts().nth(decision.part_index as usize)
            }
            _ => None,
        };

        let mut values = NamedValues::new();
        let depends_on_state = matches!(
            decision.cause,
            DecisionCause::State | DecisionCause::Noop | DecisionCause::Transition(_)
        );
        if depends_on_state {
            values.insert("state".to_owned(), session.state(self).into());
        }

        let oracle = ConcreteOracle::default();
        let scope = EvalScope { part, ..EvalScope::new(session, request, &oracle) };
        for condition in clause.conditions {
            self.collect_values_read(&scope, condition, &mut values);
        }

        Explanation {
            message,
            clause: clause.span.map(|span| self.clause_text(span)),
            position: clause.span.map(|span| self.position(span)),
            part: part.map(DecidingPart::new),
            values,
        }
    }

    /// The text of the decision's reason, with details where the engine itself refused.
    fn decision_message(&self, decision: Decision, request: &Request) -> String {
        let Some(reason) = decision.reason else {
            return pass_message(decision.cause).to_owned();
        };
        let reason_text = &self[reason].message;

        let details = match (decision.cause, &request.kind) {
            (DecisionCause::Error(error), _) => error.to_string(),
            (DecisionCause::BadRequest, RequestKind::UnknownOp(name)) => {
                match closest_name(name, self.ops.iter().map(|op| op.name.as_str())) {
                    Some(suggestion) => format!("did you mean `{suggestion}`?"),
                    None => format!("`{name}`"),
                }
            }
            (DecisionCause::BadRequest, _) => {
                request.why_malformed.as_deref().unwrap_or_default().to_owned()
            }
            (DecisionCause::Role, RequestKind::Op(op)) => self.describe_senders(*op),
            (DecisionCause::Role, _) => "the policy has no such role".to_owned(),
            _ => return reason_text.to_string(),
        };
        format!("{reason_text}: {details}")
    }

    /// Says which roles may send an op.
    fn describe_senders(&self, id: OpId) -> String {
        let op = &self[id];
        let roles: Vec<&str> = self.senders(id).map(|role| self.role_name(role)).collect();
        format!("`{}` needs `{}`, so it comes from {}", op.name, op.needs, roles.join(" or "))
    }

    /// The clause that gave `decision`, which is this policy's answer to `request`.
    pub(crate) fn find_deciding_clause(
        &self,
        decision: Decision,
        request: &Request,
    ) -> DecidingClause<'_> {
        let op = match request.kind {
            RequestKind::Op(op) => Some(&self[op]),
            _ => None,
        };

        match (decision.cause, op) {
            (DecisionCause::Rule(id), _) => {
                let rule = &self[id];
                DecidingClause { span: Some(rule.span), conditions: vec![&rule.when] }
            }
            (DecisionCause::Default, _) => {
                let conditions = self.default.unless.iter().collect();
                DecidingClause { span: self.default.span, conditions }
            }
            (DecisionCause::Role, Some(op)) => {
                DecidingClause { span: Some(op.span), conditions: Vec::new() }
            }
            (DecisionCause::Transition(index), Some(op)) => {
                let transition = &op.transitions[index as usize];
                let conditions = transition.when.iter().collect();
                DecidingClause { span: Some(transition.span), conditions }
            }
            (DecisionCause::Refusal(index), Some(op)) => {
                let refusal = &op.refusals[index as usize];
                DecidingClause { span: Some(refusal.span), conditions: vec![&refusal.when] }
            }
            (DecisionCause::State | DecisionCause::Noop, Some(op)) => {
                self.clause_without_transition(op, decision.state)
            }
            (DecisionCause::State, None) => {
                DecidingClause { span: self[decision.state].span, conditions: Vec::new() }
            }
            _ => DecidingClause::default(),
        }
    }

    /// The clause that answers `op` in `state` when it takes no transition. Its conditions are the
    /// guards of the transitions that were tried, none of which held.
    fn clause_without_transition<'p>(
        &self,
        op: &'p OpDefinition,
        state: StateId,
    ) -> DecidingClause<'p> {
        let cell = &op.table[state.index()];
        let span = match cell.otherwise {
            UnguardedAnswer::Noop(span) | UnguardedAnswer::Refuse(_, Some(span)) => Some(span),
            _ => self[state].span,
        };

        let transitions = cell.guarded.iter().map(|index| &op.transitions[*index as usize]);
        let guards = transitions.filter_map(|transition| transition.when.as_ref());
        DecidingClause { span, conditions: guards.collect() }
    }

    /// The text of the clause at `span`, on one line of bounded length.
    fn clause_text(&self, span: Span) -> String {
        let spanned_text = self.text(span);
        if spanned_text.contains(char::is_whitespace) {
            return to_one_line(spanned_text);
        }

        // The span of a declaration is only its name, so the whole of that line is shown. If the
        // next line is indented further, the declaration goes on there.
        let source = &self.sources[span.file as usize];
        let line_start = source.line_at(span.start as usize).start;
        let mut lines = source.text[line_start..].lines();
        let first_line = lines.next().unwrap_or_default();
        let next_line = lines.next().unwrap_or_default();

        let indentation = |line: &str| line.find(|character: char| !character.is_whitespace());
        if indentation(next_line) > indentation(first_line) {
            return to_one_line(&format!("{first_line} …"));
        }
        to_one_line(first_line)
    }

    /// Adds to `values` each value that `condition` reads, under the name that the policy uses.
    pub(crate) fn collect_values_read(
        &self,
        scope: &EvalScope<'_, ConcreteOracle>,
        condition: &Expr,
        values: &mut NamedValues,
    ) {
        let parameters = scope.request.and_then(|request| request.parameters(self));

        condition.for_each_read(|read| {
            let Some((name, ty)) = self.name_and_type(read, parameters) else { return };
            if values.contains_key(&name) {
                return;
            }

            let value = match (read, scope.part) {
                // For a part that stands for many paths, this shows their folder.
                (ExprInput::Part(Field::Path), Some(part)) => Ok(Cow::Borrowed(&part.subject)),
                _ => scope.read(read),
            };
            if let Ok(value) = value {
                values.insert(name, TypedValue(&value, &ty).to_json());
            }
        });
    }

    /// The name by which a policy reads `read`, and its type. The item of an `any` or `all` has no
    /// one value to show, so it gives `None`.
    fn name_and_type(
        &self,
        read: ExprInput,
        parameters: Option<&RecordType>,
    ) -> Option<(String, Type)> {
        match read {
            ExprInput::Var(var) => Some((self[var].name.to_string(), self[var].ty.clone())),
            ExprInput::Argument(index) => {
                let (name, ty) = parameters?.fields.get(index as usize)?;
                Some((format!("args.{name}"), ty.clone()))
            }
            ExprInput::Role => Some(("role".to_owned(), Type::Enum(self.names.roles.clone()))),
            ExprInput::Tool => Some(("tool".to_owned(), Type::Text)),
            ExprInput::Part(field) => Some((field.name().to_owned(), field.ty())),
            ExprInput::Fact(fact) => Some((fact.name().to_owned(), fact.ty())),
            ExprInput::Item(_) => None,
        }
    }
}

fn pass_message(cause: DecisionCause) -> &'static str {
    match cause {
        DecisionCause::Noop => "the op changes nothing in this state",
        DecisionCause::Rule(_) => "a rule passes the call",
        DecisionCause::Default => "no rule covers the call, and the default is lifted",
        _ => "the op is legal in this state",
    }
}

/// Joins the words of `text` with single spaces, and cuts the result short if it is long.
fn to_one_line(text: &str) -> String {
    let words: Vec<&str> = text.split_whitespace().collect();
    truncate(&words.join(" "))
}
