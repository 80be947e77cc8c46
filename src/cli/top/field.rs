//! One line of text that is being typed.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::text::Span;

use super::text::{CHOSEN, PLAIN, span};

#[derive(Default)]
pub(super) struct Field {
    text: String,
    /// In bytes.
    cursor: usize,
}

impl Field {
    pub fn new(text: String) -> Self {
        Self { cursor: text.len(), text }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn insert(&mut self, text: &str) {
        self.text.insert_str(self.cursor, text);
        self.cursor += text.len();
    }

    pub fn press(&mut self, key: KeyEvent) {
        let (at, end) = (self.cursor, self.text.len());
        let before = self.text.floor_char_boundary(at.saturating_sub(1));
        let after = self.text.ceil_char_boundary((at + 1).min(end));
        let word = self.text[..at].trim_end().trim_end_matches(|c: char| !c.is_whitespace()).len();
        let (cut, cursor) = match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Char(typed), false) => return self.insert(&typed.to_string()),
            (KeyCode::Left, _) => (at..at, before),
            (KeyCode::Right, _) => (at..at, after),
            (KeyCode::Home, _) | (KeyCode::Char('a'), true) => (at..at, 0),
            (KeyCode::End, _) | (KeyCode::Char('e'), true) => (at..at, end),
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => (before..at, before),
            (KeyCode::Delete, _) => (at..after, at),
            (KeyCode::Char('w'), true) => (word..at, word),
            (KeyCode::Char('u'), true) => (0..at, 0),
            (KeyCode::Char('k'), true) => (at..end, at),
            _ => return,
        };
        self.text.replace_range(cut, "");
        self.cursor = cursor;
    }

    /// The text around the cursor, which stands within `width` columns.
    pub fn view(&self, width: usize, has_cursor: bool) -> [Span<'static>; 3] {
        let (before, after) = self.text.split_at(self.cursor);
        let mut taken = 0;
        let fitting = before.char_indices().rev().take_while(|(_, it)| {
            taken += span(it.to_string(), PLAIN).width();
            taken + 2 < width
        });
        let start = fitting.last().map_or(before.len(), |(at, _)| at);
        let mut after = after.chars().chain([' ']);
        let under: String = after.by_ref().take(1).collect();
        [
            span(format!("{}{}", if start > 0 { "…" } else { "" }, &before[start..]), PLAIN),
            span(under, if has_cursor { CHOSEN } else { PLAIN }),
            span(after.take(width).collect::<String>(), PLAIN),
        ]
    }
}
