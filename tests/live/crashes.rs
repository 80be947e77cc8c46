//! Processes that race on one store and are killed at random moments.
//!
//! A *racer* is a child process that sends ops and makes calls at random. Whenever the service
//! acknowledges something, the racer prints `ack` and a *fact*, such as `op shared o-7 poke`: the
//! kind of event, the session, an id and a name. Afterwards the log must hold each fact exactly
//! once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::fixture::*;
use crate::process::JobProcess;

/// How many racers run at the same time.
const RACERS: u8 = 4;
/// How many times each racer is started and killed.
const ROUNDS: u8 = 50;

/// A policy that compiles quickly, which matters because 200 processes each compile it.
const SMALL_POLICY: &str = r#"
reason OVER "the session is over"
role operator can control
role agent can report untrusted
state running initial
state paused waits refuses OVER
state stopping aborts refuses OVER
op poke { needs control at next_turn witness poked from running, paused }
op pause { needs control from running, paused to paused }
op wake { needs control from running, paused to running }
op stop { needs control at immediate witness gone from running, paused, stopping to stopping }
op allow(call: text) { needs control from running, paused does approve }
tool search(..)
rule searches: pass on search
default review NEEDS_REVIEW
"#;

#[test]
fn killing_racing_processes_loses_nothing_that_was_acknowledged() {
    let fixture = Fixture::new();
    let policy = Arc::new(compile(SMALL_POLICY));
    for id in (0..ROUNDS).map(|n| format!("victim-{n}")).chain(["shared".to_owned()]) {
        fixture.start(NewSession::new(policy.clone()).named(id));
    }
    let store = fixture.store;
    // With no connection left open, some rounds have to recover the write-ahead log.
    drop(fixture.service);

    let lines = run_racers(&store);

    let service = Service::open(&store.location).unwrap();
    assert!(service.verify(None).unwrap().ok);
    let LogSummary { fact_counts, stopped_sessions } = summarize_log(&service);

    // Each acknowledged fact is in the log, and no fact is there twice.
    let acks: Vec<&str> = lines.iter().filter_map(|line| line.strip_prefix("ack ")).collect();
    for ack in &acks {
        assert!(fact_counts.contains_key(*ack), "{ack} was lost");
    }
    assert_eq!(fact_counts.iter().find(|(_, count)| **count > 1), None);

    // No approval was used twice, and no stop was undone.
    let released: Vec<_> = acks.iter().filter(|ack| ack.starts_with("released")).collect();
    assert_eq!(released.iter().collect::<BTreeSet<_>>().len(), released.len());
    assert!(!released.is_empty() && !stopped_sessions.is_empty());
    assert!(stopped_sessions.iter().all(|id| service.status(id).unwrap().mark == Mark::Aborts));

    // Each poke is either applied or still pending, and each released call had an approval.
    let count_facts = |kind: &str, name: &str| {
        fact_counts.keys().filter(|fact| fact.starts_with(kind) && fact.ends_with(name)).count()
    };
    let pending_pokes = service.status("shared").unwrap().pending.len();
    assert_eq!(count_facts("op", "poke"), count_facts("applied", "poke") + pending_pokes);
    assert!(count_facts("released", "refund") <= count_facts("op", "allow"));
}

/// Runs all rounds of all racers, and returns the lines that they printed.
fn run_racers(store: &TempStore) -> Vec<String> {
    let run_rounds = |racer: u8| -> Vec<String> {
        (0..ROUNDS).flat_map(|round| run_and_kill_racer(store, round * RACERS + racer)).collect()
    };

    thread::scope(|scope| {
        let threads: Vec<_> =
            (0..RACERS).map(|racer| scope.spawn(move || run_rounds(racer))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}

/// Starts a racer, kills it after a random time, and returns the lines that it printed.
fn run_and_kill_racer(store: &TempStore, seed: u8) -> Vec<String> {
    let mut process = JobProcess::start(store, "race", &seed.to_string(), "");
    process.wait_for_line(0, "ready");

    thread::sleep(Duration::from_micros(seeded_rng(seed).random_range(0..60_000)));
    assert!(process.kill(), "a racer failed by itself");
    process.lines()
}

fn seeded_rng(seed: u8) -> TestRng {
    TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32])
}

/// The job of a racer. All racers queue ops and approve calls in the session `shared`, which never
/// stops. They also pause, wake and stop the *victims*, which are the other sessions.
pub fn race_until_killed(location: &str, seed: u8) {
    let service = Service::open(location).unwrap();
    let mut rng = seeded_rng(seed);
    let shared = service.agent("shared");
    let send = |session: &str, op: Op| {
        let sent = service.send(session, op.clone()).unwrap();
        if let Some(id) = sent.id {
            println!("ack op {session} {id} {}", op.name);
        }
    };

    // This compiles the policy, so that the time until the kill is spent on racing.
    service.status("shared").unwrap();
    println!("ready");

    loop {
        // Racers that run at the same time are in nearly the same round, and so share their
        // victims.
        let round = seed / RACERS;
        let victim = format!("victim-{}", (round + rng.random_range(0..2)) % ROUNDS);

        match rng.random_range(0..8) {
            0 => send("shared", Op::new("poke")),
            1 => {
                for op in shared.boundary(Landing::Quiesce, NO_WAIT).unwrap().ops {
                    shared.witness(&op.id).unwrap();
                    println!("ack applied shared {} poke", op.id);
                }
            }
            2 | 3 => {
                let response = shared.gate(refund(1), NO_WAIT).unwrap();
                let call = response.call.unwrap();
                if response.ruling.passed() {
                    println!("ack released shared {call} refund");
                } else {
                    send("shared", Op::new("allow").args(json!({ "call": call })));
                }
            }
            4 => send(&victim, Op::new("stop")),
            5 => send(&victim, Op::new("pause")),
            6 => send(&victim, Op::new("wake")),
            _ => {
                let record =
                    service.agent(&victim).gate(search(), NO_WAIT).unwrap().record.unwrap();
                println!("ack call {victim} {record} search");
            }
        }
    }
}

/// What the log says that the racers did.
struct LogSummary {
    /// How often each fact is in the log.
    fact_counts: BTreeMap<String, usize>,
    /// The sessions that accepted a `stop`.
    stopped_sessions: BTreeSet<String>,
}

/// Reads the whole log. On the way, it checks that a stopped session passes nothing but more stops.
fn summarize_log(service: &Service) -> LogSummary {
    let mut fact_counts = BTreeMap::new();
    let mut stopped_sessions = BTreeSet::new();

    for record in service.records(LogFilter::default()) {
        let Envelope { session, event, name, id, number, verdict, state, .. } =
            record.unwrap().envelope;
        let passed = verdict == Some(Verdict::Pass);
        if stopped_sessions.contains(&session) {
            assert!(state == "stopping" && (!passed || name == "stop"));
        }

        let fact = match (event, id) {
            (RecordKind::Call, Some(id)) if passed => format!("released {session} {id} {name}"),
            (RecordKind::Op | RecordKind::Applied, Some(id)) => {
                format!("{} {session} {id} {name}", event.name())
            }
            _ => format!("{} {session} {number} {name}", event.name()),
        };
        *fact_counts.entry(fact).or_default() += 1;

        if passed && name == "stop" {
            stopped_sessions.insert(session);
        }
    }
    LogSummary { fact_counts, stopped_sessions }
}
