//! Each op, sent by the real binary to the example loop in another process. What is asserted is
//! what the loop printed that it did.

use std::time::Duration;

use crate::commands::{command, outcome};
use crate::process::Process;
use crate::world::*;

struct Running {
    world: World,
    process: Process,
}

impl Running {
    fn start(job: &str) -> Self {
        let mut world = World::new();
        world.service = Service::open(&world.site.location).unwrap();
        let process = Process::start(&world.site, job, "w", "");
        eventually(|| world.service.status("w").ok().filter(|status| status.attached));
        Self { world, process }
    }

    /// Sends an op, waits until it is applied, and gives how many lines the loop had printed before.
    #[track_caller]
    fn send(&self, line: &str) -> usize {
        let before = self.process.lines().len();
        let (status, printed) =
            outcome(&mut command(&self.world.site, &format!("send {line} --wait")));
        assert_eq!(status, 0, "{line}: {printed}");
        before
    }

    /// The loop prints each of `texts`, in order, once the op has been sent.
    #[track_caller]
    fn causes(&self, line: &str, texts: &[&str]) -> usize {
        texts.iter().fold(self.send(line), |start, text| self.process.prints(start, text))
    }

    /// The same, for an op that the loop meets in its very next call. It is sent during a hold,
    /// since a loop that is refused ten times in a row is held anyway.
    #[track_caller]
    fn meets(&self, ops: &[&str], text: &str) {
        self.hold();
        ops.iter().for_each(|op| {
            self.send(op);
        });
        self.causes("resume w", &[text]);
    }

    fn hold(&self) {
        self.send("hold w");
    }

    fn calls(&self) -> Vec<i64> {
        let records = self
            .world
            .records(LogFilter { verdict: Some(Verdict::Pass), ..LogFilter::session("w") });
        let calls = records.iter().filter(|record| record.envelope.event == RecordKind::Call);
        calls.map(|record| record.envelope.time.as_millisecond()).collect()
    }

    fn turns(&self, session: &str) -> Vec<u64> {
        let prefix = format!("{session}: turn ");
        let turn = |line: &String| line.strip_prefix(&prefix)?.split_once(':')?.0.parse().ok();
        self.process.lines().iter().filter_map(turn).collect()
    }
}

#[test]
fn hold_parks_and_resume_goes_on_with_no_turn_lost() {
    let running = Running::start("loop");
    running.process.prints(0, "turn 2");
    running.hold();
    let calls = running.calls().len();
    std::thread::sleep(Duration::from_millis(150));
    assert_eq!(running.calls().len(), calls);
    running.causes("resume w value=42", &[r#"woke resume from operator {"value":42}"#, "wrote"]);
    let turns = running.turns("w");
    assert_eq!(turns, (1..=turns.len() as u64).collect::<Vec<_>>());
}

#[test]
fn throttle_and_pace_slow_it() {
    let running = Running::start("loop");
    let is_spaced = |gap| {
        let first = eventually(|| running.calls().len().checked_sub(1));
        let calls = eventually(|| Some(running.calls()).filter(|calls| calls.len() > first + 2));
        calls[first..].windows(2).all(|pair| pair[1] - pair[0] >= gap)
    };
    running.causes("throttle w gap=120ms", &["slowed"]);
    assert!(is_spaced(120));
    running.causes("resume w", &["woke"]);
    running.causes("set-pace w max_tokens=7 gap=200ms", &["paced", "in 7 tokens"]);
    assert!(is_spaced(200));
}

#[test]
fn direction_reaches_it_as_data() {
    let running = Running::start("loop");
    running.causes("set-objective w goal=triage", &[r#"to "triage""#]);
    running.causes("redirect w 'goal=fix the bug'", &[r#"to "fix the bug""#]);
    running.causes(
        "steer w text=terminate",
        &[r#"steer from operator {"text":"terminate"}"#, "wrote"],
    );
    running
        .causes("signal w name=drain payload=[1]", &[r#"{"name":"drain","payload":[1]}"#, "wrote"]);
    for line in ["set-priority w priority=2", "query w", "subscribe w", "broadcast w"] {
        running.causes(line, &["wrote"]);
    }
    assert_eq!(running.world.status("w").vars["health"], "healthy");
}

#[test]
fn constraints_stop_its_calls() {
    let running = Running::start("loop");
    running.send("set-pace w gap=30ms");
    running.meets(&["isolate w"], "refused ISOLATED");
    running.meets(&["rejoin w"], "wrote");
    running.meets(&["set-autonomy w level=read_only"], "refused READ_ONLY");
    running.meets(
        &["set-autonomy w level=guarded", "add-constraint w folder=/work/other"],
        "refused OUTSIDE_FOLDER",
    );
    running.meets(&["add-constraint w deny_path=/work/drafts"], "refused DENIED_PATH");
    running.meets(&["add-constraint w forbid_tool=write_draft"], "refused FORBIDDEN_TOOL");
    eventually(|| (running.world.state("w") == "paused REFUSAL_STORM").then_some(()));
}

#[test]
fn it_does_what_was_approved_and_not_what_was_denied() {
    let running = Running::start("loop");
    running.send("set-autonomy w level=ask");
    let waiting = || eventually(|| running.world.inbox().pop()).call;
    let edit = r#"'args={"file":"/work/final.md"}'"#;
    running.causes(&format!("approve w call={} {edit}", waiting()), &[r#"wrote "/work/final.md""#]);
    running.causes(
        &format!("deny w call={} note=enough", waiting()),
        &["ann denied this call: enough"],
    );
    waiting();
    running.causes("drain w", &["refused SESSION_STOPPING", "drained", "ended"]);
}

#[test]
fn a_fork_goes_on_from_the_checkpoint_and_drains_with_its_parent() {
    let mut running = Running::start("loop");
    running.causes("edit-state w key=plan value=[1,2]", &["edited", "wrote"]);
    let id = running.world.accept("w", "checkpoint", json!({}));
    assert_eq!(running.world.service.op_status("w", &id, LONG).unwrap(), OpStatus::Applied);
    let state = running.world.service.checkpoint("w", &id).unwrap().unwrap().state.unwrap().value();
    assert_eq!(state["notes"], json!({ "plan": [1, 2] }));
    running.causes(&format!("fork w id=twin checkpoint={id}"), &["twin: turn"]);
    assert_eq!(running.turns("twin")[0], state["turn"].as_u64().unwrap() + 1);
    running.causes("drain w", &["twin: drained", "twin: ended"]);
    assert!(running.process.exits_well());
    let undone = |line: &String| line.strip_prefix("w: could discard draft ")?.parse().ok();
    let mut undone: Vec<u64> = running.process.lines().iter().filter_map(undone).collect();
    undone.reverse();
    assert_eq!(undone, running.turns("w"));
    assert_eq!(running.world.state("w"), "stopped");
}

#[test]
fn it_stops_at_its_budget_and_at_its_envelope() {
    for (op, axis, cause) in
        [("set-budget", "turns", "OUT_OF_TURNS"), ("set-envelope", "spend", "OUT_OF_MONEY")]
    {
        let mut running = Running::start("loop");
        running.hold();
        let turns = running.calls().len() + 3;
        let limit = if axis == "turns" { json!(turns) } else { json!(turns as f64 / 100.0) };
        running.world.accept("w", op, json!({ axis: limit }));
        running.world.accept("w", "resume", json!({}));
        assert!(running.process.exits_well());
        assert_eq!(
            (running.turns("w").len(), running.world.state("w")),
            (turns, format!("stopped {cause}"))
        );
    }
}

#[test]
fn terminate_interrupts_it_in_the_middle_of_a_turn() {
    let mut running = Running::start("slow loop");
    running.causes("terminate w", &["aborted", "ended"]);
    assert!(running.process.exits_well());
    assert!(running.turns("w").is_empty());
}

#[test]
fn ops_sent_to_a_crashed_loop_reach_its_successor_in_order() {
    let mut running = Running::start("loop");
    assert!(running.process.kill());
    for name in ["first", "second"] {
        running.world.accept("w", "signal", json!({ "name": name }));
    }
    let successor = Process::start(&running.world.site, "loop", "w", "");
    assert!(successor.prints(0, "first") < successor.prints(0, "second"));
}
