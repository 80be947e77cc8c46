//! The lints on a policy's lifecycle: its states, ops, trips and requirements.
//!
//! A trip is an op that the policy sends by itself. A kill is an op that `provides` a kill level.

use crate::{codes, findings, lint};

/// The first line of a policy that builds on `std/control`.
const CONTROL: &str = "use \"std/control\"\n";

#[test]
fn a_dead_end_that_a_var_makes_is_shown_with_its_ops() {
    let text =
        "role operator can control  state running initial  state stopped final refuses REFUSED
        var locked: bool = false
        op lock { needs control from running set locked = true }
        op stop { needs control from running to stopped refuse REFUSED when locked }";

    let expected =
        "dead-end: no final state can be reached from `running` after `operator` sends `lock`";
    assert_eq!(findings(text), [expected]);

    // The lint doesn't report a dead end that depends on a number, which it can't track.
    let on_data = text.replace("set locked = true", "set locked = used.turns < 0");
    assert_eq!(findings(&on_data), [""; 0]);
}

#[test]
fn an_op_never_passes_if_no_reachable_state_lets_it() {
    let op =
        |clauses| format!("{CONTROL}op mine {{ needs control refuse REFUSED in live {clauses} }}");

    assert_eq!(codes(&op("from throttled when not slowed")), ["op-never-passes"]);
    assert_eq!(codes(&op("from live refuse REFUSED when role == operator")), ["op-never-passes"]);
    assert_eq!(codes(&op("from paused when not slowed")), [""; 0]);
}

#[test]
fn a_from_is_hidden_only_if_it_is_in_all_its_states() {
    let op = |clauses| {
        format!("{CONTROL}op mine(n: int) {{ needs control refuse REFUSED in live {clauses} }}")
    };

    for (clauses, is_hidden) in [
        ("from live from paused to running", true),
        ("from paused to running from live", false),
        ("from running from paused from running, paused to draining when args.n > 1", true),
        ("from live when args.n > 0 from live when args.n <= 0 from live to paused", true),
        ("from live when args.n > 0 from live when args.n < 0 from live to paused", false),
        ("from throttled when slowed from throttled to paused", true),
    ] {
        let expected = if is_hidden { &["hidden-from"][..] } else { &[] };
        assert_eq!(codes(&op(clauses)), expected, "{clauses}");
    }
}

#[test]
fn a_rule_that_lets_an_agent_block_a_built_in_kill_is_blamed() {
    let text = format!(
        "{CONTROL}var tainted: bool = false  tool browse(link: url) fetches link
         rule taints: on fetch then set tainted = true
         rule keep-going: fail on op terminate when tainted"
    );

    let reported = lint(&text);

    assert_eq!(
        (reported.len(), reported[0].code, reported[0].position.line),
        (1, "blockable-kill", 4)
    );
    assert_eq!(reported[0].help.as_deref(), Some("it is refused after `agent` calls `browse`"));
}

#[test]
fn a_kill_is_blocked_through_a_trip_but_not_if_it_can_be_reopened() {
    let text = "role operator can control  role agent can report untrusted
        var asked: bool = false  var shield: bool = false  var cut: bool = false
        op ask { needs report from running set asked = true }
        op raise { needs control from running set shield = true }
        trip shielding: send raise because REFUSED when asked
        op isolate { needs control from running refuse REFUSED when shield set cut = true provides isolate }";

    assert_eq!(codes(text), ["blockable-kill"]);

    let reopened = text.replace("when shield", "when shield and not forced")
        + " var forced: bool = false op force { needs control from running set forced = true }";
    assert_eq!(codes(&reopened), [""; 0]);
}

#[test]
fn an_untrusted_approver_is_found_beside_a_built_in_op() {
    let text = format!("{CONTROL}role helper can approve untrusted");
    assert_eq!(codes(&text), ["untrusted-approver"]);
    assert_eq!(codes(&format!("{text} rule no: fail on op approve when role == helper")), [""; 0]);
}

#[test]
fn a_trip_that_undoes_a_built_in_one_is_found() {
    let trip = |when| format!("{CONTROL}trip wake: send resume because STALLED when {when}");

    let reported = findings(&trip("state == paused"));
    assert!(
        reported.contains(&"fighting-trips: `refusal-storm` and `wake` undo each other".to_owned())
    );

    assert_eq!(findings(&trip("state == paused and used.in_state > 5m")), [""; 0]);

    // A trip fires once when its condition becomes true. This one has fired before the session is
    // paused, and doesn't fire again.
    assert_eq!(findings(&trip("used.turns == 3")), [""; 0]);
}

#[test]
fn a_fight_is_found_among_hundreds_of_trips() {
    let trip = |at: usize| {
        let op = ["throttle", "resume"][at % 2];
        format!("trip t{at}: send {op} because STALLED when used.turns > {at}\n")
    };
    let policy = format!("{CONTROL}{}", (0..200).map(trip).collect::<String>());

    assert!(codes(&policy).contains(&"fighting-trips"));
}

#[test]
fn requirements_that_nothing_matches() {
    for (claim, is_vacuous) in [
        ("never state == paused and state == running", true),
        ("never state == throttled and not slowed", false),
        ("once state == throttled and not slowed never isolated", true),
        ("once state == stopped never state == running", false),
        ("agent cannot cause slowed or state != throttled", true),
        ("agent cannot cause state == throttled and not slowed", false),
        ("operator can force isolated or not isolated within 1", true),
    ] {
        let expected = if is_vacuous { &["vacuous-requirement"][..] } else { &[] };
        assert_eq!(codes(&format!("{CONTROL}require r: {claim}")), expected, "{claim}");
    }
}
