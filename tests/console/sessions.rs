//! Tests of selecting sessions and sending ops to them in the console. On the screen, `>` marks the
//! selected row, and a hint such as `h hold` names a key and the op that it sends.

use opgate::Policy;
use opgate::service::internal::{Command, CommandRequest, LocalTransport, open_store};
use opgate::service::{NewSession, Principal};
use serde_json::json;

use crate::fleet::Fleet;
use crate::tmux::Tmux;
use crate::world::wait_until;

#[test]
#[ignore = "needs tmux"]
fn keys_send_only_what_the_policy_allows_there() {
    let fleet = Fleet::new(&["one", "two"]);
    let top = Tmux::start_top(&fleet.dir, &[]);

    top.wait_for("> one running").wait_for("h hold").wait_for_no("r resume");
    top.press("r").wait_for("one: resume is not on offer");

    top.press("h")
        .wait_for("> one paused")
        .wait_for("one: hold accepted")
        .wait_for("r resume")
        .wait_for_no("h hold");
    top.wait_for("pass hold (o-1) from ana");

    top.press("r Enter").wait_for("> one running");
    assert_eq!([fleet.state("one"), fleet.state("two")], ["running", "running"]);

    // The menu of ops offers `redirect` only once the session has an objective.
    top.press("Enter")
        .wait_for("Send to one")
        .type_text("r")
        .wait_for("> r")
        .wait_for_no("redirect");
    top.press("Escape").wait_for_no("Send to one");
    fleet.send("one", "set-objective", json!({"goal": "triage"}));
    fleet.send("one", "set-budget", json!({"turns": 7}));
    top.wait_for("0/7 turns").press("Enter").type_text("redi").wait_for("> redirect");
}

#[test]
#[ignore = "needs tmux"]
fn arguments_are_asked_for_and_can_be_mended() {
    let fleet = Fleet::new(&["one"]);
    let top = Tmux::start_top(&fleet.dir, &[]);

    top.wait_for("h hold")
        .press("Enter")
        .type_text("budget")
        .press("Enter")
        .wait_for("turns (int, optional):");

    // The console refuses a value of the wrong type, and the policy refuses a negative one.
    top.type_text("many").press("Enter").wait_for("`turns`");
    top.press("C-u").type_text("-1").press("Enter").wait_for("refused MALFORMED");

    top.press("C-u 5 Tab 9 Enter").wait_for("0/5 turns, 0/9 tokens").wait_for_no("turns (int");
    top.press("Space").wait_for("var turn_limit = 5");
}

#[test]
#[ignore = "needs tmux"]
fn a_stop_asks_first_and_pasted_text_presses_no_key() {
    let fleet = Fleet::new(&["one"]);
    let top = Tmux::start_top(&fleet.dir, &[]);
    top.wait_for("t terminate");

    // If it were typed, this text would terminate the session and quit.
    top.run(&["set-buffer", "ty hq", ";", "paste-buffer", "-p"]);

    // No key but a plain `y` confirms.
    for refusal in ["t", "Enter", "n", "C-y"] {
        top.press("t").wait_for("terminate one").wait_for("This stops the session");
        top.press(refusal).wait_for_no("This stops the session");
    }
    assert_eq!(fleet.service.status("one").unwrap().revision, 0);

    top.press("t y")
        .wait_for("> one terminating")
        .wait_for("overdue terminate")
        .wait_for("1 op overdue");
}

#[test]
#[ignore = "needs tmux"]
fn the_selection_never_slides() {
    let fleet = Fleet::new(&["one", "two", "three"]);
    let top = Tmux::start_top(&fleet.dir, &[]);
    top.wait_for("h hold").press("Down").wait_for("> two running");

    // The selection follows its session when the rows are reordered.
    fleet.send("three", "set-priority", json!({"priority": 9}));
    wait_until("the order changes", || top.screen().lines().nth(2).unwrap().contains("three"));
    top.press("h").wait_for("> two paused").press("t").wait_for("terminate two");

    // When that session ends, the selection does not pass to a neighbour.
    fleet.service.agent("two").finish().unwrap();
    top.wait_for("2 sessions").press("y").wait_for("two: terminate refused SESSION_STOPPED");
    top.press("h")
        .wait_for("no session is selected")
        .press("t y")
        .wait_for("no session is selected");
    top.press("q").wait_for("status 0");
    assert_eq!([fleet.state("one"), fleet.state("three")], ["running", "running"]);
}

#[test]
#[ignore = "needs tmux"]
fn a_release_does_not_undo_what_happened_since_the_user_looked() {
    let fleet = Fleet::new(&["one"]);
    fleet.send("one", "throttle", json!({}));
    let top = Tmux::start_top(&fleet.dir, &[]);
    top.wait_for("r resume").press("r").wait_for("resume one");

    // Someone else holds the session while the user is about to lift the throttle.
    fleet.send("one", "hold", json!({}));

    top.press("Enter").wait_for("STALE_REVISION");
    assert_eq!(fleet.state("one"), "paused");
}

#[test]
#[ignore = "needs tmux"]
fn a_role_is_offered_only_its_own_ops() {
    let fleet = Fleet::new(&["one"]);

    let top = Tmux::start_top(&fleet.dir, &["--role", "autopilot"]);

    top.wait_for("as autopilot").wait_for("d drain").wait_for_no("t terminate");
    top.press("t").wait_for("terminate is not on offer");
}

#[test]
#[ignore = "needs tmux"]
fn any_vocabulary_gets_keys() {
    let source = r#"reason NO "no" role operator can all
        state open initial refuses NO state shut waits refuses NO state gone final refuses NO
        op close { needs all from open to shut }
        op burn(why: text) { needs all from open, shut to gone }"#;
    let fleet = Fleet::with_policy(Policy::compile("door.opg", source).unwrap(), &["door"]);
    let top = Tmux::start_top(&fleet.dir, &["--all"]);

    top.wait_for("b burn c close").press("c").wait_for("> door shut");

    top.press("b").type_text("cold").press("Enter").wait_for("This stops the session");
    top.press("y").wait_for("> door gone");
}

#[test]
#[ignore = "needs tmux"]
fn one_of_ten_thousand_sessions_can_be_found_and_stopped() {
    let fleet = Fleet::new(&[]);
    // The sessions are created in one batch, which is much faster than one at a time.
    let request = |number| CommandRequest {
        by: Principal::new("ana", "operator"),
        command: Command::Create(Box::new(fleet.new_session(&format!("job-{number}")))),
        can_wait: false,
    };
    let store = LocalTransport::new(open_store(fleet.dir.path("store.db")).unwrap());
    store.execute_all(&Vec::from_iter((0..10_000).map(request))).unwrap();

    let top = Tmux::start_top(&fleet.dir, &[]);
    top.wait_for("10000 sessions").wait_for("t terminate").press("End").wait_for("> job-9999");
    top.type_text("/JOB-4321").press("Enter").wait_for("1 of 10000").wait_for("> job-4321");

    top.press("t y").wait_for("> job-4321 terminating");
    assert_eq!(fleet.state("job-4321"), "terminating");
}

#[test]
#[ignore = "needs tmux"]
fn a_selection_holds_for_the_log_too() {
    let fleet = Fleet::new(&["outside"]);
    let inside = NewSession { lane: Some("auth".into()), ..fleet.new_session("inside") };
    fleet.service.create(inside).unwrap();
    let top = Tmux::start_top(&fleet.dir, &["--lane", "auth"]);
    top.wait_for("inside created");

    fleet.send("outside", "hold", json!({}));
    fleet.service.agent("inside").finish().unwrap();

    top.wait_for("inside pass finish").wait_for("no sessions").wait_for_no("outside");
}

#[test]
#[ignore = "needs tmux"]
fn a_conversation_can_be_told_from_its_delegates() {
    let id = "9fc3b18e-f36d-4ef7-9509-5561c3a459f0";
    let fleet = Fleet::new(&[id, &format!("{id}:a8c1f0e2d4b6a8c1f")]);
    fleet.send(id, "set-budget", json!({"calls": 100}));

    let top = Tmux::start_top(&fleet.dir, &[]);

    // The ids are too long to show whole, and differ only at their ends.
    top.wait_for("> 9fc3b18e")
        .wait_for("c3a459f0 running")
        .wait_for("4b6a8c1f running")
        .wait_for("sent set-budget");
}
