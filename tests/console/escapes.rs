//! Agents' text stays text in a terminal.

use std::time::Duration;

use opgate::service::{Call, NewSession, Op};
use serde_json::json;

use crate::fleet::Fleet;
use crate::tmux::Tmux;

/// Characters that act on a terminal, reorder a line, or can't be seen.
const ACTIVE: [char; 10] = [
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

/// A session whose agent has put them wherever it can.
fn hostile() -> Fleet {
    let text = format!("\u{1b}]2;owned\u{7}\u{1b}[2J{}", String::from_iter(ACTIVE));
    let fleet = Fleet::of(&["one"]);
    let agent = fleet.service.agent("one");
    let call = Call::new(&text, json!({&text: text, "list": [text]}));
    let call = Call { cwd: Some(format!("/{text}")), ..call };
    assert!(agent.gate(call, Duration::ZERO).unwrap().waiting);
    agent.note("seen", json!(text)).unwrap();
    agent.send(Op::new(&text)).unwrap();
    fleet.send("one", "set-objective", json!({"goal": text}));
    for name in ACTIVE.map(|active| format!("child{active}")) {
        let named = Some(name.clone());
        // The plane refuses some of these names outright.
        let _ = agent.delegate(NewSession {
            id: named.clone(),
            wave: named,
            labels: vec![name],
            ..NewSession::child_of("one")
        });
    }
    fleet
}

#[test]
fn ps_inbox_and_log_show_them_as_escapes() {
    let fleet = hostile();
    for args in [&["ps"][..], &["ps", "one"], &["inbox"], &["log"], &["send", "query", "one"]] {
        let mut command = fleet.world.command(crate::world::OPGATE);
        // As on a terminal, where nothing is stripped from the output.
        let output = command.env("CLICOLOR_FORCE", "1").args(args).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let text = String::from_utf8(output.stdout).unwrap();
        let styles = ["0", "1", "2", "31", "32", "33"].map(|code| format!("\u{1b}[{code}m"));
        let text = styles.iter().fold(text, |text, style| text.replace(style, ""));
        assert!(!text.contains(ACTIVE), "{args:?}: {text:?}");
        assert!(args == ["ps"] || text.contains("\\u{202e}"), "{args:?}: {text}");
    }
}

#[test]
#[ignore = "needs tmux"]
fn the_console_shows_them_as_escapes() {
    let fleet = hostile();
    let top = Tmux::top(&fleet.world, &[]);
    // So wide that no escape is wrapped.
    top.run(&["resize-window", "-x", "400", "-y", "40"]);
    top.sees("i isolate").sees("inbox: 1 call");
    for (keys, shown) in [
        ("Space", "var objective"),
        ("q l Home", "── log"),
        ("q Tab Enter End", "list:"),
        ("e", "Arg"),
    ] {
        assert!(!top.screen().contains(ACTIVE));
        top.press(keys).sees(shown).sees("\\u{202e}");
    }
    top.sees("\\u{200b}\\u{e0041}");
    assert!(!top.screen().contains(ACTIVE));
    assert_ne!(top.fact("pane_title"), "owned");
}
