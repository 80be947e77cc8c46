//! Processes that race on one store and are killed.

use std::collections::{BTreeMap, BTreeSet};
use std::thread;
use std::time::Duration;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::process::Process;
use crate::world::*;

const RACERS: u8 = 4;
const ROUNDS: u8 = 50;

/// It compiles quickly, which matters when it is compiled 200 times.
const SMALL: &str = r#"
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

fn random(seed: u8) -> TestRng {
    TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32])
}

/// A child's job: work at random until it is killed, and print each thing once it is acknowledged.
pub fn race(store: &str, seed: u8) {
    let (service, mut random) = (Service::open(store).unwrap(), random(seed));
    let shared = service.agent("shared");
    let send = |session: &str, op: Op| {
        let sent = service.send(session, op.clone()).unwrap();
        sent.id.inspect(|id| println!("ack op {session} {id} {}", op.name));
    };
    service.status("shared").unwrap();
    println!("ready");
    loop {
        // Racers that run at the same time have nearly the same seed, and so the same victims.
        let victim = format!("victim-{}", (seed / RACERS + random.random_range(0..2)) % ROUNDS);
        match random.random_range(0..8) {
            0 => send("shared", Op::new("poke")),
            1 => {
                for op in shared.boundary(Landing::Quiesce, NOW).unwrap().ops {
                    shared.witness(&op.id).unwrap();
                    println!("ack applied shared {} poke", op.id);
                }
            }
            2 | 3 => {
                let gated = shared.gate(refund(1), NOW).unwrap();
                match gated.call.unwrap() {
                    call if gated.ruling.passed() => println!("ack released shared {call} refund"),
                    call => send("shared", Op::new("allow").args(json!({ "call": call }))),
                }
            }
            4 => send(&victim, Op::new("stop")),
            5 => send(&victim, Op::new("pause")),
            6 => send(&victim, Op::new("wake")),
            _ => {
                let record = service.agent(&victim).gate(search(), NOW).unwrap().record.unwrap();
                println!("ack call {victim} {record} search");
            }
        }
    }
}

#[test]
fn killing_racing_processes_loses_nothing_that_was_acknowledged() {
    let world = World::new();
    let policy = std::sync::Arc::new(compile(SMALL));
    for id in (0..ROUNDS).map(|n| format!("victim-{n}")).chain(["shared".to_owned()]) {
        world.start(NewSession::new(policy.clone()).named(id));
    }
    let site = world.site;
    // With no connection left open, some rounds have to recover the write-ahead log.
    drop(world.service);
    let round = |seed: u8| {
        let mut process = Process::start(&site, "race", &seed.to_string(), "");
        process.prints(0, "ready");
        thread::sleep(Duration::from_micros(random(seed).random_range(0..60_000)));
        assert!(process.kill(), "a racer failed by itself");
        process.lines()
    };
    let lines: Vec<String> = thread::scope(|scope| {
        let racer = |first| {
            scope.spawn(move || {
                (0..ROUNDS).flat_map(|n| round(n * RACERS + first)).collect::<Vec<_>>()
            })
        };
        let racers: Vec<_> = (0..RACERS).map(racer).collect();
        racers.into_iter().flat_map(|racer| racer.join().unwrap()).collect()
    });

    let service = Service::open(&site.location).unwrap();
    assert!(service.verify(None).unwrap().ok);
    let (facts, stopped) = facts_on_record(&service);
    let acks: Vec<&str> = lines.iter().filter_map(|line| line.strip_prefix("ack ")).collect();
    for ack in &acks {
        assert!(facts.contains_key(*ack), "{ack} was lost");
    }
    assert_eq!(facts.iter().find(|(_, times)| **times > 1), None);
    let released: Vec<_> = acks.iter().filter(|ack| ack.starts_with("released")).collect();
    assert_eq!(released.iter().collect::<BTreeSet<_>>().len(), released.len());
    assert!(!released.is_empty() && !stopped.is_empty());
    assert!(stopped.iter().all(|id| service.status(id).unwrap().mark == Mark::Aborts));
    let count = |kind: &str, name: &str| {
        facts.keys().filter(|it| it.starts_with(kind) && it.ends_with(name)).count()
    };
    assert_eq!(
        count("op", "poke"),
        count("applied", "poke") + service.status("shared").unwrap().pending.len()
    );
    assert!(count("released", "refund") <= count("op", "allow"));
}

/// How often each thing that a racer could acknowledge is in the log, and who was stopped.
fn facts_on_record(service: &Service) -> (BTreeMap<String, usize>, BTreeSet<String>) {
    let (mut facts, mut stopped) = (BTreeMap::new(), BTreeSet::new());
    for record in service.records(LogFilter::default()) {
        let Envelope { session, event, name, id, number, verdict, state, .. } =
            record.unwrap().envelope;
        let passed = verdict == Some(Verdict::Pass);
        assert!(
            !stopped.contains(&session) || (state == "stopping" && (!passed || name == "stop"))
        );
        let fact = match (event, id) {
            (RecordKind::Call, Some(id)) if passed => format!("released {session} {id} {name}"),
            (RecordKind::Op | RecordKind::Applied, Some(id)) => {
                format!("{} {session} {id} {name}", event.name())
            }
            _ => format!("{} {session} {number} {name}", event.name()),
        };
        *facts.entry(fact).or_default() += 1;
        if passed && name == "stop" {
            stopped.insert(session);
        }
    }
    (facts, stopped)
}
