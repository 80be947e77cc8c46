//! The moves of a policy, and what each does to a packed state, as the evaluator tells it.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::ExploreError;
use super::layout::{Layout, Packed};
use crate::base::limits;
use crate::base::value::Truth;
use crate::engine::eval::{
    Arguments, Outcomes, Request, RequestKind, Session, ToolCall, argument_combinations,
};
use crate::engine::policy::{
    Expr, OpId, Otherwise, Policy, Read, RoleId, RoleSet, Rule, ToolId, TripId, VarId,
};

/// How many outcomes are kept, for all moves together, before they are forgotten.
pub(super) const MOST_REMEMBERED: usize = 1 << 18;

#[derive(Debug)]
pub(crate) struct Move {
    pub act: MoveKind,
    /// Whose move it is. A trip is the untrusted roles', and also that of whoever makes it due.
    pub roles: RoleSet,
    /// The bits on which its outcomes depend.
    pub(super) reads: Packed,
}

#[derive(Debug)]
pub(crate) enum MoveKind {
    /// With its `bool` and enum arguments spelt out, and the rest left out or unknown.
    Op(OpId, Arguments),
    Trip(TripId),
    Call(Box<Request>),
}

/// What one move does, in all states that agree on the bits that it reads.
#[derive(Debug, Default)]
pub(super) struct Effect {
    changes: Vec<Change>,
    /// Whether its op passes whatever the data. For a call, whether the data changes nothing.
    pub sure: bool,
    /// For a trip, whether its condition holds.
    pub due: Option<Truth>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Change {
    clear: Packed,
    set: Packed,
    noop: bool,
}

pub(super) struct Moves<'p> {
    policy: &'p Policy,
    pub layout: Layout,
    pub all: Vec<Move>,
    /// For each lifecycle state, the moves but for the ops that it refuses outright.
    possible: Vec<FixedBitSet>,
    memory: RefCell<Memory>,
}

struct Memory {
    /// One map for each move.
    effects: Vec<FxHashMap<Packed, Rc<Effect>>>,
    size: usize,
    /// How often the evaluator has run.
    judgements: usize,
    session: Session,
}

impl Effect {
    pub fn can_pass(&self) -> bool {
        !self.changes.is_empty()
    }
}

impl Move {
    /// The op that it sends, by hand or by a trip.
    pub fn op(&self, policy: &Policy) -> Option<OpId> {
        match self.act {
            MoveKind::Op(op, _) => Some(op),
            MoveKind::Trip(trip) => Some(policy[trip].op),
            MoveKind::Call(_) => None,
        }
    }

    /// Whether it can happen with no trusted role lifting a finger: it is a trip, a call, or an op
    /// of an untrusted role.
    pub fn is_unaided(&self, policy: &Policy) -> bool {
        let untrusted = policy.roles_where(|role| role.untrusted);
        match self.act {
            MoveKind::Trip(_) => true,
            MoveKind::Call(_) if untrusted.is_empty() => true,
            _ => self.roles.meets(untrusted),
        }
    }
}

impl<'p> Moves<'p> {
    pub fn new(
        policy: &'p Policy,
        start: &Session,
        allowed: impl Fn(&Move) -> bool,
    ) -> Result<Self, ExploreError> {
        let layout = Layout::new(policy, start)?;
        let mut all: Vec<Move> = ops(policy, &layout)
            .chain(trips(policy, &layout))
            .chain(calls(policy, &layout))
            .collect();
        all.retain(allowed);
        let memory = Memory {
            effects: vec![FxHashMap::default(); all.len()],
            size: 0,
            judgements: 0,
            session: layout.session(0),
        };
        let possible = |state: usize| {
            let is_refused = |by: &Move| {
                let MoveKind::Op(op, _) = by.act else { return false };
                let cell = &policy[op].table[state];
                cell.guarded.is_empty() && matches!(cell.otherwise, Otherwise::Refuse(..))
            };
            (0..all.len()).filter(|place| !is_refused(&all[*place])).collect()
        };
        let possible = (0..policy.states.len()).map(possible).collect();
        Ok(Self { policy, layout, all, possible, memory: RefCell::new(memory) })
    }

    /// Visits each outcome of each move in `state`: the move, the state after it, whether the move
    /// is sure to happen, and whether it is a no-op.
    #[inline]
    pub fn each_outcome(
        &self,
        state: Packed,
        mut visit: impl FnMut(u32, Packed, bool, bool),
    ) -> Result<(), ExploreError> {
        let memory = &mut *self.memory.borrow_mut();
        for place in self.possible[self.layout.place(VarId::STATE, state) as usize].ones() {
            let mut visit_all = |effect: &Effect| {
                let sure = effect.sure && effect.due != Some(Truth::Unknown);
                for change in effect.changes.iter().filter(|_| effect.due != Some(Truth::False)) {
                    visit(place as u32, state & !change.clear | change.set, sure, change.noop);
                }
            };
            match memory.effects[place].get(&(state & self.all[place].reads)) {
                Some(effect) => visit_all(effect),
                None => visit_all(&*self.learn(memory, place, state)?),
            }
        }
        Ok(())
    }

    /// What it has cost so far to work outcomes out, in moves that are only looked up.
    pub fn effort(&self) -> usize {
        const LOOKUPS_IN_A_JUDGEMENT: usize = 16;
        self.memory.borrow().judgements * LOOKUPS_IN_A_JUDGEMENT
    }

    /// The state as a session, in memory that the next move to be tried takes back.
    pub fn session(&self, state: Packed) -> RefMut<'_, Session> {
        let mut session = RefMut::map(self.memory.borrow_mut(), |memory| &mut memory.session);
        self.layout.unpack(state, &mut session);
        session
    }

    pub fn effect(&self, place: u32, state: Packed) -> Result<Rc<Effect>, ExploreError> {
        let (memory, place) = (&mut *self.memory.borrow_mut(), place as usize);
        let known = memory.effects[place].get(&(state & self.all[place].reads)).cloned();
        known.map_or_else(|| self.learn(memory, place, state), Ok)
    }

    #[cold]
    fn learn(
        &self,
        memory: &mut Memory,
        place: usize,
        state: Packed,
    ) -> Result<Rc<Effect>, ExploreError> {
        self.layout.unpack(state, &mut memory.session);
        let effect =
            Rc::new(self.evaluate(&self.all[place], memory).ok_or(ExploreError::Outcomes)?);
        memory.size += 1 + effect.changes.len();
        if memory.size > MOST_REMEMBERED {
            memory.size = 0;
            memory.effects.iter_mut().for_each(|effects| *effects = FxHashMap::default());
        }
        memory.effects[place].insert(state & self.all[place].reads, Rc::clone(&effect));
        Ok(effect)
    }

    fn evaluate(&self, by: &Move, memory: &mut Memory) -> Option<Effect> {
        let (policy, session) = (self.policy, &memory.session);
        let (due, outcomes) = match &by.act {
            MoveKind::Op(op, arguments) => {
                (None, policy.op_outcomes(session, *op, by.roles.iter().next()?, arguments)?)
            }
            MoveKind::Trip(trip) => {
                policy.trip_outcomes(session, *trip).map(|(due, outcomes)| (Some(due), outcomes))?
            }
            MoveKind::Call(request) => (None, policy.call_outcomes(session, request)?),
        };
        memory.judgements += 1 + outcomes.retries;
        let mut changes = self.changes(&outcomes)?;
        // Any call can be made faulty, and is then refused with no effect but on the counts.
        changes.extend(
            (matches!(by.act, MoveKind::Call(_)) && policy.admits_calls(session))
                .then(Change::default),
        );
        changes.sort_unstable();
        changes.dedup();
        Some(Effect { changes, sure: outcomes.sure, due })
    }

    /// A var that is set from data takes every value.
    fn changes(&self, outcomes: &Outcomes) -> Option<Vec<Change>> {
        let mut all = Vec::new();
        for outcome in &outcomes.each {
            let (mut clear, mut sets) = (0, vec![0]);
            for change in &outcome.changes {
                clear |= self.layout.mask(change.var);
                let values: Vec<Packed> = match self.policy[change.var].ty.cardinality() {
                    Some(count) if change.value.is_unknown() => {
                        (0..count).map(|n| self.layout.nth(change.var, n)).collect()
                    }
                    _ => vec![self.layout.value(change.var, &change.value)],
                };
                if all.len() + sets.len() * values.len() > limits::MAX_OUTCOMES {
                    return None;
                }
                sets = sets
                    .iter()
                    .flat_map(|set| values.iter().map(move |value| set | value))
                    .collect();
            }
            all.extend(sets.into_iter().map(|set| Change { clear, set, noop: outcome.noop }));
        }
        Some(all)
    }
}

/// The bits that judging reads: those of `expressions`, and the state.
fn reads<'e>(layout: &Layout, expressions: impl IntoIterator<Item = &'e Expr>) -> Packed {
    layout.reads(expressions) | layout.mask(VarId::STATE)
}

/// Senders that an op can't tell apart share one move.
fn ops<'a>(policy: &'a Policy, layout: &'a Layout) -> impl Iterator<Item = Move> {
    (0..policy.ops.len() as u32).map(OpId).flat_map(move |op| {
        let tells_apart =
            policy.op_expressions(op).any(|expr| expr.reads(|read| read == Read::Role));
        let alone = |role: RoleId| RoleSet::from_iter([role]);
        let senders: Vec<RoleSet> = if tells_apart {
            policy.senders(op).map(alone).collect()
        } else {
            vec![policy.senders(op).collect()]
        };
        let reads = reads(layout, policy.op_expressions(op));
        let each = argument_combinations(&policy[op].parameters).into_iter();
        each.flat_map(move |arguments| {
            senders.clone().into_iter().map(move |roles| Move {
                act: MoveKind::Op(op, arguments.clone()),
                roles,
                reads,
            })
        })
    })
}

fn trips<'a>(policy: &'a Policy, layout: &'a Layout) -> impl Iterator<Item = Move> {
    policy.trips.iter().zip(0..).map(|(trip, id)| Move {
        act: MoveKind::Trip(TripId(id)),
        roles: policy.roles_where(|role| role.untrusted),
        reads: reads(
            layout,
            trip.arguments.iter().chain([&trip.when]).chain(policy.op_expressions(trip.op)),
        ),
    })
}

/// Calls of the tools whose rules can set a finite var, and one that stands for all the rest.
fn calls<'a>(policy: &'a Policy, layout: &'a Layout) -> impl Iterator<Item = Move> {
    let sets_finite =
        |rule: &Rule| rule.effects.iter().any(|effect| policy[effect.var].is_finite());
    let tools = if policy.rules.iter().any(sets_finite) { &policy.tools[..] } else { &[] };
    let has_effects =
        move |id: &ToolId| policy.call_rules(&ToolCall::unknown(policy, *id)).any(sets_finite);
    let names =
        (0..tools.len() as u32).map(ToolId).filter(has_effects).map(|id| Some(policy[id].name()));
    let untrusted = policy.roles_where(|role| role.untrusted);
    let callers = if untrusted.is_empty() { policy.roles_where(|_| true) } else { untrusted };
    names.chain([None]).flat_map(move |name| {
        let requests = policy.unknown_calls(name);
        let call = requests.first().and_then(|first| {
            if let RequestKind::Call(call) = &first.intent { Some(call) } else { None }
        });
        let reads = reads(layout, call.into_iter().flat_map(|call| policy.call_expressions(call)));
        requests.into_iter().map(move |request| {
            // Only where the rules read `role` is there a call in each role's name.
            let roles = if request.role == policy.default_caller() {
                callers
            } else {
                RoleSet::from_iter([request.role])
            };
            Move { act: MoveKind::Call(Box::new(request)), roles, reads }
        })
    })
}
