//! Tests of the three requirements that a policy can state about nodes: `has` a kill path,
//! `cannot reach node where …`, and `cannot reach its kill paths`.

use opgate::reach::Analysis;
use opgate::risk::Scorer;

use crate::command::TestFolder;
use crate::{TODAY, TOUR_POLICY, build_system, compile};

/// A topology with one edge, by which `agent` sends mail out of the organisation.
const MAILER: &str = r#"
node.agent = { kind = "agent" }
node.other = { kind = "agent" }
node.inbox = { kind = "queue" }
node.mail = { kind = "channel", external = true }
[[edge]]
from = "agent"
to = "mail"
tool = "send_email"
"#;

/// Audits a topology, and returns the status of the policy's last requirement followed by its
/// violations. The status is `Vacuous` if the requirement applies to nothing.
fn prove(topology: &str, policy: &str) -> Vec<String> {
    let system = build_system(topology);
    let policy = compile(policy);
    let analysis = Analysis::new(&system, &policy);
    let report = opgate::audit::audit(&analysis, &policy, &Scorer::standard(), TODAY);

    let proof = report.requirements.last().unwrap();
    let status = if proof.vacuous { "Vacuous".to_owned() } else { format!("{:?}", proof.status) };
    assert_eq!(proof.passes(), status == "Proved");

    let mut lines = vec![status];
    lines.extend(proof.violations.iter().map(ToString::to_string));
    lines
}

/// Proves the requirement `node where CLAIM` under the tour's policy, as [`prove`] does.
fn prove_with_tour(topology: &str, claim: &str) -> Vec<String> {
    prove(topology, &format!("{TOUR_POLICY}\nrequire it: node where {claim}"))
}

#[test]
fn a_kill_path_must_be_there_count_and_be_recent() {
    let prove_stop = |stop: &str| {
        let topology = format!("[node.a]\nkind = 'agent'\n{stop}");
        prove_with_tour(&topology, "kind == agent has hard_stop tested within 180d").join(": ")
    };

    // The first date is exactly 180 days before today.
    assert_eq!(prove_stop("kill.hard_stop = { op = 'terminate', tested = 2026-07-05 }"), "Proved");
    assert_eq!(prove_stop("kill.hard_stop = { how = 'kill -9', tested = 2027-01-01 }"), "Proved");

    for (stop, fault) in [
        ("", "has no hard_stop"),
        ("kill.hard_stop = { op = 'terminate', tested = 2026-07-04 }", "181 days ago"),
        ("kill.hard_stop = { op = 'terminate' }", "has never tested its hard_stop"),
        ("kill.hard_stop = { how = 'TBD', tested = 2027-01-01 }", "is a placeholder"),
        ("kill.hard_stop = { op = 'hold', how = 'x', tested = 2027-01-01 }", "does not provide"),
        ("kill.hard_stop = { op = 'termnate', tested = 2027-01-01 }", "mean `terminate`?"),
    ] {
        let answer = prove_stop(stop);
        assert!(answer.starts_with("Refuted: a ") && answer.contains(fault), "{answer}");
    }
}

#[test]
fn reach_is_forbidden_in_the_states_named() {
    let claim = |when: &str| format!("name == \"agent\" cannot reach node where external {when}");

    assert_eq!(
        prove_with_tour(MAILER, &claim("")),
        ["Refuted", "agent reaches mail: agent → mail"]
    );
    assert_eq!(prove_with_tour(MAILER, &claim("when tainted")), ["Proved"]);
    assert_eq!(prove_with_tour(MAILER, &claim("when isolated or state == paused")), ["Proved"]);
    assert_eq!(prove_with_tour(MAILER, &claim("when tainted or autonomy == ask"))[0], "Refuted");
}

#[test]
fn another_agent_on_the_path_has_a_session_of_its_own() {
    let topology = format!(
        "{MAILER}[[edge]]\nfrom = 'agent'\nto = 'inbox'\n\
         [[edge]]\nfrom = 'other'\nto = 'inbox'\naccess = 'read'\n\
         [[edge]]\nfrom = 'other'\nto = 'mail'\ntool = 'send_email'"
    );

    // A tainted agent can't send mail, but the agent that reads its inbox need not be tainted.
    assert_eq!(
        prove_with_tour(&topology, "kind == agent cannot reach node where external when tainted"),
        ["Refuted", "agent reaches mail: agent → inbox → other → mail"]
    );
}

#[test]
fn a_state_condition_carries_over_to_a_nodes_own_policy_by_name() {
    let claim = "name == \"agent\" cannot reach node where external when isolated";

    for (own, status) in [
        (r#"use "std/control""#, "Proved"),
        (r#"use "std/control" except cut-off"#, "Refuted"),
        ("tool send_email() rule r: pass on send_email", "Refuted"),
    ] {
        // The first node, which is `agent`, gets a policy of its own.
        let topology = MAILER.replacen(" }", &format!(", policy = '{own}' }}"), 1);

        assert_eq!(prove_with_tour(&topology, claim)[0], status, "{own}");
    }
}

#[test]
fn a_policy_of_requirements_alone_closes_no_gate() {
    let policy = "require it: node where kind == agent cannot reach node where external";

    assert_eq!(prove(MAILER, policy)[0], "Refuted");
}

#[test]
fn a_gate_that_only_an_operator_can_open_is_still_a_path() {
    let policy = "use \"std/control\"\nreason NO \"no\"\nrule r: fail NO on any when autonomy < free\n\
        require it: node where kind == agent cannot reach node where external";

    assert_eq!(prove(MAILER, policy)[0], "Refuted");
}

#[test]
fn a_node_must_not_be_able_to_change_its_kill_paths() {
    let prove_via = |via: &str, access: &str| {
        let topology = format!(
            "node.a = {{ kind = 'agent', kill.isolate = {{ how = 'firewall', via = '{via}' }} }}\n\
             node.ci.kind = 'service'\nnode.wall.kind = 'service'\n\
             edge = [{{ from = 'a', to = 'ci' }}, {{ from = 'ci', to = 'wall', access = '{access}' }}]"
        );
        prove_with_tour(&topology, "kind == agent cannot reach its kill paths")
    };

    assert_eq!(prove_via("wall", "read"), ["Proved"]);
    assert_eq!(
        prove_via("wall", "write")[1],
        "a can change wall, which its isolate goes via: a → ci → wall"
    );
    assert_eq!(prove_via("a", "read")[1], "a is itself what its isolate goes via");
}

#[test]
fn conditions_read_every_field_of_a_node() {
    let topology = "node.a = { kind = 'host', tags = ['prod'], permissions = ['root', 'db-read'] }\n\
        node.b = { kind = 'api', external = true }\nedge = [{ from = 'a', to = 'b' }]";

    // Each condition selects the node `a` and no other.
    for condition in [
        "kind == host",
        "\"prod\" in tags",
        "not external",
        "any it in permissions: it matches \"db-*\"",
        "risk_score == 19",
    ] {
        assert_eq!(
            prove_with_tour(topology, &format!("{condition} has isolate")),
            ["Refuted", "a has no isolate"]
        );
    }

    // A condition that overflows has no answer.
    assert_eq!(
        prove_with_tour(topology, "risk_score * 9223372036854775807 < 0 has isolate"),
        ["Unknown"]
    );
}

#[test]
fn a_requirement_about_nothing_does_not_pass() {
    for claim in [
        "kind == host has isolate",
        "kind == agent cannot reach node where \"ppi\" in tags",
        "kind == agent cannot reach node where external when tainted and not tainted",
    ] {
        assert_eq!(prove_with_tour(MAILER, claim), ["Vacuous"], "{claim}");
    }
}

#[test]
fn check_proves_them_on_a_topology_and_not_without() {
    let folder =
        TestFolder::new().with_file("both.opg", "use \"./tour.opg\"\nuse \"std/kill-paths\"");
    let exit_code_and_status = |more: &str| {
        let output = folder.run(&format!("check both.opg --format json {more}"));
        let report = output.json();
        let requirements = report["requirements"].as_array().unwrap();
        let found = requirements
            .iter()
            .find(|requirement| requirement["name"] == "hard-stop-tested")
            .unwrap();
        (output.status, found["status"].as_str().unwrap().to_owned())
    };

    assert_eq!(exit_code_and_status("--topology tour.toml"), (0, "proved".into()));
    assert_eq!(
        exit_code_and_status("--topology tour.toml --as-of 2028-01-01"),
        (1, "refuted".into())
    );
    assert_eq!(exit_code_and_status(""), (1, "unknown".into()));
}
