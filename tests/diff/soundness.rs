//! Random edits of random policies. Whatever `diff` passes is tried with random requests.

use opgate::{Decider, Policy, Verdict};
use serde_json::{Value, json};

use crate::{Dice, compile, diff};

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
const FOLDERS: [&str; 6] = ["/a", "/a/b", "/a/b/c", "/d", "~/a", "/"];
const GLOBS: [&str; 6] = ["/a/*", "/a/**", "**/c", "/a/{b,e}/**", "/*/b/**", "**/*.K"];
const HOSTS: [&str; 3] = ["a.com", "b.a.com", "c.org"];
const STATES: [&str; 3] = ["running", "slow", "paused"];
const TIERS: [&str; 3] = ["low", "mid", "high"];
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

fn atom(dice: &mut Dice, target: &str) -> String {
    let (order, n) = (dice.pick(&["<", "<=", "==", "!=", ">", ">="]), dice.below(4));
    let own = match target {
        "pay" | "op" => vec![
            format!("args.sum {order} {n}"),
            format!("args.sum * 2 {order} {n}"),
            format!("args.sum {order} (limit ?? {n})"),
            format!("args.to {order} tier"),
        ],
        "look" => vec![
            format!("args.host under {:?}", dice.pick(&HOSTS)),
            format!("args.host == {:?}", dice.pick(&["a.com", "B.a.com", "no host"])),
            format!("args.file under {:?}", dice.pick(&FOLDERS)),
        ],
        "fetch" => vec![
            format!("host under {:?}", dice.pick(&HOSTS)),
            format!("host == {:?}", dice.pick(&HOSTS)),
        ],
        "run" => vec![
            format!("program in [{:?}, \"cat\"]", dice.pick(&["rm", "ls", "grep"])),
            format!("(all f in flags: f in [{:?}, \"-r\"])", dice.pick(&["-f", "-l"])),
        ],
        "any" | "any except read" | "unknown" => {
            vec![format!("tool == {:?}", dice.pick(&["sh", "pay", "other"]))]
        }
        _ => vec![
            format!("path under {:?}", dice.pick(&FOLDERS)),
            format!("path under {:?}", dice.pick(&FOLDERS)),
            format!("path {} {:?}", dice.pick(&["matches", "imatches"]), dice.pick(&GLOBS)),
            format!("path == {:?}", dice.pick(&FOLDERS)),
        ],
    };
    let common = [
        "flag".to_owned(),
        format!("tier {order} {}", dice.pick(&TIERS)),
        format!("(limit ?? 1) {order} {n}"),
        format!("state == {}", dice.pick(&STATES)),
        format!("role != {}", dice.pick(&["boss", "agent"])),
    ];
    if dice.below(4) == 0 { dice.pick(&common) } else { dice.pick(&own) }
}

fn condition(dice: &mut Dice, target: &str) -> String {
    let (a, b) = (atom(dice, target), atom(dice, target));
    match dice.below(7) {
        0 => format!("{a} and {b}"),
        1 => format!("{a} or {b}"),
        2 => format!("not ({a})"),
        3 => format!("{a} and not ({b})"),
        _ => a,
    }
}

/// Line 0 is the default, line 1 an op, and the rest are rules.
fn line(dice: &mut Dice, place: usize, target: &str) -> String {
    let effect = dice.pick(&["set flag = true", "set tier = low", "set limit = 2"]);
    match place {
        0 => dice
            .pick(&["default fail NO", "default review NO", "default review NO unless flag"])
            .to_owned(),
        1 => format!(
            "op go(sum: int, to: Tier) {{ needs control from running to {} when {} from slow {} }}",
            dice.pick(&["slow", "slow", "slow", "paused"]),
            condition(dice, "op"),
            dice.pick(&[
                "set flag = true",
                "set flag = true",
                "set flag = args.sum > 1",
                "set flag = true refuse NO when flag"
            ]),
        ),
        _ => format!(
            "rule r{place}: {} on {target} when {} {}",
            dice.pick(&["pass", "pass", "review NO", "fail NO"]),
            condition(dice, target),
            if dice.below(8) == 0 { format!("then {effect}") } else { String::new() }
        ),
    }
}

fn request(dice: &mut Dice) -> Value {
    let path = format!("{}{}", dice.pick(&FOLDERS), dice.pick(&["", "/c", "/e/x.k"]));
    let spread = dice.pick(&["/a/*", "/*/b", "/*/b/c", "/a", "/a/b", "/", "~"]);
    let sum = json!({ "sum": dice.pick(&[-1, 0, 1, 2, 3, 4, i64::MAX]), "to": dice.pick(&TIERS) });
    let command = dice.pick(&["cat", "rm", "rm -r", "rm -f", "grep -r x", "ls -l", "eval $X"]);
    let mut request = match dice.below(10) {
        9 => json!({ "tool": "edit", "args": { "file": dice.pick(&[None, Some(&path)]) } }),
        8 => {
            json!({ "tool": "look", "args": { "file": path, "host": dice.pick(&["a.com", "B.a.com", "c.org", "no host"]) } })
        }
        0 => json!({ "tool": "open", "args": { "file": path } }),
        1 => json!({ "tool": "sh", "args": { "line": format!("{command} {path}") } }),
        2 | 3 => json!({ "tool": "sh", "args": { "line": format!("{command} {spread}") } }),
        4 => {
            json!({ "tool": "get", "args": { "link": format!("https://{}/", dice.pick(&HOSTS)) } })
        }
        5 => json!({ "tool": "pay", "args": sum }),
        6 => json!({ "tool": "other" }),
        _ => json!({ "op": "go", "args": sum }),
    };
    request["role"] = dice.pick(&["boss", "agent"]).into();
    request["session"] = json!({
        "state": dice.pick(&STATES[..2]),
        "tier": dice.pick(&TIERS),
        "flag": dice.below(2) == 0,
        "limit": dice.pick(&[None, Some(0), Some(2)]),
    });
    request
}

fn answer(policy: &Policy, request: &str) -> (Verdict, String) {
    let mut decider = Decider::new(policy).located(Some("/a"), Some("/h"), Vec::new());
    (decider.answer(request).verdict, policy.save(decider.session()))
}

#[test]
fn nothing_loosens_in_a_change_that_passes() {
    let rounds = std::env::var("OPGATE_ROUNDS").map_or(250, |n| n.parse().unwrap());
    let (mut passed, mut tightened, mut shown, mut unproved) = (0, 0, 0, 0);
    for seed in 0..rounds {
        let dice = &mut Dice(seed);
        let mut targets: Vec<&str> = (0..7).map(|_| dice.pick(&TARGETS)).collect();
        targets[2] = "run";
        let mut lines: Vec<String> =
            (0..7).map(|place| line(dice, place, targets[place])).collect();
        let before = format!("{HEAD}{}\nrule runs: pass on run", lines.join("\n"));
        for _ in 0..=dice.below(4) / 3 {
            let place = dice.below(7);
            lines[place] =
                if dice.below(5) == 0 { String::new() } else { line(dice, place, targets[place]) };
        }
        let after = format!("{HEAD}{}\nrule runs: pass on run", lines.join("\n"));
        let (old, new) = (compile(&before), compile(&after));
        let found = diff(&old, &new);
        shown += usize::from(!found.loosened.is_empty());
        unproved += usize::from(found.loosened.is_empty() && !found.is_no_looser());
        if !found.is_no_looser() {
            continue;
        }
        passed += 1;
        tightened += usize::from(!found.tightened.is_empty());
        for _ in 0..150 {
            let request = request(dice).to_string();
            let (was, is) = (answer(&old, &request), answer(&new, &request));
            let context = || format!("seed {seed}: {request}\n{before}\n\n{}", lines.join("\n"));
            assert!(is.0 >= was.0, "{was:?} {is:?} {}", context());
            assert!(is.0 != Verdict::Pass || is.1 == was.1, "{was:?} {is:?} {}", context());
        }
    }
    println!("{passed} passed, {tightened} of them tighter; {shown} loosened; {unproved} unproved");
    assert!(tightened * 6 > rounds as usize && shown > unproved * 2);
}
