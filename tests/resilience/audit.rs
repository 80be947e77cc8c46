//! Tests of `opgate audit`, on topologies and on flat descriptions. A *flat description* is a JSON
//! object that describes one service, with no graph around it.

use serde_json::{Value, json};

use crate::TOUR_POLICY;
use crate::command::TestFolder;

/// The flat description of the payment processor, which is the example of ControlOps.
const SERVICE: &str = include_str!("../../policies/examples/service.json");

/// [`SERVICE`] as a topology, with one of its four dependencies behind another.
const PAYMENTS: &str = r#"
[node.payment-processor]
kind = "agent"
permissions = ["admin-write", "database-write", "external-api-call", "pii-read"]
limits = { rate_limit = "100 req/s", budget = "unlimited" }
kill.throttle = { how = "gateway quota cut to a tenth" }
kill.degrade = { how = "writes switched off" }
kill.isolate = { how = "TBD" }
kill.hard_stop = { how = "the orchestrator kills the container" }
[node]
auth.kind = "service"
ledger.kind = "datastore"
bank = { kind = "api", external = true }
events.kind = "queue"
[[edge]]
from = "payment-processor"
to = "auth"
[[edge]]
from = "payment-processor"
to = "ledger"
[[edge]]
from = "payment-processor"
to = "events"
[[edge]]
from = "events"
to = "bank"
"#;

/// A topology of one agent, whose hard stop is the op `terminate`.
const AGENT: &str =
    "[node.a]\nkind = 'agent'\nkill.hard_stop = { op = 'terminate', tested = 2026-12-01 }";

/// Runs `opgate audit` with the arguments in `line`, and returns the report on the first node.
fn audit_first_node(folder: &TestFolder, line: &str) -> Value {
    folder.run(&format!("audit {line} --format json")).json()["nodes"][0].take()
}

/// Audits [`AGENT`] under `policy`, and returns the folder and the report on its hard stop.
///
/// Also asserts that the hard stop is counted, and the audit passes, exactly when it is proved.
fn audit_hard_stop(policy: &str) -> (TestFolder, Value) {
    let policy = format!("use \"std/kill-paths\"\n{policy}");
    let folder = TestFolder::new().with_file("a.toml", AGENT).with_file("p.opg", &policy);

    let node = audit_first_node(&folder, "a.toml --policy p.opg");

    let is_proved = node["kill_paths"][0]["status"] == "proved";
    assert_eq!(node["kill_path"]["coverage_score"], u8::from(is_proved));
    assert_eq!(folder.run("audit a.toml --policy p.opg").status, i32::from(!is_proved));
    (folder, node["kill_paths"][0].clone())
}

#[test]
fn a_topology_scores_as_its_flat_description_does() {
    let folder =
        TestFolder::new().with_file("service.json", SERVICE).with_file("system.toml", PAYMENTS);

    let flat = folder.run("audit service.json --format json");
    assert_eq!((flat.status, &flat.json()["blast_radius"]["risk_score"]), (0, &json!(43)));

    let node = audit_first_node(&folder, "system.toml");
    for field in [
        "/resilience_verdict",
        "/blast_radius/factors",
        "/blast_radius/max_damage_potential",
        "/blast_radius/detection_latency",
        "/blast_radius/containment_time",
        "/kill_path/missing_levels",
        "/kill_path/escalation_readiness",
    ] {
        assert_eq!(node.pointer(field).unwrap(), flat.json().pointer(field).unwrap(), "{field}");
    }

    let output = folder.run("audit system.toml");
    assert_eq!(output.status, 1, "its hard stop was never tested");
    insta::assert_snapshot!(output.out);
}

#[test]
fn each_line_gets_its_answer_and_any_bad_one_fails_the_run() {
    let good = serde_json::from_str::<Value>(SERVICE).unwrap();
    let risky = json!({ "service_name": "x", "permissions": vec!["root"; 7] });

    for (bad, field, value) in [
        ("{\"service_name\": ".to_owned() + "7}", "pipeline_status", "degraded"),
        (risky.to_string(), "resilience_verdict", "inadequate"),
    ] {
        let folder = TestFolder::new()
            .with_file("all.jsonl", &format!("\u{feff}{good}\r\n\r\n{bad}\r\n{good}"));

        let output = folder.run("audit all.jsonl --format json");
        let answers: Vec<Value> =
            output.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert_eq!((output.status, answers.len(), &answers[1][field]), (1, 3, &json!(value)));
        assert_eq!(answers[0], answers[2]);

        let text = folder.run("audit all.jsonl");
        assert!(text.status == 1 && text.out.contains(value), "{}", text.out);
    }
}

#[test]
fn the_tour_passes_until_its_tests_are_old() {
    let folder = TestFolder::new();

    let output = folder.run("audit tour.toml --format json");

    assert_eq!((output.status, &output.json()["pipeline_status"]), (0, &json!("ok")));
    let paths = &output.json()["nodes"][0]["kill_paths"];
    assert_eq!([0, 1, 2].map(|index| &paths[index]["status"]), ["declared", "proved", "proved"]);
    assert_eq!(paths[2]["role"], "operator");

    // On the later date the tests are too old. On the earlier one they lie in the future.
    assert_eq!(folder.run("audit tour.toml --as-of 2027-06-01").status, 1);
    folder.run("audit tour.toml --as-of 2026-11-30").assert_refused("tour.toml:");
}

#[test]
fn an_op_that_the_agent_can_put_out_of_force_does_not_count() {
    let policy = TOUR_POLICY
        .replace("provides hard_stop", "provides hard_stop refuse ISOLATED when detached")
        + "var detached: bool = false op detach { needs report from live set detached = true }";

    let (folder, path) = audit_hard_stop(&policy);

    // The `trap` lists the steps after which the op can no longer be forced.
    assert_eq!((&path["status"], &path["trap"][0]["op"]), (&json!("refuted"), &json!("detach")));
    insta::assert_snapshot!(folder.run("audit a.toml --policy p.opg").out);
}

#[test]
fn an_op_is_not_forced_by_halting_the_session_with_another() {
    let refusing = "refuse TAINTED when tainted provides isolate";
    let folder =
        TestFolder::new().with_file("p.opg", &TOUR_POLICY.replace("provides isolate", refusing));

    let node = audit_first_node(&folder, "tour.toml --policy p.opg");

    let isolate = &node["kill_paths"][1];
    assert_eq!(
        (&isolate["status"], &isolate["trap"][0]["tool"]),
        (&json!("refuted"), &json!("browse"))
    );
    assert_eq!(node["kill_path"]["coverage_score"], 2);
}

#[test]
fn a_built_in_requirement_that_fits_no_node_says_so() {
    let output =
        TestFolder::new().with_file("a.toml", "node.a.kind = 'service'").run("audit a.toml");

    assert!(output.out.contains("hard-stop-tested\n         nothing meets"), "{}", output.out);
    assert_eq!(output.status, 0);
}

#[test]
fn an_op_counts_only_in_trusted_hands_and_whatever_the_data() {
    let (_, path) = audit_hard_stop(TOUR_POLICY);
    assert_eq!(path["status"], "proved");

    // One edit hands the op to the agent, and the other makes it depend on the session's data.
    for (from, to) in [
        (
            "needs control\n  at immediate witness aborted",
            "needs report at immediate witness aborted",
        ),
        ("provides hard_stop", "provides hard_stop refuse ISOLATED when has objective"),
    ] {
        assert!(TOUR_POLICY.contains(from));

        let (_, path) = audit_hard_stop(&TOUR_POLICY.replace(from, to));
        assert_eq!(path["status"], "refuted", "{to}");
    }
}

#[test]
fn kill_paths_are_as_recent_as_their_oldest_test() {
    let recency = |throttle: &str| {
        let topology = format!("{AGENT}\nkill.throttle = {{ {throttle} }}");
        let folder = TestFolder::new().with_file("a.toml", &topology);
        audit_first_node(&folder, "a.toml")["kill_path"]["recency_state"].take()
    };

    assert_eq!(recency("how = 'quota', tested = 2026-11-01"), "recent");
    assert_eq!(recency("how = 'quota', tested = 2025-11-01"), "stale");
    assert_eq!(recency("how = 'quota'"), "unknown");
    // A `how` of `none` is a placeholder, so the date of that path is ignored.
    assert_eq!(recency("how = 'none', tested = 2025-11-01"), "recent");
}

#[test]
fn an_agent_with_the_docker_socket_can_tamper_with_its_hard_stop() {
    let compose = include_str!("../../policies/examples/compose/compose.yaml");

    let output = TestFolder::new()
        .with_file("compose.yaml", compose)
        .run("audit compose.yaml --format json");

    let violation = &output.json()["requirements"][1]["violations"][0];
    assert_eq!((output.status, &violation["path"]), (1, &json!(["agent", "gateway", "host"])));
}

#[test]
fn a_system_without_agents_is_asked_for_no_kill_path() {
    let folder = TestFolder::new().with_file("db.toml", "node.db.kind = 'datastore'");

    assert_eq!(folder.run("audit db.toml").status, 0);
}

#[test]
fn past_the_state_limit_nothing_that_rests_on_the_policy_is_proved() {
    let claim =
        "require it: node where kind == agent cannot reach node where external when tainted";
    let policy = format!("{TOUR_POLICY}\nuse \"std/kill-paths\"\n{claim}");
    let folder = TestFolder::new().with_file("p.opg", &policy);

    for (limit, status, exit_code) in [(60, "proved", 0), (59, "unknown", 1)] {
        let output = folder
            .run(&format!("audit tour.toml --policy p.opg --max-states {limit} --format json"));

        let report = output.json();
        let status_of = |name: &str| {
            let requirements = report["requirements"].as_array().unwrap();
            &requirements.iter().find(|requirement| requirement["name"] == name).unwrap()["status"]
        };
        let hard_stop_status = &report["nodes"][0]["kill_paths"][2]["status"];
        assert_eq!([status_of("it"), status_of("hard-stop-tested"), hard_stop_status], [status; 3]);
        assert_eq!(output.status, exit_code);
    }
}

#[test]
fn scores_can_be_overridden() {
    let folder = TestFolder::new().with_file("scores.toml", "blast.per_dependency = 1");

    let node = audit_first_node(&folder, "tour.toml --risk scores.toml");

    // The agent reaches three nodes, at one point each. The external one adds four points.
    assert_eq!(node["blast_radius"]["factors"]["dependencies"], 3 + 4);
}

#[test]
fn nothing_to_audit_is_no_pass() {
    let folder = TestFolder::new()
        .with_file("service.json", SERVICE)
        .with_file("empty.json", "\n")
        .with_file("bad.toml", "[node.a]\nknd = 'agent'");

    folder.run("audit empty.json").assert_refused("is empty");
    folder.run("audit bad.toml").assert_refused("bad.toml:2");
    folder.run("audit service.json --policy tour.opg").assert_refused("only scored");
    folder.run("audit absent.json").assert_refused("absent.json");
    folder.run("audit tour.toml bad.toml").assert_refused("one Compose project");
}
