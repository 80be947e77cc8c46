//! Tests of the limits on a command's size, nesting and expansion. A command past a limit becomes
//! an `unknown` part, which needs review. A command just inside a limit is judged as usual.

use crate::{POLICY, assert_answers, bash};

#[test]
fn what_is_past_a_limit_waits_for_a_person() {
    let nest = |open: &str, close: &str| format!("{}ls{}", open.repeat(5000), close.repeat(5000));
    let commands = [
        format!("echo {}", "a".repeat(1 << 20)),
        nest("( ", " )"),
        nest("{ ", "; }"),
        nest("echo $(", ")"),
        nest("echo \"${x:-", "}\""),
        nest("if true; then ", "; fi"),
        nest("case a in a) ", ";; esac"),
        nest("timeout 1 ", ""),
        nest("$((", "))"),
        format!("echo {}", "{a,b}".repeat(64)),
        format!("a=xxxxxxxx; {}echo $a", "a=$a$a; ".repeat(64)),
        format!("{}:{}", "for a in 1 2 3 4 5 6 7 8; do ".repeat(12), "; done".repeat(12)),
        format!("cat {}", "*/".repeat(1000)),
        "{ ! time }; ".repeat(20_000),
        "{ ls | time }; ".repeat(20_000),
        "ls\0".to_owned(),
    ];

    assert_answers(&POLICY, commands.map(|command| (bash(&command), "review UNCHECKED")));
}

#[test]
fn each_limit_lies_where_it_is_stated() {
    fn concat_numbered(count: usize, item: impl Fn(usize) -> String) -> String {
        (0..count).map(item).collect()
    }

    /// Builds a command that uses a given amount of what one limit counts.
    type BuildCommand = fn(usize) -> String;

    let limits: [(usize, BuildCommand); 7] = [
        // Bytes in the command.
        (1 << 20, |n| format!("echo {}", "a".repeat(n - 5))),
        // Nested groups.
        (32, |n| format!("{}ls{}", "{ ".repeat(n), "; }".repeat(n))),
        // Programs that each run the next.
        (32, |n| format!("{}ls", "nice ".repeat(n))),
        // Variables.
        (128, |n| concat_numbered(n, |n| format!("v{n}=1; ")) + "v0=2"),
        // Words from one brace expansion.
        (1024, |n| format!("echo {{1..{n}}}")),
        // Bytes in a `sed` script.
        (4096, |n| format!("sed -n '{}p' a", " ".repeat(n - 1))),
        // Folders in a glob.
        (64, |n| format!("cat {}*", "a/".repeat(n))),
    ];

    for (limit, build_command) in limits {
        let cases = [(limit, "pass"), (limit + 1, "review UNCHECKED")];
        assert_answers(
            &POLICY,
            cases.map(|(size, expected)| (bash(&build_command(size)), expected)),
        );
    }
}

/// Each command is within the limit on size. If repeated work were not counted, though, judging it
/// would take time in proportion to the product of two lengths.
#[test]
fn work_that_is_repeated_for_each_command_counts_as_expansion() {
    let long = "a".repeat(200_000);
    let runs = "-exec true \\; ".repeat(5000);
    let commands = [
        format!("x={long}; {}", "a=1; ".repeat(5000)),
        format!("cd {long} && {}true", "true && ".repeat(5000)),
        format!("{}find . {runs}", "CI=1 ".repeat(5000)),
        format!("find . {runs} <<< {long}"),
        format!("find . {}{runs}", "-type f ".repeat(5000)),
        format!("cp {}", "-t a ".repeat(5000)),
        format!("mv {} b", ".a/".repeat(100_000)),
    ];

    assert_answers(&POLICY, commands.map(|command| (bash(&command), "review UNCHECKED")));
}

#[test]
fn a_long_command_is_read_to_its_end() {
    let document = "a line of text, with $(signs) and 'quotes'\n".repeat(20_000);
    let cases = [
        (format!("cat > a <<'E'\n{document}E"), "pass"),
        (format!("cat > a <<'E'\n{document}E\ncat .env"), "fail SECRET_PATH"),
        (format!("{}cat .env", "ls src && ".repeat(3000)), "fail SECRET_PATH"),
        (format!("{}cat .env", "ls | ".repeat(3000)), "fail SECRET_PATH"),
        (format!("cat {}.env", "a ".repeat(10_000)), "fail SECRET_PATH"),
        (format!("{}ls{}", "echo $(".repeat(20), ")".repeat(20)), "pass"),
    ];

    assert_answers(&POLICY, cases.map(|(command, expected)| (bash(&command), expected)));
}
