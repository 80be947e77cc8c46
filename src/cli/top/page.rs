//! Text that fills the screen and scrolls: a session, a call, the log, or the keys.

use ratatui::crossterm::event::KeyCode;
use ratatui::text::{Line, Span};
use serde_json::Value;

use super::list::moved;
use super::rows::time_left;
use super::text::{BAD, Cells, DOUBTFUL, FAINT, PLAIN, STRONG, span, wrap};
use crate::cli::ps;
use crate::control::service::{ApprovalRequest, SessionStatus};

const KEYS: &str = "\
Lists
  ↑ ↓ j k   move; also PgUp, PgDn, Home, End, g and G
  tab       go between the sessions and the inbox
  /         show only the sessions with some words; esc shows all again
  l         the latest records
  q         leave; so does Ctrl-C, anywhere

A session
  enter     choose among all the ops that its policy allows now
  a letter  send the op that the bottom line names; a stop asks first
  space     show it in full

A call
  enter     read it in full; y then approves it, once its end has been shown
  e         change its arguments, and read it again
  d         refuse it";

pub(super) struct Page {
    pub title: String,
    lines: Vec<Span<'static>>,
    wrapped: Vec<Line<'static>>,
    width: usize,
    height: usize,
    top: usize,
    /// Whether its last line has been on the screen.
    pub seen: bool,
}

impl Page {
    fn new(title: impl Into<String>, lines: Vec<Span<'static>>) -> Self {
        let (title, wrapped) = (title.into(), Vec::new());
        Self { title, lines, wrapped, width: 0, height: 1, top: 0, seen: false }
    }

    fn plain(title: &str, text: &str) -> Self {
        Self::new(title, text.lines().map(|line| span(line, PLAIN)).collect())
    }

    pub fn keys() -> Self {
        Self::plain("keys", KEYS)
    }

    pub fn session(status: &SessionStatus) -> Self {
        let mut text = Vec::new();
        // Writing to memory can't fail.
        let _ = ps::show(&mut text, status);
        Self::plain("session", &String::from_utf8_lossy(&text))
    }

    pub fn log<'a>(records: impl Iterator<Item = &'a Cells>) -> Self {
        let line = |cells: &Cells| {
            span(Vec::from_iter(cells.iter().map(|it| &*it.content)).join(" "), PLAIN)
        };
        Self { top: usize::MAX, ..Self::new("log", records.map(line).collect()) }
    }

    /// A call, with its own arguments or with `changed` ones.
    pub fn call(question: &ApprovalRequest, changed: Option<&Value>) -> Self {
        let fact = |name: &str, text: &str| span(format!("{name:<8} {text}"), PLAIN);
        let mut lines = vec![fact("session", &question.session), fact("tool", &question.tool)];
        lines.extend(question.cwd.iter().map(|folder| fact("in", folder)));
        lines.push(fact("expires", &format!("in {}", time_left(question))));
        let reason = question.reason.as_deref().unwrap_or_default();
        let why = question.explanation.as_ref().map(ToString::to_string).unwrap_or_default();
        let why = format!("why      {reason}: {why}");
        lines.extend(why.lines().map(|line| span(line, DOUBTFUL)));
        if changed.is_some() {
            lines.push(span("These are your arguments. The call is judged again with them.", BAD));
        } else if question.masked {
            lines.push(span("Secrets in it are masked here, and the tool gets them whole.", BAD));
        }
        lines.push(Span::default());
        lines.extend(arguments(changed.unwrap_or(&question.args)));
        Self::new(format!("call {}", question.call), lines)
    }

    pub fn press(&mut self, key: KeyCode) {
        let key = if key == KeyCode::Char(' ') { KeyCode::PageDown } else { key };
        self.top = moved(key, self.top, 1, self.height).unwrap_or(self.top);
    }

    /// The lines to draw now, and where they are among all.
    pub fn view(&mut self, width: usize, height: usize) -> (Vec<Line<'static>>, String) {
        if self.width != width {
            (self.wrapped, self.width) = (wrap(&self.lines, width), width);
        }
        let count = self.wrapped.len();
        (self.height, self.top) = (height, self.top.min(count.saturating_sub(height)));
        let end = count.min(self.top + height);
        self.seen |= end == count && height > 0;
        let place = format!("lines {}-{end} of {count}", self.top + 1);
        (self.wrapped[self.top..end].to_vec(), if count > height { place } else { String::new() })
    }
}

/// Each argument under its name. Text is shown as it is, behind a bar, and all else as JSON.
fn arguments(args: &Value) -> Vec<Span<'static>> {
    let value = |value: &Value| {
        let (bar, text) = match value {
            Value::String(text) => ("  │ ", text.clone()),
            other => ("    ", format!("{other:#}")),
        };
        text.split('\n').map(|line| span(format!("{bar}{line}"), PLAIN)).collect::<Vec<_>>()
    };
    let named = |(name, it): (&String, &Value)| {
        [span(format!("{}:", name.escape_debug()), STRONG)].into_iter().chain(value(it))
    };
    match args {
        Value::Object(members) if members.is_empty() => vec![span("no arguments", FAINT)],
        Value::Object(members) => members.iter().flat_map(named).collect(),
        other => value(other),
    }
}
