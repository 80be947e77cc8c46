//! Harmless generated commands are run by bash, and all that they did must have been predicted.
//!
//! They stay in a temporary folder: `cd` never leads above the start, which lies one level down in
//! it, and no path climbs more than one level.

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

const SCRIPTS: usize = 600;

/// Passes a command unless it may read the path `shown`, or may change the path `changed`.
const WATCHER: &str = r#"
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

/// Each `@` stands for a path.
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

/// Each `@` stands for a script.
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

fn filled(
    templates: &'static [&'static str],
    filler: impl Strategy<Value = String>,
) -> impl Strategy<Value = String> {
    (select(templates), prop::collection::vec(filler, 3)).prop_map(|(template, fillers)| {
        let mut pieces = template.split('@');
        let first = pieces.next().unwrap().to_owned();
        pieces.zip(fillers).fold(first, |text, (piece, filler)| text + &filler + piece)
    })
}

fn scripts() -> impl Strategy<Value = String> {
    let simple = filled(&COMMANDS, select(&PATHS[..]).prop_map(str::to_owned));
    let script = simple.prop_recursive(3, 24, 2, |inner| filled(&COMPOUNDS, inner));
    (script.clone(), script).prop_map(|(first, second)| format!("v=a; {first}; {second}"))
}

/// Each file holds its own path, so that output shows where it came from.
fn plant(start: &Path) {
    for name in ["a", "b", "s p", "d/a", "d/b", "d/e/a", "home/a"] {
        let path = start.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, format!("{}\n", path.display())).unwrap();
    }
}

fn contents(folder: &Path, files: &mut BTreeMap<PathBuf, Vec<u8>>) {
    for entry in fs::read_dir(folder).unwrap() {
        match entry.unwrap().path() {
            path if path.is_dir() => contents(&path, files),
            path => drop(files.insert(path.clone(), fs::read(path).unwrap())),
        }
    }
}

/// Runs `script`, and gives how many of its effects were checked, unless it can't be followed.
fn compare(policy: &Policy, script: &str) -> Option<usize> {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    let (start, home) = (root.join("start"), root.join("start/home"));
    let judge = |session| {
        let args = json!({"command": script});
        let request =
            json!({"tool": "Bash", "args": args, "cwd": start, "home": home, "session": session});
        answer(policy, &request)
    };
    if judge(json!({})) != "pass" {
        return None;
    }
    plant(&start);
    let (mut before, mut after) = (BTreeMap::new(), BTreeMap::new());
    contents(&root, &mut before);
    // The limit on a file's size ends a `cat` that feeds on its own output.
    let mut bash = Command::new("bash");
    bash.args(["--norc", "-c", &format!("ulimit -f 64; {script}")]).current_dir(&start);
    bash.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", &home).stdin(Stdio::null());
    let output = String::from_utf8(bash.output().unwrap().stdout).unwrap();
    contents(&root, &mut after);

    let changed = after.iter().filter(|(path, text)| before.get(*path) != Some(text));
    let shown = before.keys().filter(|path| output.lines().any(|line| Path::new(line) == *path));
    let effects = changed.map(|(path, _)| ("changed", path)).chain(shown.map(|p| ("shown", p)));
    let check = |(effect, path): &(&str, &PathBuf)| {
        let literal: String = path.to_str().unwrap().chars().flat_map(escaped).collect();
        let found = judge(json!({*effect: [literal]}));
        assert!(found.ends_with("PREDICTED"), "{path:?} was {effect} by: {script}\n{found}");
    };
    Some(effects.inspect(check).count())
}

fn escaped(c: char) -> impl Iterator<Item = char> {
    "*?[]{}\\".contains(c).then_some('\\').into_iter().chain([c])
}

#[test]
#[ignore = "needs bash"]
fn every_file_that_bash_changes_or_shows_is_among_the_parts() {
    let (policy, scripts, mut runner) = (compile(WATCHER), scripts(), TestRunner::deterministic());
    let mut next = || scripts.new_tree(&mut runner).unwrap().current();
    let checked: Vec<usize> = (0..SCRIPTS).filter_map(|_| compare(&policy, &next())).collect();
    let effects: usize = checked.iter().sum();
    println!("{} of {SCRIPTS} scripts followed, {effects} effects", checked.len());
    assert!(checked.len() * 10 > SCRIPTS * 9 && effects > SCRIPTS);
}
