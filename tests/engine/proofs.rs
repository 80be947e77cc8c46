//! The prover, which explores a policy's states to check its `require` declarations.
//!
//! A requirement is proved, refuted with a trace of moves, or unknown. A move is an op, a call, or
//! a trip, which is an op that the policy sends by itself. The prover tracks the state and the
//! finite vars exactly. All else, such as numbers, is data, and a condition on data may go either
//! way.

use opgate::check::{CheckOptions, Proof, ProofStatus};

use crate::support::{TOUR, compile};

/// The roles, states and vars that most tests here add their declarations to.
const BASE: &str = r#"
reason NO "no"
role boss can rule
role clerk can file
role agent can work untrusted
state open initial refuses NO
state shut refuses NO
var a: bool = false
var b: bool = false
var n: int = 0
"#;

/// Checks the requirement `claim` of the policy that is [`BASE`] and `declarations`.
fn proof(declarations: &str, claim: &str) -> Proof {
    let policy = compile(&format!("{BASE}{declarations}\nrequire it: {claim}"));
    policy.prove(&CheckOptions::default()).requirements.remove(0)
}

/// Sums up [`proof`] as `proved`, `unknown`, or the refuting trace, such as `[mark t?]`.
///
/// A trace names each move's trip, op or tool, with a `?` if the move depends on data. The trace
/// `[]` means that the initial state refutes the claim.
fn outcome(declarations: &str, claim: &str) -> String {
    let proof = proof(declarations, claim);
    let Some(trace) = proof.trace else {
        return format!("{:?}", proof.status).to_lowercase();
    };

    let mut moves = Vec::new();
    for step in trace {
        let name = step.trip.or(step.op).or(step.tool).unwrap();
        let suffix = if step.depends_on_data { "?" } else { "" };
        moves.push(name + suffix);
    }
    format!("[{}]", moves.join(" "))
}

/// Writes Lamport's TwoPhase specification of two-phase commit as a policy, with the given number
/// of resource managers.
///
/// The policy's state is that of the transaction manager. Its commit and abort messages need no
/// vars, because they are sent exactly when it decides.
fn two_phase(managers: usize) -> String {
    let join_managers = |text_of: &dyn Fn(usize) -> String, separator: &str| {
        (1..=managers).map(text_of).collect::<Vec<_>>().join(separator)
    };
    let heard = join_managers(&|i| format!("heard{i}"), " and ");
    let phases = join_managers(&|i| format!("rm{i}"), ", ");
    let declare_manager = |i| {
        format!(
            "var rm{i}: Phase = working  var sent{i}: bool = false  var heard{i}: bool = false
             op prepare{i} {{ needs act from any_state when rm{i} == working set rm{i} = prepared set sent{i} = true }}
             op quit{i} {{ needs act from any_state when rm{i} == working set rm{i} = undone }}
             op hear{i} {{ needs act from undecided when sent{i} set heard{i} = true }}
             op keep{i} {{ needs act from committed set rm{i} = done }}
             op drop{i} {{ needs act from aborted set rm{i} = undone }}"
        )
    };

    format!(
        r#"reason NO "no"  role node can act  enum Phase = working, prepared, done, undone
        state undecided initial refuses NO  state committed refuses NO  state aborted refuses NO
        group any_state = undecided, committed, aborted
        op commit {{ needs act from undecided to committed when {heard} }}
        op abort {{ needs act from undecided to aborted }}
        require consistent: never done in [{phases}] and undone in [{phases}]
        {}"#,
        join_managers(&declare_manager, "\n")
    )
}

#[test]
fn two_phase_commit_has_its_published_state_counts() {
    for (managers, states) in [(3, 288), (5, 8_832)] {
        let proofs = compile(&two_phase(managers)).prove(&CheckOptions::default());
        assert_eq!((proofs.states, proofs.all_proved()), (Some(states), true));
    }

    // A transaction manager that commits without hearing from the first manager is inconsistent.
    let hasty = two_phase(3).replace("when heard1 and", "when");
    let proofs = compile(&hasty).prove(&CheckOptions::default());
    let trace = proofs.requirements[0].trace.as_ref().unwrap();
    assert_eq!(trace.len(), 7);
}

#[test]
fn past_the_state_limit_nothing_is_proved() {
    let policy = compile(TOUR);
    let mut options = CheckOptions::default();

    // The tour has exactly this many states.
    options.limits.max_states = 60;
    assert!(policy.prove(&options).all_proved());

    options.limits.max_states = 59;
    let proofs = policy.prove(&options);
    assert!(proofs.states.is_none());
    assert!(proofs.requirements.iter().all(|proof| proof.status == ProofStatus::Unknown));
}

#[test]
fn never_gives_a_shortest_trace() {
    let ops = "op one { needs rule from open set a = true }
               op two { needs rule from open when a set b = true }
               op shut { needs rule from open to shut when b }";

    assert_eq!(outcome(ops, "never state == shut"), "[one two shut]");
    assert_eq!(
        outcome(
            &format!("{ops} op slam {{ needs work from open to shut }}"),
            "never state == shut"
        ),
        "[slam]"
    );
    assert_eq!(outcome(ops, "never b and not a"), "proved");
    assert_eq!(outcome(ops, "never not a"), "[]");
}

#[test]
fn once_follows_paths_from_every_state_that_matches() {
    let ops =
        "op on { needs rule from open set a = true } op shut { needs rule from open to shut }";

    assert_eq!(outcome(ops, "once a never not a"), "proved");
    assert_eq!(
        outcome(
            &format!("{ops} op off {{ needs rule from shut set a = false }}"),
            "once a never not a"
        ),
        "[on shut off]"
    );
    assert_eq!(outcome(ops, "once a never a"), "[on]");
}

#[test]
fn data_may_go_either_way() {
    assert_eq!(outcome("op x { needs work from open when n > 5 set a = true }", "never a"), "[x?]");
    assert_eq!(
        outcome("op x { needs work from open when b and n > 5 set a = true }", "never a"),
        "proved"
    );
    assert_eq!(
        outcome("op x(v: int) { needs work from open set a = args.v == 7 }", "never a"),
        "[x?]"
    );
    assert_eq!(
        outcome(
            "op x(v: bool) { needs work from open set a = args.v set b = args.v }",
            "never a != b"
        ),
        "proved"
    );
    assert_eq!(
        outcome("op x(v: bool?) { needs work from open set a = not has args.v }", "never a"),
        "[x]"
    );
    assert_eq!(
        outcome("op x { needs work from open set a = true when used.turns > 1 }", "never a"),
        "[x?]"
    );
}

#[test]
fn a_call_applies_any_rules_that_could_match_together() {
    let rules = "tool t(v: int) rule ok: pass on t
                 rule x: on t when args.v > 1 then set a = true
                 rule y: on t when args.v < 9 then set b = true";

    for claim in ["never a and b", "never a and not b", "agent cannot cause b"] {
        assert_eq!(outcome(rules, claim), "[t?]", "{claim}");
    }
    assert_eq!(outcome(rules, "boss cannot cause a"), "proved");
    assert_eq!(outcome("rule x: fail NO on any then set a = true", "never a"), "[*]");
    assert_eq!(
        outcome("tool t() rule x: fail NO on t rule y: on t then set a = true", "never a"),
        "proved"
    );
}

#[test]
fn with_no_untrusted_role_a_call_is_everyones_move() {
    let policy = "role one can x var a: bool = false rule r: pass on any then set a = true require it: one cannot cause a";

    let proofs = compile(policy).prove(&CheckOptions::default());

    assert_eq!(proofs.requirements[0].status, ProofStatus::Refuted);
}

#[test]
fn a_trip_is_the_move_of_whoever_makes_it_due() {
    let shut = "op shut { needs rule from open to shut }";

    let by_var = format!(
        "{shut} op mark {{ needs file from open set a = true }} trip t: send shut because NO when a"
    );
    assert_eq!(outcome(&by_var, "clerk cannot cause state == shut"), "[mark t]");
    assert_eq!(outcome(&by_var, "agent cannot cause state == shut"), "[mark t]");

    let by_data = format!(
        "{shut} op add {{ needs file from open set n = 1 }} trip t: send shut because NO when n > 0"
    );
    assert_eq!(outcome(&by_data, "clerk cannot cause state == shut"), "[add t?]");

    let unrelated = format!(
        "{shut} op mark {{ needs file from open set a = true }} trip t: send shut because NO when n > 0"
    );
    assert_eq!(outcome(&unrelated, "clerk cannot cause state == shut"), "proved");
}

#[test]
fn a_trip_stays_a_roles_move_through_other_trips_and_other_roles() {
    let ops = "op mark { needs file from open set a = true } op next { needs rule from open set b = true }";

    let chain = format!(
        "{ops} op shut {{ needs rule from open to shut }}
         trip t: send next because NO when a  trip u: send shut because NO when b"
    );
    assert_eq!(outcome(&chain, "clerk cannot cause state == shut"), "[mark t u]");

    // The trip is due after `mark`, but its op passes only once another role has sent `next`.
    let late = format!(
        "{ops} op shut {{ needs rule from open to shut when b }} trip t: send shut because NO when a"
    );
    let trace = outcome(&late, "clerk cannot cause state == shut");
    assert!(["[mark next t]", "[next mark t]"].contains(&trace.as_str()));
}

#[test]
fn forcing_relies_only_on_ops_that_always_work() {
    let claim = "boss can force state == shut within 1";

    assert_eq!(outcome("op x { needs rule from open to shut }", claim), "proved");
    assert_eq!(outcome("op x { needs rule from open to shut refuse NO when n > 3 }", claim), "[]");
    assert_eq!(outcome("op x { needs rule from open to shut set n = n + 1 }", claim), "[]");
    assert_eq!(
        outcome(
            "op x { needs rule from open to shut } rule r: fail NO on op any when n > 3",
            claim
        ),
        "[]"
    );

    let blocked = "op x { needs rule from open to shut when not a } op jam { needs work from open set a = true }";
    assert_eq!(outcome(blocked, claim), "[jam]");
    assert_eq!(outcome("op x { needs file from open to shut }", claim), "[]");
}

#[test]
fn the_untrusted_move_between_the_ops_that_force() {
    let ops = "op arm { needs rule from open set a = true } op fire { needs rule from open to shut when a }";
    let claim = |within| format!("boss can force state == shut within {within}");

    assert_eq!(outcome(ops, &claim(1)), "[]");
    assert_eq!(outcome(ops, &claim(2)), "proved");
    assert_eq!(
        outcome(&format!("{ops} op undo {{ needs file from open set a = false }}"), &claim(2)),
        "proved"
    );

    // Unlike the trusted clerk, the agent and the trips may undo `arm` before every `fire`.
    for undo in [
        "op undo { needs work from open set a = false }",
        "rule undo: pass on any then set a = false",
        "op undo { needs file from open set a = false } trip t: send undo because NO when n > 0",
    ] {
        assert_eq!(outcome(&format!("{ops} {undo}"), &claim(1_000_000_000)), "[]", "{undo}");
    }
}

#[test]
fn an_op_that_a_trip_undoes_at_once_forces_nothing() {
    let ops =
        "op on { needs rule from open set a = true } op off { needs rule from open set a = false }";
    assert_eq!(
        outcome(&format!("{ops} trip t: send off because NO when a"), "boss can force a within 1"),
        "[]"
    );
    assert_eq!(
        outcome(
            &format!("{ops} trip t: send off because NO when n > 0"),
            "boss can force a within 1"
        ),
        "proved"
    );
}

#[test]
fn a_timer_waits_only_if_the_op_starts_it_afresh() {
    // `used.in_state` restarts from zero only when the op changes the state.
    let outcome_with = |to, when| {
        let ops = format!(
            "op on {{ needs rule from open {to} from shut to open set a = true }}
             op off {{ needs rule from open, shut set a = false }}
             trip t: send off because NO when {when}"
        );
        outcome(&ops, "boss can force a within 1")
    };

    assert_eq!(outcome_with("to shut", "a and used.in_state >= 1m"), "proved");
    assert_eq!(outcome_with("", "a and used.in_state >= 1m"), "[]");
    assert_eq!(outcome_with("to shut", "a and used.in_state < 1m"), "[]");
    assert_eq!(outcome_with("to shut", "a or used.in_state >= 1m"), "[]");
}

#[test]
fn a_node_requirement_without_a_topology_is_unknown() {
    assert_eq!(proof("", "node where kind == agent has hard_stop").status, ProofStatus::Unknown);
}

#[test]
fn more_finite_vars_than_fit_prove_nothing() {
    let vars: String = (0..130).map(|i| format!("var v{i}: bool = false\n")).collect();
    let sets: String = (0..130).map(|i| format!("set v{i} = true\n")).collect();

    assert_eq!(
        outcome(&format!("{vars} op x {{ needs rule from open {sets} }}"), "never a"),
        "unknown"
    );

    // Vars that nothing sets don't count.
    assert_eq!(outcome(&vars, "never a"), "proved");
}
