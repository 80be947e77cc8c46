//! Turns a path through the state graph into a trace, by replaying it on a real session.
//!
//! The graph treats data as unknown, so a path may hold a step that no real session would take.
//! Each step is therefore tried with sample data in the real evaluator. A step that doesn't turn
//! out as the path says is marked as depending on data, and the session is put back on the path.

use super::graph::StateGraph;
use super::moves::MoveKind;
use super::sample::fill_unknown_arguments;
use super::trace::TraceStep;
use super::{StateEdge, StateIndex};
use crate::base::value::path::BaseDirs;
use crate::base::value::{TypedValue, Value};
use crate::engine::eval::{
    Arguments, FiredTrip, NamedValues, Request, RequestKind, Session, ToolCall,
};
use crate::engine::policy::{Policy, RoleId, Verdict};

/// The name that stands for any tool which the policy doesn't declare.
const ANY_TOOL: &str = "*";

impl StateGraph<'_> {
    /// The trace of a path that begins at the start.
    pub fn trace(&self, path: &[StateEdge]) -> Vec<TraceStep> {
        let mut session = self.policy.blank_session();
        self.move_table.layout.move_to_start(self.policy, &mut session);

        let mut replayer = PathReplayer { graph: self, session, fired_this_round: Vec::new() };
        path.iter().map(|edge| replayer.replay_edge(edge)).collect()
    }
}

/// A real session that follows a path.
struct PathReplayer<'g> {
    graph: &'g StateGraph<'g>,
    session: Session,
    /// The trips that have fired since the last request.
    fired_this_round: Vec<FiredTrip>,
}

impl PathReplayer<'_> {
    fn replay_edge(&mut self, edge: &StateEdge) -> TraceStep {
        let graph = self.graph;
        let policy = graph.policy;
        let made = graph.move_of(edge);
        let role = self.role_to_show(edge);

        let request = match &made.kind {
            MoveKind::Op(op, arguments) => {
                let arguments = fill_unknown_arguments(arguments, &policy[*op].parameters);
                Some(Request::new(policy, RequestKind::Op(*op), role, arguments))
            }
            MoveKind::Call(request) => Some(sample_call(policy, request)),
            MoveKind::Trip(_) => None,
        };

        let mut happened = self.fire_trips_up_to(edge);
        if let Some(request) = &request {
            happened &= self.send(request);
        }
        let is_reproduced = happened && graph.find_state(&self.session) == Some(edge.to);
        self.jump_to(edge.to);

        let call = request.as_ref().and_then(Request::as_call);
        let after = graph.session(edge.to);
        TraceStep {
            role: policy.role_name(role).to_owned(),
            op: made.op(policy).map(|op| policy[op].name.to_string()),
            tool: call.and_then(|call| call.name.as_str()).map(str::to_owned),
            trip: made.trip().map(|trip| policy[trip].name.to_string()),
            args: request.map(|request| given_arguments(policy, &request)).unwrap_or_default(),
            state: after.state(policy).to_owned(),
            vars: changed_vars(policy, &graph.session(edge.from), &after),
            depends_on_data: !(edge.is_certain && self.is_only_outcome(edge) && is_reproduced),
        }
    }

    /// The role under which the move of `edge` is shown. An untrusted one comes first, since that
    /// is the one that a reader needs to know about.
    fn role_to_show(&self, edge: &StateEdge) -> RoleId {
        let policy = self.graph.policy;
        let made = self.graph.move_of(edge);
        if made.trip().is_some() {
            return policy.engine_role();
        }

        let role = made.roles.iter().min_by_key(|role| !policy[*role].untrusted);
        role.unwrap_or(policy.no_role())
    }

    /// Fires the trips that a real session would fire before `edge`, and `edge` itself if it is a
    /// trip. Returns false if another trip left the path first, or if `edge`'s trip did not fire.
    fn fire_trips_up_to(&mut self, edge: &StateEdge) -> bool {
        let graph = self.graph;
        let expected_trip = graph.move_of(edge).trip();

        while let Some(fired) =
            graph.policy.fire_next_trip(&mut self.session, &self.fired_this_round)
        {
            let is_expected = Some(fired.trip) == expected_trip;
            self.fired_this_round.push(fired);
            if is_expected {
                return true;
            }
            if graph.find_state(&self.session) != Some(edge.from) {
                self.jump_to(edge.from);
                return false;
            }
        }
        expected_trip.is_none()
    }

    /// Applies a request, as if a person approved it. Returns whether its move happened: an op must
    /// pass, but a call is a move even when it is refused.
    fn send(&mut self, request: &Request) -> bool {
        self.fired_this_round.clear();

        let policy = self.graph.policy;
        let applied = policy.apply_without_trips(Verdict::Review, &mut self.session, request);
        applied.decision.verdict == Verdict::Pass || request.as_call().is_some()
    }

    /// Gives the session the finite part of `state`, and leaves its data alone.
    fn jump_to(&mut self, state: StateIndex) {
        self.graph.move_table.layout.unpack(self.graph.states.get(state), &mut self.session);
    }

    /// Whether the move of `edge` can lead nowhere else, apart from changing nothing.
    fn is_only_outcome(&self, edge: &StateEdge) -> bool {
        let edges = self.graph.edges(edge.from);
        let mut outcomes = edges.iter().filter(|outcome| outcome.move_index == edge.move_index);
        outcomes.all(|outcome| outcome.to == edge.to || outcome.to == edge.from)
    }
}

/// A real call, with sample data, of the kind that `abstract_request` stands for.
fn sample_call(policy: &Policy, abstract_request: &Request) -> Request {
    let mut arguments = Arguments::new();
    let call = match abstract_request.as_call().and_then(|call| call.tool) {
        Some(tool) => {
            let parameters = &policy[tool].parameters;
            arguments = fill_unknown_arguments(&abstract_request.arguments, parameters);
            ToolCall::split(policy, tool, &arguments, BaseDirs::default())
        }
        None => ToolCall::undeclared(Value::text(ANY_TOOL)),
    };

    Request::new(policy, RequestKind::Call(call), abstract_request.role, arguments)
}

/// The arguments of `request` by name, without those that are absent.
fn given_arguments(policy: &Policy, request: &Request) -> NamedValues {
    let mut given = NamedValues::new();
    let Some(parameters) = request.parameters(policy) else { return given };

    for ((name, ty), value) in parameters.fields.iter().zip(&request.arguments) {
        if *value != Value::None {
            given.insert(name.to_string(), TypedValue(value, ty).to_json());
        }
    }
    given
}

/// The new values of the vars that differ between two sessions, without the lifecycle state.
fn changed_vars(policy: &Policy, before: &Session, after: &Session) -> NamedValues {
    let values = before.vars.iter().zip(&after.vars);

    let mut changed = NamedValues::new();
    for (var, (old_value, new_value)) in policy.vars.iter().zip(values).skip(1) {
        if old_value != new_value {
            changed.insert(var.name.to_string(), TypedValue(new_value, &var.ty).to_json());
        }
    }
    changed
}
