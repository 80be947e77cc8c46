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
        "{}\n".to_owned(),
        r#"{"n":1.10e400x}"#.replace("e400x", "0000000000000000001"),
        "\u{feff}{\r\n\t\"z\": \"é \\\" // \\\\\", // why\r\n\t/* \" */ \"a\": [] // last\r\n}"
            .to_owned(),
        format!(
            "{{\n    \"hooks\": {{\n        \"PreToolUse\": [{theirs}] // mine\n    }},\n    \"model\": \"m\"\n}}\n"
        ),
    ];
    for original in files {
        let world = World::new();
        world.write(CLAUDE, &original);
        succeeds(&world, "hook install claude");
        let installed = world.read(CLAUDE);
        assert_eq!(faults(&world, "claude"), "[]", "{installed}");
        assert_eq!(installed.contains("\r\n"), !installed.replace("\r\n", "").contains('\n'));
        succeeds(&world, "hook install claude --wait 1m");
        succeeds(&world, "hook install claude");
        assert_eq!(world.read(CLAUDE), installed);
        succeeds(&world, "hook uninstall claude");
        assert_eq!(world.read(CLAUDE), original);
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
}

#[test]
fn nothing_is_installed_over_a_file_or_with_a_policy_that_cannot_be_read() {
    let cases = [
        ("{\"a\": 1,\n}", "std/coding-agent", "line 2"),
        ("[]", "std/coding-agent", "an object"),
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
