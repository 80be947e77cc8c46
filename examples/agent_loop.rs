//! An agent's loop under opgate's control. It writes one draft a turn, and prints all that it does.
//!
//! ```sh
//! cargo run --example agent_loop -- store.db writer
//! opgate send hold writer --store store.db --wait
//! ```

use std::error::Error;
use std::thread::{self, Scope};
use std::time::Duration;

use opgate::service::{
    self, Boundary, Call, Decimal, Delivery, Loop, Measure, NewSession, Op, Service, Used,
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
const PATIENCE: Duration = Duration::from_secs(60);

/// What the loop would lose in a crash, and so hands over at a checkpoint.
#[derive(Default, Serialize, Deserialize)]
struct Memory {
    turn: u64,
    goal: String,
    notes: Map<String, Value>,
}

struct Agent {
    control: Loop,
    memory: Memory,
    /// How long its model takes to think.
    thinking: Duration,
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, store, session] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: agent_loop STORE SESSION".into());
    };
    run(store, session, Duration::from_secs(1))
}

/// Runs a session to its end, taking it up again if it exists.
pub fn run(store: &str, session: &str, thinking: Duration) -> Result<(), Box<dyn Error>> {
    let service = Service::open(store)?;
    match service.create(NewSession::new(Policy::compile("writer.opg", POLICY)?).named(session)) {
        Err(error) if error.reason() != Some("SESSION_EXISTS") => return Err(error.into()),
        _ => {}
    }
    thread::scope(|forks| Ok(Agent::start(service.agent(session), thinking)?.work(forks)?))
}

impl Agent {
    fn start(control: Loop, thinking: Duration) -> Result<Self, service::Error> {
        control.attach(&Measure::ALL)?;
        let inherited = control.inherited()?.and_then(|checkpoint| checkpoint.state);
        let memory = inherited.map(|state| serde_json::from_str(state.as_str())).transpose()?;
        Ok(Self { control, memory: memory.unwrap_or_default(), thinking })
    }

    fn work<'s>(mut self, forks: &'s Scope<'s, '_>) -> Result<(), service::Error> {
        loop {
            let boundary = self.control.boundary(Landing::Quiesce, PATIENCE)?;
            self.take(&boundary, forks)?;
            match boundary.mark {
                Mark::Runs => self.turn(boundary.max_tokens, forks)?,
                Mark::Waits => {}
                Mark::Drains | Mark::Aborts | Mark::Final => break,
            }
        }
        self.control.finish()?;
        self.say("ended");
        Ok(())
    }

    fn turn<'s>(
        &mut self,
        max_tokens: Option<u64>,
        forks: &'s Scope<'s, '_>,
    ) -> Result<(), service::Error> {
        // While the model thinks, the loop listens for what can't wait for the end of the turn.
        let interruption = self.control.boundary(Landing::Immediate, self.thinking)?;
        self.take(&interruption, forks)?;
        if interruption.mark == Mark::Aborts {
            return Ok(());
        }
        self.memory.turn += 1;
        let Memory { turn, goal, .. } = &self.memory;
        let tokens = max_tokens.unwrap_or(100).min(100);
        let args = json!({ "file": format!("/work/drafts/{turn}.md") });
        let undo = Some(format!("discard draft {turn}"));
        let call = Call { undo, cost: Decimal::new(1, 2), ..Call::new("write_draft", args) };
        let gated = self.control.gate(call.clone(), PATIENCE)?;
        if gated.ruling.passed() {
            // An approver may have changed the arguments.
            let file = gated.args.unwrap_or(call.args).value()["file"].take();
            self.say(&format!("turn {turn}: wrote {file} in {tokens} tokens, to {goal:?}"));
        } else {
            let reason = gated.ruling.reason.as_deref().unwrap_or_default();
            self.say(&format!("turn {turn}: refused {reason}: {}", gated.ruling.message()));
        }
        let context_tokens = Some(turn * tokens);
        self.control.report(Used { turns: 1, tokens, context_tokens, ..Used::default() })?;
        self.control.send(Op::new("progress").args(json!({ "score": turn }))).map(drop)
    }

    /// Does what each op asks, and only then witnesses it. After a crash between the two it gets
    /// the op again, so each is safe to do twice.
    fn take<'s>(
        &mut self,
        boundary: &Boundary,
        forks: &'s Scope<'s, '_>,
    ) -> Result<(), service::Error> {
        for op in &boundary.ops {
            let args = op.args.value();
            let text = |name: &str| args[name].as_str().unwrap_or_default().to_owned();
            match op.op.as_str() {
                "set-objective" | "redirect" => self.memory.goal = text("goal"),
                "edit-state" => drop(self.memory.notes.insert(text("key"), args["value"].clone())),
                "drain" => boundary.undo.iter().for_each(|note| self.say(&format!("could {note}"))),
                "fork" => self.fork(&text("id"), forks)?,
                _ => {}
            }
            self.witness(op)?;
        }
        Ok(())
    }

    fn witness(&self, op: &Delivery) -> Result<(), service::Error> {
        // A real loop gives its model the text of `steer` and `signal` just so: as labelled data.
        self.say(&format!("{} {} from {} {}", op.witness, op.op, op.role, op.args));
        match op.op.as_str() {
            "checkpoint" => self.control.witness_with(&op.id, json!(self.memory)),
            _ => self.control.witness(&op.id),
        }
    }

    fn fork<'s>(&self, id: &str, forks: &'s Scope<'s, '_>) -> Result<(), service::Error> {
        let child = Self::start(self.control.service().agent(id), self.thinking)?;
        forks.spawn(move || child.work(forks).inspect_err(|error| eprintln!("{error}")));
        Ok(())
    }

    fn say(&self, what: &str) {
        println!("{}: {what}", self.control.id());
    }
}
