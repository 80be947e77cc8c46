//! A one-line text input, with the editing keys that shells have.

use std::ops::Range;

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::style::Style;
use ratatui::text::Span;

use super::text::{PLAIN, SELECTED, span};

#[derive(Default)]
pub(super) struct TextInput {
    text: String,
    /// A byte offset into `text`, which is always at a character boundary.
    cursor: usize,
}

impl TextInput {
    /// Creates an input with the cursor at the end of `text`.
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

    pub fn handle_key(&mut self, key: KeyEvent) {
        let cursor = self.cursor;
        let end = self.text.len();
        let previous_char = self.text.floor_char_boundary(cursor.saturating_sub(1));
        let next_char = self.text.ceil_char_boundary((cursor + 1).min(end));

        match key.code {
            KeyCode::Char(letter) if key.modifiers.contains(KeyModifiers::CONTROL) => {
                match letter {
                    'a' => self.cursor = 0,
                    'e' => self.cursor = end,
                    'h' => self.delete(previous_char..cursor),
                    'w' => self.delete(self.previous_word_start()..cursor),
                    'u' => self.delete(0..cursor),
                    'k' => self.delete(cursor..end),
                    _ => {}
                }
            }
            KeyCode::Char(character) => self.insert(&character.to_string()),
            KeyCode::Left => self.cursor = previous_char,
            KeyCode::Right => self.cursor = next_char,
            KeyCode::Home => self.cursor = 0,
            KeyCode::End => self.cursor = end,
            KeyCode::Backspace => self.delete(previous_char..cursor),
            KeyCode::Delete => self.delete(cursor..next_char),
            _ => {}
        }
    }

    fn delete(&mut self, range: Range<usize>) {
        self.cursor = range.start;
        self.text.replace_range(range, "");
    }

    fn previous_word_start(&self) -> usize {
        let up_to_word_end = self.text[..self.cursor].trim_end();
        up_to_word_end.trim_end_matches(|character: char| !character.is_whitespace()).len()
    }

    /// Returns the text before, under and after the cursor. If the text is long, its start is cut
    /// off so that the cursor is within `width` columns.
    pub fn render(&self, width: usize) -> [Span<'static>; 3] {
        self.render_with_cursor_style(width, SELECTED)
    }

    /// Works like [`Self::render`], for an input that doesn't have the focus.
    pub fn render_without_cursor(&self, width: usize) -> [Span<'static>; 3] {
        self.render_with_cursor_style(width, PLAIN)
    }

    fn render_with_cursor_style(&self, width: usize, cursor_style: Style) -> [Span<'static>; 3] {
        let (before, after) = self.text.split_at(self.cursor);

        // Two columns are set aside, for the ellipsis and for the cursor.
        let mut used_width = 2;
        let mut visible_start = before.len();
        for (offset, character) in before.char_indices().rev() {
            used_width += span(character.to_string(), PLAIN).width();
            if used_width >= width {
                break;
            }
            visible_start = offset;
        }
        let ellipsis = if visible_start > 0 { "…" } else { "" };

        // The added space gives the cursor something to stand on at the end of the text.
        let mut remaining = after.chars().chain([' ']);
        let under_cursor: String = remaining.by_ref().take(1).collect();
        let after_cursor: String = remaining.take(width).collect();

        [
            span(format!("{ellipsis}{}", &before[visible_start..]), PLAIN),
            span(under_cursor, cursor_style),
            span(after_cursor, PLAIN),
        ]
    }
}

/// Returns the key to look up among the console's commands.
///
/// A key that is held with Ctrl or Alt is meant for editing text, so it becomes `KeyCode::Null`,
/// which matches no command. For example, Ctrl-Y must not confirm a stop as `y` does.
pub(super) fn command_key(key: KeyEvent) -> KeyCode {
    let has_modifier = !(key.modifiers - KeyModifiers::SHIFT).is_empty();
    if has_modifier { KeyCode::Null } else { key.code }
}
