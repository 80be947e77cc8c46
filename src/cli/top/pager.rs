//! A page of text that fills the screen and scrolls. It shows a session, a waiting call, the log,
//! or the help.

use ratatui::crossterm::event::KeyCode;
use ratatui::text::{Line, Span};
use serde_json::Value;

use super::list::index_after_key;
use super::text::{BAD, Cells, FAINT, PLAIN, STRONG, WARNING, span, wrap};
use crate::cli::{inbox, ps};
use crate::control::service::{ApprovalRequest, SessionStatus};

const HELP: &str = "\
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

pub(super) struct Pager {
    title: String,
    /// The text, with one span for each line.
    lines: Vec<Span<'static>>,
    /// The text after wrapping to `wrap_width`. It is kept until the screen's width changes.
    wrapped_lines: Vec<Line<'static>>,
    wrap_width: usize,
    /// How many lines fitted on the screen when the page was last drawn.
    page_height: usize,
    /// The index of the first wrapped line on the screen. Drawing clamps it to the text.
    scroll_offset: usize,
    /// Whether the last line has ever been drawn.
    pub has_shown_end: bool,
}

/// The part of a [`Pager`] that is on the screen.
pub(super) struct PagerView {
    /// The title, with the range of visible lines if not all of them fit.
    pub title: String,
    pub lines: Vec<Line<'static>>,
}

impl Pager {
    fn new(title: String, lines: Vec<Span<'static>>) -> Self {
        Self {
            title,
            lines,
            wrapped_lines: Vec::new(),
            wrap_width: 0,
            page_height: 1,
            scroll_offset: 0,
            has_shown_end: false,
        }
    }

    fn from_plain_text(title: &str, text: &str) -> Self {
        Self::new(title.to_owned(), text.lines().map(|line| span(line, PLAIN)).collect())
    }

    pub fn for_help() -> Self {
        Self::from_plain_text("keys", HELP)
    }

    /// Shows a session as `opgate ps SESSION` does.
    pub fn for_session(status: &SessionStatus) -> Self {
        let mut text = Vec::new();
        // Writing to memory can't fail.
        let _ = ps::write_session_details(&mut text, status);
        Self::from_plain_text("session", &String::from_utf8_lossy(&text))
    }

    /// Shows the log's records, scrolled to the latest.
    pub fn for_log<'a>(records: impl Iterator<Item = &'a Cells>) -> Self {
        let mut lines = Vec::new();
        for cells in records {
            let texts: Vec<&str> = cells.iter().map(|cell| &*cell.content).collect();
            lines.push(span(texts.join(" "), PLAIN));
        }
        Self { scroll_offset: usize::MAX, ..Self::new("log".to_owned(), lines) }
    }

    /// Shows a waiting call, with `edited_args` in place of its own arguments if they are given.
    pub fn for_call(request: &ApprovalRequest, edited_args: Option<&Value>) -> Self {
        let field = |name: &str, text: &str| span(format!("{name:<8} {text}"), PLAIN);
        let mut lines = vec![field("session", &request.session), field("tool", &request.tool)];
        if let Some(cwd) = &request.cwd {
            lines.push(field("in", cwd));
        }
        lines.push(field("expires", &format!("in {}", inbox::time_until_expiry(request))));

        let reason = request.reason.as_deref().unwrap_or_default();
        let explanation = request.explanation.as_ref().map(ToString::to_string).unwrap_or_default();
        for line in format!("why      {reason}: {explanation}").lines() {
            lines.push(span(line, WARNING));
        }

        if edited_args.is_some() {
            lines.push(span("These are your arguments. The call is judged again with them.", BAD));
        } else if request.masked {
            lines.push(span("Secrets in it are masked here, and the tool gets them whole.", BAD));
        }

        lines.push(Span::default());
        lines.extend(argument_lines(edited_args.unwrap_or(&request.args)));
        Self::new(format!("call {}", request.call), lines)
    }

    /// Scrolls if `key` is a movement key or the space bar.
    pub fn scroll(&mut self, key: KeyCode) {
        let key = if key == KeyCode::Char(' ') { KeyCode::PageDown } else { key };
        if let Some(offset) = index_after_key(key, self.scroll_offset, 1, self.page_height) {
            self.scroll_offset = offset;
        }
    }

    /// Returns what to draw in an area of this size, and notes whether that includes the end.
    pub fn render(&mut self, width: usize, height: usize) -> PagerView {
        if self.wrap_width != width {
            self.wrapped_lines = wrap(&self.lines, width);
            self.wrap_width = width;
        }

        let line_count = self.wrapped_lines.len();
        self.page_height = height;
        self.scroll_offset = self.scroll_offset.min(line_count.saturating_sub(height));
        let start = self.scroll_offset;
        let end = line_count.min(start + height);
        if end == line_count && height > 0 {
            self.has_shown_end = true;
        }

        let title = if line_count > height {
            format!("{} lines {}-{end} of {line_count}", self.title, start + 1)
        } else {
            self.title.trim_end().to_owned()
        };
        PagerView { title, lines: self.wrapped_lines[start..end].to_vec() }
    }
}

/// Returns each of a call's arguments under its name.
fn argument_lines(args: &Value) -> Vec<Span<'static>> {
    let Value::Object(members) = args else { return value_lines(args) };
    if members.is_empty() {
        return vec![span("no arguments", FAINT)];
    }

    let mut lines = Vec::new();
    for (name, value) in members {
        lines.push(span(format!("{}:", name.escape_debug()), STRONG));
        lines.extend(value_lines(value));
    }
    lines
}

/// Shows a string as plain text, and any other value as JSON. Each line of a string starts with a
/// bar, so that it can't be mistaken for one of the console's own lines.
fn value_lines(value: &Value) -> Vec<Span<'static>> {
    let (prefix, text) = match value {
        Value::String(text) => ("  │ ", text.clone()),
        other => ("    ", format!("{other:#}")),
    };
    text.split('\n').map(|line| span(format!("{prefix}{line}"), PLAIN)).collect()
}
