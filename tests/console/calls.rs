//! Tests of approving, editing and denying calls in the console's inbox.

use serde_json::json;

use crate::fleet::Fleet;
use crate::tmux::Tmux;

#[test]
#[ignore = "needs tmux"]
fn a_call_is_approved_only_once_its_end_has_been_shown() {
    let fleet = Fleet::new(&["one"]);
    let args = json!({"command": format!("ls{}; the-end", " ".repeat(4_000))});
    assert!(fleet.call("one", "Bash", &args).waiting);
    let top = Tmux::start_top(&fleet.dir, &[]);

    // The spaces push the end of the command off the first page.
    top.wait_for("h hold")
        .wait_for("inbox: 1 call")
        .press("Tab Enter")
        .wait_for("lines 1-")
        .wait_for_no("the-end");
    top.press("y").wait_for("read it to its end first");
    assert_eq!(fleet.inbox_ids(), ["c-1"]);

    top.press("End")
        .wait_for("the-end")
        .press("y")
        .wait_for("one: approve applied")
        .wait_for("inbox: empty");
    assert!(fleet.call("one", "Bash", &args).ruling.passed());
}

#[test]
#[ignore = "needs tmux"]
fn a_call_can_be_changed_or_refused() {
    let fleet = Fleet::new(&["one"]);
    let first = json!({"to": "all"});
    let second = json!({"to": "press"});
    assert!(fleet.call("one", "mail", &first).waiting);
    assert!(fleet.call("one", "mail", &second).waiting);
    let top = Tmux::start_top(&fleet.dir, &[]);

    // The first call is edited. Text that is not JSON is refused, and can be corrected.
    top.wait_for("h hold").wait_for("inbox: 2 calls").press("Tab e").wait_for(r#"│ {"to":"all"}"#);
    top.press("BSpace BSpace Enter").wait_for("this is no JSON object");
    top.type_text(r#"-staff"}"#)
        .press("Enter")
        .wait_for("These are your arguments")
        .wait_for("│ all-staff");
    top.press("y").wait_for("inbox: 1 call");
    assert_eq!(fleet.call("one", "mail", &first).args.unwrap().value(), json!({"to": "all-staff"}));

    // The second call is denied, with a note.
    top.press("Down d").wait_for("deny c-2 of one").type_text("not yet").press("Enter");
    top.wait_for("inbox: empty");
    assert_eq!(
        fleet.call("one", "mail", &second).ruling.message(),
        "ana denied this call: not yet"
    );
}

#[test]
#[ignore = "needs tmux"]
fn an_agent_cannot_swap_the_call_that_is_being_read() {
    let fleet = Fleet::new(&["one"]);
    fleet.call("one", "Bash", &json!({"command": "ls"}));
    let top = Tmux::start_top(&fleet.dir, &[]);
    top.wait_for("h hold")
        .wait_for("inbox: 1 call")
        .press("Tab Enter")
        .wait_for("│ ls")
        .wait_for("y approve");

    // The agent replaces the call while the user reads it.
    fleet.service.agent("one").withdraw("c-1").unwrap();
    fleet.call("one", "Bash", &json!({"command": "something else"}));

    top.press("y").wait_for("refused UNKNOWN_CALL").wait_for("one c-2");
    top.press("Enter y").wait_for("no call is selected");
    assert_eq!(fleet.inbox_ids(), ["c-2"]);
}
