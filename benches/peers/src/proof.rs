//! Compares opgate with the stateright model checker, on a proof of two-phase commit.
//!
//! In that protocol a coordinator decides whether a transaction commits, and several resource
//! *managers* follow its decision. The proof shows that one manager never commits while another
//! aborts. Each prover runs in a process of its own, so that its peak memory can be measured.
//! opgate uses one thread, and stateright uses every core of the machine.

use std::process::Command;

use anyhow::{Result, ensure};
use opgate::Policy;
use opgate::check::CheckOptions;
use stateright::{Checker, Model, Property};

use crate::process::ProcessUsage;
use crate::table;
use crate::workloads::two_phase::{self, MANAGERS, STATES};

/// Prints the time and the memory of each prover.
pub fn compare() -> Result<()> {
    let opgate_usage = measure_part("proof-by-opgate")?;
    let stateright_usage = measure_part("proof-by-stateright")?;

    let columns = ["States", "opgate", "stateright", "stateright ÷ opgate", "The same in memory"];
    table::heading("Proving two-phase commit", &columns);
    table::row([
        STATES.to_string(),
        opgate_usage.to_cell(),
        stateright_usage.to_cell(),
        table::ratio(stateright_usage.seconds / opgate_usage.seconds),
        table::ratio(stateright_usage.peak_bytes as f64 / opgate_usage.peak_bytes as f64),
    ]);
    Ok(())
}

/// Runs this program again with `part` as its argument, and measures that process.
fn measure_part(part: &str) -> Result<ProcessUsage> {
    ProcessUsage::measure(Command::new(std::env::current_exe()?).arg(part))
}

/// Proves the protocol with opgate, and checks the number of states that it visited.
pub fn prove_with_opgate() -> Result<()> {
    let policy = Policy::compile("two-phase", &two_phase::policy())?;
    let proofs = policy.prove(&CheckOptions::default());

    ensure!(proofs.all_proved() && proofs.states == Some(STATES), "{proofs:?}");
    Ok(())
}

/// Proves the protocol with stateright, and checks the number of states that it visited.
///
/// The search is breadth first, since only that gives shortest counterexamples, as opgate does.
pub fn prove_with_stateright() -> Result<()> {
    let cores = std::thread::available_parallelism()?.get();
    let checker = TwoPhaseCommit.checker().threads(cores).spawn_bfs().join();

    ensure!(checker.discoveries().is_empty() && checker.unique_state_count() == STATES);
    Ok(())
}

/// The protocol as a stateright model.
struct TwoPhaseCommit;

/// A state of the protocol. Each `u8` is a set of managers with one bit for each, so that a state
/// is copied and hashed with no allocation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash)]
struct ProtocolState {
    /// Whether the coordinator decided to commit, or `None` before it decides.
    commits: Option<bool>,
    /// The managers that are ready to commit, and wait for the decision.
    prepared: u8,
    /// The managers that have committed.
    committed: u8,
    /// The managers that have aborted.
    aborted: u8,
    /// The managers that have sent the coordinator their vote to commit.
    votes_sent: u8,
    /// The managers whose vote the coordinator has received.
    votes_received: u8,
}

/// A step of the protocol. Each `u8` is the bit of one manager.
#[derive(Clone, Copy, Debug, PartialEq)]
enum ProtocolStep {
    /// The coordinator decides to commit or to abort.
    Decide { commits: bool },
    /// The manager becomes ready to commit, and sends its vote.
    Prepare(u8),
    /// The coordinator receives the manager's vote.
    ReceiveVote(u8),
    /// The manager commits.
    Commit(u8),
    /// The manager aborts.
    Abort(u8),
}

impl Model for TwoPhaseCommit {
    type State = ProtocolState;
    type Action = ProtocolStep;

    fn init_states(&self) -> Vec<ProtocolState> {
        vec![ProtocolState::default()]
    }

    fn actions(&self, state: &ProtocolState, steps: &mut Vec<ProtocolStep>) {
        // An undecided coordinator may always abort, but needs every vote to commit.
        if state.commits.is_none() {
            steps.push(ProtocolStep::Decide { commits: false });
            if state.votes_received.count_ones() as usize == MANAGERS {
                steps.push(ProtocolStep::Decide { commits: true });
            }
        }

        for index in 0..MANAGERS {
            let manager: u8 = 1 << index;

            let is_working = (state.prepared | state.committed | state.aborted) & manager == 0;
            if is_working {
                steps.extend([ProtocolStep::Prepare(manager), ProtocolStep::Abort(manager)]);
            }

            match state.commits {
                None if state.votes_sent & manager != 0 => {
                    steps.push(ProtocolStep::ReceiveVote(manager));
                }
                None => {}
                Some(true) => steps.push(ProtocolStep::Commit(manager)),
                Some(false) => steps.push(ProtocolStep::Abort(manager)),
            }
        }
    }

    fn next_state(&self, before: &ProtocolState, step: ProtocolStep) -> Option<ProtocolState> {
        let mut after = *before;
        match step {
            ProtocolStep::Decide { commits } => after.commits = Some(commits),
            ProtocolStep::Prepare(manager) => {
                after.prepared |= manager;
                after.votes_sent |= manager;
            }
            ProtocolStep::ReceiveVote(manager) => after.votes_received |= manager,
            ProtocolStep::Commit(manager) => {
                after.prepared &= !manager;
                after.committed |= manager;
                after.aborted &= !manager;
            }
            ProtocolStep::Abort(manager) => {
                after.prepared &= !manager;
                after.committed &= !manager;
                after.aborted |= manager;
            }
        }

        // Dropping a step that changes nothing spares the checker a hash and a look-up.
        if after == *before { None } else { Some(after) }
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::<Self>::always("consistent", |_, state| {
            state.committed == 0 || state.aborted == 0
        })]
    }
}
