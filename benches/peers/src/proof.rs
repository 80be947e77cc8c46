//! Proving two-phase commit, beside the stateright model checker. Each has a process of its own.
//!
//! opgate uses one thread, and stateright every core of the machine.

use std::process::Command;

use anyhow::{Result, ensure};
use opgate::Policy;
use opgate::check::CheckOptions;
use stateright::{Checker, Model, Property};

use crate::process::Cost;
use crate::table;
use crate::workloads::two_phase::{self, MANAGERS, STATES};

pub fn compare() -> Result<()> {
    let cost = |part| Cost::of(Command::new(std::env::current_exe()?).arg(part));
    let (own, other) = (cost("proof-by-opgate")?, cost("proof-by-stateright")?);
    let columns = ["States", "opgate", "stateright", "stateright ÷ opgate", "The same in memory"];
    table::heading("Proving two-phase commit", &columns);
    let ratios = [other.seconds / own.seconds, other.bytes as f64 / own.bytes as f64];
    let costs = [STATES.to_string(), own.cell(), other.cell()];
    table::row(costs.into_iter().chain(ratios.map(table::ratio)));
    Ok(())
}

pub fn by_opgate() -> Result<()> {
    let proofs =
        Policy::compile("two-phase", &two_phase::policy())?.prove(&CheckOptions::default());
    ensure!(proofs.all_proved() && proofs.states == Some(STATES), "{proofs:?}");
    Ok(())
}

/// Breadth first, since only that gives shortest counterexamples, as opgate does.
pub fn by_stateright() -> Result<()> {
    let cores = std::thread::available_parallelism()?.get();
    let checker = TwoPhase.checker().threads(cores).spawn_bfs().join();
    ensure!(checker.discoveries().is_empty() && checker.unique_state_count() == STATES);
    Ok(())
}

struct TwoPhase;

/// A bit for each manager, so that a state is copied and hashed with no allocation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash)]
struct State {
    commits: Option<bool>,
    prepared: u8,
    done: u8,
    undone: u8,
    sent: u8,
    heard: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Decide { commits: bool },
    Prepare(u8),
    Hear(u8),
    Finish(u8),
    Undo(u8),
}

impl Model for TwoPhase {
    type State = State;
    type Action = Step;

    fn init_states(&self) -> Vec<State> {
        vec![State::default()]
    }

    fn actions(&self, state: &State, steps: &mut Vec<Step>) {
        if state.commits.is_none() {
            steps.push(Step::Decide { commits: false });
            if state.heard.count_ones() as usize == MANAGERS {
                steps.push(Step::Decide { commits: true });
            }
        }
        for manager in (0..MANAGERS).map(|at| 1 << at) {
            if (state.prepared | state.done | state.undone) & manager == 0 {
                steps.extend([Step::Prepare(manager), Step::Undo(manager)]);
            }
            match state.commits {
                None if state.sent & manager != 0 => steps.push(Step::Hear(manager)),
                None => {}
                Some(true) => steps.push(Step::Finish(manager)),
                Some(false) => steps.push(Step::Undo(manager)),
            }
        }
    }

    /// A step that changes nothing is dropped, which spares the checker a hash and a look-up.
    fn next_state(&self, before: &State, step: Step) -> Option<State> {
        let State { prepared, done, undone, sent, heard, .. } = *before;
        let after = match step {
            Step::Decide { commits } => State { commits: Some(commits), ..*before },
            Step::Prepare(it) => State { prepared: prepared | it, sent: sent | it, ..*before },
            Step::Hear(it) => State { heard: heard | it, ..*before },
            Step::Finish(it) => {
                State { prepared: prepared & !it, done: done | it, undone: undone & !it, ..*before }
            }
            Step::Undo(it) => {
                State { prepared: prepared & !it, done: done & !it, undone: undone | it, ..*before }
            }
        };
        (after != *before).then_some(after)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::<Self>::always("consistent", |_, state| {
            state.done == 0 || state.undone == 0
        })]
    }
}
