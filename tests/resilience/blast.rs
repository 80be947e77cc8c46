//! Tests of what a node reaches when a policy gates its tools, through the library and through
//! `opgate blast`.

use std::path::PathBuf;

use opgate::reach::{Analysis, ReachedNode, Removal, Scenario, VarSetting};
use serde_json::{Value, json};

use crate::command::{TestFolder, run_in};
use crate::{TOUR_POLICY, build_system, compile};

/// A help desk with one agent. Its edge to `logs` uses no tool, so no policy can close that edge.
const DESK: &str = r#"
node.agent = { kind = "agent" }
node.db = { kind = "datastore", tags = ["pii"] }
node.mail = { kind = "channel", external = true }
node.logs = { kind = "queue" }
node.prod = { kind = "deployment" }
edge = [
  { from = "agent", to = "db", access = "read", tool = "select" },
  { from = "agent", to = "db", tool = "update" },
  { from = "agent", to = "mail", tool = "send" },
  { from = "agent", to = "logs" },
  { from = "agent", to = "prod", tool = "deploy" },
]"#;

/// A policy for [`DESK`]. `select` passes, `update` needs approval, `send` fails, and `deploy`
/// passes once the agent has called `plan`.
const DESK_POLICY: &str = r#"
use "std/control"
reason ASK "ask first"
reason NO "not now"
var planned: bool = false
tool plan()
rule reads:   pass on select
rule writes:  review ASK on update
rule no-mail: fail NO on send
rule plans:   pass on plan then set planned = true
rule ships:   pass on deploy when planned
rule unready: fail NO on deploy when not planned
tool select(..)
tool update(..)
tool send(..)
tool deploy(..)
"#;

/// Returns each entry of a JSON list of reached nodes as `path:access:gate`, such as
/// `agent>db:read:open`.
fn summarise(list: &Value) -> Vec<String> {
    let summarise_entry = |entry: &Value| {
        let names: Vec<_> =
            entry["path"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
        let path = names.join(">");
        format!("{path}:{}:{}", entry["access"], entry["gate"]).replace('"', "")
    };
    list.as_array().unwrap().iter().map(summarise_entry).collect()
}

/// Returns, as JSON, the reach of the node `agent` in a session that has `settings`.
fn blast_of_agent(topology: &str, policy: &str, settings: &[VarSetting]) -> Value {
    let system = build_system(topology);
    let policy = compile(policy);
    let analysis = Analysis::new(&system, &policy);

    let mut scenario = Scenario::default();
    scenario.session = settings.to_vec();
    json!(analysis.scene(&scenario).unwrap().blast(analysis.node("agent").unwrap()))
}

#[test]
fn the_tour_agent_reaches_three_nodes_and_none_when_isolated() {
    let folder = TestFolder::new();
    let ask =
        |more: &str| folder.run(&format!("blast tour.toml support-agent --policy tour.opg {more}"));

    assert_eq!(
        summarise(&ask("--format json").json()["reach"]),
        [
            "support-agent>payments:write:open",
            "support-agent>mail:write:open",
            "support-agent>payments>ledger:write:open",
        ]
    );
    insta::assert_snapshot!(ask("").out);

    for setting in ["isolated=true", "state=paused", "state=stopped"] {
        assert_eq!(ask(&format!("--session {setting} --format json")).json()["reach"], json!([]));
    }
    assert_eq!(summarise(&ask("--session tainted=true --format json").json()["reach"]).len(), 2);
}

#[test]
fn reach_is_told_by_state() {
    let answer = blast_of_agent(DESK, DESK_POLICY, &[]);

    assert_eq!(summarise(&answer["reach"]), ["agent>db:read:open", "agent>logs:write:open"]);
    assert_eq!(summarise(&answer["after_approval"]), ["agent>db:write:review"]);
    assert_eq!(summarise(&answer["after_own_moves"]), ["agent>prod:write:open"]);

    let once_stopped = answer["once_stopped"].as_array().unwrap();
    for (stopped, op) in once_stopped.iter().zip(["isolate", "terminate"]) {
        assert_eq!(stopped["op"], op);
        assert_eq!(summarise(&stopped["reach"]), ["agent>logs:write:open"]);
    }

    let folder = TestFolder::new().with_file("desk.toml", DESK).with_file("desk.opg", DESK_POLICY);
    insta::assert_snapshot!(folder.run("blast desk.toml agent --policy desk.opg").out);
}

#[test]
fn data_that_the_agent_cannot_change_stays_as_given() {
    let settings = [VarSetting::new("forbidden_tools", ["select", "deploy"])];

    let answer = blast_of_agent(DESK, DESK_POLICY, &settings);

    assert_eq!(summarise(&answer["reach"]), ["agent>logs:write:open", "agent>db:write:review"]);
    assert_eq!(answer["after_own_moves"], json!([]));
}

#[test]
fn an_isolation_that_the_agent_can_undo_cuts_nothing() {
    let policy =
        format!("{TOUR_POLICY} op rejoin {{ needs report from live set isolated = false }}");
    let topology = "node.agent.kind = 'agent'\nnode.bank.kind = 'api'\n\
        edge = [{ from = 'agent', to = 'bank', tool = 'refund' }]";

    let answer = blast_of_agent(topology, &policy, &[]);

    // The first entry is for `isolate`, and the second for `terminate`.
    assert_eq!(summarise(&answer["once_stopped"][0]["reach"]), ["agent>bank:write:open"]);
    assert_eq!(answer["once_stopped"][1]["reach"], json!([]));
}

#[test]
fn each_node_is_judged_by_its_own_policy() {
    let topology = r#"
        node.agent = { kind = "agent" }
        node.helper = { kind = "service", policy = 'reason NO "no" tool a() rule r: pass on a default fail NO' }
        node.plain = { kind = "service" }
        node.x.kind = "api"
        node.y.kind = "api"
        node.z.kind = "api"
        edge = [
          { from = "agent", to = "helper" },
          { from = "agent", to = "plain" },
          { from = "helper", to = "x", tool = "a" },
          { from = "helper", to = "y", tool = "b" },
          { from = "plain", to = "z", tool = "b" },
        ]"#;

    let answer = blast_of_agent(topology, TOUR_POLICY, &[VarSetting::new("isolated", true)]);

    // The first two entries are `helper` and `plain`. The helper's policy closes its edge to `y`.
    assert_eq!(
        summarise(&answer["reach"])[2..],
        ["agent>helper>x:write:open", "agent>plain>z:write:open"]
    );
    let assumptions = answer["assumptions"].to_string();
    assert!(assumptions.contains("own.opg lacks them: b") && assumptions.contains("open: plain"));
}

#[test]
fn a_named_policy_is_found_beside_its_topology() {
    let folder =
        TestFolder::new().with_file("sub/shut.opg", "reason NO \"no\" default fail NO").with_file(
            "sub/desk.toml",
            &DESK.replace(r#""agent" }"#, r#""agent", policy = "shut.opg" }"#),
        );

    let answer = folder.run("blast sub/desk.toml agent --format json").json();
    assert_eq!(summarise(&answer["reach"]), ["agent>logs:write:open"]);

    // The policy is invalid without its reason, and the error names the policy's file.
    let folder = folder.with_file("sub/shut.opg", "default fail NO");
    folder.run("blast sub/desk.toml").assert_refused("shut.opg:1");
}

#[test]
fn who_reaches_a_node_and_what_if() {
    let folder = TestFolder::new();
    let ask = |more: &str| {
        folder.run(&format!("blast tour.toml --policy tour.opg --format json {more}")).json()
    };

    assert_eq!(
        summarise(&ask("--to ledger")["reached_by"]),
        ["payments>ledger:write:open", "support-agent>payments>ledger:write:open"]
    );
    assert_eq!(ask("support-agent")["choke_points"], json!([{ "node": "payments", "cuts": 2 }]));

    // `--without` removes a node, or an edge in either spelling.
    assert_eq!(ask("support-agent --without payments")["cut_off"], json!(["payments", "ledger"]));
    for edge in ["payments:ledger", "payments->ledger"] {
        assert_eq!(ask(&format!("support-agent --without {edge}"))["cut_off"], json!(["ledger"]));
    }

    // When no node is named, all nodes are ranked by their reach.
    let ranked = ask("--without mail");
    let rank =
        |index: usize| (&ranked["nodes"][index]["node"], &ranked["nodes"][index]["reach_count"]);
    assert_eq!(
        [rank(0), rank(1)],
        [(&json!("support-agent"), &json!(2)), (&json!("payments"), &json!(1))]
    );
    assert_eq!(ranked["nodes"].as_array().unwrap().len(), 5);
}

#[test]
fn a_scenario_takes_typed_values() {
    let system = build_system(DESK);
    let policy = compile(DESK_POLICY);
    let analysis = Analysis::new(&system, &policy);
    let agent = analysis.node("agent").unwrap();

    let mut scenario = Scenario::default();
    scenario.session.push(VarSetting::new("planned", true));
    scenario.without = vec![Removal::node("logs"), Removal::edges("agent", "db")];
    let answer = json!(analysis.scene(&scenario).unwrap().blast(agent));

    assert_eq!(summarise(&answer["reach"]), ["agent>prod:write:open"]);
    assert_eq!(answer["cut_off"], json!(["db", "logs"]));
    assert!(answer["assumptions"].to_string().contains("logs, the edges from agent to db."));

    // A value of the wrong type is refused, and so is a misspelled var.
    for (setting, message) in [
        (VarSetting::new("planned", "true"), "planned"),
        (VarSetting::new("planed", true), "did you mean `planned`?"),
    ] {
        scenario.session = vec![setting];
        let error = analysis.scene(&scenario).err().unwrap().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_question_that_does_not_fit_is_refused() {
    let folder = TestFolder::new();

    for (more, message) in [
        ("suport-agent", "did you mean `support-agent`?"),
        ("--to nowhere", "the topology has support-agent, payments"),
        ("--without ledger:payments", "no edge goes from `ledger` to `payments`"),
        ("--without payments:ledgr", "did you mean `ledger`?"),
        ("--session isolatd=true", "did you mean `isolated`?"),
        ("--session isolated=maybe", "isolated"),
        ("--session isolated", "isolated=VALUE"),
    ] {
        folder.run(&format!("blast tour.toml --policy tour.opg {more}")).assert_refused(message);
    }
    folder.run("blast absent.toml").assert_refused("absent.toml");
}

#[test]
fn names_cannot_drive_the_terminal() {
    // The node `logs` is renamed to the escape sequence that clears the screen.
    let topology =
        DESK.replace("node.logs", r#"node."\u001b[2J""#).replace("\"logs\"", r#""\u001b[2J""#);
    let folder = TestFolder::new().with_file("desk.toml", &topology);

    for line in ["blast desk.toml", "blast desk.toml agent", "audit desk.toml"] {
        assert!(folder.run(line).out.contains(r"\u{1b}[2J"), "{line}");
    }
}

#[test]
fn a_new_policy_shows_its_new_reach() {
    let system = build_system(DESK);
    let old = compile(DESK_POLICY);
    let new_text = DESK_POLICY
        .replace("review ASK on update", "pass on update")
        .replace("fail NO on send", "fail NO on send when not planned");
    let new = compile(&new_text);

    let found = system.new_reach(&old, &new);

    let describe =
        |to: &ReachedNode, at_start| format!("{} {} {} {at_start}", to.node, to.access, to.gate);
    let gains: Vec<_> = found.gains.iter().map(|gain| describe(&gain.to, gain.at_start)).collect();
    assert_eq!(gains, ["db write open true", "mail write open false"]);
    assert!(system.new_reach(&new, &old).gains.is_empty());
}

#[test]
fn the_paths_of_all_new_reach_share_one_limit() {
    // In a ring every agent reaches every other, so the total length of the paths is cubic.
    const AGENTS: usize = 400;
    let node_and_edge = |at| {
        let next = (at + 1) % AGENTS;
        format!("[node.n{at}]\nkind='agent'\n[[edge]]\nfrom='n{at}'\nto='n{next}'\ntool='t'\n")
    };
    let ring = build_system(&(0..AGENTS).map(node_and_edge).collect::<String>());
    let old = compile("rule r: review on any");
    let new = compile("rule r: pass on any");

    let found = ring.new_reach(&old, &new);

    // Every gain is listed. The first have whole paths, and a shortened path keeps its end.
    assert_eq!((found.gains.len(), found.truncated), (AGENTS * (AGENTS - 1), false));
    assert!(found.gains[..AGENTS].iter().all(|gain| gain.to.path.len() == gain.to.hops + 1));
    assert!(found.gains.iter().all(|gain| gain.to.path.last() == Some(&gain.to.node)));
    assert!(found.gains.iter().map(|gain| gain.to.path.len()).sum::<usize>() < 5_000_000);
}

#[test]
fn a_compose_project_is_taken_directly() {
    let compose = include_str!("../../policies/examples/compose/compose.yaml");
    let folder = TestFolder::new().with_file("app/compose.yaml", compose);

    let reach = summarise(&folder.run("blast app agent --format json").json()["reach"]);

    assert!(reach.contains(&"agent>gateway>host:write:open".to_owned()), "{reach:?}");
}

#[test]
#[ignore = "needs the corpus that OPGATE_CORPUS names"]
fn a_real_agent_reaches_the_host_through_its_gateway() {
    let corpus = PathBuf::from(std::env::var_os("OPGATE_CORPUS").unwrap()).join("compose");

    let answer = run_in(&corpus, "blast agents-langgraph.yaml agent --format json").json();

    let reach = answer["reach"].as_array().unwrap();
    let host = reach.iter().find(|entry| entry["node"] == "host").unwrap();
    assert_eq!(host["path"], json!(["agent", "mcp-gateway", "host"]));
    assert!(host["evidence"].as_str().unwrap().contains("socket"), "{host}");
}
