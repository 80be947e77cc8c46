//! Single edits of a policy, and the kinds of change that the diff reports when each edit is made
//! and when it is undone.

use std::fmt::Write;

use opgate::check::Diff;

use crate::{CONTROL, checked_diff, compile};

/// The text of the built-in policy `std/coding-agent`.
const AGENT: &str = include_str!("../../policies/std/coding-agent.opg");

/// A small policy with declarations of many kinds, which most tests here edit.
const SHOP: &str = r#"
reason NO "no"
role boss can control, watch
role agent can report untrusted
state running initial refuses NO
state paused waits refuses NO
state stopped final refuses NO
enum Tier = low, mid, high
var tier: Tier = mid
var tainted: bool = false
var spent: decimal = 0
const most = 100
tool open(file: path) only reads file
tool get(link: url) only fetches link
tool pay(sum: decimal, kind: text?)
tool mail(..)
op hold { needs control from running to paused }
op stop { needs control from running, paused to stopped }
op look { needs watch from running, paused }
op rank(to: Tier) { needs control from running when args.to <= tier set tier = args.to }
op done { needs report from running to stopped }
trip broke: send stop because NO when used.spend >= 50
rule work: pass on read when path under "/srv/data"
rule keys: fail NO on read when path matches ["**/*.pem", "**/.env"]
rule web: pass on fetch when host under "example.com" then set tainted = true
rule small: pass on pay when args.sum <= most and spent + args.sum <= 500 then set spent = spent + args.sum
rule mailing: pass on mail
rule clean: fail NO on mail when tainted
default review NO
require stoppable: boss can force state == stopped within 1
require low-stays: once tier == low never tier != low
"#;

/// Names the kinds of change that a diff holds, such as `loosened lost`.
fn kinds(diff: &Diff) -> String {
    let counts = [
        ("loosened", diff.loosened.len()),
        ("unproved", diff.unproved.len()),
        ("tightened", diff.tightened.len()),
        ("lost", diff.requirements.len()),
    ];
    let present: Vec<&str> =
        counts.into_iter().filter(|(_, count)| *count > 0).map(|(kind, _)| kind).collect();
    present.join(" ")
}

/// Lists each change with its example, and then each lost requirement.
fn describe(diff: &Diff) -> String {
    let mut text = String::new();
    for change in diff.loosened.iter().chain(&diff.unproved).chain(&diff.tightened) {
        let example = change.example.as_ref().map(ToString::to_string).unwrap_or_default();
        writeln!(text, "  {}", change.message).unwrap();
        for line in example.lines() {
            writeln!(text, "      {line}").unwrap();
        }
    }
    for requirement in &diff.requirements {
        writeln!(text, "  {} {:?}", requirement.name, requirement.status).unwrap();
    }
    text
}

/// One row of a table of edits: the text to replace, its replacement, the [`kinds`] that are
/// expected for making the edit, and those that are expected for undoing it.
type EditCase<'a> = (&'a str, &'a str, &'a str, &'a str);

/// Makes each edit to `base` on its own, and asserts the kinds of change in both directions.
/// Returns a description of every diff, for a snapshot.
fn assert_edits(base: &str, edits: &[EditCase<'_>]) -> String {
    let old = compile(base);
    let mut all_reports = String::new();
    // Mismatches are collected, so that one run shows them all.
    let mut wrong = String::new();

    for (from, to, made, undone) in edits {
        assert!(base.contains(from), "{from}");
        let new = compile(&base.replacen(from, to, 1));
        let forward = (from, to, made, checked_diff(&old, &new));
        let backward = (to, from, undone, checked_diff(&new, &old));

        for (from, to, expected, diff) in [forward, backward] {
            let report = format!("{from:?} → {to:?}: {}\n{}", kinds(&diff), describe(&diff));
            if kinds(&diff) != *expected {
                wrong += &report;
            }
            all_reports += &report;
        }
    }

    assert!(wrong.is_empty(), "{wrong}");
    all_reports
}

#[test]
fn plain_tightenings_are_known_and_undoing_them_is_shown() {
    let edits = [
        ("/srv/data", "/srv/data/public"),
        ("\"**/.env\"", "\"**/.env\", \"**/id_{rsa,dsa}\""),
        ("**/*.pem", "**/*.{pem,key}"),
        ("rule mailing: pass on mail", ""),
        ("rule mailing: pass", "rule mailing: review NO"),
        ("default", "rule gifts: fail NO on pay when (args.kind ?? \"\") == \"gift\" default"),
        ("default", "rule long: fail NO on pay when has args.kind and size(args.kind) > 8 default"),
        ("default", "rule team: fail NO on any when not \"ops\" in sender.groups default"),
        ("default review", "default fail"),
        ("when tainted", "when tainted or tier < mid"),
        ("from running, paused }", "from running }"),
        ("op look { needs watch from running, paused }", ""),
        ("args.to <= tier", "args.to < tier"),
        ("kind: text?", "kind: text"),
        ("mail(..)", "mail()"),
        ("used.spend >= 50", "used.spend >= 40"),
        ("trip broke", "trip slow: send hold because NO when used.turns > 9 trip broke"),
    ];

    insta::assert_snapshot!(assert_edits(
        SHOP,
        &edits.map(|(from, to)| (from, to, "tightened", "loosened"))
    ));
}

/// Under `default review`, a call that the narrower rule doesn't match can still be approved, and
/// it then runs without the rule's effects.
#[test]
fn to_narrow_a_rule_with_effects_tightens_only_if_the_rest_is_refused() {
    let edits =
        [("most = 100", "most = 99.5"), ("<= 500", "<= 400"), ("example.com", "docs.example.com")];

    let refusing = SHOP.replace("default review", "default fail");
    assert_edits(&refusing, &edits.map(|(from, to)| (from, to, "tightened", "loosened")));

    let (from, to) = edits[2];
    let shown = assert_edits(SHOP, &[(from, to, "unproved tightened", "loosened unproved")]);
    assert!(shown.contains("rule `web`, on a call that is approved, changes `tainted`"), "{shown}");
}

#[test]
fn a_var_that_becomes_optional_is_another_var() {
    let old = compile("var n: int = 5 rule a: pass on any rule b: fail on any when n > 3");
    let new = compile("var n: int? = 0 rule a: pass on any rule b: fail on any when (n ?? 9) > 3");

    assert!(!checked_diff(&old, &new).is_no_looser());
}

#[test]
fn a_limit_on_calls_is_shown_by_meeting_it() {
    let free = "tool pay() rule a: pass on pay";
    let limited = compile(&format!("{free} rule b: fail on pay when calls(pay, 1h) >= 10"));

    let diff = checked_diff(&limited, &compile(free));

    // Ten calls reach the limit, and the next one shows the difference.
    assert_eq!(diff.loosened[0].example.as_ref().unwrap().requests.len(), 11);
}

#[test]
fn one_item_of_a_long_list_is_found() {
    let policy = |count: usize| {
        let names: Vec<_> = (0..count).map(|n| format!("\"n{n}\"")).collect();
        let head = format!(
            "const names = [{}] tool mail(to: [text]) tool ping(to: text)",
            names.join(",")
        );
        let rules = "rule a: pass on mail when all it in args.to: it in names rule b: pass on ping when args.to in names";
        compile(&format!("{head} {rules}"))
    };

    for count in [5, 64, 5_000] {
        let short = policy(count);
        let long = policy(count + 1);

        let diff = checked_diff(&short, &long);
        assert_eq!((kinds(&diff).as_str(), diff.loosened.len()), ("loosened", 2), "{count}");
        assert_eq!(kinds(&checked_diff(&long, &short)), "tightened", "{count}");
    }
}

#[test]
fn other_changes_are_never_passed() {
    insta::assert_snapshot!(assert_edits(
        SHOP,
        &[
            ("can report", "can report, watch", "loosened", "tightened"),
            (" then set tainted = true", "", "loosened", "unproved"),
            ("tainted: bool = false", "tainted: bool = true", "unproved", "loosened"),
            ("running to paused", "running to stopped", "loosened", "loosened"),
            ("paused waits", "paused", "loosened", "unproved"),
            ("only reads file", "", "loosened", "loosened"),
            ("from running to paused", "from running to paused cascades", "unproved", "unproved"),
            (" untrusted", "", "unproved", ""),
            ("role boss", "role guest can watch role boss", "loosened", "tightened"),
            ("within 1", "within 2", "lost", ""),
            ("require low-stays: once tier == low never tier != low", "", "lost", ""),
            (" when args.to <= tier", "", "loosened lost", "tightened"),
            (
                "from running, paused to stopped",
                "from running to stopped",
                "loosened tightened lost",
                "loosened tightened"
            ),
        ]
    ));
}

#[test]
fn a_rewording_is_no_change() {
    let edits = [
        ("rule work", "rule labour"),
        ("trip broke", "trip skint"),
        ("require stoppable", "require haltable"),
        ("<= most", "<= 100.0"),
        ("args.sum <= most", "not (most < args.sum)"),
        ("args.to <= tier", "tier >= args.to"),
        ("[\"**/*.pem\", \"**/.env\"]", "\"**/.env\" or path matches \"**/*.pem\""),
        ("default", "rule inner: pass on read when path under \"/srv/data/a\" default"),
        ("sum: decimal, kind: text?", "kind: text?, sum: decimal"),
        ("\"no\"", "\"nope\""),
    ];

    assert_edits(SHOP, &edits.map(|(from, to)| (from, to, "", "")));

    // The order of the declarations doesn't matter either.
    let reversed: Vec<&str> = SHOP.lines().rev().collect();
    assert_eq!(describe(&checked_diff(&compile(SHOP), &compile(&reversed.join("\n")))), "");

    for text in [CONTROL, AGENT] {
        assert_eq!(describe(&checked_diff(&compile(text), &compile(text))), "");
    }
}

#[test]
fn edits_of_the_built_in_policies() {
    assert_edits(
        CONTROL,
        &[
            ("drain_deadline = 10m", "drain_deadline = 5m", "tightened", "loosened"),
            ("longest_text = 4000", "longest_text = 100", "tightened", "loosened"),
            (
                "rule cut-off:        fail ISOLATED on any when isolated",
                "",
                "loosened",
                "tightened",
            ),
            ("unless autonomy == free", "unless autonomy >= guarded", "loosened", "tightened"),
            ("used.spend >= spend_limit", "used.spend > spend_limit", "loosened", "tightened"),
            (
                "role autopilot can observe, brake,",
                "role autopilot can observe,",
                "tightened",
                "loosened",
            ),
            ("  refuse NO_OBJECTIVE when not has objective\n", "", "loosened", "tightened"),
        ],
    );
    assert_edits(
        AGENT,
        &[
            ("\"/etc/shadow\",", "\"/etc/shadow\", \"~/.vault/**\",", "tightened", "loosened"),
            ("\"sed\", \"tee\",", "\"sed\",", "tightened", "loosened"),
            ("\"add\", \"commit\", \"mv\"]", "\"add\", \"mv\"]", "tightened", "loosened"),
            ("\"--head\", \"-o\"", "\"-o\"", "tightened", "loosened"),
            (
                "pass on read, write, delete when has workspace",
                "pass on read when has workspace",
                "tightened",
                "loosened",
            ),
        ],
    );
}

#[test]
fn one_change_among_thousands_of_rules_is_found() {
    let policy = |middle_rule_suffix: &str| {
        let mut text = "tool open(file: path) only reads file\n".to_owned();
        for n in 0..3_000 {
            let verdict = ["pass", "fail"][n % 2];
            let end = if n == 1_500 { middle_rule_suffix } else { "/a" };
            writeln!(text, "rule r{n}: {verdict} on read when path under \"/d{n}{end}\"").unwrap();
        }
        compile(&text)
    };

    let diff = checked_diff(&policy("/a"), &policy(""));

    assert_eq!((kinds(&diff).as_str(), diff.loosened.len()), ("loosened", 1));
    assert_eq!(diff.loosened[0].message, "rule `r1500` changed");
}
