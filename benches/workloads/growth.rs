//! Policies and requests that are large in one way each, to show how time grows with size.

use std::collections::HashMap;
use std::io;

use opgate::{Diagnostics, Loader, Policy};
use serde_json::{Value, json};

use super::join;

/// A policy, and one request that it passes.
pub struct Case {
    policy: String,
    /// The request, as JSON.
    pub request: String,
    /// The text of each file that the policy uses.
    files: HashMap<String, String>,
}

impl Case {
    /// Its policy.
    pub fn compile(&self) -> Result<Policy, Diagnostics> {
        Policy::compile_with("growth.opg", &self.policy, self)
    }
}

impl Loader for Case {
    fn load(&self, _: &str, path: &str) -> io::Result<(String, String)> {
        Ok((path.into(), self.files.get(path).ok_or(io::ErrorKind::NotFound)?.clone()))
    }
}

/// Makes a case of a given size.
pub type Shape = fn(usize) -> Case;

/// Each shape, with its name and a size that is still within opgate's limits when ten times larger.
pub const SHAPES: [(&str, usize, Shape); 19] = [
    ("rules with no index", 1_000, unindexed_rules),
    ("rules on suffix globs", 1_000, suffix_globs),
    ("rules on hosts", 1_000, hosts),
    ("rules that share a list", 1_000, shared_list),
    ("rules with effects", 1_000, effects),
    ("a list of globs", 1_000, glob_list),
    ("a list of folders", 1_000, folder_list),
    ("a list of hosts", 1_000, host_list),
    ("rules that share hosts", 1_000, shared_hosts),
    ("targets of a rule", 900, targets),
    ("a list in both", 1_000, long_lists),
    ("stars in a glob", 20, starry_glob),
    ("depth of a glob", 20, deep_glob),
    ("a chain of or", 900, chain),
    ("vars", 1_000, vars),
    ("arguments", 100, arguments),
    ("enum values", 1_000, enum_values),
    ("ops on 50 states", 100, ops),
    ("files", 90, files),
];

const HEAD: &str = "reason DENIED \"a rule refuses this call\"\n";
const READ: &str = "tool open(file: path) only reads file\nrule rest: pass on read\n";

fn call(tool: &str, args: Value, declarations: &[&str]) -> Case {
    Case {
        policy: format!("{HEAD}{}\n", declarations.join("\n")),
        request: json!({ "tool": tool, "args": args, "cwd": "/srv/app", "home": "/home/dev" })
            .to_string(),
        files: HashMap::new(),
    }
}

fn read(file: &str, rules: &str) -> Case {
    call("open", json!({ "file": file }), &[READ, rules])
}

fn browse(rules: &str) -> Case {
    let args = json!({ "link": format!("https://{}/faq", site(777)) });
    call("browse", args, &["tool browse(link: url) only fetches link", rules])
}

fn site(at: usize) -> String {
    format!("site{at}.example.com")
}

fn lines(size: usize, line: impl FnMut(usize) -> String) -> String {
    join(0..size, "\n", line)
}

fn list(size: usize, mut item: impl FnMut(usize) -> String) -> String {
    format!("[{}]", join(0..size, ", ", |at| format!("{:?}", item(at))))
}

fn unindexed_rules(size: usize) -> Case {
    let rules = lines(size, |at| {
        format!("rule r{at}: pass on pay when args.amount * 2 > {at} or size(args.memo) == {at}")
    });
    let args = json!({ "amount": 7, "memo": "invoice 17" });
    call("pay", args, &["tool pay(amount: int, memo: text)", &rules])
}

fn suffix_globs(size: usize) -> Case {
    let rule = |at| format!("rule r{at}: fail DENIED on read when path matches \"**/*.key{at}\"");
    read("/srv/app/src/main.rs", &lines(size, rule))
}

fn hosts(size: usize) -> Case {
    browse(&lines(size, |at| format!("rule r{at}: pass on fetch when host under {:?}", site(at))))
}

fn shared_list(size: usize) -> Case {
    let staff = format!("const staff = {}", list(size, |at| format!("user{at}@example.com")));
    let rule = |at| format!("rule r{at}: pass on mail when args.to in staff and args.size == {at}");
    let args = json!({ "to": "user7@example.com", "size": size - 1 });
    call("mail", args, &["tool mail(to: text, size: int)", &staff, &lines(size, rule)])
}

fn effects(size: usize) -> Case {
    let rule = |at| format!("var v{at}: int = 0\nrule r{at}: on read then set v{at} = v{at} + 1");
    read("/srv/app/src/main.rs", &lines(size, rule))
}

fn glob_list(size: usize) -> Case {
    let globs = list(size, |at| format!("**/cache{at}/**/*.{{pem,key}}"));
    read("/srv/app/src/main.rs", &format!("rule r: fail DENIED on read when path matches {globs}"))
}

fn folder_list(size: usize) -> Case {
    let folders = list(size, |at| format!("/srv/team{at}"));
    read("/srv/app/src/main.rs", &format!("rule r: fail DENIED on read when path under {folders}"))
}

fn host_list(size: usize) -> Case {
    browse(&format!("rule r: pass on fetch when host under {}", list(size, site)))
}

fn shared_hosts(size: usize) -> Case {
    let rule = |at| format!("rule r{at}: pass on fetch when host in sites and port == {at}");
    browse(&format!("const sites = {}\n{}", list(size, site), lines(size, rule)))
}

fn targets(size: usize) -> Case {
    let tools = lines(size, |at| format!("tool pay{at}(amount: int)"));
    let targets = join(0..size, ", ", |at| format!("pay{at}"));
    let rule =
        format!("rule r: pass on {targets} when args.amount in {:?}", Vec::from_iter(0..size));
    call("pay7", json!({ "amount": 7 }), &[&tools, &rule])
}

fn long_lists(size: usize) -> Case {
    let user = |at| format!("user{at}@example.com");
    let rule = format!("rule r: pass on mail when all who in args.to: who in {}", list(size, user));
    let args = json!({ "to": (0..size).map(user).collect::<Vec<_>>() });
    call("mail", args, &["tool mail(to: [text])", &rule])
}

fn starry_glob(size: usize) -> Case {
    let glob = format!("/srv/{}*b*", "*a".repeat(size));
    let rule = format!("rule r: fail DENIED on read when path matches {glob:?}");
    read(&format!("/srv/{}", "a".repeat(4 * size)), &rule)
}

fn deep_glob(size: usize) -> Case {
    let glob = format!("{}/**/b/**", "/**/a".repeat(size));
    let rule = format!("rule r: fail DENIED on read when path matches {glob:?}");
    read(&"/a".repeat(4 * size), &rule)
}

fn chain(size: usize) -> Case {
    let chain = join(0..size, " or ", |at| format!("args.amount == {at}"));
    let rule = format!("rule r: pass on pay when {chain}");
    call("pay", json!({ "amount": size - 1 }), &["tool pay(amount: int)", &rule])
}

fn vars(size: usize) -> Case {
    let mut case = read("/srv/app/a", &lines(size, |at| format!("var v{at}: int = 0")));
    let session: Value = (0..size).map(|at| (format!("v{at}"), json!(at))).collect();
    case.request =
        json!({ "tool": "open", "args": { "file": "/srv/app/a" }, "session": session }).to_string();
    case
}

fn arguments(size: usize) -> Case {
    let tool = format!("tool wide({})", join(0..size, ", ", |at| format!("a{at}: int")));
    let tests = join(0..size, " and ", |at| format!("args.a{at} == {at}"));
    let args = (0..size).rev().map(|at| (format!("a{at}"), json!(at))).collect();
    call("wide", args, &[&tool, &format!("rule r: pass on wide when {tests}")])
}

fn enum_values(size: usize) -> Case {
    let values = format!("enum Desk = {}", join(0..size, ", ", |at| format!("desk{at}")));
    let rules = lines(size, |at| format!("rule r{at}: pass on route when args.to == desk{at}"));
    let args = json!({ "to": format!("desk{}", size - 1) });
    call("route", args, &[&values, "tool route(to: Desk)", &rules])
}

fn ops(size: usize) -> Case {
    let states = lines(50, |at| {
        format!("state s{at} {} refuses DENIED", if at == 0 { "initial" } else { "" })
    });
    let ops = lines(size, |at| {
        format!("op o{at} {{ needs control from s{} to s{} }}", at % 50, (at + 1) % 50)
    });
    Case {
        policy: format!("{HEAD}role operator can control\n{states}\n{ops}\n"),
        request: json!({ "op": "o50", "role": "operator" }).to_string(),
        files: HashMap::new(),
    }
}

fn files(size: usize) -> Case {
    let file = |at| {
        let rule = format!("rule r{at}: fail DENIED on read when path under \"/srv/team{at}\"\n");
        (format!("./team{at}.opg"), rule)
    };
    let uses = lines(size, |at| format!("use \"./team{at}.opg\""));
    Case { files: (0..size).map(file).collect(), ..read("/srv/app/a", &uses) }
}
