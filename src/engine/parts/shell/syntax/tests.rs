//! Tests of the grammar's edge cases. The scripts are only parsed, and never run.

use super::tree::{CompoundCommand, PipedCommand, RedirectKind, SimpleCommand};
use super::*;

fn parse_bash(text: &str) -> Result<Script, ShellSyntaxError> {
    parse(text, Dialect::Bash, 0)
}

/// Returns a stage of the script's first pipeline.
fn stage(script: &Script, index: usize) -> &PipedCommand {
    &script.commands[0].first.stages[index]
}

fn simple_stage(script: &Script, index: usize) -> &SimpleCommand {
    match stage(script, index) {
        PipedCommand::Simple(command) => command,
        other => panic!("not a simple command: {other:?}"),
    }
}

fn words(command: &SimpleCommand) -> Vec<&str> {
    command.words.iter().map(|word| word.as_unquoted().unwrap()).collect()
}

#[test]
fn unusual_but_valid_scripts_are_accepted() {
    for text in [
        "",
        "\n# note\n",
        "a &\nb;\n",
        "a &&\n\nb |\n c |& d",
        "time",
        "time -p ! ! a",
        "( (a) )",
        "{ { a; } }",
        "if (a) then b; elif c; then d; else e; fi > log",
        "for a do b; done",
        "for a\nin\ndo b; done",
        "for ((i = 0; i < 2; i++)) do a; done",
        "case a in esac",
        "case a\nin\n(b | c) ;; d) e ;& f) g\nesac",
        "(case a in b) c;; esac) | d",
        "a $(case b in c) d;; esac) $( )",
        "a() { b; }; function c (d); function e()\n{ f; }",
        "echo if then fi } done",
    ] {
        assert!(parse_bash(text).is_ok(), "{text}");
    }
}

#[test]
fn what_bash_rejects_is_refused() {
    for text in [
        ";",
        "a;;",
        "a & ;",
        "a &&",
        "a |",
        "| a",
        "a | ! b",
        "a >",
        "a > 2> b",
        "( )",
        "{ }",
        "{ a }",
        "(a) b",
        "a (b)",
        "a= (b)",
        "a() b",
        "then a",
        "if a; then fi",
        "if a; then b; else c; else d; fi",
        "while a; done",
        "for a; in b; do c; done",
        "for ((;;)) in a; do b; done",
        "case a in ((b) c;; esac",
        "case a in b) c; d) e;; esac",
        "case a in (esac",
    ] {
        assert_eq!(parse_bash(text).err(), Some(ShellSyntaxError::Invalid), "{text}");
    }
}

#[test]
fn assignments_end_at_the_name_of_the_program() {
    let script = parse_bash("a=1 2> log b=2 c d=3 < in; e").unwrap();
    let command = simple_stage(&script, 0);

    assert_eq!(command.assignments.len(), 2);
    assert_eq!(words(command), ["c", "d=3"]);
    assert_eq!(script.text(&command.range), "a=1 2> log b=2 c d=3 < in");
}

#[test]
fn a_copied_descriptor_may_touch_the_next_redirect() {
    let script = parse_bash("a 2>&1>log").unwrap();
    let redirects = simple_stage(&script, 0).redirects.iter();

    let found: Vec<_> = redirects
        .map(|redirect| {
            (redirect.descriptor, redirect.kind, redirect.target.as_unquoted().unwrap())
        })
        .collect();
    assert_eq!(
        found,
        [(Some(2), RedirectKind::CopyOutput, "1"), (None, RedirectKind::Write, "log")]
    );
}

#[test]
fn each_here_document_gets_its_own_body() {
    let script = parse_bash("a <<X | b <<-'Y'\none\nX\n\ttwo\n\tY\nc").unwrap();
    let body = |index| format!("{:?}", simple_stage(&script, index).redirects[0].target.pieces);

    assert_eq!(body(0), r#"[Quoted("one\n")]"#);
    assert_eq!(body(1), r#"[Quoted("two\n")]"#);
    assert_eq!(script.commands.len(), 2);
}

#[test]
fn only_arms_that_end_in_an_ampersand_fall_through() {
    let script = parse_bash("case a in b) ;; c) ;& d) ;;& e) esac").unwrap();
    let PipedCommand::Compound(compound) = stage(&script, 0) else { panic!() };
    let CompoundCommand::Case { arms, .. } = &compound.command else { panic!() };

    let falls_through: Vec<_> = arms.iter().map(|arm| arm.falls_through).collect();
    assert_eq!(falls_through, [false, true, true, false]);
}

#[test]
fn time_is_reserved_only_at_the_start_of_a_pipeline() {
    assert_eq!(words(simple_stage(&parse_bash("time -p a").unwrap(), 0)), ["a"]);
    assert_eq!(words(simple_stage(&parse_bash("a |\ntime {").unwrap(), 1)), ["time", "{"]);

    for text in ["! time cd a", "time time cd a"] {
        assert_eq!(parse_bash(text).err(), Some(ShellSyntaxError::UnsupportedConstruct), "{text}");
    }
}

#[test]
fn no_repetition_overflows_the_stack() {
    for unit in ["{ ", "( ", "$(", "a() { ", "if a; then ", "{ a | time }; "] {
        let error = parse_bash(&unit.repeat(50_000)).err();
        assert_eq!(error, Some(ShellSyntaxError::TooDeep), "{unit}");
    }
    assert!(parse_bash(&"{ ! time }; ".repeat(50_000)).is_err());

    // These repeat without nesting.
    for unit in ["a; ", "a && ", "a | ", "! "] {
        assert!(parse_bash(&(unit.repeat(50_000) + "a")).is_ok(), "{unit}");
    }
    let branches = "elif a; then b; ".repeat(50_000);
    assert!(parse_bash(&format!("if a; then b; {branches}fi")).is_ok());
}
