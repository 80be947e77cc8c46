//! What is known about the shell at one point of a script.
//!
//! A [`ShellState`] describes the shell along one path through the script. A point can usually be
//! reached by several paths: after `cd src; …` the shell is in `src` if the `cd` worked, and in the
//! old folder if it failed. So the interpreter carries a set, [`ShellStates`], and follows each
//! command once for each state in it.
//!
//! States are shared through `Rc`, and are copied only when a command changes one.

use std::rc::Rc;

use smallvec::SmallVec;

use crate::base::value::Text;

/// A set with more states than this is merged into one state.
const MAX_STATES: usize = 8;
/// What each variable adds to the size of a state, beyond its text.
const VARIABLE_OVERHEAD_BYTES: usize = 256;

/// The shell's folder and variables along one execution path through the script.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct ShellState {
    /// The current folder, if it is known.
    pub cwd: Option<Text>,
    /// The variables that the script has assigned. Any other has an unknown value from the
    /// environment.
    pub variables: Vec<(Text, VariableValue)>,
}

/// What is known about the value of a shell variable.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum VariableValue {
    Known(Text),
    /// Some name that matches this glob, as in `for f in *.rs`.
    GlobMatch(Text),
    /// Some whole number.
    Number,
    /// Anything at all. The value may contain the output of the programs in `feeders`.
    Unknown {
        feeders: Vec<Text>,
    },
}

/// The states in which a point of the script can be reached. It is empty after an `exit`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct ShellStates(SmallVec<[Rc<ShellState>; 2]>);

/// The states after a command, kept separately for success and failure, so that `&&`, `||` and `if`
/// can continue from the right ones.
#[derive(Debug, Default)]
pub(super) struct ExitStates {
    pub succeeded: ShellStates,
    pub failed: ShellStates,
}

impl ShellState {
    /// Creates the state of a new shell, which has assigned nothing.
    pub fn in_folder(cwd: Option<Text>) -> Self {
        Self { cwd, variables: Vec::new() }
    }

    pub fn get(&self, name: &str) -> Option<&VariableValue> {
        self.variables.iter().find(|(assigned, _)| assigned == name).map(|(_, value)| value)
    }

    pub fn set(&mut self, name: &str, value: VariableValue) {
        match self.variables.iter_mut().find(|(assigned, _)| assigned == name) {
            Some((_, old_value)) => *old_value = value,
            None => self.variables.push((name.into(), value)),
        }
    }

    /// Returns the length of the current folder's path, or 0 if it isn't known.
    pub fn cwd_length(&self) -> usize {
        self.cwd.as_ref().map_or(0, Text::len)
    }

    /// Estimates how many bytes it takes to copy or compare the state.
    pub fn size(&self) -> usize {
        let mut size = self.cwd_length();
        for (name, value) in &self.variables {
            let value_size = match value {
                VariableValue::Known(text) | VariableValue::GlobMatch(text) => text.len(),
                VariableValue::Number => 0,
                VariableValue::Unknown { feeders } => feeders.iter().map(Text::len).sum(),
            };
            size += VARIABLE_OVERHEAD_BYTES + name.len() + value_size;
        }
        size
    }

    /// Forgets whatever is different in `other`, so that the state is true of both paths.
    fn merge(&mut self, other: &Self) {
        if self.cwd != other.cwd {
            self.cwd = None;
        }

        // A variable that only `other` has stays absent, which already means that it is unknown.
        for (name, value) in &mut self.variables {
            match other.get(name) {
                Some(other_value) if other_value == value => {}
                Some(other_value) if other_value.is_number() && value.is_number() => {
                    *value = VariableValue::Number;
                }
                _ => *value = VariableValue::UNKNOWN,
            }
        }
    }
}

impl VariableValue {
    /// An unknown value that no program is known to have produced.
    pub const UNKNOWN: Self = Self::Unknown { feeders: Vec::new() };

    pub fn is_number(&self) -> bool {
        match self {
            Self::Known(text) => text.parse::<i64>().is_ok(),
            Self::Number => true,
            Self::GlobMatch(_) | Self::Unknown { .. } => false,
        }
    }
}

impl ShellStates {
    pub fn iter(&self) -> impl Iterator<Item = &Rc<ShellState>> {
        self.0.iter()
    }

    /// Adds the states of `other` that are not in the set yet.
    pub fn extend(&mut self, other: Self) {
        for state in other.0 {
            if !self.0.iter().any(|present| Rc::ptr_eq(present, &state) || *present == state) {
                self.0.push(state);
            }
        }

        if self.0.len() > MAX_STATES {
            self.merge_all();
        }
    }

    /// Replaces the states by one that keeps only what they all agree on.
    pub fn merge_all(&mut self) {
        if let [first, others @ ..] = &mut *self.0 {
            for other in others {
                Rc::make_mut(first).merge(other);
            }
        }
        self.0.truncate(1);
    }

    /// Returns these states, or `surrounding` if there are none.
    ///
    /// This is how code that seems unreachable, such as the `rm` in `exit; rm a`, is judged all the
    /// same: it gets the states of the code around it.
    pub fn or_if_unreachable(self, surrounding: &Self) -> Self {
        if self.0.is_empty() { surrounding.clone() } else { self }
    }
}

impl From<Rc<ShellState>> for ShellStates {
    fn from(state: Rc<ShellState>) -> Self {
        Self(SmallVec::from_iter([state]))
    }
}

impl ExitStates {
    /// Describes a command that leaves the shell in `states` whether it succeeds or fails.
    pub fn on_success_or_failure(states: impl Into<ShellStates>) -> Self {
        let states = states.into();
        Self { failed: states.clone(), succeeded: states }
    }

    pub fn extend(&mut self, other: Self) {
        self.succeeded.extend(other.succeeded);
        self.failed.extend(other.failed);
    }

    /// Returns the states after both success and failure.
    pub fn into_all(mut self) -> ShellStates {
        self.succeeded.extend(self.failed);
        self.succeeded
    }
}
