//! The search for a way to make several formulas, the *goals*, true together.
//!
//! It is a backtracking search with conflict-directed backjumping. A *decision* fixes the truth of
//! one atom. Each term has a current value that fits the decisions on it, and the truth of an
//! undecided atom is *guessed* from that value. Each round evaluates the goals:
//!
//! 1. If the decisions alone make a goal false, that is a conflict. The search goes back to the
//!    latest decision that had a share in it, and tries the opposite.
//! 2. If every goal is guessed to be true, the current values are a solution.
//! 3. Otherwise the search picks an atom that is to blame for a false guess, and decides it.
//!
//! Take the goals `amount > 50` and `amount <= 80`. The amount starts at a small default, so the
//! first goal is guessed false, and the atom "at most 50" is to blame. Deciding that this atom is
//! false moves the amount to 51. Both goals are now guessed true, and "at most 80" never had to be
//! decided. In the same way, among thousands of rules the search decides only the atoms of those
//! that overlap.

use rustc_hash::{FxHashMap, FxHashSet};

use super::atom::{Atom, PathView};
use super::solution::Solution;
use super::term::TermId;
use super::values::{Literal, ValueLookup};
use super::{Formula, FormulaNode, Solver};
use crate::base::value::{Truth, Value};

/// The most decisions that may be in force at once, which bounds the search's recursion.
const MAX_DEPTH: usize = 1_000;
/// The most nodes that are visited to find the atoms on which a solution rests.
const MAX_SUPPORT_NODES: usize = 1_000;

/// How much work a solver may do, in steps. A step is about one visit to a node.
#[derive(Clone, Copy)]
pub(in crate::analysis) struct SolverBudget {
    /// The steps that one search gets.
    pub per_search: usize,
    /// The further steps that one search gets for each node that the solver stores.
    pub per_node: usize,
    /// The steps for all searches together.
    pub total: usize,
}

/// What a solver keeps from one search to the next.
pub(super) struct SearchMemory {
    budget: SolverBudget,
    steps_used: usize,
    /// The number of the current round. Raising it makes every cached evaluation stale.
    round: usize,
    /// The latest evaluation of each node.
    cache: Vec<CachedEvaluation>,
}

#[derive(Clone, Copy)]
struct CachedEvaluation {
    round: usize,
    evaluation: FormulaEvaluation,
}

/// What one round makes of one formula.
#[derive(Clone, Copy)]
struct FormulaEvaluation {
    /// The truth that follows from the decisions alone.
    truth: Truth,
    /// The truth if each term keeps its current value. It agrees with `truth` where that is known.
    guess: bool,
    /// If `truth` is unknown, a decision that would help to flip the guess. For an atom whose truth
    /// is known, the decision from which that follows.
    blame: Formula,
}

/// The decisions that are in force on one term.
#[derive(Default)]
struct TermDecisions {
    /// The atoms that are decided, oldest first. One that is decided to be false is negated.
    decisions: Vec<Formula>,
    /// A value that fits them all, if one was found.
    value: Option<Value>,
}

/// How a search, or one branch of it, ends.
enum SearchResult {
    Solved,
    /// The decisions on these atoms, given by node index, can't all stand.
    Conflict(FxHashSet<usize>),
    OutOfBudget,
}

/// One search in progress.
struct FormulaSearch<'a> {
    solver: &'a Solver,
    memory: &'a mut SearchMemory,
    goals: &'a [Formula],
    decided: FxHashMap<TermId, TermDecisions>,
    /// The search gives up once `memory.steps_used` passes this.
    step_limit: usize,
}

impl Solver {
    /// Looks for a way to make all `goals` true. `None` means that there surely is none. If the
    /// budget runs out, the solution is empty.
    ///
    /// The goals are worked on in order, so the most selective should come first.
    pub fn solve(&mut self, goals: &[Formula]) -> Option<Solution> {
        self.search(goals, |search| search.solution())
    }

    /// Tells whether `goals` surely can't be true together. `false` may mean "not known".
    pub fn is_unsatisfiable(&mut self, goals: &[Formula]) -> bool {
        self.search(goals, |_| ()).is_none()
    }

    /// Tells whether the total budget is used up, so that every further search gives up at once.
    pub fn is_out_of_budget(&self) -> bool {
        self.memory.steps_used > self.memory.budget.total
    }

    /// Runs a search, and returns `None` if the goals conflict. `read_result` is called if they are
    /// solved, and running out of budget gives the default.
    fn search<T: Default>(
        &mut self,
        goals: &[Formula],
        read_result: fn(&mut FormulaSearch<'_>) -> T,
    ) -> Option<T> {
        if goals.iter().any(|goal| *goal == Formula::FALSE || goals.contains(&!*goal)) {
            return None;
        }

        // The memory is moved out, so that the search can change it while it borrows the solver.
        let budget = self.memory.budget;
        let mut memory = std::mem::replace(&mut self.memory, SearchMemory::new(budget));
        let stale = CachedEvaluation { round: 0, evaluation: FormulaEvaluation::known(true) };
        memory.cache.resize(self.nodes.len(), stale);

        let granted_steps = budget.per_search + budget.per_node * self.nodes.len();
        let step_limit = budget.total.min(memory.steps_used + granted_steps);
        let mut search = FormulaSearch {
            solver: self,
            memory: &mut memory,
            goals,
            decided: FxHashMap::default(),
            step_limit,
        };
        let answer = match search.run(0) {
            SearchResult::Solved => Some(read_result(&mut search)),
            SearchResult::Conflict(_) => None,
            SearchResult::OutOfBudget => Some(T::default()),
        };

        self.memory = memory;
        answer
    }
}

impl<'a> FormulaSearch<'a> {
    /// Runs one round, and then the rounds below it. `depth` decisions are in force.
    fn run(&mut self, depth: usize) -> SearchResult {
        if self.memory.steps_used > self.step_limit || depth > MAX_DEPTH {
            return SearchResult::OutOfBudget;
        }
        self.memory.round += 1;

        let mut next_decision = None;
        for goal in self.goals {
            let evaluation = self.evaluate(*goal);
            if evaluation.truth == Truth::False {
                let mut causes = FxHashSet::default();
                self.collect_causes(*goal, &mut causes, &mut FxHashSet::default());
                return SearchResult::Conflict(causes);
            }
            if !evaluation.guess && next_decision.is_none() {
                next_decision = Some(evaluation.blame);
            }
        }

        if let Some(decision) = next_decision
            && let Some(atom) = self.solver.as_atom(decision)
        {
            return self.branch(atom.term, decision, depth);
        }
        SearchResult::Solved
    }

    /// Tries `preferred`, a decision on an atom of `term`, and then its opposite.
    fn branch(&mut self, term: TermId, preferred: Formula, depth: usize) -> SearchResult {
        let atom_index = preferred.node_index();
        let mut causes = FxHashSet::default();

        for decision in [preferred, !preferred] {
            let lookup = self.push_decision(term, decision);
            let state = self.decided.entry(term).or_default();
            let previous_value = state.value.take();

            let result = match lookup {
                ValueLookup::Found(value) => {
                    state.value = Some(value);
                    self.run(depth + 1)
                }
                ValueLookup::NotFound => self.run(depth + 1),
                ValueLookup::Impossible => SearchResult::Conflict(
                    state.decisions.iter().map(|decision| decision.node_index()).collect(),
                ),
            };
            let SearchResult::Conflict(conflict) = result else { return result };
            self.pop_decision(term, previous_value);

            // This is the backjump. The opposite decision can't mend a conflict in which this atom
            // has no share, so the conflict goes straight up to an earlier decision.
            if !conflict.contains(&atom_index) {
                return SearchResult::Conflict(conflict);
            }
            causes.extend(conflict);
        }

        // Both truths of the atom fail, so the other causes conflict among themselves.
        causes.remove(&atom_index);
        SearchResult::Conflict(causes)
    }

    /// Adds a decision on `term`, and looks for a value that fits all of the term's decisions.
    fn push_decision(&mut self, term: TermId, decision: Formula) -> ValueLookup {
        let solver = self.solver;
        let decisions = &mut self.decided.entry(term).or_default().decisions;
        decisions.push(decision);

        let literals: Vec<Literal<'_>> = decisions
            .iter()
            .filter_map(|decision| {
                Some(Literal { atom: solver.as_atom(*decision)?, truth: !decision.is_negated() })
            })
            .collect();
        solver.find_value(&solver.terms[term], &literals, &mut self.memory.steps_used)
    }

    /// Takes back the latest decision on `term`, and restores the value that the term had before.
    fn pop_decision(&mut self, term: TermId, previous_value: Option<Value>) {
        let mut decisions = self.decided.remove(&term).unwrap_or_default().decisions;
        decisions.pop();
        if !decisions.is_empty() {
            self.decided.insert(term, TermDecisions { decisions, value: previous_value });
        }
    }

    /// Evaluates `formula`. Each node is worked out at most once in a round.
    fn evaluate(&mut self, formula: Formula) -> FormulaEvaluation {
        self.memory.steps_used += 1;

        let index = formula.node_index();
        let CachedEvaluation { round, mut evaluation } = self.memory.cache[index];
        if round != self.memory.round {
            evaluation = match self.solver.node(formula) {
                FormulaNode::And(operands) => self.evaluate_and(operands),
                FormulaNode::Atom(atom) => self.evaluate_atom(formula.without_negation(), atom),
            };
            self.memory.cache[index] = CachedEvaluation { round: self.memory.round, evaluation };
        }

        if formula.is_negated() {
            FormulaEvaluation { truth: !evaluation.truth, guess: !evaluation.guess, ..evaluation }
        } else {
            evaluation
        }
    }

    /// Evaluates an `and`. Unless the decisions settle it, it takes on the evaluation of one
    /// undecided operand.
    ///
    /// An operand that is guessed false is preferred, since it makes the whole guess false. Among
    /// equals, the one that the fewest formulas share is preferred: when two policies are compared,
    /// that is most likely what the edit added or removed.
    fn evaluate_and(&mut self, operands: &[Formula]) -> FormulaEvaluation {
        let mut result = FormulaEvaluation::known(true);
        let mut lowest_rank = (true, u32::MAX);
        for operand in operands {
            let evaluation = self.evaluate(*operand);
            let rank = (evaluation.guess, self.solver.parent_counts[operand.node_index()]);
            match evaluation.truth {
                Truth::False => return evaluation,
                Truth::Unknown if rank < lowest_rank => {
                    result = evaluation;
                    lowest_rank = rank;
                }
                Truth::Unknown | Truth::True => {}
            }
        }
        result
    }

    /// Evaluates `atom`, whose formula is `formula`.
    fn evaluate_atom(&mut self, formula: Formula, atom: &Atom) -> FormulaEvaluation {
        let solver = self.solver;
        let state = self.decided.get(&atom.term);

        // A decision on the same term may settle the atom.
        for decision in state.iter().flat_map(|state| &state.decisions) {
            self.memory.steps_used += 1;
            let Some(decided_atom) = solver.as_atom(*decision) else { continue };
            if let Some(truth) = implied_truth(atom, decided_atom, !decision.is_negated(), solver) {
                return FormulaEvaluation { blame: *decision, ..FormulaEvaluation::known(truth) };
            }
        }

        let value = match state {
            Some(state) => &state.value,
            None => &solver.terms[atom.term].default_value,
        };
        let passes = value.as_ref().and_then(|value| solver.evaluate_test(&atom.test, value));
        // The value is one path, which is no reason to guess that the test holds of every path.
        let guess = atom.view != PathView::Every && passes == Some(true);
        FormulaEvaluation { truth: Truth::Unknown, guess, blame: formula.has_truth(!guess) }
    }

    /// Collects the decided atoms from which the known truth of `formula` follows.
    fn collect_causes(
        &mut self,
        formula: Formula,
        causes: &mut FxHashSet<usize>,
        visited: &mut FxHashSet<usize>,
    ) {
        if !visited.insert(formula.node_index()) {
            return;
        }

        let FormulaNode::And(operands) = self.solver.node(formula) else {
            causes.insert(self.evaluate(formula).blame.node_index());
            return;
        };
        // One false operand explains a false `and`. A true one needs all its operands.
        match operands.iter().find(|operand| self.evaluate(**operand).truth == Truth::False) {
            Some(false_operand) => self.collect_causes(*false_operand, causes, visited),
            None => {
                for operand in operands {
                    self.collect_causes(*operand, causes, visited);
                }
            }
        }
    }

    /// Collects the atoms, decided or not, from which the guess for `formula` follows.
    fn collect_support(
        &mut self,
        formula: Formula,
        atoms: &mut Vec<&'a Atom>,
        visited: &mut FxHashSet<usize>,
    ) {
        if visited.len() > MAX_SUPPORT_NODES || !visited.insert(formula.node_index()) {
            return;
        }

        match self.solver.node(formula) {
            FormulaNode::Atom(atom) => atoms.push(atom),
            FormulaNode::And(operands) => {
                match operands.iter().find(|operand| !self.evaluate(**operand).guess) {
                    Some(false_operand) => self.collect_support(*false_operand, atoms, visited),
                    None => {
                        for operand in operands {
                            self.collect_support(*operand, atoms, visited);
                        }
                    }
                }
            }
        }
    }

    /// Reads the solution off a search that ended in [`SearchResult::Solved`].
    fn solution(&mut self) -> Solution {
        let mut supporting_atoms = Vec::new();
        let mut visited = FxHashSet::default();
        for goal in self.goals {
            self.collect_support(*goal, &mut supporting_atoms, &mut visited);
        }

        // Where terms disagree on an input, the solution keeps the first, so the order matters.
        let solver = self.solver;
        let mut decided: Vec<_> = self.decided.iter().collect();
        decided.sort_by_key(|(term, _)| (solver.terms[**term].shape, **term));

        let mut solution = Solution::default();
        for (term, state) in decided {
            let atoms = state.decisions.iter().filter_map(|decision| solver.as_atom(*decision));
            solution.add_decided_term(&solver.terms[*term], state.value.as_ref(), atoms);
        }
        for atom in supporting_atoms {
            let term = &solver.terms[atom.term];
            if term.default_value.is_none() {
                solution.add_opaque_atom(term, atom);
            } else if !self.decided.contains_key(&atom.term) {
                solution.add_undecided_term(term);
            }
        }
        solution
    }
}

/// Returns the truth of `atom`, if it follows from `decided_atom` having `decided_truth`.
fn implied_truth(
    atom: &Atom,
    decided_atom: &Atom,
    decided_truth: bool,
    solver: &Solver,
) -> Option<bool> {
    if decided_truth {
        if decided_atom.implies(atom, solver) {
            return Some(true);
        }
        if decided_atom.excludes(atom) {
            return Some(false);
        }
    } else if atom.implies(decided_atom, solver) {
        return Some(false);
    }
    None
}

impl SearchMemory {
    pub fn new(budget: SolverBudget) -> Self {
        Self { budget, steps_used: 0, round: 0, cache: Vec::new() }
    }
}

impl FormulaEvaluation {
    fn known(truth: bool) -> Self {
        Self { truth: truth.into(), guess: truth, blame: Formula::TRUE }
    }
}
