//! A host under `opgate run`.

use std::process::Command;

use serde_json::{Value, json};

use crate::hook::{At, Hook, ID, Said, TAINTS, feed};
use crate::settings::succeeds;
use crate::world::{OPGATE, Running, until};

fn under_run(hook: &Hook, policy: &str, command: &str) -> Said {
    let mut run = hook.world.command(OPGATE);
    run.current_dir(hook.world.path("project"))
        .args(["run", "--policy", policy, "--label", "run", "--"]);
    run.args([OPGATE, "hook", hook.host]).args(&hook.options);
    Said::by(feed(&mut run, hook.shell(At::Before, command).to_string().as_bytes()))
}

#[test]
fn under_run_the_session_is_the_runs() {
    let hook = Hook::new("claude");
    under_run(&hook, "std/coding-agent", "ls").is_silent();
    let [run] = &hook.world.sessions()[..] else { panic!() };
    assert_eq!((&run["labels"], &run["used"]["calls"]), (&json!(["run"]), &json!(1)));
}

#[test]
fn a_run_loosens_neither_the_hooks_policy_nor_an_earlier_stop() {
    let hook = Hook::new("claude");
    hook.world.write("project/all.opg", "rule all: pass on any");
    under_run(&hook, "all.opg", "cat .env").denies("SECRET_PATH");
    under_run(&hook, "all.opg", "git push").asks();
    hook.world.send("terminate talk");
    assert_eq!(under_run(&hook, "std/coding-agent", "ls").denies("stop now")["continue"], false);
}

/// A run under `std/coding-agent`, whose program waits until the file `ID.end` is there.
struct Run<'h> {
    hook: &'h Hook,
    id: &'static str,
    process: Running,
}

impl<'h> Run<'h> {
    fn start(hook: &'h Hook, id: &'static str) -> Self {
        let mut run = hook.world.command(OPGATE);
        let script = format!("until [ -e ../{id}.end ]; do sleep 0.05; done");
        run.current_dir(hook.world.path("project")).stderr(std::process::Stdio::null());
        run.args(["run", "--session", id, "--policy", "std/coding-agent", "sh", "-c", &script]);
        let run = Self { hook, id, process: Running::start(&mut run) };
        until("it has begun", || hook.world.state(id) == "running");
        run.send(&hook.event(At::Start)).is_silent();
        run
    }

    fn command(&self) -> Command {
        let mut command = self.hook.command();
        command.env("OPGATE_SESSION", self.id);
        command
    }

    fn send(&self, event: &Value) -> Said {
        Said::by(feed(&mut self.command(), event.to_string().as_bytes()))
    }

    fn call(&self, command: &str) -> Said {
        self.send(&self.hook.shell(At::Before, command))
    }

    fn end(mut self) {
        self.hook.world.write(&format!("{}.end", self.id), "");
        self.process.status();
    }
}

#[test]
fn a_conversation_whose_run_was_stopped_stays_stopped() {
    let hook = Hook::new("claude");
    let first = Run::start(&hook, "first");
    hook.world.apply("terminate first");
    first.end();
    assert_eq!(hook.send(&hook.prompt()).json()["reason"], "opgate: session first was stopped");
    assert_eq!(hook.call("ls").denies("SESSION_STOPPED")["continue"], false);
    assert_eq!(hook.world.sessions().len(), 1);
    let second = Run::start(&hook, "second");
    assert_eq!(second.call("ls").denies("SESSION_STOPPED")["continue"], false);
}

#[test]
fn a_conversation_keeps_the_constraints_and_the_budget_of_each_run() {
    let hook = Hook::new("claude");
    Run::start(&hook, "plain").end();
    let first = Run::start(&hook, "first");
    hook.world.send("add-constraint first deny_path=**/one");
    hook.world.send("set-budget first calls=3");
    first.call("ls").is_silent();
    first.end();
    let second = Run::start(&hook, "second");
    hook.world.send("add-constraint second deny_path=**/two");
    hook.world.send("isolate second");
    second.end();
    hook.call("ls").denies("ISOLATED");
    hook.world.send("rejoin talk:second");
    hook.call("touch one").denies("DENIED_PATH");
    hook.call("touch two").denies("DENIED_PATH");
    hook.call("touch three").is_silent();
    hook.call("touch four").is_silent();
    hook.call("touch five").denies("stop now");
    assert_eq!(hook.world.state("talk:plain"), "");
}

#[test]
fn the_hooks_own_policy_keeps_its_effects_and_its_budget_under_a_run() {
    let hook = Hook::new("claude").with(&["--policy", "p.opg"]);
    hook.world.write("p.opg", TAINTS);
    let run = Run::start(&hook, "job");
    run.call("touch a").is_silent();
    run.call("pwd").is_silent();
    run.call("touch a").denies("rule careful");
    let used = Vec::from_iter(hook.world.sessions().iter().map(|it| it["used"]["calls"].clone()));
    assert_eq!(used, [2, 2]);
}

#[test]
fn a_call_that_waited_in_the_conversations_inbox_is_judged_again_in_the_run() {
    let hook = Hook::started("codex");
    hook.world.send("set-autonomy talk level=ask");
    let run = Run::start(&hook, "job");
    let event = hook.shell(At::Before, "touch ran").to_string();
    let waiting = feed(&mut run.command(), event.as_bytes());
    let call = hook.world.reviewed_call();
    hook.world.send("isolate job");
    hook.world.send(&format!("approve {ID} call={call}"));
    Said::by(waiting).denies("ISOLATED");
}

#[test]
fn a_run_of_a_host_takes_the_policy_of_its_hook() {
    let hook = Hook::new("claude");
    let world = &hook.world;
    world.write("p.opg", TAINTS);
    succeeds(world, "hook install claude --policy p.opg");
    let run = |program: &str, event: Value| {
        let _ = std::os::unix::fs::symlink(OPGATE, world.path(program));
        let mut run = world.command(OPGATE);
        run.args(["run", "--", program, "hook", "claude", "--policy", "p.opg"]);
        Said::by(feed(&mut run, event.to_string().as_bytes()))
    };
    run("./claude", hook.shell(At::Before, "touch a")).is_silent();
    let [session] = &world.sessions()[..] else { panic!() };
    assert_eq!(session["vars"]["tainted"], false);
    let warning = run("./wrapper", hook.event(At::Start)).json();
    assert!(warning["systemMessage"].as_str().unwrap().contains("--policy"), "{warning}");
    run("./claude", hook.shell(At::Before, "rm ../store.db-hooks/runs/x")).denies("PROTECTED_PATH");
}
