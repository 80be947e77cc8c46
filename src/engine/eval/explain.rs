//! Why a request got its answer, in the policy's own words.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{ConcreteOracle, Decision, DecisionCause, EvalScope, Request, RequestKind, Session};
use crate::base::diagnostic::{Position, Span, closest, printable};
use crate::base::value::{Type, TypedValue};
use crate::engine::parts::{Part, PartKind};
use crate::engine::policy::{Expr, Field, Otherwise, Policy, Read};

type Values = serde_json::Map<String, serde_json::Value>;

/// What decided a request. `Display` shows it to a person.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Explanation {
    /// The text of the reason, or what passed the request.
    pub message: String,
    /// The clause that decided, or the first line of the rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clause: Option<String>,
    /// Where that stands.
    #[serde(flatten)]
    pub position: Option<Position>,
    /// The part of a call that decided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<DecidingPart>,
    /// What the deciding condition read.
    #[serde(skip_serializing_if = "Values::is_empty")]
    pub values: Values,
}

/// The part of a call that decided its verdict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DecidingPart {
    /// `read`, `write`, `delete`, `fetch`, `run`, `call` or `unknown`.
    pub kind: String,
    /// What is read, written or deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// What is fetched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Why an `unknown` part could not be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    /// The word of the command that names the path or the URL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operand: Option<String>,
    /// The simple command that it comes from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

impl Policy {
    /// Why [`Policy::decide`] answers a request as it does.
    pub fn explain(&self, session: &Session, request: &Request) -> Explanation {
        let decision = self.decide(session, request);
        let message = self.message(decision, request);
        if matches!(decision.cause, DecisionCause::Fault(_) | DecisionCause::Flaw) {
            return Explanation { message, ..Explanation::default() };
        }
        let (span, conditions) = self.deciding_clause(decision, request);
        let part = match (&request.intent, decision.cause) {
            (RequestKind::Call(call), DecisionCause::Rule(_) | DecisionCause::Default) => {
                call.all_parts().nth(decision.part as usize)
            }
            _ => None,
        };
        let oracle = ConcreteOracle::default();
        let scope = EvalScope::new(session, request, &oracle);
        let scope = part.map_or(scope, |part| scope.on(part));
        let mut values = Values::new();
        if matches!(
            decision.cause,
            DecisionCause::State | DecisionCause::Noop | DecisionCause::Transition(_)
        ) {
            values.insert("state".to_owned(), session.state(self).into());
        }
        for condition in conditions {
            self.values_read(&scope, condition, &mut values);
        }
        let (clause, position) =
            (span.map(|span| self.clause_text(span)), span.map(|span| self.position(span)));
        Explanation { message, clause, position, part: part.map(DecidingPart::of), values }
    }

    fn message(&self, decision: Decision, request: &Request) -> String {
        let Some(reason) = decision.reason else {
            let passed = match decision.cause {
                DecisionCause::Noop => "the op changes nothing in this state",
                DecisionCause::Rule(_) => "a rule passes the call",
                DecisionCause::Default => "no rule covers the call, and the default is lifted",
                _ => "the op is legal in this state",
            };
            return passed.to_owned();
        };
        let detail = match (decision.cause, &request.intent) {
            (DecisionCause::Fault(fault), _) => fault.to_string(),
            (DecisionCause::Flaw, RequestKind::UnknownOp(name)) => {
                match closest(name, self.ops.iter().map(|op| op.name.as_str())) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => format!("`{name}`"),
                }
            }
            (DecisionCause::Flaw, _) => request.flaw.as_deref().unwrap_or_default().to_owned(),
            (DecisionCause::Role, RequestKind::Op(op)) => {
                let senders: Vec<&str> =
                    self.senders(*op).map(|role| self.role_name(role)).collect();
                format!(
                    "`{}` needs `{}`, so it comes from {}",
                    self[*op].name,
                    self[*op].needs,
                    senders.join(" or ")
                )
            }
            (DecisionCause::Role, _) => "the policy has no such role".to_owned(),
            _ => return self[reason].message.to_string(),
        };
        format!("{}: {detail}", self[reason].message)
    }

    /// Where the answer is written, and the conditions on which it turned.
    pub(crate) fn deciding_clause(
        &self,
        decision: Decision,
        request: &Request,
    ) -> (Option<Span>, Vec<&Expr>) {
        let op = if let RequestKind::Op(op) = request.intent { Some(&self[op]) } else { None };
        match (decision.cause, op) {
            (DecisionCause::Rule(rule), _) => (Some(self[rule].span), vec![&self[rule].when]),
            (DecisionCause::Default, _) => {
                (self.default.span, self.default.unless.iter().collect())
            }
            (DecisionCause::Role, Some(op)) => (Some(op.span), Vec::new()),
            (DecisionCause::Transition(place), Some(op)) => {
                let transition = &op.transitions[place as usize];
                (Some(transition.span), transition.when.iter().collect())
            }
            (DecisionCause::Refusal(place), Some(op)) => {
                let refusal = &op.refusals[place as usize];
                (Some(refusal.span), vec![&refusal.when])
            }
            (DecisionCause::State | DecisionCause::Noop, Some(op)) => {
                let cell = &op.table[decision.state.index()];
                let guards = cell
                    .guarded
                    .iter()
                    .filter_map(|place| op.transitions[*place as usize].when.as_ref());
                let span = match cell.otherwise {
                    Otherwise::Noop(span) | Otherwise::Refuse(_, Some(span)) => Some(span),
                    _ => self[decision.state].span,
                };
                (span, guards.collect())
            }
            (DecisionCause::State, None) => (self[decision.state].span, Vec::new()),
            _ => (None, Vec::new()),
        }
    }

    /// The clause at `span`, on one line of bounded length. A declaration's span is its name alone,
    /// so of that there is the first line.
    fn clause_text(&self, span: Span) -> String {
        let folded = |text: &str| shortened(&text.split_whitespace().collect::<Vec<_>>().join(" "));
        if self.text(span).contains(char::is_whitespace) {
            return folded(self.text(span));
        }
        let source = &self.sources[span.file as usize];
        let mut lines = source.text[source.line_of(span.start as usize).1..].lines();
        let [first, next] = [lines.next(), lines.next()].map(Option::unwrap_or_default);
        let margin = |line: &str| line.find(|c: char| !c.is_whitespace());
        folded(&format!("{first}{}", if margin(next) > margin(first) { " …" } else { "" }))
    }

    /// Adds to `values` each thing that `condition` reads, under the name that the policy gives it.
    pub(crate) fn values_read(
        &self,
        scope: &EvalScope<'_, ConcreteOracle>,
        condition: &Expr,
        values: &mut Values,
    ) {
        let parameters = scope.request.and_then(|request| request.parameters(self));
        condition.for_each_read(|read| {
            let (name, ty) = match read {
                Read::Var(var) => (self[var].name.to_string(), self[var].ty.clone()),
                Read::Argument(place) => {
                    match parameters.and_then(|record| record.fields.get(place as usize)) {
                        Some((name, ty)) => (format!("args.{name}"), ty.clone()),
                        None => return,
                    }
                }
                Read::Role => ("role".to_owned(), Type::Enum(self.names.roles.clone())),
                Read::Tool => ("tool".to_owned(), Type::Text),
                Read::Part(field) => (field.name().to_owned(), field.ty()),
                Read::Fact(fact) => (fact.name().to_owned(), fact.ty()),
                Read::Item(_) => return,
            };
            if values.contains_key(&name) {
                return;
            }
            let value = match (read, scope.part) {
                (Read::Part(Field::Path), Some(part)) => Ok(Cow::Borrowed(&part.subject)),
                _ => scope.read(read),
            };
            if let Ok(value) = value {
                values.insert(name, TypedValue(&value, &ty).to_json());
            }
        });
    }
}

impl DecidingPart {
    fn of(part: &Part) -> Self {
        let subject = |applies: bool| part.subject.as_str().filter(|_| applies).map(str::to_owned);
        Self {
            kind: part.kind.name().to_owned(),
            path: subject(part.kind.has_path()),
            url: subject(part.kind == PartKind::Fetch),
            why: subject(part.kind == PartKind::Unknown),
            operand: (!part.operand.is_empty()).then(|| shortened(&part.operand)),
            command: part.command.as_ref().map(|command| command.text.to_string()),
        }
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.message))?;
        if let (Some(position), Some(clause)) = (&self.position, &self.clause) {
            write!(f, "\n  by   {} ({position})", printable(clause))?;
        }
        if let Some(part) = self.part.as_ref().filter(|part| part.kind != PartKind::Call.name()) {
            let subject = [&part.path, &part.url, &part.why]
                .into_iter()
                .flatten()
                .map(|subject| format!(" {subject}"));
            let operand = part.operand.iter().map(|operand| format!(", from `{operand}`"));
            let command =
                part.command.iter().map(|command| format!(" in `{}`", shortened(command)));
            write!(
                f,
                "\n  on   {}{}",
                part.kind,
                printable(&subject.chain(operand).chain(command).collect::<String>())
            )?;
        }
        if !self.values.is_empty() {
            write!(f, "\n  with {}", show_values(&self.values))?;
        }
        Ok(())
    }
}

/// `name = value` for each.
pub(crate) fn show_values(values: &Values) -> String {
    let each = values.iter().map(|(name, value)| {
        let value = if value.is_null() { "none".to_owned() } else { shortened(&value.to_string()) };
        format!("{name} = {}", printable(&value))
    });
    each.collect::<Vec<_>>().join(", ")
}

fn shortened(text: &str) -> String {
    const LONGEST: usize = 200;
    let end = text.floor_char_boundary(LONGEST);
    format!("{}{}", &text[..end], if end < text.len() { "…" } else { "" })
}
