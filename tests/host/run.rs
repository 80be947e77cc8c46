//! Tests of `opgate run`, which runs a program as a session and applies ops to its processes.
//!
//! The programs are shell scripts. Most write their process ids to the file `ids`, so that a test
//! can wait for them to start and then see whether they run, are suspended or have ended.

use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::time::Duration;

use opgate::service::{OpStatus, Service};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::Value;

use crate::world::{ChildGuard, OPGATE, TestDir, are_gone, are_stopped, process_state, wait_until};

/// A script of three processes: a shell, a child, and a child that ignores SIGTERM.
const FAMILY: &str = r#"
    sleep 600 & echo $! >> ids
    sh -c 'trap "" TERM; echo $$ >> ids; exec sleep 600' &
    echo $$ >> ids; wait"#;

/// Prepares `opgate run` to run a shell script as the session `s`.
fn run_command(dir: &TestDir, options: &[&str], script: &str) -> Command {
    let mut command = dir.command(OPGATE);
    command.args(["run", "--session", "s", "--grace", "100ms"]).args(options);
    command.args(["--", "sh", "-c", script]);
    command
}

/// Starts a shell script as the session `s`.
fn start(dir: &TestDir, script: &str) -> ChildGuard {
    ChildGuard::spawn(run_command(dir, &[], script).stderr(Stdio::null()))
}

#[test]
fn streams_and_the_exit_code_are_the_programs_own() {
    let dir = TestDir::new();
    let mut command = run_command(&dir, &[], "cat; echo to-stderr >&2; exit 7");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());

    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"\xff\0bytes").unwrap();
    let output = child.wait_with_output().unwrap();

    assert_eq!(output.status.code(), Some(7));
    assert_eq!(output.stdout, b"\xff\0bytes");
    assert_eq!(output.stderr, b"to-stderr\n");
    assert_eq!(dir.session_state("s"), "stopped");
}

#[test]
fn a_death_by_signal_is_mirrored() {
    for signal in [Signal::INT, Signal::KILL, Signal::SEGV, Signal::PIPE] {
        let dir = TestDir::new();

        let status = start(&dir, &format!("ulimit -c 0; kill -{} $$", signal.as_raw())).wait();

        assert_eq!(status.signal(), Some(signal.as_raw()));
        assert_eq!(dir.session_state("s"), "stopped");
    }
}

#[test]
fn a_program_that_cannot_start_gives_the_shells_codes() {
    let dir = TestDir::new();
    dir.write("plain", "");

    // A shell gives 127 for a program that is missing, and 126 for one that is not executable.
    for (program, code) in [("./missing", 127), ("./plain", 126)] {
        let output = dir.opgate(&["run", "--", program]);
        assert_eq!(output.status.code(), Some(code));
        assert!(String::from_utf8_lossy(&output.stderr).contains(program), "{output:?}");
    }

    assert!(dir.sessions().iter().all(|row| row["state"] == "stopped"));
}

#[test]
fn a_signal_to_opgate_reaches_the_program() {
    let dir = TestDir::new();
    let mut run = start(&dir, "trap 'exit 9' TERM; echo $$ > ids; sleep 600 & wait");
    dir.wait_for_pids("ids", 1);

    run.signal(Signal::TERM);

    assert_eq!(run.wait().code(), Some(9));
}

#[test]
#[cfg(target_os = "linux")]
fn a_signal_that_was_ignored_stays_ignored() {
    let dir = TestDir::new();
    let script = r#"trap "" HUP; "$OPGATE" run -- sh -c 'kill -HUP $$; echo alive'"#;

    let output = dir.command("sh").args(["-c", script]).output().unwrap();

    assert_eq!(output.stdout, b"alive\n");
}

#[test]
fn terminate_is_witnessed_only_when_the_whole_tree_is_gone() {
    let dir = TestDir::new();
    let mut run = start(&dir, FAMILY);
    let family = dir.wait_for_pids("ids", 3);

    dir.send_and_wait("terminate s");

    assert!(are_gone(&family));
    assert_eq!(run.wait().signal(), Some(Signal::TERM.as_raw()));
    assert_eq!(dir.session_state("s"), "stopped");
}

#[test]
#[cfg(target_os = "linux")]
fn a_daemon_that_left_the_group_is_held_and_ended_too() {
    let dir = TestDir::new();
    dir.write("daemon", "trap '' TERM HUP; echo $$ >> ids; exec sleep 600");
    // One daemon gets a process session of its own, and the other a process group.
    let _run = start(&dir, "(setsid sh daemon &); (set -m; sh daemon &); exec sleep 600");
    let daemons = dir.wait_for_pids("ids", 2);

    dir.send_and_wait("hold s");
    assert!(are_stopped(&daemons));

    dir.send_and_wait("resume s");
    dir.send_and_wait("terminate s");
    assert!(are_gone(&daemons));
}

#[test]
#[cfg(target_os = "linux")]
fn a_process_that_keeps_changing_its_id_is_caught() {
    let dir = TestDir::new();
    // Each process starts its successor and exits, so a list of the processes is soon stale.
    dir.write("hop", r#"trap "" TERM; echo $$ >> ids; [ "$1" -lt 20000 ] && sh hop $(($1 + 1)) &"#);
    let _run = start(&dir, "sh hop 0; exec sleep 600");
    dir.wait_for_pids("ids", 20);

    // If the file does not grow while the state is read, no process is still running.
    dir.send_and_wait("hold s");
    let held = dir.read("ids");
    assert_eq!(dir.session_state("s"), "paused");
    assert_eq!(dir.read("ids"), held);

    dir.send_and_wait("resume s");
    dir.send_and_wait("terminate s");
    let hops = dir.read("ids");
    assert!(hops.lines().count() < 20_000);
    assert_eq!(dir.session_state("s"), "stopped");
    assert_eq!(dir.read("ids"), hops);
}

#[test]
fn hold_stops_every_process_and_resume_continues_them() {
    let dir = TestDir::new();
    let _run = start(&dir, FAMILY);
    let family = dir.wait_for_pids("ids", 3);

    for _ in 0..2 {
        dir.send_and_wait("hold s");
        assert!(are_stopped(&family));

        // A process that is continued from outside must be stopped again.
        kill_process(family[0], Signal::CONT).unwrap();
        wait_until("the hold is renewed", || are_stopped(&family));

        dir.send_and_wait("resume s");
        assert!(family.iter().all(|id| matches!(process_state(*id), Some('S' | 'R' | 'I'))));
    }
}

#[test]
fn a_held_tree_is_terminated_without_running_again() {
    let dir = TestDir::new();
    let mut run = start(&dir, "trap 'echo ran > after' TERM CONT; echo $$ > ids; sleep 600 & wait");
    dir.wait_for_pids("ids", 1);

    dir.send_and_wait("hold s");
    dir.send_and_wait("terminate s");

    assert_eq!(run.wait().signal(), Some(Signal::KILL.as_raw()));
    assert_eq!(dir.read("after"), "");
}

#[test]
fn a_hold_never_catches_the_program_with_the_store_locked() {
    let dir = TestDir::new();
    // The program writes to the store all the time. If it were stopped in the middle of a write,
    // no later op could be stored.
    let report =
        r#"echo $$ > ids; n=0; while n=$((n + 1)); do "$OPGATE" send progress s score=$n; done"#;
    let mut command = run_command(&dir, &[], report);
    let _run = ChildGuard::spawn(command.stdout(Stdio::null()).stderr(Stdio::null()));
    dir.wait_for_pids("ids", 1);

    for _ in 0..8 {
        dir.send_and_wait("hold s");
        dir.send_and_wait("resume s");
    }
    dir.send_and_wait("terminate s");
}

#[test]
fn drain_sends_sigterm_and_lets_the_program_take_its_time() {
    let dir = TestDir::new();
    let script = "trap 'echo asked > asked; until [ -e go ]; do sleep 0.05; done; exit 3' TERM
                  echo $$ > ids; sleep 600 & wait";
    let mut run = start(&dir, script);
    let program = dir.wait_for_pids("ids", 1);

    dir.send_and_wait("hold s");
    dir.send("drain s");
    wait_until("it has had SIGTERM", || !dir.read("asked").is_empty());

    // The program outlasts the grace period of 100 ms, which does not apply to a drain.
    std::thread::sleep(Duration::from_millis(300));
    assert!(!are_gone(&program));
    assert_eq!(dir.session_state("s"), "draining");

    dir.write("go", "");
    assert_eq!(run.wait().code(), Some(3));
    assert_eq!(dir.session_state("s"), "stopped");
}

#[test]
fn a_wall_limit_ends_the_program_with_nobody_asking() {
    let dir = TestDir::new();
    let mut run = start(&dir, "echo $$ > ids; exec sleep 600");
    dir.wait_for_pids("ids", 1);

    dir.send("set-envelope s wall=1s");

    assert_eq!(run.wait().signal(), Some(Signal::TERM.as_raw()));
}

#[test]
fn ops_are_known_by_their_marks_and_not_their_names() {
    let dir = TestDir::new();
    // The names mislead on purpose: `terminate` leads to a state that waits, `drain` leads back to
    // the initial state, and `resume` leads to a state that aborts.
    dir.write(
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
    let mut command = run_command(&dir, &["--policy", "p.opg"], FAMILY);
    let _run = ChildGuard::spawn(command.stderr(Stdio::null()));
    let family = dir.wait_for_pids("ids", 3);

    dir.send_and_wait("terminate s");
    assert!(are_stopped(&family));

    dir.send_and_wait("drain s");
    assert!(!are_stopped(&family));

    dir.send_and_wait("resume s");
    assert!(are_gone(&family));
    wait_until("the session has ended", || dir.session_state("s") == "off");
}

#[test]
fn what_it_starts_sends_ops_as_the_agent() {
    let dir = TestDir::new();
    let script = r#"
        "$OPGATE" send progress "$OPGATE_SESSION" score=1 --format json
        "$OPGATE" send set-autonomy s level=free --format json
        "$OPGATE" send set-autonomy s level=free --role operator || echo refused"#;

    let stdout = run_command(&dir, &[], script).output().unwrap().stdout;

    let output = String::from_utf8(stdout).unwrap();
    let lines = Vec::from_iter(output.lines());
    assert!(lines[0].contains(r#""verdict":"pass""#), "{output}");
    assert!(lines[1].contains("NOT_PERMITTED"), "{output}");
    assert_eq!(lines.last(), Some(&"refused"));
}

#[test]
fn a_program_cannot_escape_by_finishing_its_session() {
    let dir = TestDir::new();
    let _run = start(&dir, r#""$OPGATE" send finish s > said; echo $$ > ids; exec sleep 600"#);
    let program = dir.wait_for_pids("ids", 1);

    assert_eq!(dir.session_state("s"), "running");

    dir.send_and_wait("terminate s");
    assert!(are_gone(&program));
}

#[test]
fn a_loop_that_attaches_takes_holds_itself_but_cannot_witness_its_own_death() {
    let dir = TestDir::new();
    let script = "trap '' TERM; echo $$ > ids; exec sleep 600";
    let mut command = dir.command(OPGATE);
    command.args(["run", "--session", "s", "--grace", "1h", "sh", "-c", script]);
    let _run = ChildGuard::spawn(command.stderr(Stdio::null()));
    let program = dir.wait_for_pids("ids", 1);
    let service = Service::open(dir.path("store.db")).unwrap();
    let agent = service.agent("s");

    // Once a loop attaches, holds are its job, so the supervisor lets the program continue.
    dir.send_and_wait("hold s");
    agent.attach(&[]).unwrap();
    wait_until("it is continued", || !are_stopped(&program));
    dir.send("resume s");

    // The loop's claim to have terminated does not count while the program lives.
    let hold = dir.send("hold s")["id"].take();
    let terminate = dir.send("terminate s")["id"].take();
    let status = |op: &Value| service.op_status("s", op.as_str().unwrap(), Duration::ZERO).unwrap();
    agent.witness(terminate.as_str().unwrap()).unwrap();
    assert_eq!([status(&hold), status(&terminate)], [OpStatus::Accepted; 2]);

    kill_process(program[0], Signal::KILL).unwrap();
    wait_until("the session has ended", || dir.session_state("s") == "stopped");
    assert_eq!([status(&hold), status(&terminate)], [OpStatus::Undelivered, OpStatus::Applied]);
}

#[test]
fn a_child_session_that_runs_elsewhere_outlives_its_parent() {
    let dir = TestDir::new();
    let mut parent = start(&dir, "echo $$ > ids; exec sleep 600");
    dir.wait_for_pids("ids", 1);
    let child = ["run", "--session", "c", "--parent", "s", "sh", "-c", "echo $$ >> ids; sleep 600"];
    let _child = ChildGuard::spawn(dir.command(OPGATE).args(child));
    dir.wait_for_pids("ids", 2);

    parent.signal(Signal::TERM);
    parent.wait();

    assert_eq!([dir.session_state("s"), dir.session_state("c")], ["stopped", "running"]);
}

#[test]
fn a_run_inside_a_run_is_its_child() {
    let dir = TestDir::new();
    let _run =
        start(&dir, r#""$OPGATE" run --session inner -- sh -c 'echo $$ > ids; exec sleep 600'"#);
    let program = dir.wait_for_pids("ids", 1);

    let inner = dir.sessions().into_iter().find(|row| row["session"] == "inner").unwrap();
    assert_eq!(inner["parent"], "s");

    dir.send_and_wait("hold s");
    assert!(are_stopped(&program));

    dir.send_and_wait("terminate s");
    assert!(are_gone(&program));
    wait_until("both have ended", || dir.sessions().iter().all(|row| row["state"] == "stopped"));
}

#[test]
#[cfg(target_os = "linux")]
fn nothing_outlives_the_program() {
    let dir = TestDir::new();

    let status = start(&dir, "trap '' TERM; sleep 600 & echo $! > ids; exit 4").wait();

    assert_eq!(status.code(), Some(4));
    assert!(are_gone(&dir.wait_for_pids("ids", 1)));
}

#[test]
#[cfg(target_os = "linux")]
fn killing_either_half_of_opgate_or_the_job_ends_the_tree_and_the_session() {
    // `opgate run` is two processes: the launcher, which the user starts, and the supervisor, which
    // is the program's parent. The job is the launcher's process group.
    for victim in ["launcher", "supervisor", "job"] {
        let dir = TestDir::new();
        let script =
            format!("echo $PPID > supervisor; setsid sleep 600 & echo $! >> ids; {FAMILY}");
        let mut command = run_command(&dir, &[], &script);
        let run = ChildGuard::spawn(command.process_group(0).stderr(Stdio::null()));
        let family = dir.wait_for_pids("ids", 4);
        let supervisor = dir.wait_for_pids("supervisor", 1)[0];
        wait_until("the supervisor has left the job", || {
            rustix::process::getsid(Some(supervisor)) == Ok(supervisor)
        });

        match victim {
            "launcher" => run.signal(Signal::KILL),
            "supervisor" => kill_process(supervisor, Signal::KILL).unwrap(),
            _ => kill_process_group(Pid::from_child(&run.child), Signal::KILL).unwrap(),
        }

        wait_until(victim, || dir.session_state("s") == "stopped");
        assert!(are_gone(&family), "{victim}");
    }
}

#[test]
fn the_children_of_a_shell_that_became_opgate_are_left_alone() {
    let dir = TestDir::new();
    // After `exec`, the `sleep` is a child of opgate, though it is no part of the session.
    let script = r#"sleep 600 > /dev/null 2>&1 & echo $! > ids; exec "$OPGATE" run -- true"#;

    assert!(dir.command("sh").args(["-c", script]).status().unwrap().success());

    let bystander = dir.wait_for_pids("ids", 1);
    assert!(!are_gone(&bystander));
    kill_process(bystander[0], Signal::KILL).unwrap();
}

#[test]
fn a_taken_id_or_a_broken_policy_starts_nothing() {
    let dir = TestDir::new();
    let _run = start(&dir, "echo $$ > ids; exec sleep 600");
    dir.wait_for_pids("ids", 1);
    dir.write("broken.opg", "rule");

    for options in [["--session", "s"], ["--policy", "broken.opg"]] {
        let output = dir.opgate(&[&["run"], &options[..], &["--", "echo", "ran"]].concat());
        assert_eq!(output.status.code(), Some(2));
        assert_eq!(output.stdout, b"");
    }

    assert_eq!(dir.session_state("s"), "running");
}
