//! One line of the formatter's output.

use crate::engine::syntax::grammar::Rule;

/// The width past which a block is not kept on one line, and columns are not aligned.
pub(super) const MAX_WIDTH: usize = 100;

/// A line of code, of comment, or of both. The default is a blank line.
#[derive(Default)]
pub(super) struct OutputLine<'t> {
    /// The number of spaces that the line starts with.
    pub indent: usize,
    /// The line's code, with one cell for each column.
    pub cells: Vec<String>,
    /// The comment with its `#`, or an empty text.
    pub comment: &'t str,
    /// The kind of declaration, if the line is a whole declaration of a kind that has columns.
    pub aligned_kind: Option<Rule>,
}

impl OutputLine<'_> {
    /// Whether the cells, with a space between each two, pass [`MAX_WIDTH`].
    pub fn is_too_wide(&self) -> bool {
        let with_trailing_space: usize =
            self.cells.iter().map(|cell| cell.chars().count() + 1).sum();
        with_trailing_space > MAX_WIDTH + 1
    }

    /// Appends the line and a line feed to `output`.
    pub fn write_to(&self, output: &mut String) {
        let cells: Vec<&str> =
            self.cells.iter().map(String::as_str).filter(|cell| !cell.is_empty()).collect();

        output.extend(std::iter::repeat_n(' ', self.indent));
        output.push_str(&cells.join(" "));
        if !cells.is_empty() && !self.comment.is_empty() {
            output.push_str("  ");
        }
        output.push_str(self.comment);
        output.push('\n');
    }
}
