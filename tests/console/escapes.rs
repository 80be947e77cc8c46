//! Tests that text from an agent can't control the user's terminal: each command that shows such
//! text must write its control characters as escapes, such as `\u{202e}`.

use std::time::Duration;

use opgate::service::{Call, NewSession, Op};
use serde_json::json;

use crate::fleet::Fleet;
use crate::tmux::Tmux;

/// Characters that act on a terminal, reorder a line, or can't be seen.
const UNSAFE_CHARS: [char; 10] = [
    '\u{1b}',
    '\u{7}',
    '\r',
    '\u{8}',
    '\u{9b}',
    '\u{202e}',
    '\u{2066}',
    '\u{200f}',
    '\u{200b}',
    '\u{e0041}',
];

/// Creates a session whose agent has put those characters in every field that it can. The text also
/// has the sequences that set the window's title and clear the screen.
fn fleet_with_unsafe_text() -> Fleet {
    let text = format!("\u{1b}]2;owned\u{7}\u{1b}[2J{}", String::from_iter(UNSAFE_CHARS));
    let fleet = Fleet::new(&["one"]);
    let agent = fleet.service.agent("one");

    let call = Call::new(&text, json!({&text: text, "list": [text]}));
    let call = Call { cwd: Some(format!("/{text}")), ..call };
    assert!(agent.gate(call, Duration::ZERO).unwrap().waiting);
    agent.note("seen", json!(text)).unwrap();
    agent.send(Op::new(&text)).unwrap();
    fleet.send("one", "set-objective", json!({"goal": text}));

    for name in UNSAFE_CHARS.map(|active| format!("child{active}")) {
        // The service refuses some of these names outright.
        let _ = agent.delegate(NewSession {
            id: Some(name.clone()),
            wave: Some(name.clone()),
            labels: vec![name],
            ..NewSession::child_of("one")
        });
    }
    fleet
}

#[test]
fn ps_inbox_and_log_show_them_as_escapes() {
    let fleet = fleet_with_unsafe_text();

    for args in [&["ps"][..], &["ps", "one"], &["inbox"], &["log"], &["send", "query", "one"]] {
        let mut command = fleet.dir.command(crate::world::OPGATE);
        // As on a terminal, where nothing is stripped from the output.
        let output = command.env("CLICOLOR_FORCE", "1").args(args).output().unwrap();
        assert!(output.status.success(), "{output:?}");

        // The command's own colours are the only escape sequences allowed.
        let mut text = String::from_utf8(output.stdout).unwrap();
        for code in ["0", "1", "2", "31", "32", "33"] {
            text = text.replace(&format!("\u{1b}[{code}m"), "");
        }
        assert!(!text.contains(UNSAFE_CHARS), "{args:?}: {text:?}");
        assert!(args == ["ps"] || text.contains("\\u{202e}"), "{args:?}: {text}");
    }
}

#[test]
#[ignore = "needs tmux"]
fn the_console_shows_them_as_escapes() {
    let fleet = fleet_with_unsafe_text();
    let top = Tmux::start_top(&fleet.dir, &[]);
    // The window is made so wide that no escape is wrapped.
    top.run(&["resize-window", "-x", "400", "-y", "40"]);
    top.wait_for("i isolate").wait_for("inbox: 1 call");

    // The keys open the session's details, the log, the call, and the editor of its arguments.
    for (keys, shown) in [
        ("Space", "var objective"),
        ("q l Home", "── log"),
        ("q Tab Enter End", "list:"),
        ("e", "Arg"),
    ] {
        assert!(!top.screen().contains(UNSAFE_CHARS));
        top.press(keys).wait_for(shown).wait_for("\\u{202e}");
    }

    top.wait_for("\\u{200b}\\u{e0041}");
    assert!(!top.screen().contains(UNSAFE_CHARS));
    assert_ne!(top.variable("pane_title"), "owned");
}
