//! The effect of each op on a real loop.
//!
//! The loop is `examples/agent_loop.rs`, which runs the session `w` in another process and prints
//! all that it does. The tests send ops with the real binary, and check what the loop prints.

use std::time::Duration;

use crate::commands::{opgate_command, run_command};
use crate::fixture::*;
use crate::process::JobProcess;

/// The example loop's process, and the store that it runs on.
struct ExampleLoop {
    fixture: Fixture,
    process: JobProcess,
}

impl ExampleLoop {
    /// Starts the job `loop` or `slow loop`, and waits until the loop has attached to its session.
    fn start(job: &str) -> Self {
        // The other processes go by the system's clock, so this service must too.
        let mut fixture = Fixture::new();
        fixture.service = Service::open(&fixture.store.location).unwrap();

        let process = JobProcess::start(&fixture.store, job, "w", "");
        wait_until(|| fixture.service.status("w").is_ok_and(|status| status.attached));
        Self { fixture, process }
    }

    /// Runs `opgate send` with the arguments in `line`, and waits until the op is applied. Returns
    /// how many lines the loop had printed before.
    #[track_caller]
    fn send(&self, line: &str) -> usize {
        let lines_before = self.process.lines().len();

        let mut command = opgate_command(&self.fixture.store, &format!("send {line} --wait"));
        let (status, printed) = run_command(&mut command);

        assert_eq!(status, 0, "{line}: {printed}");
        lines_before
    }

    /// Sends an op, and then waits for the loop to print each of `texts`, in order.
    #[track_caller]
    fn send_and_expect(&self, line: &str, texts: &[&str]) {
        let mut line_index = self.send(line);
        for text in texts {
            line_index = self.process.wait_for_line(line_index, text);
        }
    }

    /// Sends ops during a hold, resumes the loop, and waits for it to print `text`.
    ///
    /// This is for ops that make the loop's calls fail. A loop that is refused ten times in a row
    /// is held anyway, so without the hold the test could not know which state the loop is in.
    #[track_caller]
    fn send_on_hold_and_expect(&self, lines: &[&str], text: &str) {
        self.hold();
        for line in lines {
            self.send(line);
        }
        self.send_and_expect("resume w", &[text]);
    }

    fn hold(&self) {
        self.send("hold w");
    }

    /// Returns the time of each call that has passed, in milliseconds.
    fn call_times(&self) -> Vec<i64> {
        let passed = LogFilter { verdict: Some(Verdict::Pass), ..LogFilter::session("w") };
        let records = self.fixture.records(passed);
        let calls = records.iter().filter(|record| record.envelope.event == RecordKind::Call);
        calls.map(|record| record.envelope.time.as_millisecond()).collect()
    }

    /// Waits for two more calls, and returns whether each came `gap_millis` or more after the last.
    fn next_calls_are_spaced_by(&self, gap_millis: i64) -> bool {
        let latest_index = wait_for(|| self.call_times().len().checked_sub(1));
        wait_until(|| self.call_times().len() > latest_index + 2);

        let times = self.call_times();
        times[latest_index..].windows(2).all(|pair| pair[1] - pair[0] >= gap_millis)
    }

    /// Returns the numbers of a session's turns, from lines such as `w: turn 3: wrote …`.
    fn turns(&self, session: &str) -> Vec<u64> {
        let prefix = format!("{session}: turn ");
        let parse_turn = |line: &String| {
            let (number, _) = line.strip_prefix(&prefix)?.split_once(':')?;
            number.parse().ok()
        };
        self.process.lines().iter().filter_map(parse_turn).collect()
    }
}

#[test]
fn hold_parks_and_resume_goes_on_with_no_turn_lost() {
    let example = ExampleLoop::start("loop");
    example.process.wait_for_line(0, "turn 2");

    // A loop that was not parked would make several calls during the sleep.
    example.hold();
    let call_count = example.call_times().len();
    std::thread::sleep(Duration::from_millis(150));
    assert_eq!(example.call_times().len(), call_count);

    let expected = [r#"woke resume from operator {"value":42}"#, "wrote"];
    example.send_and_expect("resume w value=42", &expected);
    let turns = example.turns("w");
    assert_eq!(turns, (1..=turns.len() as u64).collect::<Vec<_>>());
}

#[test]
fn throttle_and_pace_slow_it() {
    let example = ExampleLoop::start("loop");

    example.send_and_expect("throttle w gap=120ms", &["slowed"]);
    assert!(example.next_calls_are_spaced_by(120));

    example.send_and_expect("resume w", &["woke"]);
    example.send_and_expect("set-pace w max_tokens=7 gap=200ms", &["paced", "in 7 tokens"]);
    assert!(example.next_calls_are_spaced_by(200));
}

#[test]
fn direction_reaches_it_as_data() {
    let example = ExampleLoop::start("loop");

    example.send_and_expect("set-objective w goal=triage", &[r#"to "triage""#]);
    example.send_and_expect("redirect w 'goal=fix the bug'", &[r#"to "fix the bug""#]);

    // The loop goes on writing, though these texts are the names of stops.
    example.send_and_expect(
        "steer w text=terminate",
        &[r#"steer from operator {"text":"terminate"}"#, "wrote"],
    );
    example.send_and_expect(
        "signal w name=drain payload=[1]",
        &[r#"{"name":"drain","payload":[1]}"#, "wrote"],
    );

    for line in ["set-priority w priority=2", "query w", "subscribe w", "broadcast w"] {
        example.send_and_expect(line, &["wrote"]);
    }
    assert_eq!(example.fixture.status("w").vars["health"], "healthy");
}

#[test]
fn constraints_stop_its_calls() {
    let example = ExampleLoop::start("loop");
    example.send("set-pace w gap=30ms");

    example.send_on_hold_and_expect(&["isolate w"], "refused ISOLATED");
    example.send_on_hold_and_expect(&["rejoin w"], "wrote");
    example.send_on_hold_and_expect(&["set-autonomy w level=read_only"], "refused READ_ONLY");
    example.send_on_hold_and_expect(
        &["set-autonomy w level=guarded", "add-constraint w folder=/work/other"],
        "refused OUTSIDE_FOLDER",
    );
    example.send_on_hold_and_expect(
        &["add-constraint w deny_path=/work/drafts"],
        "refused DENIED_PATH",
    );
    example.send_on_hold_and_expect(
        &["add-constraint w forbid_tool=write_draft"],
        "refused FORBIDDEN_TOOL",
    );

    wait_until(|| example.fixture.state("w") == "paused REFUSAL_STORM");
}

#[test]
fn it_does_what_was_approved_and_not_what_was_denied() {
    let example = ExampleLoop::start("loop");
    example.send("set-autonomy w level=ask");
    let wait_for_call_id = || wait_for(|| example.fixture.inbox().pop()).call;

    let edit = r#"'args={"file":"/work/final.md"}'"#;
    let approve = format!("approve w call={} {edit}", wait_for_call_id());
    example.send_and_expect(&approve, &[r#"wrote "/work/final.md""#]);

    let deny = format!("deny w call={} note=enough", wait_for_call_id());
    example.send_and_expect(&deny, &["ann denied this call: enough"]);

    // A drain refuses the call that waits.
    wait_for_call_id();
    example.send_and_expect("drain w", &["refused SESSION_STOPPING", "drained", "ended"]);
}

#[test]
fn a_fork_goes_on_from_the_checkpoint_and_drains_with_its_parent() {
    let mut example = ExampleLoop::start("loop");
    example.send_and_expect("edit-state w key=plan value=[1,2]", &["edited", "wrote"]);

    let id = example.fixture.send_ok("w", "checkpoint", json!({}));
    assert_eq!(example.fixture.service.op_status("w", &id, TIMEOUT).unwrap(), OpStatus::Applied);
    let checkpoint = example.fixture.service.checkpoint("w", &id).unwrap().unwrap();
    let state = checkpoint.state.unwrap().value();
    assert_eq!(state["notes"], json!({ "plan": [1, 2] }));

    example.send_and_expect(&format!("fork w id=twin checkpoint={id}"), &["twin: turn"]);
    assert_eq!(example.turns("twin")[0], state["turn"].as_u64().unwrap() + 1);

    example.send_and_expect("drain w", &["twin: drained", "twin: ended"]);
    assert!(example.process.exits_successfully());

    // The drain handed the loop an undo note for each of its turns, newest first.
    let parse_undo_note =
        |line: &String| line.strip_prefix("w: could discard draft ")?.parse().ok();
    let mut undone: Vec<u64> = example.process.lines().iter().filter_map(parse_undo_note).collect();
    undone.reverse();
    assert_eq!(undone, example.turns("w"));
    assert_eq!(example.fixture.state("w"), "stopped");
}

#[test]
fn it_stops_at_its_budget_and_at_its_envelope() {
    let cases =
        [("set-budget", "turns", "OUT_OF_TURNS"), ("set-envelope", "spend", "OUT_OF_MONEY")];

    for (op, axis, cause) in cases {
        let mut example = ExampleLoop::start("loop");
        example.hold();

        // The limit leaves three more turns. A turn makes one call, which costs one cent.
        let turns = example.call_times().len() + 3;
        let limit = if axis == "turns" { json!(turns) } else { json!(turns as f64 / 100.0) };
        example.fixture.send_ok("w", op, json!({ axis: limit }));
        example.fixture.send_ok("w", "resume", json!({}));

        assert!(example.process.exits_successfully());
        assert_eq!(example.turns("w").len(), turns);
        assert_eq!(example.fixture.state("w"), format!("stopped {cause}"));
    }
}

#[test]
fn terminate_interrupts_it_in_the_middle_of_a_turn() {
    // This loop's first turn would take an hour.
    let mut example = ExampleLoop::start("slow loop");

    example.send_and_expect("terminate w", &["aborted", "ended"]);

    assert!(example.process.exits_successfully());
    assert!(example.turns("w").is_empty());
}

#[test]
fn ops_sent_to_a_crashed_loop_reach_its_successor_in_order() {
    let mut example = ExampleLoop::start("loop");
    assert!(example.process.kill());
    for name in ["first", "second"] {
        example.fixture.send_ok("w", "signal", json!({ "name": name }));
    }

    let successor = JobProcess::start(&example.fixture.store, "loop", "w", "");

    assert!(successor.wait_for_line(0, "first") < successor.wait_for_line(0, "second"));
}
