//! Tests of the commands that work on a host's settings file: `hook install`, `hook uninstall`, and
//! `hook doctor`, which reports whether the host would really run the hook.

use std::os::unix::fs::{PermissionsExt, symlink};

use proptest::prelude::{Just, Strategy, any, prop_oneof};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::hook::{Event, HOSTS, HookOutput, HookRunner, spawn_with_input};
use crate::world::{OPGATE, TestDir};

const CLAUDE_SETTINGS: &str = ".claude/settings.json";

/// Runs `opgate` with the space-separated `words`, and checks that it succeeds.
pub fn assert_succeeds(dir: &TestDir, words: &str) {
    let output = dir.opgate(&Vec::from_iter(words.split(' ')));
    assert!(output.status.success(), "{words}: {output:?}");
}

/// Returns the file in a project from which a host loads its hooks.
fn settings_file(host: &str) -> String {
    format!(".{host}/{}.json", if host == "codex" { "hooks" } else { "settings" })
}

/// Returns the faults that `hook doctor` finds for a host, as the text of a JSON array.
fn doctor_faults(dir: &TestDir, host: &str) -> String {
    dir.opgate_json(&["hook", "doctor", host])[0][0]["faults"].to_string()
}

#[test]
fn the_installed_command_works_from_anywhere_with_no_environment() {
    for host in HOSTS {
        let hook = HookRunner::new(host);
        let dir = &hook.dir;
        dir.write(
            "it's.opg",
            "use \"std/coding-agent\"\nrule mine: fail UNLISTED on run when program == \"ls\"",
        );

        assert_succeeds(
            dir,
            &format!("hook install {host} --policy it's.opg --store other.db --lane=-x"),
        );

        let settings: Value = serde_json::from_str(&dir.read(&settings_file(host))).unwrap();
        // Gemini counts in milliseconds, and the others in seconds.
        let (event, timeout) =
            if host == "gemini" { ("BeforeTool", 600_000) } else { ("PreToolUse", 600) };
        let handler = &settings["hooks"][event][0]["hooks"][0];
        assert_eq!(handler["timeout"], json!(timeout));
        assert_eq!(handler["onFailure"] == "block", host != "gemini");

        // A handler is either a program with its arguments, or one line for a shell.
        let line = handler["command"].as_str().unwrap();
        let mut command = dir.command("/bin/sh");
        match handler["args"].as_array() {
            Some(args) => command
                .args(["-c", "\"$0\" \"$@\"", line])
                .args(args.iter().filter_map(Value::as_str)),
            None => command.args(["-c", line]),
        };
        command.env_clear().env("HOME", dir.path("home")).current_dir(dir.path("project"));
        let input = hook.shell_event(Event::BeforeTool, "ls").to_string();
        let output = HookOutput::wait_for(spawn_with_input(&mut command, input.as_bytes()));

        output.assert_denies("rule mine");
        assert_eq!(dir.opgate_json(&["ps", "--store", "other.db"])[0][0]["lane"], "-x");
    }
}

#[test]
fn uninstalling_gives_back_every_byte() {
    let theirs =
        r#"{"matcher": "Bash", "hooks": [{"type": "command", "command": "lint hook claude"}]}"#;
    let files = [
        ("codex", "{}\n".to_owned()),
        ("claude", r#"{"n":1.100000000000000000001}"#.to_owned()),
        ("claude", "\u{feff}{\r\n\t\"z\": \"é \\\" // \\\\\"\r\n}".to_owned()),
        (
            "gemini",
            "{\r\n\t\"z\": \"\\\\\", // why\r\n\t/* \" */ \"a\": [] // last\r\n}".to_owned(),
        ),
        (
            "gemini",
            format!(
                "{{\n    \"hooks\": {{\n        \"BeforeTool\": [{theirs}] // mine\n    }},\n    \"model\": \"m\"\n}}\n"
            ),
        ),
    ];

    for (host, original) in files {
        let dir = TestDir::new();
        let file = settings_file(host);
        dir.write(&file, &original);

        assert_succeeds(&dir, &format!("hook install {host}"));
        let installed = dir.read(&file);
        let faults = doctor_faults(&dir, host);
        // The only fault allowed is that the host does not trust the hook yet.
        assert!(
            faults == "[]" || (faults.contains("trust") && !faults.contains("\",\"")),
            "{faults}"
        );
        // The file's line endings are not mixed.
        assert_eq!(installed.contains("\r\n"), !installed.replace("\r\n", "").contains('\n'));

        // Installing again replaces the hook, and does not add another.
        assert_succeeds(&dir, &format!("hook install {host} --wait 1m"));
        assert_succeeds(&dir, &format!("hook install {host}"));
        assert_eq!(dir.read(&file), installed);

        assert_succeeds(&dir, &format!("hook uninstall {host}"));
        assert_eq!(dir.read(&file), original);
    }
}

/// Settings from which a host loads nothing: the host, the file's text, and a part of the error.
const UNLOADABLE_FILES: [(&str, &str, &str); 8] = [
    ("claude", "{ // mine\n}", "a comment"),
    ("claude", r#"{"hooks":{"PreToolUse":[{"type":"command","command":"true"}]}}"#, "`hooks`"),
    ("claude", r#"{"hooks":{"PreToolUse":[{"hooks":[{"command":"true"}]}]}}"#, "`type`"),
    ("codex", "/* mine */ {}", "a comment"),
    ("codex", "\u{feff}{}", "byte order mark"),
    ("codex", r#"{"$schema":"hooks"}"#, "`$schema`"),
    ("codex", r#"{"hooks":{"Stop":[{"hooks":[{"type":"command"}]}]}}"#, "`command`"),
    ("gemini", "\u{feff}{}", "byte order mark"),
];

#[test]
fn a_file_that_the_host_would_not_load_gets_no_hook_and_has_no_live_one() {
    for (host, text, why) in UNLOADABLE_FILES {
        let dir = TestDir::new();
        dir.write(&settings_file(host), text);

        let output = dir.opgate(&["hook", "install", host]);

        let names_cause = String::from_utf8_lossy(&output.stderr).contains(why);
        assert!(output.status.code() == Some(2) && names_cause, "{output:?}");
        assert_eq!(dir.read(&settings_file(host)), text);
    }

    // A file that is spoiled after the installation is reported, and can still be cleaned.
    let dir = TestDir::new();
    assert_succeeds(&dir, "hook install claude");
    dir.write(CLAUDE_SETTINGS, &(dir.read(CLAUDE_SETTINGS) + "// opgate's\n"));
    assert!(doctor_faults(&dir, "claude").contains("a comment"));

    assert_succeeds(&dir, "hook uninstall claude");
    assert_eq!(dir.read(CLAUDE_SETTINGS), "{}\n// opgate's\n");
}

#[test]
fn a_policy_for_another_agent_or_one_that_the_hook_ignores_is_pointed_out() {
    let dir = TestDir::new();
    let notes = || dir.opgate_json(&["hook", "doctor"])[0][0]["notes"].to_string();

    assert_succeeds(&dir, "hook install claude");
    assert_eq!(notes(), "[]");

    // The hook was installed before the project had a policy, so it does not use that policy.
    assert_succeeds(&dir, "init");
    assert!(notes().contains("ignores opgate.toml"), "{}", notes());

    // Installing again takes the project's policy, which was not written for this host's tools.
    let stdout = dir.opgate(&["hook", "install", "claude"]).stdout;
    assert!(String::from_utf8(stdout).unwrap().contains("doesn't declare the tool `Bash`"));
    assert!(notes().contains("`Bash`") && !notes().contains("ignores"), "{}", notes());
}

#[test]
fn only_codex_finds_the_hook_from_a_folder_below() {
    let dir = TestDir::new();
    for file in [".git/HEAD", "src/main.rs"] {
        dir.write(file, "");
    }

    for (host, is_found) in [("claude", false), ("codex", true)] {
        assert_succeeds(&dir, &format!("hook install {host}"));

        let mut doctor = dir.command(OPGATE);
        doctor.args(["hook", "doctor", host]).current_dir(dir.path("src"));
        let said = String::from_utf8(doctor.output().unwrap().stdout).unwrap();

        assert_eq!(said.contains("not installed"), !is_found, "{said}");
    }
}

/// A generated handler: whether it is opgate's, and the white space or comment on both its sides.
type Handler = (bool, &'static str);

/// Writes a settings file for Codex. Each event has groups, and each group has handlers.
fn settings_text(events: &[Vec<Vec<Handler>>]) -> String {
    let handler_text = |(is_ours, gap): &Handler| {
        let command = if *is_ours { "opgate hook codex" } else { "theirs" };
        format!("{gap}{}{gap}", json!({"command": command}))
    };
    let group_text = |handlers: &Vec<Handler>| {
        let handlers = Vec::from_iter(handlers.iter().map(handler_text));
        format!(r#"{{"hooks":[{}]}}"#, handlers.join(","))
    };

    let mut members = Vec::new();
    for (groups, name) in events.iter().zip(["Stop", "PreToolUse"]) {
        let groups = Vec::from_iter(groups.iter().map(group_text));
        members.push(format!(r#""{name}":[{}]"#, groups.join(",")));
    }
    format!(r#"{{"hooks":{{{}}},"z":1}}"#, members.join(","))
}

/// Generates settings in which opgate's handlers and other handlers are mixed in any order, among
/// comments. After the uninstallation the file must still parse, with none of opgate's handlers and
/// as many others as before.
#[test]
fn uninstalling_leaves_all_other_handlers_wherever_they_stand() {
    let gap = prop_oneof![Just(""), Just("\n  "), Just(" // a, ]\n"), Just("/* , */")];
    let group = proptest::collection::vec((any::<bool>(), gap), 1..4);
    let events = proptest::collection::vec(proptest::collection::vec(group, 1..3), 1..3).boxed();
    let config = Config {
        cases: 24,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };

    let outcome = TestRunner::new(config).run(&events, |events| {
        let text = settings_text(&events);
        let dir = TestDir::new();
        dir.write(".codex/hooks.json", &text);

        assert_succeeds(&dir, "hook uninstall codex");

        // Without its comments, the file must be plain JSON.
        let remaining =
            dir.read(".codex/hooks.json").replace("// a, ]\n", "").replace("/* , */", "");
        assert_eq!(serde_json::from_str::<Value>(&remaining).unwrap()["z"], 1);
        assert!(!remaining.contains("opgate"));
        assert_eq!(remaining.matches("theirs").count(), text.matches("theirs").count());
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn the_users_file_stays_a_link_with_its_permissions() {
    let dir = TestDir::new();
    dir.write("dotfiles/claude.json", "");
    dir.write("home/.claude/other", "");
    symlink(dir.path("dotfiles/claude.json"), dir.path("home/.claude/settings.json")).unwrap();
    std::fs::set_permissions(dir.path("dotfiles/claude.json"), PermissionsExt::from_mode(0o600))
        .unwrap();

    assert_succeeds(&dir, "hook install claude --user");

    assert!(dir.read("dotfiles/claude.json").contains("PreToolUse"));
    let permissions = std::fs::metadata(dir.path("dotfiles/claude.json")).unwrap().permissions();
    assert_eq!(permissions.mode() & 0o777, 0o600);
    assert_succeeds(&dir, "hook doctor");

    // A link is followed even if its target does not exist yet.
    dir.write(".codex/config.toml", "");
    symlink("../dotfiles/unborn.json", dir.path(".codex/hooks.json")).unwrap();
    assert_succeeds(&dir, "hook install codex");
    assert!(dir.read("dotfiles/unborn.json").contains("PreToolUse"));
}

#[test]
fn nothing_is_installed_over_a_file_or_with_a_policy_that_cannot_be_read() {
    // Each case is the settings, the policy, and a part of the error.
    let cases = [
        ("{\"a\": 1,\n}", "std/coding-agent", "line 2"),
        ("[]", "std/coding-agent", "an object"),
        ("{\"a\": 1 // x\r, \"b\": 2\n}", "std/coding-agent", "carriage return"),
        (r#"{"hooks": {}, "hooks": {}}"#, "std/coding-agent", "twice"),
        (r#"{"hooks": {"Stop": 1}}"#, "std/coding-agent", "an object of lists"),
        ("{}", "missing.opg", "missing.opg"),
    ];

    for (text, policy, why) in cases {
        let dir = TestDir::new();
        dir.write(CLAUDE_SETTINGS, text);

        let output = dir.opgate(&["hook", "install", "claude", "--policy", policy]);

        let names_cause = String::from_utf8_lossy(&output.stderr).contains(why);
        assert!(output.status.code() == Some(2) && names_cause, "{output:?}");
        assert_eq!(dir.read(CLAUDE_SETTINGS), text);
    }
}

#[test]
fn the_doctor_finds_each_way_in_which_a_hook_is_dead() {
    let dir = TestDir::new();
    assert_eq!(dir.opgate(&["hook", "doctor"]).status.code(), Some(1));

    dir.write("p.opg", "use \"std/coding-agent\"");
    for host in HOSTS {
        assert_succeeds(&dir, &format!("hook install {host} --policy p.opg"));
    }

    // Gemini and Codex run a hook only once the user trusts it. Here only Gemini is told to.
    assert!(doctor_faults(&dir, "gemini").contains("doesn't trust"));
    let folders = json!({ "/": "DO_NOT_TRUST", dir.path("home"): "TRUST_PARENT" });
    dir.write("home/.gemini/trustedFolders.json", &folders.to_string());
    let reports = dir.opgate_json(&["hook", "doctor"]).remove(0);
    let summary = |index: usize| {
        let report = &reports[index];
        json!([report["live"], report["kill_levels"][3]["support"]])
    };
    assert_eq!(
        [0, 1, 2].map(summary),
        [json!([true, "partial"]), json!([false, "none"]), json!([true, "partial"])]
    );
    assert!(doctor_faults(&dir, "codex").contains("trust"));

    // Each edit breaks working settings: a text, its replacement, and a part of the fault.
    let working = dir.read(CLAUDE_SETTINGS);
    let edits = [
        (OPGATE, "/gone/opgate", "can't be found"),
        ("\"block\"", "\"continue\"", "if the hook were killed"),
        ("\"timeout\": 600", "\"timeout\": 60", "give up"),
        ("\"PreToolUse\": [\n      {", "\"PreToolUse\": [{\"matcher\": \"Bash\",", "every call"),
        ("\"Stop\"", "\"Other\"", "not installed for Stop"),
        ("store.db", "p.opg/store.db", "can't open the store"),
        ("p.opg", "q.opg", "policy can't be used"),
        ("--wait", "--what", "--what"),
    ];
    for (from, to, why) in edits {
        dir.write(CLAUDE_SETTINGS, &working.replace(from, to));
        assert!(
            doctor_faults(&dir, "claude").contains(why),
            "{why}: {}",
            doctor_faults(&dir, "claude")
        );
    }

    // Another settings file can turn all hooks off.
    dir.write(CLAUDE_SETTINGS, &working);
    dir.write(".claude/settings.local.json", r#"{"disableAllHooks": true}"#);
    assert!(doctor_faults(&dir, "claude").contains("disableAllHooks"));
    dir.write("home/.gemini/settings.json", r#"{"hooksConfig": {"enabled": false}}"#);
    assert!(doctor_faults(&dir, "gemini").contains("hooksConfig.enabled"));
}
