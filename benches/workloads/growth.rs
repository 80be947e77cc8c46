//! Policies and requests that are each large in one way, to show how time grows with size. Each way
//! to be large is a *shape*, and has a function here that builds a case of any size.

use std::collections::HashMap;
use std::io;

use opgate::{Diagnostics, Loader, Policy};
use serde_json::{Value, json};

use super::join;

/// A policy, and one request that it passes.
pub struct Case {
    /// The policy's text.
    policy: String,
    /// The request, as JSON.
    pub request: String,
    /// The text of each file that the policy uses.
    files: HashMap<String, String>,
}

impl Case {
    /// Compiles the case's policy.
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
    ("stars in a glob", 20, many_stars),
    ("depth of a glob", 20, deep_glob),
    ("a chain of or", 900, chain),
    ("vars", 1_000, vars),
    ("arguments", 100, arguments),
    ("enum values", 1_000, enum_values),
    ("ops on 50 states", 100, ops),
    ("files", 90, files),
];

/// The start of every policy.
const HEAD: &str = "reason DENIED \"a rule refuses this call\"\n";
/// Declares the tool `open`, and passes every read that no other rule refuses.
const OPEN_TOOL: &str = "tool open(file: path) only reads file\nrule rest: pass on read\n";

/// Builds a case whose request calls `tool`, and whose policy consists of `declarations`.
fn call_case(tool: &str, args: Value, declarations: &[&str]) -> Case {
    Case {
        policy: format!("{HEAD}{}\n", declarations.join("\n")),
        request: json!({ "tool": tool, "args": args, "cwd": "/srv/app", "home": "/home/dev" })
            .to_string(),
        files: HashMap::new(),
    }
}

/// Builds a case whose request reads `file`, under `rules`.
fn read_case(file: &str, rules: &str) -> Case {
    call_case("open", json!({ "file": file }), &[OPEN_TOOL, rules])
}

/// Builds a case whose request fetches a page of site number 777, under `rules`.
fn browse_case(rules: &str) -> Case {
    let args = json!({ "link": format!("https://{}/faq", site(777)) });
    call_case("browse", args, &["tool browse(link: url) only fetches link", rules])
}

/// Returns the host name of the site numbered `at`.
fn site(at: usize) -> String {
    format!("site{at}.example.com")
}

/// Joins one line for each number below `size`.
fn join_lines(size: usize, line: impl FnMut(usize) -> String) -> String {
    join(0..size, "\n", line)
}

/// Returns a list in opgate's language, with one quoted item for each number below `size`.
fn quoted_list(size: usize, mut item: impl FnMut(usize) -> String) -> String {
    format!("[{}]", join(0..size, ", ", |index| format!("{:?}", item(index))))
}

/// Many rules whose conditions opgate's index of rules can't look up.
fn unindexed_rules(size: usize) -> Case {
    let rules = join_lines(size, |at| {
        format!("rule r{at}: pass on pay when args.amount * 2 > {at} or size(args.memo) == {at}")
    });
    let args = json!({ "amount": 7, "memo": "invoice 17" });
    call_case("pay", args, &["tool pay(amount: int, memo: text)", &rules])
}

/// Many rules that each refuse one file extension.
fn suffix_globs(size: usize) -> Case {
    let rule = |at| format!("rule r{at}: fail DENIED on read when path matches \"**/*.key{at}\"");
    read_case("/srv/app/src/main.rs", &join_lines(size, rule))
}

/// Many rules that each pass one host.
fn hosts(size: usize) -> Case {
    browse_case(&join_lines(size, |at| {
        format!("rule r{at}: pass on fetch when host under {:?}", site(at))
    }))
}

/// Many rules that all test the same long list of texts.
fn shared_list(size: usize) -> Case {
    let staff =
        format!("const staff = {}", quoted_list(size, |at| format!("user{at}@example.com")));
    let rule = |at| format!("rule r{at}: pass on mail when args.to in staff and args.size == {at}");
    let args = json!({ "to": "user7@example.com", "size": size - 1 });
    call_case("mail", args, &["tool mail(to: text, size: int)", &staff, &join_lines(size, rule)])
}

/// Many rules that all match the request, and each set a var.
fn effects(size: usize) -> Case {
    let rule = |at| format!("var v{at}: int = 0\nrule r{at}: on read then set v{at} = v{at} + 1");
    read_case("/srv/app/src/main.rs", &join_lines(size, rule))
}

/// One rule with a long list of globs.
fn glob_list(size: usize) -> Case {
    let globs = quoted_list(size, |at| format!("**/cache{at}/**/*.{{pem,key}}"));
    read_case(
        "/srv/app/src/main.rs",
        &format!("rule r: fail DENIED on read when path matches {globs}"),
    )
}

/// One rule with a long list of folders.
fn folder_list(size: usize) -> Case {
    let folders = quoted_list(size, |at| format!("/srv/team{at}"));
    read_case(
        "/srv/app/src/main.rs",
        &format!("rule r: fail DENIED on read when path under {folders}"),
    )
}

/// One rule with a long list of hosts.
fn host_list(size: usize) -> Case {
    browse_case(&format!("rule r: pass on fetch when host under {}", quoted_list(size, site)))
}

/// Many rules that all test the same long list of hosts.
fn shared_hosts(size: usize) -> Case {
    let rule = |at| format!("rule r{at}: pass on fetch when host in sites and port == {at}");
    browse_case(&format!("const sites = {}\n{}", quoted_list(size, site), join_lines(size, rule)))
}

/// One rule on many tools, with a long list in its condition.
fn targets(size: usize) -> Case {
    let tools = join_lines(size, |at| format!("tool pay{at}(amount: int)"));
    let targets = join(0..size, ", ", |at| format!("pay{at}"));
    let rule =
        format!("rule r: pass on {targets} when args.amount in {:?}", Vec::from_iter(0..size));
    call_case("pay7", json!({ "amount": 7 }), &[&tools, &rule])
}

/// A long list in the request, each item of which is sought in a long list in the policy.
fn long_lists(size: usize) -> Case {
    let user = |at| format!("user{at}@example.com");
    let rule =
        format!("rule r: pass on mail when all who in args.to: who in {}", quoted_list(size, user));
    let args = json!({ "to": (0..size).map(user).collect::<Vec<_>>() });
    call_case("mail", args, &["tool mail(to: [text])", &rule])
}

/// A glob with many stars, and a name that nearly matches it in many ways.
fn many_stars(size: usize) -> Case {
    let glob = format!("/srv/{}*b*", "*a".repeat(size));
    let rule = format!("rule r: fail DENIED on read when path matches {glob:?}");
    read_case(&format!("/srv/{}", "a".repeat(4 * size)), &rule)
}

/// A glob with many `**`, and a deep path that nearly matches it in many ways.
fn deep_glob(size: usize) -> Case {
    let glob = format!("{}/**/b/**", "/**/a".repeat(size));
    let rule = format!("rule r: fail DENIED on read when path matches {glob:?}");
    read_case(&"/a".repeat(4 * size), &rule)
}

/// One condition with many alternatives, of which only the last holds.
fn chain(size: usize) -> Case {
    let chain = join(0..size, " or ", |at| format!("args.amount == {at}"));
    let rule = format!("rule r: pass on pay when {chain}");
    call_case("pay", json!({ "amount": size - 1 }), &["tool pay(amount: int)", &rule])
}

/// Many vars, all of which the request's session sets.
fn vars(size: usize) -> Case {
    let mut case = read_case("/srv/app/a", &join_lines(size, |at| format!("var v{at}: int = 0")));
    let session: Value = (0..size).map(|at| (format!("v{at}"), json!(at))).collect();
    case.request =
        json!({ "tool": "open", "args": { "file": "/srv/app/a" }, "session": session }).to_string();
    case
}

/// One tool with many arguments, all of which a rule tests.
fn arguments(size: usize) -> Case {
    let tool = format!("tool wide({})", join(0..size, ", ", |at| format!("a{at}: int")));
    let tests = join(0..size, " and ", |at| format!("args.a{at} == {at}"));
    let args = (0..size).rev().map(|at| (format!("a{at}"), json!(at))).collect();
    call_case("wide", args, &[&tool, &format!("rule r: pass on wide when {tests}")])
}

/// An enum with many values, and a rule for each.
fn enum_values(size: usize) -> Case {
    let values = format!("enum Desk = {}", join(0..size, ", ", |at| format!("desk{at}")));
    let rules =
        join_lines(size, |at| format!("rule r{at}: pass on route when args.to == desk{at}"));
    let args = json!({ "to": format!("desk{}", size - 1) });
    call_case("route", args, &[&values, "tool route(to: Desk)", &rules])
}

/// Many ops, each of which moves to the next in a ring of 50 states.
fn ops(size: usize) -> Case {
    let states = join_lines(50, |at| {
        format!("state s{at} {} refuses DENIED", if at == 0 { "initial" } else { "" })
    });
    let ops = join_lines(size, |at| {
        format!("op o{at} {{ needs control from s{} to s{} }}", at % 50, (at + 1) % 50)
    });
    Case {
        policy: format!("{HEAD}role operator can control\n{states}\n{ops}\n"),
        request: json!({ "op": "o50", "role": "operator" }).to_string(),
        files: HashMap::new(),
    }
}

/// A policy that uses many files, each with one rule.
fn files(size: usize) -> Case {
    let file = |at| {
        let rule = format!("rule r{at}: fail DENIED on read when path under \"/srv/team{at}\"\n");
        (format!("./team{at}.opg"), rule)
    };
    let uses = join_lines(size, |at| format!("use \"./team{at}.opg\""));
    Case { files: (0..size).map(file).collect(), ..read_case("/srv/app/a", &uses) }
}
