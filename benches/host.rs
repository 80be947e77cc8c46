//! What `opgate mcp` adds to a round trip, and how soon `opgate run` acts on an op.
//!
//! The things compared take turns, so that a drift in the disk's speed meets them all. The MCP
//! server is this program, run again with `serve`.

use std::error::Error;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use opgate::service::{Call, NewSession, Op, OpStatus, Service};
use serde_json::json;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const OPGATE: &str = env!("CARGO_BIN_EXE_opgate");
const POLICY: &str = r#"
    use "std/control"
    tool write_file(path: path, content: text) only writes path
    rule inside: pass on write when path under "/srv/app"
    rule secrets: fail on write when path matches "**/.env"
"#;

fn main() -> Outcome {
    if let [_, mode, bytes] = &*Vec::from_iter(std::env::args())
        && mode == "serve"
    {
        return serve(bytes.parse()?);
    }
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    std::fs::write(folder.path().join("p.opg"), POLICY)?;
    println!(
        "median round trips: bytes in and out, direct, gated, a durable gated call, added / that"
    );
    for (request, result, rounds) in
        [(50, 50, 2_000), (16_000, 50, 500), (1_000_000, 50, 40), (50, 1_000_000, 100)]
    {
        round_trips(folder.path(), request, result, rounds)?;
    }
    println!("from before the op is sent until it is witnessed, median and worst:");
    for (processes, rounds) in [(1, 40), (200, 10)] {
        reactions(folder.path(), processes, rounds)?;
    }
    start_up(folder.path())
}

fn serve(bytes: usize) -> Outcome {
    let content = json!([{"type": "text", "text": prose(bytes)}]);
    let reply = format!("{}\n", json!({"jsonrpc": "2.0", "id": 1, "result": {"content": content}}));
    for line in io::stdin().lock().split(b'\n') {
        line?;
        io::stdout().write_all(reply.as_bytes())?;
    }
    Ok(())
}

fn prose(bytes: usize) -> String {
    "    let total = items.iter().map(|item| item.price).sum();\n"
        .chars()
        .cycle()
        .take(bytes)
        .collect()
}

fn opgate(folder: &Path) -> Command {
    let mut command = Command::new(OPGATE);
    command.current_dir(folder).env("OPGATE_STORE", "store.db").env_remove("OPGATE_SESSION");
    command
}

struct Piped {
    process: Child,
    output: BufReader<ChildStdout>,
}

impl Piped {
    fn start(command: &mut Command) -> Outcome<Self> {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let output = BufReader::with_capacity(1 << 16, process.stdout.take().ok_or("no output")?);
        Ok(Self { process, output })
    }

    fn ask(&mut self, request: &str) -> Outcome {
        let mut reply = Vec::new();
        self.process.stdin.as_ref().ok_or("no input")?.write_all(request.as_bytes())?;
        self.output.read_until(b'\n', &mut reply)?;
        let is_result = reply.starts_with(br#"{"jsonrpc":"2.0","id":1,"result":{"content""#);
        if is_result { Ok(()) } else { Err(String::from_utf8_lossy(&reply).into()) }
    }
}

fn round_trips(folder: &Path, request_bytes: usize, result_bytes: usize, rounds: usize) -> Outcome {
    let arguments = json!({"path": "/srv/app/src/main.rs", "content": prose(request_bytes)});
    let params = json!({"name": "write_file", "arguments": arguments});
    let request = format!(
        "{}\n",
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    );
    let (program, serve) =
        (std::env::current_exe()?, ["serve", &result_bytes.to_string()].map(String::from));
    let mut direct = Piped::start(Command::new(&program).args(&serve))?;
    let mut gated = Piped::start(
        opgate(folder).args(["mcp", "--policy", "p.opg", "--"]).arg(program).args(serve),
    )?;
    let service = Service::open(folder.join("library.db"))?;
    let session = service.create(NewSession::new(opgate::project::load(folder.join("p.opg"))?))?;
    let (session, call) = (service.agent(&session.session), Call::new("write_file", arguments));
    let mut times = [const { Vec::new() }; 3];
    for _ in 0..rounds {
        times[0].push(time(|| direct.ask(&request))?);
        times[1].push(time(|| gated.ask(&request))?);
        let call = call.clone();
        times[2].push(time(|| {
            Ok(session
                .gate(call, Duration::ZERO)?
                .ruling
                .passed()
                .then_some(())
                .ok_or("refused")?)
        })?);
    }
    direct.process.wait()?;
    gated.process.wait()?;
    let [direct, gated, durable] = times.map(|times| spread(times).0);
    let ratio = gated.saturating_sub(direct).div_duration_f64(durable);
    println!(
        "{request_bytes:>8} {result_bytes:>8} {direct:>10.1?} {gated:>10.1?} {durable:>10.1?} {ratio:>6.2}x"
    );
    Ok(())
}

fn reactions(folder: &Path, processes: usize, rounds: usize) -> Outcome {
    const OPS: [&str; 3] = ["hold", "resume", "terminate"];
    let service = Service::open(folder.join("store.db"))?;
    let script = format!("for _ in $(seq 2 {processes}); do sleep 60 & done; echo; exec sleep 60");
    let mut times = [const { Vec::new() }; 3];
    for round in 0..rounds {
        let id = format!("run-{processes}-{round}");
        let mut command = opgate(folder);
        let mut run = Piped::start(
            command.args(["run", "--session", &id, "sh", "-c", &script]).stderr(Stdio::null()),
        )?;
        run.output.read_line(&mut String::new())?;
        for (op, times) in OPS.iter().zip(&mut times) {
            // Ops come at every phase of the supervisor's polling.
            std::thread::sleep(Duration::from_micros(30_000 + 370 * round as u64));
            times.push(time(|| {
                let sent = service.send(&id, Op::new(*op))?.id.ok_or("refused")?;
                let fate = service.op_status(&id, &sent, Duration::from_secs(10))?;
                Ok((fate == OpStatus::Applied).then_some(()).ok_or("not applied")?)
            })?);
        }
        run.process.wait()?;
    }
    for (op, (median, worst)) in OPS.iter().zip(times.map(spread)) {
        println!("{op:>10} {processes:>4} processes {median:>10.1?} {worst:>10.1?}");
    }
    Ok(())
}

fn start_up(folder: &Path) -> Outcome {
    let mut times = [const { Vec::new() }; 2];
    let succeeds =
        |command: &mut Command| Ok(command.status()?.success().then_some(()).ok_or("it failed")?);
    for _ in 0..50 {
        times[0].push(time(|| succeeds(&mut Command::new("true")))?);
        times[1]
            .push(time(|| succeeds(opgate(folder).args(["run", "true"]).stderr(Stdio::null())))?);
    }
    let [bare, supervised] = times.map(|times| spread(times).0);
    println!("median of a whole `true`: {bare:.1?} bare, {supervised:.1?} under `opgate run`");
    Ok(())
}

fn time(work: impl FnOnce() -> Outcome) -> Outcome<Duration> {
    let start = Instant::now();
    work().map(|()| start.elapsed())
}

/// The median and the worst.
fn spread(mut times: Vec<Duration>) -> (Duration, Duration) {
    times.sort_unstable();
    (times[times.len() / 2], times[times.len() - 1])
}
