//! `hook install`, `hook uninstall` and `hook doctor`.

use std::os::unix::fs::{PermissionsExt, symlink};

use proptest::prelude::{Just, Strategy, any, prop_oneof};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::hook::{At, HOSTS, Hook, Said, feed};
use crate::world::{OPGATE, World};

const CLAUDE: &str = ".claude/settings.json";

pub fn succeeds(world: &World, words: &str) {
    let output = world.opgate(&Vec::from_iter(words.split(' ')));
    assert!(output.status.success(), "{words}: {output:?}");
}

fn file_of(host: &str) -> String {
    format!(".{host}/{}.json", if host == "codex" { "hooks" } else { "settings" })
}

fn faults(world: &World, host: &str) -> String {
    world.json(&["hook", "doctor", host])[0][0]["faults"].to_string()
}

#[test]
fn the_installed_command_works_from_anywhere_with_no_environment() {
    for host in HOSTS {
        let hook = Hook::new(host);
        let world = &hook.world;
        world.write(
            "it's.opg",
            "use \"std/coding-agent\"\nrule mine: fail UNLISTED on run when program == \"ls\"",
        );
        succeeds(
            world,
            &format!("hook install {host} --policy it's.opg --store other.db --lane=-x"),
        );
        let settings: Value = serde_json::from_str(&world.read(&file_of(host))).unwrap();
        let (event, timeout) =
            if host == "gemini" { ("BeforeTool", 600_000) } else { ("PreToolUse", 600) };
        let handler = &settings["hooks"][event][0]["hooks"][0];
        assert_eq!(
            (&handler["timeout"], handler["onFailure"] == "block"),
            (&json!(timeout), host != "gemini")
        );
        let (line, mut command) = (handler["command"].as_str().unwrap(), world.command("/bin/sh"));
        match handler["args"].as_array() {
            Some(args) => command
                .args(["-c", "\"$0\" \"$@\"", line])
                .args(args.iter().filter_map(Value::as_str)),
            None => command.args(["-c", line]),
        };
        command.env_clear().env("HOME", world.path("home")).current_dir(world.path("project"));
        Said::by(feed(&mut command, hook.shell(At::Before, "ls").to_string().as_bytes()))
            .denies("rule mine");
        assert_eq!(world.json(&["ps", "--store", "other.db"])[0][0]["lane"], "-x");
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
        let (world, file) = (World::new(), file_of(host));
        world.write(&file, &original);
        succeeds(&world, &format!("hook install {host}"));
        let (installed, faults) = (world.read(&file), faults(&world, host));
        assert!(
            faults == "[]" || (faults.contains("trust") && !faults.contains("\",\"")),
            "{faults}"
        );
        assert_eq!(installed.contains("\r\n"), !installed.replace("\r\n", "").contains('\n'));
        succeeds(&world, &format!("hook install {host} --wait 1m"));
        succeeds(&world, &format!("hook install {host}"));
        assert_eq!(world.read(&file), installed);
        succeeds(&world, &format!("hook uninstall {host}"));
        assert_eq!(world.read(&file), original);
    }
}

/// Files from which the host loads nothing, with what is wrong in each.
const UNLOADED: [(&str, &str, &str); 8] = [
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
    for (host, text, why) in UNLOADED {
        let world = World::new();
        world.write(&file_of(host), text);
        let output = world.opgate(&["hook", "install", host]);
        let is_said = String::from_utf8_lossy(&output.stderr).contains(why);
        assert!(output.status.code() == Some(2) && is_said, "{output:?}");
        assert_eq!(world.read(&file_of(host)), text);
    }
    let world = World::new();
    succeeds(&world, "hook install claude");
    world.write(CLAUDE, &(world.read(CLAUDE) + "// opgate's\n"));
    assert!(faults(&world, "claude").contains("a comment"));
    succeeds(&world, "hook uninstall claude");
    assert_eq!(world.read(CLAUDE), "{}\n// opgate's\n");
}

#[test]
fn a_policy_for_another_agent_or_one_that_the_hook_ignores_is_pointed_out() {
    let world = World::new();
    let notes = || world.json(&["hook", "doctor"])[0][0]["notes"].to_string();
    succeeds(&world, "hook install claude");
    assert_eq!(notes(), "[]");
    succeeds(&world, "init");
    assert!(notes().contains("ignores opgate.toml"), "{}", notes());
    let said = world.opgate(&["hook", "install", "claude"]).stdout;
    assert!(String::from_utf8(said).unwrap().contains("doesn't declare the tool `Bash`"));
    assert!(notes().contains("`Bash`") && !notes().contains("ignores"), "{}", notes());
}

#[test]
fn only_codex_finds_the_hook_from_a_folder_below() {
    let world = World::new();
    [".git/HEAD", "src/main.rs"].iter().for_each(|file| world.write(file, ""));
    for (host, is_found) in [("claude", false), ("codex", true)] {
        succeeds(&world, &format!("hook install {host}"));
        let mut doctor = world.command(OPGATE);
        let said = doctor.args(["hook", "doctor", host]).current_dir(world.path("src")).output();
        let said = String::from_utf8(said.unwrap().stdout).unwrap();
        assert_eq!(said.contains("not installed"), !is_found, "{said}");
    }
}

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
        let handler = |(is_ours, gap): &(bool, &str)| {
            format!(
                "{gap}{}{gap}",
                json!({"command": if *is_ours { "opgate hook codex" } else { "theirs" }})
            )
        };
        let group = |all: &Vec<_>| {
            format!(r#"{{"hooks":[{}]}}"#, Vec::from_iter(all.iter().map(handler)).join(","))
        };
        let event = |(groups, name): (&Vec<_>, _)| {
            format!(r#""{name}":[{}]"#, Vec::from_iter(groups.iter().map(group)).join(","))
        };
        let text = format!(
            r#"{{"hooks":{{{}}},"z":1}}"#,
            Vec::from_iter(events.iter().zip(["Stop", "PreToolUse"]).map(event)).join(",")
        );
        let world = World::new();
        world.write(".codex/hooks.json", &text);
        succeeds(&world, "hook uninstall codex");
        let left = world.read(".codex/hooks.json").replace("// a, ]\n", "").replace("/* , */", "");
        assert_eq!(serde_json::from_str::<Value>(&left).unwrap()["z"], 1);
        assert!(
            !left.contains("opgate")
                && left.matches("theirs").count() == text.matches("theirs").count()
        );
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn the_users_file_stays_a_link_with_its_permissions() {
    let world = World::new();
    world.write("dotfiles/claude.json", "");
    world.write("home/.claude/other", "");
    symlink(world.path("dotfiles/claude.json"), world.path("home/.claude/settings.json")).unwrap();
    std::fs::set_permissions(world.path("dotfiles/claude.json"), PermissionsExt::from_mode(0o600))
        .unwrap();
    succeeds(&world, "hook install claude --user");
    assert!(world.read("dotfiles/claude.json").contains("PreToolUse"));
    assert_eq!(
        std::fs::metadata(world.path("dotfiles/claude.json")).unwrap().permissions().mode() & 0o777,
        0o600
    );
    succeeds(&world, "hook doctor");
    world.write(".codex/config.toml", "");
    symlink("../dotfiles/unborn.json", world.path(".codex/hooks.json")).unwrap();
    succeeds(&world, "hook install codex");
    assert!(world.read("dotfiles/unborn.json").contains("PreToolUse"));
}

#[test]
fn nothing_is_installed_over_a_file_or_with_a_policy_that_cannot_be_read() {
    let cases = [
        ("{\"a\": 1,\n}", "std/coding-agent", "line 2"),
        ("[]", "std/coding-agent", "an object"),
        ("{\"a\": 1 // x\r, \"b\": 2\n}", "std/coding-agent", "carriage return"),
        (r#"{"hooks": {}, "hooks": {}}"#, "std/coding-agent", "twice"),
        (r#"{"hooks": {"Stop": 1}}"#, "std/coding-agent", "an object of lists"),
        ("{}", "missing.opg", "missing.opg"),
    ];
    for (text, policy, why) in cases {
        let world = World::new();
        world.write(CLAUDE, text);
        let output = world.opgate(&["hook", "install", "claude", "--policy", policy]);
        assert!(
            output.status.code() == Some(2)
                && String::from_utf8_lossy(&output.stderr).contains(why),
            "{output:?}"
        );
        assert_eq!(world.read(CLAUDE), text);
    }
}

#[test]
fn the_doctor_finds_each_way_in_which_a_hook_is_dead() {
    let world = World::new();
    assert_eq!(world.opgate(&["hook", "doctor"]).status.code(), Some(1));
    world.write("p.opg", "use \"std/coding-agent\"");
    HOSTS.iter().for_each(|host| succeeds(&world, &format!("hook install {host} --policy p.opg")));
    assert!(faults(&world, "gemini").contains("doesn't trust"));
    let folders = json!({ "/": "DO_NOT_TRUST", world.path("home"): "TRUST_PARENT" });
    world.write("home/.gemini/trustedFolders.json", &folders.to_string());
    let reports = world.json(&["hook", "doctor"]).remove(0);
    let summary =
        |at: usize| json!([reports[at]["live"], reports[at]["kill_levels"][3]["support"]]);
    assert_eq!(
        [0, 1, 2].map(summary),
        [json!([true, "partial"]), json!([false, "none"]), json!([true, "partial"])]
    );
    assert!(faults(&world, "codex").contains("trust"));
    let sound = world.read(CLAUDE);
    let harms = [
        (OPGATE, "/gone/opgate", "can't be found"),
        ("\"block\"", "\"continue\"", "if the hook were killed"),
        ("\"timeout\": 600", "\"timeout\": 60", "give up"),
        ("\"PreToolUse\": [\n      {", "\"PreToolUse\": [{\"matcher\": \"Bash\",", "every call"),
        ("\"Stop\"", "\"Other\"", "not installed for Stop"),
        ("store.db", "p.opg/store.db", "can't open the store"),
        ("p.opg", "q.opg", "policy can't be used"),
        ("--wait", "--what", "--what"),
    ];
    for (from, to, why) in harms {
        world.write(CLAUDE, &sound.replace(from, to));
        assert!(faults(&world, "claude").contains(why), "{why}: {}", faults(&world, "claude"));
    }
    world.write(CLAUDE, &sound);
    world.write(".claude/settings.local.json", r#"{"disableAllHooks": true}"#);
    assert!(faults(&world, "claude").contains("disableAllHooks"));
    world.write("home/.gemini/settings.json", r#"{"hooksConfig": {"enabled": false}}"#);
    assert!(faults(&world, "gemini").contains("hooksConfig.enabled"));
}
