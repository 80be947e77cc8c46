//! A scrolling, filterable list with one selected row.
//!
//! The rows are replaced several times a second, and may change their order. The selection follows
//! its row's id and not its position, and if that row disappears then nothing is selected. So the
//! selection never slides onto another session just before the user stops it.

use std::ops::Range;

use ratatui::crossterm::event::KeyCode;

use super::text::Cells;

/// The list. In its methods, an *index* counts only the rows that match the filter.
pub(super) struct SelectableList<T> {
    rows: Vec<ListRow<T>>,
    /// The filter's words, in lower case.
    filter: String,
    /// The positions in `rows` of the rows that match the filter.
    matching: Vec<usize>,
    selected_id: Option<String>,
    /// The index of the selected row, or the index that it last had.
    cursor: usize,
    /// The index of the first row on the screen.
    scroll_offset: usize,
    /// How many rows fitted on the screen when the list was last drawn.
    page_height: usize,
}

#[derive(Clone)]
pub(super) struct ListRow<T> {
    /// Identifies the row from one update to the next.
    pub id: String,
    pub cells: Cells,
    /// The text that the filter searches, in lower case.
    pub search_text: String,
    pub item: T,
}

impl<T> SelectableList<T> {
    /// Creates a list with no filter and no selection.
    pub fn new(rows: Vec<ListRow<T>>) -> Self {
        Self {
            matching: (0..rows.len()).collect(),
            rows,
            filter: String::new(),
            selected_id: None,
            cursor: 0,
            scroll_offset: 0,
            page_height: 1,
        }
    }

    /// Returns every item, including those that the filter hides.
    pub fn all_items(&self) -> impl Iterator<Item = &T> {
        self.rows.iter().map(|row| &row.item)
    }

    /// Finds an item by its row's id, even if the filter hides it.
    pub fn find(&self, id: &str) -> Option<&T> {
        self.rows.iter().find(|row| row.id == id).map(|row| &row.item)
    }

    /// Returns how many rows match the filter.
    pub fn matching_count(&self) -> usize {
        self.matching.len()
    }

    pub fn cells(&self, index: usize) -> &Cells {
        &self.rows[self.matching[index]].cells
    }

    pub fn replace_rows(&mut self, rows: Vec<ListRow<T>>) {
        self.rows = rows;
        self.apply_filter();
    }

    /// Replaces the row that has the same id as `row`. It does nothing if there is no such row.
    pub fn update_row(&mut self, row: ListRow<T>) {
        if let Some(old_row) = self.rows.iter_mut().find(|old_row| old_row.id == row.id) {
            *old_row = row;
            self.apply_filter();
        }
    }

    /// Shows only the rows that contain every word of `filter`, in any case.
    pub fn set_filter(&mut self, filter: &str) {
        self.filter = filter.to_lowercase();
        self.apply_filter();
    }

    fn apply_filter(&mut self) {
        let words: Vec<&str> = self.filter.split_whitespace().collect();
        self.matching.clear();
        for (position, row) in self.rows.iter().enumerate() {
            if words.iter().all(|word| row.search_text.contains(word)) {
                self.matching.push(position);
            }
        }

        // If the selected row has moved, the list scrolls with it, so that it stays on its line.
        let Some(selected_id) = &self.selected_id else { return };
        let is_selected = |position: &usize| self.rows[*position].id == *selected_id;
        if let Some(new_index) = self.matching.iter().position(is_selected) {
            self.scroll_offset = (self.scroll_offset + new_index).saturating_sub(self.cursor);
            self.cursor = new_index;
        }
    }

    /// Returns the selected item, unless its row has disappeared or the filter hides it.
    pub fn selected(&self) -> Option<&T> {
        let row = &self.rows[*self.matching.get(self.cursor)?];
        if self.selected_id.as_ref() == Some(&row.id) { Some(&row.item) } else { None }
    }

    pub fn is_selected(&self, index: usize) -> bool {
        index == self.cursor && self.selected().is_some()
    }

    /// Selects the row at `index`, or the last row if `index` is past the end.
    pub fn select(&mut self, index: usize) {
        self.cursor = index.min(self.matching.len().saturating_sub(1));
        let position = self.matching.get(self.cursor);
        self.selected_id = position.map(|position| self.rows[*position].id.clone());
    }

    /// Moves the selection if `key` is a movement key, and returns whether it is.
    pub fn move_selection(&mut self, key: KeyCode) -> bool {
        // When nothing is selected, the first press of an arrow selects the row under the cursor.
        let line_step = if self.selected().is_some() { 1 } else { 0 };
        let Some(index) = index_after_key(key, self.cursor, line_step, self.page_height) else {
            return false;
        };

        self.select(index);
        true
    }

    /// Scrolls as little as will put the cursor within `height` lines, and returns the indexes of
    /// the rows to draw.
    pub fn scroll_to_fit(&mut self, height: usize) -> Range<usize> {
        self.page_height = height.max(1);
        let row_count = self.matching.len();

        let offset_with_cursor_at_bottom = (self.cursor + 1).saturating_sub(self.page_height);
        let offset_of_last_page = row_count.saturating_sub(self.page_height);
        self.scroll_offset = self
            .scroll_offset
            .clamp(offset_with_cursor_at_bottom, self.cursor)
            .min(offset_of_last_page);

        self.scroll_offset..row_count.min(self.scroll_offset + height)
    }
}

/// Returns where a movement key leads from `index`, or `None` for any other key. The result may be
/// past the end, so the caller must clamp it.
pub(super) fn index_after_key(
    key: KeyCode,
    index: usize,
    line_step: usize,
    page_step: usize,
) -> Option<usize> {
    match key {
        KeyCode::Up | KeyCode::Char('k') => Some(index.saturating_sub(line_step)),
        KeyCode::Down | KeyCode::Char('j') => Some(index.saturating_add(line_step)),
        KeyCode::PageUp => Some(index.saturating_sub(page_step)),
        KeyCode::PageDown => Some(index.saturating_add(page_step)),
        KeyCode::Home | KeyCode::Char('g') => Some(0),
        KeyCode::End | KeyCode::Char('G') => Some(usize::MAX),
        _ => None,
    }
}
