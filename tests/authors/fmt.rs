//! `opgate fmt`.

use std::fs;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::{Folder, ROOT, TOUR, compile};

fn formatted(text: &str) -> String {
    let ran = Folder::with(&[]).feed("fmt -", text);
    assert_eq!(ran.status, 0, "{}", ran.err);
    ran.out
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
    let read = || fs::read_to_string(folder.path().join("a.opg")).unwrap();
    assert_eq!((folder.run("fmt --check .").status, read()), (1, "const  a=1".to_owned()));
    folder.write("sub/c.opg", "const = 1");
    assert_eq!((folder.run("fmt .").status, read()), (2, "const  a=1".to_owned()));
    folder.write("sub/c.opg", "");
    assert_eq!((folder.run("fmt .").status, read()), (0, "const a = 1\n".to_owned()));
    assert_eq!(folder.run("fmt --check .").status, 0);
}

#[test]
fn a_file_keeps_its_mark_and_its_line_endings() {
    let saved = format!("\u{feff}{}", TOUR.replace('\n', "\r\n"));
    assert_eq!(formatted(&saved.replace("state ", "state   ")), saved);
}

/// The tour, with each space or line break outside its comments and texts replaced.
fn scrambled(gaps: &[usize]) -> String {
    const GAPS: [&str; 9] =
        [" ", " ", " ", "  ", "\t", "\n", "\n\n\n ", " # a note\n", "\n  # alone\n\n"];
    let (mut gaps, mut in_text) = (gaps.iter().cycle(), false);
    let mut each = |c: char| {
        in_text ^= c == '"';
        if c.is_whitespace() && !in_text {
            GAPS[gaps.next().unwrap() % GAPS.len()].to_owned()
        } else {
            c.to_string()
        }
    };
    TOUR.split_once('\n').unwrap().1.chars().map(&mut each).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn it_keeps_comments_and_meaning_and_changes_nothing_the_second_time(gaps in prop::collection::vec(0..9_usize, 1..200)) {
        let before = scrambled(&gaps);
        let after = formatted(&before);
        prop_assert_eq!(after.split_whitespace().collect::<String>(), before.split_whitespace().collect::<String>());
        prop_assert_eq!(after.matches("# a note\n").count(), before.matches("# a note\n").count());
        let policy = compile(&after);
        prop_assert_eq!(policy.prove(&Default::default()).states, Some(60));
        prop_assert!(policy.run_tests().iter().all(|test| test.ok));
        prop_assert_eq!(formatted(&after), after);
    }
}
