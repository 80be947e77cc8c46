//! Whether formulas can hold together: a backtracking search with backjumping.
//!
//! Each subject keeps a value that fits what has been decided of it, and undecided atoms are guessed
//! from that value. Only an atom to blame for a false guess is decided, so among thousands of rules
//! the search meets just those that overlap.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Atom, BASES, Formula, Input, Logic, Node, Shape, SubjectId, Test, View};
use crate::explore::sample;
use crate::value::{Truth, Type, Value};

/// Nodes visited for one question, and for all together.
const WORK_OF_ONE: usize = 20_000_000;
const WORK_OF_ALL: usize = 1_000_000_000;
/// Atoms decided at once.
const DEEPEST: usize = 1_000;
/// The longest text that is made for its size.
const LONGEST_TEXT: i64 = 1 << 16;

pub(in crate::check::diff) enum Solution {
    /// They can't hold together.
    Never,
    /// They may, and this is the likeliest way. It is empty if the search gave up.
    Perhaps(Model),
}

#[derive(Clone, Default)]
pub(in crate::check::diff) struct Model {
    pub values: Vec<(Input, Type, Value)>,
    /// What is read by conditions that the logic can't see into.
    pub unsettled: Vec<(Input, Type)>,
    /// Values near the bounds that were met.
    pub hints: Vec<Value>,
}

#[derive(Default)]
pub(super) struct Scratch {
    /// For each node, the last reading and the pass that made it.
    readings: Vec<(usize, Reading)>,
    pass: usize,
    work: usize,
}

#[derive(Clone, Copy)]
struct Reading {
    /// By the decisions alone.
    truth: Truth,
    guess: bool,
    /// If the truth is unknown, an atom that would have to change for the guess to.
    blame: Formula,
}

#[derive(Default)]
struct Decided {
    atoms: Vec<Formula>,
    value: Option<Value>,
}

enum Found {
    Model,
    /// The decisions on these subjects can't stand.
    Conflict(FxHashSet<SubjectId>),
    GaveUp,
}

struct Search<'a> {
    logic: &'a Logic,
    scratch: &'a mut Scratch,
    goals: &'a [Formula],
    decided: FxHashMap<SubjectId, Decided>,
    last_work: usize,
}

impl Logic {
    /// Goals are met in their order, so the most telling should come first.
    pub fn solve(&mut self, goals: &[Formula]) -> Solution {
        if goals.iter().any(|goal| *goal == Formula::FALSE || goals.contains(&!*goal)) {
            return Solution::Never;
        }
        let mut scratch = std::mem::take(&mut self.scratch);
        scratch.readings.resize(self.nodes.len(), (0, Reading::known(true)));
        let last_work = WORK_OF_ALL.min(scratch.work + WORK_OF_ONE);
        let decided = FxHashMap::default();
        let mut search = Search { logic: self, scratch: &mut scratch, goals, decided, last_work };
        let solution = match search.run(0) {
            Found::Model => Solution::Perhaps(search.model()),
            Found::Conflict(_) => Solution::Never,
            Found::GaveUp => Solution::Perhaps(Model::default()),
        };
        self.scratch = scratch;
        solution
    }
}

impl Reading {
    fn known(truth: bool) -> Self {
        Self { truth: truth.into(), guess: truth, blame: Formula::TRUE }
    }
}

impl<'a> Search<'a> {
    fn run(&mut self, depth: usize) -> Found {
        if self.scratch.work > self.last_work || depth > DEEPEST {
            return Found::GaveUp;
        }
        self.scratch.pass += 1;
        let mut blamed = None;
        for goal in self.goals {
            let reading = self.read(*goal);
            if reading.truth == Truth::False {
                let mut subjects = FxHashSet::default();
                self.explain(*goal, &mut subjects, &mut FxHashSet::default());
                return Found::Conflict(subjects);
            }
            blamed = blamed.or((!reading.guess).then_some(reading.blame));
        }
        let Some((wanted, atom)) = blamed.and_then(|it| Some((it, self.atom(it)?))) else {
            return Found::Model;
        };
        let mut subjects = FxHashSet::default();
        for choice in [wanted, !wanted] {
            self.revise(atom.subject, |atoms| atoms.push(choice));
            let conflict = match self.run(depth + 1) {
                Found::Conflict(conflict) => conflict,
                other => return other,
            };
            self.revise(atom.subject, |atoms| _ = atoms.pop());
            if !conflict.contains(&atom.subject) {
                return Found::Conflict(conflict);
            }
            subjects.extend(conflict);
        }
        Found::Conflict(subjects)
    }

    fn read(&mut self, formula: Formula) -> Reading {
        self.scratch.work += 1;
        let (pass, mut reading) = self.scratch.readings[formula.node()];
        if pass != self.scratch.pass {
            reading = match &self.logic.nodes[formula.node()] {
                Node::And(items) => self.read_all(items),
                Node::Atom(atom) => self.read_atom(formula.signed(!formula.is_negated()), atom),
            };
            self.scratch.readings[formula.node()] = (self.scratch.pass, reading);
        }
        match formula.is_negated() {
            true => Reading { truth: !reading.truth, guess: !reading.guess, ..reading },
            false => reading,
        }
    }

    /// It blames an item whose guess is false, and failing that the item that is least shared,
    /// which is likeliest to be what an edit added or took away.
    fn read_all(&mut self, items: &[Formula]) -> Reading {
        let (mut open, mut best) = (Reading::known(true), (true, u32::MAX));
        for item in items {
            let reading = self.read(*item);
            let rank = (reading.guess, self.logic.uses[item.node()]);
            match reading.truth {
                Truth::False => return reading,
                Truth::Unknown if rank < best => (open, best) = (reading, rank),
                _ => {}
            }
        }
        open
    }

    fn read_atom(&mut self, formula: Formula, atom: &Atom) -> Reading {
        let decided = self.decided.get(&atom.subject);
        for choice in decided.iter().flat_map(|it| &it.atoms) {
            self.scratch.work += 1;
            let Some(other) = self.atom(*choice) else { continue };
            match choice.is_negated() {
                true if atom.implies(other, self.logic) => return Reading::known(false),
                false if other.implies(atom, self.logic) => return Reading::known(true),
                false if other.excludes(atom) => return Reading::known(false),
                _ => {}
            }
        }
        let value = decided.map_or(&self.logic.subjects[atom.subject].usual, |it| &it.value);
        let holds = value.as_ref().and_then(|value| atom.test.holds(value, BASES));
        let guess = atom.view != View::Sure && holds == Some(true);
        Reading { truth: Truth::Unknown, guess, blame: formula.signed(!guess) }
    }

    /// Gathers the subjects whose decisions give `formula` its known truth.
    fn explain(
        &mut self,
        formula: Formula,
        subjects: &mut FxHashSet<SubjectId>,
        seen: &mut FxHashSet<usize>,
    ) {
        match &self.logic.nodes[formula.node()] {
            _ if !seen.insert(formula.node()) => {}
            Node::Atom(atom) => _ = subjects.insert(atom.subject),
            Node::And(items) => match items.iter().find(|it| self.read(**it).truth == Truth::False)
            {
                Some(item) => self.explain(*item, subjects, seen),
                None => items.iter().for_each(|item| self.explain(*item, subjects, seen)),
            },
        }
    }

    /// Changes the decisions on a subject, and finds it a value that fits them.
    fn revise(&mut self, id: SubjectId, change: impl FnOnce(&mut Vec<Formula>)) {
        let mut atoms = self.decided.remove(&id).unwrap_or_default().atoms;
        change(&mut atoms);
        if atoms.is_empty() {
            return;
        }
        let tests: Vec<(&Test, bool)> =
            atoms.iter().filter_map(|it| Some((&self.atom(*it)?.test, !it.is_negated()))).collect();
        let items = tests.iter().filter_map(|test| match test {
            (Test::Contains(item), true) => Some(item.clone()),
            _ => None,
        });
        let subject = &self.logic.subjects[id];
        let list =
            matches!(subject.usual, Some(Value::List(_))).then(|| Value::List(items.collect()));
        let other = matches!(subject.usual, Some(Value::Text(_))).then(|| Value::text("/y"));
        let examples = tests.iter().flat_map(|(test, _)| test.examples());
        let value =
            subject.usual.clone().into_iter().chain(list).chain(examples).chain(other).find(
                |value| {
                    !(subject.is_whole() && matches!(value, Value::Decimal(_)))
                        && tests
                            .iter()
                            .all(|(test, holds)| test.holds(value, BASES) != Some(!holds))
                },
            );
        self.decided.insert(id, Decided { atoms, value });
    }

    fn atom(&self, formula: Formula) -> Option<&'a Atom> {
        if let Node::Atom(atom) = &self.logic.nodes[formula.node()] { Some(atom) } else { None }
    }

    fn model(&self) -> Model {
        let mut decided: Vec<_> = self.decided.iter().collect();
        // The first word on an input stands, unless a later one says that it is absent.
        decided.sort_by_key(|(id, _)| (self.logic.subjects[**id].shape as u8, **id));
        let mut model = Model::default();
        for (id, Decided { atoms, value }) in decided {
            let subject = &self.logic.subjects[*id];
            let tests = atoms.iter().filter_map(|it| self.atom(*it));
            model.hints.extend(tests.flat_map(|atom| atom.test.examples()));
            let settled =
                subject.inputs.first().zip(value.as_ref()).and_then(|((input, ty), it)| {
                    Some((input.clone(), ty.clone(), value_with(subject.shape, it, ty.present())?))
                });
            match settled {
                Some((input, ty, value)) => {
                    model.values.retain(|(other, ..)| *other != input || value != Value::None);
                    if model.values.iter().all(|(other, ..)| *other != input) {
                        model.values.push((input, ty, value));
                    }
                }
                None => model.unsettled.extend(subject.inputs.iter().cloned()),
            }
        }
        model
    }
}

/// A value of type `ty` whose `shape` is `wanted`.
fn value_with(shape: Shape, wanted: &Value, ty: &Type) -> Option<Value> {
    match (shape, wanted, ty) {
        (Shape::Plain, ..) => Some(wanted.clone()),
        (Shape::Presence, Value::Bool(true), _) => Some(sample(ty)),
        (Shape::Presence, ..) => Some(Value::None),
        (Shape::Size, Value::Int(n @ 0..=LONGEST_TEXT), Type::List(item)) => {
            Some(Value::List(vec![sample(item); *n as usize].into()))
        }
        (Shape::Size, Value::Int(n @ 0..=LONGEST_TEXT), Type::Text | Type::Json) => {
            let quotes = if *ty == Type::Json { 2 } else { 0 };
            Some(Value::text("x".repeat((*n as usize).checked_sub(quotes)?)))
        }
        _ => None,
    }
}
