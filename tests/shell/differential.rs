//! Compares opgate's prediction of what a script does with what bash really does. Harmless scripts
//! are generated and run, and every file that one changes or prints must have been predicted.
//!
//! The scripts stay in a temporary folder: `cd` never leads above the starting folder, which lies
//! one level down in it, and no path climbs more than one level.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use opgate::Policy;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::json;

use crate::{answer, compile};

/// The number of scripts that are generated.
const SCRIPTS: usize = 600;

/// A policy that reveals opgate's predictions. A command passes unless opgate can't follow it, it
/// may read a path in the var `shown`, or it may change a path in the var `changed`.
const PREDICTION_POLICY: &str = r#"
    tool Bash(command: text) only runs command
    var shown: [text]
    var changed: [text]
    reason UNREADABLE "it can't be followed"
    reason PREDICTED "it may touch the path"
    rule rest: pass on any
    rule unreadable: fail UNREADABLE on unknown
    rule shows: fail PREDICTED on read when path matches shown
    rule changes: fail PREDICTED on write when path matches changed
"#;

/// The paths that the commands use, with many kinds of quoting and expansion.
const PATHS: [&str; 24] = [
    "a",
    "b",
    "new",
    "d",
    "d/",
    "d/a",
    "d/new",
    "d/../b",
    "./a",
    "../up",
    "'s p'",
    "s\\ p",
    "\"n\"ew",
    "$'\\x61'",
    "~/a",
    "\"$PWD\"/b",
    "$v",
    "\"$v\"",
    "${v}2",
    "{a,n}",
    "d/{a,b}x",
    "[ab]",
    "d/*",
    "?",
];

/// Simple commands, in which each `@` stands for a path.
const COMMANDS: [&str; 26] = [
    "echo x > @",
    "echo x >> @",
    "echo x 2> @ >&2",
    "echo x &> @",
    ">| @ echo '> a'",
    "echo x \\> @ # > a\n:",
    "cat @",
    "cat < @",
    "cat @ @ > @",
    "cat <<E > @\n$(cat @)\nE\n:",
    "cat <<'E' > @\n$(touch a)\nE\n:",
    "cp @ @",
    "cp -r @ d/e/",
    "cp -- @ @ d",
    "touch @ @",
    "echo x | tee -a @",
    "cd d",
    "cd missing",
    "cd",
    "{ cd d && cd ..; }",
    "v=b",
    "v='d/b new'",
    "export v=d/v",
    "true",
    "false",
    "! true",
];

/// Compound commands, in which each `@` stands for a script.
const COMPOUNDS: [&str; 14] = [
    "@; @",
    "@\n@",
    "@ && @",
    "@ || @",
    "{ @; } | { cat > /dev/null; @; }",
    "( @ ); @",
    "{ @; } > out",
    "echo \"$( @ )\"; @",
    "cat <( @ )",
    "if @; then @; else @; fi",
    "for v in a d/b; do @; done; @",
    "for i in 1 2; do @ && break; @; done",
    "case a in b) @;; a) @;; esac",
    "! { @; } && @",
];

/// Generates one of `templates`, with a text from `filler` for each `@`, of which there are at most
/// three.
fn filled_templates(
    templates: &'static [&'static str],
    filler: impl Strategy<Value = String>,
) -> impl Strategy<Value = String> {
    (select(templates), prop::collection::vec(filler, 3)).prop_map(|(template, fillers)| {
        let mut pieces = template.split('@');
        let mut text = pieces.next().unwrap().to_owned();
        for (piece, filler) in pieces.zip(fillers) {
            text.push_str(&filler);
            text.push_str(piece);
        }
        text
    })
}

/// Generates a script that sets `v` and then runs two commands, each nested up to three deep.
fn scripts() -> impl Strategy<Value = String> {
    let simple = filled_templates(&COMMANDS, select(&PATHS[..]).prop_map(str::to_owned));
    let script = simple.prop_recursive(3, 24, 2, |inner| filled_templates(&COMPOUNDS, inner));
    (script.clone(), script).prop_map(|(first, second)| format!("v=a; {first}; {second}"))
}

/// Creates the files that a script starts with. Each holds its own path, so that a script's output
/// shows which files it read.
fn create_files(start: &Path) {
    for name in ["a", "b", "s p", "d/a", "d/b", "d/e/a", "home/a"] {
        let path = start.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, format!("{}\n", path.display())).unwrap();
    }
}

/// Returns the contents of every file under `folder`, by path.
fn read_files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(read_files(&path));
        } else {
            let contents = fs::read(&path).unwrap();
            files.insert(path, contents);
        }
    }
    files
}

/// Runs `script` in the folder `start`, and returns its standard output.
fn run_in_bash(script: &str, start: &Path, home: &Path) -> String {
    // The limit on a file's size ends a `cat` that feeds on its own output.
    let mut bash = Command::new("bash");
    bash.args(["--norc", "-c", &format!("ulimit -f 64; {script}")]).current_dir(start);
    bash.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", home).stdin(Stdio::null());
    String::from_utf8(bash.output().unwrap().stdout).unwrap()
}

/// Returns a glob that matches only `path`.
fn escape_glob(path: &Path) -> String {
    let mut glob = String::new();
    for character in path.to_str().unwrap().chars() {
        if "*?[]{}\\".contains(character) {
            glob.push('\\');
        }
        glob.push(character);
    }
    glob
}

/// Runs `script`, asserts that opgate predicts each of its effects, and returns their number.
/// Returns `None`, and runs nothing, if opgate can't follow the script.
fn check_predictions(policy: &Policy, script: &str) -> Option<usize> {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    let start = root.join("start");
    let home = root.join("start/home");
    let judge = |session| {
        let args = json!({"command": script});
        let request =
            json!({"tool": "Bash", "args": args, "cwd": start, "home": home, "session": session});
        answer(policy, &request)
    };
    if judge(json!({})) != "pass" {
        return None;
    }

    create_files(&start);
    let before = read_files(&root);
    let output = run_in_bash(script, &start, &home);
    let after = read_files(&root);

    // An effect is a path, with the name of the policy's var that asks about it.
    let mut effects = Vec::new();
    for (path, contents) in &after {
        if before.get(path) != Some(contents) {
            effects.push(("changed", path));
        }
    }
    for path in before.keys() {
        if output.lines().any(|line| Path::new(line) == path) {
            effects.push(("shown", path));
        }
    }

    for &(effect, path) in &effects {
        let found = judge(json!({effect: [escape_glob(path)]}));
        assert!(found.ends_with("PREDICTED"), "{path:?} was {effect} by: {script}\n{found}");
    }
    Some(effects.len())
}

#[test]
#[ignore = "needs bash"]
fn every_file_that_bash_changes_or_shows_is_among_the_parts() {
    let policy = compile(PREDICTION_POLICY);
    let scripts = scripts();
    let mut runner = TestRunner::deterministic();

    let mut followed = 0;
    let mut effects = 0;
    for _ in 0..SCRIPTS {
        let script = scripts.new_tree(&mut runner).unwrap().current();
        if let Some(effect_count) = check_predictions(&policy, &script) {
            followed += 1;
            effects += effect_count;
        }
    }

    // The comparison means little unless most scripts were followed, and had effects.
    println!("{} of {SCRIPTS} scripts followed, {effects} effects", followed);
    assert!(followed * 10 > SCRIPTS * 9 && effects > SCRIPTS);
}
