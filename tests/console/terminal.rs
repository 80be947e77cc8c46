//! Tests of the console when its surroundings change or fail: it must restore the terminal, and
//! cope with a broken store, a server that hangs, and any size of window.

use std::process::Stdio;

use rustix::process::{Signal, kill_process};

use crate::fleet::Fleet;
use crate::tmux::Tmux;
use crate::world::{ChildGuard, OPGATE, TestDir, are_gone, wait_for_server_url, wait_until};

/// A way to end the console.
enum Exit {
    Keys(&'static str),
    Signal(Signal),
}

#[test]
fn without_a_terminal_it_says_what_to_use() {
    let output = TestDir::new().opgate(&["top"]);

    assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
    assert!(String::from_utf8(output.stderr).unwrap().contains("opgate ps"));
}

#[test]
#[ignore = "needs tmux"]
fn every_way_out_restores_the_terminal() {
    let exits = [
        Exit::Keys("q"),
        Exit::Keys("t C-c"),
        Exit::Signal(Signal::TERM),
        Exit::Signal(Signal::INT),
        Exit::Signal(Signal::HUP),
    ];

    for exit in exits {
        let fleet = Fleet::new(&["one"]);
        let top = Tmux::start_top(&fleet.dir, &[]);
        top.wait_for("h hold");
        // The console uses the alternate screen, and hides the cursor.
        assert_eq!([top.variable("alternate_on"), top.variable("cursor_flag")], ["1", "0"]);

        let status = match exit {
            Exit::Keys(keys) => {
                top.press(keys);
                0
            }
            Exit::Signal(signal) => {
                kill_process(fleet.dir.wait_for_pids("pid", 1)[0], signal).unwrap();
                128 + signal.as_raw()
            }
        };

        top.wait_for(&format!("status {status}, same modes")).wait_for("earlier output");
        assert_eq!([top.variable("alternate_on"), top.variable("cursor_flag")], ["0", "1"]);
        assert_eq!(fleet.state("one"), "running");
    }
}

#[test]
#[ignore = "needs tmux"]
fn it_ends_with_its_terminal() {
    let fleet = Fleet::new(&["one"]);
    let top = Tmux::start_top(&fleet.dir, &[]);
    top.wait_for("h hold");

    drop(top);

    let process = fleet.dir.wait_for_pids("pid", 1);
    wait_until("it has ended", || are_gone(&process));
}

#[test]
#[ignore = "needs tmux"]
fn an_op_sent_just_before_leaving_still_goes() {
    let fleet = Fleet::new(&["one"]);

    Tmux::start_top(&fleet.dir, &[]).wait_for("t terminate").press("t y q").wait_for("status 0");

    assert_eq!(fleet.state("one"), "terminating");
}

#[test]
#[ignore = "needs tmux"]
fn it_outlasts_a_store_that_cannot_be_read() {
    let dir = TestDir::new();
    dir.write("store.db", &"no database ".repeat(100));

    let top = Tmux::start_top(&dir, &[]);
    top.wait_for("out of touch").wait_for("not a database").press("?").wait_for("A session");
    top.press("q").wait_for("SESSION");

    std::fs::remove_file(dir.path("store.db")).unwrap();
    top.wait_for_no("out of touch").wait_for("no sessions");
}

#[test]
#[ignore = "needs tmux"]
fn through_a_server_it_has_the_tokens_role_and_outlasts_a_hang() {
    let fleet = Fleet::new(&["one"]);
    let dir = &fleet.dir;
    let token = dir.opgate(&["token", "make", "dog", "--role", "autopilot"]).stdout;
    dir.write("token", &String::from_utf8(token).unwrap());

    let mut serve = dir.command(OPGATE);
    serve.args(["serve", "--listen", "127.0.0.1:0"]).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut server = ChildGuard::spawn(&mut serve);
    let url = wait_for_server_url(&mut server);

    let top = Tmux::start_top(dir, &["--server", &url, "--token-file", "token"]);
    top.wait_for("as autopilot").wait_for("h hold").wait_for_no("t terminate");

    // While the server hangs, the console still answers keys, and its op arrives afterwards.
    server.signal(Signal::STOP);
    top.wait_for("out of touch").wait_for("> one running").press("h").wait_for("one: sending hold");
    top.press("?").wait_for("A session").press("q");
    server.signal(Signal::CONT);
    top.wait_for("> one paused").wait_for_no("out of touch");

    // Once the token is revoked, no op gets through.
    assert!(dir.opgate(&["token", "revoke", "dog"]).status.success());
    top.wait_for("out of touch").press("d y").wait_for("one: drain got no answer");
    assert_eq!(fleet.state("one"), "paused");
}

#[test]
#[ignore = "needs tmux"]
fn any_size_of_window_will_do() {
    let fleet = Fleet::new(&["one", &"長".repeat(60)]);
    fleet.call("one", "Bash", &serde_json::json!({"command": "ls"}));
    let top = Tmux::start_top(&fleet.dir, &[]);
    let resize = |width: &str, height: &str| top.run(&["resize-window", "-x", width, "-y", height]);
    top.wait_for("h hold")
        .wait_for("inbox: 1 call")
        .press("Down t")
        .wait_for("This stops the session");

    // The open question survives a window that is too small to show anything.
    for (width, height) in [("40", "12"), ("300", "90")] {
        resize("30", "3");
        top.wait_for("needs 40 columns");
        resize(width, height);
        top.wait_for("y send");
    }

    resize("40", "12");
    top.wait_for_no("q quit").wait_for("y send").press("n Tab Enter End").wait_for("│ ls");
}
