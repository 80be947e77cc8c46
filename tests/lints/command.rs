//! `opgate check` and `opgate test` as CI runs them: their exit statuses, their coverage threshold,
//! and their output as JSON, SARIF, GitHub annotations and JUnit XML.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

/// A policy with one warning, about an unused constant.
const WARNED: &str = "const spare = 1\n";

/// A policy that refutes requirements of the built-in policy that it uses.
const REFUTED: &str =
    "use \"std/control\" except agent\nrole agent can report, control untrusted\n";

/// A policy with a repeated rule. The rules' names are not ASCII, which tests the columns.
const REPEATED: &str = "tool t(n: int)\nrule é1: pass on t\nrule é2: pass on t\n";

/// A policy whose test covers two of its three rules. The test's name needs escaping in XML.
const TESTED: &str = r#"role agent can report untrusted
tool t(n: int)
rule small: pass on t when args.n < 5
rule large: review on t when args.n >= 5 and args.n < 9
rule huge: fail on t when args.n > 99
test "a <b> & \"c\" \u0007\uffff" { agent calls t(n: 1) => pass  agent calls t(n: 5) => review }
"#;

/// A temporary folder of policies in which to run the binary.
struct Project(TempDir);

/// The exit status and the standard output of one run of the binary.
struct CommandOutput {
    status: i32,
    text: String,
}

impl Project {
    /// Creates a project that holds `files`, each given as a relative path and a text.
    fn new(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        Self(folder)
    }

    /// Runs `opgate` in the project's folder.
    fn run(&self, arguments: &[&str]) -> CommandOutput {
        let mut command = Command::new(env!("CARGO_BIN_EXE_opgate"));
        let output = command.args(arguments).current_dir(self.0.path()).output().unwrap();
        CommandOutput {
            status: output.status.code().unwrap(),
            text: String::from_utf8(output.stdout).unwrap(),
        }
    }

    /// Runs `opgate`, and parses its output as JSON.
    fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.run(arguments).text).unwrap()
    }

    /// Whether `validate.py` accepts `text` as being in `format`.
    fn is_valid(&self, format: &str, text: &str) -> bool {
        let file = self.0.path().join("output");
        std::fs::write(&file, text).unwrap();

        let python = std::env::var_os("OPGATE_LINTS_PYTHON").expect("source .ci/setup/lints.sh");
        Command::new(python)
            .args(["tests/lints/validate.py", format])
            .arg(file)
            .output()
            .unwrap()
            .status
            .success()
    }
}

/// Creates a project with a warning, a refuted requirement and a compile error, each in its own
/// file. Returns it with the arguments that report all three as SARIF.
fn project_with_every_kind_of_finding() -> (Project, [&'static str; 6]) {
    let files =
        [("my dir/a#1.opg", REPEATED), ("b.opg", REFUTED), ("c.opg", "rule r: pass on nothing")];
    (Project::new(&files), ["check", "./my dir/a#1.opg", "b.opg", "c.opg", "--format", "sarif"])
}

#[test]
fn a_warning_fails_only_when_warnings_are_denied() {
    let project = Project::new(&[("p.opg", WARNED)]);

    let CommandOutput { status, text } = project.run(&["check", "p.opg"]);
    assert_eq!(status, 0);
    assert!(text.ends_with("ok: 1 state, 0 of 0 requirements proved, 1 warning\n"), "{text}");

    for format in ["text", "json", "sarif", "github"] {
        assert_eq!(
            project.run(&["check", "p.opg", "--deny-warnings", "--format", format]).status,
            1
        );
    }

    let report = project.json(&["check", "p.opg", "--deny-warnings", "--format", "json"]);
    assert_eq!(report["ok"], false);
    assert_eq!(report["diagnostics"][0]["severity"], "warning");
}

#[test]
fn a_requirement_about_no_node_is_an_error() {
    let policy = "require r: node where name == \"nobody\" has hard_stop";
    let topology = std::fs::read_to_string("policies/examples/tour.toml").unwrap();
    let tour = std::fs::read_to_string("policies/examples/tour.opg").unwrap();
    let project = Project::new(&[("p.opg", policy), ("t.toml", &topology), ("tour.opg", &tour)]);

    let report = project.json(&["check", "p.opg", "--topology", "t.toml", "--format", "json"]);

    assert_eq!(report["ok"], false);
    assert_eq!(report["diagnostics"][0]["code"], "vacuous-requirement");
    assert_eq!(report["diagnostics"][0]["severity"], "error");
}

#[test]
fn a_shared_file_is_reported_once_and_its_spare_names_not_at_all() {
    let base = format!("{REPEATED}{WARNED}");
    let user = "use \"./base.opg\"";
    let project = Project::new(&[("base.opg", &base), ("a.opg", user), ("b.opg", user)]);

    let report = project.json(&["check", "a.opg", "b.opg", "--format", "json"]);

    assert_eq!(report["diagnostics"].as_array().unwrap().len(), 1);
    assert_eq!(report["diagnostics"][0]["file"], "base.opg");
}

#[test]
fn sarif_places_every_finding_in_a_file_of_the_project() {
    let (project, arguments) = project_with_every_kind_of_finding();

    let run = &project.json(&arguments)["runs"][0];
    let results = run["results"].as_array().unwrap();
    for result in results {
        let index = result["ruleIndex"].as_u64().unwrap() as usize;
        assert_eq!(run["tool"]["driver"]["rules"][index]["id"], result["ruleId"]);
    }

    let level_and_location = |code: &str| {
        let result = results.iter().find(|result| result["ruleId"] == code).unwrap();
        let location = &result["locations"][0]["physicalLocation"];
        json!([result["level"], location["artifactLocation"]["uri"], location["region"]])
    };
    let region = json!({ "startLine": 3, "startColumn": 6, "endLine": 3, "endColumn": 8 });
    assert_eq!(
        level_and_location("repeated-rule"),
        json!(["warning", "my%20dir/a%231.opg", region])
    );
    assert_eq!(
        level_and_location("refuted-requirement"),
        json!(["error", "b.opg", { "startLine": 1, "startColumn": 1 }])
    );
    assert_eq!(level_and_location("unknown-name")[1], "c.opg");
}

#[test]
#[ignore = "needs the SARIF schema and a validator, from .ci/setup/lints.sh"]
fn sarif_is_valid() {
    let (project, arguments) = project_with_every_kind_of_finding();

    let log = project.run(&arguments).text;
    assert!(project.is_valid("sarif", &log));

    let clean_log = project.run(&["check", "std/control", "--format", "sarif"]).text;
    assert!(project.is_valid("sarif", &clean_log));

    // A damaged log shows that the validator can fail.
    assert!(!project.is_valid("sarif", &log.replace("startLine", "firstLine")));
}

#[test]
fn github_annotations_keep_users_text_as_text() {
    let project =
        Project::new(&[("a,b.opg", r#"tool "100%\n::error::x"(n: int)"#), ("b.opg", REFUTED)]);

    let CommandOutput { status, text } = project.run(&["check", "a,b.opg", "--format", "github"]);
    let expected = "::warning file=a%2Cb.opg,line=1,col=6,endColumn=23,title=unused-declaration::\
        the tool `100%25\\n::error::x` is never used%0Ahelp: ";
    assert!(status == 0 && text.starts_with(expected) && text.lines().count() == 2, "{text}");

    let CommandOutput { status, text } = project.run(&["check", "b.opg", "--format", "github"]);
    assert!(status == 1 && text.starts_with("::error file=b.opg,line=1,"), "{text}");
    assert!(text.contains("%0A1. agent sends"), "{text}");
}

#[test]
fn coverage_under_the_minimum_fails() {
    let project = Project::new(&[("p.opg", TESTED)]);

    let CommandOutput { status, text } = project.run(&["test", "p.opg", "--coverage"]);
    let expected = "uncovered  rule huge (p.opg:5:6)\n2 of 3 covered (66.6%)\n1 passed, 0 failed\n";
    assert!(status == 0 && text.ends_with(expected), "{text}");

    for (minimum, status) in [("66.6", 0), ("66%", 0), ("66.7", 1), ("101", 2), ("NaN", 2)] {
        assert_eq!(
            project.run(&["test", "p.opg", "--min-coverage", minimum]).status,
            status,
            "{minimum}"
        );
    }

    let report = project.json(&["test", "p.opg", "--min-coverage", "100", "--format", "json"]);
    assert_eq!((&report["ok"], &report["coverage"]["covered"]), (&json!(false), &json!(2)));
    assert_eq!(report["coverage"]["uncovered"][0]["name"], "huge");
}

#[test]
fn the_tests_of_several_files_cover_together() {
    let more = "use \"./p.opg\" test \"huge\" { agent calls t(n: 100) => fail }";
    let project = Project::new(&[("p.opg", TESTED), ("more.opg", more)]);

    // However the first path is spelt, it is the same file that `more.opg` uses.
    for first in ["p.opg", "./p.opg", project.0.path().join("p.opg").to_str().unwrap()] {
        let CommandOutput { status, text } =
            project.run(&["test", first, "more.opg", "--min-coverage", "100"]);
        assert!(
            status == 0 && text.ends_with("3 of 3 covered (100%)\n2 passed, 0 failed\n"),
            "{text}"
        );
    }
}

/// Creates a project with a passing test, a failing test and too little coverage. Returns it with
/// its JUnit report.
fn project_and_junit_report() -> (Project, String) {
    let text = format!("{TESTED}test \"wrong\" {{ agent calls t(n: 1) => fail }}");
    let project = Project::new(&[("p.opg", &text)]);

    let output = project.run(&["test", "p.opg", "--format", "junit", "--min-coverage", "90"]);

    assert_eq!(output.status, 1);
    (project, output.text)
}

#[test]
fn junit_has_a_case_for_each_test_and_one_for_coverage() {
    let (_project, xml) = project_and_junit_report();

    insta::assert_snapshot!(xml);
}

#[test]
#[ignore = "needs a reader of JUnit XML, from .ci/setup/lints.sh"]
fn junit_is_read_by_another_program() {
    let (project, xml) = project_and_junit_report();

    assert!(project.is_valid("junit", &xml));
    assert!(!project.is_valid("junit", &xml.replace("&amp;", "&")));
}
