//! A property test that the diff never calls a loosening safe.
//!
//! Each round generates a random policy, edits one or two of its lines, and compares the two
//! versions. If the diff says that the new one is no looser, the real evaluator must agree on
//! random requests. `OPGATE_ROUNDS` sets the number of rounds.
//!
//! Every choice comes from one seeded generator, so the order of the draws fixes the cases.

use opgate::{Decider, Policy, Verdict};
use serde_json::{Value, json};

use crate::{SeededRng, checked_diff, compile};

/// The declarations with which every generated policy starts.
const HEAD: &str = r#"reason NO "no"
role boss can control
role agent can report untrusted
state running initial refuses NO
state slow refuses NO
state paused waits refuses NO
enum Tier = low, mid, high
var tier: Tier = mid
var flag: bool = false
var limit: int?
tool open(file: path) only reads file
tool sh(line: text) only runs line
tool get(link: url) fetches link
tool look(file: path, host: text) reads file
tool edit(file: path?) only reads file writes file
tool pay(sum: int, to: Tier)
"#;

// The values from which conditions and requests are drawn.
const FOLDERS: [&str; 6] = ["/a", "/a/b", "/a/b/c", "/d", "~/a", "/"];
const GLOBS: [&str; 6] = ["/a/*", "/a/**", "**/c", "/a/{b,e}/**", "/*/b/**", "**/*.K"];
const HOSTS: [&str; 3] = ["a.com", "b.a.com", "c.org"];
const STATES: [&str; 3] = ["running", "slow", "paused"];
const TIERS: [&str; 3] = ["low", "mid", "high"];

/// What a generated rule may be `on`. A repeated entry is drawn more often.
const TARGETS: [&str; 13] = [
    "read",
    "read",
    "read, delete",
    "delete",
    "fetch",
    "pay",
    "run",
    "any",
    "unknown",
    "open",
    "edit",
    "any except read",
    "look",
];

/// Generates one comparison that is valid in a rule on `target`, or in the op if `target` is `op`.
fn random_atom(rng: &mut SeededRng, target: &str) -> String {
    let order = rng.pick(&["<", "<=", "==", "!=", ">", ">="]);
    let n = rng.below(4);

    let about_target = match target {
        "pay" | "op" => vec![
            format!("args.sum {order} {n}"),
            format!("args.sum * 2 {order} {n}"),
            format!("args.sum {order} (limit ?? {n})"),
            format!("args.to {order} tier"),
        ],
        "look" => vec![
            format!("args.host under {:?}", rng.pick(&HOSTS)),
            format!("args.host == {:?}", rng.pick(&["a.com", "B.a.com", "no host"])),
            format!("args.file under {:?}", rng.pick(&FOLDERS)),
        ],
        "fetch" => vec![
            format!("host under {:?}", rng.pick(&HOSTS)),
            format!("host == {:?}", rng.pick(&HOSTS)),
        ],
        "run" => vec![
            format!("program in [{:?}, \"cat\"]", rng.pick(&["rm", "ls", "grep"])),
            format!("(all f in flags: f in [{:?}, \"-r\"])", rng.pick(&["-f", "-l"])),
        ],
        "any" | "any except read" | "unknown" => {
            vec![format!("tool == {:?}", rng.pick(&["sh", "pay", "other"]))]
        }
        _ => vec![
            format!("path under {:?}", rng.pick(&FOLDERS)),
            format!("path under {:?}", rng.pick(&FOLDERS)),
            format!("path {} {:?}", rng.pick(&["matches", "imatches"]), rng.pick(&GLOBS)),
            format!("path == {:?}", rng.pick(&FOLDERS)),
        ],
    };
    let about_session = [
        "flag".to_owned(),
        format!("tier {order} {}", rng.pick(&TIERS)),
        format!("(limit ?? 1) {order} {n}"),
        format!("state == {}", rng.pick(&STATES)),
        format!("role != {}", rng.pick(&["boss", "agent"])),
    ];

    if rng.below(4) == 0 { rng.pick(&about_session) } else { rng.pick(&about_target) }
}

/// Generates a condition of one or two comparisons.
fn random_condition(rng: &mut SeededRng, target: &str) -> String {
    let a = random_atom(rng, target);
    let b = random_atom(rng, target);

    match rng.below(7) {
        0 => format!("{a} and {b}"),
        1 => format!("{a} or {b}"),
        2 => format!("not ({a})"),
        3 => format!("{a} and not ({b})"),
        _ => a,
    }
}

/// Generates the line at `index` after [`HEAD`]. Line 0 is the default, line 1 is an op, and each
/// later line is a rule on `target`.
fn random_line(rng: &mut SeededRng, index: usize, target: &str) -> String {
    let effect = rng.pick(&["set flag = true", "set tier = low", "set limit = 2"]);

    match index {
        0 => rng
            .pick(&["default fail NO", "default review NO", "default review NO unless flag"])
            .to_owned(),
        1 => format!(
            "op go(sum: int, to: Tier) {{ needs control from running to {} when {} from slow {} }}",
            rng.pick(&["slow", "slow", "slow", "paused"]),
            random_condition(rng, "op"),
            rng.pick(&[
                "set flag = true",
                "set flag = true",
                "set flag = args.sum > 1",
                "set flag = true refuse NO when flag"
            ]),
        ),
        _ => format!(
            "rule r{index}: {} on {target} when {} {}",
            rng.pick(&["pass", "pass", "review NO", "fail NO"]),
            random_condition(rng, target),
            if rng.below(8) == 0 { format!("then {effect}") } else { String::new() }
        ),
    }
}

/// Generates an op or a call, with its role and its session.
fn random_request(rng: &mut SeededRng) -> Value {
    let path = format!("{}{}", rng.pick(&FOLDERS), rng.pick(&["", "/c", "/e/x.k"]));
    // In a shell command, each of these may stand for many files.
    let spread = rng.pick(&["/a/*", "/*/b", "/*/b/c", "/a", "/a/b", "/", "~"]);
    let sum = json!({ "sum": rng.pick(&[-1, 0, 1, 2, 3, 4, i64::MAX]), "to": rng.pick(&TIERS) });
    let command = rng.pick(&["cat", "rm", "rm -r", "rm -f", "grep -r x", "ls -l", "eval $X"]);

    let mut request = match rng.below(10) {
        9 => json!({ "tool": "edit", "args": { "file": rng.pick(&[None, Some(&path)]) } }),
        8 => {
            let host = rng.pick(&["a.com", "B.a.com", "c.org", "no host"]);
            json!({ "tool": "look", "args": { "file": path, "host": host } })
        }
        0 => json!({ "tool": "open", "args": { "file": path } }),
        1 => json!({ "tool": "sh", "args": { "line": format!("{command} {path}") } }),
        2 | 3 => json!({ "tool": "sh", "args": { "line": format!("{command} {spread}") } }),
        4 => {
            json!({ "tool": "get", "args": { "link": format!("https://{}/", rng.pick(&HOSTS)) } })
        }
        5 => json!({ "tool": "pay", "args": sum }),
        6 => json!({ "tool": "other" }),
        _ => json!({ "op": "go", "args": sum }),
    };

    request["role"] = rng.pick(&["boss", "agent"]).into();
    request["session"] = json!({
        "state": rng.pick(&STATES[..2]),
        "tier": rng.pick(&TIERS),
        "flag": rng.below(2) == 0,
        "limit": rng.pick(&[None, Some(0), Some(2)]),
    });
    request
}

/// Returns the verdict on a request, and the session afterwards as JSON.
fn answer(policy: &Policy, request: &str) -> (Verdict, String) {
    let mut decider = Decider::new(policy).located(Some("/a"), Some("/h"), Vec::new());
    let verdict = decider.answer(request).verdict;
    (verdict, policy.save(decider.session()))
}

/// Replaces or deletes one random line, or one time in four does so twice.
fn edit_lines(rng: &mut SeededRng, lines: &mut [String], targets: &[&str]) {
    let extra_edits = rng.below(4) / 3;
    for _ in 0..=extra_edits {
        let index = rng.below(7);
        lines[index] =
            if rng.below(5) == 0 { String::new() } else { random_line(rng, index, targets[index]) };
    }
}

#[test]
fn nothing_loosens_in_a_change_that_passes() {
    let rounds = std::env::var("OPGATE_ROUNDS").map_or(250, |n| n.parse().unwrap());
    // These count the rounds by what the diff said.
    let mut passed = 0;
    let mut tightened = 0;
    let mut shown = 0;
    let mut unproved = 0;

    for seed in 0..rounds {
        let rng = &mut SeededRng(seed);
        let mut targets: Vec<&str> = (0..7).map(|_| rng.pick(&TARGETS)).collect();
        targets[2] = "run";
        let mut lines: Vec<String> =
            (0..7).map(|index| random_line(rng, index, targets[index])).collect();
        let before = format!("{HEAD}{}\nrule runs: pass on run", lines.join("\n"));

        edit_lines(rng, &mut lines, &targets);
        let after = format!("{HEAD}{}\nrule runs: pass on run", lines.join("\n"));
        let old = compile(&before);
        let new = compile(&after);

        let diff = checked_diff(&old, &new);

        shown += usize::from(!diff.loosened.is_empty());
        unproved += usize::from(diff.loosened.is_empty() && !diff.is_no_looser());
        if !diff.is_no_looser() {
            continue;
        }
        passed += 1;
        tightened += usize::from(!diff.tightened.is_empty());

        // The new policy must be at least as strict, and a request that still passes must leave the
        // same session.
        for _ in 0..150 {
            let request = random_request(rng).to_string();
            let was = answer(&old, &request);
            let is = answer(&new, &request);
            let (old_verdict, old_session) = &was;
            let (new_verdict, new_session) = &is;

            let context = || format!("seed {seed}: {request}\n{before}\n\n{}", lines.join("\n"));
            assert!(new_verdict >= old_verdict, "{was:?} {is:?} {}", context());
            assert!(
                *new_verdict != Verdict::Pass || new_session == old_session,
                "{was:?} {is:?} {}",
                context()
            );
        }
    }

    // A diff that called every change unproved would be sound but useless, so enough rounds must
    // get a definite answer.
    println!("{passed} passed, {tightened} of them tighter; {shown} loosened; {unproved} unproved");
    assert!(tightened * 6 > rounds as usize && shown > unproved * 2);
}
