//! What is known of the shell at one point of a script, along each way that leads there.

use std::rc::Rc;

use smallvec::SmallVec;

use crate::base::value::Text;

/// Past this many, states are joined into one that keeps what they agree on.
const MOST_STATES: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct State {
    pub cwd: Option<Text>,
    /// A variable that isn't here has whatever value the environment gave it.
    pub variables: Vec<(Text, Variable)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Variable {
    Known(Text),
    /// One of the names that a glob matches.
    Match(Text),
    Number,
    /// With the programs whose output it holds.
    Unknown(Vec<Text>),
}

/// The states that a point of the script can be reached in.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct States(SmallVec<[Rc<State>; 2]>);

/// The states after a command, by its exit status. A `cd` that fails leaves the folder as it was.
#[derive(Debug, Default)]
pub(super) struct Outcome {
    pub ok: States,
    pub failed: States,
}

impl State {
    pub fn get(&self, name: &str) -> Option<&Variable> {
        self.variables.iter().find(|(known, _)| known == name).map(|(_, value)| value)
    }

    pub fn set(&mut self, name: &str, value: Variable) {
        match self.variables.iter_mut().find(|(known, _)| known == name) {
            Some((_, slot)) => *slot = value,
            None => self.variables.push((name.into(), value)),
        }
    }

    /// About how many bytes it takes to copy it or compare it.
    pub fn size(&self) -> usize {
        let size = |(name, value): &(Text, Variable)| match value {
            Variable::Known(text) | Variable::Match(text) => name.len() + text.len(),
            Variable::Number => name.len(),
            Variable::Unknown(feeders) => name.len() + feeders.iter().map(Text::len).sum::<usize>(),
        };
        let variables: usize = self.variables.iter().map(size).sum();
        self.cwd.as_ref().map_or(0, Text::len) + variables + 256 * self.variables.len()
    }

    fn join(&mut self, other: &Self) {
        self.cwd.take_if(|cwd| other.cwd.as_ref() != Some(cwd));
        for (name, value) in &mut self.variables {
            match other.get(name) {
                Some(theirs) if theirs == value => {}
                Some(theirs) if theirs.is_number() && value.is_number() => {
                    *value = Variable::Number
                }
                _ => *value = Variable::UNKNOWN,
            }
        }
    }
}

impl Variable {
    pub const UNKNOWN: Self = Self::Unknown(Vec::new());

    pub fn is_number(&self) -> bool {
        match self {
            Self::Known(text) => text.parse::<i64>().is_ok(),
            other => *other == Self::Number,
        }
    }
}

impl States {
    pub fn iter(&self) -> impl Iterator<Item = &Rc<State>> {
        self.0.iter()
    }

    pub fn add(&mut self, other: Self) {
        for state in other.0 {
            if !self.0.iter().any(|own| Rc::ptr_eq(own, &state) || *own == state) {
                self.0.push(state);
            }
        }
        if self.0.len() > MOST_STATES {
            self.join();
        }
    }

    /// Leaves one state, which holds of all.
    pub fn join(&mut self) {
        if let [first, rest @ ..] = &mut *self.0 {
            rest.iter().for_each(|other| Rc::make_mut(first).join(other));
        }
        self.0.truncate(1);
    }

    /// Code that no way leads to is judged all the same, in the states of the code around it.
    pub fn or(self, around: &Self) -> Self {
        if self.0.is_empty() { around.clone() } else { self }
    }
}

impl From<Rc<State>> for States {
    fn from(only: Rc<State>) -> Self {
        Self(SmallVec::from_iter([only]))
    }
}

impl Outcome {
    /// The outcome of a command that leaves `states` whether or not it succeeds.
    pub fn either(states: impl Into<States>) -> Self {
        let ok = states.into();
        Self { failed: ok.clone(), ok }
    }

    pub fn add(&mut self, other: Self) {
        self.ok.add(other.ok);
        self.failed.add(other.failed);
    }

    pub fn states(mut self) -> States {
        self.ok.add(self.failed);
        self.ok
    }
}
