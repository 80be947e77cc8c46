//! A property test of the rule index, which lets the evaluator skip rules that can't match a call.
//!
//! The test generates random rules and calls. It compares each decision of the compiled policy with
//! that of [`decide_by_scan`], a simple reference evaluator that tries every rule in turn.

use std::cmp::Reverse;

use opgate::Verdict;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::support::compile;

// The values overlap on purpose: some lie under others, and some only share a prefix or a suffix.
const FOLDERS: &[&str] = &["/", "/a", "/a/b", "/a/b/c", "/ab", "/b", "/b/a"];
const HOSTS: &[&str] = &["com", "a.com", "b.a.com", "ba.com", "a.org"];
const NAMES: &[&str] = &["", "x", "y", "xy"];

/// The `when` clause of a generated rule.
#[derive(Clone, Debug)]
enum Condition {
    /// The path is under one of these folders.
    Folders(Vec<&'static str>),
    /// The path is directly inside this folder.
    Child(&'static str),
    /// The host is this domain or one of its subdomains.
    Domain(&'static str),
    /// The argument `name` is one of these.
    Names(Vec<&'static str>),
    /// The argument `name` is this.
    Name(&'static str),
    /// The argument `size` is less than this.
    Below(i64),
    /// The var `flag` is true.
    Flag,
    Not(Box<Condition>),
    And(Vec<Condition>),
    Or(Vec<Condition>),
}

/// A generated rule.
#[derive(Clone, Debug)]
struct Rule {
    verdict: Verdict,
    /// What follows `on`: a kind of part, a tool's name, or `any`.
    target: &'static str,
    when: Condition,
}

/// A generated call, and the session's `flag` at the time.
///
/// A call is judged in parts. The tool `fs` has a `read` part and a `write` part, `net` has a
/// `fetch` part and a `call` part, and any other tool has only a `call` part.
#[derive(Clone, Debug)]
struct Call {
    tool: &'static str,
    /// The path that `fs` reads, and the path that it writes.
    paths: [&'static str; 2],
    host: &'static str,
    name: &'static str,
    size: i64,
    flag: bool,
}

impl Condition {
    /// Writes the condition in the policy language, for a rule on `target`. A condition that reads
    /// a field which the target lacks would not compile, so it is written as `flag` instead.
    fn text(&self, target: &str) -> String {
        let joined = |operands: &[Self], operator| {
            let texts: Vec<String> = operands.iter().map(|operand| operand.text(target)).collect();
            format!("({})", texts.join(operator))
        };
        let has_path = ["read", "write", "fs"].contains(&target);
        let has_args = ["fs", "net"].contains(&target);

        match self {
            Self::Folders(folders) if has_path => format!("path under {folders:?}"),
            Self::Child(folder) if has_path => {
                format!("path matches \"{}/*\"", folder.trim_end_matches('/'))
            }
            Self::Domain(domain) if target == "fetch" => format!("host under {domain:?}"),
            Self::Names(names) if has_args => format!("args.name in {names:?}"),
            Self::Name(name) if has_args => format!("args.name == {name:?}"),
            Self::Below(bound) if has_args => format!("args.size < {bound}"),
            Self::Not(inner) => format!("not ({})", inner.text(target)),
            Self::And(operands) => joined(operands, " and "),
            Self::Or(operands) => joined(operands, " or "),
            _ => "flag".to_owned(),
        }
    }

    /// Evaluates the condition of a rule on `target`, for the part of `call` that touches `path`.
    fn holds(&self, target: &str, call: &Call, path: &str) -> bool {
        let is_under = |folder: &str| components(path).starts_with(&components(folder));

        match self {
            Self::Not(inner) => !inner.holds(target, call, path),
            Self::And(operands) => operands.iter().all(|operand| operand.holds(target, call, path)),
            Self::Or(operands) => operands.iter().any(|operand| operand.holds(target, call, path)),
            _ if self.text(target) == "flag" => call.flag,
            Self::Folders(folders) => folders.iter().any(|folder| is_under(folder)),
            Self::Child(folder) => {
                is_under(folder) && components(path).len() == components(folder).len() + 1
            }
            Self::Domain(domain) => format!(".{}", call.host).ends_with(&format!(".{domain}")),
            Self::Names(names) => names.contains(&call.name),
            Self::Name(name) => *name == call.name,
            Self::Below(bound) => call.size < *bound,
            Self::Flag => call.flag,
        }
    }
}

/// Splits a path at its slashes.
fn components(path: &str) -> Vec<&str> {
    path.split('/').filter(|component| !component.is_empty()).collect()
}

/// Decides a call by trying every rule on every part. Returns the verdict and the index of the rule
/// that gives it, or no index if the default gives it.
fn decide_by_scan(rules: &[Rule], default: Verdict, call: &Call) -> (Verdict, Option<usize>) {
    let parts = match call.tool {
        "fs" => vec![("read", call.paths[0]), ("write", call.paths[1])],
        "net" => vec![("fetch", ""), ("call", "")],
        _ => vec![("call", "")],
    };

    let mut candidates = Vec::new();
    for (kind, path) in parts {
        let mut needs_default = true;
        for (index, rule) in rules.iter().enumerate() {
            let is_targeted = [kind, call.tool, "any"].contains(&rule.target);
            if !is_targeted || !rule.when.holds(rule.target, call, path) {
                continue;
            }
            candidates.push((rule.verdict, Some(index)));

            // Every matching rule displaces the default, except `review on any`.
            let is_review_on_any = rule.verdict == Verdict::Review && rule.target == "any";
            if !is_review_on_any {
                needs_default = false;
            }
        }
        if needs_default {
            candidates.push((default, None));
        }
    }

    // The strictest verdict wins. Among equals, the earliest rule wins, and the default comes last.
    candidates.into_iter().max_by_key(|(verdict, index)| (*verdict, index.map(Reverse))).unwrap()
}

/// Generates a rule. Most rules pass, so that a strict one doesn't decide nearly every call.
fn any_rule() -> impl Strategy<Value = Rule> {
    let one_or_two_of = |values| prop::collection::vec(select(values), 1..3);
    let simple = prop_oneof![
        3 => one_or_two_of(FOLDERS).prop_map(Condition::Folders),
        1 => select(FOLDERS).prop_map(Condition::Child),
        4 => select(HOSTS).prop_map(Condition::Domain),
        2 => one_or_two_of(NAMES).prop_map(Condition::Names),
        2 => select(NAMES).prop_map(Condition::Name),
        1 => (0..4_i64).prop_map(Condition::Below),
        1 => Just(Condition::Flag),
    ];
    let several = || prop::collection::vec(simple.clone(), 2..4);
    let when = prop_oneof![
        4 => simple.clone(),
        6 => several().prop_map(Condition::And),
        1 => several().prop_map(Condition::Or),
        1 => simple.clone().prop_map(|inner| Condition::Not(Box::new(inner))),
    ];

    let verdict =
        prop_oneof![8 => Just(Verdict::Pass), 1 => Just(Verdict::Review), 1 => Just(Verdict::Fail)];
    let target =
        select(&["read", "read", "write", "fetch", "fetch", "fs", "fs", "net", "call", "any"][..]);

    (verdict, target, when).prop_map(|(verdict, target, when)| Rule { verdict, target, when })
}

/// Generates a call with a value for every argument, whichever tool it names.
fn any_call() -> impl Strategy<Value = Call> {
    let tool = select(&["fs", "fs", "net", "net", "other"][..]);
    let fields = (
        tool,
        [select(FOLDERS), select(FOLDERS)],
        select(HOSTS),
        select(NAMES),
        0..4_i64,
        prop::bool::weighted(0.2),
    );

    fields.prop_map(|(tool, paths, host, name, size, flag)| Call {
        tool,
        paths,
        host,
        name,
        size,
        flag,
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_index_gives_what_a_scan_gives(
        rules in prop::collection::vec(any_rule(), 0..160),
        default in select(&[Verdict::Review, Verdict::Fail][..]),
        calls in prop::collection::vec(any_call(), 32),
    ) {
        let rule_lines = rules.iter().enumerate().map(|(index, rule)| {
            let condition = rule.when.text(rule.target);
            format!("rule r{index}: {} on {} when {}\n", rule.verdict, rule.target, condition)
        });
        let policy = compile(&format!(
            "var flag: bool = false  default {default} NO_RULE
             tool fs(file: path, copy: path, name: text, size: int, ..) only reads file writes copy
             tool net(link: url, name: text, size: int, ..) fetches link
             {}",
            rule_lines.collect::<String>()
        ));

        for call in calls {
            let [file, copy] = call.paths;
            let arguments = json!({
                "file": file,
                "copy": copy,
                "link": format!("https://{}/", call.host),
                "name": call.name,
                "size": call.size,
            });
            let session = policy.restore(&json!({ "flag": call.flag }).to_string()).unwrap();
            let request = policy.call(call.tool).args(&arguments.to_string()).build();

            let decision = policy.decide(&session, &request);

            // A rule's name is `r` and its index.
            let rule_index = decision.rule(&policy).map(|name| name[1..].parse().unwrap());
            let expected = decide_by_scan(&rules, default, &call);
            prop_assert_eq!((decision.verdict(), rule_index), expected, "{:?}", call);
        }
    }
}
