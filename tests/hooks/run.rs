//! Tests of the hook when its host was started by `opgate run`. The run has a session and a policy
//! of its own, and a call must satisfy both the run's and the conversation's.

use std::process::Command;

use serde_json::{Value, json};

use crate::hook::{Event, HookOutput, HookRunner, ID, TAINT_POLICY, spawn_with_input};
use crate::settings::assert_succeeds;
use crate::world::{ChildGuard, OPGATE, wait_until};

/// Asks about a shell command, with the hook itself as the program of a new run under `policy`.
fn call_under_run(hook: &HookRunner, policy: &str, command: &str) -> HookOutput {
    let mut run = hook.dir.command(OPGATE);
    run.current_dir(hook.dir.path("project"));
    run.args(["run", "--policy", policy, "--label", "run", "--"]);
    run.args([OPGATE, "hook", hook.host]).args(&hook.options);

    let event = hook.shell_event(Event::BeforeTool, command);
    HookOutput::wait_for(spawn_with_input(&mut run, event.to_string().as_bytes()))
}

#[test]
fn under_run_the_session_is_the_runs() {
    let hook = HookRunner::new("claude");

    call_under_run(&hook, "std/coding-agent", "ls").assert_silent();

    let [run] = &hook.dir.sessions()[..] else { panic!() };
    assert_eq!(run["labels"], json!(["run"]));
    assert_eq!(run["used"]["calls"], json!(1));
}

#[test]
fn a_run_loosens_neither_the_hooks_policy_nor_an_earlier_stop() {
    let hook = HookRunner::new("claude");
    hook.dir.write("project/all.opg", "rule all: pass on any");

    call_under_run(&hook, "all.opg", "cat .env").assert_denies("SECRET_PATH");
    call_under_run(&hook, "all.opg", "git push").assert_asks();

    hook.dir.send("terminate talk");
    let answer = call_under_run(&hook, "std/coding-agent", "ls").assert_denies("stop now");
    assert_eq!(answer["continue"], false);
}

/// A run under `std/coding-agent` that lasts for several events. Its program only waits for a file
/// to appear, and the test starts the hooks as if that program had.
struct BackgroundRun<'h> {
    hook: &'h HookRunner,
    /// The id of the run's session.
    id: &'static str,
    process: ChildGuard,
}

impl<'h> BackgroundRun<'h> {
    /// Starts the run, and then the conversation in it.
    fn start(hook: &'h HookRunner, id: &'static str) -> Self {
        let script = format!("until [ -e ../{id}.end ]; do sleep 0.05; done");
        let mut command = hook.dir.command(OPGATE);
        command.current_dir(hook.dir.path("project")).stderr(std::process::Stdio::null());
        command.args(["run", "--session", id, "--policy", "std/coding-agent", "sh", "-c", &script]);
        let run = Self { hook, id, process: ChildGuard::spawn(&mut command) };
        wait_until("it has begun", || hook.dir.session_state(id) == "running");

        run.send_event(&hook.event(Event::SessionStart)).assert_silent();
        run
    }

    /// Prepares the hook's command, with the variable that `opgate run` sets for its program.
    fn command(&self) -> Command {
        let mut command = self.hook.command();
        command.env("OPGATE_SESSION", self.id);
        command
    }

    /// Runs the hook on an event, inside this run.
    fn send_event(&self, event: &Value) -> HookOutput {
        HookOutput::wait_for(spawn_with_input(&mut self.command(), event.to_string().as_bytes()))
    }

    /// Asks the hook about a shell command, inside this run.
    fn call_shell(&self, command: &str) -> HookOutput {
        self.send_event(&self.hook.shell_event(Event::BeforeTool, command))
    }

    /// Lets the program exit, and waits for the run to end.
    fn end(mut self) {
        self.hook.dir.write(&format!("{}.end", self.id), "");
        self.process.wait();
    }
}

#[test]
fn a_conversation_whose_run_was_stopped_stays_stopped() {
    let hook = HookRunner::new("claude");
    let first = BackgroundRun::start(&hook, "first");
    hook.dir.send_and_wait("terminate first");
    first.end();

    // The conversation is resumed outside any run.
    assert_eq!(
        hook.send_event(&hook.prompt_event()).json()["reason"],
        "opgate: session first was stopped"
    );
    assert_eq!(hook.call_shell("ls").assert_denies("SESSION_STOPPED")["continue"], false);
    assert_eq!(hook.dir.sessions().len(), 1);

    // The conversation is resumed in a new run.
    let second = BackgroundRun::start(&hook, "second");
    assert_eq!(second.call_shell("ls").assert_denies("SESSION_STOPPED")["continue"], false);
}

#[test]
fn a_conversation_keeps_the_constraints_and_the_budget_of_each_run() {
    let hook = HookRunner::new("claude");
    BackgroundRun::start(&hook, "plain").end();

    let first = BackgroundRun::start(&hook, "first");
    hook.dir.send("add-constraint first deny_path=**/one");
    hook.dir.send("set-budget first calls=3");
    first.call_shell("ls").assert_silent();
    first.end();

    let second = BackgroundRun::start(&hook, "second");
    hook.dir.send("add-constraint second deny_path=**/two");
    hook.dir.send("isolate second");
    second.end();

    // Outside any run, each earlier run's limits live on in a session named after it.
    hook.call_shell("ls").assert_denies("ISOLATED");
    hook.dir.send("rejoin talk:second");
    hook.call_shell("touch one").assert_denies("DENIED_PATH");
    hook.call_shell("touch two").assert_denies("DENIED_PATH");

    // The first run used one of its three calls.
    hook.call_shell("touch three").assert_silent();
    hook.call_shell("touch four").assert_silent();
    hook.call_shell("touch five").assert_denies("stop now");

    // The run that was given no limits left no such session.
    assert_eq!(hook.dir.session_state("talk:plain"), "");
}

#[test]
fn the_hooks_own_policy_keeps_its_effects_and_its_budget_under_a_run() {
    let hook = HookRunner::new("claude").with_options(&["--policy", "p.opg"]);
    hook.dir.write("p.opg", TAINT_POLICY);
    let run = BackgroundRun::start(&hook, "job");

    run.call_shell("touch a").assert_silent();
    run.call_shell("pwd").assert_silent();
    run.call_shell("touch a").assert_denies("rule careful");

    // The two calls that passed count in the run's session and in the conversation's.
    let sessions = hook.dir.sessions();
    let used = Vec::from_iter(sessions.iter().map(|session| session["used"]["calls"].clone()));
    assert_eq!(used, [2, 2]);
}

#[test]
fn a_call_that_waited_in_the_conversations_inbox_is_judged_again_in_the_run() {
    let hook = HookRunner::started("codex");
    hook.dir.send("set-autonomy talk level=ask");
    let run = BackgroundRun::start(&hook, "job");
    let event = hook.shell_event(Event::BeforeTool, "touch ran").to_string();
    let waiting = spawn_with_input(&mut run.command(), event.as_bytes());
    let call = hook.dir.wait_for_inbox_call();

    hook.dir.send("isolate job");
    hook.dir.send(&format!("approve {ID} call={call}"));

    HookOutput::wait_for(waiting).assert_denies("ISOLATED");
}

#[test]
fn a_run_of_a_host_takes_the_policy_of_its_hook() {
    let hook = HookRunner::new("claude");
    let dir = &hook.dir;
    dir.write("p.opg", TAINT_POLICY);
    assert_succeeds(dir, "hook install claude --policy p.opg");
    // A run recognises a host by its program's name. Here the program is a link to opgate, so that
    // it can act as the hook too.
    let run = |program: &str, event: Value| {
        let _ = std::os::unix::fs::symlink(OPGATE, dir.path(program));
        let mut run = dir.command(OPGATE);
        run.args(["run", "--", program, "hook", "claude", "--policy", "p.opg"]);
        HookOutput::wait_for(spawn_with_input(&mut run, event.to_string().as_bytes()))
    };

    run("./claude", hook.shell_event(Event::BeforeTool, "touch a")).assert_silent();
    let [session] = &dir.sessions()[..] else { panic!() };
    assert_eq!(session["vars"]["tainted"], false);

    // Under another name the run has the default policy, and the hook warns of that.
    let warning = run("./wrapper", hook.event(Event::SessionStart)).json();
    assert!(warning["systemMessage"].as_str().unwrap().contains("--policy"), "{warning}");

    // The agent may not delete the files that tie a conversation to its runs.
    run("./claude", hook.shell_event(Event::BeforeTool, "rm ../store.db-hooks/runs/x"))
        .assert_denies("PROTECTED_PATH");
}
