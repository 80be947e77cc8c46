//! The formatter, `opgate fmt`: the layout that it gives, and how it treats files.

use std::fs;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::{Folder, ROOT, TOUR, compile};

/// Formats `text` through standard input, and asserts that the command succeeds.
fn formatted(text: &str) -> String {
    let output = Folder::with(&[]).feed("fmt -", text);
    assert_eq!(output.status, 0, "{}", output.err);
    output.out
}

#[test]
fn every_shipped_policy_is_formatted() {
    let output =
        Folder::with(&[]).command("fmt --check").arg(format!("{ROOT}/policies")).output().unwrap();

    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}

#[test]
fn spacing_indentation_and_comments() {
    insta::assert_snapshot!(formatted(
        r#"

  # The top.


use"std/control"except hold,resume   # why
const  list=[   # first
1,-2,

   # the last
      3 - -4,
]
const record={a:1,b:{ }}   var v : [ {x:int ?, ..} ] ?
tool t( a:int,
b:[text]) only
 reads a
tool u( )
state one initial refuses NO
state eleven refuses NO
rule r:pass on t
when args.a>1
and(size (args.b)<2
or not calls ( t , 1m )>2) then set v=none
op empty {

}
op short{needs x from one}
op long { needs x at next_turn witness took from one to eleven when v == none noop in eleven cascades does steer }
test "t"
{

given a=1,b=2


x sends y(a:1)=>fail NO expect if a then b
else if c then d
else e
# the end
}
# The bottom."#
    ));
}

#[test]
fn check_changes_nothing_and_a_syntax_error_stops_all_writing() {
    let folder = Folder::with(&[
        ("a.opg", "const  a=1"),
        ("sub/b.opg", "const b = 1\n"),
        ("notes.txt", "x"),
    ]);
    let text_of_a = || fs::read_to_string(folder.path().join("a.opg")).unwrap();

    assert_eq!(folder.run("fmt --check .").status, 1);
    assert_eq!(text_of_a(), "const  a=1");

    // A syntax error in one file keeps the other files from being written too.
    folder.write("sub/c.opg", "const = 1");
    assert_eq!(folder.run("fmt .").status, 2);
    assert_eq!(text_of_a(), "const  a=1");

    folder.write("sub/c.opg", "");
    assert_eq!(folder.run("fmt .").status, 0);
    assert_eq!(text_of_a(), "const a = 1\n");
    assert_eq!(folder.run("fmt --check .").status, 0);
}

#[test]
fn a_file_keeps_its_mark_and_its_line_endings() {
    // The mark is the byte order mark, U+FEFF.
    let saved = format!("\u{feff}{}", TOUR.replace('\n', "\r\n"));

    assert_eq!(formatted(&saved.replace("state ", "state   ")), saved);
}

/// Returns the tour with each whitespace character outside its strings replaced by other spacing or
/// by a comment. `choices` picks the replacements in turn, and is repeated as often as needed.
fn scrambled(choices: &[usize]) -> String {
    const GAPS: [&str; 9] =
        [" ", " ", " ", "  ", "\t", "\n", "\n\n\n ", " # a note\n", "\n  # alone\n\n"];

    // The first line is a comment, which a line break would turn into code.
    let source = TOUR.split_once('\n').unwrap().1;
    let mut choices = choices.iter().cycle();
    let mut in_string = false;
    let mut scrambled = String::new();
    for character in source.chars() {
        if character == '"' {
            in_string = !in_string;
        }
        if character.is_whitespace() && !in_string {
            scrambled.push_str(GAPS[choices.next().unwrap() % GAPS.len()]);
        } else {
            scrambled.push(character);
        }
    }
    scrambled
}

fn without_whitespace(text: &str) -> String {
    text.split_whitespace().collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Generates the tour with random spacing and comments, and compares the formatter's output
    /// with its input.
    #[test]
    fn it_keeps_comments_and_meaning_and_changes_nothing_the_second_time(
        choices in prop::collection::vec(0..9_usize, 1..200),
    ) {
        let before = scrambled(&choices);

        let after = formatted(&before);

        // Only whitespace changes, and each comment still ends its line.
        prop_assert_eq!(without_whitespace(&after), without_whitespace(&before));
        prop_assert_eq!(after.matches("# a note\n").count(), before.matches("# a note\n").count());

        // The policy still behaves as the tour does.
        let policy = compile(&after);
        prop_assert_eq!(policy.prove(&Default::default()).states, Some(60));
        prop_assert!(policy.run_tests().iter().all(|test| test.ok));

        prop_assert_eq!(formatted(&after), after);
    }
}
