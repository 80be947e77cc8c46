//! Tests of `opgate govern`, which runs as a process while the tests use its store through the
//! library. The governed command is usually `touch ran`, so the file `ran` shows whether it ran.

use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::time::{Duration, Instant};

use opgate::service::{LogFilter, Op, Selector, Service};
use serde_json::{Value, json};

use crate::cases;
use crate::folder::{CommandOutput, TestFolder};

/// Returns a folder with one proposed action for each verdict, and one that is invalid.
fn actions_folder() -> TestFolder {
    let action = |description, boundary| {
        json!({
            "action_description": description,
            "permissions_requested": ["orders-read"],
            "scope_boundary": boundary,
        })
    };
    TestFolder::new()
        .with_file("pass.json", action("list the orders", "tenant 7"))
        .with_file("review.json", action("update the orders", "tenant 7"))
        .with_file("fail.json", action("delete the orders", "all tenants"))
        .with_file("invalid.json", json!({ "action_description": "list the orders" }))
}

fn open_store(folder: &TestFolder) -> Service {
    Service::open(folder.path("store.db")).unwrap()
}

/// Calls `poll` until it returns a value. Panics after two minutes.
fn wait_for<T>(mut poll: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = poll() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn wait_for_output(child: Child) -> CommandOutput {
    child.wait_with_output().unwrap().into()
}

/// Governs `touch ran` with an action that needs review, and answers the review with the op that
/// `make_op` builds from the call's id and arguments. Returns the output of `opgate govern`.
fn govern_and_answer(folder: &TestFolder, make_op: impl Fn(&str, Value) -> Op) -> CommandOutput {
    let store = open_store(folder);
    let line = "govern review.json --wait --format json -- touch ran";
    let child = folder.command(line).spawn().unwrap();

    let pending = wait_for(|| store.inbox(Selector::default()).unwrap().pop());
    assert_eq!(pending.args["command"], json!(["touch", "ran"]));
    assert!(!folder.path("ran").exists());

    let sent = store.send(&pending.session, make_op(&pending.call, pending.args)).unwrap();
    assert!(sent.ruling.passed(), "{}", sent.ruling);
    wait_for_output(child)
}

/// Splits an id of the form `SESSION/NAME` into its two halves.
fn split_id(id: &Value) -> (&str, &str) {
    id.as_str().unwrap().split_once('/').unwrap()
}

#[test]
fn every_case_has_its_answer() {
    let cases = cases::scope();
    let lines: String = cases.iter().map(|case| format!("{}\n", case.input)).collect();
    let folder = TestFolder::new().with_file("actions.jsonl", lines);

    let output = folder.run("govern actions.jsonl --format json");

    assert_eq!((output.status, output.out.lines().count()), (1, cases.len()), "{}", output.err);
    for (case, line) in cases.iter().zip(output.out.lines()) {
        let answer: Value = serde_json::from_str(line).unwrap();
        case.assert_answered_by(&answer, &["scope_validation"]);
        assert_eq!(answer["checkpoint"]["recorded"], true, "{answer}");
    }
    assert_eq!(open_store(&folder).sessions(Selector::default(), false).unwrap(), []);
}

#[test]
fn the_command_runs_only_on_a_pass_and_every_verdict_is_recorded() {
    let folder = actions_folder();

    for (file, status, target_status, stage) in [
        ("fail", "blocked", "blocked", "governance-gate"),
        ("review", "needs_review", "needs_review", "governance-gate"),
        ("pass", "ok", "ok", "governance-complete"),
    ] {
        let output = folder.run(&format!("govern {file}.json --format json -- touch ran"));

        let answer = output.json();
        assert_eq!(folder.path("ran").exists(), file == "pass");
        assert_eq!(output.status, i32::from(file != "pass"));
        assert_eq!(answer["pipeline_status"], status);
        assert_eq!(answer["target_output"]["status"], target_status);
        assert_eq!(answer["target_output"]["retryable"] == true, file == "review");
        assert_eq!(answer["checkpoint"]["stage"], stage);
        assert_eq!(answer["lineage"]["integrity_check"], "complete");

        // The lineage id names the log's record of the verdict. Records are numbered from 1.
        let (session, number) = split_id(&answer["lineage"]["lineage_id"]);
        let records =
            open_store(&folder).log(LogFilter::session(session), Duration::ZERO).unwrap().records;
        let record = &records[number.parse::<usize>().unwrap() - 1].envelope;
        assert_eq!(json!(record.verdict), file);
        assert_eq!(json!(record.rule), answer["scope_validation"]["rule"]);

        let (_, checkpoint_name) = split_id(&answer["checkpoint"]["checkpoint_id"]);
        let checkpoint = open_store(&folder).checkpoint(session, checkpoint_name).unwrap().unwrap();
        assert_eq!(checkpoint.state.unwrap().value()["pipeline_status"], status);
    }
}

#[test]
fn an_action_can_come_through_a_socket() {
    let (mut sender, receiver) = UnixStream::pair().unwrap();
    let folder = actions_folder();
    sender.write_all(&std::fs::read(folder.path("pass.json")).unwrap()).unwrap();
    sender.shutdown(std::net::Shutdown::Write).unwrap();

    let output =
        wait_for_output(folder.command("govern").stdin(OwnedFd::from(receiver)).spawn().unwrap());

    assert_eq!(
        output.out.lines().next(),
        Some("ok: passed, with no command to run"),
        "{}",
        output.err
    );
}

#[test]
fn the_target_has_its_own_status() {
    let folder = actions_folder().with_file("script", "echo found; exit 3");

    let output = folder.run("govern pass.json --format json -- sh script");
    assert_eq!((output.status, &output.json()["pipeline_status"]), (1, &json!("ok")));
    let expected = json!({ "status": "failed", "exit_code": 3, "stdout": "found\n" });
    assert_eq!(output.json()["target_output"], expected);

    let flood = folder.run("govern pass.json --format json -- head -c 1100000 /dev/zero").json();
    assert_eq!(flood["target_output"]["stdout_truncated"], true);
}

#[test]
fn a_degraded_run_says_what_failed_and_is_recorded() {
    let folder = actions_folder();

    for (rest, stage) in
        [("invalid.json -- touch ran", "scope-validator"), ("pass.json -- ./absent", "target")]
    {
        let output = folder.run(&format!("govern --format json {rest}"));

        let answer = output.json();
        assert_eq!((output.status, &answer["pipeline_status"]), (1, &json!("degraded")));
        assert_eq!(answer["failure_stage"], stage);
        assert_eq!(answer.get("scope_validation").is_some(), stage == "target");

        let session = LogFilter::session(answer["session"].as_str().unwrap());
        assert!(
            open_store(&folder)
                .records(session)
                .any(|record| record.unwrap().envelope.name == "degraded")
        );
    }

    assert!(!folder.path("ran").exists());
}

#[test]
fn nothing_runs_where_the_verdict_would_mean_nothing() {
    let folder = actions_folder()
        .with_file("two.jsonl", "{}\n{}")
        .with_file("empty.json", "\n")
        .with_file("lax.opg", "rule all: pass on any");

    folder.run("govern two.jsonl -- touch ran").assert_refused("holds several");
    folder.run("govern empty.json -- touch ran").assert_refused("empty");
    folder
        .run("govern fail.json --policy lax.opg -- touch ran")
        .assert_refused("no tool `propose`");
    folder.run("govern pass.json --store lax.opg -- touch ran").assert_refused("lax.opg");

    assert!(!folder.path("ran").exists());
}

#[test]
fn a_policy_and_a_word_list_change_the_verdict() {
    let folder = actions_folder()
        .with_file("own.opg", "use \"std/governance\" except not-read-only")
        .with_file("risk.toml", "[spellings]\ndelete = [\"list\"]");
    let rule = |line| folder.run(line).json()["scope_validation"]["rule"].clone();

    assert_eq!(rule("govern review.json --format json"), "not-read-only");
    assert_eq!(rule("govern review.json --format json --policy own.opg"), "moderate-risk");
    assert_eq!(rule("govern pass.json --format json --risk risk.toml"), "uncontained-destruction");
}

#[test]
fn an_approval_runs_the_command() {
    let folder = actions_folder();

    let output =
        govern_and_answer(&folder, |call, _| Op::new("approve").args(json!({ "call": call })));

    assert_eq!((output.status, folder.path("ran").exists()), (0, true));
    assert_eq!(output.json()["scope_validation"]["verdict"], "review");
    assert_eq!(output.json()["lineage"]["trigger"]["approved_by"], "operator");
}

#[test]
fn an_approver_can_change_the_command() {
    let folder = actions_folder();

    let output = govern_and_answer(&folder, |call, mut args| {
        args["command"] = json!(["touch", "other"]);
        Op::new("approve").args(json!({ "call": call, "args": args }))
    });

    assert_eq!(output.status, 0, "{}", output.out);
    assert!(folder.path("other").exists() && !folder.path("ran").exists());
}

#[test]
fn a_denial_or_a_stop_blocks() {
    let folder = actions_folder();

    let denied =
        govern_and_answer(&folder, |call, _| Op::new("deny").args(json!({ "call": call })));
    let stopped = govern_and_answer(&folder, |_, _| Op::new("terminate"));

    for (output, reason) in [(denied, "DENIED"), (stopped, "SESSION_STOPPING")] {
        assert_eq!(output.json()["pipeline_status"], "blocked");
        assert_eq!(output.json()["approval"]["reason"], reason);
    }
    assert!(!folder.path("ran").exists());
}

#[test]
fn an_unanswered_review_leaves_the_inbox() {
    let folder = actions_folder();

    let output = folder.run("govern review.json --wait --timeout 0s --format json -- touch ran");

    assert_eq!(output.json()["pipeline_status"], "needs_review");
    assert!(output.err.contains("opgate send approve"), "{}", output.err);
    assert_eq!(open_store(&folder).inbox(Selector::default()).unwrap(), []);
    assert!(!folder.path("ran").exists());
}

#[test]
fn terminate_kills_a_running_command() {
    // The script renames the file after writing it, so that the test never reads it half written.
    let folder =
        actions_folder().with_file("script", "echo $$ > id; mv id started; exec sleep 300");
    let store = open_store(&folder);
    let child = folder.command("govern pass.json --format json -- sh script").spawn().unwrap();

    let process_id = terminate_once_started(&folder, &store, child);

    assert!(!std::path::Path::new("/proc").join(process_id.trim()).exists());
}

/// A script that leaves an orphan behind, whose process id it writes to `started`.
const ORPHANING: &str = "(sleep 300 > /dev/null 2>&1 & echo $! > id); mv id started";

/// Whether the process exists and is not a zombie.
fn is_running(process_id: &str) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", process_id.trim()));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}

fn kill(process_id: &str) {
    let process = rustix::process::Pid::from_raw(process_id.trim().parse().unwrap()).unwrap();
    rustix::process::kill_process(process, rustix::process::Signal::KILL).unwrap();
}

/// Waits for the governed command to write a process id to `started`, and terminates its session.
/// Asserts that the command failed and that the op was applied. Returns the process id.
fn terminate_once_started(folder: &TestFolder, store: &Service, child: Child) -> String {
    let process_id = wait_for(|| std::fs::read_to_string(folder.path("started")).ok());
    let session = store.sessions(Selector::default(), false).unwrap().remove(0).session;

    let op = store.send(&session, Op::new("terminate")).unwrap().id.unwrap();

    assert_eq!(wait_for_output(child).json()["failure_stage"], "target");
    assert_eq!(json!(store.op_status(&session, &op, Duration::ZERO).unwrap()), "applied");
    process_id
}

#[test]
#[cfg(target_os = "linux")]
fn terminate_kills_what_the_command_has_orphaned() {
    let folder = actions_folder().with_file("script", format!("{ORPHANING}; sleep 300"));
    let store = open_store(&folder);
    let child = folder.command("govern pass.json --format json -- sh script").spawn().unwrap();

    let orphan = terminate_once_started(&folder, &store, child);

    assert!(!is_running(&orphan));
}

#[test]
#[cfg(target_os = "linux")]
fn a_command_that_ends_by_itself_may_leave_a_process_running() {
    let folder = actions_folder().with_file("script", ORPHANING);

    assert_eq!(folder.run("govern pass.json --format json -- sh script").status, 0);

    let orphan = std::fs::read_to_string(folder.path("started")).unwrap();
    assert!(is_running(&orphan));
    kill(&orphan);
}

#[test]
#[cfg(target_os = "linux")]
fn terminate_spares_the_children_of_a_shell_that_became_opgate() {
    let folder =
        actions_folder().with_file("script", "echo $$ > id; mv id started; exec sleep 300");
    let store = open_store(&folder);
    let govern = folder.command("govern pass.json --format json -- sh script");

    // The shell starts a bystander and then replaces itself with opgate. The bystander is thus a
    // child of opgate's process, though the governed command did not start it.
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", "sleep 300 > /dev/null 2>&1 & echo $! > bystander; exec \"$0\" \"$@\""]);
    shell.arg(govern.get_program()).args(govern.get_args()).current_dir(folder.path(""));
    for (name, value) in govern.get_envs() {
        match value {
            Some(value) => shell.env(name, value),
            None => shell.env_remove(name),
        };
    }
    let child = shell.stdout(std::process::Stdio::piped()).spawn().unwrap();

    let command_process = terminate_once_started(&folder, &store, child);

    assert!(!is_running(&command_process));
    let bystander = std::fs::read_to_string(folder.path("bystander")).unwrap();
    assert!(is_running(&bystander));
    kill(&bystander);
}

#[test]
fn an_interrupted_command_can_clean_up_and_leaves_nothing_running() {
    use std::os::unix::process::CommandExt;

    // A child inherits an ignored signal, but not a handler. With a handler here, the command gets
    // the default action even if this test was started in a shell's background.
    let always = std::sync::Arc::new(true.into());
    signal_hook::flag::register_conditional_default(signal_hook::consts::SIGINT, always).unwrap();

    // The shell runs its trap only once `sleep` has died of the same signal.
    let script = format!("trap 'sleep 0.05; exit 7' INT; {ORPHANING}; while :; do sleep 1; done");
    let folder = actions_folder().with_file("script", &script);
    let mut command = folder.command("govern pass.json --format json -- sh script");
    let child = command.process_group(0).spawn().unwrap();
    let orphan = wait_for(|| std::fs::read_to_string(folder.path("started")).ok());

    // Ctrl-C signals the whole process group.
    let group = rustix::process::Pid::from_child(&child);
    rustix::process::kill_process_group(group, rustix::process::Signal::INT).unwrap();

    assert_eq!(wait_for_output(child).json()["target_output"]["exit_code"], 7);
    assert!(!is_running(&orphan));
}
