//! Declarations drafted from a server's schemas.

use std::ffi::OsString;

use opgate::host::{DraftedTool, draft_tools};
use opgate::{Policy, Verdict};
use serde_json::{Value, json};

use crate::official::installed;
use crate::world::{World, are_gone, until};

/// The drafts from a server that gives `replies`, one for each request.
fn drafts(world: &World, replies: &[Value]) -> Result<Vec<DraftedTool>, String> {
    let numbered = replies.iter().zip(1..).map(|(reply, id)| {
        let key = if reply.get("code").is_some() { "error" } else { "result" };
        format!("{}\n", json!({"jsonrpc": "2.0", "id": id, key: reply}))
    });
    world.write("replies", &String::from_iter(numbered));
    let script = r#"cd "$0"; echo starting; sleep 600 > /dev/null & echo $! > ids
        while read -r line; do
            echo "$line" >> requests
            case $line in *'"id"'*) read -r reply <&3 || break; printf '%s\n' "$reply";; esac
        done 3< replies; kill $!"#;
    draft_tools(&["sh", "-c", script, &world.path("")].map(OsString::from))
        .map_err(|error| error.to_string())
}

/// The drafts as a policy that passes each tool by its drafted name.
fn compiled(world: &World, tools: &[DraftedTool], rules: &str) -> Policy {
    let names = Vec::from_iter(tools.iter().map(|tool| &*tool.name)).join(", ");
    let text = String::from_iter(tools.iter().map(|tool| &*tool.declaration));
    world.write("p.opg", &format!("{text}\nrule all: pass on {names}\n{rules}"));
    opgate::project::load(world.path("p.opg")).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn verdict(policy: &Policy, tool: &str, arguments: Value) -> Verdict {
    let request = policy.call(tool).args(&arguments.to_string()).cwd("/").build();
    policy.decide(&policy.session(), &request).verdict()
}

#[test]
fn odd_names_and_types_give_a_policy_that_takes_what_the_schema_allows() {
    let world = World::new();
    let properties = json!({
        "-v": {"type": "boolean"},
        "ID": {"type": ["integer", "null"]},
        "when": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        "either": {"oneOf": [{"type": "string"}, {"type": "number"}]},
        "mode": {"$ref": "#/$defs/Mode"},
        "cycle": {"$ref": "#/properties/cycle"},
        "nothing": {"type": "null"},
        "gaps": {"type": "array", "items": {"type": "null"}},
        "grid": {"type": "array", "items": {"type": "array", "items": {"type": "number"}}},
        "anything": true,
    });
    let schema = json!({"properties": properties, "required": ["ID", "anything"], "$defs": {"Mode": {"type": "string"}}});
    let names =
        ["read", "any", "tool", "a.b/c", "LOUD", "x\"\n rule r: pass on any #\u{202e}\u{1b}", ""];
    let tools = names
        .map(|name| json!({"name": name, "description": "a\rrule\u{1b}", "inputSchema": schema}));
    let pages =
        [json!({}), json!({"tools": tools[..2], "nextCursor": "2"}), json!({"tools": tools[1..]})];
    let tools = drafts(&world, &pages).unwrap();
    assert_eq!(tools.len(), names.len());
    assert!(!tools.iter().any(|tool| tool.declaration.contains(['\r', '\u{1b}', '\u{202e}'])));
    let policy = compiled(&world, &tools, "");
    let full = json!({
        "-v": true, "ID": null, "when": null, "either": 1.5, "mode": "m", "cycle": {}, "nothing": null,
        "gaps": [null], "grid": [[1, 2.5]], "anything": null,
    });
    for name in names {
        assert_eq!(verdict(&policy, name, full.clone()), Verdict::Pass, "{name}");
        assert_eq!(
            verdict(&policy, name, json!({"ID": 1, "anything": 1, "mode": 1})),
            Verdict::Fail
        );
    }
    assert_eq!(verdict(&policy, "other", json!({})), Verdict::Fail);
    let helper = world.processes("ids", 1);
    until("the server's child is gone", || are_gone(&helper));
}

#[test]
fn a_server_of_the_newer_revision_alone_is_asked_in_that() {
    let world = World::new();
    let tool = |name: &str, argument: &str| json!({"name": name, "inputSchema": {"properties": {argument: {"type": "string"}}, "required": [argument]}});
    let tools = [
        tool("deleteFile", "filePath"),
        tool("browse", "url"),
        tool("shell", "command"),
        json!({"name": "bare"}),
    ];
    let tools =
        drafts(&world, &[json!({"code": -32601, "message": "no"}), json!({"tools": tools})])
            .unwrap();
    assert_eq!(
        Vec::from_iter(tools.iter().map(|tool| tool.declaration.lines().last().unwrap())),
        [
            "tool deleteFile(filePath: path) deletes filePath",
            "tool browse(url: text) fetches url",
            "tool shell(command: text) runs command",
            "tool bare(..)",
        ]
    );
    assert!(world.read("requests").lines().last().unwrap().contains("2026-07-28"));
}

#[test]
fn a_server_that_fails_says_how() {
    let refusal = json!({"code": -32601, "message": "no tools here"});
    assert!(drafts(&World::new(), &[json!({}), refusal]).unwrap_err().contains("no tools here"));
    assert!(drafts(&World::new(), &[json!({})]).unwrap_err().contains("ended"));
    assert!(draft_tools(&["./missing".into()]).unwrap_err().to_string().contains("./missing"));
}

#[test]
#[ignore = "needs the official MCP client and servers"]
fn the_official_servers() {
    let world = World::new();
    let files = [installed("node_modules/.bin/mcp-server-filesystem"), world.path("")];
    let mut tools = draft_tools(&files.map(OsString::from)).unwrap();
    tools.extend(draft_tools(&[installed("venv/bin/mcp-server-git").into()]).unwrap());
    insta::assert_snapshot!(String::from_iter(tools.iter().flat_map(|tool| {
        tool.declaration.split_inclusive('\n').filter(|line| !line.starts_with('#'))
    })));
    let policy = compiled(
        &world,
        &tools,
        r#"rule secret: fail on read, write, delete when path under "/secret""#,
    );
    for (tool, key) in [("read_text_file", "path"), ("git_status", "repo_path")] {
        assert_eq!(verdict(&policy, tool, json!({key: "/open"})), Verdict::Pass);
        assert_eq!(verdict(&policy, tool, json!({key: "/secret"})), Verdict::Fail);
    }
    assert_eq!(
        verdict(&policy, "move_file", json!({"source": "/secret/a", "destination": "/a"})),
        Verdict::Fail
    );
}
