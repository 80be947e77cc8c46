//! The two ways to judge: with everything known, or with data unknown.

use std::cell::{Cell, RefCell};

use super::EvalError;
use crate::base::limits;
use crate::base::value::Truth;

pub(crate) trait Oracle {
    /// Whether this judges a real request.
    const LIVE: bool;

    /// Settles a condition on which the judgement has to branch.
    fn settle(&self, truth: Truth) -> Result<bool, EvalError>;

    /// Meets a failure. If this returns, the value that failed is unknown.
    fn fault(&self, fault: EvalError) -> Result<(), EvalError>;

    /// Notes that an unknown value could make the request fail.
    fn doubt(&self);

    /// Charges for walking a list inside `any` or `all`.
    fn spend(&self, steps: usize) -> Result<(), EvalError>;
}

/// Judges a real request, in which every failure is final.
#[derive(Default)]
pub(crate) struct ConcreteOracle {
    spent: Cell<usize>,
}

impl Oracle for ConcreteOracle {
    const LIVE: bool = true;

    #[inline]
    fn settle(&self, truth: Truth) -> Result<bool, EvalError> {
        if truth == Truth::Unknown { Err(EvalError::Undefined) } else { Ok(truth == Truth::True) }
    }

    fn fault(&self, fault: EvalError) -> Result<(), EvalError> {
        Err(fault)
    }

    fn doubt(&self) {}

    fn spend(&self, steps: usize) -> Result<(), EvalError> {
        self.spent.set(self.spent.get() + steps);
        if self.spent.get() > limits::MAX_NESTED_STEPS {
            Err(EvalError::TooMuchWork)
        } else {
            Ok(())
        }
    }
}

/// Judges with data unknown. Each branch on an unknown is a guess, and running the judgement
/// until [`AbstractOracle::next_guesses`] has no more walks every sequence of guesses, depth first.
#[derive(Default)]
pub(crate) struct AbstractOracle {
    guesses: RefCell<Vec<bool>>,
    taken: Cell<usize>,
    doubted: Cell<bool>,
    work: ConcreteOracle,
}

impl AbstractOracle {
    /// Whether any run so far could have ended in `POLICY_ERROR`.
    pub fn could_fail(&self) -> bool {
        self.doubted.get()
    }

    /// Sets up the next run, if there is one.
    pub fn next_guesses(&self) -> bool {
        let mut guesses = self.guesses.borrow_mut();
        guesses.truncate(self.taken.take());
        while let Some(last) = guesses.pop() {
            if last {
                guesses.push(false);
                return true;
            }
        }
        false
    }
}

impl Oracle for AbstractOracle {
    const LIVE: bool = false;

    fn settle(&self, truth: Truth) -> Result<bool, EvalError> {
        if truth != Truth::Unknown {
            return Ok(truth == Truth::True);
        }
        let (mut guesses, place) = (self.guesses.borrow_mut(), self.taken.get());
        if place == guesses.len() {
            guesses.push(true);
        }
        self.taken.set(place + 1);
        Ok(guesses[place])
    }

    /// The failure may lie behind a guard that is unknown, so it is never certain.
    fn fault(&self, _: EvalError) -> Result<(), EvalError> {
        self.doubt();
        Ok(())
    }

    fn doubt(&self) {
        self.doubted.set(true);
    }

    fn spend(&self, steps: usize) -> Result<(), EvalError> {
        self.work.spend(steps)
    }
}
