//! Faults under load: a server is killed or freezes, or the database restarts.
//!
//! Worker threads send ops and make calls through both servers while the faults happen. Each thing
//! that a server acknowledges is noted as a *fact*, a line such as `applied SESSION OP-ID`.
//! Afterwards the facts are compared with the log.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{env, thread};

use rustix::process::Signal;

use crate::fixture::*;
use crate::fleet::Fleet;

const WORKERS: usize = 8;
/// There are fewer sessions than workers, so that the servers contend for them.
const SESSIONS: usize = 4;

/// What the workers share.
struct Workload<'a> {
    fleet: &'a Fleet,
    session_ids: Vec<String>,
    /// How many rounds all workers together have completed.
    completed_rounds: AtomicUsize,
}

impl Workload<'_> {
    /// Runs the workers until `fault` has been caused `times` times, and returns the acknowledged
    /// facts. `fault` is told how many faults came before.
    fn run(&self, times: usize, fault: impl Fn(&Workload<'_>, usize) + Sync) -> BTreeSet<String> {
        thread::scope(|scope| {
            let fault_thread = Arc::new(scope.spawn(|| {
                for fault_index in 0..times {
                    self.wait_for_progress();
                    fault(self, fault_index);
                }
                self.wait_for_progress();
            }));

            let start_worker = |worker| {
                let fault_thread = Arc::clone(&fault_thread);
                scope.spawn(move || {
                    let mut facts = Vec::new();
                    let mut round = 0;
                    while !fault_thread.is_finished() {
                        facts.extend(self.run_round(worker, round));
                        round += 1;
                    }
                    facts
                })
            };
            let workers: Vec<_> = (0..WORKERS).map(start_worker).collect();
            workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
        })
    }

    /// Sends an op, takes it through the other server, witnesses it and makes a call. Returns the
    /// three facts that were acknowledged.
    fn run_round(&self, worker: usize, round: usize) -> [String; 3] {
        let id = &self.session_ids[(worker + round) % SESSIONS];

        // The key makes it safe to send the op again when a response is lost.
        let key = format!("{worker}-{round}");
        let signal = Op::new("signal").args(json!({ "name": key })).key(key.clone());
        let op = self.retry(worker, |client| client.send(id, signal.clone())).id.unwrap();

        let boundary =
            self.retry(worker + 1, |client| client.agent(id).boundary(Landing::Quiesce, NO_WAIT));
        assert!(boundary.ops.iter().any(|delivery| delivery.id == op), "{id} lost {op}");
        self.retry(worker, |client| client.agent(id).witness(&op));

        let response = self.retry(worker, |client| client.agent(id).gate(search(), NO_WAIT));
        let call = response.record.unwrap();

        self.completed_rounds.fetch_add(1, Ordering::SeqCst);
        [format!("op {id} {op} {key}"), format!("applied {id} {op}"), format!("call {id} {call}")]
    }

    /// Makes a request of each server in turn, from the one after `server`, until one can answer.
    fn retry<T>(&self, mut server: usize, request: impl Fn(Service) -> Result<T, Error>) -> T {
        wait_for(|| {
            server += 1;
            match request(self.fleet.client(server)) {
                Err(Error::Store(_)) => None,
                result => Some(result.unwrap()),
            }
        })
    }

    /// Waits until the workers have completed two more rounds each, on average.
    fn wait_for_progress(&self) {
        let goal = self.completed_rounds.load(Ordering::SeqCst) + 2 * WORKERS;
        wait_until(|| self.completed_rounds.load(Ordering::SeqCst) >= goal);
    }
}

/// Causes a fault `times` times under load. The log must then hold each acknowledged op exactly
/// once, no other op, and each call that was answered.
fn check_fleet_survives(times: usize, fault: impl Fn(&Workload<'_>, usize) + Sync) {
    let fleet = Fleet::start();
    let session_ids = fleet.create_sessions(SESSIONS);
    let workload = Workload { fleet: &fleet, session_ids, completed_rounds: AtomicUsize::new(0) };

    let acknowledged = workload.run(times, fault);

    let mut recorded = BTreeSet::new();
    for record in fleet.client(0).records(LogFilter::default()) {
        let Record { envelope, lineage, .. } = record.unwrap();
        let Envelope { session, event, id, number, .. } = envelope;
        let id = id.unwrap_or_default();
        let trigger = lineage.unwrap().trigger;

        let fact = match event {
            RecordKind::Op => {
                format!("op {session} {id} {}", trigger["args"]["name"].as_str().unwrap())
            }
            RecordKind::Applied => format!("applied {session} {id}"),
            RecordKind::Call => format!("call {session} {number}"),
            _ => continue,
        };

        // A call has no key, so a retry after a lost response may leave an extra record.
        assert!(event == RecordKind::Call || acknowledged.contains(&fact), "{fact} was done twice");
        assert!(recorded.insert(fact));
    }

    assert_eq!(acknowledged.difference(&recorded).next(), None);
    assert_eq!(acknowledged.len(), 3 * workload.completed_rounds.load(Ordering::SeqCst));
    assert!(fleet.client(1).verify(None).unwrap().ok);
    assert!(fleet.run_on_store("log verify").starts_with("intact"));
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn killing_a_server_loses_nothing_that_was_acknowledged() {
    // The fault's number picks the server, so the two are killed in turn.
    check_fleet_survives(4, |workload, server| {
        workload.fleet.signal(server, Signal::KILL);
        workload.wait_for_progress();
        workload.fleet.replace(server);
    });
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn restarting_the_database_loses_nothing_that_was_acknowledged() {
    let pg_ctl = env::var("OPGATE_POSTGRES_FOLDER").unwrap() + "/ctl";

    check_fleet_survives(3, |_, fault_index| {
        // An immediate stop is a crash: what was not yet written to the write-ahead log is gone.
        let mode = ["immediate", "fast"][fault_index % 2];
        assert!(Command::new(&pg_ctl).args(["restart", "-m", mode]).status().unwrap().success());
    });
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn a_server_that_freezes_in_a_transaction_does_not_keep_its_sessions() {
    check_fleet_survives(1, |Workload { fleet, session_ids, .. }, _| {
        let schema = fleet.store.schema.as_ref().unwrap();
        let count_stuck_transactions = format!(
            "SELECT count(*) FROM pg_stat_activity WHERE application_name = '{schema}'
            AND state = 'idle in transaction' AND backend_xid IS NOT NULL
            AND state_change < now() - interval '10 ms'"
        );

        // The first server is frozen again and again, until it is caught in a transaction.
        wait_until(|| {
            fleet.signal(0, Signal::CONT);
            thread::sleep(Duration::from_millis(20));
            fleet.signal(0, Signal::STOP);
            fleet.store.psql(&count_stuck_transactions) != "0"
        });

        // The other server must reach every session in the meantime.
        let read_state = |id: &String| fleet.client(1).status(id).map(|status| status.state);
        let states: Result<Vec<_>, _> = session_ids.iter().map(read_state).collect();
        fleet.signal(0, Signal::CONT);

        assert_eq!(states.unwrap(), ["running"; SESSIONS]);
    });
}
