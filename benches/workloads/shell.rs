//! Shell commands of a coding agent: those of the tests, and generated scripts.

use serde_json::json;

/// The policy that judges the commands.
pub const POLICY: &str = "std/coding-agent";

/// Returns the name and the commands of each workload.
pub fn workloads() -> Vec<(String, Vec<String>)> {
    let case_lists = [
        ("pass", include_str!("../../tests/shell/cases/pass.txt")),
        ("review", include_str!("../../tests/shell/cases/review.txt")),
        ("fail", include_str!("../../tests/shell/cases/fail.txt")),
    ];

    let mut workloads = Vec::new();
    for (verdict, list) in case_lists {
        // In these lists, `## ` starts a heading and `⏎` stands for a line break.
        let lines = list.lines().filter(|line| !line.starts_with("## "));
        let commands = lines.map(|line| line.replace('⏎', "\n")).collect();
        workloads.push((format!("commands that get {verdict}"), commands));
    }
    for length in [10, 100, 1_000, 10_000] {
        let line = |number| format!("grep -n TODO src/file{number}.rs | head -5\n");
        let script = (0..length).map(line).collect();
        workloads.push((format!("a script of {length} lines"), vec![script]));
    }
    workloads
}

/// Returns the JSON request with which an agent in `/srv/app` would run `command`.
pub fn request(command: &str) -> String {
    let request = json!({
        "tool": "Bash", "args": {"command": command}, "cwd": "/srv/app", "home": "/home/dev",
        "session": {"workspace": "/srv/app"},
    });
    request.to_string()
}
