//! The evaluator's two modes: with every value known, or with data unknown.
//!
//! The evaluator is generic over an *oracle*, which it consults wherever an unknown value or an
//! error would make the two modes differ. So real decisions and proofs share all their other code.

use std::cell::{Cell, RefCell};

use super::decision::EvalError;
use crate::base::limits;
use crate::base::value::Truth;

/// Tells the evaluator what to do about unknown values and errors.
pub(crate) trait Oracle {
    /// Whether a real request is being judged.
    const IS_CONCRETE: bool;

    /// Turns the truth of a condition into a `bool`, where the evaluator must take one branch.
    fn choose_branch(&self, truth: Truth) -> Result<bool, EvalError>;

    /// Reports an error in an expression. If this returns `Ok`, evaluation goes on, and the value
    /// of that expression is unknown.
    fn raise(&self, error: EvalError) -> Result<(), EvalError>;

    /// Notes that some real value in place of an unknown one could cause an error.
    fn mark_may_fail(&self);

    /// Counts work that is done inside `any` or `all`, and fails once there is too much of it.
    fn charge_steps(&self, steps: usize) -> Result<(), EvalError>;
}

/// The oracle for a real request, in which every error is final.
#[derive(Default)]
pub(crate) struct ConcreteOracle {
    steps_used: Cell<usize>,
}

impl Oracle for ConcreteOracle {
    const IS_CONCRETE: bool = true;

    #[inline]
    fn choose_branch(&self, truth: Truth) -> Result<bool, EvalError> {
        if truth == Truth::Unknown {
            return Err(EvalError::Undefined);
        }
        Ok(truth == Truth::True)
    }

    fn raise(&self, error: EvalError) -> Result<(), EvalError> {
        Err(error)
    }

    fn mark_may_fail(&self) {}

    fn charge_steps(&self, steps: usize) -> Result<(), EvalError> {
        self.steps_used.set(self.steps_used.get() + steps);
        if self.steps_used.get() > limits::MAX_NESTED_STEPS {
            return Err(EvalError::TooMuchWork);
        }
        Ok(())
    }
}

/// The oracle for analyses, in which data is unknown.
///
/// At each branch on an unknown condition it guesses. To see every outcome, the caller runs the
/// same evaluation again for as long as [`AbstractOracle::next_guesses`] returns true. That is a
/// depth-first search by replay: with two unknown conditions in a row, the runs guess
/// `[true, true]`, `[true, false]`, `[false, true]` and `[false, false]`.
#[derive(Default)]
pub(crate) struct AbstractOracle {
    /// The guesses that this run replays, followed by the new ones that it has made.
    guesses: RefCell<Vec<bool>>,
    /// How many of `guesses` this run has used.
    guesses_used: Cell<usize>,
    may_fail: Cell<bool>,
    /// Counts the steps of all the runs together.
    step_counter: ConcreteOracle,
}

impl AbstractOracle {
    /// Whether any run so far could have ended in `POLICY_ERROR`, for some data.
    pub fn could_fail(&self) -> bool {
        self.may_fail.get()
    }

    /// Prepares the next run, or returns false if every sequence of guesses has been tried.
    pub fn next_guesses(&self) -> bool {
        let mut guesses = self.guesses.borrow_mut();
        guesses.truncate(self.guesses_used.take());

        // Backtrack to the last guess that has only been tried as true.
        while let Some(guess) = guesses.pop() {
            if guess {
                guesses.push(false);
                return true;
            }
        }
        false
    }
}

impl Oracle for AbstractOracle {
    const IS_CONCRETE: bool = false;

    fn choose_branch(&self, truth: Truth) -> Result<bool, EvalError> {
        if truth != Truth::Unknown {
            return Ok(truth == Truth::True);
        }

        let mut guesses = self.guesses.borrow_mut();
        let index = self.guesses_used.get();
        if index == guesses.len() {
            guesses.push(true);
        }
        self.guesses_used.set(index + 1);
        Ok(guesses[index])
    }

    /// The error may lie behind a guard whose truth is unknown, so it is never certain.
    fn raise(&self, _: EvalError) -> Result<(), EvalError> {
        self.mark_may_fail();
        Ok(())
    }

    fn mark_may_fail(&self) {
        self.may_fail.set(true);
    }

    fn charge_steps(&self, steps: usize) -> Result<(), EvalError> {
        self.step_counter.charge_steps(steps)
    }
}
