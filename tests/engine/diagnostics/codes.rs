//! One snapshot for each diagnostic code, with the faulty source above the message.
//!
//! Each case writes a small file, runs the real binary on it, and records what the user sees in
//! `tests/engine/snapshots/codes/AREA/CODE.snap`. The last test reads `src/`, and fails if it finds
//! a code that has no snapshot.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

use crate::support::{Folder, ROOT};

/// A kind of file, and the command that reports on it.
struct Area {
    /// The folder of the snapshots.
    name: &'static str,
    file: &'static str,
    command: &'static str,
    /// Other files that the command needs, as names and texts.
    other_files: &'static [(&'static str, &'static str)],
}

impl Area {
    fn new(name: &'static str, file: &'static str, command: &'static str) -> Self {
        Self { name, file, command, other_files: &[] }
    }

    /// Checks that `source` gives diagnostics of this code and of no other, and snapshots them.
    fn snapshot(&self, code: &str, source: &str) {
        let source = unindent(source);
        let folder = Folder::with(self.other_files);
        folder.write(self.file, &source);

        let ran = folder.run(self.command);
        let output = format!("{}{}", ran.out, ran.err);
        let heading = Regex::new(r"(?m)^(?:error|warning)\[([a-z-]+)\]").unwrap();
        assert_eq!(first_captures(&heading, &output), [code.to_owned()].into(), "{output}");

        // The scratch folder has another name on every run.
        let real_folder = folder.path().canonicalize().unwrap();
        let output = output.replace(&format!("{}/", real_folder.display()), "");

        let shown = format!("$ cat {}\n{source}\n$ opgate {}\n{output}", self.file, self.command);
        insta::with_settings!({
            snapshot_path => format!("../snapshots/codes/{}", self.name),
            prepend_module_to_snapshot => false,
            omit_expression => true,
        }, {
            insta::assert_snapshot!(code, shown);
        });
    }
}

/// Removes the first line break of a text, and the indentation that its first line has.
fn unindent(text: &str) -> String {
    let text = text.trim_start_matches('\n');
    let indent = text.len() - text.trim_start().len();
    text.lines().map(|line| format!("{}\n", line.get(indent..).unwrap_or_default())).collect()
}

/// What the first group of `pattern` captures, at each match in `text`.
fn first_captures(pattern: &Regex, text: &str) -> BTreeSet<String> {
    pattern.captures_iter(text).map(|captures| captures[1].to_owned()).collect()
}

#[test]
fn errors_in_a_policy() {
    let policy = Area::new("policy", "p.opg", "check p.opg");

    policy.snapshot("syntax", "rule small: pass on any when used.turns = 1");
    policy.snapshot("bad-literal", "const timeout = 5min");
    policy.snapshot("bad-pattern", r#"rule logs: pass on read when path under "/var/*.log""#);
    policy.snapshot("bad-use", r#"use "std/contrl""#);
    policy.snapshot("limit", &format!("const deep = {}1", "-".repeat(65)));
    policy.snapshot("name-case", r#"reason too_large "the refund is too large""#);
    policy.snapshot("type-mismatch", "rule quick: pass on any when used.wall < 60");
    policy.snapshot("not-offered", r#"rule app: pass on fetch when path under "/srv/app""#);
    policy.snapshot("bad-rule", "rule idle: on any when used.turns > 3");
    policy.snapshot("repeated-clause", "state running initial waits drains");
    policy.snapshot(
        "unknown-name",
        "
        tool refund(amount: decimal)
        rule small: pass on refund when args.amuont < 50",
    );
    policy.snapshot(
        "duplicate-name",
        "
        var retries: int = 0
        const retries = 3",
    );
    policy.snapshot(
        "ambiguous-name",
        "
        enum Risk = low, high
        enum Priority = low, urgent
        const usual = low",
    );
    policy.snapshot(
        "circular",
        "
        const soft_limit = hard_limit - 10
        const hard_limit = soft_limit + 10",
    );
    policy.snapshot(
        "maybe-none",
        "
        var limit: int?
        rule within: pass on any when used.turns < limit",
    );
    policy.snapshot(
        "missing-clause",
        "
        role operator can control
        op poke { from running }",
    );
    policy.snapshot(
        "initial-state",
        "
        state running
        state paused waits",
    );
    policy.snapshot(
        "not-exhaustive",
        "
        role operator can control
        state running initial
        state paused waits
        op hold { needs control  from running to paused }",
    );
    policy.snapshot(
        "leaves-final",
        "
        role operator can control
        state running initial
        state stopped final
        op revive { needs control  from stopped to running  noop in running }",
    );
    policy.snapshot("empty-test", r#"test "search works" { agent calls search }"#);
}

#[test]
fn a_failed_test() {
    Area::new("test", "p.opg", "test p.opg").snapshot(
        "test-failed",
        r#"
        tool refund(amount: decimal)
        rule small: pass on refund when args.amount < 50
        test "fifty is small" { agent calls refund(amount: 50) => pass }"#,
    );
}

#[test]
fn lints_on_states_and_ops() {
    let lint = Area::new("lint", "p.opg", "check p.opg");

    lint.snapshot(
        "vacuous-requirement",
        "
        role operator can control
        var sealed: bool = false
        op seal { needs control  from running  set sealed = false }
        require stays-sealed: once sealed never not sealed",
    );
    lint.snapshot(
        "unreachable-state",
        "
        role operator can control
        state running initial
        state paused waits
        op hold { needs control  from running, paused to running }",
    );
    lint.snapshot(
        "dead-end",
        r#"
        reason ENDED "the session has ended"
        role operator can control
        state running initial
        state paused waits refuses NOT_RUNNING
        state stopped final refuses ENDED
        op hold { needs control  from running to paused }
        op stop { needs control  from running to stopped }"#,
    );
    lint.snapshot(
        "op-never-passes",
        "
        role operator can control
        op set-limit(turns: int) {
          needs control
          from running
          refuse REFUSED when args.turns > 0 or args.turns < 1000
        }",
    );
    lint.snapshot(
        "hidden-from",
        "
        role operator can control
        op pace(gap: duration) {
          needs control
          from running when args.gap >= 0s
          from running when args.gap > 1s
          refuse MALFORMED in running
        }",
    );
    lint.snapshot(
        "blockable-kill",
        "
        role operator can control
        role agent can report untrusted
        var busy: bool = false
        var isolated: bool = false
        op begin { needs report  from running  set busy = true }
        op isolate {
          needs control
          from running
          refuse REFUSED when busy
          set isolated = true
          provides isolate
        }",
    );
    lint.snapshot(
        "untrusted-approver",
        "
        role operator can approve
        role agent can approve untrusted
        op approve(call: text) { needs approve  from running  does approve }",
    );
    lint.snapshot(
        "fighting-trips",
        r#"
        reason BUSY "the session uses many tokens"
        role operator can control
        state running initial
        state paused waits
        op hold   { needs control  from running to paused  noop in paused }
        op resume { needs control  from paused to running  refuse REFUSED in running }
        trip cool-down: send hold because BUSY when used.throughput > 500
        trip carry-on: send resume because BUSY when used.throughput < 1000"#,
    );
}

#[test]
fn lints_on_rules_and_names() {
    let lint = Area::new("lint", "p.opg", "check p.opg");

    lint.snapshot(
        "rule-never-matches",
        r#"
        tool open(file: path) only reads file
        rule no-keys: fail on read when path under "/etc/ssh" and path under "/root/.ssh""#,
    );
    lint.snapshot(
        "overridden-rule",
        r#"
        tool open(file: path) only reads file
        rule no-system: fail on read when path under "/etc"
        rule certificates: pass on read when path under "/etc/ssl""#,
    );
    lint.snapshot(
        "repeated-rule",
        r#"
        tool browse(link: url) only fetches link
        rule company: pass on fetch when host under "example.com"
        rule manuals: pass on fetch when host under "docs.example.com""#,
    );
    lint.snapshot("unused-declaration", "const refund_limit = 50");
    lint.snapshot(
        "bad-allow",
        "
        # allow(unused-declaration): only the files that use this one read it
        const max_turns = 50
        rule early: pass on any when used.turns <= max_turns",
    );
}

#[test]
fn errors_in_a_table_of_programs() {
    let programs = Area {
        other_files: &[("p.opg", r#"use "./programs.toml""#)],
        ..Area::new("programs", "programs.toml", "check p.opg")
    };

    programs.snapshot(
        "bad-program",
        r#"
        [deploy]
        operand = "read""#,
    );
}

#[test]
fn errors_in_settings() {
    Area::new("settings", "opgate.toml", "check").snapshot("bad-settings", r#"polcy = "p.opg""#);

    let scores = Area {
        other_files: &[("service.json", r#"{"service_name": "api"}"#)],
        ..Area::new("settings", "risk.toml", "audit service.json --risk risk.toml")
    };
    scores.snapshot(
        "invalid-scores",
        "
        [permissions.classes]
        sensitive.wieght = 5",
    );
}

#[test]
fn errors_in_a_topology() {
    let topology = Area::new("topology", "system.toml", "blast system.toml api --as-of 2026-06-01");

    topology.snapshot("syntax", "[node.api");
    topology.snapshot("empty", "# There is nothing here yet.");
    topology.snapshot("missing-key", "[node.api]");
    topology.snapshot(
        "unknown-key",
        r#"
        [node.api]
        kind = "service"
        tag = ["public"]"#,
    );
    topology.snapshot(
        "bad-value",
        r#"
        [node.api]
        kind = "service"
        policy = " ""#,
    );
    topology.snapshot(
        "wrong-type",
        r#"
        [node.api]
        kind = "service"
        external = "yes""#,
    );
    topology.snapshot(
        "bad-date",
        r#"
        [node.api]
        kind = "service"
        kill.hard_stop = { how = "scale to zero", tested = 2026-12-01 }"#,
    );
    topology.snapshot(
        "unknown-name",
        r#"
        [node.api]
        kind = "service"

        [node.orders]
        kind = "datastore"

        [[edge]]
        from = "api"
        to = "order""#,
    );
}

#[test]
fn errors_in_a_compose_file() {
    let compose = Area::new("compose", "compose.yaml", "import compose compose.yaml");

    compose.snapshot("syntax", "services: { api: { image: shop/api }");
    compose.snapshot("bad-value", "services: [api]");
    compose.snapshot("too-large", &format!("x-deep: {}{}", "[".repeat(65), "]".repeat(65)));
    compose.snapshot("unreadable", "include: [missing.yaml]");
    compose.snapshot(
        "unknown-key",
        "
        services:
          api:
            imgae: shop/api",
    );
    compose.snapshot(
        "unknown-name",
        "
        services:
          api:
            image: shop/api
            depends_on: [order]
          orders:
            image: postgres",
    );
}

/// The two codes that only the language server gives have their snapshots in `tests/authors`.
#[test]
fn every_code_in_the_source_has_a_snapshot() {
    let snapshot_folders = ["tests/engine/snapshots/codes", "tests/authors/snapshots/codes"];
    let with_snapshot: BTreeSet<String> = snapshot_folders
        .iter()
        .flat_map(|folder| files_below(&Path::new(ROOT).join(folder), "snap"))
        .map(|file| file.file_stem().unwrap().to_string_lossy().into_owned())
        .collect();
    let in_source = codes_in_source();

    let without_snapshot: Vec<_> = in_source.difference(&with_snapshot).collect();
    assert!(without_snapshot.is_empty(), "these codes have no snapshot: {without_snapshot:?}");

    // This catches a stale snapshot, and also a new way to give a code that the search misses.
    let not_found: Vec<_> = with_snapshot.difference(&in_source).collect();
    assert!(not_found.is_empty(), "these codes were not found in src/: {not_found:?}");
}

/// Finds each code that is written as a field called `code`, or as the first argument of a function
/// whose first parameter is `code: &'static str`.
fn codes_in_source() -> BTreeSet<String> {
    let files = files_below(&Path::new(ROOT).join("src"), "rs");
    let source: String = files.iter().map(|file| fs::read_to_string(file).unwrap()).collect();

    let takes_code = r"fn (\w+)(?:<[^(]*>)?\(\s*(?:&(?:mut )?self,\s*)?code: &'static str";
    let functions = Vec::from_iter(first_captures(&Regex::new(takes_code).unwrap(), &source));

    let gives_code =
        format!(r#"\b(?:code: |(?:{})\(\s*)"([a-z]+(?:-[a-z]+)*)","#, functions.join("|"));
    first_captures(&Regex::new(&gives_code).unwrap(), &source)
}

fn files_below(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_below(&path, extension));
        } else if path.extension().is_some_and(|found| found == extension) {
            files.push(path);
        }
    }
    files
}
