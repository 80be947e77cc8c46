//! Finds a value for one term, given the truths that the search has chosen for some of its atoms.
//!
//! The method is to generate and test. If the search has chosen that "at most 50" is false and that
//! "at most 80" is true, the candidates are the term's default value and the numbers around 50 and
//! 80, and the first that fits both choices is 51. That no candidate fits proves nothing, unless
//! the term is confined to a finite set and every member is ruled out.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;

use super::atom::{Atom, AtomTest, EXAMPLE_DIRS, PathView};
use super::term::{PolicyInput, Term, TermDomain, TermShape};
use super::{Formula, FormulaNode, Solver};
use crate::analysis::explore::sample_value;
use crate::base::value::path::BaseDirs;
use crate::base::value::{Type, Value};
use crate::engine::policy::Field;

/// The most nodes of a quantifier's body that are evaluated for one item.
const MAX_STEPS_PER_ITEM: usize = 10_000;
/// The most nodes of quantifiers' bodies that are evaluated over all candidate items of one list.
const MAX_STEPS_PER_LIST: usize = 200_000;
/// Intersecting sets of this many states counts as one step of the solver's budget.
const STATES_PER_STEP: usize = 2048;

/// An atom, and the truth that the search has chosen for it.
pub(super) struct Literal<'a> {
    pub atom: &'a Atom,
    pub truth: bool,
}

/// The result of looking for a value that fits some literals.
pub(super) enum ValueLookup {
    Found(Value),
    /// No candidate fits, but some other value may.
    NotFound,
    /// The literals contradict each other.
    Impossible,
}

impl Solver {
    /// Looks for a value of `term` that fits all `literals`, and adds the work done to `steps`.
    pub(super) fn find_value(
        &self,
        term: &Term,
        literals: &[Literal<'_>],
        steps: &mut usize,
    ) -> ValueLookup {
        if let Some(states) = remaining_states(literals) {
            *steps += literals.len() * states.len() / STATES_PER_STEP;
            return match states.minimum() {
                Some(state) => ValueLookup::Found(Value::Int(state as i64)),
                None => ValueLookup::Impossible,
            };
        }

        let required_set = literals.iter().find_map(|literal| match literal.atom {
            Atom { test: AtomTest::InSet(set), view: PathView::Chosen, .. } if literal.truth => {
                Some(&*set.items)
            }
            _ => None,
        });
        let list = match term.inputs.first() {
            Some((_, ty)) if term.shape == TermShape::Input => match ty.non_optional() {
                Type::List(item_type) => self.build_list(item_type, literals, steps),
                _ => None,
            },
            _ => None,
        };

        // The candidates that make the plainest examples come first.
        let mut candidates = (term.default_value.clone().into_iter())
            .chain(list)
            .chain(literals.iter().flat_map(|literal| literal.atom.test.boundary_values()))
            .chain(required_set.into_iter().flatten().cloned())
            .chain(alternative_to_default(term));
        let found = candidates.find(|candidate| {
            *steps += literals.len();
            self.may_fit(candidate, term, literals)
        });

        match (found, required_set) {
            (Some(value), _) => ValueLookup::Found(value),
            (None, Some(set)) if set.iter().all(|member| is_ruled_out(member, literals)) => {
                ValueLookup::Impossible
            }
            (None, _) => ValueLookup::NotFound,
        }
    }

    /// Tells whether `value` suits the term's type, and is not known to contradict any literal.
    fn may_fit(&self, value: &Value, term: &Term, literals: &[Literal<'_>]) -> bool {
        if term.domain != TermDomain::Unrestricted && matches!(value, Value::Decimal(_)) {
            return false;
        }
        literals
            .iter()
            .all(|literal| self.evaluate_test(&literal.atom.test, value) != Some(!literal.truth))
    }

    /// Tells whether `value` passes `test` in an example request, or `None` if that can't be told.
    pub(super) fn evaluate_test(&self, test: &AtomTest, value: &Value) -> Option<bool> {
        let AtomTest::AnyItem(body) = test else {
            return test.accepts(value, EXAMPLE_DIRS);
        };

        let every_item_fails = three_valued_and(value.items().iter().map(|item| {
            let mut steps_left = MAX_STEPS_PER_ITEM;
            self.evaluate_for_item(!*body, item, &mut steps_left)
        }))?;
        Some(!every_item_fails)
    }

    /// Evaluates a quantifier's body for one item. Returns `None` if the item does not settle it.
    fn evaluate_for_item(
        &self,
        body: Formula,
        item: &Value,
        steps_left: &mut usize,
    ) -> Option<bool> {
        *steps_left = steps_left.checked_sub(1)?;

        let node_truth = match self.node(body) {
            FormulaNode::And(operands) => three_valued_and(
                operands.iter().map(|operand| self.evaluate_for_item(*operand, item, steps_left)),
            )?,
            FormulaNode::Atom(atom) if self.tests_item(atom) => {
                self.evaluate_test(&atom.test, item)?
            }
            FormulaNode::Atom(_) => return None,
        };
        Some(node_truth != body.is_negated())
    }

    fn tests_item(&self, atom: &Atom) -> bool {
        self.terms[atom.term].shape == TermShape::QuantifierItem
    }

    /// Builds a list that has one item for each literal that requires an item.
    fn build_list(
        &self,
        item_type: &Type,
        literals: &[Literal<'_>],
        steps: &mut usize,
    ) -> Option<Value> {
        let mut candidates = vec![sample_value(item_type)];
        let mut body_nodes = FxHashSet::default();
        for literal in literals {
            if let AtomTest::AnyItem(body) = literal.atom.test {
                self.collect_item_candidates(body, &mut candidates, &mut body_nodes);
            }
        }

        // Each candidate is evaluated against every body, so long bodies leave room for fewer.
        candidates.truncate(MAX_STEPS_PER_LIST / body_nodes.len().max(1));
        *steps += candidates.len() * body_nodes.len() * literals.len();

        let mut items = Vec::new();
        for literal in literals.iter().filter(|literal| literal.truth) {
            match &literal.atom.test {
                AtomTest::Contains(item) => items.push(item.clone()),
                required @ AtomTest::AnyItem(_) => {
                    let usable = candidates.iter().filter_map(|item| {
                        Some((self.count_unknown_tests(item, required, literals)?, item))
                    });
                    let (_, best) = usable.min_by_key(|(unknown_tests, _)| *unknown_tests)?;
                    items.push(best.clone());
                }
                _ => {}
            }
        }
        Some(Value::List(items.into()))
    }

    /// Checks that a list of `item` alone fails the test of every false literal and passes
    /// `required`. Returns `None` if it surely doesn't, and otherwise how many checks are unknown.
    fn count_unknown_tests(
        &self,
        item: &Value,
        required: &AtomTest,
        literals: &[Literal<'_>],
    ) -> Option<usize> {
        let list = Value::List([item.clone()].into());
        let false_literals = literals.iter().filter(|literal| !literal.truth);
        let checks = false_literals.map(|literal| (&literal.atom.test, false));

        let mut unknown_tests = 0;
        for (test, expected) in checks.chain([(required, true)]) {
            match self.evaluate_test(test, &list) {
                Some(passes) if passes != expected => return None,
                Some(_) => {}
                None => unknown_tests += 1,
            }
        }
        Some(unknown_tests)
    }

    /// Collects the values with which a quantifier's body compares its item, and their neighbours.
    fn collect_item_candidates(
        &self,
        body: Formula,
        candidates: &mut Vec<Value>,
        visited: &mut FxHashSet<usize>,
    ) {
        if !visited.insert(body.node_index()) {
            return;
        }

        match self.node(body) {
            FormulaNode::And(operands) => {
                for operand in operands {
                    self.collect_item_candidates(*operand, candidates, visited);
                }
            }
            FormulaNode::Atom(atom) if self.tests_item(atom) => match &atom.test {
                AtomTest::InSet(set) => candidates.extend(set.items.iter().cloned()),
                test => candidates.extend(test.boundary_values()),
            },
            FormulaNode::Atom(_) => {}
        }
    }
}

/// Returns a last candidate for a path or a text, for when the literals deny the default value.
fn alternative_to_default(term: &Term) -> Option<Value> {
    if term.shape != TermShape::Input {
        return None;
    }
    let (input, ty) = term.inputs.first()?;
    match ty.non_optional() {
        Type::Path => Some(Value::text("/y")),
        Type::Text if *input == PolicyInput::Part(Field::Scheme) => Some(Value::text("http")),
        Type::Text => Some(Value::text("y")),
        _ => None,
    }
}

/// Tells whether `value` contradicts one of `literals`, whatever the request's `cwd` and `home`.
fn is_ruled_out(value: &Value, literals: &[Literal<'_>]) -> bool {
    literals.iter().any(|Literal { atom, truth }| {
        atom.view == PathView::Chosen
            && atom.test.accepts(value, BaseDirs::default()) == Some(!truth)
    })
}

/// Returns the states of the state graph that fit all `literals`, if they are about those states.
fn remaining_states(literals: &[Literal<'_>]) -> Option<FixedBitSet> {
    let mut remaining: Option<FixedBitSet> = None;
    for literal in literals {
        let AtomTest::InStates(states) = &literal.atom.test else { return None };
        let remaining = remaining.get_or_insert_with(|| {
            let mut every_state = FixedBitSet::with_capacity(states.len());
            every_state.insert_range(..);
            every_state
        });

        if literal.truth {
            remaining.intersect_with(states);
        } else {
            remaining.difference_with(states);
        }
    }
    remaining
}

/// Computes `and` over truths of which some may be unknown. One false truth outweighs any unknown.
fn three_valued_and(truths: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(true);
    for truth in truths {
        match truth {
            Some(false) => return Some(false),
            Some(true) => {}
            None => result = None,
        }
    }
    result
}
