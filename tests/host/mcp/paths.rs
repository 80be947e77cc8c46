//! The path that is judged is the one that the server would open.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::{Gate, SERVER, call};
use crate::world::World;

fn read(gate: &mut Gate, path: &str) {
    gate.ask(&call(1, "read_file", json!({"path": path})));
}

#[test]
fn links_are_followed() {
    let world = World::new();
    world.write("app/.env", "");
    world.write("app/inner/notes", "");
    let odd = std::ffi::OsStr::from_bytes(b"\xff");
    for (target, link) in [
        ("app/.env", "plain"),
        ("plain", "chain"),
        ("app/inner", "inner"),
        ("new/.env", "dangling"),
    ] {
        symlink(target, world.path(link)).unwrap();
    }
    symlink(odd, world.path("odd")).unwrap();
    let mut gate = Gate::new(&world);
    for path in ["app/.env", "plain", &world.path("chain"), "dangling"] {
        read(&mut gate, path);
        gate.assert_refused("SECRET");
    }
    read(&mut gate, "inner/../notes");
    gate.assert_refused("may follow a link");
    read(&mut gate, "odd");
    world.reviewed_call();
    gate.assert_forwarded(&call(2, "read_file", json!({"path": "app/../inner/notes"})));
}

#[test]
fn a_relative_path_is_refused_once_the_server_knows_another_folder() {
    let world = World::new();
    world.write("served/notes", "");
    let mut gate = Gate::with(&world, &[], &[SERVER, "--root=served"]);
    read(&mut gate, "notes");
    gate.assert_refused("absolute path");
    gate.assert_forwarded(&call(2, "read_file", json!({"path": world.path("served/notes")})));

    let world = World::new();
    world.write("served/notes", "");
    let mut gate = Gate::with(&world, &[], &[SERVER, "."]);
    let roots = |name: &str| {
        let uri = format!("file://{}", world.path(name).replace(' ', "%20"));
        json!({"jsonrpc": "2.0", "id": 0, "result": {"roots": [{"uri": uri}]}})
    };
    gate.assert_forwarded(&roots(""));
    gate.assert_forwarded(&call(2, "read_file", json!({"path": "notes"})));
    gate.assert_forwarded(&roots("served"));
    read(&mut gate, "notes");
    gate.assert_refused("absolute path");
}

#[test]
fn an_argument_in_another_letter_case_is_refused() {
    let world = World::new();
    let mut gate = Gate::new(&world);
    gate.ask(&call(1, "read_file", json!({"path": "notes", "Path": ".env"})));
    gate.assert_refused("could be taken for `path`");
}

#[test]
fn resources_and_prompts_are_gated_too() {
    let world = World::new();
    let mut gate = Gate::new(&world);
    let request = |method: &str, params| json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    gate.assert_forwarded(&request("resources/read", json!({"uri": "file:///srv/notes"})));
    gate.ask(&request("resources/read", json!({"uri": "file:///srv/%2Eenv"})));
    assert!(gate.at_client()["error"]["message"].as_str().unwrap().contains("SECRET"));
    gate.ask(&request("prompts/get", json!({"name": "greeting"})));
    world.reviewed_call();
    assert_eq!(world.inbox()[0]["tool"], "prompts/get");
}
