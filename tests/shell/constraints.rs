//! Tests that a limit which an operator puts on a session, such as a folder or a denied path, also
//! holds for shell commands and for patches.

use serde_json::{Value, json};

use crate::{POLICY, assert_answers, bash, tool_call};

/// Asserts the answer to each case in a session whose `var` is `value`. A case that begins with
/// `***` is a patch, and any other is a shell command.
#[track_caller]
fn assert_answers_in_session(var: &str, value: &Value, cases: &[(&str, &str)]) {
    let request = |text: &str| {
        let is_patch = text.starts_with("***");
        let mut request =
            if is_patch { tool_call("apply_patch", json!({"command": text})) } else { bash(text) };
        request["session"][var] = value.clone();
        request
    };

    assert_answers(&POLICY, cases.iter().map(|(text, expected)| (request(text), *expected)));
}

#[test]
fn writes_stay_in_the_folder() {
    let outside = "fail OUTSIDE_FOLDER";
    let cases = [
        ("cat README.md > src/a 2>/dev/null", "pass"),
        ("cd src && sed -i s/a/b/ *.rs && mv a b", "pass"),
        ("*** Add File: src/a", "pass"),
        ("cd src && echo x > ../file", outside),
        ("echo x | tee src/a src-old/a", outside),
        ("cp src/a .", outside),
        ("mv README.md src/", outside),
        ("sed -i s/a/b/ */a.rs", outside),
        ("git diff --output=a.patch", outside),
        ("find . -name '*.o' -delete", outside),
        ("*** Update File: src/a\n*** Move to: a", outside),
        ("echo x > $FILE", "review UNCHECKED"),
    ];

    assert_answers_in_session("folder", &json!("/srv/app/src"), &cases);
}

#[test]
fn a_denied_path_is_closed_to_every_program() {
    let denied = "fail DENIED_PATH";
    let cases = [
        ("cat data/public/a && rg x docs/*.md", "review DENIED_PATH"),
        ("cat data/public/a docs/*.md", "pass"),
        ("cat data/private/a", denied),
        ("cd data && grep x < private/a", denied),
        ("cat data/*/a", "review DENIED_PATH"),
        ("rg x data", denied),
        ("git grep x", denied),
        ("mv data moved", denied),
        ("cp a.pem b", denied),
        ("cat *.pem", denied),
        ("*** Delete File: data/private/a", denied),
    ];

    assert_answers_in_session("denied_paths", &json!(["data/private", "**/*.pem"]), &cases);
}

#[test]
fn a_read_only_session_changes_nothing() {
    let refused = "fail READ_ONLY";
    let cases = [
        ("cat a 2>/dev/null >&2", "review ASK_FIRST"),
        ("cat a > b", refused),
        ("sed -i s/a/b/ a", refused),
        ("rm a", refused),
        ("echo x > $FILE", refused),
        ("python -c 'x'", refused),
        ("*** Add File: a", refused),
    ];

    assert_answers_in_session("autonomy", &json!("read_only"), &cases);
}

#[test]
fn a_session_that_must_ask_does() {
    let cases = [("touch a", "review"), ("*** Add File: a", "review"), ("cat .env", "fail")];

    assert_answers_in_session("autonomy", &json!("ask"), &cases);
}

#[test]
fn a_free_session_keeps_every_refusal_and_doubt() {
    let cases = [
        ("npm install && cat /etc/hosts", "pass"),
        ("unlisted-tool .env", "fail SECRET_PATH"),
        ("/opt/git push -f", "fail FORCE_PUSH"),
        ("cat $FILE", "review UNCHECKED"),
        ("grep -r KEY .", "review SECRET_PATH"),
    ];

    assert_answers_in_session("autonomy", &json!("free"), &cases);
}
