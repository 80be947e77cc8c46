//! Sending ops from the console.

use opgate::Policy;
use opgate::service::internal::{Command, CommandRequest, LocalTransport, open_store};
use opgate::service::{NewSession, Principal};
use serde_json::json;

use crate::fleet::Fleet;
use crate::tmux::Tmux;
use crate::world::until;

#[test]
#[ignore = "needs tmux"]
fn keys_send_only_what_the_policy_allows_there() {
    let fleet = Fleet::of(&["one", "two"]);
    let top = Tmux::top(&fleet.world, &[]);
    top.sees("> one running").sees("h hold").loses("r resume");
    top.press("r").sees("one: resume is not on offer");
    top.press("h").sees("> one paused").sees("one: hold accepted").sees("r resume").loses("h hold");
    top.sees("pass hold (o-1) from ana");
    top.press("r Enter").sees("> one running");
    assert_eq!([fleet.state("one"), fleet.state("two")], ["running", "running"]);

    top.press("Enter").sees("Send to one").write("r").sees("> r").loses("redirect");
    top.press("Escape").loses("Send to one");
    fleet.send("one", "set-objective", json!({"goal": "triage"}));
    fleet.send("one", "set-budget", json!({"turns": 7}));
    top.sees("0/7 turns").press("Enter").write("redi").sees("> redirect");
}

#[test]
#[ignore = "needs tmux"]
fn arguments_are_asked_for_and_can_be_mended() {
    let fleet = Fleet::of(&["one"]);
    let top = Tmux::top(&fleet.world, &[]);
    top.sees("h hold").press("Enter").write("budget").press("Enter").sees("turns (int, optional):");
    top.write("many").press("Enter").sees("`turns`");
    top.press("C-u").write("-1").press("Enter").sees("refused MALFORMED");
    top.press("C-u 5 Tab 9 Enter").sees("0/5 turns, 0/9 tokens").loses("turns (int");
    top.press("Space").sees("var turn_limit = 5");
}

#[test]
#[ignore = "needs tmux"]
fn a_stop_asks_first_and_pasted_text_presses_no_key() {
    let fleet = Fleet::of(&["one"]);
    let top = Tmux::top(&fleet.world, &[]);
    top.sees("t terminate");
    top.run(&["set-buffer", "ty hq", ";", "paste-buffer", "-p"]);
    for refusal in ["t", "Enter", "n", "C-y"] {
        top.press("t").sees("terminate one").sees("This stops the session");
        top.press(refusal).loses("This stops the session");
    }
    assert_eq!(fleet.service.status("one").unwrap().revision, 0);
    top.press("t y").sees("> one terminating").sees("overdue terminate").sees("1 op overdue");
}

#[test]
#[ignore = "needs tmux"]
fn the_selection_never_slides() {
    let fleet = Fleet::of(&["one", "two", "three"]);
    let top = Tmux::top(&fleet.world, &[]);
    top.sees("h hold").press("Down").sees("> two running");
    fleet.send("three", "set-priority", json!({"priority": 9}));
    until("the order changes", || top.screen().lines().nth(2).unwrap().contains("three"));
    top.press("h").sees("> two paused").press("t").sees("terminate two");

    fleet.service.agent("two").finish().unwrap();
    top.sees("2 sessions").press("y").sees("two: terminate refused SESSION_STOPPED");
    top.press("h").sees("no session is selected").press("t y").sees("no session is selected");
    top.press("q").sees("status 0");
    assert_eq!([fleet.state("one"), fleet.state("three")], ["running", "running"]);
}

#[test]
#[ignore = "needs tmux"]
fn a_release_does_not_undo_what_happened_since_the_user_looked() {
    let fleet = Fleet::of(&["one"]);
    fleet.send("one", "throttle", json!({}));
    let top = Tmux::top(&fleet.world, &[]);
    top.sees("r resume").press("r").sees("resume one");
    fleet.send("one", "hold", json!({}));
    top.press("Enter").sees("STALE_REVISION");
    assert_eq!(fleet.state("one"), "paused");
}

#[test]
#[ignore = "needs tmux"]
fn a_role_is_offered_only_its_own_ops() {
    let fleet = Fleet::of(&["one"]);
    let top = Tmux::top(&fleet.world, &["--role", "autopilot"]);
    top.sees("as autopilot").sees("d drain").loses("t terminate");
    top.press("t").sees("terminate is not on offer");
}

#[test]
#[ignore = "needs tmux"]
fn any_vocabulary_gets_keys() {
    let source = r#"reason NO "no" role operator can all
        state open initial refuses NO state shut waits refuses NO state gone final refuses NO
        op close { needs all from open to shut }
        op burn(why: text) { needs all from open, shut to gone }"#;
    let fleet = Fleet::under(Policy::compile("door.opg", source).unwrap(), &["door"]);
    let top = Tmux::top(&fleet.world, &["--all"]);
    top.sees("b burn c close").press("c").sees("> door shut");
    top.press("b").write("cold").press("Enter").sees("This stops the session");
    top.press("y").sees("> door gone");
}

#[test]
#[ignore = "needs tmux"]
fn one_of_ten_thousand_sessions_can_be_found_and_stopped() {
    let fleet = Fleet::of(&[]);
    let request = |number| CommandRequest {
        by: Principal::new("ana", "operator"),
        command: Command::Create(Box::new(fleet.session(&format!("job-{number}")))),
        can_wait: false,
    };
    let store = LocalTransport::new(open_store(fleet.world.path("store.db")).unwrap());
    store.execute_all(&Vec::from_iter((0..10_000).map(request))).unwrap();
    let top = Tmux::top(&fleet.world, &[]);
    top.sees("10000 sessions").sees("t terminate").press("End").sees("> job-9999");
    top.write("/JOB-4321").press("Enter").sees("1 of 10000").sees("> job-4321");
    top.press("t y").sees("> job-4321 terminating");
    assert_eq!(fleet.state("job-4321"), "terminating");
}

#[test]
#[ignore = "needs tmux"]
fn a_selection_holds_for_the_log_too() {
    let fleet = Fleet::of(&["outside"]);
    let inside = NewSession { lane: Some("auth".into()), ..fleet.session("inside") };
    fleet.service.create(inside).unwrap();
    let top = Tmux::top(&fleet.world, &["--lane", "auth"]);
    top.sees("inside created");
    fleet.send("outside", "hold", json!({}));
    fleet.service.agent("inside").finish().unwrap();
    top.sees("inside pass finish").sees("no sessions").loses("outside");
}

#[test]
#[ignore = "needs tmux"]
fn a_conversation_can_be_told_from_its_delegates() {
    let id = "9fc3b18e-f36d-4ef7-9509-5561c3a459f0";
    let fleet = Fleet::of(&[id, &format!("{id}:a8c1f0e2d4b6a8c1f")]);
    fleet.send(id, "set-budget", json!({"calls": 100}));
    let top = Tmux::top(&fleet.world, &[]);
    top.sees("> 9fc3b18e")
        .sees("c3a459f0 running")
        .sees("4b6a8c1f running")
        .sees("sent set-budget");
}
