//! A small solver that tells whether conditions of a policy can be true at the same time.
//!
//! The lints use it to find rules that can never match. The diff uses it to look for a request that
//! one policy lets through and another does not.
//!
//! # The method
//!
//! An [`ExprTranslator`] turns a condition into a [`Formula`], which is made of `and`, `not` and
//! atoms. An *atom* is one test of one *term*, and a term is an expression that has a value, such
//! as `args.amount`. For example, `args.amount > 50 and args.amount <= 20` becomes
//!
//! ```text
//! and( not [args.amount at most 50], [args.amount at most 20] )
//! ```
//!
//! [`Solver::solve`] then tries to give each atom a truth. It knows how two atoms on the same term
//! relate: "at most 20" implies "at most 50", so it finds that this formula can't be true. For
//! `args.amount > 50` alone it returns a [`Solution`] in which `args.amount` is 51.
//!
//! # What an answer means
//!
//! The solver is sound but not complete. An expression that it does not understand, such as
//! arithmetic, becomes an atom that may be true or false, and a search that runs out of budget
//! counts as "may be true". So "these can't hold together" is always right, whereas a solution is
//! only a suggestion, which the caller has to check with the real evaluator.
//!
//! Terms are identified by the names that they read, and not by one policy's ids, so the conditions
//! of two policies can meet in one formula. Equal formulas share one node (hash-consing), so
//! comparing the conditions that an edit left alone costs nothing.
//!
//! # The files
//!
//! | File | Job |
//! |---|---|
//! | this one | stores formulas, and builds larger ones from smaller |
//! | `term`, `atom` | define terms and atoms, and which atoms imply or exclude each other |
//! | `translate`, `naming` | turn expressions into formulas and into terms |
//! | `search` | the backtracking search |
//! | `values` | finds a value for one term, given the truths of its atoms |
//! | `solution` | reads the values of inputs off a finished search |

mod atom;
mod naming;
mod search;
mod solution;
mod term;
mod translate;
mod values;

use std::ops::Not;
use std::rc::Rc;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use crate::base::value::Value;
use atom::{Atom, AtomTest};
pub(super) use atom::{EXAMPLE_CWD, EXAMPLE_HOME, PathView, PrefixKey, RequiredPrefix};
pub(super) use naming::{EnumIdentity, type_signature};
use search::SearchMemory;
pub(super) use search::SolverBudget;
pub(super) use solution::{InputValue, Solution};
pub(super) use term::PolicyInput;
use term::{Term, TermId};
pub(super) use translate::{ExprTranslator, constant_pattern_count, reads_path};

/// The most pairs of formulas that one call of [`Solver::obviously_implies`] compares.
const MAX_IMPLICATION_STEPS: usize = 1_000_000;

/// Owns formulas and their terms, and answers questions about them.
pub(super) struct Solver {
    /// Every node, at the index that its [`Formula`] holds. Node 0 is the empty `and`, or true.
    nodes: Vec<FormulaNode>,
    /// The formula of each node, so that an equal node is never stored twice.
    formula_of_node: FxHashMap<FormulaNode, Formula>,
    /// For each node, how many `and` nodes have it as an operand.
    parent_counts: Vec<u32>,
    terms: Vec<Term>,
    /// The id of each term, by the text that identifies it.
    term_ids: FxHashMap<String, TermId>,
    /// The formula for "this term is in this constant list", so that a list which many rules share
    /// is translated once.
    list_formulas: FxHashMap<(ListAddress, TermId, PathView), Formula>,
    /// The term that stands for each constant list.
    list_terms: FxHashMap<ListAddress, TermId>,
    /// Whether an enum has only the values that the policy being translated declares. That can't be
    /// assumed with two policies, since the other one may declare more.
    has_closed_enums: bool,
    memory: SearchMemory,
}

/// A handle to a formula that a [`Solver`] stores.
///
/// The lowest bit says whether the formula is negated, and the other bits are the index of its
/// node. So `!formula` needs no solver, and a formula sorts directly beside its negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Formula(u32);

/// A formula without its sign. There is no `or` node: `a or b` is stored as `not (not a and not
/// b)`.
#[derive(Clone, PartialEq, Eq, Hash)]
enum FormulaNode {
    /// The operands are sorted and have no repeats.
    And(Box<[Formula]>),
    Atom(Atom),
}

/// Identifies a constant list of a policy without reading its items.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ListAddress {
    /// Where the policy keeps the list in memory.
    address: usize,
    kind: ListKind,
}

/// What the items of a constant list are taken for. One list may be used in several ways.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum ListKind {
    Values,
    Set,
    Folders,
    Domains,
    Globs,
}

impl Solver {
    /// Makes a solver whose formulas may come from several policies.
    pub fn new(budget: SolverBudget) -> Self {
        Self {
            nodes: vec![FormulaNode::And(Box::new([]))],
            formula_of_node: FxHashMap::default(),
            parent_counts: vec![0],
            terms: Vec::new(),
            term_ids: FxHashMap::default(),
            list_formulas: FxHashMap::default(),
            list_terms: FxHashMap::default(),
            has_closed_enums: false,
            memory: SearchMemory::new(budget),
        }
    }

    /// Makes a solver whose formulas all come from one policy, so that it knows every enum in full.
    pub fn for_one_policy(budget: SolverBudget) -> Self {
        Self { has_closed_enums: true, ..Self::new(budget) }
    }

    /// Builds the `and` of `formulas`.
    pub fn all(&mut self, formulas: impl IntoIterator<Item = Formula>) -> Formula {
        let mut operands: Vec<Formula> =
            formulas.into_iter().filter(|formula| *formula != Formula::TRUE).collect();
        operands.sort_unstable();
        operands.dedup();

        // Sorting puts `FALSE` first, and each formula beside its negation.
        match operands[..] {
            [] => Formula::TRUE,
            [only] => only,
            [Formula::FALSE, ..] => Formula::FALSE,
            _ if operands.windows(2).any(|pair| pair[0] == !pair[1]) => Formula::FALSE,
            _ => self.intern(FormulaNode::And(operands.into())),
        }
    }

    /// Builds the `or` of `formulas`.
    pub fn any(&mut self, formulas: impl IntoIterator<Item = Formula>) -> Formula {
        !self.all(formulas.into_iter().map(Not::not))
    }

    /// Builds the formula for "exactly one of `a` and `b` is true".
    pub fn xor(&mut self, a: Formula, b: Formula) -> Formula {
        let only_a = self.all([a, !b]);
        let only_b = self.all([!a, b]);
        self.any([only_a, only_b])
    }

    /// Builds a boolean of which nothing is known. The same name always gives the same formula.
    pub fn free_variable(&mut self, name: String) -> Formula {
        let term = self.intern_term(name, Term::default);
        self.atom(term, AtomTest::IS_TRUE, PathView::Chosen)
    }

    /// Builds the formula for "the session is in one of these states of the state graph".
    /// `states` has a bit for every reachable state, and bit 0 is that of a new session.
    pub fn in_graph_states(&mut self, states: FixedBitSet) -> Formula {
        if states.is_clear() {
            return Formula::FALSE;
        }
        if states.is_full() {
            return Formula::TRUE;
        }

        let new_term = || Term { default_value: Some(Value::Int(0)), ..Term::default() };
        let term = self.intern_term("reachable state".to_owned(), new_term);
        self.atom(term, AtomTest::InStates(Rc::new(states)), PathView::Chosen)
    }

    /// Evaluates a formula from [`Self::in_graph_states`] in one state, to `TRUE` or `FALSE`.
    pub fn evaluate_in_state(&self, formula: Formula, state: usize) -> Formula {
        match self.node(formula) {
            FormulaNode::Atom(Atom { test: AtomTest::InStates(states), .. }) => {
                Formula::from(states.contains(state))
            }
            // The formula is already `TRUE` or `FALSE`.
            _ => formula,
        }
    }

    /// Finds a folder, domain or text to which `formula` confines one term, if there is one.
    pub fn required_prefix(&self, formula: Formula) -> Option<RequiredPrefix> {
        if formula.is_negated() {
            return None;
        }
        match self.node(formula) {
            FormulaNode::Atom(atom) => atom.required_prefix(),
            FormulaNode::And(operands) => operands
                .iter()
                .filter_map(|operand| self.required_prefix(*operand))
                .min_by_key(|prefix| prefix.key),
        }
    }

    /// Tells whether `premise` implies `conclusion`, from their structure alone and with no search.
    /// `true` is always right, and `false` may mean "not known".
    pub fn obviously_implies(&self, premise: Formula, conclusion: Formula) -> bool {
        let mut steps_left = MAX_IMPLICATION_STEPS;
        self.implies_within(premise, conclusion, &mut steps_left)
    }

    fn implies_within(
        &self,
        premise: Formula,
        conclusion: Formula,
        steps_left: &mut usize,
    ) -> bool {
        use FormulaNode::{And, Atom};

        if premise == conclusion || premise == Formula::FALSE || conclusion == Formula::TRUE {
            return true;
        }
        if *steps_left == 0 {
            return false;
        }
        *steps_left -= 1;

        let mut implies =
            |premise, conclusion| self.implies_within(premise, conclusion, steps_left);
        match (self.node(premise), self.node(conclusion)) {
            // To imply an `and` is to imply each of its operands.
            (_, And(operands)) if !conclusion.is_negated() => {
                operands.iter().all(|operand| implies(premise, *operand))
            }
            // A negated `and` is an `or`, and each of its alternatives must imply the conclusion.
            (And(operands), _) if premise.is_negated() => {
                operands.iter().all(|operand| implies(!*operand, conclusion))
            }
            (Atom(first), Atom(second)) => match (premise.is_negated(), conclusion.is_negated()) {
                (false, false) => first.implies(second, self),
                (true, true) => second.implies(first, self),
                (false, true) => first.excludes(second),
                (true, false) => false,
            },
            // The premise is an `and`, or the conclusion is an `or`, so one operand is enough.
            (premise_node, conclusion_node) => {
                let known = premise_node.operands();
                let negated_alternatives = conclusion_node.operands();
                known.binary_search(&conclusion).is_ok()
                    || negated_alternatives.binary_search(&!premise).is_ok()
                    || negated_alternatives.iter().any(|negated| implies(premise, !*negated))
                    || known.iter().any(|operand| implies(*operand, conclusion))
            }
        }
    }

    fn node(&self, formula: Formula) -> &FormulaNode {
        &self.nodes[formula.node_index()]
    }

    /// Returns the atom that `formula` asserts or denies, unless `formula` is an `and` or an `or`.
    fn as_atom(&self, formula: Formula) -> Option<&Atom> {
        match self.node(formula) {
            FormulaNode::Atom(atom) => Some(atom),
            FormulaNode::And(_) => None,
        }
    }

    fn atom(&mut self, term: TermId, test: AtomTest, view: PathView) -> Formula {
        self.intern(FormulaNode::Atom(Atom { term, test, view }))
    }

    /// Returns the formula for `node`, and stores the node if it is new.
    fn intern(&mut self, node: FormulaNode) -> Formula {
        if let Some(formula) = self.formula_of_node.get(&node) {
            return *formula;
        }

        let formula = Formula((self.nodes.len() as u32) << 1);
        for operand in node.operands() {
            self.parent_counts[operand.node_index()] += 1;
        }
        self.parent_counts.push(0);
        self.nodes.push(node.clone());
        self.formula_of_node.insert(node, formula);
        formula
    }

    /// Returns the id of the term that `name` identifies, and stores `new_term()` if there is none.
    fn intern_term(&mut self, name: String, new_term: impl FnOnce() -> Term) -> TermId {
        *self.term_ids.entry(name).or_insert_with(|| {
            self.terms.push(new_term());
            self.terms.len() - 1
        })
    }
}

impl Formula {
    pub const TRUE: Self = Self(0);
    pub const FALSE: Self = Self(1);

    /// Returns the formula for "`self` has this truth": `self` for true, and `!self` for false.
    pub fn has_truth(self, truth: bool) -> Self {
        if truth { self } else { !self }
    }

    fn node_index(self) -> usize {
        self.0 as usize >> 1
    }

    fn is_negated(self) -> bool {
        self.0 & 1 == 1
    }

    fn without_negation(self) -> Self {
        Self(self.0 & !1)
    }
}

impl From<bool> for Formula {
    fn from(truth: bool) -> Self {
        Self::TRUE.has_truth(truth)
    }
}

impl Not for Formula {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0 ^ 1)
    }
}

impl FormulaNode {
    /// Returns the operands of an `and`. An atom has none.
    fn operands(&self) -> &[Formula] {
        match self {
            Self::And(operands) => operands,
            Self::Atom(_) => &[],
        }
    }
}
