//! Tests of `draft_tools`, which asks an MCP server for its tools and drafts a `tool` declaration
//! from each one's JSON schema.

use std::ffi::OsString;

use opgate::host::{DraftedTool, draft_tools};
use opgate::{Policy, Verdict};
use serde_json::{Value, json};

use crate::official::installed_path;
use crate::world::{TestDir, are_gone, wait_until};

/// Drafts the tools of a scripted server that gives `replies`, one for each request. A reply with a
/// `code` is sent as an error. If drafting fails, the error's message is returned.
///
/// The server logs its requests to the file `requests`. It also starts a child, whose id is in the
/// file `ids`, so that a test can check that nothing is left running.
fn draft_from_replies(dir: &TestDir, replies: &[Value]) -> Result<Vec<DraftedTool>, String> {
    let mut reply_lines = String::new();
    for (reply, id) in replies.iter().zip(1..) {
        let key = if reply.get("code").is_some() { "error" } else { "result" };
        reply_lines += &format!("{}\n", json!({"jsonrpc": "2.0", "id": id, key: reply}));
    }
    dir.write("replies", &reply_lines);

    let script = r#"cd "$0"; echo starting; sleep 600 > /dev/null & echo $! > ids
        while read -r line; do
            echo "$line" >> requests
            case $line in *'"id"'*) read -r reply <&3 || break; printf '%s\n' "$reply";; esac
        done 3< replies; kill $!"#;
    draft_tools(&["sh", "-c", script, &dir.path("")].map(OsString::from))
        .map_err(|error| error.to_string())
}

/// Compiles the drafts, a rule that passes each tool by its drafted name, and further `rules`.
fn compile_drafts(dir: &TestDir, tools: &[DraftedTool], rules: &str) -> Policy {
    let names = Vec::from_iter(tools.iter().map(|tool| &*tool.name)).join(", ");
    let text = String::from_iter(tools.iter().map(|tool| &*tool.declaration));
    dir.write("p.opg", &format!("{text}\nrule all: pass on {names}\n{rules}"));

    opgate::project::load(dir.path("p.opg")).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// Decides one call in a new session.
fn verdict(policy: &Policy, tool: &str, arguments: Value) -> Verdict {
    let request = policy.call(tool).args(&arguments.to_string()).cwd("/").build();
    policy.decide(&policy.session(), &request).verdict()
}

#[test]
fn odd_names_and_types_give_a_policy_that_takes_what_the_schema_allows() {
    let dir = TestDir::new();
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
    let schema = json!({
        "properties": properties,
        "required": ["ID", "anything"],
        "$defs": {"Mode": {"type": "string"}},
    });
    let names =
        ["read", "any", "tool", "a.b/c", "LOUD", "x\"\n rule r: pass on any #\u{202e}\u{1b}", ""];
    let tools = names
        .map(|name| json!({"name": name, "description": "a\rrule\u{1b}", "inputSchema": schema}));
    // The first reply answers the handshake. The two pages overlap by one tool.
    let pages =
        [json!({}), json!({"tools": tools[..2], "nextCursor": "2"}), json!({"tools": tools[1..]})];

    let tools = draft_from_replies(&dir, &pages).unwrap();

    assert_eq!(tools.len(), names.len());
    assert!(!tools.iter().any(|tool| tool.declaration.contains(['\r', '\u{1b}', '\u{202e}'])));

    let policy = compile_drafts(&dir, &tools, "");
    let full = json!({
        "-v": true, "ID": null, "when": null, "either": 1.5, "mode": "m", "cycle": {}, "nothing": null,
        "gaps": [null], "grid": [[1, 2.5]], "anything": null,
    });
    for name in names {
        assert_eq!(verdict(&policy, name, full.clone()), Verdict::Pass, "{name}");

        let wrong_type = json!({"ID": 1, "anything": 1, "mode": 1});
        assert_eq!(verdict(&policy, name, wrong_type), Verdict::Fail);
    }
    assert_eq!(verdict(&policy, "other", json!({})), Verdict::Fail);

    let helper = dir.wait_for_pids("ids", 1);
    wait_until("the server's child is gone", || are_gone(&helper));
}

#[test]
fn a_server_of_the_newer_revision_alone_is_asked_in_that() {
    let dir = TestDir::new();
    let tool = |name: &str, argument: &str| {
        json!({
            "name": name,
            "inputSchema": {"properties": {argument: {"type": "string"}}, "required": [argument]},
        })
    };
    let tools = [
        tool("deleteFile", "filePath"),
        tool("browse", "url"),
        tool("shell", "command"),
        json!({"name": "bare"}),
    ];
    // The server refuses the older revision's handshake as an unknown method.
    let replies = [json!({"code": -32601, "message": "no"}), json!({"tools": tools})];

    let tools = draft_from_replies(&dir, &replies).unwrap();

    assert_eq!(
        Vec::from_iter(tools.iter().map(|tool| tool.declaration.lines().last().unwrap())),
        [
            "tool deleteFile(filePath: path) deletes filePath",
            "tool browse(url: text) fetches url",
            "tool shell(command: text) runs command",
            "tool bare(..)",
        ]
    );
    assert!(dir.read("requests").lines().last().unwrap().contains("2026-07-28"));
}

#[test]
fn a_server_that_fails_says_how() {
    let refusal = json!({"code": -32601, "message": "no tools here"});
    let refused = draft_from_replies(&TestDir::new(), &[json!({}), refusal]).unwrap_err();
    assert!(refused.contains("no tools here"));

    let ended = draft_from_replies(&TestDir::new(), &[json!({})]).unwrap_err();
    assert!(ended.contains("ended"));

    let missing = draft_tools(&["./missing".into()]).unwrap_err();
    assert!(missing.to_string().contains("./missing"));
}

#[test]
#[ignore = "needs the official MCP client and servers"]
fn the_official_servers() {
    let dir = TestDir::new();
    let file_server = [installed_path("node_modules/.bin/mcp-server-filesystem"), dir.path("")];

    let mut tools = draft_tools(&file_server.map(OsString::from)).unwrap();
    tools.extend(draft_tools(&[installed_path("venv/bin/mcp-server-git").into()]).unwrap());

    // The snapshot leaves out the drafts' comments.
    insta::assert_snapshot!(String::from_iter(tools.iter().flat_map(|tool| {
        tool.declaration.split_inclusive('\n').filter(|line| !line.starts_with('#'))
    })));

    let policy = compile_drafts(
        &dir,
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
