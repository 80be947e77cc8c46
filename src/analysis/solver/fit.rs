//! A value that fits what has been decided of one subject, or the certainty that none does.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;

use super::{Atom, BASES, Formula, Input, Logic, Node, Range, Shape, Subject, Test, View};
use crate::analysis::explore::sample;
use crate::base::value::path::BaseDirs;
use crate::base::value::{Type, Value};
use crate::engine::policy::Field;

/// Nodes of a quantifier's body that are read for one item.
const FUEL: usize = 10_000;
/// And for all the items that are tried for one list.
const MOST_READINGS: usize = 200_000;

/// An atom, and the truth that it is to have.
pub(super) type Literal<'a> = (&'a Atom, bool);

pub(super) enum Fit {
    Value(Value),
    NotFound,
    Impossible,
}

impl Logic {
    /// Adds its work to `work`.
    pub(super) fn fit(&self, subject: &Subject, literals: &[Literal<'_>], work: &mut usize) -> Fit {
        if let Some(states) = states_left(literals) {
            *work += literals.len() * states.len() / 2048;
            return states
                .minimum()
                .map_or(Fit::Impossible, |it| Fit::Value(Value::Int(it as i64)));
        }
        let members = literals.iter().find_map(|literal| match literal {
            (Atom { test: Test::Among(set), view: View::Exact, .. }, true) => Some(&set.items),
            _ => None,
        });
        let (list, other) = match subject.inputs.first().map(|(_, ty)| ty.present()) {
            _ if subject.shape != Shape::Plain => (None, None),
            Some(Type::List(item)) => (self.list(item, literals, work), None),
            Some(Type::Path) => (None, Some(Value::text("/y"))),
            Some(Type::Text) if subject.inputs[0].0 == Input::Part(Field::Scheme) => {
                (None, Some(Value::text("http")))
            }
            Some(Type::Text) => (None, Some(Value::text("y"))),
            _ => (None, None),
        };
        let examples = literals.iter().flat_map(|(atom, _)| atom.test.examples());
        let listed = || members.into_iter().flat_map(|set| set.iter());
        let mut values = subject.usual.clone().into_iter().chain(list).chain(examples);
        let mut fits = |value: &Value| {
            *work += literals.len();
            (subject.range == Range::Any || !matches!(value, Value::Decimal(_)))
                && literals.iter().all(|(it, truth)| self.passes(&it.test, value) != Some(!truth))
        };
        let found = values.find(&mut fits).or_else(|| listed().cloned().chain(other).find(fits));
        let is_ruled_out = |value: &Value| {
            literals.iter().any(|(atom, truth)| {
                atom.view == View::Exact
                    && atom.test.holds(value, BaseDirs::default()) == Some(!truth)
            })
        };
        match found {
            Some(value) => Fit::Value(value),
            None if members.is_some() && listed().all(is_ruled_out) => Fit::Impossible,
            None => Fit::NotFound,
        }
    }

    /// Whether `value` passes `test` in an example, if that can be told.
    pub(super) fn passes(&self, test: &Test, value: &Value) -> Option<bool> {
        let Test::Any(body) = test else { return test.holds(value, BASES) };
        let fails = value.items().iter().map(|item| self.of_item(!*body, item, &mut { FUEL }));
        all(fails).map(|none| !none)
    }

    /// The truth of a quantifier's body, as far as its item settles it.
    fn of_item(&self, body: Formula, item: &Value, fuel: &mut usize) -> Option<bool> {
        *fuel = fuel.checked_sub(1)?;
        let truth = match &self.nodes[body.node()] {
            Node::And(items) => all(items.iter().map(|it| self.of_item(*it, item, fuel))),
            Node::Atom(atom) if self.subjects[atom.subject].shape == Shape::Item => {
                self.passes(&atom.test, item)
            }
            Node::Atom(_) => None,
        };
        truth.map(|truth| truth != body.is_negated())
    }

    /// A list with an item for each literal that asks for one.
    fn list(&self, ty: &Type, literals: &[Literal<'_>], work: &mut usize) -> Option<Value> {
        let (mut candidates, mut seen) = (vec![sample(ty)], FxHashSet::default());
        for (atom, _) in literals {
            if let Test::Any(body) = atom.test {
                self.item_examples(body, &mut candidates, &mut seen);
            }
        }
        // Each is tried against each literal, and a long body may take long to read.
        candidates.truncate(MOST_READINGS / seen.len().max(1));
        *work += candidates.len() * seen.len() * literals.len();
        let suits = |wanted: &Test, item: &Value| {
            let alone = Value::List([item.clone()].into());
            let denied = literals.iter().filter(|(_, truth)| !truth);
            let denied = denied.map(|(atom, _)| self.passes(&atom.test, &alone).map(|it| !it));
            let truths = denied.chain([self.passes(wanted, &alone)]);
            // The fewer that the item leaves open, the better.
            truths
                .map(|it| (it != Some(false)).then_some(usize::from(it.is_none())))
                .sum::<Option<usize>>()
        };
        let each = literals.iter().filter(|(_, truth)| *truth).filter_map(|it| match &it.0.test {
            Test::Contains(item) => Some(Some(item.clone())),
            test @ Test::Any(_) => {
                let suited = candidates.iter().filter_map(|item| Some((suits(test, item)?, item)));
                Some(suited.min_by_key(|(open, _)| *open).map(|(_, item)| item.clone()))
            }
            _ => None,
        });
        each.collect::<Option<_>>().map(Value::List)
    }

    fn item_examples(&self, body: Formula, examples: &mut Vec<Value>, seen: &mut FxHashSet<usize>) {
        match &self.nodes[body.node()] {
            _ if !seen.insert(body.node()) => {}
            Node::And(items) => items.iter().for_each(|it| self.item_examples(*it, examples, seen)),
            Node::Atom(atom) if self.subjects[atom.subject].shape != Shape::Item => {}
            Node::Atom(Atom { test: Test::Among(set), .. }) => {
                examples.extend(set.items.iter().cloned())
            }
            Node::Atom(atom) => examples.extend(atom.test.examples()),
        }
    }
}

/// The reachable states that `literals` leave, if it is of those that they speak.
fn states_left(literals: &[Literal<'_>]) -> Option<FixedBitSet> {
    let mut left: Option<FixedBitSet> = None;
    for (atom, truth) in literals {
        let Test::InStates(these) = &atom.test else { return None };
        let left = left.get_or_insert_with(|| {
            let mut all = FixedBitSet::with_capacity(these.len());
            all.insert_range(..);
            all
        });
        if *truth { left.intersect_with(these) } else { left.difference_with(these) }
    }
    left
}

/// `and` over truths, of which some may not be known.
fn all(truths: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut all = Some(true);
    for truth in truths {
        match truth {
            Some(false) => return truth,
            Some(true) => {}
            None => all = None,
        }
    }
    all
}
