//! The console and its terminal, when things go wrong.

use std::process::Stdio;

use rustix::process::{Signal, kill_process};

use crate::fleet::Fleet;
use crate::tmux::Tmux;
use crate::world::{OPGATE, PATIENCE, Running, World, are_gone, lines, until};

#[test]
fn without_a_terminal_it_says_what_to_use() {
    let output = World::new().opgate(&["top"]);
    assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
    assert!(String::from_utf8(output.stderr).unwrap().contains("opgate ps"));
}

#[test]
#[ignore = "needs tmux"]
fn every_way_out_restores_the_terminal() {
    let signals = [Signal::TERM, Signal::INT, Signal::HUP].map(Err);
    for way in [Ok("q"), Ok("t C-c")].into_iter().chain(signals) {
        let fleet = Fleet::of(&["one"]);
        let top = Tmux::top(&fleet.world, &[]);
        top.sees("h hold");
        assert_eq!([top.fact("alternate_on"), top.fact("cursor_flag")], ["1", "0"]);
        match way {
            Ok(keys) => _ = top.press(keys),
            Err(signal) => kill_process(fleet.world.processes("pid", 1)[0], signal).unwrap(),
        }
        let status = way.map_or_else(|signal| 128 + signal.as_raw(), |_| 0);
        top.sees(&format!("status {status}, same modes")).sees("earlier output");
        assert_eq!([top.fact("alternate_on"), top.fact("cursor_flag")], ["0", "1"]);
        assert_eq!(fleet.state("one"), "running");
    }
}

#[test]
#[ignore = "needs tmux"]
fn it_ends_with_its_terminal() {
    let fleet = Fleet::of(&["one"]);
    Tmux::top(&fleet.world, &[]).sees("h hold");
    let process = fleet.world.processes("pid", 1);
    until("it has ended", || are_gone(&process));
}

#[test]
#[ignore = "needs tmux"]
fn an_op_sent_just_before_leaving_still_goes() {
    let fleet = Fleet::of(&["one"]);
    Tmux::top(&fleet.world, &[]).sees("t terminate").press("t y q").sees("status 0");
    assert_eq!(fleet.state("one"), "terminating");
}

#[test]
#[ignore = "needs tmux"]
fn it_outlasts_a_store_that_cannot_be_read() {
    let world = World::new();
    world.write("store.db", &"no database ".repeat(100));
    let top = Tmux::top(&world, &[]);
    top.sees("out of touch").sees("not a database").press("?").sees("A session");
    top.press("q").sees("SESSION");
    std::fs::remove_file(world.path("store.db")).unwrap();
    top.loses("out of touch").sees("no sessions");
}

#[test]
#[ignore = "needs tmux"]
fn through_a_server_it_has_the_tokens_role_and_outlasts_a_hang() {
    let fleet = Fleet::of(&["one"]);
    let world = &fleet.world;
    let token = world.opgate(&["token", "make", "dog", "--role", "autopilot"]).stdout;
    world.write("token", &String::from_utf8(token).unwrap());
    let mut serve = world.command(OPGATE);
    serve.args(["serve", "--listen", "127.0.0.1:0"]).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut server = Running::start(&mut serve);
    let output = server.0.stdout.take().unwrap();
    let ready = lines(|| output).recv_timeout(PATIENCE).unwrap();
    let url = ready.split_whitespace().last().unwrap();
    let top = Tmux::top(world, &["--server", url, "--token-file", "token"]);
    top.sees("as autopilot").sees("h hold").loses("t terminate");

    server.signal(Signal::STOP);
    top.sees("out of touch").sees("> one running").press("h").sees("one: sending hold");
    top.press("?").sees("A session").press("q");
    server.signal(Signal::CONT);
    top.sees("> one paused").loses("out of touch");
    assert!(world.opgate(&["token", "revoke", "dog"]).status.success());
    top.sees("out of touch").press("d y").sees("one: drain got no answer");
    assert_eq!(fleet.state("one"), "paused");
}

#[test]
#[ignore = "needs tmux"]
fn any_size_of_window_will_do() {
    let fleet = Fleet::of(&["one", &"長".repeat(60)]);
    fleet.call("one", "Bash", &serde_json::json!({"command": "ls"}));
    let top = Tmux::top(&fleet.world, &[]);
    let resize = |x: &str, y: &str| top.run(&["resize-window", "-x", x, "-y", y]);
    top.sees("h hold").sees("inbox: 1 call").press("Down t").sees("This stops the session");
    for (x, y) in [("40", "12"), ("300", "90")] {
        resize("30", "3");
        top.sees("needs 40 columns");
        resize(x, y);
        top.sees("y send");
    }
    resize("40", "12");
    top.loses("q quit").sees("y send").press("n Tab Enter End").sees("│ ls");
}
