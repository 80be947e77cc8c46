//! A list whose rows change under it, and whose selection stays on one thing.

use std::ops::Range;

use ratatui::crossterm::event::KeyCode;

use super::text::Cells;

#[derive(Clone)]
pub(super) struct Row<T> {
    /// What it is known by, from one reading to the next.
    pub key: String,
    pub cells: Cells,
    /// What a filter looks in, in lower case.
    pub words: String,
    pub item: T,
}

/// Only a key moves the selection. If its row goes, nothing is selected.
pub(super) struct List<T> {
    rows: Vec<Row<T>>,
    filter: String,
    /// The rows that meet the filter.
    shown: Vec<usize>,
    chosen: Option<String>,
    /// Where among `shown` the selection is, or last was.
    place: usize,
    top: usize,
    height: usize,
}

impl<T> List<T> {
    pub fn new(rows: Vec<Row<T>>) -> Self {
        let (shown, filter) = ((0..rows.len()).collect(), String::new());
        Self { rows, filter, shown, chosen: None, place: 0, top: 0, height: 1 }
    }

    pub fn all(&self) -> impl Iterator<Item = &T> {
        self.rows.iter().map(|row| &row.item)
    }

    pub fn find(&self, key: &str) -> Option<&T> {
        self.rows.iter().find(|row| row.key == key).map(|row| &row.item)
    }

    /// How many rows meet the filter.
    pub fn len(&self) -> usize {
        self.shown.len()
    }

    pub fn replace(&mut self, rows: Vec<Row<T>>) {
        self.rows = rows;
        self.select_rows();
    }

    /// Puts `row` in the place of the one with its key, if there is one.
    pub fn update(&mut self, row: Row<T>) {
        if let Some(old) = self.rows.iter_mut().find(|old| old.key == row.key) {
            *old = row;
            self.select_rows();
        }
    }

    /// Shows only the rows that have each of these words.
    pub fn filter(&mut self, words: &str) {
        self.filter = words.to_lowercase();
        self.select_rows();
    }

    fn select_rows(&mut self) {
        let words: Vec<&str> = self.filter.split_whitespace().collect();
        let meets = |at: &usize| words.iter().all(|word| self.rows[*at].words.contains(word));
        self.shown = (0..self.rows.len()).filter(meets).collect();
        let is_chosen = |at: &usize| self.chosen.as_ref() == Some(&self.rows[*at].key);
        if let Some(place) = self.shown.iter().position(is_chosen) {
            self.top = (self.top + place).saturating_sub(self.place);
            self.place = place;
        }
    }

    pub fn chosen(&self) -> Option<&T> {
        let row = &self.rows[*self.shown.get(self.place)?];
        (self.chosen.as_ref() == Some(&row.key)).then_some(&row.item)
    }

    pub fn choose(&mut self, place: usize) {
        self.place = place.min(self.len().saturating_sub(1));
        self.chosen = self.shown.get(self.place).map(|at| self.rows[*at].key.clone());
    }

    /// Says whether `key` is one that moves.
    pub fn step(&mut self, key: KeyCode) -> bool {
        let stride = usize::from(self.chosen().is_some());
        moved(key, self.place, stride, self.height).map(|place| self.choose(place)).is_some()
    }

    /// The places of the rows to draw in `height` lines, with the selection among them.
    pub fn window(&mut self, height: usize) -> Range<usize> {
        self.height = height.max(1);
        self.top = self.top.clamp((self.place + 1).saturating_sub(self.height), self.place);
        self.top = self.top.min(self.len().saturating_sub(self.height));
        self.top..self.len().min(self.top + height)
    }

    pub fn cells(&self, place: usize) -> &Cells {
        &self.rows[self.shown[place]].cells
    }

    pub fn is_chosen(&self, place: usize) -> bool {
        place == self.place && self.chosen().is_some()
    }
}

/// Where a key that moves leads from `place`. It may be past the end.
pub(super) fn moved(key: KeyCode, place: usize, line: usize, page: usize) -> Option<usize> {
    Some(match key {
        KeyCode::Up | KeyCode::Char('k') => place.saturating_sub(line),
        KeyCode::Down | KeyCode::Char('j') => place.saturating_add(line),
        KeyCode::PageUp => place.saturating_sub(page),
        KeyCode::PageDown => place.saturating_add(page),
        KeyCode::Home | KeyCode::Char('g') => 0,
        KeyCode::End | KeyCode::Char('G') => usize::MAX,
        _ => return None,
    })
}
