//! The live plane beside bare SQLite on the same disk, with the same durability.
//!
//! A disk's speed drifts, so the things that are compared take turns, and each figure is a median.
//! The large store has 100,000 sessions and a million records, and takes a gigabyte.

use std::error::Error;
use std::path::Path;
use std::process::{self, Stdio};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use opgate::service::internal::{Command, CommandRequest, LocalTransport, open_store};
use opgate::service::{Call, LogFilter, NewSession, Op, Principal, Selector, Service};
use opgate::{Landing, Policy};
use rusqlite::Connection;
use serde_json::json;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;
type Job<'a> = (&'a str, &'a mut dyn FnMut(usize) -> Outcome);

const POLICY: &str = r#"
use "std/control"
tool write_file(file: path, ..) only writes file
rule workspace: pass on write when path under "/srv/app"
"#;
const LANE: usize = 10_000;

fn main() -> Outcome {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let path = |name: &str| folder.path().join(name);
    let policy = Arc::new(Policy::compile("bench.opg", POLICY)?);
    let bare = Connection::open(path("bare.db"))?;
    bare.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE t (id INTEGER PRIMARY KEY, a TEXT)")?;

    let small = fill(&path("small.db"), &policy, 10, 10)?;
    let lane = fill(&path("lane.db"), &policy, LANE, LANE)?;
    broadcast(&lane, &bare)?;
    wake(&small, &path("small.db"))?;
    if std::env::args().any(|word| word == "--quick") {
        return Ok(());
    }
    let large = fill(&path("large.db"), &policy, 100_000, 1_000_000)?;
    let row = call(0).args.to_string();
    let mut commit = |_| insert(&bare, &row, 1);
    compare(
        "a durable gated call",
        2_000,
        &mut [
            ("bare commit of one row", &mut commit),
            ("10 sessions", &mut |n| gate(&small, n % 10)),
            ("100,000 sessions", &mut |n| gate(&large, n * 7919 % 100_000)),
        ],
    )?;
    drop(fill(&path("cold.db"), &policy, 11, 11)?);
    compare(
        "from a closed store",
        200,
        &mut [
            ("bare commit of one row", &mut commit),
            ("open, compile, gate, close", &mut |n| gate(&Service::open(path("cold.db"))?, n % 10)),
            ("`opgate send`, whole process", &mut |_| {
                opgate(&path("cold.db"), "send isolate s-10")
            }),
        ],
    )?;
    read(&path("large.db"))
}

fn call(n: usize) -> Call {
    Call::new(
        "write_file",
        json!({ "file": format!("/srv/app/src/{n}.rs"), "text": "fn main() {}" }),
    )
}

fn gate(service: &Service, n: usize) -> Outcome {
    let gated = service.agent(&format!("s-{n}")).gate(call(n), Duration::ZERO)?;
    if gated.ruling.passed() { Ok(()) } else { Err(gated.ruling.to_string().into()) }
}

fn insert(bare: &Connection, row: &str, rows: usize) -> Outcome {
    let transaction = bare.unchecked_transaction()?;
    let mut insert = bare.prepare_cached("INSERT INTO t (a) VALUES (?)")?;
    (0..rows).try_for_each(|_| insert.execute([row]).map(drop))?;
    Ok(transaction.commit()?)
}

/// A store of so many sessions and records, written in commits of 10,000.
fn fill(path: &Path, policy: &Arc<Policy>, sessions: usize, records: usize) -> Outcome<Service> {
    let (local, start) = (LocalTransport::new(open_store(path)?), Instant::now());
    let order = |n: usize| {
        let session = format!("s-{}", n % sessions);
        let (by, command) = if n < sessions {
            let lane = Some(format!("lane-{}", n / LANE));
            let new = NewSession { lane, ..NewSession::new(Arc::clone(policy)).named(session) };
            (Principal::new("operator", "operator"), Command::Create(Box::new(new)))
        } else {
            (Principal::agent(&session), Command::Gate { session, call: Box::new(call(n)) })
        };
        CommandRequest { by, command, can_wait: false }
    };
    for first in (0..records).step_by(LANE) {
        let orders: Vec<CommandRequest> = (first..records.min(first + LANE)).map(order).collect();
        local.execute_all(&orders)?.into_iter().try_for_each(|outcome| outcome.map(drop))?;
    }
    if records > LANE {
        println!(
            "{records} commands in grouped commits: {:.1?} each",
            start.elapsed() / records as u32
        );
    }
    Ok(Service::new(Arc::new(local)))
}

/// Runs the jobs by turns, and prints each one's median beside that of the first.
fn compare(title: &str, rounds: usize, jobs: &mut [Job<'_>]) -> Outcome {
    let mut times = vec![Vec::new(); jobs.len()];
    for round in 0..rounds {
        for ((_, job), times) in jobs.iter_mut().zip(&mut times) {
            let start = Instant::now();
            job(round)?;
            times.push(start.elapsed());
        }
    }
    println!("{title}");
    times.iter_mut().for_each(|times| times.sort());
    let mean = |times: &[Duration]| times.iter().sum::<Duration>() / rounds as u32;
    for ((name, _), own) in jobs.iter().zip(&times) {
        let (median, ratio) =
            (own[rounds / 2], own[rounds / 2].div_duration_f64(times[0][rounds / 2]));
        println!("  {name:<36} {median:>9.2?} {ratio:>6.2}×   mean {:.2?}", mean(own));
    }
    Ok(())
}

fn broadcast(service: &Service, bare: &Connection) -> Outcome {
    let mut send = |round: usize| {
        let op = Op::new(["hold", "resume"][round % 2]);
        let answers = service.broadcast(Selector::lane("lane-0"), op, false)?;
        let accepted = answers.iter().filter(|sent| sent.ruling.passed()).count();
        if accepted == LANE { Ok(()) } else { Err(format!("only {accepted} accepted").into()) }
    };
    let record = service.records(LogFilter::default()).next().ok_or("no record")??;
    let (long, short) = (serde_json::to_string(&record)?, "x".repeat(50));
    compare(
        "a broadcast to 10,000 sessions",
        5,
        &mut [
            ("bare insert, rows as long as records", &mut |_| insert(bare, &long, LANE)),
            ("bare insert, rows of 50 bytes", &mut |_| insert(bare, &short, LANE)),
            ("broadcast", &mut send),
        ],
    )
}

/// From before `resume` is sent until a loop that is parked on another connection has it.
fn wake(service: &Service, path: &Path) -> Outcome {
    const ROUNDS: usize = 100;
    let (agent, (woke, wakings)) = (Service::open(path)?.agent("s-0"), mpsc::channel());
    let mut times = Vec::new();
    for round in 0..ROUNDS {
        agent.witness(&service.send("s-0", Op::new("hold"))?.id.ok_or("refused")?)?;
        let (parked, woke) = (agent.clone(), woke.clone());
        thread::spawn(move || {
            woke.send(parked.boundary(Landing::Quiesce, Duration::from_secs(60))).is_ok()
        });
        thread::sleep(Duration::from_micros(5_000 + 53 * round as u64));
        let start = Instant::now();
        service.send("s-0", Op::new("resume"))?;
        let boundary = wakings.recv()??;
        times.push(start.elapsed());
        agent.witness(&boundary.ops.first().ok_or("no op")?.id)?;
    }
    times.sort();
    println!(
        "a parked loop sees resume: median {:.2?}, worst {:.2?}",
        times[ROUNDS / 2],
        times[ROUNDS - 1]
    );
    Ok(())
}

fn opgate(store: &Path, line: &str) -> Outcome {
    let mut command = process::Command::new(env!("CARGO_BIN_EXE_opgate"));
    let status =
        command.args(line.split(' ')).arg("--store").arg(store).stdout(Stdio::null()).status()?;
    if status.success() { Ok(()) } else { Err(format!("{line}: {status}").into()) }
}

fn read(path: &Path) -> Outcome {
    println!("on the large store");
    for line in ["log s-77", "inbox", "ps --lane lane-3", "ps", "log --verdict fail", "log verify"]
    {
        let start = Instant::now();
        opgate(path, line)?;
        println!("  opgate {line:<29} {:>9.2?}", start.elapsed());
    }
    Ok(())
}
