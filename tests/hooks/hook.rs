//! A stand-in for a host, which starts the hook with events that the real one was seen to send.

use std::io::Write;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::world::{OPGATE, World};

pub const HOSTS: [&str; 3] = ["claude", "codex", "gemini"];
pub const ID: &str = "talk";
/// After `pwd`, nothing may be written.
pub const TAINTS: &str = r#"use "std/coding-agent"
    var tainted: bool = false
    rule taints: on run when program == "pwd" then set tainted = true
    rule careful: fail UNLISTED on write when tainted"#;

/// The places of the events in a recording.
#[derive(Clone, Copy)]
pub enum At {
    Start,
    Before,
    After,
    Rest,
    End,
}

pub struct Hook {
    pub world: World,
    pub host: &'static str,
    pub options: Vec<&'static str>,
}

#[derive(Debug)]
pub struct Said {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

pub fn recording(host: &str) -> &'static str {
    match host {
        "claude" => include_str!("recorded/claude-2.1.358.jsonl"),
        "codex" => include_str!("recorded/codex-0.177.4.jsonl"),
        _ => include_str!("recorded/gemini-0.72.0.jsonl"),
    }
}

impl Hook {
    /// A host whose conversation has begun, in the folder `project`.
    pub fn started(host: &'static str) -> Self {
        let hook = Self::new(host);
        hook.send(&hook.event(At::Start)).is_silent();
        hook
    }

    pub fn new(host: &'static str) -> Self {
        let world = World::new();
        world.write("project/README", "");
        Self { world, host, options: Vec::new() }
    }

    pub fn with(self, options: &[&'static str]) -> Self {
        Self { options: options.into(), ..self }
    }

    pub fn event(&self, at: At) -> Value {
        let line = recording(self.host).lines().nth(at as usize).unwrap();
        let changes = json!({"session_id": ID, "cwd": self.world.path("project")});
        merged(serde_json::from_str(line).unwrap(), changes)
    }

    pub fn prompt(&self) -> Value {
        let name = if self.host == "gemini" { "BeforeAgent" } else { "UserPromptSubmit" };
        merged(self.event(At::Start), json!({"hook_event_name": name, "prompt": "go"}))
    }

    pub fn shell(&self, at: At, command: &str) -> Value {
        merged(self.event(at), json!({"tool_input": {"command": command}}))
    }

    pub fn call(&self, command: &str) -> Said {
        self.send(&self.shell(At::Before, command))
    }

    pub fn send(&self, event: &Value) -> Said {
        Said::by(self.begin(event))
    }

    pub fn begin(&self, event: &Value) -> Child {
        feed(&mut self.command(), event.to_string().as_bytes())
    }

    pub fn command(&self) -> Command {
        let mut command = self.world.command(OPGATE);
        command.args(["hook", self.host]).args(&self.options);
        command
    }

    /// The status of each op that has been witnessed, or given up, in the order of the log.
    pub fn fates(&self, session: &str) -> Vec<String> {
        let fate = |record: Value| {
            let event =
                record["event"].as_str().filter(|it| ["applied", "undelivered"].contains(it))?;
            Some(format!("{} {event}", record["name"].as_str()?))
        };
        self.world.json(&["log", session]).into_iter().filter_map(fate).collect()
    }
}

pub fn feed(command: &mut Command, input: &[u8]) -> Child {
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    child
}

pub fn merged(mut event: Value, changes: Value) -> Value {
    event.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    event
}

impl Said {
    pub fn by(child: Child) -> Self {
        let (output, text) = (child.wait_with_output().unwrap(), String::from_utf8);
        let (out, err) = (text(output.stdout).unwrap(), text(output.stderr).unwrap());
        Self { code: output.status.code(), out, err }
    }

    #[track_caller]
    pub fn is_silent(&self) {
        assert_eq!((self.code, &*self.out, &*self.err), (Some(0), "", ""));
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert!(self.code == Some(0) && !self.out.is_empty(), "{self:?}");
        serde_json::from_str(&self.out).unwrap()
    }

    #[track_caller]
    pub fn denies(&self, why: &str) -> Value {
        let answer = self.json();
        let (word, reason) = match answer.get("hookSpecificOutput") {
            Some(inner) => (&inner["permissionDecision"], &inner["permissionDecisionReason"]),
            None => (&answer["decision"], &answer["reason"]),
        };
        assert!(word == "deny" && reason.as_str().unwrap().contains(why), "{answer}");
        answer
    }

    #[track_caller]
    pub fn asks(&self) {
        assert_eq!(self.json()["hookSpecificOutput"]["permissionDecision"], "ask");
    }

    /// The one failure that every host blocks on.
    #[track_caller]
    pub fn blocks(&self, why: &str) {
        assert!(self.code == Some(2) && self.out.is_empty() && self.err.contains(why), "{self:?}");
    }
}
