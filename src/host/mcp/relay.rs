//! The event loop between the client, the server, the session and the server's processes.

use std::io::{self, Stderr, Stdin, Stdout};
use std::process::{Child, ChildStdin, ChildStdout};
use std::time::{Duration, Instant};

use super::duties::Standing;
use super::gate::Gate;
use super::judge::Judge;
use super::pipes::{Inlet, Outlet};
use super::{Folders, message};
use crate::base::limits;
use crate::control::service::Loop;
use crate::engine::policy::Mark;
use crate::host::Error;
use crate::host::process::{Exit, Supervisor};
use crate::host::supervise::{Ending, TICK, conclude};
use crate::host::watcher::Watcher;

const LONGEST_SERVER_LINE: usize = 256 << 20;
/// A side is not read while this much waits to be written to where its lines go.
const MOST_BACKLOG: usize = 32 << 20;
/// How long a server whose input has closed may go on with the calls that it has.
const LAST_CALLS: Duration = Duration::from_secs(10);
/// How long a client may leave the last lines unread.
const LAST_WORDS: Duration = Duration::from_secs(10);

/// Gates `server`, whose input and output must be pipes, until its whole tree is gone.
pub(crate) fn relay(
    keeper: Supervisor,
    server: Child,
    session: &Loop,
    standing: Standing,
    folders: Folders,
) -> Result<Ending, Error> {
    let (input, output) =
        server.stdin.zip(server.stdout).ok_or(io::Error::from(io::ErrorKind::NotConnected))?;
    let policy = session.service().policy(session.id())?;
    let mut relay = Relay {
        keeper,
        gate: Gate::new(Judge { session: session.clone(), policy, folders }, standing),
        watcher: Watcher::start(session)?,
        from_client: Inlet::new(io::stdin(), limits::MAX_REQUEST_BYTES),
        to_client: Outlet::shared(io::stdout()),
        from_server: Inlet::new(output, LONGEST_SERVER_LINE),
        to_server: Outlet::own(input)?,
        to_log: Outlet::shared(io::stderr()),
        standing,
    };
    let exit = relay.run();
    let status = session.service().status(session.id());
    let is_stopped =
        status.as_ref().is_ok_and(|status| !matches!(status.mark, Mark::Runs | Mark::Waits));
    let why = if is_stopped { "the session was stopped" } else { "the server has ended" };
    relay.gate.refuse_held(why);
    relay.gate.abandon_running(why);
    let ending = exit.and_then(|exit| {
        let status = status?;
        if standing == Standing::Owner || (standing == Standing::Tenant && is_stopped) {
            conclude(session, &status, true)?;
        }
        Ok(Ending { exit, status })
    });
    relay.say_last_words();
    ending
}

struct Relay {
    keeper: Supervisor,
    gate: Gate,
    watcher: Watcher,
    from_client: Inlet<Stdin>,
    to_client: Outlet<Stdout>,
    from_server: Inlet<ChildStdout>,
    to_server: Outlet<ChildStdin>,
    to_log: Outlet<Stderr>,
    standing: Standing,
}

impl Relay {
    fn run(&mut self) -> Result<Exit, Error> {
        loop {
            let client_reads = self.to_client.backlog() < MOST_BACKLOG;
            let server_reads =
                self.to_server.backlog() < MOST_BACKLOG && !self.to_server.is_closed();
            let streams = [
                self.watcher.interest(),
                self.from_client.interest().filter(|_| client_reads && server_reads),
                self.from_server.interest().filter(|_| client_reads),
                self.to_client.interest(),
                self.to_server.interest(),
            ];
            let [has_news, client_spoke, server_spoke, ..] = self.keeper.tend(streams, TICK)?;
            if let Some(exit) = self.keeper.exit() {
                while self.from_server.is_ready() {
                    self.hear_server()?;
                }
                return Ok(exit);
            }
            if has_news && let Some(status) = self.watcher.take()? {
                self.gate.hear_plane(&status);
            }
            if client_spoke {
                for line in self.from_client.read() {
                    self.gate.hear_client(line);
                    self.deliver();
                }
            }
            if server_spoke {
                self.hear_server()?;
            }
            self.gate.tick();
            self.deliver();
            self.wind_down()?;
        }
    }

    fn hear_server(&mut self) -> io::Result<()> {
        for line in self.from_server.read() {
            let most = LONGEST_SERVER_LINE >> 20;
            let line = line.map(message::without_mark).map_err(|_| {
                io::Error::other(format!("the server sent a line of over {most} MiB"))
            })?;
            if message::is_message(&line) {
                self.gate.hear_server(line);
            } else if self.to_log.backlog() < MOST_BACKLOG {
                self.to_log.push(line);
            }
        }
        Ok(())
    }

    fn deliver(&mut self) {
        self.gate.to_server.drain(..).for_each(|line| self.to_server.push(line));
        self.gate.to_client.drain(..).for_each(|line| self.to_client.push(line));
        self.to_log.flush();
        self.to_server.flush();
        self.to_client.flush();
    }

    /// Ends the server, if either side has left or the session says so.
    fn wind_down(&mut self) -> io::Result<()> {
        let is_drained = self.standing != Standing::Guest && self.gate.is_idle();
        let is_over = match self.gate.mark() {
            Mark::Aborts | Mark::Final => {
                self.to_server.close();
                return self.keeper.end();
            }
            Mark::Drains => is_drained,
            Mark::Runs | Mark::Waits => false,
        };
        let client_left = self.from_client.is_closed() || self.to_client.is_closed();
        if is_over || client_left || self.from_server.is_closed() || self.to_server.is_closed() {
            self.gate.refuse_held("the server's input is closed");
            if self.to_server.backlog() == 0 {
                self.to_server.close();
            }
            let working = if self.gate.is_idle() { Duration::ZERO } else { LAST_CALLS };
            self.keeper.end_after(self.keeper.grace() + working)?;
        }
        Ok(())
    }

    fn say_last_words(&mut self) {
        let start = Instant::now();
        self.deliver();
        while self.to_client.backlog() > 0 && start.elapsed() < LAST_WORDS {
            self.to_client.wait(TICK);
            self.to_client.flush();
        }
    }
}
