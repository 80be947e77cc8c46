//! Conditions as formulas over atoms, and whether they can hold together. Everything goes by name,
//! so the conditions of two policies can meet in one formula.
//!
//! Equal formulas are one node, so what an edit leaves alone costs nothing to compare. What the
//! logic doesn't understand is an atom that may go either way, so "impossible" is always true.

mod atom;
mod fit;
mod lower;
mod solve;
mod terms;

use std::ops::Not;
use std::rc::Rc;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use crate::base::value::Value;
use atom::{Atom, Range, Set, Shape, Subject, SubjectId, Test};
pub(super) use atom::{BASES, Input, Key, View};
pub(super) use lower::{Lowering, patterns_in, reads_path};
pub(super) use solve::{Budget, Model};
pub(super) use terms::describe;

/// A node, and in the lowest bit whether it is negated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Formula(u32);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Node {
    /// Sorted, and without repeats.
    And(Box<[Formula]>),
    Atom(Atom),
}

pub(super) struct Logic {
    nodes: Vec<Node>,
    places: FxHashMap<Node, Formula>,
    /// How many nodes each one is part of.
    uses: Vec<u32>,
    subjects: Vec<Subject>,
    subject_names: FxHashMap<String, SubjectId>,
    /// What was made of a constant list, by its address, so that a shared one is read once.
    lists: FxHashMap<(Address, SubjectId, View), Formula>,
    constants: FxHashMap<Address, SubjectId>,
    /// Whether an enum has no values but those of the one policy that is read.
    is_closed: bool,
    scratch: solve::Scratch,
}

/// Where a policy keeps a constant list, and what it takes the items for.
type Address = (usize, &'static str);

impl Formula {
    pub const TRUE: Self = Self(0);
    pub const FALSE: Self = Self(1);

    fn node(self) -> usize {
        self.0 as usize >> 1
    }

    fn is_negated(self) -> bool {
        self.0 & 1 == 1
    }

    /// Itself if `keep`, and otherwise its negation.
    pub fn signed(self, keep: bool) -> Self {
        if keep { self } else { !self }
    }
}

impl From<bool> for Formula {
    fn from(truth: bool) -> Self {
        Self::TRUE.signed(truth)
    }
}

impl Not for Formula {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0 ^ 1)
    }
}

impl Logic {
    /// For conditions that are all of one policy.
    pub fn of_one_policy(budget: Budget) -> Self {
        Self { is_closed: true, ..Self::new(budget) }
    }

    pub fn new(budget: Budget) -> Self {
        Self {
            nodes: vec![Node::And(Box::new([]))],
            places: FxHashMap::default(),
            uses: vec![0],
            subjects: Vec::new(),
            subject_names: FxHashMap::default(),
            lists: FxHashMap::default(),
            constants: FxHashMap::default(),
            is_closed: false,
            scratch: solve::Scratch::new(budget),
        }
    }

    pub fn all(&mut self, formulas: impl IntoIterator<Item = Formula>) -> Formula {
        let mut items: Vec<_> = formulas.into_iter().filter(|it| *it != Formula::TRUE).collect();
        items.sort_unstable();
        items.dedup();
        match items[..] {
            [] => Formula::TRUE,
            [only] => only,
            [Formula::FALSE, ..] => Formula::FALSE,
            _ if items.windows(2).any(|pair| pair[0] == !pair[1]) => Formula::FALSE,
            _ => self.intern(Node::And(items.into())),
        }
    }

    pub fn any(&mut self, formulas: impl IntoIterator<Item = Formula>) -> Formula {
        !self.all(formulas.into_iter().map(Not::not))
    }

    /// That one holds and the other doesn't.
    pub fn differ(&mut self, a: Formula, b: Formula) -> Formula {
        let either = [self.all([a, !b]), self.all([!a, b])];
        self.any(either)
    }

    fn atom(&mut self, subject: SubjectId, test: Test, view: View) -> Formula {
        self.intern(Node::Atom(Atom { subject, test, view }))
    }

    /// A fact of which nothing is known but its name.
    pub fn flag(&mut self, name: String) -> Formula {
        let subject = self.subject(name, Subject::default);
        self.atom(subject, Test::HOLDS, View::Exact)
    }

    /// That the session is in one of these reachable states, of which the first is a new session's.
    pub fn in_states(&mut self, states: FixedBitSet) -> Formula {
        if states.is_clear() || states.is_full() {
            return Formula::from(!states.is_clear());
        }
        let usual = || Subject { usual: Some(Value::Int(0)), ..Subject::default() };
        let subject = self.subject("reachable state".to_owned(), usual);
        self.atom(subject, Test::InStates(Rc::new(states)), View::Exact)
    }

    /// What a formula from [`Self::in_states`] comes to in one state.
    pub fn in_state(&self, states: Formula, state: usize) -> Formula {
        match &self.nodes[states.node()] {
            Node::Atom(Atom { test: Test::InStates(these), .. }) => these.contains(state).into(),
            _ => states,
        }
    }

    /// A folder, a domain or a text to which `formula` holds one subject, written with a `/` after
    /// each component. Two demands under one key can be met together only if one begins the other.
    pub fn demand(&self, formula: Formula) -> Option<(Key, String)> {
        match &self.nodes[formula.node()] {
            _ if formula.is_negated() => None,
            Node::Atom(atom) => atom.demand(),
            Node::And(items) => {
                items.iter().filter_map(|it| self.demand(*it)).min_by_key(|it| it.0)
            }
        }
    }

    /// Whether `a` implies `b` by their shapes alone. It is quick, and misses some cases.
    pub fn implies(&self, a: Formula, b: Formula) -> bool {
        self.implies_within(a, b, &mut 1_000_000)
    }

    fn implies_within(&self, a: Formula, b: Formula, fuel: &mut usize) -> bool {
        if a == b || a == Formula::FALSE || b == Formula::TRUE {
            return true;
        }
        let Some(left) = fuel.checked_sub(1) else { return false };
        *fuel = left;
        let mut implies = |a, b| self.implies_within(a, b, fuel);
        match ((&self.nodes[a.node()], a.is_negated()), (&self.nodes[b.node()], b.is_negated())) {
            (_, (Node::And(items), false)) => items.iter().all(|item| implies(a, *item)),
            ((Node::And(items), true), _) => items.iter().all(|item| implies(!*item, b)),
            ((Node::Atom(x), false), (Node::Atom(y), false)) => x.implies(y, self),
            ((Node::Atom(x), true), (Node::Atom(y), true)) => y.implies(x, self),
            ((Node::Atom(x), false), (Node::Atom(y), true)) => x.excludes(y),
            ((x, _), (y, _)) => {
                let (given, denied) = (x.items(), y.items());
                given.binary_search(&b).is_ok()
                    || denied.binary_search(&!a).is_ok()
                    || denied.iter().any(|item| implies(a, !*item))
                    || given.iter().any(|item| implies(*item, b))
            }
        }
    }

    fn intern(&mut self, node: Node) -> Formula {
        if let Some(known) = self.places.get(&node) {
            return *known;
        }
        let formula = Formula((self.nodes.len() as u32) << 1);
        node.items().iter().for_each(|item| self.uses[item.node()] += 1);
        self.uses.push(0);
        self.nodes.push(node.clone());
        self.places.insert(node, formula);
        formula
    }

    fn subject(&mut self, name: String, describe: impl FnOnce() -> Subject) -> SubjectId {
        *self.subject_names.entry(name).or_insert_with(|| {
            self.subjects.push(describe());
            self.subjects.len() - 1
        })
    }
}

impl Node {
    fn items(&self) -> &[Formula] {
        if let Self::And(items) = self { items } else { &[] }
    }
}
