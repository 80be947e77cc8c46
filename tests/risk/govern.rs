//! `opgate govern`, as a process, with its store read through the library.

use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::time::{Duration, Instant};

use opgate::service::{LogFilter, Op, Selector, Service};
use serde_json::{Value, json};

use crate::cases;
use crate::folder::{Folder, Ran};

fn folder() -> Folder {
    let action = |description, boundary| {
        json!({
            "action_description": description,
            "permissions_requested": ["orders-read"],
            "scope_boundary": boundary,
        })
    };
    Folder::new()
        .with("pass.json", action("list the orders", "tenant 7"))
        .with("review.json", action("update the orders", "tenant 7"))
        .with("fail.json", action("delete the orders", "all tenants"))
        .with("invalid.json", json!({ "action_description": "list the orders" }))
}

fn store(folder: &Folder) -> Service {
    Service::open(folder.path("store.db")).unwrap()
}

fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn finished(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

/// Waits on a review of `touch ran`, and answers it with the op that `answer` makes for the call.
fn answered(folder: &Folder, answer: impl Fn(&str, Value) -> Op) -> Ran {
    let store = store(folder);
    let line = "govern review.json --wait --format json -- touch ran";
    let child = folder.command(line).spawn().unwrap();
    let question = eventually(|| store.inbox(Selector::default()).unwrap().pop());
    assert_eq!(question.args["command"], json!(["touch", "ran"]));
    assert!(!folder.path("ran").exists());
    let sent = store.send(&question.session, answer(&question.call, question.args)).unwrap();
    assert!(sent.ruling.passed(), "{}", sent.ruling);
    finished(child)
}

#[test]
fn every_case_has_its_answer() {
    let cases = cases::scope();
    let lines: String = cases.iter().map(|case| format!("{}\n", case.input)).collect();
    let folder = Folder::new().with("actions.jsonl", lines);
    let ran = folder.run("govern actions.jsonl --format json");
    assert_eq!((ran.status, ran.out.lines().count()), (1, cases.len()), "{}", ran.err);
    for (case, line) in cases.iter().zip(ran.out.lines()) {
        let answer: Value = serde_json::from_str(line).unwrap();
        case.assert_answered_by(&answer, &["scope_validation"]);
        assert_eq!(answer["checkpoint"]["recorded"], true, "{answer}");
    }
    assert_eq!(store(&folder).sessions(Selector::default(), false).unwrap(), []);
}

#[test]
fn the_command_runs_only_on_a_pass_and_every_verdict_is_recorded() {
    let folder = folder();
    for (file, status, target, stage) in [
        ("fail", "blocked", "blocked", "governance-gate"),
        ("review", "needs_review", "needs_review", "governance-gate"),
        ("pass", "ok", "ok", "governance-complete"),
    ] {
        let ran = folder.run(&format!("govern {file}.json --format json -- touch ran"));
        let answer = ran.json();
        assert_eq!(folder.path("ran").exists(), file == "pass");
        assert_eq!(ran.status, i32::from(file != "pass"));
        assert_eq!(answer["pipeline_status"], status);
        assert_eq!(answer["target_output"]["status"], target);
        assert_eq!(answer["target_output"]["retryable"] == true, file == "review");
        assert_eq!(answer["checkpoint"]["stage"], stage);
        assert_eq!(answer["lineage"]["integrity_check"], "complete");

        let id = |id: &Value| {
            id.as_str().unwrap().split_once('/').map(|(a, b)| (a.to_owned(), b.to_owned())).unwrap()
        };
        let (session, number) = id(&answer["lineage"]["lineage_id"]);
        let records =
            store(&folder).log(LogFilter::session(&session), Duration::ZERO).unwrap().records;
        let record = &records[number.parse::<usize>().unwrap() - 1].envelope;
        assert_eq!(json!(record.verdict), file);
        assert_eq!(json!(record.rule), answer["scope_validation"]["rule"]);
        let (_, checkpoint) = id(&answer["checkpoint"]["checkpoint_id"]);
        let kept = store(&folder).checkpoint(&session, &checkpoint).unwrap().unwrap();
        assert_eq!(kept.state.unwrap().value()["pipeline_status"], status);
    }
}

#[test]
fn an_action_can_come_through_a_socket() {
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    let folder = folder();
    ours.write_all(&std::fs::read(folder.path("pass.json")).unwrap()).unwrap();
    ours.shutdown(std::net::Shutdown::Write).unwrap();
    let ran = finished(folder.command("govern").stdin(OwnedFd::from(theirs)).spawn().unwrap());
    assert_eq!(ran.out.lines().next(), Some("ok: passed, with no command to run"), "{}", ran.err);
}

#[test]
fn the_target_has_its_own_status() {
    let folder = folder().with("script", "echo found; exit 3");
    let ran = folder.run("govern pass.json --format json -- sh script");
    assert_eq!((ran.status, &ran.json()["pipeline_status"]), (1, &json!("ok")));
    let expected = json!({ "status": "failed", "exit_code": 3, "stdout": "found\n" });
    assert_eq!(ran.json()["target_output"], expected);

    let flood = folder.run("govern pass.json --format json -- head -c 1100000 /dev/zero").json();
    assert_eq!(flood["target_output"]["stdout_truncated"], true);
}

#[test]
fn a_degraded_run_says_what_failed_and_is_recorded() {
    let folder = folder();
    for (rest, stage) in
        [("invalid.json -- touch ran", "scope-validator"), ("pass.json -- ./absent", "target")]
    {
        let ran = folder.run(&format!("govern --format json {rest}"));
        let answer = ran.json();
        assert_eq!((ran.status, &answer["pipeline_status"]), (1, &json!("degraded")));
        assert_eq!(answer["failure_stage"], stage);
        assert_eq!(answer.get("scope_validation").is_some(), stage == "target");
        let session = LogFilter::session(answer["session"].as_str().unwrap());
        assert!(store(&folder).records(session).any(|it| it.unwrap().envelope.name == "degraded"));
    }
    assert!(!folder.path("ran").exists());
}

#[test]
fn nothing_runs_where_the_verdict_would_mean_nothing() {
    let folder = folder()
        .with("two.jsonl", "{}\n{}")
        .with("empty.json", "\n")
        .with("lax.opg", "rule all: pass on any");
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
    let folder = folder()
        .with("own.opg", "use \"std/governance\" except not-read-only")
        .with("risk.toml", "[spellings]\ndelete = [\"list\"]");
    let rule = |line| folder.run(line).json()["scope_validation"]["rule"].clone();
    assert_eq!(rule("govern review.json --format json"), "not-read-only");
    assert_eq!(rule("govern review.json --format json --policy own.opg"), "moderate-risk");
    assert_eq!(rule("govern pass.json --format json --risk risk.toml"), "uncontained-destruction");
}

#[test]
fn an_approval_runs_the_command() {
    let folder = folder();
    let ran = answered(&folder, |call, _| Op::new("approve").args(json!({ "call": call })));
    assert_eq!((ran.status, folder.path("ran").exists()), (0, true));
    assert_eq!(ran.json()["scope_validation"]["verdict"], "review");
    assert_eq!(ran.json()["lineage"]["trigger"]["approved_by"], "operator");
}

#[test]
fn an_approver_can_change_the_command() {
    let folder = folder();
    let ran = answered(&folder, |call, mut args| {
        args["command"] = json!(["touch", "other"]);
        Op::new("approve").args(json!({ "call": call, "args": args }))
    });
    assert_eq!(ran.status, 0, "{}", ran.out);
    assert!(folder.path("other").exists() && !folder.path("ran").exists());
}

#[test]
fn a_denial_or_a_stop_blocks() {
    let folder = folder();
    let denied = answered(&folder, |call, _| Op::new("deny").args(json!({ "call": call })));
    let stopped = answered(&folder, |_, _| Op::new("terminate"));
    for (ran, reason) in [(denied, "DENIED"), (stopped, "SESSION_STOPPING")] {
        assert_eq!(ran.json()["pipeline_status"], "blocked");
        assert_eq!(ran.json()["approval"]["reason"], reason);
    }
    assert!(!folder.path("ran").exists());
}

#[test]
fn an_unanswered_review_leaves_the_inbox() {
    let folder = folder();
    let ran = folder.run("govern review.json --wait --timeout 0s --format json -- touch ran");
    assert_eq!(ran.json()["pipeline_status"], "needs_review");
    assert!(ran.err.contains("opgate send approve"), "{}", ran.err);
    assert_eq!(store(&folder).inbox(Selector::default()).unwrap(), []);
    assert!(!folder.path("ran").exists());
}

#[test]
fn terminate_kills_a_running_command() {
    let folder = folder().with("script", "echo $$ > id; mv id started; exec sleep 300");
    let store = store(&folder);
    let child = folder.command("govern pass.json --format json -- sh script").spawn().unwrap();
    let id = eventually(|| std::fs::read_to_string(folder.path("started")).ok());
    let session = store.sessions(Selector::default(), false).unwrap().remove(0).session;
    let op = store.send(&session, Op::new("terminate")).unwrap().id.unwrap();
    assert_eq!(finished(child).json()["failure_stage"], "target");
    assert_eq!(json!(store.op_status(&session, &op, Duration::ZERO).unwrap()), "applied");
    assert!(!std::path::Path::new("/proc").join(id.trim()).exists());
}

/// A script that leaves an orphan behind, whose process id it writes to `started`.
const ORPHANING: &str = "(sleep 300 > /dev/null 2>&1 & echo $! > id); mv id started";

fn is_running(process_id: &str) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", process_id.trim()));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}

fn kill(process_id: &str) {
    let process = rustix::process::Pid::from_raw(process_id.trim().parse().unwrap()).unwrap();
    rustix::process::kill_process(process, rustix::process::Signal::KILL).unwrap();
}

/// Waits for a command to write `started`, and terminates its session. Returns what it wrote.
fn terminate_once_started(folder: &Folder, store: &Service, child: Child) -> String {
    let id = eventually(|| std::fs::read_to_string(folder.path("started")).ok());
    let session = store.sessions(Selector::default(), false).unwrap().remove(0).session;
    let op = store.send(&session, Op::new("terminate")).unwrap().id.unwrap();

    assert_eq!(finished(child).json()["failure_stage"], "target");
    assert_eq!(json!(store.op_status(&session, &op, Duration::ZERO).unwrap()), "applied");
    id
}

#[test]
#[cfg(target_os = "linux")]
fn terminate_kills_what_the_command_has_orphaned() {
    let folder = folder().with("script", format!("{ORPHANING}; sleep 300"));
    let store = store(&folder);
    let child = folder.command("govern pass.json --format json -- sh script").spawn().unwrap();
    assert!(!is_running(&terminate_once_started(&folder, &store, child)));
}

#[test]
#[cfg(target_os = "linux")]
fn a_command_that_ends_by_itself_may_leave_a_process_running() {
    let folder = folder().with("script", ORPHANING);
    assert_eq!(folder.run("govern pass.json --format json -- sh script").status, 0);

    let orphan = std::fs::read_to_string(folder.path("started")).unwrap();
    assert!(is_running(&orphan));
    kill(&orphan);
}

#[test]
#[cfg(target_os = "linux")]
fn terminate_spares_the_children_of_a_shell_that_became_opgate() {
    let folder = folder().with("script", "echo $$ > id; mv id started; exec sleep 300");
    let store = store(&folder);
    let govern = folder.command("govern pass.json --format json -- sh script");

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

    assert!(!is_running(&terminate_once_started(&folder, &store, child)));
    let bystander = std::fs::read_to_string(folder.path("bystander")).unwrap();
    assert!(is_running(&bystander));
    kill(&bystander);
}
