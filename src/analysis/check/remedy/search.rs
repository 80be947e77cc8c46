//! The breadth-first search for a remedy. The refused request is called the *goal*.
//!
//! The search applies real ops to copies of the real session until the goal passes. To keep it
//! small, it first works out which vars the goal depends on. It tries only the ops that change
//! those vars, and takes two sessions that agree on them as the same.

use rustc_hash::FxHashSet;

use super::RemedyStep;
use crate::analysis::check::candidate_values::{CandidateValues, combinations};
use crate::base::value::{TypedFields, Value};
use crate::engine::eval::{Request, RequestKind, Session};
use crate::engine::policy::{Expr, ExprInput, OpId, Policy, RoleId, VarId, Verdict};

/// The most ops that one search tries.
const MAX_OPS_TRIED: usize = 50_000;
/// Every combination of an op's arguments is tried, if there are at most this many.
const MAX_ARGUMENT_COMBINATIONS: usize = 64;

/// One search in progress.
pub(super) struct RemedySearch<'a> {
    policy: &'a Policy,
    goal: &'a Request,
    /// Two sessions that agree on these vars count as the same.
    relevant_vars: Vec<VarId>,
    /// The requests that are tried in each session.
    moves: Vec<OpMove>,
    /// Each session that has been reached, in breadth-first order. The first is the start.
    reached: Vec<ReachedSession>,
}

/// An op with a sender and arguments.
struct OpMove {
    op: OpId,
    request: Request,
}

struct ReachedSession {
    session: Session,
    /// How the search got here. The start has none.
    arrival: Option<IncomingMove>,
}

#[derive(Clone, Copy)]
struct IncomingMove {
    /// An index into [`RemedySearch::reached`].
    from: usize,
    /// An index into [`RemedySearch::moves`].
    move_index: usize,
}

/// All that can affect the answer to one op, however indirectly.
pub(super) struct OpDependencies<'p> {
    /// The vars that the op reads, and those that any of `ops` read.
    vars: Vec<VarId>,
    /// The ops that change the lifecycle state or one of `vars`.
    ops: Vec<OpId>,
    /// The expressions of the op, and of `ops`.
    expressions: Vec<&'p Expr>,
}

/// Whether an op also depends on what makes a trip send it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TripDependence {
    Ignored,
    Followed,
}

impl<'a> RemedySearch<'a> {
    pub fn new(
        policy: &'a Policy,
        start: &Session,
        goal: &'a Request,
        dependencies: OpDependencies<'_>,
    ) -> Self {
        let mut candidates = CandidateValues::from_expressions(dependencies.expressions);
        let current_values = dependencies.vars.iter().map(|var| &start.vars[var.index()]);
        for value in goal.arguments.iter().chain(current_values) {
            candidates.add(value);
        }

        let mut moves = Vec::new();
        for op in dependencies.ops {
            let parameters = policy[op].parameters.fields.iter();
            let choices: Vec<_> = parameters.map(|(_, ty)| candidates.of_type(ty)).collect();

            // One sender stands for all, unless the op can tell them apart.
            let reads_role =
                policy.op_expressions(op).any(|expr| expr.reads(|read| read == ExprInput::Role));
            let sender_count = if reads_role { usize::MAX } else { 1 };
            for role in policy.senders(op).take(sender_count) {
                for arguments in combinations(&choices, MAX_ARGUMENT_COMBINATIONS) {
                    let mut request =
                        Request::new(policy, RequestKind::Op(op), role, arguments.into());
                    request.cwd.clone_from(&goal.cwd);
                    request.home.clone_from(&goal.home);
                    moves.push(OpMove { op, request });
                }
            }
        }

        let reached = vec![ReachedSession { session: start.clone(), arrival: None }];
        Self { policy, goal, relevant_vars: dependencies.vars, moves, reached }
    }

    /// Finds a shortest sequence of one to `max_steps` ops after which the goal passes.
    pub fn run(mut self, max_steps: usize) -> Option<Vec<RemedyStep>> {
        let mut seen = FxHashSet::from_iter([self.relevant_values(&self.reached[0].session)]);
        let mut ops_tried = 0;
        // The indexes of the sessions that the last step reached for the first time.
        let mut frontier = 0..1;

        for _ in 0..max_steps {
            for from in frontier.clone() {
                for (move_index, OpMove { request, .. }) in self.moves.iter().enumerate() {
                    let Some(session) = self.session_after(from, request) else { continue };
                    let goal_passes =
                        self.policy.decide(&session, self.goal).verdict == Verdict::Pass;
                    if goal_passes || seen.insert(self.relevant_values(&session)) {
                        let arrival = Some(IncomingMove { from, move_index });
                        self.reached.push(ReachedSession { session, arrival });
                    }
                    if goal_passes {
                        return Some(self.steps_to(self.reached.len() - 1));
                    }
                }

                ops_tried += self.moves.len();
                if ops_tried > MAX_OPS_TRIED {
                    return None;
                }
            }

            frontier = frontier.end..self.reached.len();
            if frontier.is_empty() {
                return None;
            }
        }
        None
    }

    /// Applies `request` to a copy of the session at index `from`, if it passes there.
    fn session_after(&self, from: usize, request: &Request) -> Option<Session> {
        let before = &self.reached[from].session;
        if self.policy.decide(before, request).verdict != Verdict::Pass {
            return None;
        }

        let mut session = before.clone();
        self.policy.apply(&mut session, request);
        Some(session)
    }

    fn relevant_values(&self, session: &Session) -> Vec<Value> {
        self.relevant_vars.iter().map(|var| session.vars[var.index()].clone()).collect()
    }

    /// Lists the ops that lead from the start to the session at `index`.
    fn steps_to(&self, mut index: usize) -> Vec<RemedyStep> {
        let mut steps = Vec::new();
        while let ReachedSession { session, arrival: Some(arrival) } = &self.reached[index] {
            steps.push(self.describe_step(*arrival, session));
            index = arrival.from;
        }
        steps.reverse();
        steps
    }

    fn describe_step(&self, arrival: IncomingMove, result: &Session) -> RemedyStep {
        let policy = self.policy;
        let OpMove { op, request } = &self.moves[arrival.move_index];

        // The search may have tried only one sender, and the step lists all that have this result.
        let has_same_result = |role: &RoleId| {
            let request = Request { role: *role, ..request.clone() };
            self.session_after(arrival.from, &request).as_ref() == Some(result)
        };
        let roles = policy.senders(*op).filter(has_same_result);

        let arguments =
            serde_json::to_value(TypedFields(&request.arguments, &policy[*op].parameters));
        RemedyStep {
            op: policy[*op].name.to_string(),
            roles: roles.map(|role| policy.role_name(role).to_owned()).collect(),
            args: arguments.and_then(serde_json::from_value).unwrap_or_default(),
            state: result.state(policy).to_owned(),
        }
    }
}

impl<'p> OpDependencies<'p> {
    /// Collects the dependencies of `goal`. Each op that is added may read more vars, which more
    /// ops may write, so this repeats until nothing is added.
    pub fn of(policy: &'p Policy, goal: OpId, trips: TripDependence) -> Self {
        let mut found = Self { vars: vec![VarId::STATE], ops: Vec::new(), expressions: Vec::new() };
        found.add_expressions(policy.op_expressions(goal));

        loop {
            let earlier_op_count = found.ops.len();
            for (op, id) in policy.ops.iter().zip((0..).map(OpId)) {
                let is_relevant = op.target_states().next().is_some()
                    || op.effects.iter().any(|effect| found.vars.contains(&effect.var));
                if is_relevant && !found.ops.contains(&id) {
                    found.add_op(policy, id, trips);
                }
            }

            if found.ops.len() == earlier_op_count {
                found.ops.sort_unstable();
                return found;
            }
        }
    }

    fn add_op(&mut self, policy: &'p Policy, op: OpId, trips: TripDependence) {
        self.ops.push(op);
        self.add_expressions(policy.op_expressions(op));
        if trips == TripDependence::Followed {
            for trip in policy.trips.iter().filter(|trip| trip.op == op) {
                self.add_expressions(trip.arguments.iter().chain([&trip.when]));
            }
        }
    }

    fn add_expressions(&mut self, expressions: impl Iterator<Item = &'p Expr>) {
        for expr in expressions {
            self.expressions.push(expr);
            expr.for_each_read(|read| {
                if let ExprInput::Var(var) = read
                    && !self.vars.contains(&var)
                {
                    self.vars.push(var);
                }
            });
        }
    }
}
