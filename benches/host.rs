//! Measures what `opgate mcp` adds to a round trip to an MCP server, how soon `opgate run` acts on
//! an op, and how long `opgate run` takes to start.
//!
//! The things compared take turns, so that a drift in the disk's speed affects them all alike. The
//! MCP server is this program, run again with the argument `serve`.

use std::error::Error;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use opgate::service::{Call, NewSession, Op, OpStatus, Service};
use serde_json::json;

type BenchResult<T = ()> = Result<T, Box<dyn Error>>;

const OPGATE: &str = env!("CARGO_BIN_EXE_opgate");
const POLICY: &str = r#"
    use "std/control"
    tool write_file(path: path, content: text) only writes path
    rule inside: pass on write when path under "/srv/app"
    rule secrets: fail on write when path matches "**/.env"
"#;

fn main() -> BenchResult {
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
    for (request_bytes, result_bytes, rounds) in
        [(50, 50, 2_000), (16_000, 50, 500), (1_000_000, 50, 40), (50, 1_000_000, 100)]
    {
        measure_round_trips(folder.path(), request_bytes, result_bytes, rounds)?;
    }

    println!("from before the op is sent until it is witnessed, median and worst:");
    for (processes, rounds) in [(1, 40), (200, 10)] {
        measure_op_delays(folder.path(), processes, rounds)?;
    }

    measure_start_up(folder.path())
}

/// Acts as an MCP server that answers every line with a result of `bytes` bytes of text.
fn serve(bytes: usize) -> BenchResult {
    let content = json!([{"type": "text", "text": sample_text(bytes)}]);
    let reply = format!("{}\n", json!({"jsonrpc": "2.0", "id": 1, "result": {"content": content}}));

    for line in io::stdin().lock().split(b'\n') {
        line?;
        io::stdout().write_all(reply.as_bytes())?;
    }
    Ok(())
}

/// Returns `bytes` bytes of text that looks like source code.
fn sample_text(bytes: usize) -> String {
    "    let total = items.iter().map(|item| item.price).sum();\n"
        .chars()
        .cycle()
        .take(bytes)
        .collect()
}

/// Prepares an `opgate` command that runs in `folder` and keeps its store there.
fn opgate_command(folder: &Path) -> Command {
    let mut command = Command::new(OPGATE);
    command.current_dir(folder).env("OPGATE_STORE", "store.db").env_remove("OPGATE_SESSION");
    command
}

/// A child process whose standard input and output are pipes to this program.
struct PipedProcess {
    process: Child,
    output: BufReader<ChildStdout>,
}

impl PipedProcess {
    fn start(command: &mut Command) -> BenchResult<Self> {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let output = BufReader::with_capacity(1 << 16, process.stdout.take().ok_or("no output")?);
        Ok(Self { process, output })
    }

    /// Sends a request and reads one line, which must be a tool's result.
    fn round_trip(&mut self, request: &str) -> BenchResult {
        let mut reply = Vec::new();
        self.process.stdin.as_ref().ok_or("no input")?.write_all(request.as_bytes())?;
        self.output.read_until(b'\n', &mut reply)?;

        let is_result = reply.starts_with(br#"{"jsonrpc":"2.0","id":1,"result":{"content""#);
        if is_result { Ok(()) } else { Err(String::from_utf8_lossy(&reply).into()) }
    }
}

/// Prints the median times of a tool call that goes straight to the server, of one that goes through
/// `opgate mcp`, and of gating the same call through the library, which commits it to the disk.
/// The last column is the time that `opgate mcp` adds, divided by the library's time.
fn measure_round_trips(
    folder: &Path,
    request_bytes: usize,
    result_bytes: usize,
    rounds: usize,
) -> BenchResult {
    let arguments = json!({"path": "/srv/app/src/main.rs", "content": sample_text(request_bytes)});
    let params = json!({"name": "write_file", "arguments": arguments});
    let request = format!(
        "{}\n",
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    );

    let program = std::env::current_exe()?;
    let server_args = ["serve", &result_bytes.to_string()].map(String::from);
    let mut direct_server = PipedProcess::start(Command::new(&program).args(&server_args))?;
    let mut gated_server = PipedProcess::start(
        opgate_command(folder)
            .args(["mcp", "--policy", "p.opg", "--"])
            .arg(program)
            .args(server_args),
    )?;

    let service = Service::open(folder.join("library.db"))?;
    let session = service.create(NewSession::new(opgate::project::load(folder.join("p.opg"))?))?;
    let agent = service.agent(&session.session);
    let call = Call::new("write_file", arguments);

    let mut direct_times = Vec::new();
    let mut gated_times = Vec::new();
    let mut durable_times = Vec::new();
    for _ in 0..rounds {
        direct_times.push(time(|| direct_server.round_trip(&request))?);
        gated_times.push(time(|| gated_server.round_trip(&request))?);

        let call = call.clone();
        durable_times.push(time(|| {
            let decision = agent.gate(call, Duration::ZERO)?;
            if decision.ruling.passed() { Ok(()) } else { Err("refused".into()) }
        })?);
    }

    // Waiting closes a server's input, which ends the server.
    direct_server.process.wait()?;
    gated_server.process.wait()?;

    let direct = TimeSummary::of(direct_times).median;
    let gated = TimeSummary::of(gated_times).median;
    let durable = TimeSummary::of(durable_times).median;
    let ratio = gated.saturating_sub(direct).div_duration_f64(durable);
    println!(
        "{request_bytes:>8} {result_bytes:>8} {direct:>10.1?} {gated:>10.1?} {durable:>10.1?} {ratio:>6.2}x"
    );
    Ok(())
}

/// Prints how long each op takes, from being sent to being applied, when `opgate run` supervises a
/// command of `processes` processes.
fn measure_op_delays(folder: &Path, processes: usize, rounds: usize) -> BenchResult {
    const OPS: [&str; 3] = ["hold", "resume", "terminate"];
    let service = Service::open(folder.join("store.db"))?;
    let script = format!("for _ in $(seq 2 {processes}); do sleep 60 & done; echo; exec sleep 60");

    let mut times_by_op = [const { Vec::new() }; 3];
    for round in 0..rounds {
        let id = format!("run-{processes}-{round}");
        let mut command = opgate_command(folder);
        let mut supervisor = PipedProcess::start(
            command.args(["run", "--session", &id, "sh", "-c", &script]).stderr(Stdio::null()),
        )?;
        // The script prints a line once it has started all its processes.
        supervisor.output.read_line(&mut String::new())?;

        for (op, times) in OPS.iter().zip(&mut times_by_op) {
            // The pause varies, so that ops arrive at every phase of the supervisor's polling.
            std::thread::sleep(Duration::from_micros(30_000 + 370 * round as u64));
            times.push(time(|| {
                let op_id = service.send(&id, Op::new(*op))?.id.ok_or("refused")?;
                let status = service.op_status(&id, &op_id, Duration::from_secs(10))?;
                if status == OpStatus::Applied { Ok(()) } else { Err("not applied".into()) }
            })?);
        }
        supervisor.process.wait()?;
    }

    for (op, times) in OPS.iter().zip(times_by_op) {
        let TimeSummary { median, worst } = TimeSummary::of(times);
        println!("{op:>10} {processes:>4} processes {median:>10.1?} {worst:>10.1?}");
    }
    Ok(())
}

/// Prints the median time of running `true`, alone and under `opgate run`.
fn measure_start_up(folder: &Path) -> BenchResult {
    let mut bare_times = Vec::new();
    let mut supervised_times = Vec::new();
    for _ in 0..50 {
        bare_times.push(time(|| run_to_success(&mut Command::new("true")))?);
        supervised_times.push(time(|| {
            run_to_success(opgate_command(folder).args(["run", "true"]).stderr(Stdio::null()))
        })?);
    }

    let bare = TimeSummary::of(bare_times).median;
    let supervised = TimeSummary::of(supervised_times).median;
    println!("median of a whole `true`: {bare:.1?} bare, {supervised:.1?} under `opgate run`");
    Ok(())
}

fn run_to_success(command: &mut Command) -> BenchResult {
    if command.status()?.success() { Ok(()) } else { Err("it failed".into()) }
}

/// Returns how long `work` takes.
fn time(work: impl FnOnce() -> BenchResult) -> BenchResult<Duration> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed())
}

/// The figures that are printed for a list of times.
struct TimeSummary {
    median: Duration,
    worst: Duration,
}

impl TimeSummary {
    fn of(mut times: Vec<Duration>) -> Self {
        times.sort_unstable();
        Self { median: times[times.len() / 2], worst: times[times.len() - 1] }
    }
}
