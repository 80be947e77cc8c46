//! One policy's conditions as formulas, in which the finite part is read off the state graph.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;

use crate::analysis::explore::{StateGraph, StateIndex};
use crate::analysis::solver::{Budget, Formula, Logic, Lowering, View, patterns_in};
use crate::base::value::Value;
use crate::engine::policy::{Comparison, Expr, Policy, Read, RuleTarget, StateId, VarId};

const BUDGET: Budget = Budget { each: 200_000, per_node: 0, in_all: 100_000_000 };
/// A longer list of folders, domains or globs is compared only as a whole.
const MOST_PATTERNS: usize = 64;
/// Conditions that are judged in every reachable state.
const MOST_JUDGED: usize = 2_000;

pub(super) struct Conditions<'a> {
    policy: &'a Policy,
    /// Without it, every combination of the finite part counts as reachable.
    graph: Option<&'a StateGraph<'a>>,
    logic: RefCell<Logic>,
    /// Conditions on the finite part, by the first var that they read.
    judged: RefCell<FxHashMap<VarId, Vec<(Expr, Formula)>>>,
    /// How many more of those there may be.
    may_judge: Cell<usize>,
}

impl<'a> Conditions<'a> {
    pub fn new(policy: &'a Policy, graph: Option<&'a StateGraph<'a>>) -> Self {
        let states = graph.map_or(1, StateGraph::len);
        Self {
            policy,
            graph,
            logic: RefCell::new(Logic::of_one_policy(BUDGET)),
            judged: RefCell::default(),
            may_judge: Cell::new((BUDGET.in_all / states).min(MOST_JUDGED)),
        }
    }

    /// Whether no request, in no reachable state, meets all of `goals`. A no may mean "not known".
    pub fn excludes(&self, goals: impl IntoIterator<Item = Formula>) -> bool {
        let goals = smallvec::SmallVec::<[Formula; 8]>::from_iter(goals);
        self.logic.borrow_mut().excludes(&goals)
    }

    /// Whether it has stopped answering.
    pub fn is_spent(&self) -> bool {
        self.logic.borrow().is_spent()
    }

    /// `condition`, whose arguments are those of `target`.
    pub fn formula(&self, condition: &Expr, target: RuleTarget) -> Formula {
        self.lower(condition, target, None)
    }

    /// What `condition` asks of the data in one reachable state.
    pub fn at(&self, condition: &Expr, node: StateIndex) -> Formula {
        self.lower(condition, RuleTarget::Any, Some(node))
    }

    /// That the lifecycle state is one of `states`.
    pub fn in_states(&self, states: impl IntoIterator<Item = StateId>) -> Formula {
        let is =
            |it: StateId| Expr::Test(Read::Var(VarId::STATE), Comparison::Equal, Value::Enum(it.0));
        let any = Expr::Or(states.into_iter().map(is).collect());
        self.states_where(&any).unwrap_or_else(|| self.formula(&any, RuleTarget::Any))
    }

    fn lower(&self, condition: &Expr, target: RuleTarget, at: Option<StateIndex>) -> Formula {
        match condition {
            Expr::And(items) | Expr::Or(items) => {
                let is_and = matches!(condition, Expr::And(_));
                let each = items.iter().map(|item| self.lower(item, target, at).signed(is_and));
                let each: Vec<_> = each.collect();
                self.logic.borrow_mut().all(each).signed(is_and)
            }
            Expr::Not(inner) => !self.lower(inner, target, at),
            _ if let Some(states) = self.states_where(condition) => {
                at.map_or(states, |node| self.logic.borrow().in_state(states, node as usize))
            }
            _ => {
                let logic = &mut *self.logic.borrow_mut();
                let mut lowering = Lowering { logic, policy: self.policy, target };
                match condition {
                    Expr::Match(_, patterns) if patterns_in(patterns) > MOST_PATTERNS => {
                        lowering.opaque(condition)
                    }
                    _ => lowering.truth(condition, View::Exact),
                }
            }
        }
    }

    /// The states in which `condition` holds, if it reads the finite part and nothing else.
    fn states_where(&self, condition: &Expr) -> Option<Formula> {
        let mut first = None;
        let reads_data = condition.any(&mut |expr| match expr {
            Expr::Read(read) | Expr::Test(read, ..) => match read {
                Read::Var(var) => {
                    first.get_or_insert(*var);
                    !self.policy[*var].is_finite()
                }
                read => !matches!(read, Read::Item(_)),
            },
            Expr::Calls(..) | Expr::ArgumentOf(_) => true,
            _ => expr.can_fail_itself(),
        });
        let (graph, first) = (self.graph?, first.filter(|_| !reads_data)?);
        let mut judged = self.judged.borrow_mut();
        let judged = judged.entry(first).or_default();
        if let Some((_, states)) = judged.iter().find(|(other, _)| other == condition) {
            return Some(*states);
        }
        self.may_judge.set(self.may_judge.get().checked_sub(1)?);
        let states = self.logic.borrow_mut().in_states(graph.may_hold(condition));
        judged.push((condition.clone(), states));
        Some(states)
    }
}
