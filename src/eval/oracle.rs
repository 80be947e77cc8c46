//! The two ways to judge: with everything known, or with data unknown.

use std::cell::{Cell, RefCell};

use super::Fault;
use crate::limits;
use crate::value::Truth;

pub(crate) trait Oracle {
    /// Whether this judges a real request.
    const LIVE: bool;

    /// Settles a condition on which the judgement has to branch.
    fn settle(&self, truth: Truth) -> Result<bool, Fault>;

    /// Meets a failure. If this returns, the value that failed is unknown.
    fn fault(&self, fault: Fault) -> Result<(), Fault>;

    /// Notes that an unknown value could make the request fail.
    fn doubt(&self);

    /// Charges for walking a list inside `any` or `all`.
    fn spend(&self, steps: usize) -> Result<(), Fault>;
}

/// Judges a real request, in which every failure is final.
#[derive(Default)]
pub(crate) struct Live {
    spent: Cell<usize>,
}

impl Oracle for Live {
    const LIVE: bool = true;

    #[inline]
    fn settle(&self, truth: Truth) -> Result<bool, Fault> {
        if truth == Truth::Unknown { Err(Fault::Undefined) } else { Ok(truth == Truth::True) }
    }

    fn fault(&self, fault: Fault) -> Result<(), Fault> {
        Err(fault)
    }

    fn doubt(&self) {}

    fn spend(&self, steps: usize) -> Result<(), Fault> {
        self.spent.set(self.spent.get() + steps);
        if self.spent.get() > limits::NESTED_STEPS { Err(Fault::TooMuchWork) } else { Ok(()) }
    }
}

/// Judges with data unknown. Each branch on an unknown is a guess, and running the judgement
/// until [`Unsure::next_guesses`] has no more walks every sequence of guesses, depth first.
#[derive(Default)]
pub(crate) struct Unsure {
    guesses: RefCell<Vec<bool>>,
    taken: Cell<usize>,
    doubted: Cell<bool>,
    work: Live,
}

impl Unsure {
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

impl Oracle for Unsure {
    const LIVE: bool = false;

    fn settle(&self, truth: Truth) -> Result<bool, Fault> {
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
    fn fault(&self, _: Fault) -> Result<(), Fault> {
        self.doubt();
        Ok(())
    }

    fn doubt(&self) {
        self.doubted.set(true);
    }

    fn spend(&self, steps: usize) -> Result<(), Fault> {
        self.work.spend(steps)
    }
}
