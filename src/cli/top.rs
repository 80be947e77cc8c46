//! `opgate top`.
//!
//! This thread only draws and reads keys. Others talk to the plane, so that a slow or lost store
//! never freezes the screen.

mod console;
mod feed;
mod field;
mod form;
mod keys;
mod list;
mod offers;
mod page;
mod rows;
mod screen;
mod text;

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::{cursor, execute};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use super::live::{Live, Selection};
use super::options::Global;
use super::output::{self, Outcome};
use console::Console;
use feed::{Feed, Source};

/// How long to wait for a key before looking for news.
const TICK: Duration = Duration::from_millis(40);

/// Watch sessions, the inbox and the log, and send ops and answer calls by key
#[derive(clap::Args)]
#[command(after_help = "Example:\n  opgate top --lane auth\n\nPress ? for the keys.")]
pub(super) struct Args {
    /// Include the sessions that have ended, and the conversations whose host has exited
    #[arg(long, short)]
    all: bool,
    #[command(flatten)]
    selection: Selection,
    /// The role to send ops in [default: operator, or within a session its agent]
    #[arg(long)]
    role: Option<String>,
    #[command(flatten)]
    live: Live,
}

pub(super) fn run(args: Args, _: &Global) -> Outcome {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Err("this needs a terminal; `opgate ps`, `inbox` and `log` print the same".into());
    }
    let Args { all, selection, role, live } = args;
    let mut console =
        Console::new(Feed::start(Source { live, role, selector: selection.into(), all }));
    restore_on_signal()?;
    {
        let _restore = Restore;
        let mut terminal = ratatui::try_init()?;
        // Pasted text then comes whole, and is never taken for keys.
        execute!(io::stdout(), EnableBracketedPaste)?;
        show(&mut terminal, &mut console)?;
    }
    // An op that was sent just before leaving still goes, and its answer is still told.
    let mut out = output::text();
    console.feed.last_answers().try_for_each(|answer| writeln!(out, "{}", answer.text))?;
    out.flush()?;
    Ok(output::status(true))
}

fn show(terminal: &mut DefaultTerminal, console: &mut Console) -> io::Result<()> {
    while !console.leaving {
        terminal.draw(|frame| screen::draw(frame, console))?;
        let drawn = Instant::now();
        while !event::poll(TICK)? && !console.take_news() && drawn.elapsed().as_secs() == 0 {}
        // Keys that were typed ahead are all taken before the next frame, so that none of them
        // counts as an answer to it.
        while !console.leaving && event::poll(Duration::ZERO)? {
            console.take_event(event::read()?);
        }
        // Keys come first, and so act on what was on the screen.
        console.take_news();
    }
    Ok(())
}

/// Gives the terminal back as it was, when it is dropped.
struct Restore;

impl Drop for Restore {
    fn drop(&mut self) {
        // If the terminal is gone, there is nothing to restore and nobody to tell.
        let _ = execute!(io::stdout(), DisableBracketedPaste, cursor::Show);
        if ratatui::crossterm::terminal::is_raw_mode_enabled().unwrap_or(true) {
            let _ = ratatui::try_restore();
        }
    }
}

fn restore_on_signal() -> io::Result<()> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    std::thread::spawn(move || {
        if let Some(signal) = signals.forever().next() {
            let _no_more_frames = io::stdout().lock();
            drop(Restore);
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
    Ok(())
}
