//! Input past a limit is an `unknown` part, and input just inside one is still judged.

use crate::{POLICY, bash, check};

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
    check(&POLICY, commands.map(|command| (bash(&command), "review UNCHECKED")));
}

#[test]
fn each_limit_lies_where_it_is_stated() {
    fn numbered(count: usize, item: impl Fn(usize) -> String) -> String {
        (0..count).map(item).collect()
    }
    type Command = fn(usize) -> String;
    let limits: [(usize, Command); 7] = [
        (1 << 20, |n| format!("echo {}", "a".repeat(n - 5))),
        (32, |n| format!("{}ls{}", "{ ".repeat(n), "; }".repeat(n))),
        (32, |n| format!("{}ls", "nice ".repeat(n))),
        (128, |n| numbered(n, |n| format!("v{n}=1; ")) + "v0=2"),
        (1024, |n| format!("echo {{1..{n}}}")),
        (4096, |n| format!("sed -n '{}p' a", " ".repeat(n - 1))),
        (64, |n| format!("cat {}*", "a/".repeat(n))),
    ];
    for (limit, command) in limits {
        let cases = [(limit, "pass"), (limit + 1, "review UNCHECKED")];
        check(&POLICY, cases.map(|(size, expected)| (bash(&command(size)), expected)));
    }
}

/// Each is short, and would take the product of its two repeats if that work were not counted.
#[test]
fn work_that_is_repeated_for_each_command_counts_as_expansion() {
    let (long, runs) = ("a".repeat(200_000), "-exec true \\; ".repeat(5000));
    let commands = [
        format!("x={long}; {}", "a=1; ".repeat(5000)),
        format!("cd {long} && {}true", "true && ".repeat(5000)),
        format!("{}find . {runs}", "CI=1 ".repeat(5000)),
        format!("find . {runs} <<< {long}"),
        format!("find . {}{runs}", "-type f ".repeat(5000)),
        format!("cp {}", "-t a ".repeat(5000)),
        format!("mv {} b", ".a/".repeat(100_000)),
    ];
    check(&POLICY, commands.map(|command| (bash(&command), "review UNCHECKED")));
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
    check(&POLICY, cases.map(|(command, expected)| (bash(&command), expected)));
}
