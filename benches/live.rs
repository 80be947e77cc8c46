//! Measures live sessions in a store, beside bare SQLite on the same disk with the same durability.
//!
//! A disk's speed drifts, so the things that are compared take turns, and each figure is a median.
//! The large store has 100,000 sessions and a million records, and takes a gigabyte. The option
//! `--quick` stops before that store is built.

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

type BenchResult<T = ()> = Result<T, Box<dyn Error>>;

/// One of the things that [`compare`] times: its name, and its work, which takes the round's number.
type Job<'a> = (&'a str, &'a mut dyn FnMut(usize) -> BenchResult);

const POLICY: &str = r#"
use "std/control"
tool write_file(file: path, ..) only writes file
rule workspace: pass on write when path under "/srv/app"
"#;

/// The number of sessions in a lane, which is a label that groups sessions. It is also the number
/// of commands in each commit that fills a store.
const LANE_SIZE: usize = 10_000;

fn main() -> BenchResult {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let path = |name: &str| folder.path().join(name);
    let policy = Arc::new(Policy::compile("bench.opg", POLICY)?);
    let bare = Connection::open(path("bare.db"))?;
    bare.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE t (id INTEGER PRIMARY KEY, a TEXT)")?;

    let small_store = fill_store(&path("small.db"), &policy, 10, 10)?;
    let lane_store = fill_store(&path("lane.db"), &policy, LANE_SIZE, LANE_SIZE)?;
    measure_broadcast(&lane_store, &bare)?;
    measure_resume(&small_store, &path("small.db"))?;
    if std::env::args().any(|word| word == "--quick") {
        return Ok(());
    }

    let large_store = fill_store(&path("large.db"), &policy, 100_000, 1_000_000)?;
    let row = write_call(0).args.to_string();
    let mut commit_row = |_| insert_rows(&bare, &row, 1);
    compare(
        "a durable gated call",
        2_000,
        &mut [
            ("bare commit of one row", &mut commit_row),
            ("10 sessions", &mut |round| gate_call(&small_store, round % 10)),
            // A prime stride spreads the calls over the whole store.
            ("100,000 sessions", &mut |round| gate_call(&large_store, round * 7919 % 100_000)),
        ],
    )?;

    // The first ten sessions make calls, and the eleventh, `s-10`, receives the ops.
    drop(fill_store(&path("cold.db"), &policy, 11, 11)?);
    compare(
        "from a closed store",
        200,
        &mut [
            ("bare commit of one row", &mut commit_row),
            ("open, compile, gate, close", &mut |round| {
                gate_call(&Service::open(path("cold.db"))?, round % 10)
            }),
            ("`opgate send`, whole process", &mut |_| {
                run_opgate(&path("cold.db"), "send isolate s-10")
            }),
        ],
    )?;

    measure_queries(&path("large.db"))
}

/// Returns a call that writes the file numbered `n`, and that the policy passes.
fn write_call(n: usize) -> Call {
    Call::new(
        "write_file",
        json!({ "file": format!("/srv/app/src/{n}.rs"), "text": "fn main() {}" }),
    )
}

/// Gates one call of the session numbered `n`. The call must pass.
fn gate_call(service: &Service, n: usize) -> BenchResult {
    let gated = service.agent(&format!("s-{n}")).gate(write_call(n), Duration::ZERO)?;
    if gated.ruling.passed() { Ok(()) } else { Err(gated.ruling.to_string().into()) }
}

/// Inserts `count` copies of `row` into the bare SQLite database, in one commit.
fn insert_rows(bare: &Connection, row: &str, count: usize) -> BenchResult {
    let transaction = bare.unchecked_transaction()?;
    let mut insert = bare.prepare_cached("INSERT INTO t (a) VALUES (?)")?;
    for _ in 0..count {
        insert.execute([row])?;
    }
    Ok(transaction.commit()?)
}

/// Creates a store by running `records` commands. The first `sessions` of them each create a
/// session, and the rest are calls, which go to the sessions in turn.
fn fill_store(
    path: &Path,
    policy: &Arc<Policy>,
    sessions: usize,
    records: usize,
) -> BenchResult<Service> {
    let transport = LocalTransport::new(open_store(path)?);
    let start = Instant::now();

    let build_request = |index: usize| {
        let session = format!("s-{}", index % sessions);
        let by;
        let command;
        if index < sessions {
            let lane = Some(format!("lane-{}", index / LANE_SIZE));
            let new_session =
                NewSession { lane, ..NewSession::new(Arc::clone(policy)).named(session) };
            by = Principal::new("operator", "operator");
            command = Command::Create(Box::new(new_session));
        } else {
            by = Principal::agent(&session);
            command = Command::Gate { session, call: Box::new(write_call(index)) };
        }
        CommandRequest { by, command, can_wait: false }
    };

    for first in (0..records).step_by(LANE_SIZE) {
        let end = records.min(first + LANE_SIZE);
        let requests: Vec<CommandRequest> = (first..end).map(build_request).collect();
        for result in transport.execute_all(&requests)? {
            result?;
        }
    }

    if records > LANE_SIZE {
        println!(
            "{records} commands in grouped commits: {:.1?} each",
            start.elapsed() / records as u32
        );
    }
    Ok(Service::new(Arc::new(transport)))
}

/// Runs the jobs by turns. Prints each job's median time, its ratio to the first job's, and its mean.
fn compare(title: &str, rounds: usize, jobs: &mut [Job<'_>]) -> BenchResult {
    let mut times_by_job = vec![Vec::new(); jobs.len()];
    for round in 0..rounds {
        for ((_, job), times) in jobs.iter_mut().zip(&mut times_by_job) {
            let start = Instant::now();
            job(round)?;
            times.push(start.elapsed());
        }
    }

    println!("{title}");
    for times in &mut times_by_job {
        times.sort();
    }
    let first_median = times_by_job[0][rounds / 2];
    for ((name, _), times) in jobs.iter().zip(&times_by_job) {
        let median = times[rounds / 2];
        let ratio = median.div_duration_f64(first_median);
        let mean = times.iter().sum::<Duration>() / rounds as u32;
        println!("  {name:<36} {median:>9.2?} {ratio:>6.2}×   mean {:.2?}", mean);
    }
    Ok(())
}

/// Compares sending one op to a whole lane with inserting a row for each of its sessions.
fn measure_broadcast(service: &Service, bare: &Connection) -> BenchResult {
    let mut broadcast = |round: usize| {
        let op = Op::new(["hold", "resume"][round % 2]);
        let answers = service.broadcast(Selector::lane("lane-0"), op, false)?;
        let accepted = answers.iter().filter(|sent| sent.ruling.passed()).count();
        if accepted == LANE_SIZE { Ok(()) } else { Err(format!("only {accepted} accepted").into()) }
    };
    let record = service.records(LogFilter::default()).next().ok_or("no record")??;
    let long_row = serde_json::to_string(&record)?;
    let short_row = "x".repeat(50);

    compare(
        "a broadcast to 10,000 sessions",
        5,
        &mut [
            ("bare insert, rows as long as records", &mut |_| {
                insert_rows(bare, &long_row, LANE_SIZE)
            }),
            ("bare insert, rows of 50 bytes", &mut |_| insert_rows(bare, &short_row, LANE_SIZE)),
            ("broadcast", &mut broadcast),
        ],
    )
}

/// Prints the time from just before `resume` is sent until a paused agent loop receives it. The
/// loop waits on another connection to the store at `path`.
fn measure_resume(service: &Service, path: &Path) -> BenchResult {
    const ROUNDS: usize = 100;
    let agent = Service::open(path)?.agent("s-0");
    let (sender, receiver) = mpsc::channel();

    let mut times = Vec::new();
    for round in 0..ROUNDS {
        let hold_id = service.send("s-0", Op::new("hold"))?.id.ok_or("refused")?;
        agent.witness(&hold_id)?;

        let paused_agent = agent.clone();
        let sender = sender.clone();
        thread::spawn(move || {
            sender.send(paused_agent.boundary(Landing::Quiesce, Duration::from_secs(60))).is_ok()
        });
        // The pause varies, so that the op arrives at every phase of the loop's polling.
        thread::sleep(Duration::from_micros(5_000 + 53 * round as u64));

        let start = Instant::now();
        service.send("s-0", Op::new("resume"))?;
        let boundary = receiver.recv()??;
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

/// Runs `opgate` on `store`, with `line` split at spaces as its arguments. The command must succeed.
fn run_opgate(store: &Path, line: &str) -> BenchResult {
    let mut command = process::Command::new(env!("CARGO_BIN_EXE_opgate"));
    let status =
        command.args(line.split(' ')).arg("--store").arg(store).stdout(Stdio::null()).status()?;
    if status.success() { Ok(()) } else { Err(format!("{line}: {status}").into()) }
}

/// Prints the time of one run of each command that reads the store at `path`.
fn measure_queries(path: &Path) -> BenchResult {
    println!("on the large store");
    for line in ["log s-77", "inbox", "ps --lane lane-3", "ps", "log --verdict fail", "log verify"]
    {
        let start = Instant::now();
        run_opgate(path, line)?;
        println!("  opgate {line:<29} {:>9.2?}", start.elapsed());
    }
    Ok(())
}
