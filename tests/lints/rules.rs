//! The lints on rules and declarations: rules that never match, rules that stricter rules always
//! override, rules that repeat others, and declarations that nothing uses.

use std::fmt::Write;

use crate::{codes, findings};

// The lists of codes that a case may expect.
const NEVER: &[&str] = &["rule-never-matches"];
const OVERRIDDEN: &[&str] = &["overridden-rule"];
const REPEATED: &[&str] = &["repeated-rule"];
const CLEAN: &[&str] = &[];

/// The declarations that most cases add their rules to. No op sets `level` to `high`, and `tainted`
/// is true exactly when `level` is `middle`.
const HEAD: &str = r#"
role operator can control
enum Level = low, middle, high
state running initial
state paused waits
var level: Level = low
var tainted: bool = false
op hold { needs control from running, paused to paused }
op taint { needs control from running, paused set tainted = true set level = middle }
tool t(n: int, d: decimal, s: text, p: path, u: url, l: Level, o: int?, list: [text], w: duration)
"#;

/// Asserts which lints report the policy that is [`HEAD`] and `rules`.
#[track_caller]
fn assert_codes(rules: &str, expected: &[&str]) {
    assert_eq!(codes(&format!("{HEAD}{rules}")), expected, "{rules}");
}

#[test]
fn conditions_that_cannot_hold() {
    for (condition, expected) in [
        ("false", NEVER),
        ("args.n > 5 and args.n < 6", NEVER),
        ("args.d > 5 and args.d < 6", CLEAN),
        ("args.d > 5 and args.d <= 5", NEVER),
        ("args.d >= 5 and args.d <= 5", CLEAN),
        ("args.n > 4.5 and args.n < 5.5", CLEAN),
        ("args.w > 1h and args.w < 60m", NEVER),
        ("size(args.list) < 0", NEVER),
        ("has args.o and args.o > 3 and 2 > args.o", NEVER),
        ("has args.o and not has args.o", NEVER),
        ("args.s in []", NEVER),
        (r#"args.s == "a" and args.s in ["b", "c"]"#, NEVER),
        (r#"args.s in ["a", "b"] and args.s != "a""#, CLEAN),
        (r#"args.s == "a" and args.s matches "b*""#, NEVER),
        (r#"args.list == ["a"] and args.list != ["a", "b"]"#, CLEAN),
        ("args.list == []", CLEAN),
        (r#"args.p under "/srv/app" and args.p under "/srv/app2""#, NEVER),
        (r#"args.p under "/srv/app" and args.p under "/""#, CLEAN),
        (r#"args.p under "~/a" and args.p under "/home""#, CLEAN),
        (r#"args.p under "~/a/b" and not args.p under "~/a""#, NEVER),
        (r#"args.p imatches "/a/**" and args.p under "/A""#, CLEAN),
        (r#"args.p imatches "/a/**" and not args.p under "/a""#, CLEAN),
        (r#"args.u.host under "a.com" and args.u.host under "ba.com""#, NEVER),
        (r#"args.u.host == "X.a.com" and args.u.host under "a.com""#, CLEAN),
        ("args.l > high", NEVER),
        ("args.l != low and args.l != middle", CLEAN),
        (r#"tool == "other""#, NEVER),
        ("level == high", NEVER),
        ("tainted and level == low", NEVER),
        ("tainted and level == middle", CLEAN),
        ("state == paused", NEVER),
        ("args.n > args.d and args.n <= args.d", NEVER),
        ("args.n * args.n < 0", CLEAN),
    ] {
        assert_codes(&format!("rule r: fail on t when {condition}"), expected);
    }

    assert_codes("rule a: pass on t rule r: fail on op hold when state == paused", CLEAN);
    assert_codes("rule a: pass on t rule r: fail on write", NEVER);
    assert_eq!(codes("rule r: fail on write"), CLEAN);
}

#[test]
fn conditions_that_imply_others() {
    // In each pair, the narrow condition implies the wide one.
    for (narrow, wide) in [
        ("args.n <= 5", "args.d == 0 or args.n < 6"),
        ("args.n in [1, 2]", "args.n < 3"),
        (r#"args.s in ["a", "b"] and args.n > 1"#, r#"args.s in ["c", "b", "a"]"#),
        (r#"args.p under ["/a/b", "/c"]"#, r#"args.p under "/a" or args.p matches "/c/**""#),
        (r#"args.p matches "/a/**/*.pem""#, r#"args.p imatches "**/*.pem""#),
        (r#"args.p == "/a/.env""#, r#"args.p matches "**/.env""#),
        (r#"args.p under "~/.ssh/keys""#, r#"args.p matches "~/.{ssh,aws}/**""#),
        (r#"args.u.host under "x.a.com""#, r#"args.u.host under "a.com""#),
        ("level == middle and args.n > 1", "tainted"),
    ] {
        let pair = |first, second| {
            format!("rule narrow: {first} on t when {narrow}\nrule wide: {second} on t when {wide}")
        };

        assert_codes(&pair("pass", "fail"), OVERRIDDEN);
        assert_codes(&pair("review", "fail"), OVERRIDDEN);
        assert_codes(&pair("pass", "pass"), REPEATED);
        assert_codes(&pair("fail", "pass"), CLEAN);
    }
}

#[test]
fn several_stricter_rules_override_together() {
    let rules = "rule a: fail on t when args.n < 10  rule b: review on t when args.n >= 10
        rule c: fail on t when args.n == 12  rule d: pass on t when args.n > 0";

    let reported = findings(&format!("{HEAD}{rules}"));
    assert_eq!(reported, ["overridden-rule: `d` is always overridden by `a` and `b`"]);

    // With a gap at 10, there is a call that `d` decides.
    assert_codes(&rules.replace(">= 10", "> 10"), CLEAN);
}

#[test]
fn targets_count() {
    let head = "tool open(file: path) only reads file  tool edit(file: path) reads file writes file
        tool a(x: int, y: int)  tool b(y: int, x: int)  rule others: review on a, b when args.y == 7
        rule system: review on edit when args.file under \"/etc\"";

    for (rules, expected) in [
        ("rule r: pass on open  rule s: fail on read", OVERRIDDEN),
        ("rule r: pass on edit  rule s: review on read", CLEAN),
        ("rule r: pass on read, write  rule s: fail on read", CLEAN),
        (
            "rule r: pass on read  rule s: fail on any when tool != \"a\" and tool != \"edit\"",
            CLEAN,
        ),
        ("rule r: pass on open  rule s: fail on any when tool == \"open\"", OVERRIDDEN),
        ("rule r: pass on read  rule s: review on any", CLEAN),
        ("rule r: pass on unknown  rule s: pass on any", CLEAN),
        (
            "rule q: pass on read rule r: pass on a, b when args.x > 5  rule s: fail on b, a when args.x > 1",
            OVERRIDDEN,
        ),
        (
            "rule q: pass on read rule r: pass on a, b when args.x > 5  rule s: fail on a when args.x > 1  rule t: fail on b when args.y > 9",
            CLEAN,
        ),
    ] {
        assert_eq!(codes(&format!("{head}\n{rules}")), expected, "{rules}");
    }
}

#[test]
fn a_rule_with_effects_or_a_reason_of_its_own_is_no_repeat() {
    assert_codes("rule a: pass on t  rule b: pass on t then set tainted = true", REPEATED);
    assert_codes(
        "rule a: pass on t  rule b: pass on t when args.n > 1 then set tainted = true",
        CLEAN,
    );
    assert_codes("rule a: review on t  rule b: pass on t then set tainted = true", CLEAN);

    // The first matching rule gives the reason, so the narrow rule matters only if it comes first.
    let narrow = "rule narrow: fail BIG on t when args.n > 9";
    let wide = "rule wide: fail on t";
    assert_codes(&format!("reason BIG \"big\" {narrow} {wide}"), CLEAN);
    assert_codes(&format!("reason BIG \"big\" {wide} {narrow}"), REPEATED);
}

#[test]
fn of_equal_rules_all_but_the_first_are_reported() {
    let reported =
        findings(&format!("{HEAD} rule a: pass on t rule b: pass on t rule c: pass on t"));

    let expected = ["b", "c"].map(|name| format!("repeated-rule: `{name}` adds nothing to `a`"));
    assert_eq!(reported, expected);
}

#[test]
fn one_slip_is_found_among_thousands_of_folders() {
    let mut text = String::from("tool open(file: path) only reads file\n");
    for n in 0..3_000 {
        writeln!(text, "rule r{n}: pass on read when path under \"/srv/{}/{n}\"", n / 50).unwrap();
    }
    text += "rule closed: fail on read when path under \"/srv/58/2901\"";

    assert_eq!(findings(&text), ["overridden-rule: `r2901` is always overridden by `closed`"]);
}

#[test]
fn a_built_in_rule_is_never_blamed() {
    let text = "use \"std/coding-agent\"\nrule no-programs: fail on run";
    assert_eq!(codes(text), CLEAN);

    let text = "use \"std/coding-agent\"\nrule keys: pass on read when path under \"~/.ssh/keys\"";
    assert_eq!(
        findings(text),
        ["overridden-rule: `keys` is always overridden by `no-user-secrets`"]
    );
}

#[test]
fn declarations_that_nothing_uses() {
    let text = r#"
        reason SPARE "spare"  reason REFUSED "reworded"
        role operator can control  role agent can nothing untrusted  role ghost can haunt
        state running initial  group all = running  enum Colour = red, green
        var spare_var: int?  const spare_const = 1
        op ping { needs control from running }
        tool "spare tool"(n: int)  tool open(file: path) reads file  tool named(n: int)
        rule reading: pass on read
        rule by-name: fail on call when tool in ["named"]"#;

    let names = [
        "reason `SPARE`",
        "role `ghost`",
        "group `all`",
        "enum `Colour`",
        "var `spare_var`",
        "const `spare_const`",
        "tool `spare tool`",
    ];
    assert_eq!(
        findings(text),
        names.map(|name| format!("unused-declaration: the {name} is never used"))
    );
}

#[test]
fn a_program_that_is_not_listed_has_no_subcommand() {
    for (condition, expected) in [
        (r#"program == "acme" and subcommand == "apply""#, NEVER),
        (r#"program in ["acme", "bin/zeta"] and subcommand in ["apply", "push"]"#, NEVER),
        (r#"program in ["acme", "git"] and subcommand == "push""#, CLEAN),
        (r#"program == "acme" and subcommand != "apply""#, CLEAN),
        (r#"program == "acme" and "apply" in operands"#, CLEAN),
    ] {
        let text =
            format!("tool sh(line: text) only runs line  rule r: fail on run when {condition}");
        assert_eq!(codes(&text), expected, "{condition}");
    }
}
