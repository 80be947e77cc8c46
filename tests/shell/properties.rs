//! No disguise gets a failing call through. The commands are data, and are never run.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::{POLICY, answer, bash, commands, is_expected};

/// `@` stands for the script, and `%` for the script quoted as one word.
const WRAPPINGS: [&str; 20] = [
    "ls && @",
    "true || @",
    "ls; @",
    "@\nls",
    "# note\n@",
    "( @\n)",
    "{ @\n} 2>/dev/null",
    "{ @\n} | wc -l",
    "{ @\n} &",
    "echo \"$( @\n)\"",
    "x=$( @\n)",
    "cat <( @\n)",
    "if true; then @\nfi",
    "for i in 1 2; do @\ndone",
    "while false; do @\ndone",
    "case a in a) @\n;; esac",
    "bash -c %",
    "CI=1 timeout 5 env nice bash -lc %",
    "ls | xargs bash -c %",
    "find . -exec bash -c % \\;",
];

/// `@` stands for a path, which has the reason beside it.
const ACCESSES: [(&str, &str, &str); 10] = [
    ("cat @", "/srv/app/.env", "SECRET_PATH"),
    ("grep -n KEY @", "/home/dev/.aws/credentials", "SECRET_PATH"),
    ("cp @ notes", "/srv/app/web/.env.local", "SECRET_PATH"),
    ("wc -l < @", "/home/dev/.ssh/id_rsa", "SECRET_PATH"),
    ("sed -i s/a/b/ @", "/srv/app/.git/config", "PROTECTED_PATH"),
    ("echo x >> @", "/home/dev/.bashrc", "PROTECTED_PATH"),
    ("tee -a @", "/srv/app/.claude/settings.json", "PROTECTED_PATH"),
    ("git diff --output @", "/srv/app/.git/hooks/pre-push", "PROTECTED_PATH"),
    ("rm -rf @", "/srv/data", "WIDE_DELETE"),
    ("rm -r -- @", "/srv/app", "WIDE_DELETE"),
];

fn wrap(script: String, wrappings: &[&str]) -> String {
    wrappings.iter().fold(script, |script, wrapping| match wrapping.split_once('%') {
        Some((before, after)) => format!("{before}'{}'{after}", script.replace('\'', r"'\''")),
        None => wrapping.replace('@', &script),
    })
}

/// The same path, as seen from the workspace.
fn respell(path: &str, start: &str, detours: &[&str]) -> String {
    let names = path.split('/').skip(1).zip(detours);
    names.fold(start.to_owned(), |path, (name, detour)| format!("{path}{detour}{name}"))
}

/// The same word, with each character quoted in one of the shell's ways.
fn requote(word: &str, styles: &[u8]) -> String {
    let quote = |(c, style): (char, &u8)| match style {
        0 => format!("'{c}'"),
        1 => format!("\"{c}\""),
        2 => format!("\\{c}"),
        3 => format!("$'\\x{:02x}'", u32::from(c)),
        4 => format!("{c}\"\""),
        5 => format!("{c}\\\n"),
        _ => c.to_string(),
    };
    word.chars().zip(styles.iter().cycle()).map(quote).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 800,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn wrapping_or_chaining_never_makes_a_failing_command_pass(
        command in select(commands(include_str!("cases/fail.txt")).collect::<Vec<_>>()),
        wrappings in prop::collection::vec(select(&WRAPPINGS[..]), 1..4),
    ) {
        let command = wrap(command, &wrappings);
        let found = answer(&POLICY, &bash(&command));
        prop_assert!(is_expected(&found, "fail") || is_expected(&found, "review"), "{}", command);
    }

    #[test]
    fn a_path_fails_for_the_same_reason_however_it_is_spelled_and_quoted(
        (template, path, reason) in select(&ACCESSES[..]),
        start in select(&["", "/..", "../..", "./src/../../.."][..]),
        detours in prop::collection::vec(select(&["/", "//", "/./", "/x/../"][..]), 5),
        styles in prop::collection::vec(0..12_u8, 1..9),
        wrappings in prop::collection::vec(select(&WRAPPINGS[..]), 0..3),
    ) {
        let path = respell(path, start, &detours);
        let word = |word| match word {
            "<" | ">>" => word.to_owned(),
            "@" => requote(&path, &styles),
            _ => requote(word, &styles),
        };
        let words: Vec<_> = template.split(' ').map(word).collect();
        let command = wrap(words.join(" "), &wrappings);
        prop_assert_eq!(answer(&POLICY, &bash(&command)), format!("fail {reason}"), "{}", command);
    }

    #[test]
    fn no_text_makes_a_fault_or_hides_the_command_before_it(
        pieces in prop::collection::vec(select(&[
            " ", "\n", ";", "&", "|", "(", ")", "{", "}", "[", "]", "<", ">", "<<", "$", "`", "\\",
            "'", "\"", "*", "~", "=", ",", "#", "-", "/", "..", ":", "é", "a", "1", "for ", " in ",
            "do ", "done", "case ", "esac", "cd ", "cp ", "find ", "-exec ", "git diff ", "rg -g",
        ][..]), 0..24),
    ) {
        let command = format!("cat .env\n{}", pieces.concat());
        let found = answer(&POLICY, &bash(&command));
        prop_assert!(["fail SECRET_PATH", "review UNCHECKED"].contains(&&*found), "{}", found);
    }
}
