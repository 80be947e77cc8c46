//! Asks the solver whether one policy's conditions can be true together in a reachable state.
//!
//! The solver alone would take `sealed` and `state == running` as unrelated, even if no session can
//! have both. So a condition that reads only the finite part is evaluated in every node of the
//! state graph, and becomes the atom "the session is in one of these nodes". Conditions on data are
//! left to the solver.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::explore::{StateGraph, StateIndex};
use crate::analysis::solver::{
    ExprTranslator, Formula, PathView, Solver, SolverBudget, constant_pattern_count,
};
use crate::base::value::Value;
use crate::engine::policy::{Comparison, Expr, ExprInput, Policy, RuleTarget, StateId, VarId};

const SOLVER_BUDGET: SolverBudget =
    SolverBudget { per_search: 200_000, per_node: 0, total: 100_000_000 };
/// A match against more folders, domains or globs than this is compared only as a whole.
const MAX_PATTERNS_COMPARED: usize = 64;
/// The most conditions that are evaluated in every node of the state graph.
const MAX_GRAPH_EVALUATIONS: usize = 2_000;

/// A solver for the conditions of one policy. Its methods take `&self`, so that lints can share it.
pub(super) struct ConditionSolver<'a> {
    policy: &'a Policy,
    /// Without a graph, every combination of the finite part counts as reachable.
    graph: Option<&'a StateGraph<'a>>,
    solver: RefCell<Solver>,
    /// The conditions that have been evaluated on the graph, with their formulas. An expression
    /// can't be hashed, so they are kept by the first var that they read.
    evaluated: RefCell<FxHashMap<VarId, Vec<(Expr, Formula)>>>,
    evaluations_left: Cell<usize>,
}

impl<'a> ConditionSolver<'a> {
    pub fn new(policy: &'a Policy, graph: Option<&'a StateGraph<'a>>) -> Self {
        let node_count = graph.map_or(1, StateGraph::len);
        let max_evaluations = (SOLVER_BUDGET.total / node_count).min(MAX_GRAPH_EVALUATIONS);
        Self {
            policy,
            graph,
            solver: RefCell::new(Solver::for_one_policy(SOLVER_BUDGET)),
            evaluated: RefCell::default(),
            evaluations_left: Cell::new(max_evaluations),
        }
    }

    /// Tells whether no request, in any reachable state, makes all `goals` true.
    /// `true` is always right, and `false` may mean "not known".
    pub fn is_unsatisfiable(&self, goals: impl IntoIterator<Item = Formula>) -> bool {
        let goals = SmallVec::<[Formula; 8]>::from_iter(goals);
        self.solver.borrow_mut().is_unsatisfiable(&goals)
    }

    /// Tells whether the solver has used up its budget, and so gives up on every question.
    pub fn is_out_of_budget(&self) -> bool {
        self.solver.borrow().is_out_of_budget()
    }

    /// Translates `condition`, whose arguments are those of `target`.
    pub fn formula(&self, condition: &Expr, target: RuleTarget) -> Formula {
        self.translate(condition, target, None)
    }

    /// Translates what `condition` asks of the data when the session is in `node`.
    pub fn formula_in_node(&self, condition: &Expr, node: StateIndex) -> Formula {
        self.translate(condition, RuleTarget::Any, Some(node))
    }

    /// Builds the formula for "the lifecycle state is one of `states`".
    pub fn in_states(&self, states: impl IntoIterator<Item = StateId>) -> Formula {
        let condition = state_is_one_of(states);
        match self.evaluate_on_graph(&condition) {
            Some(formula) => formula,
            None => self.formula(&condition, RuleTarget::Any),
        }
    }

    fn translate(&self, condition: &Expr, target: RuleTarget, node: Option<StateIndex>) -> Formula {
        let translate_all = |operands: &[Expr]| -> Vec<Formula> {
            operands.iter().map(|operand| self.translate(operand, target, node)).collect()
        };
        match condition {
            Expr::And(operands) => {
                let operands = translate_all(operands);
                self.solver.borrow_mut().all(operands)
            }
            Expr::Or(operands) => {
                let operands = translate_all(operands);
                self.solver.borrow_mut().any(operands)
            }
            Expr::Not(operand) => !self.translate(operand, target, node),
            _ => match (self.evaluate_on_graph(condition), node) {
                (Some(in_nodes), None) => in_nodes,
                (Some(in_nodes), Some(node)) => {
                    self.solver.borrow().evaluate_in_state(in_nodes, node as usize)
                }
                (None, _) => self.translate_without_graph(condition, target),
            },
        }
    }

    fn translate_without_graph(&self, condition: &Expr, target: RuleTarget) -> Formula {
        let solver = &mut *self.solver.borrow_mut();
        let mut translator = ExprTranslator { solver, policy: self.policy, target };
        match condition {
            Expr::Match(_, patterns)
                if constant_pattern_count(patterns) > MAX_PATTERNS_COMPARED =>
            {
                translator.opaque_condition(condition)
            }
            _ => translator.condition(condition, PathView::Chosen),
        }
    }

    /// Builds the formula for "the session is in a node where `condition` holds". Returns `None` if
    /// the condition reads more than the finite part, there is no graph, or the limit is reached.
    fn evaluate_on_graph(&self, condition: &Expr) -> Option<Formula> {
        let graph = self.graph?;
        let first_var = self.first_var_if_finite(condition)?;

        let mut evaluated = self.evaluated.borrow_mut();
        let of_same_var = evaluated.entry(first_var).or_default();
        if let Some((_, formula)) = of_same_var.iter().find(|(earlier, _)| earlier == condition) {
            return Some(*formula);
        }

        self.evaluations_left.set(self.evaluations_left.get().checked_sub(1)?);
        let formula = self.solver.borrow_mut().in_graph_states(graph.may_hold(condition));
        of_same_var.push((condition.clone(), formula));
        Some(formula)
    }

    /// Returns the first var that `condition` reads, if it reads only the finite part and can't
    /// fail.
    fn first_var_if_finite(&self, condition: &Expr) -> Option<VarId> {
        let mut first_var = None;
        let needs_data = condition.any(&mut |expr| match expr {
            Expr::Read(read) | Expr::CompareToConst(read, ..) => match read {
                ExprInput::Var(var) => {
                    first_var.get_or_insert(*var);
                    !self.policy[*var].is_finite()
                }
                ExprInput::Item(_) => false,
                _ => true,
            },
            Expr::Calls(..) | Expr::ArgumentByTarget(_) => true,
            _ => expr.can_fail_itself(),
        });
        if needs_data { None } else { first_var }
    }
}

/// Builds the expression `state == a or state == b or …`.
pub(super) fn state_is_one_of(states: impl IntoIterator<Item = StateId>) -> Expr {
    let state_is = |state: StateId| {
        Expr::CompareToConst(ExprInput::Var(VarId::STATE), Comparison::Equal, Value::Enum(state.0))
    };
    Expr::Or(states.into_iter().map(state_is).collect())
}
