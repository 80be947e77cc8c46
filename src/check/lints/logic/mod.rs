//! Which conditions can't hold together, by a semantic tableau (Smullyan, "First-Order Logic").
//!
//! It knows of sets, ranges, folders, globs, domains and the reachable states. Any other condition
//! is an atom that may be true or false. So a yes is sure, and a no may also mean "not known".

mod atom;
mod formula;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use crate::explore::StateGraph;
use crate::policy::{Expr, Policy, VarId};
use atom::Literal;
pub(super) use formula::Formula;

/// Steps for one question.
const STEPS_EACH: usize = 20_000;
/// Steps for all questions together.
const STEPS_IN_ALL: usize = 100_000_000;
/// Nested case splits in one question.
const DEPTH: usize = 64;

/// A formula, and whether it is to be true.
pub(super) type Goal<'f> = (&'f Formula, bool);

/// Conditions on the finite part, each with the states in which it holds.
type Judged = Vec<(Expr, Rc<FixedBitSet>)>;

pub(super) struct Logic<'a> {
    policy: &'a Policy,
    /// Without it, every combination of the finite part counts as reachable.
    graph: Option<&'a StateGraph<'a>>,
    /// By the first var that they read.
    judged: RefCell<FxHashMap<VarId, Judged>>,
    /// How many more conditions may be judged in every state.
    may_judge: Cell<usize>,
    steps_left: Cell<usize>,
}

impl<'a> Logic<'a> {
    pub fn new(policy: &'a Policy, graph: Option<&'a StateGraph<'a>>) -> Self {
        const MOST_JUDGED: usize = 2_000;
        let states = graph.map_or(1, StateGraph::len);
        Self {
            policy,
            graph,
            judged: RefCell::default(),
            may_judge: Cell::new((STEPS_IN_ALL / states).min(MOST_JUDGED)),
            steps_left: Cell::new(STEPS_IN_ALL),
        }
    }

    /// Whether no request, in no reachable state, meets all of `goals`.
    pub fn excludes<'f>(&self, goals: impl IntoIterator<Item = Goal<'f>>) -> bool {
        let granted = self.steps_left.get().min(STEPS_EACH);
        let mut tableau = Tableau { literals: Vec::new(), steps_left: granted };
        let closes = tableau.closes(goals.into_iter().collect(), Branch::default());
        self.steps_left.update(|left| left - (granted - tableau.steps_left));
        closes
    }

    /// Whether it has stopped answering.
    pub fn is_spent(&self) -> bool {
        self.steps_left.get() == 0
    }
}

struct Tableau<'f> {
    /// Those of the branch that is being followed.
    literals: Vec<Literal<'f>>,
    steps_left: usize,
}

#[derive(Clone, Default)]
struct Branch<'f> {
    /// Alternatives that are yet to be split, and the truth that one of them must have.
    splits: Vec<(&'f [Formula], bool)>,
    /// The states that are still possible, if anything has narrowed them.
    states: Option<FixedBitSet>,
    depth: usize,
}

impl<'f> Tableau<'f> {
    /// Whether every way to meet `goals` on `branch` ends in a contradiction.
    fn closes(&mut self, mut goals: Vec<Goal<'f>>, mut branch: Branch<'f>) -> bool {
        while let Some((formula, truth)) = goals.pop() {
            if self.steps_left == 0 {
                return false;
            }
            let mut steps = 1;
            let is_contradiction = match (formula, truth) {
                (Formula::Not(inner), _) => {
                    goals.push((inner, !truth));
                    false
                }
                (Formula::All(items), true) | (Formula::Any(items), false) => {
                    goals.extend(items.iter().map(|item| (item, truth)));
                    false
                }
                (Formula::All(items), false) | (Formula::Any(items), true) => {
                    branch.splits.push((items, truth));
                    items.is_empty()
                }
                (Formula::States(states), _) => {
                    steps += states.len() / 2048;
                    branch.narrow(states, truth)
                }
                (Formula::Atom(atom), _) => {
                    self.literals.push(Literal { atom, truth });
                    atom::last_contradicts(&self.literals, &mut steps)
                }
            };
            self.steps_left = self.steps_left.saturating_sub(steps);
            if is_contradiction {
                return true;
            }
        }
        branch.depth += 1;
        branch.depth <= DEPTH && self.split(branch)
    }

    /// The split with the fewest cases goes first.
    fn split(&mut self, mut branch: Branch<'f>) -> bool {
        let narrowest = (0..branch.splits.len()).min_by_key(|place| branch.splits[*place].0.len());
        let Some((cases, truth)) = narrowest.map(|place| branch.splits.swap_remove(place)) else {
            return false;
        };
        let shared = self.literals.len();
        cases.iter().all(|case| {
            self.literals.truncate(shared);
            self.steps_left = self.steps_left.saturating_sub(branch.splits.len());
            self.closes(vec![(case, truth)], branch.clone())
        })
    }
}

impl Branch<'_> {
    /// Keeps the states that are among `these`, or those that are not. Says whether none is left.
    fn narrow(&mut self, these: &FixedBitSet, among: bool) -> bool {
        let left = self.states.get_or_insert_with(|| {
            let mut all = FixedBitSet::with_capacity(these.len());
            all.insert_range(..);
            all
        });
        if among {
            left.intersect_with(these)
        } else {
            left.difference_with(these)
        }
        left.is_clear()
    }
}
