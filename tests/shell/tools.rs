//! Tests of the tools other than the shell, and of what a request can say about the disk: where
//! its symbolic links lead (`resolved`), and what its folders hold (`listed`).

use serde_json::{Value, json};

use crate::{POLICY, answer, assert_answers, bash, compile, tool_call};

/// Builds the request for an `apply_patch` call, with `body` between the patch's markers.
fn patch(body: &str) -> Value {
    tool_call(
        "apply_patch",
        json!({"command": format!("*** Begin Patch\n{body}\n*** End Patch\n")}),
    )
}

#[test]
fn a_patch_is_judged_by_every_file_that_it_names() {
    let diff = |text: &str| tool_call("apply_patch", json!({"command": text}));
    let cases = [
        (patch("*** Add File: src/a.rs\n+x\n*** Update File: b.rs\n@@\n-a\n+b"), "pass"),
        (patch("*** Add File: a.md\n+*** Delete File: .env"), "pass"),
        (patch("*** Add File: a\n+x\n*** Update File: .env\n@@\n+b"), "fail SECRET_PATH"),
        (patch("*** Update File: a\n*** Move to: .git/hooks/pre-push"), "fail PROTECTED_PATH"),
        (patch("  *** Delete File: .ENV \r"), "fail SECRET_PATH"),
        (patch("*** Add File: ../x\n+x"), "review"),
        (patch(""), "review UNCHECKED"),
        (diff("--- /dev/null\n+++ b/src/a.rs\n@@ -0,0 +1 @@\n+x\n"), "pass"),
        (diff("--- a/.env\r\n+++ /dev/null\r\n"), "fail SECRET_PATH"),
        (diff("diff --git a/a b/b\nrename from .env\nrename to b\n"), "fail SECRET_PATH"),
    ];

    assert_answers(&POLICY, cases);
}

#[test]
fn a_search_is_judged_by_the_files_that_it_can_read() {
    let cases = [
        (tool_call("Grep", json!({"pattern": "KEY"})), "pass"),
        (tool_call("Grep", json!({"pattern": "KEY", "path": "src", "glob": "*.{ts,tsx}"})), "pass"),
        (tool_call("Grep", json!({"pattern": "KEY", "glob": "*"})), "review SECRET_PATH"),
        (tool_call("Grep", json!({"pattern": "KEY", "glob": "*.rs,.env"})), "fail SECRET_PATH"),
        (tool_call("Grep", json!({"pattern": "KEY", "path": ".env"})), "fail SECRET_PATH"),
        (tool_call("Grep", json!({"pattern": "KEY", "path": "/etc"})), "fail SECRET_PATH"),
        (tool_call("Grep", json!({"pattern": "KEY", "glob": ".env.js"})), "fail SECRET_PATH"),
        (tool_call("Grep", json!({"pattern": "KEY", "glob": "package.json"})), "pass"),
        (tool_call("read_many_files", json!({"include": ["**/.env.js"]})), "fail SECRET_PATH"),
        (tool_call("Glob", json!({"pattern": "**/*.rs"})), "pass"),
        (tool_call("Glob", json!({"pattern": "*", "path": "~/.ssh"})), "fail SECRET_PATH"),
        (tool_call("Glob", json!({"pattern": "/etc/*"})), "review"),
        (tool_call("read_many_files", json!({"include": ["README.md", "src/**/*.rs"]})), "pass"),
        (tool_call("read_many_files", json!({"include": ["a", "**/.env"]})), "fail SECRET_PATH"),
    ];

    assert_answers(&POLICY, cases);
}

#[test]
fn a_command_starts_in_the_folder_that_its_call_names() {
    let run = |command: &str, folder: &str| {
        tool_call("run_shell_command", json!({"command": command, "dir_path": folder}))
    };
    let cases = [
        (run("cargo test && cat ../README.md", "src"), "pass"),
        (run("cargo test", "/srv/other"), "review"),
        (run("touch config", ".git"), "fail PROTECTED_PATH"),
        (run("rm -r app", ".."), "fail WIDE_DELETE"),
    ];

    assert_answers(&POLICY, cases);
}

#[test]
fn every_url_in_prose_is_fetched() {
    let fetch = |prompt: &str| tool_call("web_fetch", json!({"prompt": prompt}));
    let cases = [
        (fetch("Summarise https://docs.example.com/a, please."), "pass"),
        (fetch("See https://docs.example.com (https://paste.example.org/1)"), "fail PASTE_SITE"),
        (fetch("https://docs.example.com\t@paste.example.org"), "fail PASTE_SITE"),
        (fetch("https://docs.example.com/a,https://example.org"), "review"),
        (fetch("https://docs.example.com\\@example.org"), "review UNCHECKED"),
        (fetch("the usual page"), "review UNCHECKED"),
    ];

    assert_answers(&POLICY, cases);
}

#[test]
fn a_path_or_a_url_that_hosts_read_in_different_ways_never_passes() {
    let paths = [".env ", ".env\n", " /etc/passwd", "\t../a", "file:///etc/passwd", "%2e%2e/a"];
    assert_answers(
        &POLICY,
        paths.map(|path| (tool_call("Read", json!({"file_path": path})), "review")),
    );

    let fetch = tool_call("WebFetch", json!({"url": "https://docs.example.com\\@example.org"}));
    assert_eq!(answer(&POLICY, &fetch), "fail MALFORMED");
}

#[test]
fn the_folders_above_the_workspace_change_nothing() {
    let in_workspace = |workspace: &str, command: &str| {
        let mut request = bash(command);
        request["cwd"] = json!(workspace);
        request["session"]["workspace"] = json!(workspace);
        request["listed"] = json!({format!("{workspace}/src"): ["a.rs"]});
        request
    };
    let cases = [
        ("sed -i s/a/b/ src/*.rs && git commit -am x", "pass"),
        ("touch .claude/settings.json", "fail PROTECTED_PATH"),
        ("touch .git", "fail PROTECTED_PATH"),
        ("rm -rf src", "review LOSES_WORK"),
    ];

    // An agent's own worktrees lie inside protected folders, such as `.claude`.
    let worktree = "/srv/app/.claude/worktrees/fix";
    for workspace in [worktree, "/home/dev/.codex/worktrees/1/app", "/build/app", "/srv/my app [1]"]
    {
        assert_answers(
            &POLICY,
            cases.map(|(command, expected)| (in_workspace(workspace, command), expected)),
        );
    }

    // Outside the worktree, the protected folder stays protected.
    assert_answers(
        &POLICY,
        [(in_workspace(worktree, "touch ../../settings.json"), "fail PROTECTED_PATH")],
    );
}

#[test]
fn a_link_leads_nowhere_new() {
    let with_links = |mut request: Value| {
        request["resolved"] = json!({
            "/srv/app/notes": ".env", "/srv/app/keys": "/home/dev/.ssh", "/srv/app/out": "/srv/other",
            "/srv/app/lib": "src", "/srv/app/ring": "ring/x",
        });
        request["listed"] = json!({"/srv/app": ["notes", "src/"]});
        request
    };
    let cases = [
        (tool_call("Read", json!({"file_path": "notes"})), "fail SECRET_PATH"),
        (bash("cat keys/id_rsa"), "fail SECRET_PATH"),
        (bash("cat no*"), "fail SECRET_PATH"),
        (bash("echo x > out/file"), "review"),
        (bash("cd out && cargo test"), "review"),
        (bash("cat out/../file"), "review UNCHECKED"),
        (bash("cat ring"), "review UNCHECKED"),
        (bash("rm -r out/"), "fail WIDE_DELETE"),
        (bash("cat lib/main.rs && rm notes"), "pass"),
    ];

    assert_answers(&POLICY, cases.map(|(request, expected)| (with_links(request), expected)));
}

#[test]
fn a_listing_clears_a_folder_that_holds_nothing_forbidden() {
    let with_listing = |command: &str| {
        let mut request = bash(command);
        request["listed"] = json!({
            "/srv/app": [".env", "src/", "target/"], "/srv/app/src": ["a.rs"],
            "/srv/app/target": ["debug/"], "/srv/app/target/debug": ["app"],
        });
        request
    };
    let cases = [
        ("grep -rn KEY src", "pass"),
        ("rm -rf target", "pass"),
        ("rm -rf src", "review LOSES_WORK"),
        ("grep -rn KEY .", "review SECRET_PATH"),
        ("grep -rn KEY unlisted", "review SECRET_PATH"),
    ];

    assert_answers(&POLICY, cases.map(|(command, expected)| (with_listing(command), expected)));
}

#[test]
fn a_pass_must_hold_of_all_that_a_glob_takes() {
    let policy = compile(
        r#"tool Bash(command: text) only runs command
        var workspace: path?
        rule runs: pass on run
        rule notes: pass on read when path matches "/srv/app/*.md""#,
    );
    let cases = [("cat *.md", "pass"), ("cat a*.md", "pass"), ("cat *", "fail NO_RULE")];

    assert_answers(&policy, cases.map(|(command, expected)| (bash(command), expected)));
}

#[test]
fn a_modifier_must_suit_its_verb() {
    let errors = opgate::Policy::compile("t.opg", "tool T(a: path, b: path) reads a in b");

    assert!(errors.unwrap_err().to_string().contains("`in` can't follow `reads`"));
}
