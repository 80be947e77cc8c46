//! `opgate top` is a full-screen console for watching and controlling sessions.
//!
//! It has three panes: the sessions, the *inbox* (the tool calls that wait for a person's
//! approval), and the latest records of the log. Keys send ops to a session, and approve or deny
//! calls.
//!
//! The main thread only draws and reads keys. The [`workers`] threads talk to the store or server,
//! so that a slow or lost connection never freezes the screen.
//!
//! - [`console`] holds the state. Updates from the workers change it, and so do [`keys`].
//! - [`screen`] draws the state, and [`footer`] the line of key hints below it.
//! - [`shortcuts`] gives each op a key, and [`form`] asks for an op's arguments.
//! - [`dialog`], [`list`], [`pager`], [`input`], [`rows`] and [`text`] are the building blocks.

mod console;
mod dialog;
mod footer;
mod form;
mod input;
mod keys;
mod list;
mod pager;
mod rows;
mod screen;
mod shortcuts;
mod text;
mod workers;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::{cursor, execute};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use super::live::{ConnectionArgs, SelectorArgs};
use super::options::GlobalArgs;
use super::output::{self, CliResult};
use console::Console;
use workers::{WorkerConfig, Workers};

/// How long to wait for a key before looking for updates from the workers.
const KEY_POLL_TIMEOUT: Duration = Duration::from_millis(40);
/// The screen is drawn at least this often, so that the times on it keep counting.
const MAX_FRAME_AGE: Duration = Duration::from_secs(1);

/// Open a console that shows sessions, waiting calls and the log, with keys to control them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  opgate top --lane auth\n\nPress ? to list the keys.")]
pub(super) struct Args {
    /// Also show sessions that have ended, and those whose agent program has exited
    #[arg(long, short)]
    all: bool,
    #[command(flatten)]
    selector: SelectorArgs,
    /// Send ops in this role [default: operator; inside a session, that session's agent]
    #[arg(long)]
    role: Option<String>,
    #[command(flatten)]
    connection: ConnectionArgs,
}

#[derive(Debug, thiserror::Error)]
#[error("this needs a terminal; `opgate ps`, `inbox` and `log` print the same")]
struct NoTerminalError;

pub(super) fn run(args: Args, _: &GlobalArgs) -> CliResult {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Err(NoTerminalError.into());
    }

    let workers = Workers::start(WorkerConfig {
        connection: args.connection,
        role: args.role,
        selector: args.selector.into(),
        include_ended: args.all,
    });
    let mut console = Console::new(workers);

    restore_terminal_on_signal()?;
    {
        let _guard = TerminalGuard;
        let mut terminal = ratatui::try_init()?;
        // With bracketed paste, pasted text arrives as one event, and is never taken for keys.
        execute!(io::stdout(), EnableBracketedPaste)?;
        run_event_loop(&mut terminal, &mut console)?;
    }

    // An op that the user sent just before quitting must still be delivered, and its result shown.
    let mut out = output::styled_stdout();
    for result in console.workers.wait_for_pending_sends() {
        writeln!(out, "{}", result.message)?;
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn run_event_loop(terminal: &mut DefaultTerminal, console: &mut Console) -> io::Result<()> {
    while !console.should_quit {
        terminal.draw(|frame| screen::draw(frame, console))?;
        wait_until_redraw_is_due(console)?;

        // Every key that is already waiting is handled before the next frame is drawn. So a key
        // that was typed ahead can't count as a response to something that the user hasn't seen.
        while !console.should_quit && event::poll(Duration::ZERO)? {
            console.handle_event(event::read()?);
        }

        // Updates are applied after the keys, so that the keys act on what was on the screen.
        console.apply_updates();
    }
    Ok(())
}

/// Returns when a key is waiting, an update has been applied, or the frame has grown old.
fn wait_until_redraw_is_due(console: &mut Console) -> io::Result<()> {
    let drawn_at = Instant::now();
    loop {
        let has_key = event::poll(KEY_POLL_TIMEOUT)?;
        if has_key || console.apply_updates() || drawn_at.elapsed() >= MAX_FRAME_AGE {
            return Ok(());
        }
    }
}

/// Restores the terminal when it is dropped.
struct TerminalGuard;

impl Drop for TerminalGuard {
    fn drop(&mut self) {
        restore_terminal();
    }
}

/// Puts the terminal back as it was. Errors are ignored, because they mean that it is gone.
fn restore_terminal() {
    let _ = execute!(io::stdout(), DisableBracketedPaste, cursor::Show);
    if ratatui::crossterm::terminal::is_raw_mode_enabled().unwrap_or(true) {
        let _ = ratatui::try_restore();
    }
}

/// Starts a thread that restores the terminal before a signal ends the process.
fn restore_terminal_on_signal() -> io::Result<()> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    std::thread::spawn(move || {
        if let Some(signal) = signals.forever().next() {
            // Holding this lock stops the main thread from drawing another frame.
            let _stdout_lock = io::stdout().lock();
            restore_terminal();
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
    Ok(())
}
