//! The event loop of `opgate mcp`.
//!
//! One thread polls the client's streams (this process's standard input and output), the server's
//! pipes, the session and the server's processes. It feeds lines to the gate, writes out what the
//! gate has queued, and ends the server when either side leaves or the session stops.

use std::io::{self, Stderr, Stdin, Stdout};
use std::process::{Child, ChildStdin, ChildStdout};
use std::time::{Duration, Instant};

use super::arguments::ServerFolders;
use super::gate::McpGate;
use super::message;
use super::ops::SessionOwnership;
use super::pipes::{LineReader, QueuedWriter};
use crate::base::limits;
use crate::control::service::Loop;
use crate::host::HostError;
use crate::host::process::{Exit, Supervisor};
use crate::host::supervise::{DrainWitness, EVENT_LOOP_TICK, RunOutcome, end_session};
use crate::host::watcher::SessionWatcher;

const MAX_SERVER_LINE_BYTES: usize = 256 << 20;
/// A side is not read while this much waits to be written to the place where its lines go.
const MAX_BACKLOG_BYTES: usize = 32 << 20;
/// How long a server whose input has closed may go on with the calls that it has.
const RUNNING_CALLS_TIMEOUT: Duration = Duration::from_secs(10);
/// How long the client may take to read the last lines.
const FINAL_FLUSH_TIMEOUT: Duration = Duration::from_secs(10);

/// Gates `server` until its whole process tree is gone. Its standard input and output must be
/// pipes.
pub(crate) fn relay(
    supervisor: Supervisor,
    server: Child,
    session: &Loop,
    ownership: SessionOwnership,
    folders: ServerFolders,
) -> Result<RunOutcome, HostError> {
    let (Some(server_input), Some(server_output)) = (server.stdin, server.stdout) else {
        return Err(io::Error::from(io::ErrorKind::NotConnected).into());
    };
    let mut relay = McpRelay {
        supervisor,
        gate: McpGate::new(session, ownership, folders)?,
        watcher: SessionWatcher::start(session)?,
        from_client: LineReader::new(io::stdin(), limits::MAX_REQUEST_BYTES),
        to_client: QueuedWriter::shared(io::stdout()),
        from_server: LineReader::new(server_output, MAX_SERVER_LINE_BYTES),
        to_server: QueuedWriter::exclusive(server_input)?,
        to_log: QueuedWriter::shared(io::stderr()),
    };

    // Even after an error, every call gets an answer, and the client gets time to read it.
    let exit = relay.run();
    let outcome = relay.wind_up(exit, session, ownership);
    relay.flush_to_client();
    outcome
}

struct McpRelay {
    supervisor: Supervisor,
    gate: McpGate,
    watcher: SessionWatcher,
    from_client: LineReader<Stdin>,
    to_client: QueuedWriter<Stdout>,
    from_server: LineReader<ChildStdout>,
    to_server: QueuedWriter<ChildStdin>,
    /// Takes the lines on the server's output that are not messages, which would confuse a client.
    to_log: QueuedWriter<Stderr>,
}

impl McpRelay {
    /// Runs until the server's whole tree is gone, and returns how the server ended.
    fn run(&mut self) -> Result<Exit, HostError> {
        loop {
            // Both sides' lines can lead to lines for the client, so both wait if it is behind.
            let has_room_for_client = self.to_client.backlog() < MAX_BACKLOG_BYTES;
            let has_room_for_server =
                self.to_server.backlog() < MAX_BACKLOG_BYTES && !self.to_server.is_closed();
            let may_read_client = has_room_for_client && has_room_for_server;

            let streams = [
                Some(self.watcher.interest()),
                if may_read_client { self.from_client.interest() } else { None },
                if has_room_for_client { self.from_server.interest() } else { None },
                self.to_client.interest(),
                self.to_server.interest(),
            ];
            let [has_session_changed, is_client_readable, is_server_readable, ..] =
                self.supervisor.poll(streams, EVENT_LOOP_TICK)?;

            if let Some(exit) = self.supervisor.exit() {
                // The server's last answers may still be in the pipe.
                while self.from_server.is_ready() {
                    self.read_server()?;
                }
                return Ok(exit);
            }

            if has_session_changed && let Some(status) = self.watcher.take_latest()? {
                self.gate.handle_session_change(&status);
            }
            if is_client_readable {
                self.read_client();
            }
            if is_server_readable {
                self.read_server()?;
            }

            self.gate.handle_timers();
            self.write_queued_lines();
            self.end_server_if_due()?;
        }
    }

    fn read_client(&mut self) {
        for line in self.from_client.read_lines() {
            self.gate.handle_client_line(line);
            // A call that has passed goes out at once, before the next one is judged.
            self.write_queued_lines();
        }
    }

    fn read_server(&mut self) -> io::Result<()> {
        for line in self.from_server.read_lines() {
            let Ok(line) = line.map(message::strip_byte_order_mark) else {
                let limit = MAX_SERVER_LINE_BYTES >> 20;
                return Err(io::Error::other(format!(
                    "the server sent a line of over {limit} MiB"
                )));
            };

            if message::is_message(&line) {
                self.gate.handle_server_line(line);
            } else if self.to_log.backlog() < MAX_BACKLOG_BYTES {
                self.to_log.push(line);
            }
        }
        Ok(())
    }

    /// Takes the gate's output, and writes as much as the streams accept without blocking.
    fn write_queued_lines(&mut self) {
        for line in self.gate.to_server.drain(..) {
            self.to_server.push(line);
        }
        for line in self.gate.to_client.drain(..) {
            self.to_client.push(line);
        }

        self.to_log.flush();
        self.to_server.flush();
        self.to_client.flush();
    }

    /// Ends the server if the session says so, or if either side has closed a stream.
    fn end_server_if_due(&mut self) -> io::Result<()> {
        if self.gate.mark().is_halted() {
            self.to_server.close();
            return self.supervisor.terminate();
        }

        let has_client_left = self.from_client.is_closed() || self.to_client.is_closed();
        let has_server_left = self.from_server.is_closed() || self.to_server.is_closed();
        if !self.gate.is_drained() && !has_client_left && !has_server_left {
            return Ok(());
        }

        // Closing its input is MCP's way to ask a server to exit.
        self.gate.refuse_held_calls("the server's input is closed");
        if self.to_server.backlog() == 0 {
            self.to_server.close();
        }

        let mut delay = self.supervisor.grace();
        if !self.gate.is_server_idle() {
            delay += RUNNING_CALLS_TIMEOUT;
        }
        self.supervisor.terminate_after(delay)
    }

    /// Answers the calls that are left, and ends the session if that is this gate's to do.
    fn wind_up(
        &mut self,
        exit: Result<Exit, HostError>,
        session: &Loop,
        ownership: SessionOwnership,
    ) -> Result<RunOutcome, HostError> {
        let status = session.status();
        let is_stopped = status.as_ref().is_ok_and(|status| status.mark.is_stopping_or_ended());
        let cause = if is_stopped { "the session was stopped" } else { "the server has ended" };
        self.gate.refuse_held_calls(cause);
        self.gate.abandon_running_calls(cause);

        let outcome = RunOutcome { exit: exit?, status: status? };
        let must_end_session = match ownership {
            SessionOwnership::Exclusive => true,
            SessionOwnership::Persistent => is_stopped,
            SessionOwnership::Borrowed => false,
        };
        if must_end_session {
            end_session(session, &outcome.status, DrainWitness::Supervisor)?;
        }
        Ok(outcome)
    }

    fn flush_to_client(&mut self) {
        let start = Instant::now();
        self.write_queued_lines();

        while self.to_client.backlog() > 0 && start.elapsed() < FINAL_FLUSH_TIMEOUT {
            self.to_client.wait_until_writable(EVENT_LOOP_TICK);
            self.to_client.flush();
        }
    }
}
