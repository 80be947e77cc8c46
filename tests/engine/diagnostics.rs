//! The error messages for a faulty policy.
//!
//! The tests here put many errors in one policy, to show that one run reports them all. `codes` has
//! one small case for each code.

mod codes;

use opgate::Policy;

/// Returns a faulty policy followed by its rendered errors, for a snapshot.
fn source_and_errors(text: &str) -> String {
    let text = text.trim_start_matches('\n');
    format!("{text}\n--------\n{}", Policy::compile("p.opg", text).unwrap_err())
}

#[test]
fn syntax() {
    insta::assert_snapshot!(source_and_errors(
        r#"
rule a pass on any
rule b: pass on any when 1 = 1
rule c: pass on any when true && false
reason NO "unclosed
op x { needs y from running
var fine: int = 1
rules d: pass on any
const e = 'text'
const f = 10 / 2
require g: never
"#
    ));
}

#[test]
fn names() {
    insta::assert_snapshot!(source_and_errors(
        r#"
use "std/control"
tool refund(amount: decimel, order: text)
var isolated: bool = true
reason lower "x"
rule a: pass on refnud
rule b: fail ISOLATD on refund when args.ordr == "x"
rule c: pass on any when autonomy == gaurded and used.turn > 1
op nap { needs contrl from pasued at later witness slept }
trip t: send holt because STALLED when true
require r: operater can force isolated within 1
"#
    ));
}

#[test]
fn types() {
    insta::assert_snapshot!(source_and_errors(
        r#"
var limit: int?
var name: text = 3
var count: int
tool t(file: int) reads file
rule a: pass on any when used.turns < limit
rule b: pass on any when used.wall > 5
rule c: pass on any when path under "/srv"
rule d: pass on read when path matches "a["
rule e: pass on any when used.turns
rule f: on any then set limit = 1.5
const big = 9223372036854775807 + 1
require g: never used.turns > 3
"#
    ));
}

#[test]
fn lifecycle() {
    insta::assert_snapshot!(source_and_errors(
        r#"
reason NO "no"
role boss can rule
state on initial
state off initial
state gone final refuses NO
op flip { needs rule from on to off when true }
op revive { needs rule from gone to on refuse NO in on, off }
op tell { needs rule at next_turn from on, off }
op free { from on, off }
rule a: pass on op flip
test "empty" { boss sends flip }
"#
    ));
}

#[test]
fn a_missing_file_hides_the_errors_that_follow_from_it() {
    insta::assert_snapshot!(source_and_errors(
        "use \"std/contrl\"\nrule a: fail ISOLATED on any when isolated"
    ));
}

#[test]
fn a_policys_text_cannot_drive_the_terminal() {
    let message =
        Policy::compile("p\x1b[2J.opg", "rule a: pass on \"\x1b[31m\u{9b}\" # \x1b]0;x\x07")
            .unwrap_err()
            .to_string();

    assert!(!message.contains(['\x1b', '\x07', '\u{9b}']), "{message:?}");
}

#[test]
fn habits_from_other_languages_get_one_error_with_advice() {
    let rule = |condition| format!("tool t(a: text?) rule r: pass on t when {condition}");

    for (text, advice) in [
        (rule(r#"tool not in ["x"]"#), "not (x in list)"),
        (rule(r#"tool contains "x""#), "*part*"),
        (rule(r#"tool.startsWith("x")"#), "no methods"),
        (rule("session.labels[0] == tool"), "no index"),
        (rule("args.a == null"), "write `none`"),
        (rule("true\u{a0}or false"), "U+00A0"),
        (rule("true \u{200b}"), "U+200B"),
        ("tool files.read()".to_owned(), "may be quoted"),
        ("var on = true".to_owned(), "a var's type"),
    ] {
        let errors = Policy::compile("p.opg", &text).unwrap_err();
        assert!(errors.0.len() == 1 && errors.to_string().contains(advice), "{errors}");
    }
}

#[test]
fn a_failed_test_of_an_op_says_what_would_make_it_pass() {
    let text = r#"use "std/control" test "it" { operator sends redirect(goal: "x") => pass }"#;

    let failure = crate::support::compile(text).run_tests().remove(0).failure.unwrap();

    assert!(failure.help.unwrap().contains("after operator sends set-objective"));
}

#[test]
fn an_error_far_into_a_line_keeps_its_column() {
    let text = format!("const a = \"{}\" const b = nobody", "é".repeat(5_000));

    let shown = Policy::compile("p.opg", &text).unwrap_err().to_string();

    assert!(shown.contains("p.opg:1:5024") && shown.contains("= nobody"), "{shown}");
}
