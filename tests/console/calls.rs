//! Answering calls from the console.

use serde_json::json;

use crate::fleet::Fleet;
use crate::tmux::Tmux;

#[test]
#[ignore = "needs tmux"]
fn a_call_is_approved_only_once_its_end_has_been_shown() {
    let fleet = Fleet::of(&["one"]);
    let args = json!({"command": format!("ls{}; the-end", " ".repeat(4_000))});
    assert!(fleet.call("one", "Bash", &args).waiting);
    let top = Tmux::top(&fleet.world, &[]);
    top.sees("h hold").sees("inbox: 1 call").press("Tab Enter").sees("lines 1-").loses("the-end");
    top.press("y").sees("read it to its end first");
    assert_eq!(fleet.waiting(), ["c-1"]);
    top.press("End").sees("the-end").press("y").sees("one: approve applied").sees("inbox: empty");
    assert!(fleet.call("one", "Bash", &args).ruling.passed());
}

#[test]
#[ignore = "needs tmux"]
fn a_call_can_be_changed_or_refused() {
    let fleet = Fleet::of(&["one"]);
    let (first, second) = (json!({"to": "all"}), json!({"to": "press"}));
    assert!(
        fleet.call("one", "mail", &first).waiting && fleet.call("one", "mail", &second).waiting
    );
    let top = Tmux::top(&fleet.world, &[]);
    top.sees("h hold").sees("inbox: 2 calls").press("Tab e").sees(r#"│ {"to":"all"}"#);
    top.press("BSpace BSpace Enter").sees("this is no JSON object");
    top.write(r#"-staff"}"#).press("Enter").sees("These are your arguments").sees("│ all-staff");
    top.press("y").sees("inbox: 1 call");
    assert_eq!(fleet.call("one", "mail", &first).args.unwrap().value(), json!({"to": "all-staff"}));

    top.press("Down d").sees("deny c-2 of one").write("not yet").press("Enter");
    top.sees("inbox: empty");
    assert_eq!(
        fleet.call("one", "mail", &second).ruling.message(),
        "ana denied this call: not yet"
    );
}

#[test]
#[ignore = "needs tmux"]
fn an_agent_cannot_swap_the_call_that_is_being_read() {
    let fleet = Fleet::of(&["one"]);
    fleet.call("one", "Bash", &json!({"command": "ls"}));
    let top = Tmux::top(&fleet.world, &[]);
    top.sees("h hold").sees("inbox: 1 call").press("Tab Enter").sees("│ ls").sees("y approve");
    fleet.service.agent("one").withdraw("c-1").unwrap();
    fleet.call("one", "Bash", &json!({"command": "something else"}));
    top.press("y").sees("refused UNKNOWN_CALL").sees("one c-2");
    top.press("Enter y").sees("no call is selected");
    assert_eq!(fleet.waiting(), ["c-2"]);
}
