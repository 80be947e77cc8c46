//! An agent's loop under opgate's control. It writes one draft a turn, and prints all that it does.
//!
//! ```sh
//! cargo run --example agent_loop -- store.db writer
//! opgate send hold writer --store store.db --wait
//! ```
//!
//! The loop has three duties. It asks `gate` before each tool call. At each `boundary` it takes the
//! *ops* (control messages such as `hold`) that operators have sent. And once it has carried out an
//! op, it *witnesses* it, which is how the operator knows that the op has taken effect.

use std::error::Error;
use std::thread::{self, Scope};
use std::time::Duration;

use opgate::service::{
    self, Boundary, Call, Decimal, Delivery, Loop, Measure, NewSession, Op, ReasonCode, Service,
    Used,
};
use opgate::{Landing, Mark, Policy};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

const POLICY: &str = r#"
use "std/control"
tool write_draft(file: path) only writes file
rule drafts: pass on write when path under "/work"
"#;

/// How long to wait at a time, on hold or for an approval.
const TIMEOUT: Duration = Duration::from_secs(60);
/// How many tokens the pretend model uses in a turn, unless it is told to use fewer.
const TOKENS_PER_TURN: u64 = 100;

/// What the agent would lose in a crash, and so hands over at a checkpoint.
#[derive(Default, Serialize, Deserialize)]
struct Memory {
    turn: u64,
    goal: String,
    notes: Map<String, Value>,
}

struct Agent {
    control: Loop,
    memory: Memory,
    /// How long the pretend model takes to think.
    thinking_time: Duration,
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [store, session] = arguments.as_slice() else {
        return Err("usage: agent_loop STORE SESSION".into());
    };
    run(store, session, Duration::from_secs(1))
}

/// Runs a session to its end. If the session exists already, the agent takes it up again.
pub fn run(store: &str, session: &str, thinking_time: Duration) -> Result<(), Box<dyn Error>> {
    let service = Service::open(store)?;
    let policy = Policy::compile("writer.opg", POLICY)?;

    if let Err(error) = service.create(NewSession::new(policy).named(session))
        && error.code() != Some(ReasonCode::SessionExists)
    {
        return Err(error.into());
    }

    // Each fork of the agent runs on a thread of this scope.
    let agent = Agent::start(service.agent(session), thinking_time)?;
    thread::scope(|threads| agent.run_to_end(threads))?;
    Ok(())
}

impl Agent {
    /// Attaches to the session. A fork starts with the memory from its parent's checkpoint.
    fn start(control: Loop, thinking_time: Duration) -> Result<Self, service::Error> {
        control.attach(&Measure::ALL)?;

        let memory = match control.inherited()?.and_then(|checkpoint| checkpoint.state) {
            Some(state) => serde_json::from_str(state.as_str())?,
            None => Memory::default(),
        };
        Ok(Self { control, memory, thinking_time })
    }

    fn run_to_end<'s>(mut self, threads: &'s Scope<'s, '_>) -> Result<(), service::Error> {
        loop {
            // Between turns nothing is in flight, so every op can land here.
            let boundary = self.control.boundary(Landing::Quiesce, TIMEOUT)?;
            self.take_ops(&boundary, threads)?;

            match boundary.mark {
                Mark::Runs => self.take_turn(boundary.max_tokens, threads)?,
                // The session is on hold, and the next boundary waits for it to be resumed.
                Mark::Waits => {}
                Mark::Drains | Mark::Aborts | Mark::Final => break,
            }
        }

        self.control.finish()?;
        self.print("ended");
        Ok(())
    }

    fn take_turn<'s>(
        &mut self,
        max_tokens: Option<u64>,
        threads: &'s Scope<'s, '_>,
    ) -> Result<(), service::Error> {
        // While the model thinks, the loop listens for ops that can't wait for the end of the turn.
        let interruption = self.control.boundary(Landing::Immediate, self.thinking_time)?;
        self.take_ops(&interruption, threads)?;
        if interruption.mark == Mark::Aborts {
            return Ok(());
        }

        self.memory.turn += 1;
        let turn = self.memory.turn;
        let tokens = max_tokens.map_or(TOKENS_PER_TURN, |limit| limit.min(TOKENS_PER_TURN));
        self.write_draft(tokens)?;

        let context_tokens = Some(turn * tokens);
        self.control.report(Used { turns: 1, tokens, context_tokens, ..Used::default() })?;
        self.control.send(Op::new("progress").args(json!({ "score": turn })))?;
        Ok(())
    }

    /// Makes the turn's one tool call, if the policy passes it.
    fn write_draft(&self, tokens: u64) -> Result<(), service::Error> {
        let Memory { turn, goal, .. } = &self.memory;
        let call = Call {
            undo: Some(format!("discard draft {turn}")),
            cost: Decimal::new(1, 2),
            ..Call::new("write_draft", json!({ "file": format!("/work/drafts/{turn}.md") }))
        };

        let response = self.control.gate(call.clone(), TIMEOUT)?;
        if response.ruling.passed() {
            // An approver may have changed the arguments.
            let args = response.args.unwrap_or(call.args).value();
            let file = &args["file"];
            self.print(&format!("turn {turn}: wrote {file} in {tokens} tokens, to {goal:?}"));
        } else {
            let reason = response.ruling.reason.as_deref().unwrap_or_default();
            self.print(&format!("turn {turn}: refused {reason}: {}", response.ruling.message()));
        }
        Ok(())
    }

    /// Does what each op asks, and only then witnesses it. After a crash between the two steps the
    /// loop gets the op again, so each op must be safe to carry out twice.
    fn take_ops<'s>(
        &mut self,
        boundary: &Boundary,
        threads: &'s Scope<'s, '_>,
    ) -> Result<(), service::Error> {
        for op in &boundary.ops {
            let args = op.args.value();
            let text_arg = |name: &str| args[name].as_str().unwrap_or_default().to_owned();

            match op.op.as_str() {
                "set-objective" | "redirect" => self.memory.goal = text_arg("goal"),
                "edit-state" => {
                    self.memory.notes.insert(text_arg("key"), args["value"].clone());
                }
                "drain" => {
                    for undo_note in &boundary.undo {
                        self.print(&format!("could {undo_note}"));
                    }
                }
                "fork" => self.start_fork(&text_arg("id"), threads)?,
                _ => {}
            }
            self.witness(op)?;
        }
        Ok(())
    }

    fn witness(&self, op: &Delivery) -> Result<(), service::Error> {
        // A real loop gives its model the text of `steer` and `signal` in this same way: as data,
        // labelled with the op's name and its sender's role.
        self.print(&format!("{} {} from {} {}", op.witness, op.op, op.role, op.args));

        match op.op.as_str() {
            "checkpoint" => self.control.witness_with(&op.id, json!(self.memory)),
            _ => self.control.witness(&op.id),
        }
    }

    /// Runs a second agent in the session that a `fork` op has created.
    fn start_fork<'s>(&self, id: &str, threads: &'s Scope<'s, '_>) -> Result<(), service::Error> {
        let fork = Self::start(self.control.service().agent(id), self.thinking_time)?;
        threads.spawn(move || {
            if let Err(error) = fork.run_to_end(threads) {
                eprintln!("{error}");
            }
        });
        Ok(())
    }

    fn print(&self, text: &str) {
        println!("{}: {text}", self.control.id());
    }
}
