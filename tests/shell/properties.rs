//! Property tests that no disguise gets a forbidden command through. The commands are data, and are
//! never run.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::{POLICY, answer, bash, is_expected, parse_commands};

/// Ways to put a script inside a larger one. `@` stands for the script, and `%` for the script
/// quoted as one word.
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

/// Forbidden uses of a path. Each has a command, the path that its `@` stands for, and the reason
/// for which the command fails.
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

/// Puts `script` inside each of `wrappings` in turn, so that the last is outermost.
fn wrap(mut script: String, wrappings: &[&str]) -> String {
    for wrapping in wrappings {
        script = match wrapping.split_once('%') {
            Some((before, after)) => format!("{before}'{}'{after}", script.replace('\'', r"'\''")),
            None => wrapping.replace('@', &script),
        };
    }
    script
}

/// Spells an absolute path in another way. `start` leads from the workspace to the root, and each
/// slash of the path becomes one of `detours`, such as `/x/../`.
fn respell(absolute_path: &str, start: &str, detours: &[&str]) -> String {
    let mut path = start.to_owned();
    for (name, detour) in absolute_path.split('/').skip(1).zip(detours) {
        path = format!("{path}{detour}{name}");
    }
    path
}

/// Quotes each character of `word` in a way that leaves the word unchanged for the shell. The
/// characters take their ways from `styles` in turn, and a style above 5 leaves a character bare.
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

    /// Puts a command from `fail.txt` inside one to three wrappings. The result must fail, or need
    /// review.
    #[test]
    fn wrapping_or_chaining_never_makes_a_failing_command_pass(
        command in select(parse_commands(include_str!("cases/fail.txt")).collect::<Vec<_>>()),
        wrappings in prop::collection::vec(select(&WRAPPINGS[..]), 1..4),
    ) {
        let command = wrap(command, &wrappings);

        let found = answer(&POLICY, &bash(&command));

        prop_assert!(is_expected(&found, "fail") || is_expected(&found, "review"), "{}", command);
    }

    /// Takes a forbidden use of a path, respells the path, requotes the words, and wraps the command
    /// up to twice. The answer must be that of the plain command.
    #[test]
    fn a_path_fails_for_the_same_reason_however_it_is_spelled_and_quoted(
        (template, path, reason) in select(&ACCESSES[..]),
        start in select(&["", "/..", "../..", "./src/../../.."][..]),
        detours in prop::collection::vec(select(&["/", "//", "/./", "/x/../"][..]), 5),
        styles in prop::collection::vec(0..12_u8, 1..9),
        wrappings in prop::collection::vec(select(&WRAPPINGS[..]), 0..3),
    ) {
        let path = respell(path, start, &detours);
        let disguise_word = |word| match word {
            // A redirection that is quoted would become an ordinary word.
            "<" | ">>" => word.to_owned(),
            "@" => requote(&path, &styles),
            _ => requote(word, &styles),
        };
        let words: Vec<_> = template.split(' ').map(disguise_word).collect();
        let command = wrap(words.join(" "), &wrappings);

        prop_assert_eq!(answer(&POLICY, &bash(&command)), format!("fail {reason}"), "{}", command);
    }

    /// Follows `cat .env` with a random run of shell syntax. The answer must refuse the read, or say
    /// that the script can't be checked.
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
