//! `check`, `test`, `decide` and `ops`, on the real binary.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;

use crate::support::{Folder, TOUR};

#[test]
fn the_tour_is_proved_and_tested_however_it_is_saved() {
    for text in [TOUR.to_owned(), format!("\u{feff}{}", TOUR.trim_end().replace('\n', "\r\n\r\n"))]
    {
        let folder = Folder::with(&[("tour.opg", &text)]);
        let ran = folder.run("check tour.opg --format json");
        let report = ran.json();
        assert_eq!((ran.status, &report["ok"], &report["states"]), (0, &json!(true), &json!(60)));
        let statuses = report["requirements"].as_array().unwrap().iter().map(|it| &it["status"]);
        assert_eq!(statuses.collect::<Vec<_>>(), ["proved"; 3]);
        let ran = folder.run("test tour.opg --format json");
        assert_eq!((ran.status, &ran.json()["passed"]), (0, &json!(3)));
    }
}

#[test]
fn a_refuted_requirement_comes_with_its_trace() {
    let detach = "op detach { needs report from live, draining, halted set autonomy = free }";
    let folder = Folder::with(&[("p.opg", &format!("{TOUR}{detach}"))]);
    let ran = folder.run("check p.opg --format json");
    let step = json!({ "role": "agent", "op": "detach", "state": "running", "vars": { "autonomy": "free" } });
    assert_eq!((ran.status, &ran.json()["requirements"][2]["trace"]), (1, &json!([step])));
    assert!(folder.run("check p.opg").out.contains("1. agent sends detach → running"));
}

#[test]
fn a_policy_that_does_not_compile_decides_nothing() {
    let folder = Folder::with(&[("p.opg", "rule a: pass on any\nrule b: fail on nothing")]);
    let ran = folder.run("check p.opg --format json");
    let error = &ran.json()["diagnostics"][0];
    assert_eq!(
        (ran.status, &error["code"], &error["line"], &error["column"]),
        (1, &json!("unknown-name"), &json!(2), &json!(17))
    );
    for command in ["decide", "test", "ops"] {
        let ran = folder.feed(&format!("{command} --policy p.opg"), r#"{"tool":"t"}"#);
        assert_eq!((ran.status, ran.out.as_str()), (2, ""), "{command}");
    }
    assert_eq!(folder.run("check absent.opg").status, 2);
}

#[test]
fn a_failing_test_says_what_decided() {
    let text =
        format!("{TOUR}test \"wrong\" {{ agent calls refund(order: \"a\", amount: 51) => pass }}");
    let ran = Folder::with(&[("p.opg", &text)]).run("test p.opg");
    assert_eq!(ran.status, 1);
    for wanted in [
        "expected `pass`, and the answer is `review LARGE_REFUND`",
        "rule large-refunds",
        "args.amount = 51",
    ] {
        assert!(ran.out.contains(wanted), "{}", ran.out);
    }
}

#[test]
fn decide_answers_every_line_in_order() {
    let input = concat!(
        "\u{feff}",
        r#"{"op":"redirect","role":"operator","args":{"goal":"g"},"session":{"state":"paused","objective":"o"}}"#,
        "\r\n\r\n  \nnonsense\n",
        r#"{"tool":"read_file","args":{"file":".env"},"cwd":"/srv/app","home":"/home/dev"}"#,
        "\n",
        r#"{"op":"hold","role":"operator","session":{"state":"paused"}}"#,
    );
    let ran = Folder::with(&[("p.opg", TOUR)]).feed("decide --policy p.opg", input);
    let wanted = [
        r#"{"verdict":"pass","state":"paused"}"#,
        r#"{"verdict":"fail","reason":"MALFORMED","state":"running"}"#,
        r#"{"verdict":"fail","reason":"SECRET_PATH","rule":"no-secrets","state":"running"}"#,
        r#"{"verdict":"pass","state":"paused","noop":true}"#,
    ];
    assert_eq!((ran.status, ran.out.lines().collect::<Vec<_>>()), (0, wanted.to_vec()));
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
    let (mut input, mut line) = (child.stdin.take().unwrap(), String::new());
    input.write_all(b"{\"tool\":\"t\"}\n\n{\"tool\":").unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
    assert!(line.contains("UNLISTED"));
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
    assert!(decide("").contains("UNLISTED"));
    folder.write("opgate.toml", "\u{feff}policy = \"rules/a.opg\"\r\n");
    assert!(decide("").contains(r#""rule":"a""#));
    assert!(decide("--policy ../../rules/b.opg").contains(r#""rule":"b""#));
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
    let policy = opgate::project::load(folder.path().join("p.opg")).unwrap();
    drop(folder);
    assert!(policy.bundle().compile().unwrap().run_tests()[0].ok);
}

#[test]
fn an_empty_path_in_the_settings_is_shown_with_its_line() {
    let ran = Folder::with(&[("opgate.toml", "policy = \"\"")]).run("decide");
    assert!(ran.status == 2 && ran.err.contains("opgate.toml:1:10"), "{}", ran.err);
}
