//! The meaning of the policy language.
//!
//! Most tests here are a policy with `test` blocks of its own, which hold the real assertions. The
//! last two tests cover a policy's digest.

use opgate::{Policy, PolicyDigest};

use crate::support::{compile, errors, passes_its_tests};

#[test]
fn expressions() {
    passes_its_tests(
        r#"enum Size = small, large
        var size_now: Size = small
        var nobody: text?
        const limits = { low: 1, high: 2.5 }
        const none_at_all: [int] = []
        test "arithmetic is exact" {
          expect 1 + 2 * 3 == 7 and 10 - 2 - 3 == 5 and -2 * -2 == 4
          expect 0.1 + 0.2 == 0.3 and 1 == 1.00 and limits.high > limits.low
          expect 90s == 1m + 30s and 2 * 12h == 1d
        }
        test "operators bind as stated" {
          expect true or false and false
          expect not 1 == 2
          expect nobody ?? "a" == "a"
          expect if 1 < 2 then true else false and false
          expect size_now < large and size_now in [small]
        }
        test "lists" {
          expect all n in none_at_all: n > 1
          expect not any n in none_at_all: n > 1
          expect all a in [1, 2]: any b in [2, 3]: b > a
          expect size([1, 2]) == 2 and size("né") == 2
        }
        test "text globs cross slashes" {
          expect "a/b.c" matches "a*c" and not ("A" matches "a") and "É.txt" imatches ["x", "é.*"]
        }"#,
    );
}

#[test]
fn paths_and_hosts_have_one_spelling() {
    passes_its_tests(
        r#"tool look(file: path) only reads file
        tool get(link: url) only fetches link
        rule app: pass on read when path under ["/srv/app", "~/notes"]
        rule top: pass on read when path matches "/top/*"
        rule keys: fail on read when path imatches ["**/.env", "~/.ssh/**"]
        rule docs: pass on fetch when host under "Example.com" and scheme == "https" and port == 443
        test "paths" {
          given cwd = "/srv/app/src", home = "/home/me"
          agent calls look(file: "/srv/app") => pass
          agent calls look(file: "../a//./b/") => pass
          agent calls look(file: "../../app2") => fail NO_RULE
          agent calls look(file: "/home/me/notes/a") => pass
          agent calls look(file: "~/notes/../.ssh/id") => fail REFUSED
          agent calls look(file: "a/.ENV") => fail REFUSED
          agent calls look(file: "/top/a") => pass
          agent calls look(file: "/top/a/b") => fail NO_RULE
        }
        test "hosts" {
          agent calls get(link: "https://A.EXAMPLE.com./x") => pass
          agent calls get(link: "https://badexample.com") => fail
          agent calls get(link: "https://example.com@other.org") => fail
          agent calls get(link: "https://example.com.other.org") => fail
          agent calls get(link: "https://example.com:8443") => fail
        }"#,
    );
}

#[test]
fn every_part_needs_its_own_rule() {
    passes_its_tests(
        r#"tool copy(from: path, to: [path]) only reads from writes to
        tool upload(file: path) reads file
        tool maybe(file: path?) only reads file
        rule reading: pass on read
        rule scratch: pass on write when path under "/tmp"
        rule doubt: review on any when tool == "other"
        test "parts" {
          agent calls copy(from: "/a", to: ["/tmp/a", "/tmp/b"]) => pass
          agent calls copy(from: "/a", to: ["/tmp/a", "/b"]) => fail NO_RULE
          agent calls upload(file: "/a") => fail NO_RULE
          agent calls maybe(file: "/a") => pass
          agent calls maybe => fail NO_RULE
          agent calls other => fail NO_RULE
        }"#,
    );
}

#[test]
fn effects_apply_together_and_only_with_their_verdict() {
    passes_its_tests(
        r#"role boss can rule
        var a: int = 1
        var b: int = 2
        var seen: [path]
        var strikes: int = 0
        tool look(files: [path]) only reads files
        tool clash(n: int)
        op swap { needs rule from running set a = b set b = a }
        op grow { needs rule from running set b = 0 set a = a * 4611686018427387904 }
        rule fine: pass on read, clash
        rule note: on read then add path to seen
        rule count: on read then set a = a + 10
        rule doubt: review on read when path under "/ask"
        rule strike: fail on read when path under "/no" then set strikes = strikes + 1
        rule one: on clash then set a = 1
        rule other: on clash then set a = args.n
        test "an op's effects read the session as it was" {
          boss sends swap => pass
          boss sends grow => fail POLICY_ERROR
          expect a == 2 and b == 1
        }
        test "a rule's effects apply once a call" {
          boss calls look(files: ["/ask"]) => review
          boss calls look(files: ["/no/a", "/no/b"]) => fail
          expect a == 1 and strikes == 1 and size(seen) == 0
          boss calls look(files: ["/a", "/b"]) => pass
          expect a == 11 and seen == ["/a", "/b"] and used.calls == 1
        }
        test "two values for one var" {
          boss calls clash(n: 1) => pass
          boss calls clash(n: 2) => fail POLICY_ERROR
        }"#,
    );
}

#[test]
fn marks_and_trips() {
    passes_its_tests(
        r#"reason NO "no"
        role boss can rule
        state on initial refuses NO
        state parked waits refuses NO
        state closing drains refuses NO
        var alarm: bool = false
        var rung: int = 0
        op park { needs rule from on to parked }
        op wake { needs rule from parked to on }
        op close { needs rule from on, parked to closing }
        op arm(to: bool) { needs rule from on, parked set alarm = args.to }
        op ring(times: int) { needs rule from on set rung = rung + args.times }
        trip bell: send ring(times: 1) because NO when alarm
        tool t()
        rule few: pass on t when calls(t, 1m) < 2
        test "a drain finishes the turn" { boss sends close boss calls t => pass }
        test "a parked loop has no turn to finish" {
          boss sends park
          boss calls t => fail NO
          boss sends close
          boss calls t => fail NO
        }
        test "a trip stays due until its op passes, and re-arms when it is not" {
          boss sends park
          boss sends arm(to: true)
          expect rung == 0
          boss sends wake
          boss sends arm(to: true)
          expect rung == 1
          boss sends arm(to: false)
          boss sends arm(to: true)
          expect rung == 2
        }
        test "calls are counted in a window" {
          boss calls t => pass
          boss calls t => pass
          boss calls t => fail NO_RULE
          given used.wall = 1m
          boss calls t => pass
        }"#,
    );
}

#[test]
fn a_used_declaration_can_be_left_out_and_the_importers_default_wins() {
    passes_its_tests(
        r#"use "std/control" except storm_length, cut-off
        use "std/control"
        const storm_length = 2
        default fail UNLISTED
        test "it" {
          given isolated = true
          agent calls t => fail UNLISTED
          agent calls t => fail UNLISTED
          expect state == paused
        }"#,
    );

    assert_eq!(errors(r#"use "std/control" const storm_length = 2"#), ["duplicate-name"]);
}

#[test]
fn an_optional_is_usable_only_where_it_is_guarded() {
    let errors_for = |condition| {
        errors(&format!("var n: int? var m: int? rule r: pass on any when {condition}"))
    };

    for guarded in [
        "has n and n > 1",
        "(n ?? 0) > 1",
        "if has n then n > 1 else false",
        "has n and has m and n < m",
    ] {
        assert_eq!(errors_for(guarded), [""; 0], "{guarded}");
    }

    for open in [
        "n > 1",
        "has n or n > 1",
        "n > 1 and has n",
        "has m and n > 1",
        "if has n then true else n > 1",
        "not has n and n > 1",
    ] {
        assert_eq!(errors_for(open), ["maybe-none"], "{open}");
    }
}

#[test]
fn a_rule_that_holds_of_any_path_holds_of_a_call_without_one() {
    passes_its_tests(
        r#"var tainted: bool = false
        tool look(files: [text]) only reads files
        rule all: pass on look, unknown
        rule some: fail on look when tainted or not (path under "/srv")
        test "it" {
          agent calls look(files: []) => pass
          given tainted = true
          agent calls look(files: []) => fail REFUSED
          agent calls look(files: ["~nobody/a"]) => fail REFUSED
        }"#,
    );
}

#[test]
fn any_except_is_any_without_some_kinds() {
    passes_its_tests(
        r#"var wary: bool = false
        tool look(file: text) only reads file
        tool save(file: path) only writes file
        rule most: pass on any except write
        rule doubt: review on any except read, unknown when wary
        test "it" {
          agent calls look(file: "/a") => pass
          agent calls look(file: "~nobody/a") => fail NO_RULE
          agent calls other => pass
          given wary = true
          agent calls look(file: "/a") => pass
          agent calls other => review
          agent calls save(file: "/a") => fail NO_RULE
        }"#,
    );

    assert_eq!(errors("rule r: pass on any except reads"), ["unknown-name"]);
    assert_eq!(
        errors("rule r: pass on any except read, write, delete, fetch, run, call"),
        ["bad-rule"]
    );
}

#[test]
fn a_comment_ends_at_any_line_break() {
    for end in ["\n", "\r\n", "\r"] {
        passes_its_tests(&format!(
            "rule a: pass on any\n# A note.{end}rule b: fail on any\ntest \"it\" {{ agent calls t => fail }}"
        ));
    }
}

/// A policy whose digest a test fixes. Any edit to this text changes the digest.
const PINNED_POLICY: &str = "role operator can control
state running initial
state killed aborts refuses REFUSED
state done final refuses REFUSED
op kill { needs control  at immediate witness dead  from running to killed  provides hard_stop }
op finish { needs control  from running, killed to done  does finish }
";

/// Stores hold policies under their digests, so this value must never change.
#[test]
fn a_policys_digest_is_the_one_that_stores_hold() {
    let digest = compile(PINNED_POLICY).digest();
    assert_eq!(
        digest.to_string(),
        "a14f37a27e754f50c4815a5ac0d795a9c5c9a568742a793d4844a9c8d073e4d4"
    );

    let json = serde_json::to_string(&digest).unwrap();
    assert_eq!(json, format!("\"{digest}\""));
    assert_eq!(serde_json::from_str::<PolicyDigest>(&json).unwrap(), digest);
    assert!("abc".parse::<PolicyDigest>().is_err());
}

#[test]
fn a_copy_under_another_name_has_the_same_texts_but_another_digest() {
    let policy = compile(PINNED_POLICY);
    let copy = Policy::compile("copy.opg", PINNED_POLICY).unwrap();

    assert!(policy.has_same_texts(&copy));
    assert_ne!(policy.digest(), copy.digest());
    assert_eq!(policy.bundle().compile().unwrap().digest(), policy.digest());
    assert!(!policy.has_same_texts(&compile("")));
}
