//! The compiled evaluator, with its index, against a plain reading of the same rules.

use opgate::Verdict;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::support::compile;

const FOLDERS: &[&str] = &["/", "/a", "/a/b", "/a/b/c", "/ab", "/b", "/b/a"];
const HOSTS: &[&str] = &["com", "a.com", "b.a.com", "ba.com", "a.org"];
const NAMES: &[&str] = &["", "x", "y", "xy"];

#[derive(Clone, Debug)]
enum Condition {
    Folders(Vec<&'static str>),
    Child(&'static str),
    Domain(&'static str),
    Names(Vec<&'static str>),
    Name(&'static str),
    Below(i64),
    Flag,
    Not(Box<Condition>),
    And(Vec<Condition>),
    Or(Vec<Condition>),
}

#[derive(Clone, Debug)]
struct Rule {
    verdict: Verdict,
    target: &'static str,
    when: Condition,
}

/// `fs` reads `file` and writes `copy`. `net` fetches, and has a `call` part too.
#[derive(Clone, Debug)]
struct Call {
    tool: &'static str,
    paths: [&'static str; 2],
    host: &'static str,
    name: &'static str,
    size: i64,
    flag: bool,
}

impl Condition {
    fn text(&self, target: &str) -> String {
        let joined = |all: &[Self], word| {
            format!("({})", all.iter().map(|it| it.text(target)).collect::<Vec<_>>().join(word))
        };
        let (has_path, has_args) =
            (["read", "write", "fs"].contains(&target), ["fs", "net"].contains(&target));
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
            Self::And(all) => joined(all, " and "),
            Self::Or(all) => joined(all, " or "),
            _ => "flag".to_owned(),
        }
    }

    fn holds(&self, target: &str, call: &Call, path: &str) -> bool {
        let components = |path: &'_ str| {
            path.split('/').filter(|it| !it.is_empty()).map(str::to_owned).collect::<Vec<_>>()
        };
        let is_under = |folder: &str| components(path).starts_with(&components(folder));
        match self {
            Self::Not(inner) => !inner.holds(target, call, path),
            Self::And(all) => all.iter().all(|it| it.holds(target, call, path)),
            Self::Or(all) => all.iter().any(|it| it.holds(target, call, path)),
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

/// The verdict, and the place of the rule that gives it.
fn plainly(rules: &[Rule], default: Verdict, call: &Call) -> (Verdict, Option<usize>) {
    let parts = match call.tool {
        "fs" => vec![("read", call.paths[0]), ("write", call.paths[1])],
        "net" => vec![("fetch", ""), ("call", "")],
        _ => vec![("call", "")],
    };
    let mut findings = Vec::new();
    for (kind, path) in parts {
        let covers = |rule: &Rule| {
            [kind, call.tool, "any"].contains(&rule.target)
                && rule.when.holds(rule.target, call, path)
        };
        let matched: Vec<(usize, &Rule)> =
            rules.iter().enumerate().filter(|(_, rule)| covers(rule)).collect();
        findings.extend(matched.iter().map(|(place, rule)| (rule.verdict, Some(*place))));
        if matched.iter().all(|(_, rule)| (rule.verdict, rule.target) == (Verdict::Review, "any")) {
            findings.push((default, None));
        }
    }
    findings
        .into_iter()
        .max_by_key(|(verdict, place)| (*verdict, place.map(std::cmp::Reverse)))
        .unwrap()
}

fn rule() -> impl Strategy<Value = Rule> {
    let some = |all| prop::collection::vec(select(all), 1..3);
    let simple = prop_oneof![
        3 => some(FOLDERS).prop_map(Condition::Folders),
        1 => select(FOLDERS).prop_map(Condition::Child),
        4 => select(HOSTS).prop_map(Condition::Domain),
        2 => some(NAMES).prop_map(Condition::Names),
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

fn call() -> impl Strategy<Value = Call> {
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
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_index_gives_what_a_scan_gives(
        rules in prop::collection::vec(rule(), 0..160),
        default in select(&[Verdict::Review, Verdict::Fail][..]),
        calls in prop::collection::vec(call(), 32),
    ) {
        let written = rules.iter().enumerate().map(|(place, it)| {
            format!("rule r{place}: {} on {} when {}\n", it.verdict, it.target, it.when.text(it.target))
        });
        let policy = compile(&format!(
            "var flag: bool = false  default {default} NO_RULE
             tool fs(file: path, copy: path, name: text, size: int, ..) only reads file writes copy
             tool net(link: url, name: text, size: int, ..) fetches link
             {}",
            written.collect::<String>()
        ));
        for call in calls {
            let [file, copy] = call.paths;
            let arguments = json!({ "file": file, "copy": copy, "link": format!("https://{}/", call.host), "name": call.name, "size": call.size });
            let session = policy.restore(&json!({ "flag": call.flag }).to_string()).unwrap();
            let decision = policy.decide(&session, &policy.call(call.tool).args(&arguments.to_string()).build());
            let place = decision.rule(&policy).map(|name| name[1..].parse().unwrap());
            prop_assert_eq!((decision.verdict(), place), plainly(&rules, default, &call), "{:?}", call);
        }
    }
}
