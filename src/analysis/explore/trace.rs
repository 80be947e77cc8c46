//! Paths as people read them, each replayed through the real evaluator.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{MoveKind, StateEdge, StateGraph};
use crate::base::diagnostic::printable;
use crate::base::value::path::BaseDirs;
use crate::base::value::{RecordType, Type, TypedValue, Value};
use crate::engine::eval::{
    Arguments, FiredTrip, Request, RequestKind, Session, ToolCall, show_values,
};
use crate::engine::parts::parse_url;
use crate::engine::policy::{Policy, Verdict};

type Values = serde_json::Map<String, serde_json::Value>;

/// The name that stands for any tool which the policy doesn't declare.
const ANY_TOOL: &str = "*";

/// One move of a trace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TraceStep {
    /// Who makes it. A trip's is `engine`.
    pub role: String,
    /// The op that it sends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub op: Option<String>,
    /// The tool that it calls. `*` is any that the policy doesn't declare.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// The trip that sends the op.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trip: Option<String>,
    /// Its arguments, with an example for each that is data.
    #[serde(skip_serializing_if = "Values::is_empty")]
    pub args: Values,
    /// The state after it.
    pub state: String,
    /// The `bool` and enum vars that it changes.
    #[serde(skip_serializing_if = "Values::is_empty")]
    pub vars: Values,
    /// Whether it happens only for some data, or for some timing of the trips.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub leans_on_data: bool,
}

impl StateGraph<'_> {
    /// A path from the start. A step is marked unless it is sure, and really happens so.
    pub fn trace(&self, path: &[StateEdge]) -> Vec<TraceStep> {
        let mut replay =
            Replay { graph: self, session: self.policy.blank_session(), fired: Vec::new() };
        self.moves.layout.start(self.policy, &mut replay.session);
        path.iter().map(|edge| replay.step(edge)).collect()
    }
}

struct Replay<'g> {
    graph: &'g StateGraph<'g>,
    session: Session,
    /// The trips that have fired since the last request.
    fired: Vec<FiredTrip>,
}

impl Replay<'_> {
    fn step(&mut self, edge: &StateEdge) -> TraceStep {
        let (graph, policy) = (self.graph, self.graph.policy);
        let by = graph.by(edge);
        let role =
            by.roles.iter().min_by_key(|role| !policy[*role].untrusted).unwrap_or(policy.no_role());
        let mut step =
            TraceStep { role: policy.role_name(role).to_owned(), ..TraceStep::default() };
        step.op = by.op(policy).map(|op| policy[op].name.to_string());
        let request = match &by.act {
            MoveKind::Op(op, given) => Some(Request::new(
                policy,
                RequestKind::Op(*op),
                role,
                samples(given, &policy[*op].parameters),
            )),
            MoveKind::Call(request) => Some(example_call(policy, request, &mut step)),
            MoveKind::Trip(trip) => {
                step.role = policy.role_name(policy.engine_role()).to_owned();
                step.trip = Some(policy[*trip].name.to_string());
                None
            }
        };
        let in_turn = self.run_trips(edge);
        let happens = match request {
            None => in_turn,
            Some(request) => {
                let fields = request
                    .parameters(policy)
                    .into_iter()
                    .flat_map(|record| &record.fields)
                    .zip(&request.arguments);
                let given = fields.filter(|(_, value)| **value != Value::None);
                step.args = given
                    .map(|((name, ty), value)| (name.to_string(), TypedValue(value, ty).to_json()))
                    .collect();
                self.fired.clear();
                let (decision, _) = policy.step(Verdict::Review, &mut self.session, &request);
                in_turn && (decision.verdict == Verdict::Pass || step.tool.is_some())
            }
        };
        let is_one_way = graph
            .edges(edge.from)
            .iter()
            .all(|other| other.by != edge.by || [edge.to, edge.from].contains(&other.to));
        step.leans_on_data =
            !(edge.sure && is_one_way && happens && graph.find(&self.session) == Some(edge.to));
        graph.moves.layout.unpack(graph.states.get(edge.to), &mut self.session);

        let (before, after) = (graph.session(edge.from), graph.session(edge.to));
        let vars = policy
            .vars
            .iter()
            .zip(before.vars.iter().zip(&after.vars))
            .skip(1)
            .filter(|(_, (old, new))| old != new);
        step.vars = vars
            .map(|(var, (_, new))| (var.name.to_string(), TypedValue(new, &var.ty).to_json()))
            .collect();
        TraceStep { state: after.state(policy).to_owned(), ..step }
    }

    /// Fires what a real session would fire before `edge`, and the edge itself if it is a trip.
    /// Says whether that left the edge its turn.
    fn run_trips(&mut self, edge: &StateEdge) -> bool {
        let graph = self.graph;
        let own = if let MoveKind::Trip(trip) = graph.by(edge).act { Some(trip) } else { None };
        while let Some(next) = graph.policy.fire_next_trip(&mut self.session, &self.fired) {
            let is_own = Some(next.trip) == own;
            self.fired.push(next);
            if is_own {
                return true;
            }
            if graph.find(&self.session) != Some(edge.from) {
                graph.moves.layout.unpack(graph.states.get(edge.from), &mut self.session);
                return false;
            }
        }
        own.is_none()
    }
}

fn example_call(policy: &Policy, request: &Request, step: &mut TraceStep) -> Request {
    let arguments = request
        .parameters(policy)
        .map(|record| samples(&request.arguments, record))
        .unwrap_or_default();
    let call = match &request.intent {
        RequestKind::Call(ToolCall { tool: Some(tool), .. }) => {
            ToolCall::split(policy, *tool, &arguments, BaseDirs::default())
        }
        _ => ToolCall::undeclared(Value::text(ANY_TOOL)),
    };
    step.tool = call.name.as_str().map(str::to_owned);
    Request::new(policy, RequestKind::Call(call), request.role, arguments)
}

fn samples(arguments: &[Value], parameters: &RecordType) -> Arguments {
    let each = arguments.iter().zip(&parameters.fields);
    each.map(
        |(value, (_, ty))| if value.is_unknown() { sample(ty.present()) } else { value.clone() },
    )
    .collect()
}

/// Some plain value of a type.
pub(crate) fn sample(ty: &Type) -> Value {
    match ty {
        Type::Never | Type::Optional(_) => Value::None,
        Type::Bool | Type::Enum(_) => ty.nth(0),
        Type::Int | Type::Decimal => Value::Int(1),
        Type::Duration => Value::Duration(1_000),
        Type::Text => Value::text("x"),
        Type::Path => Value::text("/x"),
        Type::Url => {
            parse_url("https://example.com/").map_or(Value::None, |url| Value::Url(Arc::new(url)))
        }
        Type::Json => Value::Json(Arc::new(serde_json::Map::new().into())),
        Type::List(_) => Value::empty_list(),
        Type::Record(record) => {
            Value::List(record.fields.iter().map(|(_, ty)| sample(ty)).collect())
        }
    }
}

/// As a step of a `test`, then what it leads to.
impl fmt::Display for TraceStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verb, name) =
            self.tool.as_ref().map_or(("sends", self.op.as_ref()), |tool| ("calls", Some(tool)));
        let who =
            self.trip.as_ref().map_or_else(|| self.role.clone(), |trip| format!("trip {trip}"));
        let arguments: Vec<String> =
            self.args.iter().map(|(name, value)| format!("{name}: {value}")).collect();
        let arguments = if arguments.is_empty() {
            String::new()
        } else {
            format!("({})", arguments.join(", "))
        };
        let who = if who.is_empty() { "the agent" } else { &who };
        f.write_str(&printable(&format!(
            "{who} {verb} {}{arguments} → {}",
            name.map_or("", String::as_str),
            self.state
        )))?;
        if !self.vars.is_empty() {
            write!(f, ", {}", show_values(&self.vars))?;
        }
        f.write_str(if self.leans_on_data { "  (for some data)" } else { "" })
    }
}
