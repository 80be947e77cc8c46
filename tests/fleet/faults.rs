//! Servers that are killed or freeze, and a database that crashes, under load.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, thread};

use rustix::process::Signal;

use crate::fleet::Fleet;
use crate::world::*;

const WORKERS: usize = 8;
/// Fewer than the workers, so that the servers contend for them.
const SESSIONS: usize = 4;

struct Load<'a> {
    fleet: &'a Fleet,
    ids: Vec<String>,
    rounds: AtomicUsize,
}

impl Load<'_> {
    /// Asks each server in turn until one answers.
    fn insist<T>(&self, mut server: usize, ask: impl Fn(Service) -> Result<T, Error>) -> T {
        eventually(|| {
            server += 1;
            match ask(self.fleet.via(server)) {
                Err(Error::Store(_)) => None,
                answer => Some(answer.unwrap()),
            }
        })
    }

    /// Sends an op, takes it through the other server, makes a call, and says what was acknowledged.
    fn round(&self, worker: usize, round: usize) -> [String; 3] {
        let (id, key) = (&self.ids[(worker + round) % SESSIONS], format!("{worker}-{round}"));
        let op = Op::new("signal").args(json!({ "name": key })).key(key.clone());
        let op = self.insist(worker, |via| via.send(id, op.clone())).id.unwrap();
        let boundary = self.insist(worker + 1, |via| via.agent(id).boundary(Landing::Quiesce, NOW));
        assert!(boundary.ops.iter().any(|taken| taken.id == op), "{id} lost {op}");
        self.insist(worker, |via| via.agent(id).witness(&op));
        let call = self.insist(worker, |via| via.agent(id).gate(search(), NOW)).record.unwrap();
        self.rounds.fetch_add(1, Ordering::SeqCst);
        [format!("op {id} {op} {key}"), format!("applied {id} {op}"), format!("call {id} {call}")]
    }

    /// Returns once the workers have done some more.
    fn goes_on(&self) {
        let goal = self.rounds.load(Ordering::SeqCst) + 2 * WORKERS;
        eventually(|| (self.rounds.load(Ordering::SeqCst) >= goal).then_some(()));
    }
}

/// Causes a fault so many times under load. The log must then hold each op that was acknowledged
/// just once, and no other, and each call that was answered.
fn survives(times: usize, fault: impl Fn(&Load<'_>, usize) + Sync) {
    let fleet = Fleet::start();
    let load = &Load { fleet: &fleet, ids: fleet.sessions(SESSIONS), rounds: 0.into() };
    let acknowledged: BTreeSet<String> = thread::scope(|scope| {
        let faults = std::sync::Arc::new(scope.spawn(|| {
            for time in 0..times {
                load.goes_on();
                fault(load, time);
            }
            load.goes_on();
        }));
        let start = |worker| {
            let faults = std::sync::Arc::clone(&faults);
            let rounds = (0..).take_while(move |_| !faults.is_finished());
            scope.spawn(move || Vec::from_iter(rounds.flat_map(|round| load.round(worker, round))))
        };
        let workers: Vec<_> = (0..WORKERS).map(start).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    let mut recorded = BTreeSet::new();
    for record in fleet.via(0).records(LogFilter::default()) {
        let Record { envelope, lineage, .. } = record.unwrap();
        let Envelope { session, event, id, number, .. } = envelope;
        let (id, trigger) = (id.unwrap_or_default(), lineage.unwrap().trigger);
        let fact = match event {
            RecordKind::Op => {
                format!("op {session} {id} {}", trigger["args"]["name"].as_str().unwrap())
            }
            RecordKind::Applied => format!("applied {session} {id}"),
            RecordKind::Call => format!("call {session} {number}"),
            _ => continue,
        };
        assert!(event == RecordKind::Call || acknowledged.contains(&fact), "{fact} was done twice");
        assert!(recorded.insert(fact));
    }
    assert_eq!(acknowledged.difference(&recorded).next(), None);
    assert_eq!(acknowledged.len(), 3 * load.rounds.load(Ordering::SeqCst));
    assert!(fleet.via(1).verify(None).unwrap().ok);
    assert!(fleet.run("log verify").starts_with("intact"));
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn killing_a_server_loses_nothing_that_was_acknowledged() {
    survives(4, |load, server| {
        load.fleet.signal(server, Signal::KILL);
        load.goes_on();
        load.fleet.replace(server);
    });
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn restarting_the_database_loses_nothing_that_was_acknowledged() {
    let control = env::var("OPGATE_POSTGRES_FOLDER").unwrap() + "/ctl";
    survives(3, |_, time| {
        // An immediate stop is a crash: what was not yet written to the write-ahead log is gone.
        let mode = ["immediate", "fast"][time % 2];
        assert!(Command::new(&control).args(["restart", "-m", mode]).status().unwrap().success());
    });
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn a_server_that_freezes_in_a_transaction_does_not_keep_its_sessions() {
    survives(1, |Load { fleet, ids, .. }, _| {
        let schema = fleet.site.schema.as_ref().unwrap();
        let stuck = format!(
            "SELECT count(*) FROM pg_stat_activity WHERE application_name = '{schema}'
            AND state = 'idle in transaction' AND backend_xid IS NOT NULL
            AND state_change < now() - interval '10 ms'"
        );
        eventually(|| {
            fleet.signal(0, Signal::CONT);
            thread::sleep(std::time::Duration::from_millis(20));
            fleet.signal(0, Signal::STOP);
            (fleet.site.psql(&stuck) != "0").then_some(())
        });
        let states = ids.iter().map(|id| fleet.via(1).status(id).map(|status| status.state));
        let states: Result<Vec<_>, _> = states.collect();
        fleet.signal(0, Signal::CONT);
        assert_eq!(states.unwrap(), ["running"; SESSIONS]);
    });
}
