//! Reach under a policy, through the library and the command.

use std::path::PathBuf;

use opgate::reach::{Analysis, ReachedNode, Removal, Scenario, VarSetting};
use serde_json::{Value, json};

use crate::command::{Folder, run_in};
use crate::{TOUR_POLICY, compile, system};

/// Each entry of a list as `path:access:gate`.
fn summary(list: &Value) -> Vec<String> {
    let line = |entry: &Value| {
        let path: Vec<_> = entry["path"].as_array().unwrap().iter().map(Value::as_str).collect();
        let path = path.into_iter().flatten().collect::<Vec<_>>().join(">");
        format!("{path}:{}:{}", entry["access"], entry["gate"]).replace('"', "")
    };
    list.as_array().unwrap().iter().map(line).collect()
}

fn blast(topology: &str, policy: &str, settings: &[VarSetting]) -> Value {
    let (system, policy) = (system(topology), compile(policy));
    let analysis = Analysis::new(&system, &policy);
    let mut scenario = Scenario::default();
    scenario.session = settings.to_vec();
    json!(analysis.scene(&scenario).unwrap().blast(analysis.node("agent").unwrap()))
}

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

#[test]
fn the_tour_agent_reaches_three_nodes_and_none_when_isolated() {
    let folder = Folder::new();
    let ask =
        |more: &str| folder.run(&format!("blast tour.toml support-agent --policy tour.opg {more}"));
    assert_eq!(
        summary(&ask("--format json").json()["reach"]),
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
    assert_eq!(summary(&ask("--session tainted=true --format json").json()["reach"]).len(), 2);
}

#[test]
fn reach_is_told_by_state() {
    let answer = blast(DESK, DESK_POLICY, &[]);
    assert_eq!(summary(&answer["reach"]), ["agent>db:read:open", "agent>logs:write:open"]);
    assert_eq!(summary(&answer["after_approval"]), ["agent>db:write:review"]);
    assert_eq!(summary(&answer["after_own_moves"]), ["agent>prod:write:open"]);
    for (stopped, op) in
        answer["once_stopped"].as_array().unwrap().iter().zip(["isolate", "terminate"])
    {
        assert_eq!(stopped["op"], op);
        assert_eq!(summary(&stopped["reach"]), ["agent>logs:write:open"]);
    }
    let folder = Folder::new().with("desk.toml", DESK).with("desk.opg", DESK_POLICY);
    insta::assert_snapshot!(folder.run("blast desk.toml agent --policy desk.opg").out);
}

#[test]
fn data_that_the_agent_cannot_change_stays_as_given() {
    let answer =
        blast(DESK, DESK_POLICY, &[VarSetting::new("forbidden_tools", ["select", "deploy"])]);
    assert_eq!(summary(&answer["reach"]), ["agent>logs:write:open", "agent>db:write:review"]);
    assert_eq!(answer["after_own_moves"], json!([]));
}

#[test]
fn an_isolation_that_the_agent_can_undo_cuts_nothing() {
    let policy =
        format!("{TOUR_POLICY} op rejoin {{ needs report from live set isolated = false }}");
    let topology = "node.agent.kind = 'agent'\nnode.bank.kind = 'api'\n\
        edge = [{ from = 'agent', to = 'bank', tool = 'refund' }]";
    let answer = blast(topology, &policy, &[]);
    assert_eq!(summary(&answer["once_stopped"][0]["reach"]), ["agent>bank:write:open"]);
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
    let answer = blast(topology, TOUR_POLICY, &[VarSetting::new("isolated", true)]);
    assert_eq!(
        summary(&answer["reach"])[2..],
        ["agent>helper>x:write:open", "agent>plain>z:write:open"]
    );
    let assumptions = answer["assumptions"].to_string();
    assert!(assumptions.contains("own.opg lacks them: b") && assumptions.contains("open: plain"));
}

#[test]
fn a_named_policy_is_found_beside_its_topology() {
    let folder = Folder::new()
        .with("sub/shut.opg", "reason NO \"no\" default fail NO")
        .with("sub/desk.toml", &DESK.replace(r#""agent" }"#, r#""agent", policy = "shut.opg" }"#));
    let answer = folder.run("blast sub/desk.toml agent --format json").json();
    assert_eq!(summary(&answer["reach"]), ["agent>logs:write:open"]);
    folder
        .with("sub/shut.opg", "default fail NO")
        .run("blast sub/desk.toml")
        .assert_refused("shut.opg:1");
}

#[test]
fn who_reaches_a_node_and_what_if() {
    let folder = Folder::new();
    let ask = |more: &str| {
        folder.run(&format!("blast tour.toml --policy tour.opg --format json {more}")).json()
    };
    assert_eq!(
        summary(&ask("--to ledger")["reached_by"]),
        ["payments>ledger:write:open", "support-agent>payments>ledger:write:open"]
    );
    assert_eq!(ask("support-agent")["choke_points"], json!([{ "node": "payments", "cuts": 2 }]));
    assert_eq!(ask("support-agent --without payments")["cut_off"], json!(["payments", "ledger"]));
    for edge in ["payments:ledger", "payments->ledger"] {
        assert_eq!(ask(&format!("support-agent --without {edge}"))["cut_off"], json!(["ledger"]));
    }
    let ranked = ask("--without mail");
    let rank = |at: usize| (&ranked["nodes"][at]["node"], &ranked["nodes"][at]["reach_count"]);
    assert_eq!(
        [rank(0), rank(1)],
        [(&json!("support-agent"), &json!(2)), (&json!("payments"), &json!(1))]
    );
    assert_eq!(ranked["nodes"].as_array().unwrap().len(), 5);
}

#[test]
fn a_scenario_takes_typed_values() {
    let system = system(DESK);
    let policy = compile(DESK_POLICY);
    let analysis = Analysis::new(&system, &policy);
    let agent = analysis.node("agent").unwrap();

    let mut scenario = Scenario::default();
    scenario.session.push(VarSetting::new("planned", true));
    scenario.without = vec![Removal::node("logs"), Removal::edges("agent", "db")];
    let answer = json!(analysis.scene(&scenario).unwrap().blast(agent));
    assert_eq!(summary(&answer["reach"]), ["agent>prod:write:open"]);
    assert_eq!(answer["cut_off"], json!(["db", "logs"]));
    assert!(answer["assumptions"].to_string().contains("logs, the edges from agent to db."));

    for (setting, saying) in [
        (VarSetting::new("planned", "true"), "planned"),
        (VarSetting::new("planed", true), "did you mean `planned`?"),
    ] {
        scenario.session = vec![setting];
        let error = analysis.scene(&scenario).err().unwrap().to_string();
        assert!(error.contains(saying), "{error}");
    }
}

#[test]
fn a_question_that_does_not_fit_is_refused() {
    let folder = Folder::new();
    for (more, saying) in [
        ("suport-agent", "did you mean `support-agent`?"),
        ("--to nowhere", "the topology has support-agent, payments"),
        ("--without ledger:payments", "no edge goes from `ledger` to `payments`"),
        ("--without payments:ledgr", "did you mean `ledger`?"),
        ("--session isolatd=true", "did you mean `isolated`?"),
        ("--session isolated=maybe", "isolated"),
        ("--session isolated", "isolated=VALUE"),
    ] {
        folder.run(&format!("blast tour.toml --policy tour.opg {more}")).assert_refused(saying);
    }
    folder.run("blast absent.toml").assert_refused("absent.toml");
}

#[test]
fn names_cannot_drive_the_terminal() {
    let topology =
        DESK.replace("node.logs", r#"node."\u001b[2J""#).replace("\"logs\"", r#""\u001b[2J""#);
    let folder = Folder::new().with("desk.toml", &topology);
    for line in ["blast desk.toml", "blast desk.toml agent", "audit desk.toml"] {
        assert!(folder.run(line).out.contains(r"\u{1b}[2J"), "{line}");
    }
}

#[test]
fn a_new_policy_shows_its_new_reach() {
    let (system, old) = (system(DESK), compile(DESK_POLICY));
    let new = DESK_POLICY.replace("review ASK on update", "pass on update");
    let new = compile(&new.replace("fail NO on send", "fail NO on send when not planned"));
    let found = system.new_reach(&old, &new);
    let line =
        |to: &ReachedNode, at_start| format!("{} {} {} {at_start}", to.node, to.access, to.gate);
    let gains: Vec<_> = found.gains.iter().map(|gain| line(&gain.to, gain.at_start)).collect();
    assert_eq!(gains, ["db write open true", "mail write open false"]);
    assert!(system.new_reach(&new, &old).gains.is_empty());
}

#[test]
fn the_paths_of_all_new_reach_share_one_limit() {
    const AGENTS: usize = 400;
    let link = |at| {
        let next = (at + 1) % AGENTS;
        format!("[node.n{at}]\nkind='agent'\n[[edge]]\nfrom='n{at}'\nto='n{next}'\ntool='t'\n")
    };
    let ring = system(&(0..AGENTS).map(link).collect::<String>());
    let (old, new) = (compile("rule r: review on any"), compile("rule r: pass on any"));
    let found = ring.new_reach(&old, &new);
    assert_eq!((found.gains.len(), found.truncated), (AGENTS * (AGENTS - 1), false));
    assert!(found.gains[..AGENTS].iter().all(|gain| gain.to.path.len() == gain.to.hops + 1));
    assert!(found.gains.iter().all(|gain| gain.to.path.last() == Some(&gain.to.node)));
    assert!(found.gains.iter().map(|gain| gain.to.path.len()).sum::<usize>() < 5_000_000);
}

#[test]
fn a_compose_project_is_taken_directly() {
    let compose = include_str!("../../policies/examples/compose/compose.yaml");
    let folder = Folder::new().with("app/compose.yaml", compose);
    let reach = summary(&folder.run("blast app agent --format json").json()["reach"]);
    assert!(reach.contains(&"agent>gateway>host:write:open".to_owned()), "{reach:?}");
}

#[test]
#[ignore = "needs the corpus that OPGATE_CORPUS names"]
fn a_real_agent_reaches_the_host_through_its_gateway() {
    let corpus = PathBuf::from(std::env::var_os("OPGATE_CORPUS").unwrap()).join("compose");
    let answer = run_in(&corpus, "blast agents-langgraph.yaml agent --format json").json();
    let host = answer["reach"].as_array().unwrap().iter().find(|it| it["node"] == "host").unwrap();
    assert_eq!(host["path"], json!(["agent", "mcp-gateway", "host"]));
    assert!(host["evidence"].as_str().unwrap().contains("socket"), "{host}");
}
