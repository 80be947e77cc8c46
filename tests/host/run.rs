//! `opgate run`, judged by what happens to the processes.

use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::time::Duration;

use opgate::service::{OpStatus, Service};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::Value;

use crate::world::{OPGATE, Running, World, activity, are_gone, are_stopped, until};

/// A shell, a child, and a child that ignores SIGTERM.
const FAMILY: &str = r#"
    sleep 600 & echo $! >> ids
    sh -c 'trap "" TERM; echo $$ >> ids; exec sleep 600' &
    echo $$ >> ids; wait"#;

fn command(world: &World, options: &[&str], script: &str) -> Command {
    let mut command = world.command(OPGATE);
    command.args(["run", "--session", "s", "--grace", "100ms"]).args(options);
    command.args(["--", "sh", "-c", script]);
    command
}

fn start(world: &World, script: &str) -> Running {
    Running::start(command(world, &[], script).stderr(Stdio::null()))
}

#[test]
fn streams_and_the_exit_code_are_the_programs_own() {
    let world = World::new();
    let mut command = command(&world, &[], "cat; echo to-stderr >&2; exit 7");
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"\xff\0bytes").unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(7));
    assert_eq!((&*output.stdout, &*output.stderr), (&b"\xff\0bytes"[..], &b"to-stderr\n"[..]));
    assert_eq!(world.state("s"), "stopped");
}

#[test]
fn a_death_by_signal_is_mirrored() {
    for signal in [Signal::INT, Signal::KILL, Signal::SEGV, Signal::PIPE] {
        let world = World::new();
        let status = start(&world, &format!("ulimit -c 0; kill -{} $$", signal.as_raw())).status();
        assert_eq!(status.signal(), Some(signal.as_raw()));
        assert_eq!(world.state("s"), "stopped");
    }
}

#[test]
fn a_program_that_cannot_start_gives_the_shells_codes() {
    let world = World::new();
    world.write("plain", "");
    for (program, code) in [("./missing", 127), ("./plain", 126)] {
        let output = world.opgate(&["run", "--", program]);
        assert_eq!(output.status.code(), Some(code));
        assert!(String::from_utf8_lossy(&output.stderr).contains(program), "{output:?}");
    }
    assert!(world.sessions().iter().all(|row| row["state"] == "stopped"));
}

#[test]
fn a_signal_to_opgate_reaches_the_program() {
    let world = World::new();
    let mut run = start(&world, "trap 'exit 9' TERM; echo $$ > ids; sleep 600 & wait");
    world.processes("ids", 1);
    run.signal(Signal::TERM);
    assert_eq!(run.status().code(), Some(9));
}

#[test]
#[cfg(target_os = "linux")]
fn a_signal_that_was_ignored_stays_ignored() {
    let world = World::new();
    let script = r#"trap "" HUP; "$OPGATE" run -- sh -c 'kill -HUP $$; echo alive'"#;
    assert_eq!(world.command("sh").args(["-c", script]).output().unwrap().stdout, b"alive\n");
}

#[test]
fn terminate_is_witnessed_only_when_the_whole_tree_is_gone() {
    let world = World::new();
    let mut run = start(&world, FAMILY);
    let family = world.processes("ids", 3);
    world.apply("terminate s");
    assert!(are_gone(&family));
    assert_eq!(run.status().signal(), Some(Signal::TERM.as_raw()));
    assert_eq!(world.state("s"), "stopped");
}

#[test]
#[cfg(target_os = "linux")]
fn a_daemon_that_left_the_group_is_held_and_ended_too() {
    let world = World::new();
    world.write("daemon", "trap '' TERM HUP; echo $$ >> ids; exec sleep 600");
    let _run = start(&world, "(setsid sh daemon &); (set -m; sh daemon &); exec sleep 600");
    let daemons = world.processes("ids", 2);
    world.apply("hold s");
    assert!(are_stopped(&daemons));
    world.apply("resume s");
    world.apply("terminate s");
    assert!(are_gone(&daemons));
}

#[test]
#[cfg(target_os = "linux")]
fn a_process_that_keeps_changing_its_id_is_caught() {
    let world = World::new();
    world.write(
        "hop",
        r#"trap "" TERM; echo $$ >> ids; [ "$1" -lt 20000 ] && sh hop $(($1 + 1)) &"#,
    );
    let _run = start(&world, "sh hop 0; exec sleep 600");
    world.processes("ids", 20);
    world.apply("hold s");
    let held = world.read("ids");
    assert_eq!((world.state("s"), world.read("ids")), ("paused".into(), held));
    world.apply("resume s");
    world.apply("terminate s");
    let hops = world.read("ids");
    assert!(hops.lines().count() < 20_000);
    assert_eq!((world.state("s"), world.read("ids")), ("stopped".into(), hops));
}

#[test]
fn hold_stops_every_process_and_resume_continues_them() {
    let world = World::new();
    let _run = start(&world, FAMILY);
    let family = world.processes("ids", 3);
    for _ in 0..2 {
        world.apply("hold s");
        assert!(are_stopped(&family));
        kill_process(family[0], Signal::CONT).unwrap();
        until("the hold is renewed", || are_stopped(&family));
        world.apply("resume s");
        assert!(family.iter().all(|id| matches!(activity(*id), Some('S' | 'R' | 'I'))));
    }
}

#[test]
fn a_held_tree_is_terminated_without_running_again() {
    let world = World::new();
    let mut run =
        start(&world, "trap 'echo ran > after' TERM CONT; echo $$ > ids; sleep 600 & wait");
    world.processes("ids", 1);
    world.apply("hold s");
    world.apply("terminate s");
    assert_eq!(run.status().signal(), Some(Signal::KILL.as_raw()));
    assert_eq!(world.read("after"), "");
}

#[test]
fn a_hold_never_catches_the_program_with_the_store_locked() {
    let world = World::new();
    let report =
        r#"echo $$ > ids; n=0; while n=$((n + 1)); do "$OPGATE" send progress s score=$n; done"#;
    let _run =
        Running::start(command(&world, &[], report).stdout(Stdio::null()).stderr(Stdio::null()));
    world.processes("ids", 1);
    for _ in 0..8 {
        world.apply("hold s");
        world.apply("resume s");
    }
    world.apply("terminate s");
}

#[test]
fn drain_sends_sigterm_and_lets_the_program_take_its_time() {
    let world = World::new();
    let script = "trap 'echo asked > asked; until [ -e go ]; do sleep 0.05; done; exit 3' TERM
                  echo $$ > ids; sleep 600 & wait";
    let mut run = start(&world, script);
    let program = world.processes("ids", 1);
    world.apply("hold s");
    world.send("drain s");
    until("it has had SIGTERM", || !world.read("asked").is_empty());
    std::thread::sleep(Duration::from_millis(300));
    assert!(!are_gone(&program));
    assert_eq!(world.state("s"), "draining");
    world.write("go", "");
    assert_eq!(run.status().code(), Some(3));
    assert_eq!(world.state("s"), "stopped");
}

#[test]
fn a_wall_limit_ends_the_program_with_nobody_asking() {
    let world = World::new();
    let mut run = start(&world, "echo $$ > ids; exec sleep 600");
    world.processes("ids", 1);
    world.send("set-envelope s wall=1s");
    assert_eq!(run.status().signal(), Some(Signal::TERM.as_raw()));
}

#[test]
fn ops_are_known_by_their_marks_and_not_their_names() {
    let world = World::new();
    world.write(
        "p.opg",
        r#"reason NO "no"
        role operator can all
        role worker can report untrusted
        state on initial refuses NO
        state nap waits refuses NO
        state dying aborts refuses NO
        state off final refuses NO
        op terminate { needs all at next_turn witness slept from on to nap }
        op drain { needs all at immediate witness woke from nap to on }
        op resume { needs all at immediate witness died from on, nap to dying }
        op bye { needs report from on, nap, dying to off does finish }"#,
    );
    let _run =
        Running::start(command(&world, &["--policy", "p.opg"], FAMILY).stderr(Stdio::null()));
    let family = world.processes("ids", 3);
    world.apply("terminate s");
    assert!(are_stopped(&family));
    world.apply("drain s");
    assert!(!are_stopped(&family));
    world.apply("resume s");
    assert!(are_gone(&family));
    until("the session has ended", || world.state("s") == "off");
}

#[test]
fn what_it_starts_sends_ops_as_the_agent() {
    let world = World::new();
    let script = r#"
        "$OPGATE" send progress "$OPGATE_SESSION" score=1 --format json
        "$OPGATE" send set-autonomy s level=free --format json
        "$OPGATE" send set-autonomy s level=free --role operator || echo refused"#;
    let output = String::from_utf8(command(&world, &[], script).output().unwrap().stdout).unwrap();
    let lines = Vec::from_iter(output.lines());
    assert!(lines[0].contains(r#""verdict":"pass""#), "{output}");
    assert!(lines[1].contains("NOT_PERMITTED"), "{output}");
    assert_eq!(lines.last(), Some(&"refused"));
}

#[test]
fn a_program_cannot_escape_by_finishing_its_session() {
    let world = World::new();
    let _run = start(&world, r#""$OPGATE" send finish s > said; echo $$ > ids; exec sleep 600"#);
    let program = world.processes("ids", 1);
    assert_eq!(world.state("s"), "running");
    world.apply("terminate s");
    assert!(are_gone(&program));
}

#[test]
fn a_loop_that_attaches_takes_holds_itself_but_cannot_witness_its_own_death() {
    let world = World::new();
    let script = "trap '' TERM; echo $$ > ids; exec sleep 600";
    let mut command = world.command(OPGATE);
    command.args(["run", "--session", "s", "--grace", "1h", "sh", "-c", script]);
    let _run = Running::start(command.stderr(Stdio::null()));
    let program = world.processes("ids", 1);
    let service = Service::open(world.path("store.db")).unwrap();
    let agent = service.agent("s");
    world.apply("hold s");
    agent.attach(&[]).unwrap();
    until("it is continued", || !are_stopped(&program));
    world.send("resume s");
    let [hold, terminate] = ["hold s", "terminate s"].map(|op| world.send(op)["id"].take());
    let fate = |op: &Value| service.op_status("s", op.as_str().unwrap(), Duration::ZERO).unwrap();
    agent.witness(terminate.as_str().unwrap()).unwrap();
    assert_eq!([fate(&hold), fate(&terminate)], [OpStatus::Accepted; 2]);
    kill_process(program[0], Signal::KILL).unwrap();
    until("the session has ended", || world.state("s") == "stopped");
    assert_eq!([fate(&hold), fate(&terminate)], [OpStatus::Undelivered, OpStatus::Applied]);
}

#[test]
fn a_child_session_that_runs_elsewhere_outlives_its_parent() {
    let world = World::new();
    let mut parent = start(&world, "echo $$ > ids; exec sleep 600");
    world.processes("ids", 1);
    let child = ["run", "--session", "c", "--parent", "s", "sh", "-c", "echo $$ >> ids; sleep 600"];
    let _child = Running::start(world.command(OPGATE).args(child));
    world.processes("ids", 2);
    parent.signal(Signal::TERM);
    parent.status();
    assert_eq!([world.state("s"), world.state("c")], ["stopped", "running"]);
}

#[test]
fn a_run_inside_a_run_is_its_child() {
    let world = World::new();
    let _run =
        start(&world, r#""$OPGATE" run --session inner -- sh -c 'echo $$ > ids; exec sleep 600'"#);
    let program = world.processes("ids", 1);
    let inner = world.sessions().into_iter().find(|row| row["session"] == "inner").unwrap();
    assert_eq!(inner["parent"], "s");
    world.apply("hold s");
    assert!(are_stopped(&program));
    world.apply("terminate s");
    assert!(are_gone(&program));
    until("both have ended", || world.sessions().iter().all(|row| row["state"] == "stopped"));
}

#[test]
#[cfg(target_os = "linux")]
fn nothing_outlives_the_program() {
    let world = World::new();
    let status = start(&world, "trap '' TERM; sleep 600 & echo $! > ids; exit 4").status();
    assert_eq!(status.code(), Some(4));
    assert!(are_gone(&world.processes("ids", 1)));
}

#[test]
#[cfg(target_os = "linux")]
fn killing_either_half_of_opgate_or_the_job_ends_the_tree_and_the_session() {
    for victim in ["launcher", "supervisor", "job"] {
        let world = World::new();
        let script =
            format!("echo $PPID > supervisor; setsid sleep 600 & echo $! >> ids; {FAMILY}");
        let run =
            Running::start(command(&world, &[], &script).process_group(0).stderr(Stdio::null()));
        let (family, supervisor) = (world.processes("ids", 4), world.processes("supervisor", 1)[0]);
        until("the supervisor has left the job", || {
            rustix::process::getsid(Some(supervisor)) == Ok(supervisor)
        });
        match victim {
            "launcher" => run.signal(Signal::KILL),
            "supervisor" => kill_process(supervisor, Signal::KILL).unwrap(),
            _ => kill_process_group(Pid::from_child(&run.0), Signal::KILL).unwrap(),
        }
        until(victim, || world.state("s") == "stopped");
        assert!(are_gone(&family), "{victim}");
    }
}

#[test]
fn the_children_of_a_shell_that_became_opgate_are_left_alone() {
    let world = World::new();
    let script = r#"sleep 600 > /dev/null 2>&1 & echo $! > ids; exec "$OPGATE" run -- true"#;
    assert!(world.command("sh").args(["-c", script]).status().unwrap().success());
    let bystander = world.processes("ids", 1);
    assert!(!are_gone(&bystander));
    kill_process(bystander[0], Signal::KILL).unwrap();
}

#[test]
fn a_taken_id_or_a_broken_policy_starts_nothing() {
    let world = World::new();
    let _run = start(&world, "echo $$ > ids; exec sleep 600");
    world.processes("ids", 1);
    world.write("broken.opg", "rule");
    for options in [["--session", "s"], ["--policy", "broken.opg"]] {
        let output = world.opgate(&[&["run"], &options[..], &["--", "echo", "ran"]].concat());
        assert_eq!((output.status.code(), &*output.stdout), (Some(2), &b""[..]));
    }
    assert_eq!(world.state("s"), "running");
}
