//! The commands `check`, `test`, `decide` and `ops`, and how they find and load a policy. The tests
//! run the real binary.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;

use crate::support::{Folder, TOUR};

#[test]
fn the_tour_is_proved_and_tested_however_it_is_saved() {
    // This copy has a byte order mark, CRLF line endings, extra blank lines and no final newline.
    let resaved = format!("\u{feff}{}", TOUR.trim_end().replace('\n', "\r\n\r\n"));

    for text in [TOUR.to_owned(), resaved] {
        let folder = Folder::with(&[("tour.opg", &text)]);

        let checked = folder.run("check tour.opg --format json");
        let report = checked.json();
        assert_eq!(checked.status, 0);
        assert_eq!(report["ok"], json!(true));
        assert_eq!(report["states"], json!(60));
        let requirements = report["requirements"].as_array().unwrap();
        let statuses: Vec<_> = requirements.iter().map(|proof| &proof["status"]).collect();
        assert_eq!(statuses, ["proved"; 3]);

        let tested = folder.run("test tour.opg --format json");
        assert_eq!(tested.status, 0);
        assert_eq!(tested.json()["passed"], json!(3));
    }
}

#[test]
fn a_refuted_requirement_comes_with_its_trace() {
    let detach = "op detach { needs report from live, draining, halted set autonomy = free }";
    let folder = Folder::with(&[("p.opg", &format!("{TOUR}{detach}"))]);

    let output = folder.run("check p.opg --format json");

    let step = json!({
        "role": "agent",
        "op": "detach",
        "state": "running",
        "vars": { "autonomy": "free" },
    });
    assert_eq!(output.status, 1);
    assert_eq!(output.json()["requirements"][2]["trace"], json!([step]));
    assert!(folder.run("check p.opg").out.contains("1. agent sends detach → running"));
}

#[test]
fn a_policy_that_does_not_compile_decides_nothing() {
    let folder = Folder::with(&[("p.opg", "rule a: pass on any\nrule b: fail on nothing")]);

    let output = folder.run("check p.opg --format json");
    let error = &output.json()["diagnostics"][0];
    assert_eq!(output.status, 1);
    assert_eq!(error["code"], json!("unknown-name"));
    assert_eq!(error["line"], json!(2));
    assert_eq!(error["column"], json!(17));

    for command in ["decide", "test", "ops"] {
        let output = folder.feed(&format!("{command} --policy p.opg"), r#"{"tool":"t"}"#);
        assert_eq!((output.status, output.out.as_str()), (2, ""), "{command}");
    }

    assert_eq!(folder.run("check absent.opg").status, 2);
}

#[test]
fn a_failing_test_says_what_decided() {
    let text =
        format!("{TOUR}test \"wrong\" {{ agent calls refund(order: \"a\", amount: 51) => pass }}");

    let output = Folder::with(&[("p.opg", &text)]).run("test p.opg");

    assert_eq!(output.status, 1);
    for expected in [
        "expected `pass`, and the answer is `review LARGE_REFUND`",
        "rule large-refunds",
        "args.amount = 51",
    ] {
        assert!(output.out.contains(expected), "{}", output.out);
    }
}

#[test]
fn decide_answers_every_line_in_order() {
    // The input has a byte order mark, blank lines, a line that is not JSON, and no final newline.
    let input = concat!(
        "\u{feff}",
        r#"{"op":"redirect","role":"operator","args":{"goal":"g"},"session":{"state":"paused","objective":"o"}}"#,
        "\r\n\r\n  \nnonsense\n",
        r#"{"tool":"read_file","args":{"file":".env"},"cwd":"/srv/app","home":"/home/dev"}"#,
        "\n",
        r#"{"op":"hold","role":"operator","session":{"state":"paused"}}"#,
    );

    let output = Folder::with(&[("p.opg", TOUR)]).feed("decide --policy p.opg", input);

    let expected = [
        r#"{"verdict":"pass","state":"paused"}"#,
        r#"{"verdict":"fail","reason":"MALFORMED","state":"running"}"#,
        r#"{"verdict":"fail","reason":"SECRET_PATH","rule":"no-secrets","state":"running"}"#,
        r#"{"verdict":"pass","state":"paused","noop":true}"#,
    ];
    assert_eq!((output.status, output.out.lines().collect::<Vec<_>>()), (0, expected.to_vec()));
}

#[test]
fn decide_answers_while_its_input_is_open_and_ends_quietly_on_a_closed_pipe() {
    let folder = Folder::with(&[]);
    let mut child = folder
        .command("decide")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = child.stdin.take().unwrap();

    // The first answer must arrive while the second request is only half written. The reader is
    // dropped after one line, which closes the child's standard output.
    input.write_all(b"{\"tool\":\"t\"}\n\n{\"tool\":").unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
    assert!(line.contains("UNLISTED"));

    // The second answer goes to the closed pipe.
    input.write_all(b"\"t\"}\n").unwrap();
    drop(input);
    assert_eq!(child.wait_with_output().unwrap().stderr, b"");
}

#[test]
fn the_policy_comes_from_the_flag_then_the_nearest_settings_then_the_binary() {
    let folder = Folder::with(&[
        ("rules/a.opg", "rule a: pass on any"),
        ("rules/b.opg", "rule b: fail on any"),
        ("deep/er/x", ""),
    ]);
    let decide = |arguments: &str| {
        folder.write("deep/er/request", r#"{"tool":"t"}"#);
        let output = folder
            .command(&format!("decide request {arguments}"))
            .current_dir(folder.path().join("deep/er"))
            .output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };

    // With no settings file, the built-in policy decides.
    assert!(decide("").contains("UNLISTED"));

    // A settings file in an ancestor folder names the policy, unless the flag does.
    folder.write("opgate.toml", "\u{feff}policy = \"rules/a.opg\"\r\n");
    assert!(decide("").contains(r#""rule":"a""#));
    assert!(decide("--policy ../../rules/b.opg").contains(r#""rule":"b""#));

    // Faulty settings are an error, and don't fall back to the built-in policy.
    folder.write("opgate.toml", "polcy = \"rules/a.opg\"");
    assert_eq!(decide(""), "");
    assert!(folder.run("decide").err.contains("opgate.toml:1:1"));
}

#[test]
fn a_file_loads_once_by_whatever_path_it_is_used() {
    let folder = Folder::with(&[
        ("p.opg", "use \"./lib/base.opg\" use \"./std/other.opg\""),
        ("lib/base.opg", "use \"../p.opg\" rule base: pass on any"),
        ("std/other.opg", "use \"../lib/../lib/base.opg\" test \"it\" { agent calls t => pass }"),
    ]);

    assert_eq!(folder.run("test p.opg --format json").json()["passed"], 1);

    // A bundle holds every file's text, so it compiles after the files are deleted.
    let policy = opgate::project::load(folder.path().join("p.opg")).unwrap();
    drop(folder);
    assert!(policy.bundle().compile().unwrap().run_tests()[0].ok);
}

#[test]
fn an_empty_path_in_the_settings_is_shown_with_its_line() {
    let output = Folder::with(&[("opgate.toml", "policy = \"\"")]).run("decide");

    assert!(output.status == 2 && output.err.contains("opgate.toml:1:10"), "{}", output.err);
}
