//! The fixture that plays a host, such as Claude Code. It starts `opgate hook` once for each event,
//! as a host does, with events that were recorded from the real one.

use std::io::Write;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::world::{OPGATE, TestDir};

pub const HOSTS: [&str; 3] = ["claude", "codex", "gemini"];

/// The id of the conversation in each event, which is also the id of its session.
pub const ID: &str = "talk";

/// A policy with a var: once the agent has run `pwd`, it may write nothing.
pub const TAINT_POLICY: &str = r#"use "std/coding-agent"
    var tainted: bool = false
    rule taints: on run when program == "pwd" then set tainted = true
    rule careful: fail UNLISTED on write when tainted"#;

/// The events of a recording, in the order of its lines.
#[derive(Clone, Copy)]
pub enum Event {
    SessionStart,
    /// The agent is about to call the shell tool.
    BeforeTool,
    /// That call has run.
    AfterTool,
    /// The model has given its final answer.
    TurnEnd,
    SessionEnd,
}

/// Returns the events that a real host sent in one short conversation, one on each line.
pub fn recording(host: &str) -> &'static str {
    match host {
        "claude" => include_str!("recorded/claude-2.1.358.jsonl"),
        "codex" => include_str!("recorded/codex-0.177.4.jsonl"),
        _ => include_str!("recorded/gemini-0.72.0.jsonl"),
    }
}

/// Runs `opgate hook` as one host would, for a conversation in the folder `project`.
pub struct HookRunner {
    pub dir: TestDir,
    /// One of [`HOSTS`].
    pub host: &'static str,
    /// The arguments that follow `opgate hook HOST`.
    pub options: Vec<&'static str>,
}

impl HookRunner {
    /// Creates a runner that has sent no event yet.
    pub fn new(host: &'static str) -> Self {
        let dir = TestDir::new();
        dir.write("project/README", "");
        Self { dir, host, options: Vec::new() }
    }

    /// Creates a runner, and sends the event that starts the conversation.
    pub fn started(host: &'static str) -> Self {
        let hook = Self::new(host);
        hook.send_event(&hook.event(Event::SessionStart)).assert_silent();
        hook
    }

    /// Sets the hook's options for all later events.
    pub fn with_options(self, options: &[&'static str]) -> Self {
        Self { options: options.into(), ..self }
    }

    /// Returns a recorded event, with this conversation's id and folder.
    pub fn event(&self, event: Event) -> Value {
        let line = recording(self.host).lines().nth(event as usize).unwrap();
        let fields = json!({"session_id": ID, "cwd": self.dir.path("project")});
        with_fields(serde_json::from_str(line).unwrap(), fields)
    }

    /// Returns the event for a prompt from the user.
    pub fn prompt_event(&self) -> Value {
        let name = if self.host == "gemini" { "BeforeAgent" } else { "UserPromptSubmit" };
        let fields = json!({"hook_event_name": name, "prompt": "go"});
        with_fields(self.event(Event::SessionStart), fields)
    }

    /// Returns a recorded event of the shell tool, with `command` as the tool's input.
    pub fn shell_event(&self, event: Event, command: &str) -> Value {
        with_fields(self.event(event), json!({"tool_input": {"command": command}}))
    }

    /// Asks the hook whether the agent may run a shell command. Nothing runs the command.
    pub fn call_shell(&self, command: &str) -> HookOutput {
        self.send_event(&self.shell_event(Event::BeforeTool, command))
    }

    /// Runs the hook on an event, to its end.
    pub fn send_event(&self, event: &Value) -> HookOutput {
        HookOutput::wait_for(self.spawn(event))
    }

    /// Starts the hook on an event, so that the test can act while the hook waits.
    pub fn spawn(&self, event: &Value) -> Child {
        spawn_with_input(&mut self.command(), event.to_string().as_bytes())
    }

    /// Prepares the hook's command.
    pub fn command(&self) -> Command {
        let mut command = self.dir.command(OPGATE);
        command.args(["hook", self.host]).args(&self.options);
        command
    }

    /// Lists the ops that the log shows as applied or undelivered, in order, each in the form
    /// `hold applied`.
    pub fn op_outcomes(&self, session: &str) -> Vec<String> {
        let outcome = |record: Value| {
            let event = record["event"].as_str()?;
            if !["applied", "undelivered"].contains(&event) {
                return None;
            }
            Some(format!("{} {event}", record["name"].as_str()?))
        };

        self.dir.opgate_json(&["log", session]).into_iter().filter_map(outcome).collect()
    }
}

/// Starts a command with its output piped, writes `input` to it, and closes its input.
pub fn spawn_with_input(command: &mut Command, input: &[u8]) -> Child {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());

    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    child
}

/// Adds the members of the object `fields` to an event, replacing those of the same names.
pub fn with_fields(mut event: Value, fields: Value) -> Value {
    event.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    event
}

/// The exit code and output of one run of the hook, which together are its answer to the host.
#[derive(Debug)]
pub struct HookOutput {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl HookOutput {
    /// Waits for a hook to exit.
    pub fn wait_for(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        Self {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// Checks that the hook succeeded and printed nothing, which is how it lets a host go on.
    #[track_caller]
    pub fn assert_silent(&self) {
        assert_eq!((self.code, &*self.stdout, &*self.stderr), (Some(0), "", ""));
    }

    /// Checks that the hook succeeded and printed an answer, and returns that answer.
    #[track_caller]
    pub fn json(&self) -> Value {
        assert!(self.code == Some(0) && !self.stdout.is_empty(), "{self:?}");
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// Checks that the answer refuses a call with a reason that contains `why`, and returns it.
    #[track_caller]
    pub fn assert_denies(&self, why: &str) -> Value {
        let answer = self.json();

        // Claude Code and Codex take the decision in a nested object, and Gemini at the top level.
        let (decision, reason) = match answer.get("hookSpecificOutput") {
            Some(inner) => (&inner["permissionDecision"], &inner["permissionDecisionReason"]),
            None => (&answer["decision"], &answer["reason"]),
        };
        assert!(decision == "deny" && reason.as_str().unwrap().contains(why), "{answer}");
        answer
    }

    /// Checks that the answer tells the host to ask its user about the call.
    #[track_caller]
    pub fn assert_asks(&self) {
        assert_eq!(self.json()["hookSpecificOutput"]["permissionDecision"], "ask");
    }

    /// Checks that the hook failed with an error that contains `why`, and with exit code 2. That is
    /// the only kind of failure after which every host blocks the call.
    #[track_caller]
    pub fn assert_blocks(&self, why: &str) {
        assert!(
            self.code == Some(2) && self.stdout.is_empty() && self.stderr.contains(why),
            "{self:?}"
        );
    }
}
