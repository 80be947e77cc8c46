//! Whether formulas can hold together: a backtracking search with backjumping.
//!
//! Each subject keeps a value that fits what has been decided of it, and undecided atoms are guessed
//! from that value. Only an atom to blame for a false guess is decided, so among thousands of rules
//! the search meets just those that overlap.

use rustc_hash::{FxHashMap, FxHashSet};

use super::fit::Fit;
use super::{Atom, Formula, Input, Logic, Node, Shape, SubjectId, View};
use crate::analysis::explore::sample;
use crate::base::value::{Truth, Type, Value};

/// Atoms decided at once.
const DEEPEST: usize = 1_000;
/// Nodes that are searched for what a model only guesses.
const MOST_RELIED_ON: usize = 1_000;
/// The longest text that is made for its size.
const LONGEST_TEXT: i64 = 1 << 16;

/// Nodes that may be visited.
#[derive(Clone, Copy)]
pub(in crate::analysis) struct Budget {
    /// For one question.
    pub each: usize,
    /// And so many more for each node that there is.
    pub per_node: usize,
    pub in_all: usize,
}

/// The likeliest way in which some formulas hold together. It is empty if the search gave up.
#[derive(Clone, Default)]
pub(in crate::analysis) struct Model {
    pub values: Vec<(Input, Type, Value)>,
    /// What is read by conditions that the logic can't see into.
    pub unsettled: Vec<(Input, Type)>,
    /// Values near the bounds that were met.
    pub hints: Vec<Value>,
}

pub(super) struct Scratch {
    budget: Budget,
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
    /// If the truth is unknown, an atom that would have to change for the guess to. For an atom
    /// whose truth is known, the decision that settles it.
    blame: Formula,
}

#[derive(Default)]
struct Decided {
    atoms: Vec<Formula>,
    value: Option<Value>,
}

enum Found {
    Model,
    /// The decisions on these atoms can't stand together.
    Conflict(FxHashSet<usize>),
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
    /// A way in which `goals` may hold together, unless there is surely none. They are met in their
    /// order, so the most telling should come first.
    pub fn solve(&mut self, goals: &[Formula]) -> Option<Model> {
        self.search(goals, |search| search.model())
    }

    /// Whether `goals` surely can't hold together.
    pub fn excludes(&mut self, goals: &[Formula]) -> bool {
        self.search(goals, |_| ()).is_none()
    }

    /// Whether every question now ends in "perhaps".
    pub fn is_spent(&self) -> bool {
        self.scratch.work > self.scratch.budget.in_all
    }

    fn search<T: Default>(
        &mut self,
        goals: &[Formula],
        found: fn(&mut Search<'_>) -> T,
    ) -> Option<T> {
        if goals.iter().any(|goal| *goal == Formula::FALSE || goals.contains(&!*goal)) {
            return None;
        }
        let budget = self.scratch.budget;
        let mut scratch = std::mem::replace(&mut self.scratch, Scratch::new(budget));
        scratch.readings.resize(self.nodes.len(), (0, Reading::known(true)));
        let granted = budget.each + budget.per_node * self.nodes.len();
        let last_work = budget.in_all.min(scratch.work + granted);
        let decided = FxHashMap::default();
        let mut search = Search { logic: self, scratch: &mut scratch, goals, decided, last_work };
        let answer = match search.run(0) {
            Found::Model => Some(found(&mut search)),
            Found::Conflict(_) => None,
            Found::GaveUp => Some(T::default()),
        };
        self.scratch = scratch;
        answer
    }
}

impl Scratch {
    pub fn new(budget: Budget) -> Self {
        Self { budget, readings: Vec::new(), pass: 0, work: 0 }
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
                let mut causes = FxHashSet::default();
                self.explain(*goal, &mut causes, &mut FxHashSet::default());
                return Found::Conflict(causes);
            }
            blamed = blamed.or((!reading.guess).then_some(reading.blame));
        }
        let Some((wanted, atom)) = blamed.and_then(|it| Some((it, self.atom(it)?))) else {
            return Found::Model;
        };
        let mut causes = FxHashSet::default();
        for choice in [wanted, !wanted] {
            let (earlier, is_possible) = self.decide(atom.subject, choice);
            let conflict = match is_possible.then(|| self.run(depth + 1)) {
                None => self.decided[&atom.subject].atoms.iter().map(|it| it.node()).collect(),
                Some(Found::Conflict(conflict)) => conflict,
                Some(other) => return other,
            };
            self.undo(atom.subject, earlier);
            if !conflict.contains(&wanted.node()) {
                return Found::Conflict(conflict);
            }
            causes.extend(conflict);
        }
        causes.remove(&wanted.node());
        Found::Conflict(causes)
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
            let truth = match choice.is_negated() {
                true if atom.implies(other, self.logic) => false,
                false if other.implies(atom, self.logic) => true,
                false if other.excludes(atom) => false,
                _ => continue,
            };
            return Reading { blame: *choice, ..Reading::known(truth) };
        }
        let value = decided.map_or(&self.logic.subjects[atom.subject].usual, |it| &it.value);
        let holds = value.as_ref().and_then(|value| self.logic.passes(&atom.test, value));
        let guess = atom.view != View::Sure && holds == Some(true);
        Reading { truth: Truth::Unknown, guess, blame: formula.signed(!guess) }
    }

    /// Gathers the decisions that give `formula` its known truth.
    fn explain(
        &mut self,
        formula: Formula,
        causes: &mut FxHashSet<usize>,
        seen: &mut FxHashSet<usize>,
    ) {
        match &self.logic.nodes[formula.node()] {
            _ if !seen.insert(formula.node()) => {}
            Node::Atom(_) => _ = causes.insert(self.read(formula).blame.node()),
            Node::And(items) => match items.iter().find(|it| self.read(**it).truth == Truth::False)
            {
                Some(item) => self.explain(*item, causes, seen),
                None => items.iter().for_each(|item| self.explain(*item, causes, seen)),
            },
        }
    }

    /// Gathers the atoms that give `formula` its guess.
    fn relied_on(
        &mut self,
        formula: Formula,
        atoms: &mut Vec<&'a Atom>,
        seen: &mut FxHashSet<usize>,
    ) {
        match &self.logic.nodes[formula.node()] {
            _ if seen.len() > MOST_RELIED_ON || !seen.insert(formula.node()) => {}
            Node::Atom(atom) => atoms.push(atom),
            Node::And(items) => match items.iter().find(|it| !self.read(**it).guess) {
                Some(item) => self.relied_on(*item, atoms, seen),
                None => items.iter().for_each(|item| self.relied_on(*item, atoms, seen)),
            },
        }
    }

    /// Adds a decision on a subject, and finds it a value that fits them all. Gives the value that
    /// it had, and whether the decisions may stand together.
    fn decide(&mut self, id: SubjectId, choice: Formula) -> (Option<Value>, bool) {
        let Decided { mut atoms, value: earlier } = self.decided.remove(&id).unwrap_or_default();
        atoms.push(choice);
        let literals = atoms.iter().filter_map(|it| Some((self.atom(*it)?, !it.is_negated())));
        let literals: Vec<_> = literals.collect();
        let fit = self.logic.fit(&self.logic.subjects[id], &literals, &mut self.scratch.work);
        let is_possible = !matches!(fit, Fit::Impossible);
        let value = if let Fit::Value(value) = fit { Some(value) } else { None };
        self.decided.insert(id, Decided { atoms, value });
        (earlier, is_possible)
    }

    /// Takes back the last decision on a subject.
    fn undo(&mut self, id: SubjectId, value: Option<Value>) {
        let mut atoms = self.decided.remove(&id).unwrap_or_default().atoms;
        atoms.pop();
        if !atoms.is_empty() {
            self.decided.insert(id, Decided { atoms, value });
        }
    }

    fn atom(&self, formula: Formula) -> Option<&'a Atom> {
        if let Node::Atom(atom) = &self.logic.nodes[formula.node()] { Some(atom) } else { None }
    }

    fn model(&mut self) -> Model {
        let (mut guessed, mut seen) = (Vec::new(), FxHashSet::default());
        self.goals.iter().for_each(|goal| self.relied_on(*goal, &mut guessed, &mut seen));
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
        for atom in guessed {
            let subject = &self.logic.subjects[atom.subject];
            match (&subject.inputs[..], &subject.usual) {
                // A request has no role unless it is given one.
                ([(Input::Role, ty)], Some(usual)) if !self.decided.contains_key(&atom.subject) => {
                    model.values.push((Input::Role, ty.clone(), usual.clone()));
                }
                (inputs, None) => {
                    model.hints.extend(atom.test.examples());
                    for input in inputs {
                        model
                            .unsettled
                            .extend((!model.unsettled.contains(input)).then(|| input.clone()));
                    }
                }
                _ => {}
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
